//! Code objects from any compiler.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use aqlrt_abi::typed::Kernel;
use aqlrt_abi::{Address, Grid, KernelDescription, KernelObject};
use bytemuck::Pod;

use super::DispatchBuilder;
use crate::backend::Code;
use crate::code::{File, Plain, Source, Symbol};
use crate::error::{bail, error};
use crate::session::{Found, LoadedKernel, LoadedModule, Session, Units};
use crate::{Error, Gpu, Result};

/// Code loaded on one GPU. It is unloaded once it and all that was made from it are dropped.
///
/// Of a host's program or library it holds the best code object of each translation unit. A unit
/// with none for the GPU is left out, and asking for one of its kernels says so.
#[derive(Clone)]
pub struct Module {
    units: Arc<Units>,
    /// The module's context points into it.
    pub(super) session: Arc<Session>,
    pub(super) gpu: Gpu,
}

/// One kernel of a [`Module`].
#[derive(Clone)]
pub struct ModuleKernel {
    pub(crate) loaded: Arc<LoadedKernel>,
    /// The translation unit that it is in.
    pub(super) unit: Arc<LoadedModule>,
    pub(super) module: Module,
}

impl Module {
    /// Loads what suits `gpu` best from the bytes of any file that [`File`] reads.
    ///
    /// # Errors
    /// [`Load`](crate::ErrorKind::Load): the file is refused as by [`File::parse`], or has no code
    /// for this GPU.
    pub fn load(gpu: &Gpu, file: &[u8]) -> Result<Self> {
        Self::from_source(gpu, Source::Bytes(file))
    }

    /// The same for the regular file at `path`, which errors name.
    ///
    /// # Errors
    /// [`Load`](crate::ErrorKind::Load): the file is refused as by [`File::read`], or has no code
    /// for this GPU.
    pub fn open(gpu: &Gpu, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let module = Self::from_source(gpu, Source::Path(path));
        module.map_err(|cause| cause.context(Plain(path.display())))
    }

    /// The same for a file that has been read already, as for several GPUs.
    ///
    /// # Errors
    /// [`Load`](crate::ErrorKind::Load): it has no code for this GPU, or that is damaged.
    pub fn from_file(gpu: &Gpu, file: &File) -> Result<Self> {
        Self::from_source(gpu, Source::File(file))
    }

    fn from_source(gpu: &Gpu, source: Source<'_>) -> Result<Self> {
        Self::new(gpu, |session| {
            session.load_units(gpu.id, source).map(Arc::new)
        })
    }

    /// The module that holds `K` and the rest of its crate: the one that typed launches use.
    ///
    /// # Errors
    /// It has no code for this GPU.
    pub fn of<K: Kernel>(gpu: &Gpu) -> Result<Self> {
        Self::new(gpu, |session| match K::IS_FOREIGN {
            true => session.bound_units::<K>(gpu.id),
            false => Ok(Arc::new(Units::of(session.module(gpu.id, K::code())?))),
        })
    }

    fn new(gpu: &Gpu, load: impl FnOnce(&Session) -> Result<Arc<Units>>) -> Result<Self> {
        let session = gpu.core.session();
        Ok(Self {
            units: load(&session)?,
            session,
            gpu: gpu.clone(),
        })
    }

