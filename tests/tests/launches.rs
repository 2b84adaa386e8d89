//! Any lanes launch any grids, and a child starts exactly as the host would have started it.

use std::sync::{Arc, Mutex};

use aqlrt::{ErrorKind, Grid, Runtime};
use aqlrt_tests::calls::echo;
use aqlrt_tests::ids::{Place, locate};
use aqlrt_tests::launches::*;
use bytemuck::{Zeroable, bytes_of};

use crate::support::{assert_fails, at_both_wave_sizes, run, slots_are_prompt};
use crate::tree_support::{Rig, TABLES, numbers, over_seeds};

fn order(items: [u64; 3], workgroup: [u32; 3], lds: u32) -> Order {
    Order {
        items,
        workgroup,
        lds,
        ..Order::zeroed()
    }
}

#[test]
fn any_set_of_lanes_launches_its_own_grids_on_either_gpu() {
    const LANES: usize = 100;
    let shapes = [
        order([1, 1, 1], [1, 1, 1], 0),
        order([31, 1, 1], [8, 1, 1], 0),
        order([5, 6, 1], [2, 4, 1], 0),
        order([3, 2, 5], [2, 2, 3], 0),
        order([1, 1, 9], [1, 1, 64], 0),
        order([0, 1, 1], [32, 1, 1], 0),
        order([4, 4, 0], [2, 2, 2], 0),
    ];
    let blank = Places::zeroed();
    over_seeds(|builder, seed| {
        let rig = Rig::new(builder);
        let from_the_host = shapes.map(|shape| {
            let mut places = rig.shared::<Place>(&blank);
            rig.run::<locate>(shape.grid(), (&mut places,)).unwrap();
            places.read().unwrap()
        });
        let choose = |number: u32| {
            let (shape, gpu, call) = (
                number as usize % shapes.len(),
                number / 7 % 2,
                number / 14 % 3,
            );
            (
                shape,
                Order {
                    gpu,
                    call,
                    ..shapes[shape]
                },
            )
        };
        let (chosen, orders): (Vec<_>, Vec<_>) = numbers(seed).take(LANES).map(choose).unzip();
        let mut places = rig.shared(&[blank; LANES]);
        let args = (&rig.table(&[0, 1]), &rig.shared(&orders), &mut places);
        let report = rig
            .run::<launch_own_grids>(Grid::linear(LANES, 64), args)
            .unwrap();

        let mut launched = 0;
        for (lane, seen) in places.read().unwrap().iter().enumerate() {
            let order = orders[lane];
            if order.call == Order::SIT_OUT || order.items.contains(&0) {
                assert_eq!(*seen, blank, "{order:?}");
            } else {
                assert_eq!(seen[..], from_the_host[chosen[lane]], "{order:?}");
                launched += 1;
            }
        }
        assert_eq!(report.launches(), launched);
    });
}

#[test]
fn a_childs_packet_hidden_arguments_and_stack_are_those_of_a_host_launch() {
    let orders = [
        order([70, 1, 1], [64, 1, 1], 0),
        order([5, 3, 1], [4, 2, 1], 100),
        order([13, 6, 2], [4, 3, 5], 64 << 10),
    ];
    at_both_wave_sizes(|builder| {
        let rig = Rig::new(builder);
        for (gpu, order) in [0, 1]
            .into_iter()
            .flat_map(|gpu| orders.map(|it| (gpu, it)))
        {
            let blank = [Description::zeroed(); 15];
            let (mut out, queue) = (
                rig.shared(&blank),
                rig.rt.gpu(gpu).unwrap().queue().unwrap(),
            );
            run(queue.launch::<describe>(order.grid(), (&mut out,))).unwrap();
            let host = out.read().unwrap()[0].launch;
            assert!(host.packet.private_segment_size >= 4096, "no dynamic stack");

            for way in route::ALL {
                out.write(&blank).unwrap();
                let args = (way, rig.on(gpu), &rig.shared(&[order]), &mut out);
                rig.run::<launch_by>((), args).unwrap();
                for (index, seen) in (1..).zip(out.read().unwrap()) {
                    assert_eq!(
                        (seen.lds, seen.recursed),
                        (order.lds, recurse(RECURSION, index))
                    );
                    let (mut packet, mut implicit) = (seen.launch.packet, seen.launch.implicit);
                    packet.header = host.packet.header;
                    packet.kernarg_address = host.packet.kernarg_address;
                    packet.completion_signal = host.packet.completion_signal;
                    assert_eq!(packet, host.packet, "route {way}");
                    if implicit.queue_ptr == seen.launch.queue
                        && host.implicit.queue_ptr == host.queue
                    {
                        implicit.queue_ptr = host.queue;
                    }
                    assert_eq!(bytes_of(&implicit), bytes_of(&host.implicit), "route {way}");
                }
            }
        }
    });
}

