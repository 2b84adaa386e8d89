//! What cannot stand for a parameter in a launch from a kernel.

use core::sync::atomic::AtomicU32;

use aqlrt_device::prelude::*;

const ONE: Grid = Grid::linear(1, 1);

#[kernel]
pub fn child(_data: Each<u32>) {}

#[kernel]
pub fn reader(_data: &[u32]) {}

#[kernel]
pub fn counter(_data: &[AtomicU32]) {}

#[kernel]
pub fn grouped(_data: PerGroup<u32>) {}

#[kernel(single)]
pub fn dealer(_data: Remote<u32>) {}

#[kernel(single)]
pub fn parent(_to: Launcher<child>) {}

#[kernel(single)]
pub unsafe fn risky() {}

#[kernel]
pub fn remote_in_every_lane(_data: Remote<u32>) {} //~ every work-item of a grid would hold

#[kernel(single)]
pub fn per_group_without_a_grid(_data: PerGroup<u32>) {} //~ `#[kernel(single)]` cannot take

type To<'t> = Launcher<'t, child>;

pub fn the_whole_slice_before_the_grid_ends<'t>(
    to: To<'t>,
    from: Launcher<'t, reader>,
    mut each: Each<'t, u32>,
    mut groups: PerGroup<'t, u32>,
) {
    to.launch_remote(ONE, (&mut each,)); //~ cannot be handed on
    from.launch_remote(ONE, (&each,)); //~ cannot be handed on
    to.launch_remote(ONE, (&mut groups,)); //~ cannot be handed on
    to.launch_remote(ONE, (each,)); //~ cannot be handed on
    in_order(|s| s.then(to, ONE, (&mut each,))); //~ cannot be handed on
    in_order(|s| s.then(from, ONE, (&groups,))); //~ cannot be handed on
    in_order(|s| drop(s.hold(each))); //~ From<
}

pub fn forward_a_per_group<'t>(to: Launcher<'t, grouped>, data: PerGroup<'t, u32>) {
    to.launch(ONE, (data,)); //~ mismatched types
}

pub fn write_through_a_shared_view<'t>(
    to: To<'t>,
    atomics: Launcher<'t, counter>,
    deal: Launcher<'t, dealer>,
    each: Each<'t, u32>,
    shared: &'t [u32],
    data: &'t mut [u32],
) {
    to.launch_tail(ONE, (&each,)); //~ cannot be handed on
    atomics.launch_tail(ONE, (&each,)); //~ cannot be handed on
    to.launch_tail(ONE, (shared,)); //~ cannot be handed on
    atomics.launch_remote(ONE, (shared,)); //~ cannot be handed on
    deal.launch_remote((), (shared,)); //~ cannot be handed on
    in_order(|s| {
        let held = s.hold(data);
        s.then(to, ONE, (&held[..],)); //~ cannot be handed on
        s.then(atomics, ONE, (&held[..],)); //~ cannot be handed on
        s.then(deal, (), (&held[..],)); //~ cannot be handed on
        s.hold(shared); //~ From<
    });
}

pub fn a_held_slice_outside_its_sequence<'t>(to: To<'t>, data: &'t mut [u32]) {
    in_order(|s| {
        let held = s.hold(data);
        to.launch(ONE, (&mut held[..],)); //~ mismatched types
        to.launch_remote(ONE, (&mut held[..],)); //~ cannot be handed on
        to.launch_tail(ONE, (&mut held[..],)); //~ cannot be handed on
        s.hold(&mut held[..]); //~ From<
        let _: u32 = held[0]; //~ mismatched types
    });
}

pub fn swap_held_slices<'t>(u: &'t mut [u32], v: &'t mut [u32]) {
    in_order(|s| core::mem::swap(s.hold(u), s.hold(v))); //~ cannot be known at compilation time
}

pub fn remotes<'t>(to: To<'t>, from: Launcher<'t, reader>, mut data: Remote<'t, u32>) {
    let _ = data[0]; //~ cannot index
    let _ = Clone::clone(&data); //~ Clone` is not satisfied
    from.launch_remote(ONE, (&data,)); //~ cannot be handed on
    to.launch_remote(ONE, (&mut data,)); //~ cannot be handed on
    to.launch_tail(ONE, (&mut data,)); //~ cannot be handed on
    to.launch(ONE, (data,)); //~ mismatched types
}

pub fn the_wrong_type<'t>(
    to: To<'t>,
    via: Launcher<'t, parent>,
    bytes: Remote<'t, u8>,
    mut floats: Each<'t, f32>,
) {
    to.launch_remote(ONE, (bytes,)); //~ cannot be handed on
    to.launch_tail(ONE, (&mut floats,)); //~ cannot be handed on
    to.launch_tail(ONE, ()); //~ do not match the kernel
    via.launch_tail((), (via,)); //~ cannot be handed on
}

pub fn an_unsafe_kernel_by_any_route(to: Launcher<risky>) {
    let _ = to.try_launch((), ()); //~ mismatched types
    to.launch_after((), (), |_, _| ()); //~ mismatched types
    to.launch_tail((), ()); //~ mismatched types
    in_order(|s| s.then(to, (), ())); //~ mismatched types
}

pub fn send(to: To, table: Launchers<child>) {
    fn elsewhere(_: impl Send) {}
    elsewhere(to); //~ cannot be sent
    elsewhere(table); //~ cannot be sent
}

pub fn from_the_host(queue: &aqlrt::Queue, data: aqlrt::Buffer<u32>) {
    let _ = queue.launch::<dealer>((), (&data,)); //~ cannot be given
    let _ = queue.launch::<grouped>(ONE, (&data,)); //~ cannot be given
}
