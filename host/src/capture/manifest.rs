//! `capture.json`, as docs/capture.md defines it. Nothing here trusts its input.

use std::collections::HashSet;
use std::{fmt, iter};

use serde::{Deserialize, Serialize};

use crate::code::Plain;

pub(super) const NAME: &str = "capture.json";
pub(super) const FORMAT: &str = "aqlrt-capture";
pub(super) const VERSION: u64 = 1;

pub(super) const MAX_MANIFEST_BYTES: u64 = 16 << 20;
/// For all the other files together.
const MAX_TOTAL_BYTES: u64 = 256 << 30;
const MAX_ALIGNMENT: usize = 1 << 21;
const MAX_FILE_NAME_BYTES: usize = 100;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Manifest {
    pub(super) format: String,
    pub(super) version: u64,
    pub(super) code: Stored,
    pub(super) kernel: String,
    pub(super) grid: [u32; 3],
    pub(super) workgroup: [u32; 3],
    pub(super) lds: u32,
    pub(super) stack: Option<u32>,
    pub(super) wave_size: Option<u32>,
    pub(super) arguments: Vec<Argument>,
    pub(super) buffers: Vec<Buffer>,
    pub(super) variables: Vec<Variable>,
    #[serde(with = "StoredOutcome")]
    pub(super) outcome: Outcome,
}

/// What every version has.
#[derive(Deserialize)]
struct Head {
    format: String,
    version: u64,
}

/// A file of the folder.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Stored {
    pub(super) file: String,
    pub(super) bytes: u64,
    pub(super) crc32: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Argument {
    Value(#[serde(with = "hex")] Vec<u8>),
    Pointer { buffer: usize, offset: usize },
    Lds(u32),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Buffer {
    /// It starts `skew` bytes past a multiple of `alignment`.
    pub(super) alignment: usize,
    pub(super) skew: usize,
    pub(super) before: Stored,
    pub(super) after: Option<Stored>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Variable {
    pub(super) symbol: String,
    /// `None` if it was as the code sets it.
    pub(super) before: Option<Stored>,
    pub(super) after: Option<Stored>,
}

/// How a captured launch ended. Only a capture of one that succeeded has its buffers afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// It ran to its end.
    Succeeded,
    /// Its kernel panicked.
    Panicked,
    /// A GPU faulted while it was in flight.
    Faulted,
    /// It failed in another way, or was cancelled.
    Failed,
    /// It had not ended when it was captured.
    Unfinished,
}

/// Apart from [`Outcome`], so that the API does not promise serde's traits.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Outcome", rename_all = "snake_case")]
enum StoredOutcome {
    Succeeded,
    Panicked,
    Faulted,
    Failed,
    Unfinished,
}

/// As the verb of a sentence about the launch.
impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Succeeded => "succeeded",
            Self::Panicked => "panicked",
            Self::Faulted => "faulted",
            Self::Failed => "failed",
            Self::Unfinished => "did not end",
        })
    }
}

impl Stored {
    pub(super) fn of(file: String, contents: &[u8]) -> Self {
        Self {
            file,
            bytes: contents.len() as u64,
            crc32: crc32fast::hash(contents),
        }
    }

    fn has_plain_name(&self) -> bool {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        (1..=MAX_FILE_NAME_BYTES).contains(&self.file.len())
            && self.file.bytes().all(is_plain)
            && !self.file.starts_with('.')
            && self.file != NAME
    }
}

impl Manifest {
    pub(super) fn parse(text: &[u8]) -> Result<Self, String> {
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        let damaged = |cause: serde_json::Error| match str::from_utf8(text) {
            Ok(_) => format!("its {NAME} is damaged: {}", Plain(cause)),
            Err(_) => format!("its {NAME} is not UTF-8; save it as that"),
        };
        let Head { format, version } = serde_json::from_slice(text).map_err(damaged)?;
        if format != FORMAT {
            return Err(format!("its {NAME} is of another format than `{FORMAT}`"));
        }
        if version != VERSION {
            return Err(format!(
                "it is of version {version}, and this aqlrt reads version {VERSION}; use the aqlrt \
                 that made it, or a later one"
            ));
        }
        let manifest: Self = serde_json::from_slice(text).map_err(damaged)?;
        (manifest.check()).map_err(|cause| format!("its {NAME} is not valid: {cause}"))?;
        Ok(manifest)
    }

