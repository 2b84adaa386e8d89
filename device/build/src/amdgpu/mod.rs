//! Checks an AMD code object. The toolchain has ways to produce a wrong one without a word.

mod metadata;

use std::collections::HashMap;

use aqlrt_abi::wire::Attributes;
use object::read::elf::{ElfFile64, ElfSymbol64, FileHeader};
use object::{
    LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget,
    SectionIndex, SectionKind, elf,
};

use self::metadata::Metadata;
use crate::attributes;
use crate::error::{Result, bail, error};
use crate::kernel::{self, DECLARATION_PREFIX, Kernel};
use crate::link::CodeObject;
use crate::markers::Graph;
use crate::target::Amd;

type Elf<'a> = ElfFile64<'a, LittleEndian>;
type Symbol<'a> = ElfSymbol64<'a, 'a, LittleEndian>;

const ELFOSABI_AMDGPU_HSA: u8 = 64;
/// Code object version 6.
const ABI_VERSION: u8 = 4;
const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_RELATIVE64: u32 = 13;
const DESCRIPTOR_SIZE: u64 = 64;

/// What the compiler would only do through a fault of its own, or of ours.
const REPORT: &str = "this is a bug in aqlrt or in the compiler; please report it";

/// Checks that another compiler's `code` is for `target`, and returns its code object version.
pub(crate) fn check_foreign(code: &[u8], target: &Amd) -> Result<u8> {
    let elf = Elf::parse(code)?;
    let metadata = Metadata::read(&elf)?;
    let remedy = "choose that with `targets`, and not with a flag or in the IR";
    let (built, wanted) = (metadata.target(), target.id());
    if built != wanted {
        bail!("the code is for `{built}` instead of `{wanted}`; {remedy}");
    }
    for kernel in metadata.kernels() {
        let (built, wanted) = (kernel.wave_size()?, target.wave_size());
        if built != wanted {
            bail!("the code has waves of {built} lanes instead of {wanted}; {remedy}");
        }
    }
    // The header counts from version 2.
    Ok(elf.elf_header().e_ident().abi_version.saturating_add(2))
}

/// Checks `code`, which was linked with the IR `shim`, and returns its declared kernels.
pub(crate) fn inspect(
    code: &CodeObject,
    target: &Amd,
    shim: &str,
    needs_context: bool,
) -> Result<Vec<Kernel>> {
    let elf = Elf::parse(&code.linked)?;
    check_header(&elf)?;
    check_symbols(&elf, shim)?;
    check_relocations(&elf)?;
    let metadata = Metadata::read(&elf)?;
    if metadata.target() != target.id() {
        bail!(
            "the compiler made code for `{}` instead of `{}`; remove from the target any feature \
             that the processor lacks",
            metadata.target(),
            target.id()
        );
    }
    let exports: HashMap<_, _> = elf
        .dynamic_symbols()
        .filter_map(|symbol| Some((symbol.name().ok()?, symbol)))
        .collect();
    if needs_context && !exports.contains_key(kernel::CONTEXT) {
        bail!("`{}` is not exported; {REPORT}", kernel::CONTEXT);
    }

    let relocatable = Elf::parse(&code.relocatable)?;
    let graph = reference_graph(&relocatable)?;
    let mut entries = HashMap::new();
    let mut kernels = Vec::new();
    for (symbol, declaration) in &exports {
        let Some(name) = symbol.strip_prefix(DECLARATION_PREFIX) else {
            continue;
        };
        let descriptor = exports
            .get(&*format!("{name}.kd"))
            .filter(|kd| kd.size() == DESCRIPTOR_SIZE);
        let section = relocatable
            .symbol_by_name(name)
            .and_then(|symbol| symbol.section_index());
        let (Some(entry), Some(_), Some(compiled), Some(section)) = (
            exports.get(name),
            descriptor,
            metadata.kernel(name),
            section,
        ) else {
            bail!(
                "kernel `{name}` is declared, but the code lacks its entry, descriptor or \
                 metadata; define it with `#[kernel]`"
            );
        };
        if let Some(twin) = entries.insert(entry.address(), name) {
            bail!("kernels `{name}` and `{twin}` were merged into one; {REPORT}");
        }
        let declared = kernel::lay_out(kernel::declared_scalars(
            name,
            contents(&elf, declaration)?,
        )?);
        kernel::check_arguments(name, &declared, &compiled.explicit_arguments()?)?;
        if let Some(record) = exports.get(&*format!("{}{name}", Attributes::SYMBOL_PREFIX))
            && let Some((_, declared)) = Attributes::from_record(contents(&elf, record)?)
            && let Some(most) = attributes::work_items(declared)
            && compiled.max_workgroup()? != u64::from(most)
        {
            bail!("kernel `{name}` was not compiled for workgroups of {most}; {REPORT}");
        }
        if compiled.wave_size()? != target.wave_size() {
            bail!(
                "kernel `{name}` has waves of {} lanes instead of {}; remove `:wave64` from a \
                 target that lacks it",
                compiled.wave_size()?,
                target.wave_size()
            );
        }
        kernels.push(Kernel {
            name: name.to_owned(),
            markers: kernel::with_fingerprint(
                graph.reachable_from(section),
                contents(&elf, declaration)?,
            ),
            resources: Some(compiled.resources()?),
        });
    }
    kernels.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(kernels)
}

