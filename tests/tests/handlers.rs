//! What handlers may do, and what happens when they fail or are missing.

use std::sync::{Mutex, mpsc};
use std::time::Duration;

use aqlrt::{Backend, Buffer, ErrorKind, Gpu, Grid, Launch, Result, Runtime};
use aqlrt_tests::basic::{add, count_aloud, never_ends};
use aqlrt_tests::calls::{chain, echo, tick, tick_then_count};

use crate::support::{PATIENCE, assert_fails, run, runtime, within_deadline};

fn echo_once(gpu: &Gpu, values: &mut Buffer<u64>) -> Result<Launch> {
    gpu.queue()?
        .launch::<chain>(Grid::linear(values.len(), 64), (1, values))
}

/// Starts a call to `tick` whose handler blocks until the sender is dropped.
fn blocked_call(rt: &Runtime) -> (Launch, Buffer<u32>, mpsc::Sender<()>) {
    let ((entered, is_in), (release, released)) = (mpsc::channel(), mpsc::channel());
    let released = Mutex::new(released);
    rt.serve::<tick>(move |()| {
        entered.send(()).unwrap();
        let _ = released.lock().unwrap().recv();
    });
    let gpu = rt.gpu(0).unwrap();
    let mut count = gpu.buffer(&[0u32]).unwrap();
    let launch = gpu
        .queue()
        .unwrap()
        .launch::<tick_then_count>((), (&mut count,));
    is_in.recv_timeout(PATIENCE).unwrap();
    (launch.unwrap(), count, release)
}

#[test]
fn a_function_that_nobody_serves_refuses_the_launch() {
    let rt = runtime();
    let (gpu, mut values) = (rt.gpu(0).unwrap(), rt.shared_buffer(&[1u64]).unwrap());
    let parts = ["`chain`", "aqlrt_tests::calls::echo", "Runtime::serve"];
    assert_fails(echo_once(&gpu, &mut values), ErrorKind::HostCall, &parts);
    rt.serve::<echo>(|value| value + 1);
    run(echo_once(&gpu, &mut values)).unwrap();
    assert_eq!(values.read().unwrap(), [2]);
}

#[test]
fn a_handlers_panic_fails_its_launch_alone() {
    let rt = runtime();
    let gpu = rt.gpu(0).unwrap();
    for quick in [false, true] {
        let handler = |value| {
            if value == 13 {
                panic!("unlucky {value}")
            } else {
                value + 1
            }
        };
        match quick {
            true => rt.serve_quick::<echo>(handler),
            false => rt.serve::<echo>(handler),
        }
        let [mut bad, mut good] = [13u64, 1].map(|value| gpu.buffer(&[value; 100]).unwrap());
        let (failing, passing) = (echo_once(&gpu, &mut bad), echo_once(&gpu, &mut good));
        assert_fails(
            run(failing),
            ErrorKind::HostCall,
            &["`chain`", "`echo`", "unlucky 13"],
        );
        run(passing).unwrap();
        assert_eq!(good.read().unwrap(), [2; 100]);
    }
}

#[test]
fn a_blocked_handler_holds_up_no_other_call() {
    let rt = runtime();
    let (blocked, count, release) = blocked_call(&rt);
    rt.serve::<echo>(|value| value + 1);
    let mut values = rt.shared_buffer(&[1u64; 200]).unwrap();
    run(echo_once(&rt.gpu(0).unwrap(), &mut values)).unwrap();
    assert_eq!(values.read().unwrap(), [2; 200]);

    let early = blocked.wait_timeout(Duration::from_millis(1));
    assert_fails(early, ErrorKind::Timeout, &["`tick_then_count`"]);
    drop(release);
    blocked.wait_timeout(PATIENCE).unwrap();
    assert_eq!(count.read().unwrap(), [1]);
}

#[test]
fn a_handler_allocates_launches_and_drops_while_its_caller_waits() {
    let rt = runtime();
    let gpu = rt.gpu(0).unwrap();
    let theirs = gpu.clone();
    rt.serve::<echo>(move |value| {
        let mut scratch = theirs.shared_buffer(&[value as u32]).unwrap();
        let queue = theirs.queue().unwrap();
        run(queue.launch::<add>(Grid::linear(1, 1), (5, &mut scratch))).unwrap();
        scratch.read().unwrap()[0].into()
    });
    let mut values = gpu.buffer(&[1u64, 2, 3]).unwrap();
    run(echo_once(&gpu, &mut values)).unwrap();
    assert_eq!(values.read().unwrap(), [6, 7, 8]);
}

#[test]
fn dropping_the_runtime_releases_a_wave_whose_handler_is_blocked() {
    within_deadline(|| {
        let rt = runtime();
        let (launch, count, _never_released) = blocked_call(&rt);
        drop(rt);
        assert_fails(launch.wait(), ErrorKind::Shutdown, &["runtime was dropped"]);
        assert_eq!(count.read().unwrap(), [0]);
    });
}

