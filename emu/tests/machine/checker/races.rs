//! Races on LDS.

use std::sync::LazyLock;

use aqlrt_emu::Checks;

use super::{catches, passes};
use crate::tools::Build;

const SOURCE: &str = concat!("#line 1 \"/races.c\"\n", include_str!("../kernels/races.c"));

static OBJECTS: LazyLock<[Vec<u8>; 3]> = LazyLock::new(|| {
    [
        Build::WAVE32.compile_with(SOURCE, &["-g"]),
        Build::WAVE64.compile_with(SOURCE, &["-g"]),
        Build::WAVE32.compile_with(SOURCE, &["-g", "-mcumode"]),
    ]
});

static UNOPTIMISED: LazyLock<Vec<u8>> =
    LazyLock::new(|| Build::WAVE32.compile_with(SOURCE, &["-g", "-O0"]));

#[test]
fn a_read_that_may_precede_the_first_store_is_a_race() {
    let parts = [
        "LDS race",
        "before anything was stored",
        "the other access is `",
        "/races.c:",
        ", lane ",
    ];
    for object in &OBJECTS[..2] {
        for name in ["mirror", "mirror_through_flat", "broadcast", "histogram"] {
            catches(object, name, Checks::Full, &parts);
        }
    }
    catches(&UNOPTIMISED, "broadcast", Checks::Full, &["LDS race"]);
}

#[test]
fn so_is_any_access_that_cannot_be_atomic() {
    for object in &OBJECTS[..2] {
        for name in ["reuse_wide", "reuse_pairs", "overwrite"] {
            catches(object, name, Checks::Full, &["cannot be an atomic"]);
        }
    }
}

#[test]
fn single_words_race_only_in_strict_mode() {
    for object in &*OBJECTS {
        passes(object, "racing_atomics", Checks::Full, true);
        passes(object, "reuse_words", Checks::Full, false);
    }
    for object in &OBJECTS[..2] {
        catches(object, "reuse_words", Checks::Strict, &["strict checking"]);
    }
}

#[test]
fn release_and_acquire_order_waves() {
    for checks in [Checks::Full, Checks::Strict] {
        for name in ["count_in_lds", "count_in_memory"] {
            catches(&OBJECTS[0], name, checks, &["LDS race"]);
            catches(&OBJECTS[1], name, checks, &["LDS race"]);
            passes(&OBJECTS[2], name, checks, true);
        }
        catches(&OBJECTS[0], "relay", checks, &["LDS race"]);
    }
}

#[test]
fn other_bytes_and_equal_values_do_not_conflict() {
    for object in &*OBJECTS {
        passes(object, "neighbouring_bytes", Checks::Strict, true);
        passes(object, "same_value", Checks::Strict, true);
    }
}

#[test]
fn atomics_that_lds_lacks_race_only_on_their_own_bytes() {
    for object in [&OBJECTS[0], &OBJECTS[1], &UNOPTIMISED] {
        for name in [
            "add_to_bytes",
            "add_to_halves",
            "or_into_bytes",
            "add_doubles",
        ] {
            for checks in [Checks::Full, Checks::Strict] {
                catches(object, name, checks, &["LDS race"]);
            }
        }
    }
}

#[test]
fn a_load_that_no_swap_follows_is_no_guess() {
    let parts = ["before anything was stored", "ds_load_b32", "ds_store_b8"];
    for object in &OBJECTS[..2] {
        for name in [
            "no_swap_before_the_end",
            "no_swap_before_a_barrier",
            "no_swap_for_long",
        ] {
            catches(object, name, Checks::Full, &parts);
        }
    }
}

#[test]
fn a_flag_need_not_be_polled() {
    for object in &*OBJECTS {
        passes(object, "one_look", Checks::Strict, true);
    }
}
