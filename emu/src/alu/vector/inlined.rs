//! The quickest drivers. Each has one operation's lanes inside it, so it fetches only what they read.
//! They serve a full wave on AVX2, and leave the rest to the step's [`direct`](super::direct) driver.

use super::kernel::LaneFn;
use super::{Driver, Place, Step};
use crate::alu::operand::Uniform;
use crate::wave::WaveSize;

/// An operation's drivers at each wave size, for a first source that is a row or a scalar.
#[derive(Clone, Copy)]
pub(super) struct Drivers {
    of_rows: [Driver; 2],
    of_scalar: [Driver; 2],
}

impl Drivers {
    /// A result that fills half a register has to be merged, and gets none.
    #[cfg(target_arch = "x86_64")]
    pub(super) const fn of<F: LaneFn>() -> Option<Self> {
        use super::avx2::run;
        match F::SIGNATURE.result.is_half() {
            true => None,
            false => Some(Self {
                of_rows: [run::<F, false, 1>, run::<F, false, 2>],
                of_scalar: [run::<F, true, 1>, run::<F, true, 2>],
            }),
        }
    }

    #[cfg(not(target_arch = "x86_64"))]
    pub(super) const fn of<F: LaneFn>() -> Option<Self> {
        None
    }
}

/// What these drivers need besides the step's route.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub(super) struct Shortcut {
    /// The first source, if that is a scalar. It is never SCC.
    pub(super) scalar: Uniform,
    pub(super) otherwise: Driver,
}

/// Puts one of `drivers` before the direct driver of `step`, unless a source needs preparing.
pub(super) fn speed_up(step: &mut Step, drivers: Drivers, size: WaveSize) {
    let scalar = match step.sources[0].place {
        Place::Uniform(it) if !step.sources[0].modifiers.any() && !it.is_scc() => Some(it),
        _ => None,
    };
    let mut rows = usize::from(scalar.is_some())..step.sources.len();
    if !step.simd.has_avx2() || !rows.all(|index| step.route.is_ready(index)) {
        return;
    }
    step.shortcut = Shortcut {
        scalar: scalar.unwrap_or(Uniform::ZERO),
        otherwise: step.driver,
    };
    let of_sizes = match scalar {
        Some(_) => drivers.of_scalar,
        None => drivers.of_rows,
    };
    step.driver = of_sizes[usize::from(size == WaveSize::Wave64)];
}
