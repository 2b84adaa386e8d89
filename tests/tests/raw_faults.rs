//! A fault comes back from every kind of wait, and the runtime goes on.
//!
//! ROCr words the cause in its own way, so there only the kernel's name is checked.

use aqlrt::raw::{
    Address, AgentDispatch, BarrierAnd, Dispatch, Header, KernelDispatch, KernelObject, Module,
    ModuleKernel, Packet, RawPacket,
};
use aqlrt::{Backend, ErrorKind, Grid, Result, Runtime, Unchecked, WaveSize};
use aqlrt_tests::basic::add;
use aqlrt_tests::faults::store_at;
use aqlrt_tests::raw::{append, send_and_wait};

use crate::raw_support::{ONE, c_kernels, completing, dispatch, hardware_queue, on_both, signal};
use crate::support::{PATIENCE, assert_fails, run, slots_are_prompt};

/// In the page that no process maps.
const UNMAPPED: Address = Address(0x100);

#[track_caller]
fn assert_faults<T: std::fmt::Debug>(rt: &Runtime, result: Result<T>, parts: &[&str]) {
    let on_emulator = rt.backend() == Backend::Emu;
    // ROCr does not say which kernel failed, so there it is known only while it holds its slot.
    let checked = parts
        .iter()
        .copied()
        .filter(|part| on_emulator || (part.starts_with('`') && slots_are_prompt()));
    assert_fails(result, ErrorKind::Fault, &Vec::from_iter(checked));
}

/// For memory faults, after which only the emulator goes on. `tests/rocr` has ROCr's side.
fn on_the_emulator(test: impl Fn(&Runtime, WaveSize)) {
    for size in [WaveSize::Wave32, WaveSize::Wave64] {
        test(
            &Runtime::builder()
                .backend(Backend::Emu)
                .wave_size(size)
                .build()
                .unwrap(),
            size,
        );
    }
}

fn assert_still_works(rt: &Runtime, size: WaveSize) {
    let gpu = rt.gpu(0).unwrap();
    let (queue, mut data) = (gpu.queue().unwrap(), gpu.buffer(&[1; 3]).unwrap());
    run(queue.launch::<add>(Grid::linear(3, 32), (1, &mut data))).unwrap();
    assert_eq!(data.read().unwrap(), [2; 3]);

    let module = Module::load(&gpu, c_kernels(size)).unwrap();
    let builder = module.kernel("wave_size").unwrap().prepare(ONE);
    // SAFETY: the kernel writes one word.
    unsafe { dispatch(rt, &hardware_queue(rt, 0), builder.arg(data.address())) };
    assert!(matches!(data.read().unwrap()[..], [32 | 64, 2, 2]));
}

/// Sends `packet` from the host, and then from a typed launch that waits for it.
fn assert_reaches_both_waits(rt: &Runtime, size: WaveSize, packet: impl Packet, parts: &[&str]) {
    let (done, raw) = (signal(rt, 1), hardware_queue(rt, 0));
    let packet = completing(packet, done.handle());
    // SAFETY: the packet faults before it touches anything.
    unsafe { raw.enqueue(&packet) }.unwrap();
    assert_faults(rt, done.wait_for_zero(PATIENCE), parts);
    // SAFETY: the packet points to nothing.
    assert_faults(
        rt,
        unsafe { raw.enqueue(&BarrierAnd::new([])) },
        &["new one"],
    );
    assert_still_works(rt, size);

    let (raw, packet) = (hardware_queue(rt, 0), rt.shared_buffer(&[packet]).unwrap());
    let queue = rt.gpu(1).unwrap().queue().unwrap();
    // SAFETY: as the first time.
    let single = unsafe { Unchecked::new(()) };
    let launch = queue.launch::<send_and_wait>(single, (&raw, &packet));
    assert_faults(rt, run(launch), parts);
    assert_still_works(rt, size);
}

fn prepare(rt: &Runtime, size: WaveSize, name: &str, args: &[Address]) -> Dispatch {
    let module = Module::load(&rt.gpu(0).unwrap(), c_kernels(size)).unwrap();
    let builder = module.kernel(name).unwrap().prepare(ONE);
    let builder = args.iter().fold(builder, |builder, arg| builder.arg(*arg));
    builder.finish().unwrap()
}

