//! The Cargo that runs this build script. It tells a script neither its options nor where its
//! messages go, so both are read from `/proc`.

use std::env;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::LazyLock;

/// Its directory in `/proc`, if this process's parent is a Cargo.
static PROCESS: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    // In a container, `/proc` may number processes otherwise than `getppid` does.
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
    let process = PathBuf::from(format!("/proc/{}", parent.trim()));
    let cargo = fs::canonicalize(env::var_os("CARGO")?).ok()?;
    // `cargo run` and `cargo test` start programs too, but give them no `NUM_JOBS`.
    let is_script = env::var_os("NUM_JOBS").is_some();
    (is_script && fs::read_link(process.join("exe")).ok()? == cargo).then_some(process)
});

fn has_option(names: &[&str]) -> bool {
    let line = PROCESS
        .as_ref()
        .and_then(|it| fs::read(it.join("cmdline")).ok());
    is_among(names, &String::from_utf8_lossy(&line.unwrap_or_default()))
}

/// What follows `--` is for another program.
fn is_among(names: &[&str], command_line: &str) -> bool {
    let mut options = command_line.split('\0').take_while(|word| *word != "--");
    options.any(|word| names.contains(&word))
}

/// Whether its command line forbids the network. A second Cargo reads its settings for itself.
pub(crate) fn is_offline() -> bool {
    has_option(&["--offline", "--frozen"])
}

fn is_quiet() -> bool {
    has_option(&["--quiet", "-q"]) || env::var_os("CARGO_TERM_QUIET").is_some_and(|it| it == "true")
}

/// Says what is taking long, in the form of Cargo's own lines and among them.
///
/// Cargo hides what a script prints, and shows a `cargo::warning` only when the script has ended,
/// and then again in every later build.
pub(crate) fn announce(verb: &str, work: &str) {
    let line = format!("{verb:>12} {work}\n");
    let _ = match its_stderr().filter(|_| !is_quiet()) {
        // The line takes the place of the progress bar, which Cargo draws again below it.
        Some(mut to) if has_progress_bar(&to) => to.write_all(format!("\r\x1b[K{line}").as_bytes()),
        Some(mut to) => to.write_all(line.as_bytes()),
        None => io::stderr().write_all(line.as_bytes()),
    };
}

/// Only a terminal or a pipe: in a file, Cargo would write over the line from its own position.
fn its_stderr() -> Option<File> {
    let path = PROCESS.as_ref()?.join("fd/2");
    let kind = fs::metadata(&path).ok()?.file_type();
    let mut options = File::options();
    options
        .write(true)
        .custom_flags(libc::O_NOCTTY | libc::O_NONBLOCK);
    (kind.is_char_device() || kind.is_fifo()).then(|| options.open(path).ok())?
}

fn has_progress_bar(stream: &File) -> bool {
    stream.is_terminal() && env::var_os("TERM").is_none_or(|name| name != "dumb")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_options_of_the_program_that_is_run_are_not_cargos() {
        assert!(is_among(&["--offline"], "cargo\0run\0--offline\0--\0x\0"));
        assert!(!is_among(&["--offline"], "cargo\0run\0--\0--offline\0"));
    }
}
