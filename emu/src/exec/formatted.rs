//! Buffer loads and stores that convert their elements: which channel goes with which register.

use std::array;

use super::field;
use super::texel::{Format, Precision};
use super::transfer::{Kind, LOAD, Part, STORE, Transfer};
use crate::memory::Lanes;
use crate::wave::Row;

/// The selectors of a resource: 1 is that constant, 4 to 7 are X to W, and others give 0.
const SELECT_ONE: u32 = 1;
const SELECT_X: u32 = 4;
const IDENTITY: [u32; 4] = [4, 5, 6, 7];

/// The names of opcodes 0 to 15.
macro_rules! names {
    ($prefix:literal) => {
        names!($prefix: "load" "store" "load_d16" "store_d16")
    };
    ($prefix:literal: $($verb:literal)*) => {
        [$(
            concat!($prefix, $verb, "_format_x"),
            concat!($prefix, $verb, "_format_xy"),
            concat!($prefix, $verb, "_format_xyz"),
            concat!($prefix, $verb, "_format_xyzw"),
        )*]
    };
}

/// What an instruction has in its registers.
#[derive(Clone, Copy)]
pub(super) struct Conversion {
    stores: bool,
    components: u8,
    part: Part,
    /// A typed instruction's own format, which overrides the resource's and its selectors.
    format: Option<Format>,
}

/// The instruction that `word` starts in the MUBUF format, if it converts.
pub(super) fn untyped(word: u32) -> Option<(&'static str, Conversion)> {
    let high = |opcode| Conversion {
        part: Part::High,
        ..Conversion::new(opcode)
    };
    Some(match field(word, 18, 8) {
        opcode @ 0..16 => (names!("buffer_")[opcode as usize], Conversion::new(opcode)),
        38 => ("buffer_load_d16_hi_format_x", high(8)),
        39 => ("buffer_store_d16_hi_format_x", high(12)),
        _ => return None,
    })
}

/// The instruction that `word` starts in the MTBUF format.
pub(super) fn typed(word: u32) -> (&'static str, Result<Conversion, &'static str>) {
    let opcode = field(word, 15, 4);
    let conversion = Format::new(field(word, 19, 7)).map(|format| Conversion {
        format: Some(format),
        ..Conversion::new(opcode)
    });
    (
        names!("tbuffer_")[opcode as usize],
        conversion.ok_or("its format must be one of gfx1100's"),
    )
}

impl Conversion {
    fn new(opcode: u32) -> Self {
        Self {
            stores: field(opcode, 2, 1) != 0,
            components: field(opcode, 0, 2) as u8 + 1,
            part: if opcode < 8 { Part::Whole } else { Part::Low },
            format: None,
        }
    }

    /// The kind and the width of a plain access that uses the same registers.
    pub(super) fn in_registers(self) -> (Kind, u8) {
        let kind = if self.stores { Kind::Store } else { Kind::Load };
        let width = if self.part == Part::Whole { 4 } else { 2 };
        (kind(self.part), width * self.components)
    }

    /// Completes it with the last word of a resource.
    pub(super) fn with_resource(self, word: u32) -> Converter {
        Converter {
            conversion: self,
            format: self.format.or(Format::new(field(word, 12, 6))),
            selectors: match self.format {
                Some(_) => IDENTITY,
                None => [0, 3, 6, 9].map(|at| field(word, at, 3)),
            },
        }
    }

    fn precision(self) -> Precision {
        match self.part {
            Part::Whole => Precision::Full,
            Part::Low | Part::High => Precision::Half,
        }
    }

    /// Each component's register, counted from the first, and its shift and mask there.
    fn places(self) -> impl Iterator<Item = (usize, usize, u32)> {
        (0..usize::from(self.components)).map(move |index| match self.part {
            Part::Whole => (index, 0, u32::MAX),
            Part::Low => (index / 2, index % 2 * 16, 0xffff),
            Part::High => (0, 16, 0xffff),
        })
    }
}

/// Moves between an instruction's registers and elements as memory has them, a word to a row.
pub(super) struct Converter {
    conversion: Conversion,
    /// An unbound resource has none.
    format: Option<Format>,
    selectors: [u32; 4],
}

impl Converter {
    /// The access to memory, whose data are in the first rows of a bank.
    pub(super) fn in_memory(&self, glc: bool) -> Option<Transfer> {
        let kind = if self.conversion.stores { STORE } else { LOAD };
        Some(Transfer::new(kind, self.format?.bytes(), 0, 0, glc))
    }

    pub(super) fn unpack(&self, elements: &[Row], registers: &mut [Row], lanes: Lanes) {
        let precision = self.conversion.precision();
        for lane in lanes {
            let words: [u32; 4] = array::from_fn(|word| elements[word].0[lane]);
            let (channels, one) = self.format.map_or(([0; 4], 0), |format| {
                let channels = format.unpack(bytemuck::cast(words), precision);
                (channels, format.one(precision))
            });
            for ((register, shift, mask), selector) in self.conversion.places().zip(self.selectors)
            {
                let value = match selector {
                    SELECT_ONE => one,
                    SELECT_X.. => channels[(selector - SELECT_X) as usize],
                    _ => 0,
                };
                let word = &mut registers[register].0[lane];
                *word = *word & !(mask << shift) | (value & mask) << shift;
            }
        }
    }

    /// A channel takes the first component that selects it, or else 0.
    pub(super) fn pack(&self, registers: &[Row], elements: &mut [Row], lanes: Lanes) {
        let Some(format) = self.format else { return };
        for lane in lanes {
            let channels = IDENTITY.map(|channel| {
                let mut components = self.conversion.places().zip(self.selectors);
                let found = components.find(|&(_, selector)| selector == channel);
                found.map_or(0, |((register, shift, mask), _)| {
                    registers[register].0[lane] >> shift & mask
                })
            });
            let element = format.pack(channels, self.conversion.precision());
            for (row, word) in elements
                .iter_mut()
                .zip(bytemuck::cast::<_, [u32; 4]>(element))
            {
                row.0[lane] = word;
            }
        }
    }
}
