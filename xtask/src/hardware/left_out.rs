//! The tests that do not run on a real GPU, and why.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    NeedsEmulator,
    Faults,
    UsesNoGpu,
    NeedsGfx1100,
    NeedsPeer,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NeedsEmulator => "It needs the emulator",
            Self::Faults => "It feeds the GPU or ROCr something broken, which could reset the GPU",
            Self::UsesNoGpu => "It uses no GPU",
            Self::NeedsGfx1100 => "Its foreign code is for gfx1100",
            Self::NeedsPeer => "It needs a second GPU",
        })
    }
}

/// Each is a module, with `::` after it, or the start of a test's own name.
const LEFT_OUT: &[(Reason, &[&str])] = &[
    (
        Reason::NeedsEmulator,
        &[
            "hip_devices::",
            "logs::",
            "topologies::",
            "a_binding_outlasts_a_fault",
            "a_call_sends_at_most_one_atomic",
            "a_failed_start_leaves_the_file_alone",
            "a_failure_shows_with_its_cause",
            "a_gpu_without_host_atomics_is_refused",
            "a_launch_that_faults_is_saved",
            "a_relaxed_wait_is_reported",
            "a_typed_kernels_wild_store",
            "a_wave_whose_reply_is_late",
            "an_out_of_bounds_access",
            "another_runtimes_and_a_gpu_without_host_atomics",
            "atomics_that_a_kernel_makes_need_a_link",
            "each_gpu_has_its_own_and_a_fault",
            "generic_code_and_each_code_object_version_load",
            "generic_code_runs_on_the_emulator",
            "handles_made_before_a_fault",
            "hips_do_so_where_the_host_cannot_map",
            "hsa_a_batch_has_system_fences",
            "hsa_a_fault_ends_the_hosts_work",
            "hsa_pinning_gives_up",
            "the_default_stack_overflows_there",
            "the_environment_chooses_the_machine",
            "they_do_so_where_the_host_cannot_map",
            "zones_need_no_atomics",
        ],
    ),
    (
        Reason::Faults,
        &[
            "fatal::",
            "mutation::",
            "raw_faults::",
            "a_queues_error_reaches_its_callback",
            "a_wild_store_is_a_fault",
            "beside_hip_a_memory_fault",
        ],
    ),
    (Reason::UsesNoGpu, &["costs::", "misuse::", "quad::"]),
    (
        Reason::NeedsGfx1100,
        &["loading::", "raw_loading::", "with_c::"],
    ),
    (
        Reason::NeedsPeer,
        &[
            "a_deep_chain_goes_round_any_cycle",
            "a_failure_anywhere_names_its_kernel",
            "a_table_knows_its_length_and_its_gpus",
            "every_route_takes_a_remote",
            "it_runs_a_rust_kernel_that_launches_into_a_peers_ring",
        ],
    ),
];

/// Why the test with this name, its part's included, is not even tried.
pub fn by_name(name: &str, gpus: usize, is_gfx1100: bool) -> Option<Reason> {
    let name = format!("::{name}");
    let applies = |(reason, starts): &&(Reason, &[&str])| {
        let holds = match reason {
            Reason::NeedsGfx1100 => !is_gfx1100,
            Reason::NeedsPeer => gpus == 1,
            _ => true,
        };
        holds && starts.iter().any(|it| name.contains(&format!("::{it}")))
    };
    LEFT_OUT.iter().find(applies).map(|(reason, _)| *reason)
}

/// What the machine lacks, if that is why a test failed with this output.
pub fn by_failure(output: &str, gpus: usize, is_gfx1100: bool) -> Option<Reason> {
    let wrong_target = [
        "built for gfx1100, but",
        "built for gfx1100, gfx1100:wave64, but",
    ];
    if gpus == 1 && output.contains("there is no GPU 1") {
        Some(Reason::NeedsPeer)
    } else if !is_gfx1100 && wrong_target.iter().any(|it| output.contains(it)) {
        Some(Reason::NeedsGfx1100)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::*;
    use crate::process::ROOT;

    /// The name and the source of each test under `folder`. A name starts with the file's path.
    fn tests_in(folder: &Path, module: &str) -> Vec<(String, String)> {
        let mut tests = Vec::new();
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            let module = format!("{module}::{}", path.file_stem().unwrap().display());
            if path.is_dir() {
                tests.extend(tests_in(&path, &module));
            } else if path.extension().is_some_and(|it| it == "rs") {
                for rest in fs::read_to_string(&path)
                    .unwrap()
                    .split("#[test]\n")
                    .skip(1)
                {
                    let (before, test) = rest.split_once("fn ").unwrap();
                    let indent = before.rsplit('\n').next().unwrap();
                    let source = test.split(&format!("\n{indent}}}")).next().unwrap();
                    let name = test.split('(').next().unwrap();
                    tests.push((format!("{module}::{name}"), source.to_owned()));
                }
            }
        }
        tests
    }

    fn end_to_end_tests() -> Vec<(String, String)> {
        let mut tests = tests_in(&Path::new(ROOT).join("tests"), "");
        // These are built only with the `cuda` feature.
        tests.retain(|(name, _)| !name.contains("::cuda_driver::"));
        tests
    }

    #[test]
    fn each_name_is_of_some_test() {
        let tests = end_to_end_tests();
        for start in LEFT_OUT.iter().flat_map(|(_, starts)| *starts) {
            let exists = (tests.iter()).any(|(name, _)| name.contains(&format!("::{start}")));
            assert!(exists, "no test is called `{start}`");
        }
    }

    #[test]
    fn a_test_that_asks_for_the_emulator_or_expects_a_fault_is_left_out() {
        let signs = ["Backend::Emu", "AQLRT_EMU_", "ErrorKind::Fault"];
        let mut missed = end_to_end_tests();
        missed.retain(|(_, source)| signs.iter().any(|it| source.contains(it)));
        assert!(!missed.is_empty());
        missed.retain(|(name, _)| by_name(name, 2, true).is_none());
        let names = Vec::from_iter(missed.iter().map(|(name, _)| name));
        assert!(names.is_empty(), "add these to LEFT_OUT: {names:#?}");
    }

    #[test]
    fn only_what_the_machine_lacks_excuses_a_test() {
        let no_peer = "there is no GPU 1: the rocr back end has 1, numbered from 0";
        assert_eq!(by_failure(no_peer, 1, true), Some(Reason::NeedsPeer));
        assert_eq!(by_failure(no_peer, 2, true), None);
        let foreign = "the code was built for gfx1100, but GPU 0 needs gfx942";
        assert_eq!(by_failure(foreign, 2, false), Some(Reason::NeedsGfx1100));
        assert_eq!(by_failure(foreign, 2, true), None);
        assert_eq!(by_failure("assertion failed", 1, false), None);
        assert_eq!(
            by_name("loading::names::x", 2, false),
            Some(Reason::NeedsGfx1100)
        );
        assert_eq!(by_name("loading::names::x", 2, true), None);
    }
}
