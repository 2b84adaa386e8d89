//! `aqlrt run`: launches one kernel over the contents of files.

mod argument;
mod destination;
mod launch;
mod outputs;
mod profile;

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd};
use std::path::{Path, PathBuf};
use std::time::Duration;

use aqlrt::capture;
use aqlrt::code::Plain;
use aqlrt::profile::Interval;
use clap::builder::{OsStringValueParser, TypedValueParser};

use crate::failure::Failure;
use crate::interruption::Postponed;
use crate::{number, progress};
use argument::Argument;
use destination::Destination;

const ARGUMENTS_AND_EXAMPLES: &str = "\
Each ARG is one of:
  u32:5                   A number: u8 to u64, i8 to i64, f32 or f64
  in:PATH                 A buffer that holds the file's bytes
  out:PATH:BYTES          A buffer of zeros, written to the file afterwards
  inout:IN_PATH:OUT_PATH  A buffer read from one file and written to another, or the same
  bytes:PATH              A struct or a vector, by value
  lds:BYTES               An OpenCL `local` pointer
  null                    A null pointer
A Rust slice is a buffer and then its length in elements, as a u64.

Examples:
  aqlrt run scale.co scale --grid 4 --workgroup 4 in:x.bin out:y.bin:16 f32:2.5
  aqlrt run target/debug/demo double --grid 64 --workgroup 64 inout:x.bin:x.bin u64:64
  aqlrt run blur.co blur --grid 512,512 --workgroup 16,16 inout:a.bin:b.bin --profile
  aqlrt run sum.co sum --grid 256 --workgroup 64 in:x.bin out:sum.bin:4 --capture saved";

#[derive(clap::Args)]
#[command(after_help = ARGUMENTS_AND_EXAMPLES)]
pub(crate) struct Arguments {
    /// A code object, an offload bundle, or a program or library with HIP kernels
    file: PathBuf,
    /// The kernel's name, mangled or not
    kernel: String,
    /// How many work-items there are in all
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = number::axes)]
    grid: [u32; 3],
    /// How many work-items a workgroup has
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = number::axes)]
    workgroup: [u32; 3],
    /// Dynamic LDS for each workgroup
    #[arg(long, value_name = "BYTES", value_parser = number::bytes)]
    lds: Option<usize>,
    /// Stack for each work-item, where the compiler could not bound it
    #[arg(long, value_name = "BYTES", value_parser = number::bytes)]
    stack: Option<usize>,
    /// Fail if the kernel takes longer
    #[arg(long, value_name = "SECONDS", value_parser = number::seconds)]
    timeout: Option<Duration>,
    /// Write a timeline that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Print the hottest source lines and instructions
    #[arg(long)]
    profile: bool,
    /// How far apart its samples are: 100 instructions, 500us or 65536cycles
    #[arg(long, value_name = "N[us|cycles]", requires = "profile", value_parser = profile::interval)]
    interval: Option<Interval>,
    /// Save the launch for `aqlrt replay`
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    capture: Option<PathBuf>,
    /// The kernel's arguments, in order
    #[arg(value_name = "ARG", value_parser = OsStringValueParser::new().try_map(Argument::parse))]
    arguments: Vec<Argument>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    // Each check makes a folder and removes it.
    let interruption = Postponed::new();
    let outputs = arguments.arguments.iter().filter_map(Argument::output);
    let destinations = (outputs.chain(arguments.trace.as_deref())).map(Destination::check);
    let destinations = destinations.collect::<Result<Vec<_>, _>>()?;
    refuse_clashes(arguments, &destinations)?;
    if let Some(folder) = &arguments.capture {
        capture::check_folder(folder).map_err(Failure::work)?;
    }
    drop(interruption);

    let no_trace = |cause| Failure::Work(format!("cannot hold the trace in memory: {cause}"));
    let trace = arguments.trace.as_ref().map(|_| file_in_memory());
    let trace = trace.transpose().map_err(no_trace)?;
    let mut builder = progress::runtime_builder();
    if let Some(file) = &trace {
        builder = builder.trace(format!("/proc/self/fd/{}", file.as_raw_fd()));
    }
    let report_to = profile::Stream::beside(&destinations);
    let (mut contents, capture) = launch::launch(arguments, &builder.build()?, report_to)?;
    // The runtime has gone, so the trace is whole.
    if let Some(mut file) = trace {
        let mut json = Vec::new();
        file.read_to_end(&mut json).map_err(no_trace)?;
        contents.push(json);
    }

    let save = || match capture.zip(arguments.capture.as_ref()) {
        Some((capture, folder)) => capture.save(folder).map_err(Failure::work),
        None => Ok(()),
    };
    outputs::write_all(&Vec::from_iter(destinations.iter().zip(contents)), save)
}

/// Refuses outputs that would replace each other, the code, or the capture.
fn refuse_clashes(arguments: &Arguments, destinations: &[Destination]) -> Result<(), Failure> {
    let code = arguments.file.canonicalize().ok();
    let capture = arguments.capture.as_deref().and_then(without_links);
    for (index, destination) in destinations.iter().enumerate() {
        let Some(file) = destination.file() else {
            continue;
        };
        let clash = if (destinations[..index].iter()).any(|other| other.file() == Some(file)) {
            "is named as an output twice"
        } else if code.as_deref() == Some(file) {
            "holds the kernel's code"
        } else if capture.as_ref().is_some_and(|it| file.starts_with(it)) {
            "would go with the folder that --capture replaces"
        } else {
            continue;
        };
        let given = Plain(destination.given.display());
        return Err(Failure::Usage(format!(
            "`{given}` {clash}; give that output another path"
        )));
    }
    Ok(())
}

/// `path` need not exist, if its folder does.
fn without_links(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    let in_its_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_its_folder)
}

/// A file that leaves nothing behind, however the process ends.
fn file_in_memory() -> io::Result<File> {
    // SAFETY: the name ends in NUL, and the descriptor is new.
    unsafe {
        match libc::memfd_create(c"aqlrt-trace".as_ptr(), libc::MFD_CLOEXEC) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}
