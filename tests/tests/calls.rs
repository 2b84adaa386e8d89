//! Typed host calls give each lane its own answer.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use aqlrt::{Grid, Runtime};
use aqlrt_abi::wire::{BULK_BUFFERS, BULK_WORDS};
use aqlrt_tests::calls::*;
use aqlrt_tests::exchanges::send_from;

use crate::support::{PATIENCE, at_both_wave_sizes, run};

fn step(value: u64) -> u64 {
    value
        .wrapping_mul(6_364_136_223_846_793_005)
        .wrapping_add(1)
}

fn check_chains(rt: &Runtime, lanes: u64, rounds: u32) {
    let gpu = rt.gpu(0).unwrap();
    let mut values = gpu.buffer(&Vec::from_iter(0..lanes)).unwrap();
    let grid = Grid::linear(values.len(), 256);
    run(gpu
        .queue()
        .unwrap()
        .launch::<chain>(grid, (rounds, &mut values)))
    .unwrap();
    let expected = (0..lanes).map(|start| (0..rounds).fold(start, |value, _| step(value)));
    assert!(values.read().unwrap().into_iter().eq(expected));
}

#[test]
fn many_waves_share_a_small_ring() {
    at_both_wave_sizes(|builder| {
        let rt = builder.call_ring(4).build().unwrap();
        let calls = Arc::new(AtomicU64::new(0));
        let counted = Arc::clone(&calls);
        rt.serve_quick::<echo>(move |value| (counted.fetch_add(1, Relaxed), step(value)).1);
        for waves in [1, 16, 256] {
            check_chains(&rt, 32 * waves, 100);
            assert_eq!(calls.swap(0, Relaxed), 32 * waves * 100);
        }
    });
}

#[test]
fn workers_answer_through_a_ring_of_any_size() {
    for ring in [1, 2, 256] {
        let rt = Runtime::builder().call_ring(ring).build().unwrap();
        rt.serve::<echo>(step);
        check_chains(&rt, 333, 10);
    }
}

#[test]
fn lanes_call_from_divergent_branches_and_loops() {
    at_both_wave_sizes(|builder| {
        let rt = builder.build().unwrap();
        rt.serve::<echo>(|value| value.wrapping_add(7));
        rt.serve::<negate>(|value| 1 - value);
        let gpu = rt.gpu(0).unwrap();
        let mut values = gpu.buffer(&Vec::from_iter(0..200)).unwrap();
        run(gpu
            .queue()
            .unwrap()
            .launch::<diverge>(Grid::linear(200, 128), (&mut values,)))
        .unwrap();
        let once = |value: i32| if value % 3 == 0 { 1 - value } else { value + 7 };
        let expected = (0..200).map(|start| (0..start % 4).fold(start, |value, _| once(value)));
        assert_eq!(values.read().unwrap(), Vec::from_iter(expected));
    });
}

#[test]
fn several_arguments_and_a_struct_travel_both_ways() {
    let rt = Runtime::new().unwrap();
    let answer = |(flag, letter, small, mixed): (bool, char, u8, Mixed)| Mixed {
        wide: mixed.wide + u64::from(letter),
        real: if flag { -mixed.real } else { mixed.real },
        narrow: [mixed.narrow[1], small.into()],
    };
    rt.serve::<combine>(answer);
    let before = Vec::from_iter((0..70u16).map(|index| Mixed {
        wide: u64::from(index) << 40,
        real: index.into(),
        narrow: [0, 1000 + index],
    }));
    let gpu = rt.gpu(0).unwrap();
    let mut values = gpu.buffer(&before).unwrap();
    run(gpu
        .queue()
        .unwrap()
        .launch::<mix>(Grid::linear(70, 64), (&mut values,)))
    .unwrap();
    let expected = (0u8..)
        .zip(before)
        .map(|(index, it)| answer((index % 2 == 1, 'é', index, it)));
    assert_eq!(values.read().unwrap(), Vec::from_iter(expected));
}

fn weight((label, values, extra): (&str, &[u16], u32)) -> u64 {
    let all = label
        .bytes()
        .map(u64::from)
        .chain(values.iter().map(|it| u64::from(*it)));
    all.fold(extra.into(), |hash, next| step(hash) ^ next)
}

