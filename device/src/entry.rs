//! The parts of `#[kernel]`'s output that differ between targets.

/// Starts every `#[kernel(single)]`, whose one lane need not agree with any other.
#[inline(always)]
pub fn enter_single() {
    crate::arch::assume_single();
}

/// Exports a kernel's entry point, and the scalars and fingerprint that it is checked against.
/// It may use an unstable ABI, so that kernel crates need no `#![feature]`.
///
/// The build sets `aqlrt_entries` for the crate whose code it makes, and not for its dependencies:
/// their kernels have code of their own, and may have the same names.
#[cfg(any(target_arch = "amdgpu", target_arch = "nvptx64"))]
#[doc(hidden)]
#[macro_export]
#[allow_internal_unstable(abi_gpu_kernel)]
macro_rules! kernel_entry {
    ($symbol:literal, $kernel:ty, ($($scalar:ident: $type:ty,)*) => $run:expr) => {
        #[cfg(aqlrt_entries)]
        const _: () = {
            const __SCALARS: &[u8] = &[1, $(<$type as $crate::__private::Scalar>::CODE),*];

            #[unsafe(export_name = ::core::concat!("aqlrt_kernel_", $symbol))]
            static __DECLARATION: [u8; __SCALARS.len() + 9] =
                <$kernel as $crate::Kernel>::FINGERPRINT.declare(__SCALARS);

            #[unsafe(export_name = $symbol)]
            #[allow(improper_ctypes_definitions, improper_gpu_kernel_arg)]
            unsafe extern "gpu-kernel" fn __entry(
                $($scalar: $type,)*
                #[cfg(target_arch = "nvptx64")] tree: u64,
                #[cfg(target_arch = "nvptx64")] grid_x: u32,
                #[cfg(target_arch = "nvptx64")] grid_y: u32,
                #[cfg(target_arch = "nvptx64")] grid_z: u32,
            ) {
                #[cfg(target_arch = "nvptx64")]
                if !$crate::__private::enter(tree, [grid_x, grid_y, grid_z]) {
                    return;
                }
                // SAFETY: the launcher lowered these scalars from arguments of the kernel's types.
                unsafe { $run }
            }
        };
    };
}

/// The host has no entry points.
#[cfg(not(any(target_arch = "amdgpu", target_arch = "nvptx64")))]
#[doc(hidden)]
#[macro_export]
macro_rules! kernel_entry {
    ($($unused:tt)*) => {};
}

/// Exports the record of a kernel's attributes.
#[doc(hidden)]
#[macro_export]
macro_rules! kernel_attributes {
    ($symbol:literal, $kernel:ty) => {
        #[cfg(aqlrt_entries)]
        #[unsafe(export_name = ::core::concat!("aqlrt_attributes_", $symbol))]
        static __ATTRIBUTES: [u8; $crate::__private::Attributes::record_len($symbol)] =
            <$kernel as $crate::Kernel>::ATTRIBUTES.record($symbol);

        // So that the host's compiler reports a size that is out of range.
        const _: $crate::__private::Attributes = <$kernel as $crate::Kernel>::ATTRIBUTES;
    };
}

/// Defines `Kernel::code`, which only the host has.
#[doc(hidden)]
#[macro_export]
macro_rules! kernel_code {
    () => {
        #[cfg(not(any(target_arch = "amdgpu", target_arch = "nvptx64")))]
        fn code() -> &'static [u8] {
            $crate::embedded_code!()
        }
    };
}
