//! Code objects on the emulator.

use std::ops::Range;

use aqlrt_abi::{Address, KernelObject};
use aqlrt_emu::{Image, Machine, limits};

use super::refusal;
use crate::Result;
use crate::backend::{Code, GpuId, read_at, write_at};
use crate::code::{KernelInfo, aligned, read_kernels};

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

    fn offset(&self, address: Address) -> usize {
        (address.0 - self.image.range().start) as usize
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

    fn variable(&self, name: &str) -> Result<Option<(Address, usize)>> {
        // The loader has dropped the symbols that reach past the image.
        let symbol = self.image.symbol(name);
        Ok(symbol.map(|it| (Address(it.address), it.bytes as usize)))
    }

    unsafe fn read(&self, from: Address, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { read_at(self.image.memory().as_ptr().add(self.offset(from)), bytes) };
        Ok(())
    }

    unsafe fn write(&self, to: Address, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { write_at(self.image.memory().as_ptr().add(self.offset(to)), bytes) };
        Ok(())
    }
}
