//! Takes the Rust out of the manual, and compiles its kernels for the GPU.
//!
//! A block's kernels, host functions and statics go into the library, in a module for its page. The
//! rest is a *fragment*, named `page::section`; a section's second is `page::section_2`. It is
//! compiled where `src/in_kernels.rs` or `tests/on_the_host.rs` names it, and else as the body of a
//! host function with no parameters. Every line keeps the number that it has in its page.

mod pages;

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use pages::{Block, Page, ROOT};

const CONTEXTS: [&str; 2] = ["src/in_kernels.rs", "tests/on_the_host.rs"];

/// How the items start that belong in a kernel crate.
const GPU_ITEMS: [&str; 5] = [
    "#[host_fn",
    "#[kernel",
    "aqlrt_device::statics!",
    "use aqlrt_device",
    "use core",
];
/// How the lines start that only a whole file or an item can have.
const DROPPED: [&str; 3] = ["#![", "//!", "///"];

fn main() {
    for input in ["README.md", "docs"] {
        println!("cargo::rerun-if-changed={ROOT}/{input}");
    }
    let contexts = CONTEXTS.map(|path| {
        println!("cargo::rerun-if-changed={path}");
        fs::read_to_string(path).unwrap()
    });
    let (mut modules, mut plain) = (String::new(), String::new());
    for page in pages::all() {
        let module = identifier(page.name());
        for name in take_apart(&page, &module) {
            let name = format!("{module}::{name}");
            let is_in = |text: &String| {
                ["(", ")"]
                    .iter()
                    .any(|end| text.contains(&(name.clone() + end)))
            };
            if !contexts.iter().any(is_in) {
                writeln!(plain, "given! {{ {name}(); }}").unwrap();
            }
        }
        writeln!(modules, "page!({module});").unwrap();
    }
    write("modules.rs", &modules);
    write("plain.rs", &plain);
    // compiling.md includes what its own build script would make.
    write("blur.hsaco", "");
    aqlrt_build::Kernels::new().format_panics(false).build();
}

/// Writes the page's items and fragments, and gives the fragments' names.
fn take_apart(page: &Page, module: &str) -> Vec<String> {
    let (mut items, mut names) = (String::new(), Vec::new());
    let is_rust = |block: &&Block| matches!(&*block.language, "rust" | "rs");
    for block in page.blocks.iter().filter(is_rust) {
        let (for_gpu, rest) = split(&block.text, module);
        items += &"\n".repeat(block.line - items.matches('\n').count());
        items += &for_gpu;
        if rest.lines().all(|line| code(line).is_empty()) {
            continue;
        }
        let section = identifier(&block.section);
        let numbered = (2..).map(|number| format!("{section}_{number}"));
        let mut candidates = [section.clone()].into_iter().chain(numbered);
        let name = candidates.find(|it| !names.contains(it)).unwrap();
        let padding = "\n".repeat(block.line);
        write(
            &format!("{module}.{name}.rs"),
            &format!("{{{padding}{rest}}}"),
        );
        names.push(name);
    }
    write(&format!("{module}.rs"), &items);
    names
}

/// A block's items for the GPU, and the rest. Each has empty lines where the other's are.
fn split(block: &str, module: &str) -> (String, String) {
    let (mut for_gpu, mut rest) = (String::new(), String::new());
    let (mut in_item, mut is_kernel, mut aliases) = (false, false, String::new());
    for line in block.lines() {
        let starts = |starts: &[&str]| starts.iter().any(|it| line.starts_with(it));
        in_item |= starts(&GPU_ITEMS);
        is_kernel |= starts(&["#[kernel"]) && !line.contains("extern");
        if starts(&DROPPED) {
            // Nothing of it is compiled.
        } else if !in_item {
            rest += line;
        } else if is_kernel && let Some((before, after)) = line.split_once("fn ") {
            // A kernel's name is a symbol, and another page may use the same.
            let name = after.split(['(', '<']).next().unwrap_or_default();
            write!(for_gpu, "{before}fn {module}_{after}").unwrap();
            write!(aliases, "pub use {module}_{name} as {name}; ").unwrap();
            is_kernel = false;
        } else {
            for_gpu += line;
        }
        if !line.starts_with(' ') && code(line).ends_with([';', '}']) {
            in_item = false;
        }
        for_gpu.push('\n');
        rest.push('\n');
    }
    (for_gpu + &aliases, rest)
}

/// A line without its comment.
fn code(line: &str) -> &str {
    line.split("//").next().unwrap_or_default().trim()
}

fn identifier(name: &str) -> String {
    let name = name
        .to_lowercase()
        .replace(|it: char| !it.is_ascii_alphanumeric(), "_");
    match name.starts_with(|it: char| it.is_ascii_alphabetic()) {
        true => name,
        false => format!("at_{name}"),
    }
}

/// An unchanged file keeps its time, so that nothing is compiled again.
fn write(name: &str, contents: &str) {
    let path = PathBuf::from(env::var_os("OUT_DIR").unwrap()).join(name);
    if fs::read_to_string(&path).ok().as_deref() != Some(contents) {
        fs::write(path, contents).unwrap();
    }
}
