//! The machine that the environment asks for.

use std::env;
use std::sync::OnceLock;

use aqlrt_emu::limits::MAX_GPUS;
use aqlrt_emu::{Checks, GpuId, StallAlarm};

use crate::errno::{Errno, Result};
use crate::report;
use crate::topology::Topology;

const DEFAULT_GPUS: u32 = 2;

pub(crate) struct Settings {
    pub(crate) topology: Topology,
    pub(crate) seed: u64,
    pub(crate) checks: Checks,
    pub(crate) on_stall: Option<StallAlarm>,
}

impl Settings {
    /// This process's settings, read at the first call. A mistake in them is reported once.
    pub(crate) fn get() -> Result<&'static Self> {
        static SETTINGS: OnceLock<Option<Settings>> = OnceLock::new();
        let settings = SETTINGS.get_or_init(|| Self::from_environment(None).map_err(report).ok());
        settings.as_ref().ok_or(Errno::INVALID)
    }

    pub(crate) fn from_environment(gpus: Option<u32>) -> std::result::Result<Self, String> {
        let gpus = match (gpus, variable("AQLRT_EMU_GPUS")) {
            (Some(gpus), _) => gpus,
            (None, None) => DEFAULT_GPUS,
            (None, Some(text)) => (text.parse().ok())
                .filter(|gpus| (1..=MAX_GPUS).contains(gpus))
                .ok_or_else(|| {
                    format!("AQLRT_EMU_GPUS is `{text}`; set it to a number from 1 to {MAX_GPUS}")
                })?,
        };
        let seed = variable("AQLRT_EMU_SEED").map_or(Ok(0), |text| {
            (text.parse()).map_err(|_| {
                format!("AQLRT_EMU_SEED is `{text}`; set it to a whole number below 2^64")
            })
        })?;
        let checks = Checks::from_environment().map_err(|error| error.to_string())?;
        let on_stall =
            StallAlarm::from_environment(|text| report(text)).map_err(|error| error.to_string())?;
        let mut topology = Topology::new(gpus);
        let words = variable("AQLRT_EMU_TOPOLOGY").unwrap_or_default();
        for word in words.split(',').map(str::trim).filter(|it| !it.is_empty()) {
            apply(word, &mut topology)
                .map_err(|remedy| format!("AQLRT_EMU_TOPOLOGY holds `{word}`; {remedy}"))?;
        }
        Ok(Self {
            topology,
            seed,
            checks,
            on_stall,
        })
    }
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<String> {
    let value = env::var_os(name).filter(|value| !value.is_empty())?;
    Some(value.to_string_lossy().into_owned())
}

fn apply(word: &str, topology: &mut Topology) -> std::result::Result<(), String> {
    match word.split_once('=') {
        None if word == "pcie" => topology.hive = false,
        None if word == "no-peers" => topology.peer_links = false,
        None if word == "small-bar" => topology.large_bar = false,
        None if word == "no-uuids" => topology.uuids = false,
        None if word == "old-driver" => topology.exceptions = false,
        Some(("numa", "1")) => topology.cpus = 1,
        Some(("numa", "2")) => topology.cpus = 2,
        Some(("no-atomics", gpu)) => {
            let last = topology.gpus - 1;
            let gpu = (gpu.parse().ok().filter(|&gpu| gpu <= last))
                .ok_or_else(|| format!("name a GPU from 0 to {last}"))?;
            topology.without_atomics = topology.without_atomics.with(GpuId(gpu));
        }
        _ => {
            let known = "pcie, no-peers, no-atomics=K, small-bar, no-uuids, old-driver and numa=2";
            return Err(format!("the words that it can list are {known}"));
        }
    }
    Ok(())
}
