//! Runs a kernel of either language on the emulator, and compares what it did with the CPU's result.
//! Grids are larger than their data and end in partial workgroups, so bounds checks matter.

use std::fmt::Debug;
use std::sync::mpsc;

use aqlrt::raw::{HardwareQueue, Module, Signal, SoftQueue};
use aqlrt::{Buffer, Grid, Runtime};

use crate::Result;
use crate::emulated::{PATIENCE, dispatch};

/// Takes a kernel by its module and name.
pub type Check = fn(&Runtime, &Module, &str) -> Result;

const LEN: usize = 1000;
const LINE: Grid = Grid::linear(LEN + 50, 64);
const BOX: Grid = Grid::new([21, 10, 5], [8, 4, 2]);

/// Small whole numbers, on which float arithmetic is exact.
fn numbers(len: usize, step: usize) -> Vec<f32> {
    (0..len).map(|at| (at * step % 251 + 1) as f32).collect()
}

fn buffer(rt: &Runtime, values: &[f32]) -> Result<Buffer<f32>> {
    Ok(rt.gpu(0)?.buffer(values)?)
}

fn compare<T: PartialEq + Debug>(got: Vec<T>, expected: impl IntoIterator<Item = T>) -> Result {
    let expected = Vec::from_iter(expected);
    match (0..got.len().max(expected.len())).find(|&at| got.get(at) != expected.get(at)) {
        Some(at) => Err(format!(
            "result {at} is {:?}, not {:?}",
            got.get(at),
            expected.get(at)
        )
        .into()),
        None => Ok(()),
    }
}

pub fn add(rt: &Runtime, module: &Module, name: &str) -> Result {
    let (a, b) = (numbers(LEN, 3), numbers(LEN, 7));
    let buffers = [buffer(rt, &[0.0; LEN])?, buffer(rt, &a)?, buffer(rt, &b)?];
    let builder = module.kernel(name)?.prepare(LINE);
    let builder = (buffers.iter()).fold(builder, |builder, it| builder.arg(it.address()));
    // SAFETY: each buffer has `LEN` elements, and the grid is linear.
    unsafe { dispatch(rt, builder.arg(LEN as u32)) }?;
    compare(buffers[0].read()?, a.iter().zip(b).map(|(a, b)| a + b))
}

pub fn histogram(rt: &Runtime, module: &Module, name: &str) -> Result {
    let values = Vec::from_iter((0..LEN as u32).map(|at| at * at % 23));
    let (input, bins) = (rt.gpu(0)?.buffer(&values)?, rt.gpu(0)?.buffer(&[0u32; 16])?);
    // SAFETY: these are the kernel's slices.
    unsafe {
        dispatch(
            rt,
            module
                .kernel(name)?
                .prepare(LINE)
                .slice(&input)
                .slice(&bins),
        )
    }?;
    let count = |bin| values.iter().filter(|&&value| value == bin).count() as u32;
    compare(bins.read()?, (0..16).map(count))
}

fn scale(rt: &Runtime, module: &Module, name: &str, grid: Grid) -> Result {
    let values = numbers(LEN, 3);
    let data = buffer(rt, &values)?;
    // SAFETY: these are the kernel's arguments.
    unsafe {
        dispatch(
            rt,
            module.kernel(name)?.prepare(grid).arg(3f32).slice(&data),
        )
    }?;
    compare(data.read()?, values.iter().map(|x| x * 3.0))
}

pub fn scale_any_grid(rt: &Runtime, module: &Module, name: &str) -> Result {
    scale(rt, module, name, BOX)
}

pub fn scale_linear(rt: &Runtime, module: &Module, name: &str) -> Result {
    scale(rt, module, name, LINE)
}

pub fn saxpy(rt: &Runtime, module: &Module, name: &str) -> Result {
    let (x, y) = (numbers(LEN - 10, 3), numbers(LEN, 7));
    let (input, output) = (buffer(rt, &x)?, buffer(rt, &y)?);
    let builder = module.kernel(name)?.prepare(BOX).arg(5f32);
    // SAFETY: these are the kernel's arguments.
    unsafe { dispatch(rt, builder.slice(&input).slice(&output)) }?;
    let expected = |at| y[at] + x.get(at).map_or(0.0, |x| 5.0 * x);
    compare(output.read()?, (0..LEN).map(expected))
}

pub fn outer(rt: &Runtime, module: &Module, name: &str) -> Result {
    let (across, down) = (numbers(37, 3), numbers(19, 7));
    let (a, b) = (buffer(rt, &across)?, buffer(rt, &down)?);
    let product = buffer(rt, &vec![0.0; across.len() * down.len()])?;
    let grid = Grid::new([across.len(), down.len() + 2, 1], [16, 4, 1]);
    // SAFETY: these are the kernel's slices.
    unsafe {
        dispatch(
            rt,
            module
                .kernel(name)?
                .prepare(grid)
                .slice(&a)
                .slice(&b)
                .slice(&product),
        )
    }?;
    let row = |b| across.iter().map(move |a| a * b);
    compare(product.read()?, down.iter().flat_map(row))
}

/// Through soft queues with fewer slots than a wave has lanes, and with more.
pub fn enqueue_each(rt: &Runtime, module: &Module, name: &str) -> Result {
    const FUNCTION: u16 = 0x8123;
    const PACKETS: u64 = 100;
    for slots in [8, 64] {
        let (sender, received) = mpsc::channel();
        let soft = SoftQueue::new(&rt.gpu(0)?, slots, move |call| {
            Ok(sender.send((call.packet().function, call.packet().args))?)
        })?;
        let done = Signal::new(rt, PACKETS as i64)?;
        let builder = module
            .kernel(name)?
            .prepare(Grid::linear(PACKETS as usize, 64));
        // SAFETY: the queue and the signal outlive the packets.
        unsafe {
            dispatch(
                rt,
                builder.arg(soft.handle()).arg(done.handle()).arg(FUNCTION),
            )
        }?;
        done.wait_for_zero(PATIENCE)?;
        soft.check()?;
        let mut calls = Vec::from_iter(received.try_iter());
        calls.sort_unstable();
        compare(calls, (0..PACKETS).map(|id| (FUNCTION, [id, 0, 0, 0])))?;
    }
    Ok(())
}

/// Through a hardware queue, to the same module's `scale`.
pub fn enqueue_one(rt: &Runtime, module: &Module, name: &str) -> Result {
    let values = numbers(LEN, 3);
    let (data, done) = (buffer(rt, &values)?, Signal::new(rt, 1)?);
    let child = module
        .kernel("scale")?
        .prepare(LINE)
        .arg(2f32)
        .slice(&data)
        .finish()?;
    let (queue, packet) = (HardwareQueue::new(&rt.gpu(0)?, 64)?, child.packet());
    let builder = module.kernel(name)?.prepare(Grid::linear(1, 1));
    let builder = builder
        .arg(queue.handle())
        .arg(done.handle())
        .arg(packet.kernel_object);
    // SAFETY: the kernel makes the child's packet again, and all that it names outlives the queue.
    unsafe {
        dispatch(
            rt,
            builder.arg(packet.kernarg_address).arg(packet.grid_size[0]),
        )
    }?;
    done.wait_for_zero(PATIENCE)?;
    compare(data.read()?, values.iter().map(|x| x * 2.0))
}
