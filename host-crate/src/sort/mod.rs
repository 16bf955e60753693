//! Sorts, and what is built on them.

mod plan;

pub(crate) use plan::{Column, Request};

use crate::index::{check_counts, check_fits};
use crate::memory::{Counted, CountedView, Length, Like, Sequence};
use crate::{
    Backend, Buffer, Cuda, Device, Element, Error, Index, Input, Output, Result, Runs, Segments,
    View,
};

/// The direction of a sort. Either way it is stable: equal keys stay in the order that they had.
///
/// Floats are ordered as by NumPy: -0 equals +0, and every NaN is larger than infinity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The least first.
    Ascending,
    /// The greatest first.
    Descending,
}

impl Order {
    /// This order within each of some [`Rows`](crate::Rows) or [`Segments`].
    pub fn within<'a, B: Backend>(self, segments: impl Into<Segments<'a, B>>) -> Sorting<'a, B> {
        Sorting { order: self, segments: segments.into() }
    }
}

/// How to sort: an [`Order`] for the whole array, or one [`within`](Order::within) its parts.
pub struct Sorting<'a, B: Backend = Cuda> {
    order: Order,
    segments: Segments<'a, B>,
}

impl<B: Backend> From<Order> for Sorting<'_, B> {
    fn from(order: Order) -> Self {
        order.within(Segments::whole())
    }
}

impl<B: Backend> Clone for Sorting<'_, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B: Backend> Copy for Sorting<'_, B> {}

/// Sorted keys, and their values.
type Pairs<L, K, V, B> = (Like<L, K, B>, Like<L, V, B>);

