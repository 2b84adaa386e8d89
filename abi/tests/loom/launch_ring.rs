//! The ring that kernels launch into. At its smallest, eight slots, every other one is a steward's.

use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use aqlrt_abi::protocol::launch_ring::{LaunchRing, Post, Run, add_chores, summon, write_off};
use aqlrt_abi::protocol::ring::{Consumer, Ring};
use aqlrt_abi::protocol::{Team, Word};
use aqlrt_abi::{PacketId, RawPacket};
use loom::cell::Cell;

use crate::model::{ModelRing, Pair, Solo, Word64, explore, number_of, numbered, spawn, spin};

const SIZE: u32 = 8;
/// A steward's packet has this number plus its post.
const STEWARD: u16 = 1000;

struct Launches {
    ring: ModelRing,
    cells: [Cell<u16>; SIZE as usize],
    next_ticket: Word64,
    turn: Word64,
    settled: Word64,
    chores: Word64,
    doorbell: Word64,
    pair: Pair,
}

impl Launches {
    fn new() -> Rc<Self> {
        Rc::new(Self {
            ring: ModelRing::new(SIZE),
            cells: std::array::from_fn(|_| Cell::new(0)),
            next_ticket: Word64::default(),
            turn: Word64::default(),
            settled: Word64::default(),
            chores: Word64::default(),
            doorbell: Word64::default(),
            pair: Pair::default(),
        })
    }

    fn cell(&self, id: PacketId) -> &Cell<u16> {
        &self.cells[id.slot(SIZE) as usize]
    }

    /// Launches a packet whose number is also its argument.
    fn launch(&self, team: impl Team, number: u16) -> Option<()> {
        let run = Run::reserve(self, team)?;
        self.cell(run.id()).set(number);
        // SAFETY: all producers come this way.
        unsafe { run.commit(self, team, &numbered(number)) };
        Some(())
    }

    /// Fetches `count` launches as the write index passes them, and returns their sorted numbers.
    fn fetch_launches(&self, count: u64) -> Vec<u16> {
        let fetch = |id: u64| {
            spin(|| (self.write_index().load(Acquire) > id).then_some(()));
            self.ring.fetch(PacketId(id))
        };
        let launch = |id: u64| {
            let number = number_of(fetch(id));
            assert_eq!(self.cell(PacketId(id)).get(), number);
            let post = Post((number_of(fetch(id + 1)) - STEWARD).into());
            assert_eq!((post.id().0, post.is_on_call()), (id + 1, false));
            number
        };
        let mut numbers = Vec::from_iter((0..count).map(|ticket| launch(2 * ticket)));
        numbers.sort_unstable();
        numbers
    }
}

impl Ring for Launches {
    fn size(&self) -> u32 {
        SIZE
    }
    fn write_index(&self) -> impl Word<u64> {
        self.ring.write_index()
    }
    fn read_index(&self) -> impl Word<u64> {
        self.ring.read_index()
    }
    fn first_word(&self, id: PacketId) -> impl Word<u32> {
        self.ring.first_word(id)
    }
    unsafe fn write_body(&self, id: PacketId, packet: &RawPacket) {
        // SAFETY: the caller's promise.
        unsafe { self.ring.write_body(id, packet) }
    }
    unsafe fn read_body(&self, id: PacketId) -> RawPacket {
        // SAFETY: the caller's promise.
        unsafe { self.ring.read_body(id) }
    }
}

impl LaunchRing for Launches {
    fn next_ticket(&self) -> impl Word<u64> {
        &self.next_ticket
    }
    fn turn(&self) -> impl Word<u64> {
        &self.turn
    }
    fn settled(&self) -> impl Word<u64> {
        &self.settled
    }
    fn chores(&self) -> impl Word<u64> {
        &self.chores
    }
    fn bell(&self, last: PacketId) {
        let before = self.doorbell.0.swap(last.0, Release);
        assert!(
            before < last.0,
            "the doorbell went back from {before} to {last:?}"
        );
    }
    unsafe fn steward(&self, post: Post) -> RawPacket {
        self.cell(post.id()).set(STEWARD);
        numbered(STEWARD + post.0 as u16)
    }
}

#[test]
fn runs_commit_in_order_and_the_index_passes_only_whole_packets() {
    explore(3, || {
        let launches = Launches::new();
        let threads = [1, 2].map(|n| spawn(&launches, move |ring| ring.launch(Solo, n).unwrap()));
        assert_eq!(launches.fetch_launches(2), [1, 2]);
        threads
            .into_iter()
            .for_each(|thread| thread.join().unwrap());
        assert_eq!(launches.write_index().load(Relaxed), 4);
    });
}

