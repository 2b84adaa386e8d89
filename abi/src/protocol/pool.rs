//! A fixed set of things, each a word other than 0, that teams take and give back.
//!
//! A team first claims as many as it needs from a count, and then as many places in a circular
//! list. An entry is emptied by a swap and filled by a compare-and-swap, so it does not matter which
//! lap reaches it first: one thing is as good as another. Nobody waits but for a team that is
//! between its add and its access to the entry.

use super::{Team, Word};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The memory of a pool. At first the list's first entries hold all its things, the rest hold 0,
/// and `available` and `returned` are their number.
pub trait Pool {
    /// The things that nobody has claimed, as a signed number.
    fn available(&self) -> impl Word<u64>;
    /// The next place to take from.
    fn taken(&self) -> impl Word<u64>;
    /// The next place to give back to.
    fn returned(&self) -> impl Word<u64>;
    /// The entry for `place`, in a list with no fewer entries than there are things.
    fn entry(&self, place: u64) -> impl Word<u64>;
}

const NONE_LEFT: u64 = u64::MAX;

/// Takes a thing for each lane, or none. A team that is refused may briefly have others refused too.
#[inline(always)]
pub fn take(pool: &impl Pool, team: impl Team) -> Option<u64> {
    let count = u64::from(team.count());
    // Relaxed: these only count, and the entries carry the things.
    let first = team.lead(|| {
        if (pool.available().add(count.wrapping_neg(), Relaxed) as i64) < count as i64 {
            pool.available().add(count, Relaxed);
            return NONE_LEFT;
        }
        pool.taken().add(count, Relaxed)
    });
    if first == NONE_LEFT {
        return None;
    }
    let entry = pool.entry(first.wrapping_add(team.rank().into()));
    loop {
        // Acquire: the last owner's use of the thing comes before ours.
        match entry.swap(0, Acquire) {
            0 => team.pause(),
            thing => return Some(thing),
        }
    }
}

/// Gives back each lane's `thing`.
#[inline(always)]
pub fn give_back(pool: &impl Pool, team: impl Team, thing: u64) {
    let count = u64::from(team.count());
    let first = team.lead(|| pool.returned().add(count, Relaxed));
    let entry = pool.entry(first.wrapping_add(team.rank().into()));
    // Release: pairs with the swap that takes it.
    while entry.cas(0, thing, Release) != 0 {
        team.pause();
    }
    team.lead(|| pool.available().add(count, Relaxed));
}
