//! Arbitrary packets for the service thread, from a test that plays the GPU.

use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Acquire;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use aqlrt_abi::protocol::ring::enqueue_on_credit;
use aqlrt_abi::protocol::wake::Producers;
use aqlrt_abi::typed::HostFn;
use aqlrt_abi::typed::codec::{Borrowed, Changed, Filled, Loaned, Value};
use aqlrt_abi::wire::{CallOp, CallPacket, MarkerId, PORT_WORDS, Port, Reply, TreeId};
use aqlrt_abi::{Address, Packet, PacketId, PacketType, RawPacket};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};

use super::ports::Ports;
use super::server::Server;
use super::{Doorbell, ServiceThread};
use crate::backend::GpuId;
use crate::backend::aql::{ProducerCount, RingMemory};
use crate::deadline::Deadline;
use crate::faults::Faults;
use crate::util::lock;
use crate::{Backend, Runtime};

const PORTS: u32 = 4;
const PATIENCE: Duration = Duration::from_secs(60);
/// A port, as words: its reply, padding, and then its contents.
const PORT_SPAN: usize = size_of::<Port>() / size_of::<u64>();
const CONTENTS: usize = PORT_SPAN - PORT_WORDS;
const GUARD: u64 = 0xa5a5_a5a5_a5a5_a5a5;

macro_rules! functions {
    ($($name:ident: $params:ty => $result:ty;)*) => {
        $(
            struct $name;
            // SAFETY: no kernel calls it, and its id is its own.
            unsafe impl HostFn for $name {
                const NAME: &'static str = stringify!($name);
                const ID: MarkerId = MarkerId::of(Self::NAME.as_bytes());
                type Params = $params;
                type Return = $result;
            }
        )*
        const FUNCTIONS: &[MarkerId] = &[$($name::ID),*];
    };
}

