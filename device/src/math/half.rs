//! The `half` crate's `f16`, on the GPU's own instructions.

use aqlrt_abi::typed::param::Value;
use aqlrt_abi::wire::{ArgSink, Fingerprint};
use half::f16;

pub(super) use backend::mul_add;

use super::sealed::Sealed;
use crate::param::{InGridKernel, InSingleKernel, Param, Passed, Plain};

/// Converts between `f16` and `f32` in one instruction.
///
/// The type's own conversions and operators give the same results, but in a kernel they are
/// software. One operation between these two is correctly rounded, and all in hardware:
///
/// ```
/// use aqlrt_device::math::{Half, f16};
///
/// let (a, b) = (f16::narrow(1.5), f16::narrow(0.25));
/// assert_eq!(f16::narrow(a.widen() + b.widen()), a + b);
/// ```
pub trait Half: Sealed {
    /// The same number as an `f32`.
    #[must_use]
    fn widen(self) -> f32;

    /// The nearest `f16`; a tie goes to the even one.
    #[must_use]
    fn narrow(wide: f32) -> Self;
}

impl Sealed for f16 {}

impl Half for f16 {
    #[inline(always)]
    fn widen(self) -> f32 {
        backend::widen(self)
    }

    #[inline(always)]
    fn narrow(wide: f32) -> Self {
        backend::narrow(wide)
    }
}

impl InGridKernel for f16 {}
impl InSingleKernel for f16 {}

// SAFETY: this is the scalar that `raise` takes, and it is no launcher.
unsafe impl Passed for f16 {
    #[inline(always)]
    fn lower(&self, sink: &mut impl ArgSink) {
        sink.scalar(self.to_bits());
    }
}

// SAFETY: it travels as its bits.
#[diagnostic::do_not_recommend]
unsafe impl Param<'_, Plain> for f16 {
    type Tag = Value<Self>;
    type Passed = Self;
    type First = u16;
    type Second = ();
    const LAYOUT: Fingerprint = Fingerprint::of_layout::<Self>("f16");

    #[inline(always)]
    unsafe fn raise(bits: u16, (): ()) -> Self {
        Self::from_bits(bits)
    }
}

/// Here `f16` is the compiler's own type, which is unstable.
#[cfg(any(target_arch = "amdgpu", target_arch = "nvptx64"))]
mod backend {
    #[inline(always)]
    pub(super) fn widen(x: half::f16) -> f32 {
        f16::from_bits(x.to_bits()) as f32
    }

    #[inline(always)]
    pub(super) fn narrow(wide: f32) -> half::f16 {
        // LLVM 22 would fuse a product with the conversion by adding +0 to it, which loses a -0.
        #[cfg(target_arch = "amdgpu")]
        let wide = {
            unsafe extern "C" {
                #[link_name = "llvm.arithmetic.fence.f32"]
                safe fn fence(x: f32) -> f32;
            }
            fence(wide)
        };
        half::f16::from_bits((wide as f16).to_bits())
    }

    #[inline(always)]
    pub(crate) fn mul_add(x: half::f16, a: half::f16, b: half::f16) -> half::f16 {
        let native = |it: half::f16| f16::from_bits(it.to_bits());
        half::f16::from_bits(core::intrinsics::fmaf16(native(x), native(a), native(b)).to_bits())
    }
}

#[cfg(not(any(target_arch = "amdgpu", target_arch = "nvptx64")))]
mod backend {
    use half::f16;

    pub(super) fn widen(x: f16) -> f32 {
        x.to_f32()
    }

    pub(super) fn narrow(wide: f32) -> f16 {
        f16::from_f32(wide)
    }

    /// `f16::from_f64` may round twice. Rounding to an odd `f32` first makes the second harmless.
    pub(crate) fn mul_add(x: f16, a: f16, b: f16) -> f16 {
        let sum = x.to_f64() * a.to_f64() + b.to_f64();
        let near = sum as f32;
        let toward_zero = near.to_bits() - u32::from(f64::from(near).abs() > sum.abs());
        narrow(f32::from_bits(
            toward_zero | u32::from(f64::from(near) != sum),
        ))
    }
}
