//! What must not compile. In each file of `misuse/`, every line that ends in `//~ TEXT` must draw an
//! error that holds that text. Whole snapshots would change with each release of Rust.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

const FILES: [&str; 5] = ["borrows", "lending", "signatures", "stand_ins", "types"];

/// The file, line and full text of each error.
fn compile(tests: &Path) -> Vec<(String, u64, String)> {
    let (root, package) = (
        tests.parent().unwrap(),
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("misuse"),
    );
    let mut manifest = format!(
        "[package]\nname = 'misuse'\nedition = '2024'\n[workspace]\n[dependencies]\n\
         aqlrt = {{ path = {:?}, default-features = false }}\naqlrt-device.path = {:?}\n",
        root.join("host"),
        root.join("device"),
    );
    for file in FILES {
        let path = tests.join(format!("misuse/{file}.rs"));
        manifest +=
            &format!("[[example]]\nname = '{file}'\npath = {path:?}\ncrate-type = ['lib']\n");
    }
    fs::create_dir_all(&package).unwrap();
    fs::write(package.join("Cargo.toml"), manifest).unwrap();
    fs::copy(root.join("Cargo.lock"), package.join("Cargo.lock")).unwrap();

    let output = Command::new(env!("CARGO"))
        .args([
            "check",
            "--examples",
            "--keep-going",
            "--message-format=json",
            "--target-dir=target",
        ])
        .env("AQLRT_EMBEDDED_CODE", env!("AQLRT_EMBEDDED_CODE"))
        .current_dir(&package)
        .output()
        .unwrap();
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    let lines = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let error = |line: Value| {
        let message = Some(&line["message"]).filter(|message| message["level"] == "error")?;
        let span = message["spans"]
            .as_array()?
            .iter()
            .find(|span| span["is_primary"] == true)?;
        let notes = message["children"]
            .as_array()?
            .iter()
            .map(|note| &note["message"]);
        let text = notes
            .chain([&message["message"]])
            .filter_map(Value::as_str)
            .collect();
        Some((
            line["target"]["name"].as_str()?.to_owned(),
            span["line_start"].as_u64()?,
            text,
        ))
    };
    lines.map(Result::unwrap).filter_map(error).collect()
}

#[test]
fn misuse_is_a_compile_error_on_its_own_line() {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    let errors = compile(tests);
    let mut missed = Vec::new();
    for file in FILES {
        let source = fs::read_to_string(tests.join(format!("misuse/{file}.rs"))).unwrap();
        for (number, line) in (1..).zip(source.lines()) {
            let Some((_, expected)) = line.split_once("//~ ") else {
                continue;
            };
            let mut here = errors
                .iter()
                .filter(|error| (&*error.0, error.1) == (file, number));
            if !here.any(|error| error.2.contains(expected)) {
                missed.push(format!("{file}.rs:{number}: {expected}"));
            }
        }
    }
    assert!(missed.is_empty(), "missed {missed:#?} among {errors:#?}");
}