#[test]
fn a_typed_kernels_wild_store_fails_its_launch_and_not_its_queue() {
    on_the_emulator(|rt, size| {
        let gpu = rt.gpu(0).unwrap();
        let (queue, buffer) = (gpu.queue().unwrap(), gpu.buffer(&[0u32; 4]).unwrap());
        // SAFETY: each store faults or lands in the buffer.
        let store = |at| run(queue.launch::<store_at>(unsafe { Unchecked::new(()) }, (at,)));
        let parts = ["`store_at`", "out-of-bounds store of 4 bytes at 0x100"];
        assert_faults(rt, store(UNMAPPED), &parts);
        let parts = ["`store_at`", "out-of-bounds", "offset 16", "of 16 bytes"];
        assert_faults(rt, store(buffer.address().offset(16)), &parts);
        store(buffer.address().offset(12)).unwrap();
        assert_eq!(buffer.read().unwrap(), [0, 0, 0, 1]);
        assert_still_works(rt, size);
    });
}

#[test]
fn an_out_of_bounds_access() {
    on_the_emulator(|rt, size| {
        let wild = prepare(rt, size, "wave_size", &[UNMAPPED]);
        assert_reaches_both_waits(
            rt,
            size,
            wild.packet(),
            &["`wave_size`", "out-of-bounds store"],
        );
    });
}

#[test]
fn an_unknown_instruction() {
    on_both(|rt, size| {
        let unknown = prepare(rt, size, "unknown_instruction", &[]);
        let parts = ["`unknown_instruction`", "unknown instruction 0xffffffff"];
        assert_reaches_both_waits(rt, size, unknown.packet(), &parts);
    });
}

#[test]
fn a_malformed_packet() {
    let size = WaveSize::Wave32;
    let rt = &Runtime::builder().wave_size(size).build().unwrap();
    let nothing = prepare(rt, size, "nothing", &[]);
    let spoiled = |spoil: fn(&mut KernelDispatch)| {
        let mut packet = nothing.packet();
        spoil(&mut packet);
        packet.to_raw()
    };
    let cases: [(RawPacket, &[&str]); 6] = [
        (
            spoiled(|it| it.setup = 0),
            &["`nothing`", "malformed", "0 dimensions"],
        ),
        (
            spoiled(|it| it.workgroup_size[0] = 2048),
            &["`nothing`", "malformed", "[2048, 1, 1]"],
        ),
        (
            spoiled(|it| it.group_segment_size = 1 << 20),
            &["`nothing`", "malformed", "LDS"],
        ),
        (
            spoiled(|it| it.kernel_object = KernelObject::NULL),
            &["malformed", "kernel object"],
        ),
        (
            spoiled(|it| it.header = Header::from_bits(0x63)),
            &["malformed", "0x0063"],
        ),
        (
            AgentDispatch::new(0, [0; 4]).to_raw(),
            &["malformed", "soft queue"],
        ),
    ];
    for (packet, parts) in cases {
        assert_reaches_both_waits(rt, size, packet, parts);
    }
}

#[test]
fn a_signal_forgets_a_fault_once_it_is_stored_to() {
    let size = WaveSize::Wave32;
    let rt = &Runtime::builder().wave_size(size).build().unwrap();
    let (done, unknown) = (signal(rt, 1), prepare(rt, size, "unknown_instruction", &[]));
    let queue = hardware_queue(rt, 0);
    // SAFETY: the kernel faults at once.
    unsafe { queue.enqueue(&completing(unknown.packet(), done.handle())) }.unwrap();
    assert_faults(rt, done.wait_for_zero(PATIENCE), &[]);
    assert_faults(rt, done.wait_for_zero(PATIENCE), &[]);
    done.store(1);
    assert_fails(
        done.wait_for_zero(Default::default()),
        ErrorKind::Timeout,
        &[],
    );
}

#[test]
fn a_panic_in_a_raw_dispatch_is_a_trap() {
    on_both(|rt, size| {
        let (full_log, done) = (rt.shared_buffer(&[0u32]).unwrap(), signal(rt, 1));
        let kernel = ModuleKernel::of::<append>(&rt.gpu(0).unwrap()).unwrap();
        let dispatch = kernel
            .prepare(ONE)
            .arg(7u32)
            .slice(&full_log)
            .finish()
            .unwrap();
        let queue = hardware_queue(rt, 0);
        // SAFETY: the queue is dropped before all that the packet uses.
        unsafe { queue.enqueue(&completing(dispatch.packet(), done.handle())) }.unwrap();
        assert_faults(rt, done.wait_for_zero(PATIENCE), &["`append`", "trapped"]);
        assert_still_works(rt, size);
    });
}
