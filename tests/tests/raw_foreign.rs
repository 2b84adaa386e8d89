//! Kernels built by clang get their arguments, hidden arguments and scratch.

use std::mem::offset_of;
use std::time::Instant;

use aqlrt::raw::{Address, AmdSignal, BarrierAnd, Module, ModuleKernel};
use aqlrt::{ErrorKind, Grid, Result, Runtime, WaveSize};

use crate::raw_support::{
    C_SOURCE, GLANCE, ONE, c_kernels, compile, completing, dispatch, hardware_queue, link, on_both,
    signal, with_barrier_bit,
};
use crate::support::{PATIENCE, assert_fails, runtime};

fn kernel(rt: &Runtime, size: WaveSize, name: &str) -> ModuleKernel {
    let module = Module::load(&rt.gpu(0).unwrap(), c_kernels(size)).unwrap();
    module.kernel(name).unwrap()
}

#[test]
fn small_structs_and_arrays_arrive_intact() {
    on_both(|rt, size| {
        let out = rt.shared_buffer(&[0u64; 7]).unwrap();
        // `struct three`, with ones in its padding.
        let three = [0xffff_ff02u32, 0x3333_3333, 0xffff_4444];
        let builder = kernel(rt, size, "copy_small").prepare(ONE);
        let builder = builder.arg(1u8).arg(three).arg([5u16, 6, 0xf007]);
        // SAFETY: the kernel writes seven words.
        unsafe { dispatch(rt, &hardware_queue(rt, 0), builder.arg(out.address())) };
        assert_eq!(
            out.read().unwrap(),
            [1, 2, 0x3333_3333, 0x4444, 5, 6, 0xf007]
        );
    });
}

#[test]
fn arguments_aligned_to_16_arrive_intact() {
    on_both(|rt, size| {
        let out = rt.shared_buffer(&[0u64; 6]).unwrap();
        let builder = kernel(rt, size, "copy_aligned").prepare(ONE);
        let builder = builder
            .arg(1u32)
            .arg([2u64, 3])
            .arg(4u32)
            .arg(6u128 << 64 | 5);
        // SAFETY: the kernel writes six words.
        unsafe { dispatch(rt, &hardware_queue(rt, 0), builder.arg(out.address())) };
        assert_eq!(out.read().unwrap(), [1, 2, 3, 4, 5, 6]);
    });
}

#[test]
fn wrong_arguments_and_grids_are_refused_by_name() {
    let (rt, kind) = (runtime(), ErrorKind::InvalidInput);
    let kernel = kernel(&rt, WaveSize::Wave32, "wave_size");
    let over = |grid| kernel.prepare(grid).arg(Address::NULL);
    assert_fails(
        kernel.prepare(ONE).finish(),
        kind,
        &["`wave_size`", "not 0"],
    );
    assert_fails(
        over(ONE).arg(0u32).finish(),
        kind,
        &["`wave_size`", "not 2"],
    );
    assert_fails(
        kernel.prepare(ONE).arg(0u32).finish(),
        kind,
        &["8 bytes, not 4"],
    );
    for (grid, cause) in [
        (Grid::linear(0, 64), "empty grid"),
        (Grid::linear(64, 0), "at least 1"),
        (Grid::linear(64, 2048), "at most"),
        (Grid::linear(1 << 32, 64), "2^32"),
    ] {
        assert_fails(over(grid).finish(), kind, &["`wave_size`", cause]);
    }
}

#[test]
fn a_grid_that_the_compiler_ruled_out_is_refused() {
    let (rt, kind) = (runtime(), ErrorKind::InvalidInput);
    let flags = ["-xcl", "-cl-std=CL1.2", "-mcpu=gfx1100"];
    let code = link(&compile(include_str!("../c/shapes.cl"), &flags));
    let module = Module::load(&rt.gpu(0).unwrap(), &code).unwrap();
    let over = |name, grid| module.kernel(name).unwrap().prepare(grid);

    let partial = over("whole_workgroups", Grid::linear(65, 64)).finish();
    assert_fails(partial, kind, &["`whole_workgroups`", "whole workgroups"]);
    let other = over("fixed_workgroup", Grid::linear(32, 32)).finish();
    assert_fails(other, kind, &["`fixed_workgroup`", "[8, 4, 1]"]);
    for name in ["whole_workgroups", "fixed_workgroup"] {
        let builder = over(name, Grid::new([16, 4, 3], [8, 4, 1]));
        // SAFETY: the kernel does nothing.
        unsafe { dispatch(&rt, &hardware_queue(&rt, 0), builder) };
    }
}

#[test]
fn the_global_offset_is_0_after_a_launch_with_all_ones() {
    on_both(|rt, size| {
        let (out, queue) = (rt.shared_buffer(&[7u64; 3]).unwrap(), hardware_queue(rt, 0));
        let [large, offset] = ["take_large", "global_offset"].map(|it| kernel(rt, size, it));
        let large = large.prepare(ONE).arg([u64::MAX; 64]);
        // SAFETY: the kernel writes one word.
        unsafe { dispatch(rt, &queue, large.arg(out.address())) };
        assert_eq!(out.read().unwrap(), [u64::MAX, 7, 7]);
        // SAFETY: the kernel writes three words.
        unsafe { dispatch(rt, &queue, offset.prepare(ONE).arg(out.address())) };
        assert_eq!(out.read().unwrap(), [0; 3]);
    });
}

