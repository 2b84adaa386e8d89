//! `aqlrt new`: makes a project that builds, runs and tests as it is.

mod name;
mod source;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fs, path};

use aqlrt::code::Plain;
use aqlrt::{Backend, Runtime};

use crate::failure::Failure;
use crate::interruption::Postponed;
use name::Name;
use source::Source;

/// Each file, and its text with words in `{{` and `}}` to fill in.
const TEMPLATE: [(&str, &str); 6] = [
    (".gitignore", "/target\n"),
    ("Cargo.toml", include_str!("template/Cargo.toml.in")),
    ("build.rs", include_str!("template/build.rs.in")),
    ("src/lib.rs", include_str!("template/lib.rs.in")),
    ("src/main.rs", include_str!("template/main.rs.in")),
    ("tests/kernels.rs", include_str!("template/kernels.rs.in")),
];

/// The target that is always built.
const EMULATED: &str = "gfx1100";

const EXAMPLES: &str = "\
Examples:
  aqlrt new hello && cd hello && cargo run
  aqlrt new hello --path ../aqlrt";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// The directory to make. Its last part names the package
    #[arg(value_name = "NAME")]
    directory: PathBuf,
    /// Depend on aqlrt in this git repository [default: where this program was installed from]
    #[arg(long, value_name = "URL", conflicts_with = "path")]
    git: Option<String>,
    /// Depend on aqlrt in this checkout, or on its crates as they were unpacked there
    #[arg(long, value_name = "DIR")]
    path: Option<PathBuf>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let directory = &arguments.directory;
    let name = Name::of(directory).map_err(Failure::Usage)?;
    let source = match (&arguments.git, &arguments.path) {
        (Some(url), _) => Source::git(url).map_err(Failure::Usage)?,
        (_, Some(path)) => Source::directory(path).map_err(Failure::Usage)?,
        _ => Source::of_this_program().map_err(Failure::Work)?,
    };
    let words = [
        ("package", name.package().to_owned()),
        ("library", name.library()),
        ("targets", targets()),
        ("aqlrt", source.dependency("aqlrt")),
        ("aqlrt-device", source.dependency("aqlrt-device")),
        ("aqlrt-build", source.dependency("aqlrt-build")),
        ("tables", source.patches() + own_workspace(directory)),
    ];
    write_project(directory, &words)?;

    let shown = directory.display().to_string();
    let mut stderr = io::stderr();
    if let Err(cause) = aqlrt_build::tools::ensure_rust_src() {
        let _ = writeln!(stderr, "warning: {cause}");
    }
    let _ = writeln!(
        stderr,
        "Made `{}`. Go there, and try `cargo run` and `cargo test`.",
        Plain(&shown)
    );
    Ok(())
}

/// Those of this machine's AMD GPUs and the emulator's, as a list of Rust strings.
fn targets() -> String {
    let mut targets = vec![EMULATED.to_owned()];
    if let Ok(runtime) = Runtime::builder().backend(Backend::Rocr).build() {
        // Code that names no feature runs with any.
        let processor = |target: String| target.split(':').take(1).collect();
        targets.extend(runtime.gpus().map(|gpu| processor(gpu.target())));
    }
    targets.sort_unstable();
    targets.dedup();
    format!("{targets:?}")
}

/// Cargo refuses a package that lies within a workspace and is not among its members.
fn own_workspace(directory: &Path) -> &'static str {
    let directory = path::absolute(directory).unwrap_or_default();
    let mut above = directory.ancestors().skip(1);
    match above.any(|it| it.join("Cargo.toml").exists()) {
        true => "\n# This keeps it out of any workspace above.\n[workspace]\n",
        false => "",
    }
}

/// Leaves either the whole project or nothing.
fn write_project(directory: &Path, words: &[(&str, String)]) -> Result<(), Failure> {
    let shown = directory.display().to_string();
    let refuse = |cause: io::Error| {
        let remedy = match cause.kind() {
            io::ErrorKind::AlreadyExists => "it exists already; choose another name".to_owned(),
            io::ErrorKind::NotFound => "its parent does not exist; make that first".to_owned(),
            _ => cause.to_string(),
        };
        Failure::Work(format!("cannot make `{}`: {remedy}", Plain(&shown)))
    };
    let _interruption = Postponed::new();
    fs::create_dir(directory).map_err(refuse)?;
    let written = TEMPLATE.iter().try_for_each(|(file, text)| {
        let file = directory.join(file);
        fs::create_dir_all(file.parent().unwrap_or(directory))?;
        fs::write(file, fill_in(text, words))
    });
    if written.is_err() {
        let _ = fs::remove_dir_all(directory);
    }
    written.map_err(refuse)
}

/// What is put in is not looked at again, as a path may hold braces.
fn fill_in(text: &str, words: &[(&str, String)]) -> String {
    let mut pieces = text.split("{{");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (key, rest) = piece.split_once("}}").expect("templates close their words");
        let word = words.iter().find(|(known, _)| *known == key);
        filled += &word.expect("templates use known words").1;
        filled += rest;
    }
    filled
}
