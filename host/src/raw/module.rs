//! Code objects from any compiler.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use aqlrt_abi::typed::Kernel;
use aqlrt_abi::{Address, Grid, KernelDescription, KernelObject};
use bytemuck::Pod;

use super::DispatchBuilder;
use crate::error::{bail, error};
use crate::session::{LoadedKernel, LoadedModule, Session};
use crate::{Error, Gpu, Result};

/// Code loaded on one GPU. It is unloaded once it and all that was made from it are dropped.
#[derive(Clone)]
pub struct Module {
    pub(super) loaded: Arc<LoadedModule>,
    /// The module's context points into it.
    pub(super) session: Arc<Session>,
    pub(super) gpu: Gpu,
}

/// One kernel of a [`Module`].
#[derive(Clone)]
pub struct ModuleKernel {
    pub(super) loaded: Arc<LoadedKernel>,
    pub(super) module: Module,
}

impl Module {
    /// Loads a linked code object, or the one that suits `gpu` from an uncompressed offload bundle.
    ///
    /// # Errors
    /// The file is malformed or has no code for this GPU.
    pub fn load(gpu: &Gpu, file: &[u8]) -> Result<Self> {
        Self::new(gpu, |session| session.load(gpu.id, file).map(Arc::new))
    }

    /// The module that holds `K` and the rest of its crate: the one that typed launches use.
    ///
    /// # Errors
    /// It has no code for this GPU.
    pub fn of<K: Kernel>(gpu: &Gpu) -> Result<Self> {
        Self::new(gpu, |session| session.module(gpu.id, K::code()))
    }

    fn new(gpu: &Gpu, load: impl FnOnce(&Session) -> Result<Arc<LoadedModule>>) -> Result<Self> {
        gpu.core.aql("raw modules")?;
        let session = gpu.core.session();
        Ok(Self {
            loaded: load(&session)?,
            session,
            gpu: gpu.clone(),
        })
    }

    /// The kernel called `name`.
    ///
    /// # Errors
    /// There is none.
    pub fn kernel(&self, name: &str) -> Result<ModuleKernel> {
        Ok(ModuleKernel {
            loaded: self.loaded.kernel(name)?,
            module: self.clone(),
        })
    }

    /// The addresses that it covers on its GPU.
    pub fn range(&self) -> Range<Address> {
        self.loaded.code.range()
    }

    /// The `len` bytes at `address` as they were loaded, if they lie in the module. This misses what
    /// kernels have written since, and pointers in it are the GPU's.
    pub fn host_copy(&self, address: Address, len: usize) -> Option<&[u8]> {
        self.loaded.code.host_copy(address)?.get(..len)
    }

    /// Copies the exported variable `name` to `to`.
    ///
    /// # Errors
    /// There is none, or its size is not that of `to`.
    ///
    /// # Safety
    /// Nothing writes it meanwhile, and the dispatches that did have released at system scope.
    pub unsafe fn read_static<T: Pod>(&self, name: &str, to: &mut [T]) -> Result<()> {
        let address = self.variable(name, size_of_val(to))?;
        // SAFETY: it is this large; the rest is the caller's promise.
        unsafe { self.loaded.code.read(address, bytemuck::cast_slice_mut(to)) }
    }

    /// Copies `from` to the exported variable `name`, for later dispatches that acquire at system scope.
    ///
    /// # Errors
    /// There is none, or its size is not that of `from`.
    ///
    /// # Safety
    /// `name` is a variable that may hold these bytes, and nothing else uses it meanwhile.
    pub unsafe fn write_static<T: Pod>(&self, name: &str, from: &[T]) -> Result<()> {
        let address = self.variable(name, size_of_val(from))?;
        // SAFETY: it is this large; the rest is the caller's promise.
        unsafe { self.loaded.code.write(address, bytemuck::cast_slice(from)) }
    }

    fn variable(&self, name: &str, given: usize) -> Result<Address> {
        match self.loaded.code.variable(name)? {
            Some((address, bytes)) if bytes == given => Ok(address),
            Some((_, bytes)) => bail!(
                InvalidInput,
                "the module's `{name}` has {bytes} bytes, not {given}; copy all of it at once"
            ),
            None => bail!(
                Load,
                "the module exports no variable `{name}`; give it default or protected visibility, \
                 and in C++ use its mangled name"
            ),
        }
    }
}

impl ModuleKernel {
    /// The kernel `K`, from the module that typed launches use.
    ///
    /// # Errors
    /// It has no code for this GPU.
    pub fn of<K: Kernel>(gpu: &Gpu) -> Result<Self> {
        Module::of::<K>(gpu)?.kernel(K::NAME)
    }

    /// What a dispatch packet names it by, on its own GPU alone.
    pub fn object(&self) -> KernelObject {
        self.loaded.info.target.object
    }

    /// Starts to describe a dispatch of it over `grid`.
    pub fn prepare<'b>(&self, grid: Grid) -> DispatchBuilder<'b> {
        DispatchBuilder::new(self, grid)
    }

    /// What another kernel needs to build dispatches of it. Keep `self` until they have completed.
    ///
    /// # Errors
    /// It calls a host function that nobody serves, or its arguments are laid out unusually.
    pub fn describe(&self) -> Result<KernelDescription> {
        self.check_host_calls()?;
        self.loaded.info.describe()
    }

    pub(super) fn cut_off(&self) -> Error {
        error!(
            Fault,
            "a fault has cut the module of `{}` off from the host; load it again",
            self.loaded.info.name
        )
    }

    /// Refuses a kernel whose host calls would not be answered.
    pub(super) fn check_host_calls(&self) -> Result<()> {
        let (loaded, session) = (&self.loaded, &self.module.session);
        if loaded.needs.calls_host() && session.end_if_faulted() {
            return Err(self.cut_off());
        }
        session.check_served(loaded)
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module")
            .field("gpu", &self.gpu)
            .field("range", &self.range())
            .finish()
    }
}

impl fmt::Debug for ModuleKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ModuleKernel")
            .field("name", &self.loaded.info.name)
            .field("object", &self.object())
            .finish()
    }
}
