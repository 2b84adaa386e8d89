//! Laying out a kernel's explicit arguments as C would.

use bytemuck::Pod;

use super::LaunchTarget;
use crate::{Address, KernelObject, QueueHandle, SignalHandle};

/// The most bytes that a typed kernel's own arguments may take.
pub const MAX_EXPLICIT_ARG_BYTES: usize = 704;

/// What a kernel's entry point can take: one register's worth, aligned to its size.
pub trait Scalar: Copy {
    /// Its size, with the top bit set for a pointer: what the build checks the code against.
    const CODE: u8 = size_of::<Self>() as u8;
}

macro_rules! scalars {
    ($($scalar:ty)*) => {$(impl Scalar for $scalar {})*};
}

scalars!(() u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64);
scalars!(Address KernelObject QueueHandle SignalHandle);

impl<T> Scalar for *mut T {
    const CODE: u8 = 0x88;
}

impl<T> Scalar for *const T {
    const CODE: u8 = 0x88;
}

/// The width and the height of a matrix, as one scalar.
#[derive(Clone, Copy)]
pub struct Rows(pub usize);

impl Rows {
    /// `len` elements in rows of `width`; `None` unless the rows are whole and both sizes fit 32 bits.
    #[inline(always)]
    pub fn new(len: usize, width: usize) -> Option<Self> {
        let height = len.checked_div(width).unwrap_or(0);
        let is_right = height.wrapping_mul(width) == len && (width | height) >> 32 == 0;
        is_right.then_some(Self(width | height << 32))
    }

    /// The width, then the height.
    #[inline(always)]
    pub fn size(self) -> [usize; 2] {
        [self.0 as u32 as usize, self.0 >> 32]
    }
}

/// The room that one parameter takes: the size and alignment of each of its two parts.
#[derive(Clone, Copy, Debug)]
pub struct Footprint([(usize, usize); 2]);

impl Footprint {
    /// Of two scalars.
    pub const fn of_scalars<A, B>() -> Self {
        Self([
            (size_of::<A>(), align_of::<A>()),
            (size_of::<B>(), align_of::<B>()),
        ])
    }

    /// Of a struct or an array: whole 64-bit words, aligned to no more than HSA's launchers align a
    /// segment. It goes by the size, since targets differ on how a 128-bit integer is aligned.
    pub const fn of_value<T>() -> Self {
        let align = match size_of::<T>() {
            0 => 1,
            size if size.is_multiple_of(16) => 16,
            _ => 8,
        };
        Self([(size_of::<T>().next_multiple_of(8), align), (0, 1)])
    }

    /// Of the same, for a foreign kernel.
    pub const fn of_c_value<T>() -> Self {
        Self::of_scalars::<T, ()>()
    }

    /// Where it starts, after `len` bytes of other arguments.
    #[inline(always)]
    pub const fn start_after(self, len: usize) -> usize {
        len.next_multiple_of(self.0[0].1)
    }

    /// Where it then ends.
    #[inline(always)]
    pub const fn end_after(self, len: usize) -> usize {
        let [(first, _), (second, align)] = self.0;
        (self.start_after(len) + first).next_multiple_of(align) + second
    }

    /// The bytes that `all` take in a row.
    pub const fn total(mut all: &[Self]) -> usize {
        let mut len = 0;
        while let [next, rest @ ..] = all {
            (len, all) = (next.end_after(len), rest);
        }
        len
    }
}

/// Takes the arguments of a launch, in order.
pub trait ArgSink {
    /// Takes one scalar.
    fn scalar<S: Scalar>(&mut self, value: S);

    /// Takes a struct or an array.
    fn value<T: Pod>(&mut self, value: &T);

    /// Takes a slice of `len` elements.
    #[inline(always)]
    fn slice(&mut self, start: Address, len: usize) {
        self.scalar(start);
        self.scalar(len);
    }

    /// Hears that the last slice is one that only `gpu` can reach.
    #[inline(always)]
    fn confined_to(&mut self, _gpu: u32) {}

    /// Hears that the last argument can launch `targets`.
    #[inline(always)]
    fn launches(&mut self, _targets: &[LaunchTarget]) {}
}

/// Writes arguments into a kernarg segment.
pub struct ArgWriter {
    segment: *mut u8,
    len: usize,
    is_foreign: bool,
}

impl ArgWriter {
    /// # Safety
    /// `segment` is aligned to 8, and the caller's to write for all that it will pass.
    #[inline(always)]
    pub unsafe fn new(segment: *mut u8, is_foreign: bool) -> Self {
        Self {
            segment,
            len: 0,
            is_foreign,
        }
    }

    /// The bytes used so far, padding included.
    pub fn written(&self) -> usize {
        self.len
    }
}

impl ArgSink for ArgWriter {
    #[inline(always)]
    fn scalar<S: Scalar>(&mut self, value: S) {
        let offset = self.len.next_multiple_of(align_of::<S>());
        // SAFETY: `new`'s caller vouched for the room, and `offset` is aligned for `S`.
        unsafe { self.segment.add(offset).cast::<S>().write(value) };
        self.len = offset + size_of::<S>();
    }

    #[inline(always)]
    fn value<T: Pod>(&mut self, value: &T) {
        let footprint = match self.is_foreign {
            true => const { Footprint::of_c_value::<T>() },
            false => const { Footprint::of_value::<T>() },
        };
        let (bytes, start) = (bytemuck::bytes_of(value), footprint.start_after(self.len));
        self.len = start;
        if size_of::<T>() <= 128 && !self.is_foreign {
            // Word by word and with no loop: a `memcpy` would keep the value in scratch.
            macro_rules! words {
                ($($index:literal)*) => {$(
                    if 8 * $index < size_of::<T>() {
                        self.scalar(word(bytes, 8 * $index));
                    }
                )*};
            }
            words!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
        } else {
            // SAFETY: `new`'s caller vouched for the room.
            unsafe { self.segment.add(start).cast::<T>().write_unaligned(*value) };
            self.len = footprint.end_after(start);
        }
    }
}

/// The 8 bytes from `start`, with zeros for those past the end.
#[inline(always)]
fn word(bytes: &[u8], start: usize) -> u64 {
    let rest = bytes.get(start..).unwrap_or_default();
    u64::from_ne_bytes(match rest.first_chunk() {
        Some(whole) => *whole,
        None => core::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)),
    })
}
