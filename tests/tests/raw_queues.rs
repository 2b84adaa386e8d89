//! Rings, as kernels and the host write to them, and what a GPU does with their packets.

use std::collections::BTreeMap;
use std::sync::mpsc;

use aqlrt::raw::{
    BarrierAnd, BarrierOr, HardwareQueue, ModuleKernel, Packet, PacketId, QueueHandle, RawPacket,
    SoftQueue,
};
use aqlrt::{ErrorKind, Grid, Unchecked};
use aqlrt_abi::{AmdSignal, SignalKind};
use aqlrt_tests::raw::{
    Call, ORDERINGS, OwnLaunch, UNSENT, compose, introspect, on_queue, queue_op, send, try_send,
};
use bytemuck::Zeroable;

use crate::raw_support::{
    ByHand, GLANCE, IdleQueue, Log, completing, hardware_queue, lanes, numbered, on_both, parcel,
    signal, start, with_barrier_bit,
};
use crate::support::{PATIENCE, assert_fails, run, runtime, within_deadline};

#[test]
fn a_kernel_reads_its_own_packet_id_queue_and_implicit_arguments() {
    on_both(|rt, _| {
        let seen = rt.shared_buffer(&[OwnLaunch::zeroed()]).unwrap();
        let kernel = ModuleKernel::of::<introspect>(&rt.gpu(1).unwrap()).unwrap();
        let grid = Grid::new([13, 6, 2], [4, 3, 5]);
        let dispatch = kernel.prepare(grid).slice(&seen).finish().unwrap();
        let (done, queue) = (signal(rt, 1), hardware_queue(rt, 1));
        let mut packet = dispatch.packet();
        packet.completion_signal = done.handle();
        // SAFETY: the queue is dropped before all that the packets use.
        let ids = unsafe {
            [BarrierAnd::new([]).to_raw(), packet.to_raw()].map(|it| queue.enqueue(&it).unwrap())
        };
        done.wait_for_zero(PATIENCE).unwrap();

        let seen = seen.read().unwrap()[0];
        assert_eq!(ids, [PacketId(0), PacketId(1)]);
        assert_eq!((seen.id, seen.queue), (ids[1], queue.handle()));
        // The slot may have been freed, so its header proves nothing.
        packet.header = seen.packet.header;
        assert_eq!(seen.packet, packet);
        assert_eq!(packet.kernel_object, kernel.object());
        let implicit = seen.implicit;
        assert_eq!(implicit.block_count, [3, 2, 0]);
        assert_eq!(implicit.group_size, [4, 3, 5]);
        assert_eq!(implicit.remainder, [1, 0, 2]);
        assert_eq!((implicit.grid_dims, implicit.global_offset), (3, [0; 3]));
    });
}

#[test]
fn a_kernel_does_every_index_operation_with_every_ordering() {
    use queue_op::*;
    const AT: u64 = 0xffff_fffe;
    const NO_RESULT: u64 = 77;
    on_both(|rt, _| {
        // Each starts with the read index at `AT` and the write index one further.
        let operations = [
            (LOAD_READ, [0, 0], AT, (AT, AT + 1)),
            (LOAD_WRITE, [0, 0], AT + 1, (AT, AT + 1)),
            (STORE_READ, [AT + 1, 0], NO_RESULT, (AT + 1, AT + 1)),
            (STORE_WRITE, [AT + 5, 0], NO_RESULT, (AT, AT + 5)),
            (ADD_WRITE, [3, 0], AT + 1, (AT, AT + 4)),
            (
                COMPARE_AND_SWAP_WRITE,
                [AT + 1, AT + 6],
                AT + 1,
                (AT, AT + 6),
            ),
            (COMPARE_AND_SWAP_WRITE, [AT, AT + 6], AT + 1, (AT, AT + 1)),
            (SIZE, [0, 0], 8, (AT, AT + 1)),
            (DOORBELL, [0, 0], 0, (AT, AT + 1)),
        ];
        let (mut calls, mut expected) = (Vec::new(), Vec::new());
        for ordering in 0..ORDERINGS.len() as u32 {
            for (operation, operands, result, indices) in operations {
                let mut idle = IdleQueue::new(rt, 8, AT);
                let mut described = idle.queue.read().unwrap();
                described[0].write_dispatch_id += 1;
                idle.queue.write(&described).unwrap();
                calls.push(Call {
                    handle: idle.handle().0,
                    operation,
                    ordering,
                    operands: operands.map(|it| it as i64),
                    result: NO_RESULT as i64,
                });
                let result = match operation {
                    DOORBELL => idle.doorbell.address().0,
                    _ => result,
                };
                expected.push((idle, (result, indices)));
            }
        }
        // SAFETY: each lane has a queue to itself, which nobody drains.
        let calls = unsafe { start::<on_queue, _>(rt, &calls) }.finish();
        for (call, (idle, expected)) in calls.iter().zip(expected) {
            assert_eq!((call.result as u64, idle.indices()), expected, "{call:?}");
        }
    });
}

