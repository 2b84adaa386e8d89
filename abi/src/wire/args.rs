//! Laying out a kernel's explicit arguments as C would.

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

/// Takes the arguments of a launch, in order.
pub trait ArgSink {
    /// Takes one scalar.
    fn scalar<S: Scalar>(&mut self, value: S);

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
}

impl ArgWriter {
    /// # Safety
    /// `segment` is aligned to 8, and the caller's to write for all that it will pass.
    #[inline(always)]
    pub unsafe fn new(segment: *mut u8) -> Self {
        Self { segment, len: 0 }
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
}
