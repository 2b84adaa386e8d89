//! Saving replaces a capture whole, and nothing else.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use aqlrt::capture::{Capture, check_folder};
use aqlrt::{ErrorKind, Grid};
use aqlrt_tests_capture::{affine, announce, sum};

use crate::support::assert_fails;
use crate::{Bench, on_bench};

fn capture_of_affine(bench: &Bench) -> Capture {
    let mut data = bench.gpu.buffer(&[1u32]).unwrap();
    let recording = (bench.queue).capture::<affine>(Grid::of(1), (1, 0, &mut data));
    let recording = recording.unwrap();
    recording.launch().wait().unwrap();
    recording.into_capture().unwrap()
}

fn names(folder: &Path) -> Vec<String> {
    let name = |entry: std::io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string();
    let names = fs::read_dir(folder).unwrap().map(name);
    let mut names = Vec::from_iter(names.map(Result::unwrap));
    names.sort();
    names
}

#[test]
fn an_empty_folder_or_an_earlier_capture_is_replaced_whole_even_through_a_link() {
    on_bench(|it| {
        fs::create_dir(&it.folder).unwrap();
        let (from, mut to) = (it.gpu.buffer(&[1u32]).unwrap(), it.gpu.zeroed(1).unwrap());
        let recording = it
            .queue
            .capture::<sum>(Grid::of(1), (&from, &from, &mut to));
        recording.unwrap().save(&it.folder).unwrap();
        assert_eq!(names(&it.folder).len(), 5);

        let link = it.home.path().join("link");
        symlink(&it.folder, &link).unwrap();
        capture_of_affine(it).save(&link).unwrap();
        assert!(link.is_symlink());
        assert_eq!(
            names(&it.folder),
            ["buffer0.before", "capture.json", "code"]
        );
        assert_eq!(names(it.home.path()), ["a capture", "link"]);
    });
}

#[test]
fn whatever_else_is_there_is_kept() {
    on_bench(|it| {
        let capture = capture_of_affine(it);
        let refuses = |folder: &Path, words| {
            assert_fails(check_folder(folder), ErrorKind::System, &[words]);
            assert_fails(capture.save(folder), ErrorKind::System, &[words]);
        };
        refuses(&it.folder.join("deeper"), "does not exist");
        capture.save(&it.folder).unwrap();
        let notes = it.folder.join("notes.txt");
        fs::write(&notes, "mine").unwrap();
        refuses(&it.folder, "it holds `notes.txt`");
        refuses(&notes, "it is a file");
        refuses(it.home.path(), "is no capture");
        assert_eq!(fs::read(notes).unwrap(), b"mine");
        assert_eq!(names(it.home.path()), ["a capture"]);
        it.assert_replays(&["buffer 0 (argument 2)"]);
    });
}

#[test]
fn a_panic_is_not_lost_to_a_failure_to_save_it() {
    on_bench(|it| {
        let mut data = it.gpu.buffer(&[4u32]).unwrap();
        let recording = it.queue.capture::<announce>((), (5, &mut data)).unwrap();
        let saved = recording.save(it.folder.join("deeper"));
        assert_fails(saved, ErrorKind::Panic, &["cannot save", "past the limit"]);
    });
}
