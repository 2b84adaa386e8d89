//! Ways to get two live views of one range, or a stack address to a child, that the borrow checker
//! must stop.

use core::sync::atomic::AtomicU32;

use aqlrt_device::Join;
use aqlrt_device::prelude::*;

const ONE: Grid = Grid::linear(1, 1);

#[kernel]
pub fn child(_data: Each<u32>) {}

#[kernel]
pub fn reader(_data: &[u32]) {}

#[kernel]
pub fn pair(_from: &[u32], _to: Each<u32>) {}

#[kernel]
pub fn counter(_data: &[AtomicU32]) {}

#[kernel(single)]
pub fn parent<'t>(_to: Launcher<'t, child>, _data: &'t mut [u32]) {}

#[kernel(single)]
pub fn dealer<'t>(_to: Launchers<'t, child>, _data: &'t mut [u32]) {}

type To<'t> = Launcher<'t, child>;
type Data<'t> = &'t mut [u32];

pub fn touch_after_a_try<'t>(to: To<'t>, data: Data<'t>) {
    let _ = to.try_launch(ONE, (data,));
    data[0] = 1; //~ because it is borrowed
}

pub fn shorten_a_launcher<'short, 't: 'short>(to: To<'t>) -> To<'short> {
    to //~ lifetime may not live long enough
}

pub fn shorten_a_table<'short, 't: 'short>(to: Launchers<'t, child>) -> Launchers<'short, child> {
    to //~ lifetime may not live long enough
}

pub fn shorten_a_join<'short, 'j: 'short, 't: 'j>(join: Join<'j, 't>) -> Join<'short, 't> {
    join //~ lifetime may not live long enough
}

pub fn lengthen_a_join<'long: 't, 'j, 't: 'j>(join: Join<'j, 't>) -> Join<'j, 'long> {
    join //~ lifetime may not live long enough
}

pub fn lengthen_a_remote<'long: 't, 't>(data: Remote<'t, u32>) -> Remote<'long, u32> {
    data //~ lifetime may not live long enough
}

pub fn stack_through_a_table(table: Launchers<child>) {
    let mut local = [0; 4];
    table.get(0).unwrap().launch(ONE, (&mut local,)); //~ does not live long enough
    let mut local = [0; 4];
    table.iter().next().unwrap().launch(ONE, (&mut local,)); //~ does not live long enough
}

// Continuations

pub fn escape_a_join<'t>(to: To<'t>, data: Data<'t>) {
    let mut kept = None;
    to.launch_after(ONE, (data,), |join, _| kept = Some(join)); //~ escapes outside of closure
}

pub fn keep_a_joined_launcher<'t>(to: To<'t>, data: Data<'t>) {
    let mut kept = None;
    to.launch_after(ONE, (data,), |join, _| kept = Some(join.on(to))); //~ escapes outside of closure
}

pub fn keep_a_lent_slice<'t>(to: To<'t>, data: Data<'t>) {
    let mut kept = None;
    to.launch_after(ONE, (data,), |_, (data,)| kept = Some(data)); //~ escapes outside of closure
}

pub fn lend_to_an_unjoined_launcher<'t>(to: To<'t>, data: Data<'t>) {
    to.launch_after(ONE, (data,), |_, (data,)| to.launch(ONE, (data,))); //~ escapes outside of closure
}

pub fn lend_to_an_unjoined_tail<'t>(to: To<'t>, data: Data<'t>) {
    to.launch_after(ONE, (data,), |_, (data,)| to.launch_tail(ONE, (data,))); //~ escapes outside of closure
}

pub fn lend_with_an_unjoined_launcher<'t>(via: Launcher<'t, parent>, to: To<'t>, data: Data<'t>) {
    to.launch_after(ONE, (data,), |join, (data,)| {
        join.on(via).launch_remote((), (to, data)); //~ escapes outside of closure
    });
}

pub fn lend_with_an_unjoined_table<'t>(
    via: Launcher<'t, dealer>,
    table: Launchers<'t, child>,
    data: Data<'t>,
) {
    table.get(0).unwrap().launch_after(ONE, (data,), |join, (data,)| {
        join.on(via).launch_remote((), (table, data)); //~ escapes outside of closure
    });
}

pub fn lend_to_the_outer_join<'t>(to: To<'t>, data: Data<'t>) {
    to.launch_after(ONE, (data,), |outer, (data,)| {
        outer.on(to).launch_after(ONE, (data,), |_, (data,)| {
            outer.on(to).launch(ONE, (data,)); //~ escapes outside of closure
        });
    });
}

pub fn touch_the_original_while_lending<'t>(to: To<'t>, data: Data<'t>) {
    to.launch_after(ONE, (data,), |_, _| data[0] = 1); //~ requires unique access
}

pub fn lend_one_range_twice<'t>(to: To<'t>, data: Data<'t>) {
    to.launch_after(ONE, (data,), |join, (data,)| {
        join.on(to).launch(ONE, (&mut data[..],));
        join.on(to).launch(ONE, (&mut data[..],)); //~ more than once
    });
}

pub fn stack_inside_a_join<'t>(to: To<'t>, data: Data<'t>) {
    to.launch_after(ONE, (data,), |join, _| {
        let mut local = [0; 4];
        join.on(to).launch(ONE, (&mut local,)); //~ does not live long enough
    });
}

