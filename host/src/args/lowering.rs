//! Laying out a launch's arguments, and checking that its tree can use them.

use std::sync::Arc;

use aqlrt_abi::typed::Kernel;
use bytemuck::Pod;

use crate::backend::{GpuId, GpuSet, Home};
use crate::buffer::Access;
use crate::error::bail;
use crate::runtime::Core;
use crate::session::{LoadedKernel, PerArg, Root, Session};
use crate::{Buffer, Gpu, Grain, Launcher, Result};

/// The arguments so far. It cannot be named outside this crate, which seals the traits that take it.
pub struct Lowering<'a> {
    gpu: &'a Gpu,
    session: &'a Session,
    pub(crate) root: Root,
    /// The GPUs that the tree has launchers for.
    targets: GpuSet,
    /// Where the buffers lie that it takes as atomics.
    atomics: PerArg<Home>,
    /// It takes [`Atomics`](crate::Atomics).
    pub(crate) shares_atomics: bool,
}

impl<'a> Lowering<'a> {
    pub(crate) fn new(gpu: &'a Gpu, session: &'a Session, kernel: Arc<LoadedKernel>) -> Self {
        Self {
            gpu,
            session,
            root: Root::new(kernel),
            targets: GpuSet::default(),
            atomics: PerArg::new(),
            shares_atomics: false,
        }
    }

    pub(crate) fn scalar(&mut self, value: impl Pod) -> Result<()> {
        let (args, bytes) = (&mut self.root.args, bytemuck::bytes_of(&value));
        args.resize(args.len().next_multiple_of(bytes.len()), 0);
        args.extend_from_slice(bytes);
        Ok(())
    }

    /// Refuses `what`, which belongs to `core`, if that is not the launch's own.
    pub(crate) fn check_runtime(&self, core: &Arc<Core>, what: &str) -> Result<()> {
        if !Arc::ptr_eq(core, &self.gpu.core) {
            bail!(
                InvalidInput,
                "cannot launch `{}` with {what} of another runtime; make it from this one",
                self.name()
            );
        }
        Ok(())
    }

    pub(super) fn buffer<T>(&mut self, buffer: &Buffer<T>, access: Access) -> Result<()> {
        self.check_runtime(&buffer.core, "a buffer")?;
        if access == Access::Write {
            buffer.refuse_if_lent()?;
        }
        self.root.buffers.push((Arc::clone(&buffer.memory), access));
        self.scalar(buffer.address())?;
        self.scalar(buffer.len())
    }

    pub(super) fn atomics<T>(&mut self, buffer: &Buffer<T>) -> Result<()> {
        self.atomics.push(buffer.memory.place.home);
        self.buffer(buffer, Access::Write)
    }

    pub(super) fn launcher<K: Kernel>(&mut self, launcher: &Launcher<K>) -> Result<()> {
        self.check_runtime(&launcher.gpu.core, "a launcher")?;
        let child = self.session.kernel::<K>(launcher.gpu.id)?;
        self.scalar(self.session.launch_target(&child)?)?;
        self.root.gpus = self.root.gpus.with(child.gpu);
        self.root.has_launchers = true;
        self.targets = self.targets.with(child.gpu);
        self.session.check_served(&child)
    }

    /// Refuses a launch unless this GPU can write to a queue of `target`, or of the host.
    pub(crate) fn check_enqueues(&self, from: GpuId, target: Option<GpuId>) -> Result<()> {
        let (name, facts) = (self.name(), &self.gpu.core.platform.gpus()[from.index()]);
        if !facts.host_atomics {
            bail!(
                Unsupported,
                "cannot launch `{name}`: it enqueues work, which needs atomics to host memory, and \
                 {from} ({}) has none; use a GPU in a slot with PCIe atomics",
                facts.name
            );
        }
        if let Some(target) = target.filter(|target| !facts.reaches.contains(*target)) {
            bail!(
                Unsupported,
                "cannot launch `{name}`: {from} ({}) has no link to {target}, so it cannot launch \
                 there; choose GPUs that are peers",
                facts.name
            );
        }
        Ok(())
    }

    pub(crate) fn gpu(&self) -> GpuId {
        self.gpu.id
    }

    fn name(&self) -> &str {
        &self.root.kernel.info.name
    }

    pub(crate) fn finish(&mut self) -> Result<&mut Root> {
        self.session.check_served(&self.root.kernel)?;
        // Launchers can be passed on, so any kernel that takes one may launch on any of these GPUs.
        for target in self.targets.iter() {
            let mut senders = self.root.gpus.iter();
            senders.try_for_each(|from| self.check_enqueues(from, Some(target)))?;
        }
        self.check_buffers()?;
        self.check_atomics()?;
        Ok(&mut self.root)
    }

    fn check_atomics(&self) -> Result<()> {
        let platform = &self.gpu.core.platform;
        for gpu in self.root.gpus.iter() {
            let facts = &platform.gpus()[gpu.index()];
            if self.shares_atomics && !facts.host_atomics {
                bail!(
                    Unsupported,
                    "cannot launch `{}`: it shares atomics with the host, and {gpu} ({}) has no \
                     atomics to host memory; use a GPU in a slot with PCIe atomics",
                    self.name(),
                    facts.name
                );
            }
            let reaches = |home: &Home| {
                home.gpu()
                    .map_or(facts.host_atomics, |it| facts.peer_atomics.contains(it))
            };
            // NVIDIA's GPUs keep such atomics whole among their own threads, which is all we need.
            if !self.atomics.iter().all(reaches) && Arc::clone(platform).aql().is_some() {
                bail!(
                    Unsupported,
                    "cannot launch `{}`: it takes atomics that lie outside {gpu} ({}), which has \
                     no atomics across that link; make that buffer on the GPU",
                    self.name(),
                    facts.name
                );
            }
        }
        Ok(())
    }

    fn check_buffers(&self) -> Result<()> {
        let name = self.name();
        let peer = self.root.gpus.iter().find(|gpu| *gpu != self.gpu.id);
        for (memory, _) in &self.root.buffers {
            let place = memory.place;
            if let Some(gpu) = (self.root.gpus.iter()).find(|gpu| !place.access.contains(*gpu)) {
                bail!(
                    InvalidInput,
                    "cannot launch `{name}`: {gpu} may get a buffer that is not open to it; \
                     use a shared buffer, or one made on the GPU that runs every kernel"
                );
            }
            if let Some(peer) = peer.filter(|_| place.grain == Grain::Coarse) {
                bail!(
                    InvalidInput,
                    "cannot launch `{name}`: it may hand a coarse-grained buffer to {peer}, which \
                     would not see its writes; use a shared buffer, or a fine-grained one"
                );
            }
        }
        Ok(())
    }
}
