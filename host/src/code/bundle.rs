//! The table of an offload bundle ("Clang Offload Bundler" in clang's manual).

use std::ops::Range;

use super::{damaged, take, take_array};
use crate::Result;

pub(super) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// Real ones have about 50.
pub(super) const MAX_LABEL_BYTES: usize = 256;
/// One for each target; there are fewer than 200, with every setting.
const MAX_ENTRIES: u64 = 4096;

#[derive(Clone)]
pub(super) struct Entry {
    pub(super) label: String,
    pub(super) range: Range<usize>,
}

/// The entries of the bundle that `bytes` start with, and its length.
pub(super) fn read(bytes: &[u8]) -> Result<(Vec<Entry>, usize)> {
    let broken = |reason| damaged("offload bundle", reason);
    let (entries, table_len) = table(bytes).ok_or_else(|| broken("its table is incomplete"))?;
    let len = (entries.iter().map(|it| it.range.end)).fold(table_len, usize::max);
    if len > bytes.len() {
        return Err(broken("an entry lies past its end"));
    }
    // Else a small file could ask for the same work again and again.
    if entries.iter().map(|it| it.range.len()).sum::<usize>() > len {
        return Err(broken("its entries overlap"));
    }
    Ok((entries, len))
}

/// A bundle of `entries`, which lie in `file`.
#[cfg(feature = "capture")]
pub(super) fn write(entries: &[Entry], file: &[u8]) -> Vec<u8> {
    let mut bundle = [MAGIC, &entries.len().to_le_bytes()].concat();
    let rows = entries
        .iter()
        .map(|it| 3 * size_of::<u64>() + it.label.len());
    let mut offset = bundle.len() + rows.sum::<usize>();
    for Entry { label, range } in entries {
        bundle.extend(
            [offset, range.len(), label.len()]
                .map(usize::to_le_bytes)
                .concat(),
        );
        bundle.extend(label.as_bytes());
        offset += range.len();
    }
    (entries.iter()).for_each(|it| bundle.extend(&file[it.range.clone()]));
    bundle
}

fn table(bytes: &[u8]) -> Option<(Vec<Entry>, usize)> {
    let mut rest = bytes.strip_prefix(MAGIC)?;
    let count = Some(u64::from_le_bytes(take_array(&mut rest)?)).filter(|it| *it <= MAX_ENTRIES)?;
    let entry = |_| {
        let mut number = || take_array(&mut rest).map(usize::from_le_bytes);
        let (offset, size, label_len) = (number()?, number()?, number()?);
        let label = take(&mut rest, label_len as u64).filter(|it| it.len() <= MAX_LABEL_BYTES)?;
        Some(Entry {
            label: str::from_utf8(label).ok()?.to_owned(),
            range: offset..offset.checked_add(size)?,
        })
    };
    let entries = (0..count).map(entry).collect::<Option<_>>()?;
    Some((entries, bytes.len() - rest.len()))
}