#[test]
fn an_impossible_child_is_refused_on_every_route() {
    let rig = Rig::plain();
    let mut out = rig.shared(&[Description::zeroed()]);
    for (order, cause) in [
        (order([1, 1, 1], [1, 0, 1], 0), "at least 1"),
        (order([1, 1, 1], [32, 32, 2], 0), "at most 1024"),
        (order([1, 1, 1], [1 << 16, 1 << 16, 1], 0), "at most 1024"),
        (order([1, 1, 1], [(1 << 16) + 1, 1, 1], 0), "at most 1024"),
        (order([(1 << 32) + 1, 1, 1], [64, 1, 1], 0), "grid"),
        (order([u32::MAX.into(); 3], [64, 1, 1], 0), "grid"),
        (order([1, 1, 1], [1, 1, 1], (64 << 10) + 1), "LDS"),
        (order([1, 1, 1], [1, 1, 1], u32::MAX), "LDS"),
    ] {
        for way in route::ALL {
            eprintln!("{order:?} by route {way}");
            let args = (way, rig.on(1), &rig.shared(&[order]), &mut out);
            let parts = ["`launch_by`", "`describe`", cause];
            assert_fails(
                rig.run::<launch_by>((), args),
                ErrorKind::InvalidInput,
                &parts,
            );
            assert_eq!(out.read().unwrap()[0].recursed, 0);
        }
    }
}

#[test]
fn a_rings_scratch_grows_for_a_larger_child() {
    at_both_wave_sizes(|builder| {
        let rig = Rig::new(builder);
        let mut sums = rig.shared(&[0u32; 200]);
        rig.run::<grow_scratch>((), (rig.on(0), rig.on(0), &mut sums))
            .unwrap();
        let expected = |words: u32| {
            (0..100).map(move |lane| (0..words).map(|it| lane * 1000 + it).sum::<u32>())
        };
        assert_eq!(
            sums.read().unwrap(),
            Vec::from_iter(expected(4).chain(expected(1024)))
        );
    });
}

#[test]
fn a_deep_chain_goes_round_any_cycle_of_gpus_and_never_spills() {
    const DEPTH: usize = 1500;
    let rig = Rig::new(Runtime::builder().frames(4));
    for gpus in TABLES.into_iter().chain([&[0, 0, 1][..]]) {
        let mut route = rig.shared(&[9u32; DEPTH]);
        let report = rig
            .run::<go_round>((), (&rig.table(gpus), 0, &mut route))
            .unwrap();
        let expected = gpus.iter().cycle().take(DEPTH).map(|gpu| *gpu as u32);
        assert_eq!(route.read().unwrap(), Vec::from_iter(expected));
        assert_eq!(report.launches(), DEPTH as u64, "{gpus:?}");
        assert!(report.spilled() == 0 || !slots_are_prompt(), "{gpus:?}");
    }
}

#[test]
fn children_print_and_call_the_host() {
    let printed = Arc::new(Mutex::new(String::new()));
    let sink = Arc::clone(&printed);
    let rig =
        Rig::new(Runtime::builder().output(move |_, text| sink.lock().unwrap().push_str(text)));
    rig.rt.serve::<echo>(|value| value * 10);
    rig.run::<call_and_print>((), (&rig.table(&[0, 1]), 70))
        .unwrap();
    let printed = printed.lock().unwrap();
    let mut lines = Vec::from_iter(printed.lines());
    let mut expected =
        Vec::from_iter((0..=70).map(|level| format!("level {level}: {}", level * 10)));
    // Each GPU's lines keep their order, but each GPU has a thread of its own.
    lines.sort();
    expected.sort();
    assert_eq!(lines, expected);
}

#[test]
fn a_table_knows_its_length_and_its_gpus() {
    let rig = Rig::plain();
    for gpus in [&[][..], &[1], &[1, 0, 0, 1], &[1; 300]] {
        let mut out = rig.shared(&vec![9u32; gpus.len() + 4]);
        let report = rig
            .run::<list_table>((), (&rig.table(gpus)[..], &mut out))
            .unwrap();
        let expected = [&[gpus.len(), gpus.is_empty().into(), 0], gpus, &[9]].concat();
        assert_eq!(
            out.read().unwrap(),
            Vec::from_iter(expected.iter().map(|it| *it as u32))
        );
        assert_eq!((report.launches(), report.spilled()), (0, 0));
    }
}

#[test]
fn a_table_from_another_runtime_is_refused() {
    let (rig, other) = (Rig::plain(), Rig::plain());
    let args = (&[rig.on(0), other.on(0)], &mut rig.shared(&[0u32]));
    assert_fails(
        rig.run::<list_table>((), args),
        ErrorKind::InvalidInput,
        &["launcher"],
    );
}

#[test]
fn each_workgroups_first_work_item_alone_gets_its_element() {
    at_both_wave_sizes(|builder| {
        let rig = Rig::new(builder);
        for (order, groups) in [
            (order([300, 1, 1], [128, 1, 1], 0), 3),
            (order([5, 5, 3], [2, 4, 2], 0), 12),
        ] {
            for (len, from_a_kernel) in
                [(groups - 1, false), (groups + 1, false), (groups + 1, true)]
            {
                let mut out = rig.shared(&vec![[0u32; 4]; len as usize]);
                let ended = match from_a_kernel {
                    true => rig
                        .run::<launch_per_group>((), (rig.on(1), &rig.shared(&[order]), &mut out)),
                    false => rig.run::<claim_per_group>(order.grid(), (&mut out,)),
                };
                ended.unwrap();
                let expected =
                    (0..len).map(|it| if it < groups { [1, it, len, 0] } else { [0; 4] });
                assert_eq!(out.read().unwrap(), Vec::from_iter(expected));
            }
        }
    });
}
