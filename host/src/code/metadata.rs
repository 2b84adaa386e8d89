//! An AMDGPU code object's MessagePack note ("Code Object Metadata" in LLVM's AMDGPU guide).

use std::ops::Range;

use super::message_pack::Reader;
use super::{malformed, mangling};
use crate::{Error, Result};

const HIDDEN_PREFIX: &str = "hidden_";

/// A kernel, as its compiler describes it. Print its texts through [`Plain`](super::Plain).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// Its name, mangled if it is C++.
    pub name: String,
    /// The symbol of its descriptor: as a rule, its name and `.kd`.
    pub symbol: String,
    /// Its arguments, explicit and hidden. They lie apart, within `kernarg_bytes`.
    pub arguments: Vec<Argument>,
    /// The size of all its arguments.
    pub kernarg_bytes: u32,
    /// Their alignment.
    pub kernarg_align: u32,
    /// The scalar registers of a wave.
    pub sgprs: u32,
    /// The vector registers of a work-item.
    pub vgprs: u32,
    /// The accumulation registers of a work-item; 0 on a GPU that has none.
    pub agprs: u32,
    /// How many stores of scalar registers the compiler added for want of them.
    pub sgpr_spills: u32,
    /// The same for vector registers.
    pub vgpr_spills: u32,
    /// The LDS of a workgroup (its group segment), without what a launch adds.
    pub lds_bytes: u32,
    /// The scratch of a work-item (its private segment), without a dynamic stack.
    pub scratch_bytes: u32,
    /// Whether it needs a stack whose size the compiler could not bound.
    pub dynamic_stack: bool,
    /// The lanes of a wave: 32 or 64.
    pub wave_size: u32,
    /// The most work-items that a workgroup may have.
    pub max_workgroup: u32,
    /// The one size of workgroup that it was compiled for, if there is one.
    pub required_workgroup: Option<[u32; 3]>,
    /// Whether it was compiled for grids with no partial workgroup.
    pub whole_workgroups: bool,
    /// The dynamic stack that a Rust kernel asks for.
    pub(super) stack_bytes: Option<u32>,
    /// Whether it is one that runs constructors or destructors when its code is loaded or unloaded.
    pub(super) is_init_or_fini: bool,
    /// Whether its language, which is always OpenCL C if one is named, is at a version below 2.
    pub(super) is_opencl_1: bool,
}

/// One argument of a [`Kernel`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Argument {
    /// Its name in the source, if the compiler kept that.
    pub name: Option<String>,
    /// Its type in the source, if the compiler kept that.
    pub type_name: Option<String>,
    /// LLVM's `.value_kind`, such as `by_value`, `global_buffer`, `dynamic_shared_pointer` or
    /// `hidden_block_count_x`.
    pub kind: String,
    /// For a pointer, where it points: `global`, `constant`, `local` or `generic`, for example.
    pub address_space: Option<String>,
    /// For a `dynamic_shared_pointer`, the alignment of the LDS that it points to.
    pub pointee_align: Option<u32>,
    /// Its distance from the start of the arguments.
    pub offset: u32,
    /// Its bytes.
    pub size: u32,
    /// Whether the compiler has seen that the kernel never reads through it.
    pub(super) is_only_written: bool,
}

/// What the notes of one code object say.
#[derive(Default)]
pub(super) struct Metadata {
    pub(super) target: Option<String>,
    pub(super) kernels: Vec<Kernel>,
}

fn invalid(key: &[u8]) -> Error {
    let key = String::from_utf8_lossy(&key[..key.len().min(64)]);
    malformed(format!("its metadata is damaged: it has no valid `{key}`"))
}

/// Takes the map called `name` off `reader`. `value` takes the value of each key, if that is valid.
fn read_map<'a>(
    reader: &mut Reader<'a>,
    name: &str,
    required: &[&str],
    mut value: impl FnMut(&[u8], &mut Reader<'a>) -> Result<Option<()>>,
) -> Result<()> {
    let mut seen = 0u32;
    for _ in 0..reader.map().ok_or_else(|| invalid(name.as_bytes()))? {
        let key = reader.bytes().ok_or_else(|| invalid(name.as_bytes()))?;
        value(key, reader)?.ok_or_else(|| invalid(key))?;
        seen |= (required.iter().position(|it| it.as_bytes() == key)).map_or(0, |at| 1 << at);
    }
    let missing = required.get(seen.trailing_ones() as usize);
    missing.map_or(Ok(()), |key| Err(invalid(key.as_bytes())))
}

