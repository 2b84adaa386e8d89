//! Ctrl-C ends a command by its signal, and leaves nothing behind.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use crate::desk::{Desk, ONE, On, on_both};
use crate::rig::{self, eventually};
use crate::terminal::{Terminal, screen};

#[track_caller]
fn assert_ends(process: &str) {
    let state = format!("/proc/{process}/stat");
    let has_ended = || fs::read_to_string(&state).map_or(true, |it| it.contains(") Z"));
    assert!(eventually(has_ended));
}

#[test]
fn a_run_leaves_no_file_and_no_line_of_progress() {
    on_both(|desk| {
        let before = desk.survey();
        let line = format!("run rust.co linger {ONE} out:in:4 u64:1 --trace trace --capture saved");
        let mut terminal = Terminal::start(desk.command(&line).env("AQLRT_EMU_STALL", "0"));
        terminal.wait_for(&["started", "running for "]);
        assert_eq!(terminal.interrupt(), "started\n");
        assert!(desk.survey() == before);
    });
}

#[test]
fn outputs_that_are_being_written_end_all_old_or_all_new() {
    const BYTES: usize = 16 << 20;
    let desk = Desk::new(On::Emu);
    desk.write("first", "old");
    desk.write("second", "old");
    let before = desk.survey();
    let line = format!("run c.co both {ONE} out:first:{BYTES} out:second:{BYTES}");
    let mut terminal = Terminal::start(&mut desk.command(&line));
    let size = |name| desk.path(name).metadata().unwrap().len() as usize;
    let is_staged = || {
        let mut entries = fs::read_dir(desk.path("")).unwrap().flatten();
        entries.any(|entry| entry.path().join("new").exists())
    };
    assert!(eventually(|| is_staged() || size("first") == BYTES));
    terminal.press_ctrl_c();
    // The run may have ended first.
    let (status, sent) = terminal.finish();
    assert!(status.success() || status.signal() == Some(libc::SIGINT));
    assert_eq!(screen(&sent), "");
    let after = desk.survey();
    assert!(after.keys().eq(before.keys()), "{:#?}", after.keys());
    assert!(after == before || ["first", "second"].map(size) == [BYTES; 2]);
}

#[test]
fn a_command_that_waits_for_its_input_ends_at_once() {
    let desk = Desk::new(On::Emu);
    rig::run(Command::new("mkfifo").arg(desk.path("pipe"))).success();
    let line = format!("run c.co increment {ONE} inout:pipe:new");
    let terminal = Terminal::start(&mut desk.command(&line));
    // This opens only once the command is reading.
    let (mut options, mut writer) = (File::options(), None);
    options.write(true).custom_flags(libc::O_NONBLOCK);
    assert!(eventually(|| {
        writer = options.open(desk.path("pipe")).ok();
        writer.is_some()
    }));
    assert_eq!(terminal.interrupt(), "");
    assert!(!desk.path("new").exists());
}

#[test]
fn an_emulated_program_and_its_children_end_with_it() {
    let script = "sh -c 'echo $PPID $$ ready; exec sleep 100'; echo survived";
    let mut terminal = Terminal::start(&mut rig::emulating(["sh", "-c", script]));
    let said = screen(&terminal.wait_for(&["ready\r\n"]));
    let processes = Vec::from_iter(said.split(' ').take(2));
    let name = format!("/proc/{}/comm", processes[1]);
    assert!(eventually(|| fs::read(&name).unwrap() == b"sleep\n"));
    assert_eq!(terminal.interrupt(), said);
    processes.into_iter().for_each(assert_ends);
}

#[test]
fn a_new_project_is_whole_and_the_tool_that_was_waited_for_ends() {
    let desk = Desk::new(On::Emu);
    // A child of another test could inherit a file that this process writes, and keep it from running.
    let make = r"printf '#!/bin/sh\necho $$ > pid\nexec sleep 100\n' > slow && chmod +x slow";
    rig::run(
        Command::new("sh")
            .args(["-c", make])
            .current_dir(desk.path("")),
    )
    .success();
    let terminal = Terminal::start(desk.command("new hello").env("RUSTC", desk.path("slow")));
    let process = || {
        fs::read_to_string(desk.path("pid"))
            .unwrap_or_default()
            .trim()
            .to_owned()
    };
    let name = || fs::read(format!("/proc/{}/comm", process())).unwrap_or_default();
    assert!(eventually(|| name() == b"sleep\n"));
    assert_eq!(terminal.interrupt(), "");
    assert_ends(&process());
    assert!(desk.path("hello/tests/kernels.rs").is_file());
}
