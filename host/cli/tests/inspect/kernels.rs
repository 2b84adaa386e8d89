//! What is said of targets, kernels, arguments and symbols.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde_json::Value;

use crate::rig::{build, run, tool};
use crate::{bundle, described, inspect, json, list};

/// Our name for each of a kernel's facts, LLVM's, and its value where LLVM leaves it out.
const KERNEL_FIELDS: [(&str, &str, &str); 15] = [
    ("name", "name", ""),
    ("symbol", "symbol", ""),
    ("wave_size", "wavefront_size", ""),
    ("vgprs", "vgpr_count", ""),
    ("agprs", "agpr_count", "0"),
    ("sgprs", "sgpr_count", ""),
    ("vgpr_spills", "vgpr_spill_count", ""),
    ("sgpr_spills", "sgpr_spill_count", ""),
    ("lds_bytes", "group_segment_fixed_size", ""),
    ("scratch_bytes", "private_segment_fixed_size", ""),
    ("dynamic_stack", "uses_dynamic_stack", "false"),
    ("max_workgroup", "max_flat_workgroup_size", ""),
    ("required_workgroup", "reqd_workgroup_size", "null"),
    ("kernarg_bytes", "kernarg_segment_size", ""),
    ("kernarg_align", "kernarg_segment_align", ""),
];

const ARGUMENT_FIELDS: [(&str, &str, &str); 7] = [
    ("offset", "offset", ""),
    ("size", "size", ""),
    ("kind", "value_kind", ""),
    ("address_space", "address_space", "null"),
    ("pointee_align", "pointee_align", "null"),
    ("type", "type_name", "null"),
    ("name", "name", "null"),
];

type Fields = BTreeMap<String, String>;

fn readelf(flag: &str, file: &Path) -> String {
    run(tool("llvm-readelf").arg(flag).arg(file)).clean()
}

/// Each kernel's fields and its arguments', from the YAML that `llvm-readelf` prints.
fn kernels_in(notes: &str) -> Vec<(Fields, Vec<Fields>)> {
    let mut kernels: Vec<(Fields, Vec<Fields>)> = Vec::new();
    let mut last_key = String::new();
    for line in notes.lines().skip_while(|&it| it != "amdhsa.kernels:") {
        if line.starts_with("  - .") {
            kernels.push(Default::default());
        }
        let Some((kernel, arguments)) = kernels.last_mut() else {
            continue;
        };
        if line.starts_with("      - .") {
            arguments.push(Fields::new());
        }
        let item = line.trim_start_matches([' ', '-']);
        if let Some((key, value)) = item.strip_prefix('.').and_then(|it| it.split_once(':')) {
            let fields = match line.len() - item.len() {
                4 => kernel,
                _ => arguments.last_mut().unwrap(),
            };
            last_key = key.to_owned();
            fields.insert(key.to_owned(), value.trim().trim_matches('\'').to_owned());
        } else if line.starts_with("      - ") {
            let items = kernel.get_mut(&last_key).unwrap();
            *items += &format!("{}{item}", if items.is_empty() { "" } else { "," });
        }
    }
    kernels
}

fn assert_fields_agree(ours: &Value, theirs: &Fields, names: &[(&str, &str, &str)]) {
    for &(our_name, their_name, otherwise) in names {
        let our_value = ours.get(our_name).unwrap().to_string();
        let their_value = theirs.get(their_name).map_or(otherwise, String::as_str);
        assert_eq!(
            our_value.trim_matches(['"', '[', ']']),
            their_value,
            "{our_name} of {ours:#}"
        );
    }
}

fn assert_symbols_agree(ours: &Value, file: &Path) {
    let listed = readelf("--symbols", file);
    let rows = listed
        .lines()
        .map(|it| Vec::from_iter(it.split_whitespace()));
    let theirs: BTreeSet<_> = (rows
        .filter(|it| it.len() == 8 && ["FUNC", "OBJECT"].contains(&it[3])))
    .map(|it| {
        let address = u64::from_str_radix(it[1], 16).unwrap();
        format!("{:?} {address} {} {}", it[7], it[2], it[4] != "LOCAL")
    })
    .collect();
    let ours = list(ours).iter();
    let ours = ours.map(|it| {
        format!(
            "{} {} {} {}",
            it["name"], it["address"], it["size"], it["exported"]
        )
    });
    assert_eq!(BTreeSet::from_iter(ours), theirs);
}

