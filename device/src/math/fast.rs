//! The GPU's own approximations for `f32`, of one or two instructions each.
//!
//! They take a subnormal argument for zero, and may give zero for a subnormal result. Their last
//! bits differ between GPUs, and from the host, which uses the accurate functions. Each bound is on
//! the distance from the true result `y`.

use core::f32::consts::{LN_2, LOG2_E};

macro_rules! approximations {
    ($($(#[$doc:meta])* fn $name:ident($x:ident) = $amd:literal, $ptx:literal, $host:expr;)*) => {$(
        $(#[$doc])*
        #[must_use]
        #[inline(always)]
        pub fn $name($x: f32) -> f32 {
            core::cfg_select! {
                any(target_arch = "amdgpu", target_arch = "nvptx64") => {
                    unsafe extern "C" {
                        #[cfg_attr(target_arch = "amdgpu", link_name = $amd)]
                        #[cfg_attr(target_arch = "nvptx64", link_name = $ptx)]
                        safe fn instruction(x: f32) -> f32;
                    }
                    instruction($x)
                }
                _ => { $host }
            }
        }
    )*};
}

approximations! {
    /// `1 / x`, within `2⁻²² |y|`.
    fn recip(x) = "llvm.amdgcn.rcp.f32", "llvm.nvvm.rcp.approx.ftz.f", 1.0 / x;
    /// The square root, within `2⁻²² |y|`.
    fn sqrt(x) = "llvm.amdgcn.sqrt.f32", "llvm.nvvm.sqrt.approx.ftz.f", libm::sqrtf(x);
    /// One over the square root, within `2⁻²² |y|`.
    fn rsqrt(x) = "llvm.amdgcn.rsq.f32", "llvm.nvvm.rsqrt.approx.ftz.f", 1.0 / libm::sqrtf(x);
    /// 2 to the power `x`, within `2⁻²¹ |y|`.
    fn exp2(x) = "llvm.amdgcn.exp2.f32", "llvm.nvvm.ex2.approx.ftz.f32", libm::exp2f(x);
    /// The logarithm to base 2, within `2⁻²¹ max(|y|, 1)`.
    fn log2(x) = "llvm.amdgcn.log.f32", "llvm.nvvm.lg2.approx.ftz.f", libm::log2f(x);
    /// The sine, within `2⁻¹⁹` for `x` from -π to π. Beyond, the error grows with `x`.
    fn sin(x) = "llvm.sin.f32", "llvm.nvvm.sin.approx.ftz.f", libm::sinf(x);
    /// The cosine, within `2⁻¹⁹` for `x` from -π to π. Beyond, the error grows with `x`.
    fn cos(x) = "llvm.cos.f32", "llvm.nvvm.cos.approx.ftz.f", libm::cosf(x);
}

/// e to the power `x`, within `2⁻²¹ (1 + |x|) |y|`.
#[must_use]
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    exp2(x * LOG2_E)
}

/// The natural logarithm, within `2⁻²¹ max(|y|, 1)`.
#[must_use]
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    log2(x) * LN_2
}
