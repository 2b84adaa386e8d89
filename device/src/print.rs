//! What the print macros expand to. `aqlrt_abi::wire::print` describes what is sent.
//!
//! A statement first turns every argument into an item, which may run the user's formatting code,
//! and only then opens its call.
//!
//! Method lookup chooses each argument's way: [`SendRaw`] takes a [`Value`] by reference, and so
//! comes before [`FormatHere`], which needs one reference more.

use core::fmt;
use core::mem::{MaybeUninit, take};

use aqlrt_abi::wire::print::{ItemHeader, Kind};
use bytemuck::NoUninit;

use crate::call::{Call, Marker, Run};

/// The most text that the GPU formats for one statement.
const BUFFER_BYTES: usize = 1024;

const WORD: usize = size_of::<u64>();

/// Prints a value's source text, place and `Debug` form to the host's standard error, and gives
/// the value back, as the standard macro does.
#[macro_export]
macro_rules! dbg {
    () => {
        $crate::eprintln!("[{}:{}:{}]", ::core::file!(), ::core::line!(), ::core::column!())
    };
    ($value:expr $(,)?) => {
        // A `match` keeps the expression's temporaries alive.
        match $value {
            value => {
                $crate::eprintln!(
                    "[{}:{}:{}] {} = {:#?}",
                    ::core::file!(),
                    ::core::line!(),
                    ::core::column!(),
                    ::core::stringify!($value),
                    value,
                );
                value
            }
        }
    };
    ($($value:expr),+ $(,)?) => {
        ($($crate::dbg!($value),)+)
    };
}

/// Sends a statement's items from the active lanes, and waits until the host has taken them.
#[inline(always)]
pub fn send(marker: Marker, items: impl Items) {
    // SAFETY: all lanes write one run and close, and an item's `write` is none of the user's code.
    let mut call = unsafe { Call::open(marker) };
    call.put_run::<false>(
        items.words() * WORD,
        #[inline(always)]
        |run| items.write(run),
    );
    call.send::<()>().close();
}

/// Items, ready to send. A pair is one part's and then the other's.
pub trait Items {
    /// How many words `write` writes.
    fn words(&self) -> usize;
    /// Writes them. It runs while the port is held.
    fn write(&self, run: &mut Run);
}

impl Items for () {
    #[inline(always)]
    fn words(&self) -> usize {
        0
    }

    #[inline(always)]
    fn write(&self, _: &mut Run) {}
}

impl<A: Items, B: Items> Items for (A, B) {
    #[inline(always)]
    fn words(&self) -> usize {
        self.0.words() + self.1.words()
    }

    #[inline(always)]
    fn write(&self, run: &mut Run) {
        self.0.write(run);
        self.1.write(run);
    }
}

/// An item that stays in registers.
pub struct Small<const BYTES: usize> {
    kind: Kind,
    bits: u128,
}

impl<const BYTES: usize> Items for Small<BYTES> {
    #[inline(always)]
    fn words(&self) -> usize {
        1 + BYTES.div_ceil(WORD)
    }

    #[inline(always)]
    fn write(&self, run: &mut Run) {
        run.push(header(self.kind, false, BYTES));
        run.push(self.bits as u64);
        if BYTES > WORD {
            run.push((self.bits >> u64::BITS) as u64);
        }
    }
}

/// An item that is read from memory as it is sent.
pub struct Borrowed<'a> {
    kind: Kind,
    is_list: bool,
    bytes: &'a [u8],
}

impl Items for Borrowed<'_> {
    #[inline(always)]
    fn words(&self) -> usize {
        1 + self.bytes.len().div_ceil(WORD)
    }

    #[inline(always)]
    fn write(&self, run: &mut Run) {
        run.push(header(self.kind, self.is_list, self.bytes.len()));
        run.push_bytes(self.bytes);
    }
}

#[inline(always)]
fn header(kind: Kind, is_list: bool, bytes: usize) -> u64 {
    let bytes = bytes as u64;
    ItemHeader {
        kind,
        is_list,
        bytes,
    }
    .encode()
}

/// A type that the host can format.
pub trait Raw {
    /// Its item.
    type Item<'a>: Items
    where
        Self: 'a;

    /// Makes its item.
    fn item(&self) -> Self::Item<'_>;
}

/// A type whose slices the host can format.
pub trait Element: NoUninit {
    /// What the host knows it as.
    const KIND: Kind;
}

macro_rules! primitives {
    ($($type:ty: $kind:ident $(.$to_bits:ident())?,)*) => {$(
        impl Element for $type {
            const KIND: Kind = Kind::$kind;
        }

        impl Raw for $type {
            type Item<'a> = Small<{ size_of::<$type>() }>;

            #[inline(always)]
            fn item(&self) -> Self::Item<'_> {
                let bits = (*self)$(.$to_bits())? as u128;
                Small { kind: Kind::$kind, bits }
            }
        }
    )*};
}

primitives! {
    u8: U8, u16: U16, u32: U32, u64: U64, usize: U64, u128: U128,
    i8: I8, i16: I16, i32: I32, i64: I64, isize: I64, i128: I128,
    f32: F32.to_bits(), f64: F64.to_bits(), bool: Bool, char: Char,
}

impl Raw for str {
    type Item<'a> = Borrowed<'a>;

