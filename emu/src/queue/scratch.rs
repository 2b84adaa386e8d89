//! How a packet processor asks its runtime for scratch, and hands a large grant back
//! (`AqlQueue::HandleInsufficientScratch` in ROCr).
//!
//! Waves keep their private memory in the emulator all the same. The exchange brings the runtime's
//! stalls and limits with it.

use std::mem::offset_of;

use aqlrt_abi::{AmdQueue, SignalHandle};

use super::port::{Port, Signal};
use crate::exec::field;
use crate::{Cause, EventId};

const WANTED_FOR_WAVE32: i64 = 0x400;
const WANTED_FOR_WAVE64: i64 = 1;
const HANDED_BACK: i64 = 512;
const PROPERTY_USE_SCRATCH_ONCE: u32 = 1 << 4;
/// The unit of a wave's size in `compute_tmpring_size`.
const GRANULE_BYTES: u32 = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Settled,
    Asked,
    /// A dispatch runs on scratch that is granted to it alone.
    Borrowed,
    HandingBack,
}

pub(super) struct ScratchGrant {
    /// The address of the `amd_queue_t`.
    queue: u64,
    state: State,
}

impl ScratchGrant {
    pub(super) fn new(queue: u64) -> Self {
        Self {
            queue,
            state: State::Settled,
        }
    }

    /// Moves an exchange on. Returns whether it is over; until then no packet may start.
    pub(super) fn settle(
        &mut self,
        is_queue_idle: bool,
        port: Port<'_>,
        interrupts: &mut Vec<EventId>,
    ) -> Result<bool, Cause> {
        self.state = match self.state {
            State::Borrowed if is_queue_idle => {
                interrupts.extend(self.signal(port)?.store(HANDED_BACK)?);
                State::HandingBack
            }
            State::Asked if self.signal(port)?.value()? == 0 => State::Settled,
            State::HandingBack if !self.is_for_one_use(port)? => State::Settled,
            state => state,
        };
        Ok(self.state == State::Settled)
    }

    /// Whether a dispatch may start on what the queue has. If not, this asks for more once the queue
    /// is idle: the runtime frees the old scratch, and finds the packet at the read index.
    pub(super) fn claim(
        &mut self,
        (lanes, lane_bytes): (u32, u32),
        is_queue_idle: bool,
        port: Port<'_>,
        interrupts: &mut Vec<EventId>,
    ) -> Result<bool, Cause> {
        if lane_bytes == 0 {
            return Ok(true);
        }
        let ring: u32 = port.load(self.field(offset_of!(AmdQueue, compute_tmpring_size)))?;
        let (waves, wave_bytes) = (field(ring, 0, 12), field(ring, 12, 15) * GRANULE_BYTES);
        if waves != 0 && wave_bytes >= lanes * lane_bytes {
            if self.is_for_one_use(port)? {
                self.state = State::Borrowed;
            }
            return Ok(true);
        }
        if is_queue_idle {
            let code = match lanes {
                32 => WANTED_FOR_WAVE32,
                _ => WANTED_FOR_WAVE64,
            };
            interrupts.extend(self.signal(port)?.store(code)?);
            self.state = State::Asked;
        }
        Ok(false)
    }

    /// Whether it waits for the runtime to answer.
    pub(super) fn awaits_runtime(&self) -> bool {
        matches!(self.state, State::Asked | State::HandingBack)
    }

    fn field(&self, offset: usize) -> u64 {
        self.queue + offset as u64
    }

    fn is_for_one_use(&self, port: Port<'_>) -> Result<bool, Cause> {
        let properties: u32 = port.load(self.field(offset_of!(AmdQueue, queue_properties)))?;
        Ok(properties & PROPERTY_USE_SCRATCH_ONCE != 0)
    }

    fn signal<'m>(&self, port: Port<'m>) -> Result<Signal<'m>, Cause> {
        let handle: SignalHandle =
            port.load(self.field(offset_of!(AmdQueue, queue_inactive_signal)))?;
        port.signal(handle)?.ok_or(Cause::BadSignal {
            address: handle.0,
            reason: "is the queue's `queue_inactive_signal`, through which it asks for scratch",
        })
    }
}
