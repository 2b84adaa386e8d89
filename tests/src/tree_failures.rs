//! Trees that fail, or would never end.

#![cfg(not(target_arch = "nvptx64"))]

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use aqlrt_device::prelude::*;
use aqlrt_device::{Pause, is_cancelled, sleep};

use crate::children::{count, fill, gate, open, over, tick};
use crate::launches::route;

#[host_fn]
pub fn broken();

#[derive(Clone, Copy, Debug)]
pub enum Cause {
    Panic,
    Handler,
    Refusal,
}

impl Cause {
    pub const ALL: [Self; 3] = [Self::Panic, Self::Handler, Self::Refusal];
}

#[inline(never)]
fn fail<'t>(cause: u32, child: Launcher<'t, tick>, counts: &'t [AtomicU32]) {
    match Cause::ALL[cause as usize] {
        Cause::Panic => panic!("as planned"),
        Cause::Handler => broken(),
        Cause::Refusal => child.launch(Grid::linear(1, 0), (counts,)),
    }
}

#[kernel(single)]
pub fn culprit<'t>(cause: u32, child: Launcher<'t, tick>, counts: &'t [AtomicU32]) {
    fail(cause, child, counts);
}

/// Where in a tree the failure comes.
#[derive(Clone, Copy, Debug)]
pub enum Site {
    ChildOfAPollingParent,
    JoinedChild,
    InnerContinuation,
    FirstStep,
    MiddleStep,
    FirstTail,
    ChildBeforeATail,
    RootAfterAddingATail,
    JoinClosure,
    SequenceClosure,
}

impl Site {
    pub const ALL: [Self; 10] = [
        Self::ChildOfAPollingParent,
        Self::JoinedChild,
        Self::InnerContinuation,
        Self::FirstStep,
        Self::MiddleStep,
        Self::FirstTail,
        Self::ChildBeforeATail,
        Self::RootAfterAddingATail,
        Self::JoinClosure,
        Self::SequenceClosure,
    ];
}

/// Every tick here comes after the failure, so none may run.
#[kernel(single)]
pub fn fail_at<'t>(
    site: usize,
    cause: u32,
    bad: Launcher<'t, culprit>,
    hold: Launcher<'t, gate>,
    late: Launcher<'t, tick>,
    counts: &'t [AtomicU32],
) {
    let (one, args) = (over(1), (cause, late, counts));
    match Site::ALL[site] {
        Site::ChildOfAPollingParent => {
            bad.launch((), args);
            while !is_cancelled() {
                sleep(Pause::Long);
            }
            late.launch(one, (counts,));
            let _ = late.try_launch(one, (counts,));
            late.launch_after(one, (counts,), |_, _| ());
            late.launch_tail(one, (counts,));
            in_order(|s| s.then(late, one, (counts,)));
        }
        Site::JoinedChild => late.launch_after(one, (counts,), |join, (counts,)| {
            join.on(bad).launch((), (cause, join.on(late), counts));
        }),
        Site::InnerContinuation => late.launch_after(one, (counts,), |join, (counts,)| {
            let args = (cause, join.on(late), counts);
            join.on(bad).launch_after((), args, |_, _| ());
        }),
        site @ (Site::FirstStep | Site::MiddleStep) => in_order(|s| {
            if let Site::MiddleStep = site {
                s.then(hold, (), (counts,));
                open(counts);
            }
            s.then(bad, (), args);
            (0..2).for_each(|_| s.then(late, one, (counts,)));
        }),
        Site::FirstTail => {
            bad.launch_tail((), args);
            late.launch_tail(one, (counts,));
        }
        Site::ChildBeforeATail => {
            late.launch_tail(one, (counts,));
            bad.launch((), args);
        }
        Site::RootAfterAddingATail => {
            late.launch_tail(one, (counts,));
            fail(cause, late, counts);
        }
        Site::JoinClosure => late.launch_after(one, (counts,), |join, (counts,)| {
            let (late, hold) = (join.on(late), join.on(hold));
            late.launch_after(one, (counts,), |join, (counts,)| {
                join.on(hold).launch((), (counts,));
                fail(cause, join.on(late), counts);
            });
        }),
        Site::SequenceClosure => in_order(|s| {
            s.then(hold, (), (counts,));
            (0..2).for_each(|_| s.then(late, one, (counts,)));
            fail(cause, late, counts);
        }),
    }
}

/// Fills the ring, spills `spills` ticks, adds a continuation and a tail, and opens `done`. It
/// leaves the gate shut.
#[kernel(single)]
pub fn pile_up<'t>(
    hold: Launcher<'t, gate>,
    child: Launcher<'t, tick>,
    spills: u32,
    counts: &'t [AtomicU32],
    done: &'t [AtomicU32],
) {
    fill(hold, child, u32::MAX, counts);
    (0..spills).for_each(|_| child.launch(over(1), (counts,)));
    child.launch_after(over(1), (counts,), |join, (counts,)| {
        join.on(child).launch(over(1), (counts,));
    });
    child.launch_tail(over(1), (counts,));
    open(done);
}

/// Ticks and launches itself for ever, by each route but a tail in turn.
#[kernel(single)]
pub fn endless<'t>(
    here: Launcher<'t, endless>,
    there: Launcher<'t, endless>,
    way: u32,
    counts: &'t [AtomicU32],
) {
    counts[count::TICKS].fetch_add(1, Relaxed);
    let args = (there, here, (way + 1) % route::TAIL, counts);
    match way {
        route::CHILD => there.launch((), args),
        route::CONTINUATION => there.launch_after((), args, |_, _| ()),
        _ => in_order(|s| s.then(there, (), args)),
    }
}
