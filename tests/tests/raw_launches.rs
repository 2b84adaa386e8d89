//! Kernels are launched on a queue by their metadata.

use std::sync::OnceLock;

use aqlrt::raw::{Address, DispatchBuilder, Module, ModuleKernel};
use aqlrt::{ErrorKind, Gpu, Grid, Launch, Result, WaveSize};
use aqlrt_tests::basic::multiply;

use crate::raw_support::{ONE, c_kernels, compile, link};
use crate::support::{assert_fails, run, runtime};

fn kernel(gpu: &Gpu, name: &str) -> ModuleKernel {
    static CODE: OnceLock<Vec<u8>> = OnceLock::new();
    let flags = ["-xcl", "-cl-std=CL2.0", "-mcpu=gfx1100"];
    let code = CODE.get_or_init(|| link(&compile(include_str!("../c/declared.cl"), &flags)));
    Module::load(gpu, code).unwrap().kernel(name).unwrap()
}

fn launch(gpu: &Gpu, builder: DispatchBuilder<'_>) -> Result<Launch> {
    // SAFETY: each test sizes its buffers for its grid, or expects a refusal.
    unsafe { builder.launch(&gpu.queue().unwrap()) }
}

#[test]
fn launches_follow_other_work_on_their_buffers_and_outlive_their_modules() {
    let rt = runtime();
    let (gpu, grid) = (rt.gpu(0).unwrap(), Grid::linear(64, 64));
    let zeros = |len| gpu.zeroed::<u32>(len).unwrap();
    let (mut x, mut y) = (zeros(64), zeros(96));
    let queues = [(); 2].map(|()| gpu.queue().unwrap());
    for round in 1..=10u32 {
        let fill = kernel(&gpu, "fill").prepare(grid);
        let axpy = kernel(&gpu, "axpy").prepare(grid).arg(2u32);
        // SAFETY: each range has an element for each work-item.
        unsafe {
            let fill = fill.buffer_mut(&mut x).arg(round);
            drop(fill.launch(&queues[0]).unwrap());
            let axpy = axpy.buffer(&x).buffer_mut(y.slice_mut(32..).unwrap());
            drop(axpy.launch(&queues[1]).unwrap());
        }
    }
    drop(x);
    assert_eq!(y.read().unwrap(), [&[0; 32][..], &[110; 64]].concat());
}

#[test]
fn arguments_of_the_wrong_kind_are_refused_with_the_right_ones() {
    let (rt, kind) = (runtime(), ErrorKind::InvalidInput);
    let gpu = rt.gpu(0).unwrap();
    let (mut x, fill) = (gpu.buffer(&[7u32]).unwrap(), kernel(&gpu, "fill"));
    let right = "pass (a buffer to write, a value of 4 bytes)";
    for (builder, cause) in [
        (fill.prepare(ONE).arg(0u64), "takes 2 arguments, not 1"),
        (fill.prepare(ONE).arg(0u64).arg(1u32), "not a value"),
        (fill.prepare(ONE).lds(8).arg(1u32), "not LDS"),
        (fill.prepare(ONE).buffer(&x).arg(1u32), "a buffer to read"),
        (fill.prepare(ONE).arg(Address::NULL).bytes(&[0; 3]), "not 3"),
    ] {
        assert_fails(launch(&gpu, builder), kind, &["`fill`", cause, right]);
    }
    let image = kernel(&gpu, "take_image").prepare(ONE).buffer(&x);
    let parts = ["`take_image`", "OpenCL image"];
    assert_fails(launch(&gpu, image), ErrorKind::Unsupported, &parts);
    let empty = fill.prepare(Grid::linear(0, 1)).buffer_mut(&mut x);
    run(launch(&gpu, empty.arg(1u32))).unwrap();
    assert_eq!(x.read().unwrap(), [7]);
}

#[test]
fn another_gpu_s_queue_or_buffer_is_refused() {
    let (rt, kind) = (runtime(), ErrorKind::InvalidInput);
    let [gpu, peer] = [0, 1].map(|it| rt.gpu(it).unwrap());
    let mut x = peer.zeroed::<u32>(1).unwrap();
    let builder = kernel(&gpu, "fill").prepare(ONE).buffer_mut(&mut x);
    let builder = builder.arg(1u32);
    assert_fails(launch(&peer, builder.clone()), kind, &["another GPU"]);
    assert_fails(launch(&gpu, builder), kind, &["not open to it"]);
}

