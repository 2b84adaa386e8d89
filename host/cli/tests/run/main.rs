//! `aqlrt run` and `aqlrt replay`, on the emulator and on ROCr.

#[allow(dead_code, reason = "the rest serves the tests of `aqlrt emulate`")]
#[path = "../emulate/rig.rs"]
mod rig;

mod bad_input;
mod checker;
mod damage;
mod desk;
mod launches;
mod outputs;
mod profile;
mod replay;
mod sampler;
mod sampling_rocr;
