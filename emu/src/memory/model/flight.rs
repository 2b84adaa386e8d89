//! Stores, and atomics that return nothing, between their instruction and their landing.
//!
//! They land as late as lets correct programs get on: flags soon, and data not before it must.

use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;

use super::line::{Bytes, LineId, Mask, Place};
use super::{Author, KernelId, Model, Outlook, Unit};
use crate::GpuId;
use crate::memory::Grain;

/// A store that nothing else has landed lands after this many rounds,
const LONGEST_FLIGHT: u64 = 256;
/// or when this many later ones have been made,
const MAX_STORES: usize = 1 << 13;
/// or this many to its line.
const MAX_STORES_TO_LINE: usize = 32;
/// Once in this many times, a wave that waits lands any of its stores rather than the newest.
const ODDS_OF_ANY: u32 = 16;

pub(super) type Change = Box<dyn Fn(u64) -> u64 + Send>;

pub(super) enum Effect {
    Bytes(Bytes),
    Atomics(Vec<(Mask, Change)>),
}

/// What one instruction does to one line.
pub(super) struct Store {
    pub(super) place: Place,
    pub(super) mask: Mask,
    pub(super) effect: Effect,
    pub(super) author: Author,
    /// How many instructions its wave had counted in `vscnt`, this one included.
    pub(super) instruction: u64,
}

/// Those of a unit sort together, oldest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct StoreId {
    unit: Unit,
    serial: u64,
}

#[derive(Default)]
pub(super) struct Flight {
    stores: BTreeMap<StoreId, Store>,
    /// With their rounds, oldest first. Some have landed.
    departures: VecDeque<(u64, StoreId)>,
    /// To land at the end of this round.
    hastened: Vec<StoreId>,
    serial: u64,
    round: u64,
    is_reordered: bool,
}

fn between(first: Unit, last: Unit) -> RangeInclusive<StoreId> {
    let id = |unit, serial| StoreId { unit, serial };
    id(first, 0)..=id(last, u64::MAX)
}

fn of_kernel(kernel: KernelId) -> RangeInclusive<StoreId> {
    let unit = |id, wave| Unit {
        kernel,
        workgroup: [id; 3],
        wave,
    };
    between(unit(0, None), unit(u32::MAX, Some(u8::MAX)))
}

impl Model {
    /// Sends a store on its way. Its line must be there.
    pub(super) fn send(&mut self, store: Store) -> StoreId {
        let flight = &mut self.flight;
        flight.serial += 1;
        let id = StoreId {
            unit: store.author.unit,
            serial: flight.serial,
        };
        let to_line = &mut self.lines.present(store.place.id()).in_flight;
        to_line.push(id);
        let crowded_out = (to_line.len() > MAX_STORES_TO_LINE).then(|| to_line[0]);
        flight.stores.insert(id, store);
        flight.departures.push_back((flight.round, id));
        let too_many = flight.departures.len() > MAX_STORES;
        let oldest = flight.departures.pop_front_if(|_| too_many);
        for id in crowded_out.into_iter().chain(oldest.map(|(_, id)| id)) {
            self.land(id);
        }
        id
    }

    /// Lands a store, unless it has landed, after those of its unit that it would overtake.
    pub(super) fn land(&mut self, id: StoreId) {
        let Some(store) = self.flight.stores.remove(&id) else {
            return;
        };
        let line = store.place.id();
        self.lines.present(line).in_flight.retain(|&it| it != id);
        self.land_on_line(line, id.unit, |earlier, it| {
            earlier < id && it.mask & store.mask != 0
        });
        let (author, now) = (store.author, self.now);
        self.lines.change(line, author.gpu, now, |line| {
            line.refresh(now);
            match &store.effect {
                Effect::Bytes(bytes) => line.store(bytes, store.mask, author, now),
                Effect::Atomics(atomics) => {
                    for (mask, change) in atomics {
                        line.update(*mask, change, author, now);
                    }
                }
            }
        });
    }

    /// The stores in flight to a line, oldest first.
    pub(super) fn stores_to(&self, line: LineId) -> impl Iterator<Item = (StoreId, &Store)> {
        let ids = self.lines.in_flight(line);
        ids.iter().map(|id| (*id, &self.flight.stores[id]))
    }

