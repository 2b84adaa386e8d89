//! Reading README.md and the pages in docs/, for the build script and the tests.

#![allow(dead_code, reason = "each of the two uses a part")]

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

/// The top of the checkout.
pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

#[derive(Default)]
pub struct Page {
    pub path: PathBuf,
    /// Those of its headings, as GitHub spells them.
    pub anchors: Vec<String>,
    pub blocks: Vec<Block>,
    /// Where its links and images lead.
    pub links: Vec<String>,
    /// What it has between single backticks.
    pub spans: Vec<String>,
}

/// A fenced block of code.
pub struct Block {
    pub language: String,
    /// The line of its opening fence, from 1.
    pub line: usize,
    /// The anchor of the heading above it.
    pub section: String,
    pub text: String,
}

pub fn all() -> Vec<Page> {
    let docs = fs::read_dir(Path::new(ROOT).join("docs")).unwrap();
    let mut paths = Vec::from_iter(docs.map(|entry| entry.unwrap().path()));
    paths.retain(|path| path.extension().is_some_and(|it| it == "md"));
    paths.push(Path::new(ROOT).join("README.md"));
    paths.sort();
    paths.iter().map(|path| Page::read(path)).collect()
}

impl Page {
    pub fn read(path: &Path) -> Self {
        let source = fs::read_to_string(path).unwrap();
        let path = path.canonicalize().unwrap();
        let (mut page, mut text) = (
            Self {
                path,
                ..Self::default()
            },
            String::new(),
        );
        let mut language = String::new();
        for (event, range) in Parser::new_ext(&source, Options::ENABLE_TABLES).into_offset_iter() {
            match event {
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => page.add_anchor(&text),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    language = match kind {
                        CodeBlockKind::Fenced(info) => info.split([',', ' ']).take(1).collect(),
                        CodeBlockKind::Indented => String::new(),
                    };
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.push(Block {
                    language: language.to_lowercase(),
                    line: source[..range.start].matches('\n').count() + 1,
                    section: page.anchors.last().cloned().unwrap_or_default(),
                    text: text.clone(),
                }),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Text(more) => text += &more,
                Event::Code(span) => {
                    text += &span;
                    page.spans.push(span.into_string());
                }
                _ => {}
            }
        }
        page
    }

    /// Its file's name, without `.md`.
    pub fn name(&self) -> &str {
        self.path.file_stem().unwrap().to_str().unwrap()
    }

    fn add_anchor(&mut self, heading: &str) {
        let kept = |it: &char| it.is_alphanumeric() || " -_".contains(*it);
        let plain =
            String::from_iter(heading.to_lowercase().chars().filter(kept)).replace(' ', "-");
        let numbered = (1..).map(|number| format!("{plain}-{number}"));
        let mut candidates = [plain.clone()].into_iter().chain(numbered);
        let anchor = candidates.find(|it| !self.anchors.contains(it));
        self.anchors.extend(anchor);
    }
}