    pub(super) fn to_text(&self) -> String {
        serde_json::to_string_pretty(self).expect("it has no maps") + "\n"
    }

    /// Each file once, once it has been checked.
    pub(super) fn files(&self) -> impl Iterator<Item = &Stored> {
        let states = self.states().flat_map(|(before, after)| {
            (before.into_iter()).chain(after.filter(|after| before != Some(after)))
        });
        iter::once(&self.code).chain(states)
    }

    /// Before and after, for each buffer and variable.
    fn states(&self) -> impl Iterator<Item = (Option<&Stored>, Option<&Stored>)> {
        let buffers = (self.buffers.iter()).map(|it| (Some(&it.before), it.after.as_ref()));
        buffers.chain((self.variables.iter()).map(|it| (it.before.as_ref(), it.after.as_ref())))
    }

    pub(super) fn check(&self) -> Result<(), String> {
        if self.grid.contains(&0) || self.workgroup.contains(&0) {
            return Err("`grid` and `workgroup` must be at least 1 along each axis".to_owned());
        }
        if !matches!(self.wave_size, None | Some(32 | 64)) {
            return Err("`wave_size` must be 32, 64 or null".to_owned());
        }
        self.check_files()?;
        self.check_buffers()?;
        for (before, after) in self.states() {
            if after.is_some() != (self.outcome == Outcome::Succeeded) {
                return Err("`after` must be there if and only if the launch succeeded".to_owned());
            }
            if let Some((before, after)) = before.zip(after)
                && before.bytes != after.bytes
            {
                let (before, after) = (&before.file, &after.file);
                return Err(format!("`{before}` and `{after}` must be equally long"));
            }
        }
        Ok(())
    }

    fn check_files(&self) -> Result<(), String> {
        let (mut names, mut total) = (HashSet::new(), 0u64);
        for stored in self.files() {
            if !stored.has_plain_name() {
                return Err(format!(
                    "`{}` cannot name a file of the folder; use up to {MAX_FILE_NAME_BYTES} ASCII \
                     letters, digits, `_`, `-` and `.`",
                    Plain(&stored.file)
                ));
            }
            if !names.insert(&stored.file) {
                return Err(format!("it has two uses for the file `{}`", stored.file));
            }
            total = total.saturating_add(stored.bytes);
        }
        match total {
            ..=MAX_TOTAL_BYTES => Ok(()),
            _ => Err(format!(
                "its files have {total} bytes, and the most is {MAX_TOTAL_BYTES}"
            )),
        }
    }

    fn check_buffers(&self) -> Result<(), String> {
        let mut is_used = vec![false; self.buffers.len()];
        for (index, argument) in self.arguments.iter().enumerate() {
            if let Argument::Pointer { buffer, offset } = *argument {
                if (self.buffers.get(buffer)).is_none_or(|it| offset as u64 > it.before.bytes) {
                    return Err(format!("argument {index} points outside the buffers"));
                }
                is_used[buffer] = true;
            }
        }
        for (index, (buffer, is_used)) in self.buffers.iter().zip(is_used).enumerate() {
            if !is_used {
                return Err(format!("no argument points to buffer {index}"));
            }
            if !buffer.alignment.is_power_of_two()
                || buffer.alignment > MAX_ALIGNMENT
                || buffer.skew >= buffer.alignment
            {
                return Err(format!(
                    "the `alignment` of buffer {index} must be a power of two up to \
                     {MAX_ALIGNMENT}, and more than its `skew`"
                ));
            }
        }
        Ok(())
    }
}

/// Bytes in the order of memory, as two digits each.
mod hex {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&String::from_iter(
            bytes.iter().map(|it| format!("{it:02x}")),
        ))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
        let digit = |digit: &u8| char::from(*digit).to_digit(16);
        let byte = |pair: &[u8]| Some((digit(pair.first()?)? << 4 | digit(pair.get(1)?)?) as u8);
        let text = String::deserialize(from)?;
        let bytes: Option<_> = text.as_bytes().chunks(2).map(byte).collect();
        bytes.ok_or_else(|| D::Error::custom("a value must be pairs of hexadecimal digits"))
    }
}
