//! Running a capture again, and comparing what that leaves.

use std::alloc::Layout;
use std::time::Duration;

use aqlrt_abi::Address;

use super::Capture;
use super::manifest::{self, Argument};
use crate::backend::Place;
use crate::code::{Plain, Takes};
use crate::memory::Access;
use crate::raw::Module;
use crate::slice::zeros;
use crate::{Buffer, Gpu, Grid, Result};

/// How one buffer or variable came out of a replay.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Comparison {
    /// What it is, as plain text for people: `buffer 0 (argument 2)`.
    pub name: String,
    /// Its size.
    pub bytes: usize,
    /// `None` if it is as captured.
    pub difference: Option<Difference>,
}

/// Where a replay first departs from its capture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// The offset of the first byte that differs.
    pub offset: usize,
    /// That byte in the capture.
    pub captured: u8,
    /// That byte now.
    pub replayed: u8,
    /// How many bytes differ in all.
    pub count: usize,
}

impl Comparison {
    fn new(name: String, captured: &[u8], replayed: &[u8]) -> Self {
        let differing = || (0..captured.len()).filter(|at| captured[*at] != replayed[*at]);
        let first = (captured != replayed).then(|| differing().next()).flatten();
        Self {
            name,
            bytes: captured.len(),
            difference: first.map(|offset| Difference {
                offset,
                captured: captured[offset],
                replayed: replayed[offset],
                count: differing().count(),
            }),
        }
    }
}

impl Capture {
    /// Runs it on `gpu`, in a module and buffers of its own, and compares each buffer and variable with
    /// what the captured launch left. There are no comparisons unless that [succeeded](Self::outcome).
    ///
    /// # Errors
    /// It has no code for `gpu`, its arguments do not suit that code, or the launch fails or outlasts
    /// `timeout`.
    ///
    /// # Safety
    /// A capture is a program. Its kernel must stay within its buffers, and where it does not, the GPU
    /// may fault or may write to any memory that it can reach.
    pub unsafe fn replay(&self, gpu: &Gpu, timeout: Option<Duration>) -> Result<Vec<Comparison>> {
        let (manifest, files) = (&self.manifest, &self.files);
        let module = Module::load(gpu, files.get(&manifest.code))?;
        let kernel = module.kernel(&manifest.kernel)?;
        for variable in &manifest.variables {
            if let Some(before) = &variable.before {
                // SAFETY: the module is new, and the rest is the caller's promise.
                unsafe { module.write_static(&variable.symbol, files.get(before))? };
            }
        }
        let buffers = manifest.buffers.iter().map(|it| self.restore(gpu, it));
        let buffers = buffers.collect::<Result<Vec<_>>>()?;

        let grid = Grid::new(manifest.grid.map(|it| it as usize), manifest.workgroup);
        let mut launch = kernel.prepare(grid.with_lds(manifest.lds as usize));
        if let Some(bytes) = manifest.stack {
            launch = launch.stack(bytes as usize);
        }
        for (index, argument) in manifest.arguments.iter().enumerate() {
            let takes = kernel.loaded.info.explicit.get(index).map(|it| it.takes);
            let is_pointer = matches!(takes, Some(Takes::Pointer | Takes::Output));
            launch = match *argument {
                Argument::Value(ref bytes) if is_pointer && *bytes == [0; 8] => {
                    launch.arg(Address::NULL)
                }
                Argument::Value(ref bytes) => launch.bytes(bytes),
                Argument::Lds(bytes) => launch.lds(bytes as usize),
                Argument::Pointer { buffer, offset } => {
                    let start = manifest.buffers[buffer].skew + offset;
                    launch.with_range(buffers[buffer].slice(start..)?, Access::Write)
                }
            };
        }
        // SAFETY: the caller's promise.
        let launch = unsafe { launch.launch(&gpu.queue()?)? };
        launch.wait_timeout(timeout.unwrap_or(Duration::MAX))?;

        let mut comparisons = Vec::new();
        for (index, (captured, buffer)) in manifest.buffers.iter().zip(&buffers).enumerate() {
            if let Some(after) = &captured.after {
                let now = buffer.slice(captured.skew..)?.read()?;
                let name = self.name_of_buffer(index);
                comparisons.push(Comparison::new(name, files.get(after), &now));
            }
        }
        for variable in &manifest.variables {
            if let Some(after) = variable.after.as_ref().map(|it| files.get(it)) {
                let mut now = zeros::<u8>(after.len())?;
                // SAFETY: the module's only launch has ended.
                unsafe { module.read_static(&variable.symbol, &mut now)? };
                let name = format!("variable `{}`", Plain(&variable.symbol));
                comparisons.push(Comparison::new(name, after, &now));
            }
        }
        Ok(comparisons)
    }

    /// A buffer as the captured launch found it, behind its skew.
    fn restore(&self, gpu: &Gpu, captured: &manifest::Buffer) -> Result<Buffer<u8>> {
        let (contents, place) = (self.files.get(&captured.before), Place::private(gpu.id));
        let len = captured.skew + contents.len();
        let layout = Layout::from_size_align(len, captured.alignment).ok();
        let block = gpu.core.allocate(layout, len as u128, place)?;
        let mut buffer = Buffer::over(&gpu.core, block, place, len);
        buffer.slice_mut(..captured.skew)?.fill(0)?;
        buffer.slice_mut(captured.skew..)?.write(contents)?;
        Ok(buffer)
    }

    fn name_of_buffer(&self, index: usize) -> String {
        let points_there =
            |it: &Argument| matches!(it, Argument::Pointer { buffer, .. } if *buffer == index);
        let arguments = (self.manifest.arguments.iter().enumerate())
            .filter(|(_, argument)| points_there(argument));
        let arguments = Vec::from_iter(arguments.map(|(at, _)| at.to_string()));
        let plural = if arguments.len() == 1 { "" } else { "s" };
        format!("buffer {index} (argument{plural} {})", arguments.join(", "))
    }
}
