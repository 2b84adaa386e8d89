//! Finding a kernel by any of its names.

use std::collections::HashMap;
use std::sync::OnceLock;

use super::mangling::{Mangled, essence};
use super::symbol::DESCRIPTOR_SUFFIX;
use super::{Plain, some_of};
use crate::error::error;
use crate::{Error, Result};

/// The most names that an error lists.
const MAX_LISTED: usize = 8;
/// The letters of a name that count towards its likeness to another, whose cost is their square.
const MAX_COMPARED: usize = 128;

type Places = HashMap<String, Vec<usize>>;

/// Some kernels, each with a `T`.
pub(crate) struct Names<T> {
    kernels: Vec<Named<T>>,
    exact: Places,
    /// By the essence of each way that C++ spells them. Most programs never need it.
    spelt: OnceLock<Places>,
}

struct Named<T> {
    /// Plain text.
    name: String,
    unit: usize,
    value: T,
}

impl<T> Default for Names<T> {
    fn default() -> Self {
        Self {
            kernels: Vec::new(),
            exact: Places::new(),
            spelt: OnceLock::new(),
        }
    }
}

fn spellings(name: &str) -> Vec<String> {
    Mangled::parse(name).map_or_else(Vec::new, |it| it.spellings())
}

impl<T> Names<T> {
    /// `name` is plain text.
    pub(crate) fn add(&mut self, name: &str, unit: usize, value: T) {
        let name = name.to_owned();
        let places = self.exact.entry(name.clone()).or_default();
        places.push(self.kernels.len());
        self.kernels.push(Named { name, unit, value });
        self.spelt.take();
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &T> {
        self.kernels.iter().map(|it| &it.value)
    }

    /// The kernel that goes by `asked`. Of the copies of one template, the first that `is_usable`.
    pub(crate) fn find(&self, asked: &str, is_usable: impl Fn(&T) -> bool) -> Result<&T> {
        let asked = Plain(asked).to_string();
        let mut found = self.matches(&asked);
        if let ([], Some((name, unit))) = (found.as_slice(), asked.rsplit_once('@')) {
            found = self.matches(name);
            found.retain(|it| unit.parse() == Ok(it.unit));
        }
        let Some((first, others)) = found.split_first() else {
            return Err(self.missing(&asked));
        };
        let is_shared = || Mangled::parse(&first.name).is_some_and(|it| it.is_shared_template());
        if others.is_empty() || others.iter().all(|it| it.name == first.name) && is_shared() {
            let usable = found.iter().find(|it| is_usable(&it.value));
            return Ok(&usable.unwrap_or(first).value);
        }
        Err(error!(
            InvalidInput,
            "`{asked}` is ambiguous: {} kernels go by it; name one of {}",
            found.len(),
            some_of(found.iter().map(|it| self.label(it)), MAX_LISTED)
        ))
    }

    fn matches(&self, name: &str) -> Vec<&Named<T>> {
        let bare = name.strip_suffix(DESCRIPTOR_SUFFIX).unwrap_or(name);
        let exact = self.exact.get(name).or_else(|| self.exact.get(bare));
        let places = exact.or_else(|| self.spelt().get(&essence(bare)));
        let places = places.into_iter().flatten();
        places.map(|at| &self.kernels[*at]).collect()
    }

    fn spelt(&self) -> &Places {
        self.spelt.get_or_init(|| {
            let mut places = Places::new();
            for (at, kernel) in self.kernels.iter().enumerate() {
                for spelling in spellings(&kernel.name) {
                    places.entry(essence(&spelling)).or_default().push(at);
                }
            }
            places
        })
    }

    /// A name that finds `kernel` alone, in quotes.
    fn label(&self, kernel: &Named<T>) -> String {
        let spelt = Mangled::parse(&kernel.name).and_then(|it| it.with_parameters());
        let is_own = |spelt: &String| self.matches(spelt).iter().all(|it| it.name == kernel.name);
        let name = Plain(spelt.filter(is_own).unwrap_or_else(|| kernel.name.clone()));
        match self.exact[&kernel.name].len() {
            1 => format!("`{name}`"),
            _ => format!("`{name}@{}`", kernel.unit),
        }
    }

    fn missing(&self, asked: &str) -> Error {
        let count = self.kernels.len();
        let all = || some_of(self.kernels.iter().map(|it| self.label(it)), MAX_LISTED);
        let hint = match self.nearest(asked.strip_suffix(DESCRIPTOR_SUFFIX).unwrap_or(asked)) {
            None => "it has none at all".to_owned(),
            Some(nearest) if count == 1 => format!("did you mean {nearest}, its only one?"),
            Some(nearest) if count <= MAX_LISTED => {
                format!("did you mean {nearest}? It has {}", all())
            }
            Some(nearest) => format!("did you mean {nearest}? `aqlrt inspect` lists all {count}"),
        };
        error!(InvalidInput, "the module has no kernel `{asked}`; {hint}")
    }

    /// In quotes, and spelt in the way that is most like `asked`.
    fn nearest(&self, asked: &str) -> Option<String> {
        let fold = |name: &str| -> String {
            let letters = name.chars().filter(|it| !it.is_whitespace());
            letters
                .flat_map(char::to_lowercase)
                .take(MAX_COMPARED)
                .collect()
        };
        let asked = fold(asked);
        let distance = |name: &String| {
            // Leaving out the namespaces is one mistake, however long they are.
            let name = &name.replace("(anonymous namespace)", "anonymous namespace");
            let path = name.split(['<', '(']).next().unwrap_or_default();
            let unqualified = &name[path.rfind("::").map_or(0, |at| at + 2)..];
            let to = |name| strsim::osa_distance(&asked, &fold(name));
            match unqualified.len() == name.len() {
                true => to(name),
                false => to(name).min(to(unqualified) + 1),
            }
        };
        let names = (self.kernels.iter())
            .flat_map(|it| spellings(&it.name).into_iter().chain([it.name.clone()]));
        Some(format!("`{}`", Plain(names.min_by_key(distance)?)))
    }
}
