//! Tests of README.md and docs/. Their Rust is tested by compiling this package.

#[path = "../pages.rs"]
mod pages;

mod foreign;
mod links;
mod on_the_host;
