//! Turns a function of one lane into a loop over a row, once for each kind of host.

use std::slice;

use super::inlined::Drivers;
use crate::alu::value::{Outcome, Signature, Type, Value};
use crate::wave::{ROW_LANES, Row};

/// The host instructions that an instruction is decoded for. Only [`Simd::best`] turns AVX2 on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Simd {
    avx2: bool,
    /// Lets tests run every step on the general driver.
    pub(super) has_quick_drivers: bool,
}

impl Simd {
    pub(crate) const PORTABLE: Self = Self {
        avx2: false,
        has_quick_drivers: true,
    };

    #[cfg(test)]
    pub(in crate::alu) const GENERAL: Self = Self {
        avx2: false,
        has_quick_drivers: false,
    };

    #[cfg(target_arch = "x86_64")]
    pub(crate) fn best() -> Self {
        Self {
            avx2: is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
            has_quick_drivers: true,
        }
    }

    #[cfg(not(target_arch = "x86_64"))]
    pub(crate) fn best() -> Self {
        Self::PORTABLE
    }

    /// Whether to use AVX2 and FMA, which the host then has.
    #[inline(always)]
    pub(crate) fn has_avx2(self) -> bool {
        self.avx2
    }

    /// The one of two builds of a function that this host can run.
    pub(super) fn choose<T>(self, [portable, avx2]: [T; 2]) -> T {
        if self.avx2 { avx2 } else { portable }
    }
}

/// The builds of an inlined function, for [`Simd::choose`]. They ask of their caller what it does.
macro_rules! builds {
    ($function:ident $(::<$($choice:tt),*>)? ($($arg:ident: $ty:ty),*) -> $result:ty) => {{
        #[allow(unsafe_op_in_unsafe_fn)]
        unsafe fn portable($($arg: $ty),*) -> $result {
            $function $(::<$($choice),*>)? ($($arg),*)
        }
        #[allow(unsafe_op_in_unsafe_fn)]
        #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
        unsafe fn avx2($($arg: $ty),*) -> $result {
            $function $(::<$($choice),*>)? ($($arg),*)
        }
        [portable as unsafe fn($($ty),*) -> $result, avx2]
    }};
}
pub(super) use builds;

