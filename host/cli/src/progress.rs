//! A line on the terminal that counts the seconds of long work, and makes way for other text.
//!
//! The cursor rests at the line's start, and the line is shorter than any warning of the
//! library's. So those, which do not pass through here, cover it whole.

use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, thread};

use aqlrt::OutputStream;

use crate::interruption::Postponed;
use crate::terminal;

/// How long nothing must have been printed before the line appears.
const SILENCE: Duration = Duration::from_millis(1500);
/// How long a signal may have to wait for the line to be erased.
const TICK: Duration = Duration::from_millis(50);
const ERASE: &str = "\r\x1b[K";

static SCREEN: Mutex<Screen> = Mutex::new(Screen {
    shown: None,
    writers: 0,
    last_text: None,
    is_mid_line: false,
});

struct Screen {
    /// The seconds on the line, while it is there.
    shown: Option<u64>,
    /// Threads that are printing. They do not hold the lock, since a full pipe may block them.
    writers: usize,
    last_text: Option<Instant>,
    /// Whether a kernel has begun a line and not ended it.
    is_mid_line: bool,
}

impl Screen {
    fn lock() -> MutexGuard<'static, Self> {
        SCREEN.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_free(&self) -> bool {
        let is_silent = self.last_text.is_none_or(|it| it.elapsed() >= SILENCE);
        is_silent && self.writers == 0 && !self.is_mid_line && is_in_foreground()
    }

    fn draw(&mut self, activity: &str, seconds: u64) {
        if self.shown.replace(seconds) != Some(seconds) {
            let line = format!("{ERASE}{activity} for {seconds} s\r");
            let _ = io::stderr().write_all(line.as_bytes());
        }
    }

    fn erase(&mut self) {
        if self.shown.take().is_some() && is_in_foreground() {
            let _ = io::stderr().write_all(ERASE.as_bytes());
        }
    }
}

/// A job in the background would draw over the shell's prompt.
fn is_in_foreground() -> bool {
    // SAFETY: these calls take and return numbers.
    let (foreground, ours) = unsafe { (libc::tcgetpgrp(libc::STDERR_FILENO), libc::getpgrp()) };
    // A terminal that does not control this process has no jobs to tell apart.
    foreground == ours || foreground == -1
}

/// Does `work`, and shows `activity` and the time taken if that gets long.
pub(crate) fn during<R>(activity: &str, work: impl FnOnce() -> R) -> R {
    if !terminal::is_capable(&io::stderr()) {
        return work();
    }
    thread::scope(|scope| {
        let (_working, ended) = mpsc::channel();
        // Without a thread the work is only silent.
        let _ = thread::Builder::new().spawn_scoped(scope, move || count(activity, &ended));
        work()
    })
}

fn count(activity: &str, ended: &Receiver<()>) {
    let start = Instant::now();
    let is_working = |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
    if !is_working(SILENCE) {
        return;
    }
    let interruption = Postponed::new();
    while is_working(TICK) && !interruption.has_come() {
        let mut screen = Screen::lock();
        if screen.is_free() {
            screen.draw(activity, start.elapsed().as_secs());
        }
    }
    Screen::lock().erase();
}

/// A runtime builder whose kernels print round the line.
pub(crate) fn runtime_builder() -> aqlrt::Builder {
    let builder = aqlrt::Runtime::builder();
    if !terminal::is_capable(&io::stderr()) {
        return builder;
    }
    // What goes into a pipe may well come out on the same terminal.
    let stdout_is_file = fs::metadata("/proc/self/fd/1").is_ok_and(|it| it.is_file());
    builder.output(move |stream, text| match stream {
        OutputStream::Stdout if stdout_is_file => write(io::stdout(), text),
        OutputStream::Stdout => make_way(text, || write(io::stdout(), text)),
        _ => make_way(text, || write(io::stderr(), text)),
    })
}

/// What a closed stream cannot take is dropped, as the library would drop it.
fn write(mut stream: impl Write, text: &str) {
    let _ = (stream.write_all(text.as_bytes())).and_then(|()| stream.flush());
}

fn make_way(text: &str, write: impl FnOnce()) {
    if text.is_empty() {
        return;
    }
    let mut screen = Screen::lock();
    screen.erase();
    screen.writers += 1;
    drop(screen);
    write();
    let mut screen = Screen::lock();
    screen.writers -= 1;
    screen.last_text = Some(Instant::now());
    screen.is_mid_line = !text.ends_with('\n');
}
