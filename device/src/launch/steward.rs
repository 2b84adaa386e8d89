//! The steward: one wave that runs when all before it in its ring has ended.
//!
//! It counts frames down for the launches that have ended, frees their cells, and feeds the ring
//! from the backlog. So a tree of any shape runs to its end with no help from the host.

use core::hint::select_unpredictable;
use core::mem::offset_of;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use aqlrt_abi::protocol::inbox::{self, Inbox};
use aqlrt_abi::protocol::launch_ring::{LaunchRing, Post, Run, summon, write_off};
use aqlrt_abi::protocol::{Team, Word};
use aqlrt_abi::wire::{self, CellHead, Errand, LaunchControl};
use aqlrt_abi::{Address, PacketId, PacketType, RawPacket};

use super::frame::Frame;
use super::memory::{LivePool, LiveRing};
use super::sequence::bridge_packet;
use crate::arch::{self, Lanes};
use crate::context::Cell;
use crate::raw::memory::Alone;
use crate::raw::signal;
use crate::tree::State;

/// Added to a note whose cell is a frame's, which is free once its launch has ended.
const IN_FRAME: u64 = 1;

/// Its name is `aqlrt_abi::wire::STEWARD_SYMBOL`.
#[cfg(target_arch = "amdgpu")]
#[unsafe(no_mangle)]
unsafe extern "gpu-kernel" fn aqlrt_steward(place: u64, task: u64) {
    let place = Address(place);
    // SAFETY: only the runtime launches it.
    unsafe { run(Errand { place, task }) }
}

/// # Safety
/// The runtime made `errand`, and this is its packet's one wave.
#[cfg_attr(not(target_arch = "amdgpu"), expect(dead_code))]
#[inline(always)]
unsafe fn run(errand: Errand) {
    let lanes = Lanes::active();
    // SAFETY: the caller's promise. The barrier bit says that all earlier packets have ended, and
    // keeps the stewards of one ring apart.
    unsafe {
        if errand.task & Errand::AFTER_ROOT == 0 {
            return tend(lanes, LiveRing::at(errand.place), Post(errand.task));
        }
        let root = Cell(Address(errand.task ^ Errand::AFTER_ROOT));
        let signal = root.header().signal;
        let note = if lanes.is_leader() { root.0.0 } else { 0 };
        see_to(lanes, LivePool::new(errand.place), note);
        if lanes.is_leader() {
            // Not as our completion signal, which would get our timestamps in place of the root's.
            signal::sub(signal, 1, Release);
        }
    }
}

/// Runs `work` for each number in `start..end`, a lane each, and for all lanes in every round.
#[inline(always)]
fn share_range(lanes: Lanes, start: u64, end: u64, mut work: impl FnMut(Option<u64>)) {
    let mut first = start;
    while first < end {
        work(Some(first.wrapping_add(lanes.rank().into())).filter(|mine| *mine < end));
        first = first.wrapping_add(lanes.count().into());
    }
}

/// # Safety
/// This is the steward at `post`.
#[inline(always)]
unsafe fn tend(lanes: Lanes, ring: LiveRing, post: Post) {
    // SAFETY: the caller's promise. These three counters are the stewards' alone, and the packets'
    // fences order one steward's accesses before the next one's.
    unsafe {
        let collected = ring.counter(offset_of!(LaunchControl, collected));
        let kept_depth = ring.counter(offset_of!(LaunchControl, depth));
        let kept_done = ring.counter(offset_of!(LaunchControl, done));

        let mut done = lanes.first_u64(kept_done.load(Relaxed));
        share_range(
            lanes,
            lanes.first_u64(ring.settled().load(Relaxed)),
            post.id().0,
            |id| {
                let note = id.map_or(0, |id| ring.note(PacketId(id)).load(Relaxed));
                if let Some(id) = id.filter(|_| note != 0) {
                    ring.note(PacketId(id)).store(0, Relaxed);
                }
                let chores = lanes.ballot(note != 0).count_ones();
                if chores != 0 {
                    done = done.wrapping_add(chores.into());
                    see_to(lanes, ring.frames(), note);
                }
            },
        );
        lanes.lead(|| {
            ring.settled().store(post.id().0, Release);
            0
        });

        let first = lanes.first_u64(collected.load(Relaxed));
        let posted = lanes.first_u64(ring.posted().load(Acquire));
        let depth = lanes.first_u64(kept_depth.load(Relaxed));
        share_range(lanes, first, posted, |place| {
            if let Some(place) = place {
                let above = ring.backlog(depth.wrapping_add(place.wrapping_sub(first)));
                above.store(inbox::collect(&ring, lanes, place), Relaxed);
            }
        });
        lanes.sync();
        let depth = feed(lanes, ring, depth.wrapping_add(posted.wrapping_sub(first)));

        if lanes.is_leader() {
            collected.store(posted, Relaxed);
            kept_depth.store(depth, Relaxed);
            kept_done.store(if post.is_on_call() { 0 } else { done }, Relaxed);
            if post.is_on_call() && write_off(&ring, done) {
                summon(&ring, Alone);
            }
        }
    }
}

