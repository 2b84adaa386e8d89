//! C++ names.

use std::fmt::{self, Write};

use cpp_demangle::{DemangleOptions, Symbol};

/// Each substitution can double a name, so a short one could fill all memory.
const MAX_GROWTH: usize = 64;
const MAX_MANGLED_BYTES: usize = 1 << 16;

struct Bounded {
    text: String,
    most: usize,
}

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.text.len() + text.len() > self.most {
            return Err(fmt::Error);
        }
        self.text.write_str(text)
    }
}

/// A mangled name, parsed.
pub(super) struct Mangled<'a>(&'a str, Symbol<&'a str>);

impl<'a> Mangled<'a> {
    pub(super) fn parse(name: &'a str) -> Option<Self> {
        let is_mangled = name.starts_with("_Z") && name.len() <= MAX_MANGLED_BYTES;
        Some(Self(name, is_mangled.then(|| Symbol::new(name).ok())??))
    }

    fn spell(&self, options: DemangleOptions) -> Option<String> {
        let (text, most) = (String::new(), MAX_GROWTH * self.0.len());
        let mut out = Bounded { text, most };
        self.1.structured_demangle(&mut out, &options).ok()?;
        Some(out.text)
    }

    /// As in `void blas::scale<float>(float*)`.
    pub(super) fn whole(&self) -> Option<String> {
        self.spell(DemangleOptions::new())
    }

    /// As in `blas::scale<float>(float*)`.
    pub(super) fn with_parameters(&self) -> Option<String> {
        self.spell(DemangleOptions::new().no_return_type())
    }

    /// As in `blas::scale<float>`.
    pub(super) fn without_parameters(&self) -> Option<String> {
        self.spell(DemangleOptions::new().no_return_type().no_params())
    }

    /// Whether it is an instance of a template that every translation unit means the same by.
    pub(super) fn is_shared_template(&self) -> bool {
        let spelt = self.without_parameters().unwrap_or_default();
        let Some((path, _)) = spelt.split_once('<') else {
            return false;
        };
        let name = path.rsplit("::").next().unwrap_or_default();
        let is_static = self.0.contains(&format!("L{}{name}", name.len()));
        // The others are the marks of a type with no name, in an unnamed namespace or a function.
        !is_static
            && !["_GLOBAL__N", "$_", "ZL"]
                .iter()
                .any(|it| self.0.contains(it))
    }
}

pub(super) fn demangle(name: &str) -> Option<String> {
    Mangled::parse(name)?.whole()
}