#[test]
fn scopes_and_the_barrier_bit_reach_the_ring_as_each_lane_chose() {
    on_both(|rt, _| {
        let idle = IdleQueue::new(rt, 64, 0);
        let choices: [[u32; 3]; 18] =
            std::array::from_fn(|it| [it % 3, it / 3 % 3, it / 9].map(|it| it as u32));
        let mut buffer = rt.shared_buffer(&choices).unwrap();
        // SAFETY: the ring has room, and nobody drains it.
        let grid = unsafe { Unchecked::new(Grid::linear(18, 32)) };
        let queue = rt.gpu(0).unwrap().queue().unwrap();
        run(queue.launch::<compose>(grid, (idle.handle(), &mut buffer))).unwrap();

        // From hsa.h, by hand.
        let bodies: [[u64; 8]; 3] = [
            [
                0x1_0005_0001_0002,
                0x7_0000_0001,
                0x1_0000_0001,
                0,
                0x40,
                0,
                0,
                0,
            ],
            [0x8001_0004, 0, 1, 2, 3, 4, 0, 0],
            [0x3, 0x80, 0, 0, 0, 0, 0, 0],
        ];
        let mut expected = vec![RawPacket::INVALID; 64];
        let cases = bodies.iter().flat_map(|body| choices.map(|it| (*body, it)));
        for (slot, (mut words, [acquire, release, barrier])) in expected.iter_mut().zip(cases) {
            words[0] |= u64::from(barrier << 8 | acquire << 9 | release << 11);
            *slot = RawPacket(words);
        }
        assert_eq!(idle.ring.read().unwrap(), expected);
        assert_eq!(idle.doorbell.read().unwrap()[0].value, 53);
    });
}

#[test]
fn any_lanes_send_to_any_queues_and_each_wave_takes_one_run_of_each() {
    const LEN: usize = 500;
    // Which of three queues a lane names, if any.
    let patterns: [fn(usize) -> Option<usize>; 5] = [
        |_| Some(0),
        |lane| (lane % 2 == 1).then_some(0),
        |lane| (lane % 64 == 63).then_some(1),
        |lane| Some(lane % 3),
        |lane| Some((lane * lane + lane / 7) % 5).filter(|it| *it < 3),
    ];
    on_both(|rt, size| {
        for (pattern, waits) in patterns.iter().flat_map(|it| [(it, true), (it, false)]) {
            // The ids pass 2^32, and the slots wrap.
            let first = (1 << 32) - 3;
            let queues = [(); 3].map(|()| IdleQueue::new(rt, 512, first));
            let handle = |lane| pattern(lane).map_or(QueueHandle::NULL, |it| queues[it].handle());
            let parcels = Vec::from_iter((0..LEN).map(|lane| parcel(handle(lane), numbered(lane))));
            // SAFETY: the rings have room, and nobody drains them.
            let parcels = unsafe {
                match waits {
                    true => start::<send, _>(rt, &parcels).finish(),
                    false => start::<try_send, _>(rt, &parcels).finish(),
                }
            };

            let rings = queues.each_ref().map(|it| it.ring.read().unwrap());
            let (mut last_ids, mut counts) = (BTreeMap::new(), [0; 3]);
            for (lane, sent) in parcels.iter().enumerate() {
                let Some(queue) = pattern(lane) else {
                    assert_eq!(sent.id, UNSENT);
                    continue;
                };
                assert_eq!(rings[queue][sent.id.slot(512) as usize], sent.packet);
                if let Some(last) = last_ids.insert((lane / lanes(size), queue), sent.id.0) {
                    assert_eq!(sent.id.0, last + 1, "lane {lane} left its wave's run");
                }
                counts[queue] += 1;
            }
            for (queue, count) in queues.iter().zip(counts) {
                assert_eq!(queue.indices(), (first, first + count));
            }
        }
    });
}

#[test]
fn a_wave_that_tries_takes_room_for_all_its_lanes_or_none() {
    on_both(|rt, size| {
        let idle = IdleQueue::new(rt, 128, 0);
        let try_lanes = |count: usize| {
            let parcels = vec![parcel(idle.handle(), numbered(1)); count];
            // SAFETY: nobody drains the ring.
            let parcels = unsafe { start::<try_send, _>(rt, &parcels) }.finish();
            let sent = parcels.iter().filter(|it| it.id != UNSENT).count();
            (sent, idle.indices().1)
        };
        assert_eq!(try_lanes(127), (127, 127));
        assert_eq!(try_lanes(lanes(size)), (0, 127));
        assert_eq!(try_lanes(1), (1, 128));
        assert_eq!(try_lanes(1), (0, 128));
    });
}

