//! Buffer instructions that convert their elements, against values worked out from the manual.

use aqlrt_emu::{Cause, Fault};

use crate::rig::Rig;
use crate::tools::Build;

/// What registers and memory hold where a case says nothing.
const OLD: u32 = 0x7777_7777;

/// An instruction, the last word of its resource, the words that it reads and those that it writes.
type Case = (String, u32, &'static [u32], &'static [u32]);

/// A resource's format code, and its selectors from W down to X, each as one octal digit.
const fn resource(format: u32, selectors: u32) -> u32 {
    3 << 28 | format << 12 | selectors
}

const RGBA8_UNORM: u32 = 42;
const RGBA32_UINT: u32 = 61;

/// `operation` is like `load_d16_format_xy`.
fn operands(operation: &str) -> String {
    let components = operation.rsplit('_').next().unwrap().len();
    let registers = components.div_ceil(if operation.contains("d16") { 2 } else { 1 });
    format!("{operation} v[4:{}], off, s[8:11], 0", 3 + registers)
}

fn typed(operation: &str, format: &str, from: &'static [u32], to: &'static [u32]) -> Case {
    let text = format!("tbuffer_{} format:[BUF_FMT_{format}]", operands(operation));
    // Neither the resource's format nor its selectors count.
    (text, resource(RGBA8_UNORM, 0o1111), from, to)
}

fn untyped(operation: &str, word: u32, from: &'static [u32], to: &'static [u32]) -> Case {
    (format!("buffer_{}", operands(operation)), word, from, to)
}

fn padded(words: &[u32]) -> [u32; 4] {
    std::array::from_fn(|at| words.get(at).copied().unwrap_or(OLD))
}

/// What each case writes: four registers if it loads, and 16 bytes of memory if it stores.
fn run(cases: &[Case]) -> Vec<Result<Vec<u32>, Box<Fault>>> {
    let kernel = |(index, (text, word, ..)): (usize, &Case)| {
        format!(
            r#"KERNEL case{index}(words *registers, u64 memory) {{
              words resource = {{memory, memory >> 32, 16, {word}}};
              __asm__ volatile("{text}\n s_waitcnt 0"
                : "+{{v[4:7]}}"(*registers) : "{{s[8:11]}}"(resource) : "memory");
            }}
            "#
        )
    };
    let kernels: String = cases.iter().enumerate().map(kernel).collect();
    let source = format!("typedef u32 words __attribute__((ext_vector_type(4)));\n{kernels}");
    let rig = Rig::new();
    let image = rig.load(&Build::WAVE32.compile(&source));
    let outcome = |(index, (text, _, from, _)): (usize, &Case)| {
        let (from, to) = (rig.private(&padded(from)), rig.private(&padded(&[])));
        let mut arguments = [to.address(), from.address()];
        if text.contains("store") {
            arguments.reverse();
        }
        rig.try_run(&rig.launch(&image, &format!("case{index}"), (1, 1), &arguments))?;
        Ok(to.read())
    };
    cases.iter().enumerate().map(outcome).collect()
}

fn check(cases: &[Case]) {
    for ((text, .., to), outcome) in cases.iter().zip(run(cases)) {
        let written = outcome.unwrap();
        assert!(written == padded(to), "{text}: {written:08x?}");
    }
}

macro_rules! floats {
    ($($value:expr),*) => { const { &[$(f32::to_bits($value)),*] } };
}

#[test]
#[rustfmt::skip]
fn loads_widen_each_kind_of_channel() {
    check(&[
        typed("load_format_xyzw", "8_8_8_8_UNORM", &[0xff33_0100], floats![0.0, 1.0 / 255.0, 0.2, 1.0]),
        typed("load_format_xyzw", "8_8_8_8_SNORM", &[0x7f81_80ff], floats![-1.0 / 127.0, -1.0, -1.0, 1.0]),
        typed("load_format_xy", "16_16_USCALED", &[0xffff_0003], floats![3.0, 65535.0]),
        typed("load_format_xy", "16_16_SSCALED", &[0xffff_0003], floats![3.0, -1.0]),
        typed("load_format_xyzw", "8_8_UINT", &[0x1234_80ff], &[0xff, 0x80, 0, 0]),
        typed("load_format_xyz", "16_SINT", &[0x1234_8000], &[0xffff_8000, 0, 0]),
        typed("load_format_xy", "16_16_FLOAT", &[0x0001_c100], floats![-2.5, 1.0 / 16_777_216.0]),
        typed("load_format_xyzw", "32_32_32_FLOAT", &[1, 0x7f80_0001, 3, 4], &[1, 0x7f80_0001, 3, 0]),
        typed("load_format_x", "32_32_32_32_SINT", &[5, 6, 7, 8], &[5]),
        typed("load_format_xyzw", "2_10_10_10_UINT", &[2 << 30 | 7 << 20 | 6 << 10 | 1023], &[1023, 6, 7, 2]),
        typed("load_format_xyzw", "10_10_10_2_SINT", &[7 << 22 | 6 << 12 | 5 << 2 | 3], &[!0, 5, 6, 7]),
        typed("load_format_xyz", "10_11_11_FLOAT", &[0x1f0 << 22 | 0x7c0 << 11 | 0x3c1], floats![1.015625, f32::INFINITY, 1.5]),
        typed("load_format_xyz", "11_11_10_FLOAT", &[0x400 << 21 | 0x3c0 << 10 | 0x1f0], floats![1.5, 1.0, 2.0]),
    ]);
}

