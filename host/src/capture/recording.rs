//! A launch between two copies of its memory.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, mem};

use super::addresses::Addresses;
use super::manifest::{self, Manifest, Outcome, Stored};
use super::regions::{self, Region};
use super::subject::{holds_address, refusal};
use super::{Capture, Files, Subject};
use crate::args::Lowering;
use crate::code::Plain;
use crate::memory::Use;
use crate::session::{LoadedModule, Session, Tree};
use crate::slice::zeros;
use crate::util::lock;
use crate::{ErrorKind, Launch, Queue, Report, Result, WaveSize};

/// What a trace calls the copies.
const STEP: &str = "capture";

/// A launch that is being captured. Its buffers are copied as soon as it ends, ahead of later work on
/// them, so they can be used meanwhile as after any launch.
#[must_use = "nothing is kept until it is saved"]
pub struct Recording {
    launch: Launch,
    /// An error if a fault came before the copy could be queued.
    after: Result<Snapshot>,
    /// As for a launch that has not ended.
    capture: Capture,
    /// Each variable's symbol and its contents before, and whether the code sets it so.
    variables: Vec<(String, Vec<u8>, bool)>,
    addresses: Addresses,
}

/// A step of the queue that copies the buffers and then the variables.
struct Snapshot {
    step: Launch,
    contents: Arc<Mutex<Vec<Vec<u8>>>>,
}

/// Whether a snapshot fails for the unheard failure of earlier work on its memory.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Moment {
    Before,
    After,
}

impl Snapshot {
    fn queue(queue: &Queue, session: &Arc<Session>, uses: &[Use], at: Moment) -> Result<Self> {
        let contents = Arc::<Mutex<Vec<_>>>::default();
        let (theirs, ranges) = (Arc::clone(&contents), uses.to_vec());
        let job = move |tree: &Tree| {
            for used in &ranges {
                if at == Moment::Before {
                    used.memory.take_failure(tree)?;
                }
                let mut copy = zeros(used.bytes.len())?;
                // SAFETY: it is this step's, and the lengths are equal.
                tree.while_running(|| unsafe { used.read(&mut copy) })?;
                lock(&theirs).push(copy);
            }
            Ok(())
        };
        let step = queue.run_on_host(session, STEP, uses.to_vec(), Box::new(job))?;
        // A fault stops it too, and is the launch's to report.
        step.keep_quiet();
        Ok(Self { step, contents })
    }

    fn wait(self) -> Result<Vec<Vec<u8>>> {
        self.step.wait()?;
        Ok(mem::take(&mut lock(&self.contents)))
    }
}

impl Recording {
    /// Launches `subject`, whose buffers the caller has borrowed: so no other work on them can come
    /// between the three steps.
    pub(crate) fn start(
        queue: &Queue,
        session: &Arc<Session>,
        subject: &Subject,
        lowering: &mut Lowering<'_>,
    ) -> Result<Self> {
        let (name, module) = (&subject.kernel.info.name, &subject.module);
        let buffers = queue.gpu.core.registry.ranges();
        let addresses = Addresses::new(buffers.into_iter().chain([module.code.range()]));
        let sizes = subject.check(&addresses)?;
        let code = subject.code()?;
        let (regions, arguments) = regions::divide(&subject.arguments);
        let variables = subject.variables()?;
        let uses = regions.iter().map(|it| &it.range);
        let uses = Vec::from_iter(uses.chain(variables.iter().map(|it| &it.1)).cloned());
        let before = Snapshot::queue(queue, session, &uses, Moment::Before)?.wait()?;

        let (mut files, mut before) = (Files::default(), before.into_iter());
        let describe = |(index, (region, contents)): (usize, (&Region, Vec<u8>))| {
            if let Some(at) = addresses.find_in(&contents, region.skew()) {
                let what = format_args!("the buffer of argument {}", region.argument);
                return Err(holds_address(name, what, at));
            }
            Ok(manifest::Buffer {
                alignment: region.alignment,
                skew: region.skew(),
                before: files.add(format!("buffer{index}.before"), contents),
                after: None,
            })
        };
        let buffers = regions.iter().zip(&mut before).enumerate().map(describe);
        let buffers = buffers.collect::<Result<_>>()?;
        let note = |((symbol, used), contents): (&(String, Use), Vec<u8>)| {
            let is_initial = is_as_loaded(module, used, &contents);
            if !is_initial && let Some(at) = addresses.find_in(&contents, 0) {
                let what = format_args!("the variable `{}`", Plain(symbol));
                return Err(holds_address(name, what, at));
            }
            Ok((symbol.clone(), contents, is_initial))
        };
        let noted = variables.iter().zip(before).map(note);
        let noted = noted.collect::<Result<_>>()?;
        let manifest = Manifest {
            format: manifest::FORMAT.to_owned(),
            version: manifest::VERSION,
            code: files.add("code".to_owned(), code),
            kernel: name.clone(),
            grid: sizes.items,
            workgroup: sizes.workgroup.map(u32::from),
            lds: subject.lds as u32,
            stack: subject.stack.map(|bytes| bytes as u32),
            wave_size: session.wave_size().map(|size| match size {
                WaveSize::Wave32 => 32,
                WaveSize::Wave64 => 64,
            }),
            arguments,
            buffers,
            variables: Vec::new(),
            outcome: Outcome::Unfinished,
        };
        manifest.check().map_err(|cause| refusal(name, cause))?;

        Ok(Self {
            launch: queue.submit(session, Some(sizes), lowering)?,
            after: Snapshot::queue(queue, session, &uses, Moment::After),
            capture: Capture { manifest, files },
            variables: noted,
            addresses,
        })
    }

