//! The packet processor.

use std::mem::offset_of;
use std::sync::atomic::Ordering::Acquire;
use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;

use aqlrt_abi::{Address, AmdQueue, AmdSignal, BarrierAnd, BarrierOr, BarrierValue, Condition};
use aqlrt_abi::{Packet, RawPacket, SignalHandle};
use aqlrt_emu::{Attributes, Config, EventId, Image, SlotRelease};
use bytemuck::Zeroable;

use crate::rig::{Buffer, GPU, Launch, PEER, Rig, Signal, wait_until};
use crate::tools::Build;

pub static OBJECT: LazyLock<Vec<u8>> =
    LazyLock::new(|| Build::WAVE32.compile(include_str!("kernels/queues.c")));

pub fn start(config: Config) -> (Rig, Image) {
    let rig = Rig::with(config);
    let image = rig.load(&OBJECT);
    (rig, image)
}

fn after_all(mut launch: Launch) -> Launch {
    launch.packet.header = launch.packet.header.with_barrier(true);
    launch
}

/// A launch that runs until word 0 of `gate` is set, and counts itself in word 1.
fn hold(rig: &Rig, image: &Image, gate: &Buffer<u64>) -> Launch {
    rig.launch(image, "hold", (1, 1), &[gate.address(), gate.address() + 8])
}

fn completing(packet: impl Packet, signal: &Signal) -> RawPacket {
    let mut raw = packet.to_raw();
    raw.0[7] = signal.address();
    raw
}

fn set(rig: &Rig, signal: &Signal, value: u64) {
    rig.store(signal.word(offset_of!(AmdSignal, value)), value);
}

#[test]
fn three_laps_and_one_packet_run_once_each_in_order() {
    for slot_release in [SlotRelease::AtCompletion, SlotRelease::AtLaunch] {
        // The second start makes the indices wrap.
        for (packets, first) in [(1, 0), (64, 0), (4, u64::MAX - 5)] {
            let (rig, image) = start(Config {
                slot_release: Some(slot_release),
                ..Config::default()
            });
            let mut descriptor = AmdQueue::zeroed();
            (descriptor.read_dispatch_id, descriptor.write_dispatch_id) = (first, first);
            let ring = rig.ring_with(GPU, packets, descriptor);
            let count = 3 * u64::from(packets) + 1;
            let list = rig.shared(&vec![0u64; count as usize + 1]);
            let append = |n| after_all(rig.launch(&image, "append", (1, 1), &[list.address(), n]));
            let launches: Vec<_> = (0..count).map(append).collect();
            launches.iter().for_each(|it| ring.submit(it.packet));
            ring.wait(&launches.last().unwrap().done).unwrap();
            assert_eq!(
                list.read(),
                Vec::from_iter([count].into_iter().chain(0..count))
            );
            assert_eq!(ring.read_index(), first.wrapping_add(count));
            assert!(ring.slots.read().iter().all(|slot| slot.first_word() == 1));
        }
    }
}

#[test]
fn racing_producers_lose_no_packet() {
    let rig = Rig::new();
    let (ring, done) = (rig.ring(GPU, 8), rig.signal(3 * 300));
    let packet = completing(BarrierAnd::new([]), &done);
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| (0..300).for_each(|_| ring.submit(packet)));
        }
    });
    ring.wait(&done).unwrap();
    assert_eq!(ring.read_index(), 900);
}

#[test]
fn a_later_packet_waits_for_an_earlier_one_that_is_still_being_filled() {
    let rig = Rig::new();
    let ring = rig.ring(GPU, 2);
    let [lap, early, late] = [2, 1, 1].map(|value| rig.signal(value));
    let barrier = |signal| completing(BarrierAnd::new([]), signal);
    (0..2).for_each(|_| ring.submit(barrier(&lap)));
    ring.wait(&lap).unwrap();
    let filling = ring.reserve();
    ring.submit(barrier(&late));
    rig.settle();
    assert_eq!([lap.value(), late.value()], [0, 1]);
    // It rings with a lower id than the doorbell has already had.
    ring.publish(filling, barrier(&early));
    ring.ring(filling);
    ring.wait(&late).unwrap();
    assert_eq!([lap.value(), early.value()], [0, 0]);
}

