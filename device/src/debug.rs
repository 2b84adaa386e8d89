//! `Debug` for the types whose contents a kernel may not read, or that it cannot show.

use core::fmt;

use crate::wave::Lanes;
use crate::{
    Each, Held, HostFn, Join, Kernel, Launcher, Launchers, Pending, PerGroup, Remote, Sequence,
    Tile, Tiles,
};

macro_rules! debug {
    ($([$($generics:tt)*] $name:ident $(<$($argument:tt),*>)?,
        |$it:pat_param| { $($field:ident: $value:expr),* };)*) => {$(
        impl<$($generics)*> fmt::Debug for $name $(<$($argument),*>)? {
            // So that it is compiled only where it is used.
            #[inline]
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let $it = self;
                f.debug_struct(stringify!($name))
                    $(.field(stringify!($field), &$value))*
                    .finish_non_exhaustive()
            }
        }
    )*};
}

debug! {
    [T] Each<'_, T>, |it| { len: it.len() };
    [T] PerGroup<'_, T>, |it| { len: it.len() };
    [T] Remote<'_, T>, |it| { len: it.len() };
    [T] Held<'_, T>, |it| { len: it.len() };
    [T, const W: usize, const H: usize] Tiles<'_, T, W, H>, |it| { width: it.width(), height: it.height() };
    [T, const W: usize, const H: usize] Tile<'_, T, W, H>, |it| { origin: it.origin(), size: it.size() };
    [K: Kernel] Launcher<'_, K>, |it| { kernel: K::NAME, gpu: it.gpu() };
    [K: Kernel] Launchers<'_, K>, |it| { kernel: K::NAME, len: it.len() };
    [F: HostFn] Pending<F>, |_| { function: F::NAME };
    [] Lanes, |it| { mask: it.mask() };
    [] Join<'_, '_>, |_| {};
    [] Sequence<'_, '_>, |_| {};
}
