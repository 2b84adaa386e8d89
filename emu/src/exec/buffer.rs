//! The MUBUF and MTBUF formats: accesses through a buffer resource, and the vector caches' controls.

use super::control::Control;
use super::decode::{Decoded, Op};
use super::formatted::{self, Conversion};
use super::transfer::{self, Kind, Transfer, displaced, for_each_bank, positions};
use super::{Trip, field};
use crate::Cause;
use crate::alu::inline_constant;
use crate::memory::{Addresses, Bus, Cache, Cells, Hint, Lanes};
use crate::wave::{Bank, ROW_LANES, Row, Wave};

/// The four scalar registers that describe a buffer.
#[derive(Clone, Copy)]
pub(super) struct Resource([u32; 4]);

impl Resource {
    pub(super) fn read(wave: &Wave, first: u8) -> Self {
        Self([0, 1, 2, 3].map(|word| wave.sgpr[(usize::from(first) + word) % 128]))
    }

    pub(super) fn base(self) -> u64 {
        u64::from(self.0[0]) | u64::from(field(self.0[1], 0, 16)) << 32
    }

    fn stride(self) -> u64 {
        field(self.0[1], 16, 14).into()
    }

    fn records(self) -> u64 {
        self.0[2].into()
    }

    /// The bytes of a record that stay together, if records are interleaved.
    fn swizzle(self) -> Option<u64> {
        match field(self.0[1], 30, 2) {
            code if code == 0 || self.stride() == 0 => None,
            code => Some(2 << code),
        }
    }

    fn adds_lane(self) -> bool {
        field(self.0[3], 23, 1) != 0
    }

    /// Its size, as scalar loads see it.
    pub(super) fn scalar_bytes(self) -> u64 {
        self.stride().max(1) * self.records()
    }

    /// Whether the first `end` bytes of record `index` are in range.
    fn holds(self, index: u64, end: u64, scalar_offset: u64) -> bool {
        let is_bound = field(self.0[3], 12, 6) != 0 || self.adds_lane();
        is_bound
            && match (field(self.0[3], 28, 2), self.swizzle()) {
                (1, _) => index < self.records(),
                (2, _) => self.records() != 0,
                (3, None) => end + scalar_offset <= self.records(),
                _ => index < self.records() && end <= self.stride(),
            }
    }

    fn locate(self, index: u64, offset: u64) -> u64 {
        let Some(element) = self.swizzle() else {
            return self.base() + index * self.stride() + offset;
        };
        let group = 8 << field(self.0[3], 21, 2);
        let outer = index / group * self.stride() + offset / element * element;
        self.base() + outer * group + index % group * element + offset % element
    }
}

#[derive(Clone, Copy)]
enum ScalarOffset {
    Register(u8),
    Constant(u32),
}

pub(super) struct Buffer {
    /// With a conversion, this says only which registers are used.
    transfer: Transfer,
    conversion: Option<Conversion>,
    /// TFE: the register after the result is told of a page that is not resident. Every page is,
    /// so it keeps its value.
    reports_residency: bool,
    resource: u8,
    index_register: Option<u8>,
    offset_register: Option<u16>,
    scalar_offset: ScalarOffset,
    offset: u16,
    hint: Hint,
}

pub(super) fn decode(word: u32, second: u32) -> Option<Decoded> {
    if let Some((mnemonic, conversion)) = formatted::untyped(word) {
        return Some((mnemonic, bind_formatted(conversion, [word, second])));
    }
    let invalidate = |cache| Ok(Op::Control(Control::Invalidate(cache)));
    let ([.., mnemonic], kind, bytes) = match field(word, 18, 8) {
        43 => return Some(("buffer_gl0_inv", invalidate(Cache::Gl0))),
        44 => return Some(("buffer_gl1_inv", invalidate(Cache::Gl1))),
        opcode => transfer::operation(opcode)?,
    };
    Some((mnemonic, bind((kind, bytes), None, [word, second])))
}

pub(super) fn decode_typed(word: u32, second: u32) -> Decoded {
    let (mnemonic, conversion) = formatted::typed(word);
    let op = conversion.and_then(|it| bind_formatted(it, [word, second]));
    (mnemonic, op)
}

fn bind_formatted(conversion: Conversion, words: [u32; 2]) -> Result<Op, &'static str> {
    bind(conversion.in_registers(), Some(conversion), words)
}

fn bind(
    (kind, bytes): (Kind, u8),
    conversion: Option<Conversion>,
    [word, second]: [u32; 2],
) -> Result<Op, &'static str> {
    let [address, data, _, scalar] = second.to_le_bytes();
    let [reports_residency, has_offset, has_index] =
        [21, 22, 23].map(|at| field(second, at, 1) != 0);
    if reports_residency && matches!(kind, Kind::Store(_) | Kind::Atomic(_)) {
        return Err("only a load can have TFE");
    }
    let scalar_offset = match scalar {
        0..128 => ScalarOffset::Register(scalar),
        _ => ScalarOffset::Constant(
            inline_constant(scalar.into())
                .ok_or("its scalar offset must be a register or an inline constant")?,
        ),
    };
    let returns = field(word, 14, 1) != 0;
    Ok(Op::Buffer(Buffer {
        transfer: Transfer::new(kind, bytes, data.into(), data.into(), returns),
        conversion,
        reports_residency,
        resource: 4 * field(second, 16, 5) as u8,
        index_register: has_index.then_some(address),
        offset_register: has_offset.then_some(u16::from(address) + u16::from(has_index)),
        scalar_offset,
        offset: field(word, 0, 12) as u16,
        hint: Hint::default(),
    }))
}

