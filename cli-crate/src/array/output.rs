//! The array that a command writes.

use super::{Dtype, checked_len};
use crate::format::{Location, Writer};
use anyhow::{Context, Result, ensure};
use std::io;
use std::path::Path;
use warpwright::pipeline::Sink;
use warpwright::{Backend, Counted, Device, Element, View, ViewMut};

/// The most axes that NumPy 2 can load.
const MAX_AXES: usize = 64;
/// The most bytes in a result that is computed from no elements. Without a limit, a file of 128 bytes
/// could fill a disk.
const MAX_BYTES_FROM_NOTHING: usize = 4 << 30;

pub struct Output {
    failure: String,
    dtype: Dtype,
    len: usize,
    writer: Writer,
}

impl Output {
    /// Starts the array that `argument` [locates](Location::of_output).
    pub fn create(argument: &Path, dtype: Dtype, shape: &[usize]) -> Result<Self> {
        let failure = format!("cannot write {}", argument.display());
        let start = || {
            let axes = shape.len();
            ensure!(
                axes <= MAX_AXES,
                "it would have {axes} axes, and NumPy loads at most {MAX_AXES}"
            );
            Ok((
                checked_len(shape, dtype)?,
                Writer::create(&Location::of_output(argument), dtype, shape)?,
            ))
        };
        let (len, writer) = start().with_context(|| failure.clone())?;
        Ok(Self { failure, dtype, len, writer })
    }

    /// Whether both would go to one file, or both to standard output.
    pub fn has_target_of(&self, other: &Self) -> bool {
        self.writer.target == other.writer.target
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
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

    /// Saves the result of empty inputs, with no help from a device. If it has any elements, each is a sum
    /// of nothing, and so zero.
    pub fn save_result_of_nothing(mut self) -> Result<()> {
        let bytes = self.len * self.dtype.size();
        ensure!(
            bytes <= MAX_BYTES_FROM_NOTHING,
            "{}: an empty input would give {} zeros, and the limit for that is {} GiB",
            self.failure,
            self.len,
            MAX_BYTES_FROM_NOTHING >> 30
        );
        let zeros = vec![0u8; 1 << 20];
        for start in (0..bytes).step_by(zeros.len()) {
            self.write(&zeros[..zeros.len().min(bytes - start)])?;
        }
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
                self.writer.append(&bytes.iter().map(|&byte| byte.min(1)).collect::<Vec<_>>())
            }
            _ => self.writer.append(bytes),
        };
        written.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", self.failure)))
    }

    /// Puts the file in place.
    pub fn commit(self) -> Result<()> {
        self.writer.commit().context(self.failure)
    }
}
