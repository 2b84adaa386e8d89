//! The launch itself: from the command line and its files to the contents of the outputs.

use std::time::Duration;

use aqlrt::capture::Capture;
use aqlrt::profile::Sampler;
use aqlrt::raw::{Address, Module};
use aqlrt::{Buffer, ErrorKind, Gpu, Grid, Launch, Runtime};

use super::Arguments;
use super::argument::{self, Argument, Contents};
use super::profile::Stream;
use crate::failure::{Failure, timed_out};
use crate::progress;

/// What each output is to hold, in order, and the capture if one was asked for.
pub(super) fn launch(
    command: &Arguments,
    runtime: &Runtime,
    report_to: Stream,
) -> Result<(Vec<Vec<u8>>, Option<Capture>), Failure> {
    let gpu = runtime.gpu(0)?;
    let module = progress::during("loading", || Module::open(&gpu, &command.file));
    let module = module.map_err(Failure::work)?;
    let kernel = module.kernel(&command.kernel)?;
    let buffers = command.arguments.iter().map(|it| buffer(&gpu, it));
    let mut buffers = buffers.collect::<Result<Vec<_>, _>>()?;

    let grid = Grid::new(command.grid.map(|it| it as usize), command.workgroup);
    let mut builder = kernel.prepare(grid.with_lds(command.lds.unwrap_or(0)));
    if let Some(bytes) = command.stack {
        builder = builder.stack(bytes);
    }
    for (argument, buffer) in command.arguments.iter().zip(&mut buffers) {
        builder = match (argument, buffer) {
            // Even an input is a copy, which the kernel may use as it likes.
            (_, Some(buffer)) => builder.buffer_mut(buffer),
            (Argument::Scalar(bytes), _) => builder.bytes(bytes),
            (Argument::Value(path), _) => builder.bytes(&argument::read(path)?),
            (Argument::Lds(bytes), _) => builder.lds(*bytes),
            (Argument::Null | Argument::Buffer { .. }, None) => builder.arg(Address::NULL),
        };
    }

    let queue = gpu.queue()?;
    let sampler = (command.profile).then(|| gpu.start_sampling(command.interval));
    let profiling = sampler.transpose()?.map(|sampler| (sampler, report_to));
    let capture = if command.capture.is_some() {
        // SAFETY: the kernel is the user's program, and answers for what it does to this process.
        let recording = unsafe { builder.capture(&queue) }.map_err(refused)?;
        wait(recording.launch(), command, profiling)?;
        Some(recording.into_capture()?)
    } else {
        // SAFETY: as above.
        let launch = unsafe { builder.launch(&queue) }.map_err(refused)?;
        wait(&launch, command, profiling)?;
        None
    };
    let outputs = (command.arguments.iter().zip(buffers))
        .filter_map(|(argument, buffer)| Some(argument.output().and(buffer)?.read()));
    Ok((outputs.collect::<Result<_, _>>()?, capture))
}

fn buffer(gpu: &Gpu, argument: &Argument) -> Result<Option<Buffer<u8>>, Failure> {
    let Argument::Buffer { from, .. } = argument else {
        return Ok(None);
    };
    Ok(Some(match from {
        Contents::File(path) => gpu.buffer(&argument::read(path)?)?,
        Contents::Zeros(bytes) => gpu.zeroed(*bytes)?,
    }))
}

fn refused(cause: aqlrt::Error) -> Failure {
    match cause.kind() {
        ErrorKind::HostCall => Failure::Work(format!(
            "`aqlrt run` serves no host functions, so this takes a program of your own: {cause}"
        )),
        _ => cause.into(),
    }
}

fn wait(
    launch: &Launch,
    command: &Arguments,
    profiling: Option<(Sampler, Stream)>,
) -> Result<(), Failure> {
    let timeout = command.timeout.unwrap_or(Duration::MAX);
    let report = || profiling.map_or(Ok(()), |(sampler, to)| to.print(&sampler.stop()?));
    match progress::during("running", || launch.wait_timeout(timeout)) {
        Ok(_) => report(),
        Err(cause) if cause.kind() == ErrorKind::Timeout => {
            let failure = Failure::of_launch(timed_out(&command.kernel, timeout, &cause));
            // The profile shows where the kernel is stuck.
            report().and(Err(failure))
        }
        Err(cause) => Err(Failure::of_launch(cause)),
    }
}
