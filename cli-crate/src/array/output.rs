//! A .npy file that appears whole, or not at all.

use super::{Dtype, npy};
use anyhow::{Context, Result, ensure};
use atomic_write_file::AtomicWriteFile;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use warpwright::pipeline::Sink;
use warpwright::{Backend, Counted, Device, Element, View, ViewMut};

pub struct Output {
    /// The file that it will replace, by a name that no other file has.
    pub target: PathBuf,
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
            let in_folder = |_| -> Result<_> {
                let path = std::path::absolute(path)?;
                let (folder, name) =
                    path.parent().zip(path.file_name()).context("it has no file name")?;
                Ok(folder.canonicalize()?.join(name))
            };
            let target = path.canonicalize().or_else(in_folder)?;
            ensure!(target.is_file() || !target.exists(), "it is not a regular file");
            let mut file = AtomicWriteFile::open(&target)?;
            npy::write_header(&mut file, dtype, shape)?;
            Ok((target, file))
        };
        let (target, file) = start().with_context(|| failure.clone())?;
        Ok(Self { target, failure, dtype, len: shape.iter().product(), file })
    }

    /// Takes all the elements, in C order.
    pub fn sink<T: Element, B: Backend>(&mut self) -> Sink<'_, T, B> {
        Sink::from_fn(self.len, |chunk| self.write(chunk))
    }

    /// Writes all the elements from `device`.
    pub fn fill<T: Element, B: Backend>(
        &mut self,
        device: &Device<B>,
        elements: View<T, B>,
    ) -> Result<()> {
        let copy = |device: &Device<B>, chunk: View<T, B>, out: &mut ViewMut<T, B>, _| {
            device.copy_into(&chunk, out)
        };
        Ok(device.pipeline().map_into(elements, self.sink(), copy)?)
    }

    /// [`fill`](Self::fill), and then [`commit`](Self::commit).
    pub fn save<T: Element, B: Backend>(
        mut self,
        device: &Device<B>,
        elements: View<T, B>,
    ) -> Result<()> {
        self.fill(device, elements)?;
        self.commit()
    }

    /// Saves the elements that count, as a flat array.
    pub fn save_counted<T: Element, B: Backend>(
        path: &Path,
        dtype: Dtype,
        device: &Device<B>,
        elements: &Counted<T, B>,
    ) -> Result<()> {
        let count = device.download(elements.count())?[0] as usize;
        Self::create(path, dtype, &[count])?.save(device, elements.values().slice(..count)?)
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
