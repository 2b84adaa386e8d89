//! Kernels that call AMD's device libraries, on the emulator and on ROCr over it.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::rig::{Outcome, emulating, run, with_device_libraries};

const AQLRT: &str = env!("CARGO_BIN_EXE_aqlrt");

/// Runs a kernel on each back end, in `directory`, and gives `check` each outcome.
fn on_both(object: &Path, directory: &Path, words: &str, check: impl Fn(Outcome)) {
    for (backend, mut command) in [("emu", Command::new(AQLRT)), ("rocr", emulating([AQLRT]))] {
        let _ = fs::remove_file(directory.join("out"));
        command.env("AQLRT_BACKEND", backend).current_dir(directory);
        check(run(command.arg("run").arg(object).args(words.split(' '))));
    }
}

fn output<T: bytemuck::Pod>(directory: &Path) -> Vec<T> {
    bytemuck::pod_collect_to_vec(&fs::read(directory.join("out")).unwrap())
}

#[test]
fn a_missing_service_is_named_only_when_it_is_used() {
    const HOSTCALL: &str = "hidden_hostcall_buffer";
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path();
    for (source, flags, printf_buffer) in [
        ("services.hip", &["-O2"][..], HOSTCALL),
        ("services.hip", &["-O0", "-mwavefrontsize64"], HOSTCALL),
        (
            "services.hip",
            &["-O1", "-mcode-object-version=4"],
            HOSTCALL,
        ),
        (
            "services.hip",
            &["-O2", "-mprintf-kind=buffered"],
            "hidden_printf_buffer",
        ),
        ("services.cl", &["-O0"], "hidden_printf_buffer"),
        (
            "services.cl",
            &["-O2", "-mcode-object-version=4"],
            "hidden_printf_buffer",
        ),
    ] {
        let object = with_device_libraries(source, flags);
        let launch = |kernel: &str, arguments: &str, check: &dyn Fn(Outcome)| {
            let words = format!("{kernel} --grid 128 --workgroup 64 {arguments}");
            on_both(&object, directory, words.trim_end(), check);
        };
        let fails = |kernel, arguments, service: Option<&str>| {
            launch(kernel, arguments, &|outcome| {
                let outcome = outcome.exits_with(1).says(&format!("kernel `{kernel}`"));
                let named = outcome.stderr.split("hidden argument `").skip(1);
                let named = Vec::from_iter(named.filter_map(|it| it.split('`').next()));
                assert_eq!(
                    named,
                    service.as_slice(),
                    "{source} {flags:?}: {outcome:#?}"
                );
            });
        };
        launch("prints", "out:out:4 i32:0", &|outcome| {
            outcome.clean();
            assert_eq!(output::<i32>(directory), [7]);
        });
        fails("prints", "out:out:4 i32:1", Some(printf_buffer));
        fails("strays", "u64:0 i32:0", None);
        // Version 4 has no heap.
        if source == "services.hip" && !flags.contains(&"-mcode-object-version=4") {
            fails("allocates", "out:out:8 u64:16", Some("hidden_heap_v1"));
            fails("syncs_grid", "", Some("hidden_multigrid_sync_arg"));
        }
    }
}

/// The functions of `maths.cl` on the host, each with the error in ULPs that OpenCL allows it.
fn maths(x: f64, y: f64) -> [(f64, f64); 16] {
    [
        (x / y, 2.5),
        (x.sqrt(), 3.0),
        (y.exp(), 3.0),
        (x.ln(), 3.0),
        (x.powf(y), 16.0),
        (x.sin(), 4.0),
        (x.cos(), 4.0),
        (x.tan(), 5.0),
        (y.exp2(), 3.0),
        (x.log2(), 3.0),
        (x.cbrt(), 2.0),
        (y.tanh(), 5.0),
        (y.atan2(x), 6.0),
        (x.hypot(y), 4.0),
        (x % y, 0.0),
        (x.ln_1p(), 2.0),
    ]
}

fn assert_maths<T: bytemuck::Pod + Into<f64>>(
    object: &Path,
    kernel: &str,
    narrow: fn(f64) -> T,
    epsilon: T,
) {
    // The largest need the long reduction of a sine's argument.
    let pair = |at: i32| [1.37f64.powi(at - 50), f64::from(at * 37 % 64) / 16.0 - 1.99];
    let pairs: Vec<_> = (0..128).map(|at| pair(at).map(narrow)).collect();
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("in"), bytemuck::cast_slice(&pairs)).unwrap();
    let bytes = 16 * pairs.len() * size_of::<T>();
    let words = format!("{kernel} --grid 128 --workgroup 64 in:in out:out:{bytes}");
    on_both(object, directory.path(), &words, |outcome| {
        outcome.clean();
        for (pair, found) in pairs.iter().zip(output::<[T; 16]>(directory.path())) {
            let [x, y] = pair.map(T::into);
            for (at, (exact, ulps)) in maths(x, y).into_iter().enumerate() {
                let found: f64 = found[at].into();
                assert!(
                    (found - exact).abs() <= ulps * epsilon.into() * exact.abs(),
                    "function {at} of {kernel} gives {found} for {x} and {y}, not {exact}"
                );
            }
        }
    });
}

#[test]
fn maths_and_work_item_functions_give_what_opencl_promises() {
    for flags in [&["-O0"][..], &["-O3", "-mwavefrontsize64"]] {
        let object = with_device_libraries("maths.cl", flags);
        assert_maths(&object, "maths_float", |it| it as f32, f32::EPSILON);
        assert_maths(&object, "maths_double", |it| it, f64::EPSILON);

        // The last workgroup is partial.
        let place = |id| {
            [
                id,
                id % 48,
                id / 48,
                1,
                100,
                if id < 96 { 48 } else { 4 },
                3,
                0,
            ]
        };
        let directory = tempfile::tempdir().unwrap();
        let words = "places --grid 100 --workgroup 48 out:out:3200";
        on_both(&object, directory.path(), words, |outcome| {
            outcome.clean();
            assert_eq!(
                output::<[u32; 8]>(directory.path()),
                Vec::from_iter((0..100).map(place))
            );
        });
    }
}
