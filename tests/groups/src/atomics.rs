//! Kernels that use scoped atomics.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use aqlrt_device::atomic::{self, Atomic, Integer, Number, Scope};
use aqlrt_device::ids;
use aqlrt_device::prelude::*;

#[inline(always)]
fn arithmetic<T: Number>(cells: &[Atomic<T>], value: T, scope: Scope) {
    cells[0].fetch_add(value, Relaxed, scope);
    cells[1].fetch_sub(value, AcqRel, scope);
    cells[2].fetch_min(value, Acquire, scope);
    cells[3].fetch_max(value, Release, scope);
}

#[inline(always)]
fn bitwise<T: Integer>(cells: &[Atomic<T>], value: T, scope: Scope) {
    arithmetic(cells, value, scope);
    cells[4].fetch_and(value, Relaxed, scope);
    cells[5].fetch_or(value, Relaxed, scope);
    cells[6].fetch_xor(value, Relaxed, scope);
}

macro_rules! kernels {
    ($($name:ident: $number:ty, $apply:ident;)*) => {$(
        /// Applies each operation to a cell of its own, with one value for each work-item.
        #[kernel]
        pub fn $name(scope: u32, values: &[$number], cells: &[Atomic<$number>]) {
            let value = values[ids::global_id().x as usize];
            match scope {
                0 => $apply(cells, value, Scope::Workgroup),
                1 => $apply(cells, value, Scope::Gpu),
                _ => $apply(cells, value, Scope::System),
            }
        }
    )*};
}

kernels! {
    update_u32: u32, bitwise;
    update_i32: i32, bitwise;
    update_u64: u64, bitwise;
    update_i64: i64, bitwise;
    update_f32: f32, arithmetic;
    update_f64: f64, arithmetic;
}

/// Notes what a run of operations returns.
#[kernel(single)]
pub fn old_values(cell: &mut [f64], seen: &mut [[f64; 6]]) {
    let cell: &Atomic<f64> = &atomic::view(cell)[0];
    cell.store(1.5, Release, Scope::Gpu);
    atomic::fence(AcqRel, Scope::Gpu);
    let exchange = |current| cell.compare_exchange(current, 8.0, AcqRel, Scope::Gpu);
    seen[0] = [
        cell.fetch_add(1.0, Relaxed, Scope::Gpu),
        cell.fetch_min(f64::NAN, Relaxed, Scope::Gpu),
        cell.swap(4.0, Relaxed, Scope::Gpu),
        exchange(5.0).err().unwrap_or(-1.0),
        exchange(4.0).unwrap_or(-1.0),
        cell.load(Acquire, Scope::Gpu),
    ];
}

#[kernel(single)]
pub fn view_the_stack(seen: &mut [u32]) {
    let mut own = [0u32; 2];
    let cells: &[Atomic<u32>] = atomic::view(&mut own);
    seen[0] = cells[seen.len() % 2].fetch_add(1, Relaxed, Scope::Gpu);
}

/// Clears the cells, and has two children update them at once.
#[cfg(not(target_arch = "nvptx64"))]
#[kernel(single)]
pub fn share_out<'t>(child: Launcher<'t, update_f32>, values: &'t [f32], cells: &'t mut [f32]) {
    cells.fill(0.0);
    let cells = atomic::view(cells);
    for half in values.chunks(values.len() / 2) {
        child.launch(Grid::linear(half.len(), 64), (1, half, cells));
    }
}