/// `copy_segment`, declaring a pointer and then these offsets, sizes and kinds in its 32 bytes.
fn declaring(rt: &Runtime, hidden: &[(u32, u32, &str)]) -> Result<Module> {
    let assembly = String::from_utf8(compile(C_SOURCE, &["-xc", "-mcpu=gfx1100", "-S"])).unwrap();
    let (code, _) = assembly.split_once(".amdgpu_metadata").unwrap();
    let declare = |(offset, size, kind): &(u32, u32, &str)| {
        format!(", {{ .offset: {offset}, .size: {size}, .value_kind: hidden_{kind} }}")
    };
    let hidden = String::from_iter(hidden.iter().map(declare));
    let assembly = format!(
        "{code}.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.target: amdgcn-amd-amdhsa--gfx1100
amdhsa.kernels:
  - .name: copy_segment
    .symbol: copy_segment.kd
    .args: [{{ .offset: 0, .size: 8, .value_kind: global_buffer }}{hidden}]
    .kernarg_segment_size: 32
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .max_flat_workgroup_size: 1024
    .wavefront_size: 32
    .sgpr_count: 16
    .vgpr_count: 16
.end_amdgpu_metadata
"
    );
    let code = link(&compile(&assembly, &["-xassembler", "-mcpu=gfx1100"]));
    Module::load(&rt.gpu(0).unwrap(), &code)
}

#[test]
fn hidden_arguments_are_written_where_they_are_declared_and_nowhere_else() {
    let rt = runtime();
    let module = declaring(&rt, &[(12, 4, "block_count_y"), (30, 2, "remainder_x")]).unwrap();
    let out = rt.shared_buffer(&[!0u32; 8]).unwrap();
    let kernel = module.kernel("copy_segment").unwrap();
    let builder = kernel.prepare(Grid::new([7, 10, 1], [4, 2, 1]));
    // SAFETY: the kernel writes eight words.
    unsafe { dispatch(&rt, &hardware_queue(&rt, 0), builder.arg(out.address())) };
    assert_eq!(out.read().unwrap()[2..], [0, 5, 0, 0, 0, 3 << 16]);
    let parts = ["`copy_segment`", "on the host"];
    assert_fails(kernel.describe(), ErrorKind::Unsupported, &parts);
}

#[test]
fn a_misplaced_hidden_argument_is_a_load_error() {
    let rt = runtime();
    for (hidden, cause) in [
        ((30, 4, "block_count_x"), "outside its segment"),
        ((32, 8, "global_offset_x"), "outside its segment"),
        ((8, 8, "block_count_x"), "8 bytes, not 4"),
        ((4, 4, "block_count_x"), "overlaps"),
    ] {
        let parts = ["`copy_segment`", hidden.2, cause];
        assert_fails(declaring(&rt, &[hidden]), ErrorKind::Load, &parts);
    }
}

#[test]
fn scratch_grows_on_one_queue_and_each_lane_keeps_its_own() {
    on_both(|rt, size| {
        let queue = hardware_queue(rt, 0);
        for (name, words) in [("scratch_16", 4), ("scratch_4096", 1024), ("scratch_16", 4)] {
            let intact = rt.shared_buffer(&[0u32; 300]).unwrap();
            let builder = kernel(rt, size, name).prepare(Grid::linear(300, 96));
            let builder = builder.arg(intact.address());
            let packet = builder.clone().finish().unwrap().packet();
            assert!(packet.private_segment_size >= 4 * words);
            // SAFETY: each work-item writes one word.
            unsafe { dispatch(rt, &queue, builder) };
            assert_eq!(intact.read().unwrap(), [words; 300]);
        }
    });
}

#[test]
fn a_held_kernel_reads_its_own_arguments_after_a_lap_of_other_launches() {
    on_both(|rt, size| {
        let (out, [open, gate, done]) = (
            rt.shared_buffer(&[0u32; 2]),
            [1; 3].map(|it| signal(rt, it)),
        );
        let (out, late) = (out.unwrap(), kernel(rt, size, "read_late"));
        gate.store(0);
        let prepare = |number: u32, gate: u64, offset| {
            let value = Address(gate).offset(offset_of!(AmdSignal, value) as u64);
            let builder = late.prepare(ONE).arg(number).arg(value);
            builder.arg(out.address().offset(offset)).finish().unwrap()
        };
        let held = prepare(1000, gate.handle().0, 0);
        let others = Vec::from_iter((0..70).map(|number| prepare(number, open.handle().0, 4)));
        let queue = hardware_queue(rt, 0);
        // SAFETY: the queue is dropped before all that the packets use.
        unsafe {
            queue.enqueue(&held.packet()).unwrap();
            for other in &others {
                // HSA does not say that the ring moves on while the first kernel runs.
                let start = Instant::now();
                while queue.try_enqueue(&other.packet()).is_err() && start.elapsed() < GLANCE {}
            }
            gate.store(1);
            let last = with_barrier_bit(BarrierAnd::new([]));
            queue.enqueue(&completing(last, done.handle())).unwrap();
        }
        done.wait_for_zero(PATIENCE).unwrap();
        assert_eq!(out.read().unwrap()[0], 1000);
    });
}
