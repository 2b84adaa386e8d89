//! Choosing among targets.

use aqlrt::code::File;
use aqlrt::{Backend, ErrorKind};

use crate::builds::*;
use crate::llvm_support::{link, llvm_tool, output_of, tool};
use crate::refusals::assert_refused;
use crate::support::{assert_fails, runtime};
use crate::{load, stored_by};

fn storing(value: u32, target: &str) -> Vec<u8> {
    let source =
        format!("__attribute__((amdgpu_kernel)) void store(int *out) {{ *out = {value}; }}");
    from_c(&source, target, &[])
}

fn target_of(object: &[u8]) -> String {
    File::parse(object)
        .unwrap()
        .objects()
        .next()
        .unwrap()
        .target()
}

#[test]
fn every_processor_that_llvm_knows_is_named_from_its_header_alone() {
    let script = format!(
        "{:?} -mtriple=amdgcn -mcpu=help 2>&1",
        llvm_tool("llc").get_program()
    );
    let help = String::from_utf8(output_of(
        std::process::Command::new("sh").args(["-c", &script]),
    ))
    .unwrap();
    let lines = help.lines().filter(|it| it.contains("Select the"));
    let names = lines.filter_map(|it| it.split_whitespace().next());
    let names = Vec::from_iter(names.filter(|it| it.starts_with("gfx")));
    assert!(names.len() > 50, "{help}");
    let mut object = link(&assemble("gfx1100"));
    for name in names {
        // The flags are all that differs.
        object[48..52].copy_from_slice(&assemble(name)[48..52]);
        assert_eq!(target_of(&object), name);
    }
}

fn assemble(processor: &str) -> Vec<u8> {
    let cpu = format!("-mcpu={processor}");
    tool(
        "llvm-mc",
        &["-triple=amdgcn-amd-amdhsa", "-filetype=obj", &cpu],
        b"",
    )
}

#[test]
fn settings_are_read_as_they_were_given() {
    for target in [
        "gfx942:xnack-",
        "gfx90a:sramecc-:xnack+",
        "gfx9-4-generic:sramecc+",
    ] {
        assert_eq!(target_of(&storing(1, target)), target);
    }
}

#[test]
fn a_processor_newer_than_this_library_goes_by_its_metadata() {
    let mut object = FOR_GFX942.clone();
    object[48] = 0xfe;
    assert_eq!(target_of(&object), "gfx942:xnack-");
}

#[test]
fn the_gpus_own_processor_beats_its_family_in_any_order() {
    let (own, family, other) = (
        storing(1, "gfx1100"),
        storing(2, "gfx11-generic"),
        storing(3, "gfx1101"),
    );
    let mut objects = [
        ("gfx1100", &own[..]),
        ("gfx11-generic", &family),
        ("gfx1101", &other),
    ];
    for _ in 0..objects.len() {
        objects.rotate_left(1);
        assert_eq!(
            stored_by(load(&bundle(&objects, None)).unwrap().kernel("store")),
            1
        );
    }
}

#[test]
fn generic_code_runs_on_the_emulator_and_rocr_says_that_it_refuses_it() {
    let (family, other) = (storing(2, "gfx11-generic"), storing(3, "gfx12-generic"));
    let bundled = bundle(
        &[("gfx11-generic", &family), ("gfx12-generic", &other)],
        Some(3),
    );
    for file in [&family, &bundled] {
        if runtime().backend() == Backend::Rocr {
            let parts = [
                "ROCr refuses generic targets",
                "build it for `gfx1100` itself",
            ];
            assert_fails(load(file), ErrorKind::Load, &parts);
        } else {
            assert_eq!(stored_by(load(file).unwrap().kernel("store")), 2);
        }
    }
    assert_fails(
        load(&other),
        ErrorKind::Load,
        &["built for gfx12-generic", "needs gfx1100"],
    );
    let mut unversioned = family;
    unversioned[51] = 0;
    assert_fails(
        load(&unversioned),
        ErrorKind::Load,
        &["generic", "no version"],
    );
}

#[test]
fn a_wrong_target_names_both_and_how_to_build() {
    let parts = [
        "built for gfx942:xnack-, but GPU 0 needs gfx1100",
        "`targets` in build.rs",
        "`-mcpu=gfx1100`",
        "`--offload-arch=gfx1100`",
    ];
    for file in [
        &*FOR_GFX942,
        &bundle(&[("gfx942:xnack-", &FOR_GFX942)], Some(3)),
    ] {
        assert_fails(load(file), ErrorKind::Load, &parts);
    }
    let mislabelled = bundle(&[("gfx1100", &FOR_GFX942)], None);
    assert_refused(&mislabelled, &["mislabelled", "gfx942", "gfx1100"]);
}

#[test]
fn code_that_wants_xnack_on_is_refused_where_it_is_off() {
    // No compiler makes this for gfx1100, but here the setting alone is wrong.
    let mut object = OBJECT.clone();
    object[49] |= 3;
    let parts = ["gfx1100:xnack+", "wants xnack on, and the GPU has it off"];
    assert_fails(load(&object), ErrorKind::Load, &parts);
}

#[test]
fn what_is_wrong_with_another_targets_code_does_not_matter() {
    let entries = [
        ("hipv4-amdgcn-amd-amdhsa--gfx942", &b"rubbish"[..]),
        ("hip-spirv64-amd-amdhsa--amdgcnspirv", b"\x03\x02\x23\x07"),
        ("hipv4-amdgcn-amd-amdhsa--gfx1100", &OBJECT),
    ];
    crate::check_affine(load(&labelled(b"", &entries, None)), 32);
    assert_fails(
        load(&labelled(b"", &entries[1..2], None)),
        ErrorKind::Load,
        &["SPIR-V"],
    );
}

#[test]
fn damage_to_the_best_object_is_not_hidden_by_a_worse_one() {
    let (family, cut) = (storing(2, "gfx11-generic"), &OBJECT[..OBJECT.len() / 2]);
    let file = bundle(&[("gfx11-generic", &family), ("gfx1100", cut)], None);
    assert_fails(
        load(&file),
        ErrorKind::Load,
        &["code for gfx1100", "cut short"],
    );
    let file = bundle(&[("gfx11-generic", cut), ("gfx1100", &OBJECT)], None);
    crate::check_affine(load(&file), 32);
}
