//! Words, rings and teams made of loom's types.
//!
//! Nothing here locks or parks: that would order memory for the protocol, and hide its faults.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release};

use aqlrt_abi::protocol::ring::{Consumer, Ring};
use aqlrt_abi::protocol::{Team, Word};
use aqlrt_abi::{AgentDispatch, Header, Packet, PacketId, RawPacket};
use loom::cell::UnsafeCell;
use loom::sync::atomic::{AtomicU32, AtomicU64};
use loom::thread::{self, JoinHandle};

/// How many pauses in a row, with no write between them, show that a schedule is starving someone.
const IDLE_PAUSES: u32 = 3;

thread_local! {
    /// Loom runs all of a model's threads on one real thread, so they share this.
    static PAUSES_SINCE_WRITE: Cell<u32> = const { Cell::new(0) };
}

/// Lets other threads run.
///
/// Loom would try ever longer schedules in which two waiters take turns and the thread that they
/// wait for never runs. Such a schedule is finished fairly instead; a true hang still fails.
pub fn pause() {
    PAUSES_SINCE_WRITE.set(PAUSES_SINCE_WRITE.get() + 1);
    if PAUSES_SINCE_WRITE.get() > IDLE_PAUSES {
        loom::skip_branch();
    }
    thread::yield_now();
}

fn wrote<T>(result: T) -> T {
    PAUSES_SINCE_WRITE.set(0);
    result
}

/// Runs `test` under every schedule with at most this many preemptions.
pub fn explore(preemptions: usize, test: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.check(move || {
        PAUSES_SINCE_WRITE.set(0);
        test();
    });
}

/// Runs `work` on a new thread that shares `state`.
pub fn spawn<S: 'static, T: 'static>(
    state: &Rc<S>,
    work: impl FnOnce(&S) -> T + 'static,
) -> JoinHandle<T> {
    let state = Rc::clone(state);
    thread::spawn(move || work(&state))
}

/// Polls until `look` finds something.
pub fn spin<T>(mut look: impl FnMut() -> Option<T>) -> T {
    loop {
        match look() {
            Some(found) => return found,
            None => pause(),
        }
    }
}

/// A packet that carries `number` both in the word that publishes it and in its body.
pub fn numbered(number: u16) -> RawPacket {
    AgentDispatch::new(number, [number.into(); 4]).to_raw()
}

/// The number of a packet, which must be whole.
pub fn number_of(packet: RawPacket) -> u16 {
    let number = (packet.first_word() >> 16) as u16;
    assert_eq!(
        packet,
        numbered(number),
        "the header and the body are of different packets"
    );
    number
}

macro_rules! words {
    ($($name:ident($atomic:ty): $int:ty),*) => {$(
        #[derive(Default)]
        pub struct $name(pub $atomic);

        impl Word<$int> for &$name {
            fn load(&self, order: Ordering) -> $int {
                self.0.load(order)
            }
            fn store(&self, value: $int, order: Ordering) {
                self.0.store(value, order);
                wrote(());
            }
            fn swap(&self, value: $int, order: Ordering) -> $int {
                wrote(self.0.swap(value, order))
            }
            fn add(&self, value: $int, order: Ordering) -> $int {
                wrote(self.0.fetch_add(value, order))
            }
            fn cas(&self, expected: $int, new: $int, order: Ordering) -> $int {
                let failure = if matches!(order, Relaxed | Release) { Relaxed } else { Acquire };
                let found = self.0.compare_exchange(expected, new, order, failure);
                found.map_or_else(|other| other, wrote)
            }
        }
    )*};
}

words!(Word32(AtomicU32): u32, Word64(AtomicU64): u64);

struct Slot {
    first_word: Word32,
    body: UnsafeCell<RawPacket>,
}

pub struct ModelRing {
    slots: Vec<Slot>,
    write_index: Word64,
    read_index: Word64,
}

