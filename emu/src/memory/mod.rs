//! The guest address space, which all GPUs of a machine share.

mod allocation;
mod argument_loads;
mod bus;
mod lanes;
mod model;
mod span;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ops::Range;
use std::ptr::NonNull;

pub use allocation::Allocation;
pub(crate) use allocation::Backing;
pub(crate) use argument_loads::ArgumentLoads;
pub(crate) use bus::{Bus, Hint, Trace, Traffic};
pub(crate) use lanes::{Addresses, Cells, Lanes, Selection};
pub(crate) use model::{Cache, Group, HostPause, Kernel, Manner, Suspect, TurnEnd, Viewer};
pub use model::{Missing, StaleRead, Writer};
pub(crate) use span::Span;

use crate::{CodeObjectFinder, DebugInfo, Error, GpuId, GpuSet, Nearest, SourceLine};

/// Guest addresses end here, below the LDS and scratch apertures.
const ADDRESS_LIMIT: u64 = 1 << 48;
/// How many unmapped regions are remembered, to report a use after free.
const FREED_HISTORY: usize = crate::limits::QUARANTINED_ALLOCATIONS;

/// Whose memory something is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// System memory.
    Host,
    /// That GPU's own memory.
    Gpu(GpuId),
}

/// When agents see each other's writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grain {
    /// While kernels run. Signals, rings and all else that synchronises must be fine-grained.
    Fine,
    /// Between packets.
    Coarse,
}

/// What a range of memory is, and who may use it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attributes {
    /// Whose memory it is.
    pub home: Home,
    /// How coherent it is.
    pub grain: Grain,
    /// The GPUs that may touch it.
    pub access: GpuSet,
    /// Its name in fault reports.
    pub label: String,
}

impl Attributes {
    /// Fine-grained host memory, open to every GPU.
    pub fn shared(label: impl Into<String>) -> Self {
        Self {
            home: Home::Host,
            grain: Grain::Fine,
            access: GpuSet::ALL,
            label: label.into(),
        }
    }

    /// Coarse-grained memory of `gpu`, open to it alone.
    pub fn private(gpu: GpuId, label: impl Into<String>) -> Self {
        Self {
            home: Home::Gpu(gpu),
            grain: Grain::Coarse,
            access: GpuSet::only(gpu),
            label: label.into(),
        }
    }
}

struct Region {
    start: u64,
    bytes: u64,
    host: NonNull<u8>,
    attributes: Attributes,
    /// Instructions were decoded from it.
    fetched: Cell<bool>,
    holds_doorbell: bool,
    /// Of the code object whose image it is.
    debug_info: Option<Box<DebugInfo>>,
}

// SAFETY: whoever mapped `host` promised that any thread may use it until it is unmapped.
unsafe impl Send for Region {}

impl Region {
    /// # Safety
    /// The bytes must lie inside the region.
    #[inline(always)]
    unsafe fn span(&self, offset: u64, bytes: u64) -> Span<'_> {
        let grain = self.attributes.grain;
        // SAFETY: the region is mapped for as long as it can be borrowed.
        unsafe {
            Span::new(
                self.host.as_ptr().add(offset as usize),
                bytes as usize,
                grain,
            )
        }
    }

    fn describe(&self, freed: bool) -> Nearest {
        Nearest {
            label: self.attributes.label.clone(),
            address: self.start,
            bytes: self.bytes,
            freed,
        }
    }
}

#[derive(Default)]
pub(crate) struct Memory {
    /// Sorted by `start`, and disjoint.
    regions: Vec<Region>,
    freed: VecDeque<Nearest>,
    /// Changes whenever decoded instructions may no longer match memory.
    code_epoch: Cell<u64>,
    model: Option<Box<RefCell<model::Model>>>,
    pub(crate) find_code_object: Option<CodeObjectFinder>,
}

impl Memory {
    /// # Safety
    /// As for [`Machine::map`](crate::Machine::map).
    pub(crate) unsafe fn map(
        &mut self,
        address: u64,
        host: NonNull<[u8]>,
        attributes: Attributes,
    ) -> Result<(), Error> {
        let refuse = |reason| Error::BadMapping {
            address,
            bytes: host.len(),
            reason,
        };
        let bytes = host.len() as u64;
        // An empty region still takes its address, so that it can be found again.
        let end = address.saturating_add(bytes.max(1));
        if address == 0 || end > ADDRESS_LIMIT {
            return Err(refuse("guest addresses run from 1 to 2^48"));
        }
        if address % 8 != host.addr().get() as u64 % 8 {
            return Err(refuse(
                "the guest and host addresses must be equal modulo 8",
            ));
        }
        let place = self.regions.partition_point(|region| region.start < end);
        let before = self.regions[..place].last();
        if before.is_some_and(|region| region.start + region.bytes.max(1) > address) {
            return Err(refuse("the range overlaps another mapping"));
        }
        let region = Region {
            start: address,
            bytes,
            host: host.cast(),
            attributes,
            fetched: Cell::new(false),
            holds_doorbell: false,
            debug_info: None,
        };
        self.regions.insert(place, region);
        Ok(())
    }

