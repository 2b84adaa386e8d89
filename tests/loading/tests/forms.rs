//! Code objects and bundles, in every form.

use aqlrt::code::{File, SymbolKind};
use aqlrt::raw::{Address, Module};
use aqlrt::{ErrorKind, Runtime, WaveSize};

use crate::builds::*;
use crate::llvm_support::{compile, link, llvm_tool};
use crate::support::assert_fails;
use crate::{check_affine, gpu, load, stored_by};

/// Each level meets each wave size, and each version meets both too.
fn at_each_setting(build: impl Fn(&[&str]) -> Vec<u8>) {
    let levels = ["-O0", "-O1", "-O3", "-Os"];
    let sizes = [(32, "-mno-wavefrontsize64"), (64, "-mwavefrontsize64")];
    let settings = levels
        .iter()
        .flat_map(|level| sizes.map(|size| (*level, size)));
    for ((level, (lanes, size)), version) in settings.zip([4, 5, 6].into_iter().cycle()) {
        eprintln!("{level} {size}, version {version}");
        let object = build(&[level, size, &format!("-mcode-object-version={version}")]);
        let file = File::parse(&object[..]).unwrap();
        assert_eq!(file.objects().next().unwrap().version(), Some(version));
        check_affine(load(&object), lanes);
        for compressed in [None, Some(3)] {
            check_affine(load(&bundle(&[("gfx1100", &object)], compressed)), lanes);
        }
    }
}

#[test]
fn c_runs_at_each_level_wave_size_and_version() {
    at_each_setting(|flags| from_c(AFFINE, "gfx1100", flags));
}

#[test]
fn opencl_runs_at_each_level_wave_size_and_version() {
    at_each_setting(|flags| {
        link(&compile(
            AFFINE,
            &[&["-xcl", "-mcpu=gfx1100"], flags].concat(),
        ))
    });
}

#[test]
fn hip_runs_at_each_level_wave_size_and_version() {
    at_each_setting(|flags| device_side(AFFINE, flags));
}

#[test]
fn hips_own_bundles_run() {
    let targets = [
        "--offload-arch=gfx90a",
        "--offload-arch=gfx1100",
        "--offload-device-only",
    ];
    for (flag, magic) in [
        ("--no-offload-compress", "__CLANG"),
        ("--offload-compress", "CCOB"),
    ] {
        let file = from_hip(AFFINE, &[&targets[..], &[flag]].concat());
        assert!(file.starts_with(magic.as_bytes()));
        check_affine(load(&file), 32);
    }
}

#[test]
fn each_version_and_method_of_compression_holds_what_the_bundler_finds_in_it() {
    let kinds = Vec::from_iter(COMPRESSED.iter().map(|it| (it[4], it[6])));
    assert_eq!(kinds, [(1, 1), (2, 1), (3, 1), (1, 0), (2, 0), (3, 0)]);
    for compressed in COMPRESSED.iter() {
        let (files, mut bundler) = (Files::new(), llvm_tool("clang-offload-bundler"));
        files.write("in", compressed);
        bundler.args(["--unbundle", "--type=o", "--input=in", "--output=out"]);
        let theirs = files.made_by(bundler.arg("--targets=hipv4-amdgcn-amd-amdhsa--gfx1100"));
        let file = File::parse(&compressed[..]).unwrap();
        let ours = Vec::from_iter(file.objects().map(|it| (it.target(), it.bytes())));
        let expected = [
            ("gfx942:xnack-".into(), &FOR_GFX942[..]),
            ("gfx1100".into(), &theirs[..]),
        ];
        assert!(ours == expected);
        check_affine(Module::from_file(&gpu(), &file), 32);
    }
}

#[test]
fn bundles_of_any_kind_can_follow_one_another() {
    for gap in [&[][..], &[0; 5]] {
        let all = [COMPRESSED.join(gap), BUNDLE.clone(), COMPRESSED[0].clone()].join(gap);
        let file = File::parse(all).unwrap();
        let ours = file.objects().filter(|it| it.bytes() == *OBJECT);
        assert_eq!(
            Vec::from_iter(ours.map(|it| it.unit())),
            Vec::from_iter(0..8)
        );
    }
}

#[test]
fn a_bundle_whose_entries_are_a_host_objects_sections_runs() {
    let entries = [("hip-amdgcn-amd-amdhsa--gfx1100", &OBJECT[..])];
    let file = labelled(&crate::refusals::host_object(), &entries, None);
    assert!(file.starts_with(b"\x7fELF"));
    check_affine(load(&file), 32);
}

#[test]
fn an_entry_with_no_processor_in_its_label_goes_by_its_header() {
    check_affine(
        load(&labelled(b"", &[("hip-amdgcn-amd-amdhsa-", &OBJECT)], None)),
        32,
    );
}

#[test]
fn a_path_may_have_spaces_and_any_script() {
    let files = Files::new();
    let path = files.write("моё ядро 核 🦀.hsaco", &COMPRESSED[2]);
    check_affine(Module::open(&gpu(), &path), 32);
    let other = files.write("другое 核\x1b.co", &FOR_GFX942);
    assert_fails(
        Module::open(&gpu(), other),
        ErrorKind::Load,
        &[r"другое 核\u{1b}.co: "],
    );
}

