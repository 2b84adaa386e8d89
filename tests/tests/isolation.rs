//! Running a test in a process of its own.

#![allow(dead_code, reason = "several test programs share it")]

use std::process::{Command, Output};
use std::{env, thread};

use crate::support::within_deadline;

const ROLE: &str = "AQLRT_TEST_ROLE";

/// Runs the calling test again in a process of its own, where [`role`] gives `role`.
pub fn spawn(role: &str, variables: &[(&str, &str)]) -> Output {
    let test = thread::current().name().unwrap().to_owned();
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([&test, "--exact", "--nocapture"]);
    command.env(ROLE, role).envs(variables.iter().copied());
    within_deadline(move || command.output().unwrap())
}

pub fn role() -> Option<String> {
    env::var(ROLE).ok()
}

pub fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

#[track_caller]
pub fn assert_succeeded(output: &Output) {
    assert!(
        output.status.success(),
        "{}: {}",
        output.status,
        text(&output.stderr)
    );
    assert!(text(&output.stdout).contains("running 1 test"));
}

/// Runs `test` in a process of its own with these variables, and returns that one's stderr.
#[track_caller]
pub fn alone(variables: &[(&str, &str)], test: impl FnOnce()) -> Option<String> {
    if role().is_some() {
        test();
        return None;
    }
    let output = spawn("alone", variables);
    assert_succeeded(&output);
    Some(text(&output.stderr).to_owned())
}
