//! Four ways for a kernel to call the host: typed, asynchronous, one-way and batched.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Barrier, Mutex};

use aqlrt::{Gpu, Grid, Result, Runtime};
use aqlrt_examples::host_calls::{
    NOT_SOLD, appraise, name_of, number, quote, record, report, reserve, shop_around, stock,
};

const LANES: usize = 256;
const GRID: Grid = Grid::linear(LANES, 64);

fn main() -> Result<()> {
    let rt = Runtime::new()?;
    let gpu = rt.gpu(0)?;
    println!("Kernels on {gpu} call the host in four ways.");
    typed(&rt, &gpu)?;
    asynchronous(&rt, &gpu)?;
    one_way(&rt, &gpu)?;
    batched(&rt, &gpu)?;
    println!("\nAll four results are right.");
    Ok(())
}

fn typed(rt: &Runtime, gpu: &Gpu) -> Result<()> {
    println!("\n1. Typed: each lane fetches a string, sends it back, and gets a `Result`.");
    let items = ["bolt", "washer", "anvil"];
    rt.serve::<name_of>(move |(item, name)| name.push_str(items[item as usize]));
    rt.serve::<stock>(|name| match name {
        "bolt" => Ok((40, 15)),
        "washer" => Ok((250, 2)),
        _ => Err(NOT_SOLD),
    });

    let (mut worths, mut names) = (gpu.buffer(&[0u32; 3])?, gpu.buffer(&[[0u8; 16]; 3])?);
    let (grid, args) = (Grid::linear(items.len(), 32), (&mut worths, &mut names));
    gpu.queue()?.launch::<appraise>(grid, args)?.wait()?;

    let worths = worths.read()?;
    println!("   The stocks are worth {worths:?} cents.");
    assert_eq!(worths, [40 * 15, 250 * 2, 0]);
    Ok(())
}

fn asynchronous(rt: &Runtime, gpu: &Gpu) -> Result<()> {
    println!("\n2. Asynchronous: one lane starts three calls, and only then waits.");
    let prices = [120, 95, 110];
    let all_asked = Barrier::new(prices.len());
    rt.serve::<quote>(move |supplier| {
        // A handler may block. None of these returns until all three are running.
        all_asked.wait();
        prices[supplier as usize]
    });

    let mut best = gpu.buffer(&[0u32])?;
    let queue = gpu.queue()?;
    queue.launch::<shop_around>((), (&mut best,))?.wait()?;

    let best = best.read()?[0];
    println!("   The handlers ran at once. The best of {prices:?} is {best}.");
    assert_eq!(best, 95);
    Ok(())
}

fn one_way(rt: &Runtime, gpu: &Gpu) -> Result<()> {
    println!("\n3. One-way: {LANES} lanes post an amount each, and want no answer.");
    let ledger = Arc::new(AtomicU64::new(0));
    let theirs = Arc::clone(&ledger);
    rt.serve::<record>(move |amount| _ = theirs.fetch_add(amount, Relaxed));

    let amounts = Vec::from_iter(1..=LANES as u64);
    let mut on_gpu = gpu.buffer(&amounts)?;
    let queue = gpu.queue()?;
    queue.launch::<report>(GRID, (&mut on_gpu,))?.wait()?;

    let total = ledger.load(Relaxed);
    println!("   The host's wait covered the handlers too: the ledger says {total}.");
    assert_eq!(total, amounts.iter().sum::<u64>());
    Ok(())
}

fn batched(rt: &Runtime, gpu: &Gpu) -> Result<()> {
    #[derive(Default)]
    struct Registry {
        next: u32,
        batches: usize,
    }

    println!("\n4. Batched: {LANES} lanes reserve serial numbers, with one lock for each wave.");
    let registry = Arc::new(Mutex::new(Registry::default()));
    let theirs = Arc::clone(&registry);
    rt.serve_batch::<reserve>(move |counts| {
        let mut registry = theirs.lock().unwrap();
        registry.batches += 1;
        let take = |count| {
            registry.next += count;
            registry.next - count
        };
        counts.into_iter().map(take).collect()
    });

    let counts = Vec::from_iter((0..LANES as u32).map(|lane| 1 + lane % 5));
    let mut orders = gpu.buffer(&counts)?;
    let queue = gpu.queue()?;
    queue.launch::<number>(GRID, (&mut orders,))?.wait()?;

    let firsts = orders.read()?.into_iter().zip(counts);
    let mut serials = Vec::from_iter(firsts.flat_map(|(first, count)| first..first + count));
    serials.sort();
    let Registry { next, batches } = *registry.lock().unwrap();
    println!("   The handler ran {batches} times, and gave out {next} numbers, each once.");
    assert_eq!(serials, Vec::from_iter(0..next));
    assert!(batches < LANES);
    Ok(())
}
