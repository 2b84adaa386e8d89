//! Kernels of other compilers that have a Rust signature.

use std::any::TypeId;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use aqlrt_abi::typed::Kernel;
use aqlrt_abi::wire::{Attributes, Declared, Quirks};

use super::{LoadedKernel, Session, Units};
use crate::backend::{GpuId, GpuSet};
use crate::code::{File, KernelInfo, Source};
use crate::error::{bail, error};
use crate::raw::arguments;
use crate::util::lock;
use crate::{ErrorKind, Result};

/// The code of each such kernel. It outlasts a session, and never changes.
#[derive(Default)]
pub(crate) struct Bindings(Mutex<HashMap<TypeId, Arc<File>>>);

impl Session {
    /// Loads `file` on each GPU that it suits, and makes it the code of `K` if the signature holds.
    pub(crate) fn bind<K: Kernel>(&self, file: &Arc<File>) -> Result<()> {
        let (mut loaded, mut unsuited) = (Vec::new(), None);
        for gpu in GpuSet::first(self.platform.gpus().len()).iter() {
            let units = self.units_of(gpu, file);
            match units.and_then(|units| signed::<K>(&units).map(|_| units)) {
                Ok(units) => loaded.push((gpu, units)),
                Err(cause) if cause.kind() == ErrorKind::Load => _ = unsuited.get_or_insert(cause),
                Err(cause) => return Err(cause),
            }
        }
        if let Some(cause) = unsuited.filter(|_| loaded.is_empty()) {
            return Err(cause);
        }
        let mut bindings = lock(&self.bindings.0);
        let bound = (bindings.entry(TypeId::of::<K>())).or_insert_with(|| Arc::clone(file));
        if !Arc::ptr_eq(bound, file) {
            bail!(
                InvalidInput,
                "it has other code already; bind it once for each runtime, or launch this code \
                 through `raw::Module`"
            );
        }
        for (gpu, units) in loaded {
            self.keep_bound(gpu, file, units);
        }
        Ok(())
    }

    fn units_of(&self, gpu: GpuId, file: &Arc<File>) -> Result<Arc<Units>> {
        let known = lock(&self.resident(gpu).bound).get(&key(file)).cloned();
        known.map_or_else(
            || self.load_units(gpu, Source::File(file)).map(Arc::new),
            Ok,
        )
    }

    /// Gives `units`, or those that another thread kept first. `file` is bound, so its address stays.
    fn keep_bound(&self, gpu: GpuId, file: &Arc<File>, units: Arc<Units>) -> Arc<Units> {
        Arc::clone(
            lock(&self.resident(gpu).bound)
                .entry(key(file))
                .or_insert(units),
        )
    }

    /// The code that `K` is bound to.
    pub(crate) fn bound_units<K: Kernel>(&self, gpu: GpuId) -> Result<Arc<Units>> {
        let file = lock(&self.bindings.0).get(&TypeId::of::<K>()).cloned();
        let file = file.ok_or_else(|| {
            error!(
                Load,
                "the foreign kernel `{}` has no code; give it some with `Runtime::bind` first",
                K::NAME
            )
        })?;
        Ok(self.keep_bound(gpu, &file, self.units_of(gpu, &file)?))
    }

    pub(super) fn bound_kernel<K: Kernel>(&self, gpu: GpuId) -> Result<Arc<LoadedKernel>> {
        signed::<K>(&*self.bound_units::<K>(gpu)?)
    }
}

fn key(file: &Arc<File>) -> usize {
    Arc::as_ptr(file).addr()
}

/// The kernel of `units` that `K` names, checked against its signature and with its attributes.
fn signed<K: Kernel>(units: &Units) -> Result<Arc<LoadedKernel>> {
    let (kernel, mut signature) = (&units.find(K::NAME)?.kernel, Vec::new());
    K::declare(&mut |argument| signature.push(argument));
    check_arguments(&kernel.info, &signature)?;
    let Attributes { workgroup, stack } = K::ATTRIBUTES;
    let is_single = size_of::<K::Shape>() == 0;
    if let Some(size) = (kernel.info.workgroups.required).filter(|it| Some(*it) != workgroup)
        && !(is_single && size == [1; 3])
    {
        bail!(
            InvalidInput,
            "it was compiled for workgroups of {size:?}; declare it with `workgroup = {size:?}`"
        );
    }
    Ok(kernel.adjusted(|info| {
        info.workgroups.required = info.workgroups.required.or(workgroup);
        stack.inspect(|bytes| info.set_stack(*bytes));
        info.target.quirks = Quirks {
            whole_workgroups: info.workgroups.whole.into(),
            zero_hidden: (!info.has_implicit_args()).into(),
        };
    }))
}

fn check_arguments(kernel: &KernelInfo, signature: &[Declared]) -> Result<()> {
    arguments::check(kernel, signature.iter().map(|it| (it.gives, it.bytes)))?;
    let mut end = 0usize;
    for (index, (explicit, declared)) in kernel.explicit.iter().zip(signature).enumerate() {
        let (wanted, start) = (explicit.bytes.start, end.next_multiple_of(declared.align));
        if start != wanted {
            bail!(
                InvalidInput,
                "its argument {index} lies at byte {wanted}, and the signature puts it at {start}; \
                 take a `ByValue` of a struct whose `#[repr(align)]` is as in the kernel's source"
            );
        }
        end = start + declared.bytes;
    }
    Ok(())
}
