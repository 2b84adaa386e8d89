//! Formatting with options that are known only at run time.

use std::fmt::{self, Formatter, Write};
use std::iter::repeat_n;

use aqlrt_abi::wire::print::{Align, Spec};

/// A placeholder's options, with its width and precision resolved.
#[derive(Clone, Copy)]
pub(super) struct Options {
    pub(super) spec: Spec,
    pub(super) width: Option<u16>,
    pub(super) precision: Option<u16>,
}

/// How a type fills its width.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Padding {
    /// To the right by default, or with zeros after its sign and prefix.
    Number,
    /// To the left by default.
    Text,
    /// Not at all, as a quoted string.
    None,
}

impl Options {
    /// What `show`, a method of a formatting trait, writes under these options.
    ///
    /// Stable Rust takes flags only from a literal. So each set of them has its own here, except
    /// for the fill, which may be any character, and is added afterwards.
    pub(super) fn apply(
        self,
        padding: Padding,
        show: &dyn Fn(&mut Formatter<'_>) -> fmt::Result,
        out: &mut String,
    ) {
        let value = fmt::from_fn(show);
        let zero = self.spec.zero && padding == Padding::Number;
        let width = usize::from(self.width.unwrap_or(0));
        macro_rules! with_flags {
            ($flags:literal) => {
                match (zero, self.precision.map(usize::from)) {
                    (false, None) => write!(out, concat!("{:", $flags, "}"), value),
                    (true, None) => write!(out, concat!("{:", $flags, "01$}"), value, width),
                    (false, Some(p)) => write!(out, concat!("{:", $flags, ".1$}"), value, p),
                    (true, Some(p)) => {
                        write!(out, concat!("{:", $flags, "01$.2$}"), value, width, p)
                    }
                }
            };
        }
        let start = out.len();
        // Neither a string nor a primitive's formatting can fail.
        let _ = match (self.spec.sign == Some('+'), self.spec.alternate) {
            (false, false) => with_flags!(""),
            (false, true) => with_flags!("#"),
            (true, false) => with_flags!("+"),
            (true, true) => with_flags!("+#"),
        };

        let (usual, gap) = match padding {
            Padding::Number => (Align::Right, width),
            Padding::Text => (Align::Left, width),
            Padding::None => (Align::Left, 0),
        };
        let gap = gap - out[start..].chars().take(gap).count();
        let before = match self.spec.align.unwrap_or(usual) {
            Align::Left => 0,
            Align::Center => gap / 2,
            Align::Right => gap,
        };
        if before > 0 {
            out.insert_str(start, &String::from_iter(repeat_n(self.spec.fill, before)));
        }
        out.extend(repeat_n(self.spec.fill, gap - before));
    }
}
