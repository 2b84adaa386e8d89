//! What the text of all formats shares. An operand that cannot exist is `None`.

use std::fmt::{Display, Write};

use crate::wave::sreg;

/// The text of one instruction as it is put together: a name, operands, then modifiers.
pub(crate) struct Statement {
    text: String,
    has_operand: bool,
    words: usize,
    /// How many words past its own end it jumps.
    jump: Option<i16>,
}

impl Statement {
    pub(crate) fn new(mnemonic: impl Into<String>, words: usize) -> Self {
        Self {
            text: mnemonic.into(),
            has_operand: false,
            words,
            jump: None,
        }
    }

    pub(crate) fn operand(&mut self, operand: impl Display) {
        if std::mem::replace(&mut self.has_operand, true) {
            self.text.push(',');
        }
        self.modifier(operand);
    }

    /// The operand of a branch.
    pub(crate) fn jump(&mut self, distance: u16) {
        self.jump = Some(distance.cast_signed());
        self.operand(distance);
    }

    pub(crate) fn modifier(&mut self, modifier: impl Display) {
        // Writing to a string cannot fail.
        let _ = write!(self.text, " {modifier}");
    }

    pub(crate) fn flag(&mut self, name: &str, is_set: bool) {
        if is_set {
            self.modifier(name);
        }
    }

    /// The flags whose bits are set in `word`.
    pub(crate) fn flags(&mut self, word: u32, flags: &[(&str, u32)]) {
        for &(name, bit) in flags {
            self.flag(name, word >> bit & 1 != 0);
        }
    }

    /// A modifier that is left out if it is 0.
    pub(crate) fn number(&mut self, name: &str, value: impl Into<i64>) {
        let value = value.into();
        if value != 0 {
            self.modifier(format_args!("{name}:{value}"));
        }
    }

    /// Starts the second half of a dual-issue instruction.
    pub(crate) fn pair_with(&mut self, mnemonic: &str) {
        self.modifier(format_args!(":: {mnemonic}"));
        self.has_operand = false;
    }

    pub(crate) fn with_words(self, words: usize) -> Self {
        Self { words, ..self }
    }

    pub(super) fn bytes(&self) -> usize {
        4 * self.words
    }

    pub(super) fn target(&self, address: u64) -> Option<u64> {
        Some(address.wrapping_add_signed(self.bytes() as i64 + 4 * i64::from(self.jump?)))
    }
}

impl From<Statement> for String {
    fn from(statement: Statement) -> Self {
        statement.text
    }
}

fn registers(prefix: &str, first: u32, count: u32, limit: u32) -> Option<String> {
    match count {
        _ if first + count > limit => None,
        0 | 1 => Some(format!("{prefix}{first}")),
        _ => Some(format!("{prefix}[{first}:{}]", first + count - 1)),
    }
}

pub(crate) fn vgprs(first: u32, count: u32) -> Option<String> {
    registers("v", first, count, 256)
}

/// The scalar operand of `count` registers with this code, unless it is the literal.
pub(crate) fn scalar(code: u32, count: u32) -> Option<String> {
    const FIRST_TRAP_TEMPORARY: usize = 108;
    let name = match (code as usize, count) {
        (..sreg::VCC_LO, _) => return registers("s", code, count, sreg::VCC_LO as u32),
        (FIRST_TRAP_TEMPORARY..sreg::NULL, _) => {
            return registers("ttmp", code - FIRST_TRAP_TEMPORARY as u32, count, 16);
        }
        (128..=192, _) => return Some((code - 128).to_string()),
        (193..=208, _) => return Some(format!("-{}", code - 192)),
        (sreg::NULL, _) => "null",
        (sreg::VCC_LO, 1) => "vcc_lo",
        (sreg::VCC_HI, 1) => "vcc_hi",
        (sreg::VCC_LO, 2) => "vcc",
        (sreg::M0, 1) => "m0",
        (sreg::EXEC_LO, 1) => "exec_lo",
        (sreg::EXEC_HI, 1) => "exec_hi",
        (sreg::EXEC_LO, 2) => "exec",
        (235, _) => "src_shared_base",
        (236, _) => "src_shared_limit",
        (237, _) => "src_private_base",
        (238, _) => "src_private_limit",
        (240, _) => "0.5",
        (241, _) => "-0.5",
        (242, _) => "1.0",
        (243, _) => "-1.0",
        (244, _) => "2.0",
        (245, _) => "-2.0",
        (246, _) => "4.0",
        (247, _) => "-4.0",
        (248, 2) => "0.15915494309189532",
        (248, _) => "0.15915494",
        (253, _) => "src_scc",
        _ => return None,
    };
    Some(name.into())
}

/// In decimal if it could be an inline constant.
pub(crate) fn integer(value: u32) -> String {
    match value.cast_signed() {
        small @ -16..=64 => small.to_string(),
        _ => format!("{value:#x}"),
    }
}

/// The items, with `separator` between them.
pub(crate) fn list(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(separator)
}
