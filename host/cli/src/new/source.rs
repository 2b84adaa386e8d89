//! Where a new project gets aqlrt's crates.

use std::path::Path;
use std::{env, fs};

use aqlrt::code::Plain;
use serde_json::Value;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The crates that a project needs, and their places in a checkout.
const CRATES: [(&str, &str); 6] = [
    ("aqlrt", "host"),
    ("aqlrt-abi", "abi"),
    ("aqlrt-build", "device/build"),
    ("aqlrt-device", "device"),
    ("aqlrt-emu", "emu"),
    ("aqlrt-macros", "device/macros"),
];

pub(super) enum Source {
    Git {
        url: String,
        commit: Option<String>,
    },
    Checkout(String),
    /// A directory that holds each packaged crate as `NAME-VERSION`.
    Unpacked(String),
    Registry,
}

impl Source {
    pub(super) fn git(url: &str) -> Result<Self, String> {
        match url.split_once("://") {
            Some((scheme, rest)) if !scheme.is_empty() && !rest.is_empty() => Ok(Self::Git {
                url: url.to_owned(),
                commit: None,
            }),
            _ => Err(format!(
                "`{}` is not a URL as Cargo takes them; begin it with https://, ssh:// or file://, \
                 or give a directory to --path",
                Plain(url)
            )),
        }
    }

    pub(super) fn directory(given: &Path) -> Result<Self, String> {
        let shown = given.display().to_string();
        let refuse = |cause: &str| format!("cannot find aqlrt in `{}`: {cause}", Plain(&shown));
        let whole = fs::canonicalize(given).map_err(|cause| refuse(&cause.to_string()))?;
        let text = (whole.to_str().map(str::to_owned))
            .ok_or_else(|| refuse("Cargo needs a path in UTF-8; move it"))?;
        let has = |place: &str| whole.join(place).join("Cargo.toml").is_file();
        if CRATES.iter().all(|(_, place)| has(place)) {
            Ok(Self::Checkout(text))
        } else if CRATES.iter().all(|(name, _)| has(&unpacked(name))) {
            Ok(Self::Unpacked(text))
        } else {
            Err(refuse(&format!(
                "give the top of a checkout, or a directory that holds {} and the other crates",
                unpacked("aqlrt")
            )))
        }
    }

    /// The source from which this program was built.
    pub(super) fn of_this_program() -> Result<Self, String> {
        let own = Path::new(env!("CARGO_MANIFEST_DIR"));
        let above = |levels| own.ancestors().nth(levels).unwrap_or(own);
        if above(2).ends_with("registry/src") {
            return Ok(Self::Registry);
        }
        (recorded_repository())
            .or_else(|| Self::directory(above(2)).ok())
            .or_else(|| Self::directory(above(1)).ok())
            .ok_or_else(|| {
                format!(
                    "this program was built in `{}`, and aqlrt's other crates are not there; say \
                     where they are, with --git or --path",
                    own.display()
                )
            })
    }

    /// What follows `name = ` in a manifest.
    pub(super) fn dependency(&self, name: &str) -> String {
        match self {
            Self::Git { url, commit } => {
                let pin = commit.as_ref().map(|it| format!(", rev = {}", quoted(it)));
                format!("{{ git = {}{} }}", quoted(url), pin.unwrap_or_default())
            }
            Self::Checkout(top) => {
                let place = CRATES.iter().find(|(known, _)| *known == name);
                at_path(top, place.expect("it is among the crates").1)
            }
            Self::Unpacked(_) | Self::Registry => quoted(VERSION),
        }
    }

    /// Packaged crates look for each other in the registry, unless this table says otherwise.
    pub(super) fn patches(&self) -> String {
        let Self::Unpacked(top) = self else {
            return String::new();
        };
        let lines = CRATES.map(|(name, _)| format!("{name} = {}\n", at_path(top, &unpacked(name))));
        format!("\n[patch.crates-io]\n{}", lines.concat())
    }
}

fn unpacked(name: &str) -> String {
    format!("{name}-{VERSION}")
}

fn at_path(top: &str, place: &str) -> String {
    format!("{{ path = {} }}", quoted(&format!("{top}/{place}")))
}

/// TOML's escapes are JSON's, and one for DEL.
fn quoted(text: &str) -> String {
    Value::from(text).to_string().replace('\x7f', "\\u007f")
}

/// The repository that `cargo install` noted beside `bin`, as `NAME VERSION (git+URL?QUERY#COMMIT)`.
fn recorded_repository() -> Option<Source> {
    let program = env::current_exe().ok()?;
    let record = fs::read(program.parent()?.parent()?.join(".crates2.json")).ok()?;
    let record: Value = serde_json::from_slice(&record).ok()?;
    let start = format!("{} {VERSION} (git+", env!("CARGO_PKG_NAME"));
    let mut installed = record["installs"].as_object()?.keys();
    let address = installed.find_map(|key| key.strip_prefix(&start)?.strip_suffix(')'))?;
    let (url, commit) = address.rsplit_once('#')?;
    Some(Source::Git {
        url: url.split('?').next()?.to_owned(),
        commit: Some(commit.to_owned()),
    })
}
