//! Races between the waves of a workgroup, on LDS.
//!
//! In machine code a relaxed atomic load or store is a plain one, and a fence may be nothing at all.
//! So every access that could be an atomic is taken to release or acquire, and two accesses that
//! nothing orders are a fault only for one of the reasons in [`Race`]. A load counts only if its
//! value is [used](super::marks), which may be before the other access or after it.

use std::fmt;
use std::sync::Arc;

use super::Effect;
use super::guesses::{Deadline, Guesses, Suspect};
use super::loaded::{Charge, Destination, Loaded, Watch};
use crate::exec::Trip;
use crate::limits::MAX_WORKGROUP_SIZE;
use crate::wave::Wave;
use crate::{Access, Cause, Checks, Operation};

const WORD_BYTES: u64 = 4;
const WHOLE_WORD: u8 = 0b1111;
const WIDEST_ATOMIC: u32 = 8;
/// A word that has more [`OpenRead`]s takes the oldest to be used.
const MOST_OPEN_READS: usize = 128;
const MOST_WAVES: usize = MAX_WORKGROUP_SIZE as usize / 32;

/// Why two unordered accesses to LDS are a mistake.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Race {
    /// One is of a width, an alignment or a form that no atomic has.
    NotAtomic,
    /// One reads, and the other is the first store there.
    Uninitialised,
    /// They could be atomics, but the checks are [strict](crate::Checks::Strict).
    NotAFlag,
}

impl fmt::Display for Race {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotAtomic => "one of them cannot be an atomic",
            Self::Uninitialised => "the read may come before anything was stored there",
            Self::NotAFlag => "strict checking takes them for plain accesses",
        })
    }
}

/// One lane's access.
pub(crate) struct Touch {
    pub(crate) lane: usize,
    pub(crate) access: Access,
    /// The bits that its instruction left other than it found them.
    pub(crate) changed: u128,
    /// It is a compare-and-swap.
    pub(crate) is_swap: bool,
}

impl Touch {
    /// The index of each word that it covers, and a bit for each byte that it covers there.
    fn words(&self) -> impl Iterator<Item = (usize, u8)> {
        let start = self.access.address;
        let end = start + u64::from(self.access.bytes);
        (start / WORD_BYTES..end.div_ceil(WORD_BYTES)).map(move |word| {
            let below = |at: u64| (1 << at.saturating_sub(word * WORD_BYTES).min(WORD_BYTES)) - 1u8;
            (word as usize, below(end) & !below(start))
        })
    }

    /// A bit for each byte that changed in the word at `index`.
    fn changes_in(&self, index: usize) -> u8 {
        let changed = self.changed.to_le_bytes();
        let has_changed = |byte: &u64| {
            let offset = (index as u64 * WORD_BYTES + byte).checked_sub(self.access.address);
            offset.is_some_and(|at| changed.get(at as usize).is_some_and(|&bits| bits != 0))
        };
        (0..WORD_BYTES)
            .filter(has_changed)
            .map(|byte| 1 << byte)
            .sum()
    }

    /// If it is a load, which word of its result holds what it takes from the word at `index`. A
    /// misaligned one may put that in two.
    fn word_of_result(&self, index: usize) -> Option<usize> {
        let Access {
            operation,
            address,
            bytes,
        } = self.access;
        let is_aligned = address.is_multiple_of(WORD_BYTES.min(bytes.into()));
        (operation == Operation::Load && is_aligned)
            .then(|| index - (address / WORD_BYTES) as usize)
    }

    fn has_atomic_shape(&self) -> bool {
        let Access { address, bytes, .. } = self.access;
        bytes <= WIDEST_ATOMIC && address.is_multiple_of(bytes.into())
    }
}

/// Counts a workgroup's instructions, from 1.
type Time = u64;

/// What an instruction did to one word.
#[derive(Clone, Copy)]
struct Stamp {
    time: Time,
    pc: u64,
    deadline: Deadline,
    /// That of the last lane to touch the word.
    access: Access,
    wave: u8,
    /// A bit for each byte.
    bytes: u8,
    /// Those of them to which nothing had been stored.
    fresh: u8,
    /// Those of them that changed.
    changed: u8,
    /// A lane covers only part of the word.
    is_narrow: bool,
    may_be_atomic: bool,
    /// It is a read-modify-write, or all its lanes had one address.
    is_like_a_flag: bool,
}

impl Stamp {
    fn is(&self, operation: Operation) -> bool {
        self.access.operation == operation
    }

    /// The bytes that count against `other`. An atomic of 8 or 16 bits compiles to one of the whole
    /// word that leaves the rest as it is.
    fn bytes_against(&self, other: &Self) -> u8 {
        match self.is(Operation::Atomic) && other.is_narrow {
            true => self.changed,
            false => self.bytes,
        }
    }

