//! Signals.

use std::fmt;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;
use std::{hint, thread};

use aqlrt_abi::protocol::signal::Update;
use aqlrt_abi::{AmdSignal, Condition, SignalHandle};

use crate::args::{Lowering, Note};
use crate::backend::aql::{self, Wakes};
use crate::deadline::Deadline;
use crate::error::bail;
use crate::faults::FaultMark;
use crate::runtime::Core;
use crate::util::lock;
use crate::{Buffer, Grain, Result, Runtime};

/// A 64-bit value that the host, kernels and packet processors all change and wait on.
///
/// Loads and waits acquire, and writes release, at system scope. Every write wakes the host threads
/// that wait on it.
pub struct Signal {
    signal: Arc<dyn aql::Signal>,
    /// Faults before this are no concern of its waits.
    armed: Mutex<FaultMark>,
    core: Arc<Core>,
}

macro_rules! updates {
    ($($(#[$doc:meta])* $name:ident => $update:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self, operand: i64) -> i64 {
            self.signal.update(Update::$update(operand))
        }
    )*};
}

impl Signal {
    /// A signal that holds `value`.
    ///
    /// # Errors
    /// The back end has no signals, or no more.
    pub fn new(runtime: &Runtime, value: i64) -> Result<Self> {
        Self::create(runtime, value, Wakes::Host)
    }

