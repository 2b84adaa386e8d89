//! The manual's kernels, with a module for each page. `build.rs` says how they get here.

#![no_std]

pub mod assumed;
mod in_kernels;

/// The statements of a block of the manual, by its page and its section.
#[macro_export]
macro_rules! fragment {
    ($page:ident::$name:ident) => {{
        #[allow(unused_imports)]
        use $crate::$page::*;
        include!(concat!(
            env!("OUT_DIR"),
            "/",
            stringify!($page),
            ".",
            stringify!($name),
            ".rs"
        ))
    }};
}

macro_rules! page {
    ($page:ident) => {
        #[allow(
            missing_docs,
            unused,
            clippy::all,
            reason = "a page shows only what makes its point"
        )]
        pub mod $page {
            use aqlrt_device::prelude::*;

            use crate::assumed::*;

            include!(concat!(env!("OUT_DIR"), "/", stringify!($page), ".rs"));
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/modules.rs"));
