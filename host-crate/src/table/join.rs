//! Hash joins.
//!
//! A table is built on the right side's keys, and each left row looks up the first right row that has its key. If no
//! key repeats there, that is all. Otherwise the right rows are sorted by those first rows, which lists each key's rows
//! in order, and the pairs are an [expansion](crate::primitives::expansion) of the left rows. So the time is linear in
//! the inputs and the output, however skewed the keys are.

use super::column::{Column, Extent, flat_owning, row_numbers};
use super::hash::{HashTable, Keys, null_at_no_row};
use super::storage::elements;
use super::{SortKey, Tables};
use crate::dynamic::ElementType::{U32, U64};
use crate::primitives::expansion::Expander;
use crate::primitives::expression::Formula;
use crate::runtime::Memory;
use crate::{Backend, Cuda, Error, Expr, Order, Result, Side, ViewMut, op};
use cuda_device::atomic::DeviceAtomicU32;
use cuda_device::ext::LaunchConfig;
use warpwright_kernels::algorithms::bitmap;
use warpwright_kernels::algorithms::hash_table::NO_ROW;
use warpwright_kernels::tuning::map::THREADS;
use warpwright_kernels::tuning::tables::LEAST_RATIO_TO_SWAP_SIDES;

/// Which rows a join gives. They come in the order of the left rows, and for one left row in that of the right rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Join {
    /// Each pair of rows whose keys are equal.
    Inner,
    /// Those, and each left row that has no match, with a null beside it.
    Left,
    /// Those of `Left`, and after them each right row that has no match.
    Full,
    /// Each left row that has a match, once: SQL's `EXISTS`.
    Semi,
    /// Each left row that has none: SQL's `NOT EXISTS`.
    Anti,
}

/// The rows of a join, as `u32` indices to [take](Tables::take) each side's columns by.
#[derive(Debug)]
#[non_exhaustive]
pub struct Pairs<B: Backend = Cuda> {
    /// The left row of each. Only in a full join is it nullable.
    pub left: Column<'static, B>,
    /// The right row of each, which is nullable in a left or a full join. A semi join and an anti join have none.
    pub right: Option<Column<'static, B>>,
}