#[test]
fn it_agrees_with_llvm_readelf() {
    for (target, version, flags) in [
        ("gfx1100", 4, ["-O0", "-mwavefrontsize64"]),
        ("gfx1100", 5, ["-O2", "-cl-kernel-arg-info"]),
        ("gfx1100", 6, ["-O2", "-mwavefrontsize64"]),
        ("gfx1030", 4, ["-O1", "-g"]),
        ("gfx90a:sramecc+:xnack+", 5, ["-O3", "-g"]),
        ("gfx942:xnack-", 6, ["-O0", "-cl-kernel-arg-info"]),
        ("gfx11-generic", 6, ["-Os", "-g"]),
        ("gfx1201", 6, ["-O2", "-cl-kernel-arg-info"]),
    ] {
        let version_flag = format!("-mcode-object-version={version}");
        let file = described(target, &[flags[0], flags[1], &version_flag]);
        let report = json(&mut inspect(&file));
        assert_eq!(report["format_version"], 1);
        let [object] = list(&report["objects"]) else {
            panic!("{report:#}");
        };
        assert_eq!(object["target"], target);
        assert_eq!(object["code_object_version"], version);
        assert_eq!(object["bytes"], fs::metadata(&file).unwrap().len());
        assert_eq!(object["functions"], Value::Null);

        let notes = readelf("--notes", &file);
        assert!(notes.contains(&format!("amdgcn-amd-amdhsa--{target}")));
        let theirs = kernels_in(&notes);
        assert_eq!((list(&object["kernels"]).len(), theirs.len()), (3, 3));
        for (ours, (kernel, arguments)) in list(&object["kernels"]).iter().zip(theirs) {
            assert_fields_agree(ours, &kernel, &KERNEL_FIELDS);
            assert_eq!(list(&ours["arguments"]).len(), arguments.len());
            for (ours, theirs) in list(&ours["arguments"]).iter().zip(&arguments) {
                assert_fields_agree(ours, theirs, &ARGUMENT_FIELDS);
                assert_eq!(ours["hidden"], theirs["value_kind"].starts_with("hidden_"));
            }
        }
        assert_symbols_agree(&object["symbols"], &file);
    }
}

#[test]
fn the_table_has_the_same_facts() {
    let file = described("gfx942:xnack-", &["-O2", "-cl-kernel-arg-info"]);
    let text = run(&mut inspect(&file)).clean();
    assert!(
        text.starts_with("gfx942:xnack-: code object version 6, "),
        "{text}"
    );
    let kernels = &json(&mut inspect(&file))["objects"][0]["kernels"];
    let registers = |at: usize| format!("64 {} {}", kernels[at]["vgprs"], kernels[at]["sgprs"]);
    let rows: Vec<_> = (text.lines())
        .map(|line| Vec::from_iter(line.split_whitespace()).join(" "))
        .collect();
    for row in [
        "Wave VGPRs SGPRs LDS Scratch Workgroup Kernel",
        &format!(
            "{} 0 {}+stack <= 256 stacked",
            registers(0),
            kernels[0]["scratch_bytes"]
        ),
        &format!("{} 1024 0 16,4,1 tile", registers(1)),
        "8 1 by_value uchar n",
        "16 4 dynamic_shared_pointer local double* spare",
        "4 launches",
    ] {
        assert!(rows.iter().any(|it| it == row), "no {row:?} in\n{text}");
    }
}

#[test]
fn a_bundle_plain_or_compressed_has_its_objects() {
    let directory = tempfile::tempdir().unwrap();
    let objects = |file: &Path| list(&json(inspect(file).arg("--disassemble"))["objects"]).to_vec();
    let mut expected = objects(&described("gfx1100", &[]));
    expected.push(json(&mut inspect(described("gfx942:xnack-", &[])))["objects"][0].clone());
    for flags in [&[][..], &["--compress"], &["--bundle-align=4096"]] {
        let file = bundle(directory.path(), &["gfx1100", "gfx942:xnack-"], flags);
        assert_eq!(objects(&file), expected, "{flags:?}");
        let text = run(inspect(&file).arg("--disassemble")).clean();
        let (ours, other) = text.split_once("gfx942:xnack-: ").unwrap();
        assert!(ours.contains("s_endpgm") && !ours.contains("Not disassembled"));
        assert!(!other.contains("s_endpgm") && other.contains("Not disassembled"));
    }
}

