//! The results as an SVG: a panel of bars for each measure.

use super::job::{Contender, Work};
use super::{Measured, samples};
use crate::report::figure;

const PANEL_WIDTH: f64 = 400.0;
const LABEL_WIDTH: f64 = 108.0;
const LONGEST_BAR: f64 = 220.0;
const LINE: f64 = 18.0;

/// It has no background. The plain colours can be read on any, and the queries sharpen them.
const STYLE: &str = "text{font:12px sans-serif;fill:#777}.title{font-weight:bold}\
    .label{text-anchor:end}rect{fill:#999}.quick{fill:#2f81f7}.worker{fill:#8ab8f5}\
    path{stroke:#777}\
    @media(prefers-color-scheme:light){text{fill:#666}}\
    @media(prefers-color-scheme:dark){text{fill:#999}}";

pub fn draw(gpu: &str, results: &[Measured]) -> String {
    let gpu = gpu.replace('&', "&amp;").replace('<', "&lt;");
    let caption = format!("Host calls on {gpu}. Bars are medians, and lines are ranges.");
    let (mut body, mut top) = (text("title", 8.0, LINE, &caption), 2.0 * LINE);
    for pair in results.chunks(2) {
        for (measured, left) in pair.iter().zip([8.0, 8.0 + PANEL_WIDTH]) {
            let panel = panel(measured);
            body += &format!("<g transform=\"translate({left} {top})\">\n{panel}</g>\n");
        }
        let bars = pair.iter().map(|it| it.entries.len()).max().unwrap_or(0);
        top += (bars as f64 + 2.7) * LINE;
    }
    let width = 2.0 * PANEL_WIDTH;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{top:.0}\" \
         viewBox=\"0 0 {width} {top:.0}\" role=\"img\">\n<title>{caption}</title>\n\
         <style>{STYLE}</style>\n{body}</svg>\n"
    )
}

fn panel(
    Measured {
        title,
        work,
        entries,
    }: &Measured,
) -> String {
    let better = if *work == Work::RoundTrip {
        "less"
    } else {
        "more"
    };
    let mut svg = text("title", 0.0, 12.0, title);
    svg += &text(
        "unit",
        0.0,
        27.0,
        &format!("{}; {better} is better", work.unit()),
    );
    let figures = entries.iter().flat_map(|entry| &entry.figures);
    let scale = LONGEST_BAR / figures.fold(f64::MIN_POSITIVE, |most, it| it.max(most));
    for (row, entry) in entries.iter().enumerate() {
        let (figures, top) = (samples(&entry.figures), (row as f64 + 2.0) * LINE);
        let [least, median, most] = [0.0, 0.5, 1.0].map(|at| figures.quantile(at) * scale);
        let class = match entry.contender {
            Contender::Quick | Contender::Worker => entry.contender.key(),
            _ => "rival",
        };
        svg += &text(
            "label",
            LABEL_WIDTH - 6.0,
            top + 10.0,
            entry.contender.title(),
        );
        svg += &format!(
            "<rect class=\"{class}\" x=\"{LABEL_WIDTH}\" y=\"{top}\" width=\"{median:.1}\" \
             height=\"12\"/><path d=\"M{:.1} {}h{:.1}\"/>\n",
            LABEL_WIDTH + least,
            top + 6.0,
            most - least
        );
        svg += &text(
            "value",
            LABEL_WIDTH + most + 5.0,
            top + 10.0,
            &figure(figures.median()),
        );
    }
    svg
}

fn text(class: &str, x: f64, y: f64, words: &str) -> String {
    format!("<text class=\"{class}\" x=\"{x:.0}\" y=\"{y:.0}\">{words}</text>\n")
}
