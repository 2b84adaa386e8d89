//! Settings from environment variables.

use std::env::{self, VarError};
use std::fmt;
use std::str::FromStr;

use crate::Result;
use crate::error::error;

/// The variable `name`, unless it is unset or empty.
pub(crate) fn variable<T: FromStr<Err: fmt::Display>>(name: &str) -> Result<Option<T>> {
    let text = match env::var(name) {
        Err(VarError::NotPresent) => return Ok(None),
        Err(VarError::NotUnicode(text)) => text.to_string_lossy().into_owned(),
        Ok(text) => text,
    };
    let invalid = |cause| error!(InvalidInput, "{name} is set to `{text}`: {cause}");
    let text = Some(text.trim()).filter(|text| !text.is_empty());
    text.map(|text| text.parse().map_err(invalid)).transpose()
}

pub(crate) fn or_variable<T: FromStr<Err: fmt::Display>>(
    set: Option<T>,
    name: &str,
) -> Result<Option<T>> {
    set.map_or_else(|| variable(name), |value| Ok(Some(value)))
}
