//! What the machine counts.

use aqlrt_emu::{Config, Counters};

use crate::queues::start;
use crate::rig::{GPU, wait_until};

/// What eight waves of `name` do if they are let go after this many vain loads.
fn wait(name: &str, vain_loads: u64) -> Counters {
    let (rig, image) = start(Config::default());
    let (ring, gate) = (
        rig.ring(GPU, 4),
        rig.shared(&[u64::from(vain_loads == 0), 0]),
    );
    let launch = rig.launch(
        &image,
        name,
        (256, 64),
        &[gate.address(), gate.address() + 8],
    );
    ring.submit(launch.packet);
    wait_until(|| rig.machine.counters().polling.host_loads >= vain_loads);
    rig.store(gate.word(0), 1);
    ring.wait(&launch.done).unwrap();
    rig.machine.counters()
}

#[test]
fn work_is_the_same_however_long_waves_wait() {
    let (short, long) = (wait("hold", 100), wait("hold", 1000));
    assert_eq!(short.work(), long.work());
    assert!(long.polling.instructions > 1000);

    // The compiler may give the first look an instruction of its own.
    let none = wait("hold", 0);
    assert_eq!(none.work(), none.total);
    assert!(long.work().host_loads - none.total.host_loads <= none.waves);
}

#[test]
fn a_loop_that_changes_memory_is_not_polling() {
    let (rig, image) = start(Config::default());
    let count = rig.shared(&[0u64]);
    rig.run(&image, "tick", (1, 1), &[count.address(), 99]);
    assert_eq!(rig.machine.counters().work().system_atomics, 100);
}

#[test]
fn lanes_share_a_line_in_any_order() {
    let (rig, image) = start(Config::default());
    let out = rig.shared(&[0u64; 32]);
    rig.run(&image, "interleave", (32, 32), &[out.address()]);
    let total = rig.machine.counters().total;
    assert_eq!(total.host_transactions - total.host_loads, 4);
}

#[test]
fn rings_and_claims_count_for_each_lane_and_barrier_bits_apart() {
    let (rig, image) = start(Config::default());
    let (ring, idle, word) = (rig.ring(GPU, 4), rig.ring(GPU, 4), rig.shared(&[0u64]));
    let not_a_doorbell = rig.shared(&[0u64]);
    for (lanes, bell, barrier) in [
        (5, idle.doorbell.address(), false),
        (3, idle.doorbell.address(), true),
        (1, not_a_doorbell.address(), true),
    ] {
        let mut launch = rig.launch(
            &image,
            "claim_and_ring",
            (lanes, 32),
            &[word.address(), bell],
        );
        launch.packet.header = launch.packet.header.with_barrier(barrier);
        ring.submit(launch.packet);
        ring.wait(&launch.done).unwrap();
    }
    let counters = rig.machine.counters();
    let (all, apart) = (counters.work(), counters.behind_barriers);
    assert_eq!((all.doorbells, all.system_compare_swaps), (8, 9));
    assert_eq!((apart.doorbells, apart.system_compare_swaps), (3, 4));
}
