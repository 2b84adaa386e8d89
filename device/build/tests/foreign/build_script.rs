//! A package compiles foreign kernels in its build script, beside its Rust kernels.

use aqlrt::Runtime;
use aqlrt::raw::Module;

use super::languages::check_work;
use crate::bundle::{Bundle, GFX1100};
use crate::fixture::Fixture;
use crate::support::*;

const BUILD: &str = r##"
fn main() {
    let out = std::env::var("OUT_DIR").unwrap();
    std::fs::write(format!("{out}/made.h"), "#define HUNDRED 100").unwrap();
    aqlrt_build::Kernels::new().build();
    aqlrt_build::ForeignKernels::new()
        .file("my kernels/ядро.cl")
        .file("my kernels/work.c")
        .include("in clude")
        .include(out)
        .define("MATHS", 1)
        .device_libraries(true)
        .build("foreign.hsaco");
}"##;

/// The library is compiled for the GPU too, and includes the file there as well.
const LIBRARY: &str =
    r#"pub static FOREIGN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/foreign.hsaco"));"#;
const MAIN: &str =
    "fn main() { std::io::Write::write_all(&mut std::io::stdout(), kernels::FOREIGN).unwrap() }";

const KERNEL: &str = "\
#include <value.h>
#include <made.h>
#warning mind this
#ifdef FROM_HOST
#error the host's flags leaked
#endif
#ifndef EXTRA
#define EXTRA 0
#endif
#define VALUE HUNDRED + EXTRA + IN_HEADER
";

#[test]
fn it_is_built_watched_and_run() {
    let package = Fixture::new("foreign", LIBRARY);
    package.write("build.rs", BUILD);
    package.write("src/main.rs", MAIN);
    package.write("my kernels/ядро.cl", &format!("{KERNEL}{STORE}"));
    package.write("my kernels/work.c", include_str!("sources/work.c"));
    package.write("in clude/value.h", "#define IN_HEADER 1");
    let package = (package.env("CFLAGS", "-DFROM_HOST -march=native"))
        .env("TARGET_CFLAGS", "-DFROM_HOST")
        .env("CPPFLAGS", "-DFROM_HOST")
        .env("CC", "cc");
    let run = |package: &Fixture| {
        let output = package.succeed("run");
        (output.stdout, String::from_utf8(output.stderr).unwrap())
    };

    let (code, said) = run(&package);
    assert_says(&said, &["my kernels/ядро.cl:3:2: warning: mind this"]);
    assert_eq!(stored_by(&code), 101);
    let gpu = Runtime::new().unwrap().gpu(0).unwrap();
    // `include_bytes!` promises no alignment.
    let shifted = [&[0], &code[..]].concat();
    check_work(&gpu, &Module::load(&gpu, &shifted[1..]).unwrap(), 32, true);
    assert!(!run(&package).1.contains("Compiling"));

    package.write("in clude/value.h", "#define IN_HEADER 2");
    assert_eq!(stored_by(&run(&package).0), 102);

    let compiler = format!("ccache {} -DEXTRA=TEN+TEN", llvm_tool("clang").display());
    let package = (package.env("CC_amdgcn_amd_amdhsa", compiler))
        .env("CFLAGS_amdgcn_amd_amdhsa", "-DTEN=10")
        .env("AQLRT_TARGETS", "gfx1100:wave64");
    let bundle = Bundle::new(run(&package).0, &package.directory);
    assert_eq!(
        bundle.names(),
        [GFX1100, &format!("{GFX1100}:wavefrontsize64+")]
    );
    assert_eq!(stored_by(&bundle.bytes), 122);

    package.write("in clude/value.h", "#define IN_HEADER nothing");
    package.fail(
        "build",
        &["in clude/value.h:1", "undeclared identifier 'nothing'"],
    );
}
