//! The SMEM format.

use super::buffer::Resource;
use super::control::Control;
use super::decode::{Decoded, Op};
use super::{Trip, field, sgpr_pair, signed};
use crate::limits::POISON_WORD;
use crate::memory::{Bus, Cache, Hint, Manner};
use crate::wave::{Wave, sreg};
use crate::{Access, Cause, Operation};

pub(super) struct ScalarLoad {
    short_way: fn(&Self, &mut Wave, &mut Bus<'_>) -> bool,
    dest: u8,
    words: u8,
    /// The first register of an address, or of a buffer resource.
    base: u8,
    is_buffer: bool,
    offset_register: u8,
    offset: i32,
    manner: Manner,
    hint: Hint,
}

pub(super) fn decode(word: u32, second: u32) -> Option<Decoded> {
    let load = |words: u8, is_buffer| {
        let (dest, base) = (field(word, 6, 7) as u8, 2 * field(word, 0, 6) as u8);
        if usize::from(dest) == sreg::NULL {
            return Ok(Op::Control(Control::Nothing));
        }
        if !dest.is_multiple_of(words.min(4)) || usize::from(dest + words) > sreg::NULL {
            return Err("its result is misaligned, or lies outside the general registers");
        }
        Ok(Op::ScalarLoad(ScalarLoad {
            short_way: match words {
                _ if is_buffer => |_, _, _| false,
                1 => ScalarLoad::as_hinted::<1>,
                2 => ScalarLoad::as_hinted::<2>,
                4 => ScalarLoad::as_hinted::<4>,
                8 => ScalarLoad::as_hinted::<8>,
                _ => ScalarLoad::as_hinted::<16>,
            },
            dest,
            words,
            base,
            is_buffer,
            offset_register: field(second, 25, 7) as u8,
            offset: signed(second, 21),
            manner: match field(word, 14, 1) {
                0 => Manner::Scalar,
                _ => Manner::PastCaches,
            },
            hint: Hint::default(),
        }))
    };
    let nothing = Ok(Op::Control(Control::Nothing));
    let invalidate = |cache| Ok(Op::Control(Control::Invalidate(cache)));
    Some(match field(word, 18, 8) {
        0 => ("s_load_b32", load(1, false)),
        1 => ("s_load_b64", load(2, false)),
        2 => ("s_load_b128", load(4, false)),
        3 => ("s_load_b256", load(8, false)),
        4 => ("s_load_b512", load(16, false)),
        8 => ("s_buffer_load_b32", load(1, true)),
        9 => ("s_buffer_load_b64", load(2, true)),
        10 => ("s_buffer_load_b128", load(4, true)),
        11 => ("s_buffer_load_b256", load(8, true)),
        12 => ("s_buffer_load_b512", load(16, true)),
        32 => ("s_gl1_inv", invalidate(Cache::Gl1)),
        33 => ("s_dcache_inv", invalidate(Cache::Scalar)),
        34 => ("s_atc_probe", nothing),
        35 => ("s_atc_probe_buffer", nothing),
        _ => return None,
    })
}

impl ScalarLoad {
    /// Takes the short way, if that is open. Returns whether it was.
    #[inline(always)]
    pub(super) fn attempt(&self, wave: &mut Wave, bus: &mut Bus<'_>) -> bool {
        (self.short_way)(self, wave, bus)
    }

    #[inline(always)]
    fn offset(&self, wave: &Wave) -> u64 {
        u64::from(wave.sgpr[usize::from(self.offset_register) % 128])
            .wrapping_add_signed(self.offset.into())
    }

    /// Loads aligned words from the allocation that it last used. Returns whether they were that.
    fn as_hinted<const WORDS: usize>(&self, wave: &mut Wave, bus: &mut Bus<'_>) -> bool {
        let address = sgpr_pair(wave, self.base.into()).wrapping_add(self.offset(wave));
        let access = Access::new(Operation::Load, address, 4 * WORDS);
        let dest =
            (wave.sgpr.get_mut(self.dest.into()..)).and_then(<[_]>::first_chunk_mut::<WORDS>);
        if let Some(dest) = dest
            && address.is_multiple_of(4)
            && let Some(span) = bus.reach_as_hinted(access, 1, &self.hint)
        {
            span.read_words(dest);
            return true;
        }
        false
    }

    pub(super) fn execute(&self, wave: &mut Wave, bus: &mut Bus<'_>) -> Result<(), Box<Trip>> {
        let offset = self.offset(wave);
        let (dest, mut words) = (usize::from(self.dest), usize::from(self.words));
        let mut base = sgpr_pair(wave, self.base.into());
        if self.is_buffer {
            let resource = Resource::read(wave, self.base);
            base = resource.base();
            wave.sgpr[dest..][..words].fill(0);
            words = words.min((resource.scalar_bytes().saturating_sub(offset) / 4) as usize);
            if words == 0 {
                return Ok(());
            }
        }
        let dest = &mut wave.sgpr[dest..][..words];
        let address = base.wrapping_add(offset);
        // The hardware would drop the low bits, and read the wrong bytes.
        if !address.is_multiple_of(4) {
            let access = Access::new(Operation::Load, address, 4 * words);
            return Err(Cause::Misaligned(access).into());
        }
        Ok(self.read(address, wave.pc, dest, bus)?)
    }

    /// LLVM widens a scalar load as far as its alignment allows, which cannot cross a page. So one
    /// that starts inside an allocation may end a little past it, where it reads poison.
    fn read(
        &self,
        address: u64,
        next: u64,
        dest: &mut [u32],
        bus: &mut Bus<'_>,
    ) -> Result<(), Cause> {
        let access = Access::new(Operation::Load, address, size_of_val(dest));
        let room = bus.room(access.address, &self.hint);
        let bytes = u64::from(access.bytes);
        let alignment = 1 << (access.address | bytes).trailing_zeros();
        if room.next_multiple_of(alignment) < bytes {
            return Err(Cause::OutOfBounds(access));
        }
        let present = room.min(bytes) as usize;
        let access = Access::new(Operation::Load, access.address, present);
        let span = bus.admit_wave(access, &self.hint)?;
        dest.fill(POISON_WORD);
        let into = &mut bytemuck::cast_slice_mut(dest)[..present];
        if let Some(viewer) = &mut bus.viewer {
            viewer.issue(next, false);
        }
        match bus.cached(access, &[access.address; _], self.manner, &self.hint) {
            Some(cells) => cells.read_scalar(into, self.dest.into()),
            None => span.read(into, 8),
        }
        Ok(())
    }
}
