//! Many launches under one doorbell.

use aqlrt::raw::{FenceScope, Header};
use aqlrt::{Backend, ErrorKind, Placement, Runtime};
use aqlrt_tests_streams::{affine, delegate, own_header, spoil, sum};

use crate::support::{assert_fails, run};
use crate::{over, with_rig};

#[test]
fn launches_that_conflict_keep_their_order_through_many_full_batches() {
    with_rig(|rig| {
        let queue = rig.gpu.timed_queue().unwrap();
        let [mut left, mut right, mut total] =
            [1, 2, 0].map(|it| rig.gpu.buffer(&[it; 70]).unwrap());
        let (mut expected, mut last) = ([1u32, 2, 0], None);
        for _ in 0..4 {
            let batch = queue.batch(|batch| {
                (0..341).try_for_each(|round| {
                    batch.launch::<affine>(over(70), (3, round, &mut left))?;
                    batch.launch::<sum>(over(70), (&left, &right, &mut total))?;
                    batch.launch::<sum>(over(70), (&total, &total, &mut right))?;
                    expected[0] = expected[0].wrapping_mul(3).wrapping_add(round);
                    expected[2] = expected[0].wrapping_add(expected[1]);
                    expected[1] = expected[2].wrapping_mul(2);
                    Ok(())
                })
            });
            last = Some(batch.unwrap());
        }
        let span = last.unwrap().wait().unwrap().span().unwrap();
        assert!(span.start < span.end);
        assert_eq!(
            [left, right, total].map(|it| it.read().unwrap()[69]),
            expected
        );
    });
}

#[test]
fn hsa_a_batch_has_system_fences_only_at_its_edges() {
    let gpu = Runtime::builder()
        .backend(Backend::Emu)
        .build()
        .unwrap()
        .gpu(0)
        .unwrap();
    let (queue, none) = (gpu.queue().unwrap(), gpu.zeroed(1).unwrap());
    let [mut a, mut b, mut c, mut d] = [(); 4].map(|()| gpu.zeroed(1).unwrap());
    run(queue.batch(|batch| {
        batch.launch::<own_header>((), (&none, &mut a))?;
        batch.launch::<own_header>((), (&none, &mut b))?;
        batch.launch::<own_header>((), (&a, &mut c))?;
        batch.launch::<own_header>((), (&b, &mut d))
    }))
    .unwrap();
    let headers = [a, b, c, d].map(|it| Header::from_bits(it.read().unwrap()[0] as u16));
    let seen = headers.map(|it| (it.barrier(), it.acquire().unwrap(), it.release().unwrap()));
    use FenceScope::{Agent, None, System};
    let expected = [
        (true, System, Agent),
        (false, None, Agent),
        (true, Agent, None),
        (false, None, None),
    ];
    assert_eq!(seen, expected);
}

#[test]
fn a_batch_that_is_refused_runs_nothing_and_frees_its_buffers() {
    with_rig(|rig| {
        let mut data = rig.gpu.buffer(&[1]).unwrap();
        let too_many = rig.queue.batch(|batch| {
            loop {
                batch.launch::<affine>(over(1), (2, 0, &mut data))?;
            }
        });
        assert_fails(too_many, ErrorKind::InvalidInput, &["`affine`", "1024"]);
        let peeking = rig.queue.batch(|batch| {
            batch.launch::<affine>(over(1), (2, 0, &mut data))?;
            data.read().map(drop)
        });
        assert_fails(peeking, ErrorKind::InvalidInput, &["batch"]);
        let pinned = Placement::host_near(&rig.gpu).pin(&mut [1], |pinned| {
            rig.queue
                .batch(|batch| batch.launch::<affine>(over(1), (2, 0, pinned)))
        });
        assert_fails(pinned.unwrap(), ErrorKind::Unsupported, &["pinned"]);
        run(rig
            .queue
            .batch(|batch| batch.launch::<affine>(over(0), (2, 0, &mut data))))
        .unwrap();
        assert_eq!(data.read().unwrap(), [1]);
    });
}

#[test]
fn hsa_a_batch_names_the_kernel_that_failed_and_takes_no_launcher() {
    with_rig(|rig| {
        let mut data = rig.gpu.buffer(&[1]).unwrap();
        let failed = run(rig.queue.batch(|batch| {
            batch.launch::<affine>(over(1), (2, 0, &mut data))?;
            batch.launch::<spoil>((), (&mut data,))
        }));
        assert_fails(failed, ErrorKind::Panic, &["`spoil`"]);
        let child = rig.gpu.launcher().unwrap();
        let refused = rig
            .queue
            .batch(|batch| batch.launch::<delegate>((), (child, &mut data)));
        assert_fails(refused, ErrorKind::Unsupported, &["`delegate`", "children"]);
    });
}

#[test]
fn work_given_while_a_batch_is_gathered_cannot_overtake_it() {
    with_rig(|rig| {
        let (queue, mut data) = (&rig.queue, rig.gpu.buffer(&[1, 2]).unwrap());
        run(queue.batch(|batch| {
            batch.launch::<affine>(over(1), (2, 0, data.slice_mut(..1)?))?;
            let overtaking = [
                queue.launch::<affine>(over(2), (1, 1, &mut data)),
                queue.fill(&mut data, 0),
                queue.batch(|inner| inner.launch::<affine>(over(2), (1, 1, &mut data))),
            ];
            for refused in overtaking {
                assert_fails(refused, ErrorKind::InvalidInput, &["batch"]);
            }
            queue.fill(data.slice_mut(1..)?, 5).map(drop)
        }))
        .unwrap();
        assert_eq!(data.read().unwrap(), [2, 5]);
    });
}
