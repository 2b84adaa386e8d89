//! Reading the records in which kernels say why their tree failed.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use aqlrt_abi::wire::{FailureCause, FailureRecord, FailureSite, MAX_TREES, TreeId};
use aqlrt_abi::{Address, Grid, KernelObject};

use super::{LoadedKernel, Session, Tree};
use crate::backend::{Block, GpuId, HostBlock, Place, Platform};
use crate::error::error;
use crate::util::lock;
use crate::{Error, KernelPanic, Result};

/// One GPU's claim word and record for each tree index.
pub(super) struct FailureMemory {
    claims: Box<dyn Block>,
    records: HostBlock<FailureRecord>,
}

/// A copy of a record.
struct Failure {
    site: FailureSite,
    text: Vec<u8>,
    /// Some of the text did not fit.
    cut: bool,
}

impl FailureMemory {
    pub(super) fn new(platform: &(dyn Platform + 'static), gpu: GpuId) -> Result<Self> {
        let place = Place::shared(platform, gpu);
        Ok(Self {
            claims: platform.private_zeros(gpu, MAX_TREES * size_of::<u32>(), "failure claims")?,
            records: HostBlock::new(platform, MAX_TREES, place, "failure records")?,
        })
    }

    pub(super) fn claims(&self) -> Address {
        self.claims.address()
    }

    pub(super) fn records(&self) -> Address {
        self.records.address(0)
    }

    fn generation(&self, tree: TreeId) -> &AtomicU32 {
        let record = self.records.pointer(tree.index());
        // SAFETY: the record is live, and both sides treat this word as an atomic.
        unsafe { AtomicU32::from_ptr(&raw mut (*record).generation) }
    }

    fn read(&self, tree: TreeId) -> Option<Failure> {
        if self.generation(tree).load(Acquire) != tree.generation() {
            return None;
        }
        let record = self.records.pointer(tree.index());
        // SAFETY: the two acquiring loads publish the site and that much of the text, which the
        // kernel does not write again.
        unsafe {
            let len = AtomicU32::from_ptr(&raw mut (*record).text_len).load(Acquire) as usize;
            let start = (&raw const (*record).text).cast::<u8>();
            let kept = 0..len.min(FailureRecord::TEXT_BYTES);
            Some(Failure {
                site: (&raw const (*record).site).read_volatile(),
                text: kept.map(|at| start.add(at).read_volatile()).collect(),
                cut: len > FailureRecord::TEXT_BYTES,
            })
        }
    }
}

impl Session {
    /// The failure that a kernel of `tree` has recorded, on the first GPU that has one.
    pub(super) fn recorded_failure(&self, tree: &Tree) -> Option<Error> {
        tree.gpus.iter().find_map(|gpu| {
            let failure = self.resident(gpu).failures.get()?.read(tree.id)?;
            Some(self.explain(tree, gpu, &failure))
        })
    }

    /// The kernel whose host call failed, if that is not the root.
    pub(super) fn failed_caller(&self, tree: &Tree) -> Option<String> {
        tree.gpus.iter().find_map(|gpu| {
            let site = self.resident(gpu).failures.get()?.read(tree.id)?.site;
            let name = &self.kernel_at(gpu.0, site.kernel)?.info.name;
            let is_root = (name.as_str(), gpu) == (tree.name(), tree.gpu);
            (site.cause == FailureCause::HOST_CALL && !is_root)
                .then(|| format!("kernel `{name}` on {gpu} called the host"))
        })
    }

    /// Brings the records of `tree` into the cache, so that its end does not wait for them.
    pub(super) fn prefetch_failures(&self, tree: &Tree) {
        for generation in self.generations(tree) {
            std::hint::black_box(generation.load(Relaxed));
        }
    }

    fn generations(&self, tree: &Tree) -> impl Iterator<Item = &AtomicU32> {
        let memory = |gpu| self.resident(gpu).failures.get();
        (tree.gpus.iter().filter_map(memory)).map(|memory| memory.generation(tree.id))
    }

    /// Clears the records of a tree that has ended, whose generation will come round again.
    pub(super) fn clear_failures(&self, tree: &Tree) {
        // Relaxed: the next launch with this index releases it.
        self.generations(tree).for_each(|it| it.store(0, Relaxed));
    }

