//! `aqlrt run --profile` on ROCr: as it is, and with the extension of `sampling_rocr.c`.

use std::fs;
use std::process::Command;

use object::{Object, ObjectSymbol};

use crate::desk::{Desk, ONE, On};
use crate::profile::{CHURN, HOT, desk, table};
use crate::rig;

const HOST_TRAP: &str = "0 0 1 1000000 0";
const STOCHASTIC: &str = "1 1 256 2147483648 1";

/// A desk whose folder `lib` has the mock.
fn desk_with_mock() -> Desk {
    let desk = desk(On::Rocr);
    fs::create_dir(desk.path("lib")).unwrap();
    desk.write("mock.c", include_str!("sampling_rocr.c"));
    let mut clang = rig::tool("clang");
    (clang.args(["-shared", "-fPIC", "-pthread", "-idirafter"])).arg(rig::rocm("include"));
    clang.arg(desk.path("mock.c")).arg("-o");
    clang.arg(desk.path("lib/libhsa-runtime64.so.1"));
    clang.arg(rig::rocm("lib/libhsa-runtime64.so.1"));
    rig::run((clang.args(["-Xlinker", "-rpath", "-Xlinker"])).arg(rig::rocm("lib"))).success();
    desk
}

fn entry(kernel: &str) -> u64 {
    let file = object::File::parse(&HOT[..]).unwrap();
    file.symbol_by_name(kernel).unwrap().address()
}

/// 110 samples in five batches, on a GPU that has both methods.
fn mocked(desk: &Desk, line: &str) -> Command {
    let (churn, grind) = (entry("churn"), entry("grind"));
    let mut command = desk.command(line);
    (command.env("ROCM_PATH", desk.path("")))
        .env("OFFERS", format!("{STOCHASTIC} {HOST_TRAP}"))
        .env(
            "SAMPLES",
            format!("{churn} 60 {grind} 30 0 5 {churn} 15 0 0"),
        )
        .env("FAILS", "")
        .env("MINOR_VERSION", "11");
    command
}

#[test]
fn under_aqlrt_emulate_there_is_none() {
    let words = ["has no PC sampling", "ROCr lists no", "AQLRT_BACKEND=emu"];
    assert_eq!(desk(On::Rocr).refuses(CHURN, 1, &words).stdout, "");
}

#[test]
fn samples_of_either_method_reach_the_profile() {
    let desk = desk_with_mock();
    for (option, settings, interval) in [
        ("", "0 0 512", "512 microseconds"),
        ("--interval 77us", "0 0 77", "77 microseconds"),
        ("--interval 4096cycles", "1 1 4096", "4096 cycles"),
    ] {
        let outcome = rig::run(&mut mocked(&desk, &format!("{CHURN} {option}"))).success();
        let calls = format!("create({settings}) start stop flush destroy");
        assert_eq!(outcome.stderr, calls);
        let profile = outcome.stdout;
        let start = format!(
            "110 samples, one every {interval}; 15 lost; 5 in code of other runtimes\n\n\
             Kernel churn: 75 samples, 68.2%"
        );
        assert!(profile.starts_with(&start), "{profile}");
        assert!(profile.contains("Function grind: 30 samples"), "{profile}");
        assert!(table(&profile, "Line")[0][2..].concat().contains("/hot.c:"));
        let row = &table(&profile, "Instruction")[0];
        assert_eq!(row[2], format!("{:#x}", entry("churn")));
        assert!(row[3].starts_with(['s', 'v']), "{profile}");
    }
}

#[test]
fn only_what_the_gpu_lists_is_asked_for() {
    let desk = desk_with_mock();
    let offers = "1 to 1000000 microseconds, or a power of two from 256 to 2147483648 cycles";
    for interval in ["100", "1000001us", "1000cycles", "128cycles"] {
        let mut command = mocked(&desk, &format!("{CHURN} --interval {interval}"));
        let outcome = desk.assert_fails(&mut command, 2, &[offers]);
        assert!(!outcome.stderr.contains("create("), "{outcome:?}");
    }
    // Nothing; an unknown method and unit; and a method that this ROCr has no buffers for.
    for offers in ["", "9 0 1 99 0 0 9 1 99 0", STOCHASTIC] {
        let mut command = mocked(&desk, CHURN);
        command.env("OFFERS", offers).env("MINOR_VERSION", "6");
        desk.assert_fails(&mut command, 1, &["has no PC sampling"]);
    }
}

#[test]
fn a_failing_call_is_named_and_the_session_is_destroyed() {
    let desk = desk_with_mock();
    for call in ["create", "start", "stop", "flush"] {
        let words = format!("`hsa_ven_amd_pcs_{call}` failed");
        let outcome = desk.assert_fails(mocked(&desk, CHURN).env("FAILS", call), 1, &[&words]);
        assert_eq!(outcome.stderr.contains(" destroy"), call != "create");
    }
}

#[test]
fn samples_that_cannot_be_copied_count_as_lost() {
    let desk = desk_with_mock();
    let outcome = rig::run(mocked(&desk, CHURN).env("FAILS", "copy")).success();
    let start = "0 samples, one every 512 microseconds; 125 lost";
    assert!(outcome.stdout.starts_with(start), "{outcome:?}");
}

#[test]
fn after_a_fatal_fault_rocr_is_not_made_to_wait_for_the_gpu() {
    let desk = desk_with_mock();
    let line = format!("run hot.co churn {ONE} null u32:1 --profile");
    let outcome = desk.assert_fails(&mut mocked(&desk, &line), 1, &[" start", "memory fault"]);
    assert!(!outcome.stderr.contains(" destroy"), "{outcome:?}");
}
