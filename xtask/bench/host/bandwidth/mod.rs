//! Ordinary kernels: their registers on AMD GPUs, and their speed beside CUDA C on an NVIDIA GPU.

#[cfg(feature = "cuda")]
mod nvidia;
mod spills;

use crate::Result;

pub fn run(arguments: &[String]) -> Result {
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [] => {
            #[cfg(feature = "cuda")]
            match crate::calls::find_nvcc() {
                Ok(()) => nvidia::run()?,
                Err(cause) => println!("No speeds are compared: {cause}."),
            }
            spills::run()
        }
        ["spills"] => spills::run(),
        #[cfg(feature = "cuda")]
        ["nvidia"] => nvidia::run(),
        _ => Err("`bandwidth` takes nothing, `spills`, or with the `cuda` feature `nvidia`".into()),
    }
}
