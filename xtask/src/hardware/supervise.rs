//! Running a program that may hang along with its GPU.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use crate::process::Result;

pub struct Ended {
    pub succeeded: bool,
    pub took: Duration,
    /// Both its streams and, if it failed, how it ended.
    pub output: String,
}

/// The output passes through the file `log`: a pipe would stay open in a child that is stuck.
pub fn run(command: &mut Command, deadline: Duration, log: &Path) -> Result<Ended> {
    let file = File::create(log)?;
    command.stdin(Stdio::null()).stdout(file.try_clone()?);
    let (mut child, start) = (command.stderr(file).spawn()?, Instant::now());
    let failure = loop {
        if let Some(status) = child.try_wait()? {
            break (!status.success()).then(|| format!("It ended with {status}."));
        }
        if start.elapsed() > deadline {
            // It is not waited for, since the driver may never let it go.
            child.kill()?;
            break Some(format!("It was killed after {deadline:?}."));
        }
        thread::sleep(Duration::from_millis(10));
    };
    let printed = fs::read(log)?;
    // What still writes to this file then does not write to the next.
    fs::remove_file(log)?;
    Ok(Ended {
        succeeded: failure.is_none(),
        took: start.elapsed(),
        output: String::from_utf8_lossy(&printed).into_owned() + &failure.unwrap_or_default(),
    })
}

#[test]
fn a_failure_and_a_hang_are_told_from_success() {
    let folder = tempfile::tempdir().unwrap();
    let shell = |script, seconds| {
        let (deadline, log) = (Duration::from_secs(seconds), folder.path().join("log"));
        let ended = run(Command::new("sh").args(["-c", script]), deadline, &log).unwrap();
        (ended.succeeded, ended.output)
    };
    assert_eq!(shell("echo a; echo b >&2", 120), (true, "a\nb\n".into()));
    let failed = "a\nIt ended with exit status: 3.";
    assert_eq!(shell("echo a; exit 3", 120), (false, failed.into()));
    assert_eq!(
        shell("exec sleep 120", 0),
        (false, "It was killed after 0ns.".into())
    );
}
