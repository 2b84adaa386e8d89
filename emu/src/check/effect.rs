//! What the checks need to know of an instruction.
//!
//! It is read from the instruction's text. The disassembler is the one place that knows every
//! operand of every format, and it is tested against LLVM's.

use super::flow::Rule;
use super::registers::{Half, Registers};
use crate::disassembly::Instruction;
use crate::exec::field;
use crate::wave::{PRIVATE_APERTURE_HI, ROW_LANES, SHARED_APERTURE_HI, Wave, WaveSize, sreg};

/// Instructions that count down together, in the order of their issue unless they are scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stream {
    Memory,
    Lds,
    Message,
    Scalar,
}

/// The counts to which an instruction lets `vmcnt` and `lgkmcnt` fall.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wait {
    pub(super) vm: Option<u32>,
    pub(super) lgkm: Option<u32>,
    /// The scalar register that is added to them.
    pub(super) plus: usize,
}

#[derive(Debug)]
pub(crate) struct Effect {
    pub(crate) address: u64,
    /// What it reads or writes at once.
    pub(super) uses: Registers,
    /// What it writes when it completes.
    pub(super) result: Registers,
    /// The same, if each of those registers is sure to get one word of memory.
    pub(super) overwrites: Registers,
    pub(super) rules: Vec<Rule>,
    pub(super) streams: &'static [Stream],
    pub(super) wait: Option<Wait>,
    /// It touches lanes that are not active.
    pub(super) ignores_exec: bool,
    /// It is a pair of accesses, which no atomic load or store compiles to.
    pub(super) is_paired: bool,
    /// It waits at a barrier, or ends the wave.
    pub(super) stops: bool,
    /// It may write to memory outside the workgroup.
    pub(super) publishes: bool,
    /// It may read there, and with `bypasses_caches` as an atomic does.
    pub(super) observes: bool,
    pub(super) bypasses_caches: bool,
    /// The first register of its flat addresses, which may mean LDS or scratch.
    pointer: Option<u8>,
}

impl Effect {
    pub(crate) fn of(instruction: &Instruction<'_>, size: WaveSize) -> Self {
        let text = instruction.to_string();
        let (name, operands) = text.split_once(' ').unwrap_or((&text, ""));
        let has = |part| name.contains(part);
        let has_any = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let family = name.split('_').next().unwrap_or(name);
        let is_buffer = family.ends_with("buffer");
        let is_outside = is_buffer || matches!(family, "global" | "flat");
        let bypasses_caches = operands.split(' ').any(|word| word == "glc");
        let returns = has_any(&["load", "_rtn_", "permute", "swizzle", "append", "consume"])
            || has("atomic") && bypasses_caches;
        let streams: &[Stream] = match family {
            "flat" if returns => &[Stream::Memory, Stream::Lds],
            "flat" | "ds" if name != "ds_nop" => &[Stream::Lds],
            "s" if has("sendmsg") => &[Stream::Message],
            "s" if returns => &[Stream::Scalar],
            _ if returns && (is_outside || family == "scratch") => &[Stream::Memory],
            _ => &[],
        };
        let returns = returns && !streams.is_empty();

        let data_place = usize::from(!returns && !is_buffer);
        let (mut uses, mut result) = (implied(&text), Registers::default());
        for (place, operand) in operands.split(',').enumerate() {
            let half =
                half_moved(name).filter(|_| place == data_place && !matches!(family, "v" | "s"));
            let named = Registers::named_in(operand, half);
            if returns && place == 0 {
                result = named;
            }
            // A buffer atomic returns into its operand.
            if !returns || place != 0 || is_buffer && has("atomic") {
                uses = uses.union(&named);
            }
        }
        let overwrites = if has("format") {
            Registers::default()
        } else {
            result
        };
        let is_transfer = is_outside || !streams.is_empty() || matches!(family, "ds" | "scratch");
        let rules = match is_transfer || has_any(&["_inv", "probe"]) {
            true => vec![Rule::of_transfer(&uses, &overwrites)],
            false => Rule::all_of(&text, is_control(instruction.encoding()), size),
        };
        Self {
            address: instruction.address(),
            uses,
            result,
            overwrites,
            rules,
            streams,
            wait: wait(name, instruction.encoding()),
            ignores_exec: has_any(&["lane", "wmma"]),
            is_paired: has("2addr"),
            stops: has_any(&["s_barrier", "s_endpgm"]),
            publishes: is_outside && has_any(&["store", "atomic"]),
            observes: is_outside && returns,
            bypasses_caches,
            pointer: (instruction.encoding().get(4).copied()).filter(|_| family == "flat"),
        }
    }

    /// The upper half of each active lane's address, if those are flat.
    fn apertures(&self, wave: &Wave) -> Option<impl Iterator<Item = u32> + Clone> {
        let register = usize::from(self.pointer?.wrapping_add(1));
        let active = (0..64).filter(|lane| wave.exec() >> lane & 1 != 0);
        Some(
            active
                .map(move |lane: usize| wave.banks[lane / ROW_LANES][register].0[lane % ROW_LANES]),
        )
    }

    /// Whether it has flat addresses, and none of them lies outside the workgroup.
    pub(super) fn stays_inside(&self, wave: &Wave) -> bool {
        let is_inside = |high| matches!(high, SHARED_APERTURE_HI | PRIVATE_APERTURE_HI);
        self.apertures(wave)
            .is_some_and(|mut all| all.all(is_inside))
    }

    /// The streams that bring its result. A flat load counts in two, but may need only one of them.
    pub(super) fn sources(&self, wave: &Wave) -> &'static [Stream] {
        let is_lds = |high| high == SHARED_APERTURE_HI;
        match self.apertures(wave) {
            Some(all) if !all.clone().any(is_lds) => &[Stream::Memory],
            Some(all) if all.clone().all(is_lds) => &[Stream::Lds],
            _ => self.streams,
        }
    }
}

/// Whether it has the SOPP format.
fn is_control(encoding: &[u8]) -> bool {
    (encoding.first_chunk()).is_some_and(|word| field(u32::from_le_bytes(*word), 23, 9) == 0x17f)
}

/// The registers that an instruction reads without naming them.
fn implied(text: &str) -> Registers {
    let readers = ["s_cbranch_vcc", "v_div_fmas", "v_dual_cndmask"];
    match readers.iter().any(|name| text.contains(name)) {
        true => Registers::named_in("vcc_lo", None),
        false => Registers::default(),
    }
}

/// The half of its data register that a load or store is confined to.
fn half_moved(name: &str) -> Option<Half> {
    let is_narrow_store = name.ends_with("store_b8") || name.ends_with("store_b16");
    match name {
        _ if name.contains("d16_hi") => Some(Half::High),
        _ if name.contains("d16") && !name.contains("_xy") || is_narrow_store => Some(Half::Low),
        _ => None,
    }
}

fn wait(name: &str, encoding: &[u8]) -> Option<Wait> {
    let word = u32::from_le_bytes(*encoding.first_chunk()?);
    let (count, register) = (Some(field(word, 0, 6)), field(word, 16, 7) as usize);
    let (vm, lgkm, plus) = match name {
        "s_waitcnt" => (
            Some(field(word, 10, 6)),
            Some(field(word, 4, 6)),
            sreg::NULL,
        ),
        "s_waitcnt_vmcnt" => (count, None, register),
        "s_waitcnt_lgkmcnt" => (None, count, register),
        "s_wait_idle" => (Some(0), Some(0), sreg::NULL),
        _ => return None,
    };
    Some(Wait { vm, lgkm, plus })
}