    /// Whether it could be a swap's first guess, and the swap need not race with `write` as it does.
    fn may_be_guess(&self, write: &Self, race: Race) -> bool {
        let has_shape = self.is(Operation::Load) && self.may_be_atomic && !self.is_narrow;
        has_shape && (write.is_narrow || race == Race::NotAFlag)
    }

    fn blame(&self, other: &Self, race: Race) -> Cause {
        Cause::LdsRace {
            access: self.access,
            race,
            wave: other.wave.into(),
            other: other.pc,
        }
    }

    /// It is a load that races with `write`, in the word at `index`.
    fn accuse(&self, write: &Self, race: Race, index: usize) -> Accusation {
        Accusation {
            suspect: Suspect {
                deadline: self.deadline,
                pc: self.pc,
                cause: self.blame(write, race),
            },
            guessed: self.may_be_guess(write, race).then_some(index),
        }
    }

    /// What is wrong with the two, given that they are unordered and that one of them writes.
    fn race(&self, other: &Self, checks: Checks) -> Option<Race> {
        let stores = |it: &Self| it.is(Operation::Store);
        let shared = self.bytes_against(other) & other.bytes_against(self);
        if shared == 0 {
            None
        } else if !self.may_be_atomic || !other.may_be_atomic {
            Some(Race::NotAtomic)
        } else if stores(self) != stores(other) && (self.fresh | other.fresh) & shared != 0 {
            Some(Race::Uninitialised)
        } else {
            let is_flag = self.is_like_a_flag && other.is_like_a_flag;
            (checks == Checks::Strict && !is_flag).then_some(Race::NotAFlag)
        }
    }

    /// Puts it in `slot`, with what other lanes of its instruction did to the word.
    fn record(mut self, slot: &mut Option<Self>) {
        if let Some(same) = slot.filter(|it| it.time == self.time) {
            self.bytes |= same.bytes;
            self.fresh |= same.fresh;
            self.changed |= same.changed;
        }
        *slot = Some(self);
    }
}

/// A load's race with a write.
pub(crate) struct Accusation {
    suspect: Suspect,
    /// The word whose swap would excuse it.
    guessed: Option<usize>,
}

/// A load whose value has not been used, but still may be.
#[derive(Clone)]
struct OpenRead {
    stamp: Stamp,
    /// Those of its bank that read these bytes.
    lanes: u32,
    value: Watch,
    /// Whether it has been accused as a plain load (0), and as what may be a guess (1).
    is_accused: [bool; 2],
}

#[derive(Clone, Default)]
struct Word {
    /// The latest, unless a store has since put the same bytes there.
    write: Option<Stamp>,
    /// Of those that count, two that are unordered, if there are such, so that one is another wave's
    /// than the writer.
    reads: [Option<Stamp>; 2],
    /// Oldest first.
    open: Vec<OpenRead>,
    /// The wave of the latest write and its time, if it could be a release.
    release: Option<(u8, Time)>,
    /// A bit for each byte that has been written.
    written: u8,
}

/// Which accesses happen before which.
struct Order {
    /// All before the last barrier happens before all that follows.
    barrier: Time,
    /// For each wave, the time up to which each other wave's accesses happen before its next.
    known: [[Time; MOST_WAVES]; MOST_WAVES],
}

impl Order {
    fn precedes(&self, earlier: &Stamp, wave: u8) -> bool {
        let known = self.known[usize::from(wave)][usize::from(earlier.wave)];
        earlier.wave == wave || earlier.time <= self.barrier.max(known)
    }

    /// What `from` has learnt since `time` comes along, which can hide a race but not invent one.
    fn acquire(&mut self, wave: u8, (from, time): (u8, Time)) {
        if from == wave || time <= self.barrier {
            return;
        }
        let mut theirs = self.known[usize::from(from)];
        theirs[usize::from(from)] = time;
        for (known, theirs) in self.known[usize::from(wave)].iter_mut().zip(theirs) {
            *known = theirs.max(*known);
        }
    }
}

pub(crate) struct Races {
    checks: Checks,
    /// The waves share a cache, so their atomic loads of memory need not bypass it.
    shares_cache: bool,
    /// As far as has been touched.
    words: Vec<Word>,
    order: Order,
    /// When each wave last wrote to memory, through which it can release too.
    published: [Time; MOST_WAVES],
    guesses: [Guesses; MOST_WAVES],
    /// What each wave's last instruction has loaded.
    loaded: [Vec<Arc<Loaded>>; MOST_WAVES],
    now: Time,
    /// The instruction that is running.
    wave: u8,
    pc: u64,
    is_paired: bool,
}

