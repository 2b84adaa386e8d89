//! A kernel pays only for the maths that it calls.

/// The build's report on every kernel.
const RESOURCES: &str = include_str!(concat!(env!("OUT_DIR"), "/resources.txt"));

/// The figure before `unit` in the kernel's line.
fn used(kernel: &str, target: &str, unit: &str) -> u32 {
    let start = format!("{kernel} on {target}: ");
    let line = RESOURCES.lines().find_map(|line| line.strip_prefix(&start));
    let mut figures = line.unwrap().split(", ");
    figures
        .find_map(|it| it.strip_suffix(unit))
        .unwrap()
        .trim()
        .parse()
        .unwrap()
}

#[test]
fn registers_and_scratch_are_as_documented() {
    for (kernels, registers, scratch) in [
        (
            &["double", "append_row", "exact_f16", "exact_f32", "fast_f32"][..],
            16,
            0,
        ),
        (
            &["exact_f64", "ln_f32", "ln_f64", "pow_f32", "pow_f64"],
            40,
            0,
        ),
        (&["exp_f32", "exp_f64"], 24, 16),
        (&["sin_f32", "sin_f64"], 40, 600),
    ] {
        for kernel in kernels {
            assert!(
                used(kernel, "gfx1100", "VGPRs") <= registers,
                "{kernel}: {RESOURCES}"
            );
            assert!(
                used(kernel, "gfx1100", "bytes of scratch") <= scratch,
                "{kernel}: {RESOURCES}"
            );
        }
    }
}

#[test]
fn the_matmul_example_spills_nothing() {
    for target in ["gfx1100", "gfx1100:wave64", "gfx942"] {
        assert_eq!(used("multiply", target, "bytes of scratch"), 0, "{target}");
    }
}
