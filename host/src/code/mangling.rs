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

/// The types whose literals LLVM spells with a suffix.
const SUFFIXES: [(&str, &str); 5] = [
    ("(unsigned int)", "u"),
    ("(long)", "l"),
    ("(unsigned long)", "ul"),
    ("(long long)", "ll"),
    ("(unsigned long long)", "ull"),
];

/// A mangled name, parsed.
pub(super) struct Mangled<'a> {
    name: &'a str,
    /// What follows it from a dot on, as `-fgpu-rdc` adds to a static kernel's.
    tag: &'a str,
    symbol: Symbol<&'a str>,
}

impl<'a> Mangled<'a> {
    pub(super) fn parse(name: &'a str) -> Option<Self> {
        let (name, tag) = name.split_at(name.find('.').unwrap_or(name.len()));
        let is_mangled = name.starts_with("_Z") && name.len() <= MAX_MANGLED_BYTES;
        let symbol = is_mangled.then(|| Symbol::new(name).ok())??;
        Some(Self { name, tag, symbol })
    }

    fn spell(&self, options: DemangleOptions) -> Option<String> {
        let (text, most) = (String::new(), MAX_GROWTH * self.name.len());
        let mut out = Bounded { text, most };
        self.symbol.structured_demangle(&mut out, &options).ok()?;
        Some(in_llvms_style(out.text))
    }

    /// As in `void blas::scale<float>(float*)`.
    pub(super) fn whole(&self) -> Option<String> {
        let whole = self.spell(DemangleOptions::new())?;
        Some(match self.tag {
            "" => whole,
            tag => format!("{whole} ({tag})"),
        })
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
        let is_static = self.name.contains(&format!("L{}{name}", name.len()));
        // The others are the marks of a type with no name, in an unnamed namespace or a function.
        !is_static
            && !["_GLOBAL__N", "$_", "ZL"]
                .iter()
                .any(|it| self.name.contains(it))
    }
}

/// With `7u` for `(unsigned int)7`, and `>>` for `> >`: what users see in clang's tools.
fn in_llvms_style(mut text: String) -> String {
    for (cast, suffix) in SUFFIXES {
        let mut parts = text.split(cast);
        let mut restyled = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let rest = part.trim_start_matches(|it: char| it.is_ascii_digit() || it == '-');
            restyled.extend(match &part[..part.len() - rest.len()] {
                "" => [cast, "", rest],
                number => [number, suffix, rest],
            });
        }
        text = restyled;
    }
    // Twice, since the matches in `> > >` overlap.
    text.replace("> >", ">>").replace("> >", ">>")
}

/// What the spellings of one name have in common: it lacks their spaces and their numbers' suffixes.
pub(super) fn essence(spelt: &str) -> String {
    let is_in_word = |it: char| it.is_alphanumeric() || it == '_';
    let mut essence = String::new();
    for piece in spelt.split_inclusive(|it| !is_in_word(it)) {
        let word = piece.trim_end_matches(|it| !is_in_word(it));
        essence += match word.starts_with(|it: char| it.is_ascii_digit()) {
            true => word.trim_end_matches(['u', 'l', 'U', 'L']),
            false => word,
        };
        essence += piece[word.len()..].trim();
    }
    essence
}

pub(super) fn demangle(name: &str) -> Option<String> {
    Mangled::parse(name)?.whole()
}
