//! The one way from a GPU to guest memory. It checks and counts every access.

use std::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

use super::{
    Addresses, ArgumentLoads, Attributes, Grain, Home, Lanes, Memory, Region, Selection, Span,
    Viewer,
};
use crate::wave::ROW_LANES;
use crate::{Access, Cause, Counters, GpuId, Operation};

const LINE_BYTES: u64 = 64;

/// Where an instruction last found its region. It is checked before use, so it cannot go stale.
#[derive(Clone, Debug, Default)]
pub(crate) struct Hint(Cell<u32>);

/// What one turn of a wave did with memory. It tells waiting from working.
#[derive(Clone, Copy, Default)]
pub(crate) struct Trace {
    /// Memory or the clock was read, so a wave that sleeps may be waiting for it to change.
    pub(crate) read: bool,
    /// Memory was read past the caches, as a flag is.
    pub(crate) watched: bool,
    /// Memory was written, so whoever waits may now go on.
    pub(crate) changed: bool,
}

/// What has crossed the bus.
#[derive(Default)]
pub(crate) struct Traffic {
    pub(crate) counters: Counters,
    pub(crate) trace: Trace,
    /// Those of the wave whose turn it is.
    pub(crate) arguments: ArgumentLoads,
    /// A store to fine-grained memory has not been followed by a fence.
    unfenced: bool,
}

/// One GPU's view of memory.
pub(crate) struct Bus<'m> {
    pub(crate) memory: &'m Memory,
    pub(crate) gpu: GpuId,
    pub(crate) host_atomics: bool,
    pub(crate) traffic: &'m mut Traffic,
    /// The wave's part in the memory model, if that is on.
    pub(crate) viewer: Option<&'m mut Viewer>,
}

impl Region {
    /// How many of its bytes lie from `address` on; none if it does not hold that.
    #[inline(always)]
    fn room(&self, address: u64) -> u64 {
        self.bytes.saturating_sub(address.wrapping_sub(self.start))
    }
}

impl Memory {
    #[inline(always)]
    pub(super) fn region(&self, address: u64, hint: &Hint) -> Option<&Region> {
        match self.regions.get(hint.0.get() as usize) {
            Some(region) if region.room(address) != 0 => Some(region),
            _ => self.search(address, hint),
        }
    }

    #[inline(never)]
    fn search(&self, address: u64, hint: &Hint) -> Option<&Region> {
        let place = self.place_below(address)?;
        hint.0.set(place as u32);
        self.regions.get(place).filter(|it| it.room(address) != 0)
    }

    /// The region that holds all of `access`, if `gpu` may touch it.
    #[inline(always)]
    fn admit(&self, gpu: GpuId, access: Access, hint: &Hint) -> Result<&Region, Cause> {
        match self.region(access.address, hint) {
            Some(it) if u64::from(access.bytes) <= it.room(access.address) => {
                match it.attributes.access.contains(gpu) {
                    true => Ok(it),
                    false => Err(Cause::NoAccess(access)),
                }
            }
            _ => Err(Cause::OutOfBounds(access)),
        }
    }

    /// Checks an access without counting it.
    pub(crate) fn reach(&self, gpu: GpuId, access: Access) -> Result<Span<'_>, Cause> {
        let region = self.admit(gpu, access, &Hint::default())?;
        // SAFETY: `admit` saw that the access lies inside the region.
        Ok(unsafe { region.span(access.address - region.start, access.bytes.into()) })
    }
}

impl<'m> Bus<'m> {
    /// How many bytes lie between `address` and the end of its region.
    #[inline]
    pub(crate) fn room(&self, address: u64, hint: &Hint) -> u64 {
        (self.memory.region(address, hint)).map_or(0, |region| region.room(address))
    }

