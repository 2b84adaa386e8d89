//! From counts at a GPU's addresses to those of functions, lines and instructions.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use aqlrt_abi::{Address, KernelDescriptor};

#[cfg(feature = "emu")]
use super::disassembly::text;
use super::{Function, Instruction, Interval, Line, Profile, source};
use crate::backend::{Code, Counts, GpuFacts};
use crate::code::{Plain, SymbolKind, demangle};

/// A function of a code object.
struct Extent<'c> {
    name: &'c str,
    /// 0 if that is not known, as in hand-written assembly.
    bytes: u64,
    kernel: Option<KernelDescriptor>,
}

pub(super) fn profile(
    gpu: &GpuFacts,
    loaded: &[Arc<dyn Code>],
    interval: Interval,
    counts: Counts,
) -> Profile {
    let at = BTreeMap::from_iter(counts.at);
    let mut functions = Vec::new();
    for code in loaded {
        let (start, end) = (code.range().start.0, code.range().end.0);
        let own = at.range(start..end).map(|(pc, count)| (pc - start, *count));
        let (addresses, samples): (Vec<_>, Vec<_>) = own.unzip();
        if !addresses.is_empty() {
            functions.extend(functions_of(gpu, &**code, &addresses, &samples));
        }
    }
    functions.sort_by_key(|it| Reverse(it.samples));
    let samples = at.values().sum();
    Profile {
        interval,
        samples,
        lost: counts.lost,
        elsewhere: samples - functions.iter().map(|it| it.samples).sum::<u64>(),
        functions,
    }
}

fn functions_of(
    gpu: &GpuFacts,
    code: &dyn Code,
    addresses: &[u64],
    samples: &[u64],
) -> Vec<Function> {
    let extents = extents(code);
    // Only kernels say what their wave size is, and the functions that they call share it.
    let any_kernel = extents.values().find_map(|it| it.kernel.as_ref());
    let locations = source::locate(code.debug_file(), addresses);
    let mut locations = locations.into_iter().flatten();
    let mut by_start = BTreeMap::<_, Vec<_>>::new();
    for (&address, &samples) in addresses.iter().zip(samples) {
        let before = extents.range(..=address).next_back();
        let around = before.filter(|(start, it)| it.bytes == 0 || address - **start < it.bytes);
        let kernel = around.and_then(|it| it.1.kernel.as_ref()).or(any_kernel);
        let instruction = Instruction {
            address,
            samples,
            text: kernel.and_then(|kernel| text(gpu, code, kernel, address)),
            locations: locations.next().unwrap_or_default(),
        };
        (by_start.entry(around.map(|it| it.0)).or_default()).push(instruction);
    }
    let function = |(start, instructions): (Option<_>, _)| {
        function(start.map(|it| &extents[it]), instructions)
    };
    by_start.into_iter().map(function).collect()
}

/// By the ELF address of the first instruction.
fn extents(code: &dyn Code) -> BTreeMap<u64, Extent<'_>> {
    let functions = (code.symbols().iter()).filter(|it| it.kind == SymbolKind::Function);
    let mut extents = BTreeMap::from_iter(functions.map(|symbol| {
        let extent = Extent {
            name: &symbol.name,
            bytes: symbol.size,
            kernel: None,
        };
        (symbol.offset, extent)
    }));
    for kernel in code.kernels() {
        let object = kernel.target.object.0;
        let bytes = code.host_copy(Address(object));
        let Some(bytes) = bytes.and_then(|it| it.get(..size_of::<KernelDescriptor>())) else {
            continue;
        };
        let descriptor: KernelDescriptor = bytemuck::pod_read_unaligned(bytes);
        let start = (object - code.range().start.0)
            .wrapping_add_signed(descriptor.kernel_code_entry_byte_offset);
        let extent = Extent {
            name: &kernel.name,
            bytes: extents.get(&start).map_or(0, |it| it.bytes),
            kernel: Some(descriptor),
        };
        extents.insert(start, extent);
    }
    extents
}

fn function(extent: Option<&Extent<'_>>, mut instructions: Vec<Instruction>) -> Function {
    let mut by_line = BTreeMap::new();
    for instruction in &instructions {
        if let Some(location) = instruction.line() {
            *by_line.entry(location).or_default() += instruction.samples;
        }
    }
    let mut lines = Vec::from_iter(by_line.into_iter().map(|(location, samples)| Line {
        location: location.clone(),
        samples,
    }));
    lines.sort_by_key(|it| Reverse(it.samples));
    instructions.sort_by_key(|it| Reverse(it.samples));
    Function {
        name: extent.map(|it| readable(it.name)),
        is_kernel: extent.is_some_and(|it| it.kernel.is_some()),
        samples: instructions.iter().map(|it| it.samples).sum(),
        lines,
        instructions,
    }
}

/// Rust's first, since its older names are also valid C++ ones, with a hash at the end.
fn readable(name: &str) -> String {
    match rustc_demangle::try_demangle(name) {
        Ok(rust) => Plain(format_args!("{rust:#}")).to_string(),
        Err(_) => Plain(demangle(name).as_deref().unwrap_or(name)).to_string(),
    }
}

#[cfg(not(feature = "emu"))]
fn text(_: &GpuFacts, _: &dyn Code, _: &KernelDescriptor, _: u64) -> Option<String> {
    None
}

#[cfg(test)]
mod tests {
    use super::readable;

    #[test]
    fn names_of_each_language_are_demangled() {
        for (symbol, name) in [
            ("_RNvNtCs1234_5maths4fast3sin", "maths::fast::sin"),
            ("_ZN5maths3sin17h0123456789abcdefE", "maths::sin"),
            ("_ZN4blas5scaleEPf", "blas::scale(float*)"),
            ("_Z\x1b", r"_Z\u{1b}"),
        ] {
            assert_eq!(readable(symbol), name);
        }
    }
}
