//! What the work-items of one workgroup do together.
//!
//! All of them must reach each of these calls but [`size`] and [`index`]: one with nothing to add
//! passes a value that changes nothing, and does not return early. Otherwise results are unspecified.
//! Reductions, scans and broadcasts take two barriers, and LDS for 32 values.

use bytemuck::Pod;

use crate::atomic::Number;
use crate::lds::{self, Cell};
use crate::{arch, ids, wave, words};

/// The most work-items in a workgroup, and the most waves.
const MOST_ITEMS: usize = 1024;
const MOST_WAVES: usize = 32;

/// Waits for the whole workgroup. Afterwards each work-item sees what the others wrote before.
///
/// Every work-item that has not returned must reach the same call. Otherwise the barrier may let
/// some through early, or never open.
#[inline(always)]
pub fn barrier() {
    arch::workgroup_barrier();
}

/// The number of work-items in this workgroup, which may be a partial one.
#[inline(always)]
pub fn size() -> u32 {
    let size = ids::workgroup_size();
    size.x.wrapping_mul(size.y).wrapping_mul(size.z)
}

/// This work-item's place in its workgroup, along x, then y, then z. It is below [`size`].
#[inline(always)]
pub fn index() -> u32 {
    flatten(ids::workitem_id().into(), ids::workgroup_size())
}

#[inline(always)]
fn flatten([x, y, z]: [u32; 3], size: ids::Dim3) -> u32 {
    let row = z.wrapping_mul(size.y).wrapping_add(y);
    row.wrapping_mul(size.x).wrapping_add(x)
}

/// How many work-items pass `true`.
#[inline(always)]
pub fn count(vote: bool) -> u32 {
    let lanes = wave::lanes();
    let votes = lanes.ballot(vote).count_ones();
    across_waves(lanes, votes, u32::wrapping_add).1
}

/// The `value` of the first work-item.
#[inline(always)]
pub fn broadcast<T: Pod>(value: T) -> T {
    let shared = Shared::<T, MOST_WAVES>::new();
    shared.publish(index() == 0, 0, value);
    shared.get(0)
}

/// The `value` of the work-item whose [`index`] is `from`, which each may choose for itself; its own
/// if there is none. This takes 4 KiB of LDS, and two barriers for each four bytes.
#[inline(always)]
pub fn shuffle<T: Pod>(value: T, from: u32) -> T {
    let (shared, own) = (Shared::<u32, MOST_ITEMS>::new(), index());
    let from = if from < size() { from } else { own };
    words::map(value, |_, word| {
        shared.publish(true, own, word);
        shared.get(from)
    })
}

/// All values, in the order of [`index`], joined by `combine`, which is associative.
#[inline(always)]
pub fn reduce<T: Pod>(value: T, combine: impl Fn(T, T) -> T) -> T {
    let lanes = wave::lanes();
    across_waves(lanes, lanes.scan(value, &combine), &combine).1
}

/// The sum of all values. Integers wrap.
#[inline(always)]
pub fn sum<T: Number>(value: T) -> T {
    reduce(value, T::plus)
}

/// As [`reduce`], over this work-item and those before it.
#[inline(always)]
pub fn scan<T: Pod>(value: T, combine: impl Fn(T, T) -> T) -> T {
    let lanes = wave::lanes();
    let in_wave = lanes.scan(value, &combine);
    let (earlier, _) = across_waves(lanes, in_wave, &combine);
    earlier.map_or(in_wave, |earlier| combine(earlier, in_wave))
}

/// As [`reduce`], over the work-items before this one; `None` in the first.
#[inline(always)]
pub fn exclusive_scan<T: Pod>(value: T, combine: impl Fn(T, T) -> T) -> Option<T> {
    let lanes = wave::lanes();
    let in_wave = lanes.scan(value, &combine);
    let below = lanes.previous(in_wave);
    match (across_waves(lanes, in_wave, &combine).0, below) {
        (Some(earlier), Some(below)) => Some(combine(earlier, below)),
        (earlier, below) => earlier.or(below),
    }
}

/// Joins the `value` of each wave's last lane: over the waves before this one, and over all.
#[inline(always)]
fn across_waves<T: Pod>(
    lanes: wave::Lanes,
    value: T,
    combine: impl Fn(T, T) -> T,
) -> (Option<T>, T) {
    let shared = Shared::<T, MOST_WAVES>::new();
    let own = flatten(ids::workitem_id().into(), layout()) / wave::size();
    shared.publish(lanes.mask() >> wave::lane() == 1, own, value);
    let (mut earlier, mut total, mut wave) = (None, shared.get(0), 0);
    while let Some(next) = wave_after(wave) {
        if next == own {
            earlier = Some(total);
        }
        (total, wave) = (combine(total, shared.get(next)), next);
    }
    (earlier, total)
}

/// The box that is cut into waves. CUDA launches a whole block for a partial workgroup.
#[inline(always)]
fn layout() -> ids::Dim3 {
    if cfg!(target_arch = "nvptx64") {
        ids::full_workgroup_size()
    } else {
        ids::workgroup_size()
    }
}

/// The next wave that holds any work-items.
#[inline(always)]
fn wave_after(wave: u32) -> Option<u32> {
    let (layout, size) = (layout(), ids::workgroup_size());
    let mut first = wave.wrapping_add(1).wrapping_mul(wave::size());
    if (layout.x, layout.y) != (size.x, size.y) {
        let (width, height) = (layout.x.max(1), layout.y.max(1));
        let (x, y, z) = (
            first % width,
            first / width % height,
            first / width / height,
        );
        let next_row = y.wrapping_add((x >= size.x).into());
        if next_row >= size.y {
            first = flatten([0, 0, z.wrapping_add(1)], layout);
        } else if next_row != y {
            first = flatten([0, next_row, z], layout);
        }
    }
    (first < flatten([0, 0, size.z], layout)).then_some(first / wave::size())
}

/// LDS for `N` values, which all collectives of that size use in turn.
struct Shared<T, const N: usize>(*const Slot<T>);

#[repr(C, align(4))]
struct Slot<T>(T);

impl<T: Pod, const N: usize> Shared<T, N> {
    #[inline(always)]
    fn new() -> Self {
        Self(lds::for_collectives::<[Slot<T>; N]>().cast())
    }

    /// Stores `value` if this work-item `is_writer`, once all have read what was there.
    #[inline(always)]
    fn publish(&self, is_writer: bool, slot: u32, value: T) {
        barrier();
        if is_writer {
            words::map(value, |index, word| {
                self.word(slot, index).set(word);
                word
            });
        }
        barrier();
    }

    #[inline(always)]
    fn get(&self, slot: u32) -> T {
        words::map(T::zeroed(), |index, _| self.word(slot, index).get())
    }

    /// `index` is that of a word of a `T`.
    #[inline(always)]
    fn word(&self, slot: u32, index: usize) -> &Cell<u32> {
        // SAFETY: there are `N` slots of whole, aligned words, which are touched only as cells.
        unsafe { &*self.0.add(slot as usize % N).cast::<Cell<u32>>().add(index) }
    }
}
