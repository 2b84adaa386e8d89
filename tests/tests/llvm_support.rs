//! Running LLVM's tools.

use std::process::Command;

/// `NAME-22`, or else `NAME`.
pub fn llvm_tool(name: &str) -> Command {
    let versioned = format!("{name}-22");
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).any(|it| it.join(&versioned).exists());
    Command::new(if found { &versioned } else { name })
}

/// Asserts that `command` succeeds, and returns its stdout.
pub fn output_of(command: &mut Command) -> Vec<u8> {
    let output = command.output();
    let output = output.unwrap_or_else(|why| panic!("{command:?}: {why}; run `cargo xtask setup`"));
    let (status, errors) = (output.status, String::from_utf8_lossy(&output.stderr));
    assert!(status.success(), "{command:?} failed, {status}:\n{errors}");
    output.stdout
}

/// Runs an LLVM tool on `input`, and returns what it wrote to its `-o`.
pub fn tool(name: &str, args: &[&str], input: &[u8]) -> Vec<u8> {
    let directory = tempfile::tempdir().unwrap();
    let (from, to) = (directory.path().join("in"), directory.path().join("out"));
    std::fs::write(&from, input).unwrap();
    output_of(llvm_tool(name).args(args).arg(from).arg("-o").arg(&to));
    std::fs::read(to).unwrap()
}

/// An unlinked object, or with `-S` its assembly. `flags` name the language and the processor.
pub fn compile(source: &str, flags: &[&str]) -> Vec<u8> {
    let common = ["--target=amdgcn-amd-amdhsa", "-nogpulib", "-O2", "-c", "-w"];
    tool("clang", &[&common, flags].concat(), source.as_bytes())
}

pub fn link(object: &[u8]) -> Vec<u8> {
    tool("ld.lld", &["-shared"], object)
}
