//! Slices as the Trace Event Format has them: a GPU is a process, and a lane of a track is a thread.

use std::collections::HashMap;
use std::fmt::{self, Write};
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use aqlrt_abi::wire::{MAX_TREES, TreeId};

use super::file::TraceFile;
use super::json::{Micros, Quoted};
use super::lanes::Lanes;
use crate::Error;
use crate::backend::{GpuId, Platform};

/// About how much text is written at a time.
const WRITE_BYTES: usize = 1 << 18;

/// A row of one GPU. The numbers are those of queues.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Track {
    Queue(usize),
    Batched(usize),
    /// Work whose own times are unknown, from when it was given.
    Unfinished(usize),
    Calls(Option<usize>),
    BlockingCopies,
    Zone(Arc<str>),
    Losses,
}

impl Track {
    /// Where it goes among a GPU's: each queue's together, and then the rest.
    fn rank(&self) -> usize {
        const PAST_QUEUES: usize = 1 << 20;
        match self {
            Self::Queue(queue) => 4 * queue,
            Self::Batched(queue) => 4 * queue + 1,
            Self::Calls(Some(queue)) => 4 * queue + 2,
            Self::Unfinished(queue) => 4 * queue + 3,
            Self::Calls(None) | Self::BlockingCopies | Self::Losses => PAST_QUEUES,
            Self::Zone(_) => PAST_QUEUES + 1,
        }
    }
}

impl fmt::Display for Track {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Queue(queue) => write!(f, "queue {queue}"),
            Self::Batched(queue) => write!(f, "queue {queue}: in batches"),
            Self::Unfinished(queue) => write!(f, "queue {queue}: unfinished"),
            Self::Calls(Some(queue)) => write!(f, "queue {queue}: host calls"),
            Self::Calls(None) => f.write_str("host calls"),
            Self::BlockingCopies => f.write_str("blocking copies"),
            Self::Zone(name) => write!(f, "zone: {name}"),
            Self::Losses => f.write_str("lost zones"),
        }
    }
}

/// What a viewer shows of a slice that is selected.
#[derive(Clone)]
pub(super) enum Detail {
    None,
    Count(&'static str, u64),
    Workgroup([u32; 3]),
    Failure(Error),
}

pub(super) struct Slice {
    pub(super) gpu: GpuId,
    pub(super) track: Track,
    pub(super) category: &'static str,
    pub(super) name: Arc<str>,
    pub(super) span: Range<Instant>,
    pub(super) tree: TreeId,
    pub(super) detail: Detail,
}

/// One runtime's tracks.
pub(super) struct Timeline {
    file: TraceFile,
    /// The process id of GPU 0; the others follow.
    first_pid: u32,
    /// With the thread id of each lane.
    tracks: HashMap<(GpuId, Track), (Lanes, Vec<u32>)>,
}

/// Adds the element that gives a `process` or a `thread` its name, and the one that gives it its place.
fn declare(
    text: &mut String,
    kind: &str,
    [pid, tid]: [u32; 2],
    name: &str,
    rank: usize,
) -> fmt::Result {
    let head = format!(r#"{{"ph":"M","pid":{pid},"tid":{tid},"name":"{kind}"#);
    let name = Quoted(name);
    write!(text, ",\n{head}_name\",\"args\":{{\"name\":{name}}}}}")?;
    write!(
        text,
        ",\n{head}_sort_index\",\"args\":{{\"sort_index\":{rank}}}}}"
    )
}

impl Timeline {
    pub(super) fn new(file: TraceFile, platform: &dyn Platform) -> Self {
        let (pids, mut text) = (file.ids(platform.gpus().len() as u32), String::new());
        for (index, (gpu, pid)) in platform.gpus().iter().zip(pids.clone()).enumerate() {
            let name = format!("GPU {index} ({}, {})", gpu.name, platform.backend());
            let _infallible = declare(&mut text, "process", [pid; 2], &name, pid as usize);
        }
        file.append(text);
        Self {
            file,
            first_pid: pids.start,
            tracks: HashMap::new(),
        }
    }

    pub(super) fn write(&mut self, mut slices: Vec<Slice>) {
        slices.sort_by_key(|slice| slice.span.start);
        let mut text = String::new();
        for (index, slice) in slices.iter().enumerate() {
            let _infallible = self.describe(slice, &mut text);
            if text.len() >= WRITE_BYTES || index + 1 == slices.len() {
                self.file.append(std::mem::take(&mut text));
            }
        }
    }

    fn describe(&mut self, slice: &Slice, text: &mut String) -> fmt::Result {
        let nanos = |at: Instant| at.saturating_duration_since(self.file.epoch).as_nanos() as u64;
        let (start, end) = (nanos(slice.span.start), nanos(slice.span.end));
        let (pid, track) = (self.first_pid + slice.gpu.0, &slice.track);
        let (lanes, tids) = self.tracks.entry((slice.gpu, track.clone())).or_default();
        let lane = lanes.place(start..end);
        if lane == tids.len() {
            tids.push(self.file.ids(1).start);
            let (ids, name) = ([pid, tids[lane]], track.to_string());
            declare(text, "thread", ids, &name, track.rank())?;
        }
        // A nanosecond short, so that a viewer's rounding cannot make neighbours overlap.
        let (ts, dur) = (Micros(start), Micros(end.saturating_sub(start + 1)));
        let (tid, category, name) = (tids[lane], slice.category, Quoted(&slice.name));
        text.push_str(",\n");
        write!(
            text,
            r#"{{"ph":"X","pid":{pid},"tid":{tid},"ts":{ts},"dur":{dur},"cat":"{category}","name":{name},"args":{{"#
        )?;
        match &slice.detail {
            Detail::None => {}
            Detail::Count(what, count) => write!(text, r#""{what}":{count},"#)?,
            Detail::Workgroup([x, y, z]) => write!(text, r#""workgroup":[{x},{y},{z}],"#)?,
            Detail::Failure(cause) => write!(text, r#""error":{},"#, Quoted(&cause.to_string()))?,
        }
        if let Some(laps) = slice.tree.generation().checked_sub(1) {
            let number = u64::from(laps) * MAX_TREES as u64 + slice.tree.index() as u64;
            write!(text, r#""launch":{number}"#)?;
        }
        text.truncate(text.trim_end_matches(',').len());
        text.write_str("}}")
    }
}
