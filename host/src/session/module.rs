//! Code loaded on a GPU, and tied to the session through its context.

use std::any::TypeId;
use std::collections::HashMap;
use std::sync::{Arc, Weak};

use aqlrt_abi::typed::Kernel;
use aqlrt_abi::wire::{
    CONTEXT_SYMBOL, Context, Fingerprint, KernelTarget, LaunchTarget, MAX_EXPLICIT_ARG_BYTES,
    STEWARD_SYMBOL,
};
use bytemuck::Zeroable;

use super::Session;
use super::failure::FailureMemory;
use super::resident::Lazy;
use super::states::States;
use super::statics::{self, Statics};
use crate::Result;
use crate::backend::{Code, GpuId, HostBlock};
use crate::calls::Needs;
use crate::code::{Choice, KernelInfo, Refusal, Source, Unit, check_static_size};
use crate::error::{bail, error};
use crate::memory::Memory;
use crate::util::lock;

pub(crate) struct LoadedModule {
    pub(crate) code: Arc<dyn Code>,
    pub(crate) statics: Statics,
    #[cfg(feature = "capture")]
    pub(crate) origin: Option<crate::capture::Origin>,
    kernels: HashMap<String, Arc<LoadedKernel>>,
}

/// A kernel on one GPU. It is of use only while its module is loaded.
pub(crate) struct LoadedKernel {
    pub(crate) info: KernelInfo,
    pub(crate) gpu: GpuId,
    pub(crate) needs: Needs,
    /// Those of `needs`. Not kept from here, since they know the trees that hold this.
    pub(crate) statics: Vec<Weak<Memory>>,
    pub(super) launch_target: Lazy<HostBlock<LaunchTarget>>,
    /// Its module's, if that is a Rust one for an AMD GPU.
    steward: Option<KernelTarget>,
}

impl LoadedKernel {
    /// The same code, launched by other rules.
    pub(crate) fn adjusted(&self, adjust: impl FnOnce(&mut KernelInfo)) -> Arc<Self> {
        let mut info = self.info.clone();
        adjust(&mut info);
        Arc::new(Self {
            info,
            needs: self.needs.clone(),
            statics: self.statics.clone(),
            launch_target: Lazy::default(),
            ..*self
        })
    }

    /// Whether its module is a Rust one for an AMD GPU, and so tied to its session.
    pub(crate) fn has_steward(&self) -> bool {
        self.steward.is_some()
    }

    pub(super) fn steward(&self) -> Result<KernelTarget> {
        let name = &self.info.name;
        let missing = || {
            error!(
                Load,
                "the code of `{name}` has no `{STEWARD_SYMBOL}`; rebuild it"
            )
        };
        self.steward.ok_or_else(missing)
    }
}

impl LoadedModule {
    #[cfg(feature = "capture")]
    pub(super) fn with_origin(self, origin: crate::capture::Origin) -> Self {
        let origin = Some(origin);
        Self { origin, ..self }
    }

    pub(super) fn kernel(&self, name: &str) -> Option<&Arc<LoadedKernel>> {
        self.kernels.get(name)
    }

    pub(super) fn kernels(&self) -> impl Iterator<Item = &Arc<LoadedKernel>> {
        self.kernels.values()
    }
}

