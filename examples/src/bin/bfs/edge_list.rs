//! Reading the edge lists of SNAP, KONECT and Network Repository.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use crate::graph::{Edges, Id, Name};
use crate::support::Result;

const LONGEST_LINE: u64 = 64 * 1024;
/// Two ids, a weight and a time.
const USUAL_COLUMNS: usize = 4;

/// They would pass for comments.
const SPREADSHEET_ERRORS: [&str; 6] = ["#N/A", "#DIV/0!", "#NAME?", "#NUM!", "#REF!", "#VALUE!"];

/// What a file is that has these bytes at this offset, and what to do about it.
const NOT_TEXT: [(usize, &[u8], &str); 8] = [
    (0, b"\x1f\x8b", "compressed with gzip; run `gunzip` on it"),
    (0, b"BZh", "compressed with bzip2; run `bunzip2` on it"),
    (0, b"\xfd7zXZ", "compressed with xz; run `unxz` on it"),
    (
        0,
        b"\x28\xb5\x2f\xfd",
        "compressed with zstd; run `unzstd` on it",
    ),
    (0, b"PK\x03\x04", "a zip archive; run `unzip` on it"),
    (257, b"ustar", "a tar archive; run `tar xf` on it"),
    (0, b"\xff\xfe", "UTF-16; save it as UTF-8"),
    (0, b"\xfe\xff", "UTF-16; save it as UTF-8"),
];

/// Gives at least one edge, or an error that names the file and the line at fault.
pub fn read(path: &Path) -> Result<Edges> {
    let name = path.display();
    let unreadable = |cause| format!("cannot read {name}: {cause}");
    let mut file = BufReader::new(File::open(path).map_err(unreadable)?);
    let start = file.fill_buf().map_err(unreadable)?;
    for (offset, magic, what) in NOT_TEXT {
        if start.get(offset..offset + magic.len()) == Some(magic) {
            return Err(format!("{name} is {what}").into());
        }
    }

    let mut reader = Reader {
        is_matrix: path.extension().is_some_and(|it| it == "mtx"),
        ..Reader::default()
    };
    let (mut line, mut number) = (Vec::new(), 0u64);
    loop {
        line.clear();
        let mut limited = file.by_ref().take(LONGEST_LINE + 1);
        if limited.read_until(b'\n', &mut line).map_err(unreadable)? == 0 {
            return (reader.finish())
                .map_err(|cause| format!("{name}:{}: {cause}", number.max(1)).into());
        }
        number += 1;
        (reader.line(&line)).map_err(|cause| format!("{name}:{number}: {cause}"))?;
    }
}

/// MatrixMarket's size line.
#[derive(Clone, Copy)]
struct Size {
    rows: Id,
    columns: Id,
    entries: Id,
}

impl Size {
    fn parse(fields: &[&str]) -> Option<Self> {
        let [rows, columns, entries] = fields else {
            return None;
        };
        Some(Self {
            rows: rows.parse().ok()?,
            columns: columns.parse().ok()?,
            entries: entries.parse().ok()?,
        })
    }

    fn holds(self, from: Id, to: Id) -> bool {
        (1..=self.rows).contains(&from) && (1..=self.columns).contains(&to)
    }
}

#[derive(Default)]
struct Reader {
    edges: Edges,
    is_matrix: bool,
    is_bipartite: bool,
    has_header: bool,
    /// A matrix's size. In any other file, the first edge for as long as it could be a size.
    size: Option<Size>,
    /// How many the first edge's row had.
    columns: Option<usize>,
}

impl Reader {
    fn line(&mut self, bytes: &[u8]) -> Result {
        // Only ids are read, so the encoding of the rest does not matter.
        let line = String::from_utf8_lossy(bytes);
        let line = line.trim_start_matches('\u{feff}').trim_end();
        if line.contains('\r') {
            return Err("a line ends with CR alone; save the file with LF or CRLF".into());
        }
        if bytes.len() as u64 > LONGEST_LINE {
            return Err("the line is longer than 64 KiB; is this an edge list?".into());
        }
        if let Some(error) = SPREADSHEET_ERRORS.iter().find(|it| line.starts_with(**it)) {
            return Err(format!("a spreadsheet left {error} in place of an id").into());
        }
        let (row, comment) = line.split_once(['#', '%']).unwrap_or((line, ""));
        let fields = fields(row);
        if fields.iter().all(|field| field.is_empty()) {
            return self.comment(comment);
        }
        if self.is_matrix && self.size.is_none() {
            let size = Size::parse(&fields);
            let size = size.ok_or("expected MatrixMarket's size line: rows, columns, entries")?;
            (self.size, self.is_bipartite) = (Some(size), size.rows != size.columns);
            return Ok(());
        }
        let is_first = self.columns.is_none();
        if is_first && !self.has_header && !self.is_matrix && is_header(&fields)? {
            self.has_header = true;
            return Ok(());
        }
        let [from, to, ..] = fields[..] else {
            return Err(format!("expected two ids, but found only {}", quote(row)).into());
        };
        let (from, to) = (id(from)?, id(to)?);
        let (found, columns) = (fields.len(), *self.columns.get_or_insert(fields.len()));
        if found != columns && !may_be_ragged(row, &fields, columns) {
            let cause = format!("this row has {found} columns, but the first has {columns}");
            return Err(format!("{cause}; give each line one edge, and plain ids").into());
        }
        self.edge(from, to)?;
        if is_first && !self.is_matrix && from == to {
            self.size = Size::parse(&fields);
        }
        Ok(())
    }

