//! `aqlrt completions`: prints a script that completes commands and options.

use clap::CommandFactory;
use clap_complete::Shell;

use crate::failure::Failure;
use crate::{Command, stdout};

const EXAMPLES: &str = "\
Examples:
  aqlrt completions bash > ~/.local/share/bash-completion/completions/aqlrt
  aqlrt completions zsh > ~/.zfunc/_aqlrt
  aqlrt completions fish > ~/.config/fish/completions/aqlrt.fish";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// The shell that is to read the script
    shell: Shell,
}

pub(crate) fn run(Arguments { shell }: Arguments) -> Result<(), Failure> {
    // The generator panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "aqlrt", &mut script);
    stdout::print(script)
}