#[test]
fn local_pointers_get_aligned_lds_of_their_own() {
    let rt = runtime();
    let gpu = rt.gpu(0).unwrap();
    let (mut out, kernel) = (gpu.zeroed::<u32>(3).unwrap(), kernel(&gpu, "two_locals"));
    let builder = kernel.prepare(ONE.with_lds(100)).buffer_mut(&mut out);
    let too_much = launch(&gpu, builder.clone().lds(usize::MAX).lds(32));
    assert_fails(too_much, ErrorKind::InvalidInput, &["LDS", "65536"]);
    run(launch(&gpu, builder.lds(5).lds(32))).unwrap();
    let [bytes, pairs, marks] = out.read().unwrap()[..] else {
        unreachable!()
    };
    assert!(bytes > 100 && pairs >= bytes + 5 && pairs % 16 == 0);
    assert_eq!(marks, 12345);
}

#[test]
fn large_and_highly_aligned_arguments_arrive_intact() {
    let rt = runtime();
    let gpu = rt.gpu(0).unwrap();
    let (mut out, queue) = (gpu.zeroed::<u32>(2).unwrap(), gpu.queue().unwrap());
    let large = kernel(&gpu, "take_large").prepare(Grid::linear(2, 2));
    let large = large.bytes(bytemuck::cast_slice(&Vec::from_iter(0..1000u32)));
    let aligned = kernel(&gpu, "take_aligned").prepare(ONE);
    let fill = kernel(&gpu, "fill").prepare(Grid::linear(2, 2));
    // SAFETY: each writes two words.
    unsafe {
        run(large.buffer_mut(&mut out).launch(&queue)).unwrap();
        assert_eq!(out.read().unwrap(), [999, 998]);
        let aligned = aligned.arg(1u32).arg([2u32; 64]);
        run(aligned.buffer_mut(&mut out).launch(&queue)).unwrap();
        assert_eq!(out.read().unwrap(), [3, 0]);
        run(fill.buffer_mut(&mut out).arg(5u32).launch(&queue)).unwrap();
    }
    assert_eq!(out.read().unwrap(), [5, 5]);
}

#[test]
fn a_recursive_kernel_gets_the_stack_that_is_asked_for() {
    let rt = runtime();
    let gpu = rt.gpu(0).unwrap();
    let module = Module::load(&gpu, c_kernels(WaveSize::Wave32)).unwrap();
    let (mut out, kernel) = (
        gpu.zeroed::<u32>(2).unwrap(),
        module.kernel("recurse").unwrap(),
    );
    let builder = kernel.prepare(Grid::linear(2, 2)).arg(100u32);
    let builder = builder.buffer_mut(&mut out);
    for bytes in [0, 122_881] {
        let refused = launch(&gpu, builder.clone().stack(bytes));
        assert_fails(refused, ErrorKind::InvalidInput, &["`recurse`", "122880"]);
    }
    let scratch = |it: DispatchBuilder<'_>| it.finish().unwrap().packet().private_segment_size;
    let deep = builder.clone().stack(40_000);
    assert_eq!(scratch(deep.clone()) - scratch(builder), 40_000 - 4096);
    run(launch(&gpu, deep)).unwrap();
    assert_eq!(out.read().unwrap(), [5050, 5151]);
}

#[test]
fn a_rust_kernel_takes_its_slices_as_two_arguments() {
    let rt = runtime();
    let gpu = rt.gpu(0).unwrap();
    let mut data = gpu.buffer(&[1u32, 2, 3]).unwrap();
    let builder = ModuleKernel::of::<multiply>(&gpu)
        .unwrap()
        .prepare(Grid::of(9));
    let builder = builder.arg(2u32).slice_mut(data.slice_mut(1..).unwrap());
    run(launch(&gpu, builder)).unwrap();
    assert_eq!(data.read().unwrap(), [1, 4, 6]);
}
