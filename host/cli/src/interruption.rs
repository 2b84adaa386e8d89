//! Holding back Ctrl-C and the like while something would be left half done.

use std::ffi::c_int;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, ptr};

const SIGNALS: [c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM, libc::SIGXFSZ];

/// The last of them to have come, or 0.
static PENDING: AtomicI32 = AtomicI32::new(0);

extern "C" fn note(signal: c_int) {
    // The write that passed the limit on a file's size fails, and says so itself.
    if signal != libc::SIGXFSZ {
        PENDING.store(signal, Relaxed);
    }
}

/// While it lives those signals are only noted. Dropping it delivers one that came.
pub(crate) struct Postponed([libc::sighandler_t; SIGNALS.len()]);

impl Postponed {
    pub(crate) fn new() -> Self {
        // SAFETY: zeros are a valid `sigaction`, and the handler only stores to an atomic.
        Self(SIGNALS.map(|signal| unsafe {
            let mut before: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut before);
            if before.sa_sigaction != libc::SIG_IGN {
                libc::signal(signal, note as extern "C" fn(c_int) as libc::sighandler_t);
            }
            before.sa_sigaction
        }))
    }

    pub(crate) fn has_come(&self) -> bool {
        PENDING.load(Relaxed) != 0
    }
}

impl Drop for Postponed {
    fn drop(&mut self) {
        // SAFETY: these are the handlers that there were.
        unsafe {
            for (signal, before) in SIGNALS.into_iter().zip(self.0) {
                libc::signal(signal, before);
            }
            if self.has_come() {
                libc::raise(PENDING.load(Relaxed));
            }
        }
    }
}
