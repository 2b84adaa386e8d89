//! `workgroup` and `stack` hold for every way to launch.

use aqlrt::{Backend, ErrorKind, Grid, Runtime};
use aqlrt_tests_params::attributes::*;

use crate::support::{assert_fails, run, runtime};

/// Needs over 8 KiB of stack.
const DEPTH: u32 = 64;
const SUM: u32 = DEPTH * (DEPTH + 1) / 2;

#[test]
fn a_grid_without_a_workgroup_gets_the_kernels_or_a_good_one() {
    let gpu = runtime().gpu(0).unwrap();
    let (queue, mut out) = (gpu.queue().unwrap(), gpu.buffer(&[[0; 3]; 600]).unwrap());
    macro_rules! check {
        ($($kernel:ty, $grid:expr => $workgroup:expr;)*) => {$(
            run(queue.launch::<$kernel>($grid, (&mut out,))).unwrap();
            assert_eq!(out.read().unwrap(), [$workgroup; 600]);
        )*};
    }
    check! {
        any_size, Grid::of(600) => [256, 1, 1];
        any_size, Grid::of_2d(40, 15) => [32, 8, 1];
        any_size, Grid::of_3d(10, 4, 15) => [16, 4, 4];
        in_rows, Grid::of(600) => [96, 1, 1];
        in_tiles, Grid::of_2d(40, 15) => [16, 8, 1];
        in_rows, Grid::linear(600, 96) => [96, 1, 1];
    }
}

#[test]
fn another_workgroup_is_refused_with_both_sizes() {
    let gpu = runtime().gpu(0).unwrap();
    let (queue, mut out) = (gpu.queue().unwrap(), gpu.buffer(&[[0; 3]]).unwrap());
    for size in [[128, 1, 1], [8, 16, 1], [8, 8, 1], [32, 8, 1], [0, 8, 1]] {
        let refused = queue.launch::<in_tiles>(Grid::new([1; 3], size), (&mut out,));
        let parts = ["`in_tiles`", &format!("{size:?}"), "[16, 8, 1]"];
        assert_fails(refused, ErrorKind::InvalidInput, &parts);
    }
    run(queue.launch::<in_tiles>(Grid::of(1), (&mut out,))).unwrap();
}

#[test]
fn a_kernel_recurses_as_deep_as_its_stack() {
    let gpu = runtime().gpu(0).unwrap();
    let mut out = gpu.buffer(&[0]).unwrap();
    run(gpu.queue().unwrap().launch::<deep>((), (DEPTH, &mut out))).unwrap();
    assert_eq!(out.read().unwrap(), [SUM]);
}

#[test]
fn the_default_stack_overflows_there_on_the_emulator() {
    let emulator = Runtime::builder().backend(Backend::Emu).build().unwrap();
    let gpu = emulator.gpu(0).unwrap();
    let (queue, mut out) = (gpu.queue().unwrap(), gpu.buffer(&[0]).unwrap());
    run(queue.launch::<shallow>((), (4, &mut out))).unwrap();
    let overflow = run(queue.launch::<shallow>((), (DEPTH, &mut out)));
    assert_fails(overflow, ErrorKind::Fault, &["scratch"]);
}

mod from_kernels {
    use aqlrt::raw::{Address, ModuleKernel};

    use super::*;

    #[test]
    fn a_childs_workgroup_is_chosen_as_on_the_host() {
        let gpu = runtime().gpu(0).unwrap();
        let mut out = gpu.buffer(&[[0; 3]; 1200]).unwrap();
        let (any, tiled) = (gpu.launcher().unwrap(), gpu.launcher().unwrap());
        let args = (any, tiled, 40, &mut out);
        run(gpu.queue().unwrap().launch::<leave_it_open>((), args)).unwrap();
        let expected = [[[32, 8, 1]; 600], [[16, 8, 1]; 600]];
        assert_eq!(out.read().unwrap(), expected.concat());
    }

    #[test]
    fn a_child_with_another_workgroup_fails_its_tree() {
        let gpu = runtime().gpu(0).unwrap();
        let (queue, mut out) = (gpu.queue().unwrap(), gpu.buffer(&[[0; 3]]).unwrap());
        let child = gpu.launcher().unwrap();
        for size in [64, 128] {
            let failed = run(queue.launch::<insist>((), (&child, size, &mut out)));
            let parts = ["`in_rows`", &format!("[{size}, 1, 1]"), "[96, 1, 1]"];
            assert_fails(failed, ErrorKind::InvalidInput, &parts);
        }
        run(queue.launch::<insist>((), (&child, 96, &mut out))).unwrap();
        assert_eq!(out.read().unwrap(), [[96, 1, 1]]);
    }

    #[test]
    fn a_child_gets_its_own_stack() {
        let gpu = runtime().gpu(0).unwrap();
        let mut out = gpu.buffer(&[0]).unwrap();
        let args = (gpu.launcher().unwrap(), DEPTH, &mut out);
        run(gpu.queue().unwrap().launch::<deep_child>((), args)).unwrap();
        assert_eq!(out.read().unwrap(), [SUM]);
    }

    #[test]
    fn a_raw_dispatch_has_the_attributes_too() {
        let gpu = runtime().gpu(0).unwrap();
        let tiled = ModuleKernel::of::<in_tiles>(&gpu).unwrap();
        let prepare = |grid| tiled.prepare(grid).arg(Address(8)).arg(0u64).finish();
        let packet = prepare(Grid::of(5)).unwrap().packet();
        assert_eq!(packet.workgroup_size, [16, 8, 1]);
        let refused = prepare(Grid::linear(5, 128)).map(drop);
        assert_fails(refused, ErrorKind::InvalidInput, &["[16, 8, 1]"]);

        let recursive = ModuleKernel::of::<deep>(&gpu).unwrap();
        let dispatch = recursive
            .prepare(Grid::of(1))
            .arg(0u32)
            .arg(Address(8))
            .arg(0u64);
        assert!(dispatch.finish().unwrap().packet().private_segment_size >= 16 * 1024);
    }
}
