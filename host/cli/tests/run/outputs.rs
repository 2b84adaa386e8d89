//! Where outputs go, and that they go all together or not at all.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Stdio;

use crate::desk::{Desk, FOUR, ONE, On, on_both};
use crate::rig::{self, Running};

#[test]
fn paths_may_have_spaces_colons_any_script_and_any_bytes() {
    on_both(|desk| {
        let [code, from, to, folder] = ["ядро 核.co", "a:b مدخل", "c:d:4 \u{e000}", "保存 先"];
        let to = [to.as_bytes(), b"\xff"].concat();
        desk.write(code, desk.read("c.co"));
        desk.write(from, desk.read("in"));
        let mut run = desk.command(&format!("run {FOUR} --capture"));
        let both = [b"inout:", from.as_bytes(), b":", &to].concat();
        run.args([folder, code, "scale"])
            .arg(OsStr::from_bytes(&both));
        rig::run(run.args(["out:e:8:16", "u32:2"])).clean();
        assert_eq!(desk.words(OsStr::from_bytes(&to)), [1, 2, 3, 4]);
        assert_eq!(desk.words("e:8"), [2, 4, 6, 8]);
        rig::run(desk.command("replay").arg(folder)).clean();
    });
}

#[test]
fn colons_that_could_divide_two_ways_are_refused() {
    let desk = Desk::new(On::Emu);
    desk.write("in:x", "1234");
    let line = format!("run c.co increment {ONE} inout:in:x:y");
    desk.refuses(&line, 2, &["several of its colons"]);
}

#[test]
fn a_link_is_followed_and_permissions_are_kept() {
    let desk = Desk::new(On::Emu);
    fs::set_permissions(desk.path("in"), Permissions::from_mode(0o640)).unwrap();
    symlink("in", desk.path("link")).unwrap();
    symlink("new", desk.path("dangling")).unwrap();
    (desk.aqlrt(&format!("run c.co both {ONE} inout:in:link out:dangling:4"))).clean();
    assert!(desk.path("link").is_symlink() && desk.path("dangling").is_symlink());
    assert_eq!(desk.words("new"), [2]);
    let mode = desk.path("in").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o640);
}

#[test]
fn an_output_may_be_an_input_or_a_stream() {
    let desk = Desk::new(On::Emu);
    (desk.aqlrt(&format!("run c.co scale {FOUR} in:in out:in:16 u32:2"))).clean();
    assert_eq!(desk.words("in"), [2, 4, 6, 8]);
    (desk.aqlrt(&format!(
        "run c.co both {ONE} out:/dev/null:4 out:/dev/null:4"
    )))
    .clean();

    let line = format!("run rust.co announce {ONE} u32:9 inout:/dev/stdin:/dev/stdout u64:1");
    let mut run = desk.command(&line);
    run.stdin(Stdio::from(File::open(desk.path("in")).unwrap()));
    let bytes = "\x03\0\0\0\x04\0\0\0\x06\0\0\0\x08\0\0\0";
    assert_eq!(
        rig::run(&mut run).clean(),
        format!("the first is 2\n{bytes}")
    );
}

#[test]
fn a_place_that_cannot_be_written_is_found_before_the_kernel_runs() {
    let desk = Desk::new(On::Emu);
    fs::create_dir(desk.path("folder")).unwrap();
    desk.write("folder/mine", "mine");
    for (rest, words) in [
        ("out:folder:4 u64:1", "it is a folder"),
        ("out:new/:4 u64:1", "it is a folder"),
        ("out:none/new:4 u64:1", "its folder does not exist"),
        ("out:in/new:4 u64:1", "cannot write `in/new`"),
        ("out:/proc/new:4 u64:1", "cannot write `/proc/new`"),
        ("in:in u64:1 --trace none/new", "cannot write `none/new`"),
        ("in:in u64:1 --capture none/new", "does not exist"),
        ("in:in u64:1 --capture folder", "is no capture"),
        ("in:in u64:1 --capture in", "it is a file"),
        ("in:in u64:1 --capture .", "the current folder"),
    ] {
        let line = format!("run rust.co announce {ONE} u32:9 {rest}");
        assert_eq!(desk.refuses(&line, 1, &[words]).stdout, "");
    }
}

#[test]
fn outputs_that_would_replace_each_other_or_the_code_are_wrong_usage() {
    let desk = Desk::new(On::Emu);
    symlink("new", desk.path("link")).unwrap();
    fs::create_dir(desk.path("saved")).unwrap();
    for (rest, words) in [
        ("out:new:4 out:./new:4", "twice"),
        ("out:new:4 out:link:4", "twice"),
        ("out:new:4 in:in --trace new", "twice"),
        ("out:c.co:4 in:in", "the kernel's code"),
        ("out:new:4 in:in --capture new", "--capture"),
        ("out:saved/new:4 in:in --capture saved/", "--capture"),
    ] {
        desk.refuses(&format!("run c.co both {ONE} {rest}"), 2, &[words]);
    }
}

#[test]
fn one_output_that_cannot_be_written_takes_the_others_back() {
    let desk = Desk::new(On::Emu);
    let line = format!("run c.co both {ONE} inout:in:in --trace trace --capture saved");
    desk.aqlrt(&format!("{line} out:old:4")).clean();
    desk.write("in", "1234");
    desk.refuses(&format!("{line} out:/dev/full:4"), 1, &["No space"]);

    // The capture goes last, when the other files have been replaced.
    for (second, words) in [
        ("out:old:200000", "cannot write `old`"),
        ("out:/dev/null:200000", "cannot save a capture"),
    ] {
        let mut run = desk.command(&format!("{line} {second}"));
        let limit = libc::rlimit {
            rlim_cur: 100_000,
            rlim_max: 100_000,
        };
        // SAFETY: the child makes one system call.
        unsafe { run.pre_exec(move || Ok(_ = libc::setrlimit(libc::RLIMIT_FSIZE, &limit))) };
        desk.assert_fails(&mut run, 1, &[words, "too large"]);
    }
}

#[test]
fn a_run_that_is_killed_leaves_nothing() {
    let desk = Desk::new(On::Emu);
    let before = desk.survey();
    let line = format!("run rust.co linger {ONE} out:in:4 u64:1 --trace trace --capture saved");
    let mut running = Running::start(&mut desk.command(&line));
    assert!(rig::eventually(|| running.has_printed()));
    running.child.kill().unwrap();
    assert_eq!(running.finish().status.signal(), Some(libc::SIGKILL));
    assert!(desk.survey() == before);
}
