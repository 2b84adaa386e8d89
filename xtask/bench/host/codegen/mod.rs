//! The machine code of Rust kernels beside that of their twins in C.

mod checks;

use aqlrt::Kernel;
use aqlrt::raw::Module;
use aqlrt_bench::codegen::scale;

use crate::Result;
use crate::emulated;
use crate::llvm::{self, CodeObject, Cost};
use crate::report::{Target, table};
use checks::Check;

const PROCESSORS: [&str; 2] = ["gfx1100", "gfx942"];
const EMULATED: &str = PROCESSORS[0];
const WITHIN: Target = Target::AtMost(1.1);

/// A Rust kernel, a kernel in C that takes the same arguments, and what both must compute.
const TWINS: [(&str, &str, Check); 8] = [
    ("add", "add", checks::add),
    ("histogram", "histogram", checks::histogram),
    ("scale", "scale", checks::scale_any_grid),
    ("scale", "scale_linear", checks::scale_linear),
    ("saxpy", "saxpy", checks::saxpy),
    ("outer", "outer", checks::outer),
    ("enqueue_each", "enqueue_each", checks::enqueue_each),
    ("enqueue_one", "enqueue_one", checks::enqueue_one),
];

type Measure = (&'static str, fn(&Cost) -> u64);

const MEASURES: [Measure; 4] = [
    ("Instructions", |cost| cost.instructions),
    ("VGPRs", |cost| cost.vgprs),
    ("Scratch bytes", |cost| cost.scratch_bytes),
    ("Kernarg bytes", |cost| cost.kernarg_bytes),
];

pub fn run(arguments: &[String]) -> Result {
    if !arguments.is_empty() {
        return Err("`codegen` takes no arguments".into());
    }
    println!(
        "Each pair is Rust / C. The C is built by {}.",
        llvm::clang_version()?
    );
    for processor in PROCESSORS {
        let rust = CodeObject::unbundle(scale::code(), processor)?;
        // The twins merge their lanes' atomics themselves, so LLVM's code for that is only waste.
        let source = include_str!("../../c/codegen.c");
        let c = CodeObject::compile(source, processor, llvm::ATOMICS_AS_WRITTEN)?;
        if processor == EMULATED {
            check(&rust, &c)?;
        }
        let rows = TWINS.map(|(ours, theirs, _)| {
            let name = match ours == theirs {
                true => format!("`{ours}`"),
                false => format!("`{ours}` / `{theirs}`"),
            };
            Ok(row(name, &rust.cost(ours)?, &c.cost(theirs)?))
        });
        let heads = [&[processor][..], &MEASURES.map(|it| it.0), &["Worst ratio"]].concat();
        table(&heads, &rows.into_iter().collect::<Result<Vec<_>>>()?);
    }
    println!("Every {EMULATED} kernel gave the CPU's answers on the emulator.");
    Ok(())
}

fn check(rust: &CodeObject, c: &CodeObject) -> Result {
    let rt = emulated::builder().build()?;
    let gpu = rt.gpu(0)?;
    let (rust, c) = (
        Module::load(&gpu, &rust.bytes()?)?,
        Module::load(&gpu, &c.bytes()?)?,
    );
    for (ours, theirs, check) in TWINS {
        for (language, module, name) in [("Rust", &rust, ours), ("C", &c, theirs)] {
            check(&rt, module, name).map_err(|cause| format!("`{name}` in {language}: {cause}"))?;
        }
    }
    Ok(())
}

fn row(name: String, ours: &Cost, theirs: &Cost) -> Vec<String> {
    let pairs = MEASURES.map(|(_, measure)| (measure(ours), measure(theirs)));
    let ratio = |(ours, theirs): (u64, u64)| match ours == theirs {
        true => 1.0,
        false => ours as f64 / theirs as f64,
    };
    let worst = pairs.map(ratio).into_iter().fold(0.0, f64::max);
    let cells = pairs.map(|(ours, theirs)| format!("{ours} / {theirs}"));
    [&[name][..], &cells, &[WITHIN.judge(worst)]].concat()
}
