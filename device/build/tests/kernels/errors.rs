//! What a mistake in a kernel package looks like.

use std::fs;

use crate::fixture::{Fixture, ask_rustc};

const WITH_PTX: &str = r#".targets(["sm_70"])"#;

const GPU_ONLY_ERROR: &str = r#"
    #[cfg(target_arch = "nvptx64")] const LANES: u32 = "many";
    #[aqlrt_device::kernel] pub fn one() {}
    #[aqlrt_device::kernel] pub fn another() {}"#;

#[test]
fn a_type_error_is_the_hosts_own_and_can_be_mended() {
    let source = |value| {
        format!("#[aqlrt_device::kernel(single)] pub fn k(out: &mut [u32]) {{ out[0] = {value} }}")
    };
    let fixture = Fixture::new("type-error", &source("true"));
    let said = fixture.fail(
        "build",
        &["error[E0308]: mismatched types", "--> src/lib.rs"],
    );
    assert!(
        said.contains("due to 1 previous error") && !said.contains("cannot build"),
        "{said}"
    );
    fixture.set_source(&source("1"));
    assert!(fixture.bundle("").manifest().contains_key("k"));
}

#[test]
fn an_error_on_one_gpu_fails_the_build_in_the_compilers_words() {
    let fixture = Fixture::new("gpu-error", GPU_ONLY_ERROR).options(WITH_PTX);
    let phrases = [
        "expected `u32`, found `&str`",
        "for sm_70",
        &ask_rustc("-V"),
    ];
    let said = fixture.fail("check", &phrases);
    // Not once for each of the four uses of the code: the first copy differs only by a note.
    assert!(said.matches("cannot build").count() <= 2, "{said}");
    // As a dependency from a registry is compiled.
    fixture.fail("rustc --lib -- --cap-lints allow", &phrases);
}

#[test]
fn a_missing_build_script_says_what_to_add() {
    let fixture = Fixture::new("no-script", "");
    fs::remove_file(fixture.directory.join("build.rs")).unwrap();
    fixture.fail(
        "check",
        &[
            "[build-dependencies]",
            "aqlrt_build::Kernels::new().build()",
        ],
    );
}

#[test]
fn using_std_suggests_no_std() {
    Fixture::new("uses-std", "extern crate std;")
        .fail("check", &["can't find crate for `std`", "#![no_std]"]);
}

#[test]
fn a_missing_maths_function_points_to_libm() {
    let source = r#"
        unsafe extern "C" { fn erfinv(x: f64) -> f64; }
        kernel!(k [1, 0x88] (x: *mut f64) { *x = erfinv(*x) });"#;
    Fixture::new("maths", source).fail(
        "check",
        &["erfinv", "math::Float", "`libm` crate", "for gfx1100"],
    );
}

#[test]
fn a_function_that_ptx_lacks_is_named() {
    let source = r#"
        unsafe extern "C" { fn absent(); }
        kernel!(k [1] () { #[cfg(target_arch = "nvptx64")] absent() });"#;
    Fixture::new("ptx-extern", source)
        .options(WITH_PTX)
        .fail("check", &["`absent` is not defined", "for sm_70"]);
}

#[test]
fn a_struct_that_would_arrive_as_a_pointer_is_refused() {
    let source = "
        #[repr(C)] struct Triple(u16, u16, u32);
        kernel!(k [1, 0x88, 8] (out: *mut u32, triple: Triple) { *out = triple.2 });";
    let phrases = [
        "argument 1 of kernel `k`",
        "pass a value of 8 bytes at offset 8",
        "expects a pointer",
    ];
    Fixture::new("aggregate", source).fail("check", &phrases);
}

#[test]
fn a_ptx_entry_must_match_its_declaration() {
    let source = r#"
        #[cfg(target_arch = "nvptx64")] type Word = u64;
        #[cfg(not(target_arch = "nvptx64"))] type Word = u32;
        kernel!(k [1, 4] (word: Word) {});"#;
    let phrases = [
        "argument 0 of kernel `k`",
        "expects a value of 8 bytes",
        "for sm_70",
    ];
    Fixture::new("ptx-arguments", source)
        .options(WITH_PTX)
        .fail("check", &phrases);
}

#[test]
fn a_declaration_needs_its_kernel_and_a_known_version() {
    let fixture = Fixture::new(
        "declarations",
        "#[unsafe(no_mangle)] static aqlrt_kernel_ghost: [u8; 1] = [1];",
    );
    fixture.fail(
        "check",
        &["kernel `ghost` is declared, but the code lacks its entry"],
    );
    fixture.set_source("kernel!(k [2] () {});");
    fixture.fail(
        "check",
        &[
            "kernel `k`",
            "the same version of aqlrt-build and aqlrt-device",
        ],
    );
}

#[test]
fn a_wrong_target_is_named() {
    let with = |list| Fixture::new("wrong-target", "").env("AQLRT_TARGETS", list);
    with("navi31").fail("check", &["in AQLRT_TARGETS: unknown target `navi31`"]);
    with("gfx1199").fail("check", &["does not know `gfx1199`", "gfx1201"]);
}

#[test]
fn a_print_statement_is_checked_as_the_standard_one_is() {
    let source = r#"
        use aqlrt_device::println;
        struct Plain;
        fn no_trait() { println!("{}", Plain) }
        fn wrong_trait() { println!("{:x}", 1.5f32) }
        fn too_few() { println!("{} {}", 1) }
        fn too_many() { println!("{}", 1, 2) }
        fn named_twice() { println!("{a}", a = 1, a = 2) }
        fn named_first() { println!("{} {}", a = 1, 2) }
        fn no_variable() { println!("{absent}") }
        fn no_style() { println!("{:q}", 1) }
        fn narrow_width() { println!("{:1$}", 1, 2u8) }"#;
    let phrases = [
        "`Plain` doesn't implement",
        "`f32: LowerHex` is not satisfied",
        "2 positional arguments in format string, but there is 1 argument",
        "argument never used",
        "duplicate argument named `a`",
        "positional arguments cannot follow named arguments",
        "cannot find value `absent`",
        "unknown format trait `q`",
        "expected `&usize`, found `&u8`",
    ];
    Fixture::new("print-errors", source).fail("check", &phrases);
}

#[test]
fn too_much_static_lds_names_the_kernel() {
    let source = |bytes: usize| {
        format!(
            "#[aqlrt_device::kernel] pub fn greedy(at: usize, out: aqlrt_device::Each<u32>) {{
                let (a, b) = (aqlrt_device::lds!([u32; {0}]), aqlrt_device::lds!([u32; {0}]));
                if let Some(out) = out.mine() {{ *out = a[at].swap(1) + b[at].swap(2) }}
            }}",
            bytes / 8
        )
    };
    let fixture = Fixture::new("much-lds", &source(66 << 10)).options(WITH_PTX);
    fixture.fail("check", &["greedy", "67584", "65536", "make them smaller"]);
    fixture.set_source(&source(64 << 10));
    fixture.fail("check", &["`greedy`", "bytes of static LDS", "49152"]);
}

#[test]
fn a_workgroup_that_is_too_deep_for_nvidia_names_the_kernel() {
    let source = "#[aqlrt_device::kernel(workgroup = [1, 1, 65])] pub fn deep() {}";
    Fixture::new("deep-workgroup", source)
        .options(WITH_PTX)
        .fail("check", &["`deep`", "65 work-items along z", "for sm_70"]);
}
