//! What the library logs through `tracing`.

use std::fmt::{Debug, Write};
use std::sync::Mutex;

use aqlrt::{Backend, Runtime, Unchecked};
use aqlrt_tests_trace::traced::stray;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use crate::support::run;

/// Other tests' events land here too.
static LINES: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct Collector;

impl Subscriber for Collector {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target() == "aqlrt"
    }

    fn event(&self, event: &Event<'_>) {
        let mut line = event.metadata().level().to_string();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            write!(line, " {field}={value:?}").unwrap();
        });
        LINES.lock().unwrap().push(line);
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
fn starts_loads_launches_and_faults_are_logged() {
    tracing::subscriber::set_global_default(Collector).unwrap();
    let builder = Runtime::builder().backend(Backend::Emu).emulated_gpus(5);
    let queue = builder.build().unwrap().gpu(4).unwrap().queue().unwrap();
    // SAFETY: the emulator stops the store.
    run(queue.launch::<stray>(unsafe { Unchecked::new(()) }, (8,))).unwrap_err();
    let lines = LINES.lock().unwrap().clone();
    for start in [
        "INFO message=started a runtime backend=emu gpus=5",
        "DEBUG message=loaded a module gpu=4",
        "TRACE message=queueing work=\"stray\" gpu=4 queue=0",
        "ERROR message=a GPU has faulted fault=",
        "DEBUG message=failed work=\"stray\" failure=",
    ] {
        assert!(
            lines.iter().any(|it| it.starts_with(start)),
            "no `{start}` in {lines:#?}"
        );
    }
}