fn check_header(elf: &Elf<'_>) -> Result<()> {
    let header = elf.elf_header();
    let ident = header.e_ident();
    if header.e_type(LittleEndian) != elf::ET_DYN
        || header.e_machine(LittleEndian) != elf::EM_AMDGPU
        || ident.os_abi != ELFOSABI_AMDGPU_HSA
    {
        bail!("the output is not a shared object for AMDGPU HSA; {REPORT}");
    }
    if ident.abi_version != ABI_VERSION {
        bail!(
            "the output has ABI version {} instead of {ABI_VERSION}; {REPORT}",
            ident.abi_version
        );
    }
    Ok(())
}

fn check_symbols(elf: &Elf<'_>, shim: &str) -> Result<()> {
    let shim_functions: Vec<_> = shim
        .lines()
        .filter_map(|line| {
            line.trim_start()
                .strip_prefix("define ")?
                .split_once('@')?
                .1
                .split('(')
                .next()
        })
        .collect();
    for symbol in elf.symbols().chain(elf.dynamic_symbols()) {
        let name = symbol.name()?;
        if symbol.is_undefined() && !name.is_empty() {
            bail!(
                "`{name}` is not defined, and a GPU has no libraries to find it in; define it in Rust"
            );
        }
        if shim_functions.contains(&name) {
            bail!("the shim's `{name}` was not inlined; {REPORT}");
        }
    }
    Ok(())
}

fn check_relocations(elf: &Elf<'_>) -> Result<()> {
    for (_, relocation) in elf.dynamic_relocations().into_iter().flatten() {
        if let RelocationFlags::Elf { r_type } = relocation.flags()
            && !matches!(r_type, R_AMDGPU_ABS64 | R_AMDGPU_RELATIVE64)
        {
            bail!(
                "the code has a relocation of type {r_type}, which loaders do not apply; {REPORT}"
            );
        }
    }
    Ok(())
}

fn contents<'a>(elf: &Elf<'a>, symbol: &Symbol<'_>) -> Result<&'a [u8]> {
    let section = symbol
        .section_index()
        .map(|index| elf.section_by_index(index))
        .transpose()?;
    let bytes =
        section.and_then(|section| section.data_range(symbol.address(), symbol.size()).ok()?);
    bytes.ok_or_else(|| {
        error!(
            "`{}` has no contents; {REPORT}",
            symbol.name().unwrap_or_default()
        )
    })
}

/// Sections are the nodes: unlike symbols, they also delimit nameless data such as vtables.
fn reference_graph(relocatable: &Elf<'_>) -> Result<Graph<SectionIndex>> {
    let mut graph = Graph::new();
    for section in relocatable.sections() {
        if section.kind() != SectionKind::Text {
            graph.add_data(section.index(), section.data()?);
        }
        for (_, relocation) in section.relocations() {
            if let RelocationTarget::Symbol(symbol) = relocation.target()
                && let Some(referred) = relocatable.symbol_by_index(symbol)?.section_index()
            {
                graph.add_reference(section.index(), referred);
            }
        }
    }
    Ok(graph)
}
