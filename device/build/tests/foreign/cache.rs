//! What hits the cache, what misses it, and what it survives.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::{fs, thread};

use aqlrt_build::{CodeObjectVersion, ForeignKernels, OptLevel};

use crate::support::*;

/// A kernel that stores `VALUE` after these lines, with a cache of its own.
fn store_after(folder: &Folder, lines: &str) -> ForeignKernels {
    let kernels = ForeignKernels::new().cache_dir(folder.path("cache"));
    kernels.source("store.cl", format!("{lines}\n{STORE}"))
}

/// Asserts that the compilation misses and then hits, and that the kernel stores `value`.
#[track_caller]
fn assert_new(kernels: &ForeignKernels, value: i32) {
    let [first, second] = [(); 2].map(|()| kernels.compile().unwrap());
    assert_eq!((first.is_cached(), second.is_cached()), (false, true));
    assert!(first.bytes() == second.bytes());
    assert_eq!(stored_by(second.bytes()), value);
}

fn entries(folder: &Folder) -> Vec<PathBuf> {
    let files = fs::read_dir(folder.path("cache/compiled")).unwrap();
    files.map(|file| file.unwrap().path()).collect()
}

#[test]
fn each_setting_is_in_the_key() {
    let folder = Folder::new();
    let base = || store_after(&folder, "#define VALUE 1");
    let all = [
        base(),
        store_after(&folder, "#define VALUE 2"),
        base().source("unused.h", ""),
        base().define("OTHER", 1),
        base().flag("-ffast-math"),
        base().opt_level(OptLevel::O1),
        base().targets(["gfx1100:wave64"]),
        base().targets(["gfx942"]),
        base().targets(["gfx942:xnack+"]),
        base().code_object_version(CodeObjectVersion::V4),
        base().device_libraries(true),
    ];
    for is_cached in [false, true] {
        for kernels in &all {
            assert_eq!(
                kernels.compile().unwrap().is_cached(),
                is_cached,
                "{kernels:?}"
            );
        }
    }
    assert!(
        base()
            .targets(["gfx942", "gfx1100"])
            .compile()
            .unwrap()
            .is_cached()
    );
    assert!(!base().cache(false).compile().unwrap().is_cached());
}

#[test]
fn a_changed_file_or_header_misses_even_with_its_old_size_and_time() {
    let folder = Folder::new();
    let main = |add| {
        folder.write(
            "k.cl",
            format!("#include \"a.h\"\n#define VALUE B + {add}\n{STORE}"),
        )
    };
    folder.write("a.h", "#include \"deep/b.h\"");
    let header = folder.write("deep/b.h", "#define B 1");
    let kernels = ForeignKernels::new()
        .cache_dir(folder.path("cache"))
        .file(main(10));
    assert_new(&kernels, 11);
    let then = fs::metadata(&header).unwrap().modified().unwrap();
    folder.write("deep/b.h", "#define B 2");
    fs::File::open(&header).unwrap().set_modified(then).unwrap();
    assert_new(&kernels, 12);
    main(20);
    assert_new(&kernels, 22);
    folder.write("unrelated.h", "");
    folder.write("deep/b.h", "#define B 2");
    assert!(kernels.compile().unwrap().is_cached());
    fs::remove_file(header).unwrap();
    assert_fails(kernels, &["'deep/b.h' file not found"]);
}

#[test]
fn a_new_header_that_shadows_an_old_one_misses() {
    let folder = Folder::new();
    folder.write(
        "outer/outer.h",
        "#define NAME \"sub/value.h\"\n#include NAME",
    );
    folder.write("last/sub/value.h", "#define VALUE 1");
    folder.write("middle/sub/other.h", "");
    let mut kernels = store_after(&folder, "#include <outer.h>");
    for directory in ["absent", "middle", "last", "outer"] {
        kernels = kernels.include(folder.path(directory));
    }
    assert_new(&kernels, 1);
    // Each is searched before the one before it; the last lies beside the including file.
    for (value, directory) in (2..).zip(["middle", "absent", "outer"]) {
        folder.write(
            &format!("{directory}/sub/value.h"),
            format!("#define VALUE {value}"),
        );
        assert_new(&kernels, value);
    }
    folder.write("middle/opencl-c-base.h", "#error shadows clang's own");
    assert_fails(kernels, &["shadows clang's own"]);
}

