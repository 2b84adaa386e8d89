//! Gathering the zones that kernels record. `aqlrt_abi::wire` describes the log.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use aqlrt_abi::wire::{MarkerId, TreeId, ZONE_SLOTS, ZoneLog, ZoneRecord};
use bytemuck::Zeroable;

use super::timeline::{Detail, Slice, Track};
use crate::Result;
use crate::backend::{Block, GpuId, HostBlock, Place, Platform};
use crate::util::warn;

type Slot = [AtomicU64; ZoneRecord::WORDS];

pub(super) struct Zones {
    /// Made when a GPU first loads a module that has zones.
    logs: HashMap<GpuId, Log>,
    names: HashMap<MarkerId, Arc<str>>,
    platform: Arc<dyn Platform>,
}

struct Log {
    tickets: Box<dyn Block>,
    slots: HostBlock<Slot>,
    reader: Reader,
}

struct Reader {
    /// The number of the last record that was taken from each slot.
    taken: Vec<u64>,
    count: u64,
    highest: u64,
}

impl Reader {
    fn new(slots: usize) -> Self {
        Self {
            taken: vec![0; slots],
            count: 0,
            highest: 0,
        }
    }

    /// The whole records that it has not given before.
    fn take(&mut self, slots: &[Slot]) -> Vec<ZoneRecord> {
        let mut records = Vec::new();
        // Relaxed, system scope: the seal tells whether the words belong together.
        for (slot, taken) in slots.iter().zip(&mut self.taken) {
            if slot[0].load(Relaxed) == *taken {
                continue;
            }
            let words = slot.each_ref().map(|word| word.load(Relaxed));
            let record: ZoneRecord = bytemuck::cast(words);
            if record.sealed() == words {
                *taken = record.number;
                self.highest = self.highest.max(record.number);
                records.push(record);
            }
        }
        self.count += records.len() as u64;
        records
    }

    /// How many were overwritten first, or are still being written.
    fn missed(&self) -> u64 {
        self.highest.saturating_sub(self.count)
    }
}

impl Zones {
    pub(super) fn new(platform: &Arc<dyn Platform>) -> Self {
        Self {
            logs: HashMap::new(),
            names: HashMap::new(),
            platform: Arc::clone(platform),
        }
    }

    pub(super) fn log_for<'n>(
        &mut self,
        gpu: GpuId,
        names: impl Iterator<Item = &'n (MarkerId, String)>,
    ) -> Result<ZoneLog> {
        let mut names = names
            .map(|(id, name)| (*id, name.as_str().into()))
            .peekable();
        if names.peek().is_none() {
            return Ok(ZoneLog::zeroed());
        }
        self.names.extend(names);
        if !self.logs.contains_key(&gpu) {
            let (platform, label) = (&*self.platform, "log of zones");
            let log = Log {
                tickets: platform.private_zeros(gpu, size_of::<u64>(), label)?,
                slots: HostBlock::new(platform, ZONE_SLOTS, Place::shared(platform, gpu), label)?,
                reader: Reader::new(ZONE_SLOTS),
            };
            self.logs.insert(gpu, log);
        }
        Ok(ZoneLog {
            tickets: self.logs[&gpu].tickets.address(),
            records: self.logs[&gpu].slots.address(0),
        })
    }

    /// The zones that have ended since the last call.
    pub(super) fn gather(&mut self) -> Vec<Slice> {
        let mut slices = Vec::new();
        for (&gpu, log) in &mut self.logs {
            // SAFETY: the block is live and this long, and all agents treat its words as atomics.
            let slots = unsafe { std::slice::from_raw_parts(log.slots.pointer(0), ZONE_SLOTS) };
            let records = log.reader.take(slots);
            let Some(instant) = clock(&*self.platform, gpu, &records) else {
                continue;
            };
            let mut gathered = Vec::from_iter(records.iter().filter_map(|record| {
                let name = self.names.get(&MarkerId(record.name))?;
                Some(Slice {
                    gpu,
                    track: Track::Zone(Arc::clone(name)),
                    category: "zone",
                    name: Arc::clone(name),
                    span: instant(record.start)..instant(record.end),
                    tree: record.tree,
                    detail: Detail::Workgroup(record.workgroup),
                })
            }));
            // They may be written in several parts, and need fewest lanes in this order.
            gathered.sort_by_key(|slice| slice.span.start);
            slices.append(&mut gathered);
        }
        slices
    }

    /// Tells the user of the zones that were never gathered, and gives a mark for each GPU with some.
    pub(super) fn losses(&self) -> Vec<Slice> {
        let missed = self
            .logs
            .iter()
            .map(|(gpu, log)| (*gpu, log.reader.missed()));
        let mark = |(gpu, count)| {
            warn(format_args!(
                "the trace lacks {count} zones of {gpu}, which came faster than they could be \
                 written; mark fewer, say only in the first workgroups"
            ));
            Slice {
                gpu,
                track: Track::Losses,
                category: "loss",
                name: format!("{count} zones were lost").into(),
                span: Instant::now()..Instant::now(),
                tree: TreeId::NONE,
                detail: Detail::Count("zones", count),
            }
        };
        missed.filter(|(_, count)| *count > 0).map(mark).collect()
    }
}

/// Converts the readings in `records` along one line, which keeps their order and asks the platform
/// only twice.
fn clock(
    platform: &dyn Platform,
    gpu: GpuId,
    records: &[ZoneRecord],
) -> Option<impl Fn(u64) -> Instant + use<>> {
    let readings = records.iter().flat_map(|record| [record.start, record.end]);
    let (first, last) = (readings.clone().min()?, readings.max()?);
    let origin = platform.instant(gpu, first).ok()?;
    let length = (platform.instant(gpu, last).ok()?).saturating_duration_since(origin);
    let ticks = (last - first).max(1) as f64;
    Some(move |reading: u64| origin + length.mul_f64((reading - first) as f64 / ticks))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn store(slots: &[Slot], number: u64, words: usize) {
        let record = ZoneRecord {
            number,
            start: 10 * number,
            ..Zeroable::zeroed()
        };
        let slot = &slots[(number - 1) as usize % slots.len()];
        let pairs = slot.iter().zip(record.sealed()).take(words);
        pairs.for_each(|(word, value)| word.store(value, Relaxed));
    }

    #[test]
    fn a_record_is_taken_once_and_only_whole_and_overwritten_ones_are_counted() {
        let (slots, mut reader) = (<[Slot; 4]>::default(), Reader::new(4));
        let mut take = || Vec::from_iter(reader.take(&slots).iter().map(|it| it.number));
        store(&slots, 1, 3);
        store(&slots, 2, ZoneRecord::WORDS);
        assert_eq!(take(), [2]);
        store(&slots, 1, ZoneRecord::WORDS);
        assert_eq!(take(), [1]);
        assert!(take().is_empty());
        (3..=9).for_each(|number| store(&slots, number, ZoneRecord::WORDS));
        assert_eq!(take(), [9, 6, 7, 8]);
        assert_eq!(reader.missed(), 3);
    }
}
