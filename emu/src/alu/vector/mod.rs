//! The vector formats.
//!
//! [`ops`] says what each operation does in one lane, and [`kernel`] makes that a loop over 32.
//! [`encoding`] reads the fields of each format, [`bind`] joins them to an operation as a [`Step`]
//! within the hardware's [`rules`], and [`execute`] does what all steps share: operands, modifiers
//! and EXEC. [`direct`] does the same more quickly for the common steps, and [`inlined`] for the
//! commonest.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod bind;
mod direct;
mod dpp;
mod encoding;
mod execute;
mod inlined;
mod kernel;
pub(super) mod long_add;
mod modifiers;
mod ops;
mod rules;
mod text;

use super::float::Exact;
use super::operand::{Sgpr, Uniform};
use super::value::Type;
use crate::wave::Wave;
use dpp::Dpp;
pub(super) use encoding::decode;
use kernel::RowFn;
pub(crate) use kernel::Simd;
use modifiers::{InputModifiers, OutputModifiers};
pub(super) use text::print;

/// Runs a step. Unsafe to call only because it may be built for AVX2.
type Driver = unsafe fn(&Step, &mut Wave);

/// Where a source comes from.
#[derive(Clone, Copy, Debug)]
enum Place {
    /// The first of its registers. The decoder has checked that the last one exists.
    Vgpr(u8),
    Uniform(Uniform),
}

#[derive(Clone, Copy, Debug)]
struct Source {
    place: Place,
    /// What the place holds; [`Type::None`] if the operation has no such source.
    ty: Type,
    modifiers: InputModifiers,
}

#[derive(Clone, Copy, Debug)]
struct Dest {
    /// The first of its registers. The decoder has checked that the last one exists.
    vgpr: u8,
    ty: Type,
    /// Whether a 16-bit result goes to the upper half.
    high: bool,
    modifiers: OutputModifiers,
}

/// A vector operation bound to its operands. Their types match the signature of `kernel`, and
/// `driver` and `kernel` are builds that `simd` chose.
#[derive(Clone, Debug)]
pub(super) struct Step {
    driver: Driver,
    kernel: RowFn,
    simd: Simd,
    sources: [Source; 3],
    dest: Dest,
    route: direct::Route,
    shortcut: inlined::Shortcut,
    flags_in: Sgpr,
    /// Takes the lanes' flags, or the one value of an operation that reads a lane.
    scalar_dest: Option<Sgpr>,
    variant: u8,
    /// The bits of MODE that bear on the result.
    mode_bits: u32,
    keeps_denormals: bool,
    /// Whether `kernel` is the one for the CLAMP bit.
    is_clamped: bool,
    exact: Option<fn([f64; 3]) -> Exact>,
    dpp: Option<Box<Dpp>>,
}

impl Step {
    #[inline(always)]
    pub(super) fn execute(&self, wave: &mut Wave) {
        // SAFETY: `Simd` chose a build that this host can run.
        unsafe { (self.driver)(self, wave) }
    }

    /// Whether a source lies in the register that `other` writes. Both work on single registers.
    fn reads_result_of(&self, other: &Self) -> bool {
        self.sources.iter().any(|source| {
            source.ty != Type::None
                && matches!(source.place, Place::Vgpr(n) if n == other.dest.vgpr)
        })
    }
}

/// Two steps that both read before either writes: a dual-issue or a packed instruction.
#[derive(Clone, Debug)]
pub(super) struct Pair {
    steps: [Step; 2],
    /// Whether neither order would do, as each reads what the other writes.
    entangled: bool,
}

impl Pair {
    fn new(a: Step, b: Step) -> Self {
        let steps = if b.reads_result_of(&a) {
            [b, a]
        } else {
            [a, b]
        };
        Self {
            entangled: steps[1].reads_result_of(&steps[0]),
            steps,
        }
    }

    /// Its steps, if they can run one after the other.
    pub(super) fn in_order(&self) -> Option<&[Step]> {
        (!self.entangled).then_some(&self.steps)
    }

    #[inline(always)]
    pub(super) fn execute(&self, wave: &mut Wave) {
        if self.entangled {
            execute::together(&self.steps, wave);
        } else {
            self.steps[0].execute(wave);
            self.steps[1].execute(wave);
        }
    }
}