#[test]
fn nothing_runs_before_the_doorbell_rings() {
    let rig = Rig::new();
    let (ring, done) = (rig.ring(GPU, 4), rig.signal(1));
    ring.publish(ring.reserve(), completing(BarrierAnd::new([]), &done));
    rig.settle();
    assert_eq!(done.value(), 1);
    ring.ring(0);
    ring.wait(&done).unwrap();
}

#[test]
fn dispatches_overlap_unless_the_barrier_bit_is_set() {
    for (slot_release, read) in [(SlotRelease::AtCompletion, 0), (SlotRelease::AtLaunch, 2)] {
        let (rig, image) = start(Config {
            slot_release: Some(slot_release),
            ..Config::default()
        });
        let (gate, open) = (rig.shared(&[0, 0]), rig.shared(&[1, 0]));
        let [held, free, last] = [&gate, &open, &open].map(|gate| hold(&rig, &image, gate));
        let (ring, last) = (rig.ring(GPU, 4), after_all(last));
        [&held, &free, &last]
            .iter()
            .for_each(|it| ring.submit(it.packet));
        ring.wait(&free.done).unwrap();
        rig.settle();
        assert_eq!(
            (held.done.value(), last.done.value(), ring.read_index()),
            (1, 1, read)
        );
        rig.store(gate.word(0), 1);
        ring.wait(&last.done).unwrap();
        assert_eq!((held.done.value(), ring.read_index()), (0, 3));
    }
}

#[test]
fn a_barrier_packet_holds_back_later_packets_until_it_is_met() {
    let rig = Rig::new();
    let [a, b] = [1, 1].map(|value| rig.signal(value));
    let both = [a.handle(), SignalHandle::NULL, b.handle()];
    let mut masked = BarrierValue::new(a.handle(), Condition::Equal, 0x20);
    masked.mask = 0xf0;
    // Each barrier, values that do not meet it, and values that do.
    for (barrier, unmet, met) in [
        (BarrierAnd::new(both).to_raw(), [0, 1], [0, 0]),
        (BarrierOr::new(both).to_raw(), [u64::MAX, 1], [1, 0]),
        (masked.to_raw(), [0x30, 0], [0x12f, 0]),
    ] {
        let give = |[first, second]: [u64; 2]| (set(&rig, &a, first), set(&rig, &b, second));
        let (ring, done) = (rig.ring(GPU, 4), rig.signal(2));
        give(unmet);
        ring.submit(completing(barrier, &done));
        ring.submit(completing(BarrierAnd::new([]), &done));
        rig.settle();
        assert_eq!(done.value(), 2);
        give(met);
        ring.wait(&done).unwrap();
    }
}

#[test]
fn a_kernel_launches_on_its_peer_with_a_signal_in_gpu_memory() {
    let (rig, image) = start(Config::default());
    let theirs = rig.machine.load(PEER, &OBJECT).unwrap();
    let (own, peer) = (rig.ring(GPU, 4), rig.ring(PEER, 4));
    let list = rig.shared(&[0u64; 2]);
    let mut child = rig.launch(&theirs, "append", (1, 1), &[list.address(), 42]);
    let hand_made = rig.buffer(&[AmdSignal::new(1)], Attributes::private(PEER, "signal"));
    child.packet.completion_signal = hand_made.handle();
    let packet = rig.shared(&[child.packet]);
    let queue = [
        peer.descriptor.address(),
        peer.slots.address(),
        peer.doorbell.address(),
    ];
    let parent = rig.launch(
        &image,
        "enqueue",
        (1, 1),
        &[&queue[..], &[packet.address()]].concat(),
    );
    own.submit(parent.packet);
    peer.wait(&hand_made).unwrap();
    own.wait(&parent.done).unwrap();
    assert_eq!(list.read(), [1, 42]);
}

