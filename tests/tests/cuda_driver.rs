//! The cuda back end against a stand-in for the driver, so without a GPU.

use std::process::Command;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Release;
use std::time::Duration;
use std::{env, fs, thread};

use aqlrt::raw::Address;
use aqlrt::{Backend, ErrorKind, Gpu, Grid, Launch, Result, Runtime, Unchecked};
use aqlrt_tests::basic::{add, never_ends, nothing};
use aqlrt_tests::cuda::store_one;
use aqlrt_tests::lds::lds_size;

use crate::support::{assert_fails, run, within_deadline};

const MODE: &str = "STUB_MODE";

/// Runs the calling test again in a process whose driver is the stand-in, and there runs `test`.
fn with_stub(mode: &str, test: impl FnOnce()) {
    if env::var_os(MODE).is_some() {
        return test();
    }
    let folder = tempfile::tempdir().unwrap();
    let (source, library) = (
        folder.path().join("stub.c"),
        folder.path().join("libcuda.so.1"),
    );
    fs::write(&source, include_str!("cuda_driver.c")).unwrap();
    if mode == "unloadable" {
        // It hides any real driver, which an absent file would not.
        fs::write(&library, "").unwrap();
    } else {
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "-o"]).args([library, source]);
        cc.args((mode == "incomplete").then_some("-DINCOMPLETE"));
        cc.args((mode == "no flags").then_some("-DNO_FLAGS"));
        assert!(cc.status().expect("the test needs `cc`").success());
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child.args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
    child.env(MODE, mode).env("LD_LIBRARY_PATH", folder.path());
    let output = within_deadline(move || child.output().unwrap());
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"));
}

fn start() -> Result<Runtime> {
    Runtime::builder().backend(Backend::Cuda).build()
}

fn gpu() -> Gpu {
    start().unwrap().gpu(0).unwrap()
}

fn refused(mode: &str, kind: ErrorKind, parts: &[&str]) {
    with_stub(mode, || drop(assert_fails(start(), kind, parts)));
}

#[test]
fn a_missing_library_is_named_with_the_remedy() {
    refused(
        "unloadable",
        ErrorKind::System,
        &["cannot load libcuda.so.1", "install NVIDIA's driver"],
    );
}

#[test]
fn a_missing_symbol_is_named_with_the_remedy() {
    refused(
        "incomplete",
        ErrorKind::System,
        &["no `cuLaunchKernel`", "CUDA 11 or later"],
    );
}

#[test]
fn a_driver_without_a_gpu_says_where_to_look() {
    refused(
        "no device",
        ErrorKind::System,
        &["cuInit", "STUB_ERROR", "CUDA_VISIBLE_DEVICES"],
    );
}

#[test]
fn an_old_gpu_is_refused() {
    refused("old", ErrorKind::Unsupported, &["sm_61", "sm_70"]);
}

#[test]
fn a_load_error_holds_the_compilers_log() {
    with_stub("bad ptx", || {
        let launch = gpu().queue().unwrap().launch::<nothing>((), ());
        assert_fails(
            launch,
            ErrorKind::Load,
            &["`nothing`", "line 1: the stub objects"],
        );
    });
}

#[test]
fn a_launcher_is_refused_with_the_back_ends_that_have_them() {
    with_stub("whole", || {
        let parts = ["launches from kernels", "cuda", "use an AMD GPU"];
        assert_fails(gpu().launcher::<add>(), ErrorKind::Unsupported, &parts);
    });
}

#[test]
fn there_is_no_pc_sampling() {
    with_stub("whole", || {
        let parts = ["no PC sampling", "cuda", "AQLRT_BACKEND=emu"];
        assert_fails(gpu().start_sampling(None), ErrorKind::Unsupported, &parts);
    });
}

#[test]
fn a_bundle_loads_as_a_module_that_makes_no_packets() {
    with_stub("whole", || {
        let module = aqlrt::raw::Module::load(&gpu(), <add as aqlrt::Kernel>::code()).unwrap();
        let kernel = module.kernel("add").unwrap();
        assert_fails(module.kernel("ad"), ErrorKind::InvalidInput, &["`add`"]);
        assert_fails(kernel.describe(), ErrorKind::Unsupported, &["packets"]);
        let dispatch = kernel.prepare(Grid::linear(1, 1)).finish();
        assert_fails(dispatch, ErrorKind::Unsupported, &["packets"]);
    });
}

#[test]
fn too_many_workgroups_along_y_or_z_are_refused() {
    with_stub("whole", || {
        let gpu = gpu();
        let (queue, mut data) = (gpu.queue().unwrap(), gpu.buffer(&[0u32]).unwrap());
        let mut launch =
            |items| run(queue.launch::<add>(Grid::new(items, [1, 2, 2]), (1, &mut data)));
        launch([1 << 20, 131_070, 131_070]).unwrap();
        assert_fails(
            launch([1, 131_071, 1]),
            ErrorKind::InvalidInput,
            &["65535 workgroups along y"],
        );
        assert_fails(
            launch([1, 1, 131_071]),
            ErrorKind::InvalidInput,
            &["65535 workgroups along z"],
        );
    });
}

