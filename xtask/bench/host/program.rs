//! What `aqlrt run` takes on the emulator: time for the least grid, and memory for a vast one.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{env, fs, io, mem};

use crate::Result;
use crate::llvm::CodeObject;
use crate::report::{Samples, Target, figure, table};

const REPEATS: usize = 21;
const START_MILLISECONDS: f64 = 50.0;
const WORKGROUP: u32 = 256;
/// As many work-items as the emulator keeps resident.
const RESIDENT_ITEMS: u32 = 8 * WORKGROUP;
const VAST_ITEMS: u32 = 100_000_000;

/// Counts its work-items, so that its one buffer is the same for every grid.
const SOURCE: &str = r#"
__attribute__((amdgpu_kernel, visibility("protected"))) void count(unsigned *tally) {
  __atomic_fetch_add(tally, 1, __ATOMIC_RELAXED);
}"#;

/// From the start of the process to its end.
struct Cost {
    milliseconds: f64,
    peak_kib: f64,
}

fn program() -> Result<PathBuf> {
    let path = env::current_exe()?.with_file_name("aqlrt");
    match path.exists() {
        true => Ok(path),
        false => Err(format!(
            "there is no {}; use `cargo xtask bench run`",
            path.display()
        )
        .into()),
    }
}

fn measure(code: &Path, items: u32) -> Result<Cost> {
    let tally = code.with_file_name("tally");
    let mut output = OsString::from("out:");
    output.extend([tally.as_os_str(), ":4".as_ref()]);
    let mut command = Command::new(program()?);
    command.env("AQLRT_BACKEND", "emu").arg("run").arg(code);
    command.args(["count", "--timeout=600", &format!("--grid={items}")]);
    command.arg(format!("--workgroup={WORKGROUP}")).arg(output);

    let start = Instant::now();
    let child = command.spawn()?.id().cast_signed();
    // SAFETY: `rusage` is plain data, and `wait4` writes only it and `status`.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (0, mem::zeroed::<libc::rusage>());
        if libc::wait4(child, &mut status, 0, &mut usage) != child {
            return Err(io::Error::last_os_error().into());
        }
        (status, usage)
    };
    let milliseconds = start.elapsed().as_secs_f64() * 1e3;
    if status != 0 || fs::read(&tally)? != items.to_le_bytes() {
        return Err(format!("{command:?} did not count {items} work-items").into());
    }
    fs::remove_file(tally)?;
    Ok(Cost {
        milliseconds,
        peak_kib: usage.ru_maxrss as f64,
    })
}

pub fn run(_: &[String]) -> Result {
    let object = CodeObject::compile(SOURCE, "gfx1100", &[])?;
    let repeat = |items| {
        (0..REPEATS)
            .map(|_| measure(&object.path(), items))
            .collect()
    };
    let (least, resident): (Result<Vec<_>>, Result<Vec<_>>) = (repeat(1), repeat(RESIDENT_ITEMS));
    let start = Samples::from_iter(least?.iter().map(|it| it.milliseconds));
    let resident = Samples::from_iter(resident?.iter().map(|it| it.peak_kib));
    let vast = measure(&object.path(), VAST_ITEMS)?;
    table(
        &["`aqlrt run` on `emu`", "Figure", "Against the target"],
        &[
            vec![
                format!("One work-item (ms), over {START_MILLISECONDS}"),
                start.to_string(),
                Target::AtMost(1.0).judge(start.median() / START_MILLISECONDS),
            ],
            vec![
                format!("Peak memory for {RESIDENT_ITEMS} work-items (KiB)"),
                resident.to_string(),
                String::new(),
            ],
            vec![
                format!("For {VAST_ITEMS}, over that"),
                figure(vast.peak_kib),
                Target::AtMost(1.05).judge(vast.peak_kib / resident.median()),
            ],
        ],
    );
    Ok(())
}