functions! {
    Invert: Value<u64> => Value<u64>;
    Widen: Value<u64> => Value<[u64; 32]>;
    Fussy: Value<u64> => Value<u64>;
    Lend: Value<u64> => Loaned<u32>;
    Count: Borrowed<[u64]> => Value<usize>;
    Edit: (Borrowed<str>, Changed<[u16]>, Filled<str>) => Value<bool>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Outcome {
    Done,
    Failed,
    /// No one launch can be blamed, so all are stopped.
    Fault,
}

/// A service thread, and the GPU's side of its ring and ports.
struct Rig {
    thread: Option<ServiceThread>,
    ring: RingMemory,
    doorbell: Arc<Doorbell>,
    ports: Arc<Ports>,
    faults: Arc<Faults>,
    rt: Runtime,
}

impl Rig {
    fn new() -> Self {
        let rt = Runtime::builder().backend(Backend::Emu).build().unwrap();
        let lent = rt.shared_buffer(&[7u32; 4]).unwrap();
        rt.serve_quick::<Invert>(|value| !value);
        rt.serve::<Widen>(|value| [value; 32]);
        rt.serve_batch::<Fussy>(|all| all.into_iter().filter(|it| it % 64 != 0).collect());
        rt.serve::<Lend>(move |_| lent.lend(..).unwrap());
        rt.serve_batch_quick::<Count>(|all| all.iter().map(|it| it.len()).collect());
        rt.serve::<Edit>(|(text, values, out)| {
            values.reverse();
            out.push_str("déjà vu");
            text.is_empty()
        });

        let (platform, gpu, faults) = (&rt.core.platform, GpuId(0), Arc::default());
        let doorbell = Doorbell::new(platform, gpu).unwrap();
        let (many, bell) = (ProducerCount::Many, doorbell.handle());
        let ring = RingMemory::new(&**platform, gpu, PORTS, many, 0, bell).unwrap();
        let ports = Arc::new(Ports::new(platform, gpu, PORTS, &Arc::default(), &faults).unwrap());
        // SAFETY: the ring is new, and is dropped after the thread.
        let thread = unsafe {
            let mut server = Server::new(&ports, ring.ring(), &rt.core.services);
            let serve = move |id, packet| server.serve(id, packet);
            let name = "fuzzed".to_owned();
            ServiceThread::start(name, ring.ring(), &doorbell, Producers::Quiet, serve, drop)
        };
        let rig = Self {
            thread: Some(thread.unwrap()),
            ring,
            doorbell,
            ports,
            faults,
            rt,
        };
        (0..PORTS).for_each(|port| rig.write(port, 1, &[GUARD; PORT_SPAN - 1]));
        rig
    }

    fn word(&self, port: u32, index: usize) -> *mut u64 {
        (self.ports.address().0 as *mut u64).wrapping_add(port as usize * PORT_SPAN + index)
    }

    fn write(&self, port: u32, first: usize, words: &[u64]) {
        assert!(port < PORTS && first + words.len() <= PORT_SPAN);
        // SAFETY: they are within the port, which has no exchange in flight.
        unsafe { (self.word(port, first)).copy_from(words.as_ptr(), words.len()) };
    }

    fn read(&self, port: u32) -> Vec<u64> {
        // SAFETY: it is a whole port, which has no exchange in flight.
        unsafe { std::slice::from_raw_parts(self.word(port, 0), PORT_SPAN) }.to_vec()
    }

    fn send(&self, packet: &RawPacket) -> PacketId {
        // SAFETY: the ring is live, and no test has more packets in flight than it has slots.
        unsafe { enqueue_on_credit(&self.ring.ring(), packet, |id| self.doorbell.ring(id)) }
    }

    fn reply(&self, port: u32) -> Reply {
        // SAFETY: callers name a real port, and the host stores this word atomically.
        Reply(unsafe { AtomicU64::from_ptr(self.word(port, 0)) }.load(Acquire))
    }

    /// Sends `packet`, waits for the outcome, and checks that only its own port was written.
    fn exchange(&self, packet: &RawPacket) -> Outcome {
        let (port, tree) = CallPacket::sender(&bytemuck::cast(*packet));
        let before = Vec::from_iter((0..PORTS).map(|port| self.read(port)));
        let (mark, deadline) = (self.faults.mark(), Deadline::after(PATIENCE));
        let id = self.send(packet);
        let outcome = loop {
            match (port < PORTS).then(|| self.reply(port)) {
                Some(reply) if reply == Reply::done(id) => break Outcome::Done,
                Some(reply) if reply == Reply::failed(id) => break Outcome::Failed,
                _ if self.faults.since(mark).is_some() => break Outcome::Fault,
                _ => assert!(!deadline.has_passed(), "no reply to {packet:x?}"),
            }
            thread::yield_now();
        };
        let is_dispatch = packet.header().packet_type() == Some(PacketType::AgentDispatch);
        match outcome {
            Outcome::Fault => assert!(port >= PORTS || tree != TreeId::NONE || !is_dispatch),
            // Or its wave would end, and no launch would hear why.
            Outcome::Failed => assert_eq!(tree, TreeId::NONE),
            Outcome::Done => {}
        }
        for (index, before) in (0..).zip(before) {
            let kept = match outcome {
                Outcome::Done if index == port => 1..CONTENTS,
                Outcome::Failed if index == port => 1..PORT_SPAN,
                _ => 0..PORT_SPAN,
            };
            assert!(
                self.read(index)[kept.clone()] == before[kept],
                "port {index}"
            );
        }
        outcome
    }

    fn assert_serves(&self, port: u32) {
        // A call may have been left half sent, and takes the next arguments as its own.
        self.exchange(&packet(CallOp::Call, Invert::ID, port, 1, 0));
        self.write(port, CONTENTS, &[1, 2, 3]);
        let call = packet(CallOp::Call, Invert::ID, port, 3, 3);
        assert_eq!(self.exchange(&call), Outcome::Done);
        assert_eq!(self.read(port)[CONTENTS..][..3], [!1, !2, !3]);
    }
}

fn packet(op: CallOp, marker: MarkerId, port: u32, lanes: u32, words: u64) -> RawPacket {
    let call = CallPacket {
        op,
        marker,
        tree: TreeId::NONE,
        port,
        lanes: lanes as u8,
        words: words as u32,
    };
    call.encode(Address::NULL).to_raw()
}

/// Whether a slot that holds it is handed to the consumer.
fn is_published(packet: &RawPacket) -> bool {
    packet.header().packet_type() != Some(PacketType::Invalid)
}

fn check<S: Strategy>(cases: u32, inputs: S, test: impl Fn(S::Value)) {
    let mut runner = TestRunner::new(ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        // Each try at shrinking a hang would wait out the deadline.
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    });
    let passes = |input| {
        test(input);
        Ok(())
    };
    runner.run(&inputs, passes).unwrap();
}

