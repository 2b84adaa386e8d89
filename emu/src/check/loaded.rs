//! What a load has put in one register, and the races that count only if that is used.
//!
//! The wave's registers and the words of LDS share it. Only the scheduler's thread does, so its
//! atomics order nothing.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::races::Accusation;
use crate::memory::Suspect;
use crate::wave::ROW_LANES;

/// A race of a load.
pub(crate) enum Charge {
    Lds(Accusation),
    Memory(Suspect),
}

/// The register that a load writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Destination {
    Scalar(usize),
    Vector { register: usize, bank: usize },
}

impl Destination {
    /// The one that takes a later word of the load.
    pub(crate) fn plus(self, words: usize) -> Self {
        match self {
            Self::Scalar(code) => Self::Scalar(code + words),
            Self::Vector { register, bank } => Self::Vector {
                register: register + words,
                bank,
            },
        }
    }
}

/// One register of one load, for the 32 lanes of a bank. A scalar load counts as lane 0.
pub(crate) struct Loaded {
    pub(super) destination: Destination,
    /// The lanes that were loaded.
    lanes: AtomicU32,
    used: Arc<AtomicU32>,
    /// With the lanes that each is against.
    charges: Mutex<Vec<(u32, Charge)>>,
}

impl Loaded {
    /// Adds `lane` to the entry for `destination` among those of one instruction.
    pub(crate) fn enter(
        all: &mut Vec<Arc<Self>>,
        destination: Destination,
        lane: usize,
    ) -> &Arc<Self> {
        let known = all.iter().rposition(|it| it.destination == destination);
        let place = known.unwrap_or_else(|| {
            all.push(Arc::new(Self {
                destination,
                lanes: AtomicU32::new(0),
                used: Arc::default(),
                charges: Mutex::default(),
            }));
            all.len() - 1
        });
        let lanes = all[place].lanes() | 1 << lane;
        all[place].lanes.store(lanes, Relaxed);
        &all[place]
    }

    pub(super) fn lanes(&self) -> u32 {
        self.lanes.load(Relaxed)
    }

    pub(super) fn used(&self) -> u32 {
        self.used.load(Relaxed)
    }

    fn charges(&self) -> MutexGuard<'_, Vec<(u32, Charge)>> {
        self.charges.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// None of `lanes` may have been used yet.
    pub(crate) fn charge(&self, lanes: u32, charge: Charge) {
        self.charges().push((lanes, charge));
    }

    pub(super) fn is_charged(&self) -> bool {
        !self.charges().is_empty()
    }

    /// The values of `lanes` matter. Their charges go to `due`, each with a lane of the wave.
    pub(super) fn spend(&self, lanes: u32, due: &mut Vec<(u32, Charge)>) {
        if lanes & !self.used() == 0 {
            return;
        }
        self.used.store(self.used() | lanes, Relaxed);
        let first = match self.destination {
            Destination::Scalar(_) => 0,
            Destination::Vector { bank, .. } => (bank * ROW_LANES) as u32,
        };
        let mut charges = self.charges();
        let spent = charges.extract_if(.., |(against, _)| *against & lanes != 0);
        due.extend(spent.map(|(against, it)| (first + (against & lanes).trailing_zeros(), it)));
    }

    pub(super) fn watch(self: &Arc<Self>) -> Watch {
        Watch {
            loaded: Arc::downgrade(self),
            used: Arc::clone(&self.used),
        }
    }
}

/// Tells what became of a loaded value, even once no register holds it.
#[derive(Clone)]
pub(super) struct Watch {
    loaded: Weak<Loaded>,
    used: Arc<AtomicU32>,
}

impl Watch {
    pub(super) fn is_of(&self, loaded: &Arc<Loaded>) -> bool {
        Arc::ptr_eq(&self.used, &loaded.used)
    }

    pub(super) fn used(&self) -> u32 {
        self.used.load(Relaxed)
    }

    /// Whether a register still holds something that depends on it.
    pub(super) fn is_held(&self) -> bool {
        self.loaded.strong_count() > 0
    }

    pub(super) fn charge(&self, lanes: u32, charge: Charge) {
        if let Some(loaded) = self.loaded.upgrade() {
            loaded.charge(lanes, charge);
        }
    }
}
