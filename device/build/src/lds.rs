//! Gives memory to each `lds!`, which Rust cannot declare on a GPU.
//!
//! The macro names its declaration by [`PREFIX`] and 16 hexadecimal digits. Its size may depend on
//! generic parameters, so only the optimised code knows it.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::PathBuf;

use crate::error::{At, Result};

const PREFIX: &str = "aqlrt_static_lds_";
const DIGITS: usize = 16;

/// The most that one declaration can take. `aqlrt-device` refuses more.
const MOST_BYTES: u32 = 64 << 10;

/// The names of the declarations in these libraries. Bitcode keeps its symbols as plain text.
pub(crate) fn declared_in<'a>(
    rlibs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for rlib in rlibs {
        let bytes = fs::read(rlib).at(rlib)?;
        let text = String::from_utf8_lossy(&bytes);
        let sites = (text.split(PREFIX).skip(1))
            .filter_map(|rest| rest.get(..DIGITS))
            .filter(|site| site.bytes().all(|byte| byte.is_ascii_hexdigit()));
        names.extend(sites.map(|site| format!("{PREFIX}{site}")));
    }
    Ok(names)
}

/// LLVM IR that defines, for each name, a function from a size to that much LDS.
///
/// Each chooses among variables of all sizes. Its argument is a constant, so one is left. They are
/// initialised externally, so that LLVM assumes nothing about a word that was not stored to.
pub(crate) fn amdgpu_source(names: &BTreeSet<String>) -> String {
    let sizes = || {
        (16..1024)
            .step_by(16)
            .chain((1024..=MOST_BYTES).step_by(256))
    };
    let mut source = String::new();
    for name in names {
        let mut choices = String::new();
        let mut chosen = "null".to_owned();
        for size in sizes().collect::<Vec<_>>().into_iter().rev() {
            let _ = writeln!(
                source,
                "@{name}.{size} = internal addrspace(3) externally_initialized global \
                 [{size} x i8] poison, align 16"
            );
            let _ = writeln!(
                choices,
                "  %fits{size} = icmp ule i32 %bytes, {size}\n  %at{size} = select i1 %fits{size}, \
                 ptr addrspace(3) @{name}.{size}, ptr addrspace(3) {chosen}"
            );
            chosen = format!("%at{size}");
        }
        let _ = writeln!(
            source,
            "define hidden ptr @{name}(i32 %bytes) alwaysinline nounwind {{\n{choices}  \
             %at = addrspacecast ptr addrspace(3) {chosen} to ptr\n  ret ptr %at\n}}"
        );
    }
    source
}

/// `ptx`, with a variable for each declaration that it uses. There a name ends in `_` and its size.
pub(crate) fn declare_in_ptx(ptx: &str) -> String {
    let variables: BTreeSet<_> = (ptx.split(PREFIX).skip(1))
        .filter_map(|rest| {
            let (site, size) = rest.split_once(';')?.0.split_once('_')?;
            Some((site, size.parse::<u32>().ok()?))
        })
        .collect();
    let mut header = String::from(ADDRESS_SIZE);
    for (site, size) in variables {
        let length = size.max(1);
        let _ = write!(
            header,
            "\n.shared .align 16 .b8 {PREFIX}{site}_{size}[{length}];"
        );
    }
    ptx.replacen(ADDRESS_SIZE, &header, 1)
}

/// The last of the directives that must start a module.
const ADDRESS_SIZE: &str = ".address_size 64";
