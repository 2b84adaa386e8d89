//! Text from a file, made harmless to a terminal.

use std::fmt::{self, Display, Write};

/// Displays text from a file so that it can only be read, and cannot act on a terminal.
///
/// Control characters, and those that reorder or hide text, appear as `\u{1b}`. All else stays,
/// whatever its script, so text that is plain already does not change.
///
/// ```
/// assert_eq!(aqlrt::code::Plain("ядро\x1b[2J").to_string(), r"ядро\u{1b}[2J");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Plain<T>(pub T);

/// The joiners, U+200C and U+200D, are left alone: some scripts spell with them.
fn is_plain(letter: char) -> bool {
    let is_bidirectional = matches!(
        letter,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{206f}'
    );
    let is_invisible = matches!(
        letter,
        '\u{ad}' | '\u{200b}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{fff9}'..='\u{fffb}'
            | '\u{e0000}'..='\u{e007f}'
    );
    let breaks_line = matches!(letter, '\u{2028}' | '\u{2029}');
    !(letter.is_control() || is_bidirectional || is_invisible || breaks_line)
}

struct Escaping(String);

impl Write for Escaping {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for letter in text.chars() {
            match is_plain(letter) {
                true => self.0.push(letter),
                false => self.0.extend(letter.escape_unicode()),
            }
        }
        Ok(())
    }
}

impl<T: Display> Display for Plain<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut escaped = Escaping(String::new());
        write!(escaped, "{}", self.0)?;
        f.pad(&escaped.0)
    }
}
