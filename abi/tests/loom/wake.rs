//! A soft queue's thread, which sleeps whenever it can and has no timeout to save it.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};

use aqlrt_abi::protocol::Word;
use aqlrt_abi::protocol::ring::{self, Consumer, Ring};
use aqlrt_abi::protocol::signal::{self, Event, Signal};
use aqlrt_abi::protocol::wake::{self, ASLEEP, AWAKE, Producers, Service};
use aqlrt_abi::{PacketId, SignalKind};
use loom::sync::atomic::{AtomicU32, AtomicU64, fence};

use crate::model::{
    ModelRing, Solo, Word32, Word64, explore, number_of, numbered, pause, spawn, spin,
};

const EVENT_ID: u32 = 300;

struct SoftQueue {
    ring: ModelRing,
    doorbell: Word64,
    mailbox: Word64,
    /// Counts wake-ups. An interrupt is no memory access, so it orders nothing by itself.
    wakes: AtomicU32,
    stop: Word32,
    /// The test's own counts: of producers' interrupts, and of the thread's saying that it sleeps.
    interrupts: Cell<u32>,
    sleeps: Cell<u32>,
}

impl SoftQueue {
    fn new() -> Rc<Self> {
        Rc::new(Self {
            ring: ModelRing::new(2),
            doorbell: Word64(AtomicU64::new(AWAKE as u64)),
            mailbox: Word64::default(),
            wakes: AtomicU32::new(0),
            stop: Word32::default(),
            interrupts: 0.into(),
            sleeps: 0.into(),
        })
    }

    fn send(&self, style: Style, number: u16) {
        let bell = |last: PacketId| match style {
            Style::Quiet => wake::ring_quietly(self, last),
            Style::Plain => signal::store(self, last.0 as i64, Release),
        };
        // SAFETY: one lane fits any ring, and all producers run the protocol.
        unsafe { ring::enqueue(&self.ring, Solo, &numbered(number), bell) };
    }

    /// The numbers of the packets, as the thread takes them until it is stopped.
    fn serve(&self, producers: Producers) -> impl Iterator<Item = u16> {
        let mut consumer = Consumer::default();
        // SAFETY: each test has one consumer.
        let next = move || unsafe { wake::next_packet(&mut consumer, &self.ring, self, producers) };
        std::iter::from_fn(next).map(|(_, packet)| number_of(packet))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Quiet,
    Plain,
}

/// The doorbell's word, on which a store is a swap that reads nothing.
///
/// Loom leaves a store unordered against a racing swap, so that each side could read its own value
/// for ever. Memory has one order for the writes to a word.
struct Doorbell<'q>(&'q Word64);

impl Word<u64> for Doorbell<'_> {
    fn load(&self, order: Ordering) -> u64 {
        self.0.load(order)
    }
    fn store(&self, value: u64, order: Ordering) {
        self.0.swap(value, order);
    }
    fn swap(&self, value: u64, order: Ordering) -> u64 {
        self.0.swap(value, order)
    }
    fn add(&self, value: u64, order: Ordering) -> u64 {
        self.0.add(value, order)
    }
    fn cas(&self, expected: u64, new: u64, order: Ordering) -> u64 {
        self.0.cas(expected, new, order)
    }
}

impl Signal for SoftQueue {
    fn kind(&self) -> SignalKind {
        SignalKind::USER
    }
    fn value(&self) -> impl Word<u64> {
        Doorbell(&self.doorbell)
    }
    #[expect(clippy::unnecessary_literal_unwrap, reason = "it names the type")]
    fn hardware_doorbell(&self) -> impl Word<u64> {
        None::<&Word64>.expect("a user signal has no hardware doorbell")
    }
    fn event(&self) -> Option<impl Event> {
        Some(self)
    }
}

impl Event for &SoftQueue {
    fn id(&self) -> u32 {
        EVENT_ID
    }
    fn mailbox(&self) -> impl Word<u64> {
        &self.mailbox
    }
    fn release_fence(&self) {
        fence(Release);
    }
    fn send_interrupt(&self) {
        self.interrupts.update(|interrupts| interrupts + 1);
        self.wakes.fetch_add(1, Relaxed);
    }
}

