//! Runs of adjacent equal keys: one launch each.

use crate::index::check_counts;
use crate::memory::{Counted, CountedView, Sequence};
use crate::op::Operator;
use crate::{Backend, Device, Element, Error, Index, Input, Output, Result, ViewMut};
use warpwright_kernels::element::Likeness;
use warpwright_kernels::runs::{self, Shape};

/// A key for each run, and a value for each run. They share one count.
pub type Runs<K, V, B> = (Counted<K, B>, Counted<V, B>);

/// Runs of adjacent equal keys. Both zeros are one key, as are all NaNs, and a run's key has the bits
/// of its first.
///
/// An `_into` form writes the number of runs to `count`, which has one element. Its outputs may be
/// shorter than the input. If they are too short, that is an [`Error::BadData`].
impl<B: Backend> Device<B> {
    /// The key of each run.
    pub fn unique_adjacent<K: Element>(
        &self,
        keys: &(impl Sequence<K, B> + ?Sized),
    ) -> Result<Counted<K, B>> {
        self.produce_counted(keys.as_counted().capacity(), |out, count| {
            self.unique_adjacent_into(keys, out, count)
        })
    }

    /// Enqueues [`unique_adjacent`](Self::unique_adjacent).
    pub fn unique_adjacent_into<K: Element>(
        &self,
        keys: &(impl Sequence<K, B> + ?Sized),
        out: &mut (impl Output<K, B> + ?Sized),
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        self.run_lengths::<K, u32>(
            keys.as_counted(),
            out.view_mut(),
            ViewMut::none(),
            count.view_mut(),
        )
    }

    /// The key and the length of each run.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// let (keys, lengths) = device.run_length_encode::<u32, _>(b"aaabcca")?;
    /// assert_eq!((device.download(&keys)?, device.download(&lengths)?), (b"abca".into(), vec![3, 1, 2, 1]));
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn run_length_encode<I: Index, K: Element>(
        &self,
        keys: &(impl Sequence<K, B> + ?Sized),
    ) -> Result<Runs<K, I, B>> {
        self.produce_runs(keys.as_counted().capacity(), |out_keys, lengths, count| {
            self.run_length_encode_into(keys, out_keys, lengths, count)
        })
    }

    /// Enqueues [`run_length_encode`](Self::run_length_encode).
    pub fn run_length_encode_into<I: Index, K: Element>(
        &self,
        keys: &(impl Sequence<K, B> + ?Sized),
        out_keys: &mut (impl Output<K, B> + ?Sized),
        lengths: &mut (impl Output<I, B> + ?Sized),
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        let (keys, out_keys, lengths) =
            (keys.as_counted(), out_keys.view_mut(), lengths.view_mut());
        Error::check_len("lengths", lengths.len(), out_keys.len())?;
        check_counts::<I>(keys.capacity())?;
        self.run_lengths::<K, I::Bits>(keys, out_keys, lengths.cast(), count.view_mut())
    }

    /// The key of each run, and the total of its `values`. There is a value for each key in the
    /// whole buffer.
    ///
    /// Floats are added as a tree whose shape depends on the positions of the run's ends alone.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// let (keys, sums) = device.reduce_by_key(&[7, 7, 9], &[1.5f32, 2.0, 4.0], warpwright::op::Sum)?;
    /// assert_eq!((device.download(&keys)?, device.download(&sums)?), (vec![7, 9], vec![3.5, 4.0]));
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn reduce_by_key<K: Element, T: Element, O: Operator<T>>(
        &self,
        keys: &(impl Sequence<K, B> + ?Sized),
        values: &(impl Input<T, B> + ?Sized),
        operator: O,
    ) -> Result<Runs<K, O::Output, B>> {
        self.produce_runs(keys.as_counted().capacity(), |out_keys, totals, count| {
            self.reduce_by_key_into(keys, values, operator, out_keys, totals, count)
        })
    }

    /// Enqueues [`reduce_by_key`](Self::reduce_by_key).
    pub fn reduce_by_key_into<K: Element, T: Element, O: Operator<T>>(
        &self,
        keys: &(impl Sequence<K, B> + ?Sized),
        values: &(impl Input<T, B> + ?Sized),
        operator: O,
        out_keys: &mut (impl Output<K, B> + ?Sized),
        totals: &mut (impl Output<O::Output, B> + ?Sized),
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        let (input, values) =
            (keys.as_counted().cast::<K::Bits>(), values.view().cast::<O::Operand>());
        let (mut out_keys, mut totals) = (out_keys.view_mut().cast(), totals.view_mut().cast());
        let (len, mut runs) = (input.capacity(), count.view_mut().slot("count")?);
        Error::check_len("values", values.len(), len)?;
        Error::check_len("totals", totals.len(), out_keys.len())?;

        let shape = Shape::<K::Bits, _>::of_totals::<O::InKernel, O::Operand>();
        let (config, mut scratch) =
            (shape.config(len), self.look_back_scratch(shape.scratch_len(len))?);
        let (likeness, operator) = (Likeness::of::<K>(), operator.in_kernel());
        let CountedView { values: keys, count } = input;
        // SAFETY: the launch and the scratch are those for this length.
        self.watch(input.has_count() || out_keys.len() < len, |status| unsafe {
            let (scratch, out_keys, totals, runs) =
                (&mut scratch, &mut out_keys, &mut totals, &mut runs);
            runs::reduce_by_key(
                self, config, &keys, &values, &count, status, likeness, operator, scratch,
                out_keys, totals, runs,
            )
        })
    }

    fn run_lengths<K: Element, I: Element>(
        &self,
        keys: CountedView<K, B>,
        out_keys: ViewMut<K, B>,
        mut lengths: ViewMut<I, B>,
        runs: ViewMut<u64, B>,
    ) -> Result<()> {
        let (input, mut out_keys, mut runs) =
            (keys.cast::<K::Bits>(), out_keys.cast(), runs.slot("count")?);
        let (len, shape, likeness) =
            (input.capacity(), Shape::<K::Bits, _>::of_lengths(), Likeness::of::<K>());
        let (config, mut scratch) =
            (shape.config(len), self.look_back_scratch(shape.scratch_len(len))?);
        let CountedView { values: keys, count } = input;
        // SAFETY: the launch and the scratch are those for this length.
        self.watch(input.has_count() || out_keys.len() < len, |status| unsafe {
            let (scratch, out_keys, lengths, runs) =
                (&mut scratch, &mut out_keys, &mut lengths, &mut runs);
            runs::run_lengths(
                self, config, &keys, &count, status, likeness, scratch, out_keys, lengths, runs,
            )
        })
    }

    pub(crate) fn produce_runs<K: Element, V: Element>(
        &self,
        capacity: usize,
        write: impl FnOnce(&mut ViewMut<K, B>, &mut ViewMut<V, B>, &mut ViewMut<u64, B>) -> Result<()>,
    ) -> Result<Runs<K, V, B>> {
        let mut values = self.produce(capacity, |_| Ok(()))?;
        let keys = self
            .produce_counted(capacity, |keys, count| write(keys, &mut values.view_mut(), count))?;
        let values = keys.with_values(values);
        Ok((keys, values))
    }
}