#[test]
fn objects_that_were_linked_together_keep_all_their_kernels() {
    let source = |name: &str, value: u32| {
        let kernel = "__attribute__((amdgpu_kernel, weak)) void";
        format!(
            "{kernel} {name}(int *out) {{ *out = {value}; }} {kernel} both(int *out) {{ *out = 3; }}"
        )
    };
    let parts = [source("first", 1), source("second", 2)];
    let parts = parts.map(|it| compile(&it, &["-xc", "-mcpu=gfx1100"]));
    let module = load(&link_all("ld.lld", &parts, &["-shared"])).unwrap();
    assert_eq!(
        Vec::from_iter(module.kernels().map(|it| stored_by(Ok(it)))),
        [1, 3, 2]
    );
}

#[test]
fn an_object_runs_and_has_its_variables_whatever_the_linker_kept() {
    let unlinked = [compile(AFFINE, &["-xc", "-mcpu=gfx1100", "-g"])];
    for flags in [["-shared", "--emit-relocs"], ["-shared", "--strip-all"]] {
        let (module, mut odd) = (
            load(&link_all("ld.lld", &unlinked, &flags)).unwrap(),
            [0u32],
        );
        // SAFETY: no kernel is running.
        unsafe { module.read_static("odd", &mut odd) }.unwrap();
        assert_eq!(odd, [2000]);
        check_affine(Ok(module), 32);
    }
}

#[test]
fn a_kernel_shows_what_its_source_declares() {
    let source = "__attribute__((reqd_work_group_size(8, 4, 2)))
        kernel void sum(char tag, global float *out, local double *room) { *out = *room + tag; }";
    let flags = ["-xcl", "-mcpu=gfx90a", "-cl-kernel-arg-info", "-O0"];
    let file = File::parse(link(&compile(source, &flags))).unwrap();
    let [kernel] = &file.objects().next().unwrap().kernels().unwrap()[..] else {
        panic!("there is one kernel");
    };
    let (hidden, explicit): (Vec<_>, Vec<_>) =
        kernel.arguments.iter().partition(|it| it.is_hidden());
    let shown = explicit.iter().map(|it| {
        let (name, type_name) = (it.name.as_ref().unwrap(), it.type_name.as_ref().unwrap());
        format!("{type_name} {name}: {} {}+{}", it.kind, it.offset, it.size)
    });
    let expected = [
        "char tag: by_value 0+1",
        "float* out: global_buffer 8+8",
        "double* room: dynamic_shared_pointer 16+4",
    ];
    assert_eq!(Vec::from_iter(shown), expected);
    assert_eq!(
        (&*hidden[0].kind, hidden[0].offset),
        ("hidden_block_count_x", 24)
    );
    assert_eq!(
        (kernel.required_workgroup, kernel.max_workgroup),
        (Some([8, 4, 2]), 64)
    );
    assert_eq!(
        (kernel.wave_size, kernel.kernarg_bytes, kernel.kernarg_align),
        (64, 24 + 256, 8)
    );
    assert!(kernel.scratch_bytes > 0 && kernel.vgprs > 0 && kernel.sgprs > 0);
}

#[test]
fn a_module_tells_its_own_gpus_symbols_sizes_and_range() {
    let rt = Runtime::new().unwrap();
    let file = File::parse(from_c(AFFINE, "gfx1100", &["-O0"])).unwrap();
    let modules = [0, 1].map(|it| Module::from_file(&rt.gpu(it).unwrap(), &file).unwrap());
    assert_ne!(modules[0].range(), modules[1].range());
    for module in modules {
        let find = |name: &str| {
            let (symbol, address) = module.symbols().find(|it| it.0.name == name).unwrap();
            assert!(module.range().contains(&address));
            (
                (symbol.kind, symbol.exported),
                module.host_copy(address, symbol.size as usize).unwrap(),
                address,
            )
        };
        let (kind, bytes, odd) = find("odd");
        assert_eq!(
            (kind, bytes),
            ((SymbolKind::Variable, true), &2000u32.to_le_bytes()[..])
        );
        assert_eq!(find("bases").1[8..], odd.0.to_le_bytes());
        assert_eq!(find("base").0, (SymbolKind::Function, false));

        let (kernel, (kind, descriptor, address)) =
            (module.kernel("affine").unwrap(), find("affine.kd"));
        assert_eq!(
            (kind.0, address),
            (SymbolKind::Kernel, Address(kernel.object().0))
        );
        // The descriptor starts with the sizes, without the stack that unoptimised calls are given.
        let sizes = [
            kernel.group_segment_bytes(),
            kernel.private_segment_bytes() - 4096,
            kernel.kernarg_segment_bytes(),
        ];
        assert_eq!(
            sizes.map(u32::to_le_bytes).as_flattened(),
            &descriptor[..12]
        );
        assert!(sizes[0] == 256 && sizes[1] > 0);
        assert_eq!(Vec::from_iter(module.ranges()), [module.range()]);
    }
}

#[test]
fn a_runtime_that_insists_on_a_wave_size_says_how_to_build_for_it() {
    let rt = Runtime::builder()
        .wave_size(WaveSize::Wave64)
        .build()
        .unwrap();
    let parts = [
        "needs gfx1100:wave64",
        "`-mcpu=gfx1100`",
        "`-mwavefrontsize64`",
    ];
    assert_fails(
        Module::load(&rt.gpu(0).unwrap(), &BUNDLE),
        ErrorKind::Load,
        &parts,
    );
}
