//! Why a build failed.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

/// Why a build failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    /// A part of the kernel toolchain is absent, or has the wrong version.
    #[error("building kernels needs {tool}. To install it:\n{install}")]
    MissingTool { tool: String, install: String },

    /// A tool that only an inspection needs is absent.
    #[error("`{tool}` is missing. To install it:\n    {install}")]
    MissingInspector { tool: String, install: String },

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
    Ok(String::from_utf8_lossy(&output_of(command)?.stdout).into_owned())
}

/// Runs a tool, and returns both of its outputs.
pub(crate) fn output_of(command: &mut Command) -> Result<Output, Error> {
    let output = command.output();
    of_success(command, output)
}

/// Runs a tool with `input` on its standard input, and returns what it printed.
pub(crate) fn run_with_input(command: &mut Command, input: &str) -> Result<Vec<u8>, Error> {
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let output = child.and_then(|mut child| {
        let mut stdin = child.stdin.take().expect("it is piped");
        // Another thread writes, so that neither side waits on a full pipe. A tool that stops reading has failed,
        // and says why by itself.
        std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input.as_bytes()));
            child.wait_with_output()
        })
    });
    Ok(of_success(command, output)?.stdout)
}

fn of_success(command: &Command, output: io::Result<Output>) -> Result<Output, Error> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = output.map_err(Error::io(&program))?;
    if !output.status.success() {
        let message = String::from_utf8_lossy(&output.stderr).into_owned();
        return Err(Error::ToolFailed { program, message });
    }
    Ok(output)
}
