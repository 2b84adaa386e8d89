//! The library's sampler, which `--profile` prints, on the emulator.

use std::time::Duration;

use aqlrt::profile::{Interval, Profile};
use aqlrt::raw::Module;
use aqlrt::{Backend, ErrorKind, Gpu, Grid, Runtime};
use object::{Object, ObjectSection};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::desk::compile;
use crate::profile::{HOT, SOURCE, line_marked};
use crate::rig;

const EVERY_INSTRUCTION: Interval = Interval::Instructions(1);

fn gpus() -> [Gpu; 2] {
    let rt = Runtime::builder()
        .backend(Backend::Emu)
        .emulated_gpus(2)
        .build()
        .unwrap();
    [0, 1].map(|index| rt.gpu(index).unwrap())
}

/// Loads `code`, runs one wave of a kernel of `hot.c`, and drops the module.
fn run(gpu: &Gpu, code: &[u8], kernel: &str, laps: u32) {
    let kernel = Module::load(gpu, code).unwrap().kernel(kernel).unwrap();
    let (mut data, queue) = (gpu.buffer(&[5u32]).unwrap(), gpu.queue().unwrap());
    let builder = kernel.prepare(Grid::linear(1, 1));
    // SAFETY: the kernel touches one element.
    let launch = unsafe { builder.buffer_mut(&mut data).arg(laps).launch(&queue) };
    (launch.unwrap().wait_timeout(Duration::from_secs(60))).unwrap();
}

fn profile_of(gpu: &Gpu, work: impl FnOnce()) -> Profile {
    let sampler = gpu.start_sampling(EVERY_INSTRUCTION).unwrap();
    work();
    sampler.stop().unwrap()
}

fn names(profile: &Profile) -> Vec<(Option<&str>, bool)> {
    let functions = profile.functions.iter();
    Vec::from_iter(functions.map(|it| (it.name.as_deref(), it.is_kernel)))
}

#[test]
fn modules_that_come_and_go_keep_their_own_samples() {
    let [gpu, peer] = gpus();
    let plain = compile("hot.c", "-mcpu=gfx1100 -Wl,--strip-all");
    let profile = profile_of(&gpu, || {
        run(&gpu, &HOT, "churn", 1000);
        run(&gpu, &plain, "delegate", 100);
        run(&peer, &HOT, "delegate", 5000);
    });
    let expected = [
        (Some("churn"), true),
        (None, false),
        (Some("delegate"), true),
    ];
    assert_eq!(names(&profile), expected);
    assert_eq!((profile.lost, profile.elsewhere), (0, 0));
    let has_lines = profile.functions.iter().map(|it| !it.lines.is_empty());
    assert!(has_lines.eq([true, false, false]));
}

#[test]
fn at_an_interval_of_one_the_counts_are_exact() {
    let [gpu, _] = gpus();
    let profile = profile_of(&gpu, || run(&gpu, &HOT, "delegate", 700));
    assert_eq!(
        names(&profile),
        [(Some("grind"), false), (Some("delegate"), true)]
    );
    let counted = gpu.emulated_counters().unwrap().total.instructions;
    assert_eq!((profile.samples, profile.elsewhere), (counted, 0));

    let grind = &profile.functions[0];
    assert_eq!(grind.instructions[0].samples, 700);
    let [inlined, caller] = ["inlined", "caller"].map(|it| line_marked(SOURCE, it));
    let line = grind.lines.iter().find(|it| it.location.line == inlined);
    let is_inlined = |it: &&aqlrt::profile::Instruction| {
        it.locations.iter().map(|it| it.line).eq([inlined, caller])
    };
    let of_line = grind.instructions.iter().filter(is_inlined);
    assert_eq!(
        line.unwrap().samples,
        of_line.map(|it| it.samples).sum::<u64>()
    );

    let short = format!("{profile:.1}");
    let rest = format!(
        "({} more)\n\n1 more of the functions",
        grind.instructions.len() - 1
    );
    assert!(short.contains(&rest), "{short}");
}

#[test]
fn every_location_is_the_one_that_llvm_gives() {
    let [gpu, _] = gpus();
    let profile = profile_of(&gpu, || {
        run(&gpu, &HOT, "churn", 200);
        run(&gpu, &HOT, "delegate", 9);
    });
    let all = Vec::from_iter(profile.functions.iter().flat_map(|it| &it.instructions));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &*HOT).unwrap();
    let mut symbolizer = rig::tool("llvm-symbolizer");
    (symbolizer.args(["--functions=none", "--obj"])).arg(file.path());
    symbolizer.args(all.iter().map(|it| format!("{:#x}", it.address)));
    let output = rig::run(&mut symbolizer).clean();
    let theirs = Vec::from_iter(output.split_terminator("\n\n"));
    assert!(all.len() > 40 && theirs.len() == all.len(), "{output}");
    for (ours, theirs) in all.iter().zip(theirs) {
        let theirs = theirs.lines().map(|it| it.rsplit_once(':').unwrap().0);
        let theirs = Vec::from_iter(theirs.filter(|it| !it.ends_with(":0")));
        let locations = Vec::from_iter(ours.locations.iter().map(|it| it.to_string()));
        assert_eq!(locations, theirs, "{ours:?}");
    }
}

#[test]
fn a_gpu_has_one_sampler_at_a_time() {
    let [gpu, peer] = gpus();
    let refusal = |interval| gpu.start_sampling(interval).unwrap_err();
    assert_eq!(
        refusal(Interval::Instructions(0)).kind(),
        ErrorKind::InvalidInput
    );
    let first = gpu.start_sampling(EVERY_INSTRUCTION).unwrap();
    assert!(refusal(EVERY_INSTRUCTION).to_string().contains("already"));
    run(&gpu, &HOT, "churn", 9);
    assert_eq!(profile_of(&peer, || {}).samples, 0);
    assert_eq!(names(&first.stop().unwrap()), [(Some("churn"), true)]);

    drop(gpu.start_sampling(EVERY_INSTRUCTION).unwrap());
    run(&gpu, &HOT, "churn", 9);
    assert_eq!(profile_of(&gpu, || {}).samples, 0);
}

#[test]
fn damaged_dwarf_costs_only_lines() {
    let [gpu, _] = gpus();
    let sample = |code: &[u8]| profile_of(&gpu, || run(&gpu, code, "delegate", 9));
    let (whole, changed) = (sample(&HOT), std::cell::Cell::new(0));
    let file = object::File::parse(&HOT[..]).unwrap();
    let sections = (file.sections()).filter(|it| it.name().unwrap().starts_with(".debug_"));
    let sections = Vec::from_iter(sections.map(|it| it.file_range().unwrap()));
    let damage = (
        prop::sample::select(sections),
        any::<u64>(),
        0..6,
        any::<u8>(),
    );
    let mut runner = TestRunner::new(Config {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    });
    let outcome = runner.run(&damage, |((start, size), place, length, byte)| {
        let mut code = HOT.clone();
        let rest = &mut code[(start + place % size) as usize..(start + size) as usize];
        rest.iter_mut()
            .take(1usize << length)
            .for_each(|it| *it = byte);
        let profile = sample(&code);
        prop_assert_eq!(
            (profile.samples, names(&profile)),
            (whole.samples, names(&whole))
        );
        prop_assert!(
            !profile
                .to_string()
                .contains(|it: char| it.is_control() && it != '\n')
        );
        changed.set(changed.get() + usize::from(profile != whole));
        Ok(())
    });
    outcome.unwrap();
    assert!(changed.get() > 30, "the damage showed {changed:?} times");
}
