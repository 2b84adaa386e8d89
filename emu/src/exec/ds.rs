//! The DS format.

use super::atomic::{Atomic, FLOAT_ADD, FLOAT_MAX, FLOAT_MIN, FLOAT_SWAP};
use super::control::Control;
use super::decode::{Decoded, Op};
use super::transfer::{Kind, LOAD, Part, STORE, Transfer, displaced, for_each_bank, positions};
use super::{Context, Trip, field, permute};
use crate::alu::Flush;
use crate::memory::Lanes;
use crate::wave::{Bank, ROW_LANES, Row, Wave, sreg};

/// How an instruction uses its address register and its offset.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    One,
    /// Two accesses, whose offsets count in this many elements.
    Two(u8),
    /// At M0, and four bytes further for each lane.
    ByPosition,
    /// One access for the wave, at M0, by the number of active lanes.
    Counter,
    Swizzle,
    Push,
    Pull,
}

pub(super) struct Ds {
    form: Form,
    transfer: Transfer,
    address: u8,
    offset: u16,
}

pub(super) fn operation(opcode: u32) -> Option<(&'static str, Form, Kind, u8)> {
    use self::Atomic::*;
    use Form::*;
    use Kind::{Atomic, Load, LoadSigned, Store};
    use Part::{High, Low, Whole};
    // Most atomics have four opcodes: for 32 and 64 bits, without and with a result.
    macro_rules! table {
        (
            $($code:literal $stem:literal $type:literal $atomic:ident;)* ==
            $($opcode:literal $name:literal $form:expr, $kind:expr, $bytes:literal;)*
        ) => {
            match opcode {
                $($opcode => Some((concat!("ds_", $name), $form, $kind, $bytes)),)*
                $(0..128 if opcode % 32 == $code => {
                    let names = [
                        concat!("ds_", $stem, "_", $type, "32"),
                        concat!("ds_", $stem, "_rtn_", $type, "32"),
                        concat!("ds_", $stem, "_", $type, "64"),
                        concat!("ds_", $stem, "_rtn_", $type, "64"),
                    ];
                    Some((names[opcode as usize / 32], One, Atomic($atomic), 4 << (opcode / 64)))
                })*
                _ => None,
            }
        };
    }
    table! {
        0 "add" "u" Add;
        1 "sub" "u" Sub;
        2 "rsub" "u" ReverseSub;
        3 "inc" "u" Increment;
        4 "dec" "u" Decrement;
        5 "min" "i" MinSigned;
        6 "max" "i" MaxSigned;
        7 "min" "u" MinUnsigned;
        8 "max" "u" MaxUnsigned;
        9 "and" "b" And;
        10 "or" "b" Or;
        11 "xor" "b" Xor;
        12 "mskor" "b" MaskOr;
        16 "cmpstore" "b" CompareSwap;
        17 "cmpstore" "f" FLOAT_SWAP;
        18 "min" "f" FLOAT_MIN;
        19 "max" "f" FLOAT_MAX;
        ==
        13 "store_b32" One, STORE, 4;
        14 "store_2addr_b32" Two(1), STORE, 4;
        15 "store_2addr_stride64_b32" Two(64), STORE, 4;
        21 "add_f32" One, Atomic(FLOAT_ADD), 4;
        30 "store_b8" One, STORE, 1;
        31 "store_b16" One, STORE, 2;
        45 "storexchg_rtn_b32" One, Atomic(Swap), 4;
        46 "storexchg_2addr_rtn_b32" Two(1), Atomic(Swap), 4;
        47 "storexchg_2addr_stride64_rtn_b32" Two(64), Atomic(Swap), 4;
        52 "wrap_rtn_b32" One, Atomic(Wrap), 4;
        53 "swizzle_b32" Swizzle, LOAD, 4;
        54 "load_b32" One, LOAD, 4;
        55 "load_2addr_b32" Two(1), LOAD, 4;
        56 "load_2addr_stride64_b32" Two(64), LOAD, 4;
        57 "load_i8" One, LoadSigned(Whole), 1;
        58 "load_u8" One, LOAD, 1;
        59 "load_i16" One, LoadSigned(Whole), 2;
        60 "load_u16" One, LOAD, 2;
        61 "consume" Counter, Atomic(Sub), 4;
        62 "append" Counter, Atomic(Add), 4;
        77 "store_b64" One, STORE, 8;
        78 "store_2addr_b64" Two(1), STORE, 8;
        79 "store_2addr_stride64_b64" Two(64), STORE, 8;
        109 "storexchg_rtn_b64" One, Atomic(Swap), 8;
        110 "storexchg_2addr_rtn_b64" Two(1), Atomic(Swap), 8;
        111 "storexchg_2addr_stride64_rtn_b64" Two(64), Atomic(Swap), 8;
        118 "load_b64" One, LOAD, 8;
        119 "load_2addr_b64" Two(1), LOAD, 8;
        120 "load_2addr_stride64_b64" Two(64), LOAD, 8;
        121 "add_rtn_f32" One, Atomic(FLOAT_ADD), 4;
        126 "condxchg32_rtn_b64" One, Atomic(ConditionalSwap), 8;
        160 "store_b8_d16_hi" One, Store(High), 1;
        161 "store_b16_d16_hi" One, Store(High), 2;
        162 "load_u8_d16" One, Load(Low), 1;
        163 "load_u8_d16_hi" One, Load(High), 1;
        164 "load_i8_d16" One, LoadSigned(Low), 1;
        165 "load_i8_d16_hi" One, LoadSigned(High), 1;
        166 "load_u16_d16" One, Load(Low), 2;
        167 "load_u16_d16_hi" One, Load(High), 2;
        176 "store_addtid_b32" ByPosition, STORE, 4;
        177 "load_addtid_b32" ByPosition, LOAD, 4;
        178 "permute_b32" Push, Atomic(Swap), 4;
        179 "bpermute_b32" Pull, Atomic(Swap), 4;
        222 "store_b96" One, STORE, 12;
        223 "store_b128" One, STORE, 16;
        254 "load_b96" One, LOAD, 12;
        255 "load_b128" One, LOAD, 16;
    }
}

