//! Kernels from clang that have Rust signatures. They are built for AMD GPUs alone.

mod from_kernels {
    use std::sync::Arc;

    use aqlrt::code::File;
    use aqlrt::raw::ModuleKernel;
    use aqlrt::{ErrorKind, Grid, Kernel, Result, Runtime, Unchecked};
    use aqlrt_build::{CodeObjectVersion, ForeignKernels};
    use aqlrt_device::kernel;
    use aqlrt_tests_params::foreign::*;

    use crate::support::{assert_fails, at_both_wave_sizes, run, runtime};

    fn built_as(extension: &str, version: CodeObjectVersion) -> Arc<File> {
        let source = format!("{}/c/foreign.{extension}", env!("CARGO_MANIFEST_DIR"));
        let kernels = ForeignKernels::new()
            .file(source)
            .code_object_version(version);
        let kernels = match extension {
            "cl" => kernels.flag("-cl-std=CL1.2"),
            _ => kernels,
        };
        let compiled = kernels.targets(["gfx1100", "gfx1100:wave64"]).compile();
        Arc::new(File::parse(compiled.unwrap().bytes()).unwrap())
    }

    fn built(extension: &str) -> Arc<File> {
        built_as(extension, CodeObjectVersion::V5)
    }

    fn bind<K: Kernel>(rt: &Runtime, code: &Arc<File>) -> Result<()> {
        // SAFETY: the kernels check their lengths, and those with wrong signatures never run.
        unsafe { rt.bind::<K>(Arc::clone(code)) }
    }

    #[test]
    fn the_host_passes_buffers_and_its_own_slices_for_pointers() {
        let rt = runtime();
        bind::<axpy>(&rt, &built("c")).unwrap();
        let gpu = rt.gpu(0).unwrap();
        let (x, mut y) = (gpu.buffer(&[1, 2, 3]).unwrap(), gpu.zeroed(3).unwrap());
        // SAFETY: there are three elements in each.
        let (grid, queue) = (unsafe { Unchecked::new(Grid::of(3)) }, gpu.queue().unwrap());
        drop(queue.launch::<axpy>(grid, (2, &x, &mut y)).unwrap());
        let mut sums = [100; 3];
        queue.run::<axpy>(grid, (1, &y, &mut sums)).unwrap();
        assert_eq!(sums, [102, 104, 106]);
    }

    #[test]
    fn a_kernel_launches_one_on_its_own_gpu_or_a_peer() {
        at_both_wave_sizes(|builder| {
            let (rt, code) = (builder.build().unwrap(), built("c"));
            bind::<axpy>(&rt, &code).unwrap();
            bind::<add_to_each>(&rt, &code).unwrap();
            let queue = rt.gpu(0).unwrap().queue().unwrap();
            let (x, mut y) = (Vec::from_iter(0..70), vec![0; 70]);
            for gpu in [1, 0].map(|it| rt.gpu(it).unwrap()) {
                let own = gpu.launcher().unwrap().with_own_ring().unwrap();
                queue.run::<launch_axpy>((), (own, &x, &mut y)).unwrap();
                let twice = queue.run::<add_twice>((), (gpu.launcher().unwrap(), &mut y));
                assert_eq!(twice.unwrap().launches(), 2);
            }
            assert_eq!(y, Vec::from_iter(x.iter().map(|x| 6 * x + 22)));
        });
    }

    #[test]
    fn values_and_hidden_arguments_lie_where_each_version_wants_them() {
        // Version 5 starts with the workgroups along x and y, and version 4 with the global offset.
        for (code, hidden) in [
            (built("c"), 1 << 32 | 1),
            (built_as("c", CodeObjectVersion::V4), 0),
        ] {
            let rt = runtime();
            bind::<copy_values>(&rt, &code).unwrap();
            bind::<first_hidden>(&rt, &code).unwrap();
            let gpu = rt.gpu(0).unwrap();
            let (queue, mut out) = (gpu.queue().unwrap(), [9; 8]);
            let args = (gpu.launcher().unwrap(), gpu.launcher().unwrap(), &mut out);
            queue.run::<launch_values>((), args).unwrap();
            assert_eq!(out, [hidden, 1, 2, 3, 4, 5, 6, 7]);
            let args = (7, [6, 5, 4], 3, Wide([2, 1]), &mut out[1..]);
            queue.run::<copy_values>((), args).unwrap();
            assert_eq!(out, [hidden, 7, 6, 5, 4, 3, 2, 1]);
        }
    }

    #[test]
    fn a_128_bit_integer_arrives_from_the_host_and_from_a_kernel() {
        let rt = runtime();
        bind::<take_wide>(&rt, &built("c")).unwrap();
        let (gpu, mut out) = (rt.gpu(0).unwrap(), [0; 2]);
        let (queue, args) = (gpu.queue().unwrap(), (1, 2 << 64 | 3, &mut out));
        queue.run::<take_wide>((), args).unwrap();
        let args = (gpu.launcher().unwrap(), &mut out[1..]);
        queue.run::<launch_wide>((), args).unwrap();
        assert_eq!(out, [123, 456]);
    }

    #[test]
    fn its_signature_sizes_its_stack() {
        for version in [CodeObjectVersion::V4, CodeObjectVersion::V5] {
            let rt = runtime();
            bind::<recurse>(&rt, &built_as("c", version)).unwrap();
            let (gpu, mut out) = (rt.gpu(0).unwrap(), [0]);
            let args = (gpu.launcher().unwrap(), &mut out);
            gpu.queue().unwrap().run::<launch_deep>((), args).unwrap();
            assert_eq!(out, [5050]);
            let raw = ModuleKernel::of::<recurse>(&gpu).unwrap();
            assert!((40_000..41_000).contains(&raw.private_segment_bytes()));
        }
    }

