//! Reads the command line, and answers one that asks for help or is wrong.

use std::io::{self, Write};
use std::process::ExitCode;

use aqlrt::code::Plain;
use clap::builder::Styles;
use clap::{CommandFactory, FromArgMatches};

use crate::{Command, failure, stdout, terminal};

/// The command to run, or the status to end with now that the answer is printed.
pub(crate) fn parse() -> Result<Command, ExitCode> {
    parse_with(Styles::plain()).map_err(|answer| match answer.use_stderr() {
        true => refuse(&answer),
        false => failure::status(stdout::print(help(&answer))),
    })
}

fn parse_with(styles: Styles) -> Result<Command, clap::Error> {
    Command::from_arg_matches(&Command::command().styles(styles).try_get_matches()?)
}

/// With every escape sequence that it holds; `Display` would drop them.
fn text(answer: &clap::Error) -> String {
    answer.render().ansi().to_string()
}

fn help(plain: &clap::Error) -> String {
    let styles = Styles::styled();
    let header = *styles.get_header();
    match terminal::has_colour(&io::stdout()).then(|| parse_with(styles)) {
        Some(Err(styled)) => {
            text(&styled).replace("\nExamples:", &format!("\n{header}Examples:{header:#}"))
        }
        _ => text(plain),
    }
}

/// clap quotes a wrong argument as it is, and that may be the name of a file that a shell found.
/// So its text is made without styles, and any escape sequence in it is the argument's.
fn refuse(usage: &clap::Error) -> ExitCode {
    let escaped = |line| format!("{}\n", Plain(line));
    let text = String::from_iter(text(usage).split_terminator('\n').map(escaped));
    match text.strip_prefix("error: ") {
        Some(cause) => failure::complain(cause.trim_end()),
        None => _ = io::stderr().write_all(text.as_bytes()),
    }
    crate::WRONG_USAGE.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_example_is_a_valid_command_line() {
        let program = Command::command();
        for command in program.get_subcommands().chain([&program]) {
            let name = command.get_name();
            let end = command.get_after_help().expect(name).to_string();
            let (_, examples) = end.split_once("Examples:").expect(name);
            let mut count = 0;
            for line in examples.lines() {
                // Without the variables before it, and the redirection or remark after it.
                let line = line.trim().split("  ").next().unwrap().split_whitespace();
                let words = (line.skip_while(|word| word.contains('=')))
                    .take_while(|word| ![">", "|", "&&", "#"].contains(word));
                let words = Vec::from_iter(words);
                if words.first() == Some(&"aqlrt") {
                    if let Err(answer) = program.clone().try_get_matches_from(&words) {
                        assert!(!answer.use_stderr(), "{words:?}: {answer}");
                    }
                    count += 1;
                }
            }
            assert!(count > 0, "`{name}` has no example");
        }
    }
}