#[test]
fn dynamic_lds_reaches_the_driver_unless_static_and_dynamic_pass_its_limit() {
    with_stub("whole", || {
        let gpu = gpu();
        let (queue, mut seen) = (gpu.queue().unwrap(), gpu.buffer(&[0]).unwrap());
        let mut launch =
            |bytes| run(queue.launch::<lds_size>(Grid::linear(1, 1).with_lds(bytes), (&mut seen,)));
        launch(48128).unwrap();
        let parts = ["48129 bytes", "1024 of static", "49152"];
        assert_fails(launch(48129), ErrorKind::InvalidInput, &parts);
        assert_eq!(seen.read().unwrap(), [48128]);
    });
}

#[test]
fn shared_atomics_are_refused() {
    with_stub("whole", || {
        let refused = start().unwrap().shared_atomics::<AtomicU32>(&[0]);
        assert_fails(refused, ErrorKind::Unsupported, &["cuda", "host function"]);
    });
}

#[test]
fn a_kernels_fault_reaches_its_wait() {
    with_stub("whole", || {
        // SAFETY: the stand-in stores nothing.
        let shape = unsafe { Unchecked::new(()) };
        let failed = run(gpu()
            .queue()
            .unwrap()
            .launch::<store_one>(shape, (Address(8),)));
        assert_fails(
            failed,
            ErrorKind::Fault,
            &["`store_one`", "STUB_ERROR", "restart"],
        );
    });
}

/// Starts a kernel that runs until the closure is called.
fn start_waiter(gpu: &Gpu, queue: &aqlrt::Queue) -> (Launch, Address, impl FnOnce() + use<>) {
    let mut flag = gpu.shared_buffer(&[0u32]).unwrap();
    let (launch, at) = (
        queue.launch::<never_ends>((), (&mut flag,)).unwrap(),
        flag.address(),
    );
    (launch, at, move || {
        // SAFETY: it is host memory, which lasts until the kernel has seen this store.
        unsafe { AtomicU32::from_ptr(at.0 as *mut u32) }.store(1, Release)
    })
}

#[test]
fn the_driver_is_never_asked_to_wait_for_a_running_kernel() {
    with_stub("whole", || {
        let gpu = gpu();
        let queue = gpu.queue().unwrap();
        let (waiter, _, release) = start_waiter(&gpu, &queue);
        let dropped = gpu.buffer(&[0u8; 999]).unwrap().address();
        assert_eq!(gpu.buffer(&[0u8; 1000]).unwrap().address(), dropped);
        drop((gpu.shared_buffer(&[0u8]).unwrap(), gpu.queue().unwrap()));
        let behind = (0..1000).map(|_| queue.launch::<nothing>((), ()).unwrap());
        let last = behind.fold(None, |_, launch| Some(launch)).unwrap();
        let loader = thread::spawn(|| run(self::gpu().queue().unwrap().launch::<nothing>((), ())));
        assert_fails(
            waiter.wait_timeout(Duration::from_millis(200)),
            ErrorKind::Timeout,
            &[],
        );
        release();
        run(Ok(last)).unwrap();
        loader.join().unwrap().unwrap();
    });
}

#[test]
fn a_kernel_that_outlives_its_runtime_keeps_its_memory() {
    with_stub("whole", || {
        let first = gpu();
        let (waiter, flag, release) = start_waiter(&first, &first.queue().unwrap());
        drop((waiter, first));
        let second = gpu();
        let others = [(); 8].map(|()| second.shared_buffer(&[0u32]).unwrap());
        assert!(others.iter().all(|it| it.address() != flag));
        release();
        run(second.queue().unwrap().launch::<nothing>((), ())).unwrap();
    });
}

#[test]
fn a_lone_launch_ends_without_a_query() {
    with_stub("flags only", || {
        let queue = gpu().queue().unwrap();
        (0..10).for_each(|_| _ = run(queue.launch::<nothing>((), ())).unwrap());
    });
}

fn ends_only_once_released() {
    let gpu = gpu();
    let queue = gpu.queue().unwrap();
    // So that the waiter gets a flag that has been raised before.
    (0..4).for_each(|_| _ = run(queue.launch::<nothing>((), ())).unwrap());
    let (waiter, _, release) = start_waiter(&gpu, &queue);
    let early = waiter.wait_timeout(Duration::from_millis(20));
    assert_fails(early, ErrorKind::Timeout, &[]);
    release();
    run(Ok(waiter)).unwrap();
}

#[test]
fn a_launch_whose_flag_stays_down_ends_by_its_event() {
    with_stub("whole", ends_only_once_released);
}

#[test]
fn a_driver_that_cannot_raise_flags_will_do() {
    with_stub("no flags", ends_only_once_released);
}

#[test]
fn warm_launches_allocate_nothing() {
    with_stub("whole", || {
        let gpu = gpu();
        crate::allocations::conflicting_launches(&gpu, &gpu.queue().unwrap());
    });
}
