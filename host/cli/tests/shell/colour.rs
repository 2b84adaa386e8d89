//! Colour goes to terminals alone, and changes no text.

use std::process::{Command, Stdio};

use crate::terminal::{Terminal, screen};
use crate::{aqlrt, rig};

/// Help, wrong usage, and failed work.
const LINES: [&str; 4] = ["--help", "run --help", "run", "inspect no-such-file"];

fn sent(line: &str, adjust: impl FnOnce(&mut Command)) -> String {
    Terminal::start_with(&mut aqlrt(line), adjust).finish().1
}

#[test]
fn a_terminal_gets_in_colour_what_a_file_gets_plain() {
    for line in LINES {
        let plain = rig::run(aqlrt(line).env("CLICOLOR_FORCE", "1"));
        // An empty `NO_COLOR` counts as unset.
        let sent = sent(line, |it| _ = it.env("NO_COLOR", ""));
        assert!(sent.contains("\x1b[1m"), "{sent:?}");
        assert_eq!(screen(&sent), plain.stdout + &plain.stderr);
    }
}

#[test]
fn no_color_and_a_dumb_terminal_turn_it_off() {
    for line in LINES {
        for (name, value) in [("NO_COLOR", "1"), ("TERM", "dumb")] {
            let sent = sent(line, |it| _ = it.env(name, value));
            assert!(!sent.is_empty() && !sent.contains('\x1b'), "{sent:?}");
        }
    }
}

#[test]
fn each_stream_is_judged_for_itself() {
    let error = sent("run", |it| _ = it.stdout(Stdio::null()));
    assert!(error.starts_with("\x1b[1m\x1b[31merror:"), "{error:?}");

    let file = tempfile::NamedTempFile::new().unwrap();
    sent("--help", |it| _ = it.stdout(file.reopen().unwrap()));
    let help = std::fs::read_to_string(file).unwrap();
    assert_eq!(help, rig::run(&mut aqlrt("--help")).clean());
}

#[test]
fn an_arguments_escape_sequence_is_shown_and_not_obeyed() {
    for line in ["\x1b[2Jname", "info \x1b[2Jname", "inspect \x1b[2Jname"] {
        let shown = screen(&sent(line, |_| ()));
        assert!(shown.contains("\\u{1b}[2Jname"), "{shown}");
    }
}
