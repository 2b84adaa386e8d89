//! Kernels that copy out structs and arrays which they take by value.

use aqlrt_device::prelude::*;
use bytemuck::{Pod, Zeroable, bytes_of};

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Three {
    pub a: u32,
    pub b: f32,
    pub c: i32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Packed(pub u8, pub u64, pub u16);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Align16(pub [u32; 8]);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(256))]
pub struct Align256(pub [u64; 32]);

#[kernel(single)]
pub fn mixed(a: u8, b: ByValue<Three>, c: [u16; 3], d: u32, e: u128, f: i128, out: &mut [u128]) {
    let [c0, c1, c2] = c.map(u128::from);
    let (b0, b1, b2) = (b.a.into(), b.b.to_bits().into(), b.c as u128);
    out.copy_from_slice(&[a.into(), b0, b1, b2, c0, c1, c2, d.into(), e, f as u128]);
}

#[kernel(single)]
pub fn forward_mixed<'t>(
    child: Launcher<'t, mixed>,
    b: ByValue<Three>,
    e: u128,
    out: &'t mut [u128],
) {
    let (first, rest) = out.split_at_mut(10);
    let (second, third) = rest.split_at_mut(10);
    child.launch((), (1, b, [2, 3, 4], 5, e, -6, first));
    child.launch_tail(
        (),
        (1u8, ByValue(*b), [2u16, 3, 4], 5u32, e, -6i128, second),
    );
    in_order(|steps| steps.then(child, (), (1u8, b, [2u16, 3, 4], 5u32, e, -6i128, third)));
}

/// The last of these fills the arguments to their limit.
#[kernel(single, for T in [(), u8, Packed, u128, Align16, Align256, [u32; 167]])]
pub fn between<T>(before: u32, value: ByValue<T>, after: u8, out: &mut [u8]) {
    let is_aligned = core::hint::black_box(&raw const value).is_aligned();
    let (ends, middle) = out.split_at_mut(3);
    ends.copy_from_slice(&[before as u8, after, is_aligned.into()]);
    middle.copy_from_slice(bytes_of(&*value));
}

#[kernel(single, for T in [(), u8, Packed, u128, Align16, Align256, [u32; 167]])]
pub fn forward<'t, T>(child: Launcher<'t, between<T>>, value: ByValue<T>, out: &'t mut [u8]) {
    child.launch((), (7, value, 9, out));
}

#[kernel]
pub fn look_up(table: [u32; 128], wide: ByValue<Align16>, keys: Each<u32>) {
    if let Some(key) = keys.mine() {
        *key = table[*key as usize % 128].wrapping_add(wide.0.0[*key as usize % 8]);
    }
}

#[kernel]
pub fn change_own_copy(ByValue(mut counts): ByValue<[u32; 4]>, keys: Each<u32>) {
    if let Some(key) = keys.mine() {
        counts[*key as usize % 4] *= 2;
        *key = counts.iter().sum();
    }
}
