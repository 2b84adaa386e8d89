//! Says what the waves of a dispatch, and the packet at the head of a queue, wait for.

use std::collections::BTreeMap;

use aqlrt_abi::SignalHandle;

use super::checks::BARRIER_BYTES;
use super::dispatch::Workgroup;
use super::packet::Barrier;
use super::port::Port;
use super::report;
use super::resident::{Resident, State};
use crate::exec::{Read, Target};
use crate::machine::Clock;
use crate::memory::Memory;
use crate::{Access, Operation, Site};

/// Waves of a dispatch that have stopped at more places than this are only counted.
const MOST_PROBES: usize = 32;

/// The machine, as the waves of one dispatch see it.
#[derive(Clone, Copy)]
pub(super) struct Scene<'m> {
    pub(super) target: Target,
    pub(super) memory: &'m Memory,
    pub(super) clock: Clock,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Doing {
    Polling { pc: u64 },
    Looping,
    AtBarrier { pc: u64 },
    Running,
}

/// Waves that do the same, and the first of them.
struct Crowd<'w> {
    group: &'w Workgroup,
    resident: &'w Resident,
    polled: Vec<Read>,
    count: usize,
}

/// The waves of some workgroups, sorted by what they do.
pub(super) struct Survey<'w> {
    scene: Scene<'w>,
    crowds: BTreeMap<Doing, Crowd<'w>>,
    unexamined: usize,
    /// No wave that was examined can read a clock.
    pub(super) is_timeless: bool,
}

impl<'w> Survey<'w> {
    pub(super) fn of(groups: &'w [Workgroup], scene: Scene<'w>) -> Self {
        let waves = |group: &'w Workgroup| group.waves.iter().map(move |it| (group, &**it));
        let mut waves = Vec::from_iter(groups.iter().flat_map(waves));
        waves.sort_by_key(|(Workgroup { id: [x, y, z], .. }, it)| (*z, *y, *x, it.place));
        let mut survey = Self {
            scene,
            crowds: BTreeMap::new(),
            unexamined: 0,
            is_timeless: true,
        };
        // Waves that stopped at the same place are taken to do the same.
        let mut known = BTreeMap::new();
        for (group, resident) in waves {
            let place = (resident.wave.pc, resident.state == State::AtBarrier);
            if !known.contains_key(&place) && known.len() < MOST_PROBES {
                known.insert(place, survey.examine(group, resident));
            }
            match known.get(&place).and_then(|it| survey.crowds.get_mut(it)) {
                Some(crowd) => crowd.count += 1,
                None => survey.unexamined += 1,
            }
        }
        survey
    }

    fn examine(&mut self, group: &'w Workgroup, resident: &'w Resident) -> Doing {
        let mut polled = Vec::new();
        let doing = if resident.state == State::AtBarrier {
            let pc = resident.wave.pc - BARRIER_BYTES;
            Doing::AtBarrier { pc }
        } else {
            let findings = resident.probe(&group.lds, self.scene);
            self.is_timeless &= !findings.reads_hardware_register;
            polled = findings.polled;
            match polled.first() {
                Some(&Read { pc, .. }) => Doing::Polling { pc },
                None if resident.state == State::Spinning => Doing::Looping,
                None => Doing::Running,
            }
        };
        self.crowds.entry(doing).or_insert(Crowd {
            group,
            resident,
            polled,
            count: 0,
        });
        doing
    }

    /// The first wave that is not at a barrier, at the instruction with which it waits.
    pub(super) fn first(&self) -> Option<(&'w Resident, u64, Option<u32>)> {
        let Crowd {
            resident, polled, ..
        } = self.crowds.values().next()?;
        let read = polled.first();
        let pc = read.map_or(resident.wave.pc, |it| it.pc);
        Some((resident, pc, read.and_then(|it| it.lane)))
    }

    /// A sentence for each crowd.
    pub(super) fn sentences(&self) -> Vec<String> {
        let describe = |(&doing, crowd): (&Doing, &Crowd<'_>)| {
            let (wave, workgroup) = (crowd.resident.place, crowd.group.id);
            let site = |pc| report::site(workgroup, wave, pc, self.scene.target, self.scene.memory);
            let at = |what, pc| format!("{what} ({})", site(pc).code());
            let what = match doing {
                Doing::Polling { .. } => {
                    let reads = crowd.polled.iter();
                    let reads = reads.map(|read| self.reading(read, &site(read.pc), crowd.group));
                    format!("keeps reading {}", Vec::from_iter(reads).join(" and "))
                }
                Doing::Looping => at("is in an endless loop", crowd.resident.wave.pc),
                Doing::AtBarrier { pc } => at("waits at a barrier", pc),
                Doing::Running => at("runs", crowd.resident.wave.pc),
            };
            let others = match crowd.count - 1 {
                0 => String::new(),
                count => format!(", like {count} more,"),
            };
            format!("wave {wave} of workgroup {workgroup:?}{others} {what}")
        };
        let rest =
            (self.unexamined > 0).then(|| format!("{} waves are elsewhere", self.unexamined));
        self.crowds.iter().map(describe).chain(rest).collect()
    }

    fn reading(&self, read: &Read, site: &Site, group: &Workgroup) -> String {
        let Scene { memory, target, .. } = self.scene;
        let Access { address, bytes, .. } = read.access;
        let (value, place) = if read.is_in_lds {
            let place = format!("{address:#x} of LDS");
            (group.lds.peek(read.access), place)
        } else {
            let gpu = target.gpu;
            (
                peek(read.access, Port { memory, gpu }),
                whereabouts(address, memory),
            )
        };
        let value = value.map_or(String::new(), |it| format!("{it:#x} from "));
        let lane = (read.lane).map_or(String::new(), |lane| format!(", lane {lane}"));
        format!(
            "{value}the {bytes} bytes at {place} ({}{lane})",
            site.code()
        )
    }
}

/// What an access would read, if that fits in a number.
fn peek(Access { address, bytes, .. }: Access, port: Port<'_>) -> Option<u128> {
    let mut value = [0; 16];
    let span = port.reach(Operation::Load, address, bytes as usize).ok()?;
    span.read(value.get_mut(..bytes as usize)?, 8);
    Some(u128::from_le_bytes(value))
}

fn whereabouts(address: u64, memory: &Memory) -> String {
    match memory.nearest(address) {
        Some(nearest) => format!("{address:#x}, {}", nearest.relation(address)),
        None => format!("{address:#x}"),
    }
}

/// What a barrier packet that is not met waits for.
pub(super) fn of_barrier(barrier: &Barrier, port: Port<'_>) -> String {
    let signal = |handle: &SignalHandle| {
        let value = port
            .signal(*handle)
            .ok()
            .flatten()
            .and_then(|it| it.value().ok());
        let value = value.map_or("cannot be read".into(), |it| format!("holds {it}"));
        let place = whereabouts(handle.0, port.memory);
        format!("the signal at {place}, which {value},")
    };
    let list = |handles: &[SignalHandle], joint| {
        Vec::from_iter(handles.iter().filter(|it| !it.is_null()).map(signal)).join(joint)
    };
    match barrier {
        Barrier::All(handles) => format!("{} to be 0", list(handles, " and ")),
        Barrier::Any(handles) => format!("{} to be 0", list(handles, " or ")),
        Barrier::Value(packet, condition) => format!(
            "{} to be {condition:?} {} under the mask {:#x}",
            signal(&packet.signal),
            packet.value,
            packet.mask
        ),
    }
}
