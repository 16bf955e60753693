//! Top-k: a selection, and a sort of what it chose.

use crate::index::check_fits;
use crate::memory::{CountedView, Length, Like, Sequence};
use crate::sort::{Column, Request};
use crate::{
    Backend, Device, Element, Error, Index, Input, Order, Output, Result, Rows, View, ViewMut,
};
use warpwright_kernels::element::Collation;
use warpwright_kernels::segments::Cut;
use warpwright_kernels::sort::short;
use warpwright_kernels::top_k::{self, Choice, block, grid, leaders};

/// Below this many keys in all, the launches that groups add cost more than they save.
const WORTH_GROUPING: usize = 1 << 20;

/// Which elements [`top_k`](Device::top_k) takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Top {
    k: usize,
    order: Order,
    rows: Option<Rows>,
}

impl Top {
    /// The `k` largest, the largest first. NaNs are larger than all numbers.
    pub fn largest(k: usize) -> Self {
        Self { k, order: Order::Descending, rows: None }
    }

    /// The `k` smallest, the smallest first.
    pub fn smallest(k: usize) -> Self {
        Self { k, order: Order::Ascending, rows: None }
    }

    /// That many from each row.
    pub fn within(self, rows: Rows) -> Self {
        Self { rows: Some(rows), ..self }
    }

    fn cut(self, len: usize) -> Result<Cut> {
        let cut = self.rows.unwrap_or(Rows::new(1, len)).cut(len)?;
        if self.k > cut.width {
            Err(Error::TooFewElements { k: self.k, len: cut.width })
        } else {
            Ok(cut)
        }
    }
}

/// The chosen elements, and their indices.
type Chosen<L, T, I, B> = (Like<L, T, B>, Like<L, I, B>);