#[test]
fn waves_wider_than_a_held_ring_wait_and_lose_nothing() {
    on_both(|rt, _| {
        for slots in [1, 4] {
            let (taken, log) = mpsc::channel();
            let host = SoftQueue::new(&rt.gpu(0).unwrap(), slots, move |call| {
                Ok(taken.send((call.id(), call.packet().to_raw()))?)
            });
            let (host, gate, done) = (host.unwrap(), signal(rt, 1), signal(rt, 150));
            let packet = |it| completing(with_barrier_bit(numbered(it)), done.handle());
            let parcels = Vec::from_iter((0..150).map(|it| parcel(host.handle(), packet(it))));
            // SAFETY: no packet has a return address, and the queue outlives the launch.
            let sending = unsafe {
                host.enqueue(&BarrierAnd::new([gate.handle()])).unwrap();
                start::<send, _>(rt, &parcels)
            };
            assert_fails(sending.0.wait_timeout(GLANCE), ErrorKind::Timeout, &[]);
            gate.store(0);
            let mut sent = Vec::from_iter(sending.finish().iter().map(|it| (it.id, it.packet)));
            done.wait_for_zero(PATIENCE).unwrap();
            sent.sort_by_key(|(id, _)| *id);
            assert_eq!(Vec::from_iter(log.try_iter()), sent);
        }
    });
}

#[test]
fn three_laps_and_one_more_from_the_host_run_once_each_in_order() {
    within_deadline(|| {
        let rt = runtime();
        let (log, done) = (Log::new(&rt, 0, 193), signal(&rt, 193));
        let queue = hardware_queue(&rt, 0);
        for number in 0..193 {
            // SAFETY: the queue is dropped before all that the packets use.
            let id = unsafe { queue.enqueue(&completing(log.packet(number), done.handle())) };
            assert_eq!(id.unwrap(), PacketId(number as u64));
        }
        done.wait_for_zero(PATIENCE).unwrap();
        assert_eq!(log.read(), Vec::from_iter(0..193));
    });
}

#[test]
fn three_laps_and_one_more_from_a_peers_kernel_run_once_each_in_order() {
    on_both(|rt, _| {
        let (log, done) = (Log::new(rt, 1, 193), signal(rt, 193));
        let queue = hardware_queue(rt, 1);
        let packet = |number| completing(log.packet(number), done.handle());
        let parcels = Vec::from_iter((0..193).map(|it| parcel(queue.handle(), packet(it))));
        // SAFETY: the queue is dropped before all that the packets use.
        let sent = unsafe { start::<send, _>(rt, &parcels) }.finish();
        done.wait_for_zero(PATIENCE).unwrap();
        let mut by_id = Vec::from_iter(0..193);
        by_id.sort_by_key(|number| sent[*number as usize].id);
        assert_eq!(log.read(), by_id);
    });
}

#[test]
fn one_wave_rings_a_hardware_doorbell_and_a_user_signal() {
    on_both(|rt, _| {
        let done = signal(rt, 2);
        let hardware = hardware_queue(rt, 1);
        let soft = SoftQueue::new(&rt.gpu(0).unwrap(), 2, |_| Ok(())).unwrap();
        let handles = [hardware.handle(), soft.handle()];
        // SAFETY: the queues are live, and a signal's kind never changes.
        let kinds = handles.map(|it| unsafe {
            (*(ByHand::new(it).described().doorbell_signal.0 as *const AmdSignal)).kind
        });
        assert_eq!(kinds, [SignalKind::DOORBELL, SignalKind::USER]);

        let packet = completing(BarrierAnd::new([]), done.handle());
        // SAFETY: the signal outlives the queues, and they outlive the launch.
        unsafe { start::<send, _>(rt, &handles.map(|it| parcel(it, packet))) }.finish();
        done.wait_for_zero(PATIENCE).unwrap();
        done.store(2);
        // SAFETY: as above.
        unsafe { hardware.enqueue(&packet).and(soft.enqueue(&packet)) }.unwrap();
        done.wait_for_zero(PATIENCE).unwrap();
    });
}