impl Session {
    pub(super) fn choose<'a>(
        &self,
        gpu: GpuId,
        unit: Unit<'a>,
    ) -> Result<Result<Choice<'a>, Refusal>> {
        let target = &self.platform.gpus()[gpu.index()].target;
        unit.choose(gpu, target, self.settings.wave_size)
    }

    /// Its kernels must not run once `self` is dropped.
    pub(super) fn load(&self, gpu: GpuId, choice: &Choice<'_>) -> Result<LoadedModule> {
        let Choice { object, manifest } = choice;
        let code: Arc<dyn Code> = self.platform.load(gpu, object)?.into();
        self.services.code.add(gpu, &code);
        for (pointer, data) in statics::managed(&*code)? {
            // SAFETY: it is this large, and nobody else knows the module yet.
            unsafe { code.write(pointer, bytemuck::bytes_of(&data))? };
        }
        let statics = Statics::new(gpu, &code);
        let is_steward = |info: &&KernelInfo| info.name == STEWARD_SYMBOL;
        let steward = code
            .kernels()
            .iter()
            .find(is_steward)
            .map(|info| info.target);
        let describe = |info: &KernelInfo| {
            let needs = self.services.learn(manifest.markers(&info.name))?;
            let kernel = LoadedKernel {
                statics: statics.at_paths(&needs.statics)?,
                needs,
                info: info.clone(),
                gpu,
                launch_target: Lazy::default(),
                steward,
            };
            Ok((info.name.clone(), Arc::new(kernel)))
        };
        let others = code.kernels().iter().filter(|info| !is_steward(info));
        let kernels = others.map(describe).collect::<Result<_>>()?;
        let module = LoadedModule {
            code,
            statics,
            #[cfg(feature = "capture")]
            origin: None,
            kernels,
        };
        let context = self.context(gpu, &module)?;
        if let Some((address, size)) = module.code.variable(CONTEXT_SYMBOL)? {
            let bytes = bytemuck::bytes_of(&context);
            check_static_size(CONTEXT_SYMBOL, size as u64, bytes)?;
            // SAFETY: it is this large, and nobody else knows the module yet.
            unsafe { module.code.write(address, bytes)? };
        }
        let (gpu, kernels, bytes) = (gpu.0, module.kernels.len(), object.len());
        tracing::debug!(target: "aqlrt", gpu, kernels, bytes, "loaded a module");
        Ok(module)
    }

    fn context(&self, gpu: GpuId, module: &LoadedModule) -> Result<Context> {
        let make = || FailureMemory::new(&*self.platform, gpu);
        let failures = self.resident(gpu).failures.get_or_make(make)?;
        let states = (self.trees.states).get_or_make(|| States::new(&*self.platform, gpu))?;
        let image = module.code.range();
        let calls_host = module.kernels().any(|kernel| kernel.needs.calls_host());
        Ok(Context {
            secret: self.secret,
            failure_claims: failures.claims(),
            failure_records: failures.records(),
            tree_states: states.address(),
            image_start: image.start,
            image_bytes: image.end.0 - image.start.0,
            calls: match calls_host {
                true => self.calls(gpu)?.described(),
                false => Zeroable::zeroed(),
            },
            zones: match &self.services.trace {
                Some(trace) => {
                    trace.zone_log(gpu, module.kernels().flat_map(|it| &it.needs.zones))?
                }
                None => Zeroable::zeroed(),
            },
        })
    }

    /// The module of a kernel crate, which is loaded once for each GPU.
    pub(crate) fn module(&self, gpu: GpuId, bundle: &'static [u8]) -> Result<Arc<LoadedModule>> {
        let (resident, key) = (self.resident(gpu), bundle.as_ptr().addr());
        let loaded = || lock(&resident.modules).get(&key).cloned();
        if let Some(module) = loaded() {
            return Ok(module);
        }
        let _loading = lock(&resident.loading);
        if let Some(module) = loaded() {
            return Ok(module);
        }
        let mut module = None;
        Source::Bytes(bundle).for_each_unit(|unit| {
            let choice = self.choose(gpu, unit)?.map_err(|refusal| refusal.cause)?;
            let loaded = self.load(gpu, &choice)?;
            #[cfg(feature = "capture")]
            let loaded = loaded.with_origin(crate::capture::Origin::Embedded(bundle));
            module = Some(Arc::new(loaded));
            Ok(())
        })?;
        let module = module.expect("a file with no unit is refused");
        // SAFETY: nobody else knows the module yet.
        unsafe { self.written.restore(gpu, bundle, &module.statics)? };
        lock(&resident.modules).insert(key, Arc::clone(&module));
        Ok(module)
    }

    /// The code of `K`.
    pub(crate) fn kernel<K: Kernel>(&self, gpu: GpuId) -> Result<Arc<LoadedKernel>> {
        let (typed, key) = (&self.resident(gpu).typed, TypeId::of::<K>());
        if let Some(kernel) = lock(typed).get(&key) {
            return Ok(Arc::clone(kernel));
        }
        let kernel = if K::IS_FOREIGN {
            self.bound_kernel::<K>(gpu)?
        } else {
            let kernel = self.typed_kernel(gpu, K::code(), K::NAME, K::FINGERPRINT)?;
            statics::check_crate(&kernel, std::any::type_name::<K>())?;
            kernel
        };
        // The first one stays: launchers point into it.
        Ok(Arc::clone(lock(typed).entry(key).or_insert(kernel)))
    }

    fn typed_kernel(
        &self,
        gpu: GpuId,
        bundle: &'static [u8],
        name: &str,
        fingerprint: Fingerprint,
    ) -> Result<Arc<LoadedKernel>> {
        let module = self.module(gpu, bundle);
        let module = module.map_err(|cause| cause.context(format!("cannot load `{name}`")))?;
        let Some(kernel) = (module.kernel(name).cloned()).filter(|it| it.needs.is_of(fingerprint))
        else {
            bail!(
                Load,
                "the GPU's code has no kernel `{name}` with this text and these parameters; define \
                 it in the package's library, not in a binary or a test, with no parameter whose \
                 type depends on `cfg`"
            );
        };
        let bytes = kernel.info.explicit_bytes();
        if bytes > MAX_EXPLICIT_ARG_BYTES || !kernel.info.fits_a_cell() {
            bail!(
                InvalidInput,
                "kernel `{name}` takes {bytes} bytes of arguments, and the most is \
                 {MAX_EXPLICIT_ARG_BYTES}; pass some of them in a buffer"
            );
        }
        Ok(kernel)
    }

    /// Refuses a kernel whose host calls could not be answered.
    pub(crate) fn check_served(&self, kernel: &LoadedKernel) -> Result<()> {
        let (name, gpu) = (&kernel.info.name, kernel.gpu);
        let facts = &self.platform.gpus()[gpu.index()];
        // Only a doorbell needs them, and only HSA platforms have one.
        let rings = || Arc::clone(&self.platform).aql().is_some();
        if kernel.needs.calls_host() && !facts.host_atomics && rings() {
            bail!(
                Unsupported,
                "cannot launch `{name}`: it prints or calls the host, which needs atomics to host \
                 memory, and {gpu} ({}) has none; use a GPU in a slot with PCIe atomics",
                facts.name
            );
        }
        if let Some(function) = self.services.unserved(&kernel.needs) {
            bail!(
                HostCall,
                "cannot launch `{name}`: it calls the host function `{function}`, which nobody \
                 serves; call `Runtime::serve` for it first, keep the runtime, and let none of its types \
                 depend on `cfg`"
            );
        }
        Ok(())
    }
}