impl ModelRing {
    pub fn new(size: u32) -> Self {
        let free = |_| Slot {
            first_word: Word32(AtomicU32::new(Header::INVALID.bits().into())),
            body: UnsafeCell::new(RawPacket::INVALID),
        };
        Self {
            slots: (0..size).map(free).collect(),
            write_index: Word64::default(),
            read_index: Word64::default(),
        }
    }

    fn slot(&self, id: PacketId) -> &Slot {
        &self.slots[id.slot(self.size()) as usize]
    }

    /// Waits for the next packet and takes it.
    pub fn take(&self, consumer: &mut Consumer) -> RawPacket {
        // SAFETY: each test has one consumer.
        spin(|| unsafe { consumer.take(self) }).1
    }

    /// Takes the ring's first `count` packets, and returns their numbers.
    pub fn drain(&self, count: usize) -> Vec<u16> {
        let mut consumer = Consumer::default();
        (0..count)
            .map(|_| number_of(self.take(&mut consumer)))
            .collect()
    }

    /// Reads a slot as a packet processor may, once told that it is ready: with no acquire.
    pub fn fetch(&self, id: PacketId) -> RawPacket {
        // SAFETY: loom fails the test if this races.
        let packet = unsafe { self.read_body(id) };
        assert_ne!(
            packet.header(),
            Header::INVALID,
            "{id:?} is announced but not written"
        );
        assert_eq!(
            self.first_word(id).load(Relaxed),
            packet.first_word(),
            "{id:?} is torn"
        );
        packet
    }
}

impl Ring for ModelRing {
    fn size(&self) -> u32 {
        self.slots.len() as u32
    }
    fn write_index(&self) -> impl Word<u64> {
        &self.write_index
    }
    fn read_index(&self) -> impl Word<u64> {
        &self.read_index
    }
    fn first_word(&self, id: PacketId) -> impl Word<u32> {
        &self.slot(id).first_word
    }
    unsafe fn write_body(&self, id: PacketId, packet: &RawPacket) {
        // SAFETY: loom fails the test if this races.
        self.slot(id)
            .body
            .with_mut(|body| unsafe { *body = *packet });
    }
    unsafe fn read_body(&self, id: PacketId) -> RawPacket {
        // SAFETY: loom fails the test if this races.
        self.slot(id).body.with(|body| unsafe { *body })
    }
}

/// A team of one.
#[derive(Clone, Copy)]
pub struct Solo;

impl Team for Solo {
    fn count(self) -> u32 {
        1
    }
    fn rank(self) -> u32 {
        0
    }
    fn share(self, value: u64) -> u64 {
        value
    }
    fn sync(self) {}
    fn pause(self) {
        pause();
    }
}

/// A wave of two lanes that are scheduled apart, as on an NVIDIA GPU.
#[derive(Default)]
pub struct Pair {
    arrivals: AtomicU32,
    shared: Cell<u64>,
}

impl Pair {
    pub fn lane(&self, rank: u32) -> Lane<'_> {
        Lane { pair: self, rank }
    }

    fn meet(&self, arrive: Ordering, leave: Ordering) {
        let both = (wrote(self.arrivals.fetch_add(1, arrive)) | 1) + 1;
        spin(|| (self.arrivals.load(leave) >= both).then_some(()));
    }
}

#[derive(Clone, Copy)]
pub struct Lane<'p> {
    pair: &'p Pair,
    rank: u32,
}

impl Team for Lane<'_> {
    fn count(self) -> u32 {
        2
    }
    fn rank(self) -> u32 {
        self.rank
    }
    /// A shuffle goes through registers, and orders no memory.
    fn share(self, value: u64) -> u64 {
        if self.rank == 0 {
            self.pair.shared.set(value);
        }
        self.pair.meet(Relaxed, Relaxed);
        self.pair.shared.get()
    }
    fn sync(self) {
        self.pair.meet(AcqRel, Acquire);
    }
    fn pause(self) {
        pause();
    }
}
