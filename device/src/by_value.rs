//! How a struct or an array reaches a kernel: as 64-bit scalars, since Rust's GPU ABI passes nothing
//! larger in place. An entry declares a slot for each word that the largest value could have, and
//! those that its value lacks are `()`, which takes no room.
//!
//! A value that is indexed at run time would be copied to scratch. So the entry passes a reference to
//! it, on AMD GPUs into the kernarg segment, to a function that copies it and runs the kernel's body.
//! LLVM drops a copy of a read-only argument that is never written, and then inlines that function.

use aqlrt_abi::typed::{ByValue, param as tag};
use aqlrt_abi::wire::{ArgSink, Fingerprint, Footprint, MAX_EXPLICIT_ARG_BYTES, Scalar};
use bytemuck::Pod;

use crate::param::{InGridKernel, InSingleKernel, Param, Passed};

/// The family of parameters that travel as words.
pub enum Words {}

/// One slot of an entry.
pub enum Slot<const IS_USED: bool> {}

/// What a [`Slot`] holds.
pub trait Word {
    /// A word, or nothing.
    type Held: Scalar;

    /// The word, or 0.
    fn widen(held: Self::Held) -> u64;
}

impl Word for Slot<true> {
    type Held = u64;

    #[inline(always)]
    fn widen(held: u64) -> u64 {
        held
    }
}

impl Word for Slot<false> {
    type Held = ();

    #[inline(always)]
    fn widen((): ()) -> u64 {
        0
    }
}

/// A value, aligned only as far as its words are.
#[repr(C, packed(16))]
pub struct Stored<T>(T);

/// The words in a value's slots.
pub struct Slots(pub [u64; MAX_EXPLICIT_ARG_BYTES / 8]);

impl Slots {
    /// The value alone, so that PTX gives the unused slots no room on its stack.
    #[inline(always)]
    pub fn value<T: Pod>(self) -> Stored<T> {
        // SAFETY: any bytes are a `T`, and this panics if there are too few.
        unsafe { core::mem::transmute_copy(&self.0) }
    }
}

/// Where one such parameter lies among its kernel's arguments.
#[derive(Clone, Copy)]
pub struct Place {
    /// In bytes.
    pub offset: usize,
    /// Whether a word of padding comes before it.
    pub is_padded: bool,
    /// The slots that it uses.
    pub words: usize,
}

impl Place {
    /// That of the parameter `index` among `all`.
    pub const fn of(all: &[Footprint], index: usize) -> Self {
        let before = Footprint::total(all.split_at(index).0);
        let offset = all[index].start_after(before);
        Self {
            offset,
            is_padded: offset - before >= size_of::<u64>(),
            words: (all[index].end_after(before) - offset) / size_of::<u64>(),
        }
    }

    /// The value that lies here: in place if the target can address it, or else `copy`.
    ///
    /// # Safety
    /// The caller is an entry, whose parameter in this place is a `T`.
    #[inline(always)]
    pub unsafe fn find<T: Pod>(self, copy: &Stored<T>) -> &Stored<T> {
        #[cfg(target_arch = "amdgpu")]
        if self.words != 0 {
            // SAFETY: the caller's promise. A type that is aligned to 16 has a size that is a
            // multiple of that, and so has such an offset.
            return unsafe { &*crate::arch::kernargs().add(self.offset).cast() };
        }
        copy
    }
}

/// Checks that a kernel's arguments fit its cell.
///
/// # Panics
/// They do not. In a constant, that is a compile error.
pub const fn check_size(all: &[Footprint]) {
    const _: () = assert!(MAX_EXPLICIT_ARG_BYTES == 704, "the text below is stale");
    let mut bytes = Footprint::total(all);
    if bytes <= MAX_EXPLICIT_ARG_BYTES {
        return;
    }
    // A constant cannot format a number, so the digits go over the start of the text.
    let mut text =
        *b"                    bytes of arguments are too many for a kernel, which takes \
                      at most 704; pass the large ones in a slice";
    let mut start = 19;
    while bytes != 0 {
        start -= 1;
        text[start] = b'0' + (bytes % 10) as u8;
        bytes /= 10;
    }
    if let Ok(text) = str::from_utf8(text.split_at(start).1) {
        panic!("{}", text);
    }
}

macro_rules! values {
    ($([$($generics:tt)*] $param:ty, holding $value:ty, $wrap:path;)*) => {$(
        impl<$($generics)*> InGridKernel for $param {}
        impl<$($generics)*> InSingleKernel for $param {}

        // SAFETY: these are the words that `raise` reads.
        unsafe impl<$($generics)*> Passed for $param {
            #[inline(always)]
            fn lower(&self, sink: &mut impl ArgSink) {
                sink.value::<$value>(self);
            }
        }

        // SAFETY: plain bytes give a kernel access to nothing.
        #[diagnostic::do_not_recommend]
        unsafe impl<'t, $($generics)*> Param<'t, Words> for $param {
            type Tag = tag::Copies<$value>;
            type Passed = Self;
            type First = &'t Stored<$value>;
            type Second = ();
            const LAYOUT: Fingerprint = Fingerprint::of_layout::<$value>("words");
            const FOOTPRINT: Footprint = Footprint::of_value::<$value>();

            #[inline(always)]
            unsafe fn raise(stored: Self::First, (): ()) -> Self {
                $wrap(stored.0)
            }
        }
    )*};
}

values! {
    [T: Pod] ByValue<T>, holding T, ByValue;
    [T: Pod, const N: usize] [T; N], holding [T; N], core::convert::identity;
}