#[test]
fn code_for_nvidia_is_only_named() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("bundle");
    // As `aqlrt-build` labels it: one entry, with its offset, its size and its label.
    let (label, ptx) = ("cuda-nvptx64-nvidia-cuda--sm_80", ".version 7.0\n");
    let numbers = [1, 56 + label.len(), ptx.len(), label.len()].map(|it| (it as u64).to_le_bytes());
    let parts = [
        b"__CLANG_OFFLOAD_BUNDLE__",
        numbers.as_flattened(),
        label.as_bytes(),
        ptx.as_bytes(),
    ];
    fs::write(&file, parts.concat()).unwrap();
    let text = run(&mut inspect(&file)).clean();
    assert_eq!(text, "sm_80: 13 bytes, which are not AMD's code\n");
    let object = &json(&mut inspect(&file))["objects"][0];
    assert!(object["code_object_version"].is_null() && list(&object["kernels"]).is_empty());
}

#[test]
fn a_hip_library_has_units_and_demangled_names() {
    let directory = tempfile::tempdir().unwrap();
    let other = directory.path().join("other.hip");
    let source = r#"struct dim3 { unsigned x, y, z; };
        extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
        namespace n { __attribute__((global)) void scale(float, float *) {} }"#;
    fs::write(&other, source).unwrap();
    let library = build("program.hip", "two-units.so", |clang| {
        clang.args([
            "--offload-arch=gfx1100,gfx90a",
            "-O1",
            "-nogpulib",
            "-nogpuinc",
        ]);
        clang.args(["-no-hip-rt", "-shared", "-fPIC"]).arg(other);
    });
    let report = json(&mut inspect(&library));
    let objects = list(&report["objects"]);
    let places = objects
        .iter()
        .map(|it| format!("{} {}", it["unit"], it["target"].as_str().unwrap()));
    assert_eq!(
        Vec::from_iter(places),
        ["0 gfx1100", "0 gfx90a", "1 gfx1100", "1 gfx90a"]
    );
    assert_eq!(objects[2]["kernels"][0]["name"], "_ZN1n5scaleEfPf");
    assert_eq!(
        objects[2]["kernels"][0]["demangled"],
        "n::scale(float, float*)"
    );
    let text = run(&mut inspect(&library)).clean();
    assert!(text.contains("gfx90a, unit 1: ") && text.contains("  n::scale(float, float*)\n"));
}

#[test]
fn names_stay_plain_text() {
    const NAME: &str = "ядро\x1b[2J\x07\x7f\u{9b}\u{202e}\u{e0041}\r\n";
    let directory = tempfile::tempdir().unwrap();
    let [source, file] = ["names.ll", "names.so"].map(|name| directory.path().join(name));
    let name: String = NAME.bytes().map(|byte| format!("\\{byte:02x}")).collect();
    let module = format!(
        r#"@"{name}v" = protected addrspace(1) global i32 1
        define protected amdgpu_kernel void @"{name}"(i32 %"{name}") {{ ret void }}"#
    );
    fs::write(&source, module).unwrap();
    let mut clang = tool("clang");
    clang.args(["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-nogpulib"]);
    run(clang
        .arg("-fno-discard-value-names")
        .arg(source)
        .arg("-o")
        .arg(&file))
    .success();

    let text = run(inspect(&file).arg("--disassemble")).clean();
    let shown = r"ядро\u{1b}[2J\u{7}\u{7f}\u{9b}\u{202e}\u{e0041}\u{d}\u{a}";
    // In the table, over its arguments, as an argument, as a variable and as a label.
    assert_eq!(text.matches(shown).count(), 5, "{text}");
    let raw = run(inspect(&file).args(["--disassemble", "--json"])).clean();
    for output in [&text, &raw] {
        let is_plain = |it| matches!(it, ' '..='~' | '\n' | 'а'..='я');
        assert!(output.chars().all(is_plain), "{output:?}");
    }
    let report: Value = serde_json::from_str(&raw).unwrap();
    assert_eq!(report["objects"][0]["kernels"][0]["name"], NAME);
    assert_eq!(report["objects"][0]["functions"][0]["name"], NAME);
}

#[test]
fn any_path_works() {
    let (directory, file) = (tempfile::tempdir().unwrap(), described("gfx1100", &[]));
    let expected = run(&mut inspect(&file)).clean();
    for name in ["two words".as_bytes(), "核 نواة".as_bytes(), b"\xff\xfe"] {
        let path = directory.path().join(OsStr::from_bytes(name));
        fs::copy(&file, &path).unwrap();
        assert_eq!(run(&mut inspect(path)).clean(), expected);
    }
}
