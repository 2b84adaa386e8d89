//! Kernels build dispatches of kernels that the host has described, ordered by signals in GPU memory.

use aqlrt::raw::{
    AmdSignal, BarrierAnd, BarrierOr, DispatchError, KernelDescription, Module, ModuleKernel,
};
use aqlrt::{Buffer, ErrorKind, Grain, Grid, Placement, Runtime, Unchecked};
use aqlrt_tests::basic::{add, multiply};
use aqlrt_tests::calls::tick_then_count;
use aqlrt_tests::lds::hidden::{GRID, note_launch};
use aqlrt_tests::raw::{Call, OwnLaunch, on_signal, signal_op};
use aqlrt_tests::raw_dispatch::{Order, REFUSALS, build_and_send, pipeline};
use bytemuck::{Zeroable, bytes_of};

use crate::raw_support::{
    C_SOURCE, GLANCE, ONE, c_kernels, compile, completing, dispatch, hardware_queue, link, on_both,
    signal, start,
};
use crate::support::{PATIENCE, assert_fails, run, runtime};

const CELL: usize = 512;

fn order(kernel: &ModuleKernel, grid: Grid, args: &[u64]) -> Order {
    let mut order = Order {
        kernel: kernel.describe().unwrap(),
        items: grid.items(),
        workgroup: grid.workgroup(),
        lds: grid.lds(),
        words: args.len() as u32,
        ..Order::zeroed()
    };
    order.args[..args.len()].copy_from_slice(args);
    order
}

/// Has the lanes of a kernel on GPU 0 send `orders` to one queue of GPU 1, and waits for them all.
/// An order's `kernarg` is an offset into a cell that starts as ones.
///
/// # Safety
/// Those that are not refused are sound to run.
unsafe fn fulfil(rt: &Runtime, orders: &[Order]) -> Vec<Order> {
    let cells = rt.shared_buffer(&vec![!0u8; CELL * orders.len()]).unwrap();
    let mut orders = orders.to_vec();
    for (index, order) in orders.iter_mut().enumerate() {
        assert!(order.kernel.kernarg_bytes() <= CELL);
        order.kernarg = cells
            .address()
            .offset((index * CELL) as u64 + order.kernarg.0);
    }
    let mut buffer = rt.shared_buffer(&orders).unwrap();
    let (done, to) = (signal(rt, 0), hardware_queue(rt, 1));
    // SAFETY: the caller's promise, and the queue is dropped before all that the packets use.
    let grid = unsafe { Unchecked::new(Grid::linear(orders.len(), 64)) };
    let queue = rt.gpu(0).unwrap().queue().unwrap();
    run(queue.launch::<build_and_send>(grid, (&to, &done, &mut buffer))).unwrap();
    done.wait_for_zero(PATIENCE).unwrap();
    let orders = buffer.read().unwrap();
    for (order, cell) in orders.iter().zip(cells.read().unwrap().chunks(CELL)) {
        let written = if order.refusal == 0 {
            order.kernel.kernarg_bytes()
        } else {
            0
        };
        assert!(cell[written..].iter().all(|byte| *byte == !0), "{order:?}");
    }
    orders
}

#[test]
fn a_rust_kernel_gets_what_the_host_would_give_it() {
    on_both(|rt, _| {
        let kernel = ModuleKernel::of::<note_launch>(&rt.gpu(1).unwrap()).unwrap();
        let grids = [GRID, ONE, Grid::new([65, 3, 1], [64, 2, 1]).with_lds(65536)];
        let buffer = || rt.shared_buffer(&[OwnLaunch::zeroed()]).unwrap();
        let seen = grids.map(|grid| (grid, buffer()));
        let orders =
            (seen.each_ref()).map(|(grid, out)| order(&kernel, *grid, &[0, out.address().0, 1]));
        // SAFETY: these are the kernel's arguments.
        let orders = unsafe { fulfil(rt, &orders) };
        for ((grid, seen), order) in seen.iter().zip(orders) {
            let expected = buffer();
            let builder = kernel.prepare(*grid).arg(0usize).slice(&expected);
            let packet = builder.clone().finish().unwrap().packet();
            // From the header to the kernel.
            assert_eq!(bytes_of(&order.packet)[..40], bytes_of(&packet)[..40]);
            // SAFETY: as above.
            unsafe { dispatch(rt, &hardware_queue(rt, 1), builder) };
            let [seen, expected] = [seen, &expected].map(|it| it.read().unwrap()[0].implicit);
            assert_eq!(bytes_of(&seen), bytes_of(&expected));
        }
    });
}