pub fn stack_around_a_join<'t>(to: To<'t>, from: Launcher<'t, reader>, data: Data<'t>) {
    let local = [0; 4];
    let local = &local; //~ does not live long enough
    to.launch_after(ONE, (data,), |join, _| join.on(from).launch(ONE, (local,)));
}

pub fn stack_to_a_continuation(to: To) {
    let mut local = [0; 4];
    to.launch_after(ONE, (&mut local,), |_, _| ()); //~ does not live long enough
}

// Sequences

pub fn hold_the_stack(to: To) {
    in_order(|s| {
        let mut local = [0u32; 4];
        s.then(to, ONE, (s.hold(&mut local[..]),)); //~ does not live long enough
    });
}

pub fn hold_the_stack_around(to: To) {
    let mut local = [0u32; 4];
    let local = &mut local[..]; //~ does not live long enough
    in_order(|s| s.then(to, ONE, (s.hold(local),)));
}

pub fn stack_to_a_step(from: Launcher<reader>, atomics: Launcher<counter>) {
    let local = [0u32; 4];
    let local = &local[..]; //~ does not live long enough
    in_order(|s| s.then(from, ONE, (local,)));
    let local = [AtomicU32::new(0)];
    let local = &local[..]; //~ does not live long enough
    in_order(|s| s.then(atomics, ONE, (local,)));
}

pub fn touch_after_holding<'t>(to: To<'t>, data: Data<'t>) {
    let lent = &mut data[..];
    in_order(|s| s.then(to, ONE, (s.hold(lent),)));
    data[0] = 1; //~ because it is borrowed
}

pub fn one_unheld_range_to_two_steps<'t>(to: To<'t>, data: Data<'t>) {
    in_order(move |s| {
        let data = data;
        s.then(to, ONE, (&mut data[..],));
        s.then(to, ONE, (&mut data[..],)); //~ more than once
    });
}

pub fn one_held_range_both_ways<'t>(to: Launcher<'t, pair>, data: Data<'t>) {
    in_order(|s| {
        let data = s.hold(data);
        s.then(to, ONE, (&data[..], &mut data[..])); //~ also borrowed as immutable
    });
}

pub fn keep_a_held_slice<'t>(to: To<'t>, data: Data<'t>) {
    let mut kept = None;
    in_order(|s| kept = Some(s.hold(data))); //~ escapes outside of closure
    in_order(|s| s.then(to, ONE, (kept.unwrap(),)));
}

pub fn held_to_an_inner_sequence<'t>(to: To<'t>, data: Data<'t>) {
    in_order(|outer| {
        let data = outer.hold(data);
        outer.then(to, ONE, (&mut data[..],));
        in_order(|inner| inner.then(to, ONE, (&mut data[..],))); //~ escapes outside of closure
    });
}

pub fn held_to_an_outer_sequence<'t>(to: To<'t>, data: Data<'t>) {
    in_order(|outer| {
        in_order(|inner| {
            let data = inner.hold(data);
            inner.then(to, ONE, (&mut data[..],));
            outer.then(to, ONE, (&mut data[..],)); //~ escapes outside of closure
        });
    });
}

pub fn lend_to_an_unjoined_step<'t>(to: To<'t>, data: Data<'t>) {
    to.launch_after(ONE, (data,), |_, (data,)| {
        in_order(|s| s.then(to, ONE, (s.hold(data),))); //~ escapes outside of closure
    });
}

// Tails

pub fn stack_to_a_tail(to: To) {
    let mut local = [0u32; 4];
    to.launch_tail(ONE, (&mut local[..],)); //~ does not live long enough
}

pub fn touch_after_a_tail<'t>(to: To<'t>, data: Data<'t>) {
    to.launch_tail(ONE, (&mut data[..],));
    data[0] = 1; //~ because it is borrowed
}

pub fn whole_both_ways<'t>(to: Launcher<'t, pair>, mut data: Each<'t, u32>) {
    to.launch_tail(ONE, (&data, &mut data)); //~ also borrowed as immutable
}

pub fn whole_and_element<'t>(to: Launcher<'t, pair>, mut data: Each<'t, u32>) {
    let mine = core::slice::from_mut(data.mine().unwrap());
    to.launch_tail(ONE, (mine, &mut data)); //~ of moved value
}

pub fn per_group_twice(data: PerGroup<u32>) {
    let _ = (data.mine(), data.mine()); //~ of moved value
}

// Remotes

pub fn one_remote_to_two_children<'t>(to: To<'t>, data: Remote<'t, u32>) {
    to.launch_remote(ONE, (data,));
    to.launch_remote(ONE, (data,)); //~ of moved value
}

pub fn a_remote_and_its_half<'t>(to: To<'t>, data: Remote<'t, u32>) {
    let (left, _) = data.split_at(1);
    to.launch_remote(ONE, (left,));
    to.launch_remote(ONE, (data,)); //~ of moved value
}

pub fn stack_beside_a_remote<'t>(to: Launcher<'t, pair>, data: Remote<'t, u32>) {
    let local = [0u32; 4];
    to.launch_remote(ONE, (&local[..], data)); //~ does not live long enough
}

pub fn one_buffer_as_two_remotes(queue: &aqlrt::Queue, mut data: aqlrt::Buffer<u32>) {
    let _ = queue.launch::<two_remotes>((), (&mut data, &mut data)); //~ more than once
}

#[kernel(single)]
pub fn two_remotes(_first: Remote<u32>, _second: Remote<u32>) {}
