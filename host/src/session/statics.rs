//! The statics that kernel crates declare for the host. Each is a [`Memory`] that launches read, so
//! the host's accesses are ordered as a buffer's are.

use std::collections::HashMap;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, Weak};

use aqlrt_abi::Address;
use aqlrt_abi::typed::StaticSite;

use super::{LoadedKernel, Session};
use crate::Result;
use crate::backend::{Block, Code, GpuId, Place};
use crate::error::{bail, error};
use crate::memory::{Access, Memory, Use};
use crate::util::lock;

/// Those of one module that have been asked for.
pub(crate) struct Statics {
    gpu: GpuId,
    code: Arc<dyn Code>,
    by_name: Mutex<HashMap<String, Arc<Memory>>>,
}

/// A static's GPU, its bundle's address and its name.
type Identity = (GpuId, usize, &'static str);

/// What the host last wrote to each. It outlasts a session, so that a fault does not undo a write.
#[derive(Default)]
pub(crate) struct Written(Mutex<HashMap<Identity, Vec<u8>>>);

struct Variable {
    code: Arc<dyn Code>,
    address: Address,
}

impl Block for Variable {
    fn address(&self) -> Address {
        self.address
    }

    fn host_pointer(&self) -> Option<NonNull<u8>> {
        None
    }

    unsafe fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.code.read(self.address.offset(offset as u64), bytes) }
    }

    unsafe fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.code.write(self.address.offset(offset as u64), bytes) }
    }
}

impl Statics {
    pub(super) fn new(gpu: GpuId, code: &Arc<dyn Code>) -> Self {
        Self {
            gpu,
            code: Arc::clone(code),
            by_name: Mutex::default(),
        }
    }

    fn named(&self, name: &str) -> Result<Arc<Memory>> {
        self.find(name)?.ok_or_else(|| missing(name))
    }

    fn find(&self, name: &str) -> Result<Option<Arc<Memory>>> {
        self.by_symbol(&[StaticSite::PREFIX, name].concat())
    }

    /// Any variable that the module exports.
    pub(crate) fn by_symbol(&self, name: &str) -> Result<Option<Arc<Memory>>> {
        let mut by_name = lock(&self.by_name);
        if let Some(memory) = by_name.get(name) {
            return Ok(Some(Arc::clone(memory)));
        }
        let Some((address, bytes)) = self.code.variable(name)? else {
            return Ok(None);
        };
        let code = Arc::clone(&self.code);
        let (block, place) = (
            Box::new(Variable { code, address }),
            Place::private(self.gpu),
        );
        // In no runtime's registry, so that no packet can name it as a buffer.
        let memory = Memory::new(block, bytes, place, &Arc::default());
        by_name.insert(name.to_owned(), Arc::clone(&memory));
        Ok(Some(memory))
    }

    /// Another crate's are left out: [`check_crate`] refuses the kernels that use them.
    pub(super) fn at_paths(&self, paths: &[String]) -> Result<Vec<Weak<Memory>>> {
        let names = paths.iter().filter_map(|path| path.rsplit("::").next());
        let found = names.filter_map(|name| self.find(name).transpose());
        found.map(|memory| Ok(Arc::downgrade(&memory?))).collect()
    }
}

/// HIP's `__managed__ int x` is data named `x.managed`, and a pointer `x` that its loader must set.
/// This gives the address of each such pointer, and that of its data.
pub(crate) fn managed(code: &dyn Code) -> Result<HashMap<Address, Address>> {
    let mut managed = HashMap::new();
    for symbol in code.symbols() {
        if let Some(name) = symbol.name.strip_suffix(".managed")
            && let Some((data, _)) = code.variable(&symbol.name)?
            && let Some((pointer, bytes)) = code.variable(name)?
            && bytes == size_of::<Address>()
        {
            managed.insert(pointer, data);
        }
    }
    Ok(managed)
}

fn missing(name: &str) -> crate::Error {
    error!(
        Load,
        "the GPU's code has no static `{name}` of this type; declare it in the package's library, \
         not in a binary or a test, with a type that does not depend on `cfg`"
    )
}

/// Refuses the kernel at `path` if it uses another crate's static: its module has a copy of its own,
/// which the host's writes would miss.
pub(super) fn check_crate(kernel: &LoadedKernel, path: &str) -> Result<()> {
    let is_foreign = |it: &&String| it.split("::").next() != path.split("::").next();
    if let Some(foreign) = kernel.needs.statics.iter().find(is_foreign) {
        bail!(
            Unsupported,
            "cannot launch `{}`: it uses `{foreign}`, a static of another crate; declare that in \
             the kernel's own crate, or pass a buffer",
            kernel.info.name
        );
    }
    Ok(())
}

impl Written {
    pub(crate) fn note(&self, gpu: GpuId, site: StaticSite, bytes: Vec<u8>) {
        lock(&self.0).insert((gpu, (site.code)().as_ptr().addr(), site.name), bytes);
    }

    /// # Safety
    /// `statics` are those of `bundle` on `gpu`, and nothing uses them.
    pub(super) unsafe fn restore(
        &self,
        gpu: GpuId,
        bundle: &[u8],
        statics: &Statics,
    ) -> Result<()> {
        for (&(owner, address, name), bytes) in lock(&self.0).iter() {
            if (owner, address) == (gpu, bundle.as_ptr().addr()) {
                // SAFETY: the caller's promise, and these bytes fitted the same code before.
                unsafe { statics.named(name)?.block.write(0, bytes)? };
            }
        }
        Ok(())
    }
}

impl Session {
    /// The host's sole use of a static on `gpu`, whose value is at its start.
    pub(crate) fn claim_static(&self, gpu: GpuId, site: StaticSite) -> Result<Use> {
        let module = self.module(gpu, (site.code)());
        let module =
            module.map_err(|cause| cause.context(format!("cannot load `{}`", site.name)))?;
        let memory = module.statics.named(site.name)?;
        if memory.bytes != site.stored_bytes {
            return Err(missing(site.name));
        }
        Ok(memory.all(Access::Write))
    }
}
