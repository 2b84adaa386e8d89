//! Choosing and loading code objects, sound and damaged.

use aqlrt::code::{File, SymbolKind};
use aqlrt::raw::{Address, Module};
use aqlrt::{ErrorKind, Kernel, Result, Runtime, WaveSize};
use aqlrt_tests::basic::add;

use crate::raw_support::{ONE, c_kernels, compile, dispatch, hardware_queue, lanes, link, on_both};
use crate::support::{assert_fails, run, runtime};

const TINY: &str = "__attribute__((amdgpu_kernel)) void tiny(int *out) { *out = 1; }";

fn load(rt: &Runtime, file: &[u8]) -> Result<Module> {
    Module::load(&rt.gpu(0).unwrap(), file)
}

fn tiny_for(target: &str) -> Vec<u8> {
    link(&compile(TINY, &["-xc", &format!("-mcpu={target}")]))
}

/// As "Clang Offload Bundler" lays one out, with nothing aligned.
fn bundle(objects: &[(&str, &[u8])]) -> Vec<u8> {
    let named = |(id, object): &(_, _)| (format!("hipv4-amdgcn-amd-amdhsa-{id}"), *object);
    let mut entries = vec![("host-x86_64-unknown-linux-gnu-".to_owned(), &[][..])];
    entries.extend(objects.iter().map(named));
    let mut file = b"__CLANG_OFFLOAD_BUNDLE__".to_vec();
    file.extend((entries.len() as u64).to_le_bytes());
    let mut offset = file.len() + entries.iter().map(|it| 24 + it.0.len()).sum::<usize>();
    for (name, object) in &entries {
        file.extend(
            [offset, object.len(), name.len()]
                .map(usize::to_le_bytes)
                .as_flattened(),
        );
        file.extend(name.bytes());
        offset += object.len();
    }
    file.extend(entries.iter().flat_map(|it| it.1));
    file
}

/// The wave size that the C kernels in `file` run at.
fn wave_size_of(rt: &Runtime, file: &[u8]) -> usize {
    let out = rt.shared_buffer(&[0u32]).unwrap();
    let kernel = load(rt, file).unwrap().kernel("wave_size").unwrap();
    // SAFETY: the kernel writes one word.
    unsafe {
        dispatch(
            rt,
            &hardware_queue(rt, 0),
            kernel.prepare(ONE).arg(out.address()),
        )
    };
    out.read().unwrap()[0] as usize
}

#[test]
fn an_object_runs_bare_or_from_a_bundle_at_any_alignment() {
    let other = tiny_for("gfx942");
    on_both(|rt, size| {
        let object = c_kernels(size);
        assert_eq!(wave_size_of(rt, object), lanes(size));
        assert_eq!(wave_size_of(rt, &[&[0], object].concat()[1..]), lanes(size));
        // The triple's last part may be empty or spelled out.
        for id in ["-gfx1100", "unknown-gfx1100"] {
            let bundled = bundle(&[("-gfx942", &other), (id, object)]);
            assert_eq!(wave_size_of(rt, &bundled), lanes(size));
        }
    });
}

#[test]
fn an_object_of_either_wave_size_loads_unless_the_runtime_insists() {
    let [narrow, wide] = [WaveSize::Wave32, WaveSize::Wave64].map(c_kernels);
    let any = runtime();
    assert_eq!([narrow, wide].map(|it| wave_size_of(&any, it)), [32, 64]);
    on_both(|rt, size| {
        let other = if size == WaveSize::Wave64 {
            narrow
        } else {
            wide
        };
        assert_fails(load(rt, other), ErrorKind::Load, &["gfx1100:wave64"]);
    });
}

#[test]
fn code_for_another_gpu_is_refused_naming_both_and_the_remedy() {
    let (rt, object) = (runtime(), tiny_for("gfx942"));
    for file in [&bundle(&[("-gfx942", &object)]), &object] {
        let parts = [
            "built for gfx942",
            "needs gfx1100",
            "add \"gfx1100\" to `targets`",
        ];
        assert_fails(load(&rt, file), ErrorKind::Load, &parts);
    }
    let mislabelled = bundle(&[("-gfx1100", &object)]);
    assert_fails(load(&rt, &mislabelled), ErrorKind::Load, &[]);
    assert_fails(load(&rt, &bundle(&[])), ErrorKind::Load, &["no GPU"]);
}

#[test]
fn code_that_needs_xnack_is_refused_naming_it() {
    let rt = runtime();
    assert_fails(
        load(&rt, &tiny_for("gfx942:xnack+")),
        ErrorKind::Load,
        &["gfx942:xnack+"],
    );
    // No compiler makes this for gfx1100, but here the setting alone is wrong.
    let labelled = bundle(&[("-gfx1100:xnack+", &tiny_for("gfx1100"))]);
    assert_fails(load(&rt, &labelled), ErrorKind::Load, &["gfx1100:xnack+"]);
}

