//! A package's API as text, with one promise on each line.

use std::collections::HashMap;

use crate::rustdoc::Workspace;
use crate::{Result, items};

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
        for line in items::lines(&workspace.describe(package, features)?)? {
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
