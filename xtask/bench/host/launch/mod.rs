//! What a launch costs: allocations and system calls on the host, and time on a GPU.

mod counts;
#[cfg(feature = "cuda")]
mod driver;
#[cfg(feature = "cuda")]
mod latency;
mod times;
mod tracer;

use crate::Result;

pub fn run(arguments: &[String]) -> Result {
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [] => {
            #[cfg(feature = "cuda")]
            latency::run()?;
            counts::run()
        }
        ["counts"] => counts::run(),
        ["times"] => times::run(),
        #[cfg(feature = "cuda")]
        ["latency"] => latency::run(),
        [counts::CHILD, machine] => counts::child(machine),
        _ => Err(
            "`launch` takes nothing, `counts`, `times`, or with the `cuda` feature `latency`"
                .into(),
        ),
    }
}
