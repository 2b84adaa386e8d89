//! End-to-end tests of buffers and queues, on the back end that `AQLRT_BACKEND` names. Those with `hsa`
//! in their names need launchers, a second GPU or the emulator.

#[path = "../../tests/support.rs"]
mod support;

mod batches;
mod buffers;
mod futures;
mod order;

use std::sync::{Mutex, mpsc};

use aqlrt::{Gpu, Grid, Queue, Runtime};
use aqlrt_tests_streams::turnstile;

/// Long enough that work which is free to start has started.
const GLANCE: std::time::Duration = std::time::Duration::from_millis(100);

struct Rig {
    rt: Runtime,
    gpu: Gpu,
    queue: Queue,
    /// Lets one call of `turnstile` return.
    pass: mpsc::Sender<()>,
}

/// Runs `test` with a deadline.
fn with_rig(test: impl FnOnce(Rig) + Send + 'static) {
    support::within_deadline(|| {
        let (rt, (pass, passes)) = (support::runtime(), mpsc::channel());
        let passes = Mutex::new(passes);
        rt.serve::<turnstile>(move |()| _ = passes.lock().unwrap().recv());
        let gpu = rt.gpu(0).unwrap();
        let queue = gpu.queue().unwrap();
        test(Rig {
            rt,
            gpu,
            queue,
            pass,
        });
    });
}

fn over(items: usize) -> Grid {
    Grid::linear(items, 64)
}
