//! Several packets under one doorbell, from kernels and from the host.

use std::ops::Range;
use std::sync::mpsc;

use aqlrt::raw::{BarrierAnd, Packet, PacketId, QueueHandle, RawPacket, SoftQueue};
use aqlrt::{ErrorKind, Grid, Runtime, Unchecked};
use aqlrt_tests::raw::{UNSENT, send, try_send};
use aqlrt_tests::raw_dispatch::{Batch, send_batches};

use crate::raw_support::{
    ByHand, GLANCE, IdleQueue, Log, Started, completing, hardware_queue, lanes, numbered, on_both,
    parcel, signal, start, with_barrier_bit,
};
use crate::support::{PATIENCE, assert_fails, runtime, within_deadline};

fn batch(queue: QueueHandle, range: Range<usize>, waits: bool) -> Batch {
    Batch {
        queue,
        start: range.start,
        end: range.end,
        waits: waits.into(),
        first: UNSENT,
    }
}

/// Starts a work-item on GPU 0 for each batch.
///
/// # Safety
/// The queues outlive the launch, and the packets are sound to run.
unsafe fn start_batches(rt: &Runtime, packets: &[RawPacket], batches: &[Batch]) -> Started<Batch> {
    let packets = rt.shared_buffer(packets).unwrap();
    let mut buffer = rt.shared_buffer(batches).unwrap();
    // SAFETY: the caller's promise.
    let grid = unsafe { Unchecked::new(Grid::linear(batches.len(), 128)) };
    let queue = rt.gpu(0).unwrap().queue().unwrap();
    let launch = queue.launch::<send_batches>(grid, (&packets, &mut buffer));
    Started(launch.unwrap(), buffer)
}

#[test]
fn each_lanes_batch_lies_in_a_row_whatever_the_others_send() {
    on_both(|rt, _| {
        // The ids pass 2^32, and the slots wrap.
        let first = (1 << 32) - 3;
        let queues = [(); 2].map(|()| IdleQueue::new(rt, 256, first));
        let packets = Vec::from_iter((0..500).map(|it| numbered(it).to_raw()));
        let choose = |it: usize| {
            batch(
                queues[it % 2].handle(),
                5 * it..5 * it + it % 5,
                it % 3 != 1,
            )
        };
        // SAFETY: the rings have room, and nobody drains them.
        let sent = unsafe { start_batches(rt, &packets, &Vec::from_iter((0..100).map(choose))) };
        let sent = sent.finish();
        let rings = queues.each_ref().map(|it| it.ring.read().unwrap());
        for (lane, batch) in sent.iter().enumerate() {
            assert_ne!(batch.first, UNSENT);
            for (id, packet) in (batch.first.0..).zip(&packets[batch.start..batch.end]) {
                assert_eq!(rings[lane % 2][PacketId(id).slot(256) as usize], *packet);
            }
        }
        assert_eq!(queues.map(|it| it.indices().1), [first + 100; 2]);
    });
}

#[test]
fn a_kernels_batch_takes_room_for_all_or_none_and_rings_its_last_id() {
    on_both(|rt, _| {
        let (idle, packets) = (IdleQueue::new(rt, 8, 0), [numbered(1).to_raw(); 9]);
        let attempt = |len, waits| {
            // SAFETY: nobody drains the ring, and a batch that waits has room.
            let sent =
                unsafe { start_batches(rt, &packets, &[batch(idle.handle(), 0..len, waits)]) };
            let first = sent.finish()[0].first;
            (
                first,
                idle.indices().1,
                idle.doorbell.read().unwrap()[0].value,
            )
        };
        assert_eq!(attempt(9, false), (UNSENT, 0, -1));
        assert_eq!(attempt(4, true), (PacketId(0), 4, 3));
        assert_eq!(attempt(3, false), (PacketId(4), 7, 6));
        assert_eq!(attempt(2, false), (UNSENT, 7, 6));
        assert_eq!(attempt(1, false), (PacketId(7), 8, 7));
        assert_eq!(
            [true, false].map(|waits| attempt(0, waits)),
            [(PacketId(8), 8, 7); 2]
        );
    });
}

#[test]
fn batches_longer_than_a_held_ring_wait_and_stay_whole() {
    on_both(|rt, _| {
        let (taken, log) = mpsc::channel();
        let host = SoftQueue::new(&rt.gpu(0).unwrap(), 4, move |call| {
            Ok(taken.send(call.packet().args[0])?)
        });
        let (host, gate, done) = (host.unwrap(), signal(rt, 1), signal(rt, 27));
        let packet = |it| completing(with_barrier_bit(numbered(it)), done.handle());
        let batches = [0..9, 9..18, 18..27].map(|range| batch(host.handle(), range, true));
        // SAFETY: no packet has a return address, and the queue outlives the launch.
        let sending = unsafe {
            host.enqueue(&BarrierAnd::new([gate.handle()])).unwrap();
            start_batches(rt, &Vec::from_iter((0..27).map(packet)), &batches)
        };
        assert_fails(sending.0.wait_timeout(GLANCE), ErrorKind::Timeout, &[]);
        gate.store(0);
        assert_eq!(
            Vec::from_iter(sending.finish().iter().map(|it| it.first.0)),
            [1, 10, 19]
        );
        done.wait_for_zero(PATIENCE).unwrap();
        assert_eq!(Vec::from_iter(log.try_iter()), Vec::from_iter(0..27));
    });
}