/// Takes a list off `reader`, and adds its items to `items`.
fn read_list<T>(
    reader: &mut Reader<'_>,
    items: &mut Vec<T>,
    item: fn(&mut Reader<'_>) -> Result<T>,
) -> Result<Option<()>> {
    let Some(len) = reader.list() else {
        return Ok(None);
    };
    for _ in 0..len {
        items.push(item(reader)?);
    }
    Ok(Some(()))
}

impl Metadata {
    pub(super) fn add_note(&mut self, note: &[u8]) -> Result<()> {
        read_map(
            &mut Reader(note),
            "map",
            &["amdhsa.kernels"],
            |key, reader| {
                Ok(match key {
                    b"amdhsa.kernels" => read_list(reader, &mut self.kernels, Kernel::read)?,
                    b"amdhsa.target" => reader.text().map(|it| self.target = Some(it)),
                    _ => reader.skip(),
                })
            },
        )
    }
}

impl Kernel {
    const REQUIRED: &[&str] = &[
        ".name",
        ".symbol",
        ".kernarg_segment_size",
        ".kernarg_segment_align",
        ".group_segment_fixed_size",
        ".private_segment_fixed_size",
        ".wavefront_size",
        ".max_flat_workgroup_size",
    ];

    /// Its name as C++ spells it, with its parameters, if it is mangled.
    pub fn demangled(&self) -> Option<String> {
        mangling::demangle(&self.name)
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        let mut kernel = Self::default();
        read_map(
            reader,
            "amdhsa.kernels",
            Self::REQUIRED,
            |key, reader| match key {
                b".args" => read_list(reader, &mut kernel.arguments, Argument::read),
                _ => Ok(kernel.read_value(key, reader)),
            },
        )?;
        kernel.check_arguments()?;
        Ok(kernel)
    }

    fn read_value(&mut self, key: &[u8], reader: &mut Reader<'_>) -> Option<()> {
        match key {
            b".name" => self.name = reader.text()?,
            b".symbol" => self.symbol = reader.text()?,
            b".kind" => self.is_init_or_fini = matches!(reader.bytes()?, b"init" | b"fini"),
            b".kernarg_segment_size" => self.kernarg_bytes = reader.number()?,
            b".kernarg_segment_align" => self.kernarg_align = reader.number()?,
            b".sgpr_count" => self.sgprs = reader.number()?,
            b".vgpr_count" => self.vgprs = reader.number()?,
            b".agpr_count" => self.agprs = reader.number()?,
            b".sgpr_spill_count" => self.sgpr_spills = reader.number()?,
            b".vgpr_spill_count" => self.vgpr_spills = reader.number()?,
            b".group_segment_fixed_size" => self.lds_bytes = reader.number()?,
            b".private_segment_fixed_size" => self.scratch_bytes = reader.number()?,
            b".uses_dynamic_stack" => self.dynamic_stack = reader.flag()?,
            b".wavefront_size" => {
                self.wave_size = reader.number().filter(|it| [32, 64].contains(it))?;
            }
            b".max_flat_workgroup_size" => self.max_workgroup = reader.number()?,
            b".uniform_work_group_size" => self.whole_workgroups = reader.flag()?,
            b".language_version" => {
                let mut version = Reader(reader.0);
                let major = version.list().and_then(|_| version.number());
                self.is_opencl_1 = major == Some(1);
                reader.skip()?;
            }
            b".reqd_workgroup_size" => {
                reader.list().filter(|len| *len == 3)?;
                let sizes = [reader.number()?, reader.number()?, reader.number()?];
                // Zeros say that there is no such size.
                self.required_workgroup = Some(sizes).filter(|it| *it != [0; 3]);
            }
            _ => reader.skip()?,
        }
        Some(())
    }

    /// Refuses arguments that would overwrite each other, or what follows them.
    fn check_arguments(&self) -> Result<()> {
        let refuse = |argument: &Argument, flaw: String| {
            let (name, kind, bytes) = (&self.name, &argument.kind, argument.bytes());
            Err(malformed(format!(
                "kernel `{name}` has a `{kind}` argument at bytes {bytes:?}, {flaw}"
            )))
        };
        let (mut arguments, size) = (Vec::from_iter(&self.arguments), self.kernarg_bytes);
        if let Some(stray) = arguments.iter().find(|it| it.bytes().end > size as usize) {
            return refuse(stray, format!("outside its segment of {size}"));
        }
        arguments.retain(|it| it.size > 0);
        arguments.sort_by_key(|it| it.offset);
        for [earlier, later] in arguments.array_windows() {
            if later.bytes().start < earlier.bytes().end {
                return refuse(
                    later,
                    format!("which overlaps its `{}` argument", earlier.kind),
                );
            }
        }
        Ok(())
    }

    pub(super) fn lacks_descriptor(&self) -> Error {
        malformed(format!(
            "it lacks the kernel descriptor `{}`; link it again with `ld.lld -shared`",
            self.symbol
        ))
    }
}

impl Argument {
    /// Whether the runtime gives it, not the caller.
    pub fn is_hidden(&self) -> bool {
        self.hidden_kind().is_some()
    }

    pub(super) fn hidden_kind(&self) -> Option<&str> {
        self.kind.strip_prefix(HIDDEN_PREFIX)
    }

    pub(super) fn bytes(&self) -> Range<usize> {
        self.offset as usize..self.offset as usize + self.size as usize
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        let mut argument = Self::default();
        read_map(
            reader,
            ".args",
            &[".value_kind", ".offset", ".size"],
            |key, reader| Ok(argument.read_value(key, reader)),
        )?;
        Ok(argument)
    }

    fn read_value(&mut self, key: &[u8], reader: &mut Reader<'_>) -> Option<()> {
        match key {
            b".name" => self.name = Some(reader.text()?),
            b".type_name" => self.type_name = Some(reader.text()?),
            b".value_kind" => self.kind = reader.text()?,
            b".address_space" => self.address_space = Some(reader.text()?),
            b".pointee_align" => self.pointee_align = Some(reader.number()?),
            b".actual_access" => self.is_only_written = reader.bytes()? == b"write_only",
            b".offset" => self.offset = reader.number()?,
            b".size" => self.size = reader.number()?,
            _ => reader.skip()?,
        }
        Some(())
    }
}