/// Mostly numbers that could be lengths, counts or tickets.
fn any_word() -> impl Strategy<Value = u64> {
    let edges = select(&[63, 64, 65, 511, 512, 513, 1 << 32, 1 << 63, u64::MAX][..]);
    prop_oneof![4 => 0..9u64, 1 => edges, 1 => any::<u64>()]
}

/// The exchanges of one call, as a wave would make them.
fn exchanges(op: CallOp, function: MarkerId, lanes: u32) -> Vec<(CallOp, MarkerId, u64)> {
    let (row, full) = (u64::from(lanes), PORT_WORDS as u64);
    match op {
        CallOp::Call | CallOp::Start | CallOp::Post => {
            let rows = if function == Edit::ID { 3 } else { 1 };
            vec![(op, function, rows * row)]
        }
        CallOp::Part | CallOp::Bulk => vec![(op, Count::ID, full), (CallOp::Call, Count::ID, row)],
        CallOp::Results => vec![(CallOp::Call, Widen::ID, row), (op, Widen::ID, full)],
        CallOp::Collect | CallOp::Forget => {
            vec![(CallOp::Start, function, row), (op, function, row)]
        }
        CallOp::GiveBack => vec![(CallOp::Call, Lend::ID, row), (op, Lend::ID, row)],
    }
}

#[test]
fn random_packets_are_refused_and_the_thread_goes_on() {
    let rig = Rig::new();
    let packets = (any::<[u64; 8]>(), any::<bool>(), 0..PORTS);
    check(1000, packets, |(words, is_addressed, port)| {
        let mut random = RawPacket(words);
        if is_addressed {
            (random.0[3], random.0[4]) = (0, words[4] << 32 | u64::from(port));
        }
        if is_published(&random) {
            assert_ne!(rig.exchange(&random), Outcome::Done);
        }
        rig.assert_serves(port);
    });
}

#[test]
fn damaged_calls_of_every_kind_are_answered_within_their_port() {
    use CallOp::*;
    const OPS: &[CallOp] = &[
        Part, Call, Results, Start, Post, Collect, GiveBack, Forget, Bulk,
    ];
    let (rig, seen) = (Rig::new(), RefCell::new(HashSet::new()));
    // Which 16 bits of the packet to overwrite, and with what.
    let damage = proptest::option::weighted(0.3, (0..20usize, any_word()));
    let lanes = select(&[1, 1, 2, 31, 64][..]);
    let call = (select(OPS), select(FUNCTIONS), 0..PORTS, lanes);
    let calls = vec((call, vec(any_word(), 0..6), vec(damage, 2)), 1..8);
    check(600, calls, |calls| {
        for ((op, function, port, lanes), contents, damage) in calls {
            rig.write(port, CONTENTS, &[0; PORT_WORDS]);
            rig.write(port, CONTENTS, &contents);
            if op == Part {
                rig.write(port, CONTENTS, &[size_of::<[u64; PORT_WORDS]>() as u64]);
            }
            for ((op, function, words), damage) in exchanges(op, function, lanes).iter().zip(damage)
            {
                if *op == GiveBack {
                    let loans = &rig.read(port)[CONTENTS + 2 * lanes as usize..];
                    rig.write(port, CONTENTS, loans);
                }
                let mut sent = packet(*op, *function, port, lanes, *words);
                if let Some((at, value)) = damage {
                    bytemuck::cast_slice_mut(&mut sent.0)[at] = value as u16;
                }
                if is_published(&sent) {
                    let outcome = rig.exchange(&sent);
                    seen.borrow_mut().insert((*op as u16, outcome));
                }
            }
        }
        (0..PORTS).for_each(|port| rig.assert_serves(port));
    });
    for op in OPS {
        for outcome in [Outcome::Done, Outcome::Failed, Outcome::Fault] {
            let was_seen = seen.borrow().contains(&(*op as u16, outcome));
            assert!(was_seen, "no {op:?} ended as {outcome:?}");
        }
    }
}

