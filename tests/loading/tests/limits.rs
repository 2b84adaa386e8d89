//! Files that would take too long, or too much memory.

use std::process::Command;

use aqlrt::ErrorKind;
use aqlrt::code::File;
use aqlrt::raw::Module;

use crate::builds::*;
use crate::llvm_support::output_of;
use crate::refusals::assert_refused;
use crate::support::{assert_fails, within_deadline};
use crate::{check_affine, gpu, load};

/// A file that starts with `start`, and takes no room for the rest.
fn sparse(files: &Files, start: &[u8], bytes: u64) -> std::path::PathBuf {
    let path = files.write("sparse", start);
    let file = std::fs::File::options().write(true).open(&path).unwrap();
    file.set_len(bytes).unwrap();
    path
}

#[test]
fn what_is_no_regular_file_is_refused_without_waiting() {
    within_deadline(|| {
        let files = Files::new();
        output_of(Command::new("mkfifo").arg(files.path("pipe")));
        for (path, cause) in [
            (files.path("pipe"), "not a regular file"),
            ("/dev/zero".into(), "not a regular file"),
            (files.path(""), "directory"),
            (files.path("absent"), "No such file"),
        ] {
            let parts = [path.to_str().unwrap(), cause];
            assert_fails(File::read(&path), ErrorKind::Load, &parts);
            assert_fails(Module::open(&gpu(), &path), ErrorKind::Load, &parts);
        }
    });
}

#[test]
fn a_huge_file_is_judged_without_reading_it() {
    within_deadline(|| {
        let (files, limit) = (Files::new(), 32 << 30);
        assert_fails(
            File::read(sparse(&files, &OBJECT, limit + 1)),
            ErrorKind::Load,
            &["limit", "32 GiB"],
        );
        assert_fails(
            File::read(sparse(&files, b"", limit)),
            ErrorKind::Load,
            &["neither"],
        );
        // Of a host's file, only the GPU's code is read.
        let module = Module::open(&gpu(), sparse(&files, &LIBRARY, limit)).unwrap();
        assert_eq!(module.ranges().count(), 2);
    });
}

fn claiming(bytes: u64) -> Vec<u8> {
    let mut file = COMPRESSED[2].clone();
    file[16..24].copy_from_slice(&bytes.to_le_bytes());
    file
}

#[test]
fn a_decompressed_size_is_refused_past_the_limit_and_never_trusted() {
    for bytes in [2 << 30, 1 << 40, u64::MAX] {
        assert_refused(
            &claiming(bytes),
            &[&bytes.to_string(), "limit on decompressed size"],
        );
    }
    for bytes in [0, BUNDLE.len() as u64 - 1, BUNDLE.len() as u64 + 1, 1 << 30] {
        assert_refused(&claiming(bytes), &["does not hold"]);
    }
    // The limit is on all of a file's bundles together.
    let second = claiming((1 << 30) + 1000 * 2 * COMPRESSED[2].len() as u64);
    assert_refused(&[&COMPRESSED[2][..], &second].concat(), &["limit"]);
}

#[test]
fn a_stream_that_expands_without_end_is_stopped() {
    // A frame with a window of 128 KiB, and blocks that each repeat one byte that often: 128 GiB.
    let frame = [
        &b"\x28\xb5\x2f\xfd\x00\x38"[..],
        &b"\x02\x00\x10\x00".repeat(1 << 20),
    ]
    .concat();
    let bomb = with_header(3, Method::Zstd, &BUNDLE, &frame);
    within_deadline(move || assert_refused(&bomb, &["does not hold"]));
}

#[test]
fn a_bundle_that_is_mostly_zeros_is_no_bomb() {
    let source = format!("{AFFINE}\nint table[1 << 20] = {{1}};");
    let file = bundle(&[("gfx1100", &from_c(&source, "gfx1100", &[]))], Some(3));
    assert!(file.len() < 4 << 10);
    check_affine(load(&file), 32);
}

#[test]
fn a_bundles_entries_cannot_share_their_bytes() {
    let label = "hipv4-amdgcn-amd-amdhsa--gfx1100";
    let entry = [1 << 12, OBJECT.len(), label.len()].map(usize::to_le_bytes);
    let entries = [entry.as_flattened(), label.as_bytes()].concat().repeat(50);
    let mut file = [
        &b"__CLANG_OFFLOAD_BUNDLE__"[..],
        &50u64.to_le_bytes(),
        &entries,
    ]
    .concat();
    file.resize(1 << 12, 0);
    assert_refused(&[&file[..], &OBJECT].concat(), &["overlap"]);
}

#[test]
fn metadata_that_nests_deeply_or_claims_much_is_refused() {
    // After the note's header and name.
    let note = section_of_object(".note");
    let note = note.start + 20..note.end;
    for (start, repeated) in [
        (&b"\x81\xa1k"[..], &b"\x91"[..]),
        (b"\x81\xa1k", b"\xdf\xff\xff\xff\xff"),
        (b"\x81\xaeamdhsa.kernels\xdd\xff\xff\xff\xff", b"\x80"),
        (b"\x81\xdb\xff\xff\xff\xff", b"a"),
    ] {
        let (mut object, bytes) = (OBJECT.clone(), start.iter().chain(repeated.iter().cycle()));
        object[note.clone()]
            .iter_mut()
            .zip(bytes)
            .for_each(|(to, from)| *to = *from);
        assert_refused(&object, &["metadata"]);
    }
}