pub(super) fn decode(word: u32, second: u32) -> Option<Decoded> {
    let opcode = field(word, 18, 8);
    if opcode == 20 {
        return Some(("ds_nop", Ok(Op::Control(Control::Nothing))));
    }
    let (mnemonic, form, kind, bytes) = operation(opcode)?;
    if field(word, 17, 1) != 0 {
        return Some((mnemonic, Err("the emulator has no global data share")));
    }
    let [address, data, second, dest] = second.to_le_bytes();
    let ds = Ds {
        form,
        transfer: Transfer {
            kind,
            bytes,
            // A counter's operand is put where its result will go.
            data: if form == Form::Counter { dest } else { data }.into(),
            second: second.into(),
            dest: dest.into(),
            returns: opcode & 32 != 0,
        },
        address,
        offset: word as u16,
    };
    Some((mnemonic, Ok(Op::Ds(ds))))
}

impl Ds {
    pub(super) fn vgprs(&self) -> u32 {
        let address = u32::from(self.address) + 1;
        match self.form {
            Form::ByPosition | Form::Counter => self.transfer.vgprs(),
            Form::Two(_) => {
                (self.transfer.vgprs().max(self.second_transfer().vgprs())).max(address)
            }
            _ => self.transfer.vgprs().max(address),
        }
    }

    /// Float atomics on LDS treat denormals as arithmetic does.
    fn transfer_in_mode(&self, mode: u32) -> Transfer {
        let mut transfer = self.transfer;
        if let Kind::Atomic(Atomic::Float(_, flush)) = &mut transfer.kind {
            *flush = Flush::in_mode(mode, transfer.bytes);
        }
        transfer
    }

    fn second_transfer(&self) -> Transfer {
        Transfer {
            data: self.transfer.second,
            dest: self.transfer.dest + self.transfer.words(),
            ..self.transfer
        }
    }

    #[inline(never)]
    pub(super) fn execute(
        &self,
        wave: &mut Wave,
        context: &mut Context<'_>,
    ) -> Result<(), Box<Trip>> {
        let transfer = &self.transfer_in_mode(wave.mode);
        let from_m0 = field(wave.sgpr[sreg::M0], 0, 16) + u32::from(self.offset);
        let active = wave.exec().count_ones();
        let mut counter = None;
        for_each_bank(wave, |index, bank, lanes| {
            let mut serve = |transfer: &Transfer, bank: &mut Bank, offsets: Row, lanes| {
                context.bus.traffic.trace.changed |=
                    context.lds.serve(transfer, index, bank, &offsets, lanes)?;
                Ok(())
            };
            let address = &bank[usize::from(self.address)];
            let (data, dest) = (usize::from(transfer.data), usize::from(transfer.dest));
            let result = match self.form {
                Form::One => {
                    let offsets = displaced(address, self.offset.into());
                    return serve(transfer, bank, offsets, lanes);
                }
                Form::Two(stride) => return self.serve_two(stride, bank, lanes, &mut serve),
                Form::ByPosition => {
                    let positions = positions(index, 4);
                    return serve(transfer, bank, displaced(&positions, from_m0), lanes);
                }
                Form::Counter => {
                    let first = lanes.lowest();
                    if counter.is_none() {
                        bank[data].0[first] = active;
                        serve(transfer, bank, Row([from_m0; _]), Lanes(1 << first))?;
                    }
                    Row([*counter.get_or_insert(bank[dest].0[first]); ROW_LANES])
                }
                Form::Swizzle => permute::swizzle(address, self.offset, lanes),
                Form::Push => permute::push(&bank[data], address, self.offset, lanes),
                Form::Pull => permute::pull(&bank[data], address, self.offset, lanes),
            };
            lanes.merge(&mut bank[dest], &result);
            Ok(())
        })
    }

    fn serve_two(
        &self,
        stride: u8,
        bank: &mut Bank,
        lanes: Lanes,
        serve: &mut impl FnMut(&Transfer, &mut Bank, Row, Lanes) -> Result<(), Box<Trip>>,
    ) -> Result<(), Box<Trip>> {
        let unit = u32::from(stride) * u32::from(self.transfer.bytes);
        let [first, second] = (self.offset.to_le_bytes())
            .map(|count| displaced(&bank[usize::from(self.address)], u32::from(count) * unit));
        if !matches!(self.transfer.kind, Kind::Atomic(_)) {
            serve(&self.transfer, bank, first, lanes)?;
            return serve(&self.second_transfer(), bank, second, lanes);
        }
        // The first exchange's result may land on the second's data, so it is held back.
        let dest = usize::from(self.transfer.dest);
        let dest = dest..dest + usize::from(self.transfer.words());
        let mut held = bank[dest.clone()].to_vec();
        serve(&self.transfer, bank, first, lanes)?;
        bank[dest.clone()].swap_with_slice(&mut held);
        serve(&self.second_transfer(), bank, second, lanes)?;
        bank[dest].swap_with_slice(&mut held);
        Ok(())
    }
}
