//! The lines that the model remembers. Forgetting one is always right, as evicting it from a cache
//! is; it only hides the races on it.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::flight::StoreId;
use super::line::{LINE_BYTES, Line, LineId, Place};
use super::{Model, Time};
use crate::GpuId;

/// 4 MiB, a little less than the L2 of a gfx1100.
const MAX_LINES: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Lines {
    table: FxHashMap<LineId, Box<Line>>,
    /// Oldest first. Some may have gone already.
    arrivals: VecDeque<LineId>,
    dirty: BTreeSet<(GpuId, LineId)>,
}

impl Lines {
    pub(super) fn get(&self, id: LineId) -> Option<&Line> {
        self.table.get(&id).map(Box::as_ref)
    }

    /// The stores on their way to a line, oldest first.
    pub(super) fn in_flight(&self, id: LineId) -> &[StoreId] {
        self.get(id).map_or(&[], |line| &line.in_flight)
    }

    /// Looks at memory again, if the line is still there.
    pub(super) fn refresh(&mut self, id: LineId, now: Time) {
        if let Some(line) = self.table.get_mut(&id) {
            line.refresh(now);
        }
    }

    /// A line that is known to be there.
    pub(super) fn present(&mut self, id: LineId) -> &mut Line {
        (self.table.get_mut(&id)).expect("a line stays while it is in use")
    }

    /// Lets `gpu` write a line that is there. Only one GPU's L2 can have it dirty.
    pub(super) fn change<T>(
        &mut self,
        id: LineId,
        gpu: GpuId,
        now: Time,
        write: impl FnOnce(&mut Line) -> T,
    ) -> T {
        let line = (self.table.get_mut(&id)).expect("a line stays while it is in use");
        if let Some((other, _)) = line.dirty.filter(|&(owner, _)| owner != gpu) {
            line.write_back(now);
            self.dirty.remove(&(other, id));
        }
        let was_clean = line.dirty.is_none();
        let result = write(line);
        if was_clean && line.dirty.is_some() {
            self.dirty.insert((gpu, id));
        }
        result
    }

    pub(super) fn write_back(&mut self, gpu: GpuId, now: Time) {
        let its_own = (gpu, LineId(0))..=(gpu, LineId(usize::MAX));
        for (_, id) in self.dirty.extract_if(its_own, |_| true) {
            if let Some(line) = self.table.get_mut(&id) {
                line.write_back(now);
            }
        }
    }

    /// Those that hold any of these host addresses, in order.
    pub(super) fn within(&self, range: Range<usize>) -> Vec<LineId> {
        let ids = range.start / LINE_BYTES..range.end.div_ceil(LINE_BYTES);
        if ids.len() <= self.table.len() {
            return Vec::from_iter(ids.map(LineId).filter(|id| self.table.contains_key(id)));
        }
        let mut found = Vec::from_iter(self.table.keys().copied().filter(|id| ids.contains(&id.0)));
        found.sort_unstable();
        found
    }
}

impl Model {
    /// Brings the line at `place` up to date, or in.
    pub(super) fn touch(&mut self, place: Place) {
        let id = place.id();
        match self.lines.table.get_mut(&id) {
            Some(line) if line.place == place => return line.refresh(self.now),
            // Another mapping shares the line.
            Some(_) => self.evict(id),
            None => {}
        }
        if self.lines.arrivals.len() == MAX_LINES
            && let Some(oldest) = self.lines.arrivals.pop_front()
        {
            self.evict(oldest);
        }
        self.lines.arrivals.push_back(id);
        (self.lines.table).insert(id, Box::new(Line::new(place, self.now)));
    }

    pub(super) fn evict(&mut self, id: LineId) {
        while let Some(&store) = self.lines.in_flight(id).first() {
            self.land(store);
        }
        if let Some(mut line) = self.lines.table.remove(&id)
            && let Some((gpu, _)) = line.dirty
        {
            line.write_back(self.now);
            self.lines.dirty.remove(&(gpu, id));
        }
    }
}
