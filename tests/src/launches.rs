//! Kernels that launch children of every shape, into rings with and without room.

#![cfg(not(target_arch = "nvptx64"))]

use core::hint::black_box;
use core::slice;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed};

use aqlrt_device::prelude::*;
use aqlrt_device::{Pause, barrier, ids, raw, sleep};
use bytemuck::{Pod, Zeroable};

use crate::calls::echo;
use crate::children::{count, fill, gate, open, over, pick, stamp, tick};
use crate::ids::{Place, locate};
use crate::raw::OwnLaunch;

/// What one lane is to launch.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Order {
    pub items: [u64; 3],
    pub workgroup: [u32; 3],
    pub lds: u32,
    pub gpu: u32,
    pub call: u32,
}

impl Order {
    pub const SIT_OUT: u32 = 0;
    pub const LAUNCH: u32 = 1;
    pub const TRY_FIRST: u32 = 2;

    pub fn grid(&self) -> Grid {
        Grid::new(self.items.map(|items| items as usize), self.workgroup).with_lds(self.lds as _)
    }
}

pub type Places = [Place; 32];

#[kernel]
pub fn launch_own_grids<'t>(
    table: Launchers<'t, locate>,
    orders: &[Order],
    places: Each<'t, Places>,
) {
    let order = orders[places.index()];
    let child = pick(table, order.gpu as usize);
    let args = (&mut places.mine().unwrap()[..],);
    let left = match order.call {
        Order::SIT_OUT => None,
        Order::LAUNCH => Some(args),
        _ => child.try_launch(order.grid(), args).err(),
    };
    if let Some(args) = left {
        child.launch(order.grid(), args);
    }
}

/// Takes a stack frame for each of `depth` calls.
#[inline(never)]
pub fn recurse(depth: u32, seed: u32) -> u32 {
    let kept = black_box([seed; 4]);
    match depth {
        0 => seed,
        _ => recurse(depth - 1, seed.wrapping_mul(3)) ^ black_box(&kept)[depth as usize % 4],
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Description {
    pub launch: OwnLaunch,
    pub lds: u32,
    pub recursed: u32,
}

pub const RECURSION: u32 = 20;

/// Has hidden arguments, dynamic LDS and a dynamic stack.
#[kernel]
pub fn describe(out: Each<Description>) {
    let index = out.index() as u32;
    if let Some(out) = out.mine() {
        out.launch = OwnLaunch {
            packet: raw::dispatch_packet(),
            id: raw::dispatch_id(),
            queue: raw::dispatch_queue(),
            implicit: raw::implicit_args(),
        };
        out.lds = raw::dynamic_lds().len() as u32;
        out.recursed = recurse(black_box(RECURSION), index + 1);
    }
}

/// The ways in which a kernel can launch.
pub mod route {
    pub const CHILD: u32 = 0;
    pub const CONTINUATION: u32 = 1;
    pub const STEP: u32 = 2;
    pub const TAIL: u32 = 3;
    pub const ALL: [u32; 4] = [CHILD, CONTINUATION, STEP, TAIL];
}

#[kernel(single)]
pub fn launch_by<'t>(
    way: u32,
    child: Launcher<'t, describe>,
    order: &[Order],
    out: &'t mut [Description],
) {
    let grid = order[0].grid();
    match way {
        route::CHILD => child.launch(grid, (out,)),
        route::CONTINUATION => child.launch_after(grid, (out,), |_, _| ()),
        route::STEP => in_order(|s| {
            let out = s.hold(out);
            s.then(child, over(1), (&mut out[..0],));
            s.then(child, grid, (&mut out[..],));
        }),
        _ => child.launch_tail(grid, (out,)),
    }
}

/// Fills scratch with a pattern of the lane's own, and sums it once the other waves have done so.
fn through_scratch<const WORDS: usize>(sums: Each<u32>) {
    let seed = sums.index() as u32;
    let mut words = [0; WORDS];
    for (index, word) in (0..).zip(black_box(&mut words)) {
        *word = seed * 1000 + index;
    }
    sleep(Pause::Short);
    *sums.mine().unwrap() = black_box(&words).iter().sum();
}

#[kernel]
pub fn little_scratch(sums: Each<u32>) {
    through_scratch::<4>(sums);
}

#[kernel]
pub fn much_scratch(sums: Each<u32>) {
    through_scratch::<1024>(sums);
}

#[kernel(single)]
pub fn grow_scratch<'t>(
    first: Launcher<'t, little_scratch>,
    second: Launcher<'t, much_scratch>,
    sums: &'t mut [u32],
) {
    let (little, much) = sums.split_at_mut(sums.len() / 2);
    first.launch(over(little.len()), (little,));
    second.launch(over(much.len()), (much,));
}

