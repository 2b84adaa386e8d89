//! `aqlrt emulate`, under AMD's own ROCr and HIP. `ROCM_PATH` names the prefix that holds them.

mod checker;
mod command_line;
mod device_libraries;
mod faults;
mod features;
mod rig;
mod topology;
