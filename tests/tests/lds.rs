//! Dynamic LDS, from the host, from kernels and through the raw layer.

use aqlrt::raw::{Module, ModuleKernel};
use aqlrt::{ErrorKind, Grid, Runtime};
use aqlrt_tests::lds::hidden::{GRID, launch_noter, note_launch};
use aqlrt_tests::lds::{give_lds, lds_size, through_lds};
use aqlrt_tests::raw::OwnLaunch;
use bytemuck::{Zeroable, bytes_of};

use crate::raw_support::{c_kernels, dispatch, hardware_queue, on_both};
use crate::support::{assert_fails, run, runtime};

const SHAPE: Grid = Grid::linear(70, 48);

/// What `through_lds` sees over [`SHAPE`].
fn expected(bytes: usize) -> [[u32; 2]; 70] {
    std::array::from_fn(|index| {
        let (group, size) = if index < 48 { (0, 48) } else { (1, 22) };
        let words = ((index % 48 + 1) % size..bytes / 4).step_by(size);
        let sum = words.map(|word| group << 16 | word as u32).sum();
        [bytes as u32, sum]
    })
}

fn limit(rt: &Runtime) -> usize {
    let agents = rt.info().unwrap().agents;
    let gpu = agents.into_iter().find_map(|agent| agent.gpu).unwrap();
    gpu.limits.lds_bytes as usize
}

#[test]
fn each_workgroup_has_the_lds_that_the_host_asked_for() {
    let gpu = runtime().gpu(0).unwrap();
    let queue = gpu.queue().unwrap();
    for bytes in [0, 7, 1000, 40_000] {
        let mut seen = gpu.buffer(&[[!0u32; 2]; 70]).unwrap();
        run(queue.launch::<through_lds>(SHAPE.with_lds(bytes), (&mut seen,))).unwrap();
        assert_eq!(seen.read().unwrap(), expected(bytes));
        let mut size = gpu.buffer(&[!0]).unwrap();
        run(queue.launch::<lds_size>(SHAPE.with_lds(bytes), (&mut size,))).unwrap();
        assert_eq!(size.read().unwrap(), [bytes]);
    }
}

#[test]
fn the_host_is_refused_too_much_with_the_value_and_the_limit() {
    let rt = runtime();
    let (gpu, limit) = (rt.gpu(0).unwrap(), limit(&rt));
    let mut seen = gpu.buffer(&[0]).unwrap();
    for bytes in [limit + 1, 1 << 32, usize::MAX] {
        let launch = (gpu.queue().unwrap()).launch::<lds_size>(SHAPE.with_lds(bytes), (&mut seen,));
        let (bytes, limit) = (format!("{bytes} bytes"), limit.to_string());
        let parts = ["`lds_size`", &bytes, &limit, "with_lds"];
        assert_fails(launch, ErrorKind::InvalidInput, &parts);
    }
}

#[test]
fn each_lane_gives_its_child_on_a_peer_its_own_amount() {
    on_both(|rt, _| {
        let amounts = [0, 4, 1000, limit(rt), 193];
        let bytes = rt.shared_buffer(&amounts.map(|it| it as u64)).unwrap();
        let mut rows = rt.shared_buffer(&[[[!0u32; 2]; 70]; 5]).unwrap();
        let args = (rt.gpu(1).unwrap().launcher().unwrap(), &bytes, &mut rows);
        let queue = rt.gpu(0).unwrap().queue().unwrap();
        run(queue.launch::<give_lds>(Grid::linear(5, 32), args)).unwrap();
        assert_eq!(rows.read().unwrap(), amounts.map(expected));
    });
}

#[test]
fn a_kernel_that_asks_too_much_fails_its_tree_with_the_value_and_the_limit() {
    let rt = runtime();
    let (gpu, limit) = (rt.gpu(0).unwrap(), limit(&rt));
    for asked in [limit as u64 + 1, 1 << 32, u64::MAX] {
        let bytes = rt.shared_buffer(&[asked]).unwrap();
        let mut rows = rt.shared_buffer(&[[[7u32; 2]; 70]]).unwrap();
        let args = (gpu.launcher().unwrap(), &bytes, &mut rows);
        let failed = run((gpu.queue().unwrap()).launch::<give_lds>(Grid::linear(1, 1), args));
        let (asked, limit) = (format!("{asked} bytes"), limit.to_string());
        let parts = ["`give_lds`", "`through_lds`", "[48, 1, 1]", &asked, &limit];
        assert_fails(failed, ErrorKind::InvalidInput, &parts);
        assert_eq!(rows.read().unwrap(), [[[7; 2]; 70]]);
    }
}

#[test]
fn a_child_gets_the_hidden_arguments_scratch_and_lds_that_the_host_would_give_it() {
    on_both(|rt, _| {
        let gpu = rt.gpu(0).unwrap();
        let queue = gpu.queue().unwrap();
        let mut seen = [(); 3].map(|()| rt.shared_buffer(&[OwnLaunch::zeroed()]).unwrap());
        run(queue.launch::<note_launch>(GRID, (0, &mut seen[0]))).unwrap();
        run(queue.launch::<launch_noter>((), (gpu.launcher().unwrap(), &mut seen[1]))).unwrap();
        let builder = ModuleKernel::of::<note_launch>(&gpu).unwrap().prepare(GRID);
        // SAFETY: these are the kernel's arguments.
        unsafe {
            dispatch(
                rt,
                &hardware_queue(rt, 0),
                builder.arg(0usize).slice(&seen[2]),
            )
        };

        let [host, child, raw] = seen.map(|it| it.read().unwrap()[0]);
        assert_eq!(host.implicit.dynamic_lds_size, 1234);
        assert_eq!(host.packet.group_segment_size, 1234);
        assert!(host.packet.private_segment_size >= 1200);
        for other in [child, raw] {
            assert_eq!(bytes_of(&other.implicit), bytes_of(&host.implicit));
            // From the dimensions to the kernel.
            assert_eq!(
                bytes_of(&other.packet)[2..40],
                bytes_of(&host.packet)[2..40]
            );
        }
    });
}

#[test]
fn a_c_kernels_dynamic_lds_follows_its_static_lds_and_shares_the_limit() {
    on_both(|rt, size| {
        let module = Module::load(&rt.gpu(0).unwrap(), c_kernels(size)).unwrap();
        let (kernel, spare) = (module.kernel("both_lds").unwrap(), limit(rt) - 1000);
        let out = rt.shared_buffer(&[0u32; 3]).unwrap();
        let prepare =
            |bytes| (kernel.prepare(Grid::linear(1, 1).with_lds(bytes))).arg(out.address());
        // SAFETY: the kernel writes three words.
        unsafe { dispatch(rt, &hardware_queue(rt, 0), prepare(spare)) };
        assert_eq!(out.read().unwrap(), [spare as u32, 1, 5]);
        let parts = [
            "`both_lds`",
            &format!("{} bytes", spare + 1),
            "1000 of static",
        ];
        assert_fails(prepare(spare + 1).finish(), ErrorKind::InvalidInput, &parts);
    });
}
