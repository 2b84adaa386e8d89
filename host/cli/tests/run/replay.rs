//! Captures run again, on the other back end.

use aqlrt::ErrorKind::Unsupported;
use aqlrt::code::File;
use aqlrt::raw::Module;
use aqlrt::{Backend, Grid, Runtime, Unchecked};
use aqlrt_tests_capture::{announce, recurse};

use crate::desk::{Desk, FOUR, ONE, On, compile, on_both};
use crate::rig;

fn emulator() -> Runtime {
    Runtime::builder().backend(Backend::Emu).build().unwrap()
}

#[test]
fn a_capture_of_one_back_end_replays_on_the_other() {
    on_both(|desk| {
        let (other, name) = match desk.on {
            On::Emu => (On::Rocr, "rocr"),
            On::Rocr => (On::Emu, "emu"),
        };
        for launch in [
            "c.co scale in:in out:out:16 u32:3",
            "rust.co sum in:in u64:4 in:in u64:4 out:out:16 u64:4",
        ] {
            desk.aqlrt(&format!("run {launch} {FOUR} --capture saved"))
                .clean();
            let before = desk.survey();
            let report = rig::run(&mut desk.command_on(other, "replay saved")).clean();
            assert!(report.contains(&format!("the {name} back end")), "{report}");
            assert!(report.contains("buffer 0 (argument 0): all 16 bytes match"));
            assert!(desk.survey() == before);
        }
    });
}

#[test]
fn a_capture_is_the_same_wherever_it_was_made() {
    let desk = Desk::new(On::Emu);
    let line = format!("run c.co scale in:in out:out:16 u32:3 {FOUR} --capture saved");
    desk.aqlrt(&line).clean();
    let first = desk.survey();
    rig::run(&mut desk.command_on(On::Rocr, &line)).clean();
    assert!(desk.survey() == first);
}

#[test]
fn of_a_host_file_a_capture_holds_the_kernels_bundle_with_all_its_targets() {
    let desk = Desk::new(On::Emu);
    let run = |tool, line: &str| {
        rig::run(
            rig::tool(tool)
                .current_dir(desk.path(""))
                .args(line.split(' ')),
        )
        .success();
    };
    let bundle = compile("shared.hip", "--offload-arch=gfx942");
    let first = compile("shared.hip", "--offload-compress -Drotate=other");
    desk.write("fatbin", [&first[..], &[0; 5], &bundle].concat());
    desk.write("host.c", "");
    run("clang", "-c host.c");
    run(
        "llvm-objcopy",
        "--add-section .hip_fatbin=fatbin host.o two",
    );
    let targets = "-targets=host-x86_64-unknown-linux-gnu,hip-amdgcn-amd-amdhsa--gfx1100";
    let files = "-input=host.o -input=hip.co -output=sections";
    run(
        "clang-offload-bundler",
        &format!("-type=o {targets} {files}"),
    );

    let launch = format!("demo::rotate {FOUR} --lds 16 in:in u32:4 --capture saved");
    for file in ["sections", "two"] {
        desk.aqlrt(&format!("run {file} {launch}")).clean();
        desk.aqlrt("replay saved").clean();
    }
    assert!(desk.read("saved/code") == bundle);
}

#[test]
fn the_first_differing_byte_of_each_buffer_is_reported() {
    on_both(|desk| {
        let line = format!("run c.co scale in:in out:out:16 u32:3 {FOUR} --capture saved");
        desk.aqlrt(&line).clean();
        let manifest = String::from_utf8(desk.read("saved/capture.json")).unwrap();
        let edited = manifest.replace("03000000", "03010000");
        desk.write("saved/capture.json", edited);
        let report = desk
            .refuses("replay saved", 1, &["first in buffer 1"])
            .stdout;
        let expected = "buffer 0 (argument 0): all 16 bytes match\n\
            buffer 1 (argument 1): first differs at byte 1: captured 0x00, replayed 0x01 \
            (4 of 16 bytes differ)\n";
        assert!(report.ends_with(expected), "{report}");
    });
}

#[test]
fn a_replay_takes_the_captured_wave_size_unless_told_otherwise() {
    let desk = Desk::new(On::Emu);
    let mut run = desk.command(&format!(
        "run rust.co lanes {ONE} out:out:4 u64:1 --capture saved"
    ));
    rig::run(run.env("AQLRT_WAVE_SIZE", "64")).clean();
    desk.aqlrt("replay saved").clean();
    let mut replay = desk.command("replay saved");
    desk.assert_fails(replay.env("AQLRT_WAVE_SIZE", "32"), 1, &["differs"]);
}

