//! The mutants that no test sees, and why.

use crate::mutants::Mutant;

/// The end of a file's path, a part of the line, a part of the change, and the reason.
#[rustfmt::skip]
const UNSEEN: &[[&str; 4]] = &[
    ["protocol/launch_ring.rs", "add(count", "to Acquire", OWN_RELEASE],
    ["protocol/launch_ring.rs", "add(done", "to Release", OWN_RELEASE],
    ["protocol/wake.rs", "swap(last", "to Release", NOTHING_READ],
    ["protocol/wake.rs", "swap_doorbell(AWAKE", "to Release", NOTHING_READ],
    ["protocol/wake.rs", "swap_doorbell(AWAKE", "to Acquire", NOTHING_WRITTEN],
    ["protocol/wake.rs", "swap_doorbell(ASLEEP", "to Acquire", NOTHING_WRITTEN],
    ["protocol/wake.rs", "swap_doorbell(ASLEEP", "to Release", "the fence after it acquires too"],
    ["protocol/wake.rs", "write_index()", "", NOTHING_READ],
    ["protocol/wake.rs", "fence(SeqCst)", "", "it is for a plain store, which loom needs modelled as a swap"],
    ["call/port.rs", "swap(1, Acquire)", "to Relaxed", LATE_LOAD],
    ["call/port.rs", "lock.store", "", LATE_LOAD],
    ["failure.rs", "FailureRecord", "", "no test has the host read a record while it is written"],
    ["raw/memory.rs", "fence(Acquire", "", LATE_LOAD],
    ["raw/memory.rs", "fence(Release", "", "the emulator lands stores at an interrupt; loom sees the call go"],
    ["launch/child.rs", "known.load", "", ONLY_ATOMICS],
    ["launch/child.rs", "known.cas", "to Release", ONLY_ATOMICS],
    ["launch/mod.rs", "last().swap", "to Release", ONLY_ATOMICS],
    ["launch/frame.rs", "count()", "", NEIGHBOUR],
    ["launch/memory.rs", "doorbell", "", "a store to a hardware doorbell releases whatever it is given"],
    ["launch/steward.rs", "signal::sub", "", NEIGHBOUR],
    ["launch/steward.rs", "settled().store", "", NEIGHBOUR],
    ["launch/steward.rs", "posted().load", "", OWN_RELEASE],
];

const OWN_RELEASE: &str = "each chore or letter has a release and an acquire of its own";
const NOTHING_READ: &str = "what is read after it is constant, or acquired by itself";
const NOTHING_WRITTEN: &str = "the thread hands nothing to producers through the doorbell";
const LATE_LOAD: &str =
    "it keeps a load before a later store, and the emulator's loads are never late";
const ONLY_ATOMICS: &str = "only stores and atomics follow, which no cache makes stale";
const NEIGHBOUR: &str = "in every test a fence nearby, or a packet's, does its work";

pub fn reason(mutant: &Mutant) -> Option<&'static str> {
    let names_it = |[file, text, change, _]: &&[&str; 4]| {
        mutant.file.ends_with(file) && mutant.text.contains(text) && mutant.change.contains(change)
    };
    UNSEEN.iter().find(names_it).map(|[.., reason]| *reason)
}
