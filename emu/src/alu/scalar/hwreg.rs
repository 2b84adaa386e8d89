//! The hardware registers behind `s_getreg_b32` and `s_setreg_b32`.

use std::sync::LazyLock;
use std::time::Instant;

use crate::alu::{Refusal, field};
use crate::wave::{PRIVATE_APERTURE_HI, SHARED_APERTURE_HI, Wave, sreg};

const MODE: u32 = 1;
const STATUS: u32 = 2;
const TRAP_STATUS: u32 = 3;
const COUNTERS: u32 = 7;
const MEMORY_BASES: u32 = 15;
const HW_ID1: u32 = 23;
const HW_ID2: u32 = 24;
const SHADER_CYCLES: u32 = 29;

/// The bits of a hardware register that an instruction's immediate names.
struct Selection {
    register: u32,
    offset: u32,
    mask: u32,
}

impl Selection {
    fn new(immediate: u16) -> Self {
        let bits = u32::from(immediate);
        let offset = field(bits, 6, 5);
        let mask = u32::MAX >> (31 - field(bits, 11, 5)) << offset;
        Self {
            register: field(bits, 0, 6),
            offset,
            mask,
        }
    }
}

/// The operand as LLVM writes it.
pub(super) fn text(immediate: u16) -> String {
    let bits = u32::from(immediate);
    let name = match field(bits, 0, 6) {
        MODE => "HW_REG_MODE",
        STATUS => "HW_REG_STATUS",
        TRAP_STATUS => "HW_REG_TRAPSTS",
        5 => "HW_REG_GPR_ALLOC",
        6 => "HW_REG_LDS_ALLOC",
        COUNTERS => "HW_REG_IB_STS",
        MEMORY_BASES => "HW_REG_SH_MEM_BASES",
        18 => "HW_REG_PERF_SNAPSHOT_PC_LO",
        19 => "HW_REG_PERF_SNAPSHOT_PC_HI",
        20 => "HW_REG_FLAT_SCR_LO",
        21 => "HW_REG_FLAT_SCR_HI",
        HW_ID1 => "HW_REG_HW_ID1",
        HW_ID2 => "HW_REG_HW_ID2",
        27 => "HW_REG_PERF_SNAPSHOT_DATA",
        SHADER_CYCLES => "HW_REG_SHADER_CYCLES",
        other => &other.to_string(),
    };
    match (field(bits, 6, 5), field(bits, 11, 5) + 1) {
        (0, 32) => format!("hwreg({name})"),
        (offset, width) => format!("hwreg({name}, {offset}, {width})"),
    }
}

fn reader(register: u32) -> Option<fn(&Wave) -> u32> {
    Some(match register {
        MODE => |wave| wave.mode,
        STATUS => status,
        TRAP_STATUS => |wave| wave.trap_status,
        // No access is ever outstanding, and every wave runs on the first SIMD.
        COUNTERS | HW_ID1 | HW_ID2 => |_| 0,
        MEMORY_BASES => |_| SHARED_APERTURE_HI | PRIVATE_APERTURE_HI >> 16,
        SHADER_CYCLES => |_| cycles(),
        _ => return None,
    })
}

fn status(wave: &Wave) -> u32 {
    const VALID: u32 = 1 << 16;
    let exec_zero = u32::from(wave.exec() == 0);
    let vcc_zero = u32::from(wave.lane_mask(sreg::VCC_LO) == 0);
    u32::from(wave.scc) | exec_zero << 9 | vcc_zero << 10 | VALID
}

/// The 20-bit counter of a 1 GHz shader clock.
fn cycles() -> u32 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    field(START.elapsed().as_nanos() as u32, 0, 20)
}

pub(super) fn check_readable(immediate: u16) -> Result<(), Refusal> {
    match reader(Selection::new(immediate).register) {
        Some(_) => Ok(()),
        None => Err(
            "the emulator has only MODE, STATUS, TRAPSTS, IB_STS, SH_MEM_BASES, HW_ID1, HW_ID2 \
             and SHADER_CYCLES",
        ),
    }
}

pub(super) fn check_writable(immediate: u16) -> Result<(), Refusal> {
    match Selection::new(immediate).register {
        MODE | TRAP_STATUS => Ok(()),
        _ => Err("a kernel may write only MODE and TRAPSTS"),
    }
}

pub(super) fn get(wave: &Wave, immediate: u16) -> u32 {
    let Selection {
        register,
        offset,
        mask,
    } = Selection::new(immediate);
    (reader(register).map_or(0, |read| read(wave)) & mask) >> offset
}

pub(super) fn set(wave: &mut Wave, immediate: u16, value: u32) {
    let selection = Selection::new(immediate);
    let register = match selection.register {
        MODE => &mut wave.mode,
        _ => &mut wave.trap_status,
    };
    *register = *register & !selection.mask | value << selection.offset & selection.mask;
}
