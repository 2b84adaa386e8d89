//! The line that counts the seconds of a long run.

use std::process::Command;

use aqlrt::{Backend, Runtime};
use aqlrt_tests_capture::await_flag;

use crate::desk::{Desk, ONE, On};
use crate::rig;
use crate::terminal::{Terminal, screen};

const RUNNING: &str = "running for ";

#[test]
fn it_makes_way_for_what_a_kernel_prints_even_in_half_lines() {
    let desk = Desk::new(On::Emu);
    // Two seconds.
    let mut run = desk.command(&format!("run rust.co dawdle {ONE} u64:200000000"));
    let mut terminal = Terminal::start(run.env("AQLRT_EMU_STALL", "0"));
    terminal.wait_for(&[RUNNING, "a", "b\r\n"]);
    let screen = terminal.interrupt();
    let rest = screen.trim_start_matches("ab\n");
    assert!(screen.starts_with("ab\n"), "{screen:?}");
    assert!(["", "a", "ab"].contains(&rest), "{screen:?}");
}

#[test]
fn a_replay_shows_it_and_a_warning_covers_it() {
    let desk = Desk::new(On::Emu);
    let runtime = Runtime::builder().backend(Backend::Emu).build().unwrap();
    let gpu = runtime.gpu(0).unwrap();
    let (queue, mut flag) = (gpu.queue().unwrap(), gpu.zeroed::<u32>(1).unwrap());
    let recording = queue.capture::<await_flag>((), (&mut flag,)).unwrap();
    let capture = recording.into_capture().unwrap();
    capture.save(desk.path("saved")).unwrap();
    drop((flag, queue, gpu, runtime));

    let mut replay = desk.command("replay saved");
    let mut terminal = Terminal::start(replay.env("AQLRT_EMU_STALL", "2"));
    terminal.wait_for(&["may be a deadlock", RUNNING]);
    let screen = terminal.interrupt();
    assert!(screen.starts_with("aqlrt: nothing has"), "{screen:?}");
    assert!(!screen.contains(RUNNING), "{screen:?}");
}

#[test]
fn it_is_gone_before_an_error_and_never_in_a_file_a_dumb_terminal_or_the_background() {
    let desk = Desk::new(On::Emu);
    let command = || {
        let line = format!("run rust.co await_flag {ONE} out:flag:4 u64:1 --timeout 2.5");
        let mut command = desk.command(&line);
        command.env("AQLRT_EMU_STALL", "0");
        command
    };
    let error = "error: kernel `await_flag` timed out";
    let capable = Terminal::start(&mut command());
    let dumb = Terminal::start_with(&mut command(), |it| _ = it.env("TERM", "dumb"));
    let (job, mut shell) = (command(), Command::new("bash"));
    shell.args(["--norc", "-c", r#"set -m; "$@" & wait"#, "bash"]);
    shell.arg(job.get_program()).args(job.get_args());
    shell.envs([("AQLRT_BACKEND", "emu"), ("AQLRT_EMU_STALL", "0")]);
    let background = Terminal::start_with(shell.current_dir(desk.path("")), |it| {
        _ = it.env("NO_COLOR", "1")
    });
    let in_file = rig::run(&mut command()).exits_with(1).stderr;
    for text in [
        in_file,
        dumb.finish().1,
        background.finish().1,
        screen(&capable.finish().1),
    ] {
        assert!(text.starts_with(error), "{text:?}");
        assert!(!text.contains(RUNNING), "{text:?}");
    }
}
