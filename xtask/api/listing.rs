//! A package's API as text, with one promise on each line.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::Result;
use crate::rustdoc::Workspace;

/// Traits that the compiler implements and that stable code cannot name.
const UNSTABLE_TRAITS: [&str; 3] = ["Freeze", "StructuralPartialEq", "UnsafeUnpin"];

/// The features of `package`, and then its items. An item that is not in every build ends with
/// the builds that have it.
pub fn of(workspace: &Workspace, package: &str) -> Result<String> {
    let mut text = String::new();
    let mut optional = Vec::new();
    for (feature, implied) in workspace.features(package) {
        text += &format!("feature {feature}\n");
        for other in implied {
            text += &format!("feature {feature} turns on {other}\n");
        }
        if feature != "default" {
            optional.push(feature);
        }
    }

    // The first has the most items, so it gives them their order.
    let mut builds = Vec::new();
    if optional.len() > 1 {
        builds.push(("all features".to_owned(), optional.clone()));
    }
    builds.extend((optional.iter()).map(|&name| (format!("feature {name}"), vec![name])));
    builds.push(("no feature".to_owned(), Vec::new()));

    let mut lines = Vec::new();
    let mut found_in: HashMap<String, Vec<&str>> = HashMap::new();
    for (build, features) in &builds {
        for line in items(&workspace.describe(package, features)?)? {
            if !found_in.contains_key(&line) {
                lines.push(line.clone());
            }
            found_in.entry(line).or_default().push(build);
        }
    }
    for line in lines {
        text += &match &found_in[&line][..] {
            found if found.len() == builds.len() => format!("{line}\n"),
            ["all features", some @ ..] | some if !some.is_empty() => {
                format!("{line}  // with {}\n", some.join(", or "))
            }
            _ => unreachable!("each line came from a build"),
        };
    }
    Ok(text)
}

/// The distinct lines for one build.
fn items(json: &Path) -> Result<Vec<String>> {
    let api = public_api::Builder::from_rustdoc_json(json)
        .omit_blanket_impls(true)
        .build()?;
    let mut trait_impls = HashSet::new();
    let mut seen = HashSet::new();
    let mut lines = Vec::new();
    for item in api.items() {
        let line = shorten_paths(&item.to_string());
        let is_impl = line.starts_with("impl") || line.starts_with("unsafe impl");
        let says_nothing = if is_impl && line.contains(" for ") {
            trait_impls.insert(item.id());
            (UNSTABLE_TRAITS.iter()).any(|name| line.contains(&format!("{name} for ")))
        } else {
            // The trait gives the signatures of its functions.
            let parent = item.parent_id();
            parent.is_some_and(|id| trait_impls.contains(&id)) && !line.starts_with("pub type")
        };
        if !says_nothing && seen.insert(line.clone()) {
            lines.push(line);
        }
    }
    Ok(lines)
}

/// Rustdoc names another crate's item by where it is defined, which may be private and may move.
fn shorten_paths(line: &str) -> String {
    let is_in_path = |c: char| c.is_alphanumeric() || c == '_' || c == ':';
    let mut text = String::new();
    for piece in line.split_inclusive(|c| !is_in_path(c)) {
        let segments: Vec<_> = piece.split("::").collect();
        text += &match segments[..] {
            [_, module, .., name] if is_standard(segments[0]) => match module {
                "fmt" | "io" | "error" => format!("{module}::{name}"),
                _ => name.to_owned(),
            },
            ["aqlrt_abi" | "bytemuck" | "half", module, name]
                if module.starts_with(char::is_lowercase) && module != "typed" =>
            {
                format!("{}::{name}", segments[0])
            }
            _ => piece.to_owned(),
        };
    }
    text
}

fn is_standard(krate: &str) -> bool {
    matches!(krate, "core" | "alloc" | "std")
}
