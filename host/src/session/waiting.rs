//! Waiting for a tree, and giving up on one that a failure keeps from ending.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::{Session, Tree, What};
use crate::deadline::Deadline;
use crate::error::bail;
use crate::pool::Pooled;
use crate::{Error, ErrorKind, Result};

/// How long a failed tree gets to end before its failure is reported all the same.
const FAILURE_GRACE: Duration = Duration::from_secs(2);

/// Whose failures make a wait give up.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Blame {
    Itself,
    /// Also the trees that it is ordered after.
    AllAhead,
}

impl Tree {
    /// Succeeds once it has ended, whether well or not.
    pub(crate) fn wait_until_ended(&self, deadline: Deadline) -> Result<()> {
        self.wait(deadline, self.blame())
    }

    /// The same, but even for a kernel it gives up if what that waits for cannot end.
    pub(crate) fn wait_for_turn_and_end(&self, deadline: Deadline) -> Result<()> {
        self.wait(deadline, Blame::AllAhead)
    }

    /// As [`wait_until_ended`](Self::wait_until_ended), but cancelled work gets its time to end only
    /// once its turn has come, which may take long.
    pub(crate) fn wait_even_if_cancelled(&self) -> Result<()> {
        let mut grace = Deadline::after(FAILURE_GRACE);
        loop {
            let cause = match self.wait_until_ended(Deadline::NEVER) {
                Err(cause) if cause.kind() == ErrorKind::Cancelled => cause,
                outcome => return outcome,
            };
            let awaits_turn = |session: Arc<Session>| {
                session.ahead_of(self).any(|it| !session.try_finish(&it))
                    && session.stuck_ahead_of(self).is_none()
            };
            if self.session().is_some_and(awaits_turn) {
                grace = Deadline::after(FAILURE_GRACE);
            } else if grace.has_passed() {
                return Err(cause);
            }
        }
    }

    /// A kernel's launch outwaits the failures of others, which may be only slow to end.
    fn blame(&self) -> Blame {
        match self.what {
            What::Kernel(_) => Blame::Itself,
            What::Batch(_) | What::Host(_) => Blame::AllAhead,
        }
    }

    fn wait(&self, deadline: Deadline, blame: Blame) -> Result<()> {
        // A session ends all its trees before it goes.
        let Some(session) = self.session() else {
            return Ok(());
        };
        session.refuse_deadlock(self)?;
        session.prefetch_failures(self);
        let only_looks = deadline.has_passed();
        while !session.advance(self, deadline) {
            let patience = if deadline.has_passed() {
                Duration::ZERO
            } else {
                FAILURE_GRACE
            };
            self.give_up(&session, patience, blame)?;
            if deadline.has_passed() {
                let (what, gpu, waits) = (&self.what, self.gpu, session.waits(only_looks));
                bail!(
                    Timeout,
                    "{what} on {gpu} did not end in time; it goes on, so wait again{waits}"
                );
            }
        }
        Ok(())
    }

    /// Whether it has failed, and has had its time to end since.
    pub(super) fn is_failing(&self, session: &Session) -> bool {
        self.failure_older_than(FAILURE_GRACE, session).is_some()
    }

    /// Whether a wait for it would give up now.
    pub(super) fn is_stuck(&self, session: &Session) -> bool {
        self.is_failing(session)
            || self.blame() == Blame::AllAhead && session.stuck_ahead_of(self).is_some()
    }

    /// What a wait for it would give up with now, which the caller must pass on.
    pub(crate) fn give_up_if_stuck(&self, session: &Session) -> Result<()> {
        self.give_up(session, FAILURE_GRACE, self.blame())
    }

    fn give_up(&self, session: &Session, patience: Duration, blame: Blame) -> Result<()> {
        let what = &self.what;
        if let Some(failure) = self.failure_older_than(patience, session) {
            self.heard().store(true, Relaxed);
            return Err(failure.context(match failure.kind() {
                ErrorKind::Cancelled => format!("{what} still runs; have it poll `is_cancelled`"),
                _ => format!("{what} has failed, yet still runs"),
            }));
        }
        let ahead = (blame == Blame::AllAhead).then(|| session.stuck_ahead_of(self));
        ahead.flatten().map_or(Ok(()), |failure| {
            Err(failure.context(format!(
                "{what} waits for work that has failed, yet still runs"
            )))
        })
    }

    fn failure_older_than(&self, age: Duration, session: &Session) -> Option<Error> {
        // A record is read afresh each time, since its message may still be growing.
        let failure = (self.failure.get().cloned()).or_else(|| session.recorded_failure(self))?;
        (self.failing_since.get_or_init(Instant::now).elapsed() >= age).then_some(failure)
    }
}

impl Session {
    /// The further lines of a timeout's message. A caller that `only_looks`, with no time to wait, is
    /// spared their cost.
    pub(crate) fn waits(&self, only_looks: bool) -> String {
        let waits = (!only_looks).then(|| self.platform.waits()).flatten();
        waits.map_or(String::new(), |waits| format!("\n{waits}"))
    }

    /// The trees in flight that `tree` is ordered after, latest first.
    fn ahead_of(&self, tree: &Tree) -> impl Iterator<Item = Pooled<Tree>> {
        let mut streams = HashSet::from([tree.stream]);
        let mut named: HashSet<u64> = tree.after.iter().copied().collect();
        self.trees.all().into_iter().rev().filter(move |other| {
            let is_ahead = other.precedes(tree)
                && (streams.contains(&other.stream) || named.contains(&other.sequence));
            if is_ahead {
                streams.insert(other.stream);
                named.extend(&other.after);
            }
            is_ahead
        })
    }

    /// The failure of one of those, if it has had its time to end since.
    fn stuck_ahead_of(&self, tree: &Tree) -> Option<Error> {
        self.ahead_of(tree).find_map(|ahead| {
            let failure = ahead.failure_older_than(FAILURE_GRACE, self)?;
            (failure.kind() != ErrorKind::Cancelled && !self.try_finish(&ahead)).then_some(failure)
        })
    }
}