    #[inline(always)]
    fn item(&self) -> Borrowed<'_> {
        Borrowed {
            kind: Kind::Str,
            is_list: false,
            bytes: self.as_bytes(),
        }
    }
}

impl<T: Element> Raw for [T] {
    type Item<'a> = Borrowed<'a>;

    #[inline(always)]
    fn item(&self) -> Borrowed<'_> {
        Borrowed {
            kind: T::KIND,
            is_list: true,
            bytes: bytemuck::must_cast_slice(self),
        }
    }
}

impl<T: Element, const N: usize> Raw for [T; N] {
    type Item<'a> = Borrowed<'a>;

    #[inline(always)]
    fn item(&self) -> Borrowed<'_> {
        self.as_slice().item()
    }
}

macro_rules! indirections {
    ($($reference:ty, $pointer:ty;)*) => {$(
        impl<T: Raw + ?Sized> Raw for $reference {
            type Item<'a> = T::Item<'a> where Self: 'a;

            #[inline(always)]
            fn item(&self) -> Self::Item<'_> {
                T::item(self)
            }
        }

        impl<T> Raw for $pointer {
            type Item<'a> = Small<WORD> where Self: 'a;

            #[inline(always)]
            fn item(&self) -> Small<WORD> {
                Small { kind: Kind::Pointer, bits: self.addr() as u128 }
            }
        }

        impl<'a, T> SendRaw for Address<'a, $reference> {
            type Item = Small<WORD>;

            #[inline(always)]
            fn __aqlrt_item(&self, _: &mut Room<'_>, _: impl Show) -> Small<WORD> {
                core::ptr::from_ref::<T>(self.0).item()
            }
        }

        impl<'a, T> SendRaw for Address<'a, $pointer> {
            type Item = Small<WORD>;

            #[inline(always)]
            fn __aqlrt_item(&self, _: &mut Room<'_>, _: impl Show) -> Small<WORD> {
                self.0.item()
            }
        }
    )*};
}

indirections! {
    &T, *const T;
    &mut T, *mut T;
}

/// The item for a width or a precision.
#[inline(always)]
pub fn count(count: &usize) -> Small<WORD> {
    count.item()
}

/// An argument.
pub struct Value<'a, T: ?Sized>(pub &'a T);

/// An argument of `{:p}`, where a reference stands for itself and not for what it refers to.
pub struct Address<'a, T: ?Sized>(pub &'a T);

/// Formats one argument. It is always compiled, so that the compiler checks the argument's type.
pub trait Show: FnOnce(&mut Room<'_>) -> fmt::Result {}

impl<F: FnOnce(&mut Room<'_>) -> fmt::Result> Show for F {}

/// The way of an argument that the host formats.
pub trait SendRaw {
    /// Its item.
    type Item;

    /// Makes its item.
    fn __aqlrt_item(&self, room: &mut Room<'_>, show: impl Show) -> Self::Item;
}

impl<'a, T: Raw + ?Sized> SendRaw for Value<'a, T> {
    type Item = T::Item<'a>;

    #[inline(always)]
    fn __aqlrt_item(&self, _: &mut Room<'_>, _: impl Show) -> Self::Item {
        self.0.item()
    }
}

/// The way of any other argument.
pub trait FormatHere {
    /// Makes its item.
    #[inline(always)]
    #[track_caller]
    fn __aqlrt_item<'b>(&self, room: &mut Room<'b>, show: impl Show) -> Borrowed<'b> {
        let outcome = show(room);
        room.finish(outcome)
    }
}

impl<T: ?Sized> FormatHere for &Value<'_, T> {}
impl<T: ?Sized> FormatHere for &Address<'_, T> {}

/// Where a statement's text is formatted. If none is, the optimiser removes it.
pub type Buffer = MaybeUninit<[u8; BUFFER_BYTES]>;

/// The part of a [`Buffer`] that no finished item holds.
pub struct Room<'b> {
    bytes: &'b mut [MaybeUninit<u8>],
    /// How many are written.
    len: usize,
    is_cut: bool,
}

impl<'b> Room<'b> {
    /// All of `buffer`.
    #[inline(always)]
    pub fn new(buffer: &'b mut Buffer) -> Self {
        Self {
            bytes: buffer.as_mut(),
            len: 0,
            is_cut: false,
        }
    }

    /// Makes an item of what has been written.
    #[inline(always)]
    #[track_caller]
    fn finish(&mut self, outcome: fmt::Result) -> Borrowed<'b> {
        let is_cut = take(&mut self.is_cut);
        assert!(
            outcome.is_ok() || is_cut,
            "a formatting trait's implementation returned an error"
        );
        let (text, rest) = take(&mut self.bytes).split_at_mut(take(&mut self.len));
        self.bytes = rest;
        Borrowed {
            kind: if is_cut { Kind::CutText } else { Kind::Text },
            is_list: false,
            // SAFETY: `write_str` wrote all that it counted.
            bytes: unsafe { text.assume_init_ref() },
        }
    }
}

impl fmt::Write for Room<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if !self.is_cut {
            let free = &mut self.bytes[self.len..];
            let fits = text.floor_char_boundary(free.len());
            for (place, byte) in free.iter_mut().zip(text.bytes()).take(fits) {
                place.write(byte);
            }
            self.len += fits;
            self.is_cut = fits < text.len();
        }
        if self.is_cut { Err(fmt::Error) } else { Ok(()) }
    }
}
