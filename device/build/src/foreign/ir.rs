//! Refuses IR that was made for another target. LLVM would put that target's instructions into our
//! code object without a word.

use crate::error::{Result, bail};
use crate::target::{AMDGPU_TRIPLE, Amd};

pub(super) fn is_bitcode(contents: &[u8]) -> bool {
    contents.starts_with(b"BC\xc0\xde")
}

/// The quoted text after each `key`.
fn values<'a>(text: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    let code = text.lines().filter(|it| !it.trim_start().starts_with(';'));
    code.filter_map(move |line| line.split_once(key)?.1.split('"').nth(1))
}

pub(super) fn check_triple(name: &str, text: &str) -> Result<()> {
    if let Some(triple) = values(text, "target triple").find(|it| !it.starts_with("amdgcn-")) {
        bail!("`{name}` is IR for {triple}; make it with --target={AMDGPU_TRIPLE}");
    }
    Ok(())
}

pub(super) fn check_functions(name: &str, text: &str, processor: &str, amd: &Amd) -> Result<()> {
    if let Some(other) = values(text, "\"target-cpu\"").find(|it| *it != processor) {
        bail!("`{name}` is IR for {other}; compile it for that target, or make it for this one");
    }
    let lanes = if amd.wave_size() == 64 { 32 } else { 64 };
    let other_size = format!("+wavefrontsize{lanes}");
    if values(text, "\"target-features\"").any(|it| it.contains(&other_size)) {
        bail!(
            "`{name}` is IR for waves of {lanes} lanes; compile it for such a target, or make it \
             for this one"
        );
    }
    Ok(())
}
