//! HSA's plain protocol, on a ring of two slots.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use aqlrt_abi::PacketId;
use aqlrt_abi::protocol::ring::{self, Consumer, Ring, SoleProducer};
use aqlrt_abi::protocol::{Team, Word};
use loom::cell::Cell;
use loom::sync::atomic::AtomicU64;

use crate::model::{ModelRing, Pair, Solo, explore, number_of, numbered, spawn, spin};

fn enqueue(ring: &ModelRing, number: u16) -> PacketId {
    // SAFETY: one lane fits any ring, and all producers run the protocol.
    unsafe { ring::enqueue(ring, Solo, &numbered(number), |_| ()) }
}

fn try_enqueue(ring: &ModelRing, number: u16) -> Option<PacketId> {
    // SAFETY: all producers run the protocol.
    unsafe { ring::try_enqueue(ring, Solo, &numbered(number), |_| ()) }.ok()
}

#[test]
fn one_producer_goes_round_three_laps_and_one_more() {
    explore(2, || {
        let ring = Rc::new(ModelRing::new(2));
        spawn(&ring, |ring| {
            (0..7).for_each(|number| _ = enqueue(ring, number))
        });
        assert_eq!(ring.drain(7), [0, 1, 2, 3, 4, 5, 6]);
    });
}

/// Each producer enqueues its numbers, and each must be taken at the id that it was given.
fn race(preemptions: usize, producers: &'static [&'static [u16]]) {
    explore(preemptions, move || {
        let ring = Rc::new(ModelRing::new(2));
        let start = |numbers: &'static [u16]| {
            spawn(&ring, |ring| {
                Vec::from_iter(numbers.iter().map(|&n| (enqueue(ring, n), n)))
            })
        };
        let threads = Vec::from_iter(producers.iter().copied().map(start));
        let taken = ring.drain(producers.concat().len());
        for (id, number) in threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap())
        {
            assert_eq!(taken[id.0 as usize], number);
        }
    });
}

#[test]
fn two_producers_share_two_laps() {
    race(2, &[&[10, 11], &[20, 21]]);
}

#[test]
fn three_producers_contend_for_two_slots() {
    race(2, &[&[10], &[20], &[30]]);
}

#[test]
fn the_last_slot_goes_to_one_try_and_the_other_claims_nothing() {
    explore(4, || {
        let ring = Rc::new(ModelRing::new(2));
        enqueue(&ring, 1);
        let rival = spawn(&ring, |ring| try_enqueue(ring, 2));
        let ours = try_enqueue(&ring, 3);
        let winner = match (rival.join().unwrap(), ours) {
            (Some(PacketId(1)), None) => 2,
            (None, Some(PacketId(1))) => 3,
            other => panic!("one slot was free, but the tries gave {other:?}"),
        };
        assert_eq!(ring.write_index().load(Relaxed), 2);
        assert_eq!(ring.drain(2), [1, winner]);
    });
}

#[test]
fn a_producer_that_tries_shares_a_ring_with_one_that_waits() {
    explore(3, || {
        let ring = Rc::new(ModelRing::new(2));
        enqueue(&ring, 1);
        let waits = spawn(&ring, |ring| enqueue(ring, 2));
        let tries = spawn(&ring, |ring| spin(|| try_enqueue(ring, 3)));
        let taken = ring.drain(3);
        let [waited, tried] = [waits, tries].map(|thread| thread.join().unwrap().0 as usize);
        assert_eq!([taken[0], taken[waited], taken[tried]], [1, 2, 3]);
    });
}

