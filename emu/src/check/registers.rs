//! Sets of registers, read from operands as the disassembler writes them.

use std::ops::Range;

use crate::disassembly::syntax;
use crate::wave::sreg;

const VGPRS: usize = 256;
const SGPRS: usize = 128;
/// Each half of each vector register has a bit, and the scalar registers follow.
const FIRST_SCALAR: usize = 2 * VGPRS;
const FIRST_TRAP_TEMPORARY: usize = 108;

/// Half of a vector register, a scalar register, or [`SCC`].
pub(super) type Cell = usize;

/// It is in no set.
pub(super) const SCC: Cell = FIRST_SCALAR + SGPRS;

pub(super) fn scalar(code: usize) -> Cell {
    FIRST_SCALAR + code
}

/// The inverse of [`scalar`].
pub(super) fn scalar_code(cell: Cell) -> Option<usize> {
    cell.checked_sub(FIRST_SCALAR)
}

pub(super) fn vector(register: usize) -> Range<Cell> {
    2 * register..2 * register + 2
}

/// What a move relative to M0 reads in place of `cell`. Past the vector registers, that is `v0`.
pub(super) fn further(cell: Cell, index: usize) -> Option<Cell> {
    match cell {
        ..FIRST_SCALAR => {
            let register = (cell as u32 / 2).wrapping_add(index as u32) as usize;
            Some(cell % 2 + if register < VGPRS { 2 * register } else { 0 })
        }
        _ => Some(cell + index).filter(|&it| it <= SCC),
    }
}

/// Which 16 bits of a vector register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Half {
    Low,
    High,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Registers([u64; (FIRST_SCALAR + SGPRS) / 64]);

impl Registers {
    /// All that some operands name. With `half`, only that much of a lone vector register.
    pub(super) fn named_in(operands: &str, half: Option<Half>) -> Self {
        let words = operands.split([' ', ',', '|', '-']);
        let mut set = Self::default();
        for bit in words.filter_map(|word| cells(word, half)).flatten() {
            set.0[bit / 64] |= 1 << (bit % 64);
        }
        set
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    pub(super) fn contains(&self, cell: Cell) -> bool {
        (self.0.get(cell / 64)).is_some_and(|word| word >> (cell % 64) & 1 != 0)
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = Cell> {
        (0..SCC).filter(|&cell| self.contains(cell))
    }

    pub(super) fn union(mut self, other: &Self) -> Self {
        (self.0.iter_mut().zip(other.0)).for_each(|(word, other)| *word |= other);
        self
    }

    pub(super) fn meets(&self, other: &Self) -> bool {
        (self.0.iter().zip(other.0)).fold(0, |common, (a, b)| common | a & b) != 0
    }

    /// The name of the first register that both hold.
    pub(super) fn first_shared(&self, other: &Self) -> Option<String> {
        let cell = self.cells().find(|&cell| other.contains(cell))?;
        match scalar_code(cell) {
            Some(code) => syntax::scalar(code as u32, 1),
            None => syntax::vgprs(cell as u32 / 2, 1),
        }
    }
}

/// The cells of the register or registers that one word of assembly names, if it names any.
pub(super) fn cells(word: &str, half: Option<Half>) -> Option<Range<Cell>> {
    let scalars = match word {
        "vcc" => sreg::VCC_LO..sreg::VCC_HI + 1,
        "vcc_lo" => sreg::VCC_LO..sreg::VCC_HI,
        "vcc_hi" => sreg::VCC_HI..sreg::VCC_HI + 1,
        "m0" => sreg::M0..sreg::M0 + 1,
        _ if word.starts_with('v') => return vector_cells(&word[1..], half),
        _ => match word.strip_prefix("ttmp") {
            Some(rest) => shifted(numbers(rest)?, FIRST_TRAP_TEMPORARY),
            None => numbers(word.strip_prefix('s')?)?,
        },
    };
    (scalars.end <= SGPRS).then(|| shifted(scalars, FIRST_SCALAR))
}

fn vector_cells(name: &str, half: Option<Half>) -> Option<Range<Cell>> {
    let (name, half) = match name.split_once('.') {
        Some((name, "l")) => (name, Some(Half::Low)),
        Some((name, _)) => (name, Some(Half::High)),
        None => (name, half),
    };
    let registers = numbers(name).filter(|it| it.end <= VGPRS)?;
    let first = 2 * registers.start;
    Some(match half.filter(|_| registers.len() == 1) {
        Some(Half::Low) => first..first + 1,
        Some(Half::High) => first + 1..first + 2,
        None => first..2 * registers.end,
    })
}

/// `5` or `[4:7]`.
fn numbers(text: &str) -> Option<Range<usize>> {
    let text = text.trim_matches(['[', ']']);
    let (first, last) = text.split_once(':').unwrap_or((text, text));
    Some(first.parse().ok()?..usize::from(last.parse::<u8>().ok()?) + 1)
}

fn shifted(range: Range<usize>, by: usize) -> Range<usize> {
    range.start + by..range.end + by
}
