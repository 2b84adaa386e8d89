//! The loads that a wave has not waited for.
//!
//! A counter holds the number of unfinished instructions. Those of one [`Stream`] finish in order,
//! so after a wait for n, one is known to be done if n of its stream came after it. Scalar loads
//! finish in any order, and need a wait for 0. LLVM's `SIInsertWaitcnts` assumes no more than this.

use std::fmt;

use super::effect::{Effect, Stream, Wait};
use super::registers::Registers;
use crate::Cause;
use crate::exec::{Trip, field};
use crate::wave::Wave;

const STREAMS: usize = 4;
/// A counter has 6 bits, and a wave stalls rather than let it overflow.
const MOST_UNFINISHED: u32 = 63;

/// The operands of an `s_waitcnt`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WaitCounts {
    vm: Option<u8>,
    lgkm: Option<u8>,
}

impl fmt::Display for WaitCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = [("vmcnt", self.vm), ("lgkmcnt", self.lgkm)].into_iter();
        let counts = counts.filter_map(|(name, count)| Some(format!("{name}({})", count?)));
        f.write_str(&Vec::from_iter(counts).join(" "))
    }
}

struct Load {
    pc: u64,
    result: Registers,
    /// `None` if the result is scalar.
    lanes: Option<u64>,
    /// For each stream in which it is unfinished, how many have been issued since.
    followers: [Option<u32>; STREAMS],
}

impl Load {
    fn is_in(&self, stream: Stream) -> bool {
        self.followers[stream as usize].is_some()
    }

    /// Whether it is sure to write its result before a later load from these sources does.
    fn precedes(&self, sources: &[Stream]) -> bool {
        matches!(*sources, [stream] if stream != Stream::Scalar
            && self.is_in(stream)
            && self.followers.iter().flatten().count() == 1)
    }

    /// The least wait that would cover it.
    fn remedy(&self) -> WaitCounts {
        let [vm, lds, message, scalar] = self.followers.map(|count| count.map(|it| it as u8));
        let lgkm = lds.or(message).or(scalar.map(|_| 0));
        WaitCounts { vm, lgkm }
    }
}

#[derive(Default)]
pub(crate) struct Loads {
    /// Oldest first.
    unfinished: Vec<Load>,
    /// All their results.
    awaited: Registers,
}

impl Loads {
    /// Call it just before `wave` runs the instruction.
    pub(crate) fn step(&mut self, effect: &Effect, wave: &Wave) -> Result<(), Box<Trip>> {
        if self.awaited.meets(&effect.uses) || self.awaited.meets(&effect.result) {
            self.refuse_early_use(effect, wave)?;
        }
        if let Some(Wait { vm, lgkm, plus }) = effect.wait {
            let added = field(wave.sgpr[plus], 0, 6);
            let [vm, lgkm] = [vm, lgkm].map(|count| count.map_or(u32::MAX, |it| it + added));
            self.finish([vm, lgkm, lgkm, if lgkm == 0 { 0 } else { u32::MAX }]);
        }
        if !effect.streams.is_empty() {
            self.issue(effect, wave);
        }
        Ok(())
    }

    fn issue(&mut self, effect: &Effect, wave: &Wave) {
        let mut is_full = false;
        for &stream in effect.streams {
            let earlier = self.unfinished.iter_mut();
            for count in earlier.filter_map(|it| it.followers[stream as usize].as_mut()) {
                *count = (*count + 1).min(MOST_UNFINISHED);
                is_full |= *count == MOST_UNFINISHED;
            }
        }
        if is_full {
            self.finish([MOST_UNFINISHED, MOST_UNFINISHED, MOST_UNFINISHED, u32::MAX]);
        }
        if !effect.result.is_empty() {
            let mut followers = [None; STREAMS];
            for &stream in effect.sources(wave) {
                followers[stream as usize] = Some(0);
            }
            let is_scalar = matches!(effect.streams, [Stream::Scalar | Stream::Message]);
            self.awaited = self.awaited.union(&effect.result);
            self.unfinished.push(Load {
                pc: effect.address,
                result: effect.result,
                lanes: (!is_scalar).then(|| wave.exec()),
                followers,
            });
        }
    }

    /// Each stream has at most this many unfinished instructions.
    fn finish(&mut self, most: [u32; STREAMS]) {
        self.unfinished.retain_mut(|load| {
            for (followers, most) in load.followers.iter_mut().zip(most) {
                followers.take_if(|count| *count >= most);
            }
            load.followers != [None; STREAMS]
        });
        let results = self.unfinished.iter().map(|load| &load.result);
        self.awaited = results.fold(Registers::default(), Registers::union);
    }

    fn refuse_early_use(&self, effect: &Effect, wave: &Wave) -> Result<(), Box<Trip>> {
        let touched = match effect.ignores_exec {
            true => u64::MAX,
            false => wave.exec(),
        };
        // A wait for the latest covers the most.
        for load in self.unfinished.iter().rev() {
            let lanes = load.lanes.map(|lanes| lanes & touched);
            let clashing = match load.precedes(effect.sources(wave)) {
                true => effect.uses,
                false => effect.uses.union(&effect.result),
            };
            if lanes != Some(0)
                && load.result.meets(&clashing)
                && let Some(register) = load.result.first_shared(&clashing)
            {
                let cause = Cause::LoadNotAwaited {
                    register: register.into(),
                    wait: load.remedy(),
                    load: load.pc,
                };
                let lane = lanes.map(u64::trailing_zeros);
                return Err(Trip::at(effect.address, lane, cause));
            }
        }
        Ok(())
    }
}
