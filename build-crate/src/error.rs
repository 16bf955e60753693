//! Why a build failed.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// Why a build failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    /// A part of the kernel toolchain is absent, or has the wrong version.
    #[error("building kernels needs {tool}. To install it:\n{install}")]
    MissingTool { tool: String, install: String },

    /// A tool ran and failed.
    #[error("`{program}` failed\n{message}")]
    ToolFailed { program: String, message: String },

    /// The crate holds something that cannot run on a GPU.
    #[error("{0}")]
    Unsupported(String),

    /// A file could not be read or written, or a program could not be started.
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
}

impl Error {
    pub(crate) fn io(path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.as_ref().to_owned(), cause }
    }
}

/// Runs a tool, and returns what it printed.
pub(crate) fn run(command: &mut Command) -> Result<String, Error> {
    let program = command.get_program().to_string_lossy().into_owned();
    let Output { status, stdout, stderr } = command.output().map_err(Error::io(&program))?;
    if !status.success() {
        let message = String::from_utf8_lossy(&stderr).into_owned();
        return Err(Error::ToolFailed { program, message });
    }
    Ok(String::from_utf8_lossy(&stdout).into_owned())
}
