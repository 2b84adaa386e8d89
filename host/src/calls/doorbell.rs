//! How the thread that drains a soft queue polls, sleeps and stops.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{self, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use aqlrt_abi::protocol::Word;
use aqlrt_abi::protocol::ring::Consumer;
use aqlrt_abi::protocol::signal::Update;
use aqlrt_abi::protocol::wake::{self, ASLEEP, AWAKE, Producers, Service};
use aqlrt_abi::{Condition, PacketId, RawPacket, SignalHandle};

use crate::Result;
use crate::backend::aql::{HostRing, Signal, Wakes};
use crate::backend::{GpuId, Patience, Platform};
use crate::error::error;

/// The longest sleep, in case an interrupt is lost or a producer never rings.
const BACKSTOP: Duration = Duration::from_millis(500);
/// The longest sleep where no GPU can wake the thread.
const LONGEST_NAP: Duration = Duration::from_millis(10);
/// Reading the clock costs more than a look at the ring.
const LOOKS_PER_READING: u32 = 32;

/// What wakes the thread.
pub(crate) struct Doorbell {
    /// `None` where GPUs cannot interrupt the host; `value` then stands in for it.
    signal: Option<Arc<dyn Signal>>,
    value: AtomicI64,
    /// A kernel has been launched since the thread last looked.
    expecting: AtomicBool,
    stop: AtomicU32,
    patience: Patience,
    numa_node: Option<u32>,
}

impl Doorbell {
    /// For a thread that will run near `gpu`.
    pub(crate) fn new(platform: &Arc<dyn Platform>, gpu: GpuId) -> Result<Arc<Self>> {
        let aql = Arc::clone(platform).aql();
        Ok(Arc::new(Self {
            signal: aql.map(|aql| aql.signal(AWAKE, Wakes::Host)).transpose()?,
            value: AtomicI64::new(AWAKE),
            expecting: AtomicBool::new(false),
            stop: AtomicU32::new(0),
            patience: platform.patience(),
            numa_node: platform.gpus()[gpu.index()].numa_node,
        }))
    }

    /// Null if there is no signal.
    pub(crate) fn handle(&self) -> SignalHandle {
        (self.signal.as_ref()).map_or(SignalHandle::NULL, |it| it.handle())
    }

    /// Rings as a plain producer on the host.
    pub(crate) fn ring(&self, last: PacketId) {
        self.signal.iter().for_each(|it| it.store(last.0 as i64));
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.stop.load(Acquire) != 0
    }
}

/// The doorbell, and for how long the thread has found no packet.
struct Waiter<'a> {
    doorbell: &'a Doorbell,
    idle_since: Cell<Option<Instant>>,
    /// The last back-off ended the polling.
    tired: Cell<bool>,
    /// Runs before each sleep or nap.
    on_idle: &'a dyn Fn(),
}

impl<'a> Waiter<'a> {
    fn new(doorbell: &'a Doorbell, on_idle: &'a dyn Fn()) -> Self {
        Self {
            doorbell,
            idle_since: Cell::new(None),
            tired: Cell::new(false),
            on_idle,
        }
    }

    fn idle_for(&self) -> Duration {
        let since = self.idle_since.get().unwrap_or_else(Instant::now);
        self.idle_since.set(Some(since));
        since.elapsed()
    }

    /// Sleeps for a small part of the time that it has been idle.
    fn nap(&self) {
        thread::park_timeout((self.idle_for() / 8).min(LONGEST_NAP));
    }
}

impl Service for Waiter<'_> {
    fn swap_doorbell(&self, value: i64, order: Ordering) -> i64 {
        self.tired.set(false);
        match &self.doorbell.signal {
            Some(signal) => signal.update(Update::Exchange(value)),
            None => self.doorbell.value.swap(value, order),
        }
    }

    #[inline]
    fn stop_flag(&self) -> impl Word<u32> {
        &self.doorbell.stop
    }

    fn fence(&self, order: Ordering) {
        std::sync::atomic::fence(order);
    }

    fn block(&self) {
        match &self.doorbell.signal {
            Some(signal) => _ = signal.wait(Condition::NotEqual, ASLEEP, BACKSTOP),
            None => self.nap(),
        }
        // Relaxed: it is only a hint.
        if self.doorbell.expecting.swap(false, Relaxed) {
            self.idle_since.set(None);
        }
    }

    fn back_off(&self, misses: u32) -> bool {
        let Patience { poll_for, yields } = self.doorbell.patience;
        // It was told to sleep and did not: a producer has reserved a slot and is slow to fill it.
        if self.tired.get() {
            self.nap();
        } else if yields {
            thread::yield_now();
        } else if !misses.is_multiple_of(LOOKS_PER_READING) && misses != u32::MAX {
            std::hint::spin_loop();
            return false;
        }
        self.tired.set(self.idle_for() >= poll_for);
        if self.tired.get() {
            (self.on_idle)();
        }
        self.tired.get()
    }
}

/// The thread that drains a soft queue. Dropping it stops the thread and waits for it.
pub(crate) struct ServiceThread {
    doorbell: Arc<Doorbell>,
    thread: Option<JoinHandle<()>>,
}

impl ServiceThread {
    /// Starts a thread that gives each packet of `ring` to `serve`. Whenever it has waited a while
    /// for one, and at least every [`BACKSTOP`], it gives that packet's id to `on_idle`.
    ///
    /// # Safety
    /// The ring is new, has no other consumer, and lasts as long as `serve`.
    pub(crate) unsafe fn start(
        name: String,
        ring: HostRing,
        doorbell: &Arc<Doorbell>,
        producers: Producers,
        mut serve: impl FnMut(PacketId, RawPacket) + Send + 'static,
        on_idle: impl Fn(PacketId) + Send + 'static,
    ) -> Result<Self> {
        let theirs = Arc::clone(doorbell);
        let drain = move || {
            if let Some(node) = theirs.numa_node {
                crate::numa::move_to(node);
            }
            let mut consumer = Consumer::default();
            let mut next = || {
                let awaited = consumer.next_id();
                let on_idle = || on_idle(awaited);
                let waiter = Waiter::new(&theirs, &on_idle);
                // SAFETY: the caller's promise.
                unsafe { wake::next_packet(&mut consumer, &ring, &waiter, producers) }
            };
            while let Some((id, packet)) = next() {
                serve(id, packet);
            }
        };
        let thread = thread::Builder::new().name(name).spawn(drain);
        let failed = |cause| error!(System, "cannot start a service thread: {cause}");
        Ok(Self {
            doorbell: Arc::clone(doorbell),
            thread: Some(thread.map_err(failed)?),
        })
    }

    fn unpark(&self) {
        self.thread.iter().for_each(|it| it.thread().unpark());
    }

    /// Has a thread that no GPU can wake poll again, since packets are likely.
    pub(crate) fn expect_packets(&self) {
        if self.doorbell.signal.is_none() {
            self.doorbell.expecting.store(true, Relaxed);
            self.unpark();
        }
    }

    /// Tells the thread to stop, without waiting for it.
    pub(crate) fn stop(&self) {
        wake::stop(&Waiter::new(&self.doorbell, &|| ()));
        self.unpark();
    }
}

impl Drop for ServiceThread {
    fn drop(&mut self) {
        self.stop();
        // A quick handler may drop the runtime, and its thread cannot wait for itself.
        let other = |it: &JoinHandle<()>| it.thread().id() != thread::current().id();
        if let Some(thread) = self.thread.take().filter(other) {
            let _ = thread.join();
        }
    }
}
