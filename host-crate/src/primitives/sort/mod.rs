//! Sorts, and what is built on them.

mod plan;
mod staged;
mod unique;

pub(crate) use plan::{KeyArray, SortArrays, Sorter, ValueArray};

use crate::array::{Array, Layout, Transform, index_type, span_mut};
use crate::memory::{Length, Like};
use crate::runtime::InOut;
use crate::{
    Backend, Buffer, Cuda, Data, Device, Element, Error, Index, Input, Output, Result, Segments,
    Sequence, SequenceMut,
};
use warpwright_kernels::algorithms::sort::{Keys, Pairs};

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
    /// This order within each of some [`Rows`](crate::Rows) or [`Segments`], or along an [`Axis`](crate::Axis).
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
type KeysAndValues<L, K, V, B> = (Like<L, K, B>, Like<L, V, B>);

/// # Sorts
///
/// Every sort is stable, and each element keeps its bits.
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
    ///
    /// # Errors
    /// [`Error::RowsMismatch`] or [`Error::NoOffsets`] if the rows or the segments do not fit the keys, and
    /// [`Error::BadData`] for bad offsets or for a count that exceeds the buffer.
    pub fn sort<'a, K: Element, L: Length>(
        &self,
        keys: &(impl Data<K, B, Length = L> + ?Sized),
        how: impl Into<Sorting<'a, B>>,
    ) -> Result<Like<L, K, B>> {
        let keys = &self.in_memory(keys)?;
        let how = how.into();
        self.produce_like::<L, K>(Array::of(keys).within(how.segments)?, |out| {
            self.sort_into(keys, how, out)
        })
    }

    /// Enqueues [`sort`](Self::sort).
    ///
    /// # Errors
    /// Those of `sort`, and [`Error::LengthMismatch`] if `out` has another length.
    pub fn sort_into<'a, K: Element>(
        &self,
        keys: &(impl Data<K, B> + ?Sized),
        how: impl Into<Sorting<'a, B>>,
        out: &mut (impl Output<K, B> + ?Sized),
    ) -> Result<()> {
        let keys = &self.in_memory(keys)?;
        let how = how.into();
        let keys = Transform::one_to_one(Array::of(keys).within(how.segments)?, span_mut(out))?;
        self.sort_keys::<K>(keys, how.order)
    }

    /// Enqueues [`sort`](Self::sort), over its own input. If that has a count, only that many keys move.
    ///
    /// # Errors
    /// As for `sort`.
    pub fn sort_in_place<'a, K: Element>(
        &self,
        keys: &mut (impl SequenceMut<K, B> + ?Sized),
        how: impl Into<Sorting<'a, B>>,
    ) -> Result<()> {
        let how = how.into();
        self.sort_keys::<K>(Transform::in_place(keys).within(how.segments)?, how.order)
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
    ///
    /// # Errors
    /// Those of [`sort`](Self::sort), and [`Error::LengthMismatch`] unless there is a value for each key.
    pub fn sort_pairs<'a, K: Element, V: Element, L: Length>(
        &self,
        keys: &(impl Data<K, B, Length = L> + ?Sized),
        values: &(impl Input<V, B> + ?Sized),
        how: impl Into<Sorting<'a, B>>,
    ) -> Result<KeysAndValues<L, K, V, B>> {
        let keys = &self.in_memory(keys)?;
        let how = how.into();
        self.produce_pairs(keys, how, |out_keys, out_values| {
            self.sort_pairs_into(keys, values, how, out_keys, out_values)
        })
    }

    /// Enqueues [`sort_pairs`](Self::sort_pairs).
    ///
    /// # Errors
    /// Those of `sort_pairs`, and [`Error::LengthMismatch`] if an output has another length.
    pub fn sort_pairs_into<'a, K: Element, V: Element>(
        &self,
        keys: &(impl Data<K, B> + ?Sized),
        values: &(impl Input<V, B> + ?Sized),
        how: impl Into<Sorting<'a, B>>,
        out_keys: &mut (impl Output<K, B> + ?Sized),
        out_values: &mut (impl Output<V, B> + ?Sized),
    ) -> Result<()> {
        let keys = &self.in_memory(keys)?;
        let keys = Transform::new(Array::of(keys), span_mut(out_keys));
        let values = InOut { input: Some(values.view().span), out: span_mut(out_values) };
        self.sort_keys_and_values::<K>(keys, values, how.into())
    }

    /// Enqueues [`sort_pairs`](Self::sort_pairs), over its own inputs. If the keys have a count, only that many pairs
    /// move.
    ///
    /// # Errors
    /// As for `sort_pairs`.
    pub fn sort_pairs_in_place<'a, K: Element, V: Element>(
        &self,
        keys: &mut (impl SequenceMut<K, B> + ?Sized),
        values: &mut (impl Output<V, B> + ?Sized),
        how: impl Into<Sorting<'a, B>>,
    ) -> Result<()> {
        let values = InOut { input: None, out: span_mut(values) };
        self.sort_keys_and_values::<K>(Transform::in_place(keys), values, how.into())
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
    ///
    /// # Errors
    /// Those of [`sort`](Self::sort), and [`Error::IndexOverflow`] if `I` cannot index a row, or with ragged segments
    /// the whole input.
    pub fn argsort<'a, I: Index, K: Element, L: Length>(
        &self,
        keys: &(impl Data<K, B, Length = L> + ?Sized),
        how: impl Into<Sorting<'a, B>>,
    ) -> Result<Like<L, I, B>> {
        let keys = &self.in_memory(keys)?;
        let how = how.into();
        let input = Array::of(keys).within(how.segments)?;
        self.produce_like::<L, I>(input, |indices| self.argsort_into(keys, how, indices))
    }

    /// Enqueues [`argsort`](Self::argsort).
    ///
    /// # Errors
    /// Those of `argsort`, and [`Error::LengthMismatch`] if `indices` has another length.
    pub fn argsort_into<'a, I: Index, K: Element>(
        &self,
        keys: &(impl Data<K, B> + ?Sized),
        how: impl Into<Sorting<'a, B>>,
        indices: &mut (impl Output<I, B> + ?Sized),
    ) -> Result<()> {
        let keys = &self.in_memory(keys)?;
        let how = how.into();
        let Array { elements, layout } = Array::of(keys).within(how.segments)?;
        self.sort_positions::<I, K>(KeyArray::OnlyRead(elements), layout, how.order, indices)
    }

    /// Both [`sort`](Self::sort) and [`argsort`](Self::argsort), for the cost of one.
    ///
    /// # Errors
    /// As for `argsort`.
    pub fn sort_with_indices<'a, I: Index, K: Element, L: Length>(
        &self,
        keys: &(impl Data<K, B, Length = L> + ?Sized),
        how: impl Into<Sorting<'a, B>>,
    ) -> Result<KeysAndValues<L, K, I, B>> {
        let keys = &self.in_memory(keys)?;
        let how = how.into();
        self.produce_pairs(keys, how, |out, indices| {
            self.sort_with_indices_into(keys, how, out, indices)
        })
    }

    /// Enqueues [`sort_with_indices`](Self::sort_with_indices).
    ///
    /// # Errors
    /// Those of `sort_with_indices`, and [`Error::LengthMismatch`] if an output has another length.
    pub fn sort_with_indices_into<'a, I: Index, K: Element>(
        &self,
        keys: &(impl Data<K, B> + ?Sized),
        how: impl Into<Sorting<'a, B>>,
        out: &mut (impl Output<K, B> + ?Sized),
        indices: &mut (impl Output<I, B> + ?Sized),
    ) -> Result<()> {
        let keys = &self.in_memory(keys)?;
        let how = how.into();
        let Transform { data, layout } =
            Transform::one_to_one(Array::of(keys).within(how.segments)?, span_mut(out))?;
        self.sort_positions::<I, K>(KeyArray::Moved(data), layout, how.order, indices)
    }

    /// The keys are of type `K`, and their output has a place for each.
    fn sort_keys<K: Element>(
        &self,
        Transform { data, layout }: Transform,
        order: Order,
    ) -> Result<()> {
        let arrays = SortArrays { layout, keys: KeyArray::Moved(data), values: ValueArray::None };
        // SAFETY: the plan is for keys of this type with no values, and the output has a place for each key.
        unsafe { Sorter::new::<Keys, K, B>(order).run(self.runtime(), arrays) }
    }

    /// The keys are of type `K`, and the values are in place just if the keys are.
    fn sort_keys_and_values<'a, K: Element>(
        &self,
        keys: Transform<'a>,
        values: InOut<'a>,
        how: Sorting<'a, B>,
    ) -> Result<()> {
        Error::check_len("values", values.source().len(), keys.data.source().len())?;
        let Transform { data, layout } = keys.within(how.segments)?;
        if !data.is_in_place() {
            Error::check_len("out_keys", data.out.len(), layout.capacity)?;
            Error::check_len("out_values", values.out.len(), layout.capacity)?;
        }
        let arrays =
            SortArrays { layout, keys: KeyArray::Moved(data), values: ValueArray::Moved(values) };
        // SAFETY: the plan is for keys of this type with values, and all lengths were checked.
        unsafe { Sorter::new::<Pairs, K, B>(how.order).run(self.runtime(), arrays) }
    }

    /// The keys are of type `K`, and any output that they have has a place for each.
    fn sort_positions<'a, I: Index, K: Element>(
        &self,
        keys: KeyArray<'a>,
        layout: Layout<'a>,
        order: Order,
        indices: &'a mut (impl Output<I, B> + ?Sized),
    ) -> Result<()> {
        let indices = span_mut(indices);
        Error::check_len("indices", indices.len(), layout.capacity)?;
        index_type::<I>().check_indexes(layout.shape.along)?;
        let arrays = SortArrays { layout, keys, values: ValueArray::Positions(indices) };
        // SAFETY: the plan is for keys of this type with values, and each output has a place for each key.
        unsafe { Sorter::new::<Pairs, K, B>(order).run(self.runtime(), arrays) }
    }

    /// New sorted keys and values, which `write` sets.
    fn produce_pairs<K: Element, V: Element, L: Length>(
        &self,
        keys: &(impl Sequence<K, B, Length = L> + ?Sized),
        how: Sorting<B>,
        write: impl FnOnce(&mut Buffer<K, B>, &mut Buffer<V, B>) -> Result<()>,
    ) -> Result<KeysAndValues<L, K, V, B>> {
        let input = Array::of(keys).within(how.segments)?;
        let mut values = self.new_result_like(input.layout)?;
        let keys = self.produce_like::<L, K>(input, |keys| write(keys, &mut values))?;
        Ok((keys, self.with_count_of::<L, V>(input.layout, values)?))
    }
}
