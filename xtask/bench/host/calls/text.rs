//! Catching what a kernel prints, and checking it.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;

use aqlrt_bench::calls::reading;

use crate::Result;

/// While it lives, the process's standard output is a file.
pub struct Redirect {
    saved: OwnedFd,
}

impl Redirect {
    pub fn to(file: &Path) -> Result<Self> {
        let saved = io::stdout().as_fd().try_clone_to_owned()?;
        replace_stdout(&File::create(file)?)?;
        Ok(Self { saved })
    }
}

impl Drop for Redirect {
    fn drop(&mut self) {
        if let Err(cause) = replace_stdout(&self.saved) {
            eprintln!("cannot restore the standard output: {cause}");
        }
    }
}

fn replace_stdout(with: &impl AsRawFd) -> io::Result<()> {
    io::stdout().flush()?;
    // SAFETY: both descriptors are open, and stay so.
    match unsafe { libc::dup2(with.as_raw_fd(), libc::STDOUT_FILENO) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Fails unless `text` is exactly the lines of `lanes` that each printed `calls`, each in its order.
pub fn check(text: &str, lanes: u32, calls: u32) -> Result {
    let mut seen = vec![0; lanes as usize];
    for line in text.split_inclusive('\n') {
        let lane = line.split(' ').next().and_then(|word| word.parse().ok());
        let Some(lane): Option<u32> = lane.filter(|lane| *lane < lanes) else {
            return Err(format!("the line {line:?} names no lane").into());
        };
        let call = &mut seen[lane as usize];
        let expected = format!("{lane} {call} {:.3}\n", reading(lane, *call));
        if line != expected {
            return Err(format!("the line {line:?} stands where {expected:?} should").into());
        }
        *call += 1;
    }
    match seen.iter().position(|count| *count != calls) {
        Some(lane) => Err(format!("lane {lane} has {} lines of {calls}", seen[lane]).into()),
        None => Ok(()),
    }
}

#[test]
fn lost_repeated_and_changed_lines_are_found() {
    let whole = "1 0 0.370\n0 0 0.000\n0 1 0.370\n1 1 0.740\n";
    check(whole, 2, 2).unwrap();
    for line in whole.split_inclusive('\n') {
        for instead in [
            "",
            &line.repeat(2),
            &line.replace("0\n", "1\n"),
            line.trim(),
        ] {
            let text = whole.replace(line, instead);
            assert!(check(&text, 2, 2).is_err(), "{text}");
        }
    }
}
