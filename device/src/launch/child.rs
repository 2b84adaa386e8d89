//! One checked launch, and its ways into a ring: at once, through the backlog, or in a frame.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use aqlrt_abi::protocol::launch_ring::{Run, longest_run};
use aqlrt_abi::protocol::{Team, Word, inbox, pool};
use aqlrt_abi::typed::{Kernel, Shape};
use aqlrt_abi::wire::{
    ArgSink, ArgWriter, CellHead, Duties, FailureCause, KernelTarget, LaunchHeader, LaunchTarget,
    Sizes,
};
use aqlrt_abi::{Address, ImplicitArgs, Packet, RawPacket};
use bytemuck::Zeroable;

use super::checks;
use super::frame::{Frame, with_chores};
use super::memory::{LivePool, LiveRing, word};
use crate::arch::{self, Lanes};
use crate::context::{Cell, context};
use crate::failure::fail;
use crate::raw::memory::{Alone, SignalMemory};
use crate::tree::State;

/// A launch's arguments.
pub(super) trait Arguments {
    fn lower(&self, sink: &mut impl ArgSink);
}

/// What a launch does when its ring has no room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WhenFull {
    Spill,
    GiveUp,
}

/// The running kernel, as a parent.
#[derive(Clone, Copy)]
pub(super) struct Parent(pub(super) Cell);

impl Parent {
    /// It traps under a launcher that gives it no tree.
    #[inline(always)]
    pub(super) fn running() -> Self {
        Self(Cell::running().unwrap_or_else(|| arch::trap()))
    }

    #[inline(always)]
    fn header(self) -> LaunchHeader {
        // SAFETY: it is the running kernel's cell.
        unsafe { self.0.header() }
    }

    /// The frame that counts the kernel itself, and its last tail.
    #[inline(always)]
    pub(super) fn join(self) -> Frame {
        Frame(self.header().join)
    }

    /// Has the tree's signal count more launches or frames, or fewer if `change` is negative.
    #[inline(always)]
    fn count(self, change: i64) {
        use aqlrt_abi::protocol::signal::Signal;
        // SAFETY: the tree's signal lives as long as this kernel.
        let signal = unsafe { SignalMemory::new(self.header().signal, Relaxed) };
        // Relaxed: publishing releases it, and till then this kernel keeps it above 0.
        signal.value().add(change as u64, Relaxed);
    }

    /// Takes a frame for each lane, which `join` is yet to count, and fills its header.
    #[inline(always)]
    pub(super) fn frame(self, lanes: impl Team, from: LivePool, join: Frame) -> Option<Frame> {
        let frame = Frame::take(lanes, from)?;
        if lanes.rank() == 0 {
            self.count(lanes.count().into());
        }
        // SAFETY: the frame is this lane's.
        unsafe { self.write_head(frame.cell(), join, Duties::NONE) };
        Some(frame)
    }

    /// # Safety
    /// `cell` is the caller's.
    #[inline(always)]
    unsafe fn write_head(self, cell: Cell, join: Frame, duties: Duties) {
        let LaunchHeader { tree, signal, .. } = self.header();
        let mut header = LaunchHeader::new(cell.0, context().secret, tree, signal);
        (header.join, header.duties) = (join.0, duties);
        let head = arch::global::<CellHead>(cell.0.0);
        // SAFETY: the caller's promise.
        unsafe { ((*head).header, (*head).scope) = (header, Address::NULL) };
    }

