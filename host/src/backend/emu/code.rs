//! Code objects on the emulator.

use std::ops::Range;

use aqlrt_abi::{Address, KernelObject};
use aqlrt_emu::{Image, Machine, limits};

use super::refusal;
use crate::Result;
use crate::backend::{Code, GpuId, read_at, write_at};
use crate::code::{Contents, KernelInfo, Symbol, aligned};
use crate::profile::has_lines;

pub(super) struct EmuCode {
    image: Image,
    kernels: Vec<KernelInfo>,
    symbols: Vec<Symbol>,
    /// Empty unless it has line tables.
    file: Vec<u64>,
}

impl EmuCode {
    pub(super) fn load(machine: &Machine, gpu: GpuId, object: &[u8]) -> Result<Self> {
        let mut room = Vec::new();
        let object = aligned(object, &mut room);
        let contents = Contents::read_to_load(object)?;
        let image = machine.load(gpu.into(), object).map_err(refusal)?;
        let descriptor = |symbol: &str| Some(KernelObject(image.symbol(symbol)?.address));
        let kernels = contents.launchable(limits::MAX_LDS_BYTES, descriptor)?;
        // The loader's own names are the file's, not plain text.
        (kernels.iter()).for_each(|it| machine.name_kernel(it.target.object.0, &it.name));
        Ok(Self {
            image,
            kernels,
            symbols: contents.symbols,
            file: match has_lines(object) {
                true => bytemuck::pod_collect_to_vec(object),
                false => Vec::new(),
            },
        })
    }

    fn offset(&self, address: Address) -> usize {
        (address.0 - self.image.range().start) as usize
    }
}

impl Code for EmuCode {
    fn kernels(&self) -> &[KernelInfo] {
        &self.kernels
    }

    fn symbols(&self) -> &[Symbol] {
        &self.symbols
    }

    fn debug_file(&self) -> &[u8] {
        bytemuck::cast_slice(&self.file)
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