#[test]
fn a_packet_that_names_a_busy_port_is_a_fault_and_its_holder_is_still_answered() {
    let rig = Rig::new();
    let (release, held) = mpsc::channel::<u64>();
    let held = Mutex::new(held);
    (rig.rt).serve::<Fussy>(move |_| lock(&held).recv_timeout(PATIENCE).unwrap());
    let (mark, deadline) = (rig.faults.mark(), Deadline::after(PATIENCE));
    let wait_until = |is_so: &dyn Fn() -> bool| {
        while !is_so() {
            assert!(!deadline.has_passed());
            thread::yield_now();
        }
    };
    let holder = rig.send(&packet(CallOp::Call, Fussy::ID, 2, 1, 1));
    let intruder = rig.send(&packet(CallOp::Call, Invert::ID, 2, 1, 1));
    wait_until(&|| rig.faults.since(mark).is_some() || rig.reply(2).answers(intruder));
    let fault = rig.faults.since(mark).expect("the intruder was served");
    assert!(fault.to_string().contains("port 2"), "{fault}");
    release.send(9).unwrap();
    wait_until(&|| rig.reply(2) == Reply::done(holder));
    assert_eq!(rig.read(2)[CONTENTS], 9);
}

impl Rig {
    /// Sends a quick call on port 2, and runs `meanwhile` while its handler is stuck. By the time this
    /// returns, the thread has finished with the call.
    fn amid_a_quick_call(&self, meanwhile: impl FnOnce(PacketId)) -> PacketId {
        let ((entered, is_in), (release, held)) = (mpsc::channel(), mpsc::channel::<u64>());
        let held = Mutex::new(held);
        self.rt.serve_quick::<Fussy>(move |_| {
            entered.send(()).unwrap();
            lock(&held).recv_timeout(PATIENCE).unwrap_or_default()
        });
        let id = self.send(&packet(CallOp::Call, Fussy::ID, 2, 1, 1));
        is_in.recv_timeout(PATIENCE).unwrap();
        meanwhile(id);
        release.send(9).unwrap();
        // Packets are served in order, and one that names no port is reported even after a close.
        let (mark, deadline) = (self.faults.mark(), Deadline::after(PATIENCE));
        self.send(&packet(CallOp::Call, Invert::ID, PORTS, 1, 1));
        while self.faults.since(mark).is_none() {
            assert!(!deadline.has_passed());
            thread::yield_now();
        }
        id
    }
}

#[test]
fn a_quick_call_that_another_thread_has_failed_gets_no_second_reply() {
    let rig = Rig::new();
    let id = rig.amid_a_quick_call(|id| {
        let exchange = rig.ports.quick.steal().unwrap();
        assert_eq!((exchange.id, exchange.port), (id, 2));
        let mut port = rig.ports.open(2).unwrap();
        port.fail(exchange, &super::dropped());
    });
    assert_eq!(rig.reply(2), Reply::failed(id));
    assert_eq!(rig.read(2)[CONTENTS], GUARD);
}

#[test]
fn a_port_that_is_closed_amid_a_quick_call_is_closed_once_the_thread_has_gone() {
    let mut rig = Rig::new();
    rig.amid_a_quick_call(|_| rig.ports.close());
    rig.thread = None;
    assert_eq!(rig.reply(2), Reply::CLOSED);
}
