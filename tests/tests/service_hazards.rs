//! What the threads that serve kernels must withstand: lost interrupts, crowds and mixed producers.

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Instant;

use aqlrt::raw::{AgentDispatch, AmdSignal, BarrierAnd, Module, Packet, SoftQueue};
use aqlrt::{Backend, Grid, Runtime, WaveSize};
use aqlrt_abi::protocol::wake::{ASLEEP, AWAKE};
use aqlrt_abi::wire::CallQueue;
use aqlrt_tests::calls::{chain, echo};
use aqlrt_tests::corruption::describe_calls;
use aqlrt_tests::raw::send;
use bytemuck::Zeroable;

use crate::raw_support::{
    ByHand, GLANCE, compile, completing, hardware_queue, link, parcel, signal, start,
};
use crate::support::{PATIENCE, run, runtime, within_deadline};

#[test]
fn a_call_whose_interrupt_is_dropped_returns() {
    let rt = runtime();
    rt.serve::<echo>(|value| value + 1);
    let queue = rt.gpu(0).unwrap().queue().unwrap();
    let mut calls = rt.shared_buffer(&[CallQueue::zeroed()]).unwrap();
    run(queue.launch::<describe_calls>((), (&mut calls,))).unwrap();
    let doorbell = calls.read().unwrap()[0].doorbell.0 as *mut AmdSignal;
    // SAFETY: the doorbell lasts as long as the runtime, and both words are aligned.
    let (value, mailbox) = unsafe {
        (
            AtomicI64::from_ptr((&raw mut (*doorbell).value).cast()),
            AtomicU64::from_ptr((&raw mut (*doorbell).event_mailbox_ptr).cast()),
        )
    };
    // A kernel that finds no mailbox changes the value and sends no interrupt.
    let hidden = mailbox.swap(0, Relaxed);
    assert_ne!(hidden, 0);
    let start = Instant::now();
    while value.load(Acquire) != ASLEEP {
        assert!(start.elapsed() < PATIENCE, "the thread never slept");
        thread::yield_now();
    }
    thread::sleep(GLANCE);
    let mut values = rt.shared_buffer(&[5]).unwrap();
    run(queue.launch::<chain>(Grid::linear(1, 1), (1, &mut values))).unwrap();
    assert_eq!(values.read().unwrap(), [6]);
    mailbox.store(hidden, Relaxed);
}