    /// Returns the addresses that the mapping covered.
    pub(crate) fn unmap(&mut self, address: u64) -> Result<Range<u64>, Error> {
        let place = self.place_to_change(address)?;
        self.forget(&self.regions[place]);
        let region = self.regions.remove(place);
        self.freed.truncate(FREED_HISTORY - 1);
        self.freed.push_front(region.describe(true));
        Ok(address..address + region.bytes)
    }

    pub(crate) fn set_access(&mut self, address: u64, access: GpuSet) -> Result<(), Error> {
        let place = self.place_to_change(address)?;
        self.regions[place].attributes.access = access;
        Ok(())
    }

    /// From now on, stores to what is mapped at this host address count as rings.
    pub(crate) fn note_doorbell(&mut self, word: NonNull<u8>) {
        for region in &mut self.regions {
            let offset = word.addr().get().wrapping_sub(region.host.addr().get());
            region.holds_doorbell |= (offset as u64) < region.bytes;
        }
    }

    /// Says where the code in the mapping that starts at `address` came from.
    pub(crate) fn set_debug_info(&mut self, address: u64, info: DebugInfo) -> Result<(), Error> {
        let place = self.place_to_change(address)?;
        self.regions[place].debug_info = Some(Box::new(info));
        Ok(())
    }

    /// The line of the instruction at `pc` and the calls that inlined it, if they are known.
    #[cold]
    pub(crate) fn source(&self, pc: u64) -> Vec<SourceLine> {
        let find = |place: usize| {
            let region = &self.regions[place];
            let offset = Some(pc - region.start).filter(|&it| it < region.bytes)?;
            region.debug_info.as_ref()?.lines(&[offset]).pop()
        };
        let found = self.place_below(pc).and_then(find);
        let found = found.or_else(|| self.foreign_source(pc));
        let mut lines = found.unwrap_or_default();
        // The functions that a macro writes all have the macro's place.
        lines.dedup();
        lines
    }

    fn foreign_source(&self, pc: u64) -> Option<Vec<SourceLine>> {
        const ELF_HEADER_BYTES: usize = 64;
        let (base, object) = self.find_code_object.as_ref()?(pc)?;
        // Another file may have taken its place since it was loaded.
        let region = &self.regions[self.place_below(base)?];
        let (offset, mut header) = (base - region.start, [0; ELF_HEADER_BYTES]);
        if offset.checked_add(header.len() as u64)? > region.bytes {
            return None;
        }
        // SAFETY: those bytes lie inside the region.
        unsafe { region.span(offset, header.len() as u64) }.read(&mut header, 1);
        let info = DebugInfo::read(&object).filter(|_| object.starts_with(&header))?;
        info.lines(&[pc.checked_sub(base)?]).pop()
    }

    fn place_to_change(&self, address: u64) -> Result<usize, Error> {
        let place = (self.regions)
            .binary_search_by_key(&address, |region| region.start)
            .map_err(|_| Error::NotMapped(address))?;
        if self.regions[place].fetched.take() {
            self.invalidate_code();
        }
        Ok(place)
    }

    pub(crate) fn invalidate_code(&self) {
        self.code_epoch.set(self.code_epoch.get() + 1);
    }

    pub(crate) fn code_epoch(&self) -> u64 {
        self.code_epoch.get()
    }

    /// The place of the last region that starts at or below `address`.
    fn place_below(&self, address: u64) -> Option<usize> {
        let above = self
            .regions
            .partition_point(|region| region.start <= address);
        above.checked_sub(1)
    }

    /// The live or freed region that holds `address`, else the live one closest to it.
    pub(crate) fn nearest(&self, address: u64) -> Option<Nearest> {
        /// Beyond this, naming a region would only mislead.
        const HORIZON: u64 = 1 << 30;
        let distance = |region: &Nearest| match address.checked_sub(region.address) {
            Some(offset) => offset.saturating_add(1).saturating_sub(region.bytes),
            None => region.address - address,
        };
        let live = self.regions.iter().map(|region| region.describe(false));
        let freed = self.freed.iter().filter(|region| distance(region) == 0);
        live.chain(freed.cloned())
            .min_by_key(distance)
            .filter(|region| distance(region) < HORIZON)
    }
}
