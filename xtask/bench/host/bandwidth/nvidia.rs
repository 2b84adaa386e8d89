//! The bandwidth of the example `reduce` and of a vector add, beside their twins in CUDA C.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use aqlrt::{Backend, Grid, Launch, Runtime};
use aqlrt_bench::bandwidth::{strided_add, vector_add};
use aqlrt_bench::reduce::{WORKGROUP, add_up};

use crate::Result;
use crate::process::printed;
use crate::report::{Samples, Target, table};

/// 512 MiB in each buffer, which no cache holds.
const ELEMENTS: usize = 1 << 27;
/// The example's grid, for the kernels that loop.
const STRIDING_ITEMS: usize = 1024 * WORKGROUP;
const LAUNCHES: usize = 50;
/// The first is not counted.
const REPEATS: usize = 10;
const DEADLINE: Duration = Duration::from_secs(60);
const TARGET: Target = Target::AtLeast(0.9);

pub fn run() -> Result {
    let folder = tempfile::tempdir()?;
    build_twins(folder.path())?;
    let gpu = Runtime::builder().backend(Backend::Cuda).build()?.gpu(0)?;
    let queue = gpu.queue()?;
    // Sums of eighths are exact in any order.
    let values = Vec::from_iter((0..ELEMENTS).map(|index| (index % 1009) as f32 / 8.0 - 60.0));
    let (a, b) = (gpu.buffer(&values)?, gpu.buffer(&values)?);
    let (mut sum, mut total) = (gpu.zeroed::<f32>(ELEMENTS)?, gpu.buffer(&[0.0])?);

    let reducing = time(|| queue.launch::<add_up>(Grid::of(STRIDING_ITEMS), (&a, &mut total)))?;
    let once: f64 = values.iter().copied().map(f64::from).sum();
    if total.read()? != [once * (LAUNCHES * REPEATS) as f64] {
        return Err("the total of `add_up` is wrong".into());
    }
    let adding = time(|| queue.launch::<vector_add>(Grid::of(ELEMENTS), (&a, &b, &mut sum)))?;
    let (grid, mut again) = (Grid::of(STRIDING_ITEMS), gpu.zeroed::<f32>(ELEMENTS)?);
    let striding = time(|| queue.launch::<strided_add>(grid, (&a, &b, &mut again)))?;
    for (kernel, sum) in [("vector_add", sum), ("strided_add", again)] {
        if !(sum.read()?.into_iter()).eq(values.iter().map(|value| value * 2.0)) {
            return Err(format!("a sum of `{kernel}` is wrong").into());
        }
    }

    let mut rows = Vec::new();
    for (name, twin, items, buffers, ours) in [
        ("`reduce`", "add_up", STRIDING_ITEMS, 1, &reducing),
        (
            "`reduce`, the C with `float4`",
            "add_up_wide",
            STRIDING_ITEMS,
            1,
            &reducing,
        ),
        ("Vector add", "vector_add", ELEMENTS, 3, &adding),
        (
            "Vector add, in strides",
            "strided_add",
            STRIDING_ITEMS,
            3,
            &striding,
        ),
    ] {
        let gigabytes = (buffers * ELEMENTS * size_of::<f32>() * LAUNCHES) as f64 / 1e9;
        let rates =
            |seconds: &[f64]| Samples::from_iter(seconds[1..].iter().map(|it| gigabytes / it));
        let (ours, theirs) = (rates(ours), rates(&time_twin(folder.path(), twin, items)?));
        let verdict = TARGET.judge(ours.median() / theirs.median());
        rows.push(vec![
            name.to_owned(),
            theirs.to_string(),
            ours.to_string(),
            verdict,
        ]);
    }
    println!("On {gpu}.");
    table(&["Kernel", "CUDA C (GB/s)", "aqlrt (GB/s)", "Ratio"], &rows);
    Ok(())
}

/// The seconds of each repeat, from its first launch to the end of its last.
fn time(mut launch: impl FnMut() -> aqlrt::Result<Launch>) -> Result<Vec<f64>> {
    let repeat = |_| {
        let start = Instant::now();
        for _ in 1..LAUNCHES {
            drop(launch()?);
        }
        let last = launch()?;
        // It spins, as `cudaDeviceSynchronize` does: a wait would nap past the end.
        while !last.has_ended() && start.elapsed() < DEADLINE {}
        last.wait_timeout(Duration::ZERO)?;
        Ok(start.elapsed().as_secs_f64())
    };
    (0..REPEATS).map(repeat).collect()
}

fn build_twins(folder: &Path) -> Result {
    fs::write(
        folder.join("common.cuh"),
        include_str!("../../cuda/common.cuh"),
    )?;
    fs::write(
        folder.join("bandwidth.cu"),
        include_str!("../../cuda/bandwidth.cu"),
    )?;
    let arguments = "-O3 -std=c++17 -arch=native bandwidth.cu -o bandwidth".split(' ');
    printed(
        Command::new("nvcc").current_dir(folder).args(arguments),
        "put it on the PATH",
    )
    .map(drop)
}

fn time_twin(folder: &Path, kernel: &str, items: usize) -> Result<Vec<f64>> {
    let numbers = [ELEMENTS, items, LAUNCHES, REPEATS].map(|it| it.to_string());
    let lines = printed(
        Command::new(folder.join("bandwidth"))
            .arg(kernel)
            .args(numbers),
        "set TMPDIR to a folder whose programs can run",
    )?;
    lines.lines().map(|line| Ok(line.parse()?)).collect()
}
