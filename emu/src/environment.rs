//! The variables that set the checks, for every program that starts a machine.

use std::sync::Arc;
use std::time::Duration;

use crate::{Checks, Error, StallAlarm};

/// How long GPUs may only wait, unless `AQLRT_EMU_STALL` says otherwise.
const USUAL_PATIENCE: Duration = Duration::from_secs(10);

/// An empty variable counts as unset.
fn variable<T>(
    name: &'static str,
    remedy: &'static str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, Error> {
    let value = std::env::var_os(name).unwrap_or_default();
    let value = value.to_string_lossy().trim().to_owned();
    match parse(&value) {
        None if !value.is_empty() => Err(Error::BadVariable {
            name,
            value,
            remedy,
        }),
        parsed => Ok(parsed),
    }
}

fn is_on(name: &'static str) -> Result<bool, Error> {
    let parse = |text: &str| matches!(text, "0" | "1").then(|| text == "1");
    Ok(variable(name, "0 or 1", parse)?.unwrap_or(false))
}

impl Checks {
    /// Those that `AQLRT_EMU_CHECK` and `AQLRT_EMU_STRICT` ask for.
    pub fn from_environment() -> Result<Self, Error> {
        Ok(
            match (is_on("AQLRT_EMU_CHECK")?, is_on("AQLRT_EMU_STRICT")?) {
                (_, true) => Self::Strict,
                (true, false) => Self::Full,
                (false, false) => Self::Basic,
            },
        )
    }
}

impl StallAlarm {
    /// One that waits as long as `AQLRT_EMU_STALL` says, or `None` if that is for ever.
    pub fn from_environment(
        handler: impl Fn(&str) + Send + Sync + 'static,
    ) -> Result<Option<Self>, Error> {
        let remedy = "whole seconds, or to 0 for never";
        let seconds = variable("AQLRT_EMU_STALL", remedy, |text| text.parse().ok())?;
        let after = seconds.map_or(USUAL_PATIENCE, Duration::from_secs);
        let handler = Arc::new(handler);
        Ok((!after.is_zero()).then_some(Self { after, handler }))
    }
}
