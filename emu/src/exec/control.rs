//! Program control: the SOPP format, and the waits and messages among SOPK and SOP1.

use super::decode::{Decoded, Op};
use super::{Context, Stop, Trip, field};
use crate::memory::Cache;
use crate::wave::{Wave, sreg};
use crate::{Cause, EventId};

const MESSAGE_INTERRUPT: u32 = 1;
const MESSAGE_DEALLOC_VGPRS: u32 = 3;
const MESSAGE_GET_REALTIME: u32 = 131;
/// `llvm.debugtrap`, which does nothing without a debugger.
const TRAP_DEBUG: u8 = 3;

#[derive(Clone, Copy)]
pub(super) enum Condition {
    Always,
    Scc(bool),
    VccZero(bool),
    ExecZero(bool),
}

#[derive(Clone, Copy)]
#[repr(u8)]
pub(super) enum Control {
    Nothing,
    /// The distance is in words.
    Branch(Condition, i16),
    Stop(Stop),
    Trap(u8),
    /// Replaces four bits of MODE.
    SetMode {
        shift: u8,
        bits: u8,
    },
    /// Until no more than so many are left.
    AwaitStores(u8),
    Invalidate(Cache),
    InvalidateCode,
    Interrupt,
    ReadClock {
        dest: u8,
        words: u8,
    },
}

pub(super) fn decode(word: u32) -> Option<Decoded> {
    let (mnemonic, control) = match field(word, 23, 9) {
        0x17f => sopp(field(word, 16, 7), word as u16)?,
        0x17d => match field(word, 8, 8) {
            76 => ("s_sendmsg_rtn_b32", request(word, 1)),
            77 => ("s_sendmsg_rtn_b64", request(word, 2)),
            _ => return None,
        },
        0x178 => ("s_waitcnt_vscnt", Ok(await_stores(word))),
        0x179 => ("s_waitcnt_vmcnt", Ok(Control::Nothing)),
        0x17a => ("s_waitcnt_expcnt", Ok(Control::Nothing)),
        0x17b => ("s_waitcnt_lgkmcnt", Ok(Control::Nothing)),
        _ => return None,
    };
    Some((mnemonic, control.map(Op::Control)))
}

fn sopp(opcode: u32, immediate: u16) -> Option<(&'static str, Result<Control, &'static str>)> {
    const NOTHING: Result<Control, &str> = Ok(Control::Nothing);
    const HALTS: Result<Control, &str> = Err("no debugger is there to resume a halted wave");
    let branch = |condition| Ok(Control::Branch(condition, immediate.cast_signed()));
    let stop = |stop| Ok(Control::Stop(stop));
    let set_mode = |shift| {
        let bits = immediate as u8 & 0xf;
        Ok(Control::SetMode { shift, bits })
    };
    Some(match opcode {
        0 => ("s_nop", NOTHING),
        1 => ("s_setkill", Err("only a debugger may kill a wave")),
        2 => (
            "s_sethalt",
            if immediate & 1 == 0 { NOTHING } else { HALTS },
        ),
        3 => ("s_sleep", stop(Stop::Sleep)),
        4 => ("s_set_inst_prefetch_distance", NOTHING),
        5 => ("s_clause", NOTHING),
        7 => ("s_delay_alu", NOTHING),
        8 => ("s_waitcnt_depctr", NOTHING),
        9 => ("s_waitcnt", NOTHING),
        10 => ("s_wait_idle", Ok(Control::AwaitStores(0))),
        11 => ("s_wait_event", NOTHING),
        16 if immediate as u8 == TRAP_DEBUG => ("s_trap", NOTHING),
        16 => ("s_trap", Ok(Control::Trap(immediate as u8))),
        17 => ("s_round_mode", set_mode(0)),
        18 => ("s_denorm_mode", set_mode(4)),
        31 => ("s_code_end", Err("the wave ran past the end of its code")),
        32 => ("s_branch", branch(Condition::Always)),
        33 => ("s_cbranch_scc0", branch(Condition::Scc(false))),
        34 => ("s_cbranch_scc1", branch(Condition::Scc(true))),
        35 => ("s_cbranch_vccz", branch(Condition::VccZero(true))),
        36 => ("s_cbranch_vccnz", branch(Condition::VccZero(false))),
        37 => ("s_cbranch_execz", branch(Condition::ExecZero(true))),
        38 => ("s_cbranch_execnz", branch(Condition::ExecZero(false))),
        // Only a debugger makes these branch.
        39 => ("s_cbranch_cdbgsys", NOTHING),
        40 => ("s_cbranch_cdbguser", NOTHING),
        41 => ("s_cbranch_cdbgsys_or_user", NOTHING),
        42 => ("s_cbranch_cdbgsys_and_user", NOTHING),
        48 => ("s_endpgm", stop(Stop::End)),
        49 => ("s_endpgm_saved", stop(Stop::End)),
        50 => ("s_endpgm_ordered_ps_done", stop(Stop::End)),
        52 => ("s_wakeup", NOTHING),
        53 => ("s_setprio", NOTHING),
        54 => ("s_sendmsg", message(immediate)),
        55 => ("s_sendmsghalt", HALTS),
        56 => ("s_incperflevel", NOTHING),
        57 => ("s_decperflevel", NOTHING),
        58 => ("s_ttracedata", NOTHING),
        59 => ("s_ttracedata_imm", NOTHING),
        60 => ("s_icache_inv", Ok(Control::InvalidateCode)),
        61 => ("s_barrier", stop(Stop::Barrier)),
        _ => return None,
    })
}