/// Each lane's bit of a mask. Looking it up vectorises on hosts that have no shift by lane.
pub(super) const LANE_BITS: [u32; ROW_LANES] = {
    let mut bits = [1; ROW_LANES];
    let mut lane = 1;
    while lane < ROW_LANES {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

/// What a row's lanes know besides their operands. It fits in one host register.
#[derive(Clone, Copy)]
#[repr(align(8))]
pub(super) struct Context {
    /// The incoming lane mask: carries or conditions.
    pub(super) flags: u32,
    /// 0 for lanes 0 to 31, 1 for the rest.
    pub(super) bank: u8,
    /// Bits of the encoding that pick one of a family of operations.
    pub(super) variant: u8,
    pub(super) ieee: bool,
}

/// One lane's view of a row's operands. As a parameter it gives a lane function its context.
#[derive(Clone, Copy)]
pub(super) struct Lane {
    /// The sources that no parameter has taken yet.
    sources: [u64; 3],
    index: usize,
    flag: bool,
    pub(super) context: Context,
}

impl Lane {
    #[inline(always)]
    pub(super) fn new(sources: [u64; 3], index: usize, flag: bool, context: Context) -> Self {
        Self {
            sources,
            index,
            flag,
            context,
        }
    }

    /// The bits below this lane's in the low (0) or high (1) word of a lane mask.
    #[inline(always)]
    pub(super) fn lower_lanes(self, word: u8) -> u32 {
        let whole = if self.context.bank > word {
            u32::MAX
        } else {
            0
        };
        if self.context.bank == word {
            LANE_BITS[self.index] - 1
        } else {
            whole
        }
    }

    #[inline(always)]
    pub(super) fn ieee(self) -> bool {
        self.context.ieee
    }
}

/// A parameter of a lane function.
pub(super) trait Parameter {
    const SOURCE: Type;
    fn take(lane: &mut Lane) -> Self;
}

impl<T: Value> Parameter for T {
    const SOURCE: Type = T::TYPE;
    #[inline(always)]
    fn take(lane: &mut Lane) -> Self {
        let [first, second, third] = lane.sources;
        lane.sources = [second, third, 0];
        T::from_raw(first)
    }
}

impl Parameter for bool {
    const SOURCE: Type = Type::Flag;
    #[inline(always)]
    fn take(lane: &mut Lane) -> Self {
        lane.flag
    }
}

impl Parameter for Lane {
    const SOURCE: Type = Type::None;
    #[inline(always)]
    fn take(lane: &mut Self) -> Self {
        *lane
    }
}

/// What an operation does in one lane. [`kernel!`] implements it.
pub(super) trait LaneFn {
    type Result: Outcome;
    const SIGNATURE: Signature;
    fn apply(lane: Lane) -> Self::Result;
}

/// Computes all lanes of a row from three sources, and returns their flags.
///
/// The caller must point each source and the destination at as many rows as the signature says,
/// with the sources initialised, on a host that has the instructions the function was built for.
/// The destination may overlap the sources.
pub(super) type RowFn = unsafe fn(*const Row, *const Row, *const Row, *mut Row, Context) -> u32;

/// An operation's loop, in the builds that [`Simd::choose`] picks from.
#[derive(Clone, Copy)]
pub(super) struct Kernel {
    pub(super) signature: Signature,
    pub(super) builds: [RowFn; 2],
    pub(super) inlined: Option<Drivers>,
}

impl Kernel {
    /// As [`hot`](Self::hot), with drivers of its own too. Those are slow to compile, so only the
    /// commonest operations have them.
    pub(super) const fn top<F: LaneFn>() -> Self {
        Self {
            inlined: Drivers::of::<F>(),
            ..Self::hot::<F>()
        }
    }

    /// A loop of its own for the compiler to vectorise.
    pub(super) const fn hot<F: LaneFn>() -> Self {
        Self {
            signature: F::SIGNATURE,
            builds: [portable::<F>, avx2::<F>],
            inlined: None,
        }
    }

    /// A call for each lane from a shared loop, which is far cheaper to compile.
    pub(super) const fn cold<F: LaneFn>() -> Self {
        Self {
            signature: F::SIGNATURE,
            builds: [shared::<F>; 2],
            inlined: None,
        }
    }
}

/// # Safety
/// As for [`RowFn`].
#[inline(always)]
unsafe fn for_each_lane(
    [a, b, c]: [*const Row; 3],
    dest: *mut Row,
    context: Context,
    [in_a, in_b, in_c, in_dest]: [usize; 4],
    apply: impl Fn(Lane) -> (u64, bool),
) -> u32 {
    // SAFETY: the caller vouches for these rows, and the slices are dead before `dest` is written.
    let sources = unsafe {
        [
            slice::from_raw_parts(a, in_a),
            slice::from_raw_parts(b, in_b),
            slice::from_raw_parts(c, in_c),
        ]
    };
    let (mut low, mut high, mut flags) = (Row([0; ROW_LANES]), Row([0; ROW_LANES]), 0);
    let mut index = 0;
    while index < ROW_LANES {
        let [a, b, c] = sources;
        let values = [lane_of(a, index), lane_of(b, index), lane_of(c, index)];
        let flag = context.flags & LANE_BITS[index] != 0;
        let (value, flag) = apply(Lane::new(values, index, flag, context));
        low.0[index] = value as u32;
        high.0[index] = (value >> 32) as u32;
        flags |= LANE_BITS[index] & u32::from(flag).wrapping_neg();
        index += 1;
    }
    // SAFETY: the caller vouches for `in_dest` rows.
    unsafe {
        if in_dest > 0 {
            dest.write(low);
        }
        if in_dest > 1 {
            dest.add(1).write(high);
        }
    }
    flags
}

/// One lane of a source.
#[inline(always)]
fn lane_of(rows: &[Row], index: usize) -> u64 {
    match rows {
        [] => 0,
        [low, high] => u64::from(low.0[index]) | u64::from(high.0[index]) << 32,
        [low, ..] => low.0[index].into(),
    }
}

/// How many rows each source and the destination have.
pub(super) const fn row_counts(signature: Signature) -> [usize; 4] {
    let [a, b, c, _] = signature.sources;
    [
        a.registers(),
        b.registers(),
        c.registers(),
        signature.result.registers(),
    ]
}

macro_rules! row_fns {
    ($($(#[$attribute:meta])* $name:ident => $each:ident;)*) => {$(
        /// # Safety
        /// As for [`RowFn`].
        $(#[$attribute])*
        unsafe fn $name<F: LaneFn>(
            a: *const Row,
            b: *const Row,
            c: *const Row,
            dest: *mut Row,
            context: Context,
        ) -> u32 {
            let counts = const { row_counts(F::SIGNATURE) };
            // SAFETY: the caller's promise is passed on.
            unsafe {
                // A function item would be called through a shim, which may not be inlined.
                $each([a, b, c], dest, context, counts, #[inline(always)] |it| apply::<F>(it))
            }
        }
    )*};
}

row_fns! {
    portable => for_each_lane;
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
    avx2 => for_each_lane;
    shared => shared_loop;
}

#[inline(always)]
fn apply<F: LaneFn>(lane: Lane) -> (u64, bool) {
    F::apply(lane).split()
}

/// # Safety
/// As for [`RowFn`].
#[inline(never)]
unsafe fn shared_loop(
    sources: [*const Row; 3],
    dest: *mut Row,
    context: Context,
    counts: [usize; 4],
    apply: fn(Lane) -> (u64, bool),
) -> u32 {
    // SAFETY: the caller's promise is passed on.
    unsafe { for_each_lane(sources, dest, context, counts, apply) }
}

/// Makes a `top`, `hot` or `cold` [`Kernel`] from a lane function. Its parameters are the sources in
/// order, then optionally a `bool` for the lane's incoming flag, then optionally a [`Lane`].
macro_rules! kernel {
    ($heat:ident ($($arg:ident: $ty:ty),*) -> $result:ty = $body:expr) => {{
        use $crate::alu::value::Signature;
        use $crate::alu::vector::kernel::{Kernel, Lane, LaneFn, Parameter};
        struct Function;
        impl LaneFn for Function {
            type Result = $result;
            const SIGNATURE: Signature =
                Signature::new::<$result>(&[$(<$ty as Parameter>::SOURCE),*]);
            #[inline(always)]
            fn apply(mut lane: Lane) -> $result {
                $(let $arg = <$ty as Parameter>::take(&mut lane);)*
                $body
            }
        }
        Kernel::$heat::<Function>()
    }};
}
pub(super) use kernel;
