//! Writes to a signal that is nobody's soft queue: updates, wake-ups and hardware doorbells.

use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use aqlrt_abi::SignalKind;
use aqlrt_abi::protocol::Word;
use aqlrt_abi::protocol::signal::{self, Event, Signal, Update};
use loom::cell::Cell;
use loom::sync::atomic::fence;

use crate::model::{Word32, Word64, explore, spawn, spin};

const EVENT_ID: u32 = 300;

struct ModelSignal {
    kind: SignalKind,
    value: Word64,
    doorbell: Word64,
    mailbox: Word64,
    /// An interrupt is no memory access, so it orders nothing by itself.
    interrupts: Word32,
    /// The signal's own copy of its event's id, which goes when the signal does.
    event_id: Cell<u32>,
    /// What the signal's writer hands over.
    payload: Cell<u32>,
}

impl ModelSignal {
    fn new(kind: SignalKind) -> Rc<Self> {
        Rc::new(Self {
            kind,
            value: Word64::default(),
            doorbell: Word64::default(),
            mailbox: Word64::default(),
            interrupts: Word32::default(),
            event_id: Cell::new(EVENT_ID),
            payload: Cell::new(0),
        })
    }
}

impl Signal for ModelSignal {
    fn kind(&self) -> SignalKind {
        self.kind
    }
    fn value(&self) -> impl Word<u64> {
        &self.value
    }
    fn hardware_doorbell(&self) -> impl Word<u64> {
        &self.doorbell
    }
    fn event(&self) -> Option<impl Event> {
        Some(ModelEvent(self, self.event_id.get()))
    }
}

struct ModelEvent<'s>(&'s ModelSignal, u32);

impl Event for ModelEvent<'_> {
    fn id(&self) -> u32 {
        self.1
    }
    fn mailbox(&self) -> impl Word<u64> {
        &self.0.mailbox
    }
    fn release_fence(&self) {
        fence(Release);
    }
    fn send_interrupt(&self) {
        (&self.0.interrupts).add(1, Relaxed);
    }
}

fn until_set(word: &Word64) {
    spin(|| (word.load(Acquire) != 0).then_some(()));
}

#[test]
fn racing_bitwise_updates_all_land_and_all_interrupt() {
    explore(3, || {
        let shared = ModelSignal::new(SignalKind::USER);
        shared.value().store(0b1100, Relaxed);
        let updates = [
            Update::Or(0b0001),
            Update::And(!0b0100),
            Update::Xor(0b1010),
        ];
        let update = |it| spawn(&shared, move |shared| signal::update(shared, it, Relaxed));
        for thread in updates.map(update) {
            thread.join().unwrap();
        }
        assert_eq!(shared.value().load(Relaxed), 0b0011);
        assert_eq!((&shared.interrupts).load(Relaxed), 3);
    });
}

#[test]
fn a_waiter_may_destroy_a_signal_as_soon_as_it_sees_the_write() {
    let writes: [fn(&ModelSignal); 2] = [
        |shared| signal::store(shared, 1, Release),
        |shared| _ = signal::update(shared, Update::Add(1), Release),
    ];
    for write in writes {
        explore(3, move || {
            let shared = ModelSignal::new(SignalKind::USER);
            let writer = spawn(&shared, write);
            until_set(&shared.value);
            shared.event_id.set(0);
            writer.join().unwrap();
            assert_eq!((&shared.mailbox).load(Relaxed), EVENT_ID.into());
        });
    }
}

/// The driver reads every mailbox on anyone's interrupt.
#[test]
fn whoever_finds_the_mailbox_filled_sees_even_a_relaxed_write() {
    explore(3, || {
        let shared = ModelSignal::new(SignalKind::USER);
        spawn(&shared, |shared| signal::store(shared, 1, Relaxed));
        until_set(&shared.mailbox);
        assert_eq!(shared.value().load(Relaxed), 1);
    });
}

#[test]
fn even_a_relaxed_store_to_a_hardware_doorbell_releases() {
    explore(3, || {
        let shared = ModelSignal::new(SignalKind::DOORBELL);
        spawn(&shared, |shared| {
            shared.payload.set(7);
            signal::store(shared, 1, Relaxed);
        });
        until_set(&shared.doorbell);
        assert_eq!(shared.payload.get(), 7);
    });
}

#[test]
fn an_interrupt_never_overtakes_its_mailbox() {
    explore(3, || {
        let shared = ModelSignal::new(SignalKind::USER);
        spawn(&shared, |shared| signal::store(shared, 1, Relaxed));
        spin(|| ((&shared.interrupts).load(Acquire) != 0).then_some(()));
        assert_eq!((&shared.mailbox).load(Relaxed), EVENT_ID.into());
    });
}