#[test]
fn calls_are_answered_while_a_peers_queues_and_modules_come_and_go() {
    within_deadline(|| {
        let rt = runtime();
        rt.serve::<echo>(|value| value + 1);
        let (a, b) = (rt.gpu(0).unwrap(), rt.gpu(1).unwrap());
        let mut values = a.buffer(&[0u64; 64]).unwrap();
        let args = (2000, &mut values);
        let launch = a
            .queue()
            .unwrap()
            .launch::<chain>(Grid::linear(64, 64), args)
            .unwrap();
        while launch
            .wait_timeout(Duration::ZERO)
            .is_err_and(|it| it.kind() == ErrorKind::Timeout)
        {
            let code = <chain as aqlrt::Kernel>::code();
            drop(aqlrt::raw::Module::load(&b, code).unwrap());
            drop(aqlrt::raw::HardwareQueue::new(&b, 64).unwrap());
        }
        assert_eq!(values.read().unwrap(), [2000; 64]);
    });
}

#[test]
fn a_gpu_without_host_atomics_is_refused_only_the_kernels_that_need_them() {
    let builder = Runtime::builder().backend(Backend::Emu);
    let rt = builder.emulate_no_host_atomics(1).build().unwrap();
    rt.serve::<echo>(|value| value);
    let gpu = rt.gpu(1).unwrap();
    let refused = echo_once(&gpu, &mut gpu.buffer(&[0]).unwrap());
    assert_fails(
        refused,
        ErrorKind::Unsupported,
        &["`chain`", "GPU 1", "atomics"],
    );

    let queue = gpu.queue().unwrap();
    let refused = queue.launch::<never_ends>((), (&mut gpu.shared_buffer(&[1]).unwrap(),));
    assert_fails(
        refused,
        ErrorKind::Unsupported,
        &["`never_ends`", "GPU 1", "atomics"],
    );
    run(queue.launch::<never_ends>((), (&mut gpu.buffer(&[1]).unwrap(),))).unwrap();

    let mut data = gpu.buffer(&[1u32]).unwrap();
    run(gpu
        .queue()
        .unwrap()
        .launch::<add>(Grid::linear(1, 1), (1, &mut data)))
    .unwrap();
    assert_eq!(data.read().unwrap(), [2]);
}

#[test]
fn a_handlers_wait_for_what_waits_for_it_is_an_error() {
    let rt = runtime();
    let gpu = rt.gpu(0).unwrap();
    let (hand_over, handed) = mpsc::channel::<(Launch, Buffer<u32>, aqlrt::Queue)>();
    let (handed, theirs) = (Mutex::new(handed), gpu.clone());
    rt.serve::<tick>(move |()| {
        let (own, mut count, queue) = handed.lock().unwrap().recv_timeout(PATIENCE).unwrap();
        let (one, mut other) = (Grid::linear(1, 1), theirs.buffer(&[0u32]).unwrap());
        let parts = ["cannot wait for the launch"];
        assert_fails(own.wait_timeout(PATIENCE), ErrorKind::Deadlock, &parts);
        let behind = queue.launch::<add>(one, (1, &mut other));
        assert_fails(run(behind), ErrorKind::Deadlock, &parts);
        let conflicting = theirs.queue().unwrap().launch::<add>(one, (1, &mut count));
        assert_fails(run(conflicting), ErrorKind::Deadlock, &parts);
        assert_fails(count.read(), ErrorKind::Deadlock, &parts);
    });
    let (queue, mut count) = (gpu.queue().unwrap(), gpu.buffer(&[0u32]).unwrap());
    let launch = queue.launch::<tick_then_count>((), (&mut count,)).unwrap();
    hand_over.send((launch.clone(), count, queue)).unwrap();
    launch.wait_timeout(PATIENCE).unwrap();
}

#[test]
fn printing_outlives_the_runtime() {
    let ((printed, lines), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let released = Mutex::new(released);
    let sink = move |_, text: &str| {
        printed.send(text.to_owned()).unwrap();
        let _ = released.lock().unwrap().recv();
    };
    let rt = Runtime::builder().output(sink).build().unwrap();
    let launch = rt
        .gpu(0)
        .unwrap()
        .queue()
        .unwrap()
        .launch::<count_aloud>((), (3,));
    assert_eq!(lines.recv_timeout(PATIENCE).unwrap(), "0\n");
    drop((rt, release));
    run(launch).unwrap();
    assert_eq!(lines.try_iter().collect::<String>(), "1\n2\n");
}

#[test]
fn a_queue_for_each_launch_does_not_use_up_the_gpus_queues() {
    within_deadline(|| {
        let rt = runtime();
        let (_, mut count, release) = blocked_call(&rt);
        for _ in 0..500 {
            let queue = rt.gpu(0).unwrap().queue().unwrap();
            queue
                .launch::<add>(Grid::linear(1, 1), (1, &mut count))
                .unwrap();
        }
        drop(release);
        assert_eq!(count.read().unwrap(), [501]);
    });
}
