//! Memory, stacks and slots that are used after their end.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Acquire;

use aqlrt_emu::limits::QUARANTINED_ALLOCATIONS;
use aqlrt_emu::{Attributes, Cause, Checks};

use super::{assert_says, rig};
use crate::rig::{GPU, Rig, wait_until};
use crate::tools::Build;

#[test]
fn new_allocations_do_not_hide_a_use_after_free() {
    let rig = Rig::new();
    let image = rig.load(&Build::WAVE32.compile("KERNEL set(u32 *to) { to[3] = 1; }"));
    for words in [4, 1 << 18] {
        let first = rig.buffer(&vec![0u32; words], Attributes::private(GPU, "first"));
        let stale = first.address();
        rig.run(&image, "set", (1, 1), &[stale]);
        drop(first);
        let brief = (0..QUARANTINED_ALLOCATIONS / 2).map(|_| rig.private(&[0u32; 4]).address());
        assert_eq!(
            BTreeSet::from_iter(brief).len(),
            QUARANTINED_ALLOCATIONS / 2
        );
        let _successors = [(); 8].map(|()| rig.private(&vec![0u32; words]));
        let fault = rig.try_run(&rig.launch(&image, "set", (1, 1), &[stale]));
        let place = "offset 12 from the freed allocation `first`";
        assert_says(&fault.unwrap_err(), &["use after free: store", place]);
    }
}

#[test]
fn a_stray_index_is_not_called_a_stack_overflow() {
    let source = "NOINLINE u32 pick(u32 depth, i32 at) {
          volatile u32 frame[8];
          frame[at] = depth;
          return depth ? pick(depth - 1, at) + frame[at] : 0;
        }
        KERNEL recurse(u32 *to, u64 depth, u64 at) { *to = pick(depth, at); }
        KERNEL fixed(u32 *to, u64 depth, u64 at) { volatile u32 frame[8]; *to = frame[at]; }";
    let rig = Rig::new();
    let (image, to) = (
        rig.load(&Build::WAVE32.compile(source)),
        rig.private(&[0u32]),
    );
    let cause = |name, depth, at: i64| {
        let launch = rig.launch(&image, name, (1, 1), &[to.address(), depth, at as u64]);
        rig.try_run(&launch).err().map(|fault| fault.cause)
    };
    assert_eq!([cause("recurse", 9, 7), cause("fixed", 0, 7)], [None, None]);
    let deep = cause("recurse", 9999, 7);
    assert!(
        matches!(deep, Some(Cause::StackOverflow { .. })),
        "{deep:?}"
    );
    for stray in [cause("recurse", 9, -999), cause("fixed", 0, 99)] {
        let is_index = matches!(stray, Some(Cause::ScratchOutOfBounds { .. }));
        assert!(is_index, "{stray:?}");
    }
}

/// A kernel on another queue watches, so what it sees does not depend on the host's speed.
#[test]
fn the_seed_frees_a_slot_early_on_time_or_late() {
    let source = "KERNEL sees_index(u64 *out, u64 *index) {
          out[0] = __atomic_load_n(index, __ATOMIC_ACQUIRE);
          out[1] = GROUP_SIZE;
        }
        KERNEL sees_index_after(u64 *out, u64 *index, u64 *signal) {
          __atomic_store_n(&out[3], 1, __ATOMIC_RELEASE);
          while (__atomic_load_n(&signal[1], __ATOMIC_ACQUIRE)) {}
          out[2] = __atomic_load_n(index, __ATOMIC_ACQUIRE);
        }";
    let object = Build::WAVE32.compile(source);
    let observe = |seed| {
        let rig = rig(Checks::Full, seed);
        let (image, out) = (rig.load(&object), rig.shared(&[0u64; 4]));
        let (ring, other) = (rig.ring(GPU, 1), rig.ring(GPU, 1));
        let index = ring.descriptor.address()
            + std::mem::offset_of!(aqlrt_abi::AmdQueue, read_dispatch_id) as u64;
        let launch = rig.launch(&image, "sees_index", (7, 7), &[out.address(), index]);
        let arguments = [out.address(), index, launch.done.address()];
        let watcher = rig.launch(&image, "sees_index_after", (1, 1), &arguments);
        other.submit(watcher.packet);
        wait_until(|| out.word(24).load(Acquire) == 1);
        ring.submit(launch.packet);
        other.wait(&watcher.done).unwrap();
        wait_until(|| ring.read_index() == 1);
        let seen = out.read();
        assert_eq!(seen[1], 7, "the kernel lost its packet");
        (seen[0], seen[2])
    };
    let (early, on_time, late) = ((1, 1), (0, 1), (0, 0));
    let seen = BTreeSet::from_iter((0..128).map(observe));
    assert_eq!(seen, BTreeSet::from([early, on_time, late]));
}
