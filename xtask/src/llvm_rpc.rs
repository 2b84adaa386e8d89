//! The headers of LLVM's GPU RPC, a rival in the benchmark `calls`, from Debian's source package.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use aqlrt_build::tools;

use crate::process::{Result, output, run};

const PACKAGE: &str = "llvm-toolchain-19";
pub const HEADERS: [&str; 2] = ["rpc.h", "rpc_util.h"];

/// Gets the headers unless the cache has them, and returns their folder.
pub fn ensure() -> Result<PathBuf> {
    let folder = tools::cache_dir()?.join(format!("{PACKAGE}-rpc"));
    if !folder.exists() {
        eprintln!("Getting LLVM's RPC headers from the source package {PACKAGE}");
        let work = folder.with_extension(std::process::id().to_string());
        // Moved into place last, so that an interrupted fetch is done again.
        let fetched = fetch(&work).and_then(|headers| Ok(fs::rename(headers, &folder)?));
        let _ = fs::remove_dir_all(work);
        fetched.map_err(|cause| {
            format!(
                "{PACKAGE} could not be fetched with apt: {cause}. Put {} from LLVM 19's \
                 libc/src/__support/RPC in {}",
                HEADERS.join(" and "),
                folder.display()
            )
        })?;
    }
    Ok(folder)
}

/// Works in `work` alone, and returns the folder there that holds the headers.
fn fetch(work: &Path) -> Result<PathBuf> {
    for folder in ["sources", "lists/partial", "cache", "download", "headers"] {
        fs::create_dir_all(work.join(folder))?;
    }
    write_sources(&work.join("sources"))?;
    let (settings, at) = (work.join("apt.conf"), work.display());
    // The machine's hooks would refresh or clean its own caches.
    let text = format!(
        "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n\
         #clear APT::Update::Post-Invoke-Success;\n\
         Dir::Etc::SourceList \"/dev/null\";\nDir::Etc::SourceParts \"{at}/sources\";\n\
         Dir::State::Lists \"{at}/lists\";\nDir::Cache \"{at}/cache\";\n"
    );
    fs::write(&settings, text)?;
    let download = work.join("download");
    let apt = |arguments: &[&str]| {
        let mut apt = Command::new("apt-get");
        apt.current_dir(&download).arg("-qqc").arg(&settings);
        run(apt.args(arguments))
    };
    // Some repositories offer no sources. The next step fails if the one that matters did not.
    let _ = apt(&["update"]);
    apt(&["source", "--download-only", "--only-source", PACKAGE])?;

    let archive = (fs::read_dir(&download)?.flatten())
        .find(|file| file.file_name().to_string_lossy().contains(".orig.tar."))
        .ok_or("it has no upstream archive")?;
    let headers = work.join("headers");
    let mut tar = Command::new("tar");
    tar.current_dir(&headers).arg("-xof").arg(archive.path());
    tar.args(["--wildcards", "--occurrence", "--strip-components=5"]);
    run(tar.args(HEADERS.map(|name| format!("*/libc/src/__support/RPC/{name}"))))?;
    Ok(headers)
}

/// Writes a `deb-src` twin of each of the machine's lists of sources into `to`.
fn write_sources(to: &Path) -> Result<()> {
    let path = |setting| -> Result<PathBuf> {
        let said = output(Command::new("apt-config").args(["shell", "PATH", setting]));
        let path = said.as_deref().and_then(|said| said.split('\'').nth(1));
        Ok(path.ok_or("`apt-config` names no sources")?.into())
    };
    let parts = fs::read_dir(path("Dir::Etc::SourceParts/d")?).into_iter();
    let parts = parts.flatten().flatten().map(|file| file.path());
    for (number, file) in parts.chain([path("Dir::Etc::SourceList/f")?]).enumerate() {
        let (Some(form), Ok(text)) = (file.extension(), fs::read_to_string(&file)) else {
            continue;
        };
        let twin = match form.to_str() {
            Some("list") => one_line_twin(&text),
            Some("sources") => deb822_twin(&text),
            _ => continue,
        };
        fs::write(to.join(number.to_string()).with_extension(form), twin)?;
    }
    Ok(())
}

fn one_line_twin(text: &str) -> String {
    let twin = |line: &str| match line.trim_start().split_once(char::is_whitespace)? {
        ("deb", rest) => Some(format!("deb-src {rest}\n")),
        _ => None,
    };
    text.lines().filter_map(twin).collect()
}

fn deb822_twin(text: &str) -> String {
    let twin = |line: &str| match line.split_once(':') {
        Some((field, _)) if field.eq_ignore_ascii_case("Types") => "Types: deb-src\n".to_owned(),
        _ => format!("{line}\n"),
    };
    text.lines().map(twin).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_one_line_twin_keeps_options_and_leaves_out_comments() {
        let list = "# deb file:/old a main\n deb\t[signed-by=/key] file:/repo b main\n\
                    deb-src file:/repo b main\n";
        let twin = "deb-src [signed-by=/key] file:/repo b main\n";
        assert_eq!(one_line_twin(list), twin);
    }

    #[test]
    fn a_deb822_twin_changes_only_the_types() {
        let list = "Types: deb\nURIs: file:/a\nSigned-By:\n key\n\ntypes: deb deb-src\nEnabled: no";
        let twin =
            "Types: deb-src\nURIs: file:/a\nSigned-By:\n key\n\nTypes: deb-src\nEnabled: no\n";
        assert_eq!(deb822_twin(list), twin);
    }
}