    /// The kernel's scope, which the first wave to need it makes; `None` if no frame is left. The
    /// scope counts the kernel, and takes over the kernel's place in its join.
    #[inline(always)]
    fn scope(self, frames: LivePool) -> Option<Frame> {
        // SAFETY: it is the running kernel's cell, whose scope is an atomic.
        let known = unsafe { word::<u64>(self.0.0, core::mem::offset_of!(CellHead, scope)) };
        let scope = Lanes::active().lead(|| {
            // Acquire here and release below: a scope is filled before another wave uses it.
            let found = known.load(Acquire);
            if found != 0 {
                return found;
            }
            let Some(new) = self.frame(Alone, frames, self.join()) else {
                return known.load(Acquire);
            };
            // SAFETY: the frame is this lane's.
            unsafe { new.last() }.store(new.0.0, Relaxed);
            let winner = known.cas(0, new.0.0, AcqRel);
            if winner == 0 {
                return new.0.0;
            }
            pool::give_back(&frames, Alone, new.0.0);
            self.count(-1);
            winner
        });
        Some(Frame(Address(scope))).filter(|scope| scope.exists())
    }
}

/// A launch that has passed its checks, and is not empty.
pub(super) struct Child<'a, A> {
    target: &'a LaunchTarget,
    args: &'a A,
    sizes: Sizes,
    pub(super) parent: Parent,
    /// Whether it waits for all before it in its ring.
    pub(super) barrier: bool,
    /// A constant, so that launches of Rust kernels pay nothing for others.
    is_foreign: bool,
}

impl<'a, A: Arguments> Child<'a, A> {
    /// Fails the tree if the launch is impossible. `None` if it is empty, or the tree has stopped.
    ///
    /// # Safety
    /// `target` is the host's. `args` suit its kernel, and are given up from when that may start.
    #[inline(always)]
    pub(super) unsafe fn new<K: Kernel>(
        target: &'a LaunchTarget,
        shape: K::Shape,
        args: &'a A,
    ) -> Option<Self> {
        let parent = Parent::running();
        let sizes = checks::run::<K>(target, shape.grid(), args)?;
        let barrier = false;
        let child = Self {
            target,
            args,
            sizes,
            parent,
            barrier,
            is_foreign: K::IS_FOREIGN,
        };
        (!State::of(parent.header().tree).is_stopped()).then_some(child)
    }

