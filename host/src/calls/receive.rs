//! Checking an exchange, and gathering a call's arguments. Nothing in it is trusted.

use std::mem::take;
use std::sync::Arc;

use aqlrt_abi::wire::{BULK_WORDS, CallOp, CallPacket, MAX_LANES, PORT_WORDS};
use aqlrt_abi::{AgentDispatch, PacketType};

use super::intake::Charge;
use super::ports::{Exchange, OpenPort, Ports, Stage};
use crate::error::{bail, error};
use crate::{Error, Result};

/// The most bytes of arguments in one wave's call.
const MAX_CALL_BYTES: usize = 1 << 30;

pub(super) fn corrupt(what: impl std::fmt::Display) -> Error {
    error!(
        HostCall,
        "a host call is corrupt: {what}; look for a stray write"
    )
}

/// Why a packet makes no sense by itself.
pub(super) enum Flaw {
    Header,
    Code,
    Size(CallPacket),
}

/// What `packet` asks.
#[inline(always)]
pub(super) fn check(packet: &AgentDispatch) -> Result<CallPacket, Flaw> {
    if packet.header.packet_type() != Some(PacketType::AgentDispatch) {
        return Err(Flaw::Header);
    }
    let call = CallPacket::decode(packet).ok_or(Flaw::Code)?;
    let fits = call.words as usize <= PORT_WORDS && (1..=MAX_LANES).contains(&call.lanes.into());
    (fits || call.op == CallOp::Results)
        .then_some(call)
        .ok_or(Flaw::Size(call))
}

/// Takes one exchange. If it ends a call's arguments, they are left in `args`, and the call is
/// returned with its reply still owed.
pub(super) fn receive(
    ports: &Arc<Ports>,
    port: &mut OpenPort<'_>,
    exchange: Exchange,
    packet: &AgentDispatch,
    args: &mut Vec<u64>,
) -> Result<Option<(CallPacket, Option<Charge>)>> {
    let call = check(packet).map_err(|flaw| {
        corrupt(match flaw {
            Flaw::Header => format!("its header is {:#x}", packet.header.bits()),
            Flaw::Code => format!("its function code is {}", packet.function),
            Flaw::Size(call) => format!("it has {} words from {} lanes", call.words, call.lanes),
        })
    })?;
    if call.op == CallOp::Results {
        return send_more(port, exchange, call.words).map(|()| None);
    }

    let is_bulk = call.op == CallOp::Bulk;
    let more_follow = is_bulk || call.op == CallOp::Part;
    args.clear();
    let mut charge = None;
    if let Stage::Receiving(earlier, so_far) = take(&mut *port.stage) {
        (*args, charge) = (earlier, Some(so_far));
    } else if more_follow {
        ports.intake.swap_for_spare(args);
    }
    let words = call.words as usize + if is_bulk { BULK_WORDS } else { 0 };
    if (args.len() + words) * size_of::<u64>() > MAX_CALL_BYTES || args.try_reserve(words).is_err()
    {
        *args = Vec::new();
        bail!(
            Exhausted,
            "the arguments of one wave's host call exceed {} MiB, or the host's memory; \
             send them in pieces",
            MAX_CALL_BYTES >> 20
        );
    }
    port.memory.read(call.words as usize, args);
    if is_bulk {
        ports.read_bulk(exchange.port, args);
    }
    if more_follow {
        let mut charge = charge.unwrap_or_else(|| Charge::new(ports));
        charge.add(ports, exchange, words * size_of::<u64>());
        fault_in(args, words);
        *port.stage = Stage::Receiving(take(args), charge);
        return Ok(None);
    }
    Ok(Some((call, charge)))
}

/// Maps the pages for `words` more while the wave sends them, and not while it waits for a reply.
fn fault_in(args: &mut Vec<u64>, words: usize) {
    const PAGE_WORDS: usize = 4096 / size_of::<u64>();
    // The next part reports a failure, if it comes.
    let _ = args.try_reserve(words);
    let pages = args.spare_capacity_mut().iter_mut().take(words).rev();
    pages.step_by(PAGE_WORDS).for_each(|word| _ = word.write(0));
}

fn send_more(port: &mut OpenPort<'_>, exchange: Exchange, first: u32) -> Result<()> {
    let Stage::Sending(results) = take(&mut *port.stage) else {
        return Err(corrupt("it asks for results, and there are none"));
    };
    let past = || corrupt(format!("it asks for results from word {first}"));
    let rest = results.get(first as usize..).ok_or_else(past)?;
    port.memory.answer(exchange, rest);
    if rest.len() > PORT_WORDS {
        *port.stage = Stage::Sending(results);
    }
    Ok(())
}
