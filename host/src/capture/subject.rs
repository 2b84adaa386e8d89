//! A launch that is about to be captured, and what stands in the way of that.

use std::fmt::Display;
use std::sync::Arc;

use aqlrt_abi::typed::StaticSite;
use aqlrt_abi::wire::Sizes;

use super::addresses::Addresses;
use crate::code::{Symbol, SymbolKind, Takes};
use crate::error::error;
use crate::memory::{Access, Use};
use crate::session::{LoadedKernel, LoadedModule, managed};
use crate::{Error, Result};

pub(crate) struct Subject {
    pub(crate) module: Arc<LoadedModule>,
    pub(crate) kernel: Arc<LoadedKernel>,
    /// `None` if the grid is empty.
    pub(crate) sizes: Option<Sizes>,
    /// The grid's own, without that of the arguments.
    pub(crate) lds: usize,
    pub(crate) stack: Option<usize>,
    /// One for each of the kernel's explicit arguments.
    pub(crate) arguments: Vec<Taken>,
}

pub(crate) enum Taken {
    Value(Vec<u8>),
    /// With the alignment of its elements.
    Buffer(Use, usize),
    Lds(usize),
}

pub(super) fn refusal(kernel: &str, reason: impl Display) -> Error {
    error!(Unsupported, "cannot capture `{kernel}`: {reason}")
}

impl Subject {
    pub(crate) fn refuse_raw_pointer(kernel: &str, index: usize) -> Error {
        let reason = "is a raw pointer or handle, and what it leads to is not known; pass a buffer";
        refusal(kernel, format_args!("argument {index} {reason}"))
    }

    /// Refuses a launch that could not be run again from its values and buffers.
    pub(super) fn check(&self, addresses: &Addresses) -> Result<Sizes> {
        let name = &self.kernel.info.name;
        if let Some(function) = self.kernel.needs.function() {
            let reason = format!("it calls the host function `{function}`, which a replay lacks");
            return Err(refusal(name, reason));
        }
        let declared = self.kernel.info.explicit.iter();
        for (index, (declared, taken)) in declared.zip(&self.arguments).enumerate() {
            let Taken::Value(bytes) = taken else {
                continue;
            };
            let is_pointer = matches!(declared.takes, Takes::Pointer | Takes::Output);
            if is_pointer && bytes.iter().any(|byte| *byte != 0) {
                return Err(Self::refuse_raw_pointer(name, index));
            }
            if let Some(at) = addresses.find_in(bytes, 0) {
                return Err(holds_address(name, format_args!("argument {index}"), at));
            }
        }
        (self.sizes).ok_or_else(|| refusal(name, "its grid is empty, so nothing would run"))
    }

    /// The module's variables that go into the capture, by their symbols. A Rust kernel's are the
    /// declared statics that it can reach. Of another's reach nothing is known, so they are all.
    pub(super) fn variables(&self) -> Result<Vec<(String, Use)>> {
        let needs = &self.kernel.needs;
        let mut symbols = if needs.is_complete() {
            let names = needs.statics.iter().filter_map(|it| it.rsplit("::").next());
            Vec::from_iter(names.map(|name| [StaticSite::PREFIX, name].concat()))
        } else {
            let is_variable = |it: &&Symbol| it.exported && it.kind == SymbolKind::Variable;
            let variables = self.module.code.symbols().iter().filter(is_variable);
            Vec::from_iter(variables.map(|it| it.name.clone()))
        };
        symbols.sort_unstable();
        symbols.dedup();
        let (mut variables, managed) = (Vec::new(), managed(&*self.module.code)?);
        for symbol in symbols {
            let memory = self.module.statics.by_symbol(&symbol)?;
            // A replay's own load sets these pointers.
            let memory = memory.filter(|it| !managed.contains_key(&it.block.address()));
            // Launches claim statics only to read, though they may count in them.
            variables.extend(memory.map(|memory| (symbol, memory.all(Access::Write))));
        }
        Ok(variables)
    }

    pub(super) fn code(&self) -> Result<Vec<u8>> {
        let (name, origin) = (&self.kernel.info.name, self.module.origin.as_ref());
        let origin = origin.ok_or_else(|| refusal(name, "its code was not kept"))?;
        (origin.code()).map_err(|cause| cause.context(format!("cannot capture `{name}`")))
    }
}

pub(super) fn holds_address(kernel: &str, what: impl Display, at: usize) -> Error {
    let remedy = "which would mean nothing in a replay; use offsets into buffers";
    let reason = format_args!("{what} holds an address at byte {at}, {remedy}");
    refusal(kernel, reason)
}
