//! A load that races is a fault only if its value is used.

use std::sync::LazyLock;

use aqlrt_emu::Checks;

use super::{catches, passes};
use crate::tools::Build;

static OBJECTS: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| {
    [Build::WAVE32, Build::WAVE64].map(|it| it.compile(include_str!("../kernels/hoisted.c")))
});

const USES: [&str; 7] = [
    "sum",
    "sum_by_wave",
    "condition",
    "index",
    "after_barrier",
    "in_a_loop",
    "wide",
];

#[test]
fn in_lds() {
    let parts = ["LDS race", "the other access is `ds_store", "(`ds_load"];
    for object in &*OBJECTS {
        for name in USES.map(|it| format!("{it}_in_lds")) {
            catches(object, &name, Checks::Full, &parts);
            passes(object, &name, Checks::Strict, true);
        }
    }
}

#[test]
fn in_memory() {
    let parts = ["a fence is missing: the load of", "may miss the store at"];
    for object in &*OBJECTS {
        for name in USES.map(|it| format!("{it}_in_memory")) {
            catches(object, &name, Checks::Full, &parts);
        }
    }
}

#[test]
fn the_report_names_the_lane_that_uses_it() {
    for (object, lane) in OBJECTS.iter().zip(["wave 3, lane 31,", "wave 1, lane 63,"]) {
        for name in ["sum_in_lds", "sum_in_memory", "used_after_the_store"] {
            catches(object, name, Checks::Full, &[lane]);
        }
    }
}

#[test]
fn the_load_may_come_before_the_store() {
    for object in &*OBJECTS {
        let at_the_store = ["the other access is `ds_load", "(`ds_store"];
        catches(object, "used_before_the_store", Checks::Full, &at_the_store);
        let at_the_load = ["the other access is `ds_store", "(`ds_load"];
        catches(object, "used_after_the_store", Checks::Full, &at_the_load);
    }
}

#[test]
fn a_value_that_is_no_longer_followed_counts_as_used() {
    for object in &*OBJECTS {
        catches(object, "long_sum", Checks::Full, &["LDS race"]);
    }
}
