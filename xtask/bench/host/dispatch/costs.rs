//! What one launch costs the GPU, by the emulator's counters.
//!
//! A long tree less a short one leaves whole generations, without the root. From those goes what the
//! same number of kernels do when they launch nothing.

use aqlrt::raw::{HardwareQueue, Module, Signal};
use aqlrt::{Placement, Runtime};
use aqlrt_emu::Effort;

use super::{CONTINUED, LINK, LINK_APART, PATIENCE, TAILED, Tree, expect, grid};
use crate::Result;
use crate::emulated::{self, LANES, Meter};
use crate::llvm::{self, CodeObject};
use crate::report::{figure, table};

const SLOTS: u32 = 1024;
/// In the short tree. Neither tree ends with a quarter of the ring, whose steward could outlast it.
const SHORT: u32 = 10;
/// How many more the long one has. Their launches fill whole laps of the ring.
const GENERATIONS: u32 = SLOTS - 4;
/// A `struct cell` in c/dispatch.c.
type Cell = [u64; 40];

type Measure = (&'static str, fn(&Effort) -> u64);

const RESERVATIONS: Measure = ("Compare-and-swaps", |it| it.system_compare_swaps);
const DOORBELLS: Measure = ("Doorbells", |it| it.doorbells);
const MEASURES: [Measure; 6] = [
    ("Instructions", |it| it.instructions),
    ("Bus transactions", |it| it.host_transactions),
    ("Loads among those", |it| it.host_loads),
    ("Atomics among those", |it| it.system_atomics),
    RESERVATIONS,
    DOORBELLS,
];

#[derive(Clone, Copy)]
enum Launcher<'a> {
    Ours(Tree),
    C(&'a CodeObject),
}

/// A way to get from one generation to the next.
#[derive(Clone, Copy)]
struct Case<'a> {
    name: &'static str,
    launcher: Launcher<'a>,
    lanes: usize,
    /// The kernels in a generation.
    children: usize,
}

/// What [`GENERATIONS`] cost.
struct Cost {
    kernels: Effort,
    stewards: Effort,
}

pub fn run() -> Result {
    let compile = |flags| CodeObject::compile(include_str!("../../c/dispatch.c"), "gfx1100", flags);
    let (plain, merged) = (compile(llvm::ATOMICS_AS_WRITTEN)?, compile(&[])?);
    let case = |name, launcher, lanes, children| Case {
        name,
        launcher,
        lanes,
        children,
    };
    let (ours, c) = (Launcher::Ours, Launcher::C);
    let wave = case("aqlrt, a wave", ours(LINK), LANES, LANES);
    let apart = case(
        "aqlrt, a wave's lanes apart",
        ours(LINK_APART),
        LANES,
        LANES,
    );
    let cases = [
        case("aqlrt, one lane", ours(LINK), 1, 1),
        case("C, one lane", c(&plain), 1, 1),
        wave,
        apart,
        case("C, a wave", c(&plain), LANES, LANES),
        case(
            "C, a wave, atomics merged by clang",
            c(&merged),
            LANES,
            LANES,
        ),
        case(
            "aqlrt, a continuation and its one child",
            ours(CONTINUED),
            1,
            2,
        ),
        case("aqlrt, a tail", ours(TAILED), 1, 1),
    ];

    let (mut rows, mut targets) = (Vec::new(), Vec::new());
    for case in cases {
        let cost = case.cost()?;
        let cells = MEASURES.map(|(_, measure)| {
            let each = |effort| figure(per_generation(measure(effort)) / case.lanes as f64);
            match case.launcher {
                Launcher::Ours(_) => format!("{} + {}", each(&cost.kernels), each(&cost.stewards)),
                Launcher::C(_) => each(&cost.kernels),
            }
        });
        rows.push([&[case.name.to_owned()][..], &cells].concat());
        // The lanes that launch apart must count more, or the counters would prove nothing.
        if let Some((_, wanted)) = [(wave, 1), (apart, LANES)]
            .iter()
            .find(|it| it.0.name == case.name)
        {
            let cells = [RESERVATIONS, DOORBELLS].map(|(_, measure)| {
                let count = per_generation(measure(&cost.kernels));
                let verdict = if count == *wanted as f64 {
                    "met"
                } else {
                    "**missed**"
                };
                format!("{count} ({wanted}: {verdict})")
            });
            targets.push([&[case.name.to_owned()][..], &cells].concat());
        }
    }
    println!("For each launch, without polling: the launching kernel's share + the steward's");
    let heads = ["Launcher"].into_iter().chain(MEASURES.map(|it| it.0));
    table(&Vec::from_iter(heads), &rows);
    table(&["32 children", "Reservations", "Doorbells"], &targets);
    Ok(())
}