/// Stable sorts. Each element keeps its bits.
///
/// An output has the length of the input's whole buffer. Past a count, and outside all segments, it is
/// left as it was, and a new one has zeros outside the segments. After bad offsets nothing has moved.
impl<B: Backend> Device<B> {
    /// The keys, in order.
    ///
    /// ```
    /// # use warpwright::{Order, Rows, Segments};
    /// # let device = warpwright::Cpu::new();
    /// let keys = [3, 1, 2, 9, 7, 8];
    /// assert_eq!(device.download(&device.sort(&keys, Order::Descending)?)?, [9, 8, 7, 3, 2, 1]);
    ///
    /// let by_rows = Order::Ascending.within(Rows::new(3, 2));
    /// assert_eq!(device.download(&device.sort(&keys, by_rows)?)?, [1, 3, 2, 9, 7, 8]);
    ///
    /// let ragged = Order::Descending.within(Segments::new(&[0u32, 1, 1, 6]));
    /// assert_eq!(device.download(&device.sort(&keys, ragged)?)?, [3, 9, 8, 7, 2, 1]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn sort<'a, K: Element, L: Length>(
        &self,
        keys: &(impl Sequence<K, B, Length = L> + ?Sized),
        how: impl Into<Sorting<'a, B>>,
    ) -> Result<Like<L, K, B>> {
        let how = how.into();
        self.produce_within(keys, Some(how.segments), |out| self.sort_into(keys, how, out))
    }

    /// Enqueues [`sort`](Self::sort).
    pub fn sort_into<'a, K: Element>(
        &self,
        keys: &(impl Sequence<K, B> + ?Sized),
        how: impl Into<Sorting<'a, B>>,
        out: &mut (impl Output<K, B> + ?Sized),
    ) -> Result<()> {
        let CountedView { values: keys, count } = keys.as_counted();
        Error::check_len("out", out.view().len(), keys.len())?;
        let request = Request::new::<K>(how.into(), keys.len(), count)?;
        request.run(self, Column::moved(keys, out.view_mut()).bits(), Column::none())
    }

    /// Enqueues [`sort`](Self::sort), over its own input.
    pub fn sort_in_place<'a, K: Element>(
        &self,
        keys: &mut (impl Output<K, B> + ?Sized),
        how: impl Into<Sorting<'a, B>>,
    ) -> Result<()> {
        let request = Request::new::<K>(how.into(), keys.view().len(), View::none())?;
        request.run(self, Column::in_place(keys.view_mut()).bits(), Column::none())
    }

    /// The keys in order, and the `values` in the order of their keys. There is a value for each key in
    /// the whole buffer.
    ///
    /// ```
    /// # use warpwright::Order;
    /// # let device = warpwright::Cpu::new();
    /// let (keys, values) = device.sort_pairs(&[2.5f32, -1.0, 2.5], b"abc", Order::Descending)?;
    /// assert_eq!(device.download(&keys)?, [2.5, 2.5, -1.0]);
    /// assert_eq!(device.download(&values)?, b"acb");
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn sort_pairs<'a, K: Element, V: Element, L: Length>(
        &self,
        keys: &(impl Sequence<K, B, Length = L> + ?Sized),
        values: &(impl Input<V, B> + ?Sized),
        how: impl Into<Sorting<'a, B>>,
    ) -> Result<Pairs<L, K, V, B>> {
        let how = how.into();
        self.produce_pairs(keys, how, |out_keys, out_values| {
            self.sort_pairs_into(keys, values, how, out_keys, out_values)
        })
    }

    /// Enqueues [`sort_pairs`](Self::sort_pairs).
    pub fn sort_pairs_into<'a, K: Element, V: Element>(
        &self,
        keys: &(impl Sequence<K, B> + ?Sized),
        values: &(impl Input<V, B> + ?Sized),
        how: impl Into<Sorting<'a, B>>,
        out_keys: &mut (impl Output<K, B> + ?Sized),
        out_values: &mut (impl Output<V, B> + ?Sized),
    ) -> Result<()> {
        let (CountedView { values: keys, count }, values) = (keys.as_counted(), values.view());
        Error::check_len("values", values.len(), keys.len())?;
        Error::check_len("out_keys", out_keys.view().len(), keys.len())?;
        Error::check_len("out_values", out_values.view().len(), keys.len())?;
        let request = Request::new::<K>(how.into(), keys.len(), count)?;
        let values = Column::moved(values, out_values.view_mut()).bytes();
        request.run(self, Column::moved(keys, out_keys.view_mut()).bits(), values)
    }

    /// Enqueues [`sort_pairs`](Self::sort_pairs), over its own inputs.
    pub fn sort_pairs_in_place<'a, K: Element, V: Element>(
        &self,
        keys: &mut (impl Output<K, B> + ?Sized),
        values: &mut (impl Output<V, B> + ?Sized),
        how: impl Into<Sorting<'a, B>>,
    ) -> Result<()> {
        let (keys, values) = (keys.view_mut(), values.view_mut());
        Error::check_len("values", values.len(), keys.len())?;
        let request = Request::new::<K>(how.into(), keys.len(), View::none())?;
        request.run(self, Column::in_place(keys).bits(), Column::in_place(values).bytes())
    }

    /// For each place in sorted order, the index of the key that belongs there. An index counts from
    /// the start of its row or segment.
    ///
    /// ```
    /// # use warpwright::Order;
    /// # let device = warpwright::Cpu::new();
    /// let indices = device.argsort::<u32, _, _>(&[f32::NAN, 0.0, -0.0, -5.0], Order::Ascending)?;
    /// assert_eq!(device.download(&indices)?, [3, 1, 2, 0]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn argsort<'a, I: Index, K: Element, L: Length>(
        &self,
        keys: &(impl Sequence<K, B, Length = L> + ?Sized),
        how: impl Into<Sorting<'a, B>>,
    ) -> Result<Like<L, I, B>> {
        let how = how.into();
        self.produce_within(keys, Some(how.segments), |indices| {
            self.argsort_into(keys, how, indices)
        })
    }

    /// Enqueues [`argsort`](Self::argsort).
    pub fn argsort_into<'a, I: Index, K: Element>(
        &self,
        keys: &(impl Sequence<K, B> + ?Sized),
        how: impl Into<Sorting<'a, B>>,
        indices: &mut (impl Output<I, B> + ?Sized),
    ) -> Result<()> {
        let CountedView { values: keys, count } = keys.as_counted();
        let request = Request::new::<K>(how.into(), keys.len(), count)?;
        request.run(self, Column::only_read(keys).bits(), positions(&request, indices)?)
    }

    /// Both [`sort`](Self::sort) and [`argsort`](Self::argsort), for the cost of one.
    pub fn sort_with_indices<'a, I: Index, K: Element, L: Length>(
        &self,
        keys: &(impl Sequence<K, B, Length = L> + ?Sized),
        how: impl Into<Sorting<'a, B>>,
    ) -> Result<Pairs<L, K, I, B>> {
        let how = how.into();
        self.produce_pairs(keys, how, |out, indices| {
            self.sort_with_indices_into(keys, how, out, indices)
        })
    }

    /// Enqueues [`sort_with_indices`](Self::sort_with_indices).
    pub fn sort_with_indices_into<'a, I: Index, K: Element>(
        &self,
        keys: &(impl Sequence<K, B> + ?Sized),
        how: impl Into<Sorting<'a, B>>,
        out: &mut (impl Output<K, B> + ?Sized),
        indices: &mut (impl Output<I, B> + ?Sized),
    ) -> Result<()> {
        let CountedView { values: keys, count } = keys.as_counted();
        Error::check_len("out", out.view().len(), keys.len())?;
        let request = Request::new::<K>(how.into(), keys.len(), count)?;
        request.run(self, Column::moved(keys, out.view_mut()).bits(), positions(&request, indices)?)
    }

    /// Each distinct key, in rising order. Both zeros are one key, as are all NaNs, and it has the bits
    /// of the first.
    pub fn unique<K: Element>(
        &self,
        keys: &(impl Sequence<K, B> + ?Sized),
    ) -> Result<Counted<K, B>> {
        self.produce_counted(keys.as_counted().capacity(), |out, count| {
            self.unique_into(keys, out, count)
        })
    }

    /// Enqueues [`unique`](Self::unique), with outputs as for
    /// [`unique_adjacent_into`](Self::unique_adjacent_into).
    pub fn unique_into<K: Element>(
        &self,
        keys: &(impl Sequence<K, B> + ?Sized),
        out: &mut (impl Output<K, B> + ?Sized),
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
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
    pub fn unique_counts<I: Index, K: Element>(
        &self,
        keys: &(impl Sequence<K, B> + ?Sized),
    ) -> Result<Runs<K, I, B>> {
        self.produce_runs(keys.as_counted().capacity(), |out_keys, counts, count| {
            self.unique_counts_into(keys, out_keys, counts, count)
        })
    }

    /// Enqueues [`unique_counts`](Self::unique_counts), with outputs as for
    /// [`run_length_encode_into`](Self::run_length_encode_into).
    pub fn unique_counts_into<I: Index, K: Element>(
        &self,
        keys: &(impl Sequence<K, B> + ?Sized),
        out_keys: &mut (impl Output<K, B> + ?Sized),
        counts: &mut (impl Output<I, B> + ?Sized),
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        Error::check_len("counts", counts.view().len(), out_keys.view().len())?;
        check_counts::<I>(keys.as_counted().capacity())?;
        self.with_sorted(keys.as_counted(), |sorted| {
            self.run_length_encode_into(&sorted, out_keys, counts, count)
        })
    }

    fn with_sorted<K: Element>(
        &self,
        keys: CountedView<K, B>,
        take: impl FnOnce(CountedView<K, B>) -> Result<()>,
    ) -> Result<()> {
        let mut sorted = self.scratch(keys.capacity())?;
        self.sort_into(&keys, Order::Ascending, &mut sorted)?;
        take(CountedView { values: sorted.view(), count: keys.count })
    }

    fn produce_pairs<K: Element, V: Element, L: Length>(
        &self,
        keys: &(impl Sequence<K, B, Length = L> + ?Sized),
        how: Sorting<B>,
        write: impl FnOnce(&mut Buffer<K, B>, &mut Buffer<V, B>) -> Result<()>,
    ) -> Result<Pairs<L, K, V, B>> {
        let mut values = None;
        let keys = self.produce_within(keys, Some(how.segments), |out_keys| {
            values = Some(self.produce_within(keys, Some(how.segments), |out_values| {
                write(out_keys, out_values)
            })?);
            Ok(())
        })?;
        Ok((keys, values.expect("they are made before the keys are returned")))
    }
}

fn positions<'a, I: Index, B: Backend>(
    request: &Request<B>,
    indices: &'a mut (impl Output<I, B> + ?Sized),
) -> Result<Column<'a, u8, B>> {
    Error::check_len("indices", indices.view().len(), request.len)?;
    check_fits::<I>(request.cut.width)?;
    Ok(Column::only_written(indices.view_mut()).bytes())
}