#[test]
fn c_kernels_get_their_growing_scratch_their_lds_and_their_zeros() {
    on_both(|rt, size| {
        let module = Module::load(&rt.gpu(1).unwrap(), c_kernels(size)).unwrap();
        let cases = [
            ("scratch_16", Grid::linear(200, 96), vec![4; 200]),
            ("scratch_4096", Grid::linear(100, 48), vec![1024; 100]),
            ("both_lds", ONE.with_lds(2000), vec![2000, 1, 5]),
            ("global_offset", ONE, vec![0; 6]),
        ];
        let outs = (cases.each_ref()).map(|it| rt.shared_buffer(&vec![9u32; it.2.len()]).unwrap());
        let orders = (cases.iter().zip(&outs)).map(|((name, grid, _), out)| {
            order(&module.kernel(name).unwrap(), *grid, &[out.address().0])
        });
        // SAFETY: each kernel writes as many words as are expected of it.
        unsafe { fulfil(rt, &Vec::from_iter(orders)) };
        assert_eq!(outs.map(|it| it.read().unwrap()), cases.map(|it| it.2));
    });
}

#[test]
fn a_version_4_kernel_gets_zeros_for_its_hidden_arguments() {
    let rt = runtime();
    let flags = ["-xc", "-mcpu=gfx1100", "-mcode-object-version=4"];
    let module = Module::load(&rt.gpu(1).unwrap(), &link(&compile(C_SOURCE, &flags))).unwrap();
    let out = rt.shared_buffer(&[9u64; 7]).unwrap();
    let order = order(
        &module.kernel("seven_hidden").unwrap(),
        GRID,
        &[out.address().0],
    );
    // SAFETY: the kernel writes seven words.
    unsafe { fulfil(&rt, &[order]) };
    assert_eq!(out.read().unwrap(), [0; 7]);
}

#[test]
fn a_bad_dispatch_is_refused_with_its_cause_and_nothing_is_written() {
    use DispatchError::*;
    let rt = runtime();
    let gpu = rt.gpu(1).unwrap();
    let flags = ["-xcl", "-cl-std=CL1.2", "-mcpu=gfx1100"];
    let shapes = link(&compile(include_str!("../c/shapes.cl"), &flags));
    let shapes = Module::load(&gpu, &shapes).unwrap();
    let [whole, fixed] =
        ["whole_workgroups", "fixed_workgroup"].map(|it| shapes.kernel(it).unwrap());
    let mut misaligned = order(&whole, ONE, &[]);
    misaligned.kernarg.0 = 64;
    let cases = [
        (order(&whole, Grid::linear(128, 64), &[]), None),
        (order(&fixed, Grid::new([8, 8, 1], [8, 4, 1]), &[]), None),
        (order(&whole, Grid::linear(0, 64), &[]), Some(EmptyGrid)),
        (
            order(&whole, Grid::linear(1 << 32, 64), &[]),
            Some(GridTooLarge),
        ),
        (order(&whole, Grid::linear(64, 0), &[]), Some(Workgroup)),
        (
            order(&whole, Grid::linear(2048, 2048), &[]),
            Some(Workgroup),
        ),
        (order(&whole, Grid::linear(65, 64), &[]), Some(Workgroup)),
        (order(&fixed, Grid::linear(32, 32), &[]), Some(Workgroup)),
        (order(&whole, ONE.with_lds(65537), &[]), Some(TooMuchLds)),
        (order(&whole, ONE, &[1]), Some(Arguments)),
        (misaligned, Some(Misaligned)),
    ];
    // SAFETY: the kernels do nothing.
    let orders = unsafe { fulfil(&rt, &cases.map(|it| it.0)) };
    let refusals = orders
        .iter()
        .map(|it| Some(REFUSALS[it.refusal.checked_sub(1)?]));
    assert_eq!(Vec::from_iter(refusals), cases.map(|it| it.1));
}