    /// MatrixMarket and KONECT say in a comment at the top what the file holds.
    fn comment(&mut self, comment: &str) -> Result {
        if self.columns.is_some() {
            return Ok(());
        }
        let comment = comment.trim_start_matches('%').to_lowercase();
        match Vec::from_iter(comment.split_whitespace())[..] {
            ["matrixmarket", _, "array", ..] => {
                return Err("this is a dense matrix; save it in `coordinate` format".into());
            }
            ["matrixmarket", "matrix", ..] => self.is_matrix = true,
            ["bip", ..] => self.is_bipartite = true,
            _ => {}
        }
        Ok(())
    }

    fn edge(&mut self, from: Id, to: Id) -> Result {
        if let Some(Size { rows, columns, .. }) = self.size.take_if(|size| !size.holds(from, to))
            && self.is_matrix
        {
            let matrix = format!("a matrix of {rows} by {columns}, which counts from 1");
            return Err(format!("{from} {to} lies outside {matrix}").into());
        }
        let declared = self.size.filter(|_| self.is_matrix).map(|it| it.entries);
        if self.edges.count() == Edges::MOST || declared > Some(Edges::MOST as Id) {
            return Err(format!("there are more than {} edges, the limit", Edges::MOST).into());
        }
        self.edges.add(match self.is_bipartite {
            true => [Name::Plain(from), Name::SecondSide(to)],
            false => [Name::Plain(from), Name::Plain(to)],
        });
        Ok(())
    }

    fn finish(self) -> Result<Edges> {
        let count = self.edges.count() as Id;
        let cause = match self.size.map(|size| size.entries) {
            _ if count == 0 => "the file ends without an edge".to_owned(),
            Some(entries) if self.is_matrix && entries != count => {
                format!("the file ends after {count} entries, but its size line says {entries}")
            }
            Some(entries) if !self.is_matrix && entries == count - 1 => {
                "the first row could be an edge or MatrixMarket's size line; \
                 name the file *.mtx if it is a size, or move it down if it is an edge"
                    .to_owned()
            }
            _ => return Ok(self.edges),
        };
        Err(cause.into())
    }
}

/// Parts a row as its first field ends, so a comma in a later column parts nothing.
fn fields(row: &str) -> Vec<&str> {
    // A column's name may have spaces in it.
    let is_spaced_name = row.starts_with(char::is_alphabetic) && row.contains(['\t', ',', ';']);
    let is_plain = |it| !matches!(it, '\t' | ',' | ';') && (it != ' ' || is_spaced_name);
    let after_first = row.trim_start().trim_start_matches(is_plain);
    let fields = match after_first.trim_start().chars().next() {
        Some(separator @ (',' | ';')) => Vec::from_iter(row.split(separator)),
        _ if is_spaced_name => Vec::from_iter(row.split('\t')),
        _ => Vec::from_iter(row.split_ascii_whitespace()),
    };
    Vec::from_iter(fields.iter().map(|it| it.trim().trim_matches('"')))
}

/// Whether a row that differs from the first only has or lacks a weight or a time. Else it may lack
/// an id, list many neighbours, or have an id that is parted into thousands.
fn may_be_ragged(row: &str, fields: &[&str], columns: usize) -> bool {
    let has_gap = row.starts_with('\t') || row.contains("\t\t");
    let is_thousands = |it: &&str| it.len() == 3 && it.starts_with('0') && !it.contains('.');
    !has_gap && fields.len().max(columns) <= USUAL_COLUMNS && !fields.iter().any(is_thousands)
}

/// Whether a first row names its columns. It is an error if the ids are not in the first two.
fn is_header(fields: &[&str]) -> Result<bool> {
    const OTHERS: [&str; 8] = [
        "",
        "id",
        "index",
        "weight",
        "time",
        "timestamp",
        "rating",
        "type",
    ];
    let is_word = |field: &&str| field.is_empty() || field.starts_with(char::is_alphabetic);
    if fields.len() < 2 || !fields[..2].iter().all(is_word) {
        return Ok(false);
    }
    let is_other = |field: &&str| OTHERS.contains(&&*field.to_lowercase());
    if fields.len() > 2 && fields[..2].iter().any(is_other) {
        let names = quote(&fields[..2].join(", "));
        return Err(format!("the first two columns are {names}; put an edge's ends there").into());
    }
    Ok(true)
}

fn id(field: &str) -> Result<Id> {
    let wanted = "an id, which is a whole number written as 1 to 38 digits";
    let digits = field.strip_suffix(".0").unwrap_or(field);
    (digits.parse()).map_err(|_| format!("{} is not {wanted}", quote(field)).into())
}

/// The start of `text`, safe to print.
fn quote(text: &str) -> String {
    format!("{:?}", String::from_iter(text.chars().take(50)))
}