#[test]
fn slices_and_strings_of_each_lanes_own_length_arrive_whole() {
    at_both_wave_sizes(|builder| {
        let rt = builder.build().unwrap();
        rt.serve::<weigh>(weight);
        let gpu = rt.gpu(0).unwrap();
        let numbers = Vec::from_iter(0..10_000u16);
        let (queue, values) = (gpu.queue().unwrap(), gpu.buffer(&numbers).unwrap());
        for stride in [0, 1, 131] {
            let mut sums = gpu.buffer(&[0u64; 70]).unwrap();
            let args = (stride, &values, &mut sums);
            run(queue.launch::<send_slices>(Grid::linear(70, 64), args)).unwrap();
            let label = |lane: usize| ["", "one", "sixteen letters."][lane % 3];
            let expected = |lane| weight((label(lane), &numbers[..lane * stride], lane as u32));
            assert_eq!(sums.read().unwrap(), Vec::from_iter((0..70).map(expected)));
        }
    });
}

#[test]
fn values_larger_than_a_port_travel_both_ways() {
    at_both_wave_sizes(|builder| {
        let rt = builder.build().unwrap();
        let reversed = |page: Page| std::array::from_fn(|at| page[page.len() - 1 - at]);
        rt.serve::<reverse>(reversed);
        let page = |lane: usize| std::array::from_fn(|at| (1000 * lane + at) as u64);
        let before: Vec<Page> = (0..75).map(page).collect();
        let gpu = rt.gpu(0).unwrap();
        let mut pages = gpu.buffer(&before).unwrap();
        let grid = Grid::linear(75, 64);
        run(gpu
            .queue()
            .unwrap()
            .launch::<send_pages>(grid, (&mut pages,)))
        .unwrap();
        assert_eq!(
            pages.read().unwrap(),
            Vec::from_iter(before.into_iter().map(reversed))
        );
    });
}

#[test]
fn a_crowd_of_slices_longer_than_a_bulk_buffer_arrives_whole() {
    const WAVES: usize = 100;
    const STRIDE: usize = 500;
    let rt = Runtime::builder().call_ring(256).build().unwrap();
    rt.serve_quick::<weigh>(weight);
    let gpu = rt.gpu(0).unwrap();
    let numbers = Vec::from_iter((0..WAVES * STRIDE).map(|at| at as u16));
    let values = gpu.buffer(&numbers).unwrap();
    let mut sums = gpu.buffer(&[0u64; WAVES]).unwrap();
    let (queue, args) = (gpu.queue().unwrap(), (STRIDE, &values, &mut sums));
    run(queue.launch::<send_slices>(Grid::linear(WAVES, 1), args)).unwrap();
    let label = |lane: usize| ["", "one", "sixteen letters."][lane % 3];
    let expected = |lane| weight((label(lane), &numbers[..lane * STRIDE], lane as u32));
    assert_eq!(
        sums.read().unwrap(),
        Vec::from_iter((0..WAVES).map(expected))
    );
}

#[test]
fn waves_that_share_a_bulk_buffer_do_not_mix_their_slices() {
    let rt = Runtime::builder().call_ring(256).build().unwrap();
    let ((entered, is_in), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let released = Mutex::new(released);
    rt.serve_quick::<weigh>(weight);
    rt.serve_quick::<echo>(move |value| {
        entered.send(()).unwrap();
        let _ = released.lock().unwrap().recv_timeout(PATIENCE);
        value
    });
    let gpu = rt.gpu(0).unwrap();
    // A workgroup first tries the port of its own number, and these two ports have one buffer.
    let mut senders = [1, 1 + BULK_BUFFERS as usize].map(|sender| {
        let numbers = Vec::from_iter((0..5 * BULK_WORDS).map(|at| (at + sender) as u16));
        let buffers = (gpu.buffer(&numbers), gpu.buffer(&vec![0; sender + 1]));
        let (values, sums) = (buffers.0.unwrap(), buffers.1.unwrap());
        let expected = weight(("", &numbers, 0));
        (sender, gpu.queue().unwrap(), values, sums, expected)
    });

    // With the service thread held up, the first slice is still unread when the second is sent.
    let (queue, mut unused) = (gpu.queue().unwrap(), gpu.buffer(&[0]).unwrap());
    let holding_up = queue.launch::<chain>(Grid::linear(1, 1), (1, &mut unused));
    is_in.recv_timeout(PATIENCE).unwrap();
    let mut launches = vec![holding_up];
    for (sender, queue, values, sums, _) in &mut senders {
        let grid = Grid::linear(*sender + 1, 1);
        launches.push(queue.launch::<send_from>(grid, (*sender, &*values, sums)));
        thread::sleep(Duration::from_millis(300));
    }
    drop(release);
    launches.into_iter().for_each(|it| _ = run(it).unwrap());
    for (sender, _, _, sums, expected) in senders {
        assert_eq!(sums.read().unwrap()[sender], expected, "sender {sender}");
    }
}
