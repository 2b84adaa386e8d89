//! End-to-end tests of traces, logs and statics, on the back end that `AQLRT_BACKEND` names. Those
//! with `hsa` in their names need launchers or two GPUs.

#[path = "../../tests/support.rs"]
mod support;

mod files;
mod logs;
mod reader;
mod statics;
mod timeline;
