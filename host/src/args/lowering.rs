//! Laying out a launch's arguments, and checking that its tree can use them.

use std::sync::{Arc, Weak};

use aqlrt_abi::typed::Kernel;
use aqlrt_abi::wire::{Extent, Footprint, Rows};
use bytemuck::Pod;

use crate::backend::{GpuId, GpuSet, Home};
use crate::error::bail;
use crate::launcher::OwnTarget;
use crate::memory::{Access, Memory, Use};
use crate::runtime::Core;
use crate::session::{LoadedKernel, PerArg, Root, Session};
use crate::{Buffer, Gpu, Grain, Launcher, Result, Slice};

/// The arguments so far. It cannot be named outside this crate, which seals the traits that take it.
pub struct Lowering<'a> {
    gpu: &'a Gpu,
    session: &'a Arc<Session>,
    pub(crate) root: Root,
    /// The bundle of a typed root, if it is a Rust kernel.
    bundle: &'static [u8],
    /// It is a foreign kernel's signature, which C's rules lay out.
    is_foreign: bool,
    /// The GPUs that the tree has launchers for.
    targets: GpuSet,
    /// The places in the root's buffers of those that only one GPU's kernels will touch.
    remote: PerArg<usize>,
    /// Where the buffers lie that it takes as atomics.
    atomics: PerArg<Home>,
    /// Those that the tree's kernels can reach.
    statics: PerArg<Weak<Memory>>,
    /// Some kernel of the tree may hand on any slice that it can write as atomics.
    makes_atomics: bool,
    /// It takes [`Atomics`](crate::Atomics).
    pub(crate) shares_atomics: bool,
    /// It takes memory that is pinned, or another library's.
    pub(crate) borrows: bool,
    /// For a capture: the arguments that are more than their bytes, by their offsets.
    pub(crate) notes: Option<Vec<(usize, Note)>>,
}

/// What an argument stands for.
#[cfg_attr(not(feature = "capture"), allow(dead_code))]
pub(crate) enum Note {
    /// With the alignment of its elements.
    Buffer(Use, usize),
    /// A pointer or a handle that is not null.
    Raw,
    /// Something that takes part in the launch from outside, in a few words.
    Live(&'static str),
}

impl<'a> Lowering<'a> {
    pub(crate) fn new(gpu: &'a Gpu, session: &'a Arc<Session>, kernel: Arc<LoadedKernel>) -> Self {
        Self {
            gpu,
            session,
            makes_atomics: kernel.needs.makes_atomics(),
            statics: kernel.statics.iter().cloned().collect(),
            root: Root::new(kernel),
            bundle: &[],
            is_foreign: false,
            targets: GpuSet::default(),
            remote: PerArg::new(),
            atomics: PerArg::new(),
            shares_atomics: false,
            borrows: false,
            notes: None,
        }
    }

    /// For `kernel`, which is `K`.
    pub(crate) fn of<K: Kernel>(
        gpu: &'a Gpu,
        session: &'a Arc<Session>,
        kernel: Arc<LoadedKernel>,
    ) -> Self {
        let mut lowering = Self::new(gpu, session, kernel);
        (lowering.bundle, lowering.is_foreign) = (K::code(), K::IS_FOREIGN);
        lowering
    }

    /// Says what the next argument, which is a 64-bit one, stands for.
    pub(crate) fn note(&mut self, note: impl FnOnce() -> Note) {
        if let Some(notes) = &mut self.notes {
            notes.push((self.root.args.len().next_multiple_of(8), note()));
        }
    }

    pub(super) fn raw(&mut self, handle: u64) -> Result<()> {
        if handle != 0 {
            self.note(|| Note::Raw);
        }
        self.scalar(handle)
    }

    pub(crate) fn scalar(&mut self, value: impl Pod) -> Result<()> {
        let (args, bytes) = (&mut self.root.args, bytemuck::bytes_of(&value));
        args.resize(args.len().next_multiple_of(bytes.len()), 0);
        args.extend_from_slice(bytes);
        Ok(())
    }

