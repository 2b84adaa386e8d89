//! What the examples' kernels take on AMD GPUs, by their code objects' metadata.

use aqlrt::Kernel;
use aqlrt_bench::reduce::add_up;

use crate::Result;
use crate::llvm::CodeObject;
use crate::report::table;

/// Each example, and a kernel of it.
const KERNELS: &[(&str, &str)] = &[
    ("reduce", "add_up"),
    ("matmul", "multiply"),
    ("pipeline", "smooth"),
    ("pipeline", "amplify"),
];

pub fn run() -> Result {
    let mut rows = Vec::new();
    for processor in ["gfx1100", "gfx942"] {
        let code = CodeObject::unbundle(add_up::code(), processor)?;
        for (example, kernel) in KERNELS {
            let cost = code.cost(kernel)?;
            let verdict = if cost.spills == 0 {
                "met"
            } else {
                "**missed**"
            };
            rows.push(vec![
                format!("`{example}`: `{kernel}`"),
                processor.to_owned(),
                cost.vgprs.to_string(),
                cost.scratch_bytes.to_string(),
                format!("{} (none: {verdict})", cost.spills),
            ]);
        }
    }
    let heads = [
        "Kernel",
        "Target",
        "VGPRs",
        "Scratch bytes",
        "Registers spilled",
    ];
    table(&heads, &rows);
    Ok(())
}