/// Without the ring a call would still return, but only when the thread's longest sleep had ended.
#[test]
fn a_wave_whose_reply_is_late_rings_the_doorbell() {
    let rt = Runtime::builder().backend(Backend::Emu).build().unwrap();
    let ((entered, is_in), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let released = Mutex::new(released);
    rt.serve_quick::<echo>(|value| value);
    let queues = [(); 2].map(|()| rt.gpu(0).unwrap().queue().unwrap());
    let mut calls = rt.shared_buffer(&[CallQueue::zeroed()]).unwrap();
    run(queues[0].launch::<describe_calls>((), (&mut calls,))).unwrap();
    let doorbell = calls.read().unwrap()[0].doorbell.0 as *mut AmdSignal;
    // SAFETY: the doorbell lasts as long as the runtime, and the word is aligned.
    let value = unsafe { AtomicI64::from_ptr((&raw mut (*doorbell).value).cast()) };
    rt.serve_quick::<echo>(move |value| {
        entered.send(()).unwrap();
        let _ = released.lock().unwrap().recv_timeout(2 * PATIENCE);
        value + 1
    });
    let [mut first, mut second] = [5, 7].map(|it| rt.shared_buffer(&[it]).unwrap());
    let held_up = queues[0].launch::<chain>(Grid::linear(1, 1), (1, &mut first));
    is_in.recv_timeout(PATIENCE).unwrap();
    value.store(AWAKE, Relaxed);
    // The thread is stuck in the handler, so it cannot overwrite the id that this wave rings with.
    let behind = queues[1].launch::<chain>(Grid::linear(1, 1), (1, &mut second));
    let start = Instant::now();
    while value.load(Acquire) < 0 && start.elapsed() < PATIENCE {
        thread::yield_now();
    }
    let rung = value.load(Acquire);
    drop(release);
    assert!(rung >= 0, "the doorbell holds {rung}");
    run(held_up).and(run(behind)).unwrap();
    assert_eq!([first, second].map(|it| it.read().unwrap()[0]), [6, 8]);
}

#[test]
fn a_call_sends_at_most_one_atomic_across_the_bus_however_many_waves_contend() {
    const ROUNDS: u32 = 20;
    let builder = Runtime::builder().backend(Backend::Emu).call_ring(4);
    let rt = builder.wave_size(WaveSize::Wave32).build().unwrap();
    rt.serve_quick::<echo>(|value| value + 1);
    let gpu = rt.gpu(0).unwrap();
    let bus_atomics = || gpu.emulated_counters().unwrap().total.system_atomics;
    for waves in [1, 16, 256] {
        let mut values = gpu.buffer(&vec![0; 32 * waves]).unwrap();
        let (before, grid) = (bus_atomics(), Grid::linear(32 * waves, 32));
        run((gpu.queue().unwrap()).launch::<chain>(grid, (ROUNDS, &mut values))).unwrap();
        let spent = bus_atomics() - before;
        let calls = waves as u64 * u64::from(ROUNDS);
        assert!(spent <= calls, "{spent} for {waves} waves");
        assert_eq!(values.read().unwrap(), vec![u64::from(ROUNDS); 32 * waves]);
    }
}

#[test]
fn the_host_a_rust_kernel_and_a_c_kernel_share_one_soft_queue() {
    const EACH: u64 = 96;
    const C_WAVES: usize = 4;
    const SLOTS: u32 = 4;
    let [host, rust, c] = [0x8001, 0x8002, 0x8003];
    within_deadline(move || {
        let (rt, source) = (runtime(), include_str!("../c/producer.c"));
        let gpu = rt.gpu(1).unwrap();
        let code = link(&compile(source, &["-xc", "-mcpu=gfx1100"]));
        let module = Module::load(&gpu, &code).unwrap();
        let log = Arc::new(Mutex::new(Vec::new()));
        let logged = Arc::clone(&log);
        let soft = SoftQueue::new(&gpu, SLOTS, move |call| {
            let AgentDispatch { function, args, .. } = *call.packet();
            logged.lock().unwrap().push((function, args[0]));
            if function == c {
                call.write_result(&(args[0] + 1))?;
            }
            Ok(())
        });
        let soft = soft.unwrap();
        // SAFETY: no packet of the host's has a return address, and its signals outlive it.
        let enqueue = |packet| unsafe { soft.enqueue(&packet) }.unwrap();
        // Held shut until both kernels wait for room, so that all three do contend.
        let gate = signal(&rt, 1);
        let barrier = BarrierAnd::new([gate.handle()]);
        enqueue(barrier.to_raw());

        let rounds = EACH / C_WAVES as u64;
        let signals = [(); C_WAVES].map(|()| signal(&rt, rounds as i64));
        let handles = signals.each_ref().map(|it| it.handle());
        let handles = rt.shared_buffer(&handles).unwrap();
        let firsts: [u64; C_WAVES] = std::array::from_fn(|wave| wave as u64 * rounds);
        let values = rt.shared_buffer(&firsts).unwrap();
        let kernel = module.kernel("ask_host").unwrap();
        let builder = kernel.prepare(Grid::linear(C_WAVES, 1)).arg(c);
        let builder = builder.arg(soft.handle()).arg(rounds as u32).arg(0u64);
        let builder = builder.arg(handles.address()).arg(values.address());
        let (dispatch, hardware) = (builder.finish().unwrap(), hardware_queue(&rt, 1));
        let done = signal(&rt, 2 * EACH as i64 + 1);
        // SAFETY: each workgroup has a signal and a value, and all of this outlives the wait.
        unsafe { hardware.enqueue(&completing(dispatch.packet(), done.handle())) }.unwrap();

        let numbered = |function, number| {
            let packet = AgentDispatch::new(function, [number, 0, 0, 0]);
            completing(packet, done.handle())
        };
        let parcels = (0..EACH).map(|number| parcel(soft.handle(), numbered(rust, number)));
        // SAFETY: the queue and the signal outlive the launch.
        let sending = unsafe { start::<send, _>(&rt, &Vec::from_iter(parcels)) };
        // SAFETY: the queue is live.
        let indices = unsafe { ByHand::new(soft.handle()) };
        while indices.write_index() < 1 + C_WAVES as u64 + 3 * u64::from(SLOTS) {
            thread::yield_now();
        }
        gate.store(0);
        (0..EACH).for_each(|number| _ = enqueue(numbered(host, number)));

        sending.finish();
        done.wait_for_zero(PATIENCE).unwrap();
        soft.check().unwrap();
        let mut served = log.lock().unwrap().clone();
        served.sort_unstable();
        let sent = [host, rust, c].map(|function| (0..EACH).map(move |it| (function, it)));
        assert_eq!(served, Vec::from_iter(sent.into_iter().flatten()));
        assert_eq!(values.read().unwrap(), firsts.map(|first| first + rounds));
    });
}
