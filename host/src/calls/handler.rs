//! What runs on the host for one wave's call.

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use aqlrt_abi::typed::HostFn;
use aqlrt_abi::typed::codec::Borrowed;

use super::arguments::{HandlerArgs, Malformed, Reader};
use super::results::{Answers, HandlerResult};
use crate::Result;
use crate::error::error;
use crate::print::{Format, Stream};
use crate::session::Caller;
use crate::trace::Recorder;
use crate::util::panic_text;

/// Where a kernel's print statement is meant to go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OutputStream {
    /// `print!` and `println!`.
    Stdout,
    /// `eprint!`, `eprintln!` and `dbg!`.
    Stderr,
}

/// Takes what kernels print.
pub(crate) type Output = Arc<dyn Fn(OutputStream, &str) + Send + Sync>;

/// Which thread may run a handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pace {
    Quick,
    MayBlock,
    /// It may block on a full pipe, but never behind the user's handlers.
    Printing,
}

/// What a handler of `F` takes for one lane.
pub(crate) type ArgsOf<'a, F> = <<F as HostFn>::Params as HandlerArgs>::Args<'a>;
/// What it returns.
pub(crate) type ResultOf<F> = <<F as HostFn>::Return as HandlerResult>::Value;

/// Why a call failed. Boxed, so that a body returns it in registers.
type Cause = Box<str>;

/// Takes a wave's arguments and its number of lanes, and gives its answers.
type Body = dyn Fn(&[u64], usize, &mut Answers) -> Result<(), Cause> + Send + Sync;

pub(crate) struct Handler {
    pub(super) pace: Pace,
    /// What errors call it.
    name: String,
    /// What a trace calls it.
    label: &'static str,
    body: Box<Body>,
}

/// Enough bytes for most print statements.
const USUAL_LINE: usize = 96;

#[cold]
fn malformed(cause: Malformed) -> Cause {
    format!(
        "got malformed arguments: {}; look for a stray write",
        cause.0
    )
    .into()
}

/// Compiles `body` for AVX2 too, where a simple handler serves four lanes with each instruction.
fn with_wide_vectors(
    body: impl Fn(&[u64], usize, &mut Answers) -> Result<(), Cause> + Send + Sync + 'static,
) -> Box<Body> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        /// A closure has the features of the function that it is written in.
        #[target_feature(enable = "avx2")]
        fn wide(
            body: impl Fn(&[u64], usize, &mut Answers) -> Result<(), Cause> + Send + Sync + 'static,
        ) -> Box<Body> {
            Box::new(move |args, lanes, answers| body(args, lanes, answers))
        }
        // SAFETY: the processor has just been found to have it.
        return unsafe { wide(body) };
    }
    Box::new(body)
}

