//! The operands of branches, waits, hints and messages.

use crate::disassembly::syntax::{Statement, integer, list, scalar};
use crate::exec::field;

/// A counter to wait for: its name, first bit and width. All ones is no wait.
type Counter = (&'static str, u32, u32);

const MEMORY_COUNTERS: [Counter; 3] = [("vmcnt", 10, 6), ("expcnt", 0, 3), ("lgkmcnt", 4, 6)];

const DEPENDENCY_COUNTERS: [Counter; 7] = [
    ("depctr_hold_cnt", 7, 1),
    ("depctr_sa_sdst", 0, 1),
    ("depctr_va_vdst", 12, 4),
    ("depctr_va_sdst", 9, 3),
    ("depctr_va_ssrc", 8, 1),
    ("depctr_va_vcc", 1, 1),
    ("depctr_vm_vsrc", 2, 3),
];

pub(super) fn print(text: &mut Statement, name: &str, word: u32) -> Option<()> {
    let (dest, immediate) = (field(word, 16, 7), field(word, 0, 16));
    let hex = || format!("{immediate:#x}");
    let operand = match name {
        "s_sendmsg_rtn_b32" | "s_sendmsg_rtn_b64" => {
            text.operand(scalar(dest, 1 + field(word, 8, 1))?);
            message(field(word, 0, 8))
        }
        "s_sendmsg" | "s_sendmsghalt" => message(immediate),
        "s_waitcnt" => counters(&MEMORY_COUNTERS, immediate),
        "s_waitcnt_depctr" if field(immediate, 5, 2) != 0 => hex(),
        "s_waitcnt_depctr" => counters(&DEPENDENCY_COUNTERS, immediate),
        _ if name.starts_with("s_waitcnt_") => {
            text.operand(scalar(dest, 1)?);
            hex()
        }
        _ if name.contains("branch") => {
            text.jump(immediate as u16);
            return Some(());
        }
        "s_delay_alu" => delay(immediate).unwrap_or_else(hex),
        "s_clause"
        | "s_round_mode"
        | "s_set_inst_prefetch_distance"
        | "s_ttracedata_imm"
        | "s_wait_event" => hex(),
        "s_endpgm" if immediate != 0 => immediate.to_string(),
        "s_nop" | "s_setkill" | "s_sethalt" | "s_sleep" | "s_trap" | "s_denorm_mode"
        | "s_setprio" | "s_incperflevel" | "s_decperflevel" => integer(immediate),
        _ => return Some(()),
    };
    text.operand(operand);
    Some(())
}

/// The counters that are waited for, or all if none is.
fn counters(counters: &[Counter], immediate: u32) -> String {
    let waits = |&&(_, at, width): &&Counter| field(!immediate, at, width) != 0;
    let any = counters.iter().any(|counter| waits(&counter));
    let shown = counters.iter().filter(|counter| !any || waits(counter));
    list(
        shown.map(|&(name, at, width)| format!("{name}({})", field(immediate, at, width))),
        " ",
    )
}

fn delay(immediate: u32) -> Option<String> {
    let dependency = |at| match field(immediate, at, 4) {
        code @ ..=4 => Some(format!("VALU_DEP_{code}")),
        code @ 5..=7 => Some(format!("TRANS32_DEP_{}", code - 4)),
        8 => Some("FMA_ACCUM_CYCLE_1".into()),
        code @ 9..=11 => Some(format!("SALU_CYCLE_{}", code - 8)),
        _ => None,
    };
    let skip = match field(immediate, 4, 3) {
        ..=1 => "NEXT".into(),
        code @ 2..=5 => format!("SKIP_{}", code - 1),
        _ => return None,
    };
    let parts = [
        (field(immediate, 0, 4), "instid0", dependency(0)?),
        (field(immediate, 4, 3), "instskip", skip),
        (field(immediate, 7, 4), "instid1", dependency(7)?),
    ];
    let set = parts.iter().filter(|(code, ..)| *code != 0);
    let text = list(
        set.map(|(_, name, value)| format!("{name}({value})")),
        " | ",
    );
    Some(if text.is_empty() { "0".into() } else { text })
}

fn message(immediate: u32) -> String {
    let name = match field(immediate, 0, 8) {
        1 => "INTERRUPT",
        2 => "HS_TESSFACTOR",
        3 => "DEALLOC_VGPRS",
        5 => "STALL_WAVE_GEN",
        6 => "HALT_WAVES",
        9 => "GS_ALLOC_REQ",
        128 => "RTN_GET_DOORBELL",
        129 => "RTN_GET_DDID",
        130 => "RTN_GET_TMA",
        131 => "RTN_GET_REALTIME",
        132 => "RTN_SAVE_WAVE",
        133 => "RTN_GET_TBA",
        134 => "RTN_GET_TBA_TO_PC",
        id if id == immediate => return format!("sendmsg({id}, 0, 0)"),
        _ => return immediate.to_string(),
    };
    format!("sendmsg(MSG_{name})")
}
