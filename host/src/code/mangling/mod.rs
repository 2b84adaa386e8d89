//! C++ names ("External Names" in the Itanium C++ ABI), spelt as `llvm-cxxfilt` does.
//!
//! The `cpp_demangle` crate backtracks without bound, so that a damaged name of a hundred bytes
//! hangs it. This parser never goes back. It knows what the names of functions and variables hold in practice, and
//! any other name stays mangled.

mod expressions;
mod names;
mod parser;
mod tree;
mod types;

use names::Encoding;
use parser::Parser;
use tree::{Id, Tree};

/// Each substitution can double a name, so a short one could fill all memory.
const MAX_GROWTH: usize = 64;
const MAX_MANGLED_BYTES: usize = 1 << 16;

/// A mangled name, parsed.
pub(super) struct Mangled<'a> {
    tree: Tree<'a>,
    encoding: Encoding,
    /// What follows it from a dot on, as `-fgpu-rdc` adds to a static kernel's.
    tag: &'a str,
    is_private: bool,
    most_bytes: usize,
}

impl<'a> Mangled<'a> {
    pub(super) fn parse(name: &'a str) -> Option<Self> {
        let (name, tag) = name.split_at(name.find('.').unwrap_or(name.len()));
        let rest = name.strip_prefix("_Z");
        let mut parser = Parser::new(rest.filter(|it| it.len() <= MAX_MANGLED_BYTES)?);
        let encoding = parser.encoding().filter(|_| parser.rest.is_empty())?;
        Some(Self {
            tree: parser.tree,
            encoding,
            tag,
            is_private: parser.is_private,
            most_bytes: MAX_GROWTH * name.len(),
        })
    }

    fn spell(&self, id: Id) -> Option<String> {
        self.tree.spell(id, self.most_bytes)
    }

    /// As in `void blas::scale<float>(float*)`.
    pub(super) fn whole(&self) -> Option<String> {
        let whole = self.spell(self.encoding.whole)?;
        Some(match self.tag {
            "" => whole,
            tag => format!("{whole} ({tag})"),
        })
    }

    /// From the whole to `blas::scale`: less its result, its parameters and its template's arguments.
    pub(super) fn spellings(&self) -> Vec<String> {
        let Encoding { name, call, .. } = self.encoding;
        let shorter = [call, name, self.tree.template_of(name).unwrap_or(name)];
        let mut all = Vec::from_iter(self.whole());
        all.extend(shorter.into_iter().filter_map(|id| self.spell(id)));
        all.dedup();
        all
    }

    /// As in `blas::scale<float>(float*)`.
    pub(super) fn with_parameters(&self) -> Option<String> {
        self.spell(self.encoding.call)
    }

    /// Whether it is an instance of a template that every translation unit means the same by.
    pub(super) fn is_shared_template(&self) -> bool {
        !self.is_private && self.tree.template_of(self.encoding.name).is_some()
    }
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

pub(crate) fn demangle(name: &str) -> Option<String> {
    Mangled::parse(name)?.whole()
}