#[test]
fn generic_code_and_each_code_object_version_load() {
    let rt = runtime();
    for (target, version) in [("gfx11-generic", 6), ("gfx1100", 5), ("gfx1100", 4)] {
        let flags = [
            "-xc",
            &format!("-mcpu={target}"),
            &format!("-mcode-object-version={version}"),
        ];
        let module = load(&rt, &link(&compile(TINY, &flags)));
        // ROCr 6.3 has no generic targets.
        if module.is_err() && (rt.backend(), version) == (aqlrt::Backend::Rocr, 6) {
            assert_fails(module, ErrorKind::Load, &["build it for `gfx1100` itself"]);
            continue;
        }
        let module = module.unwrap();
        let out = rt.shared_buffer(&[0u32]).unwrap();
        let builder = module
            .kernel("tiny")
            .unwrap()
            .prepare(ONE)
            .arg(out.address());
        // SAFETY: the kernel writes one word.
        unsafe { dispatch(&rt, &hardware_queue(&rt, 0), builder) };
        assert_eq!(out.read().unwrap(), [1]);
    }
}

#[test]
fn a_module_lists_its_kernels_and_lends_only_its_own_bytes() {
    let module = load(&runtime(), &tiny_for("gfx1100")).unwrap();
    assert_fails(
        module.kernel("huge"),
        ErrorKind::InvalidInput,
        &["`huge`", "`tiny`"],
    );
    let (range, descriptor) = (
        module.range(),
        Address(module.kernel("tiny").unwrap().object().0),
    );
    assert!(range.contains(&descriptor));
    assert_eq!(module.host_copy(descriptor, 64).map(<[u8]>::len), Some(64));
    for (at, len) in [
        (range.end, 1),
        (Address(range.start.0 - 1), 1),
        (descriptor, usize::MAX),
    ] {
        assert_eq!(module.host_copy(at, len), None);
    }
}

#[test]
fn what_is_no_linked_code_object_is_refused() {
    let rt = runtime();
    let mut other_processor = tiny_for("gfx1100");
    other_processor[18] = 62;
    let endless_table = [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &[0xff; 64]].concat();
    for (file, cause) in [
        (&b""[..], "empty"),
        (TINY.as_bytes(), "neither"),
        (b"CCOB\x02\x00\x01\x00", "cut short"),
        (b"\x7fELF", "cut short"),
        (&endless_table, "damaged"),
        (&other_processor, "host-only"),
        (&compile(TINY, &["-xc", "-mcpu=gfx1100"]), "link it"),
    ] {
        assert_fails(load(&rt, file), ErrorKind::Load, &[cause]);
    }
}

#[test]
fn a_file_cut_short_anywhere_is_refused() {
    let (rt, object) = (runtime(), tiny_for("gfx1100"));
    for file in [&bundle(&[("-gfx1100", &object)]), &object, add::code()] {
        for len in (0..file.len()).rev().step_by(file.len() / 300) {
            assert_fails(load(&rt, &file[..len]), ErrorKind::Load, &[]);
        }
    }
}

#[test]
fn a_rust_program_holds_its_kernels_and_shows_none_of_the_runtimes_own() {
    let (rt, program) = (runtime(), std::env::current_exe().unwrap());
    let file = File::read(&program).unwrap();
    let ours = File::parse(add::code()).unwrap();
    assert!(
        file.objects()
            .map(|it| it.bytes())
            .eq(ours.objects().map(|it| it.bytes()))
    );

    let gpu = rt.gpu(0).unwrap();
    let module = Module::open(&gpu, program).unwrap();
    let listed = file.objects().next().unwrap().kernels().unwrap();
    assert!(
        module
            .kernels()
            .map(|it| it.name().to_owned())
            .eq(listed.into_iter().map(|it| it.name))
    );
    assert_fails(module.kernel("aqlrt_steward"), ErrorKind::InvalidInput, &[]);
    let data = module
        .symbols()
        .filter(|it| it.0.kind != SymbolKind::Function);
    assert_eq!(
        Vec::from_iter(data.filter(|it| it.0.name.to_lowercase().starts_with("aqlrt_"))),
        []
    );

    let (mut data, queue) = (gpu.buffer(&[40u32]).unwrap(), gpu.queue().unwrap());
    let launch = module.kernel("add").unwrap().prepare(ONE).arg(2u32);
    // SAFETY: these are its arguments.
    run(unsafe { launch.slice_mut(&mut data).launch(&queue) }).unwrap();
    assert_eq!(data.read().unwrap(), [42]);
}
