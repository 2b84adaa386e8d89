//! Which handler answers which marker.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use aqlrt_abi::wire::{Duties, Fingerprint, MarkerId, MarkerKind};

use super::handler::{Handler, Output, standard_output};
use crate::Result;
use crate::error::{bail, error};
use crate::print::Format;
use crate::profile::LoadedCode;
use crate::trace::Trace;
use crate::util::lock;

/// What one kernel can ask of the host.
#[derive(Clone, Default)]
pub(crate) struct Needs {
    functions: Vec<(MarkerId, String)>,
    prints: bool,
    /// The paths of the statics that the host can write.
    pub(crate) statics: Vec<String>,
    /// With their names.
    pub(crate) zones: Vec<(MarkerId, String)>,
    duties: Duties,
    makes_atomics: bool,
    /// Those of its builds, one for each target, without repeats.
    fingerprints: Vec<Fingerprint>,
}

impl Needs {
    /// Whether every build of the kernel has this fingerprint.
    pub(crate) fn is_of(&self, fingerprint: Fingerprint) -> bool {
        self.fingerprints == [fingerprint]
    }

    pub(crate) fn duties(&self) -> Duties {
        self.duties
    }

    /// Whether it may hand on memory that it can write as a slice of atomics.
    pub(crate) fn makes_atomics(&self) -> bool {
        self.makes_atomics
    }

    /// The path of one of its host functions.
    #[cfg(feature = "capture")]
    pub(crate) fn function(&self) -> Option<&str> {
        self.functions.first().map(|(_, path)| path.as_str())
    }

    /// Whether `aqlrt-build` compiled it from Rust, and so has listed all that it needs.
    #[cfg(feature = "capture")]
    pub(crate) fn is_complete(&self) -> bool {
        !self.fingerprints.is_empty()
    }

    pub(crate) fn calls_host(&self) -> bool {
        self.prints || !self.functions.is_empty()
    }
}

pub(crate) struct Services {
    output: Output,
    pub(crate) trace: Option<Arc<Trace>>,
    pub(crate) code: LoadedCode,
    table: Mutex<Table>,
    /// Counts the changes to the table's functions, under its lock.
    edition: AtomicU64,
}

/// A handler that a service thread has looked up, and keeps for as long as calls keep coming.
pub(super) struct Found {
    handler: Arc<Handler>,
    marker: MarkerId,
    edition: u64,
}

#[derive(Default)]
struct Table {
    functions: HashMap<MarkerId, Arc<Handler>>,
    prints: HashMap<MarkerId, Arc<Handler>>,
    /// The runtime has been dropped, and the functions with it.
    withdrawn: bool,
}

impl Services {
    pub(crate) fn new(output: Option<Output>, trace: Option<Arc<Trace>>) -> Self {
        Self {
            output: output.unwrap_or_else(|| Arc::new(standard_output)),
            trace,
            code: LoadedCode::default(),
            table: Mutex::default(),
            edition: AtomicU64::new(0),
        }
    }

    /// Only a traced runtime's handlers are wrapped, so that others pay nothing.
    fn shared(&self, mut handler: Handler) -> Arc<Handler> {
        if let Some(trace) = &self.trace {
            handler.record_in(Arc::clone(&trace.recorder));
        }
        Arc::new(handler)
    }

    pub(crate) fn serve(&self, function: MarkerId, handler: Handler) {
        let mut table = lock(&self.table);
        let replaced = table.functions.insert(function, self.shared(handler));
        self.edition.fetch_add(1, Relaxed);
        // The lock first, since the other drops the user's closure.
        drop((table, replaced));
    }

    pub(crate) fn withdraw_handlers(&self) {
        let mut table = lock(&self.table);
        table.withdrawn = true;
        self.edition.fetch_add(1, Relaxed);
        let functions = std::mem::take(&mut table.functions);
        drop((table, functions));
    }

    /// Takes note of the markers that a kernel reaches.
    pub(crate) fn learn(&self, markers: &[&[u8]]) -> Result<Needs> {
        let mut needs = Needs::default();
        for marker in markers {
            let id = MarkerId::of(marker);
            let Some((kind, Ok(text))) =
                MarkerKind::split(marker).map(|(kind, text)| (kind, str::from_utf8(text)))
            else {
                bail!(
                    Load,
                    "the code needs a service that this version of aqlrt does not know; rebuild it"
                );
            };
            match kind {
                MarkerKind::Function => {
                    let path = text.split(' ').next().unwrap_or_default();
                    needs.functions.push((id, path.to_owned()));
                }
                MarkerKind::Fingerprint => {
                    let number = u64::from_str_radix(text, 16);
                    needs.fingerprints.extend(number.map(Fingerprint));
                }
                MarkerKind::Holds => needs.duties.0 |= Duties::HOLDS.0,
                MarkerKind::Tails => needs.duties.0 |= Duties::TAILS.0,
                MarkerKind::MakesAtomics => needs.makes_atomics = true,
                MarkerKind::Zone => needs.zones.push((id, text.to_owned())),
                MarkerKind::Static => needs.statics.push(text.to_owned()),
                MarkerKind::Print => {
                    needs.prints = true;
                    let format = Format::parse(text).map_err(|cause| error!(Load, "{cause}"))?;
                    let handler = Handler::print(format, Arc::clone(&self.output));
                    lock(&self.table).prints.insert(id, self.shared(handler));
                }
            }
        }
        Ok(needs)
    }

    /// The path of a function among `needs` that has no handler.
    pub(crate) fn unserved<'n>(&self, needs: &'n Needs) -> Option<&'n str> {
        let missing = |id| !lock(&self.table).functions.contains_key(id);
        let mut functions = needs.functions.iter();
        functions.find_map(|(id, path)| missing(id).then_some(path.as_str()))
    }

    /// The handler for `marker`, if there is one: that in `kept`, if it still is that.
    #[inline(always)]
    pub(super) fn find<'k>(
        &self,
        marker: MarkerId,
        kept: &'k mut Option<Found>,
    ) -> Option<&'k Handler> {
        // Relaxed: a change that happened before this call shows, and the lock guards the rest.
        let edition = self.edition.load(Relaxed);
        if !(kept.as_ref()).is_some_and(|it| it.marker == marker && it.edition == edition) {
            *kept = (self.handler(marker).ok()).map(|handler| Found {
                handler,
                marker,
                edition,
            });
        }
        kept.as_ref().map(|found| &*found.handler)
    }

    pub(super) fn handler(&self, marker: MarkerId) -> Result<Arc<Handler>> {
        let table = lock(&self.table);
        match (table.functions.get(&marker)).or_else(|| table.prints.get(&marker)) {
            Some(handler) => Ok(Arc::clone(handler)),
            None if table.withdrawn => Err(dropped()),
            None => bail!(
                HostCall,
                "it called a host function that nobody serves (code {:#x}); \
                 call `Runtime::serve` for it first",
                marker.0
            ),
        }
    }
}

/// Why a call fails once there are no handlers.
pub(crate) fn dropped() -> crate::Error {
    error!(
        Shutdown,
        "it called the host, but the runtime was dropped; keep it until the launch has ended"
    )
}