    #[inline(always)]
    pub(super) fn ring(&self) -> LiveRing<'a> {
        // SAFETY: the target is the host's.
        unsafe { LiveRing::new(&self.target.ring) }
    }

    /// Whether it can launch nothing itself.
    #[inline(always)]
    pub(super) fn is_leaf(&self) -> bool {
        !checks::has_launchers(self.args)
    }

    #[inline(always)]
    pub(super) fn refuse(&self, cause: FailureCause) -> ! {
        refuse(self.target, cause, [0; 6])
    }

    /// The running kernel's scope.
    #[inline(always)]
    pub(super) fn scope(&self) -> Frame {
        (self.parent.scope(self.ring().frames()))
            .unwrap_or_else(|| self.refuse(FailureCause::NO_FRAMES))
    }

    /// The frame that must count it: the one that its launcher is `joined` to, if any.
    #[inline(always)]
    pub(super) fn join(&self, joined: Frame) -> Frame {
        if joined.exists() {
            joined
        } else if self.parent.header().duties.contains(Duties::TAILS) {
            self.scope()
        } else {
            self.parent.join()
        }
    }

    /// Writes its header and arguments, and returns its packet.
    ///
    /// # Safety
    /// `cell` is the caller's.
    #[inline(always)]
    unsafe fn fill(&self, cell: Cell, join: Frame) -> RawPacket {
        let (kernel, kernarg) = (
            &self.target.kernel,
            cell.0.offset(LaunchHeader::ARGS_OFFSET),
        );
        let mut packet = kernel.packet(self.sizes, kernarg);
        packet.header = packet.header.with_barrier(self.barrier);
        packet.completion_signal = self.parent.header().signal;
        // SAFETY: the host made the launcher only after checking that all of this fits in a cell.
        unsafe {
            self.parent.write_head(cell, join, self.target.duties[0]);
            self.args.lower(&mut ArgWriter::new(
                arch::global(kernarg.0),
                self.is_foreign,
            ));
            if kernel.implicit_offset != KernelTarget::NO_IMPLICIT_ARGS {
                let implicit = kernarg.offset(kernel.implicit_offset.into());
                let hidden = match self.is_foreign && kernel.quirks.zero_hidden != 0 {
                    true => ImplicitArgs::zeroed(),
                    false => kernel.implicit_args(&packet),
                };
                arch::global::<ImplicitArgs>(implicit.0).write(hidden);
            }
        }
        packet.to_raw()
    }

    /// The pool of frames, which all rings share.
    #[inline(always)]
    pub(super) fn frames(&self, lanes: Lanes) -> LivePool {
        let pool = lanes.first_u64(self.ring().frames().address().0);
        // SAFETY: it is one lane's pool.
        unsafe { LivePool::new(Address(pool)) }
    }

    /// Puts it into a frame that counts 1, and that `join` is yet to count.
    #[inline(always)]
    pub(super) fn defer(&self, lanes: Lanes, join: Frame) -> Frame {
        let Some(frame) = self.parent.frame(lanes, self.frames(lanes), join) else {
            self.refuse(FailureCause::NO_FRAMES);
        };
        // SAFETY: the frame is this lane's.
        unsafe { frame.aim(self.target.ring.control, self.fill(frame.cell(), join)) };
        frame
    }

    /// Launches it now, with one reservation for the active lanes that share its ring. Says whether
    /// it was taken, which is always so if it may spill.
    #[inline(always)]
    pub(super) fn launch(&self, join: Frame, when_full: WhenFull) -> bool {
        let (ring, mut taken) = (self.ring(), false);
        Lanes::active().for_each_distinct(ring.places().control.0, |sharing, _| {
            let most = sharing.first_u32(longest_run(ring.places().size)).max(1);
            sharing.for_each_chunk(most, |run| {
                taken = self.launch_run(run.lanes, join, when_full)
            });
        });
        if !taken && when_full == WhenFull::Spill {
            self.refuse(FailureCause::BACKLOG_FULL);
        }
        taken
    }

    #[inline(always)]
    fn launch_run(&self, lanes: Lanes, join: Frame, when_full: WhenFull) -> bool {
        let ring = self.ring();
        let run = Run::reserve(&ring, lanes);
        let cell = match (&run, when_full) {
            (Some(run), _) => Cell(ring.cell(run.id())),
            (None, WhenFull::GiveUp) => return false,
            (None, WhenFull::Spill) => match Frame::take(lanes, ring.spills()) {
                Some(frame) => frame.cell(),
                None => return false,
            },
        };
        if lanes.is_leader() {
            self.parent.count(lanes.count().into());
            let state = State::of(self.parent.header().tree);
            let tally = if run.is_some() {
                state.launches()
            } else {
                state.spilled()
            };
            // Relaxed: the host reads it once the tree has ended.
            tally.add(lanes.count().into(), Relaxed);
        }
        let is_chore = run.is_none() || join.exists() || self.target.duties[0] != Duties::NONE;
        // SAFETY: the running kernel keeps its join above 0, and the cell is this lane's. Each chore
        // is a note or a letter.
        unsafe {
            join.count_in(lanes);
            let packet = self.fill(cell, join);
            with_chores(
                ring,
                lanes,
                lanes.ballot(is_chore).count_ones(),
                || match run {
                    Some(run) => {
                        if is_chore {
                            ring.note(run.id()).store(cell.0.0, Relaxed);
                        }
                        run.commit(&ring, lanes, &packet);
                    }
                    None => {
                        Frame(cell.0).aim(ring.places().control, packet);
                        inbox::post(&ring, lanes, cell.0.0);
                    }
                },
            );
        }
        true
    }
}

/// Fails the tree because the kernel of `target` cannot be launched.
#[inline(always)]
pub(super) fn refuse(target: &LaunchTarget, cause: FailureCause, values: [u64; 6]) -> ! {
    fail(cause, |report| {
        let site = report.site();
        (site.child, site.child_gpu) = (target.kernel.object, target.ring.gpu);
        site.values = values;
        report.publish();
    })
}