impl Service for SoftQueue {
    fn swap_doorbell(&self, value: i64, order: Ordering) -> i64 {
        self.sleeps
            .update(|sleeps| sleeps + u32::from(value == ASLEEP));
        let old = self.value().swap(value as u64, order) as i64;
        if old == ASLEEP && value != ASLEEP {
            self.mailbox.0.store(EVENT_ID.into(), Relaxed);
            self.wakes.fetch_add(1, Release);
        }
        old
    }
    fn stop_flag(&self) -> impl Word<u32> {
        &self.stop
    }
    fn fence(&self, order: Ordering) {
        fence(order);
    }
    /// As in ROCr and the driver: the value is compared at first and after each wake-up, and an
    /// interrupt wakes only if the mailbox is written.
    fn block(&self) {
        let mut seen = self.wakes.load(Acquire);
        while self.doorbell.0.load(Acquire) as i64 == ASLEEP {
            spin(|| {
                let wakes = self.wakes.load(Acquire);
                let is_new = std::mem::replace(&mut seen, wakes) != wakes;
                (is_new && self.mailbox.0.load(Relaxed) == EVENT_ID.into()).then_some(())
            });
        }
    }
    fn back_off(&self, misses: u32) -> bool {
        if misses > 1 {
            pause();
        }
        true
    }
}

/// Runs one producer for each entry of `styles`, each sending `each` packets.
fn all_are_served(preemptions: usize, producers: Producers, styles: &'static [Style], each: u16) {
    explore(preemptions, move || {
        let queue = SoftQueue::new();
        let start = |(index, &style): (u16, &Style)| {
            let numbers = index * each..(index + 1) * each;
            spawn(&queue, move |queue| {
                numbers.for_each(|number| queue.send(style, number))
            })
        };
        let threads = Vec::from_iter((0..).zip(styles).map(start));
        let total = styles.len() as u16 * each;
        let mut served = Vec::from_iter(queue.serve(producers).take(total.into()));
        served.sort_unstable();
        assert_eq!(served, Vec::from_iter(0..total));
        threads
            .into_iter()
            .for_each(|thread| thread.join().unwrap());
        if !styles.contains(&Style::Plain) {
            let (interrupts, sleeps) = (queue.interrupts.get(), queue.sleeps.get());
            assert!(
                interrupts <= sleeps,
                "{interrupts} interrupts for {sleeps} sleeps"
            );
        }
    });
}

#[test]
fn a_quiet_producer_wakes_the_thread_on_every_lap() {
    all_are_served(3, Producers::Quiet, &[Style::Quiet], 3);
}

#[test]
fn two_quiet_producers_interrupt_at_most_once_for_each_sleep() {
    all_are_served(2, Producers::Quiet, &[Style::Quiet, Style::Quiet], 1);
}

#[test]
fn a_plain_producer_wakes_the_thread() {
    all_are_served(3, Producers::Any, &[Style::Plain], 2);
}

#[test]
fn a_doorbell_that_overtakes_its_header_keeps_the_thread_awake() {
    explore(3, || {
        let queue = SoftQueue::new();
        spawn(&queue, |queue| {
            let (id, packet) = (
                PacketId(queue.ring.write_index().add(1, Relaxed)),
                numbered(7),
            );
            // SAFETY: the slot is reserved, and was never used.
            unsafe { queue.ring.write_body(id, &packet) };
            signal::store(queue, id.0 as i64, Release);
            (queue.ring.first_word(id)).store(packet.first_word(), Release);
        });
        assert_eq!(queue.serve(Producers::Any).next(), Some(7));
    });
}

#[test]
fn quiet_and_plain_producers_share_a_queue() {
    all_are_served(2, Producers::Any, &[Style::Quiet, Style::Plain], 1);
}

#[test]
fn a_stop_at_any_moment_ends_an_idle_thread() {
    for producers in [Producers::Quiet, Producers::Any] {
        explore(4, move || {
            let queue = SoftQueue::new();
            spawn(&queue, wake::stop);
            assert_eq!(queue.serve(producers).count(), 0);
        });
    }
}

#[test]
fn a_producer_cannot_overwrite_a_stop() {
    for (producers, style) in [
        (Producers::Quiet, Style::Quiet),
        (Producers::Any, Style::Plain),
    ] {
        explore(2, move || {
            let queue = SoftQueue::new();
            spawn(&queue, wake::stop);
            spawn(&queue, move |queue| queue.send(style, 7));
            assert!(matches!(
                Vec::from_iter(queue.serve(producers))[..],
                [] | [7]
            ));
        });
    }
}

#[test]
fn a_thread_that_stops_sees_what_came_before_the_stop() {
    explore(3, || {
        let state = Rc::new((SoftQueue::new(), loom::cell::Cell::new(0)));
        spawn(&state, |(queue, reason)| {
            reason.set(7);
            wake::stop(&**queue);
        });
        assert_eq!(state.0.serve(Producers::Quiet).count(), 0);
        assert_eq!(state.1.get(), 7);
    });
}
