//! The bytes of an input, from a file or from a pipe.

use super::Location;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek};

pub enum Stream {
    /// A regular file, which has a length and can seek.
    File(File),
    Pipe(Box<dyn Read>),
}

impl Stream {
    pub fn open(location: &Location) -> io::Result<Self> {
        if location.is_standard() {
            return Ok(Self::Pipe(Box::new(io::stdin())));
        }
        let file = File::open(&location.path)?;
        Ok(if file.metadata()?.is_file() { Self::File(file) } else { Self::Pipe(Box::new(file)) })
    }

    /// Up to `len` of the next bytes, which are still there to be read afterwards.
    pub fn peek(&mut self, len: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.take(len).read_to_end(&mut bytes)?;
        match self {
            Self::File(file) => file.seek_relative(-(bytes.len() as i64))?,
            Self::Pipe(pipe) => {
                let rest = std::mem::replace(pipe, Box::new(io::empty()));
                *pipe = Box::new(Cursor::new(bytes.clone()).chain(rest));
            }
        }
        Ok(bytes)
    }

    /// The number of bytes that are left. A pipe cannot tell.
    pub fn remaining(&mut self) -> io::Result<Option<u64>> {
        let Self::File(file) = self else { return Ok(None) };
        Ok(Some(file.metadata()?.len().saturating_sub(file.stream_position()?)))
    }

    /// Passes over `len` bytes, or over all that are left.
    pub fn skip(&mut self, len: u64) -> io::Result<()> {
        match self {
            Self::File(file) => file.seek_relative(len as i64),
            Self::Pipe(pipe) => io::copy(&mut pipe.take(len), &mut io::sink()).map(drop),
        }
    }

    /// The bytes in a file that can seek. Those of a pipe are copied to a temporary file with no name.
    pub fn into_file(self) -> io::Result<File> {
        match self {
            Self::File(file) => Ok(file),
            Self::Pipe(mut pipe) => {
                let mut file = tempfile::tempfile()?;
                io::copy(&mut pipe, &mut file)?;
                Ok(file)
            }
        }
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::File(file) => file.read(buffer),
            Self::Pipe(pipe) => pipe.read(buffer),
        }
    }
}
