//! Structs, arrays and 128-bit integers arrive intact, whatever their alignment.

use std::array;

use aqlrt::Grid;
use aqlrt_device::ByValue;
use aqlrt_tests_params::values::*;
use bytemuck::{Pod, bytes_of, bytes_of_mut};

use crate::support::{run, runtime};

const THREE: Three = Three {
    a: 0xdead_beef,
    b: -1.5,
    c: -7,
};
const WIDE: u128 = 0x0123_4567_89ab_cdef_fedc_ba98_7654_3210;

fn mixed_values() -> [u128; 10] {
    let (a, b, c) = (THREE.a.into(), THREE.b.to_bits().into(), THREE.c as u128);
    [1, a, b, c, 2, 3, 4, 5, WIDE, -6i128 as u128]
}

/// A value whose bytes repeat only after 251, and what `between` makes of it.
fn patterned<T: Pod>() -> (T, Vec<u8>) {
    let mut value = T::zeroed();
    for (byte, next) in bytes_of_mut(&mut value).iter_mut().zip((1..=251).cycle()) {
        *byte = next;
    }
    (value, [&[7, 9, 1], bytes_of(&value)].concat())
}

macro_rules! for_each_type {
    ($type:ident => $check:block) => {
        for_each_type!($type => $check, (), u8, Packed, u128, Align16, Align256, [u32; 167]);
    };
    ($type:ident => $check:block, $($each:ty),*) => {$({
        type $type = $each;
        eprintln!("with {}", stringify!($each));
        $check
    })*};
}

#[test]
fn mixed_arguments_arrive() {
    let gpu = runtime().gpu(0).unwrap();
    let mut out = gpu.buffer(&[0; 10]).unwrap();
    let args = (1, THREE, [2, 3, 4], 5, WIDE, -6, &mut out);
    run(gpu.queue().unwrap().launch::<mixed>((), args)).unwrap();
    assert_eq!(out.read().unwrap(), mixed_values());
}

#[test]
fn a_value_of_any_size_and_alignment_arrives_between_its_neighbours() {
    let gpu = runtime().gpu(0).unwrap();
    let queue = gpu.queue().unwrap();
    for_each_type!(T => {
        let (value, expected) = patterned::<T>();
        let mut out = gpu.zeroed(expected.len()).unwrap();
        run(queue.launch::<between<T>>((), (7, value, 9, &mut out))).unwrap();
        assert_eq!(out.read().unwrap(), expected);
    });
}

#[test]
fn each_work_item_indexes_a_table_and_has_its_own_copy() {
    let gpu = runtime().gpu(0).unwrap();
    let (queue, keys) = (
        gpu.queue().unwrap(),
        array::from_fn::<_, 200, _>(|i| i as u32),
    );
    let table = array::from_fn(|i| 1000 * i as u32);
    let wide = Align16(array::from_fn(|i| i as u32));

    let mut out = gpu.buffer(&keys).unwrap();
    run(queue.launch::<look_up>(Grid::of(200), (table, wide, &mut out))).unwrap();
    assert_eq!(out.read().unwrap(), keys.map(|i| i % 128 * 1000 + i % 8));

    let mut out = gpu.buffer(&keys).unwrap();
    let args = (ByValue([1, 2, 4, 8]), &mut out);
    run(queue.launch::<change_own_copy>(Grid::of(200), args)).unwrap();
    assert_eq!(out.read().unwrap(), keys.map(|i| 15 + (1 << (i % 4))));
}

#[test]
fn indexing_a_table_and_handing_on_a_small_value_take_no_scratch() {
    let resources = include_str!(concat!(env!("OUT_DIR"), "/resources.txt"));
    for kernel in ["look_up ", "forward_Packed ", "forward_Align16 "] {
        let lines = Vec::from_iter(resources.lines().filter(|it| it.starts_with(kernel)));
        let has_none = |line: &&str| line.contains(" 0 bytes of scratch,");
        assert!(
            !lines.is_empty() && lines.iter().all(has_none),
            "{lines:#?}"
        );
    }
}

mod from_kernels {
    use super::*;

    #[test]
    fn mixed_arguments_reach_a_child_a_tail_and_a_step() {
        let gpu = runtime().gpu(0).unwrap();
        let mut out = gpu.buffer(&[0; 30]).unwrap();
        let args = (gpu.launcher().unwrap(), THREE, WIDE, &mut out);
        run(gpu.queue().unwrap().launch::<forward_mixed>((), args)).unwrap();
        assert_eq!(out.read().unwrap(), mixed_values().repeat(3));
    }

    #[test]
    fn a_value_of_any_size_and_alignment_reaches_a_child() {
        let gpu = runtime().gpu(0).unwrap();
        let queue = gpu.queue().unwrap();
        for_each_type!(T => {
            let (value, expected) = patterned::<T>();
            let mut out = gpu.zeroed(expected.len()).unwrap();
            let args = (gpu.launcher().unwrap(), value, &mut out);
            run(queue.launch::<forward<T>>((), args)).unwrap();
            assert_eq!(out.read().unwrap(), expected);
        });
    }
}
