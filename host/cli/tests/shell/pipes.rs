//! Output that nobody reads.

use std::fs::File;
use std::io;
use std::os::unix::process::ExitStatusExt;

use crate::desk::{Desk, ONE, On};
use crate::terminal::{Terminal, screen};

fn closed_pipe() -> io::PipeWriter {
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    writer
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_disk_is_not() {
    let desk = Desk::new(On::Emu);
    let announce = format!("run rust.co announce {ONE} u32:9");
    for line in [
        "--help",
        "run --help",
        "--version",
        "completions bash",
        "info",
        "inspect c.co",
        &format!("{announce} inout:in:/dev/stdout u64:1 --capture saved"),
        &format!("{announce} in:in u64:1 --profile"),
        "replay saved",
    ] {
        let mut command = desk.command(line);
        let closed = Terminal::start_with(&mut command, |it| _ = it.stdout(closed_pipe()));
        let (status, sent) = closed.finish();
        assert_eq!((status.code(), &*screen(&sent)), (Some(0), ""), "{line}");

        let full = File::options().write(true).open("/dev/full").unwrap();
        let full = Terminal::start_with(&mut desk.command(line), |it| _ = it.stdout(full));
        let (status, sent) = full.finish();
        assert_eq!(status.code(), Some(1), "{line}");
        assert!(sent.contains("No space left"), "{line}: {sent}");
    }
}

#[test]
fn a_closed_stderr_changes_no_status() {
    let desk = Desk::new(On::Emu);
    for (line, code) in [
        ("", 2),
        ("new hello", 0),
        ("run", 2),
        ("inspect in", 1),
        ("replay in", 1),
    ] {
        let mut command = desk.command(line);
        let closed = Terminal::start_with(&mut command, |it| _ = it.stderr(closed_pipe()));
        assert_eq!(closed.finish().0.code(), Some(code), "{line}");
    }
}

#[test]
fn an_emulated_program_meets_a_closed_pipe_as_it_would_alone() {
    let mut command = crate::rig::emulating(["yes"]);
    let closed = Terminal::start_with(&mut command, |it| _ = it.stdout(closed_pipe()));
    let (status, sent) = closed.finish();
    assert_eq!((status.signal(), &*sent), (Some(libc::SIGPIPE), ""));
}
