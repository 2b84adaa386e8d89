//! Racing loads of LDS that may yet turn out to be the first guess of a compare-and-swap loop.
//!
//! LLVM makes such a loop of each atomic that LDS lacks. It begins with a plain load of whole words,
//! whose value does not matter, since the swap checks it.

use std::collections::BTreeMap;

use crate::Cause;
use crate::exec::Trip;

/// How many instructions a wave may take from a guess to its swap.
const PATIENCE: u64 = 1024;

/// The count of its wave's instructions at which a load can no longer be a guess.
#[derive(Clone, Copy)]
pub(super) struct Deadline(u64);

/// A load that raced, and the fault if no swap follows.
pub(super) struct Suspect {
    pub(super) deadline: Deadline,
    pub(super) pc: u64,
    pub(super) cause: Cause,
}

/// Those of one wave.
#[derive(Default)]
pub(super) struct Guesses {
    instructions: u64,
    /// The first for each word.
    suspects: BTreeMap<usize, Suspect>,
}

impl Guesses {
    /// That of a load which runs now.
    pub(super) fn deadline(&self) -> Deadline {
        Deadline(self.instructions + PATIENCE)
    }

    pub(super) fn is_past(&self, deadline: Deadline) -> bool {
        self.instructions >= deadline.0
    }

    pub(super) fn suspect(&mut self, word: usize, suspect: Suspect) {
        self.suspects.entry(word).or_insert(suspect);
    }

    /// The wave has done a compare-and-swap on the word.
    pub(super) fn excuse(&mut self, word: usize) {
        self.suspects.remove(&word);
    }

    /// The wave is about to run an instruction. No guess outlives one at which it `stops`.
    pub(super) fn step(&mut self, stops: bool) -> Result<(), Box<Trip>> {
        self.instructions += if stops { PATIENCE } else { 1 };
        let Some(due) = self.suspects.values().find(|it| self.is_past(it.deadline)) else {
            return Ok(());
        };
        Err(Trip::at(due.pc, None, due.cause.clone()))
    }
}
