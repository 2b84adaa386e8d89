//! A bad file exits with 1 and its cause, wrong usage with 2, and neither prints a report.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::rig::{build, eventually, run};
use crate::{bundle, described, inspect};

#[track_caller]
fn assert_refused(file: &Path, cause: &str) {
    for flags in [&[][..], &["--json", "--disassemble"]] {
        let outcome = run(inspect(file).args(flags)).exits_with(1).says(cause);
        assert_eq!(outcome.says(file.to_str().unwrap()).stdout, "");
    }
}

#[test]
fn a_damaged_or_foreign_file_is_refused_with_its_cause() {
    let directory = tempfile::tempdir().unwrap();
    let object = fs::read(described("gfx1100", &[])).unwrap();
    let packed = |flags| fs::read(bundle(directory.path(), &["gfx1100"], flags)).unwrap();
    let (plain, compressed) = (packed(&[]), packed(&["--compress"]));
    let mut corrupt = object.clone();
    let key = object.windows(14).position(|it| it == b"amdhsa.kernels");
    corrupt[key.unwrap() + 14] = 0xc1;
    let mut cubin = object.clone();
    (cubin[7], cubin[18]) = (51, 190);
    let padded = |start: &[u8]| [start, &[0; 200]].concat();
    for (bytes, cause) in [
        (&[][..], "empty"),
        (&object[..object.len() / 2], "cut short"),
        (&plain[..plain.len() / 2], "cut short"),
        (&compressed[..compressed.len() / 2], "cut short"),
        (&corrupt, "metadata is damaged"),
        (&padded(b"HSA BRIG"), "BRIG"),
        (&padded(&[0x03, 0x02, 0x23, 0x07]), "SPIR-V"),
        (&cubin, "cubin"),
        (b".version 7.0\n.target sm_70\n.address_size 64\n", "PTX"),
    ] {
        let file = directory.path().join("bad");
        fs::write(&file, bytes).unwrap();
        assert_refused(&file, cause);
    }
    assert_refused(&directory.path().join("absent"), "No such file");
    assert_refused(directory.path(), "directory");
}

#[test]
fn a_host_program_and_an_unlinked_object_are_refused() {
    let library = build("empty.c", "host-only.so", |clang| {
        clang.arg("-shared");
    });
    assert_refused(&library, "no GPU code");
    assert_refused(&described("gfx1100", &["-c"]), "link");
}

#[test]
fn a_file_without_gfx1100_code_is_not_disassembled() {
    let outcome = run(inspect(described("gfx942:xnack-", &[])).arg("--disassemble"));
    let outcome = outcome.exits_with(1).says("code for gfx942:xnack-");
    assert_eq!(outcome.says("only code for gfx1100").stdout, "");
}

#[test]
fn wrong_usage_exits_with_2() {
    let file = described("gfx1100", &[]);
    run(Command::new(env!("CARGO_BIN_EXE_aqlrt")).arg("inspect"))
        .exits_with(2)
        .says("<FILE>");
    run(inspect(&file).arg("--jsn")).exits_with(2).says("--jsn");
    run(inspect(&file).arg(&file)).exits_with(2);
    run(inspect(&file).arg("ядро\x1b[2J\r"))
        .exits_with(2)
        .says(r"'ядро\u{1b}[2J\u{d}'");
}

#[test]
fn an_error_that_cannot_be_written_keeps_its_status() {
    let full = fs::File::create("/dev/full").unwrap();
    let mut child = inspect("/dev/null").stderr(full).spawn().unwrap();
    assert!(eventually(|| child.try_wait().unwrap().is_some()));
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_disk_is_not() {
    for flags in [&[][..], &["--json"]] {
        let finish = |stdout: Stdio| {
            let mut command = inspect(described("gfx1100", &[]));
            command.arg("--disassemble").args(flags);
            let mut child = command
                .stdout(stdout)
                .stderr(Stdio::piped())
                .spawn()
                .unwrap();
            assert!(eventually(|| child.try_wait().unwrap().is_some()));
            let output = child.wait_with_output().unwrap();
            (
                output.status.code(),
                String::from_utf8(output.stderr).unwrap(),
            )
        };
        let (_, writer) = std::io::pipe().unwrap();
        assert_eq!(finish(writer.into()), (Some(0), String::new()));
        let (status, error) = finish(fs::File::create("/dev/full").unwrap().into());
        assert_eq!(status, Some(1));
        assert!(error.contains("cannot write to standard output"), "{error}");
    }
}
