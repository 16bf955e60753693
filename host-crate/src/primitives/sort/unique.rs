//! Distinct keys: a sort, and then the runs of equal keys.

use crate::array::{Array, index_type};
use crate::{
    Backend, Counted, CountedView, Data, Device, Element, Error, Index, Input, Order, Output,
    Result, Runs, Sequence,
};

/// # Distinct keys
///
/// Each of these sorts a copy of the keys first, so the keys may be in any order.
impl<B: Backend> Device<B> {
    /// Each distinct key, in rising order. Both zeros are one key, as are all NaNs, and it has the bits
    /// of the first.
    ///
    /// # Errors
    /// [`Error::BadData`] for a count that exceeds the buffer.
    pub fn unique<K: Element>(&self, keys: &(impl Data<K, B> + ?Sized)) -> Result<Counted<K, B>> {
        let keys = &self.in_memory(keys)?;
        self.produce_counted(Array::of(keys).capacity(), |out, count| {
            self.unique_into(keys, out, count)
        })
    }

    /// Enqueues [`unique`](Self::unique), with outputs as for
    /// [`unique_adjacent_into`](Self::unique_adjacent_into).
    ///
    /// # Errors
    /// As for `unique_adjacent_into`.
    pub fn unique_into<K: Element>(
        &self,
        keys: &(impl Data<K, B> + ?Sized),
        out: &mut (impl Output<K, B> + ?Sized),
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        let keys = &self.in_memory(keys)?;
        self.with_sorted(keys.as_counted(), |sorted| self.unique_adjacent_into(&sorted, out, count))
    }

    /// [`unique`](Self::unique), and how often each key occurs.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// let (letters, counts) = device.unique_counts::<u32, _>(b"banana")?;
    /// assert_eq!((device.download(&letters)?, device.download(&counts)?), (b"abn".into(), vec![3, 1, 2]));
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of `unique`, and [`Error::IndexOverflow`] if `I` cannot count all the keys.
    pub fn unique_counts<I: Index, K: Element>(
        &self,
        keys: &(impl Data<K, B> + ?Sized),
    ) -> Result<Runs<K, I, B>> {
        let keys = &self.in_memory(keys)?;
        self.produce_runs(Array::of(keys).capacity(), |out_keys, counts, count| {
            self.unique_counts_into(keys, out_keys, counts, count)
        })
    }

    /// Enqueues [`unique_counts`](Self::unique_counts), with outputs as for
    /// [`run_length_encode_into`](Self::run_length_encode_into).
    ///
    /// # Errors
    /// As for `run_length_encode_into`.
    pub fn unique_counts_into<I: Index, K: Element>(
        &self,
        keys: &(impl Data<K, B> + ?Sized),
        out_keys: &mut (impl Output<K, B> + ?Sized),
        counts: &mut (impl Output<I, B> + ?Sized),
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        let keys = &self.in_memory(keys)?;
        Error::check_len("counts", counts.view().len(), out_keys.view().len())?;
        index_type::<I>().check_counts(Array::of(keys).capacity())?;
        self.with_sorted(keys.as_counted(), |sorted| {
            self.run_length_encode_into(&sorted, out_keys, counts, count)
        })
    }

    /// Gives `take` the keys in rising order, in scratch, with their count.
    fn with_sorted<K: Element>(
        &self,
        keys: CountedView<K, B>,
        take: impl FnOnce(CountedView<K, B>) -> Result<()>,
    ) -> Result<()> {
        let mut sorted = self.scratch(keys.values.len())?;
        self.sort_into(&keys, Order::Ascending, &mut sorted)?;
        take(CountedView { values: sorted.view(), count: keys.count })
    }
}
