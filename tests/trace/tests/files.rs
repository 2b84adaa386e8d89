//! What becomes of a trace's file.

use std::collections::HashSet;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use aqlrt::{Backend, ErrorKind, Grid, Queue, Runtime};
use aqlrt_tests_trace::traced::bump;

use crate::reader::{names, on, parse, read, scratch};
use crate::support::{PATIENCE, assert_fails, within_deadline};

fn traced(path: &Path) -> Runtime {
    Runtime::builder().trace(path).build().unwrap()
}

/// Launches a kernel, and does not wait.
fn launch(rt: &Runtime) -> Queue {
    let gpu = rt.gpu(0).unwrap();
    let (queue, mut data) = (gpu.queue().unwrap(), gpu.zeroed(1).unwrap());
    queue
        .launch::<bump>(Grid::linear(1, 1), (&mut data,))
        .unwrap();
    queue
}

#[test]
fn runtimes_share_a_file_together_and_in_turn() {
    let (_directory, path) = scratch();
    fs::write(&path, "what was there before\n".repeat(1000)).unwrap();
    let work = |rt: Runtime| within_deadline(move || launch(&rt).synchronize().unwrap());
    let alias = path.parent().unwrap().join("alias");
    std::os::unix::fs::symlink(&path, &alias).unwrap();
    [traced(&path), traced(&alias)].into_iter().for_each(work);
    work(traced(&path));
    let slices = read(&path);
    let pids = HashSet::<_>::from_iter(on(&slices, "queue 0").iter().map(|it| it.pid));
    assert_eq!(pids.len(), 3);

    fs::write(&path, "something else").unwrap();
    work(traced(&path));
    assert_eq!(names(&read(&path), "queue 0"), ["bump"]);
}

#[test]
fn a_launch_that_nobody_waits_for_is_written_while_the_runtime_lives() {
    let (_directory, path) = scratch();
    let (rt, started) = (traced(&path), Instant::now());
    let _queue = launch(&rt);
    // A read may catch a write half done.
    let slices = || parse(&fs::read(&path).unwrap()).unwrap_or_default();
    while ["queue 0", "zone: whole"]
        .iter()
        .any(|it| on(&slices(), it).is_empty())
    {
        assert!(started.elapsed() < PATIENCE);
        thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn a_path_that_cannot_be_written_fails_the_build() {
    let (directory, path) = scratch();
    let held = fs::File::create(&path).unwrap();
    fs::write(&path, "theirs").unwrap();
    held.lock().unwrap();
    for (bad, cause) in [
        (directory.path().join("absent/trace.json"), "os error 2"),
        (directory.path().to_owned(), "os error 21"),
        (path.clone(), "another process"),
    ] {
        let parts = [bad.to_str().unwrap(), cause, "AQLRT_TRACE"];
        let built = Runtime::builder().trace(&bad).build();
        assert_fails(built, ErrorKind::InvalidInput, &parts);
    }
    assert_eq!(fs::read(&path).unwrap(), b"theirs");
}

#[test]
fn a_failed_start_leaves_the_file_alone() {
    let (_directory, path) = scratch();
    let builder = Runtime::builder().backend(Backend::Emu).emulated_gpus(0);
    assert!(builder.clone().trace(&path).build().is_err() && !path.exists());
    fs::write(&path, "yesterday's").unwrap();
    assert!(builder.trace(&path).build().is_err());
    assert_eq!(fs::read(&path).unwrap(), b"yesterday's");
}

#[test]
fn a_process_that_never_drops_its_runtime_leaves_a_whole_file() {
    const ENDING: &str = "TRACE_TEST_ENDING";
    if let Ok(ending) = env::var(ENDING) {
        let rt = Box::leak(Box::new(Runtime::new().unwrap()));
        let queue = Box::leak(Box::new(launch(rt)));
        queue.synchronize().unwrap();
        queue.callback(|| thread::sleep(PATIENCE)).unwrap();
        match &*ending {
            "exit" => std::process::exit(3),
            "panic" => panic!("on purpose"),
            _ => std::process::abort(),
        }
    }
    for (ending, code) in [("exit", Some(3)), ("panic", Some(101)), ("abort", None)] {
        let (directory, path) = scratch();
        let mut child = Command::new(env::current_exe().unwrap());
        child.arg("never_drops_its_runtime").current_dir(&directory);
        child.env(ENDING, ending).env("AQLRT_TRACE", &path);
        let output = within_deadline(move || child.output().unwrap());
        assert_eq!(output.status.code(), code, "{output:?}");
        let slices = read(&path);
        if code.is_some() {
            assert_eq!(names(&slices, "queue 0"), ["bump"]);
            assert_eq!(names(&slices, "zone: whole"), ["whole"]);
            assert_eq!(names(&slices, "queue 0: unfinished"), ["callback"]);
        }
    }
}