#[test]
fn a_header_that_was_only_asked_about_counts() {
    let folder = Folder::new();
    let lines = "#if __has_include ( <maybe.h> )\n#define VALUE 1\n#else\n#define VALUE 0\n#endif";
    let kernels = store_after(&folder, lines).include(folder.path(""));
    assert_new(&kernels, 0);
    let header = folder.write("maybe.h", "");
    assert_new(&kernels, 1);
    fs::remove_file(header).unwrap();
    assert_new(&kernels, 0);
}

#[test]
fn a_file_of_flags_counts() {
    let folder = Folder::new();
    let flags = |value| folder.write("flags", format!("-DVALUE={value}"));
    let kernels = store_after(&folder, "").flag(format!("@{}", flags(1).display()));
    assert_new(&kernels, 1);
    flags(2);
    assert_new(&kernels, 2);
}

#[test]
fn what_cannot_be_traced_is_not_kept() {
    let folder = Folder::new();
    for lines in [
        "#define VALUE __TIME__[7]",
        "#define NAME <a.h>\n#if !__has_include(NAME)\n#define VALUE 1\n#endif",
    ] {
        let kernels = store_after(&folder, lines);
        assert!(
            [(); 2]
                .iter()
                .all(|()| !kernels.compile().unwrap().is_cached())
        );
    }
}

