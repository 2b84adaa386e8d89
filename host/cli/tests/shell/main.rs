//! What every command owes to the shell and the terminal that it runs in.

#[allow(dead_code, reason = "the rest serves the tests of `aqlrt run`")]
#[path = "../run/desk.rs"]
mod desk;
#[allow(dead_code, reason = "the rest serves the tests of `aqlrt emulate`")]
#[path = "../emulate/rig.rs"]
mod rig;

mod colour;
mod completions;
mod help;
mod interruption;
mod pipes;
mod progress;
mod terminal;

use std::process::Command;

/// `aqlrt`, followed by the words of `line`.
fn aqlrt(line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_aqlrt"));
    command.args(line.split_whitespace());
    command
}

/// The commands that `--help` lists, but for `help` itself.
fn commands() -> Vec<String> {
    let help = rig::run(&mut aqlrt("--help")).clean();
    let list = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = list.map_while(|line| line.split_whitespace().next());
    let names = Vec::from_iter(names.filter(|name| *name != "help").map(str::to_owned));
    assert!(names.len() >= 6, "{help}");
    names
}