    #[inline(always)]
    fn admit(&mut self, access: Access, hint: &Hint) -> Result<&'m Region, Cause> {
        let region = self.memory.admit(self.gpu, access, hint)?;
        self.note(access, region);
        Ok(region)
    }

    #[inline(always)]
    fn note(&mut self, access: Access, region: &Region) {
        match access.operation {
            Operation::Fetch => {
                region.fetched.set(true);
                self.memory.expose(access);
            }
            Operation::Load | Operation::Atomic => {
                self.traffic.trace.read = true;
                self.traffic.arguments.note(access);
            }
            Operation::Store => self.traffic.unfenced |= region.attributes.grain == Grain::Fine,
        }
    }

    /// The short way to memory for an access by a whole wave. It is closed while the memory model is
    /// on. It gives no cause, as merely making room for one is slow: whoever is turned away takes the
    /// general way.
    #[inline(always)]
    pub(crate) fn reach(&mut self, access: Access, hint: &Hint) -> Option<Span<'m>> {
        // This leaves the hint at the access's region.
        self.memory.region(access.address, hint)?;
        self.reach_as_hinted(access, 1, hint)
    }

    /// The same for `first` and the like accesses that follow it, `count` in all, if they lie where
    /// `hint` points. It calls nothing, which keeps its callers short.
    #[inline(always)]
    pub(crate) fn reach_as_hinted(
        &mut self,
        first: Access,
        count: u64,
        hint: &Hint,
    ) -> Option<Span<'m>> {
        let region = self.memory.regions.get(hint.0.get() as usize)?;
        let (bytes, offset) = (
            u64::from(first.bytes),
            first.address.wrapping_sub(region.start),
        );
        if offset.checked_add(count * bytes)? > region.bytes
            || self.viewer.is_some()
            || !region.attributes.access.holds_existing(self.gpu)
        {
            return None;
        }
        let all = Access::new(first.operation, first.address, (count * bytes) as usize);
        self.note(all, region);
        if region.attributes.home == Home::Host {
            for index in 0..count {
                self.count_host_lines(first, lines(first.address + index * bytes, first.bytes));
            }
        }
        // SAFETY: the region has room for all the accesses.
        Some(unsafe { region.span(offset, count * bytes) })
    }

    /// Checks and counts an access by a whole wave.
    pub(crate) fn admit_wave(&mut self, access: Access, hint: &Hint) -> Result<Span<'m>, Cause> {
        let region = self.admit(access, hint)?;
        if region.attributes.home == Home::Host && access.operation != Operation::Fetch {
            self.count_host_lines(access, lines(access.address, access.bytes));
        }
        // SAFETY: `admit` saw that the access lies inside the region.
        Ok(unsafe { region.span(access.address - region.start, access.bytes.into()) })
    }

    /// Checks and counts `access`, which is that of the first of `lanes`, and the like accesses of
    /// all lanes that lie in the same region. `crosses_links` says that PCIe carries the operation.
    #[inline(always)]
    pub(crate) fn select<'a>(
        &mut self,
        access: Access,
        addresses: &'a Addresses,
        lanes: Lanes,
        crosses_links: bool,
        hint: &Hint,
    ) -> Result<Selection<'a>, Cause>
    where
        'm: 'a,
    {
        let region = self.admit(access, hint)?;
        // SAFETY: it is the whole region.
        let range = unsafe { region.span(0, region.bytes) };
        let cells = Selection::new(range, region.start, addresses, lanes, access.bytes as usize);
        if region.holds_doorbell && access.operation == Operation::Store {
            self.traffic.counters.total.doorbells += u64::from(cells.lanes().0.count_ones());
        }
        if access.operation == Operation::Atomic {
            self.admit_atomics(access, region, cells.lanes(), crosses_links)?;
        } else if region.attributes.home == Home::Host {
            self.count_host_lines(
                access,
                scattered_lines(addresses, cells.lanes(), access.bytes),
            );
        }
        Ok(cells)
    }

    #[inline(always)]
    fn count_host_lines(&mut self, access: Access, lines: u64) {
        let total = &mut self.traffic.counters.total;
        total.host_transactions += lines;
        if access.operation == Operation::Load {
            total.host_loads += lines;
        }
    }

    fn admit_atomics(
        &mut self,
        access: Access,
        region: &Region,
        lanes: Lanes,
        crosses_links: bool,
    ) -> Result<(), Cause> {
        let Attributes { home, grain, .. } = region.attributes;
        if home == Home::Gpu(self.gpu) {
            return Ok(());
        }
        if home == Home::Host && !self.host_atomics {
            return Err(Cause::NoHostAtomics(access));
        }
        // A peer's coarse-grained memory is cached, so the atomic is done in our own L2.
        if !crosses_links && (home == Home::Host || grain == Grain::Fine) {
            return Err(Cause::RemoteAtomic(access));
        }
        let count = u64::from(lanes.0.count_ones());
        self.traffic.counters.total.system_atomics += count;
        if home == Home::Host {
            self.traffic.counters.total.host_transactions += count;
        }
        Ok(())
    }

    /// Waits until all but the last `left` stores are visible to every agent, before any later load
    /// is made.
    pub(crate) fn drain_stores(&mut self, left: u8) {
        if let Some(viewer) = &self.viewer {
            viewer.await_stores(left, self.memory);
            fence(SeqCst);
        } else if std::mem::take(&mut self.traffic.unfenced) {
            fence(SeqCst);
        }
    }
}

/// How many lines an access touches.
#[inline(always)]
fn lines(address: u64, bytes: u32) -> u64 {
    (address % LINE_BYTES + u64::from(bytes)).div_ceil(LINE_BYTES)
}

/// How many lines some lanes touch between them, in whatever order.
fn scattered_lines(addresses: &Addresses, lanes: Lanes, bytes: u32) -> u64 {
    let (mut sorted, mut len) = ([0; ROW_LANES], 0);
    for lane in lanes {
        sorted[len] = addresses[lane];
        len += 1;
    }
    sorted[..len].sort_unstable();
    let (mut count, mut next_line) = (0, 0);
    for address in &sorted[..len] {
        let end = (address + u64::from(bytes)).div_ceil(LINE_BYTES);
        count += end - next_line.max(address / LINE_BYTES);
        next_line = end;
    }
    count
}
