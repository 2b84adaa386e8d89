//! Columns of text.

use std::io::{self, Write};

/// A cell longer than this does not widen its column for all the others.
const WIDEST_COLUMN: usize = 40;

#[derive(Clone, Copy)]
pub(super) enum Column {
    /// Set to the right, under this heading.
    Number(&'static str),
    /// Set to the left.
    Text(&'static str),
}

/// Writes the rows under their headings. A column with nothing in it is left out.
pub(super) fn write<const N: usize>(
    out: &mut impl Write,
    indent: usize,
    columns: [Column; N],
    rows: impl Iterator<Item = [String; N]>,
) -> io::Result<()> {
    let rows: Vec<_> = rows.collect();
    if rows.is_empty() {
        return Ok(());
    }
    let headings = columns.map(|(Column::Number(it) | Column::Text(it))| it.to_owned());
    let widths: [_; N] = std::array::from_fn(|at| {
        let widest = rows.iter().map(|row| row[at].chars().count()).max();
        (widest.filter(|&it| it > 0)).map(|it| it.clamp(headings[at].len(), WIDEST_COLUMN))
    });
    for row in [&headings].into_iter().chain(&rows) {
        let cells = (0..N).filter_map(|at| {
            let (cell, width) = (&row[at], widths[at]?);
            Some(match columns[at] {
                Column::Number(_) => format!("{cell:>width$}  "),
                Column::Text(_) => format!("{cell:<width$}  "),
            })
        });
        writeln!(out, "{:indent$}{}", "", String::from_iter(cells).trim_end())?;
    }
    Ok(())
}
