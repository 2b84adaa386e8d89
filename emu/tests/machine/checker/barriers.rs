//! Barriers that part of a workgroup misses.

use std::sync::LazyLock;

use aqlrt_emu::Checks;

use super::{catches, passes};
use crate::tools::Build;

const SOURCE: &str = r#"#line 1 "/k.c"
KERNEL waves_skip(u32 *out, u32 is_right) {
  if (LOCAL_ID < 64 || is_right) barrier();
  out[ID] = 1;
  barrier();
}
KERNEL lanes_skip(u32 *out, u32 is_right) {
  if (LOCAL_ID % 32 != 5 || is_right) barrier();
  out[ID] = 1;
  barrier();
}
KERNEL uneven_loop(u32 *out, u32 is_right) {
  for (u32 at = is_right ? 0 : LOCAL_ID; at < 320; at += 128) { out[ID] += at; barrier(); }
  out[ID] += 1;
  barrier();
}
KERNEL waves_return(u32 *out, u32 is_right) {
  if (LOCAL_ID >= 64 && !is_right) return;
  barrier();
  out[ID] = 1;
  barrier();
}
KERNEL lanes_return(u32 *out, u32 is_right) {
  barrier();
  if (LOCAL_ID >= 123 && !is_right) return;
  barrier();
  out[ID] = 1;
  barrier();
}"#;

static OBJECTS: LazyLock<[Vec<u8>; 2]> =
    LazyLock::new(|| [Build::WAVE32, Build::WAVE64].map(|it| it.compile_with(SOURCE, &["-g"])));

#[test]
fn waves_must_meet_at_the_same_barrier() {
    for object in &*OBJECTS {
        let parts = ["wave 0 at another", "/k.c:2:", "/k.c:4:", "(`s_barrier`"];
        catches(object, "waves_skip", Checks::Full, &parts);
        catches(object, "uneven_loop", Checks::Full, &parts[..1]);
    }
}

#[test]
fn a_lane_that_was_absent_cannot_come_back() {
    let parts = ["an earlier one", "/k.c:7:", "/k.c:9:", "wave 0, lane 5"];
    for object in &*OBJECTS {
        catches(object, "lanes_skip", Checks::Full, &parts);
    }
}

#[test]
fn returning_early_is_a_fault_only_in_strict_mode() {
    for (object, lane) in OBJECTS.iter().zip(["wave 3, lane 27", "wave 1, lane 59"]) {
        for (name, place) in [("waves_return", "/k.c:18:"), ("lanes_return", lane)] {
            passes(object, name, Checks::Full, false);
            catches(object, name, Checks::Strict, &["have returned", place]);
        }
    }
}
