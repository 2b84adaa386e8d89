//! What a trace shows.

use std::sync::Barrier;
use std::time::Duration;

use aqlrt::{Backend, ErrorKind, Grid, Runtime, Unchecked};
use aqlrt_tests_trace::traced::*;
use serde_json::json;

use crate::reader::{names, on, trace_of};
use crate::support::{assert_fails, at_both_wave_sizes, run, runtime, within_deadline};

const ODD_NAME: &str = "a \"b\" \\ \n\t\0 区域 🦀";

#[test]
fn each_queue_shows_its_work_in_order_on_one_clock() {
    let slices = trace_of(Runtime::builder(), |rt| {
        let (gpu, grid) = (rt.gpu(0).unwrap(), Grid::linear(100, 32));
        let (first, second) = (gpu.queue().unwrap(), gpu.queue().unwrap());
        let (mut a, mut b) = (gpu.buffer(&[0; 100]).unwrap(), gpu.zeroed(100).unwrap());
        first.upload(&mut a, vec![5; 100]).unwrap();
        let launch = first.launch::<bump>(grid, (&mut a,)).unwrap();
        let nap = || std::thread::sleep(Duration::from_millis(5));
        first.callback(nap).unwrap();
        first.copy(&mut b, &a).unwrap();
        run(second.batch(|batch| {
            batch.launch::<bump>(grid, (&mut a,))?;
            batch.launch::<bump>(grid, (&mut b,))
        }))
        .unwrap();
        assert_eq!(b.read().unwrap(), [7; 100]);
        assert!(run(Ok(launch)).unwrap().span().is_some());
    });
    let (first, second) = (on(&slices, "queue 0"), on(&slices, "queue 1"));
    let blocking = on(&slices, "blocking copies");
    assert_eq!(
        names(&slices, "queue 0"),
        ["upload", "bump", "callback", "copy"]
    );
    assert_eq!(names(&slices, "queue 1"), ["batch"]);
    assert_eq!(names(&slices, "blocking copies"), ["write", "fill", "read"]);
    let chain = [&blocking[..2], &first, &second, &blocking[2..]].concat();
    assert!(
        chain.array_windows().all(|[a, b]| a.precedes(b)),
        "{chain:#?}"
    );
    assert!(first[2].end - first[2].start >= 4_999_000);
    assert_eq!(first[3].args, json!({"bytes": 400, "launch": 3}));
    assert_eq!(names(&slices, "queue 1: in batches"), ["bump"; 2]);
    assert!(
        on(&slices, "queue 1: in batches")
            .iter()
            .all(|it| second[0].holds(it))
    );
    assert!(slices.iter().all(|it| it.gpu.starts_with("GPU 0 (")));
}

#[test]
fn each_wave_shows_in_each_zone_that_it_enters() {
    let check = |builder, lanes: usize| {
        let slices = trace_of(builder, |rt| {
            let gpu = rt.gpu(0).unwrap();
            let (queue, mut data) = (gpu.queue().unwrap(), gpu.zeroed(130).unwrap());
            run(queue.launch::<bump>(Grid::linear(512, 128), (&mut data,))).unwrap();
            assert_eq!(data.read().unwrap(), [1; 130]);
        });
        let (kernel, whole) = (on(&slices, "queue 0")[0], on(&slices, "zone: whole"));
        let parts = on(&slices, &format!("zone: {ODD_NAME}"));
        assert_eq!(
            (whole.len(), parts.len()),
            (512 / lanes, 130usize.div_ceil(lanes))
        );
        for group in 0..4 {
            let args = json!({"workgroup": [group, 0, 0], "launch": 0});
            assert_eq!(
                whole.iter().filter(|it| it.args == args).count(),
                128 / lanes
            );
        }
        assert!(whole.iter().all(|it| kernel.holds(it)), "{slices:#?}");
        for part in parts {
            assert_eq!(part.name, ODD_NAME);
            assert!(
                whole
                    .iter()
                    .any(|it| it.args == part.args && it.holds(part))
            );
        }
    };
    check(Runtime::builder(), 32);
    if runtime().backend() != Backend::Cuda {
        check(Runtime::builder().wave_size(aqlrt::WaveSize::Wave64), 64);
    }
}

#[test]
fn zones_do_nothing_without_a_trace() {
    let gpu = Runtime::builder()
        .trace("")
        .build()
        .unwrap()
        .gpu(0)
        .unwrap();
    let (queue, mut data) = (gpu.queue().unwrap(), gpu.zeroed(70).unwrap());
    let report = run(queue.launch::<bump>(Grid::linear(70, 64), (&mut data,))).unwrap();
    assert_eq!((report.span(), data.read().unwrap()), (None, vec![1; 70]));
}

