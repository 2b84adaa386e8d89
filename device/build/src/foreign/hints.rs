//! Remedies for what clang and the linker say.

use super::job::Job;
use super::libm;
use super::source::Language;

/// The names after `undefined symbol: `, whatever their visibility.
fn undefined(said: &str) -> impl Iterator<Item = &str> {
    let lines = said.lines();
    lines.filter_map(|line| {
        Some(
            line.split_once("error: undefined ")?
                .1
                .split_once("symbol: ")?
                .1,
        )
    })
}

fn is_in_device_libraries(symbol: &str, job: &Job<'_>) -> bool {
    let is_own = ["__ocml_", "__ockl_", "__oclc_"].map(|it| symbol.starts_with(it));
    // Outside C++, a mangled name is most likely one of OpenCL's built-in functions.
    let is_opencl = symbol.contains('(') && !job.has(Language::Hip);
    is_own.contains(&true) || is_opencl || libm::has(symbol)
}

pub(super) fn for_failure(said: &str, job: &Job<'_>) -> Option<&'static str> {
    let says = |text| said.contains(text);
    let major = |after| {
        said.split_once(after)?
            .1
            .split('.')
            .next()?
            .parse::<u32>()
            .ok()
    };
    let is_from_later_llvm = major("(Producer: 'LLVM") > major("Reader: 'LLVM ");
    let lacks_libraries = !job.options.device_libraries;
    Some(
        if undefined(said).any(|it| ["printf", "__printf_alloc"].contains(&it)) {
            "`printf` needs the runtime of OpenCL or HIP, and aqlrt does not serve it; write to a \
         buffer, or print from a Rust kernel"
        } else if lacks_libraries && undefined(said).any(|it| is_in_device_libraries(it, job)) {
            "OpenCL's built-in functions and the maths are in AMD's device libraries; link them with \
         `.device_libraries(true)`"
        } else if undefined(said).next().is_some() {
            "a GPU has no C library; define what is missing in one of the sources"
        } else if is_from_later_llvm && says("ld.lld") {
            "the linker is older than clang; install the lld of clang's version"
        } else if is_from_later_llvm {
            "this clang is too old for the device libraries or for a bitcode source; use one of the \
         producer's version or later, through AQLRT_CLANG"
        } else if says("invalid target ID") || says("unsupported HIP gpu architecture") {
            "this clang does not know the processor, or the processor lacks a feature; check the \
         target, or use a later clang through AQLRT_CLANG"
        } else if says("invalid integral value") && says("-mcode-object-version") {
            "this clang is too old for that code object version; use a later one through AQLRT_CLANG"
        } else if says("module flags 'amdhsa_code_object_version'") {
            "IR keeps its code object version; give that to `code_object_version` for the other sources"
        } else if says("'cmath' file not found") {
            "clang finds no C++ library, which ROCm's headers need; install g++, or conda-forge's clangxx"
        } else if says("no libcall available") || says("Cannot select") {
            "the GPU has no such instruction; for maths, call the C function instead of the builtin or \
         the intrinsic, with `.device_libraries(true)`"
        } else if job.has(Language::Hip)
            && job.hip.is_none()
            && (says("'hip") || says("undeclared"))
        {
            "ROCm's HIP headers were not found, so only the common part of HIP's kernel language is \
         declared; for the rest, install them and set ROCM_PATH"
        } else {
            return None;
        },
    )
}