/// Where the lanes of a bank point in a buffer.
struct Places {
    resource: Resource,
    indices: Row,
    offsets: Row,
    scalar_offset: u64,
}

impl Places {
    fn addresses(&self, skip: u64) -> Addresses {
        std::array::from_fn(|lane| {
            let (index, offset) = (self.indices.0[lane], self.offsets.0[lane]);
            self.resource.locate(index.into(), u64::from(offset) + skip) + self.scalar_offset
        })
    }

    /// Those of `lanes` whose first `bytes` are in range.
    fn holding(&self, bytes: u64, lanes: Lanes) -> Lanes {
        lanes.such_that(|lane| {
            let end = u64::from(self.offsets.0[lane]) + bytes;
            (self.resource).holds(self.indices.0[lane].into(), end, self.scalar_offset)
        })
    }
}

/// Each word of a load or store has its own address and range check.
fn pieces(whole: Transfer) -> impl Iterator<Item = (u64, Transfer)> {
    let (count, bytes) = match whole.kind {
        Kind::Atomic(_) => (1, whole.bytes),
        _ => (whole.words(), whole.bytes.min(4)),
    };
    (0..count).map(move |word| {
        let piece = Transfer {
            bytes,
            data: whole.data + word,
            dest: whole.dest + word,
            ..whole
        };
        (4 * u64::from(word), piece)
    })
}

impl Buffer {
    pub(super) fn vgprs(&self) -> u32 {
        let last = self.offset_register.or(self.index_register.map(u16::from));
        let data = self.transfer.vgprs() + u32::from(self.reports_residency);
        data.max(last.map_or(0, |last| u32::from(last) + 1))
    }

    #[inline(never)]
    pub(super) fn execute(&self, wave: &mut Wave, bus: &mut Bus<'_>) -> Result<(), Box<Trip>> {
        let resource = Resource::read(wave, self.resource);
        let scalar_offset = u64::from(match self.scalar_offset {
            ScalarOffset::Register(register) => wave.sgpr[usize::from(register)],
            ScalarOffset::Constant(value) => value,
        });
        self.transfer.issue(wave, bus);
        for_each_bank(wave, |bank_index, bank, lanes| {
            bus.enter_bank(bank_index);
            let [indices, offsets] = [self.index_register.map(u16::from), self.offset_register]
                .map(|register| register.map_or(Row([0; ROW_LANES]), |it| bank[usize::from(it)]));
            let added = positions(bank_index, resource.adds_lane().into());
            let places = Places {
                resource,
                indices: Row(std::array::from_fn(|lane| {
                    indices.0[lane].wrapping_add(added.0[lane])
                })),
                offsets: displaced(&offsets, self.offset.into()),
                scalar_offset,
            };
            match self.conversion {
                Some(conversion) => self.convert(conversion, &places, bank, lanes, bus),
                None => self.serve(self.transfer, &places, bank, lanes, bus),
            }
        })
    }

    fn serve(
        &self,
        transfer: Transfer,
        places: &Places,
        bank: &mut Bank,
        lanes: Lanes,
        bus: &mut Bus<'_>,
    ) -> Result<(), Box<Trip>> {
        for (skip, piece) in pieces(transfer) {
            let addresses = places.addresses(skip);
            let mut inside = places.holding(skip + u64::from(piece.bytes), lanes);
            piece.check_alignment(&addresses, inside)?;
            piece.apply(bank, &mut OutOfRange, lanes.without(inside));
            while inside != Lanes::NONE {
                let served = piece.on_allocation(bank, &addresses, inside, bus, &self.hint)?;
                inside = inside.without(served);
            }
        }
        Ok(())
    }

    /// An element is in range or out of it as a whole, and is aligned to its size, or to 4.
    #[inline(never)]
    fn convert(
        &self,
        conversion: Conversion,
        places: &Places,
        bank: &mut Bank,
        lanes: Lanes,
        bus: &mut Bus<'_>,
    ) -> Result<(), Box<Trip>> {
        let converter = conversion.with_resource(places.resource.0[3]);
        let stores = matches!(self.transfer.kind, Kind::Store(_));
        let registers = &mut bank[self.transfer.data.into()..];
        let mut elements: Bank = [Row([0; ROW_LANES]); _];
        if let Some(transfer) = converter.in_memory(self.transfer.returns) {
            let inside = places.holding(transfer.bytes.into(), lanes);
            let (addresses, alignment) = (places.addresses(0), transfer.bytes.min(4).into());
            let misaligned = inside.such_that(|lane| !addresses[lane].is_multiple_of(alignment));
            if misaligned != Lanes::NONE {
                let lane = misaligned.lowest();
                let access = transfer.access(addresses[lane]);
                return Err(Trip::in_lane(lane, Cause::Misaligned(access)));
            }
            if stores {
                converter.pack(registers, &mut elements, inside);
            }
            self.serve(transfer, places, &mut elements, inside, bus)?;
        }
        if !stores {
            converter.unpack(&elements, registers, lanes);
        }
        Ok(())
    }
}

/// Outside a buffer's range, which is no fault, reads give 0 and writes are dropped.
struct OutOfRange;

impl Cells for OutOfRange {
    fn read<const N: usize>(&mut self, _: usize) -> [u8; N] {
        [0; N]
    }

    fn write<const N: usize>(&mut self, _: usize, _: [u8; N]) {}

    fn update(&mut self, _: usize, _: impl Fn(u64) -> u64) -> u64 {
        0
    }
}
