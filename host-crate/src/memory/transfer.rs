//! Copies between buffers, and between a buffer and ordinary host memory.
//!
//! The driver is never given ordinary memory. It would copy it slowly, and might still be doing so
//! when the borrow ends. Several threads copy it through pinned buffers instead.

use super::{Buffer, Input, Output, Pinned, Sequence, Value};
use crate::runtime::{Backend, Class};
use crate::{Device, Error, Result};
use rayon::prelude::*;

/// Small enough to be still in the host's cache when the GPU reads it.
const STAGE_BYTES: usize = 8 << 20;
/// One for the host to work on, and one for the bus.
const STAGES: usize = 2;
const BYTES_PER_TASK: usize = 256 << 10;

/// # Transfers
impl<B: Backend> Device<B> {
    /// A copy of `data` in the device's own memory.
    ///
    /// # Errors
    /// Only [those of any call](Device#errors).
    pub fn upload<T: Value>(&self, data: &[T]) -> Result<Buffer<T, B>> {
        self.produce(data.len(), |out| self.upload_into(data, out))
    }

    /// Copies `data` to `out`. It returns once it has read `data`, so a graph cannot capture it.
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] if the lengths differ.
    pub fn upload_into<T: Value>(
        &self,
        data: &[T],
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        let mut out = out.view_mut();
        Error::check_len("out", out.len(), data.len())?;
        let (mut stages, step) = (self.stages(data.len())?, step::<T>(data.len()));
        for (i, part) in data.chunks(step).enumerate() {
            let stage = &mut stages[i % STAGES];
            copy_in_parallel(part, &mut stage.as_mut_slice()?[..part.len()]);
            let mut out = out.slice_mut(i * step..i * step + part.len())?;
            self.copy_into(&stage.slice(..part.len())?, &mut out)?;
        }
        Ok(())
    }

    /// Waits for the elements of `input`: those that count, if it has a count.
    ///
    /// # Errors
    /// Only [those of any call](Device#errors).
    pub fn download<T: Value>(&self, input: &(impl Sequence<T, B> + ?Sized)) -> Result<Vec<T>> {
        let input = input.as_counted().wait(self)?;
        let mut data = zeroed_vec(input.len())?;
        self.download_into(&input, &mut data)?;
        Ok(data)
    }

    /// Waits for the elements of `input`, and copies them to `out`. A graph cannot capture it.
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] if the lengths differ.
    pub fn download_into<T: Value>(
        &self,
        input: &(impl Input<T, B> + ?Sized),
        out: &mut [T],
    ) -> Result<()> {
        let (input, len) = (input.view(), out.len());
        Error::check_len("out", len, input.len())?;
        let (mut stages, step) = (self.stages(len)?, step::<T>(len));
        let fetch = |i: usize, stage: &mut Buffer<T, B, Pinned>| {
            let part = input.slice(len.min(i * step)..len.min((i + 1) * step))?;
            self.copy_into(&part, &mut stage.slice_mut(..part.len())?)
        };
        stages.iter_mut().enumerate().try_for_each(|(i, stage)| fetch(i, stage))?;
        for (i, part) in out.chunks_mut(step).enumerate() {
            let stage = &mut stages[i % STAGES];
            copy_in_parallel(&stage.as_slice()?[..part.len()], part);
            fetch(i + STAGES, stage)?;
        }
        Ok(())
    }

    /// Enqueues a copy of `input` to `out`, in any kinds of memory.
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] if the lengths differ.
    pub fn copy_into<T: Value>(
        &self,
        input: &(impl Input<T, B> + ?Sized),
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        let (input, out) = (input.view(), out.view_mut());
        Error::check_len("out", out.len(), input.len())?;
        if input.span.is_locked() && out.span.as_span().is_locked() {
            // The driver would wait for the stream, and then make this copy on the calling thread.
            return self.cast_into::<u8, u8>(&input.reinterpret()?, &mut out.reinterpret()?);
        }
        self.runtime().copy(input.span, out.span)
    }

    /// The pinned buffers that `len` elements pass through.
    fn stages<T: Value>(&self, len: usize) -> Result<Vec<Buffer<T, B, Pinned>>> {
        let stage = |_| Buffer::new(self, Class::Pinned, step::<T>(len));
        (0..len.div_ceil(step::<T>(len)).min(STAGES)).map(stage).collect()
    }
}

/// How many of `len` elements go through a stage at a time.
fn step<T>(len: usize) -> usize {
    len.min(STAGE_BYTES / size_of::<T>()).max(1)
}

/// One core cannot copy as fast as the bus does.
pub(crate) fn copy_in_parallel<T: Value>(from: &[T], to: &mut [T]) {
    let (from, to): (&[u8], &mut [u8]) = (bytemuck::cast_slice(from), bytemuck::cast_slice_mut(to));
    if from.len() <= BYTES_PER_TASK {
        return to.copy_from_slice(from);
    }
    let tasks = to.par_chunks_mut(BYTES_PER_TASK).zip(from.par_chunks(BYTES_PER_TASK));
    tasks.for_each(|(to, from)| to.copy_from_slice(from));
}

pub(super) fn zero_in_parallel<T: Value>(data: &mut [T]) {
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(data);
    bytes.par_chunks_mut(BYTES_PER_TASK).for_each(|bytes| bytes.fill(0));
}

fn zeroed_vec<T: Value>(len: usize) -> Result<Vec<T>> {
    let bytes = len as u128 * size_of::<T>() as u128;
    bytemuck::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory { bytes, memory: "host memory" })
}