    pub(super) fn halves(&mut self, value: u128) -> Result<()> {
        self.scalar(value as u64)?;
        self.scalar((value >> 64) as u64)
    }

    pub(super) fn value<T: Pod>(&mut self, value: &T) -> Result<()> {
        let footprint = match self.is_foreign {
            true => Footprint::of_c_value::<T>(),
            false => Footprint::of_value::<T>(),
        };
        let args = &mut self.root.args;
        let before = args.len();
        args.resize(footprint.start_after(before), 0);
        args.extend_from_slice(bytemuck::bytes_of(value));
        args.resize(footprint.end_after(before), 0);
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

    pub(super) fn buffer<T>(&mut self, range: Slice<'_, T>, access: Access) -> Result<()> {
        self.start_of(range, access)?;
        self.scalar(range.len())
    }

    pub(super) fn rows<T>(&mut self, range: Slice<'_, T>, width: usize) -> Result<()> {
        let Some(rows) = Rows::new(range.len(), width) else {
            bail!(
                InvalidInput,
                "cannot launch `{}` with {} elements in rows of {width}; give a width that divides \
                 the length, for at most {} rows and columns",
                self.name(),
                range.len(),
                u32::MAX
            );
        };
        self.start_of(range, Access::Write)?;
        self.scalar(rows.0)
    }

    pub(super) fn start_of<T>(&mut self, range: Slice<'_, T>, access: Access) -> Result<()> {
        let used = range.claim(access)?;
        self.note(|| Note::Buffer(used.clone(), align_of::<T>()));
        self.claim(&range.buffer.core, used)?;
        self.borrows |= range.buffer.borrowed;
        self.scalar(range.address())
    }

    /// Lets the tree have this use of a buffer of `core`.
    pub(crate) fn claim(&mut self, core: &Arc<Core>, used: Use) -> Result<()> {
        self.check_runtime(core, "a buffer")?;
        self.root.claims.uses.push(used);
        Ok(())
    }

    /// A copy of the host's `contents`, for this launch.
    pub(super) fn staging<T: Pod>(&self, contents: &[T], is_shared: bool) -> Result<Buffer<T>> {
        if is_shared {
            self.gpu.shared_buffer(contents)
        } else {
            self.gpu.buffer(contents)
        }
    }

    /// Unless every GPU can share the buffer, kernels get it only on the one that it is nearest to.
    pub(super) fn remote<T>(&mut self, range: Slice<'_, T>) -> Result<()> {
        self.note(|| Note::Live("a range for another GPU"));
        self.remote.push(self.root.claims.uses.len());
        self.start_of(range, Access::Write)?;
        let (place, all) = (
            range.buffer.memory.place,
            self.gpu.core.platform.gpus().len(),
        );
        let is_shared = place.grain != Grain::Coarse && place.access == GpuSet::first(all);
        let owner = match place.home {
            Home::Host { near } | Home::Kernarg { near } => (!is_shared).then_some(near),
            Home::Gpu(gpu) | Home::GpuKernarg(gpu) => Some(gpu),
        };
        self.scalar(Extent::new(range.len(), owner.map(|gpu| gpu.0)).0)
    }

    pub(super) fn atomics<T>(&mut self, range: Slice<'_, T>) -> Result<()> {
        self.atomics.push(range.buffer.memory.place.home);
        self.buffer(range, Access::Write)
    }

    pub(super) fn launcher<K: Kernel>(&mut self, launcher: &Launcher<K>) -> Result<()> {
        self.note(|| Note::Live("a launcher"));
        let address = match self.admit(launcher)? {
            (_, Some(own)) => own.target.address(0),
            (child, None) => self.session.common_target(&child)?,
        };
        self.scalar(address)
    }

    pub(super) fn launchers<K: Kernel>(&mut self, launchers: &[Launcher<K>]) -> Result<()> {
        self.gpu.core.aql("launches from kernels")?;
        self.note(|| Note::Live("a table of launchers"));
        let describe = |launcher| {
            let (child, own) = self.admit(launcher)?;
            self.session
                .target(&child, own.as_ref().map(|own| &own.ring))
        };
        let targets = launchers.iter().map(describe).collect::<Result<Vec<_>>>()?;
        let table = Arc::new(self.session.publish(self.gpu.id, &targets)?);
        self.scalar(table.address(0))?;
        self.root.claims.kept.push(table);
        self.scalar(launchers.len())
    }

    /// Lets the tree launch through `launcher`.
    fn admit<K: Kernel>(
        &mut self,
        launcher: &Launcher<K>,
    ) -> Result<(Arc<LoadedKernel>, Option<Arc<OwnTarget>>)> {
        self.check_runtime(&launcher.gpu.core, "a launcher")?;
        let child = self.session.kernel::<K>(launcher.gpu.id)?;
        self.session.check_served(&child)?;
        if K::IS_FOREIGN {
            // For its steward, which the child's ring needs.
            self.session.module(child.gpu, self.bundle)?;
        }
        self.root.claims.gpus = self.root.claims.gpus.with(child.gpu);
        (
            self.root.claims.has_launchers,
            self.root.claims.may_call_host,
        ) = (true, true);
        self.makes_atomics |= child.needs.makes_atomics();
        self.statics.extend(child.statics.iter().cloned());
        self.targets = self.targets.with(child.gpu);
        let own = launcher.own_target(self.session)?;
        self.root
            .claims
            .kept
            .extend(own.clone().map(|own| own as _));
        Ok((child, own))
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
            let mut senders = self.root.claims.gpus.iter();
            senders.try_for_each(|from| self.check_enqueues(from, Some(target)))?;
        }
        self.check_buffers()?;
        if self.makes_atomics {
            // A `Remote` is no concern: it lies in host memory, or only its own GPU touches it.
            let written = (self.root.claims.uses.iter().enumerate())
                .filter(|(at, used)| used.access == Access::Write && !self.remote.contains(at));
            (self.atomics).extend(written.map(|(_, used)| used.memory.place.home));
        }
        self.check_atomics()?;
        // Kernels change them only through atomics, so they conflict with the host alone.
        let statics = self.statics.drain(..).filter_map(|it| it.upgrade());
        (self.root.claims.uses).extend(statics.map(|memory| memory.all(Access::Read)));
        Ok(&mut self.root)
    }

