//! Hands the outcome to the host's compilation of the library, as the expression that
//! `aqlrt_device::embedded_code!` includes.

use std::fs;

use crate::compiler::Compiler;
use crate::error::{At, Error, Result, stdout_of};
use crate::package::Package;
use crate::{bundle, cache};

/// Embeds `bundle`.
///
/// Every kernel includes the expression, so it cannot hold the bytes. They are a symbol in a native
/// library, which is compiled here. A crate would not do: rustdoc is not told where to find it.
/// They have a section of their own, so that tools can find them in the program.
pub(crate) fn code(package: &Package, compiler: &Compiler, bundle: &[u8]) -> Result<()> {
    let write = |name: &str, contents: &[u8]| {
        let path = package.out_dir.join(name);
        fs::write(&path, contents).at(&path).map(|()| path)
    };
    write("kernels.bundle", bundle)?;
    let name = format!("aqlrt_code_{}", cache::key(&package.out_dir));
    let (alignment, len) = (bundle::ALIGNMENT, bundle.len());
    let source = format!(
        "#![no_std]
        #[repr(C, align({alignment}))]
        pub struct Aligned([u8; {len}]);
        #[unsafe(export_name = {name:?})]
        #[unsafe(link_section = \".aqlrt_fatbin\")]
        pub static BUNDLE: Aligned = Aligned(*include_bytes!(\"kernels.bundle\"));"
    );
    let directory = package.out_dir.join("lib");
    fs::create_dir_all(&directory).at(&directory)?;
    let mut rustc = compiler.command();
    rustc.arg(write("aqlrt_code.rs", source.as_bytes())?);
    // An rlib is an archive, and unlike a `staticlib` it holds nothing of `core`.
    rustc.args(["--crate-type=rlib", "--edition=2024", "--cap-lints=allow"]);
    rustc.args(["--crate-name", &name, "--target", &package.triple]);
    stdout_of(rustc.arg("-o").arg(directory.join(format!("lib{name}.a"))))?;

    println!("cargo::rustc-link-search=native={}", directory.display());
    println!("cargo::rustc-link-lib=static:-bundle={name}");
    expression(
        package,
        &format!(
            "{{
                unsafe extern \"C\" {{
                    #[link_name = {name:?}]
                    safe static BUNDLE: [u8; {len}];
                }}
                &BUNDLE
            }}"
        ),
    )
}

/// Makes the host's compilation fail with `error`, unless it finds errors of its own.
///
/// Those are most likely the same errors, better shown. So this is a lint, and lints run only on
/// code that type-checks. It is one whose text names no kernel, so Cargo drops its repeats.
/// Lints are off in other people's packages; there the constant fails, later still.
pub(crate) fn failure(package: &Package, error: &Error) -> Result<()> {
    let message = format!("{:?}", error.to_string());
    // A file that does not exist counts as changed, so the next build tries again.
    println!(
        "cargo::rerun-if-changed={}",
        package.out_dir.join("never-written").display()
    );
    expression(
        package,
        &format!(
            "{{
const THE_GPU_BUILD_FAILED: () = ();
fn fail<T>() -> &'static [u8] {{ const {{ ::core::panic!(\"{{}}\",
{message}
) }} }}
#[deny(path_statements,
reason = {message})]
{{
THE_GPU_BUILD_FAILED;
}}
fail::<()>()
}}"
        ),
    )
}

fn expression(package: &Package, source: &str) -> Result<()> {
    let path = package.out_dir.join("embedded_code.rs");
    fs::write(&path, source).at(&path)?;
    println!("cargo::rustc-env=AQLRT_EMBEDDED_CODE={}", path.display());
    Ok(())
}
