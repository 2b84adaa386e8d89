//! An AMDGPU code object's MessagePack note, as LLVM's AMDGPU guide defines it.

use std::collections::HashMap;
use std::mem::offset_of;
use std::ops::Range;

use aqlrt_abi::wire::{Attributes, KernelTarget};
use aqlrt_abi::{ImplicitArgs, KernelObject};
use object::elf::{EM_AMDGPU, FileHeader64};
use object::read::elf::{ElfFile64, ElfSymbol64, FileHeader, ProgramHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};
use rmpv::Value;

use super::kernel::{Explicit, Hidden, Takes, Workgroups};
use super::{KernelInfo, Target, aligned};
use crate::error::{bail, error};
use crate::{Error, Result, WaveSize};

const NT_AMDGPU_METADATA: u32 = 32;
/// Real metadata nests 5 deep; the decoder counts each level twice.
const MAX_NESTING: usize = 64;
const MAX_SEGMENT_BYTES: u32 = 1 << 20;
const MAX_SEGMENT_ALIGN: u32 = 4096;
/// The stack that a work-item gets where neither the compiler nor the kernel bounds it. It covers
/// formatting, floats included; every resident lane pays for it in GPU memory.
const DYNAMIC_STACK_BYTES: u32 = 4 << 10;

pub(super) fn malformed(reason: impl std::fmt::Display) -> Error {
    error!(Load, "not a loadable AMDGPU code object: {reason}")
}

fn read_note(object: &[u8]) -> Result<Value> {
    let mut room = Vec::new();
    let file = aligned(object, &mut room);
    let header = FileHeader64::<LittleEndian>::parse(file).map_err(malformed)?;
    if header.e_machine(LittleEndian) != EM_AMDGPU {
        return Err(malformed("it is for another kind of processor"));
    }
    for segment in (header.program_headers(LittleEndian, file)).map_err(malformed)? {
        let notes = segment.notes(LittleEndian, file).map_err(malformed)?;
        for note in notes.into_iter().flatten() {
            let note = note.map_err(malformed)?;
            if note.name() == b"AMDGPU" && note.n_type(LittleEndian) == NT_AMDGPU_METADATA {
                let value = rmpv::decode::read_value_with_max_depth(&mut note.desc(), MAX_NESTING);
                return value.map_err(|cause| malformed(format!("bad metadata: {cause}")));
            }
        }
    }
    Err(malformed(
        "it has no metadata; link it as a shared object of code object version 4 or later",
    ))
}

fn list<'a>(map: &'a Value, key: &str) -> &'a [Value] {
    map[key].as_array().map_or(&[], Vec::as_slice)
}

fn number(map: &Value, key: &str) -> Result<u32> {
    let number = map[key].as_u64().and_then(|it| u32::try_from(it).ok());
    number.ok_or_else(|| malformed(format!("its metadata has no valid `{key}`")))
}

fn text<'a>(map: &'a Value, key: &str) -> Result<&'a str> {
    (map[key].as_str()).ok_or_else(|| malformed(format!("its metadata has no valid `{key}`")))
}

/// What `object` was built for.
pub(super) fn read_target(object: &[u8]) -> Result<Target> {
    let note = read_note(object)?;
    let name = text(&note, "amdhsa.target")?;
    let target = Target::parse(name).ok_or_else(|| malformed(format!("its target is `{name}`")))?;
    Ok(target.with_wave_size(wave_size(&note)))
}

/// The wave size of `object`, which a target's name leaves out.
pub(super) fn read_wave_size(object: &[u8]) -> Option<WaveSize> {
    wave_size(&read_note(object).ok()?)
}

/// `None` for the processor's default.
fn wave_size(note: &Value) -> Option<WaveSize> {
    let is_wide = |kernel: &Value| kernel[".wavefront_size"].as_u64() == Some(64);
    (list(note, "amdhsa.kernels").iter().any(is_wide)).then_some(WaveSize::Wave64)
}