fn per_generation(count: u64) -> f64 {
    count.cast_signed() as f64 / f64::from(GENERATIONS)
}

impl Case<'_> {
    fn cost(self) -> Result<Cost> {
        let (short, long) = (self.total(SHORT)?, self.total(SHORT + GENERATIONS)?);
        // Whatever else a kernel with continuations or tails does is part of their price.
        let launcher = match self.launcher {
            Launcher::Ours(_) => Launcher::Ours(LINK),
            c => c,
        };
        let idle = Self { launcher, ..self }.total(0)?;
        let mut kernels = long.kernels - short.kernels;
        for _ in 0..GENERATIONS as usize * self.children {
            kernels = kernels - (idle.kernels + idle.stewards);
        }
        let stewards = long.stewards - short.stewards;
        Ok(Cost { kernels, stewards })
    }

    /// Of a tree with so many generations after its root.
    fn total(self, generations: u32) -> Result<Cost> {
        let rt = emulated::builder().launch_ring(SLOTS).build()?;
        let launches = u64::from(generations) * self.children as u64;
        let tally = match self.launcher {
            Launcher::Ours(tree) => {
                let (report, tally) = tree(&rt.gpu(0)?, self.lanes, generations)?;
                expect("the launch count", report.launches(), launches)?;
                expect("the spill count", report.spilled(), 0)?;
                tally
            }
            Launcher::C(code) => run_c(&rt, code, self.lanes, generations)?,
        };
        let (generations, wide) = (u64::from(generations), (self.lanes * self.lanes) as u64);
        let expected = (generations + 1) * wide + launches - generations;
        expect(&format!("the tally of `{}`", self.name), tally, expected)?;

        // There are no sequences, so below the root only stewards have the barrier bit.
        let counters = Meter::new(&rt)?.read();
        let stewards = counters.behind_barriers;
        let kernels = counters.work() - stewards;
        Ok(Cost { kernels, stewards })
    }
}

/// Gives the tally.
fn run_c(rt: &Runtime, code: &CodeObject, lanes: usize, generations: u32) -> Result<u64> {
    let gpu = rt.gpu(0)?;
    let kernel = Module::load(&gpu, &code.bytes()?)?.kernel("link")?;
    let (tally, tree) = (gpu.buffer(&[0u64])?, Signal::gpu_only(rt, 1)?);
    let cells: Vec<Cell> = vec![[0; _]; 1 + lanes * generations as usize];
    let cells = Placement::kernarg_near(&gpu).buffer(&cells)?;
    let mut target = rt.shared_buffer(&[0u64; 4])?;
    let root = kernel.prepare(grid(lanes)).arg(target.address());
    let root = root.arg(generations).arg(tally.address()).finish()?;
    let mut packet = root.packet();
    packet.completion_signal = tree.handle();
    if (packet.private_segment_size, packet.group_segment_size) != (0, 0) {
        return Err("the C needs scratch or LDS, and gives its children none".into());
    }

    let queue = HardwareQueue::new(&gpu, SLOTS)?;
    let (object, cells) = (kernel.object().0, cells.address().0);
    target.write(&[object, queue.handle().0, tree.handle().0, cells])?;
    // SAFETY: each packet has a cell. The queue is dropped, and so stopped, before all that it uses.
    unsafe { queue.enqueue(&packet) }?;
    tree.wait_for_zero(PATIENCE)?;
    Ok(tally.read()?[0])
}
