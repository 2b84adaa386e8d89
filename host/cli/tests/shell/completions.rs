//! `aqlrt completions`.

use std::process::Command;

use crate::{aqlrt, commands, rig};

fn script(shell: &str) -> String {
    rig::run(aqlrt("completions").arg(shell)).clean()
}

#[test]
fn bash_completes_commands_options_and_values() {
    let script = script("bash");
    for (typed, expected) in [
        ("ins", "inspect\n"),
        ("run --wo", "--workgroup\n"),
        ("completions fi", "fish\n"),
    ] {
        // What bash does when Tab is pressed.
        let tab = format!(
            r#"COMP_WORDS=(aqlrt {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            [[ $(complete -p aqlrt) =~ -F\ ([^ ]+) ]]
            ${{BASH_REMATCH[1]}} aqlrt "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
            echo "${{COMPREPLY[@]}}""#
        );
        let mut bash = Command::new("bash");
        bash.args(["--norc", "-c", &format!("{script}\n{tab}")]);
        assert_eq!(rig::run(&mut bash).success().stdout, expected);
    }
}

#[test]
fn the_scripts_for_zsh_and_fish_know_every_command() {
    for (shell, hook) in [("zsh", "#compdef aqlrt"), ("fish", "complete -c aqlrt")] {
        let script = script(shell);
        for word in commands().iter().map(|it| &**it).chain([hook, "workgroup"]) {
            assert!(script.contains(word), "no {word} for {shell}");
        }
    }
}

#[test]
fn an_unknown_shell_is_told_the_known_ones() {
    let outcome = rig::run(&mut aqlrt("completions csh")).exits_with(2);
    assert_eq!(outcome.says("bash").says("zsh").says("fish").stdout, "");
}
