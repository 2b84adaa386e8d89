//! A file loaded on one GPU: a module for each of its translation units.

use std::sync::Arc;

use super::{LoadedKernel, LoadedModule, Session};
use crate::Result;
use crate::backend::GpuId;
use crate::code::{Names, Plain, Source};

/// A kernel, and the module that it is in.
#[derive(Clone)]
pub(crate) struct Found {
    pub(crate) kernel: Arc<LoadedKernel>,
    pub(crate) unit: Arc<LoadedModule>,
}

#[derive(Default)]
pub(crate) struct Units {
    /// At least one.
    pub(crate) modules: Vec<Arc<LoadedModule>>,
    /// Those of a unit that cannot run on the GPU come with the reason.
    kernels: Names<Result<Found>>,
}

impl Units {
    pub(crate) fn of(module: Arc<LoadedModule>) -> Self {
        let mut units = Self::default();
        units.add(0, module);
        units
    }

    fn add(&mut self, number: usize, module: Arc<LoadedModule>) {
        let in_order = (module.code.kernels().iter()).filter_map(|it| module.kernel(&it.name));
        for kernel in in_order {
            let found = Found {
                kernel: Arc::clone(kernel),
                unit: Arc::clone(&module),
            };
            self.kernels.add(&kernel.info.name, number, Ok(found));
        }
        self.modules.push(module);
    }

    pub(crate) fn kernels(&self) -> impl Iterator<Item = &Found> {
        self.kernels.values().flatten()
    }

    pub(crate) fn find(&self, name: &str) -> Result<&Found> {
        let found = self.kernels.find(name, Result::is_ok)?;
        found
            .as_ref()
            .map_err(|cause| cause.context(format!("cannot load `{}`", Plain(name))))
    }
}

impl Session {
    /// Loads the code in `file` that suits `gpu`. Its kernels must not run once `self` is dropped.
    pub(crate) fn load_units(&self, gpu: GpuId, file: Source<'_>) -> Result<Units> {
        let (mut units, mut first_refusal) = (Units::default(), None);
        file.for_each_unit(|unit| {
            match self.choose(gpu, unit)? {
                Ok(choice) => {
                    let loaded = self.load(gpu, &choice)?;
                    #[cfg(feature = "capture")]
                    let loaded = loaded.with_origin(crate::capture::Origin::of(file, unit));
                    units.add(unit.number(), Arc::new(loaded));
                }
                // Libraries build some of their units for only some of their targets.
                Err(refusal) => {
                    for name in &refusal.kernels {
                        units
                            .kernels
                            .add(name, unit.number(), Err(refusal.cause.clone()));
                    }
                    first_refusal.get_or_insert(refusal.cause);
                }
            }
            Ok(())
        })?;
        match first_refusal {
            Some(cause) if units.modules.is_empty() => Err(cause),
            _ => Ok(units),
        }
    }
}
