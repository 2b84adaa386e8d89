//! Small helpers for threads: locks, caught panics, warnings and letting go.

use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::deadline::Deadline;

/// Locks `mutex`. No user code runs under our locks, so a poisoned one still guards whole data.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The text of a caught panic.
pub(crate) fn panic_text(payload: &(dyn Any + Send)) -> &str {
    let literal = payload.downcast_ref::<&str>().copied();
    let formatted = || payload.downcast_ref::<String>().map(String::as_str);
    literal.or_else(formatted).unwrap_or("no message")
}

/// Tells the user what no caller is there to hear. A closed stderr is no reason to panic.
pub(crate) fn warn(message: impl std::fmt::Display) {
    use std::io::Write;
    let _ = std::io::stderr().write_all(format!("aqlrt: {message}\n").as_bytes());
}

/// Gives workers a moment to let go of `shared`, so that it is freed here and not by a thread that
/// may be racing the process's exit.
pub(crate) fn wait_for_sole_owner<T>(shared: &Arc<T>) {
    let deadline = Deadline::after(Deadline::SLICE);
    while Arc::strong_count(shared) > 1 && !deadline.has_passed() {
        std::thread::yield_now();
    }
}
