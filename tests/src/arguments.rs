//! Kernels that copy out their arguments.

use aqlrt_device::prelude::*;

#[kernel(single)]
pub fn scalars(a: u8, b: f64, c: i16, d: u32, e: i8, f: f32, g: i64, h: u16, out: &mut [u64]) {
    let words = [
        a.into(),
        b.to_bits(),
        c as u64,
        d.into(),
        e as u64,
        f.to_bits().into(),
        g as u64,
        h.into(),
    ];
    out.copy_from_slice(&words);
}

#[kernel(single)]
pub fn forward_scalars<'t>(child: Launcher<'t, scalars>, out: &'t mut [u64]) {
    child.launch((), (255, 0.1, -2, 70_000, -3, 1.5, i64::MIN, 65_535, out));
}

/// Its arguments take all the room that there is.
#[kernel(single)]
pub fn add_last(table: [u32; 172], sum: &mut [u32]) {
    sum[0] += table[171];
}

#[cfg(target_os = "linux")]
type Element = u8;
#[cfg(not(target_os = "linux"))]
type Element = u64;

#[kernel]
pub fn wider_on_the_gpu(_data: Each<Element>) {}

/// Elements may have the names of parameter types, and get no lifetime for that.
pub mod namesakes {
    use aqlrt_device::prelude::*;

    type Remote<T> = [T; 2];
    type PerGroup<T> = [T; 3];

    #[kernel]
    pub fn takes_namesakes(_read: &[Remote<u32>], _written: Each<PerGroup<u32>>) {}
}
