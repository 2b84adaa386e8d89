//! The buffers and signals that a runtime has handed out, against which addresses in packets are
//! checked before the host touches them.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, Weak};

use aqlrt_abi::{Address, SignalHandle};

use crate::backend::aql::Signal;
use crate::memory::Memory;
use crate::util::lock;

#[derive(Default)]
pub(crate) struct Registry {
    memory: Mutex<BTreeMap<Address, Weak<Memory>>>,
    signals: Mutex<HashMap<SignalHandle, Weak<dyn Signal>>>,
}

impl Registry {
    pub(crate) fn add_memory(&self, memory: &Arc<Memory>) {
        lock(&self.memory).insert(memory.block.address(), Arc::downgrade(memory));
    }

    pub(crate) fn remove_memory(&self, memory: &Memory) {
        let (mut all, start) = (lock(&self.memory), memory.block.address());
        // Borrowed memory may be another buffer's by now.
        if (all.get(&start)).is_some_and(|entry| std::ptr::eq(entry.as_ptr(), memory)) {
            all.remove(&start);
        }
    }

    /// Whether a buffer holds any of the `len` bytes at `address`.
    #[cfg(feature = "hip")]
    pub(crate) fn overlaps(&self, address: Address, len: usize) -> bool {
        let range = address..address.offset(len as u64);
        self.memory(address, 1).is_some() || lock(&self.memory).range(range).next().is_some()
    }

    /// Where each buffer lies.
    #[cfg(feature = "capture")]
    pub(crate) fn ranges(&self) -> Vec<std::ops::Range<Address>> {
        // Unlocked first, since dropping a buffer's last owner takes the lock.
        let all = lock(&self.memory).clone();
        let range = |(start, memory): (Address, Weak<Memory>)| {
            Some(start..start.offset(memory.upgrade()?.bytes as u64))
        };
        all.into_iter().filter_map(range).collect()
    }

    /// The buffer that holds all of the `len` bytes at `address`, and their offset in it.
    pub(crate) fn memory(&self, address: Address, len: usize) -> Option<(Arc<Memory>, usize)> {
        let memory = lock(&self.memory)
            .range(..=address)
            .next_back()?
            .1
            .upgrade()?;
        let offset = usize::try_from(address.0 - memory.block.address().0).ok()?;
        (offset.checked_add(len)? <= memory.bytes).then_some((memory, offset))
    }

    pub(crate) fn add_signal(&self, signal: &Arc<dyn Signal>) {
        let mut signals = lock(&self.signals);
        if signals.len() == signals.capacity() {
            signals.retain(|_, signal| signal.strong_count() > 0);
            // Room to spare, so that the next sweep is far off.
            let live = signals.len();
            signals.reserve(live);
        }
        signals.insert(signal.handle(), Arc::downgrade(signal));
    }

    pub(crate) fn signal(&self, handle: SignalHandle) -> Option<Arc<dyn Signal>> {
        lock(&self.signals).get(&handle)?.upgrade()
    }
}
