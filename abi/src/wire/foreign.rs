//! What a Rust signature says about the arguments of another compiler's kernel.

use core::any::TypeId;

use bytemuck::{Pod, Zeroable};

use crate::typed::param;
use crate::{Address, KernelObject, QueueHandle, SignalHandle};

/// What is passed for an explicit argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gives {
    /// A number or a struct.
    Value,
    /// An address or a handle, which C may declare as a pointer or as a number.
    Address,
    /// A pointer to what the kernel only reads.
    Input,
    /// A pointer to what it may write.
    Output,
    /// The offset of some dynamic LDS.
    Lds,
}

impl Gives {
    /// What a value of type `T` is.
    pub fn of<T: 'static>() -> Self {
        let addresses = [
            TypeId::of::<Address>(),
            TypeId::of::<KernelObject>(),
            TypeId::of::<QueueHandle>(),
            TypeId::of::<SignalHandle>(),
        ];
        match addresses.contains(&TypeId::of::<T>()) {
            true => Self::Address,
            false => Self::Value,
        }
    }
}

/// One explicit argument of a signature, which C's rules lay out.
#[derive(Clone, Copy, Debug)]
pub struct Declared {
    /// Its kind.
    pub gives: Gives,
    /// Its size.
    pub bytes: usize,
    /// Its alignment.
    pub align: usize,
}

impl Declared {
    /// A 128-bit integer is aligned as its halves are, by launchers and by LLVM alike.
    fn scalar<T>(gives: Gives) -> Self {
        let align = align_of::<T>().min(align_of::<u64>());
        Self {
            align,
            ..Self::whole::<T>(gives)
        }
    }

    fn whole<T>(gives: Gives) -> Self {
        let (bytes, align) = (size_of::<T>(), align_of::<T>());
        Self {
            gives,
            bytes,
            align,
        }
    }
}

/// A kind of parameter that C can declare.
#[diagnostic::on_unimplemented(
    message = "a foreign kernel cannot take this parameter",
    note = "it takes numbers, raw handles, pointers, slices, arrays and `ByValue<T>`"
)]
pub trait ForeignParam {
    /// Tells `each` of the arguments that it is.
    fn declare(each: &mut dyn FnMut(Declared));
}

macro_rules! foreign_params {
    ($($tag:ident, $how:ident => $($type:ty: $gives:expr),*;)*) => {$(
        impl<T: 'static> ForeignParam for param::$tag<T> {
            fn declare(each: &mut dyn FnMut(Declared)) {
                $(each(Declared::$how::<$type>($gives));)*
            }
        }
    )*};
}

foreign_params! {
    Value, scalar => T: Gives::of::<T>();
    Copies, whole => T: Gives::Value;
    Pointer, scalar => Address: Gives::Input;
    PointerMut, scalar => Address: Gives::Output;
    Reads, scalar => Address: Gives::Input, usize: Gives::Value;
    Writes, scalar => Address: Gives::Output, usize: Gives::Value;
    Updates, scalar => Address: Gives::Output, usize: Gives::Value;
}

/// What a kernel that launches a foreign one must know, and cannot from its signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Quirks {
    /// 1 if no workgroup may be partial.
    pub whole_workgroups: u16,
    /// 1 if its hidden arguments are all zeros, as those of code object version 4 are.
    pub zero_hidden: u16,
}

impl Quirks {
    /// Those of a Rust kernel.
    pub const NONE: Self = Self {
        whole_workgroups: 0,
        zero_hidden: 0,
    };
}
