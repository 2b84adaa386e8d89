//! The text of every format that is not arithmetic.

mod control;
mod graphics;
mod lds;
mod memory;

use super::decode::identify;
use super::field;
use crate::disassembly::syntax::Statement;

/// The text of the instruction that starts at `words[0]`, unless it is arithmetic.
pub(crate) fn print(words: [u32; 3]) -> Option<Statement> {
    let [word, second, _] = words;
    let (bytes, (name, _)) = identify(word, second)?;
    let mut text = Statement::new(name, usize::from(bytes / 4));
    match field(word, 24, 8) {
        0xcd => graphics::interpolation(&mut text, name, word, second)?,
        0xce => graphics::lds_direct(&mut text, word),
        0xd8..=0xdb => lds::print(&mut text, name, word, second)?,
        0xdc..=0xdf => memory::flat(&mut text, word, second)?,
        0xe0..=0xe3 | 0xe8..=0xeb => memory::buffer(&mut text, name, word, second)?,
        0xf0..=0xf3 => return graphics::image(name, words),
        0xf4..=0xf7 => memory::scalar_load(&mut text, name, word, second)?,
        0xf8..=0xfb => graphics::export(&mut text, word, second)?,
        _ => control::print(&mut text, name, word)?,
    }
    Some(text)
}