impl Races {
    pub(crate) fn new(checks: Checks, shares_cache: bool) -> Box<Self> {
        Box::new(Self {
            checks,
            shares_cache,
            words: Vec::new(),
            order: Order {
                barrier: 0,
                known: [[0; _]; _],
            },
            published: [0; _],
            guesses: std::array::from_fn(|_| Guesses::default()),
            loaded: Default::default(),
            now: 0,
            wave: 0,
            pc: 0,
            is_paired: false,
        })
    }

    /// The wave at `place` is about to run an instruction.
    pub(crate) fn step(
        &mut self,
        place: u32,
        effect: &Effect,
        wave: &Wave,
    ) -> Result<(), Box<Trip>> {
        self.guesses[place as usize].step(effect.stops)?;
        self.now += 1;
        (self.wave, self.pc, self.is_paired) = (place as u8, effect.address, effect.is_paired);
        if effect.stays_inside(wave) {
            return Ok(());
        }
        if effect.observes && (effect.bypasses_caches || self.shares_cache) {
            for release in (0..).zip(self.published) {
                self.order.acquire(self.wave, release);
            }
        }
        if effect.publishes {
            self.published[place as usize] = self.now;
        }
        Ok(())
    }

    pub(crate) fn pass_barrier(&mut self) {
        self.order.barrier = self.now;
    }

    pub(crate) fn take_loaded(&mut self, place: u32) -> impl Iterator<Item = Arc<Loaded>> {
        self.loaded[place as usize].drain(..)
    }

    /// The wave at `place` uses what a lane has loaded in a race. That fails unless a swap may yet
    /// excuse it.
    pub(crate) fn press(
        &mut self,
        place: u32,
        lane: u32,
        accusation: Accusation,
    ) -> Result<(), Box<Trip>> {
        let Accusation { suspect, guessed } = accusation;
        let guesses = &mut self.guesses[place as usize];
        match guessed.filter(|_| !guesses.is_past(suspect.deadline)) {
            Some(word) => guesses.suspect(word, suspect),
            None => return Err(Trip::at(suspect.pc, Some(lane), suspect.cause)),
        }
        Ok(())
    }

    /// Checks and records what the running instruction did in a bank. A load fills the registers from
    /// `register` on. A fault comes with its lane.
    pub(crate) fn note(
        &mut self,
        touches: &[Touch],
        bank: usize,
        register: usize,
    ) -> Result<(), (usize, Cause)> {
        let is_uniform = touches.is_sorted_by(|a, b| a.access.address == b.access.address);
        let mut acquired = Vec::new();
        for touch in touches {
            let operation = touch.access.operation;
            for (index, bytes) in touch.words() {
                if self.words.len() <= index {
                    self.words.resize(index + 1, Word::default());
                }
                let stamp = Stamp {
                    time: self.now,
                    pc: self.pc,
                    deadline: self.guesses[usize::from(self.wave)].deadline(),
                    access: touch.access,
                    wave: self.wave,
                    bytes,
                    fresh: bytes & !self.words[index].written,
                    changed: touch.changes_in(index),
                    is_narrow: bytes != WHOLE_WORD,
                    may_be_atomic: operation == Operation::Atomic
                        || !self.is_paired && touch.has_atomic_shape(),
                    is_like_a_flag: operation == Operation::Atomic || is_uniform,
                };
                if touch.is_swap {
                    self.excuse_guess(index);
                }
                // All work-items may store the same value, in any order.
                let is_repeat =
                    operation == Operation::Store && touch.changed == 0 && stamp.fresh == 0;
                let first = Destination::Vector { register, bank };
                let destination = touch.word_of_result(index).map(|word| first.plus(word));
                let is_suspect = match destination {
                    Some(destination) => self.open_read(index, stamp, destination, touch.lane),
                    None if is_repeat => false,
                    None => {
                        (self.check(index, &stamp)).map_err(|cause| (touch.lane, cause))?;
                        false
                    }
                };
                let word = &mut self.words[index];
                // A narrow store passes on what was released through the word's other bytes. A load
                // that races acquires nothing, or a guess would hide a race of its swap.
                let acquires = (operation != Operation::Store || stamp.is_narrow) && !is_suspect;
                if stamp.may_be_atomic && acquires && acquired.last() != word.release.as_ref() {
                    acquired.extend(word.release);
                }
                if destination.is_none() {
                    word.record(stamp, is_repeat, &self.order);
                }
            }
        }
        // Only now, since no lane's acquire orders another lane's access in the same instruction.
        for release in acquired {
            self.order.acquire(self.wave, release);
        }
        Ok(())
    }

