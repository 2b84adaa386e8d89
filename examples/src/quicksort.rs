//! Quicksort: a kernel splits its slice in two, and gives each part to a child.

use core::cmp::Ordering::{Equal, Greater, Less};

use aqlrt_device::prelude::*;

use crate::call_storm::scramble;

/// A slice no longer than this is not worth two more launches.
const SHORT: usize = 16;

/// Sorts `data`.
#[kernel(single)]
pub fn sort<'t>(child: Launcher<'t, sort>, data: &'t mut [u32]) {
    if data.len() <= SHORT {
        insertion_sort(data);
    } else {
        for part in partition(data) {
            if part.len() > 1 {
                child.launch((), (child, part));
            }
        }
    }
}

/// Gives the elements below a pivot and those above it. All that equal it end up between the two,
/// so repeated keys cost nothing.
fn partition(data: &mut [u32]) -> [&mut [u32]; 2] {
    // From a scattered place, or sorted input would take quadratic time.
    let pivot = data[scramble(data.len() as u64) as usize % data.len()];
    let (mut below, mut next, mut above) = (0, 0, data.len());
    while next < above {
        match data[next].cmp(&pivot) {
            Less => {
                data.swap(below, next);
                below += 1;
                next += 1;
            }
            Equal => next += 1,
            Greater => {
                above -= 1;
                data.swap(next, above);
            }
        }
    }
    let (rest, larger) = data.split_at_mut(above);
    [&mut rest[..below], larger]
}

fn insertion_sort(data: &mut [u32]) {
    for mut at in 1..data.len() {
        while at > 0 && data[at - 1] > data[at] {
            data.swap(at - 1, at);
            at -= 1;
        }
    }
}
