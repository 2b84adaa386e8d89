//! Kernels that use dynamic LDS, and kernels that give it to their children.

use aqlrt_device::prelude::*;
use aqlrt_device::{barrier, ids, raw};

/// The compiler finds dynamic LDS in another way outside a kernel's own function.
#[inline(never)]
fn word_from_afar(word: usize) -> *mut u32 {
    raw::dynamic_lds().cast::<u32>().wrapping_add(word)
}

/// Each workgroup fills its LDS with words of its own. Each work-item then notes the size, and the
/// sum of the words that its neighbour wrote.
#[kernel]
pub fn through_lds(seen: Each<[u32; 2]>) {
    let (lds, group) = (raw::dynamic_lds(), ids::workgroup_id().x);
    let (mine, step) = (
        ids::workitem_id().x as usize,
        ids::workgroup_size().x as usize,
    );
    let share = |item: usize| (item..lds.len() / 4).step_by(step);
    for word in share(mine) {
        // SAFETY: it is in bounds and aligned, and no other work-item writes it.
        unsafe { lds.cast::<u32>().add(word).write(group << 16 | word as u32) };
    }
    barrier();
    // SAFETY: the barrier came after every write.
    let words = share((mine + 1) % step).map(|word| unsafe { word_from_afar(word).read() });
    let sum = words.fold(0, u32::wrapping_add);
    if let Some(seen) = seen.mine() {
        *seen = [lds.len() as u32, sum];
    }
}

/// It never touches its LDS, so the compiler declares no hidden argument for the size.
#[kernel]
pub fn lds_size(seen: Each<usize>) {
    if let Some(seen) = seen.mine() {
        *seen = raw::dynamic_lds().len();
    }
}

/// Each lane launches a child with its own amount of LDS.
#[kernel]
pub fn give_lds<'t>(
    child: Launcher<'t, through_lds>,
    bytes: &[u64],
    rows: Each<'t, [[u32; 2]; 70]>,
) {
    let index = rows.index();
    if let Some(row) = rows.mine() {
        child.launch(Grid::linear(70, 48).with_lds(bytes[index] as usize), (row,));
    }
}

#[cfg(not(target_arch = "nvptx64"))]
pub mod hidden {
    use aqlrt_device::prelude::*;
    use aqlrt_device::raw;

    use crate::raw::OwnLaunch;

    pub const GRID: Grid = Grid::new([13, 6, 2], [4, 3, 5]).with_lds(1234);

    /// Notes its launch, and needs scratch for an array.
    #[kernel]
    pub fn note_launch(index: usize, launch: Each<OwnLaunch>) {
        let mut table = [0u32; 300];
        table[index] = 1;
        core::hint::black_box(&mut table);
        if let Some(launch) = launch.mine() {
            (launch.packet, launch.implicit) = (raw::dispatch_packet(), raw::implicit_args());
        }
    }

    #[kernel(single)]
    pub fn launch_noter<'t>(child: Launcher<'t, note_launch>, launch: &'t mut [OwnLaunch]) {
        child.launch(GRID, (0, launch));
    }
}
