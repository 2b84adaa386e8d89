//! Deadlocks, and waits that only the host can end.

use std::mem::offset_of;
use std::sync::atomic::Ordering::Acquire;
use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;

use aqlrt_abi::{AmdSignal, BarrierAnd, BarrierOr, BarrierValue, Condition, Packet};
use aqlrt_emu::{Attributes, Config, StallAlarm};

use super::assert_says;
use crate::rig::{GPU, Rig, wait_until};
use crate::tools::Build;

const SOURCE: &str = r#"#line 1 "/k.c"
SHARED u32 words[2];
#define FLAG ((volatile LOCAL u32 *)words)[1]
// The last work-item raises the flag only after a barrier that the first is too busy to reach.
#define CROSSED(name, pause) KERNEL name(u64 *out, u32 is_right) { \
  if (LOCAL_ID == 0) FLAG = 7; \
  barrier(); \
  if (LOCAL_ID == 127 && is_right) FLAG = 1; \
  if (LOCAL_ID == 3) while (FLAG != 1) pause; \
  barrier(); \
  if (LOCAL_ID == 127) FLAG = 1; }
CROSSED(spins, {})
CROSSED(sleeps, __builtin_amdgcn_s_sleep(2))
KERNEL endless(u64 *out, u32 is_right) { if (!is_right) for (;;) __asm__ volatile("s_nop 0"); }
// All but the first wave wait for LDS, and that one for the host.
KERNEL passes_on(u64 *gate) {
  if (LOCAL_ID == 0) FLAG = 0;
  barrier();
  if (LOCAL_ID < 32) { await(gate + 1); FLAG = 1; }
  __asm__ volatile("" ::: "memory");
  while (!FLAG) __builtin_amdgcn_s_sleep(1);
}
KERNEL grid_barrier(u64 *count, u64 groups) {
  if (LOCAL_ID == 0) {
    __atomic_fetch_add(count, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(count, __ATOMIC_ACQUIRE) < groups) {}
  }
  barrier();
}
KERNEL lock(u64 *word) {
  for (u64 free = 0; !__atomic_compare_exchange_n(word, &free, 1, 0, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);) free = 0;
}
KERNEL either(u64 *words) {
  while (!(__atomic_load_n(words, __ATOMIC_RELAXED) | __atomic_load_n(words + 2, __ATOMIC_RELAXED))) {}
}
KERNEL waits_for_time(u64 then_for_ever) {
  u32 bit;
  do __asm__ volatile("s_getreg_b32 %0, hwreg(HW_REG_SHADER_CYCLES, 19, 1)" : "=s"(bit)); while (bit);
  do __asm__ volatile("s_getreg_b32 %0, hwreg(HW_REG_SHADER_CYCLES, 19, 1)" : "=s"(bit)); while (!bit);
  while (then_for_ever) __asm__ volatile("s_nop 0");
}"#;

static OBJECT: LazyLock<Vec<u8>> = LazyLock::new(|| Build::WAVE32.compile_with(SOURCE, &["-g"]));

/// Returns once the machine's report has all the parts.
#[track_caller]
fn comes_to_say(rig: &Rig, parts: &[&str]) {
    let mut last = String::new();
    wait_until(|| {
        let report = rig.machine.waits().to_string();
        if report != last {
            println!("{report}");
        }
        last = report;
        parts.iter().all(|part| last.contains(part))
    });
}

#[test]
fn a_wait_that_nobody_can_end_is_a_fault() {
    let crossed = [
        "wave 0 of workgroup [0, 0, 0] keeps reading 0x7 from the 4 bytes at 0x4 of LDS (`ds_load",
        "wave 1 of workgroup [0, 0, 0], like 2 more, waits at a barrier (`s_barrier`",
        "wave 0, lane 3, packet 0",
    ];
    let endless = ["like 3 more, is in an endless loop", "/k.c:13:"];
    for seed in 0..4 {
        let rig = Rig::with(Config {
            seed,
            ..Config::default()
        });
        let image = rig.load(&OBJECT);
        for (name, parts) in [
            ("spins", &crossed[..]),
            ("sleeps", &crossed),
            ("endless", &endless),
        ] {
            rig.run(&image, name, (128, 128), &[0, 1]);
            let fault = rig.try_run(&rig.launch(&image, name, (128, 128), &[0, 0]));
            let fault = fault.unwrap_err();
            assert_says(&fault, &["deadlock: no wave", "/k.c:1"]);
            assert_says(&fault, parts);
        }
        assert!(rig.machine.waits().is_empty());
    }
}

#[test]
fn a_wait_for_a_clock_is_none() {
    let rig = Rig::new();
    let image = rig.load(&OBJECT);
    (0..8).for_each(|_| rig.run(&image, "waits_for_time", (1, 1), &[0]));
}

#[test]
fn a_wait_for_a_clock_hides_no_later_deadlock() {
    let rig = Rig::new();
    let image = rig.load(&OBJECT);
    for _ in 0..8 {
        let outcome = rig.try_run(&rig.launch(&image, "waits_for_time", (1, 1), &[1]));
        assert_says(
            &outcome.unwrap_err(),
            &["deadlock: no wave", "endless loop"],
        );
    }
}