#[test]
fn a_kernels_barrier_packets_hold_back_its_dispatch() {
    on_both(|rt, _| {
        let (log, [a, b, c, never, done]) = (Log::new(rt, 1, 1), [1; 5].map(|it| signal(rt, it)));
        let queue = hardware_queue(rt, 1);
        let packets = [
            BarrierAnd::new([a.handle(), b.handle()]).to_raw(),
            BarrierOr::new([never.handle(), c.handle()]).to_raw(),
            completing(log.packet(0), done.handle()),
        ];
        // SAFETY: the queue is dropped before all that the packets use.
        unsafe { start::<send, _>(rt, &packets.map(|it| parcel(queue.handle(), it))) }.finish();
        for gate in [&a, &b, &c] {
            assert_fails(done.wait_for_zero(GLANCE), ErrorKind::Timeout, &[]);
            gate.store(0);
        }
        done.wait_for_zero(PATIENCE).unwrap();
        assert_eq!(log.read(), [0]);
    });
}

#[test]
fn a_later_producers_ring_does_not_run_an_earlier_ones_stale_slot() {
    within_deadline(|| {
        let rt = runtime();
        let (log, done) = (Log::new(&rt, 0, 68), signal(&rt, 66));
        let queue = hardware_queue(&rt, 0);
        let packet = |number| completing(log.packet(number), done.handle());
        // SAFETY: the queue is dropped before all that the packets use.
        let enqueue = |number| unsafe { queue.enqueue(&packet(number)) }.unwrap();
        (0..66).for_each(|number| _ = enqueue(number));
        done.wait_for_zero(PATIENCE).unwrap();

        done.store(2);
        // SAFETY: as above, and the ring is empty.
        let slow = unsafe { ByHand::new(queue.handle()) };
        let id = slow.reserve();
        enqueue(67);
        std::thread::sleep(GLANCE);
        assert_eq!(done.load(), 2);
        slow.publish(id, &packet(66));
        slow.ring(&rt, id);
        done.wait_for_zero(PATIENCE).unwrap();
        assert_eq!(log.read(), Vec::from_iter(0..68));
    });
}

#[test]
fn the_host_is_told_of_a_full_ring_and_loses_nothing() {
    let rt = runtime();
    let (gate, done) = (signal(&rt, 1), signal(&rt, 0));
    let queue = hardware_queue(&rt, 0);
    let packet = completing(BarrierAnd::new([gate.handle()]), done.handle());
    // SAFETY: the signals outlive the queue.
    let offers = (0..1000).map(|_| unsafe { queue.try_enqueue(&packet) });
    let (sent, refusal) = offers.enumerate().find(|(_, it)| it.is_err()).unwrap();
    assert_fails(refusal, ErrorKind::Exhausted, &["64 slots"]);
    // The packet processor may have freed the slots of packets that it has not completed.
    assert!(sent >= 64);
    done.store(sent as i64);
    gate.store(0);
    done.wait_for_zero(PATIENCE).unwrap();
}

#[test]
fn only_a_timed_queue_says_when_a_completed_dispatch_ran() {
    let rt = runtime();
    let (log, signals) = (Log::new(&rt, 0, 2), [1, 1].map(|it| signal(&rt, it)));
    let queue = HardwareQueue::new(
        &rt.gpu(0).unwrap(),
        aqlrt::raw::QueueOptions::new(64).timed(),
    )
    .unwrap();
    assert_fails(queue.span(&signals[0]), ErrorKind::InvalidInput, &["wait"]);
    let [first, second] = [0, 1].map(|it| {
        // SAFETY: the queue is dropped before all that the packets use.
        unsafe { queue.enqueue(&completing(log.packet(it), signals[it].handle())) }.unwrap();
        signals[it].wait_for_zero(PATIENCE).unwrap();
        queue.span(&signals[it]).unwrap()
    });
    assert!(first.start < first.end && first.end < second.start && second.start < second.end);
    let untimed = hardware_queue(&rt, 0).span(&signals[0]);
    assert_fails(untimed, ErrorKind::InvalidInput, &["timed"]);
}

#[test]
fn impossible_sizes_and_invalid_packets_are_refused() {
    let rt = runtime();
    let gpu = rt.gpu(0).unwrap();
    for size in [0, 96, 1 << 18] {
        let (kind, parts) = (ErrorKind::InvalidInput, ["power of two"]);
        assert_fails(HardwareQueue::new(&gpu, size), kind, &parts);
        assert_fails(SoftQueue::new(&gpu, size, |_| Ok(())), kind, &parts);
    }
    // SAFETY: the packet points to nothing.
    let refused = unsafe { hardware_queue(&rt, 0).enqueue(&RawPacket::INVALID) };
    assert_fails(refused, ErrorKind::InvalidInput, &["invalid type"]);
}
