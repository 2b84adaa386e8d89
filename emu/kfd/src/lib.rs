//! The emulator behind the interface of Linux's amdkfd driver, as a library to preload.
//!
//! `preload` answers the calls through which ROCr reaches the driver, and passes all others on.
//! The first opening of `/dev/kfd` starts the process's `driver`, and with it a machine.

mod code_objects;
mod driver;
mod errno;
mod events;
mod faults;
mod ioctl;
mod memory;
mod preload;
mod quarantine;
mod queues;
mod settings;
mod store;
mod sysfs;
mod topology;
mod uapi;

use std::fmt::Display;
use std::io::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Whether the environment describes a machine; if not, says why on stderr. Unless it is 0, `gpus`
/// stands in for `AQLRT_EMU_GPUS`. `aqlrt emulate` asks before it starts its program.
#[unsafe(no_mangle)]
pub extern "C" fn aqlrt_kfd_check_settings(gpus: u32) -> bool {
    let settings = settings::Settings::from_environment((gpus != 0).then_some(gpus));
    settings.map_err(report).is_ok()
}

/// Writes a line to stderr in one piece, as the driver would to the kernel's log.
fn report(message: impl Display) {
    let _ = std::io::stderr().write_all(format!("aqlrt emulate: {message}\n").as_bytes());
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
