//! How a host function's arguments and result travel. A tuple of these is each in turn. An `Option`
//! or a `Result` of them is a row that is 1 for `Some` or `Err`, and then the rows of every variant.

use crate::wire::Fingerprint;

tags! {
    /// A value of fixed size, as one row for each 8 bytes.
    Value;
    /// A slice or a string, as a row of lengths and then each lane's bytes in turn.
    Borrowed;
    /// A slice that goes there and back.
    Changed;
    /// A row of capacities there, and a slice or a string back.
    Filled;
    /// A range of a buffer, as rows of addresses, lengths and loan numbers.
    Loaned;
}

/// What the host's build of a codec and the GPU's must agree on.
pub trait Layout {
    /// Its shape, and the size and alignment of each type in it.
    const LAYOUT: Fingerprint;
}

macro_rules! layouts {
    ($([$($generics:tt)*] $codec:ty = $layout:expr;)*) => {$(
        impl<$($generics)*> Layout for $codec {
            const LAYOUT: Fingerprint = $layout;
        }
    )*};
}

layouts! {
    [T] Value<T> = Fingerprint::of_layout::<T>("value");
    [T] Borrowed<[T]> = Fingerprint::of_layout::<T>("borrowed");
    [] Borrowed<str> = Fingerprint::of("borrowed text");
    [T] Changed<[T]> = Fingerprint::of_layout::<T>("changed");
    [T] Filled<[T]> = Fingerprint::of_layout::<T>("filled");
    [] Filled<str> = Fingerprint::of("filled text");
    [T] Loaned<T> = Fingerprint::of_layout::<T>("loaned");
}
