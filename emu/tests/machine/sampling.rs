//! Samples fall on each instruction as often as it runs.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex};

use aqlrt_emu::{Checks, Config, Error, GpuId};

use crate::rig::{GPU, PEER, Rig};
use crate::tools::Build;

/// A lap is 100 instructions in two blocks, of two lengths, and some of them do nothing.
const SOURCE: &str = r#"
KERNEL laps(u32 count) {
  __asm__ volatile("1: .rept 32\n s_nop 0\n s_mov_b32 s20, 0x12345\n v_mov_b32 v1, 0\n .endr\n"
                   "s_waitcnt 0\n s_sub_u32 %0, %0, 1\n s_cmp_lg_u32 %0, 0\n s_cbranch_scc1 1b"
                   : "+s"(count) :: "s20", "v1", "scc");
}
KERNEL race(u32 *tickets, u32 *drawn) {
  for (u32 lap = 0; lap < 200; lap++)
    drawn[ID] = drawn[ID] * 31 + __atomic_fetch_add(tickets, 1, __ATOMIC_RELAXED);
}
"#;
const WAVES: u32 = 8;

static OBJECT: LazyLock<Vec<u8>> = LazyLock::new(|| Build::WAVE32.compile(SOURCE));

/// How many samples of `sampled` fell on each address, while [`GPU`] ran the laps.
fn sample(rig: &Rig, sampled: GpuId, interval: u64, laps: u64) -> Vec<u64> {
    let counts = Arc::new(Mutex::new(BTreeMap::new()));
    let shared = Arc::clone(&counts);
    let count = move |address| *shared.lock().unwrap().entry(address).or_insert(0) += 1;
    (rig.machine.start_sampling(sampled, interval, count)).unwrap();
    rig.run(&rig.load(&OBJECT), "laps", (32 * WAVES, 64), &[laps]);
    rig.machine.stop_sampling(sampled);
    let counts = Arc::into_inner(counts).unwrap().into_inner().unwrap();
    counts.into_values().collect()
}

#[test]
fn an_interval_of_one_counts_every_instruction() {
    let rig = Rig::new();
    let counts = sample(&rig, GPU, 1, 7);
    let total = rig.machine.counters().total.instructions;
    assert_eq!(counts.iter().sum::<u64>(), total);
    let in_loop = Vec::from_iter(counts.into_iter().filter(|&it| it != WAVES.into()));
    assert_eq!(in_loop, [7 * u64::from(WAVES); 100]);
}

#[test]
fn an_interval_as_long_as_a_loop_favours_no_instruction() {
    for seed in 0..3 {
        let rig = Rig::with(Config {
            seed,
            ..Config::default()
        });
        let mut counts = sample(&rig, GPU, 100, 2500);
        let total: u64 = counts.iter().sum();
        assert!((19_500..20_500).contains(&total), "{total}");
        // Each is due 200, give or take 14.
        counts.retain(|&it| it > WAVES.into());
        assert_eq!(counts.len(), 100);
        assert!(
            counts.iter().all(|it| (135..265).contains(it)),
            "{counts:?}"
        );
    }
}

#[test]
fn sampling_leaves_the_order_of_waves_alone() {
    let race = |seed, checks, interval: Option<u64>| {
        let rig = Rig::with(Config {
            seed,
            checks,
            ..Config::default()
        });
        if let Some(interval) = interval {
            rig.machine.start_sampling(GPU, interval, drop).unwrap();
        }
        let (tickets, drawn) = (rig.private(&[0u32]), rig.private(&[0u32; 256]));
        let arguments = [tickets.address(), drawn.address()];
        rig.run(&rig.load(&OBJECT), "race", (256, 64), &arguments);
        drawn.read()
    };
    for checks in [Checks::Basic, Checks::Full] {
        let unsampled = race(1, checks, None);
        assert_ne!(race(2, checks, None), unsampled);
        for interval in [1, 100] {
            assert_eq!(race(1, checks, Some(interval)), unsampled);
        }
    }
}

#[test]
fn another_gpu_is_not_sampled() {
    assert_eq!(sample(&Rig::new(), PEER, 1, 7), []);
}

#[test]
fn an_interval_out_of_range_is_refused() {
    for interval in [0, u64::MAX] {
        let outcome = Rig::new().machine.start_sampling(GPU, interval, drop);
        assert!(matches!(outcome, Err(Error::SamplingInterval(_))));
    }
}
