//! Workspaces, other places for Cargo's files, and builds side by side. Every fixture already has
//! a target directory elsewhere, and spaces in its paths.

use std::thread;

use crate::fixture::{Fixture, target_dir};

#[test]
fn the_members_of_a_workspace_build_in_two_profiles_at_once() {
    let root = Fixture::marking("workspace", "\"root\"");
    let member = Fixture::marking("workspace/a member", "\"member\"");
    member.edit("Cargo.toml", "workspace/a member", "member");
    member.edit("Cargo.toml", "[workspace]\n", "");
    member.edit("Cargo.toml", "'kernels'", "'member_kernels'");
    member.edit("src/main.rs", "kernels::", "member_kernels::");
    std::fs::remove_file(member.directory.join("Cargo.lock")).unwrap();
    root.edit(
        "Cargo.toml",
        "[workspace]",
        "[workspace]\nmembers = ['a member']",
    );

    // Cargo locks each profile by itself, so their four GPU builds meet in one directory.
    thread::scope(|scope| {
        for profile in ["", "--release"] {
            let root = &root;
            scope.spawn(move || root.succeed(&format!("build --workspace --jobs 4 {profile}")));
        }
    });
    for profile in ["", "--release"] {
        root.assert_fresh(&format!("build --workspace {profile}"));
        assert_eq!(root.bundle(profile).manifest()["k"], ["root"]);
        assert_eq!(member.bundle(profile).manifest()["k"], ["member"]);
    }
    assert!(!member.directory.join("Cargo.lock").exists());
}

#[test]
fn the_build_directory_may_lie_apart_from_the_target_directory() {
    let fixture = Fixture::marking("build-dir", "\"apart\"");
    let setting = format!("build.build-dir = {:?}", target_dir());
    fixture.write(".cargo/config.toml", &setting);
    let products = fixture.directory.join("final products");
    let fixture = fixture.env("CARGO_TARGET_DIR", &products);
    assert_eq!(fixture.bundle("").manifest()["k"], ["apart"]);
    fixture.assert_fresh("build");
    assert!(products.join("debug/build-dir").is_file());
    for stray in ["target", "final products/aqlrt"] {
        assert!(!fixture.directory.join(stray).exists(), "{stray}");
    }
}
