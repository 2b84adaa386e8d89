//! A code object's MessagePack note, as LLVM's AMDGPU guide defines it.

use object::LittleEndian;
use object::elf::FileHeader64;
use object::read::elf::{ElfFile64, ProgramHeader};
use rmpv::Value;

use crate::error::{Result, bail, error};
use crate::kernel::{Argument, Kind};

const NT_AMDGPU_METADATA: u32 = 32;

pub(super) struct Metadata(Value);

pub(super) struct KernelMetadata<'a>(&'a Value);

impl Metadata {
    pub(super) fn read(elf: &ElfFile64<'_, LittleEndian>) -> Result<Self> {
        for segment in elf.elf_program_headers() {
            let notes = segment.notes(LittleEndian, elf.data())?;
            for note in notes.into_iter().flatten() {
                let note: object::read::elf::Note<'_, FileHeader64<LittleEndian>> = note?;
                if note.name() == b"AMDGPU" && note.n_type(LittleEndian) == NT_AMDGPU_METADATA {
                    let value = rmpv::decode::read_value(&mut note.desc());
                    return value
                        .map(Self)
                        .map_err(|cause| error!("the metadata is malformed: {cause}"));
                }
            }
        }
        bail!("the code object has no metadata")
    }

    pub(super) fn target(&self) -> &str {
        self.0["amdhsa.target"].as_str().unwrap_or_default()
    }

    pub(super) fn kernels(&self) -> impl Iterator<Item = KernelMetadata<'_>> {
        let kernels = self.0["amdhsa.kernels"].as_array();
        kernels.into_iter().flatten().map(KernelMetadata)
    }

    pub(super) fn kernel(&self, name: &str) -> Option<KernelMetadata<'_>> {
        self.kernels()
            .find(|kernel| kernel.0[".name"].as_str() == Some(name))
    }
}

fn number(map: &Value, key: &str) -> Result<u64> {
    map[key]
        .as_u64()
        .ok_or_else(|| error!("a kernel's metadata has no `{key}`"))
}

fn value_kind(argument: &Value) -> &str {
    argument[".value_kind"].as_str().unwrap_or_default()
}

fn is_hidden(argument: &Value) -> bool {
    value_kind(argument).starts_with("hidden_")
}

impl KernelMetadata<'_> {
    fn arguments(&self) -> impl Iterator<Item = &Value> {
        self.0[".args"].as_array().into_iter().flatten()
    }

    pub(super) fn explicit_arguments(&self) -> Result<Vec<Argument>> {
        let read = |argument| {
            let kind = if value_kind(argument) == "by_value" {
                Kind::Value
            } else {
                Kind::Pointer
            };
            Ok(Argument {
                offset: number(argument, ".offset")?,
                size: number(argument, ".size")?,
                kind,
            })
        };
        self.arguments()
            .filter(|argument| !is_hidden(argument))
            .map(read)
            .collect()
    }

    pub(super) fn wave_size(&self) -> Result<u64> {
        number(self.0, ".wavefront_size")
    }

    pub(super) fn max_workgroup(&self) -> Result<u64> {
        number(self.0, ".max_flat_workgroup_size")
    }

    fn lds_bytes(&self) -> Result<u64> {
        number(self.0, ".group_segment_fixed_size")
    }

    pub(super) fn resources(&self) -> Result<String> {
        let dynamic_stack = self.0[".uses_dynamic_stack"].as_bool() == Some(true);
        Ok(format!(
            "{} VGPRs, {} SGPRs, {} bytes of LDS, {} bytes of scratch{}, {} hidden arguments",
            number(self.0, ".vgpr_count")?,
            number(self.0, ".sgpr_count")?,
            self.lds_bytes()?,
            number(self.0, ".private_segment_fixed_size")?,
            if dynamic_stack {
                " and a dynamic stack"
            } else {
                ""
            },
            self.arguments()
                .filter(|argument| is_hidden(argument))
                .count(),
        ))
    }
}