#[test]
fn a_team_commits_only_when_all_its_lanes_have_published() {
    explore(2, || {
        let launches = Launches::new();
        for rank in 0..2 {
            spawn(&launches, move |ring| {
                ring.launch(ring.pair.lane(rank), rank as u16).unwrap()
            });
        }
        assert_eq!(launches.fetch_launches(2), [0, 1]);
    });
}

#[test]
fn no_lane_leaves_a_commit_before_its_leader_has_passed_the_turn() {
    explore(1, || {
        let launches = Launches::new();
        spawn(&launches, |ring| ring.launch(ring.pair.lane(0), 0).unwrap());
        launches.launch(launches.pair.lane(1), 1).unwrap();
        assert_eq!(launches.turn().load(Relaxed), 2);
    });
}

#[test]
fn whoever_finds_no_chores_finds_the_room_that_the_last_steward_made() {
    explore(2, || {
        let launches = Launches::new();
        add_chores(&*launches, 1);
        spawn(&launches, |ring| {
            ring.settled().store(4, Release);
            write_off(ring, 1);
        });
        if add_chores(&*launches, 1) {
            assert_eq!(launches.settled().load(Relaxed), 4);
        }
    });
}

/// Fills the ring, then launches twice more while `retire` frees the first slots and cells.
fn reuse_the_first_slot(retire: fn(&Launches)) {
    explore(4, move || {
        let launches = Launches::new();
        (1..=3).for_each(|number| launches.launch(Solo, number).unwrap());
        assert_eq!(launches.launch(Solo, 4), None);
        let tickets = launches.next_ticket().load(Relaxed);
        assert_eq!(tickets, 3, "a refused launch claimed a ticket");
        spawn(&launches, retire);
        (4..=5).for_each(|number| spin(|| launches.launch(Solo, number)));
        assert_eq!(number_of(launches.ring.fetch(PacketId(SIZE.into()))), 5);
    });
}

fn free_the_first_slots(launches: &Launches) {
    let mut consumer = Consumer::default();
    assert_eq!(number_of(launches.ring.take(&mut consumer)), 1);
    (1..5).for_each(|_| _ = launches.ring.take(&mut consumer));
}

fn end_the_first_kernels(launches: &Launches) {
    assert_eq!(launches.cell(PacketId(0)).get(), 1);
    launches.settled().store(5, Release);
}

#[test]
fn a_cell_is_kept_until_a_steward_has_run_though_its_slot_is_free() {
    reuse_the_first_slot(|launches| {
        free_the_first_slots(launches);
        end_the_first_kernels(launches);
    });
}

#[test]
fn a_slot_is_kept_until_the_read_index_passes_though_a_steward_has_run() {
    reuse_the_first_slot(|launches| {
        end_the_first_kernels(launches);
        free_the_first_slots(launches);
    });
}

/// Two producers each leave a chore beside a ring that holds `launches`. Only the steward on call
/// does chores here, so one that is stranded hangs the model.
fn leave_chores(launches: u16) {
    explore(2, move || {
        let state = Rc::new((Launches::new(), Word64::default()));
        let (ring, published) = &*state;
        (1..=launches).for_each(|number| ring.launch(Solo, number).unwrap());
        for _ in 0..2 {
            spawn(&state, |(ring, published)| {
                let must_summon = add_chores(&**ring, 1);
                published.add(1, Release);
                if must_summon {
                    // SAFETY: it was told to.
                    unsafe { summon(&**ring, Solo) };
                }
            });
        }
        let (mut consumer, mut done) = (Consumer::default(), 0);
        while done < 2 {
            spin(|| (ring.write_index().load(Acquire) > consumer.next_id().0).then_some(()));
            let Some(post) = number_of(ring.ring.take(&mut consumer)).checked_sub(STEWARD) else {
                continue;
            };
            let post = Post(post.into());
            ring.settled().store(post.id().0, Release);
            if post.is_on_call() {
                // It waits for some, or it could call its successor for ever.
                let now = spin(|| Some(published.load(Acquire)).filter(|now| *now > done));
                if write_off(&**ring, now - std::mem::replace(&mut done, now)) {
                    // SAFETY: it was told to.
                    unsafe { summon(&**ring, Solo) };
                }
            }
        }
        assert_eq!(ring.chores().load(Relaxed), 0);
    });
}

#[test]
fn a_chore_is_done_though_nothing_else_is_launched() {
    leave_chores(0);
}

#[test]
fn the_steward_on_call_finds_room_in_a_full_ring() {
    let ring_is_left_alone = || {
        let ring = Launches::new();
        while ring.launch(Solo, 1).is_some() {}
        // SAFETY: it is the only one. With no room it would hang, since nothing drains the ring.
        unsafe { summon(&*ring, Solo) };
        assert_eq!(ring.write_index().load(Relaxed), SIZE.into());
    };
    explore(1, ring_is_left_alone);
    leave_chores(3);
}
