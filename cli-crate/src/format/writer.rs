//! Writes one array in the format that its file's extension names.

use super::{Format, Location, npy, npz, tensors};
use crate::array::Dtype;
use anyhow::{Context, Result, ensure};
use atomic_write_file::AtomicWriteFile;
use std::io::{self, IsTerminal, Stdout, Write};
use std::path::{Path, PathBuf};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

/// The name that NumPy's `savez` gives to an array that has none.
const DEFAULT_NAME: &str = "arr_0";

/// Takes an array's elements. A file appears whole, or not at all.
pub struct Writer {
    /// The file that it will replace, by a name that no other file has. `None` is standard output.
    pub target: Option<PathBuf>,
    /// The header, until the first write. So a command that fails early sends nothing down a pipe.
    unwritten_header: Vec<u8>,
    destination: Destination,
}

enum Destination {
    File(AtomicWriteFile),
    Archive(Box<ZipWriter<AtomicWriteFile>>),
    Standard(Stdout),
}

impl Format {
    pub(super) fn of_output(path: &Path) -> Self {
        match path.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "npz" => Self::Npz,
            Some(extension) if extension == "safetensors" => Self::Safetensors,
            _ => Self::Npy,
        }
    }
}

impl Writer {
    pub fn create(location: &Location, dtype: Dtype, shape: &[usize]) -> Result<Self> {
        let format = Format::of_output(&location.path);
        let name = location.name.as_deref().unwrap_or(DEFAULT_NAME);
        ensure!(!name.is_empty(), "no name follows its `:`");
        let unwritten_header = match format {
            Format::Npy | Format::Npz => npy::header(dtype, shape)?,
            Format::Safetensors => tensors::header(name, dtype, shape)?,
        };
        if location.is_standard() {
            ensure!(
                !io::stdout().is_terminal(),
                "standard output is a terminal. Redirect it, or name a file"
            );
            return Ok(Self {
                target: None,
                unwritten_header,
                destination: Destination::Standard(io::stdout()),
            });
        }

        let target = resolve(&location.path)?;
        if location.name.is_some() && target.exists() {
            check_holds_no_other(&target, name)?;
        }
        let file = AtomicWriteFile::open(&target)?;
        let destination = if format == Format::Npz {
            let options = SimpleFileOptions::default()
                .compression_method(CompressionMethod::Stored)
                .large_file(true);
            let mut archive = ZipWriter::new(file);
            archive.start_file(format!("{name}{}", npz::SUFFIX), options)?;
            Destination::Archive(Box::new(archive))
        } else {
            Destination::File(file)
        };
        Ok(Self { target: Some(target), unwritten_header, destination })
    }

    /// Appends the little-endian `bytes` of some elements.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let out: &mut dyn Write = match &mut self.destination {
            Destination::File(file) => file,
            Destination::Archive(archive) => archive,
            Destination::Standard(stdout) => stdout,
        };
        out.write_all(&std::mem::take(&mut self.unwritten_header))?;
        out.write_all(bytes)
    }

    /// Puts the file in place.
    pub fn commit(mut self) -> Result<()> {
        // An array with no elements still has its header to write.
        self.append(&[])?;
        match self.destination {
            Destination::File(file) => file.commit()?,
            Destination::Archive(archive) => archive.finish()?.commit()?,
            Destination::Standard(mut stdout) => stdout.flush()?,
        }
        Ok(())
    }
}

/// The file is replaced, so a link must be followed, and a device must be left alone.
fn resolve(path: &Path) -> Result<PathBuf> {
    let in_folder = |_| -> Result<_> {
        let path = std::path::absolute(path)?;
        let (folder, name) = path.parent().zip(path.file_name()).context("it has no file name")?;
        Ok(folder.canonicalize()?.join(name))
    };
    let target = path.canonicalize().or_else(in_folder)?;
    ensure!(
        target.is_file() || !target.exists(),
        "it is not a regular file. For standard output, give `-`"
    );
    Ok(target)
}

/// `FILE:NAME` reads as if it changed one array of the file. So it must not lose the others.
fn check_holds_no_other(path: &Path, name: &str) -> Result<()> {
    if path.metadata()?.len() == 0 {
        return Ok(());
    }
    let arrays = super::list(&Location { path: path.into(), name: None })
        .context("it exists, and cannot be read")?;
    ensure!(
        arrays.iter().all(|array| array.name.as_deref() == Some(name)),
        "it holds other arrays, which would be lost. Name a new file"
    );
    Ok(())
}
