//! The variables of a module from clang.

use aqlrt::raw::{HardwareQueue, Module, Signal};
use aqlrt::{ErrorKind, Grid};

use crate::raw_support::{compile, link};
use crate::support::{PATIENCE, assert_fails, runtime};

const SOURCE: &str = r#"
#define EXPORTED __attribute__((visibility("protected")))
EXPORTED int terms[3] = {1, 2, 3};
EXPORTED long sum;
EXPORTED __attribute__((amdgpu_kernel)) void add_up(void) { sum = terms[0] + terms[1] + terms[2]; }
"#;

#[test]
fn variables_are_copied_by_name_and_only_whole() {
    let rt = runtime();
    let gpu = rt.gpu(0).unwrap();
    let module = Module::load(&gpu, &link(&compile(SOURCE, &["-xc", "-mcpu=gfx1100"]))).unwrap();
    let (queue, done) = (
        HardwareQueue::new(&gpu, 64).unwrap(),
        Signal::new(&rt, 1).unwrap(),
    );
    let dispatch = module
        .kernel("add_up")
        .unwrap()
        .prepare(Grid::linear(1, 1))
        .finish()
        .unwrap();
    let mut packet = dispatch.packet();
    packet.completion_signal = done.handle();
    let (mut terms, mut sum) = ([0i32; 3], [0i64]);
    // SAFETY: they are integers, the kernel runs only between the copies, and all outlives it.
    unsafe {
        module.read_static("terms", &mut terms).unwrap();
        module.write_static("terms", &[10i32, 20, 30]).unwrap();
        queue.enqueue(&packet).unwrap();
        done.wait_for_zero(PATIENCE).unwrap();
        module.read_static("sum", &mut sum).unwrap();
        assert_eq!((terms, sum), ([1, 2, 3], [60]));

        let short = module.write_static("terms", &[0i32; 2]);
        assert_fails(
            short,
            ErrorKind::InvalidInput,
            &["`terms` has 12 bytes, not 8"],
        );
        let long = module.read_static("sum", &mut terms);
        assert_fails(
            long,
            ErrorKind::InvalidInput,
            &["`sum` has 8 bytes, not 12"],
        );
        for name in ["absent", "", "su\0m"] {
            assert_fails(
                module.read_static(name, &mut sum),
                ErrorKind::Load,
                &["no variable"],
            );
        }
    }
}