#[test]
fn files_that_clang_does_not_list_are_never_taken_for_unchanged() {
    let folder = Folder::new();
    let value = |kernels: &ForeignKernels| stored_by(kernels.compile().unwrap().bytes());
    let data = folder.path("data");
    let lines =
        format!("#if __has_embed({data:?})\n#define VALUE 1\n#else\n#define VALUE 0\n#endif");
    let embeds = store_after(&folder, &lines);
    assert_eq!(value(&embeds), 0);
    folder.write("data", "x");
    assert_eq!(value(&embeds), 1);

    let assembles = store_after(&folder, "#define VALUE 1")
        .source("more.c", r#"__asm__(".include \"/dev/null\"");"#);
    assembles.compile().unwrap();
    assert!(!assembles.compile().unwrap().is_cached());

    let search = format!("-Wl,-L{},-l:value.o", folder.path("").display());
    let links = store_after(&folder, "int value(void);\n#define VALUE value()").flag(search);
    for number in [1, 2] {
        let source = folder.write("value.c", format!("int value(void) {{ return {number}; }}"));
        let mut clang = Command::new(llvm_tool("clang"));
        clang.args(["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-nogpulib"]);
        clang.args(["-mcode-object-version=5", "-flto", "-c", "-o"]);
        output_of(clang.arg(folder.path("value.o")).arg(source));
        assert_eq!(value(&links), number);
    }
}

#[test]
fn another_compiler_or_other_libraries_miss() {
    let folder = Folder::new();
    let clang = llvm_tool("clang");
    // The script stays as it is, and the compiler behind it changes.
    let body = format!("[ $1 = --version ] && cat \"$0.version\"\nexec {clang:?} \"$@\"");
    folder.write("clang.version", "first");
    let kernels = store_after(&folder, "#define VALUE 1").compiler(folder.script("clang", &body));
    assert_new(&kernels, 1);
    folder.write("clang.version", "second");
    assert_new(&kernels, 1);
    folder.script("clang", &format!("{body} -DOTHER"));
    assert_new(&kernels, 1);

    let installed =
        ["amdgcn/bitcode", "lib/amdgcn/bitcode"].map(|it| fs::read_dir(rocm().join(it)));
    fs::create_dir(folder.path("libs")).unwrap();
    for file in installed.into_iter().flatten().next().unwrap().flatten() {
        symlink(file.path(), folder.path("libs").join(file.file_name())).unwrap();
    }
    let kernels = store_after(&folder, "#define VALUE get_global_size(0)").device_libraries(true);
    let kernels = kernels.rocm_path(folder.path("libs"));
    assert_new(&kernels, 1);
    let ockl = fs::read(folder.path("libs/ockl.bc")).unwrap();
    fs::remove_file(folder.path("libs/ockl.bc")).unwrap();
    folder.write("libs/ockl.bc", ockl);
    assert_new(&kernels, 1);
}

#[test]
fn a_header_that_changes_during_the_compilation_is_not_taken_for_what_was_compiled() {
    let folder = Folder::new();
    let (clang, header) = (
        llvm_tool("clang"),
        folder.write("value.h", "#define VALUE 1"),
    );
    let edit = format!(
        "[ $1 = --version ] || echo '#define VALUE 2' > '{}'",
        header.display()
    );
    let script = folder.script("clang", &format!("{clang:?} \"$@\" || exit\n{edit}"));
    let kernels = store_after(&folder, "#include <value.h>")
        .include(folder.path(""))
        .compiler(script);
    assert_eq!(
        [(); 2].map(|()| stored_by(kernels.compile().unwrap().bytes())),
        [1, 2]
    );
}

#[test]
fn warnings_come_once_and_come_again_from_the_cache() {
    let folder = Folder::new();
    let kernels =
        store_after(&folder, "#warning mind\n#define VALUE 1").targets(["gfx1100", "gfx942"]);
    let [first, second] = [(); 2].map(|()| kernels.compile().unwrap());
    assert!(
        first.warnings().starts_with("store.cl:1:2: warning: mind"),
        "{first:?}"
    );
    assert_eq!(first.warnings().matches("warning: ").count(), 1);
    assert!(second.is_cached() && second.warnings() == first.warnings());
}

#[test]
fn a_damaged_entry_is_replaced() {
    let folder = Folder::new();
    let kernels = store_after(&folder, "#define VALUE 5");
    assert_new(&kernels, 5);
    let entry = entries(&folder).remove(0);
    let sound = fs::read(&entry).unwrap();
    let mut flipped = sound.clone();
    flipped[sound.len() / 2] ^= 1;
    for damaged in [&[], &sound[..sound.len() / 2], &flipped] {
        fs::write(&entry, damaged).unwrap();
        assert_new(&kernels, 5);
    }
}

#[test]
fn a_cache_that_cannot_be_written_only_costs_time() {
    let folder = Folder::new();
    // Permissions would not stop root.
    folder.write("cache", "a file");
    let compiled = store_after(&folder, "#define VALUE 6").compile().unwrap();
    assert_eq!(stored_by(compiled.bytes()), 6);
    assert_eq!(fs::read(folder.path("cache")).unwrap(), b"a file");
}

/// Runs in a directory with a `value.h`, and leaves its code there.
#[test]
#[ignore = "another test runs it"]
fn compile_on_threads() {
    let kernels = ForeignKernels::new()
        .source("store.cl", STORE)
        .flag("-includevalue.h");
    let expected = kernels.clone().cache(false).compile().unwrap();
    let check =
        || (0..3).for_each(|_| assert!(kernels.compile().unwrap().bytes() == expected.bytes()));
    thread::scope(|scope| [scope.spawn(check), scope.spawn(check)].map(|it| it.join().unwrap()));
    fs::write("code", expected.bytes()).unwrap();
}

/// Their headers differ under one key, so they keep replacing each other's entry.
#[test]
fn processes_and_threads_that_share_an_entry_each_get_their_own_code() {
    let folder = &Folder::new();
    thread::scope(|scope| {
        for value in 1..=3 {
            scope.spawn(move || {
                folder.write(
                    &format!("{value}/value.h"),
                    format!("#define VALUE {value}"),
                );
                let mut child = child_test("cache::compile_on_threads");
                child.env("AQLRT_CACHE_DIR", folder.path("cache"));
                output_of(child.current_dir(folder.path(&value.to_string())));
                let code = fs::read(folder.path(&format!("{value}/code"))).unwrap();
                assert_eq!(stored_by(&code), value);
            });
        }
    });
    assert_eq!(entries(folder).len(), 1);
}