/// The kernels of `object`, once loaded on a GPU that gives a workgroup `max_lds` bytes.
/// `descriptor` gives the address of a symbol.
pub(crate) fn read_kernels(
    object: &[u8],
    max_lds: u32,
    descriptor: impl Fn(&str) -> Option<KernelObject>,
) -> Result<Vec<KernelInfo>> {
    let note = read_note(object)?;
    let attributes = read_attributes(object)?;
    let read = |kernel| {
        let own = attributes.get(text(kernel, ".name")?).copied();
        let symbol = text(kernel, ".symbol")?;
        let missing = || malformed(format!("it lacks the kernel descriptor `{symbol}`"));
        let object = descriptor(symbol).ok_or_else(missing)?;
        read_kernel(kernel, own.unwrap_or_default(), object, max_lds)
    };
    list(&note, "amdhsa.kernels").iter().map(read).collect()
}

/// Those of each Rust kernel that has any.
fn read_attributes(object: &[u8]) -> Result<HashMap<String, Attributes>> {
    let mut room = Vec::new();
    let file = ElfFile64::<LittleEndian>::parse(aligned(object, &mut room)).map_err(malformed)?;
    let is_record = |name: &str| name.starts_with(Attributes::SYMBOL_PREFIX);
    let read = |symbol: ElfSymbol64<'_, '_, LittleEndian>| {
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        let record = section.data_range(symbol.address(), symbol.size()).ok()??;
        Attributes::from_record(record).map(|(name, it)| (name.to_owned(), it))
    };
    let records = (file.dynamic_symbols()).filter(|symbol| symbol.name().is_ok_and(is_record));
    let all: Option<_> = records.map(read).collect();
    all.ok_or_else(|| malformed("a kernel's attributes are damaged"))
}

fn read_kernel(
    kernel: &Value,
    attributes: Attributes,
    object: KernelObject,
    max_lds: u32,
) -> Result<KernelInfo> {
    let name = text(kernel, ".name")?;
    let segment_bytes = number(kernel, ".kernarg_segment_size")?;
    let segment_align = number(kernel, ".kernarg_segment_align")?.max(16);
    if segment_bytes > MAX_SEGMENT_BYTES
        || segment_align > MAX_SEGMENT_ALIGN
        || !segment_align.is_power_of_two()
    {
        bail!(
            Load,
            "kernel `{name}` wants {segment_bytes} bytes of arguments aligned to {segment_align}; \
             the most is {MAX_SEGMENT_BYTES}, aligned to a power of two up to {MAX_SEGMENT_ALIGN}"
        );
    }
    let stack_bytes = (kernel[".uses_dynamic_stack"].as_bool() == Some(true))
        .then(|| attributes.stack.unwrap_or(DYNAMIC_STACK_BYTES));
    let stack = stack_bytes.unwrap_or(0);
    let mut info = KernelInfo {
        name: name.to_owned(),
        target: KernelTarget {
            object,
            private_bytes: number(kernel, ".private_segment_fixed_size")?.saturating_add(stack),
            group_bytes: number(kernel, ".group_segment_fixed_size")?,
            max_workgroup: number(kernel, ".max_flat_workgroup_size")?,
            implicit_offset: KernelTarget::NO_IMPLICIT_ARGS,
            max_lds,
            reserved: 0,
        },
        workgroups: read_workgroups(kernel, attributes)?,
        explicit: Vec::new(),
        hidden: Vec::new(),
        segment_bytes: segment_bytes as usize,
        segment_align: segment_align as usize,
        stack_bytes,
    };
    let arguments = list(kernel, ".args").iter();
    let places = arguments.map(|argument| add_argument(&mut info, argument));
    let places = places.collect::<Result<_>>()?;
    check_apart(name, places)?;
    let implicit_offset = info.explicit_bytes().next_multiple_of(8);
    if info.segment_bytes > implicit_offset {
        info.target.implicit_offset = implicit_offset as u32;
    }
    // LLVM declares this only for a kernel that touches dynamic LDS, not one that asks its size.
    if let Some(source) = source_of("dynamic_lds_size")
        && info.has_implicit_args()
        && !info.hidden.iter().any(|it| it.source == source)
    {
        let offset = implicit_offset + source.start;
        info.hidden.push(Hidden { source, offset });
    }
    Ok(info)
}

