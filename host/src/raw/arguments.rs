//! Checking explicit arguments against a kernel's metadata.

use std::fmt;

use aqlrt_abi::wire::Gives;

use crate::Result;
use crate::code::{Explicit, KernelInfo, Takes};
use crate::error::bail;

fn suits(gives: Gives, takes: Takes) -> bool {
    match takes {
        Takes::Value => matches!(gives, Gives::Value | Gives::Address),
        Takes::Pointer => matches!(gives, Gives::Address | Gives::Input | Gives::Output),
        Takes::Output => matches!(gives, Gives::Address | Gives::Output),
        Takes::Lds { .. } => gives == Gives::Lds,
        Takes::OpenClObject => false,
        #[cfg(feature = "cuda")]
        Takes::Either => gives != Gives::Lds,
    }
}

fn in_words(gives: Gives) -> &'static str {
    match gives {
        Gives::Value => "a value",
        Gives::Address => "an address",
        Gives::Input => "a buffer to read",
        Gives::Output => "a buffer to write",
        Gives::Lds => "LDS",
    }
}

impl fmt::Display for Explicit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = self.bytes.len();
        match self.takes {
            Takes::Value if bytes == 1 => write!(f, "a value of 1 byte"),
            Takes::Value => write!(f, "a value of {bytes} bytes"),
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
        if !suits(gives, wanted.takes) {
            bail!(
                InvalidInput,
                "argument {index} of `{name}` takes {wanted}, not {}{}",
                in_words(gives),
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
