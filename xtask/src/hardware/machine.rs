//! The machine's AMD GPUs, as ROCr shows them, and the settings that aim a command at them.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::Value;

use crate::llvm;
use crate::process::{Result, cargo, output};

const DRIVER: &str = "/dev/kfd";
/// What the tests' C kernels are compiled for, unless they ask.
const USUAL_PROCESSOR: &str = "gfx1100";

pub struct Machine {
    gpus: Vec<Gpu>,
    /// What `aqlrt info` prints.
    pub description: String,
    /// `None` leaves ROCr to the dynamic loader.
    pub rocm: Option<PathBuf>,
    /// A `PATH` with LLVM's tools.
    path: OsString,
    /// Why those are not the ones that the tests were written for.
    pub llvm_trouble: Option<String>,
}

struct Gpu {
    processor: String,
    product: String,
    has_two_wave_sizes: bool,
}

impl Machine {
    pub fn find() -> Result<Self> {
        // Before anything is built. Only an `open` finds the emulated driver.
        fs::File::open(DRIVER).map_err(|cause| {
            format!(
                "there is no AMD GPU to use: cannot open {DRIVER}: {cause}. Load the amdgpu \
                 driver and join the group that owns that file; a container needs `--device \
                 {DRIVER} --device /dev/dri`. Without a GPU, run `cargo xtask test`"
            )
        })?;
        let gpus = gpus_in(&serde_json::from_str(&info(&["--json"])?)?);
        if gpus.is_empty() {
            return Err("ROCr lists no GPU; check ROCR_VISIBLE_DEVICES".into());
        }
        let places = env::var_os("ROCM_PATH").map(PathBuf::from).into_iter();
        let rocm = places.chain(["/opt/rocm".into()]).find(|it| has_rocr(it));
        let (path, llvm_trouble) = match llvm::ensure() {
            Ok(path) => (path, None),
            Err(cause) => (path_with_llvm_of(rocm.as_deref())?, Some(cause.to_string())),
        };
        Ok(Self {
            gpus,
            description: info(&[])?,
            rocm,
            path,
            llvm_trouble,
        })
    }

    pub fn gpus(&self) -> usize {
        self.gpus.len()
    }

    pub fn is_gfx1100(&self) -> bool {
        self.gpus.iter().all(|it| it.processor == USUAL_PROCESSOR)
    }

    /// Whether this runs under `aqlrt emulate`.
    pub fn is_emulated(&self) -> bool {
        self.gpus.iter().any(|it| it.product.contains("emulated"))
    }

    /// As `AQLRT_TARGETS` takes them.
    pub fn targets(&self) -> String {
        targets_of(&self.gpus)
    }

    /// Has `command` build for these GPUs, and run on them.
    pub fn aim<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command
            .env("AQLRT_BACKEND", "rocr")
            .env("AQLRT_TARGETS", self.targets())
            .env("AQLRT_TEST_PROCESSOR", &self.gpus[0].processor)
            // A backtrace would crowd the message out of the report.
            .env("RUST_BACKTRACE", "0")
            .env("PATH", &self.path)
            .envs(self.rocm.iter().map(|prefix| ("ROCM_PATH", prefix)))
    }
}

/// What `aqlrt info` prints. If ROCr does not start, it says why on stderr.
fn info(arguments: &[&str]) -> Result<String> {
    let mut command = cargo("run --package aqlrt-cli -- info");
    command.args(arguments).env("AQLRT_BACKEND", "rocr");
    let printed = output(command.stderr(Stdio::inherit()));
    Ok(printed.ok_or("`aqlrt info` found no usable AMD GPU, for the reason above")?)
}

fn gpus_in(info: &Value) -> Vec<Gpu> {
    let agents = info["agents"].as_array().into_iter().flatten();
    let gpu = |agent: &Value| {
        Some(Gpu {
            has_two_wave_sizes: agent["gpu"]["wave_size"].as_u64()? == 32,
            processor: agent["name"].as_str()?.to_owned(),
            product: agent["product"].as_str()?.to_owned(),
        })
    };
    agents.filter_map(gpu).collect()
}

fn targets_of(gpus: &[Gpu]) -> String {
    let mut targets = BTreeSet::new();
    for Gpu {
        processor,
        has_two_wave_sizes,
        ..
    } in gpus
    {
        targets.insert(processor.clone());
        targets.extend(has_two_wave_sizes.then(|| format!("{processor}:wave64")));
    }
    Vec::from_iter(targets).join(",")
}

fn has_rocr(prefix: &Path) -> bool {
    let library = |folder| prefix.join(folder).join("libhsa-runtime64.so.1");
    library("lib").exists() || library("lib64").exists()
}

fn path_with_llvm_of(rocm: Option<&Path>) -> Result<OsString> {
    let inherited = env::var_os("PATH").unwrap_or_default();
    let tools = rocm.map(|prefix| prefix.join("llvm/bin"));
    Ok(env::join_paths(
        tools.into_iter().chain(env::split_paths(&inherited)),
    )?)
}

#[test]
fn each_processor_is_a_target_at_each_of_its_wave_sizes() {
    let gpu = |name, lanes| serde_json::json!({ "name": name, "product": "", "gpu": { "wave_size": lanes } });
    let cpu = serde_json::json!({ "name": "EPYC", "product": "", "gpu": null });
    let agents = [
        cpu,
        gpu("gfx942", 64),
        gpu("gfx1201", 32),
        gpu("gfx942", 64),
    ];
    let gpus = gpus_in(&serde_json::json!({ "agents": agents }));
    assert_eq!(gpus.len(), 3);
    assert_eq!(targets_of(&gpus), "gfx1201,gfx1201:wave64,gfx942");
}
