//! `warpwright new`: a project with a kernel, a build script, a program, a library for Python and a test.

use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::PathBuf;

macro_rules! templates {
    ($($path:literal),*) => {
        [$(($path, include_str!(concat!("../starter/", $path, ".in")))),*]
    };
}

const TEMPLATES: [(&str, &str); 7] = templates!(
    "Cargo.toml",
    "README.md",
    "build.rs",
    "examples/python.rs",
    "src/lib.rs",
    "src/main.rs",
    "tests/kernels.rs"
);

/// Names that the project's own dependencies have, or that Rust keeps.
const TAKEN: &str = "alloc as async await box break build bytemuck const continue core crate cuda_device deps do dyn else enum \
    examples extern false final fn for gen if impl in incremental let loop macro match mod move mut pub ref return self \
    static std struct super test trait true try type unsafe use virtual warpwright warpwright_build warpwright_device \
    warpwright_kernels where while yield";

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder to make, whose name the project takes
    dir: PathBuf,
    /// Depend on Warpwright in this checkout
    #[arg(long, value_name = "CHECKOUT", required_unless_present = "git", conflicts_with = "git")]
    path: Option<PathBuf>,
    /// Depend on Warpwright in this git repository
    #[arg(long, value_name = "URL")]
    git: Option<String>,
}

pub fn write(Arguments { dir, path, git }: &Arguments) -> Result<()> {
    let shown = dir.display();
    ensure!(
        !dir.exists() || dir.read_dir().is_ok_and(|mut files| files.next().is_none()),
        "{shown} exists, and is not an empty folder"
    );
    let name =
        std::path::absolute(dir)?.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let library = name.replace('-', "_");
    let is_word = library.starts_with(|c: char| c.is_ascii_alphabetic())
        && library.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    ensure!(
        is_word,
        "`{name}` cannot name a project: use ASCII letters, digits, `-` and `_`, with a letter first"
    );
    ensure!(
        TAKEN.split(' ').all(|taken| taken != library),
        "`{name}` cannot name a project, since Rust or a dependency has that name"
    );

    let mut replacements = vec![("@name@".to_owned(), name), ("@library@".to_owned(), library)];
    for folder in ["build-crate", "device-crate", "host-crate", "kernels-crate"] {
        // A string of JSON is one of TOML too.
        let source = match path {
            Some(checkout) => {
                let found = checkout.join(folder).canonicalize();
                let found = found.with_context(|| {
                    format!("{} is not a checkout of Warpwright", checkout.display())
                })?;
                format!("path = {}", serde_json::to_string(&found)?)
            }
            None => format!("git = {}", serde_json::to_string(git)?),
        };
        replacements.push((format!("@{folder}@"), source));
    }
    for (file, template) in TEMPLATES.into_iter().chain([(".gitignore", "/target\n")]) {
        let (file, text) = (
            dir.join(file),
            replacements
                .iter()
                .fold(template.to_owned(), |text, (from, to)| text.replace(from, to)),
        );
        let written =
            fs::create_dir_all(file.with_file_name("")).and_then(|()| fs::write(&file, text));
        written.with_context(|| format!("cannot write {}", file.display()))?;
    }
    eprintln!("Wrote {shown}. There, try `cargo run` and `cargo test`.");
    Ok(())
}
