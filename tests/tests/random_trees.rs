//! Random trees of every kind of launch give what a walk on the CPU gives, side by side too.

use aqlrt::{Buffer, ErrorKind, Kernel, Launch, Launcher};
use aqlrt_tests::children::stamped;
use aqlrt_tests::random_trees::*;

use crate::support::{PATIENCE, assert_fails};
use crate::tree_failures::assert_pools_are_free;
use crate::tree_support::{Rig, TABLES, numbers, over_seeds};

const LEVELS: u32 = 5;
const LEN: usize = 48;
const NOBODY: Node = Node::MAX;

/// A tree, run in order on the CPU.
#[derive(Default)]
struct Walk {
    nodes: Vec<Node>,
    grids: usize,
}

impl Walk {
    fn of(root: Node) -> (Self, [u32; LEN]) {
        let (mut walk, mut data) = (Self::default(), [0; LEN]);
        walk.visit(root, &mut data);
        (walk, data)
    }

    fn visit(&mut self, node: Node, data: &mut [u32]) {
        self.nodes.push(node);
        data.iter_mut().for_each(|x| *x = stamped(*x, node));
        let (left, right, whole) = (0..data.len() / 2, data.len() / 2..data.len(), 0..data.len());
        let ranges = match Move::of(node) {
            Move::Stop => vec![],
            Move::Fork | Move::Tail => vec![left, right],
            Move::Join => vec![left, right, whole],
            Move::Sequence => vec![left, whole, right],
            Move::Spread => {
                self.grids += 1;
                for (lane, element) in data.chunks_mut(1).enumerate() {
                    self.visit(leaf(node, lane), element);
                }
                vec![whole]
            }
        };
        for (nth, range) in (0..).zip(ranges) {
            self.visit(below(node, nth), &mut data[range]);
        }
    }
}

struct Tree {
    root: Node,
    launch: Launch,
    data: Buffer<u32>,
}

impl Tree {
    /// The low bits of `number` choose the root's GPU and the rings.
    fn start(rig: &Rig, number: u32, doom: bool) -> Self {
        fn table<K: Kernel>(rig: &Rig, choice: u32) -> Vec<Launcher<K>> {
            let mut table = rig.table(TABLES[choice as usize % 3]);
            if choice >= 12 {
                table.push(rig.on(choice as usize % 2).with_own_ring().unwrap());
            }
            table
        }
        let root = number & !0xff | LEVELS;
        let nodes = Walk::of(root).0.nodes;
        let doomed = if doom {
            nodes[number as usize % nodes.len()]
        } else {
            NOBODY
        };
        let mut data = rig.shared(&[0; LEN]);
        let queue = rig
            .rt
            .gpu(number as usize >> 4 & 1)
            .unwrap()
            .queue()
            .unwrap();
        let args = (
            &table(rig, number % 16),
            &table(rig, number % 3),
            doomed,
            root,
            &mut data,
        );
        let launch = queue.launch::<grow>((), args).unwrap();
        Self { root, launch, data }
    }

    fn assert_right(self) {
        let (report, (walk, data)) = (
            self.launch.wait_timeout(PATIENCE).unwrap(),
            Walk::of(self.root),
        );
        assert_eq!(self.data.read().unwrap(), data, "root {:#x}", self.root);
        assert_eq!(
            report.launches(),
            (walk.nodes.len() - 1 + walk.grids) as u64
        );
    }
}

#[test]
fn trees_side_by_side_keep_their_own_results_counts_and_failures() {
    const POOL: u32 = 400;
    over_seeds(|builder, seed| {
        let rig = Rig::new(builder.frames(POOL).backlog(POOL));
        let mut numbers = numbers(seed);
        let [first, doomed, cancelled, last] = [false, true, false, false]
            .map(|doom| Tree::start(&rig, numbers.next().unwrap(), doom));
        assert_fails(
            doomed.launch.wait_timeout(PATIENCE),
            ErrorKind::Panic,
            &["`grow`", "doomed"],
        );
        cancelled.launch.cancel();
        match cancelled.launch.wait_timeout(PATIENCE) {
            Ok(_) => cancelled.assert_right(),
            Err(error) => assert_eq!(error.kind(), ErrorKind::Cancelled, "{error}"),
        }
        first.assert_right();
        last.assert_right();
        let data = doomed.data;
        crate::support::within_deadline(move || data.read()).unwrap();
        if seed % 8 == 0 {
            assert_pools_are_free(&rig, POOL, POOL);
        }
    });
}

#[test]
fn trees_that_run_out_of_frames_or_backlog_anywhere_give_all_back() {
    over_seeds(|builder, seed| {
        let (frames, backlog) = (4 + seed % 13, 1 + seed % 7);
        let rig = Rig::new(builder.frames(frames).backlog(backlog));
        let trees = Vec::from_iter(numbers(seed).take(3).map(|it| Tree::start(&rig, it, false)));
        for tree in trees {
            match tree.launch.wait_timeout(PATIENCE) {
                Ok(_) => tree.assert_right(),
                failed => drop(assert_fails(failed, ErrorKind::Exhausted, &["Builder::"])),
            }
        }
        assert_pools_are_free(&rig, frames, backlog);
    });
}
