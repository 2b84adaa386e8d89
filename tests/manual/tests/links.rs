//! What the pages refer to exists.

use std::fs;
use std::path::{Path, PathBuf};

use crate::pages::{self, Page, ROOT};

/// The file that a relative link leads to.
fn follow(page: &Page, link: &str) -> Result<PathBuf, String> {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let path = match file {
        "" => page.path.clone(),
        _ => page.path.with_file_name(file),
    };
    let broken = |lack| format!("{}: ({link}) leads to no {lack}", page.path.display());
    let path = path.canonicalize().map_err(|_| broken("file"))?;
    if !anchor.is_empty() && !Page::read(&path).anchors.iter().any(|it| it == anchor) {
        return Err(broken("heading"));
    }
    Ok(path)
}

fn relative_links(page: &Page) -> impl Iterator<Item = Result<PathBuf, String>> {
    let links = page.links.iter().filter(|link| !link.contains("://"));
    links.map(|link| follow(page, link))
}

#[test]
fn relative_links_and_their_anchors_resolve() {
    let pages = pages::all();
    let broken = Vec::from_iter(
        pages
            .iter()
            .flat_map(relative_links)
            .filter_map(Result::err),
    );
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn the_readme_leads_to_every_page() {
    let readme = Page::read(&Path::new(ROOT).join("README.md"));
    let reached = Vec::from_iter(relative_links(&readme).flatten());
    for page in pages::all().iter().filter(|it| it.path != readme.path) {
        assert!(
            reached.contains(&page.path),
            "it has no link to {}.md",
            page.name()
        );
    }
}

#[test]
fn the_tests_that_are_to_confirm_assumptions_exist() {
    let page = Page::read(&Path::new(ROOT).join("docs/hardware.md"));
    let mut count = 0;
    for span in &page.spans {
        let [part, module, start] = Vec::from_iter(span.split("::"))[..] else {
            continue;
        };
        let folder = match part {
            "bench" => continue,
            "tests" | "rocr" => part.to_owned(),
            _ => format!("{part}/tests"),
        };
        let source = fs::read_to_string(format!("{ROOT}/tests/{folder}/{module}.rs"));
        let exists = source.is_ok_and(|text| text.contains(&format!("#[test]\nfn {start}")));
        assert!(exists, "there is no test `{span}`");
        count += 1;
    }
    assert!(count > 0);
}