    /// The launch itself: to wait for with a timeout, or to cancel.
    pub fn launch(&self) -> &Launch {
        &self.launch
    }

    /// Waits for the launch, [saves](Capture::save) it to `folder` however it ended, and gives what
    /// [`Launch::wait`] does.
    ///
    /// # Errors
    /// The launch's failure; or as for [`into_capture`](Self::into_capture) and `Capture::save`, which
    /// leave `folder` as it was. If both fail, the text has both.
    pub fn save(self, folder: impl AsRef<Path>) -> Result<Report> {
        let outcome = self.launch.wait();
        let saved = self.into_capture().and_then(|it| it.save(folder));
        match (saved, outcome) {
            (Ok(()), outcome) => outcome,
            (Err(unsaved), Ok(_)) => Err(unsaved),
            (Err(unsaved), Err(failure)) => Err(failure.context(format!("{unsaved}; and"))),
        }
    }

    /// The capture as it stands, without waiting for the launch: one that still runs is
    /// [`Outcome::Unfinished`].
    ///
    /// # Errors
    /// The launch succeeded, but its buffers could not be copied or now hold addresses.
    pub fn into_capture(self) -> Result<Capture> {
        let Capture {
            mut manifest,
            mut files,
        } = self.capture;
        manifest.outcome = match self
            .launch
            .wait_timeout(Duration::ZERO)
            .map_err(|it| it.kind())
        {
            Ok(_) => Outcome::Succeeded,
            Err(ErrorKind::Timeout | ErrorKind::Deadlock) => Outcome::Unfinished,
            Err(ErrorKind::Panic) => Outcome::Panicked,
            Err(ErrorKind::Fault) => Outcome::Faulted,
            Err(_) => Outcome::Failed,
        };
        let mut after = match manifest.outcome {
            Outcome::Succeeded => self.after?.wait()?.into_iter(),
            _ => Vec::new().into_iter(),
        };
        let name = &manifest.kernel;
        let store =
            |files: &mut Files, file: String, contents: Vec<u8>, skew, what: String| match self
                .addresses
                .find_in(&contents, skew)
            {
                Some(at) => Err(holds_address(name, format!("after it, {what}"), at)),
                None => Ok::<Stored, _>(files.add(file, contents)),
            };
        for (index, (buffer, after)) in manifest.buffers.iter_mut().zip(&mut after).enumerate() {
            let (file, what) = (format!("buffer{index}.after"), format!("buffer {index}"));
            buffer.after = Some(match after == files.get(&buffer.before) {
                true => buffer.before.clone(),
                false => store(&mut files, file, after, buffer.skew, what)?,
            });
        }
        for (symbol, before, is_initial) in self.variables {
            let has_after = manifest.outcome == Outcome::Succeeded;
            let changed = after.next().filter(|after| *after != before);
            if is_initial && changed.is_none() {
                continue;
            }
            let file = |when| format!("variable{}.{when}", manifest.variables.len());
            let what = format!("the variable `{}`", Plain(&symbol));
            let before = (!is_initial).then(|| files.add(file("before"), before));
            let after = match changed {
                Some(after) => Some(store(&mut files, file("after"), after, 0, what)?),
                None => before.clone().filter(|_| has_after),
            };
            manifest.variables.push(manifest::Variable {
                symbol,
                before,
                after,
            });
        }
        manifest.check().map_err(|cause| refusal(name, cause))?;
        Ok(Capture { manifest, files })
    }
}

/// A variable that is as it was loaded need not be stored, and may hold pointers that the loader set.
fn is_as_loaded(module: &LoadedModule, variable: &Use, contents: &[u8]) -> bool {
    (module.code.host_copy(variable.address())).is_some_and(|copy| copy.starts_with(contents))
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording")
            .field("launch", &self.launch)
            .finish_non_exhaustive()
    }
}
