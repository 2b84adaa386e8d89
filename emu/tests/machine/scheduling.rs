//! Which waves run, and when.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use aqlrt_abi::BarrierAnd;
use aqlrt_emu::Config;

use crate::queues::start;
use crate::rig::{GPU, Rig, wait_until};

#[test]
fn the_seed_decides_the_order_of_packets() {
    let order = |seed| {
        let (rig, image) = start(Config {
            seed,
            ..Config::default()
        });
        let (ring, list) = (rig.ring(GPU, 8), rig.shared(&[0u64; 9]));
        let append = |n| rig.launch(&image, "append", (1, 1), &[list.address(), n]);
        let launches: Vec<_> = (0..8).map(append).collect();
        launches
            .iter()
            .for_each(|it| ring.publish(ring.reserve(), it.packet));
        ring.ring(7);
        launches.iter().for_each(|it| ring.wait(&it.done).unwrap());
        list.read()
    };
    let orders: Vec<_> = (0..4).map(order).collect();
    assert_eq!(orders, (0..4).map(order).collect::<Vec<_>>());
    assert_eq!(BTreeSet::from_iter(orders).len(), 4);
}

#[test]
fn only_a_few_workgroups_are_resident() {
    let (rig, image) = start(Config {
        resident_workgroups: 3,
        ..Config::default()
    });
    let (ring, gate) = (rig.ring(GPU, 4), rig.shared(&[0u64, 0]));
    let launch = rig.launch(
        &image,
        "hold",
        (64 * 50, 64),
        &[gate.address(), gate.address() + 8],
    );
    ring.submit(launch.packet);
    wait_until(|| gate.word(8).load(Acquire) >= 3);
    rig.settle();
    assert_eq!(gate.word(8).load(Acquire), 3);
    rig.store(gate.word(0), 1);
    ring.wait(&launch.done).unwrap();
    assert_eq!(gate.read(), [1, 50]);
}

#[test]
fn waves_that_spin_do_not_starve_the_one_they_wait_for() {
    let (rig, image) = start(Config::default());
    let gate = rig.private(&[0u64]);
    rig.run(
        &image,
        "release_the_rest",
        (2048, 256),
        &[gate.address(), 2047],
    );
    assert_eq!(gate.read(), [1]);
}

#[test]
fn waiting_waves_let_the_machine_rest_and_need_no_wake() {
    for name in ["hold", "spin", "back_off"] {
        let (rig, image) = start(Config::default());
        let (ring, gate) = (rig.ring(GPU, 4), rig.shared(&[0u64, 0]));
        let launch = rig.launch(
            &image,
            name,
            (256, 64),
            &[gate.address(), gate.address() + 8],
        );
        ring.submit(launch.packet);
        wait_until(|| rig.machine.counters().waves > 0);
        let before = rig.machine.counters().naps;
        wait_until(|| rig.machine.counters().naps > before + 20);
        gate.word(0).store(1, Release);
        ring.wait(&launch.done).unwrap();
    }
}

#[test]
fn a_wave_whose_registers_change_is_not_taken_for_waiting() {
    let (rig, image) = start(Config::default());
    let (ring, gate) = (rig.ring(GPU, 4), rig.shared(&[0u64, 0]));
    let launch = rig.launch(
        &image,
        "count_tries",
        (1, 1),
        &[gate.address(), gate.address() + 8],
    );
    ring.submit(launch.packet);
    wait_until(|| rig.machine.counters().waves > 0);
    let before = rig.machine.counters();
    wait_until(|| {
        rig.machine.counters().total.instructions > before.total.instructions + 1_000_000
    });
    assert_eq!(rig.machine.counters().naps, before.naps);
    rig.store(gate.word(0), 1);
    ring.wait(&launch.done).unwrap();
    assert!(gate.read()[1] > 10_000);
}

#[test]
fn a_polling_machine_hears_a_doorbell_without_a_wake() {
    let rig = Rig::with(Config {
        poll: Some(Duration::from_millis(1)),
        ..Config::default()
    });
    let (ring, done) = (rig.ring(GPU, 4), rig.signal(1));
    wait_until(|| rig.machine.counters().naps > 3);
    let mut packet = BarrierAnd::new([]);
    packet.completion_signal = done.handle();
    ring.publish(ring.reserve(), packet);
    ring.doorbell.word(0).store(0, Release);
    ring.wait(&done).unwrap();
}