fn read_workgroups(kernel: &Value, attributes: Attributes) -> Result<Workgroups> {
    let required = match list(kernel, ".reqd_workgroup_size") {
        [] => attributes.workgroup,
        sizes => {
            let size = |it: &Value| u32::try_from(it.as_u64()?).ok();
            let sizes: Option<Vec<_>> = sizes.iter().map(size).collect();
            let invalid = || malformed("its metadata has no valid `.reqd_workgroup_size`");
            Some((sizes.and_then(|it| it.try_into().ok())).ok_or_else(invalid)?)
        }
    };
    Ok(Workgroups {
        // Zeros say that there is no such size.
        required: required.filter(|sizes| *sizes != [0; 3]),
        whole: kernel[".uniform_work_group_size"].as_u64() == Some(1),
    })
}

/// Refuses arguments that would overwrite each other.
fn check_apart(name: &str, mut places: Vec<(&str, Range<usize>)>) -> Result<()> {
    places.retain(|(_, bytes)| !bytes.is_empty());
    places.sort_by_key(|(_, bytes)| bytes.start);
    for ((before, earlier), (kind, bytes)) in places.iter().zip(places.iter().skip(1)) {
        if bytes.start < earlier.end {
            return Err(malformed(format!(
                "kernel `{name}` has a `{kind}` argument at bytes {bytes:?}, \
                 which overlaps its `{before}` argument"
            )));
        }
    }
    Ok(())
}

/// Returns its kind and its bytes.
fn add_argument<'a>(info: &mut KernelInfo, argument: &'a Value) -> Result<(&'a str, Range<usize>)> {
    let (name, kind) = (&info.name, text(argument, ".value_kind")?);
    let offset = number(argument, ".offset")? as usize;
    let bytes = offset..offset + number(argument, ".size")? as usize;
    if bytes.end > info.segment_bytes {
        let size = info.segment_bytes;
        return Err(malformed(format!(
            "kernel `{name}` puts its `{kind}` argument at bytes {bytes:?}, \
             outside its segment of {size}"
        )));
    }
    let Some(hidden) = kind.strip_prefix("hidden_") else {
        info.explicit.push(Explicit {
            bytes: bytes.clone(),
            takes: takes(kind, argument)?,
        });
        return Ok((kind, bytes));
    };
    if let Some(source) = source_of(hidden) {
        if source.len() != bytes.len() {
            return Err(malformed(format!(
                "kernel `{name}` gives its `{kind}` argument {} bytes, not {}",
                bytes.len(),
                source.len()
            )));
        }
        info.hidden.push(Hidden { source, offset });
    }
    Ok((kind, bytes))
}

fn takes(kind: &str, argument: &Value) -> Result<Takes> {
    Ok(match kind {
        "by_value" => Takes::Value,
        "global_buffer" if argument[".actual_access"].as_str() == Some("write_only") => {
            Takes::Output
        }
        "global_buffer" => Takes::Pointer,
        "dynamic_shared_pointer" => Takes::Lds {
            align: number(argument, ".pointee_align")?.max(1),
        },
        _ => Takes::OpenClObject,
    })
}

/// The bytes of [`ImplicitArgs`] that hold the hidden argument `kind`, unless it is always 0.
fn source_of(kind: &str) -> Option<Range<usize>> {
    let (field, axis) = match kind.rsplit_once('_') {
        Some((field, "x")) => (field, 0),
        Some((field, "y")) => (field, 1),
        Some((field, "z")) => (field, 2),
        _ => (kind, 0),
    };
    let (offset, size) = match field {
        "block_count" => (offset_of!(ImplicitArgs, block_count), 4),
        "group_size" => (offset_of!(ImplicitArgs, group_size), 2),
        "remainder" => (offset_of!(ImplicitArgs, remainder), 2),
        "grid_dims" => (offset_of!(ImplicitArgs, grid_dims), 2),
        "dynamic_lds_size" => (offset_of!(ImplicitArgs, dynamic_lds_size), 4),
        _ => return None,
    };
    Some(offset + axis * size..offset + (axis + 1) * size)
}