    #[test]
    fn each_signature_of_a_kernel_keeps_its_own_workgroup() {
        let (rt, code) = (runtime(), built("c"));
        bind::<add_in_waves>(&rt, &code).unwrap();
        bind::<add_in_halves>(&rt, &code).unwrap();
        let gpu = rt.gpu(0).unwrap();
        for (given, wanted) in [(16, "workgroups of [32,"), (32, "workgroups of [16,")] {
            let (waves, halves) = (gpu.launcher().unwrap(), gpu.launcher().unwrap());
            let args = (waves, halves, given, &mut [0; 32]);
            let outcome = gpu.queue().unwrap().run::<add_crosswise>((), args);
            assert_fails(outcome, ErrorKind::InvalidInput, &["`add_to_each`", wanted]);
        }
    }

    #[test]
    fn only_the_host_launches_one_with_large_arguments() {
        let rt = runtime();
        bind::<take_large>(&rt, &built("c")).unwrap();
        let (gpu, mut out) = (rt.gpu(0).unwrap(), [0]);
        let args = (std::array::from_fn(|it| it as u32), &mut out);
        gpu.queue().unwrap().run::<take_large>((), args).unwrap();
        assert_eq!(out, [511]);
        let parts = ["`take_large`", "2064 bytes", "704"];
        assert_fails(gpu.launcher::<take_large>(), ErrorKind::Unsupported, &parts);
    }

    #[test]
    fn a_kernel_keeps_to_the_whole_workgroups_of_its_child() {
        keeps_to_whole_workgroups(CodeObjectVersion::V4);
        keeps_to_whole_workgroups(CodeObjectVersion::V5);
    }

    fn keeps_to_whole_workgroups(version: CodeObjectVersion) {
        let rt = runtime();
        bind::<count>(&rt, &built_as("cl", version)).unwrap();
        let gpu = rt.gpu(0).unwrap();
        let (queue, mut total) = (gpu.queue().unwrap(), gpu.zeroed(1).unwrap());
        let mut launch = |workgroup| {
            let args = (gpu.launcher().unwrap(), 1000, workgroup, &mut total);
            run(queue.launch::<launch_count>((), args))
        };
        launch(0).unwrap();
        launch(50).unwrap();
        let parts = ["`launch_count`", "`count`", "whole workgroups"];
        assert_fails(launch(64), ErrorKind::InvalidInput, &parts);
        assert_eq!(total.read().unwrap(), [2000]);
    }

    #[test]
    fn an_instance_of_a_template_goes_by_its_name_in_the_source() {
        let (rt, mut value) = (runtime(), [1.5]);
        bind::<negate>(&rt, &built("hip")).unwrap();
        let queue = rt.gpu(0).unwrap().queue().unwrap();
        queue.run::<negate>((), (&mut value,)).unwrap();
        assert_eq!(value, [-1.5]);
    }

    #[test]
    fn a_wrong_signature_is_refused_when_it_is_bound() {
        #[kernel(extern = "axpy")]
        unsafe fn too_few(a: u32, x: *const u32);
        #[kernel(extern = "axpy")]
        unsafe fn too_wide(a: u64, x: *const u32, y: *mut u32);
        #[kernel(extern = "axpy")]
        unsafe fn no_pointer(a: u32, x: u64, y: *mut u32);
        #[kernel(extern = "copy_values", single)]
        fn misaligned(a: u8, b: [u8; 6], c: u16, d: [u64; 2], out: &mut [u64]);
        #[kernel(extern)]
        fn axpi();
        #[kernel(extern, workgroup = 32)]
        fn tile();

        let (rt, code) = (runtime(), built("c"));
        for (outcome, cause) in [
            (bind::<too_few>(&rt, &code), "takes 3 arguments, not 2"),
            (bind::<too_wide>(&rt, &code), "takes 4 bytes, not 8"),
            (bind::<no_pointer>(&rt, &code), "a buffer, not a value"),
            (bind::<misaligned>(&rt, &code), "1 lies at byte 2"),
            (bind::<axpi>(&rt, &code), "`axpy`"),
            (bind::<tile>(&rt, &built("cl")), "workgroup = [8, 4, 1]"),
            (bind::<add_twice>(&rt, &code), "has a body"),
        ] {
            assert_fails(outcome, ErrorKind::InvalidInput, &["cannot bind", cause]);
        }
        let unbound = rt.gpu(0).unwrap().launcher::<too_few>();
        assert_fails(unbound, ErrorKind::Load, &["`axpy`", "Runtime::bind"]);

        bind::<axpy>(&rt, &code).unwrap();
        bind::<axpy>(&rt, &code).unwrap();
        let again = bind::<axpy>(&rt, &built_as("c", CodeObjectVersion::V4));
        assert_fails(again, ErrorKind::InvalidInput, &["other code already"]);
    }

    #[test]
    fn a_binding_outlasts_a_fault() {
        let rt = Runtime::builder()
            .backend(aqlrt::Backend::Emu)
            .build()
            .unwrap();
        bind::<axpy>(&rt, &built("c")).unwrap();
        let (queue, mut y) = (rt.gpu(0).unwrap().queue().unwrap(), [1]);
        // SAFETY: the emulator stops the first launch, and the second has an element in each.
        let grid = unsafe { Unchecked::new(Grid::of(1)) };
        let wild = queue.run::<axpy>(grid, (1, aqlrt::raw::Address(64), &mut y));
        assert_fails(wild, ErrorKind::Fault, &["axpy"]);
        queue.run::<axpy>(grid, (2, &[3], &mut y)).unwrap();
        assert_eq!(y, [7]);
    }
}
