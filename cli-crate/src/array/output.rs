//! A .npy file that appears whole, or not at all.

use super::{Dtype, npy};
use anyhow::{Context, Result, ensure};
use atomic_write_file::AtomicWriteFile;
use std::io::{self, Write};
use std::path::Path;
use warpwright::pipeline::Sink;
use warpwright::{Backend, Device, Element, View};

pub struct Output {
    failure: String,
    dtype: Dtype,
    len: usize,
    file: AtomicWriteFile,
}

impl Output {
    pub fn create(path: &Path, dtype: Dtype, shape: &[usize]) -> Result<Self> {
        let failure = format!("cannot write {}", path.display());
        let start = || {
            // The file is replaced, so a link must be followed, and a device must be left alone.
            let target = path.canonicalize().unwrap_or_else(|_| path.into());
            ensure!(target.is_file() || !target.exists(), "it is not a regular file");
            let mut file = AtomicWriteFile::open(target)?;
            npy::write_header(&mut file, dtype, shape)?;
            Ok(file)
        };
        let file = start().with_context(|| failure.clone())?;
        Ok(Self { failure, dtype, len: shape.iter().product(), file })
    }

    /// Takes all the elements, in C order.
    pub fn sink<T: Element, B: Backend>(&mut self) -> Sink<'_, T, B> {
        Sink::from_fn(self.len, |chunk| self.write(chunk))
    }

    /// Writes all the elements from `device`, and puts the file in place.
    pub fn save<T: Element, B: Backend>(
        mut self,
        device: &Device<B>,
        elements: View<T, B>,
    ) -> Result<()> {
        let pipeline = device.pipeline();
        pipeline.map_into(elements, self.sink(), |device, chunk, out, _| {
            device.copy_into(&chunk, out)
        })?;
        self.commit()
    }

    /// Appends elements of the file's type. For bools, any byte but zero is true.
    fn write<T: Element>(&mut self, elements: &[T]) -> io::Result<()> {
        let bytes: &[u8] = bytemuck::cast_slice(elements);
        let written = match self.dtype {
            Dtype::Bool => {
                self.file.write_all(&bytes.iter().map(|&byte| byte.min(1)).collect::<Vec<_>>())
            }
            _ => self.file.write_all(bytes),
        };
        written.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", self.failure)))
    }

    /// Puts the file in place.
    pub fn commit(self) -> Result<()> {
        self.file.commit().context(self.failure)
    }
}