    /// Those of one unit. A busy line has many others, which are not worth looking up.
    pub(super) fn own_stores_to(
        &self,
        line: LineId,
        unit: Unit,
    ) -> impl Iterator<Item = (StoreId, &Store)> {
        let ids = self.lines.in_flight(line);
        let own = ids.iter().filter(move |id| id.unit == unit);
        own.map(|id| (*id, &self.flight.stores[id]))
    }

    pub(super) fn land_on_line(
        &mut self,
        line: LineId,
        unit: Unit,
        is_due: impl Fn(StoreId, &Store) -> bool,
    ) {
        let due = self
            .own_stores_to(line, unit)
            .filter(|(id, it)| is_due(*id, it));
        for id in Vec::from_iter(due.map(|(id, _)| id)) {
            self.land(id);
        }
    }

    fn land_range(&mut self, range: RangeInclusive<StoreId>, is_due: impl Fn(&Store) -> bool) {
        let due = self.flight.stores.range(range).filter(|(_, it)| is_due(it));
        for id in Vec::from_iter(due.map(|(id, _)| *id)) {
            self.land(id);
        }
    }

    /// Lands the stores of `unit` up to those of this instruction.
    pub(super) fn land_unit(&mut self, unit: Unit, instruction: u64) {
        self.land_range(between(unit, unit), |it| it.instruction <= instruction);
    }

    pub(super) fn land_kernel(&mut self, kernel: KernelId) {
        self.land_range(of_kernel(kernel), |_| true);
    }

    pub(super) fn land_gpu(&mut self, gpu: GpuId) {
        let all = *of_kernel(KernelId(0)).start()..=*of_kernel(KernelId(u64::MAX)).end();
        self.land_range(all, |it| it.author.gpu == gpu);
    }

    pub(crate) fn has_in_flight(&self, kernel: KernelId) -> bool {
        self.flight.stores.range(of_kernel(kernel)).next().is_some()
    }

    /// Someone looks at these bytes past the caches. That look misses what others have in flight, and
    /// one in the next round sees it: so whoever polls gets on, and whoever reads once is misled.
    pub(super) fn hasten(&mut self, line: LineId, mask: Mask, looker: Option<Unit>) {
        let Flight {
            stores, hastened, ..
        } = &mut self.flight;
        let ids = self.lines.in_flight(line);
        let is_wanted = |id: &&StoreId| Some(id.unit) != looker && stores[id].mask & mask != 0;
        hastened.extend(ids.iter().filter(is_wanted));
    }

    /// The host's looks cannot be seen, so a wave that may be waiting for it lands one instruction's
    /// stores to fine-grained memory. The newest is the likeliest to be a flag.
    pub(super) fn show_host(&mut self, unit: Unit) {
        let visible = || {
            let stores = self.flight.stores.range(between(unit, unit));
            stores.filter(|(_, it)| it.place.grain == Grain::Fine)
        };
        let count = visible().count() as u32;
        if count == 0 {
            return;
        }
        let place = match self.random.below(ODDS_OF_ANY) {
            0 => self.random.below(count),
            _ => count - 1,
        };
        let name = |store: &Store| (store.author.pc, store.instruction);
        let chosen = visible().nth(place as usize).map(|(_, it)| name(it));
        let overtakes = visible().next().map(|(_, it)| name(it)) != chosen;
        self.flight.is_reordered |= overtakes;
        self.land_range(between(unit, unit), |it| Some(name(it)) == chosen);
    }

    pub(super) fn end_round(&mut self) -> Outlook {
        let is_busy = !self.flight.stores.is_empty();
        for id in std::mem::take(&mut self.flight.hastened) {
            self.land(id);
        }
        self.flight.round += 1;
        let now = self.flight.round;
        let is_due = |(round, _): &mut (u64, StoreId)| now - *round > LONGEST_FLIGHT;
        while let Some((_, id)) = self.flight.departures.pop_front_if(is_due) {
            self.land(id);
        }
        Outlook {
            is_busy,
            is_reordered: std::mem::take(&mut self.flight.is_reordered),
        }
    }
}