#[test]
fn a_wait_that_the_host_can_end_is_only_described() {
    let rig = Rig::new();
    let (image, ring) = (rig.load(&OBJECT), rig.ring(GPU, 4));
    let gate = rig.buffer(&[0u64; 2], Attributes::shared("gate"));
    let launch = rig.launch(&image, "passes_on", (128, 128), &[gate.address()]);
    let mut behind = BarrierAnd::new([]);
    behind.header = behind.header.with_barrier(true);
    ring.submit(launch.packet);
    ring.submit(behind);
    wait_until(|| rig.machine.counters().sleeps > 1000);
    let word = format!("0x0 from the 8 bytes at {:#x}", gate.address() + 8);
    let parts = [
        "(seed 0)",
        "packet 0 of queue 0 on GPU 0, kernel `passes_on`, has started",
        &format!(
            "wave 0 of workgroup [0, 0, 0] keeps reading {word}, offset 8 from the allocation `gate`"
        ),
        "inlined at /k.c:18:",
        "wave 1 of workgroup [0, 0, 0], like 2 more, keeps reading 0x0 from the 4 bytes at 0x4 of LDS",
        "packet 1 of queue 0 on GPU 0 waits for the packets before it",
    ];
    comes_to_say(&rig, &parts);
    rig.store(gate.word(8), 1);
    ring.wait(&launch.done).unwrap();
    comes_to_say(&rig, &["have no work"]);
}

#[test]
fn workgroups_that_cannot_become_resident_are_named() {
    let rig = Rig::new();
    let (image, ring) = (rig.load(&OBJECT), rig.ring(GPU, 4));
    let [enough, count] = [(); 2].map(|()| rig.shared(&[0u64]));
    rig.run(&image, "grid_barrier", (8 * 64, 64), &[enough.address(), 8]);
    let launch = rig.launch(&image, "grid_barrier", (9 * 64, 64), &[count.address(), 9]);
    ring.submit(launch.packet);
    let parts = [
        "like 7 more, keeps reading 0x8 from",
        "like 7 more, waits at a barrier",
        "workgroups from [8, 0, 0] on cannot start until one of the 8 that are resident ends",
    ];
    comes_to_say(&rig, &parts);
    assert_eq!(count.word(0).load(Acquire), 8, "asking changed memory");
}

#[test]
fn locks_and_pairs_of_flags_are_described() {
    let rig = Rig::new();
    let (image, ring) = (rig.load(&OBJECT), rig.ring(GPU, 4));
    let (word, words) = (rig.shared(&[5u64]), rig.shared(&[0u64; 3]));
    let lock = rig.launch(&image, "lock", (1, 1), &[word.address()]);
    let either = rig.launch(&image, "either", (1, 1), &[words.address()]);
    ring.submit(lock.packet);
    ring.submit(either.packet);
    let parts = [
        "reading 0x5 from",
        "atomic_cmpswap_b64",
        ") and 0x0 from",
        "offset 16 from",
    ];
    comes_to_say(&rig, &parts);
}

#[test]
fn packets_say_what_holds_them() {
    let rig = Rig::new();
    let [met, two, three] = [0, 2, 3].map(|value| rig.signal(value));
    let place = |signal: &crate::rig::Signal| {
        format!(
            "the signal at {:#x}, offset 0 from the allocation `shared` of 64 bytes",
            signal.address()
        )
    };
    let (at_two, at_three) = (place(&two), place(&three));
    let cases = [
        (
            BarrierAnd::new([met.handle(), two.handle()]).to_raw(),
            format!("waits for {at_two}, which holds 2, to be 0"),
        ),
        (
            BarrierOr::new([two.handle(), three.handle()]).to_raw(),
            format!("which holds 2, or {at_three}, which holds 3, to be 0"),
        ),
        (
            BarrierValue::new(three.handle(), Condition::Less, 2).to_raw(),
            "which holds 3, to be Less 2 under the mask 0xffff".into(),
        ),
    ];
    for (packet, words) in cases {
        let ring = rig.ring(GPU, 4);
        let id = ring.reserve();
        comes_to_say(&rig, &["its producer has not published it"]);
        ring.publish(id, packet);
        comes_to_say(&rig, &["the doorbell has not rung"]);
        ring.ring(id);
        comes_to_say(&rig, &[&words]);
    }
}

#[test]
fn a_long_stall_is_reported_once_and_is_no_fault() {
    let (sender, reports) = mpsc::channel();
    let rig = Rig::with(Config {
        on_stall: Some(StallAlarm {
            after: Duration::from_millis(20),
            handler: Arc::new(move |report| sender.send(report.to_owned()).unwrap()),
        }),
        ..Config::default()
    });
    let (ring, [awaited, done]) = (rig.ring(GPU, 4), [1, 1].map(|value| rig.signal(value)));
    let mut packet = BarrierAnd::new([awaited.handle()]);
    packet.completion_signal = done.handle();
    assert!(reports.recv_timeout(Duration::from_millis(60)).is_err());
    ring.submit(packet);
    let report = reports.recv_timeout(Duration::from_secs(60)).unwrap();
    assert_says(&report, &["for 20ms", "which holds 1, to be 0"]);
    assert!(reports.recv_timeout(Duration::from_millis(60)).is_err());
    rig.store(awaited.word(offset_of!(AmdSignal, value)), 0);
    ring.wait(&done).unwrap();
}
