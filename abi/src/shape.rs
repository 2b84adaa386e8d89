//! The layouts as data, from which the C header is generated.

use crate::wire::Quirks;
use crate::{
    Address, Header, KernelObject, KernelProperties, QueueHandle, SignalHandle, SignalKind,
};

/// How a type lies in memory.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// An unsigned integer of this many bits.
    Unsigned(usize),
    /// A signed integer of this many bits.
    Signed(usize),
    /// This many elements in a row.
    Array(&'static Shape, usize),
    /// A `repr(C)` struct.
    Struct {
        /// Its name in Rust.
        name: &'static str,
        /// In bytes.
        size: usize,
        /// In bytes.
        align: usize,
        /// All of them, in order.
        fields: &'static [Field],
    },
}

/// A field of a [`Shape::Struct`].
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// Its name in Rust.
    pub name: &'static str,
    /// Bytes from the start of the struct.
    pub offset: usize,
    /// Its type.
    pub shape: Shape,
}

impl Field {
    pub(crate) const fn new<S, F: Shaped>(
        name: &'static str,
        offset: usize,
        _select: fn(&S) -> &F,
    ) -> Self {
        let shape = F::SHAPE;
        Self {
            name,
            offset,
            shape,
        }
    }
}

/// A type that has a [`Shape`].
pub trait Shaped {
    /// Its shape.
    const SHAPE: Shape;
}

impl<T: Shaped, const N: usize> Shaped for [T; N] {
    const SHAPE: Shape = Shape::Array(&T::SHAPE, N);
}

macro_rules! integers {
    ($kind:ident: $($name:ty),*) => {$(
        impl Shaped for $name {
            const SHAPE: Shape = Shape::$kind(8 * size_of::<Self>());
        }
    )*};
}

integers!(Unsigned: u8, u16, u32, u64, Header, KernelProperties, Quirks);
integers!(Unsigned: Address, KernelObject, QueueHandle, SignalHandle);
integers!(Signed: i64, SignalKind);
