//! A pool and an inbox of two entries, so that laps meet.

use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use aqlrt_abi::protocol::Word;
use aqlrt_abi::protocol::inbox::{self, Inbox};
use aqlrt_abi::protocol::pool::{self, Pool};
use loom::cell::Cell;
use loom::sync::atomic::AtomicU64;

use crate::model::{Pair, Solo, Word64, explore, spawn, spin};

/// Things 1 and 2, whose uses loom watches.
struct Things {
    uses: [Cell<u32>; 2],
    available: Word64,
    taken: Word64,
    returned: Word64,
    entries: [Word64; 2],
    posted: Word64,
    letters: [Word64; 2],
    pair: Pair,
}

impl Things {
    fn new() -> Rc<Self> {
        let word = |value| Word64(AtomicU64::new(value));
        Rc::new(Self {
            uses: [0, 0].map(Cell::new),
            available: word(2),
            taken: word(0),
            returned: word(2),
            entries: [1, 2].map(word),
            posted: word(0),
            letters: [0, 0].map(word),
            pair: Pair::default(),
        })
    }

    fn touch(&self, thing: u64) {
        let uses = &self.uses[thing as usize - 1];
        uses.set(uses.get() + 1);
    }

    fn total_uses(&self) -> u32 {
        self.uses.iter().map(Cell::get).sum()
    }
}

impl Pool for Things {
    fn available(&self) -> impl Word<u64> {
        &self.available
    }
    fn taken(&self) -> impl Word<u64> {
        &self.taken
    }
    fn returned(&self) -> impl Word<u64> {
        &self.returned
    }
    fn entry(&self, place: u64) -> impl Word<u64> {
        &self.entries[place as usize % 2]
    }
}

impl Inbox for Things {
    fn posted(&self) -> impl Word<u64> {
        &self.posted
    }
    fn letter(&self, place: u64) -> impl Word<u64> {
        &self.letters[place as usize % 2]
    }
}

#[test]
fn a_thing_has_one_owner_at_a_time_and_none_is_lost() {
    explore(2, || {
        let things = Things::new();
        let borrow = |things: &Things, times| {
            for _ in 0..times {
                let thing = pool::take(things, Solo).expect("two owners fit");
                things.touch(thing);
                pool::give_back(things, Solo, thing);
            }
        };
        let other = spawn(&things, move |things| borrow(things, 1));
        borrow(&things, 2);
        other.join().unwrap();
        assert_eq!(things.total_uses(), 3);
        let mut all = [(); 3].map(|()| pool::take(&*things, Solo));
        all.sort_unstable();
        assert_eq!(all, [None, Some(1), Some(2)]);
    });
}

#[test]
fn a_team_that_is_refused_claims_nothing() {
    explore(2, || {
        let things = Things::new();
        pool::take(&*things, Solo).unwrap();
        let lane = spawn(&things, |things| pool::take(things, things.pair.lane(1)));
        assert_eq!(pool::take(&*things, things.pair.lane(0)), None);
        assert_eq!(lane.join().unwrap(), None);
        assert_eq!(things.available().load(Relaxed), 1);
    });
}

#[test]
fn things_go_round_through_an_inbox_that_is_never_checked_for_room() {
    explore(2, || {
        let things = Things::new();
        for times in [2, 1] {
            spawn(&things, move |things| {
                for _ in 0..times {
                    let thing = spin(|| {
                        (things.available().load(Relaxed) as i64 > 0)
                            .then(|| pool::take(things, Solo))?
                    });
                    things.touch(thing);
                    inbox::post(things, Solo, thing);
                }
            });
        }
        for place in 0..3 {
            spin(|| (things.posted().load(Acquire) > place).then_some(()));
            let thing = inbox::collect(&*things, Solo, place);
            things.touch(thing);
            pool::give_back(&*things, Solo, thing);
        }
        assert_eq!(things.total_uses(), 6);
    });
}

#[test]
fn a_letter_alone_carries_what_its_thing_holds() {
    explore(2, || {
        let things = Things::new();
        spawn(&things, |things| {
            things.touch(1);
            inbox::post(things, Solo, 1);
        });
        spin(|| (things.posted().load(Relaxed) > 0).then_some(()));
        things.touch(inbox::collect(&*things, Solo, 0));
    });
}
