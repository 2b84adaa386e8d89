//! How the time and the memory that loading takes grow with the number of kernels.

use std::time::Duration;

use aqlrt::code::File;
use aqlrt::raw::Module;
use aqlrt::{Gpu, Grid, Runtime};

use crate::Result;
use crate::allocator::peak_during;
use crate::llvm::CodeObject;
use crate::report::{Samples, Target, figure, table};

const FEW: usize = 100;
const MANY: usize = 1000;
const REPEATS: usize = 21;
/// For each kernel. Linear growth gives 1, and quadratic 10.
const GROWTH: Target = Target::AtMost(1.5);

/// Something to do with a file of so many kernels.
type Work = fn(&Gpu, &[u8], usize) -> Result;

/// `kernel_N(unsigned int*)` stores N.
fn object(kernels: usize) -> Result<CodeObject> {
    let attributes = r#"__attribute__((amdgpu_kernel, overloadable, visibility("protected")))"#;
    let kernel = |n| format!("{attributes} void kernel_{n}(unsigned *out) {{ *out = {n}; }}\n");
    CodeObject::compile(&String::from_iter((0..kernels).map(kernel)), "gfx1100", &[])
}

fn read(_: &Gpu, file: &[u8], kernels: usize) -> Result {
    let file = File::parse(file)?;
    let counts = file.objects().map(|it| Ok(it.kernels()?.len()));
    match counts.sum::<Result<usize>>()? {
        count if count == kernels => Ok(()),
        count => Err(format!("{count} kernels were read, not {kernels}").into()),
    }
}

fn load(gpu: &Gpu, file: &[u8], _: usize) -> Result {
    Ok(Module::load(gpu, file).map(drop)?)
}

fn find_all(gpu: &Gpu, file: &[u8], kernels: usize) -> Result {
    let module = Module::load(gpu, file)?;
    Ok((0..kernels).try_for_each(|n| module.kernel(&format!("kernel_{n}")).map(drop))?)
}

/// Runs the last kernel.
fn check(gpu: &Gpu, file: &[u8], kernels: usize) -> Result {
    let (last, mut out) = (kernels - 1, gpu.buffer(&[0u32])?);
    let kernel = Module::load(gpu, file)?.kernel(&format!("kernel_{last}"))?;
    let (launch, queue) = (kernel.prepare(Grid::linear(1, 1)), gpu.queue()?);
    // SAFETY: the kernel writes one word.
    unsafe { launch.buffer_mut(&mut out).launch(&queue) }?.wait_timeout(Duration::from_secs(60))?;
    match out.read()?[0] as usize {
        stored if stored == last => Ok(()),
        stored => Err(format!("kernel {last} stored {stored}").into()),
    }
}

/// This thread's, so that other programs do not count.
fn cpu_milliseconds() -> f64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: it writes only `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6
}

/// The milliseconds, and the most KiB at once, that `work` takes.
fn measure(work: impl FnOnce() -> Result) -> Result<[f64; 2]> {
    let start = cpu_milliseconds();
    let (outcome, bytes) = peak_during(work);
    outcome.map(|()| [cpu_milliseconds() - start, bytes as f64 / 1024.0])
}

fn rows(name: &str, gpu: &Gpu, files: &[Vec<u8>; 2], work: Work) -> Result<[Vec<String>; 2]> {
    let of = |at: usize, kernels| measure(|| work(gpu, &files[at], kernels));
    // In turn, so that both meet the same machine.
    let runs = (0..REPEATS).map(|_| Ok([of(0, FEW)?, of(1, MANY)?]));
    let runs = runs.collect::<Result<Vec<_>>>()?;
    Ok(
        [(0, "CPU time (ms)"), (1, "peak heap (KiB)")].map(|(measure, unit)| {
            let median =
                |size: usize| Samples::from_iter(runs.iter().map(|it| it[size][measure])).median();
            let (few, many) = (median(0), median(1));
            let growth = GROWTH.judge(many / MANY as f64 / (few / FEW as f64));
            vec![format!("{name}: {unit}"), figure(few), figure(many), growth]
        }),
    )
}

pub fn run(_: &[String]) -> Result {
    let rt = Runtime::new()?;
    let (gpu, [few, many]) = (rt.gpu(0)?, [object(FEW)?, object(MANY)?]);
    let plain = [few.bytes()?, many.bytes()?];
    let compressed = [few.compressed("gfx1100")?, many.compressed("gfx1100")?];
    for files in [&plain, &compressed] {
        check(&gpu, &files[0], FEW)?;
        check(&gpu, &files[1], MANY)?;
    }
    let all = [
        rows("Read a code object", &gpu, &plain, read)?,
        rows("Load it", &gpu, &plain, load)?,
        rows("Load it from a compressed bundle", &gpu, &compressed, load)?,
        rows(
            "Load it and find each kernel, demangled",
            &gpu,
            &plain,
            find_all,
        )?,
    ];
    println!(
        "On `{}`, medians of {REPEATS}. The heap is Rust's, without ROCr's.",
        rt.backend()
    );
    table(
        &[
            "Measure",
            "100 kernels",
            "1,000 kernels",
            "Growth for each kernel",
        ],
        all.as_flattened(),
    );
    Ok(())
}
