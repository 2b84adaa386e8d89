//! An instruction's text, by the emulator's tables.

use aqlrt_abi::KernelDescriptor;
use aqlrt_emu::disassembly::Instruction;
use aqlrt_emu::{WaveSize, limits};

use crate::backend::{Code, GpuFacts};
use crate::code::Target;

/// That of the instruction at the ELF address `address`, in a wave that `kernel` started.
pub(super) fn text(
    gpu: &GpuFacts,
    code: &dyn Code,
    kernel: &KernelDescriptor,
    address: u64,
) -> Option<String> {
    if !gpu.target.shares_processor(&Target::amd(limits::TARGET)) {
        return None;
    }
    let bytes = code.host_copy(code.range().start.offset(address))?;
    Instruction::read(bytes, address, WaveSize::of(kernel)).map(|it| it.to_string())
}
