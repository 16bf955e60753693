//! The array that a command writes.

use super::{Dtype, checked_len};
use crate::format::{Location, Writer};
use anyhow::{Context, Result, ensure};
use std::io;
use std::path::Path;
use warpwright::dynamic::{AnyArray, Prepared};
use warpwright::pipeline::Sink;
use warpwright::{Backend, Device, Element, View, ViewMut};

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

    /// Takes all the elements, in C order.
    pub fn sink<T: Element, B: Backend>(&mut self) -> Sink<'_, T, B> {
        Sink::from_fn(self.len, |chunk| self.write(chunk))
    }

    /// Writes the `bytes` of all the elements, from `device`.
    pub fn fill<B: Backend>(&mut self, device: &Device<B>, bytes: View<u8, B>) -> Result<()> {
        let copy = |device: &Device<B>, chunk: View<u8, B>, out: &mut ViewMut<u8, B>, _| {
            device.copy_into(&chunk, out)
        };
        let sink = Sink::from_fn(self.len * self.dtype.size(), |chunk| self.write(chunk));
        Ok(device.pipeline().map_into(bytes, sink, copy)?)
    }

    /// Saves an array as `dtype`, which has the size of its elements.
    pub fn save<B: Backend>(
        path: &Path,
        dtype: Dtype,
        device: &Device<B>,
        array: &AnyArray<B>,
    ) -> Result<()> {
        let mut output = Self::create(path, dtype, array.shape())?;
        output.fill(device, array.bytes())?;
        output.commit()
    }

    /// Runs a call, and saves its result as `dtype`, or else as its own type. If an input `is_empty`, the device is
    /// spared a call on what may be 10^12 rows of nothing.
    pub fn save_call<B: Backend>(
        path: &Path,
        dtype: Option<Dtype>,
        device: &Device<B>,
        call: Prepared<1, B>,
        is_empty: bool,
    ) -> Result<()> {
        let [result] = call.outputs();
        let mut output =
            Self::create(path, dtype.unwrap_or(result.element_type.into()), &result.shape)?;
        if is_empty {
            return output.save_result_of_nothing();
        }
        output.fill(device, call.run()?[0].bytes())?;
        output.commit()
    }

    /// Saves the result of empty inputs, with no help from a device. If it has any elements, each is a sum
    /// of nothing, and so zero.
    fn save_result_of_nothing(mut self) -> Result<()> {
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

    /// Runs a compaction, and saves the elements that count as a flat array.
    pub fn save_counted<B: Backend>(
        path: &Path,
        dtype: Dtype,
        device: &Device<B>,
        call: Prepared<2, B>,
    ) -> Result<()> {
        let [elements, count] = call.run()?;
        let count = device.download(&count.view().typed::<u64>()?)?[0] as usize;
        let mut output = Self::create(path, dtype, &[count])?;
        output.fill(device, elements.bytes().slice(..count * dtype.size())?)?;
        output.commit()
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
