//! Bad sources, bad settings and missing tools.

use std::fs;
use std::os::unix::fs::symlink;

use aqlrt_build::{CodeObjectVersion, ForeignKernels};

use super::languages::bitcode;
use crate::support::*;

fn store() -> ForeignKernels {
    kernels().source("store.cl", STORE).define("VALUE", 1)
}

#[test]
fn diagnostics_name_the_source_and_its_line() {
    let text = "#warning mind this\nint f(void) { return nothing; }";
    let said = assert_fails(
        kernels().source("my dir/bad.c", text).targets(["gfx942"]),
        &[
            "cannot compile my dir/bad.c for gfx942",
            "\nmy dir/bad.c:1:2: warning: mind this",
            "\nmy dir/bad.c:2:22: error: use of undeclared identifier 'nothing'",
        ],
    );
    assert!(
        !said.contains("search") && !said.contains("aqlrt-"),
        "{said}"
    );
    assert_fails(
        kernels().source("bad.ll", "define what"),
        &["\nbad.ll:1:8: error"],
    );
    assert_fails(
        kernels().source("cut.bc", &bitcode(&["-mcpu=gfx1100"])[..99]),
        &["cut.bc", "error"],
    );
    assert_fails(store().flag("--no-such-flag"), &["--no-such-flag"]);
    assert_fails(
        store().flag("-Wl,--no-such-option"),
        &["ld.lld", "--no-such-option"],
    );
}

#[test]
fn an_undefined_symbol_suggests_the_device_libraries_only_if_they_have_it() {
    const HINT: &str = ".device_libraries(true)";
    for (name, symbol) in [
        ("work.c", "sinf"),
        ("work.cl", "get_global_id"),
        ("work.hip", "__ocml_sin"),
    ] {
        let kernels = kernels().file(source(name)).define("MATHS", 1);
        assert_fails(kernels, &["undefined", symbol, HINT]);
    }
    let kernels = kernels().source("k.cl", format!("int mine(void);\n{STORE}"));
    for link in [false, true] {
        let kernels = kernels
            .clone()
            .define("VALUE", "mine()")
            .device_libraries(link);
        assert!(!assert_fails(kernels, &["undefined", "mine"]).contains(HINT));
    }
}

#[test]
fn opencl_s_printf_is_refused_by_name() {
    let kernels = kernels().source("k.cl", r#"kernel void say(int x) { printf("%d", x); }"#);
    for link in [false, true] {
        let parts = ["`printf`", "does not serve"];
        assert_fails(kernels.clone().device_libraries(link), &parts);
    }
}

#[test]
fn bad_settings_are_refused_with_the_reason() {
    let folder = Folder::new();
    fs::create_dir(folder.path("folder.c")).unwrap();
    let generic = store().targets(["gfx11-generic"]);
    for (kernels, reason) in [
        (kernels(), "nothing to compile"),
        (kernels().source("only.h", ""), "nothing to compile"),
        (kernels().file("kernel.cu"), "end its name in .c, .cl"),
        (kernels().file("absent.c"), "cannot use absent.c"),
        (
            kernels().file(folder.path("folder.c")),
            "not an ordinary file",
        ),
        (kernels().source("../up.c", ""), "use a relative path"),
        (
            kernels().source(folder.path("whole.c"), ""),
            "use a relative path",
        ),
        (store().source("store.cl", ""), "two sources are called"),
        (store().targets(["sm_80"]), "only Rust kernels"),
        (store().targets(["gfx942:xnack"]), "unknown feature"),
        (store().targets(["gfx1199"]), "does not know the processor"),
        (store().targets(["gfx1100:xnack+"]), "lacks a feature"),
        (
            store().flag("-mwavefrontsize64"),
            "waves of 64 lanes instead of 32",
        ),
        (
            store().flag("-mcode-object-version=4"),
            "version 4 instead of 5",
        ),
        (
            generic.code_object_version(CodeObjectVersion::V5),
            "version 6",
        ),
    ] {
        assert_fails(kernels, &[reason]);
    }
}

#[test]
fn ir_for_another_target_is_refused() {
    let with = |flags| kernels().source("k.bc", bitcode(flags));
    assert_fails(
        with(&["-mcpu=gfx90a"]),
        &["for gfx1100", "is IR for gfx90a"],
    );
    assert_fails(
        with(&["-mcpu=gfx1100"]).targets(["gfx1100:wave64"]),
        &["waves of 32 lanes"],
    );
    let newer = with(&["-mcpu=gfx1100", "-mcode-object-version=6"]);
    assert_fails(newer.source("other.c", ""), &["`code_object_version`"]);
    let host = kernels().source("k.ll", "target triple = \"x86_64-pc-linux-gnu\"");
    assert_fails(host, &["is IR for x86_64-pc-linux-gnu"]);
}

#[test]
fn missing_device_libraries_say_how_to_get_them() {
    let folder = Folder::new();
    let kernels = store().device_libraries(true);
    let remedy = [
        folder.path("").display().to_string(),
        "rocm-device-libs".into(),
    ];
    assert_fails(
        kernels.clone().rocm_path(folder.path("")),
        &[&remedy[0], &remedy[1]],
    );
    assert_fails(
        kernels.targets(["gfx1199"]),
        &["lack", "oclc_isa_version_1199.bc"],
    );
}

#[test]
fn a_missing_or_old_compiler_names_the_remedy() {
    let folder = Folder::new();
    let with = |name, body| store().compiler(folder.script(name, body));
    assert_fails(
        store().compiler("no-such-clang"),
        &["no-such-clang", "apt-get install"],
    );
    assert_fails(
        with("gcc", "echo gcc 12.2.0"),
        &["is not clang", "AQLRT_CLANG"],
    );
    assert_fails(
        with("old", "echo clang version 14.0.6"),
        &["is clang 14", "18 or later"],
    );
    // LLVM's words for bitcode from a later version.
    let reader = "[ $1 = --version ] && echo clang version 22.1.0 && exit
        echo \"error: Invalid record (Producer: 'LLVM23.1.0' Reader: 'LLVM 22.1.0')\" >&2; exit 1";
    assert_fails(
        with("reader", reader),
        &["LLVM23.1.0", "too old for the device libraries"],
    );
}

#[test]
#[ignore = "another test runs it"]
fn print_outcome() {
    println!("{:?}", store().device_libraries(true).compile());
}

#[test]
fn tools_and_libraries_are_found_through_the_environment_alone() {
    let folder = Folder::new();
    let outcome = |variables: &[(&str, &std::path::Path)]| {
        let mut child = child_test("errors::print_outcome");
        child.env_clear().env("PATH", folder.path("bin"));
        String::from_utf8(output_of(child.envs(variables.iter().copied()))).unwrap()
    };
    let (clang, rocm) = (llvm_tool("clang"), rocm());
    let lonely = folder.script("lonely", "echo clang version 22.1.0");
    assert_says(
        &outcome(&[("AQLRT_CLANG", &lonely)]),
        &["no ld.lld", "install lld 22"],
    );
    // A machine with ROCm has its clang.
    if !fs::exists("/opt/rocm").unwrap() {
        assert_says(
            &outcome(&[]),
            &["no clang on the PATH", "apt-get install clang-22"],
        );
    }
    assert_says(
        &outcome(&[("AQLRT_CLANG", &clang), ("ROCM_PATH", &rocm)]),
        &["Ok("],
    );
    fs::create_dir(folder.path("bin")).unwrap();
    symlink(clang, folder.path("bin/clang")).unwrap();
    assert_says(&outcome(&[("CONDA_PREFIX", &rocm)]), &["Ok("]);
}