#[test]
fn a_kernel_whose_host_function_nobody_serves_is_not_described() {
    let kernel = ModuleKernel::of::<tick_then_count>(&runtime().gpu(0).unwrap()).unwrap();
    let error = kernel.describe().unwrap_err().to_string();
    assert!(
        error.contains("`tick_then_count`") && error.contains("serve"),
        "{error}"
    );
}

/// Signals in the memory of GPU 0.
fn signals_on_gpu(rt: &Runtime, values: [i64; 2]) -> Buffer<AmdSignal> {
    let place = Placement::on(&rt.gpu(0).unwrap()).grain(Grain::Fine);
    let place = place.open_to(&rt.gpu(1).unwrap());
    place.buffer(&values.map(AmdSignal::new)).unwrap()
}

#[test]
fn a_kernel_orders_two_queues_by_signals_in_gpu_memory() {
    on_both(|rt, _| {
        for second in [0, 1] {
            let kernels = [
                ModuleKernel::of::<add>(&rt.gpu(0).unwrap()).unwrap(),
                ModuleKernel::of::<multiply>(&rt.gpu(second).unwrap()).unwrap(),
            ];
            let described = kernels.each_ref().map(|it| it.describe().unwrap());
            let bytes = described.iter().map(KernelDescription::kernarg_bytes).sum();
            let kernargs = rt.shared_buffer(&vec![0u8; bytes]).unwrap();
            let described = rt.shared_buffer(&described).unwrap();
            let mut data = rt.shared_buffer(&[4u32; 101]).unwrap();
            let signals = signals_on_gpu(rt, [7, 7]);
            let [between, done] = [0, 1].map(|it| signals.signal(it).unwrap());
            let [a, b] = [0, second].map(|gpu| hardware_queue(rt, gpu));
            let args = (
                &described,
                kernargs.address(),
                &a,
                &b,
                between,
                done,
                &mut data,
            );
            // SAFETY: the kernel waits for its packets, and all that they use outlives it.
            let shape = unsafe { Unchecked::new(()) };
            run((rt.gpu(0).unwrap().queue().unwrap()).launch::<pipeline>(shape, args)).unwrap();
            assert_eq!(data.read().unwrap(), [&[35; 100][..], &[3500]].concat());
            assert!(signals.read().unwrap().iter().all(|it| it.value == 0));
        }
    });
}

#[test]
fn the_host_waits_for_a_signal_in_gpu_memory_through_a_barrier() {
    let rt = runtime();
    let (signals, done) = (signals_on_gpu(&rt, [1, 1]), signal(&rt, 1));
    let [gate, relay] = [0, 1].map(|it| signals.signal(it).unwrap());
    let [a, b] = [0, 1].map(|gpu| hardware_queue(&rt, gpu));
    let open = Call {
        handle: gate.0,
        operation: signal_op::STORE,
        ..Call::default()
    };
    // SAFETY: the queues are dropped before the signals.
    unsafe {
        b.enqueue(&completing(BarrierOr::new([relay]), done.handle()))
            .unwrap();
        a.enqueue(&completing(BarrierAnd::new([gate]), relay))
            .unwrap();
        assert_fails(done.wait_for_zero(GLANCE), ErrorKind::Timeout, &[]);
        start::<on_signal, _>(&rt, &[open]).finish();
    }
    done.wait_for_zero(PATIENCE).unwrap();
}

#[test]
fn a_signal_past_the_end_or_in_coarse_grained_memory_is_refused() {
    let (rt, kind) = (runtime(), ErrorKind::InvalidInput);
    assert_fails(
        signals_on_gpu(&rt, [0; 2]).signal(2),
        kind,
        &["no signal 2"],
    );
    let coarse = rt.gpu(0).unwrap().buffer(&[AmdSignal::new(1)]).unwrap();
    assert_fails(coarse.signal(0), kind, &["Grain::Fine"]);
}
