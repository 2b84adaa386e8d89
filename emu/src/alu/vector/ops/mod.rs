//! The table of vector operations: one row for each, whatever its encodings.

mod compare;
mod convert;
mod cross_lane;
mod dot;
mod float;
mod integer;
mod matrix;
mod shared;

use super::Step;
use super::kernel::Kernel;
use crate::alu::Refusal;
use crate::alu::float::Exact;
use crate::alu::value::Signature;
use crate::wave::{Wave, WaveSize};
pub(super) use matrix::SATURATE;

/// An operation's shortest format, and its opcode there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Code {
    Vop1(u32),
    Vop2(u32),
    Vopc(u32),
    Vop3(u32),
    Vop3p(u32),
    Vopd(u32),
}

/// How an operation's operands differ from what its signature and its format suggest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Plain,
    /// The third source is the destination.
    Accumulates,
    /// The second source is a literal.
    LiteralFactor,
    /// The third source is a literal.
    LiteralAddend,
    /// A 64-bit shift, which can read only one scalar.
    WideShift,
    /// The flags go to EXEC.
    WritesExec,
    /// The destination field names a scalar register.
    ScalarResult,
    /// OP_SEL holds the two control bits of a permutation.
    Permutes,
    /// A 16-bit operation, done once for each half.
    Packed,
    /// Each source is an `f32` or an `f16`; a 16-bit result goes to a fixed half.
    Mixed {
        high: bool,
    },
    /// The signature gives the type of one register of each matrix.
    Matrix {
        factor_registers: usize,
    },
    Refused(Refusal),
}

/// One row of the table.
#[derive(Clone, Copy)]
pub(super) struct Op {
    pub(super) code: Code,
    pub(super) name: &'static str,
    pub(super) signature: Signature,
    pub(super) kernel: Kernel,
    /// What the CLAMP bit makes of an integer operation.
    pub(super) clamped: Option<Kernel>,
    /// A quicker kernel for when nothing takes the flags.
    pub(super) flagless: Option<Kernel>,
    /// The unrounded result, for operations that obey the rounding mode.
    pub(super) exact: Option<fn([f64; 3]) -> Exact>,
    /// Replaces the shared driver, for operations whose lanes are not independent.
    pub(super) driver: Option<fn(&Step, &mut Wave)>,
    /// Whether that driver wants to know of CLAMP, as [`SATURATE`].
    pub(super) driver_saturates: bool,
    pub(super) form: Form,
    pub(super) variant: u8,
    /// Whether denormal sources count as they are, whatever MODE says.
    pub(super) keeps_denormals: bool,
    pub(super) has_long_form: bool,
    pub(super) takes_dpp: bool,
    /// Whether ABS and NEG apply although the sources are not floats.
    pub(super) takes_signs: bool,
    /// Whether the second source is the number of a lane.
    pub(super) selects_lane: bool,
    /// Whether OMOD and CLAMP apply to a float result.
    pub(super) modifies_output: bool,
    /// Whether an inline float fills both halves of a source, whatever OP_SEL says.
    pub(super) repeats_constants: bool,
    /// The sources that must be scalars, and those that must be vector registers.
    pub(super) scalar_sources: [bool; 3],
    pub(super) vector_sources: [bool; 3],
}

impl Op {
    /// The result's place among the operands, after the three sources.
    pub(super) const RESULT: usize = 3;

    /// How many registers an operand spans. The 256 sums of a matrix are spread over the lanes.
    pub(super) fn registers(&self, operand: usize, size: WaveSize) -> usize {
        match (self.form, size) {
            (Form::Matrix { factor_registers }, _) if operand < 2 => factor_registers,
            (Form::Matrix { .. }, WaveSize::Wave32) => 8,
            (Form::Matrix { .. }, WaveSize::Wave64) => 4,
            _ if operand == Self::RESULT => self.signature.result.registers(),
            _ => self.signature.sources[operand].registers(),
        }
    }

    const fn new(code: Code, name: &'static str, kernel: Kernel) -> Self {
        Self {
            code,
            name,
            signature: kernel.signature,
            kernel,
            clamped: None,
            flagless: None,
            exact: None,
            driver: None,
            driver_saturates: false,
            form: Form::Plain,
            variant: 0,
            keeps_denormals: false,
            has_long_form: true,
            takes_dpp: true,
            takes_signs: false,
            selects_lane: false,
            modifies_output: true,
            repeats_constants: false,
            scalar_sources: [false; 3],
            vector_sources: [false; 3],
        }
    }

    pub(super) const fn form(self, form: Form) -> Self {
        Self { form, ..self }
    }

    const fn clamped(self, kernel: Kernel) -> Self {
        Self {
            clamped: Some(kernel),
            ..self
        }
    }

    const fn flagless(self, kernel: Kernel) -> Self {
        Self {
            flagless: Some(kernel),
            ..self
        }
    }

    const fn rounds(self, exact: fn([f64; 3]) -> Exact) -> Self {
        Self {
            exact: Some(exact),
            ..self
        }
    }

    const fn keeping_denormals(self) -> Self {
        Self {
            keeps_denormals: true,
            ..self
        }
    }

    const fn without_dpp(self) -> Self {
        Self {
            takes_dpp: false,
            ..self
        }
    }

    const fn with_signs(self) -> Self {
        Self {
            takes_signs: true,
            ..self
        }
    }

    const fn without_output_modifiers(self) -> Self {
        Self {
            modifies_output: false,
            ..self
        }
    }

    const fn repeating_constants(self) -> Self {
        Self {
            repeats_constants: true,
            ..self
        }
    }

    const fn short_only(self) -> Self {
        Self {
            has_long_form: false,
            ..self
        }
    }
}

/// Rows of operations: heat, code, name and lane function (see `kernel!`), then
/// optionally the function under CLAMP, then optionally calls that refine the [`Op`].
macro_rules! ops {
    ($(
        $heat:ident $format:ident($opcode:literal) $name:ident $parameters:tt -> $result:ty = $body:expr
        $(, clamped $clamped:expr)? $(, .$method:ident($($argument:expr),*))*;
    )*) => {{
        use $crate::alu::vector::kernel::kernel;
        use $crate::alu::vector::ops::{Code, Op};
        &[$(
            Op::new(Code::$format($opcode), stringify!($name), kernel!($heat $parameters -> $result = $body))
                $(.clamped(kernel!(cold $parameters -> $result = $clamped)))?
                $(.$method($($argument),*))*
        ),*]
    }};
}
use ops;

pub(super) fn find(code: Code) -> Option<Op> {
    if let Code::Vopc(opcode) = code {
        return compare::find(opcode);
    }
    let tables = [
        integer::OPS,
        float::OPS,
        float::REFUSED,
        convert::OPS,
        dot::OPS,
        cross_lane::OPS,
        matrix::OPS,
    ];
    let own = tables.into_iter().flatten().find(|op| op.code == code);
    own.copied().or_else(|| shared::find(code))
}
