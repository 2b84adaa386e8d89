//! The memory that a launch's arguments cover, as buffers that do not overlap.

use std::sync::Arc;

use super::Taken;
use super::manifest::Argument;
use crate::buffer::ALIGN;
use crate::memory::{Access, Use};

/// Ranges of one buffer that overlap or touch. Only they are the launch's: other work may have the rest.
pub(super) struct Region {
    pub(super) range: Use,
    pub(super) alignment: usize,
    /// The earliest that points into it.
    pub(super) argument: usize,
}

impl Region {
    pub(super) fn skew(&self) -> usize {
        self.range.address().0 as usize % self.alignment
    }

    fn meets(&self, other: &Use) -> bool {
        let (own, other_bytes) = (&self.range.bytes, &other.bytes);
        Arc::ptr_eq(&self.range.memory, &other.memory)
            && own.start <= other_bytes.end
            && other_bytes.start <= own.end
    }

    fn absorb(&mut self, other: Self) {
        let (own, more) = (&mut self.range.bytes, other.range.bytes);
        *own = own.start.min(more.start)..own.end.max(more.end);
        self.alignment = self.alignment.max(other.alignment);
        self.argument = self.argument.min(other.argument);
    }
}

/// The regions in the order of their arguments, and the arguments in terms of them.
pub(super) fn divide(arguments: &[Taken]) -> (Vec<Region>, Vec<Argument>) {
    let mut regions: Vec<Region> = Vec::new();
    for (argument, taken) in arguments.iter().enumerate() {
        if let Taken::Buffer(used, alignment) = taken {
            let mut region = Region {
                range: Use {
                    access: Access::Read,
                    ..used.clone()
                },
                alignment: ALIGN.max(*alignment),
                argument,
            };
            (regions.extract_if(.., |it| it.meets(used))).for_each(|met| region.absorb(met));
            regions.push(region);
        }
    }
    regions.sort_unstable_by_key(|region| region.argument);
    let describe = |taken: &Taken| match taken {
        Taken::Value(bytes) => Argument::Value(bytes.clone()),
        Taken::Lds(bytes) => Argument::Lds(*bytes as u32),
        Taken::Buffer(used, _) => {
            let buffer = regions.iter().position(|region| region.meets(used));
            let buffer = buffer.expect("each range is in a region");
            let offset = used.bytes.start - regions[buffer].range.bytes.start;
            Argument::Pointer { buffer, offset }
        }
    };
    let arguments = arguments.iter().map(describe).collect();
    (regions, arguments)
}