/// Top-k. The result is the start of what [`sort_with_indices`](Self::sort_with_indices) gives, so of
/// equal elements the first wins.
impl<B: Backend> Device<B> {
    /// The `k` largest or smallest elements in order, and their indices within their row.
    ///
    /// `k` is at most the width, or the length of the whole buffer. Where a count on the device leaves
    /// fewer elements, the result has all of them, and its count says how many.
    ///
    /// ```
    /// # use warpwright::{Rows, Top};
    /// # let device = warpwright::Cpu::new();
    /// let logits = [0.1f32, 0.7, 0.7, 0.9, 0.2, 0.5];
    /// let (values, indices) = device.top_k::<u32, _, _>(&logits, Top::largest(2).within(Rows::new(2, 3)))?;
    /// assert_eq!(device.download(&values)?, [0.7, 0.7, 0.9, 0.5]);
    /// assert_eq!(device.download(&indices)?, [1, 2, 0, 2]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn top_k<I: Index, T: Element, L: Length>(
        &self,
        input: &(impl Sequence<T, B, Length = L> + ?Sized),
        top: Top,
    ) -> Result<Chosen<L, T, I, B>> {
        let (cut, count) = (top.cut(input.as_counted().capacity())?, input.as_counted().count);
        let mut indices = self.produce(cut.segments * top.k, |_| Ok(()))?;
        let values = self
            .produce(indices.len(), |values| self.top_k_into(input, top, values, &mut indices))?;
        let config = crate::LaunchConfig::new(1, 1);
        let kept =
            || self.produce(1, |kept| top_k::count_kept(self, config, cut, top.k, &count, kept));
        Ok((L::like(values, kept)?, L::like(indices, kept)?))
    }

    /// Enqueues [`top_k`](Self::top_k). Each output has `k` elements for each row. Where a count leaves
    /// fewer, the rest are unspecified.
    pub fn top_k_into<I: Index, T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        top: Top,
        values: &mut (impl Output<T, B> + ?Sized),
        indices: &mut (impl Output<I, B> + ?Sized),
    ) -> Result<()> {
        let (input, mut values, mut indices) =
            (input.as_counted(), values.view_mut(), indices.view_mut());
        let (cut, k) = (top.cut(input.capacity())?, top.k);
        Error::check_len("values", values.len(), cut.segments * k)?;
        Error::check_len("indices", indices.len(), cut.segments * k)?;
        check_fits::<I>(cut.width)?;
        if values.is_empty() {
            return Ok(());
        }
        let sorting = |width| top.order.within(Rows::new(cut.segments, width));
        // A warp sorts a short row sooner than it could select, and a whole row needs no selection.
        if cut.width <= short::MOST || k == cut.width {
            let mut request = Request::new::<T>(sorting(cut.width), cut.len, input.count)?;
            request.keep = k;
            return request.run(
                self,
                Column::moved(input.values, values).bits(),
                Column::only_written(indices).bytes(),
            );
        }

        let collation = Collation::of::<T>(top.order == Order::Descending);
        let choice =
            Choice { collation, cut, k, group_len: 0, index_words: size_of::<I>() as u32 / 4 };
        let outputs = (values.view_mut().cast(), indices.view_mut().cast());
        self.choose_by_groups::<T::Bits>(choice, input.cast(), outputs)?;
        let request = Request::new::<T>(sorting(k), values.len(), View::none())?;
        request.run(self, Column::in_place(values).bits(), Column::in_place(indices).bytes())
    }

    /// [`choose`](Self::choose), from only the best groups where that pays.
    fn choose_by_groups<K: Element>(
        &self,
        choice: Choice,
        input: CountedView<K, B>,
        outputs: (ViewMut<K, B>, ViewMut<u32, B>),
    ) -> Result<()> {
        let Choice { collation, cut, k, .. } = choice;
        let is_worth_it = cut.width > block::MOST || cut.len >= WORTH_GROUPING;
        let Some(group_len) = leaders::group_len::<K>(cut.width, k).filter(|_| is_worth_it) else {
            return self.choose(choice, input, View::none(), outputs);
        };
        let of_leaders = Choice {
            collation: Collation::of::<K>(false),
            cut: Cut::rows(cut.segments, cut.width.div_ceil(group_len)),
            index_words: 2,
            ..choice
        };
        let (mut best, mut groups) =
            (self.scratch::<K>(of_leaders.cut.len)?, self.scratch::<u64>(cut.segments * k)?);
        let (CountedView { values: keys, count }, group_len) = (input, group_len as u32);
        // SAFETY: the launch and the output are those for these rows and groups.
        self.watch(input.has_count(), |status| unsafe {
            leaders::find_leaders(
                self,
                leaders::config::<K>(cut),
                &keys,
                &count,
                status,
                cut,
                collation,
                group_len,
                &mut best,
            )
        })?;
        let numbers = (ViewMut::none(), groups.view_mut().cast());
        self.choose(of_leaders, CountedView::whole(best.view()), View::none(), numbers)?;
        self.choose(Choice { group_len, ..choice }, input, groups.view(), outputs)
    }

    /// Writes the first `k` candidates of each row and their indices, in order of index.
    fn choose<K: Element>(
        &self,
        choice: Choice,
        input: CountedView<K, B>,
        groups: View<u64, B>,
        (mut out, mut indices): (ViewMut<K, B>, ViewMut<u32, B>),
    ) -> Result<()> {
        let (CountedView { values: keys, count }, out, indices) = (input, &mut out, &mut indices);
        if choice.candidates() <= block::MOST {
            // SAFETY: the launch and the buffers are those for this choice.
            return self.watch(input.has_count(), |status| unsafe {
                block::choose_in_block(
                    self,
                    block::config(&choice),
                    choice,
                    &keys,
                    &count,
                    status,
                    &groups,
                    out,
                    indices,
                )
            });
        }
        let (config, look_back_len) = grid::config::<K>(&choice);
        let mut look_back = self.look_back_scratch(look_back_len)?;
        let mut records = self.scratch(grid::records_len::<K>(&choice))?;
        self.fill_into(0, &mut records)?;
        self.watch(input.has_count(), |status| {
            let config = grid::count_config(&choice, self.backend.processors());
            (0..size_of::<K>() as u32).try_for_each(|step| {
                grid::count_level(
                    self,
                    config,
                    choice,
                    step,
                    &keys,
                    &count,
                    status,
                    &groups,
                    &mut records,
                )
            })
        })?;
        // SAFETY: each step has been counted, and the launch and the buffers are those for this choice.
        unsafe {
            grid::choose_in_grid(
                self,
                config,
                choice,
                &keys,
                &count,
                &groups,
                &mut records,
                &mut look_back,
                out,
                indices,
            )
        }
    }
}
