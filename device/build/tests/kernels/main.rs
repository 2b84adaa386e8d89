//! Builds small kernel packages with Cargo, as a user would, and reads what comes out.

mod announcements;
mod bundle;
mod errors;
mod fixture;
mod layouts;
mod offline;
mod rebuilds;
mod targets;
mod toolchain;
