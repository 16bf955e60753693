//! Orders by several columns.
//!
//! The ranks of all keys, with a bit for each that can be null, make one long number for each row. That is cut into
//! words of 64 bits, and a stable radix sort takes the words from the least significant to the most.

use super::Tables;
use super::column::{Column, Extent, flat, flat_owning, row_numbers};
use super::ranks::{Ranks, ones};
use super::storage::elements;
use crate::dynamic::ElementType::{U32, U64};
use crate::primitives::expression::Formula;
use crate::primitives::sort::{KeyArray, SortArrays, Sorter, ValueArray};
use crate::runtime::{InOut, Span};
use crate::{Backend, Cuda, Element, Error, Order, Result, Top, View, ViewMut};
use warpwright_kernels::algorithms::expression::Operation::*;
use warpwright_kernels::algorithms::sort::Pairs;
use warpwright_kernels::tuning::tables::{LEAST_ROWS_PER_PICK, LEAST_ROWS_TO_PICK};

/// A column to order rows by, with its direction and its place for nulls. Unless told otherwise, nulls come last.
///
/// Floats have the [order of a sort](Order), unless they are [in total order](Column::in_total_order).
#[must_use]
pub struct SortKey<'a, B: Backend = Cuda> {
    column: Column<'a, B>,
    order: Order,
    has_nulls_first: bool,
}

impl<B: Backend> Clone for SortKey<'_, B> {
    fn clone(&self) -> Self {
        Self { column: self.column.clone(), ..*self }
    }
}

impl<'a, B: Backend> SortKey<'a, B> {
    /// A column in either direction.
    pub fn new(column: impl Into<Column<'a, B>>, order: Order) -> Self {
        Self { column: column.into(), order, has_nulls_first: false }
    }

    /// The least first.
    pub fn ascending(column: impl Into<Column<'a, B>>) -> Self {
        Self::new(column, Order::Ascending)
    }

    /// The greatest first.
    pub fn descending(column: impl Into<Column<'a, B>>) -> Self {
        Self::new(column, Order::Descending)
    }

    /// The same, with the nulls before all values.
    pub fn nulls_first(self) -> Self {
        Self { has_nulls_first: true, ..self }
    }

    /// Its part of each row's number, with the more significant fields first.
    fn fields(&self) -> impl Iterator<Item = Ranks<'a>> {
        let validity = self.column.validity.as_ref();
        let is_valid = validity.cloned().map(Ranks::of_mask);
        let place_of_nulls = is_valid
            .map(|is_valid| if self.has_nulls_first { is_valid } else { is_valid.reversed() });
        let directed = |ranks: Ranks<'a>| {
            if self.order == Order::Descending { ranks.reversed() } else { ranks }
        };
        place_of_nulls.into_iter().chain(
            self.column
                .key_ranks()
                .into_iter()
                .map(move |ranks| directed(ranks).zero_unless(validity)),
        )
    }
}

