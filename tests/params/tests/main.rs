//! Kernels' attributes, parameters, families and crates. Tests in a module named `from_kernels` need
//! an AMD GPU or the emulator.

#[path = "../../tests/support.rs"]
mod support;

mod attributes;
mod crates;
mod families;
mod foreign;
mod values;
