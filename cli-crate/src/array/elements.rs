//! Reads an array's elements in C order, whatever order the file has.

use super::{Array, Dtype};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::io::{self, Read};
use warpwright::dynamic::{AnyArray, ElementType, with_element};
use warpwright::pipeline::Source;
use warpwright::{Backend, Buffer, Device, Element};
use warpwright_kernels::element::convert;

impl Array {
    /// The elements as `T`, broadcast to `shape`.
    ///
    /// They come straight from the file, unless they must be reordered or repeated. In that case the
    /// whole file is read first.
    pub fn into_source<T: Element, B: Backend>(
        mut self,
        shape: &[usize],
        shows_progress: bool,
    ) -> io::Result<Source<'static, T, B>> {
        let len = shape.iter().product();
        let mut reordered = match (len > 0).then(|| Walk::new(&self, shape)).flatten() {
            Some(walk) => Some((walk, self.read_all::<T>()?)),
            None => None,
        };
        let bar = if shows_progress {
            progress_bar(len * self.dtype.size())
        } else {
            ProgressBar::hidden()
        };
        Ok(Source::from_fn(len, move |chunk| {
            match &mut reordered {
                Some((walk, all)) => chunk.fill_with(|| all[walk.step()]),
                None => self.read(chunk)?,
            }
            bar.inc((chunk.len() * self.dtype.size()) as u64);
            Ok(())
        }))
    }

    /// The whole array on `device`, with its elements converted to this type.
    pub fn upload<B: Backend>(
        self,
        device: &Device<B>,
        element_type: ElementType,
    ) -> anyhow::Result<AnyArray<B>> {
        let shape = self.shape.clone();
        Ok(with_element!(element_type, |T| AnyArray::from_buffer(
            self.upload_as::<T, B>(device)?,
            &shape
        ))?)
    }

    fn upload_as<T: Element, B: Backend>(self, device: &Device<B>) -> anyhow::Result<Buffer<T, B>> {
        let (len, shape, mut buffer) = (self.len(), self.shape.clone(), None);
        device.pipeline().for_each(
            self.into_source::<T, B>(&shape, true)?,
            |device, chunk, start| {
                // A pipe's header can claim any size, so this waits until some elements have come.
                let buffer = match &mut buffer {
                    Some(buffer) => buffer,
                    None => buffer.insert(device.zeros(len)?),
                };
                device.copy_into(&chunk, &mut buffer.slice_mut(start..start + chunk.len())?)
            },
        )?;
        Ok(buffer.map_or_else(|| device.zeros(0), Ok)?)
    }

    fn read_all<T: Element>(&mut self) -> io::Result<Vec<T>> {
        let too_large =
            |()| io::Error::other(format!("{} must fit in memory, to be reordered", self.name));
        let mut all = bytemuck::try_zeroed_vec(self.len()).map_err(too_large)?;
        all.chunks_mut(1 << 20).try_for_each(|chunk| self.read(chunk))?;
        Ok(all)
    }

    /// Fills `out` with the next elements in the file.
    fn read<T: Element>(&mut self, out: &mut [T]) -> io::Result<()> {
        with_element!(self.dtype.element_type(), |Stored| {
            if Stored::NAME == T::NAME {
                return self.read_bytes(bytemuck::cast_slice_mut(out));
            }
            let mut stored: Vec<Stored> = bytemuck::zeroed_vec(out.len());
            self.read_bytes(bytemuck::cast_slice_mut(&mut stored))?;
            out.iter_mut().zip(stored).for_each(|(out, stored)| *out = convert(stored));
        });
        Ok(())
    }

    fn read_bytes(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        self.read_stored(bytes).map_err(|error| {
            let is_short = error.kind() == io::ErrorKind::UnexpectedEof;
            let cause = if is_short { "it is truncated".into() } else { error.to_string() };
            io::Error::new(error.kind(), format!("cannot read {}: {cause}", self.name))
        })?;
        if self.is_big_endian {
            bytes.chunks_exact_mut(self.dtype.size()).for_each(<[u8]>::reverse);
        }
        if self.dtype == Dtype::Bool {
            bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        Ok(())
    }

    fn read_stored(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        self.data.read_exact(bytes)?;
        self.unread -= bytes.len();
        if self.unread == 0 {
            // An archive compares its checksum only when it is read to the end.
            io::copy(&mut self.data, &mut io::sink())?;
        }
        Ok(())
    }
}

/// It is drawn only on a terminal.
fn progress_bar(bytes: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}, {eta} left");
    let bar = ProgressBar::new(bytes as u64).with_finish(ProgressFinish::AndClear);
    bar.with_style(style.expect("the template is valid"))
}

/// The position in the file of each element of a shape, in C order.
struct Walk {
    /// The last axis comes first.
    axes: Vec<Axis>,
    position: usize,
}

struct Axis {
    extent: usize,
    stride: usize,
    index: usize,
}

impl Walk {
    /// `None` if the file is in that order already.
    fn new(array: &Array, shape: &[usize]) -> Option<Self> {
        let stored = &array.shape;
        let stride = |axis: usize| match stored[axis] {
            1 => 0,
            _ if array.is_fortran_order => stored[..axis].iter().product(),
            _ => stored[axis + 1..].iter().product(),
        };
        let strides = (0..stored.len()).rev().map(stride).chain(std::iter::repeat(0));
        let axes = shape.iter().rev().zip(strides).filter(|(extent, _)| **extent != 1);
        let axes: Vec<_> =
            axes.map(|(&extent, stride)| Axis { extent, stride, index: 0 }).collect();
        let in_order =
            axes.iter().try_fold(1, |next, axis| (axis.stride == next).then(|| next * axis.extent));
        in_order.is_none().then_some(Self { axes, position: 0 })
    }

    fn step(&mut self) -> usize {
        let current = self.position;
        for axis in &mut self.axes {
            axis.index += 1;
            self.position += axis.stride;
            if axis.index < axis.extent {
                break;
            }
            axis.index = 0;
            self.position -= axis.extent * axis.stride;
        }
        current
    }
}
