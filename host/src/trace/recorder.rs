//! Noting what the host knows of, until it is written.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use aqlrt_abi::wire::TreeId;

use super::timeline::{Detail, Slice, Timeline, Track};
use crate::Error;
use crate::backend::GpuId;
use crate::session::{Claims, Member, What};
use crate::util::lock;

/// Whoever notes this many slices that have not been written writes them, which bounds the memory.
const MOST_WAITING: usize = 1 << 15;

pub(crate) struct Recorder {
    in_flight: Mutex<HashMap<TreeId, Work>>,
    waiting: Mutex<Vec<Slice>>,
    /// `None` once it is closed.
    timeline: Mutex<Option<Timeline>>,
}

/// What a queue has been given.
struct Work {
    gpu: GpuId,
    queue: usize,
    category: &'static str,
    name: Arc<str>,
    given: Instant,
    detail: Detail,
    /// The kernels of a batch.
    members: Vec<Arc<str>>,
}

impl Work {
    fn slice(&self, tree: TreeId, track: Track, span: Range<Instant>) -> Slice {
        Slice {
            gpu: self.gpu,
            track,
            category: self.category,
            name: Arc::clone(&self.name),
            span,
            tree,
            detail: self.detail.clone(),
        }
    }

    fn unfinished(&self, tree: TreeId) -> Slice {
        self.slice(
            tree,
            Track::Unfinished(self.queue),
            self.given..Instant::now(),
        )
    }
}

impl Recorder {
    pub(super) fn new(timeline: Timeline) -> Self {
        Self {
            in_flight: Mutex::default(),
            waiting: Mutex::default(),
            timeline: Mutex::new(Some(timeline)),
        }
    }

    /// `queue` is about to be given some work.
    #[cold]
    pub(crate) fn given(&self, tree: TreeId, queue: usize, claims: &Claims) {
        let (category, detail) = match (&claims.what, claims.uses.first()) {
            (What::Kernel(_), _) => ("kernel", Detail::None),
            (What::Batch(count), _) => ("batch", Detail::Count("launches", *count as u64)),
            (What::Host(_), None) => ("host", Detail::None),
            (What::Host(_), Some(used)) => {
                ("host", Detail::Count("bytes", used.bytes.len() as u64))
            }
        };
        let work = Work {
            gpu: claims.gpu,
            queue,
            category,
            name: claims.what.name().into(),
            given: Instant::now(),
            detail,
            members: Vec::new(),
        };
        lock(&self.in_flight).insert(tree, work);
    }

    /// The work that was just given is a batch of these.
    pub(crate) fn batched(&self, tree: TreeId, members: &[Member]) {
        if let Some(work) = lock(&self.in_flight).get_mut(&tree) {
            let names = members.iter().map(|it| it.root.kernel.info.name.as_str());
            work.members.extend(names.map(Arc::from));
        }
    }

    /// Work has ended. With neither a span nor a failure, its queue refused it.
    #[cold]
    pub(crate) fn ended(
        &self,
        tree: TreeId,
        span: Option<Range<Instant>>,
        members: Vec<Range<Instant>>,
        failure: Option<Error>,
    ) {
        let Some(mut work) = lock(&self.in_flight).remove(&tree) else {
            return;
        };
        for (name, span) in std::mem::take(&mut work.members).into_iter().zip(members) {
            self.add(Slice {
                name,
                category: "kernel",
                detail: Detail::None,
                ..work.slice(tree, Track::Batched(work.queue), span)
            });
        }
        let has_failed = failure.is_some();
        work.detail = failure.map_or(work.detail, Detail::Failure);
        match span {
            Some(span) => self.add(work.slice(tree, Track::Queue(work.queue), span)),
            None if has_failed => self.add(work.unfinished(tree)),
            None => {}
        }
    }

    /// A handler has served a wave of `lanes`, from `start` until now.
    pub(crate) fn called(
        &self,
        gpu: GpuId,
        tree: TreeId,
        name: &Arc<str>,
        lanes: usize,
        start: Instant,
    ) {
        let span = start..Instant::now();
        let queue = lock(&self.in_flight).get(&tree).map(|work| work.queue);
        self.add(Slice {
            gpu,
            track: Track::Calls(queue),
            category: "call",
            name: Arc::clone(name),
            span,
            tree,
            detail: Detail::Count("lanes", lanes as u64),
        });
    }

    /// The caller has moved `bytes` itself, from `start` until now.
    pub(crate) fn copied(&self, gpu: GpuId, name: &str, bytes: usize, start: Instant) {
        self.add(Slice {
            gpu,
            track: Track::BlockingCopies,
            category: "host",
            name: name.into(),
            span: start..Instant::now(),
            tree: TreeId::NONE,
            detail: Detail::Count("bytes", bytes as u64),
        });
    }

    pub(super) fn add(&self, slice: Slice) {
        let mut waiting = lock(&self.waiting);
        waiting.push(slice);
        if waiting.len() >= MOST_WAITING {
            drop(waiting);
            self.write(None);
        }
    }

    /// Writes the slices that ended by `horizon`, or else all.
    pub(super) fn write(&self, horizon: Option<Instant>) {
        let mut timeline = lock(&self.timeline);
        let is_due = |slice: &mut Slice| horizon.is_none_or(|it| slice.span.end <= it);
        let due = lock(&self.waiting).extract_if(.., is_due).collect();
        if let Some(timeline) = &mut *timeline {
            timeline.write(due);
        }
    }

    /// Writes all, with the work that has not ended, and lets go of the file.
    pub(super) fn close(&self) {
        let in_flight = std::mem::take(&mut *lock(&self.in_flight));
        (in_flight.iter()).for_each(|(tree, work)| self.add(work.unfinished(*tree)));
        self.write(None);
        lock(&self.timeline).take();
    }
}
