//! Running other programs.

use std::process::Command;

use crate::Result;

/// What `command` printed, if it succeeded. `remedy` says what to do if it cannot be started.
pub fn printed(command: &mut Command, remedy: &str) -> Result<String> {
    let output = command.output();
    let output = output.map_err(|why| format!("{command:?}: {why}; {remedy}"))?;
    if !output.status.success() {
        let errors = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{command:?} ended with {}:\n{errors}", output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
