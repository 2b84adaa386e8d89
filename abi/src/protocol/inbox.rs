//! A queue of words other than 0, from many teams to one, which cannot fill: each word is a thing
//! from a [pool](super::pool), and there are as many entries as things.

use super::{Team, Word};
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// The memory of an inbox. All its words start at 0.
pub trait Inbox {
    /// The next place to post to.
    fn posted(&self) -> impl Word<u64>;
    /// The entry for `place`, in a circular list.
    fn letter(&self, place: u64) -> impl Word<u64>;
}

/// Posts each lane's `thing`.
#[inline(always)]
pub fn post(inbox: &impl Inbox, team: impl Team, thing: u64) {
    // Two places within a lap of ours held the same thing, so someone up to us has seen our entry
    // emptied. AcqRel passes that down the chain of adds.
    let first = team.lead(|| inbox.posted().add(team.count().into(), AcqRel));
    let letter = inbox.letter(first.wrapping_add(team.rank().into()));
    // Release: the collector sees what the thing holds.
    letter.store(thing, Release);
}

/// Takes what was posted at `place`, which `posted` has passed. Places are collected in order.
#[inline(always)]
pub fn collect(inbox: &impl Inbox, team: impl Team, place: u64) -> u64 {
    let letter = inbox.letter(place);
    loop {
        match letter.load(Acquire) {
            // Its poster is running, and waits for nothing.
            0 => team.pause(),
            thing => {
                letter.store(0, Relaxed);
                return thing;
            }
        }
    }
}
