//! Joins an operation to the operands of one instruction, whatever its format.

use super::dpp::Dpp;
use super::modifiers::{InputModifiers, OutputModifiers};
use super::ops::{Form, Op, SATURATE};
use super::rules::{self, ScalarBus};
use super::{Dest, Place, Simd, Source, Step, direct, execute, inlined};
use crate::alu::Refusal;
use crate::alu::mode::Mode;
use crate::alu::operand::{INLINE_FLOAT_CODES, LITERAL, Sgpr, Uniform};
use crate::alu::value::Type;
use crate::wave::{WaveSize, sreg};

/// The operand code of `v0`.
pub(super) const VGPR: u32 = 256;

/// One source, as an encoding gives it.
#[derive(Clone, Copy)]
pub(super) struct SourceField {
    pub(super) code: u32,
    pub(super) modifiers: InputModifiers,
}

impl SourceField {
    pub(super) fn plain(code: u32) -> Self {
        Self {
            code,
            modifiers: InputModifiers::default(),
        }
    }
}

/// The operands of one step, as an encoding gives them.
#[derive(Clone)]
pub(super) struct Fields {
    pub(super) sources: [SourceField; 3],
    pub(super) dest: u32,
    pub(super) dest_high: bool,
    pub(super) flags_dest: u32,
    pub(super) output: OutputModifiers,
    pub(super) variant: u8,
    pub(super) dpp: Option<Dpp>,
}

impl Fields {
    /// Operands without modifiers. Flags go to VCC.
    pub(super) fn new(dest: u32, sources: [SourceField; 3]) -> Self {
        Self {
            sources,
            dest,
            dest_high: false,
            flags_dest: sreg::VCC_LO as u32,
            output: OutputModifiers::default(),
            variant: 0,
            dpp: None,
        }
    }
}

/// Binds the one or two steps of an instruction, and gathers what they have in common.
pub(super) struct Binder {
    size: WaveSize,
    simd: Simd,
    bus: ScalarBus,
    /// The word after the encoding proper: a literal or a DPP pattern, if either is used.
    pub(super) extra_word: u32,
    pub(super) uses_extra_word: bool,
    pub(super) highest_vgpr: Option<u8>,
}

impl Binder {
    pub(super) fn new(size: WaveSize, simd: Simd, extra_word: u32) -> Self {
        Self {
            size,
            simd,
            bus: ScalarBus::default(),
            extra_word,
            uses_extra_word: false,
            highest_vgpr: None,
        }
    }

    pub(super) fn bind(&mut self, op: &Op, mut fields: Fields) -> Result<Step, Refusal> {
        let signature = op.signature;
        match op.form {
            Form::Refused(reason) => return Err(reason),
            Form::Accumulates => {
                fields.sources[2] = SourceField::plain(VGPR + fields.dest);
                fields.sources[2].modifiers.low_from_high = fields.dest_high;
            }
            Form::LiteralFactor => {
                fields.sources[2] = fields.sources[1];
                fields.sources[1] = SourceField::plain(LITERAL);
            }
            Form::LiteralAddend => fields.sources[2] = SourceField::plain(LITERAL),
            Form::WritesExec => fields.flags_dest = sreg::EXEC_LO as u32,
            _ => {}
        }
        let sources = [
            self.source(op, &fields, 0)?,
            self.source(op, &fields, 1)?,
            self.source(op, &fields, 2)?,
        ];
        let mask = if self.size == WaveSize::Wave32 {
            Type::B32
        } else {
            Type::U64
        };
        let flags_in = match signature.sources {
            [_, _, Type::Flag, _] => self.lane_mask(fields.sources[2].code, mask)?,
            [.., Type::Flag] => self.lane_mask(sreg::VCC_LO as u32, mask)?,
            _ => Sgpr::NULL,
        };
        let scalar_dest = match op.form {
            Form::ScalarResult => Some(Sgpr::new(fields.dest, 1)?),
            _ if signature.has_flag => Some(Sgpr::new(fields.flags_dest, mask.registers())?),
            _ => None,
        };
        let scalar_dest = scalar_dest.filter(|&dest| dest != Sgpr::NULL);
        let flagless = op.flagless.filter(|_| scalar_dest.is_none());
        let clamped = op.clamped.filter(|_| fields.output.clamp);
        let saturates = fields.output.clamp && op.driver_saturates;
        let types = sources
            .iter()
            .map(|source| source.ty)
            .chain([signature.result]);
        let kernel = clamped.or(flagless).unwrap_or(op.kernel);
        let general = execute::general_driver(self.simd);
        let mut step = Step {
            driver: general,
            kernel: self.simd.choose(kernel.builds),
            simd: self.simd,
            sources,
            dest: self.dest(op, &fields)?,
            route: direct::Route::default(),
            shortcut: inlined::Shortcut {
                scalar: Uniform::ZERO,
                otherwise: general,
            },
            flags_in,
            scalar_dest,
            variant: op.variant | fields.variant | if saturates { SATURATE } else { 0 },
            mode_bits: types.fold(0, |bits, ty| bits | Mode::bits_for(ty)),
            keeps_denormals: op.keeps_denormals,
            is_clamped: clamped.is_some(),
            exact: op.exact,
            dpp: fields.dpp.clone().map(Box::new),
        };
        rules::check(op, &fields, &step, &self.bus)?;
        match op.driver {
            Some(driver) => step.driver = driver,
            None => direct::speed_up(&mut step, kernel.inlined, self.size),
        }
        Ok(step)
    }

