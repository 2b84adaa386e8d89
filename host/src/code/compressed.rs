//! Compressed offload bundles ("Compression and Decompression" in clang's "Clang Offload Bundler").

use std::fmt::Display;
use std::io::{self, Read};

use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZFlush, MZStatus};
use ruzstd::decoding::{DEFAULT_MAX_WINDOW_SIZE, StreamingDecoder};

use super::{damaged, take_array};
use crate::error::{bail, error};
use crate::{Error, Result};

pub(super) const MAGIC: &[u8] = b"CCOB";

const MAX_BYTES: u64 = 64 << 30;
/// What any file may expand to.
const FREE_BYTES: u64 = 1 << 30;
/// What each of its bytes adds to that. Code for many targets shrinks by tens of times.
const MAX_RATIO: u64 = 1000;
const CHUNK_BYTES: usize = 1 << 16;

/// How many more bytes the bundles of one file may expand to.
pub(super) struct Allowance {
    whole: u64,
    left: u64,
}

impl Allowance {
    pub(super) fn of_file(bytes: usize) -> Self {
        let whole = (FREE_BYTES + MAX_RATIO * bytes as u64).min(MAX_BYTES);
        Self { whole, left: whole }
    }

    fn spend(&mut self, bytes: u64) -> Result<()> {
        let Some(left) = self.left.checked_sub(bytes) else {
            bail!(
                Load,
                "a compressed bundle claims to hold {bytes} bytes, past the limit on decompressed \
                 size: {} bytes for this file, which is 1 GiB and {MAX_RATIO} times its own size, \
                 up to 64 GiB; if it is not damaged, bundle it without compression",
                self.whole
            );
        };
        self.left = left;
        Ok(())
    }
}

enum Method {
    Zlib,
    Zstd,
}

struct Header {
    method: Method,
    /// With this header. Version 1 does not say.
    compressed_bytes: Option<u64>,
    plain_bytes: u64,
    /// The start of the plain bundle's MD5.
    hash: [u8; 8],
}

fn broken(reason: impl Display) -> Error {
    damaged("compressed offload bundle", reason)
}

fn field<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N]> {
    take_array(bytes).ok_or_else(|| broken("it ends within its header"))
}

impl Header {
    fn take(bytes: &mut &[u8]) -> Result<Self> {
        field::<{ MAGIC.len() }>(bytes)?;
        let version = u16::from_le_bytes(field(bytes)?);
        if !(1..=3).contains(&version) {
            bail!(
                Load,
                "it is a compressed offload bundle of version {version}, and only versions 1, 2 \
                 and 3 are read; bundle it without compression"
            );
        }
        let method = match u16::from_le_bytes(field(bytes)?) {
            0 => Method::Zlib,
            1 => Method::Zstd,
            other => {
                return Err(broken(format!(
                    "its method, {other}, is neither zlib nor zstd"
                )));
            }
        };
        let mut size = || match version {
            3 => field(bytes).map(u64::from_le_bytes),
            _ => field(bytes).map(|it| u32::from_le_bytes(it).into()),
        };
        Ok(Self {
            method,
            compressed_bytes: (version > 1).then(&mut size).transpose()?,
            plain_bytes: size()?,
            hash: field(bytes)?,
        })
    }
}

/// The plain form of the compressed bundle that `bytes` start with, and the length of that.
pub(super) fn expand(bytes: &[u8], allowance: &mut Allowance) -> Result<(Vec<u8>, usize)> {
    let mut rest = bytes;
    let header = Header::take(&mut rest)?;
    allowance.spend(header.plain_bytes)?;
    let end = header
        .compressed_bytes
        .map_or(bytes.len(), |it| it as usize);
    let stream = bytes.get(bytes.len() - rest.len()..end);
    let mut stream = stream.ok_or_else(|| broken(format!("it lacks some of its {end} bytes")))?;

    let wanted = header.plain_bytes as usize;
    let plain = match header.method {
        Method::Zlib => read_exactly(Zlib::new(&mut stream), wanted)?,
        Method::Zstd => {
            // The decoder holds back a window's worth, so this bounds its memory.
            let window = DEFAULT_MAX_WINDOW_SIZE.max(header.plain_bytes.next_power_of_two());
            let decoder = StreamingDecoder::new_with_max_window_size(&mut stream, window);
            read_exactly(decoder.map_err(broken)?, wanted)?
        }
    };
    if !md5::compute(&plain).starts_with(&header.hash) {
        return Err(broken("its contents do not match its hash"));
    }
    let unused = header.compressed_bytes.map_or(stream.len(), |_| 0);
    Ok((plain, end - unused))
}

/// Memory is taken as bytes arrive, not on the header's word.
fn read_exactly(mut decoder: impl Read, wanted: usize) -> Result<Vec<u8>> {
    let (mut plain, mut chunk) = (Vec::new(), vec![0; CHUNK_BYTES.min(wanted + 1)]);
    loop {
        let got = decoder.read(&mut chunk).map_err(broken)?;
        let (len, left) = (plain.len(), wanted - plain.len());
        if got == 0 && left == 0 {
            return Ok(plain);
        }
        if got == 0 || got > left {
            return Err(broken(format!(
                "it does not hold the {wanted} bytes that it claims"
            )));
        }
        if plain.capacity() - len < got {
            plain.try_reserve_exact(len.clamp(got, left)).map_err(|_| {
                error!(
                    Exhausted,
                    "there is no memory for a bundle of {wanted} bytes"
                )
            })?;
        }
        plain.extend_from_slice(&chunk[..got]);
    }
}

/// Expands one zlib stream, and takes it off the front of `input`.
struct Zlib<'a, 'b> {
    state: Box<InflateState>,
    input: &'a mut &'b [u8],
}

impl<'a, 'b> Zlib<'a, 'b> {
    fn new(input: &'a mut &'b [u8]) -> Self {
        let state = InflateState::new_boxed(DataFormat::Zlib);
        Self { state, input }
    }
}

impl Read for Zlib<'_, '_> {
    fn read(&mut self, chunk: &mut [u8]) -> io::Result<usize> {
        let step = inflate(&mut self.state, self.input, chunk, MZFlush::None);
        *self.input = &self.input[step.bytes_consumed..];
        match (step.status, step.bytes_written) {
            (Ok(MZStatus::StreamEnd), written) | (Ok(_), written @ 1..) => Ok(written),
            _ => Err(io::Error::other("its zlib stream is invalid or incomplete")),
        }
    }
}
