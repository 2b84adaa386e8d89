//! The items of one build as lines, less what could change without any user's seeing it.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use public_api::PublicItem;

use crate::Result;

/// Traits that the compiler implements and that stable code cannot name.
const UNSTABLE_TRAITS: [&str; 3] = ["Freeze", "StructuralPartialEq", "UnsafeUnpin"];

/// The distinct lines for the crate that rustdoc has described in `json`.
pub fn lines(json: &Path) -> Result<Vec<String>> {
    let api = public_api::Builder::from_rustdoc_json(json)
        .omit_blanket_impls(true)
        .build()?;
    let modules: HashSet<_> = (api.items())
        .filter_map(|item| Some(item.to_string().strip_prefix("pub mod ")?.to_owned()))
        .collect();
    let (mut trait_impls, mut tuple_impls) = (HashSet::new(), HashSet::new());
    let (mut seen, mut lines) = (HashSet::new(), Vec::new());
    let mut bounded_impls = HashMap::new();
    for item in api.items() {
        let mut line = shorten_paths(&text(item), &modules);
        let is_in = |impls: &HashSet<_>| item.parent_id().is_some_and(|id| impls.contains(&id));
        // A trait gives the signatures of its functions, and a pair shows what longer tuples do.
        if is_in(&tuple_impls) || (is_in(&trait_impls) && !line.starts_with("pub type")) {
            continue;
        }
        if let Some((head, implementor)) = trait_impl(&line) {
            trait_impls.insert(item.id());
            if UNSTABLE_TRAITS.iter().any(|name| head.ends_with(name)) {
                continue;
            }
            if let Some(short) = for_long_tuple(head, implementor) {
                tuple_impls.insert(item.id());
                line = short;
            }
        } else if line.starts_with("impl") {
            // Its bounds are each method's.
            if line.contains(": ") {
                bounded_impls.insert(item.id(), line);
            }
            continue;
        } else if let Some(block) = item.parent_id().and_then(|id| bounded_impls.get(&id)) {
            line = format!("{line} in {block}");
        }
        // Private fields.
        let line = line.replace("(_)", "").replace("(_, _)", "");
        if seen.insert(line.clone()) {
            lines.push(line);
        }
    }
    Ok(lines)
}

/// As `public-api` shows it, with the colon that it leaves out of `Trait<Type: Bound>`.
fn text(item: &PublicItem) -> String {
    let mut text = String::new();
    for token in item.tokens().map(|token| token.text()) {
        if text.ends_with(char::is_alphanumeric) && token.starts_with(char::is_alphabetic) {
            text += ": ";
        }
        text += token;
    }
    text
}

/// What stands before and after the `for`, if `line` implements a trait.
fn trait_impl(line: &str) -> Option<(&str, &str)> {
    let is_impl = line.trim_start_matches("unsafe ").starts_with("impl");
    line.split_once(" for ").filter(|_| is_impl)
}

/// A short line for an impl for a tuple of three or more.
fn for_long_tuple(head: &str, implementor: &str) -> Option<String> {
    let fields = implementor.strip_prefix('(')?.strip_suffix(')')?;
    let count = fields.split(", ").count();
    let name = head.rsplit_once("> ")?.1.split('<').next()?;
    (count > 2 && !fields.contains('<')).then(|| format!("impl {name} for a tuple of {count}"))
}

/// Rustdoc names some items by where they are defined, which may be private and may move.
fn shorten_paths(line: &str, public_modules: &HashSet<String>) -> String {
    let is_in_path = |c: char| c.is_alphanumeric() || c == '_' || c == ':';
    let shorten = |path: &str| {
        let segments: Vec<_> = path.split("::").collect();
        // It may be a function, or begin with a type.
        let is_module = |it: &&&str| it.starts_with(char::is_lowercase);
        let most = segments[..segments.len() - 1].iter().take_while(is_module);
        let (modules, item) = segments.split_at(most.count());
        let kept = match modules {
            ["core" | "alloc" | "std", "error" | "fmt" | "io", ..] => &modules[1..2],
            ["core" | "alloc" | "std", ..] => &[],
            _ if public_modules.contains(&modules.join("::")) => modules,
            _ => &modules[..modules.len().min(1)],
        };
        [kept, item].concat().join("::")
    };
    (line.split_inclusive(|c| !is_in_path(c)).map(shorten)).collect()
}
