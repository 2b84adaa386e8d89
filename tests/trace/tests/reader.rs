//! Reads a trace as a viewer would, and refuses one that breaks the Trace Event Format's rules.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use aqlrt::{Builder, Runtime};
use serde_json::Value;
use tempfile::TempDir;

#[derive(Clone, Debug)]
pub struct Slice {
    pub pid: u64,
    pub gpu: String,
    pub track: String,
    pub name: String,
    /// In nanoseconds.
    pub start: u64,
    pub end: u64,
    pub args: Value,
}

/// How far a GPU's clock may be from the host's, in nanoseconds.
const SKEW: u64 = 100_000;

impl Slice {
    pub fn holds(&self, inner: &Self) -> bool {
        self.start <= inner.start + SKEW && inner.end <= self.end + SKEW
    }

    pub fn precedes(&self, later: &Self) -> bool {
        self.end <= later.start + SKEW
    }
}

/// A path for a trace, which lasts as long as the directory.
pub fn scratch() -> (TempDir, PathBuf) {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join("a trace.json");
    (directory, path)
}

/// The trace of `work`.
pub fn trace_of(builder: Builder, work: impl FnOnce(&Runtime)) -> Vec<Slice> {
    let (_directory, path) = scratch();
    work(&builder.trace(&path).build().unwrap());
    read(&path)
}

pub fn read(path: &Path) -> Vec<Slice> {
    parse(&std::fs::read(path).unwrap()).unwrap()
}

/// The slices, by their start.
pub fn parse(file: &[u8]) -> serde_json::Result<Vec<Slice>> {
    let events: Vec<Value> = serde_json::from_slice(file)?;
    let (mut processes, mut threads) = (HashMap::new(), HashMap::new());
    let (mut slices, mut spans) = (Vec::new(), Vec::new());
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let nanos = |micros: &Value| (micros.as_f64().unwrap() * 1e3).round() as u64;
    for event in events {
        let (pid, tid) = (event["pid"].as_u64().unwrap(), event["tid"].as_u64());
        let label = || text(&event["args"]["name"]);
        match (&*text(&event["ph"]), &*text(&event["name"])) {
            ("M", "process_name") => assert_eq!(processes.insert(pid, label()), None),
            ("M", "thread_name") => assert_eq!(threads.insert(tid.unwrap(), (pid, label())), None),
            ("M", "process_sort_index" | "thread_sort_index") => {
                assert!(event["args"]["sort_index"].is_u64());
            }
            ("X", name) => {
                let (start, (owner, track)) = (nanos(&event["ts"]), &threads[&tid.unwrap()]);
                let end = start + nanos(&event["dur"]);
                assert_eq!(*owner, pid);
                spans.push((tid, start, end));
                slices.push(Slice {
                    pid,
                    gpu: processes[&pid].clone(),
                    track: track.clone(),
                    name: name.to_owned(),
                    start,
                    end,
                    args: event["args"].clone(),
                });
            }
            _ => panic!("an unknown event: {event}"),
        }
    }
    spans.sort_unstable();
    for [(tid, _, end), (next_tid, start, _)] in spans.array_windows() {
        assert!(
            tid != next_tid || end < start,
            "{tid:?} overlaps at {start}"
        );
    }
    slices.sort_by_key(|slice| slice.start);
    Ok(slices)
}

pub fn on<'s>(slices: &'s [Slice], track: &str) -> Vec<&'s Slice> {
    slices.iter().filter(|it| it.track == track).collect()
}

pub fn names<'s>(slices: &'s [Slice], track: &str) -> Vec<&'s str> {
    Vec::from_iter(on(slices, track).into_iter().map(|it| &*it.name))
}
