//! Dependencies that Cargo fetches, and builds that may fetch nothing.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use serde_json::Value;

use crate::fixture::{BUILD_CRATE, Fixture, ask_rustc};

/// Commits the part of this checkout that a kernel package needs to a new repository. The same
/// files give the same commit, which Cargo has then built before.
fn publish(repository: &Path) {
    let steps = [
        &["init", "--quiet"][..],
        &["add", "Cargo.toml", "abi", "device"],
        &["commit", "--quiet", "--message=aqlrt"],
    ];
    for step in steps {
        let mut git = Command::new("git");
        git.env_clear()
            .envs(std::env::var_os("PATH").map(|it| ("PATH", it)));
        for role in ["AUTHOR", "COMMITTER"] {
            git.env(format!("GIT_{role}_NAME"), "test")
                .env(format!("GIT_{role}_EMAIL"), "test@example.invalid")
                .env(format!("GIT_{role}_DATE"), "2026-01-01T00:00:00Z");
        }
        git.current_dir(Path::new(BUILD_CRATE).join("../.."));
        git.env("GIT_DIR", repository).env("GIT_WORK_TREE", ".");
        assert!(git.args(step).status().unwrap().success(), "git {step:?}");
    }
}

/// Permissions do not stop root, so the test looks at whether anything was written.
fn times_of_change(root: &Path) -> BTreeMap<PathBuf, SystemTime> {
    let (mut times, mut paths) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(path) = paths.pop() {
        let entries = fs::read_dir(&path).into_iter().flatten();
        paths.extend(entries.map(|entry| entry.unwrap().path()));
        let changed = path.symlink_metadata().unwrap().modified().unwrap();
        times.insert(path, changed);
    }
    times
}

/// Has Cargo fetch the dependencies, and returns where it has put aqlrt's repository.
fn fetch(fixture: &Fixture) -> PathBuf {
    let host = ask_rustc("--print=host-tuple");
    let output = fixture.succeed(&format!(
        "metadata --format-version 1 --filter-platform {host}"
    ));
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let mut packages = metadata["packages"].as_array().unwrap().iter();
    let abi = packages.find(|it| it["name"] == "aqlrt-abi").unwrap();
    assert!(abi["source"].as_str().unwrap().starts_with("git+"));
    let manifest = Path::new(abi["manifest_path"].as_str().unwrap());
    manifest.ancestors().nth(2).unwrap().to_owned()
}

#[test]
fn aqlrt_from_git_is_only_read_and_is_not_fetched_again() {
    let fixture = Fixture::marking("from-git", "\"first\"");
    let repository = fixture.directory.join("aqlrt.git");
    publish(&repository);
    let url = format!("file://{}", repository.display()).replace(' ', "%20");
    let source = format!("git = '{url}'");
    for path in [format!("{BUILD_CRATE}/.."), BUILD_CRATE.to_owned()] {
        fixture.edit("Cargo.toml", &format!("path = '{path}'"), &source);
    }
    let checkout = fetch(&fixture);
    let before = times_of_change(&checkout);
    assert_eq!(fixture.bundle("").manifest()["k"], ["first"]);

    fs::remove_dir_all(repository).unwrap();
    fixture.assert_fresh("build --offline");
    fixture.edit("src/lib.rs", "\"first\"", "\"second\"");
    assert_eq!(fixture.bundle("--frozen").manifest()["k"], ["second"]);
    assert!(times_of_change(&checkout) == before);
}

#[test]
fn the_gpus_build_is_offline_when_the_hosts_is() {
    // The second Cargo runs the script too, which sees there what that Cargo was told.
    let fixture = Fixture::marking("offline", "env!(\"CARGO_SAW\")");
    let report = r#"
        let offline = std::env::var("CARGO_NET_OFFLINE").unwrap_or("unset".into());
        println!("cargo::rustc-env=CARGO_SAW={offline}");
        aqlrt_build::"#;
    let inherited = std::env::var("CARGO_NET_OFFLINE").unwrap_or("unset".into());
    for (option, expected) in [
        ("", &*inherited),
        ("--offline", "true"),
        ("--frozen", "true"),
    ] {
        // An edit, so that the script runs again.
        fixture.write(
            "build.rs",
            &format!("fn main() {{ {report}Kernels::new().build() }}"),
        );
        assert_eq!(fixture.bundle(option).manifest()["k"], [expected]);
    }
}
