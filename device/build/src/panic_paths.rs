//! Keeps a kernel that can panic from needing a stack.
//!
//! `core` builds a panic's message on the stack and passes it down several calls, which LLVM never
//! inlines because they do not return. If panics are not formatted, only the location and a
//! literal are read, so inlining those calls leaves one call with its arguments in registers.

use std::fs;
use std::path::Path;

use object::read::archive::ArchiveFile;

use crate::error::{At, Result};

/// In the names of `core`'s functions that lead to the panic handler.
const NAME_PARTS: [&str; 2] = ["panic", "fail"];

/// The linker's arguments that inline those functions of the archive `core`.
pub(crate) fn link_arguments(core: &Path) -> Result<Vec<String>> {
    let bytes = fs::read(core).at(core)?;
    let mut arguments = Vec::new();
    for symbol in ArchiveFile::parse(&*bytes)?
        .symbols()?
        .into_iter()
        .flatten()
    {
        let name = String::from_utf8_lossy(symbol?.name());
        if NAME_PARTS.iter().any(|part| name.contains(part)) {
            arguments.push(format!("-mllvm=-force-attribute={name}:alwaysinline"));
        }
    }
    Ok(arguments)
}

/// `ptx`, in which those functions put null in a message wherever it names a formatter.
///
/// rustc cannot be made to inline them there. No formatter is called, but a kernel that can take
/// one's address is given its registers, and so half as many of its threads fit on the GPU.
pub(crate) fn without_formatters(ptx: &str) -> String {
    let (mut is_panic_path, mut never_returns) = (false, false);
    let mut code = String::with_capacity(ptx.len());
    for line in ptx.split_inclusive('\n') {
        if line.contains(".func ") || line.contains(".entry ") {
            let in_core = line.starts_with(".func _RNvNt") && line.contains("_4core");
            is_panic_path = in_core && NAME_PARTS.iter().any(|part| line.contains(part));
            never_returns = false;
        }
        never_returns |= line.starts_with(".noreturn");
        let takes_formatter = |(instruction, symbol): &(&str, &str)| {
            instruction.trim_start().starts_with("mov.b64") && symbol.ends_with("3fmt;\n")
        };
        match line.split_once(", ").filter(takes_formatter) {
            Some((instruction, _)) if is_panic_path && never_returns => {
                code.extend([instruction, ", 0;\n"]);
            }
            _ => code.push_str(line),
        }
    }
    code
}