#[test]
fn three_laps_and_one_more_in_one_batch_run_once_each_in_order_on_a_peer() {
    let rt = runtime();
    let (log, done) = (Log::new(&rt, 1, 193), signal(&rt, 193));
    let queue = hardware_queue(&rt, 1);
    let packets = Vec::from_iter((0..193).map(|it| completing(log.packet(it), done.handle())));
    // SAFETY: the queue is dropped before all that the packets use.
    unsafe { start_batches(&rt, &packets, &[batch(queue.handle(), 0..193, true)]) }.finish();
    done.wait_for_zero(PATIENCE).unwrap();
    assert_eq!(log.read(), Vec::from_iter(0..193));
}

#[test]
fn the_hosts_batches_run_in_order_and_a_refused_one_leaves_nothing() {
    within_deadline(|| {
        let rt = runtime();
        let (log, done) = (Log::new(&rt, 0, 193), signal(&rt, 193));
        let queue = hardware_queue(&rt, 0);
        let packets = Vec::from_iter((0..193).map(|it| completing(log.packet(it), done.handle())));
        // SAFETY: the queue is dropped before all that the packets use.
        let enqueue = |packets: &[RawPacket]| unsafe { queue.enqueue_batch(packets) };
        let kind = ErrorKind::InvalidInput;
        assert_fails(enqueue(&packets[..65]), kind, &["65 packets", "64 slots"]);
        assert_fails(
            enqueue(&[packets[0], RawPacket::INVALID]),
            kind,
            &["invalid type"],
        );
        for range in [0..0, 0..3, 3..67, 67..131, 131..193] {
            assert_eq!(
                enqueue(&packets[range.clone()]).unwrap().0,
                range.start as u64
            );
        }
        done.wait_for_zero(PATIENCE).unwrap();
        assert_eq!(log.read(), Vec::from_iter(0..193));
    });
}

#[test]
fn the_hosts_try_takes_room_for_all_of_a_batch_or_none() {
    let rt = runtime();
    let queue = SoftQueue::new(&rt.gpu(0).unwrap(), 4, |_| Ok(())).unwrap();
    let done = signal(&rt, 4);
    let packet = completing(numbered(0), done.handle());
    // SAFETY: no packet has a return address, and the ring is empty.
    unsafe {
        // A producer that has yet to publish holds the consumer.
        let slow = ByHand::new(queue.handle());
        let id = slow.reserve();
        let refused = queue.try_enqueue_batch(&[packet; 4]);
        assert_fails(refused, ErrorKind::Exhausted, &["4 slots", "4 more"]);
        assert_eq!(queue.try_enqueue_batch(&[packet; 3]).unwrap(), PacketId(1));
        slow.publish(id, &packet);
        slow.ring(&rt, id);
    }
    done.wait_for_zero(PATIENCE).unwrap();
}

#[test]
fn a_held_hardware_ring_on_its_second_lap_loses_nothing_and_runs_no_stale_slot() {
    on_both(|rt, size| {
        let total = 128 + lanes(size);
        let (log, done) = (Log::new(rt, 1, total as u32), signal(rt, 64));
        let queue = hardware_queue(rt, 1);
        let packets =
            Vec::from_iter((0..total).map(|it| completing(log.packet(it), done.handle())));
        let parcels = Vec::from_iter(packets.iter().map(|it| parcel(queue.handle(), *it)));
        // SAFETY: the queue is dropped before all that the packets use.
        unsafe {
            queue.enqueue_batch(&packets[..64]).unwrap();
            done.wait_for_zero(PATIENCE).unwrap();
            done.store(total as i64 - 64);

            // A slow producer holds the consumer, and a later batch leaves one slot free.
            let slow = ByHand::new(queue.handle());
            let id = slow.reserve();
            start_batches(rt, &packets, &[batch(queue.handle(), 65..127, true)]).finish();
            let refused = start::<try_send, _>(rt, &parcels[128..]).finish();
            assert!(refused.iter().all(|it| it.id == UNSENT));
            assert_eq!(
                start::<try_send, _>(rt, &parcels[127..128]).finish()[0]
                    .id
                    .0,
                127
            );
            let waiting = start::<send, _>(rt, &parcels[128..]);
            assert_fails(waiting.0.wait_timeout(GLANCE), ErrorKind::Timeout, &[]);
            assert_eq!(done.load(), total as i64 - 64);

            slow.publish(id, &packets[64]);
            slow.ring(rt, PacketId(127));
            waiting.finish();
        }
        done.wait_for_zero(PATIENCE).unwrap();
        assert_eq!(log.read(), Vec::from_iter(0..total as u32));
    });
}
