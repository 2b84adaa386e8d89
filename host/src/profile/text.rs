//! A profile as tables.

use std::fmt::{self, Display, Formatter};

use super::{Function, Instruction, Location, Profile};

const USUAL_ROWS: usize = 10;
/// A longer instruction does not widen the column for all the others.
const WIDEST_TEXT: usize = 60;

impl Display for Location {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Without a final newline.
impl Display for Profile {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (taken, interval, lost) = (Samples(self.samples), self.interval, self.lost);
        write!(f, "{taken}, one every {interval}; {lost} lost")?;
        if self.elsewhere > 0 {
            write!(f, "; {} in code of other runtimes", self.elsewhere)?;
        }
        if self.samples == 0 {
            f.write_str("\nTo get some, shorten the interval or give the GPU more work.")?;
        }
        let tables = Tables {
            total: self.samples,
            most_rows: f.precision().unwrap_or(USUAL_ROWS),
        };
        let (shown, rest) = tables.split(&self.functions);
        (shown.iter()).try_for_each(|function| tables.function(f, function))?;
        if !rest.is_empty() {
            let samples = Samples(rest.iter().map(|it| it.samples).sum());
            write!(f, "\n\n{} more of the functions: {samples}", rest.len())?;
        }
        Ok(())
    }
}

struct Samples(u64);

impl Display for Samples {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let plural = if self.0 == 1 { "" } else { "s" };
        write!(f, "{} sample{plural}", self.0)
    }
}

struct Tables {
    total: u64,
    most_rows: usize,
}

impl Tables {
    fn split<'r, T>(&self, rows: &'r [T]) -> (&'r [T], &'r [T]) {
        rows.split_at(rows.len().min(self.most_rows))
    }

    fn percent(&self, samples: u64) -> f64 {
        100.0 * samples as f64 / self.total as f64
    }

    fn function(&self, f: &mut Formatter<'_>, function: &Function) -> fmt::Result {
        let title = match (&function.name, function.is_kernel) {
            (Some(name), true) => format!("Kernel {name}"),
            (Some(name), false) => format!("Function {name}"),
            (None, _) => "Code without a symbol".to_owned(),
        };
        let (samples, percent) = (Samples(function.samples), self.percent(function.samples));
        write!(f, "\n\n{title}: {samples}, {percent:.1}%")?;

        let lines = (function.lines.iter()).map(|it| (it.samples, it.location.to_string()));
        let mut lines = Vec::from_iter(lines);
        let placed: u64 = function.lines.iter().map(|it| it.samples).sum();
        if lines.is_empty() {
            f.write_str("\n\n  No source lines; build it with debug information, such as `-g`.")?;
        } else {
            if let unplaced @ 1.. = function.samples.saturating_sub(placed) {
                let place = lines.partition_point(|it| it.0 >= unplaced);
                lines.insert(place, (unplaced, "(no line)".to_owned()));
            }
            self.table(f, "Line", &lines)?;
        }

        let texts = self.split(&function.instructions).0.iter();
        let widest = texts.filter_map(|it| Some(it.text.as_ref()?.len())).max();
        let width = widest.map_or(0, |it| it.min(WIDEST_TEXT));
        let rows = (function.instructions.iter()).map(|it| (it.samples, describe(it, width)));
        self.table(f, " Address  Instruction", &Vec::from_iter(rows))
    }

    fn table(&self, f: &mut Formatter<'_>, heading: &str, rows: &[(u64, String)]) -> fmt::Result {
        write!(f, "\n\n{:>10}  {:>6}  {heading}", "Samples", "Share")?;
        let (shown, rest) = self.split(rows);
        let others = (!rest.is_empty()).then(|| {
            let samples = rest.iter().map(|it| it.0).sum();
            (samples, format!("({} more)", rest.len()))
        });
        for (samples, text) in shown.iter().chain(&others) {
            let percent = self.percent(*samples);
            write!(f, "\n{samples:>10}  {percent:>5.1}%  {}", text.trim_end())?;
        }
        Ok(())
    }
}

/// The table of lines has the folders.
fn describe(instruction: &Instruction, text_width: usize) -> String {
    let line = instruction.line().map(Location::to_string);
    let line = line.as_ref().and_then(|it| it.rsplit('/').next());
    let (address, text) = (instruction.address, instruction.text.as_deref());
    let (text, line) = (text.unwrap_or_default(), line.unwrap_or_default());
    format!("{address:>#8x}  {text:text_width$}  {line}")
}