#[test]
fn kernels_and_mailboxes_interrupt_the_host() {
    let (sender, events) = mpsc::channel();
    let (rig, image) = start(Config {
        on_interrupt: Some(Arc::new(move |event| sender.send(event).unwrap())),
        ..Config::default()
    });
    let mailbox = rig.shared(&[u64::MAX]);
    let mut signal = AmdSignal::new(1);
    (signal.event_mailbox_ptr, signal.event_id) = (Address(mailbox.address()), 300);
    let (ring, signal) = (rig.ring(GPU, 4), rig.shared(&[signal]));
    let launch = rig.launch(&image, "interrupt", (32, 32), &[0xff12_3456]);
    ring.submit(completing(launch.packet, &signal));
    let next = || events.recv_timeout(Duration::from_secs(60)).unwrap();
    assert_eq!([next(), next()], [EventId(0x12_3456), EventId(300)]);
    assert_eq!((signal.value(), mailbox.read()[0]), (0, 300));
    assert_eq!(rig.machine.counters().interrupts, 2);
}

#[test]
fn a_kernel_sees_its_packet_and_queue_and_a_clock_between_its_timestamps() {
    for slot_release in [SlotRelease::AtCompletion, SlotRelease::AtLaunch] {
        let (rig, image) = start(Config {
            slot_release: Some(slot_release),
            ..Config::default()
        });
        let mut descriptor = AmdQueue::zeroed();
        descriptor.queue_properties = AmdQueue::PROPERTY_PROFILING;
        let (ring, out) = (rig.ring_with(GPU, 4, descriptor), rig.shared(&[0u64; 4]));
        let launch = rig.launch(&image, "describe", (1, 1), &[out.address()]);
        let before = rig.machine.ticks();
        ring.submit(BarrierAnd::new([]));
        ring.submit(launch.packet);
        ring.wait(&launch.done).unwrap();
        let (signal, out) = (launch.done.read()[0], out.read());
        assert!(
            [
                before,
                signal.start_ts,
                out[0],
                signal.end_ts,
                rig.machine.ticks()
            ]
            .is_sorted()
        );
        assert_eq!(
            out[1..],
            [1, ring.descriptor.address(), launch.done.address()]
        );
    }
}

#[test]
fn an_empty_grid_completes_and_runs_nothing() {
    let (rig, image) = start(Config::default());
    rig.run(&image, "append", (0, 64), &[0, 0]);
    assert_eq!(rig.machine.counters().waves, 0);
}

#[test]
fn changed_code_runs_after_a_pm4_invalidation() {
    let (rig, image) = start(Config::default());
    let out = rig.shared(&[0u64]);
    let result = || {
        rig.run(&image, "constant", (1, 1), &[out.address()]);
        out.read()[0]
    };
    assert_eq!(result(), 0x1234_5678);
    let mut words = image.host_copy(image.range().start).unwrap().chunks(4);
    let literal = words
        .position(|it| it == 0x1234_5678u32.to_le_bytes())
        .unwrap();
    // SAFETY: the word lies in the image, and no kernel is running.
    unsafe {
        image
            .memory()
            .as_ptr()
            .cast::<u32>()
            .add(literal)
            .write(777)
    };
    assert_eq!(result(), 0x1234_5678);

    let commands = rig.shared(&[0xc006_5800u32, 0, 0, 0, 0, 0, 0, 0]);
    let jump = [
        0xc002_3f00 << 32 | 1 << 16,
        commands.address(),
        1 << 23 | 8,
        0,
        0,
        0,
        0,
        0,
    ];
    let (ring, done) = (rig.ring(GPU, 4), rig.signal(1));
    ring.submit(completing(RawPacket(jump), &done));
    ring.wait(&done).unwrap();
    assert_eq!(result(), 777);
}

#[test]
fn a_queue_can_be_suspended_or_dropped_in_mid_packet() {
    let (rig, image) = start(Config::default());
    let (suspended, dropped) = (rig.ring(GPU, 4), rig.ring(GPU, 4));
    let gate = rig.shared(&[0, 0]);
    let [resumed, lost] = [(); 2].map(|()| hold(&rig, &image, &gate));
    suspended.submit(resumed.packet);
    dropped.submit(lost.packet);
    wait_until(|| gate.word(8).load(Acquire) == 2);
    suspended.queue.set_suspended(true);
    drop(dropped);
    rig.store(gate.word(0), 1);
    rig.settle();
    assert_eq!(resumed.done.value(), 1);
    suspended.queue.set_suspended(false);
    suspended.wait(&resumed.done).unwrap();
    assert_eq!(lost.done.value(), 1);
}