/// Does what is owed for the launch in each lane's `note`, unless that is 0.
///
/// # Safety
/// Those launches have ended, and nobody else sees to them.
#[inline(always)]
unsafe fn see_to(lanes: Lanes, frames: LivePool, note: u64) {
    let cell = Cell(Address(note & !IN_FRAME));
    // SAFETY: the caller's promise. A cell stays as its kernel left it until we free it.
    unsafe {
        let mut holders = lanes.ballot(note != 0 && cell.holds().load(Relaxed) != 0);
        while holders != 0 {
            let holder = lanes.read_u64(cell.0.0, holders.trailing_zeros());
            release_holds(lanes, frames, Cell(Address(holder)));
            holders &= holders.wrapping_sub(1);
        }
        let mut counter = Frame::NONE;
        if note != 0 {
            let scope = Frame((*arch::global::<CellHead>(cell.0.0)).scope);
            counter = if scope.exists() {
                scope
            } else {
                Frame(cell.header().join)
            };
        }
        if let Some(framed) = lanes.filter(note & IN_FRAME != 0) {
            Frame(cell.0).free(framed);
        }
        release(lanes, counter);
    }
}

/// Lets go of the frames that a failed wave of the kernel in `holder` still held.
///
/// # Safety
/// That kernel has ended.
#[inline(always)]
unsafe fn release_holds(lanes: Lanes, frames: LivePool, holder: Cell) {
    let (first, count) = frames.all();
    share_range(lanes, 0, count, |index| {
        let at =
            |index: u64| Frame(first.offset(index.wrapping_mul(size_of::<wire::Frame>() as u64)));
        // SAFETY: every frame of the pool has this atomic, and a hold is a count.
        unsafe {
            let held = index
                .map(at)
                .filter(|frame| frame.holder().load(Relaxed) == holder.0.0);
            if let Some(frame) = held {
                frame.holder().store(0, Relaxed);
            }
            release(lanes, held.unwrap_or(Frame::NONE));
        }
    });
}

/// Gives up a count of each lane's `frame`, if it has one, and sends on those that reach 0.
///
/// # Safety
/// The lanes have those counts.
#[inline(always)]
unsafe fn release(lanes: Lanes, mut frame: Frame) {
    while lanes.ballot(frame.exists()) != 0 {
        // SAFETY: the caller's promise. At 0 a frame is ours, and its tree lasts while it does.
        unsafe {
            let is_due = frame.exists() && frame.count_down();
            let is_scope = is_due && (*frame.fields()).ring.is_null();
            if let Some(ready) = lanes.filter(is_due && !is_scope) {
                frame.submit(ready);
            }
            let mut next = Frame::NONE;
            if let Some(scopes) = lanes.filter(is_scope) {
                let header = frame.cell().header();
                next = Frame(header.join);
                frame.free(scopes);
                signal::sub(header.signal, 1, Release);
            }
            frame = next;
        }
    }
}

/// Moves frames into the ring while it has room, and returns how many are left. The newest go
/// first: that walks a tree depth first, and keeps the backlog short.
///
/// # Safety
/// The caller is the ring's steward, and the backlog holds `depth` frames.
#[inline(always)]
unsafe fn feed(lanes: Lanes, ring: LiveRing, mut depth: u64) -> u64 {
    let mut most = u64::from(lanes.count());
    while depth != 0 && most != 0 {
        let (count, rank) = (most.min(depth), u64::from(lanes.rank()));
        let mut fed = false;
        if let Some(team) = lanes.filter(rank < count) {
            let frame = ring.backlog(depth.wrapping_sub(rank).wrapping_sub(1));
            // SAFETY: the caller's promise.
            fed = unsafe { enqueue(team, ring, Frame(Address(frame.load(Relaxed)))) };
        }
        match lanes.ballot(fed) {
            0 => most = count / 2,
            _ => depth = depth.wrapping_sub(count),
        }
    }
    depth
}

/// Enqueues each lane's `frame` if all fit.
///
/// # Safety
/// They are from the backlog of `ring`.
#[inline(always)]
unsafe fn enqueue(lanes: Lanes, ring: LiveRing, frame: Frame) -> bool {
    // SAFETY: the caller's promise. A frame's tree lasts until its packet completes.
    unsafe {
        let header = frame.cell().header();
        let is_stopped = State::of(header.tree).is_stopped();
        let (own, bridge) = (&(*frame.fields()).packet, bridge_packet(header.signal));
        // Word by word: a choice between whole packets would go through scratch.
        let word = |at: usize| select_unpredictable(is_stopped, bridge.0[at], own.0[at]);
        let packet = RawPacket(core::array::from_fn(word));
        let Some(run) = Run::reserve(&ring, lanes) else {
            return false;
        };
        let is_kernel = packet.header().packet_type() == Some(PacketType::KernelDispatch);
        if let Some(kernels) = lanes.filter(is_kernel) {
            kernels.for_each_distinct(header.tree.0, |sharing, _| {
                let launches = State::of(header.tree).launches();
                sharing.lead(|| launches.add(sharing.count().into(), Relaxed));
            });
        }
        // Its chore, counted when it was posted, is now this note.
        ring.note(run.id()).store(frame.0.0 | IN_FRAME, Relaxed);
        run.commit(&ring, lanes, &packet);
        true
    }
}