/// # Orders
impl<B: Backend> Tables<'_, B> {
    /// The indices of the rows in the order of some `keys`, of which the first matters most: SQL's `ORDER BY`. Rows that
    /// tie keep their order. The indices have the type of [`positions`](Self::positions).
    ///
    /// With a `limit`, there are only so many, or all if there are fewer. Then only the rows that can be among those are
    /// sorted.
    ///
    /// ```
    /// # use warpwright::table::{Column, SortKey};
    /// # let device = warpwright::Cpu::new();
    /// # let tables = device.tables();
    /// let (score, name) = (tables.upload(&[Some(2), None, Some(5), Some(2)])?, Column::new(b"dcba"));
    /// let best = tables.order_by(&[SortKey::descending(score), SortKey::ascending(name)], Some(10))?;
    /// assert_eq!(tables.download::<u32>(&best)?, [2, 3, 0, 1].map(Some));
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Empty`] for no keys.
    pub fn order_by(self, keys: &[SortKey<B>], limit: Option<usize>) -> Result<Column<'static, B>> {
        let rows = Extent::of_all(keys.iter().map(|key| &key.column))?;
        let rows = Extent { capacity: Some(rows.len()), ..rows };
        let mut words = packed(keys.iter().flat_map(SortKey::fields));
        let leading = words.first_mut().ok_or(Error::Empty { operation: "key to order by" })?;

        let (limit, mut order) = (limit.unwrap_or(usize::MAX), None);
        let is_few = rows.len() >= LEAST_ROWS_TO_PICK
            && (1..=rows.len() / LEAST_ROWS_PER_PICK).contains(&limit);
        if is_few && self.room.is_none() && rows.count.is_none() {
            *leading = self.in_memory(leading, &rows)?;
            order = Some(self.candidates(leading, limit)?);
        }
        for (number, word) in words.iter().enumerate().rev() {
            let word = Column::of_numbers(self.in_memory(word, &rows)?, rows.clone());
            let word = order.as_ref().map_or(Ok(word.clone()), |order| self.take(&word, order))?;
            order = Some(self.sort_by_word(
                &word,
                order.as_ref(),
                if number == 0 { limit } else { usize::MAX },
            )?);
        }
        Ok(order.expect("there is a word"))
    }

    /// The rows whose `leading` word, which is stored, is no greater than that of row number `limit` in order.
    fn candidates(self, leading: &Formula, limit: usize) -> Result<Column<'static, B>> {
        fn least<K: Element, B: Backend>(
            tables: Tables<B>,
            words: Span,
            out: &mut ViewMut<K, B>,
        ) -> Result<()> {
            let mut indices = tables.device.scratch::<u64>(out.len())?;
            tables.device.top_k_into(
                &View::<K, B>::of(words),
                Top::smallest(out.len()),
                out,
                &mut indices,
            )
        }
        let (words, mut first) =
            (elements(leading), self.allocate(limit, leading.element_type.size())?);
        match leading.element_type {
            U64 => least::<u64, B>(self, words, &mut ViewMut::of(first.span_mut())),
            _ => least::<u32, B>(self, words, &mut ViewMut::of(first.span_mut())),
        }?;
        let threshold = flat(first.span().slice(limit - 1..)?, leading.element_type)?;
        self.positions(&Column::of_mask(
            leading.clone().binary(AtMost, threshold),
            Extent::of_len(words.len()),
        ))
    }

    /// The first `limit` of some `rows` in the order of a stored `word` for each. With no rows, those are all, in order.
    fn sort_by_word(
        self,
        word: &Column<B>,
        rows: Option<&Column<B>>,
        limit: usize,
    ) -> Result<Column<'static, B>> {
        let (extent, keys) = (&word.extent, elements(&word.values));
        let index =
            rows.map_or(row_numbers(extent.len())?.element_type, |rows| rows.values.element_type);
        let (mut sorted, mut out) = (
            self.allocate(extent.len(), keys.element_size())?,
            self.allocate(extent.len(), index.size())?,
        );
        let values = match rows {
            Some(rows) => ValueArray::Moved(InOut {
                input: Some(elements(&rows.values)),
                out: out.span_mut(),
            }),
            None => ValueArray::Positions(out.span_mut()),
        };
        let sorter = match word.values.element_type {
            U64 => Sorter::new::<Pairs, u64, B>(Order::Ascending),
            _ => Sorter::new::<Pairs, u32, B>(Order::Ascending),
        };
        let (layout, keys) = (
            extent.array(keys).layout,
            KeyArray::Moved(InOut { input: Some(keys), out: sorted.span_mut() }),
        );
        // SAFETY: the plan is for keys of this type with values, and each array has the extent's length.
        unsafe { sorter.run(self.runtime(), SortArrays { layout, keys, values }) }?;
        out.truncate(limit);
        let extent = if limit < extent.len() { extent.first(self, limit)? } else { extent.clone() };
        Ok(Column::of_numbers(flat_owning(out, index)?, extent))
    }
}

/// Some `fields` one after another, cut into words of 64 bits. The last is a `u32` if that holds it.
fn packed<'a>(fields: impl Iterator<Item = Ranks<'a>>) -> Vec<Formula<'a>> {
    let mut words: Vec<Ranks> = Vec::new();
    for mut field in fields {
        if let Some(word) = words.last_mut().filter(|word| word.bits < 64) {
            // What does not fit starts the next word.
            let rest = field.bits.saturating_sub(64 - word.bits);
            let top = if rest > 0 {
                field.formula.clone().with_word(ShiftRight, rest.into())
            } else {
                field.formula.clone()
            };
            let (shift, bits) = (field.bits - rest, word.bits + field.bits - rest);
            let word_type = if bits > 32 { U64 } else { U32 };
            *word = Ranks {
                formula: word
                    .formula
                    .clone()
                    .cast(word_type)
                    .with_word(Multiply, 1 << shift)
                    .binary(Or, top.cast(word_type)),
                bits,
            };
            if rest == 0 {
                continue;
            }
            field = Ranks {
                formula: field.formula.with_word(And, ones(rest)).cast(if rest > 32 {
                    U64
                } else {
                    U32
                }),
                bits: rest,
            };
        }
        words.push(field);
    }
    words.into_iter().map(|word| word.formula).collect()
}
