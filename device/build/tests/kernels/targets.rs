//! What is in the bundle.

use std::fs;

use crate::bundle::{GFX1100, MANIFEST, SM_70};
use crate::fixture::{Fixture, target_dir};

const EVERY_TARGET: &str = r#".targets(["gfx1100:wave64", "gfx1030", "gfx1201", "gfx90a", "gfx942", "gfx942:xnack-", "sm_70"])"#;

/// How each AMD entry's name ends, the flags that llvm-readelf shows, and the wave size.
const AMD: [(&str, &str, u32); 7] = [
    ("gfx1030", "gfx1030\n", 32),
    ("gfx1100", "gfx1100\n", 32),
    ("gfx1100:wavefrontsize64+", "gfx1100\n", 64),
    ("gfx1201", "gfx1201\n", 32),
    ("gfx90a", "gfx90a, xnack, sramecc\n", 64),
    ("gfx942", "gfx942, xnack, sramecc\n", 64),
    ("gfx942:xnack-", "gfx942, xnack-, sramecc\n", 64),
];

fn amd_entry(ending: &str) -> String {
    format!("hipv4-amdgcn-amd-amdhsa--{ending}")
}

fn every_entry() -> Vec<String> {
    let others = [MANIFEST, SM_70].map(str::to_owned);
    others
        .into_iter()
        .chain(AMD.map(|(ending, ..)| amd_entry(ending)))
        .collect()
}

fn count_instructions(listing: &str, mnemonics: &[&str]) -> usize {
    let first_words = listing
        .lines()
        .filter_map(|line| line.split_whitespace().next());
    first_words.filter(|word| mnemonics.contains(word)).count()
}

#[test]
fn every_target_gets_its_own_code_with_one_barrier() {
    let source = include_str!("fixtures/every_target.rs");
    let bundle = Fixture::new("every-target", source)
        .options(EVERY_TARGET)
        .bundle("--release");
    assert_eq!(bundle.names(), every_entry());
    let listed = bundle.run(
        "clang-offload-bundler --list --type=o --input",
        &bundle.bytes,
    );
    let mut listed: Vec<_> = listed.lines().collect();
    listed.sort_unstable();
    assert_eq!(listed, every_entry());

    let manifest = bundle.manifest();
    assert_eq!(manifest["generation"], ["10", "11", "12", "9", "ptx"]);
    let kernels = [
        "canary",
        "compare",
        "generation",
        "local_array",
        "padded",
        "twin_a",
        "twin_b",
    ];
    for kernel in kernels {
        assert!(
            manifest.contains_key(kernel),
            "{kernel} is not in the manifest"
        );
    }

    for (ending, flags, wave_size) in AMD {
        let entry = amd_entry(ending);
        let facts = bundle.show(&entry, "llvm-readelf --file-header --notes --dyn-syms");
        let symbols = kernels.map(|kernel| format!(" {kernel}.kd\n"));
        let wave_size = format!(".wavefront_size: {wave_size}\n");
        for fact in [flags, &wave_size, " AQLRT_CONTEXT\n"]
            .into_iter()
            .chain(symbols.iter().map(String::as_str))
        {
            assert!(facts.contains(fact), "{ending} lacks {fact:?}:\n{facts}");
        }
        let canary = bundle.show(&entry, "llvm-objdump --disassemble-symbols=canary");
        // gfx12 splits the barrier into a signal and a wait.
        let barriers = count_instructions(&canary, &["s_barrier", "s_barrier_wait"]);
        assert_eq!(barriers, 1, "{ending}:\n{canary}");
    }

    let ptx = String::from_utf8_lossy(&bundle.entries[SM_70]);
    let canary = ptx
        .split(".entry ")
        .find(|entry| entry.starts_with("canary("))
        .unwrap();
    let canary = canary.split("\n}").next().unwrap();
    assert_eq!(
        count_instructions(canary, &["bar.sync", "barrier.sync"]),
        1,
        "{canary}"
    );
}

/// The host shares atomics with kernels, and the emulator can check only gfx1100.
#[test]
fn rusts_atomics_have_system_scope_and_use_only_what_pcie_carries() {
    let fixture = Fixture::new("atomics", include_str!("fixtures/atomics.rs"));
    let bundle = fixture.options(EVERY_TARGET).bundle("--release");
    for (ending, ..) in AMD {
        let code = bundle.show(
            &amd_entry(ending),
            "llvm-objdump --disassemble-symbols=updates",
        );
        let atomics = Vec::from_iter(code.lines().filter(|line| line.contains("_atomic_")));
        assert!(atomics.len() >= 4 * 9, "{ending}:\n{code}");
        // Earlier processors take an atomic's scope from the memory's kind alone.
        let scope = match ending {
            "gfx1201" => "SCOPE_SYS",
            "gfx942" | "gfx942:xnack-" => " sc1",
            _ => "",
        };
        for line in atomics {
            let is_carried =
                ["add", "swap", "cmpswap"].map(|it| line.contains(&format!("_atomic_{it}")));
            assert!(
                is_carried.contains(&true) && line.contains(scope),
                "{ending}: {line}"
            );
        }
    }
}

