//! Summing up repeats, judging them against targets, and printing tables.

use std::fmt;

/// Repeated measurements of one thing.
#[derive(Clone, Debug)]
pub struct Samples(Vec<f64>);

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        Self(values)
    }
}

impl Samples {
    /// The value that `fraction` of them do not exceed; NaN if there are none.
    pub fn quantile(&self, fraction: f64) -> f64 {
        let rank = (self.0.len().saturating_sub(1) as f64 * fraction).round();
        self.0.get(rank as usize).copied().unwrap_or(f64::NAN)
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }
}

/// The median, and the range.
impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [least, median, most] = [0.0, 0.5, 1.0].map(|at| figure(self.quantile(at)));
        write!(f, "{median} ({least} to {most})")
    }
}

/// `value` to three significant digits, or to the unit if it has more before the point.
pub fn figure(value: f64) -> String {
    let decimals = (2.0 - value.abs().log10().floor()).clamp(0.0, 4.0);
    format!(
        "{value:.*}",
        if value == 0.0 { 0 } else { decimals as usize }
    )
}

/// A bound on a ratio.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

impl Target {
    /// The ratio, the bound, and whether it holds.
    pub fn judge(self, ratio: f64) -> String {
        let (words, bound, met) = match self {
            Self::AtMost(bound) => ("at most", bound, ratio <= bound),
            Self::AtLeast(bound) => ("at least", bound, ratio >= bound),
        };
        let verdict = if met { "met" } else { "**missed**" };
        format!("{} × ({words} {bound}: {verdict})", figure(ratio))
    }
}

/// Prints a Markdown table.
pub fn table(heads: &[&str], rows: &[Vec<String>]) {
    println!(
        "\n| {} |\n|{}",
        heads.join(" | "),
        "---|".repeat(heads.len())
    );
    for row in rows {
        println!("| {} |", row.join(" | "));
    }
    println!();
}
