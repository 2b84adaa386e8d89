//! Code objects on the emulator.

use std::ops::Range;

use aqlrt_abi::{Address, KernelObject};
use aqlrt_emu::{Image, Machine, limits};

use super::refusal;
use crate::Result;
use crate::backend::{Code, GpuId, write_at};
use crate::code::{KernelInfo, aligned, check_static_size, read_kernels};

pub(super) struct EmuCode {
    image: Image,
    kernels: Vec<KernelInfo>,
}

impl EmuCode {
    pub(super) fn load(machine: &Machine, gpu: GpuId, object: &[u8]) -> Result<Self> {
        let mut room = Vec::new();
        let object = aligned(object, &mut room);
        let image = machine.load(gpu.into(), object).map_err(refusal)?;
        let descriptor = |symbol: &str| Some(KernelObject(image.symbol(symbol)?.address));
        let kernels = read_kernels(object, limits::MAX_LDS_BYTES, descriptor)?;
        Ok(Self { image, kernels })
    }
}

impl Code for EmuCode {
    fn kernels(&self) -> &[KernelInfo] {
        &self.kernels
    }

    fn range(&self) -> Range<Address> {
        let range = self.image.range();
        Address(range.start)..Address(range.end)
    }

    fn host_copy(&self, address: Address) -> Option<&[u8]> {
        self.image.host_copy(address.0)
    }

    unsafe fn write_static(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let Some(symbol) = self.image.symbol(name) else {
            return Ok(());
        };
        let room = (self.image.host_copy(symbol.address)).map_or(0, |rest| rest.len() as u64);
        check_static_size(name, symbol.bytes.min(room), bytes)?;
        let offset = (symbol.address - self.image.range().start) as usize;
        // SAFETY: the static lies within the image, and the caller says that no kernel runs.
        unsafe { write_at(self.image.memory().as_ptr().add(offset), bytes) };
        Ok(())
    }
}