    fn check_atomics(&self) -> Result<()> {
        let platform = &self.gpu.core.platform;
        for gpu in self.root.claims.gpus.iter() {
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
                    "cannot launch `{}`: it may use atomics that lie outside {gpu} ({}), which has \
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
        let peer = self.root.claims.gpus.iter().find(|gpu| *gpu != self.gpu.id);
        let touched =
            (self.root.claims.uses.iter().enumerate()).filter(|(at, _)| !self.remote.contains(at));
        for (index, Use { memory, .. }) in touched {
            let (place, nth) = (memory.place, index + 1);
            if let Some(gpu) =
                (self.root.claims.gpus.iter()).find(|gpu| !place.access.contains(*gpu))
            {
                let open = Vec::from_iter(place.access.iter().map(|gpu| gpu.to_string()));
                bail!(
                    InvalidInput,
                    "cannot launch `{name}`: {gpu} may get a buffer that is not open to it (buffer \
                     {nth} of the launch, open to {}); use a shared buffer, or take it as a `Remote`",
                    if open.is_empty() {
                        "no GPU".to_owned()
                    } else {
                        open.join(", ")
                    }
                );
            }
            if let Some(peer) = peer.filter(|_| place.grain == Grain::Coarse) {
                bail!(
                    InvalidInput,
                    "cannot launch `{name}`: it may hand a coarse-grained buffer to {peer}, which \
                     would not see its writes; use a shared or fine-grained buffer, or take it as a `Remote`"
                );
            }
        }
        Ok(())
    }
}