/// # Joins
impl<B: Backend> Tables<'_, B> {
    /// The rows of two tables whose key columns are all equal. A null equals nothing, so to join only the rows where a
    /// condition holds, make a key [null unless](Column::null_unless) it does. Both zeros are equal, and so are all NaNs,
    /// unless floats are [in total order](Column::in_total_order).
    ///
    /// ```
    /// # use warpwright::table::{Column, Join};
    /// # let device = warpwright::Cpu::new();
    /// # let tables = device.tables();
    /// let pairs = tables.join(&[Column::new(b"abc")], &[Column::new(b"cac")], Join::Left)?;
    /// assert_eq!(tables.download::<u32>(&pairs.left)?, [0, 1, 2, 2].map(Some));
    /// assert_eq!(tables.download::<u32>(&pairs.right.unwrap())?, [Some(1), None, Some(0), Some(2)]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] or [`Error::WrongColumnType`] unless both sides have equally many keys, of the same types.
    /// [`Error::Empty`] for no keys, and [`Error::TooMany`] for a side of 2^31 rows or more.
    pub fn join<'a>(
        self,
        left: &[Column<'a, B>],
        right: &[Column<'a, B>],
        kind: Join,
    ) -> Result<Pairs<B>> {
        Error::check_len("right", right.len(), left.len())?;
        if left.is_empty() {
            return Err(Error::Empty { operation: "key to join on" });
        }
        let like = |key: &Column<'a, B>, other: &Column<'a, B>| Column {
            is_in_total_order: key.is_in_total_order || other.is_in_total_order,
            ..key.requiring(key.column_type == other.column_type, "right", other.column_type.name())
        };
        let right: Vec<_> = right.iter().zip(left).map(|(right, left)| like(right, left)).collect();
        let right_rows = Extent::of_all(&right)?;
        let left: Vec<_> = left.iter().zip(&right).map(|(left, right)| like(left, right)).collect();
        let left_rows = Extent::of_all(&left)?;
        let (left, right) = (
            Keys::for_joins(self, &left, &left_rows)?,
            Keys::for_joins(self, &right, &right_rows)?,
        );

        if kind != Join::Inner || right_rows.len() / LEAST_RATIO_TO_SWAP_SIDES <= left_rows.len() {
            return self.join_keys(&left, &right, kind);
        }
        // The swapped pairs come in the order of the right rows, which a stable sort by the left ones keeps.
        let Pairs { left: right, right: left } = self.join_keys(&right, &left, kind)?;
        let left = left.expect("an inner join has both sides");
        let order = self.order_by(&[SortKey::ascending(&left)], None)?;
        Ok(Pairs { left: self.take(&left, &order)?, right: Some(self.take(&right, &order)?) })
    }

    fn join_keys(self, left: &Keys<B>, right: &Keys<B>, kind: Join) -> Result<Pairs<B>> {
        let table = HashTable::new(self, right)?;
        let matches = table.look_up(left)?;
        let (left, right) = match kind {
            Join::Semi => (self.positions(&matches.is_valid())?, None),
            Join::Anti => (self.positions(&matches.is_null())?, None),
            Join::Inner if !table.may_have_repeats()? => {
                let rows = self.positions(&matches.is_valid())?;
                let right = self.take(&Column { validity: None, ..matches }, &rows)?;
                (rows, Some(right))
            }
            Join::Left if !table.may_have_repeats()? => {
                let rows = Column::of_numbers(row_numbers(left.extent.len())?, left.extent.clone());
                (self.evaluate(&rows)?, Some(self.evaluate(&matches)?))
            }
            _ => {
                let leaders = table.look_up(right)?;
                drop(table);
                return self.expand_matches(&matches, &leaders, kind);
            }
        };
        Ok(Pairs { left, right })
    }

    /// The pairs, from the first right row that has each left row's key, and the first that has each right row's.
    ///
    /// Each left row owns a range of one list. That has the right rows by key, and then a `NO_ROW` for the left rows that
    /// have no match. In a full join it goes on with each right row again, which has an owner of its own.
    fn expand_matches(
        self,
        matches: &Column<'static, B>,
        leaders: &Column<'static, B>,
        kind: Join,
    ) -> Result<Pairs<B>> {
        let (left_len, right_len) = (matches.extent.len(), leaders.extent.len());
        let extra = if kind == Join::Full { right_len } else { 0 };
        let mut list = self.allocate(right_len + 1 + extra, size_of::<u32>())?;
        let starts_by_leader = self.list_by_key(leaders, &mut list)?;
        self.write(
            &Formula::scalar(NO_ROW),
            &Extent::of_len(1),
            list.span_mut().slice(right_len..=right_len)?,
        )?;

        let (start, end) =
            (self.take(&starts_by_leader, matches)?, self.take(&starts_by_leader, &(matches + 1))?);
        let length = (&end - &start).fill_null(u32::from(kind != Join::Inner)).cast(U64);
        let (mut starts, mut ends) =
            (self.allocate(left_len + extra, 8)?, self.zeros(left_len + extra, 8)?);
        self.write(
            &start.fill_null(right_len as u32).cast(U64).values,
            &matches.extent,
            starts.span_mut().slice(..left_len)?,
        )?;
        self.write(&length.values, &matches.extent, ends.span_mut().slice(..left_len)?)?;
        if kind == Join::Full {
            let numbers = Column::of_numbers(row_numbers(right_len)?, leaders.extent.clone());
            let is_matched = self.take(&self.set_of(matches, right_len)?, leaders)?.as_condition();
            self.write(&numbers.values, &leaders.extent, list.span_mut().slice(right_len + 1..)?)?;
            self.write(
                &(numbers.cast(U64) + (right_len as u64 + 1)).values,
                &leaders.extent,
                starts.span_mut().slice(left_len..)?,
            )?;
            self.write(
                &(!is_matched).cast(U64).values,
                &leaders.extent,
                ends.span_mut().slice(left_len..)?,
            )?;
        }
        self.device
            .inclusive_scan_in_place(&mut ViewMut::<u64, B>::of(ends.span_mut()), op::Sum)?;

        let owners = Expander::new::<u32, B>(ends.span().into());
        let most = left_len * right_len.max(1) + extra;
        let pairs = self.settle(most, |count| owners.total(self.runtime(), usize::MAX, count))?;
        let expanded = |expander: Expander| {
            let mut rows = self.allocate(pairs.len(), size_of::<u32>())?;
            // SAFETY: the instance is for `u32`s, and any starts are `u64`s, one for each end.
            unsafe { expander.run(self.runtime(), rows.span_mut()) }?;
            flat_owning(rows, U32)
        };
        let mut left = Column::of_numbers(expanded(owners)?, pairs.clone());
        let mut right = null_at_no_row(
            expanded(Expander {
                source: Some(list.span()),
                starts: Some(starts.span()),
                ..owners
            })?,
            pairs.clone(),
        );
        match kind {
            Join::Inner => right.validity = None,
            Join::Full => left = left.null_unless(left.lt(left_len as u32)),
            _ => {}
        }
        Ok(Pairs { left: self.evaluate(&left)?, right: Some(self.evaluate(&right)?) })
    }

    /// Writes the right rows to the front of `list`, in the order of their `leaders`. It gives the place there at which each
    /// leader's rows start, and one more.
    fn list_by_key(
        self,
        leaders: &Column<'static, B>,
        list: &mut Memory,
    ) -> Result<Column<'static, B>> {
        let (extent, len) = (&leaders.extent, leaders.extent.len());
        let (mut sorted, mut starts) =
            (self.allocate(len, size_of::<u32>())?, self.allocate(len + 1, size_of::<u32>())?);
        let (mut keys, mut rows) = (
            ViewMut::<u32, B>::of(sorted.span_mut()),
            ViewMut::<u32, B>::of(list.span_mut().slice(..len)?),
        );
        self.device.sort_with_indices_into(
            &extent.view(elements(&leaders.values)),
            Order::Ascending,
            &mut keys,
            &mut rows,
        )?;
        let (each_row, mut places) =
            (Expr::<u32, B>::index(&[len + 1])?, ViewMut::<u32, B>::of(starts.span_mut()));
        self.device.search_sorted_into(
            &extent.view(sorted.span()),
            &each_row,
            Side::Left,
            &mut places,
        )?;
        Ok(Column::of_numbers(flat_owning(starts, U32)?, Extent::of_len(len + 1)))
    }

    /// For each of `len` rows, whether it is among some stored `rows`.
    fn set_of(self, rows: &Column<B>, len: usize) -> Result<Column<'static, B>> {
        let (mut words, kernel) =
            (self.zeros(len.div_ceil(32), size_of::<u32>())?, bitmap::set_bits::<B>());
        self.runtime().watch(rows.extent.count.is_some(), |status| {
            let mut call = self.runtime().begin()?;
            let (indices, count) = (
                call.read::<u32>(elements(&rows.values))?,
                call.count(rows.extent.count(), status)?,
            );
            let words = call.atomics::<DeviceAtomicU32>(words.span_mut())?;
            // SAFETY: the kernel is safe.
            unsafe {
                call.launch(
                    &kernel,
                    LaunchConfig::covering(indices.len(), THREADS),
                    &[&indices, &count, &words],
                )
            }
        })?;
        Ok(Column::of_mask(
            Formula::owning(words, |words| Formula::bitmap(words, 0, len))?,
            Extent::of_len(len),
        ))
    }
}
