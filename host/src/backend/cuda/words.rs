//! Words of host memory that a GPU writes once, and the host reads without asking the driver.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::checked::Context;
use super::owned::{Allocation, Side};
use super::sys;
use crate::Result;
use crate::util::lock;

const WORDS_PER_PAGE: usize = 512;

/// Their memory is never freed, since freeing waits for running kernels.
pub(super) struct Words {
    context: Context,
    spare: Mutex<Vec<&'static AtomicU64>>,
}

/// One of them, at first 0. It must outlast the work that writes it.
pub(super) struct Word {
    words: &'static Words,
    value: &'static AtomicU64,
}

impl Words {
    pub(super) fn new(context: Context) -> Self {
        let spare = Mutex::default();
        Self { context, spare }
    }

    pub(super) fn take(&'static self) -> Result<Word> {
        let mut spare = lock(&self.spare);
        loop {
            if let Some(value) = spare.pop() {
                let word = Word { words: self, value };
                word.clear();
                return Ok(word);
            }
            let bytes = WORDS_PER_PAGE * size_of::<u64>();
            let page = Allocation::new(self.context, Side::Host, bytes)?;
            let start = Box::leak(Box::new(page)).start.0 as *mut u64;
            // SAFETY: the page is this large and never freed, and both sides use it atomically.
            let word = |at| unsafe { AtomicU64::from_ptr(start.add(at)) };
            spare.extend((0..WORDS_PER_PAGE).map(word));
        }
    }
}

impl Word {
    pub(super) fn address(&self) -> sys::Pointer {
        sys::Pointer(self.value.as_ptr() as u64)
    }

    /// Acquires, at system scope.
    pub(super) fn load(&self) -> u64 {
        self.value.load(Acquire)
    }

    /// No work that writes it may be pending.
    pub(super) fn clear(&self) {
        // Relaxed: handing the driver the work that writes it releases this.
        self.value.store(0, Relaxed);
    }
}

impl Drop for Word {
    fn drop(&mut self) {
        lock(&self.words.spare).push(self.value);
    }
}
