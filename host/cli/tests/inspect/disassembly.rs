//! `--disassemble` against `llvm-objdump`, on what compilers make of real programs.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use crate::rig::{kernels, run, tool, with_device_libraries};
use crate::{described, inspect, json, list};

/// An instruction's text, its bytes, its function, and how far into that a branch goes.
type Line = (String, String, String, Option<u64>);

fn hex(digits: &str) -> u64 {
    u64::from_str_radix(digits, 16).unwrap()
}

/// By address.
fn llvm_lines(file: &Path, lanes: u32) -> BTreeMap<u64, Line> {
    let mut objdump = tool("llvm-objdump");
    objdump.arg(format!("--mattr=+wavefrontsize{lanes}"));
    let (mut lines, mut function) = (BTreeMap::new(), "");
    let listing = run(objdump.arg("-d").arg(file)).clean();
    for line in listing.lines() {
        if let Some((_, name)) = line.strip_suffix(">:").and_then(|it| it.split_once('<')) {
            function = name;
        } else if let Some((text, comment)) = line.split_once("// ") {
            let (address, rest) = comment.split_once(": ").unwrap();
            let (words, target) = rest.split_once(" <").unwrap_or((rest, ""));
            let bytes = (words.split_whitespace())
                .map(|it| format!("{:08x}", (hex(it) as u32).swap_bytes()));
            let target = target.strip_suffix('>');
            let offset = target.map(|it| it.split_once("+0x").map_or(0, |(_, offset)| hex(offset)));
            lines.insert(
                hex(address),
                (text.trim().into(), bytes.collect(), function.into(), offset),
            );
        }
    }
    lines
}

fn functions(file: &Path) -> Vec<Value> {
    list(&json(inspect(file).arg("--disassemble"))["objects"][0]["functions"]).to_vec()
}

fn assert_agrees(file: &Path, lanes: u32) {
    let mut theirs = llvm_lines(file, lanes);
    assert!(theirs.len() > 100);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    for function in functions(file) {
        for it in list(&function["instructions"]) {
            let offset =
                (it["target"].as_u64()).map(|it| it - function["address"].as_u64().unwrap());
            let ours = (
                text(&it["text"]),
                text(&it["bytes"]),
                text(&function["name"]),
                offset,
            );
            assert_eq!(
                Some(ours),
                theirs.remove(&it["address"].as_u64().unwrap()),
                "{file:?}"
            );
        }
    }
    theirs.retain(|_, (text, ..)| !["s_code_end", "s_nop 0", "v_illegal"].contains(&&**text));
    assert_eq!(
        theirs,
        BTreeMap::new(),
        "{file:?} has more than padding left"
    );
}

#[test]
fn c_reads_as_in_llvm() {
    for lanes in [32, 64] {
        assert_agrees(&kernels(lanes), lanes);
    }
}

#[test]
fn opencl_and_hip_with_their_libraries_read_as_in_llvm() {
    for (source, flags, lanes) in [
        ("maths.cl", &["-O0"][..], 32),
        ("maths.cl", &["-O3", "-mwavefrontsize64"], 64),
        ("services.hip", &["-O0", "-mwavefrontsize64"], 64),
        ("services.hip", &["-O2"], 32),
    ] {
        assert_agrees(&with_device_libraries(source, flags), lanes);
    }
}

#[test]
fn the_listing_has_labels_addresses_encodings_and_targets() {
    let file = described("gfx11-generic", &["-O1"]);
    let text = run(inspect(&file).arg("--disassemble")).clean();
    let mut rows = (text.lines()).map(|it| Vec::from_iter(it.split_whitespace()).join(" "));
    let mut branches = 0;
    for function in functions(&file) {
        let label = format!("{}:", function["name"].as_str().unwrap());
        assert!(rows.any(|it| it == label), "no {label} in\n{text}");
        for it in list(&function["instructions"]) {
            let mut row = format!("{:x} ", it["address"].as_u64().unwrap());
            for word in it["bytes"].as_str().unwrap().as_bytes().chunks(8) {
                row += &format!(
                    "{:08x} ",
                    (hex(str::from_utf8(word).unwrap()) as u32).swap_bytes()
                );
            }
            row += it["text"].as_str().unwrap();
            if let Some(target) = it["target"].as_u64() {
                row += &format!(" ; to {target:x}");
                branches += 1;
            }
            assert_eq!(rows.next(), Some(row));
        }
    }
    assert!(branches > 0);
}

#[test]
fn code_whose_symbol_is_stripped_is_still_listed() {
    let (directory, file) = (tempfile::tempdir().unwrap(), described("gfx1100", &[]));
    let stripped = directory.path().join("stripped.so");
    run(tool("llvm-objcopy")
        .arg("--strip-all")
        .arg(&file)
        .arg(&stripped))
    .success();
    let (whole, bare) = (functions(&file), functions(&stripped));
    let local = whole.iter().find(|it| it["name"] == "triangle").unwrap();
    let unnamed = bare
        .iter()
        .find(|it| it["address"] == local["address"])
        .unwrap();
    assert_eq!(unnamed["name"], Value::Null);
    assert!(list(&unnamed["instructions"]).starts_with(list(&local["instructions"])));
}