#[test]
fn zones_need_no_atomics_to_the_host() {
    let builder = Runtime::builder().backend(Backend::Emu);
    let slices = trace_of(builder.emulate_no_host_atomics(0), |rt| {
        let gpu = rt.gpu(0).unwrap();
        let (queue, mut data) = (gpu.queue().unwrap(), gpu.zeroed(1).unwrap());
        run(queue.launch::<bump>(Grid::linear(64, 32), (&mut data,))).unwrap();
    });
    assert_eq!(names(&slices, "zone: whole").len(), 2);
}

#[test]
fn hsa_children_show_through_their_zones_on_their_own_gpu() {
    at_both_wave_sizes(|builder| {
        let slices = trace_of(builder, |rt| {
            let (queue, peer) = (rt.gpu(0).unwrap().queue().unwrap(), rt.gpu(1).unwrap());
            let mut data = rt.shared_buffer(&[0; 20]).unwrap();
            run(queue.callback(|| ())).unwrap();
            run(queue.launch::<parent>((), (peer.launcher().unwrap(), &mut data))).unwrap();
        });
        let (&[above], &[below]) = (&*on(&slices, "zone: parent"), &*on(&slices, "zone: whole"))
        else {
            panic!("{slices:#?}");
        };
        assert!(above.gpu.starts_with("GPU 0") && below.gpu.starts_with("GPU 1"));
        assert!(above.args["launch"] == 1 && below.args["launch"] == 1);
    });
}

#[test]
fn host_calls_that_overlap_get_a_track_each() {
    let slices = within_deadline(|| {
        trace_of(Runtime::builder(), |rt| {
            let all_four = Barrier::new(4);
            rt.serve_batch::<slow>(move |lanes| {
                all_four.wait();
                lanes
            });
            rt.serve_quick::<quick>(|x| x + 1);
            let gpu = rt.gpu(0).unwrap();
            let (queue, mut data) = (gpu.queue().unwrap(), gpu.zeroed(20).unwrap());
            run(queue.launch::<ask>(Grid::linear(20, 5), (&mut data,))).unwrap();
        })
    });
    let (kernel, calls) = (
        on(&slices, "queue 0")[0],
        on(&slices, "queue 0: host calls"),
    );
    assert_eq!(
        names(&slices, "queue 0: host calls"),
        [["slow"; 4], ["quick"; 4]].concat()
    );
    assert!(calls[3].start <= calls[0].end, "they met at the barrier");
    let args = json!({"lanes": 5, "launch": 0});
    assert!(
        calls.iter().all(|it| kernel.holds(it) && it.args == args),
        "{slices:#?}"
    );
}

#[test]
fn printing_shows_as_a_host_call() {
    let slices = trace_of(Runtime::builder().output(|_, _| ()), |rt| {
        rt.serve_quick::<quick>(|x| x + 1);
        run(rt
            .gpu(0)
            .unwrap()
            .queue()
            .unwrap()
            .launch::<chatter>((), (2,)))
        .unwrap();
    });
    assert_eq!(
        names(&slices, "queue 0: host calls"),
        ["quick", "quick", "print"]
    );
}

#[test]
fn more_slices_than_may_wait_are_all_written() {
    const COPIES: usize = 40_000;
    let slices = trace_of(Runtime::builder(), |rt| {
        let mut data = rt.shared_buffer(&[0u8]).unwrap();
        (1..COPIES).for_each(|_| data.write(&[1]).unwrap());
    });
    assert_eq!(slices.len(), COPIES);
}

#[test]
fn a_failure_shows_with_its_cause_and_the_trace_outlasts_a_fault() {
    let slices = trace_of(Runtime::builder().backend(Backend::Emu), |rt| {
        let gpu = rt.gpu(0).unwrap();
        let (queue, mut data) = (gpu.queue().unwrap(), gpu.zeroed(1).unwrap());
        assert_fails(run(queue.launch::<give_up>((), ())), ErrorKind::Panic, &[]);
        // SAFETY: the emulator stops the store.
        let faulty = queue.launch::<stray>(unsafe { Unchecked::new(()) }, (8,));
        assert_fails(run(faulty), ErrorKind::Fault, &[]);
        run(queue.launch::<bump>(Grid::linear(1, 1), (&mut data,))).unwrap();
    });
    let error = |track| on(&slices, track)[0].args["error"].as_str().unwrap();
    assert_eq!(names(&slices, "queue 0"), ["give_up", "bump"]);
    assert!(error("queue 0").contains("a \"quoted\" reason"));
    assert!(error("queue 0: unfinished").contains("`stray`"));
    assert_eq!(names(&slices, "zone: whole").len(), 1);
}
