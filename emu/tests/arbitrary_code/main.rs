//! Whatever a kernel's bytes are, it ends, faults or can be stopped, and the host goes on.
//!
//! `AQLRT_ARBITRARY_SEEDS` sets how many seeds each machine gets, and `AQLRT_ARBITRARY_FIRST` the
//! first.

mod bench;
mod grown;
mod mutated;
#[allow(dead_code)]
#[path = "../machine/rig.rs"]
mod rig;
#[allow(dead_code)]
#[path = "../machine/tools.rs"]
mod tools;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use aqlrt_emu::{Checks, Config, Image};
use bench::{Bench, Tally};
use fastrand::Rng;
use tools::{Build, setting};

/// A machine that takes this long over one run hangs.
const DEADLINE: Duration = Duration::from_secs(90);

type Trial = fn(&mut Bench, &Image, &mut Rng);

/// Tries every seed on one machine, from a thread that may hang without holding up the test.
fn try_seeds(config: Config, objects: Vec<Vec<u8>>, trial: Trial) -> Tally {
    let name = format!("{:?} checks, portable {}", config.checks, config.portable);
    let first = setting("AQLRT_ARBITRARY_FIRST", 0);
    let seeds = first..first + setting("AQLRT_ARBITRARY_SEEDS", 24);
    let (progress, news) = mpsc::channel();
    let current = Arc::new(AtomicU64::new(first));
    let theirs = Arc::clone(&current);
    let worker = thread::spawn(move || {
        let mut bench = Bench::new(config, progress);
        let images: Vec<_> = objects.iter().map(|it| bench.rig.load(it)).collect();
        for seed in seeds {
            theirs.store(seed, Relaxed);
            let image = &images[seed as usize % images.len()];
            trial(&mut bench, image, &mut Rng::with_seed(seed));
        }
        drop(images);
        bench.finish()
    });
    let place = || format!("seed {}, {name}", current.load(Relaxed));
    loop {
        match news.recv_timeout(DEADLINE) {
            Ok(()) => {}
            Err(RecvTimeoutError::Timeout) => panic!("{}: the machine hangs", place()),
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    let tally = (worker.join()).unwrap_or_else(|_| panic!("{} failed", place()));
    println!("{name}: {tally:?}");
    tally
}

fn survives(source: &str, builds: &[Build], trial: Trial) {
    let objects: Vec<_> = builds.iter().map(|build| build.compile(source)).collect();
    for (checks, portable) in [
        (Checks::Basic, false),
        (Checks::Basic, true),
        (Checks::Full, false),
    ] {
        let config = Config {
            checks,
            portable,
            ..Config::default()
        };
        let tally = try_seeds(config, objects.clone(), trial);
        for end in ["ended", "OutOfBounds", "UnknownInstruction"] {
            assert!(tally.contains_key(end), "no run was {end}: {tally:?}");
        }
    }
}

#[test]
fn the_host_survives_random_bytes() {
    let builds = [Build::WAVE32, Build::WAVE64];
    survives(grown::SOURCE, &builds, grown::try_seed);
}

#[test]
fn the_host_survives_mutated_kernels() {
    survives(mutated::SOURCE, &Build::ALL, mutated::try_seed);
}