    fn source(&mut self, op: &Op, fields: &Fields, index: usize) -> Result<Source, Refusal> {
        let SourceField {
            code,
            mut modifiers,
        } = fields.sources[index];
        if op.repeats_constants && INLINE_FLOAT_CODES.contains(&code) {
            let is_pair = op.signature.sources[index].is_pair();
            (modifiers.low_from_high, modifiers.high_from_low) = (false, is_pair);
        }
        let ty = if modifiers.widen {
            Type::F16
        } else {
            op.signature.sources[index]
        };
        if ty.registers() == 0 {
            let modifiers = InputModifiers::default();
            return Ok(Source {
                place: Place::Vgpr(0),
                ty: Type::None,
                modifiers,
            });
        }
        let count = op.registers(index, self.size);
        let place = match code.checked_sub(VGPR) {
            Some(first) if !op.scalar_sources[index] => Place::Vgpr(self.vgprs(first, count)?),
            None if op.vector_sources[index] => return Err("an operand must be a vector register"),
            _ => Place::Uniform(self.uniform(code, ty)?),
        };
        Ok(Source {
            place,
            ty,
            modifiers,
        })
    }

    fn dest(&mut self, op: &Op, fields: &Fields) -> Result<Dest, Refusal> {
        let ty = op.signature.result;
        let vgpr = match op.registers(Op::RESULT, self.size) {
            0 => 0,
            count => self.vgprs(fields.dest, count)?,
        };
        let modifiers = match ty.format() {
            Some(_) if op.modifies_output => fields.output,
            _ => OutputModifiers::default(),
        };
        Ok(Dest {
            vgpr,
            ty,
            high: fields.dest_high && ty.is_half(),
            modifiers,
        })
    }

    fn vgprs(&mut self, first: u32, count: usize) -> Result<u8, Refusal> {
        let last =
            u8::try_from(first as usize + count - 1).map_err(|_| "an operand runs past v255")?;
        self.highest_vgpr = self.highest_vgpr.max(Some(last));
        Ok(first as u8)
    }

    fn lane_mask(&mut self, code: u32, ty: Type) -> Result<Sgpr, Refusal> {
        self.bus.read(code, ty)?;
        Sgpr::new(code, ty.registers())
    }

    fn uniform(&mut self, code: u32, ty: Type) -> Result<Uniform, Refusal> {
        self.uses_extra_word |= code == LITERAL;
        self.bus.read(code, ty)?;
        Uniform::decode(code, ty, self.extra_word)
    }
}
