//! End-to-end tests of capturing typed launches, on the back end that `AQLRT_BACKEND` names. Those with
//! `hsa` in their names need what `cuda` lacks.

#[path = "../../tests/isolation.rs"]
mod isolation;
#[path = "../../tests/support.rs"]
mod support;

mod folders;
mod launches;
mod refusals;

use std::fs;
use std::path::PathBuf;

use aqlrt::capture::{Capture, Comparison};
use aqlrt::{Gpu, Queue, Result, Runtime};
use serde_json::Value;
use tempfile::TempDir;

use support::{PATIENCE, runtime, within_deadline};

/// A queue, and a place for its capture.
struct Bench {
    queue: Queue,
    gpu: Gpu,
    rt: Runtime,
    folder: PathBuf,
    home: TempDir,
}

/// Runs `test`, and fails if it hangs.
fn on_bench(test: fn(&Bench)) {
    within_deadline(move || test(&Bench::new()));
}

impl Bench {
    fn new() -> Self {
        let (rt, home) = (runtime(), tempfile::tempdir().unwrap());
        let gpu = rt.gpu(0).unwrap();
        Self {
            queue: gpu.queue().unwrap(),
            folder: home.path().join("a capture"),
            gpu,
            rt,
            home,
        }
    }

    fn manifest(&self) -> Value {
        serde_json::from_slice(&fs::read(self.folder.join("capture.json")).unwrap()).unwrap()
    }

    fn words(&self, file: &str) -> Vec<u32> {
        bytemuck::pod_collect_to_vec(&fs::read(self.folder.join(file)).unwrap())
    }

    /// On a runtime that knows nothing of the captured one.
    fn replay(&self) -> Result<Vec<Comparison>> {
        let (capture, rt) = (Capture::open(&self.folder)?, runtime());
        // SAFETY: the captured launch was sound, or faults at once.
        unsafe { capture.replay(&rt.gpu(0)?, Some(PATIENCE)) }
    }

    /// Asserts that a replay compares these, and finds them as captured.
    #[track_caller]
    fn assert_replays(&self, names: &[&str]) {
        let comparisons = self.replay().unwrap();
        assert_eq!(Vec::from_iter(comparisons.iter().map(|it| &it.name)), names);
        let is_same = |it: &Comparison| it.difference.is_none();
        assert!(comparisons.iter().all(is_same), "{comparisons:?}");
    }
}