#[test]
fn a_batch_longer_than_the_ring_stays_whole_and_rings_for_each_ringful() {
    explore(2, || {
        let ring = Rc::new(ModelRing::new(2));
        let long = spawn(&ring, |ring| {
            let (packets, rung) = ([10, 11, 12].map(numbered), RefCell::new(Vec::new()));
            let bell = |last: PacketId| rung.borrow_mut().push(last.0);
            // SAFETY: all producers run the protocol.
            let first = unsafe { ring::enqueue_batch(ring, &packets, || Solo.pause(), bell) }.0;
            assert_eq!(rung.take(), [first + 1, first + 2]);
            first as usize
        });
        let short = spawn(&ring, |ring| {
            let (packets, rung) = ([20, 21].map(numbered), RefCell::new(Vec::new()));
            let bell = |last: PacketId| rung.borrow_mut().push(last.0);
            // SAFETY: all producers run the protocol.
            let first = spin(|| unsafe { ring::try_enqueue_batch(ring, &packets, bell) }.ok()).0;
            assert_eq!(rung.take(), [first + 1]);
            first as usize
        });
        let taken = ring.drain(5);
        assert_eq!(taken[long.join().unwrap()..][..3], [10, 11, 12]);
        assert_eq!(taken[short.join().unwrap()..][..2], [20, 21]);
    });
}

#[test]
fn a_team_reuses_slots_and_rings_once_for_all_its_lanes() {
    explore(2, || {
        let state = Rc::new((ModelRing::new(2), Pair::default(), AtomicU64::new(0)));
        let (ring, _, doorbell) = &*state;
        // With a packet in the ring, the second lane gets its slot and has to wait for it.
        enqueue(ring, 1);
        for rank in 0..2 {
            spawn(&state, move |(ring, pair, doorbell)| {
                let lane = pair.lane(rank);
                let packet = numbered(10 + lane.rank() as u16);
                let bell = |last: PacketId| assert_eq!(doorbell.swap(last.0, Release), 0);
                // SAFETY: two lanes fit the ring, and all producers run the protocol.
                let id = unsafe { ring::enqueue(ring, lane, &packet, bell) };
                assert_eq!(id.0, 1 + u64::from(rank));
            });
        }
        assert_eq!(ring.drain(1), [1]);
        assert_eq!(
            spin(|| Some(doorbell.load(Acquire)).filter(|&last| last != 0)),
            2
        );
        assert_eq!(
            [1, 2].map(|id| number_of(ring.fetch(PacketId(id)))),
            [10, 11]
        );
    });
}

#[test]
fn a_leader_sees_what_its_lanes_wrote_and_they_see_what_it_did() {
    explore(3, || {
        let state = Rc::new((Pair::default(), Cell::new(0)));
        spawn(&state, |(pair, cell)| {
            cell.set(1);
            assert_eq!(pair.lane(1).lead(|| unreachable!()), 1);
            assert_eq!(cell.get(), 2);
        });
        let (pair, cell) = &*state;
        pair.lane(0).lead(|| cell.replace(2));
    });
}

#[test]
fn credits_stand_in_for_the_read_index() {
    explore(3, || {
        // A packet's number is its credit, which comes back through that credit's counter.
        let state = Rc::new((ModelRing::new(2), [0, 0].map(AtomicU64::new)));
        for (credit, packets) in [(0, 2), (1, 1)] {
            spawn(&state, move |(ring, served)| {
                for sent in 0..packets {
                    spin(|| (served[usize::from(credit)].load(Acquire) == sent).then_some(()));
                    // SAFETY: there are two credits, and this one has come back.
                    unsafe { ring::enqueue_on_credit(ring, &numbered(credit), |_| ()) };
                }
            });
        }
        let (ring, served) = &*state;
        let mut consumer = Consumer::default();
        for _ in 0..3 {
            served[usize::from(number_of(ring.take(&mut consumer)))].fetch_add(1, Release);
        }
        assert_eq!(served.each_ref().map(|count| count.load(Relaxed)), [2, 1]);
    });
}

#[test]
fn a_sole_producers_write_index_passes_only_whole_packets() {
    explore(4, || {
        let ring = Rc::new(ModelRing::new(2));
        spawn(&ring, |ring| {
            let mut producer = SoleProducer::default();
            for batch in [&[numbered(0), numbered(1)][..], &[numbered(2)]] {
                // SAFETY: this is the ring's only producer.
                spin(|| unsafe { producer.try_enqueue(ring, batch, |_| ()) }.ok());
            }
        });
        let mut consumer = Consumer::default();
        for id in 0..3 {
            spin(|| (ring.write_index().load(Acquire) > id).then_some(()));
            assert_eq!(number_of(ring.fetch(PacketId(id))), id as u16);
            ring.take(&mut consumer);
        }
    });
}
