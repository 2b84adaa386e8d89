//! A pseudo-terminal with one program in its foreground.

use std::ffi::CStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};

use crate::rig::eventually;

pub struct Terminal {
    master: File,
    /// Keeps the terminal open when the program has ended.
    _slave: File,
    child: Child,
    received: Vec<u8>,
}

fn open(path: &str, flags: i32) -> File {
    let mut options = File::options();
    options.read(true).write(true);
    let options = options.custom_flags(libc::O_NOCTTY | flags);
    options.open(path).unwrap()
}

/// The other end of `master`. It echoes no key, and Ctrl-C discards no output.
fn slave(master: &File) -> File {
    let (master, mut name) = (master.as_raw_fd(), [0; 64]);
    // SAFETY: the descriptors are open, the name's length is given, and zeros are a `termios`.
    unsafe {
        assert_eq!(libc::unlockpt(master), 0);
        assert_eq!(libc::ptsname_r(master, name.as_mut_ptr(), name.len()), 0);
        let slave = open(CStr::from_ptr(name.as_ptr()).to_str().unwrap(), 0);
        let mut modes = std::mem::zeroed();
        assert_eq!(libc::tcgetattr(slave.as_raw_fd(), &mut modes), 0);
        modes.c_lflag = modes.c_lflag & !libc::ECHO | libc::NOFLSH;
        assert_eq!(libc::tcsetattr(slave.as_raw_fd(), libc::TCSANOW, &modes), 0);
        slave
    }
}

impl Terminal {
    pub fn start(command: &mut Command) -> Self {
        Self::start_with(command, |_| ())
    }

    /// `adjust` may change the streams and the variables that a terminal gives.
    pub fn start_with(command: &mut Command, adjust: impl FnOnce(&mut Command)) -> Self {
        let master = open("/dev/ptmx", libc::O_NONBLOCK);
        let slave = slave(&master);
        let stream = || slave.try_clone().unwrap();
        command.stdin(stream()).stdout(stream()).stderr(stream());
        adjust(command.env("TERM", "xterm").env_remove("NO_COLOR"));
        // SAFETY: the child only makes system calls.
        unsafe {
            command.pre_exec(|| {
                // A shell's background jobs ignore it, and the tests may be one.
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                match libc::setsid() == -1 || libc::ioctl(0, libc::TIOCSCTTY, 0) == -1 {
                    true => Err(std::io::Error::last_os_error()),
                    false => Ok(()),
                }
            })
        };
        Self {
            master,
            _slave: slave,
            child: command.spawn().unwrap(),
            received: Vec::new(),
        }
    }

    /// All that has been sent to it so far.
    fn received(&mut self) -> String {
        // It ends with an error when there is no more for now.
        let _ = self.master.read_to_end(&mut self.received);
        String::from_utf8_lossy(&self.received).into_owned()
    }

    /// Waits until it has been sent these texts in this order, and returns all that it was sent.
    #[track_caller]
    pub fn wait_for(&mut self, texts: &[&str]) -> String {
        let has_come = eventually(|| {
            let received = self.received();
            let mut texts = texts.iter();
            (texts.try_fold(&*received, |rest, text| Some(rest.split_once(text)?.1))).is_some()
        });
        assert!(has_come, "no {texts:?} in {:?}", self.received());
        self.received()
    }

    pub fn press_ctrl_c(&mut self) {
        self.master.write_all(b"\x03").unwrap();
    }

    /// Presses Ctrl-C, of which the program must die, and returns what stays on the screen.
    #[track_caller]
    pub fn interrupt(mut self) -> String {
        self.press_ctrl_c();
        let (status, sent) = self.finish();
        assert_eq!(status.signal(), Some(libc::SIGINT), "{sent:?}");
        screen(&sent)
    }

    /// Waits for the program's end, and returns all that it sent.
    #[track_caller]
    pub fn finish(mut self) -> (ExitStatus, String) {
        let has_ended = eventually(|| {
            self.received();
            self.child.try_wait().unwrap().is_some()
        });
        assert!(has_ended, "still running after {:?}", self.received());
        (self.child.wait().unwrap(), self.received())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The text that is on the screen once `sent` has been sent to it.
pub fn screen(sent: &str) -> String {
    let (mut lines, mut line, mut column) = (String::new(), Vec::new(), 0);
    let mut sent = sent.chars();
    while let Some(character) = sent.next() {
        match character {
            '\r' => column = 0,
            '\n' => lines.extend(line.drain(..).chain(['\n'])),
            '\x1b' => match sent.find(char::is_ascii_alphabetic) {
                Some('K') => line.truncate(column),
                Some('m') => {}
                other => panic!("an escape sequence ends in {other:?}"),
            },
            _ => {
                line.resize(line.len().max(column + 1), ' ');
                line[column] = character;
                column += 1;
            }
        }
    }
    lines.extend(line);
    lines
}
