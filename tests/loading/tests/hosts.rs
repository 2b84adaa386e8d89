//! A host's programs, libraries and objects with HIP's kernels in them.

use aqlrt::ErrorKind;
use aqlrt::code::File;
use aqlrt::raw::Module;

use crate::builds::*;
use crate::support::assert_fails;
use crate::{check_affine, gpu, load, stored_by};

const OURS: &str = "--offload-arch=gfx1100";

fn check_units(module: &Module) {
    let stored = ["unit_0", "unit_1", "shared<7u>"].map(|it| stored_by(module.kernel(it)));
    assert_eq!(stored, [100, 101, 7]);
}

#[test]
fn a_library_and_a_program_give_the_kernels_of_all_their_units() {
    // Nothing here runs them, so they can do without HIP's library and a `main`.
    let program = link_all(
        "clang",
        &*UNITS,
        &["-Wl,--unresolved-symbols=ignore-all", "-no-pie", "-s"],
    );
    for bytes in [&*LIBRARY, &program] {
        let files = Files::new();
        let path = files.write("host", bytes);
        let file = File::read(&path).unwrap();
        let objects = Vec::from_iter(
            file.objects()
                .map(|it| format!("{} {}", it.unit(), it.target())),
        );
        assert_eq!(objects, ["0 gfx1100", "0 gfx942", "1 gfx1100", "2 gfx942"]);
        let unaligned = &[&[0], &bytes[..]].concat()[1..];
        for module in [
            Module::open(&gpu(), &path),
            Module::from_file(&gpu(), &file),
            load(unaligned),
        ] {
            check_units(&module.unwrap());
        }
    }
}

#[test]
fn a_host_object_runs_at_each_wave_size() {
    for (lanes, flag) in [(32, "-O0"), (64, "-mwavefrontsize64")] {
        check_affine(load(&from_hip(AFFINE, &[OURS, flag])), lanes);
    }
}

#[test]
fn separately_compiled_device_code_runs_once_it_is_linked() {
    for (driver, unlinked) in [
        ("--no-offload-new-driver", "LLVM bitcode"),
        ("--offload-new-driver", "LLVM offload binary"),
    ] {
        let flags = [OURS, "-fgpu-rdc", driver];
        let objects = [0, 1].map(|number| unit(number, &flags));
        assert_fails(load(&objects[0]), ErrorKind::Load, &[unlinked, "link it"]);
        let linking = [
            &flags[..],
            &["--hip-link", "-no-hip-rt", "-nogpulib", "-shared"],
        ]
        .concat();
        let module = load(&link_all("clang", &objects, &linking)).unwrap();
        check_units(&module);
        assert_fails(
            module.kernel("own"),
            ErrorKind::InvalidInput,
            &["2 kernels", "`_ZL3ownPj."],
        );
    }
}

#[test]
fn a_unit_with_no_code_for_the_gpu_fails_only_its_own_kernels() {
    let module = load(&LIBRARY).unwrap();
    let parts = ["`unit_2`", "built for gfx942", "needs gfx1100"];
    assert_fails(module.kernel("unit_2"), ErrorKind::Load, &parts);
    assert_eq!((module.kernels().count(), module.ranges().count()), (8, 2));
    assert_fails(load(&UNITS[2]), ErrorKind::Load, &parts[1..]);
    // A template is taken from a unit that can run.
    let other_first = link_all(
        "ld.lld",
        &[UNITS[2].clone(), UNITS[0].clone()],
        &["-shared"],
    );
    assert_eq!(stored_by(load(&other_first).unwrap().kernel("shared")), 7);
}

#[test]
fn static_kernels_of_one_name_are_told_apart_by_their_units() {
    let module = load(&LIBRARY).unwrap();
    let parts = [
        "ambiguous",
        "`own(unsigned int*)@0`",
        "`own(unsigned int*)@1`",
    ];
    assert_fails(module.kernel("own"), ErrorKind::InvalidInput, &parts);
    assert_fails(
        module.kernel("own_template"),
        ErrorKind::InvalidInput,
        &["ambiguous"],
    );
    let names = ["own@0", "own(unsigned int*)@1", "own_template@1"];
    assert_eq!(
        names.map(|it| stored_by(module.kernel(it))),
        [200, 201, 301]
    );
    assert_fails(
        module.kernel("own@3"),
        ErrorKind::InvalidInput,
        &["no kernel"],
    );
}

#[test]
fn each_unit_has_its_own_range_symbols_and_variables() {
    let module = load(&LIBRARY).unwrap();
    for (number, range) in module.ranges().enumerate() {
        let name = format!("count_{number}");
        let (_, address) = module.symbols().find(|it| it.0.name == name).unwrap();
        assert!(range.contains(&address));
        assert_eq!(
            module.host_copy(address, 4).unwrap(),
            [100 + number as u8, 0, 0, 0]
        );
    }
    // SAFETY: no kernel is running, and any number will do.
    unsafe { module.write_static("count_1", &[55u32]) }.unwrap();
    assert_eq!(stored_by(module.kernel("unit_1")), 55);

    let twice = load(&BUNDLE.repeat(2)).unwrap();
    // SAFETY: no kernel is running.
    let read = unsafe { twice.read_static("odd", &mut [0u32]) };
    assert_fails(
        read,
        ErrorKind::InvalidInput,
        &["2 translation units", "`odd`"],
    );
}
