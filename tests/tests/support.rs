//! What the tests share.

#![allow(dead_code, reason = "some of it serves only one back end's tests")]

use std::fmt::Debug;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use aqlrt::{Builder, Error, ErrorKind, Launch, Report, Result, Runtime, WaveSize};

/// The longest that any test waits for anything.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub fn runtime() -> Runtime {
    Runtime::new().unwrap()
}

/// Whether a slot comes back just when its packet is complete. HSA does not promise that, and with its
/// costly checks the emulator frees some sooner and some later, as a real GPU may.
pub fn slots_are_prompt() -> bool {
    let is_off = |name| std::env::var_os(name).is_none_or(|it| it.is_empty() || it == "0");
    is_off("AQLRT_EMU_CHECK") && is_off("AQLRT_TEST_PROCESSOR")
}

/// GPU 0's processor, which `cargo xtask hardware` names.
pub fn processor() -> String {
    std::env::var("AQLRT_TEST_PROCESSOR").unwrap_or_else(|_| "gfx1100".into())
}

/// The wave sizes that it has.
pub fn wave_sizes() -> Vec<WaveSize> {
    let narrow = (!processor().starts_with("gfx9")).then_some(WaveSize::Wave32);
    narrow.into_iter().chain([WaveSize::Wave64]).collect()
}

/// Runs `test` with a builder for each wave size.
pub fn at_both_wave_sizes(test: impl Fn(Builder)) {
    for size in wave_sizes() {
        eprintln!("at {size:?}");
        test(Runtime::builder().wave_size(size));
    }
}

/// Waits, with a deadline, for a launch that may have been refused.
pub fn run(launch: Result<Launch>) -> Result<Report> {
    launch?.wait_timeout(PATIENCE)
}

/// Runs `work`, which may block without a deadline of its own, and fails if it does not return.
pub fn within_deadline<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (done, finished) = mpsc::channel::<()>();
    let worker = thread::spawn(move || {
        let _done = done;
        work()
    });
    let timed_out = finished.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout);
    assert!(!timed_out, "the test hung");
    worker
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Asserts that `result` is an error of this kind whose text holds each of `parts`.
#[track_caller]
pub fn assert_fails<T: Debug>(result: Result<T>, kind: ErrorKind, parts: &[&str]) -> Error {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for part in parts {
        assert!(error.to_string().contains(part), "no `{part}` in: {error}");
    }
    error
}
