use aqlrt_device::prelude::*;
use aqlrt_device::zone;

#[host_fn]
pub fn slow(x: u32) -> u32;

#[host_fn]
pub fn quick(x: u32) -> u32;

#[kernel]
pub fn bump(data: Each<u32>) {
    let _whole = zone!("whole");
    if let Some(x) = data.mine() {
        let _part = zone!("a \"b\" \\ \n\t\0 区域 🦀");
        *x += 1;
    }
}

#[kernel]
pub fn ask(data: Each<u32>) {
    if let Some(x) = data.mine() {
        *x = quick(slow(*x));
    }
}

#[kernel(single)]
pub fn chatter(calls: u32) {
    println!("{}", (0..calls).fold(0, |x, _| quick(x)));
}

#[kernel(single)]
pub fn parent<'t>(child: Launcher<'t, bump>, data: &'t mut [u32]) {
    let _zone = zone!("parent");
    child.launch(Grid::linear(data.len(), 64), (data,));
}

#[kernel(single)]
pub fn give_up() {
    panic!("a \"quoted\" reason");
}

/// # Safety
/// The store does no harm.
#[kernel(single)]
pub unsafe fn stray(address: u64) {
    // SAFETY: the caller's promise.
    unsafe { (address as *mut u32).write_volatile(1) };
}
