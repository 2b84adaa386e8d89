//! Files that cannot be loaded, and what is said of each.

use aqlrt::code::File;
use aqlrt::{ErrorKind, Result};

use crate::builds::*;
use crate::llvm_support::{compile, link, llvm_tool, tool};
use crate::load;
use crate::support::assert_fails;

pub fn host_object() -> Vec<u8> {
    tool("clang", &["-xc", "-c"], b"int main(void) { return 0; }")
}

/// All that `aqlrt inspect` would read.
pub fn inspect(bytes: &[u8]) -> Result<()> {
    for object in File::parse(bytes)?.objects() {
        object.kernels()?.iter().for_each(|it| _ = it.demangled());
    }
    Ok(())
}

#[track_caller]
pub fn assert_refused(file: &[u8], parts: &[&str]) {
    assert_fails(inspect(file), ErrorKind::Load, parts);
    assert_fails(load(file), ErrorKind::Load, parts);
}

#[test]
fn what_llvm_makes_on_the_way_to_a_code_object_is_named() {
    let c = |flags: &[&str]| compile(AFFINE, &[&["-xc", "-mcpu=gfx1100"], flags].concat());
    let unlinked = c(&[]);
    assert_refused(&unlinked, &["unlinked", "`ld.lld -shared`"]);
    assert_refused(
        &bundle(&[("gfx1100", &unlinked)], Some(3)),
        &["gfx1100", "unlinked"],
    );
    for flags in [&[][..], &["-pie"]] {
        let program = link_all("ld.lld", std::slice::from_ref(&unlinked), flags);
        assert_refused(&program, &["`ld.lld -shared`"]);
    }
    assert_refused(&c(&["-emit-llvm"]), &["LLVM bitcode", "`-fgpu-rdc`"]);
    assert_refused(&c(&["-emit-llvm", "-S"]), &["LLVM IR"]);
    assert_refused(&c(&["-S"]), &["assembly"]);
    assert_refused(AFFINE.as_bytes(), &["neither"]);
    assert_refused(b"", &["empty"]);

    let files = Files::new();
    files.write("in.o", &unlinked);
    assert_refused(
        &files.made_by(llvm_tool("llvm-ar").args(["rc", "out", "in.o"])),
        &["archive"],
    );
    let image = "--image=file=in.o,triple=amdgcn-amd-amdhsa,arch=gfx1100";
    let packed = files.made_by(llvm_tool("llvm-offload-binary").args([image, "-o", "out"]));
    assert_refused(&packed, &["LLVM offload binary"]);
}

#[test]
fn other_vendors_formats_are_named() {
    const FUNCTION: &[u8] = b"define void @f() { ret void }";
    let ptx = tool("llc", &["-mtriple=nvptx64"], FUNCTION);
    assert_refused(&ptx, &["PTX"]);
    let spirv = ["-mtriple=spirv64", "-filetype=obj"];
    assert_refused(&tool("llc", &spirv, FUNCTION), &["SPIR-V"]);

    // No tool here writes these, so they are their first bytes alone.
    let padded = |start: &[u8]| [start, &[0; 128]].concat();
    assert_refused(&padded(b"HSA BRIG\x01"), &["BRIG"]);
    assert_refused(&padded(b"\x50\xed\x55\xba\x01"), &["fatbin"]);
    let mut cubin = OBJECT.clone();
    cubin[18] = 190;
    assert_refused(&cubin, &["cubin"]);
    let cuda_host = b"__attribute__((section(\".nv_fatbin\"))) const int code = 1;";
    assert_refused(&tool("clang", &["-xc", "-c"], cuda_host), &["CUDA fatbin"]);
}

#[test]
fn a_host_only_program_is_named() {
    let program = link_all("clang", &[host_object()], &[]);
    assert_refused(&program, &["host program", "no GPU code"]);
    assert_refused(&host_object(), &["host object", "no GPU code"]);
}

#[test]
fn other_versions_and_systems_are_named() {
    for (abi, version) in [(0, "version 2"), (1, "version 3"), (5, "version 7")] {
        let mut object = OBJECT.clone();
        object[8] = abi;
        assert_refused(&object, &[version, "4, 5 and 6"]);
    }
    let mut for_pal = OBJECT.clone();
    for_pal[7] = 65;
    assert_refused(&for_pal, &["not for HSA"]);
    let mut newer = COMPRESSED[2].clone();
    newer[4] = 4;
    assert_refused(&newer, &["compressed", "version 4"]);
}

#[test]
fn an_undefined_symbol_is_named_and_does_not_stop_inspection() {
    let source = "kernel void ids(global int *out) { out[get_global_id(0)] = 1; }";
    let source = source.replace("get_global_id(0)", "absent()");
    let object = link(&compile(
        &format!("int absent(void); {source}"),
        &["-xcl", "-mcpu=gfx1100", "-fvisibility=default"],
    ));
    inspect(&object).unwrap();
    assert_fails(load(&object), ErrorKind::Load, &["`absent`", "undefined"]);
}

#[test]
fn constructors_are_refused_rather_than_left_unrun() {
    let source = "int ready; __attribute__((constructor)) void start(void) { ready = *(volatile int *)&ready + 1; }";
    let object = from_c(source, "gfx1100", &[]);
    inspect(&object).unwrap();
    assert_fails(
        load(&object),
        ErrorKind::Load,
        &["constructors", "`amdgcn.device.init`"],
    );
}

#[test]
fn a_file_cut_anywhere_is_said_to_be() {
    for file in [&*OBJECT, &BUNDLE, &LIBRARY]
        .into_iter()
        .chain(&*COMPRESSED)
    {
        for len in (1..70).chain((70..file.len()).rev().step_by(file.len() / 40)) {
            assert_refused(&file[..len], &["cut short"]);
        }
    }
}

#[test]
fn no_damage_to_a_compressed_bundle_goes_unseen() {
    for original in [&COMPRESSED[2], &COMPRESSED[5]] {
        let mut refused = 0;
        for at in (0..40).chain((40..original.len()).step_by(23)) {
            let mut file = original.clone();
            file[at] ^= 0x10;
            // Some bits of a stream mean nothing.
            match File::parse(file) {
                Ok(file) => assert!(
                    file.objects()
                        .map(|it| it.bytes())
                        .eq([&FOR_GFX942[..], &OBJECT])
                ),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 80, "{refused}");
    }
    let mut rehashed = COMPRESSED[2].clone();
    rehashed[24] ^= 1;
    assert_refused(&rehashed, &["hash"]);
    assert_refused(&[&BUNDLE[..], b"more"].concat(), &["damaged"]);
}

#[test]
fn symbols_that_would_crash_rocr_are_refused() {
    // The type of the first symbol, which is null and which relative relocations name.
    let mut variable = OBJECT.clone();
    variable[section_of_object(".symtab").start + 4] = object::elf::STT_OBJECT;
    assert_refused(&variable, &["variable", "undefined"]);

    let (mut function, first) = (OBJECT.clone(), section_of_object(".dynsym").start);
    (function[first + 4], function[first + 12]) = (object::elf::STT_FUNC, 1);
    assert_refused(&function, &["relocation", "outside"]);
}