    /// The kernel at `object`: once for each of its signatures, which may add to its rules.
    fn kernels_at(&self, gpu: u32, object: KernelObject) -> Vec<Arc<LoadedKernel>> {
        let Some(resident) = self.residents.get(gpu as usize) else {
            return Vec::new();
        };
        let is_there = |it: &&Arc<LoadedKernel>| it.info.target.object == object;
        let mut found = Vec::from_iter(lock(&resident.typed).values().filter(is_there).cloned());
        let modules = lock(&resident.modules);
        let all = modules.values().flat_map(|it| it.kernels());
        found.extend(all.filter(is_there).cloned());
        found
    }

    fn kernel_at(&self, gpu: u32, object: KernelObject) -> Option<Arc<LoadedKernel>> {
        self.kernels_at(gpu, object).pop()
    }

    fn explain(&self, tree: &Tree, gpu: GpuId, failure: &Failure) -> Error {
        let site = &failure.site;
        let kernel = self.kernel_at(gpu.0, site.kernel);
        let kernel = kernel.as_ref().map_or(tree.name(), |it| &it.info.name);
        if site.cause == FailureCause::PANIC {
            return Error::from_panic(panic(kernel, gpu, failure));
        }
        let culprit = format!(
            "kernel `{kernel}` on {gpu} (workgroup {:?}, work-item {:?})",
            site.workgroup, site.work_item
        );
        if site.cause == FailureCause::HOST_CALL {
            return error!(HostCall, "{culprit} made a host call that failed");
        }
        let refusal = (self.kernels_at(site.child_gpu, site.child).iter())
            .find_map(|child| self.refusal(child, site));
        let garbled = || {
            error!(
                Fault,
                "its failure record is garbled; look for a stray write"
            )
        };
        refusal.unwrap_or_else(garbled).context(culprit)
    }

    /// Why a kernel could not launch `child`.
    fn refusal(&self, child: &LoadedKernel, site: &FailureSite) -> Option<Error> {
        let (name, gpu) = (&child.info.name, child.gpu);
        match site.cause {
            FailureCause::BAD_GRID => child.info.sizes(Grid::from_values(site.values)).err(),
            FailureCause::BACKLOG_FULL => Some(error!(
                Exhausted,
                "cannot launch `{name}`: its ring on {gpu} is full, and so is the backlog; raise \
                 `Builder::backlog` from {}, or use `try_launch`",
                self.settings.backlog
            )),
            FailureCause::NO_FRAMES => Some(error!(
                Exhausted,
                "cannot launch `{name}` on {gpu}: continuations, tails and steps that wait have \
                 taken all the frames; raise `Builder::frames` from {}",
                self.settings.frames
            )),
            FailureCause::OUT_OF_REACH if site.values[0] == u64::from(gpu.0) => Some(error!(
                InvalidInput,
                "cannot launch `{name}` with both a slice that only {gpu} can reach and a launcher \
                 for another GPU; have it take a `Remote`, or use a shared buffer"
            )),
            FailureCause::OUT_OF_REACH => Some(error!(
                InvalidInput,
                "cannot launch `{name}` on {gpu} with memory that only GPU {} can reach; \
                 launch it there, or use a shared buffer",
                site.values[0]
            )),
            FailureCause::JOINED_TAIL => Some(error!(
                InvalidInput,
                "cannot launch `{name}` as a tail through a joined launcher: the tail would wait for \
                 the continuation that waits for it; use `launch`"
            )),
            FailureCause::STATIC_TO_PEER => Some(error!(
                InvalidInput,
                "cannot launch `{name}` on {gpu} with a slice of a constant or a static, which can go \
                 only to a kernel of the same crate on the same GPU; put the data in a shared buffer"
            )),
            _ => None,
        }
    }
}

fn panic(kernel: &str, gpu: GpuId, failure: &Failure) -> KernelPanic {
    let Failure { site, text, cut } = failure;
    let (file, message) = text.split_at(text.len().min(site.file_len as usize));
    let mut message = String::from_utf8_lossy(message).into_owned();
    if *cut {
        message = format!("{}…", message.trim_end_matches(char::REPLACEMENT_CHARACTER));
    }
    KernelPanic {
        message,
        file: String::from_utf8_lossy(file).into_owned(),
        line: site.line,
        column: site.column,
        kernel: kernel.to_owned(),
        gpu: gpu.index(),
        workgroup: site.workgroup,
        work_item: site.work_item,
        lane: site.lane,
    }
}