    /// The same, for packets and kernels to wait on. A GPU's write to it interrupts nobody, and it
    /// uses none of the driver's 4,096 events; a host thread that waits on it polls.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn gpu_only(runtime: &Runtime, value: i64) -> Result<Self> {
        Self::create(runtime, value, Wakes::Nobody)
    }

    fn create(runtime: &Runtime, value: i64, wakes: Wakes) -> Result<Self> {
        let core = Arc::clone(&runtime.core);
        let signal = core.aql("a signal")?.signal(value, wakes)?;
        core.registry.add_signal(&signal);
        let armed = Mutex::new(core.faults.mark());
        Ok(Self {
            signal,
            armed,
            core,
        })
    }

    /// What packets and kernels know it by.
    pub fn handle(&self) -> SignalHandle {
        self.signal.handle()
    }

    /// Its value.
    pub fn load(&self) -> i64 {
        self.signal.load()
    }

    /// Sets its value. Later waits ignore the faults that came before this.
    pub fn store(&self, value: i64) {
        *lock(&self.armed) = self.core.faults.mark();
        self.signal.store(value);
    }

    updates! {
        /// Adds to it, wrapping, and returns the old value.
        add => Add;
        /// Subtracts from it, wrapping, and returns the old value.
        sub => Sub;
        /// Takes the bitwise and, and returns the old value.
        and => And;
        /// Takes the bitwise or, and returns the old value.
        or => Or;
        /// Takes the bitwise exclusive or, and returns the old value.
        xor => Xor;
        /// Replaces it, and returns the old value.
        exchange => Exchange;
    }

    /// Stores `new` if it holds `expected`, and returns the old value either way.
    pub fn compare_and_swap(&self, expected: i64, new: i64) -> i64 {
        self.signal.update(Update::CompareAndSwap { expected, new })
    }

    /// Blocks until `value condition operand` holds, and returns that value. [`Duration::MAX`] never
    /// runs out.
    ///
    /// # Errors
    /// The time runs out; a host call of a raw launch has failed; or any queue of the runtime has
    /// faulted since the signal was made or last [stored](Self::store), so that it may never be met.
    pub fn wait(&self, condition: Condition, operand: i64, timeout: Duration) -> Result<i64> {
        let block = |most| self.signal.wait(condition, operand, most);
        self.wait_by(condition, operand, timeout, block)
    }

    /// As [`wait`](Self::wait), but it keeps its CPU and so sees the value sooner.
    ///
    /// # Errors
    /// As for [`wait`](Self::wait).
    pub fn spin(&self, condition: Condition, operand: i64, timeout: Duration) -> Result<i64> {
        self.wait_by(condition, operand, timeout, |most| {
            let slice = Deadline::after(most);
            loop {
                let value = self.load();
                if condition.is_met(value, operand) || slice.has_passed() {
                    return value;
                }
                hint::spin_loop();
            }
        })
    }

    fn wait_by(
        &self,
        condition: Condition,
        operand: i64,
        timeout: Duration,
        look: impl Fn(Duration) -> i64,
    ) -> Result<i64> {
        let deadline = Deadline::after(timeout);
        loop {
            let value = look(deadline.slice());
            if self.judge(condition.is_met(value, operand))? {
                return Ok(value);
            }
            if deadline.has_passed() {
                let waits = self.core.session().waits(timeout.is_zero());
                bail!(
                    Timeout,
                    "after {timeout:?} the signal holds {value}, which is not {condition:?} \
                     {operand}{waits}"
                );
            }
        }
    }

    /// Passes `met` on, unless something has failed that its waiter must hear of.
    fn judge(&self, met: bool) -> Result<bool> {
        if let Some(failure) = self.core.session().trees.take_untied_failure() {
            return Err(failure.context("a raw launch failed"));
        }
        let fault = (!met).then(|| self.core.faults.since(*lock(&self.armed)));
        fault.flatten().map_or(Ok(met), Err)
    }

    /// Waits for the packets or copies that it is the completion signal of: until it is 0.
    ///
    /// # Errors
    /// As for [`wait`](Self::wait); also if it is negative.
    pub fn wait_for_zero(&self, timeout: Duration) -> Result<()> {
        match self.wait(Condition::Less, 1, timeout)? {
            0 => Ok(()),
            value => bail!(
                System,
                "the signal went to {value}: a copy failed, or more completed it than it counted"
            ),
        }
    }

    /// Waits until any one of `waits` holds, and returns its index and its signal's value. It polls,
    /// sleeping for up to a millisecond between looks.
    ///
    /// # Errors
    /// As for [`wait`](Self::wait); also if there are none.
    pub fn wait_any(waits: &[(&Self, Condition, i64)], timeout: Duration) -> Result<(usize, i64)> {
        let Some((first, ..)) = waits.first() else {
            bail!(
                InvalidInput,
                "a wait for any of no signals would never end; give it one"
            );
        };
        let (deadline, mut pause) = (Deadline::after(timeout), Duration::from_micros(1));
        loop {
            let met = waits
                .iter()
                .enumerate()
                .find_map(|(index, (signal, condition, operand))| {
                    let value = signal.load();
                    condition.is_met(value, *operand).then_some((index, value))
                });
            if let Some(met) = met {
                return first.judge(true).map(|_| met);
            }
            waits
                .iter()
                .try_for_each(|wait| wait.0.judge(false).map(drop))?;
            if deadline.has_passed() {
                bail!(
                    Timeout,
                    "after {timeout:?} none of {} signals is met{}",
                    waits.len(),
                    first.core.session().waits(timeout.is_zero())
                );
            }
            thread::sleep(pause.min(deadline.left()));
            pause = (2 * pause).min(Duration::from_millis(1));
        }
    }

    pub(super) fn core(&self) -> &Arc<Core> {
        &self.core
    }

    pub(super) fn downgrade(&self) -> Weak<dyn aql::Signal> {
        Arc::downgrade(&self.signal)
    }

    pub(super) fn is_of(&self, core: &Arc<Core>) -> bool {
        Arc::ptr_eq(&self.core, core)
    }

    pub(crate) fn lend(&self, lowering: &mut Lowering<'_>) -> Result<()> {
        lowering.check_runtime(&self.core, "a signal")?;
        lowering.root.claims.kept.push(self.signal.clone());
        lowering.note(|| Note::Live("a signal"));
        lowering.scalar(self.handle())
    }
}

impl Buffer<AmdSignal> {
    /// What packets and kernels know the signal at `index` by. This is how a signal comes to lie in a
    /// GPU's own memory, where that GPU uses it without crossing the bus.
    ///
    /// The host cannot wait for such a signal, but a barrier packet can, and then complete a
    /// [`Signal`]. The buffer does not know of the handle's users: they must end before it is read,
    /// written or dropped.
    ///
    /// # Errors
    /// There is no such element, or the buffer is coarse-grained.
    pub fn signal(&self, index: usize) -> Result<SignalHandle> {
        if index >= self.len() {
            bail!(
                InvalidInput,
                "there is no signal {index} in a buffer of {}",
                self.len()
            );
        }
        if self.memory.place.grain == Grain::Coarse {
            bail!(
                InvalidInput,
                "a write to a signal in coarse-grained memory can stay in a cache; make the \
                 buffer with `Placement::grain(Grain::Fine)`"
            );
        }
        let offset = index * size_of::<AmdSignal>();
        Ok(SignalHandle(self.address().offset(offset as u64).0))
    }
}

impl fmt::Debug for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Signal")
            .field("handle", &self.handle())
            .field("value", &self.load())
            .finish()
    }
}
