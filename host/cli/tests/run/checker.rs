//! The emulator's checks, as the library and the command pass them on.

use std::collections::BTreeSet;
use std::time::Duration;

use aqlrt::raw::Module;
use aqlrt::{Backend, ErrorKind, Grid, Runtime};

use crate::desk::{Desk, ONE, On, compile, on_both};
use crate::rig::run;

fn put_kernels_on(desk: &Desk) {
    desk.write("k.co", compile("mistakes.c", "-mcpu=gfx1100 -g"));
}

#[test]
fn each_variable_turns_on_its_checks() {
    on_both(|desk| {
        put_kernels_on(desk);
        for (check, strict, needed) in [("0", "0", 0), ("1", "0", 1), ("0", "1", 2)] {
            let mirror = |barriers: u32| {
                let line =
                    format!("run k.co mirror --grid 64 --workgroup 64 out:o:256 u32:{barriers}");
                let mut command = desk.command(&line);
                command.envs([("AQLRT_EMU_CHECK", check), ("AQLRT_EMU_STRICT", strict)]);
                command
            };
            run(&mut mirror(needed)).clean();
            if let Some(too_few) = needed.checked_sub(1) {
                desk.assert_fails(&mut mirror(too_few), 1, &["LDS race", "mistakes.c:13:"]);
            }
        }
    });
}

#[test]
fn the_remedy_for_a_stack_overflow_works() {
    on_both(|desk| {
        put_kernels_on(desk);
        let line = format!("run k.co recurse {ONE} out:sum:4");
        desk.refuses(&line, 1, &["stack overflow", "`--stack`", "mistakes.c:"]);
        desk.aqlrt(&format!("{line} --stack 65536")).clean();
        assert_eq!(desk.words("sum"), [500_500]);
    });
}

#[test]
fn the_address_of_a_dropped_buffer_faults() {
    let desk = Desk::new(On::Emu);
    put_kernels_on(&desk);
    let runtime = Runtime::builder().backend(Backend::Emu).build().unwrap();
    let gpu = runtime.gpu(0).unwrap();
    let (module, queue) = (
        Module::open(&gpu, desk.path("k.co")).unwrap(),
        gpu.queue().unwrap(),
    );
    let dropped = [(); 64].map(|()| gpu.zeroed::<u32>(1).unwrap().address().0);
    assert_eq!(BTreeSet::from(dropped).len(), dropped.len());
    let set = module.kernel("set").unwrap().prepare(Grid::of(1));
    // SAFETY: it is not, but the emulator stops the store.
    let launch = unsafe { set.arg(dropped[0]).launch(&queue) }.unwrap();
    let error = launch.wait_timeout(Duration::from_secs(60)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Fault);
    assert!(error.to_string().contains("use after free"), "{error}");
}