/// The emulator runs only gfx1100, and the instructions that move data between lanes differ.
#[test]
fn collectives_and_scoped_atomics_build_for_every_target() {
    let targets = EVERY_TARGET.replace(r#""gfx1030""#, r#""gfx1030", "gfx1030:wave64""#);
    let fixture = Fixture::new("groups", include_str!("fixtures/groups.rs"));
    let bundle = fixture.options(&targets).bundle("--release");
    let endings = AMD.map(|(ending, ..)| ending);
    for ending in endings.into_iter().chain(["gfx1030:wavefrontsize64+"]) {
        let code = bundle.show(
            &amd_entry(ending),
            "llvm-objdump --disassemble-symbols=together",
        );
        for part in ["row_shr:", "ds_bpermute_b32", "ds_add", "_atomic_cmpswap"] {
            assert!(code.contains(part), "{ending} lacks {part}:\n{code}");
        }
    }
    let ptx = String::from_utf8_lossy(&bundle.entries[SM_70]);
    assert!(ptx.contains("shfl.sync") && ptx.contains("atom."), "{ptx}");
}

#[test]
fn an_empty_crate_builds_for_every_target() {
    let fixture = Fixture::new("empty", "").options(EVERY_TARGET);
    for profile in ["", "--release"] {
        assert_eq!(fixture.bundle(profile).names(), every_entry());
    }
}

#[test]
fn typed_kernels_need_no_stack_and_no_formatting_on_any_target() {
    let fixture = Fixture::new("typed", include_str!("fixtures/typed.rs")).options(EVERY_TARGET);
    // The steward is among them.
    for (profile, kernels) in [("", 4), ("--release", 5)] {
        let bundle = fixture.bundle(profile);
        let manifest = bundle.manifest();
        // One fingerprint means that all targets agree on it.
        assert!(
            matches!(&manifest["scale"][..], [only] if only.starts_with('k')),
            "{manifest:?}"
        );
        let [function, _fingerprint, line] = &manifest["plan"][..] else {
            panic!("{manifest:?}");
        };
        assert!(
            function.starts_with("fkernels::typed::price "),
            "{function}"
        );
        assert_eq!(line, "poitem {item} costs {by}\n");

        for (ending, ..) in AMD {
            let facts = bundle.show(&amd_entry(ending), "llvm-readelf --notes --syms");
            for fact in [
                ".private_segment_fixed_size: 0\n",
                ".uses_dynamic_stack: false",
            ] {
                assert_eq!(
                    facts.matches(fact).count(),
                    kernels,
                    "{ending} {profile}:\n{facts}"
                );
            }
            assert!(!facts.contains("4core3fmt"), "{ending} {profile}:\n{facts}");
        }
        let scale = bundle.show(GFX1100, "llvm-objdump --disassemble-symbols=scale");
        assert_eq!(
            count_instructions(&scale, &["s_swappc_b64", "s_endpgm"]),
            1,
            "{scale}"
        );
    }
}

#[test]
fn each_kernel_lists_the_markers_that_it_can_reach() {
    let fixture = Fixture::new("markers", include_str!("fixtures/markers.rs"));
    let manifest = fixture
        .options(r#".targets(["sm_70"])"#)
        .bundle("")
        .manifest();
    let on_both = |text| [format!("amd {text}"), format!("ptx {text}")];
    assert_eq!(manifest["plain"], [""; 0]);
    assert_eq!(manifest["dead"], [""; 0]);
    assert_eq!(manifest["direct"], on_both("ends in zeros\0\0"));
    assert_eq!(manifest["called"], on_both("deep"));
    assert_eq!(manifest["first_vtable"], on_both("first"));
    assert_eq!(manifest["second_vtable"], on_both("second"));
}

#[test]
fn features_and_the_panic_setting_reach_the_gpu() {
    let fixture = Fixture::new("settings", include_str!("fixtures/settings.rs"));
    let seen = |fixture: &Fixture, options| fixture.bundle(options).manifest()["settings"].clone();
    assert_eq!(seen(&fixture, ""), ["formats", "usual"]);
    assert_eq!(
        seen(
            &fixture,
            "--release --no-default-features --features extra-one"
        ),
        ["extra"]
    );
    assert_eq!(
        seen(&fixture.options(".format_panics(false)"), ""),
        ["usual"]
    );
}

#[test]
fn line_tables_follow_the_profile_and_change_no_instruction() {
    let fixture = Fixture::new("lines", include_str!("fixtures/typed.rs"));
    let [with, without] = ["", "--config profile.dev.package.lines.debug=false"].map(|options| {
        let bundle = fixture.bundle(options);
        let sections = bundle.show(GFX1100, "llvm-readelf --sections");
        let code = bundle.show(GFX1100, "llvm-objdump --disassemble-symbols=scale,plan");
        (sections.contains(".debug_line"), code)
    });
    assert!(with.0 && !without.0);
    assert!(with.1.contains("s_endpgm"), "{}", with.1);
    assert_eq!(with.1, without.1);
}

#[test]
fn the_environment_replaces_the_targets_but_keeps_gfx1100() {
    let fixture = Fixture::new("replaced", "").options(r#".targets(["gfx1030"])"#);
    let bundle = fixture.env("AQLRT_TARGETS", "sm_70,sm_70").bundle("");
    assert_eq!(bundle.names(), [MANIFEST, SM_70, GFX1100]);
}

#[test]
fn the_bundle_is_linked_once() {
    let fixture = Fixture::new("once", "");
    let bundle = fixture.bundle("").bytes;
    let program = fs::read(target_dir().join("debug").join(fixture.name)).unwrap();
    assert_eq!(
        program
            .windows(bundle.len())
            .filter(|window| **window == bundle)
            .count(),
        1
    );
}
