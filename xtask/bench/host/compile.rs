//! What the cache saves when a kernel is compiled at run time.

use std::time::Instant;

use aqlrt_build::ForeignKernels;

use crate::Result;
use crate::report::{Samples, Target, table};

const REPEATS: usize = 7;

const SOURCES: [(&str, &str); 3] = [
    (
        "wave.c",
        "#include <aqlrt.h>\n#include <math.h>\n\
         AQLRT_KERNEL void wave(float *x) { x += __builtin_amdgcn_workitem_id_x(); *x = sinf(*x); }",
    ),
    (
        "wave.cl",
        "kernel void wave(global float *x) { x += get_global_id(0); *x = sin(*x); }",
    ),
    (
        "wave.hip",
        "__global__ void wave(float *x) { x += threadIdx.x; *x = sinf(*x); }",
    ),
];

/// The milliseconds of a first compilation and of a second.
fn measure(name: &str, text: &str) -> Result<[f64; 2]> {
    let cache = tempfile::tempdir()?;
    let kernels = ForeignKernels::new().source(name, text);
    let kernels = kernels.device_libraries(true).cache_dir(cache.path());
    let timed = || {
        let start = Instant::now();
        let compiled = kernels.compile();
        compiled.map(|it| (it, start.elapsed().as_secs_f64() * 1e3))
    };
    let ((first, cold), (second, cached)) = (timed()?, timed()?);
    if first.is_cached() || !second.is_cached() || first.bytes() != second.bytes() {
        return Err(format!("the cache did not give {name} back: {first:?}, {second:?}").into());
    }
    Ok([cold, cached])
}

pub fn run(_arguments: &[String]) -> Result {
    let mut rows = Vec::new();
    for (name, text) in SOURCES {
        let times = (0..REPEATS).map(|_| measure(name, text));
        let times = times.collect::<Result<Vec<_>>>()?;
        let [cold, cached] = [0, 1].map(|at| Samples::from_iter(times.iter().map(|it| it[at])));
        let ratio = Target::AtLeast(20.0).judge(cold.median() / cached.median());
        rows.push(vec![
            name.into(),
            cold.to_string(),
            cached.to_string(),
            ratio,
        ]);
    }
    table(&["Source", "Cold (ms)", "Cached (ms)", "Ratio"], &rows);
    Ok(())
}