#[test]
#[rustfmt::skip]
fn stores_round_and_saturate() {
    check(&[
        typed("store_format_xyzw", "8_8_8_8_UNORM", floats![-1.0, 0.5, f32::NAN, 2.0], &[0xff00_8000]),
        typed("store_format_xy", "8_8_SNORM", floats![-2.0, 0.25], &[0x7777_2081]),
        typed("store_format_xy", "8_8_SSCALED", floats![-200.0, 3.0], &[0x7777_0380]),
        typed("store_format_xyzw", "8_UINT", &[300, 1, 2, 3], &[0x7777_77ff]),
        typed("store_format_xy", "16_16_SINT", &[0xfff0_0000, !1], &[0xfffe_8000]),
        typed("store_format_xy", "16_16_FLOAT", floats![1e9, -2.5], &[0xc100_7bff]),
        typed("store_format_xyz", "10_11_11_FLOAT", floats![1.015625, -1.0, 1.5], &[0x1f0 << 22 | 0x3c1]),
        typed("store_format_xyzw", "2_10_10_10_UNORM", floats![1.0, 0.0, 0.0, 0.34], &[1 << 30 | 1023]),
        typed("store_format_xy", "32_32_32_UINT", &[!0, 2, 3], &[!0, 2, 0]),
    ]);
}

#[test]
#[rustfmt::skip]
fn d16_takes_halves_of_registers() {
    check(&[
        // From 32 bits a float is truncated, and anything else is rounded.
        typed("load_d16_format_xy", "32_32_FLOAT", &[0x3f80_1fff, 0xc020_0000], &[0xc100_3c00]),
        typed("load_d16_format_x", "16_UNORM", &[0xfffe], &[0x7777_3c00]),
        typed("load_d16_format_xyz", "8_8_8_8_SINT", &[0x0403_02ff], &[0x0002_ffff, 0x7777_0003]),
        typed("store_d16_format_xyzw", "32_32_32_32_SINT", &[0x0002_ffff, 0x0004_0003], &[!0, 2, 3, 4]),
        typed("store_d16_format_xy", "32_32_FLOAT", &[0xc100_3c00], floats![1.0, -2.5]),
        untyped("load_d16_hi_format_x", resource(RGBA8_UNORM, 0o7654), &[0xff], &[0x3c00_7777]),
        untyped("store_d16_hi_format_x", resource(RGBA8_UNORM, 0o7654), &[0x3c00_3800], &[0xff]),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_resource_gives_the_format_and_selects_the_channels() {
    check(&[
        untyped("load_format_xyzw", resource(RGBA32_UINT, 0o1047), &[5, 6, 7, 8], &[8, 5, 0, 1]),
        untyped("load_format_xy", resource(RGBA8_UNORM, 0o15), &[0x3300], floats![0.2, 1.0]),
        untyped("load_d16_format_xy", resource(RGBA8_UNORM, 0o10), &[!0], &[0x3c00_0000]),
        untyped("store_format_xyzw", resource(RGBA32_UINT, 0o7456), &[5, 6, 7, 8], &[7, 6, 5, 8]),
        // Without a format it is unbound.
        untyped("load_format_xy", resource(0, 0o7654), &[5, 6], &[0, 0]),
        untyped("store_format_xy", resource(0, 0o7654), &[5, 6], &[]),
    ]);
}

#[test]
fn an_element_is_aligned_and_wholly_in_range() {
    let at = |offset: u32, operation| {
        let (text, word, from, to) = typed(operation, "32_32_UINT", &[5, 6, 7, 8], &[]);
        (format!("{text} offset:{offset}"), word, from, to)
    };
    let outcomes = run(&[
        at(8, "load_format_x"),
        at(12, "load_format_x"),
        at(12, "store_format_x"),
        at(2, "load_format_x"),
    ]);
    let [last, past, dropped, misaligned] = outcomes.try_into().unwrap();
    assert_eq!(last.unwrap(), padded(&[7]));
    assert_eq!(past.unwrap(), padded(&[0]));
    assert_eq!(dropped.unwrap(), padded(&[]));
    let cause = misaligned.unwrap_err().cause;
    assert!(matches!(cause, Cause::Misaligned(_)), "{cause}");
}
