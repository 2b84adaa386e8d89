//! Checking explicit arguments against a kernel's metadata, and laying them out.

use std::any::TypeId;
use std::fmt;

use aqlrt_abi::{Address, KernelObject, QueueHandle, SignalHandle};

use crate::Result;
use crate::code::{Explicit, KernelInfo, Takes};
use crate::error::bail;
use crate::memory::Access;

/// What is passed for an explicit argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gives {
    Value,
    /// An address or a handle, which C may declare as a pointer or as a number.
    Address,
    Buffer(Access),
    Lds,
}

impl Gives {
    /// What a value of type `T` is.
    pub(crate) fn of<T: 'static>() -> Self {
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

    fn suits(self, takes: Takes) -> bool {
        match takes {
            Takes::Value => matches!(self, Self::Value | Self::Address),
            Takes::Pointer => matches!(self, Self::Address | Self::Buffer(_)),
            Takes::Output => matches!(self, Self::Address | Self::Buffer(Access::Write)),
            Takes::Lds { .. } => self == Self::Lds,
            Takes::OpenClObject => false,
            #[cfg(feature = "cuda")]
            Takes::Either => self != Self::Lds,
        }
    }
}

impl fmt::Display for Gives {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Value => "a value",
            Self::Address => "an address",
            Self::Buffer(Access::Read) => "a buffer to read",
            Self::Buffer(Access::Write) => "a buffer to write",
            Self::Lds => "LDS",
        })
    }
}

impl fmt::Display for Explicit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = self.bytes.len();
        match self.takes {
            Takes::Value => write!(f, "a {bytes}-byte value"),
            Takes::Pointer => f.write_str("a buffer"),
            Takes::Output => f.write_str("a buffer to write"),
            Takes::Lds { .. } => f.write_str("LDS"),
            Takes::OpenClObject => f.write_str("an OpenCL image, sampler, pipe or queue"),
            #[cfg(feature = "cuda")]
            Takes::Either => write!(f, "{bytes} bytes"),
        }
    }
}

/// Refuses arguments of these kinds and sizes, unless they are what `kernel` declares.
pub(crate) fn check(
    kernel: &KernelInfo,
    given: impl ExactSizeIterator<Item = (Gives, usize)>,
) -> Result<()> {
    let (name, declared) = (&kernel.name, &kernel.explicit);
    if let Some(index) = (declared.iter()).position(|it| it.takes == Takes::OpenClObject) {
        bail!(
            Unsupported,
            "argument {index} of `{name}` is {}, which only OpenCL's runtime makes; have it take a \
             buffer",
            declared[index]
        );
    }
    if declared.len() != given.len() {
        let (wanted, given) = (declared.len(), given.len());
        let plural = if wanted == 1 { "" } else { "s" };
        bail!(
            InvalidInput,
            "kernel `{name}` takes {wanted} argument{plural}, not {given}{}",
            listed(declared)
        );
    }
    for (index, (wanted, (gives, bytes))) in declared.iter().zip(given).enumerate() {
        if wanted.bytes.len() != bytes && gives != Gives::Lds {
            bail!(
                InvalidInput,
                "argument {index} of `{name}` takes {} bytes, not {bytes}{}",
                wanted.bytes.len(),
                listed(declared)
            );
        }
        if !gives.suits(wanted.takes) {
            bail!(
                InvalidInput,
                "argument {index} of `{name}` takes {wanted}, not {gives}{}",
                listed(declared)
            );
        }
    }
    Ok(())
}

/// The remedy for wrong arguments.
fn listed(declared: &[Explicit]) -> String {
    const MOST: usize = 32;
    let mut list = Vec::from_iter(declared.iter().take(MOST).map(Explicit::to_string));
    list.extend((declared.len() > MOST).then(|| "…".to_owned()));
    format!("; pass ({})", list.join(", "))
}