impl Handler {
    pub(crate) fn per_lane<F: HostFn<Params: HandlerArgs, Return: HandlerResult>>(
        pace: Pace,
        handler: impl Fn(ArgsOf<'_, F>) -> ResultOf<F> + Send + Sync + 'static,
    ) -> Self {
        Self::of::<F>(
            pace,
            #[inline(always)]
            move |args, lanes, answers| {
                let mut rows = answers.begin::<F::Return>(lanes);
                let (mut reader, mut kept) = (Reader::new(args, lanes), Vec::new());
                for lane in 0..lanes {
                    let mut held = reader.next_lane::<F::Params>().map_err(malformed)?;
                    rows.set::<F::Return>(lane, handler(F::Params::lend(&mut held)));
                    if F::Params::OUTPUTS > 0 {
                        kept.push(held);
                    }
                }
                answers.append_written::<F::Params>(&kept);
                Ok(())
            },
        )
    }

    pub(crate) fn per_wave<F: HostFn<Params: HandlerArgs, Return: HandlerResult>>(
        pace: Pace,
        handler: impl Fn(Vec<ArgsOf<'_, F>>) -> Vec<ResultOf<F>> + Send + Sync + 'static,
    ) -> Self {
        Self::of::<F>(pace, move |args, lanes, answers| {
            let mut reader = Reader::new(args, lanes);
            let held = (0..lanes).map(|_| reader.next_lane::<F::Params>());
            let mut held = held.collect::<Result<Vec<_>, _>>().map_err(malformed)?;
            let results = handler(held.iter_mut().map(F::Params::lend).collect());
            if results.len() != lanes {
                let given = results.len();
                return Err(
                    format!("returned {given} results for {lanes} lanes; return one each").into(),
                );
            }
            let mut rows = answers.begin::<F::Return>(lanes);
            for (lane, result) in results.into_iter().enumerate() {
                rows.set::<F::Return>(lane, result);
            }
            answers.append_written::<F::Params>(&held);
            Ok(())
        })
    }

    fn of<F: HostFn>(
        pace: Pace,
        body: impl Fn(&[u64], usize, &mut Answers) -> Result<(), Cause> + Send + Sync + 'static,
    ) -> Self {
        Self {
            pace,
            name: format!("the handler of `{}`", F::NAME),
            label: F::NAME,
            body: with_wide_vectors(body),
        }
    }

    pub(super) fn print(format: Format, output: Output) -> Self {
        let stream = match format.stream() {
            Stream::Stdout => OutputStream::Stdout,
            Stream::Stderr => OutputStream::Stderr,
        };
        let body = move |args: &[u64], lanes: usize, answers: &mut Answers| {
            answers.words.clear();
            let mut text = String::with_capacity(lanes * USUAL_LINE);
            let mut reader = Reader::new(args, lanes);
            for _ in 0..lanes {
                let payload = reader.next_lane::<Borrowed<[u8]>>();
                let rendered = format.render(payload.map_err(malformed)?, &mut text);
                rendered.map_err(|cause| format!("failed: {cause}"))?;
            }
            output(stream, &text);
            Ok(())
        };
        Self {
            pace: Pace::Printing,
            name: "printing".to_owned(),
            label: "print",
            body: Box::new(body),
        }
    }

    /// Has each call that it returns from show on a trace.
    pub(super) fn record_in(&mut self, recorder: Arc<Recorder>) {
        let (body, name) = (self.take_body(), Arc::from(self.label));
        self.body = Box::new(move |args, lanes, answers| {
            let (start, tree) = (Instant::now(), Caller::current_tree());
            let outcome = body(args, lanes, answers);
            if let Some(gpu) = answers.gpu {
                recorder.called(gpu, tree, &name, lanes, start);
            }
            outcome
        });
    }

    fn take_body(&mut self) -> Box<Body> {
        std::mem::replace(&mut self.body, Box::new(|_, _, _| Ok(())))
    }

    /// Replaces `answers` with those of a call from `lanes` lanes.
    #[inline(always)]
    pub(super) fn run(&self, args: &[u64], lanes: usize, answers: &mut Answers) -> Result<()> {
        match catch_unwind(AssertUnwindSafe(|| (self.body)(args, lanes, answers))) {
            Ok(Ok(())) => Ok(()),
            Ok(Err(cause)) => Err(self.failure(&cause)),
            Err(panic) => Err(self.failure(&format!("panicked: {}", panic_text(&*panic)))),
        }
    }

    #[cold]
    fn failure(&self, cause: &str) -> crate::Error {
        error!(HostCall, "{} {cause}", self.name)
    }
}

/// The user's captures may panic as they go, on whichever of our threads holds them last.
impl Drop for Handler {
    fn drop(&mut self) {
        let body = self.take_body();
        let _ = catch_unwind(AssertUnwindSafe(move || drop(body)));
    }
}

/// Prints to the process's own streams. What a closed one cannot take is dropped.
pub(super) fn standard_output(stream: OutputStream, text: &str) {
    let write = |mut to: Box<dyn Write>| to.write_all(text.as_bytes()).and_then(|()| to.flush());
    let _ = match stream {
        OutputStream::Stdout => write(Box::new(io::stdout().lock())),
        OutputStream::Stderr => write(Box::new(io::stderr().lock())),
    };
}
