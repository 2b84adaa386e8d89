//! What a host function can return.

use core::mem::MaybeUninit;

use aqlrt_abi::typed::codec::{Loaned, Value};
use bytemuck::{CheckedBitPattern, NoUninit, Pod};

use super::{Lent, Results, WORD};
use crate::arch;

/// The codec of a result. All lanes take every row, whichever variant each has, and only after the
/// port is given back does each make its value.
#[diagnostic::on_unimplemented(
    message = "a host function cannot return this",
    note = "it can return types without padding, `Lent<T>`, and tuples, `Option`s and `Result`s of \
            those, written out and not through an alias"
)]
pub trait Answer {
    /// What the kernel gets.
    type Value;
    /// Its rows.
    type Raw;
    /// Whether there are any.
    const HAS_ROWS: bool = size_of::<Self::Raw>() != 0;

    /// Reads each lane's rows.
    fn take(results: &mut Results) -> Self::Raw;

    /// Makes the value. It traps at what is no such value, as only a host built otherwise sends.
    ///
    /// # Safety
    /// `raw` is the host's answer from a function with this result.
    unsafe fn finish(raw: Self::Raw) -> Self::Value;
}

impl<T: NoUninit + CheckedBitPattern> Answer for Value<T> {
    type Value = T;
    type Raw = T::Bits;

    #[inline(always)]
    fn take(results: &mut Results) -> T::Bits {
        let mut bits = MaybeUninit::<T::Bits>::uninit();
        for at in (0..size_of::<T>().div_ceil(WORD)).map(|index| index * WORD) {
            let word = results.take_row().to_ne_bytes();
            let len = WORD.min(size_of::<T>() - at);
            // SAFETY: `Bits` has the layout of `T`, so `len` bytes are left in both.
            unsafe { (bits.as_mut_ptr().cast::<u8>().add(at)).copy_from(word.as_ptr(), len) };
        }
        // SAFETY: all its bytes are written, and any bytes are `Bits`.
        unsafe { bits.assume_init() }
    }

    #[inline(always)]
    unsafe fn finish(bits: T::Bits) -> T {
        if !T::is_valid_bit_pattern(&bits) {
            arch::trap();
        }
        // SAFETY: bits that pass the test are a `T`.
        unsafe { (&raw const bits).cast::<T>().read() }
    }
}

impl<T: Pod> Answer for Loaned<T> {
    type Value = Lent<T>;
    type Raw = [u64; 3];

    #[inline(always)]
    fn take(results: &mut Results) -> [u64; 3] {
        [results.take_row(), results.take_row(), results.take_row()]
    }

    #[inline(always)]
    unsafe fn finish([start, bytes, loan]: [u64; 3]) -> Lent<T> {
        // SAFETY: the host keeps these bytes unchanged until the loan is given back.
        unsafe { Lent::new(start as *const T, bytes as usize, loan) }
    }
}

impl<A: Answer> Answer for Option<A> {
    type Value = Option<A::Value>;
    type Raw = (u64, A::Raw);

    #[inline(always)]
    fn take(results: &mut Results) -> Self::Raw {
        (results.take_row(), A::take(results))
    }

    #[inline(always)]
    unsafe fn finish((is_some, some): Self::Raw) -> Self::Value {
        match is_some {
            0 => None,
            // SAFETY: the caller's promise.
            _ => Some(unsafe { A::finish(some) }),
        }
    }
}

impl<A: Answer, E: Answer> Answer for Result<A, E> {
    type Value = Result<A::Value, E::Value>;
    type Raw = (u64, A::Raw, E::Raw);

    #[inline(always)]
    fn take(results: &mut Results) -> Self::Raw {
        (results.take_row(), A::take(results), E::take(results))
    }

    #[inline(always)]
    unsafe fn finish((is_err, ok, err): Self::Raw) -> Self::Value {
        // SAFETY: the caller's promise.
        unsafe {
            match is_err {
                0 => Ok(A::finish(ok)),
                _ => Err(E::finish(err)),
            }
        }
    }
}

macro_rules! tuples {
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
    (@one $($part:ident)*) => {
        #[allow(non_snake_case, clippy::unused_unit, unused_unsafe)]
        impl<$($part: Answer),*> Answer for ($($part,)*) {
            type Value = ($($part::Value,)*);
            type Raw = ($($part::Raw,)*);

            #[inline(always)]
            fn take(_results: &mut Results) -> Self::Raw {
                ($($part::take(_results),)*)
            }

            #[inline(always)]
            unsafe fn finish(($($part,)*): Self::Raw) -> Self::Value {
                // SAFETY: the caller's promise.
                unsafe { ($($part::finish($part),)*) }
            }
        }
    };
}

tuples!(A B C D E F G H I J K L M N O P Q R S T U V W X);
