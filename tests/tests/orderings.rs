//! What a signal or a doorbell publishes, its waiter sees. It takes the emulator's memory model to
//! tell, so these tests turn that on.

use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};

use aqlrt::raw::{AmdSignal, BarrierAnd, Packet, SignalHandle};
use aqlrt::{Backend, EmulatorChecks, ErrorKind, Result, Runtime};
use aqlrt_tests::orderings::{MESSAGE, Party, hand_over, role};
use aqlrt_tests::raw::ORDERINGS;
use bytemuck::Zeroable;

use crate::raw_support::{IdleQueue, start};
use crate::support::{PATIENCE, assert_fails};
use crate::tree_support::over_seeds;

/// What the receiver, in another workgroup, reads. The signals have no mailbox, whose own release
/// would hide a missing one.
fn pass(rt: &Runtime, role: u32, release: Ordering, acquire: Ordering) -> Result<u32> {
    let (ready, queue) = (
        rt.shared_buffer(&[AmdSignal::new(-1)])?,
        IdleQueue::new(rt, 64, 0),
    );
    let party = |role, order| Party {
        role,
        ordering: ORDERINGS.iter().position(|it| *it == order).unwrap() as u32,
        ready: SignalHandle(ready.address().0),
        flag: SignalHandle(queue.doorbell.address().0),
        word: queue.ring.address(),
        queue: queue.handle(),
        received: 0,
    };
    let mut parties = [Party::zeroed(); 129];
    (parties[0], parties[128]) = (party(role::RECEIVE, acquire), party(role, release));
    // SAFETY: all that they name outlives the launch. A race, which one test makes, is safe on the
    // emulator.
    let started = unsafe { start::<hand_over, _>(rt, &parties) };
    started.0.wait_timeout(PATIENCE)?;
    Ok(started.1.read()?[0].received as u32)
}

#[test]
fn a_signal_carries_what_was_written_before_it() {
    over_seeds(|builder, _| {
        let rt = builder
            .emulator_checks(EmulatorChecks::Full)
            .build()
            .unwrap();
        for role in [role::STORE, role::ADD, role::AND] {
            for (release, acquire) in [(Release, Acquire), (AcqRel, AcqRel), (SeqCst, SeqCst)] {
                assert_eq!(pass(&rt, role, release, acquire).unwrap(), MESSAGE);
            }
        }
    });
}

#[test]
fn a_doorbell_never_overtakes_its_header() {
    over_seeds(|builder, _| {
        let rt = builder
            .emulator_checks(EmulatorChecks::Full)
            .build()
            .unwrap();
        let header = pass(&rt, role::ENQUEUE, Release, Acquire).unwrap();
        assert_eq!(header, BarrierAnd::new([]).to_raw().first_word());
    });
}

#[test]
fn a_relaxed_wait_is_reported() {
    let builder = Runtime::builder().backend(Backend::Emu);
    let rt = builder
        .emulator_checks(EmulatorChecks::Full)
        .build()
        .unwrap();
    let parts = ["hand_over", "a fence is missing", "needs an acquire fence"];
    assert_fails(
        pass(&rt, role::STORE, Release, Relaxed),
        ErrorKind::Fault,
        &parts,
    );
}