    /// The kernel called `name`, with or without `.kd`.
    ///
    /// A C++ kernel also goes by its demangled name, less any of its return type, its parameters
    /// and its template's arguments, in that order, as long as no other kernel does. Where
    /// translation units differ on a name, `NAME@2` is that of unit 2.
    ///
    /// # Errors
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput): there is none, and the nearest is offered;
    /// or there are several, which are listed. [`Load`](crate::ErrorKind::Load): it is in a
    /// translation unit that cannot run on this GPU.
    pub fn kernel(&self, name: &str) -> Result<ModuleKernel> {
        self.units.find(name).map(|found| self.lend(found))
    }

    /// Its kernels, in the file's order.
    pub fn kernels(&self) -> impl Iterator<Item = ModuleKernel> {
        self.units.kernels().map(|found| self.lend(found))
    }

    fn lend(&self, found: &Found) -> ModuleKernel {
        ModuleKernel {
            loaded: Arc::clone(&found.kernel),
            unit: Arc::clone(&found.unit),
            module: self.clone(),
        }
    }

    /// Its symbols, each with its address on its GPU. The `cuda` back end shows none.
    pub fn symbols(&self) -> impl Iterator<Item = (&Symbol, Address)> {
        self.code().flat_map(|code| {
            let start = code.range().start;
            (code.symbols().iter()).map(move |it| (it, Address(start.0.wrapping_add(it.offset))))
        })
    }

    /// The addresses that it covers on its GPU; with several translation units, those of the first.
    /// It is empty on the `cuda` back end.
    pub fn range(&self) -> Range<Address> {
        self.units.modules[0].code.range()
    }

    /// The addresses that each translation unit that was loaded covers.
    pub fn ranges(&self) -> impl Iterator<Item = Range<Address>> {
        self.code().map(Code::range)
    }

    fn code(&self) -> impl Iterator<Item = &dyn Code> {
        self.units.modules.iter().map(|it| &*it.code as &dyn Code)
    }

    /// The `len` bytes at `address` as they were loaded, if they lie in the module. This misses what
    /// kernels have written since, and pointers in it are the GPU's.
    pub fn host_copy(&self, address: Address, len: usize) -> Option<&[u8]> {
        self.code().find_map(|it| it.host_copy(address))?.get(..len)
    }

    /// Copies the exported variable `name` to `to`.
    ///
    /// # Errors
    /// There is none, or its size is not that of `to`.
    ///
    /// # Safety
    /// Nothing writes it meanwhile, and the dispatches that did have released at system scope.
    pub unsafe fn read_static<T: Pod>(&self, name: &str, to: &mut [T]) -> Result<()> {
        let (code, address) = self.variable(name, size_of_val(to))?;
        // SAFETY: it is this large; the rest is the caller's promise.
        unsafe { code.read(address, bytemuck::cast_slice_mut(to)) }
    }

    /// Copies `from` to the exported variable `name`, for later dispatches that acquire at system scope.
    ///
    /// # Errors
    /// There is none, or its size is not that of `from`.
    ///
    /// # Safety
    /// `name` is a variable that may hold these bytes, and nothing else uses it meanwhile.
    pub unsafe fn write_static<T: Pod>(&self, name: &str, from: &[T]) -> Result<()> {
        let (code, address) = self.variable(name, size_of_val(from))?;
        // SAFETY: it is this large; the rest is the caller's promise.
        unsafe { code.write(address, bytemuck::cast_slice(from)) }
    }

    fn variable(&self, name: &str, given: usize) -> Result<(&dyn Code, Address)> {
        let mut found = Vec::new();
        for code in self.code() {
            found.extend(code.variable(name)?.map(|place| (code, place)));
        }
        let name = Plain(name);
        match found[..] {
            [(code, (address, bytes))] if bytes == given => Ok((code, address)),
            [_, _, ..] => bail!(
                InvalidInput,
                "{} translation units each have a variable `{name}`; load the one that you mean, \
                 from `Object::bytes`",
                found.len()
            ),
            [(_, (_, bytes))] => bail!(
                InvalidInput,
                "the module's `{name}` has {bytes} bytes, not {given}; copy all of it at once"
            ),
            [] => bail!(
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
        let mut kernel = Module::of::<K>(gpu)?.kernel(K::NAME)?;
        if K::IS_FOREIGN {
            // With the workgroup and the stack of its signature.
            kernel.loaded = kernel.module.session.kernel::<K>(gpu.id)?;
        }
        Ok(kernel)
    }

    /// Its name, mangled if it is C++, as [`Plain`] shows it. [`Module::kernel`] takes that form too.
    pub fn name(&self) -> &str {
        &self.loaded.info.name
    }

    /// The bytes of its arguments, explicit and hidden.
    pub fn kernarg_segment_bytes(&self) -> u32 {
        self.loaded.info.segment_bytes as u32
    }

    /// The bytes of LDS that each workgroup needs, without dynamic LDS.
    pub fn group_segment_bytes(&self) -> u32 {
        self.loaded.info.target.group_bytes
    }

    /// The bytes of scratch that each work-item is given, with its dynamic stack if it has one.
    pub fn private_segment_bytes(&self) -> u32 {
        self.loaded.info.target.private_bytes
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
        self.module.gpu.core.aql("dispatch packets")?;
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
