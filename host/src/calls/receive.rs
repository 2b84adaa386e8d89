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

/// What `packet` asks, if that makes sense by itself.
#[inline]
pub(super) fn check(packet: &AgentDispatch) -> Result<CallPacket> {
    if packet.header.packet_type() != Some(PacketType::AgentDispatch) {
        let header = packet.header.bits();
        return Err(corrupt(format!("its header is {header:#x}")));
    }
    let unknown = || corrupt(format!("its function code is {}", packet.function));
    let call = CallPacket::decode(packet).ok_or_else(unknown)?;
    let (words, lanes) = (call.words, u32::from(call.lanes));
    let fits = words as usize <= PORT_WORDS && (1..=MAX_LANES).contains(&lanes);
    if !fits && call.op != CallOp::Results {
        return Err(corrupt(format!("it has {words} words from {lanes} lanes")));
    }
    Ok(call)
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
    let call = check(packet)?;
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
        *port.stage = Stage::Receiving(take(args), charge);
        return Ok(None);
    }
    Ok(Some((call, charge)))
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
