//! What `aqlrt` and `aqlrt-device` share: how the macros describe kernels and host functions to
//! both. Name these through those crates.

macro_rules! tags {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        pub struct $name<T: ?Sized>(core::marker::PhantomData<T>);
    )*};
}

#[doc(hidden)]
pub mod codec;
#[doc(hidden)]
pub mod param;

use crate::wire::{ArgSink, Attributes, Declared, Fingerprint, MarkerId};
use crate::{Address, Grid};

/// A function marked `#[kernel]`, which also names this type.
///
/// # Safety
/// Only that macro may implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a kernel",
    note = "mark its function `#[kernel]`; if that is generic, list these arguments in its `for`"
)]
pub unsafe trait Kernel: 'static {
    /// What a launch takes: a [`Grid`], or `()` for `#[kernel(single)]`, inside an [`Unchecked`] if
    /// the function is `unsafe`.
    type Shape: Shape;
    /// Its symbol: the function's name, followed by any generic arguments as in `scale_f32_4`.
    const NAME: &'static str;

    /// Its parameters, as in the bound `Args<K::Params>`. The type itself is not promised.
    type Params;
    /// The tuple that another kernel passes.
    type Passed<'t>;

    /// Of its path and its text.
    #[doc(hidden)]
    const SOURCE: Fingerprint;
    /// Of those, its attributes and its parameters' layout: all that a parent relies on.
    #[doc(hidden)]
    const SIGNATURE: Fingerprint;
    /// Of that, and the signature of each kernel that it takes a launcher of.
    #[doc(hidden)]
    const FINGERPRINT: Fingerprint;
    #[doc(hidden)]
    const ATTRIBUTES: Attributes = Attributes::NONE;
    /// Whether it is `#[kernel(extern)]`.
    #[doc(hidden)]
    const IS_FOREIGN: bool = false;

    /// Tells `each` of a foreign kernel's explicit arguments.
    #[doc(hidden)]
    fn declare(_each: &mut dyn FnMut(Declared)) {}

    #[doc(hidden)]
    fn lower(args: &Self::Passed<'_>, sink: &mut impl ArgSink);

    /// Has the launchers among `args` count their launches in `frame`, unless that is null.
    ///
    /// # Safety
    /// The running kernel holds the frame for as long as they are used.
    #[doc(hidden)]
    unsafe fn join(args: &mut Self::Passed<'_>, frame: Address);

    /// The bundle that holds the code of its crate; empty if it is foreign.
    #[doc(hidden)]
    #[cfg(not(any(target_arch = "amdgpu", target_arch = "nvptx64")))]
    fn code() -> &'static [u8] {
        &[]
    }
}

/// A static of a kernel crate that the host can read and write: one from `aqlrt_device::statics!`.
///
/// # Safety
/// Only `aqlrt-device` may implement it.
#[diagnostic::on_unimplemented(
    message = "the host cannot reach a static of type `{Self}`",
    note = "declare it in `aqlrt_device::statics!`, as a `Table` or as `Counters`"
)]
pub unsafe trait Static {
    /// What the host reads and writes.
    type Value: bytemuck::Pod;

    #[doc(hidden)]
    fn site(&self) -> StaticSite;
}

/// Where the host finds a [`Static`].
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct StaticSite {
    /// Its symbol is this behind [`Self::PREFIX`].
    pub name: &'static str,
    /// The size of that symbol, which starts with the value.
    pub stored_bytes: usize,
    /// The bundle that holds the code of its crate.
    #[cfg(not(any(target_arch = "amdgpu", target_arch = "nvptx64")))]
    pub code: fn() -> &'static [u8],
}

impl StaticSite {
    /// What the symbols of such statics start with.
    pub const PREFIX: &str = "aqlrt_static_";
}

/// What says how many work-items a launch has.
#[doc(hidden)]
pub trait Shape: Copy {
    /// The grid that it stands for.
    fn grid(self) -> Grid;
}

impl Shape for Grid {
    #[inline(always)]
    fn grid(self) -> Grid {
        self
    }
}

impl Shape for () {
    #[inline(always)]
    fn grid(self) -> Grid {
        Grid::linear(1, 1)
    }
}

/// The shape of a launch of an `unsafe` kernel, and the promise that the launch is sound.
#[derive(Clone, Copy, Debug)]
pub struct Unchecked<S>(S);

impl<S> Unchecked<S> {
    /// Wraps `shape`, which is a [`Grid`] or `()`.
    ///
    /// # Safety
    /// Every launch that is given the result keeps its kernel's safety contract.
    #[inline(always)]
    pub const unsafe fn new(shape: S) -> Self {
        Self(shape)
    }
}

impl<S: Shape> Shape for Unchecked<S> {
    #[inline(always)]
    fn grid(self) -> Grid {
        self.0.grid()
    }
}

/// A kernel parameter that is a copy of a `Pod` value, such as a struct, of any alignment.
///
/// The host passes the value, with or without this wrapper, and a kernel passes it within.
///
/// ```ignore
/// #[kernel]
/// pub fn shade(light: ByValue<Light>, pixels: Each<f32>) {
///     if let Some(pixel) = pixels.mine() { *pixel *= light.power; }
/// }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct ByValue<T>(pub T);

impl<T> core::ops::Deref for ByValue<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> core::ops::DerefMut for ByValue<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

/// A declaration marked `#[host_fn]`, which also names this type.
///
/// # Safety
/// Only that macro may implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a host function",
    note = "mark its declaration `#[host_fn]`"
)]
pub unsafe trait HostFn: 'static {
    /// The function's name.
    const NAME: &'static str;

    #[doc(hidden)]
    const ID: MarkerId;
    /// Its parameters, as in the bound `F::Params: HandlerArgs`. The type itself is not promised.
    type Params;
    /// Its result, as in the bound `F::Return: HandlerResult`. The type itself is not promised.
    type Return;
}
