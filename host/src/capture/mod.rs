//! Saving one launch, and running it again on any back end.
//!
//! [`Queue::capture`](crate::Queue::capture) and
//! [`DispatchBuilder::capture`](crate::raw::DispatchBuilder::capture) launch a kernel as their `launch`
//! does, and give a [`Recording`] of it. `aqlrt replay` runs the folder that this is saved to.
//!
//! ```ignore
//! queue.capture::<scale>(Grid::of(data.len()), (2.0, &mut data))?.save("scale.capture")?;
//! ```

mod addresses;
mod folder;
mod manifest;
mod origin;
mod recording;
mod regions;
mod replay;
mod subject;
mod typed;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

pub use folder::check_folder;
pub use manifest::Outcome;
pub(crate) use origin::Origin;
pub use recording::Recording;
pub use replay::{Comparison, Difference};
pub(crate) use subject::{Subject, Taken};

use crate::code::Plain;
use crate::error::error;
use crate::{Result, WaveSize};
use manifest::{Manifest, Stored};

/// One launch: its code, shape and arguments, and its buffers before and after. It is all in the
/// host's memory, and tied to no runtime.
pub struct Capture {
    manifest: Manifest,
    /// Every file that the manifest names.
    files: Files,
}

#[derive(Default)]
struct Files(BTreeMap<String, Vec<u8>>);

impl Files {
    fn add(&mut self, file: String, contents: Vec<u8>) -> Stored {
        let stored = Stored::of(file.clone(), &contents);
        self.0.insert(file, contents);
        stored
    }

    fn get(&self, stored: &Stored) -> &[u8] {
        &self.0[&stored.file]
    }
}

impl Capture {
    /// Reads and checks the capture in `folder`.
    ///
    /// # Errors
    /// [`Load`](crate::ErrorKind::Load), if it is missing, damaged, too large, or of a later version.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = folder.as_ref();
        folder::read(folder).map_err(|cause| {
            let folder = Plain(folder.display());
            error!(Load, "cannot open the capture `{folder}`: {cause}")
        })
    }

    /// Makes `folder` this capture, in one step. It may be new, empty, or an earlier capture.
    ///
    /// # Errors
    /// It holds anything else, or cannot be written. It is then as it was.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        folder::write(self, folder.as_ref())
    }

    /// The symbol of its kernel.
    pub fn kernel(&self) -> &str {
        &self.manifest.kernel
    }

    /// How its launch ended.
    pub fn outcome(&self) -> Outcome {
        self.manifest.outcome
    }

    /// The wave size that its runtime was [told to use](crate::Builder::wave_size), if any.
    pub fn wave_size(&self) -> Option<WaveSize> {
        self.manifest.wave_size.map(|lanes| match lanes {
            64 => WaveSize::Wave64,
            _ => WaveSize::Wave32,
        })
    }
}

impl fmt::Debug for Capture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Capture")
            .field("kernel", &self.kernel())
            .field("outcome", &self.outcome())
            .finish_non_exhaustive()
    }
}