    /// Notes a lane's load, which counts once its value is used. Returns whether it has raced already.
    fn open_read(
        &mut self,
        index: usize,
        stamp: Stamp,
        destination: Destination,
        lane: usize,
    ) -> bool {
        let loaded = Loaded::enter(&mut self.loaded[usize::from(self.wave)], destination, lane);
        let word = &mut self.words[index];
        match word.open.last_mut() {
            Some(it) if it.value.is_of(loaded) && it.stamp.bytes == stamp.bytes => {
                it.lanes |= 1 << lane
            }
            _ => {
                word.settle(&self.order);
                word.open.push(OpenRead {
                    stamp,
                    lanes: 1 << lane,
                    value: loaded.watch(),
                    is_accused: [false; 2],
                });
            }
        }
        let write = word
            .write
            .as_ref()
            .filter(|it| !self.order.precedes(it, stamp.wave));
        let accusation =
            write.and_then(|it| Some(stamp.accuse(it, it.race(&stamp, self.checks)?, index)));
        accusation
            .map(|it| loaded.charge(1 << lane, Charge::Lds(it)))
            .is_some()
    }

    /// Fails if the access races, unless that is with a load which is unused so far, or which a swap
    /// may yet excuse.
    fn check(&mut self, index: usize, stamp: &Stamp) -> Result<(), Cause> {
        let word = &mut self.words[index];
        let loads = stamp.is(Operation::Load);
        if !loads {
            word.settle(&self.order);
            for read in &mut word.open {
                if !self.order.precedes(&read.stamp, stamp.wave)
                    && let Some(race) = read.stamp.race(stamp, self.checks)
                {
                    read.accuse(read.stamp.accuse(stamp, race, index));
                }
            }
        }
        let reads = word.reads.iter().filter(|_| !loads);
        let races = (std::iter::once(&word.write).chain(reads).flatten())
            .filter(|other| !self.order.precedes(other, stamp.wave))
            .filter_map(|other| Some((other, other.race(stamp, self.checks)?)));
        for (other, race) in races {
            let guesses = &mut self.guesses[usize::from(other.wave)];
            if !other.may_be_guess(stamp, race) || guesses.is_past(other.deadline) {
                return Err(stamp.blame(other, race));
            }
            guesses.suspect(index, other.accuse(stamp, race, index).suspect);
        }
        Ok(())
    }

    /// The running wave swaps the word, so its recent loads of it were guesses.
    fn excuse_guess(&mut self, index: usize) {
        let guesses = &mut self.guesses[usize::from(self.wave)];
        guesses.excuse(index);
        let is_guess = |it: &Stamp| {
            it.wave == self.wave && it.is(Operation::Load) && !guesses.is_past(it.deadline)
        };
        let word = &mut self.words[index];
        word.open.retain(|it| !is_guess(&it.stamp));
        for read in &mut word.reads {
            read.take_if(|it| is_guess(it));
        }
    }
}

impl OpenRead {
    fn accuse(&mut self, accusation: Accusation) {
        let is_accused = &mut self.is_accused[usize::from(accusation.guessed.is_some())];
        if !std::mem::replace(is_accused, true) {
            self.value.charge(self.lanes, Charge::Lds(accusation));
        }
    }
}

impl Word {
    /// Closes the reads whose values have been used, and forgets those that can no longer matter.
    fn settle(&mut self, order: &Order) {
        let mut open = std::mem::take(&mut self.open);
        let mut is_full = open.len() >= MOST_OPEN_READS;
        open.retain(|read| {
            if read.stamp.time <= order.barrier {
                return false;
            }
            let counts = read.value.used() & read.lanes != 0
                || read.value.is_held() && std::mem::take(&mut is_full);
            if counts {
                self.record_read(read.stamp, order);
            }
            !counts && read.value.is_held()
        });
        self.open = open;
    }

    fn record_read(&mut self, stamp: Stamp, order: &Order) {
        // Values need not be used in the order of their loads.
        let is_behind = |it: &Stamp| it.time > stamp.time && order.precedes(&stamp, it.wave);
        if !self.reads.iter().flatten().any(is_behind) {
            let is_spent = |it: Stamp| it.time <= stamp.time && order.precedes(&it, stamp.wave);
            stamp.record(&mut self.reads[usize::from(!self.reads[0].is_none_or(is_spent))]);
        }
    }

    fn record(&mut self, stamp: Stamp, is_repeat: bool, order: &Order) {
        let writes = !stamp.is(Operation::Load);
        if writes {
            self.written |= stamp.bytes;
            self.release = stamp.may_be_atomic.then_some((stamp.wave, stamp.time));
        }
        if is_repeat {
            self.write.take_if(|it| it.wave != stamp.wave);
        } else if writes {
            stamp.record(&mut self.write);
        }
        if !writes || stamp.is(Operation::Atomic) && stamp.fresh != 0 {
            self.record_read(stamp, order);
        }
    }
}