#[test]
fn a_launch_that_failed_fails_again_or_is_said_not_to() {
    let (desk, rt) = (Desk::new(On::Emu), emulator());
    let gpu = rt.gpu(0).unwrap();
    let mut data = gpu.buffer(&[4u32]).unwrap();
    let recording = gpu.queue().unwrap().capture::<announce>((), (5, &mut data));
    recording.unwrap().save(desk.path("saved")).unwrap_err();
    let words = ["past the limit", "the captured launch panicked"];
    let failed = desk.refuses("replay saved", 1, &words);
    assert_eq!(failed.stdout, "the first is 4\n");

    let manifest = String::from_utf8(desk.read("saved/capture.json")).unwrap();
    desk.write(
        "saved/capture.json",
        manifest.replace("05000000", "09000000"),
    );
    desk.refuses("replay saved", 1, &["it succeeded", words[1]]);

    let module = Module::open(&gpu, desk.path("c.co")).unwrap();
    let mut flags = gpu.zeroed::<u32>(2).unwrap();
    let endless = module.kernel("endless").unwrap().prepare(Grid::of(1));
    // SAFETY: it stays within two words.
    let recording = unsafe {
        endless
            .buffer_mut(&mut flags)
            .capture(&gpu.queue().unwrap())
    };
    let capture = recording.unwrap().into_capture().unwrap();
    capture.save(desk.path("saved")).unwrap();
    let words = ["`endless` timed out", "the captured launch did not end"];
    desk.refuses("replay saved --timeout 0.1", 1, &words);
}

#[test]
fn a_foreign_modules_variables_are_captured_unless_they_hold_addresses() {
    let (desk, rt) = (Desk::new(On::Emu), emulator());
    let gpu = rt.gpu(0).unwrap();
    let (module, queue) = (Module::load(&gpu, &desk.read("c.co")), gpu.queue().unwrap());
    let (module, mut out) = (module.unwrap(), gpu.zeroed::<u32>(1).unwrap());
    let biased = || module.kernel("biased").unwrap().prepare(Grid::of(1));
    // SAFETY: the kernel writes one word, and nothing else uses the module.
    unsafe {
        module.write_static("bias", &[40u32]).unwrap();
        let recording = biased().buffer_mut(&mut out).capture(&queue).unwrap();
        recording.save(desk.path("saved")).unwrap();
        assert_eq!(out.read().unwrap(), [41]);

        let raw = biased().arg(out.address()).capture(&queue).unwrap_err();
        assert!(raw.to_string().contains("a raw pointer"), "{raw}");
        module.write_static("chosen", &[out.address()]).unwrap();
        let refusal = biased().buffer_mut(&mut out).capture(&queue).unwrap_err();
        assert_eq!(refusal.kind(), Unsupported);
        assert!(refusal.to_string().contains("`chosen` holds an address"));
    }
    for on in [On::Emu, On::Rocr] {
        let report = rig::run(&mut desk.command_on(on, "replay saved")).clean();
        let lines = "variable `bias`: all 4 bytes match\nvariable `calls`: all 4 bytes match\n";
        assert!(report.ends_with(lines), "{report}");
    }
}

#[test]
fn a_foreign_kernel_with_a_rust_signature_is_captured_with_its_stack() {
    let (desk, rt) = (Desk::new(On::Emu), emulator());
    let gpu = rt.gpu(0).unwrap();
    let mut out = gpu.zeroed(1).unwrap();
    // SAFETY: the signature is the kernel's, which writes one word and needs 11 KiB of stack.
    let shape = unsafe {
        rt.bind::<recurse>(File::read(desk.path("c.co")).unwrap())
            .unwrap();
        Unchecked::new(())
    };
    let recording = gpu
        .queue()
        .unwrap()
        .capture::<recurse>(shape, (&mut out, 40));
    recording.unwrap().save(desk.path("saved")).unwrap();
    assert_eq!(desk.words("saved/buffer0.after"), [820]);
    rig::run(&mut desk.command_on(On::Rocr, "replay saved")).clean();
}

#[test]
fn a_file_that_has_changed_since_it_was_loaded_is_not_captured() {
    let (desk, rt) = (Desk::new(On::Emu), emulator());
    let gpu = rt.gpu(0).unwrap();
    let module = Module::open(&gpu, desk.path("c.co")).unwrap();
    desk.write("c.co", desk.read("cl.co"));
    let mut data = gpu.zeroed::<u32>(1).unwrap();
    let increment = module.kernel("increment").unwrap().prepare(Grid::of(1));
    // SAFETY: it changes one word.
    let refusal = unsafe {
        increment
            .buffer_mut(&mut data)
            .capture(&gpu.queue().unwrap())
    };
    assert!(refusal.unwrap_err().to_string().contains("has changed"));
}
