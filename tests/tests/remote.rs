//! A kernel hands out another GPU's private memory, and only kernels of that GPU get to touch it.

use aqlrt::{Buffer, ErrorKind};
use aqlrt_tests::launches::route;
use aqlrt_tests::remote::*;

use crate::support::assert_fails;
use crate::tree_support::{Rig, after_stamps, numbers};

fn private(rig: &Rig, gpu: usize, contents: &[u32]) -> Buffer<u32> {
    rig.rt.gpu(gpu).unwrap().buffer(contents).unwrap()
}

#[test]
fn a_remote_is_passed_on_split_and_handed_to_its_owner() {
    let rig = Rig::plain();
    for (dealer, owner, hops, middle) in [(0, 1, 0, 33), (0, 1, 3, 0), (1, 1, 1, 70), (1, 0, 2, 1)]
    {
        let mut data = private(&rig, owner, &[0; 70]);
        rig.run::<deal>((), (rig.on(dealer), rig.on(owner), hops, middle, &mut data))
            .unwrap();
        let expected = (0..70).map(|index| if index < middle { 1 } else { 2 });
        assert_eq!(data.read().unwrap(), Vec::from_iter(expected));
    }
}

#[test]
fn a_split_past_the_end_panics() {
    let rig = Rig::plain();
    let args = (rig.on(0), rig.on(1), 0, 5, &mut private(&rig, 1, &[0; 4]));
    assert_fails(rig.run::<deal>((), args), ErrorKind::Panic, &["`deal`"]);
}

#[test]
fn every_route_takes_a_remote_to_its_owner_and_to_no_other_gpu() {
    let rig = Rig::plain();
    for (way, marks) in [
        (route::CHILD, 1..=1),
        (route::STEP, 1..=2),
        (route::TAIL, 1..=1),
    ] {
        for owner in [0, 1] {
            let mut data = private(&rig, owner, &[7; 40]);
            rig.run::<stamp_remote_by>((), (way, rig.on(owner), rig.on(owner), &mut data))
                .unwrap();
            assert_eq!(data.read().unwrap(), [after_stamps(7, marks.clone()); 40]);

            let args = (way, rig.on(owner), rig.on(1 - owner), &mut data);
            let cause = format!("only GPU {owner} can reach");
            let parts = ["`stamp_remote_by`", "`stamp`", &cause];
            assert_fails(
                rig.run::<stamp_remote_by>((), args),
                ErrorKind::InvalidInput,
                &parts,
            );
        }
    }
}

#[test]
fn a_continuation_lends_a_remote() {
    let rig = Rig::plain();
    let mut data = private(&rig, 1, &[7; 40]);
    rig.run::<lend_remote>((), (rig.on(0), rig.on(1), &mut data))
        .unwrap();
    assert_eq!(data.read().unwrap(), [after_stamps(7, [1, 2]); 40]);
}

#[test]
fn a_kernel_that_gets_the_memory_gets_no_launcher_for_another_gpu() {
    let rig = Rig::plain();
    let mut data = private(&rig, 1, &[7; 4]);
    let refused = rig.run::<nest_remotely>((), (rig.on(1), rig.on(0), &mut data));
    assert_fails(refused, ErrorKind::InvalidInput, &["`nest`", "Remote"]);
    rig.run::<nest_remotely>((), (rig.on(1), rig.on(1), &mut data))
        .unwrap();
    assert_eq!(data.read().unwrap(), [after_stamps(7, [1, 2]); 4]);
}

#[test]
fn nor_a_table_with_one_nor_two_gpus_memory() {
    let rig = Rig::plain();
    let mut keys = Vec::from_iter(numbers(1).take(20));
    let mut data = private(&rig, 1, &keys);
    let mut sort = |merges: &[usize], spare| {
        let mut spare = private(&rig, spare, &[0; 20]);
        rig.run::<sort_remotely>(
            (),
            (&rig.table(&[1]), &rig.table(merges), &mut data, &mut spare),
        )
    };
    for (merges, spare, cause) in [(&[1, 1, 0][..], 1, "Remote"), (&[1], 0, "only GPU 0")] {
        assert_fails(
            sort(merges, spare),
            ErrorKind::InvalidInput,
            &["`merge_sort`", cause],
        );
    }
    sort(&[1, 1], 1).unwrap();
    keys.sort();
    assert_eq!(data.read().unwrap(), keys);
}
