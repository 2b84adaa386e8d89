//! Bounding the arguments that the host holds for one GPU, however many waves send long ones.
//!
//! Past the budget only the oldest long call may go on sending. The others wait for the reply to
//! their last part, in their own ports. Calls that fit one port never wait.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use super::ports::{Exchange, Ports};
use crate::util::lock;

const BUDGET_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(super) struct Intake(Mutex<State>);

#[derive(Default)]
struct State {
    bytes: usize,
    calls_seen: u64,
    /// The long calls, oldest first, each with the part that awaits its reply if it is held up.
    calls: BTreeMap<u64, Option<Exchange>>,
    /// Handlers are gone, so there is nothing to wait for.
    lifted: bool,
    /// The memory of long calls that have returned. Fresh pages would cost more than the copying.
    spares: Vec<Vec<u64>>,
    spare_bytes: usize,
}

/// One long call's share of the budget, until its handler has returned.
pub(super) struct Charge {
    ports: Weak<Ports>,
    number: u64,
    bytes: usize,
}

impl State {
    /// Replies to the parts that need wait no longer.
    fn release(&mut self, ports: &Ports) {
        let within = self.bytes <= BUDGET_BYTES || self.lifted;
        let free = self
            .calls
            .values_mut()
            .take(if within { usize::MAX } else { 1 });
        free.filter_map(Option::take)
            .for_each(|part| ports.acknowledge(part));
    }
}

impl Intake {
    /// Gives a long call that is starting the memory of an earlier one, if there is some.
    pub(super) fn swap_for_spare(&self, empty: &mut Vec<u64>) {
        let mut state = lock(&self.0);
        if let Some(spare) = state.spares.pop() {
            state.spare_bytes -= spare.capacity() * size_of::<u64>();
            *empty = spare;
        }
    }

    /// Keeps the memory of a long call's arguments, within the budget, until [`Self::trim`].
    pub(super) fn recycle(&self, mut args: Vec<u64>) {
        let (mut state, bytes) = (lock(&self.0), args.capacity() * size_of::<u64>());
        if state.spare_bytes == 0 && bytes <= 2 * BUDGET_BYTES
            || state.spare_bytes + bytes <= BUDGET_BYTES
        {
            args.clear();
            state.spare_bytes += bytes;
            state.spares.push(args);
        }
    }

    /// Frees what has been kept.
    pub(super) fn trim(&self) {
        let mut state = lock(&self.0);
        state.spare_bytes = 0;
        let spares = std::mem::take(&mut state.spares);
        drop((state, spares));
    }

    /// Lets every wave go on, now and later.
    pub(super) fn lift(&self, ports: &Ports) {
        let mut state = lock(&self.0);
        state.lifted = true;
        state.release(ports);
    }
}

impl Charge {
    pub(super) fn new(ports: &Arc<Ports>) -> Self {
        let mut state = lock(&ports.intake.0);
        state.calls_seen += 1;
        let number = state.calls_seen;
        state.calls.insert(number, None);
        Self {
            ports: Arc::downgrade(ports),
            number,
            bytes: 0,
        }
    }

    /// Counts a part of `bytes`, and replies to it once its call may go on.
    pub(super) fn add(&mut self, ports: &Ports, part: Exchange, bytes: usize) {
        let mut state = lock(&ports.intake.0);
        self.bytes += bytes;
        state.bytes += bytes;
        let is_oldest = state.calls.keys().next() == Some(&self.number);
        if state.bytes <= BUDGET_BYTES || state.lifted || is_oldest {
            ports.acknowledge(part);
        } else {
            state.calls.insert(self.number, Some(part));
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        if let Some(ports) = self.ports.upgrade() {
            let mut state = lock(&ports.intake.0);
            state.bytes -= self.bytes;
            state.calls.remove(&self.number);
            state.release(&ports);
        }
    }
}
