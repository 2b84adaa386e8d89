//! Counts what the main thread of a child process does in the sections that it marks.
//!
//! A mark is a `getppid` with arguments, which the kernel ignores and ptrace shows.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use libc::{c_int, c_long, pid_t};

use crate::Result;
use crate::allocator::allocations;

/// What a mark names between sections.
const OUTSIDE: u64 = u64::MAX;

/// The totals of one section.
#[derive(Default)]
pub struct Tally {
    pub times: u64,
    pub allocations: u64,
    /// By number.
    pub system_calls: BTreeMap<c_long, u64>,
}

/// In the child: has what `work` does counted under `section`.
pub fn counted<T>(section: usize, work: impl FnOnce() -> T) -> T {
    // SAFETY: `getppid` touches no memory.
    let mark = |section: u64| unsafe { libc::syscall(libc::SYS_getppid, section, allocations()) };
    mark(section as u64);
    let result = work();
    mark(OUTSIDE);
    result
}

/// Runs `command` to its end, and gives a tally for each of its `N` sections.
pub fn trace<const N: usize>(command: &mut Command) -> Result<[Tally; N]> {
    // SAFETY: the closure makes one system call.
    unsafe { command.pre_exec(|| ptrace(libc::PTRACE_TRACEME as _, 0, 0)) };
    let cannot =
        |cause| format!("cannot trace a child, which counting system calls needs: {cause}");
    let child = command.spawn().map_err(cannot)?.id() as pid_t;
    // It stops once it has been loaded.
    wait(child)?;
    let options = libc::PTRACE_O_TRACESYSGOOD | libc::PTRACE_O_EXITKILL;
    ptrace(libc::PTRACE_SETOPTIONS as _, child, options as usize)?;

    let mut tallies = [(); N].map(|()| Tally::default());
    let (mut section, mut allocated) = (OUTSIDE, 0);
    let mut entering = false;
    while next_stop(child)? {
        entering = !entering;
        if !entering {
            continue;
        }
        let (number, [marked, allocations]) = system_call(child)?;
        let tally = tallies.get_mut(section as usize);
        if number == libc::SYS_getppid {
            if let Some(tally) = tally {
                tally.times += 1;
                tally.allocations += allocations - allocated;
            }
            (section, allocated) = (marked, allocations);
        } else if let Some(tally) = tally {
            *tally.system_calls.entry(number).or_default() += 1;
        }
    }
    Ok(tallies)
}

/// Runs `child` until it enters or leaves a system call; false if it ends well instead.
fn next_stop(child: pid_t) -> Result<bool> {
    let mut signal = 0;
    loop {
        ptrace(libc::PTRACE_SYSCALL as _, child, signal as usize)?;
        match wait(child)? {
            0 => return Ok(false),
            status if libc::WIFSTOPPED(status) => signal = libc::WSTOPSIG(status),
            status => return Err(format!("the traced child failed (status {status:#x})").into()),
        }
        if signal == libc::SIGTRAP | 0x80 {
            return Ok(true);
        }
    }
}

fn wait(child: pid_t) -> io::Result<c_int> {
    let mut status = 0;
    // SAFETY: it writes only `status`.
    match unsafe { libc::waitpid(child, &raw mut status, 0) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(status),
    }
}

/// For requests that take `data` as a number.
fn ptrace(request: c_long, child: pid_t, data: usize) -> io::Result<()> {
    // SAFETY: such requests touch none of our memory.
    match unsafe { libc::syscall(libc::SYS_ptrace, request, child, 0usize, data) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// The number and first arguments of the call that `child` is entering. They are read from its
/// registers, since some sandboxes lack `PTRACE_GET_SYSCALL_INFO`.
#[cfg(target_arch = "x86_64")]
fn system_call(child: pid_t) -> Result<(c_long, [u64; 2])> {
    let mut registers = std::mem::MaybeUninit::<libc::user_regs_struct>::uninit();
    // SAFETY: it fills `registers` unless it fails.
    let registers = unsafe {
        if libc::ptrace(libc::PTRACE_GETREGS, child, 0usize, registers.as_mut_ptr()) == -1 {
            return Err(io::Error::last_os_error().into());
        }
        registers.assume_init()
    };
    Ok((registers.orig_rax as c_long, [registers.rdi, registers.rsi]))
}

#[cfg(not(target_arch = "x86_64"))]
fn system_call(_: pid_t) -> Result<(c_long, [u64; 2])> {
    Err("counting system calls needs an x86-64 host".into())
}
