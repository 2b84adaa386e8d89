//! Code objects in ROCr's loader.

use std::collections::HashMap;
use std::ffi::CString;
use std::ops::Range;
use std::{ptr, slice};

use aqlrt_abi::{Address, KernelObject};

use super::calls::call;
use super::process::Hsa;
use super::sys::*;
use crate::Result;
use crate::backend::{Code, GpuId};
use crate::code::{self, Contents, Header, KernelInfo};
use crate::error::{bail, error};
use crate::util::lock;

pub(super) struct RocrCode {
    hsa: &'static Hsa,
    gpu: GpuId,
    /// Null until it is made, as is the reader.
    executable: Executable,
    reader: Reader,
    /// The loader, and debuggers through it, read this for as long as the executable lives.
    file: Vec<u64>,
    range: Range<Address>,
    kernels: Vec<KernelInfo>,
    symbols: Vec<code::Symbol>,
    /// ROCr 6.3 finds no symbol in a stripped file.
    exports: HashMap<String, (u64, u64)>,
}

impl RocrCode {
    pub(super) fn load(hsa: &'static Hsa, gpu: GpuId, object: &[u8]) -> Result<Self> {
        hsa.check_alive()?;
        let mut code = Self {
            hsa,
            gpu,
            executable: Executable::default(),
            reader: Reader::default(),
            file: vec![0; object.len().div_ceil(size_of::<u64>())],
            range: Address::NULL..Address::NULL,
            kernels: Vec::new(),
            symbols: Vec::new(),
            exports: HashMap::new(),
        };
        let file = &mut bytemuck::cast_slice_mut::<_, u8>(&mut code.file)[..object.len()];
        file.copy_from_slice(object);
        let mut contents = Contents::read_to_load(file)?;
        let is_generic = Header::read(file)?.is_generic();
        let loaded = code.freeze(object.len()).map_err(|cause| {
            let target = &hsa.topology.gpus[gpu.index()].target;
            let reason = match is_generic {
                true => "its target is generic, and ROCr refuses generic targets up to release 6.3",
                false => "ROCr refuses it",
            };
            error!(
                Load,
                "{gpu} cannot load the code: {reason} ({cause}); build it for `{target}` itself"
            )
        })?;

        let get = |key| hsa.calls.get(loaded, key);
        let start = Address(get(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE)?);
        code.range =
            start..start.offset(get(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_SIZE)?);
        let max_lds = hsa.topology.details(gpu).limits.lds_bytes;
        code.exports = std::mem::take(&mut contents.exports);
        code.kernels = contents.launchable(max_lds, |name| {
            let object = match code.symbol(name).ok()? {
                Some(symbol) => (hsa
                    .calls
                    .get(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT))
                .ok()?,
                None => code.export(name)?.0.0,
            };
            Some(KernelObject(object))
        })?;
        code.symbols = contents.symbols;
        let names = (code.kernels.iter()).map(|it| (it.target.object, it.name.clone()));
        lock(&hsa.kernel_names).extend(names);
        Ok(code)
    }

    fn freeze(&mut self, bytes: usize) -> Result<LoadedObject> {
        let (calls, agent) = (&self.hsa.calls, self.hsa.topology.agent(self.gpu));
        let (file, no_options) = (self.file.as_ptr().cast(), ptr::null());
        let (profile, rounding) = (HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT);
        let mut loaded = LoadedObject::default();
        // SAFETY: the file is that long, and outlives the reader, which outlives the executable.
        unsafe {
            call!(
                calls,
                hsa_code_object_reader_create_from_memory(file, bytes, &mut self.reader)
            )?;
            call!(
                calls,
                hsa_executable_create_alt(profile, rounding, no_options, &mut self.executable)
            )?;
            let (executable, reader) = (self.executable, self.reader);
            call!(
                calls,
                hsa_executable_load_agent_code_object(
                    executable,
                    agent,
                    reader,
                    no_options,
                    &mut loaded
                )
            )?;
            call!(calls, hsa_executable_freeze(executable, no_options))?;
        }
        Ok(loaded)
    }

    fn export(&self, name: &str) -> Option<(Address, u64)> {
        let (offset, size) = *self.exports.get(name)?;
        Some((Address(self.range.start.0.checked_add(offset)?), size))
    }

    fn symbol(&self, name: &str) -> Result<Option<Symbol>> {
        let Ok(name) = CString::new(name) else {
            return Ok(None);
        };
        let (agent, mut symbol) = (self.hsa.topology.agent(self.gpu), Symbol::default());
        let find = self.hsa.calls.api.hsa_executable_get_symbol_by_name;
        // SAFETY: the executable is live, and the name ends in NUL.
        match unsafe { find(self.executable, name.as_ptr(), &agent, &mut symbol) } {
            HSA_STATUS_ERROR_INVALID_SYMBOL_NAME => Ok(None),
            status => (self
                .hsa
                .calls
                .check(status, "hsa_executable_get_symbol_by_name"))
            .map(|()| Some(symbol)),
        }
    }
}

impl Code for RocrCode {
    fn kernels(&self) -> &[KernelInfo] {
        &self.kernels
    }

    fn symbols(&self) -> &[code::Symbol] {
        &self.symbols
    }

    fn debug_file(&self) -> &[u8] {
        bytemuck::cast_slice(&self.file)
    }

    fn range(&self) -> Range<Address> {
        self.range.clone()
    }

    fn host_copy(&self, address: Address) -> Option<&[u8]> {
        let mut copy = ptr::null();
        // SAFETY: the loader keeps one unchanging copy of the whole range while the executable lives.
        unsafe {
            let found = self.range.contains(&address)
                && (self.hsa.calls.query_host_address)(address.0, &mut copy) == HSA_STATUS_SUCCESS;
            found.then(|| slice::from_raw_parts(copy, (self.range.end.0 - address.0) as usize))
        }
    }

    fn variable(&self, name: &str) -> Result<Option<(Address, usize)>> {
        let calls = &self.hsa.calls;
        let (address, size) = match (self.symbol(name)?, self.export(name)) {
            (Some(symbol), _) => (
                Address(calls.get(symbol, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS)?),
                calls
                    .get(symbol, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE)?
                    .into(),
            ),
            (None, Some(export)) => export,
            (None, None) => return Ok(None),
        };
        if !self.range.contains(&address) || self.range.end.0 - address.0 < size {
            bail!(
                Load,
                "the code object's `{name}` lies outside it; rebuild it"
            );
        }
        Ok(Some((address, size as usize)))
    }

    unsafe fn read(&self, from: Address, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.hsa.download(self.gpu, from, bytes) }
    }

    unsafe fn write(&self, to: Address, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.hsa.upload(self.gpu, to, bytes) }
    }
}

impl Drop for RocrCode {
    fn drop(&mut self) {
        let mut names = lock(&self.hsa.kernel_names);
        (self.kernels.iter()).for_each(|kernel| _ = names.remove(&kernel.target.object));
        drop(names);
        let api = &self.hsa.calls.api;
        // SAFETY: both are ours, and its kernels have ended.
        unsafe {
            if self.executable != Executable::default() {
                let _ = (api.hsa_executable_destroy)(self.executable);
            }
            if self.reader != Reader::default() {
                let _ = (api.hsa_code_object_reader_destroy)(self.reader);
            }
        }
    }
}
