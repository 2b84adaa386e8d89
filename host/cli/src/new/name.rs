//! What a project may be called.

use std::path::Path;

use aqlrt::code::Plain;

const KEYWORDS: &str = "Self abstract as async await become box break const continue crate do dyn \
    else enum extern false final fn for gen if impl in let loop macro match mod move mut override \
    priv pub ref return self static struct super trait true try type typeof unsafe unsized use \
    virtual where while yield";

/// Crates that Rust has, directories that Cargo makes beside programs, and what the project imports.
const TAKEN: &str = "alloc compiler_builtins core proc_macro std test build deps examples \
    incremental aqlrt aqlrt_abi aqlrt_build aqlrt_device aqlrt_emu aqlrt_macros Duration Runtime \
    plan price scale";

/// The longest that a registry takes.
const MAX_LENGTH: usize = 64;

/// A name that suits a package, its library and its program.
pub(super) struct Name(String);

impl Name {
    /// That of the project in `directory`, or why it cannot have one.
    pub(super) fn of(directory: &Path) -> Result<Self, String> {
        let last = directory.file_name().unwrap_or(directory.as_os_str());
        let name = Self(last.to_string_lossy().into_owned());
        let is_allowed = |it: char| it.is_ascii_alphanumeric() || it == '-' || it == '_';
        let is_among = |words: &str| words.split(' ').any(|word| word == name.library());
        let objection = if !name.0.starts_with(|it: char| it.is_ascii_alphabetic())
            || !name.0.chars().all(is_allowed)
        {
            "begin with a letter, and use only ASCII letters, digits, `-` and `_`".to_owned()
        } else if name.0.len() > MAX_LENGTH {
            format!("use at most {MAX_LENGTH} characters")
        } else if is_among(KEYWORDS) {
            "it is a keyword of Rust; choose another".to_owned()
        } else if is_among(TAKEN) {
            "Rust, Cargo or the new project's code uses that name; choose another".to_owned()
        } else {
            return Ok(name);
        };
        Err(format!(
            "`{}` cannot name a project: {objection}",
            Plain(&name.0)
        ))
    }

    pub(super) fn package(&self) -> &str {
        &self.0
    }

    /// As Rust code names it.
    pub(super) fn library(&self) -> String {
        self.0.replace('-', "_")
    }
}
