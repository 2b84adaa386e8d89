//! Finds the fences and waits in a source file, and puts each under a switch.

use std::ops::Range;

/// Precedes the number of the mutant that is switched on, in every program and code object.
pub const MARKER: &[u8; 16] = b"aqlrt mutant is ";

/// A caller's ordering. It counts only where it is given to a fence.
const FORWARDED: &str = "order";

/// Each ordering, and what it becomes with one half taken out.
const WEAKENINGS: [(&str, &[&str]); 5] = [
    ("Acquire", &["Relaxed"]),
    ("Release", &["Relaxed"]),
    ("AcqRel", &["Acquire", "Release"]),
    ("SeqCst", &["AcqRel"]),
    (FORWARDED, &["Relaxed"]),
];

/// A `while` loop waits if one of its next few lines holds one of these.
const PAUSES: [&str; 2] = ["pause()", "sleep("];
const LONGEST_WAIT_LINES: usize = 4;

/// One fence or wait, taken out.
pub struct Mutant {
    /// From 1.
    pub number: u32,
    pub file: String,
    pub line: usize,
    pub text: String,
    pub change: String,
}

/// What `aqlrt-abi` gains. The number is a plain variable, so that one build serves all mutants.
pub fn switch() -> String {
    let marker = String::from_utf8_lossy(MARKER);
    format!(
        "#[repr(C)]
        struct Switch([u8; 16], u32);
        #[used]
        static mut SWITCH: Switch = Switch(*b{marker:?}, 0);
        #[doc(hidden)]
        #[inline(always)]
        pub fn taken_out(number: u32) -> bool {{ unsafe {{ SWITCH.1 == number }} }}"
    )
}

/// Adds the mutants of `source` to `found`, and returns it with their switches.
pub fn instrument(file: &str, source: &str, found: &mut Vec<Mutant>) -> String {
    let is_abi = file.starts_with("abi/");
    let lines = Vec::from_iter(source.lines());
    let mut result = String::new();
    for (index, line) in lines.iter().enumerate() {
        let text = line.trim();
        let mut switch = |change: String| {
            let number = found.len() as u32 + 1;
            found.push(Mutant {
                number,
                file: file.to_owned(),
                line: index + 1,
                text: text.to_owned(),
                change,
            });
            let abi = if is_abi { "crate" } else { "aqlrt_abi" };
            format!("{abi}::taken_out({number})")
        };
        let mut line = (*line).to_owned();
        if text.starts_with("//") {
            // Comments name orderings too.
        } else if text.ends_with("release_fence();") || (is_abi && text.ends_with(".sync();")) {
            // On an AMD GPU a wave's `sync` is no instruction, so only loom can miss one.
            line = format!("if !{} {{ {text} }}", switch("left out".into()));
        } else if text.contains(".with_barrier(true)") {
            let is_on = switch("no barrier bit".into());
            line = line.replace("(true)", &format!("(!{is_on})"));
        } else if let Some((place, halves)) = ordering(&line) {
            let choices = halves.iter().map(|half| {
                let is_on = switch(format!("{} to {half}", &line[place.clone()]));
                format!("if {is_on} {{ core::sync::atomic::Ordering::{half} }} else ")
            });
            let choice = format!(
                "{}{{ {} }}",
                String::from_iter(choices),
                &line[place.clone()]
            );
            line.replace_range(place, &choice);
        }
        let mut body = (lines[index + 1..].iter().take(LONGEST_WAIT_LINES))
            .take_while(|line| !line.contains("while "));
        if text.starts_with("while ")
            && body.any(|line| PAUSES.iter().any(|pause| line.contains(pause)))
            && let Some(head) = line.strip_suffix(" {")
        {
            line = format!("{head} && !{} {{", switch("no wait".into()));
        }
        result += &line;
        result.push('\n');
    }
    result
}

/// Where a line passes an ordering to an access or a fence, and that ordering's halves.
fn ordering(line: &str) -> Option<(Range<usize>, &'static [&'static str])> {
    // These only name one, or say what a later access will have.
    if ["use ", "matches!", "SignalMemory::new("]
        .iter()
        .any(|it| line.contains(it))
    {
        return None;
    }
    let counts = |(name, _): &(&str, _)| *name != FORWARDED || line.contains("arch::fence(");
    WEAKENINGS
        .into_iter()
        .filter(counts)
        .find_map(|(name, halves)| {
            let around = [("(", ")"), (", ", ")"), ("(", ",")];
            let start = around.into_iter().find_map(|(before, after)| {
                Some(line.find(&format!("{before}{name}{after}"))? + before.len())
            })?;
            Some((start..start + name.len(), halves))
        })
}
