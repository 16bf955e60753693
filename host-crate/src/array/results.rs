//! New results, whose shapes follow from an input's.

use super::{Array, Layout};
use crate::memory::{Length, Like, Value};
use crate::runtime::Class;
use crate::{Backend, Buffer, Counted, Device, Result};
use std::sync::Arc;

/// A key for each run, and a value for each run. They share one count.
pub type Runs<K, V, B> = (Counted<K, B>, Counted<V, B>);

impl<B: Backend> Device<B> {
    /// A new buffer, whose elements are unspecified.
    pub(crate) fn new_result<T: Value>(&self, len: usize) -> Result<Buffer<T, B>> {
        Buffer::new(self, Class::Device, len)
    }

    /// A new buffer with an element for each of an array's. A kernel writes nothing between ragged segments, so
    /// for those it starts as zeros.
    pub(crate) fn new_result_like<T: Value>(&self, layout: Layout) -> Result<Buffer<T, B>> {
        match layout.shape.is_ragged() {
            true => self.zeros(layout.capacity),
            false => self.new_result(layout.capacity),
        }
    }

    /// `values`, with a copy of the layout's count if `L` says that it is on the device.
    pub(crate) fn with_count_of<L: Length, T: Value>(
        &self,
        layout: Layout,
        values: Buffer<T, B>,
    ) -> Result<Like<L, T, B>> {
        L::like(values, || match layout.count {
            Some(count) => {
                self.produce(1, |copy| self.runtime().copy(count, copy.memory.span_mut()))
            }
            None => self.fill(layout.capacity as u64, 1),
        })
    }

    /// A new result with an element for each of `input`'s, which `write` sets.
    pub(crate) fn produce_like<L: Length, T: Value>(
        &self,
        input: Array,
        write: impl FnOnce(&mut Buffer<T, B>) -> Result<()>,
    ) -> Result<Like<L, T, B>> {
        let mut values = self.new_result_like::<T>(input.layout)?;
        write(&mut values)?;
        self.with_count_of::<L, T>(input.layout, values)
    }

    /// A new compaction of this `capacity`, whose values and count `write` sets.
    pub(crate) fn produce_counted<T: Value>(
        &self,
        capacity: usize,
        write: impl FnOnce(&mut Buffer<T, B>, &mut Buffer<u64, B>) -> Result<()>,
    ) -> Result<Counted<T, B>> {
        let (mut count, mut values) = (self.new_result(1)?, self.new_result(capacity)?);
        write(&mut values, &mut count)?;
        Ok(Counted { values, count: Arc::new(count) })
    }

    /// Two new compactions with one count. `write` sets the keys, the values and the count.
    pub(crate) fn produce_runs<K: Value, V: Value>(
        &self,
        capacity: usize,
        write: impl FnOnce(&mut Buffer<K, B>, &mut Buffer<V, B>, &mut Buffer<u64, B>) -> Result<()>,
    ) -> Result<Runs<K, V, B>> {
        let mut values = self.new_result(capacity)?;
        let keys = self.produce_counted(capacity, |keys, count| write(keys, &mut values, count))?;
        let values = keys.with_values(values);
        Ok((keys, values))
    }
}