/// A count in a register is taken to be 0, which waits longest.
fn await_stores(word: u32) -> Control {
    let is_constant = field(word, 16, 7) as usize == sreg::NULL;
    Control::AwaitStores(field(word, 0, 6) as u8 * u8::from(is_constant))
}

fn message(immediate: u16) -> Result<Control, &'static str> {
    match field(immediate.into(), 0, 8) {
        MESSAGE_INTERRUPT => Ok(Control::Interrupt),
        MESSAGE_DEALLOC_VGPRS => Ok(Control::Nothing),
        _ => Err("a kernel may send only MSG_INTERRUPT and MSG_DEALLOC_VGPRS"),
    }
}

fn request(word: u32, words: u8) -> Result<Control, &'static str> {
    let dest = field(word, 16, 7) as u8;
    match field(word, 0, 8) {
        _ if usize::from(dest) == sreg::NULL => Ok(Control::Nothing),
        _ if !dest.is_multiple_of(words) => Err("its result must start at an even register"),
        MESSAGE_GET_REALTIME => Ok(Control::ReadClock { dest, words }),
        _ => Err("the emulator answers only MSG_RTN_GET_REALTIME"),
    }
}

impl Condition {
    /// Jumps by `distance` words if it holds.
    #[inline(always)]
    pub(super) fn branch(self, distance: i16, wave: &mut Wave) {
        if self.holds(wave) {
            wave.pc = wave.pc.wrapping_add_signed(4 * i64::from(distance));
        }
    }

    #[inline(always)]
    fn holds(self, wave: &Wave) -> bool {
        match self {
            Self::Always => true,
            Self::Scc(wanted) => wave.scc == wanted,
            Self::VccZero(wanted) => (wave.lane_mask(sreg::VCC_LO) == 0) == wanted,
            Self::ExecZero(wanted) => (wave.exec() == 0) == wanted,
        }
    }
}

impl Control {
    pub(super) fn ends_block(self) -> bool {
        matches!(
            self,
            Self::Branch(..) | Self::Stop(_) | Self::Trap(_) | Self::InvalidateCode
        )
    }

    #[inline(always)]
    pub(super) fn execute(
        self,
        wave: &mut Wave,
        context: &mut Context<'_>,
    ) -> Result<Option<Stop>, Box<Trip>> {
        match self {
            Self::Nothing => {}
            Self::Branch(condition, distance) => condition.branch(distance, wave),
            Self::Stop(stop) => return Ok(Some(stop)),
            Self::Trap(code) => return Err(Cause::Trap { code }.into()),
            Self::SetMode { shift, bits } => {
                wave.mode = wave.mode & !(0xf << shift) | u32::from(bits) << shift;
            }
            Self::AwaitStores(left) => context.bus.drain_stores(left),
            Self::Invalidate(cache) => {
                if let Some(viewer) = &mut context.bus.viewer {
                    viewer.invalidate(cache, context.bus.memory);
                }
            }
            Self::InvalidateCode => {
                // The cache is cleared between turns.
                context.bus.memory.invalidate_code();
                return Ok(Some(Stop::Preempted));
            }
            Self::Interrupt => {
                // AMD's own libraries send it with no wait for their store to the mailbox.
                context.bus.drain_stores(0);
                let event = EventId(field(wave.sgpr[sreg::M0], 0, 24));
                context.interrupts.push(event);
            }
            Self::ReadClock { dest, words } => {
                context.bus.traffic.trace.read = true;
                let ticks = context.clock.ticks();
                let halves = [ticks as u32, (ticks >> 32) as u32];
                let words = usize::from(words);
                wave.sgpr[dest.into()..][..words].copy_from_slice(&halves[..words]);
            }
        }
        Ok(None)
    }
}
