//! A launcher with a ring of its own holds up no other.

use std::collections::HashSet;

use aqlrt::Launcher;
use aqlrt::raw::QueueHandle;
use aqlrt_tests::children::{count, open};
use aqlrt_tests::launches::{Description, Order, describe, launch_by, launch_gate, route};
use bytemuck::Zeroable;

use crate::continuations::nest_to;
use crate::full_rings::{UNTIL_FULL, crowd_in};
use crate::support::{PATIENCE, run};
use crate::tree_support::{Rig, wait_until_at_least};

#[test]
fn a_child_that_never_ends_holds_up_no_other_tree() {
    let rig = Rig::plain();
    for gpu in [0, 1] {
        let (counts, queue) = (rig.counts(), rig.rt.gpu(0).unwrap().queue().unwrap());
        let child = rig.on(gpu).with_own_ring().unwrap();
        let held = queue.launch::<launch_gate>((), (child, &counts)).unwrap();
        wait_until_at_least(&counts[count::WAITING], 1);
        crowd_in(&rig, gpu, UNTIL_FULL, 200, false).unwrap();
        nest_to(&rig, [gpu, gpu], 40).unwrap();
        open(&counts);
        assert_eq!(held.wait_timeout(PATIENCE).unwrap().launches(), 1);
    }
}

fn ring_of(rig: &Rig, child: &Launcher<describe>, way: u32) -> QueueHandle {
    let order = Order {
        items: [1; 3],
        workgroup: [1; 3],
        ..Order::zeroed()
    };
    let mut out = rig.shared(&[Description::zeroed()]);
    rig.run::<launch_by>((), (way, child, &rig.shared(&[order]), &mut out))
        .unwrap();
    out.read().unwrap()[0].launch.queue
}

#[test]
fn clones_share_a_ring_that_every_route_leads_to() {
    let rig = Rig::plain();
    let [first, second] = [(); 2].map(|()| rig.on(1).with_own_ring().unwrap());
    let rings = [&rig.on(1), &first, &second].map(|it| ring_of(&rig, it, route::CHILD));
    assert_eq!(HashSet::from(rings.map(|it| it.0)).len(), 3);
    for way in route::ALL {
        assert_eq!(ring_of(&rig, &first.clone(), way), rings[1]);
    }
}

#[test]
fn a_dropped_launchers_ring_is_used_again() {
    let rig = Rig::plain();
    let ring = |_| ring_of(&rig, &rig.on(0).with_own_ring().unwrap(), route::CHILD).0;
    let rings = HashSet::<u64>::from_iter((0..100).map(ring));
    assert!(rings.len() <= 3, "{} rings", rings.len());
}

#[test]
fn a_ring_is_not_used_again_while_a_tree_runs_in_it() {
    let rig = Rig::plain();
    let (counts, queue) = (rig.counts(), rig.rt.gpu(0).unwrap().queue().unwrap());
    let held = queue.launch::<launch_gate>((), (rig.on(0).with_own_ring().unwrap(), &counts));
    wait_until_at_least(&counts[count::WAITING], 1);
    // A continuation in the gate's ring would wait for it.
    ring_of(&rig, &rig.on(0).with_own_ring().unwrap(), route::STEP);
    ring_of(
        &rig,
        &rig.on(0).with_own_ring().unwrap(),
        route::CONTINUATION,
    );
    open(&counts);
    run(held).unwrap();
}