/// Notes its GPU in the first element, and leaves the rest to a child on the next GPU of the table.
#[kernel(single)]
pub fn go_round<'t>(table: Launchers<'t, go_round>, hop: usize, route: &'t mut [u32]) {
    if let [here, rest @ ..] = route {
        *here = pick(table, hop).gpu() as u32;
        pick(table, hop + 1).launch((), (table, hop + 1, rest));
    }
}

/// The first lane fills the ring with up to `fillers` ticks. Then each lane stamps its element with
/// a launch of its own, which it first tries if `try_first`.
#[kernel]
pub fn crowd<'t>(
    hold: Launcher<'t, gate>,
    filler: Launcher<'t, tick>,
    child: Launcher<'t, stamp>,
    fillers: u32,
    try_first: u32,
    counts: &'t [AtomicU32],
    data: Each<'t, u32>,
) {
    let index = ids::workitem_id().x;
    if index == 0 {
        fill(hold, filler, fillers, counts);
    }
    barrier();
    let mut args = data.mine().map(|mine| (index, slice::from_mut(mine)));
    if try_first != 0 {
        args = args.and_then(|args| child.try_launch(over(1), args).err());
    }
    if let Some(args) = args {
        child.launch(over(1), args);
    }
    barrier();
    open(counts);
}

/// Reads its arguments from memory again after it has been held.
#[kernel(single)]
pub fn read_arguments_late(mark: u32, counts: &[AtomicU32], seen: &mut [u32]) {
    let arguments = raw::dispatch_packet().kernarg_address.0 as *const u32;
    counts[count::WAITING].store(mark, Relaxed);
    while counts[count::OPEN].load(Acquire) == 0 {
        sleep(Pause::Long);
    }
    // SAFETY: a kernel's arguments last until it ends, and `mark` is the first.
    seen[0] = unsafe { arguments.read_volatile() };
}

#[kernel(single)]
pub fn lap_a_held_child<'t>(
    held: Launcher<'t, read_arguments_late>,
    other: Launcher<'t, stamp>,
    counts: &'t [AtomicU32],
    data: &'t mut [u32],
) {
    let (seen, rest) = data.split_at_mut(1);
    held.launch((), (0xfeed, counts, seen));
    while counts[count::WAITING].load(Relaxed) == 0 {
        sleep(Pause::Long);
    }
    for element in rest.chunks_mut(1) {
        other.launch(over(1), (1, element));
        sleep(Pause::Short);
    }
    open(counts);
}

#[kernel(single)]
pub fn launch_gate<'t>(child: Launcher<'t, gate>, counts: &'t [AtomicU32]) {
    child.launch((), (counts,));
}

/// Prints what the host makes of `level`, and goes on to the level below on the next GPU.
#[kernel(single)]
pub fn call_and_print<'t>(table: Launchers<'t, call_and_print>, level: usize) {
    println!("level {level}: {}", echo(level as u64));
    if let Some(below) = level.checked_sub(1) {
        pick(table, below).launch((), (table, below));
    }
}

#[kernel(single)]
pub fn list_table(table: Launchers<stamp>, out: &mut [u32]) {
    let past_the_end = table.get(table.len()).is_some();
    let facts = [table.len(), table.is_empty().into(), past_the_end.into()];
    let gpus = table.iter().map(|launcher| launcher.gpu());
    for (out, word) in out.iter_mut().zip(facts.into_iter().chain(gpus)) {
        *out = word as u32;
    }
}

/// Each work-item that is given an element adds its own index and the element's to it.
#[kernel]
pub fn claim_per_group(groups: PerGroup<[u32; 4]>) {
    let (index, len) = (groups.index() as u32, groups.len() as u32);
    if let Some(group) = groups.mine() {
        let local = ids::workitem_id();
        *group = [group[0] + 1, index, len, local.x + local.y + local.z];
    }
}

#[kernel(single)]
pub fn launch_per_group<'t>(
    child: Launcher<'t, claim_per_group>,
    order: &[Order],
    groups: &'t mut [[u32; 4]],
) {
    child.launch(order[0].grid(), (groups,));
}
