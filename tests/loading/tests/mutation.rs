//! Each reader, and the loader behind it, on damaged files. With `AQLRT_FUZZ_SECONDS` each test goes
//! on for that long, from the seed in `AQLRT_FUZZ_SEED`.

use std::collections::HashSet;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use aqlrt::code::Plain;
use aqlrt::raw::{Address, Module};
use aqlrt::{ErrorKind, Grid, Result};
use fastrand::Rng;

use crate::builds::*;
use crate::llvm_support::{compile, link};
use crate::mutator::Sample;
use crate::refusals::inspect;
use crate::support::within_deadline;
use crate::{load, names};

/// How many files have one deadline. Without `AQLRT_FUZZ_SECONDS` there is one batch.
const BATCH: usize = 1500;
const MAX_SAMPLES: usize = 2000;

/// What a reader made of some bytes, in words. A new outcome makes them a sample to damage further.
type Trial = fn(&[u8], &mut Rng) -> String;

struct Campaign {
    rng: Rng,
    samples: Vec<Sample>,
    originals: usize,
    outcomes: HashSet<String>,
    tried: usize,
    accepted: usize,
    /// The file being tried, for when the process does not survive it.
    last: std::fs::File,
}

impl Campaign {
    fn batch(mut self, trial: Trial) -> Self {
        for _ in 0..BATCH {
            let among = if self.rng.bool() {
                self.originals
            } else {
                self.samples.len()
            };
            let sample = self.samples[self.rng.usize(..among)].mutated(&mut self.rng);
            self.last.set_len(sample.bytes.len() as u64).unwrap();
            self.last.write_all_at(&sample.bytes, 0).unwrap();
            let outcome = trial(&sample.bytes, &mut self.rng);
            self.tried += 1;
            self.accepted += usize::from(outcome.is_empty());
            // Without the numbers and names, which vary without end.
            let words = outcome.split('`').step_by(2).flat_map(str::chars);
            let shape = words
                .filter(|it| !it.is_ascii_hexdigit())
                .take(150)
                .collect();
            if self.outcomes.insert(shape) && self.samples.len() < MAX_SAMPLES {
                self.samples.push(sample);
            }
        }
        self
    }
}

fn mutate(name: &str, originals: &[&[u8]], trial: Trial) {
    let setting = |name| std::env::var(name).map_or(0, |it| it.parse::<u64>().unwrap());
    let end = Instant::now() + Duration::from_secs(setting("AQLRT_FUZZ_SECONDS"));
    let last = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("mutated-{name}"));
    eprintln!("the last file tried is {}", last.display());
    let mut campaign = Campaign {
        rng: Rng::with_seed(setting("AQLRT_FUZZ_SEED")),
        samples: originals.iter().map(|it| Sample::new(it)).collect(),
        originals: originals.len(),
        outcomes: HashSet::new(),
        tried: 0,
        accepted: 0,
        last: std::fs::File::create(last).unwrap(),
    };
    while campaign.tried == 0 || Instant::now() < end {
        campaign = within_deadline(move || campaign.batch(trial));
    }
    let (tried, accepted, outcomes) = (campaign.tried, campaign.accepted, campaign.outcomes.len());
    eprintln!("{name}: {tried} tried, {accepted} accepted, {outcomes} outcomes");
    assert!(
        accepted > 0 && outcomes >= 10,
        "the damage is too great or too slight"
    );
}

fn use_all(module: &Module) {
    for kernel in module.kernels() {
        _ = module.kernel(kernel.name());
        _ = kernel.describe();
        let dispatch = kernel.prepare(Grid::linear(64, 64));
        _ = dispatch.arg(1u32).arg(Address(8)).arg(Address(8)).finish();
    }
    for (symbol, address) in module.symbols() {
        _ = module
            .host_copy(address, symbol.size as usize)
            .map(|it| it.last().copied());
    }
    let missing = module.kernel("no such").unwrap_err().to_string();
    assert_eq!(Plain(&missing).to_string(), missing);
}

fn inspect_and_load(file: &[u8], _: &mut Rng) -> String {
    let results: [Result<()>; 2] = [load(file).map(|it| use_all(&it)), inspect(file)];
    let mut texts = Vec::new();
    for error in results.into_iter().filter_map(Result::err) {
        let text = error.to_string();
        assert_eq!(error.kind(), ErrorKind::Load, "{text}");
        assert_eq!(Plain(&text).to_string(), text);
        texts.push(text);
    }
    texts.into_iter().next().unwrap_or_default()
}

#[test]
fn code_objects() {
    let opencl = [
        "-xcl",
        "-mcpu=gfx1100",
        "-O0",
        "-cl-kernel-arg-info",
        "-mcode-object-version=4",
    ];
    let originals = [&*OBJECT, &link(&compile(AFFINE, &opencl)), &names::OBJECT];
    mutate("object", &originals.map(Vec::as_slice), inspect_and_load);
}

#[test]
fn plain_bundles() {
    let alone = bundle(&[("gfx1100", &OBJECT)], None);
    mutate(
        "bundle",
        &[&BUNDLE, &alone, &alone.repeat(2)],
        inspect_and_load,
    );
}

#[test]
fn compressed_bundles() {
    mutate(
        "compressed",
        &Vec::from_iter(COMPRESSED.iter().map(Vec::as_slice)),
        inspect_and_load,
    );
}

/// The hash keeps damage to a stream from ever reaching what reads its contents.
#[test]
fn bundles_that_were_damaged_and_then_compressed() {
    let trial: Trial = |plain, rng| inspect_and_load(&with_zlib(rng.u16(1..=3), plain), rng);
    mutate(
        "recompressed",
        &[&bundle(&[("gfx1100", &OBJECT)], None)],
        trial,
    );
}

#[test]
fn rust_bundles() {
    let code = <aqlrt_tests_trace::traced::bump as aqlrt::Kernel>::code();
    mutate("rust", &[code], inspect_and_load);
}

#[test]
fn host_programs() {
    let entries = [("hip-amdgcn-amd-amdhsa--gfx1100", &OBJECT[..])];
    let sections = labelled(&crate::refusals::host_object(), &entries, None);
    mutate("host", &[&LIBRARY, &UNITS[0], &sections], inspect_and_load);
}

#[test]
fn mangled_names() {
    let originals = [
        "_ZN4blas4fillINS_3BoxINS1_IiEEEELi7EEEvPj",
        "_ZN2at6native12_GLOBAL__N_16kernelILi4EZZNS0_3addERNS_4IterEENKUlvE_clEvEUlffE_St5arrayIPcLm3EEEEviT0_T1_",
        "_Z5applyIJifEENSt9enable_ifIXgtsZT_Li1EEvE4typeEDpT_PFvDTplfp_Li1EEEA3_M1SKFivE",
    ];
    let trial: Trial = |name, _| match names::demangled(&String::from_utf8_lossy(name)) {
        Some(_) => String::new(),
        None => "x".repeat(1 + name.len() / 4),
    };
    mutate("name", &originals.map(str::as_bytes), trial);
}
