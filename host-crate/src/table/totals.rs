//! The passes over the rows that aggregates are made of. A pass that several of them need is made once.

use super::Tables;
use super::column::{Column, ColumnType, Extent, flat_owning};
use super::ids::Ids;
use crate::dynamic::{ElementType, Kind};
use crate::primitives::expression::{Formula, GroupResults};
use crate::{Backend, Result};
use ElementType::{F64, I64, U32, U64};
use warpwright_kernels::algorithms::groups::Terms;

/// What one pass has made of each group.
#[derive(Clone)]
pub(super) struct Totals {
    /// A rank or the low half of a sum of integers, as a `u64`, or a sum of floats, as an `f64`.
    pub low: Formula<'static>,
    /// The high half of a sum of integers.
    pub high: Option<Formula<'static>>,
    /// The mask of the groups that had a value, unless all are known to.
    pub touched: Option<Formula<'static>>,
}

/// What a pass adds up.
struct Pass<'a> {
    values: Formula<'a>,
    validity: Option<Formula<'a>>,
    terms: Terms,
}

impl Pass<'_> {
    fn is_same_as(&self, other: &Self) -> bool {
        let has_same_rows = match (&self.validity, &other.validity) {
            (Some(own), Some(others)) => own.is_same_as(others),
            (own, others) => own.is_none() && others.is_none(),
        };
        has_same_rows && self.terms == other.terms && self.values.is_same_as(&other.values)
    }
}

/// Rows that have been given their groups.
pub(super) struct Grouped<'d, 'a, B: Backend> {
    pub tables: Tables<'d, B>,
    pub rows: Extent<B>,
    pub ids: Ids<'a>,
    /// The extent of the results.
    pub groups: Extent<B>,
    /// The id of each result, unless that is its own index.
    pub order: Option<Column<'static, B>>,
    /// Whether each result is known to have a row.
    pub has_no_empty_group: bool,
    /// What each row adds to a count.
    one: Formula<'a>,
    done: Vec<(Pass<'a>, Totals)>,
}

impl<'d, 'a, B: Backend> Grouped<'d, 'a, B> {
    /// A result for each id.
    pub fn new(tables: Tables<'d, B>, rows: Extent<B>, ids: Ids<'a>) -> Self {
        let (groups, one) = (Extent::of_len(ids.of_rows.groups), Formula::scalar(1u32));
        Self {
            tables,
            rows,
            ids,
            groups,
            order: None,
            has_no_empty_group: false,
            one,
            done: Vec::new(),
        }
    }

    /// The number of values that are not null, in the low half.
    pub fn counts(&mut self, column: &Column<'a, B>) -> Result<Totals> {
        self.pass(Pass {
            values: self.one.clone(),
            validity: column.validity.clone(),
            terms: Terms::U32,
        })
    }

    /// The sums of some numbers or truths.
    pub fn sums(&mut self, column: &Column<'a, B>) -> Result<Totals> {
        let Column { values, validity, .. } =
            if column.column_type == ColumnType::Bool { column.cast(U32) } else { column.clone() };
        let terms = match (values.element_type.kind(), values.element_type.size()) {
            (Kind::Unsigned, 8) => Terms::U64,
            (Kind::Signed, 8) => Terms::I64,
            (Kind::Float, 8) => Terms::F64,
            (Kind::Unsigned, _) => Terms::U32,
            (Kind::Signed, _) => Terms::I32,
            (Kind::Float, _) => Terms::F32,
        };
        self.pass(Pass { values, validity, terms })
    }

    /// The highest of some `ranks`, among the rows where a column is not null.
    pub fn highest(&mut self, ranks: Formula<'a>, column: &Column<'a, B>) -> Result<Totals> {
        let terms = if ranks.element_type == U64 { Terms::Rank64 } else { Terms::Rank32 };
        self.pass(Pass { values: ranks, validity: column.validity.clone(), terms })
    }

    /// The same groups, with a result for each id. That of an empty one means nothing.
    pub fn by_id(&self) -> Self {
        Self {
            has_no_empty_group: true,
            ..Self::new(self.tables, self.rows.clone(), self.ids.clone())
        }
    }

    /// For each row, the value that a column of results by id has for its group. Other rows get any value.
    pub fn of_each_row(&self, by_id: &Column<'static, B>) -> Result<Column<'static, B>> {
        let taken = self
            .tables
            .take(&Column { validity: None, ..by_id.clone() }, &self.ids.as_indices(&self.rows))?;
        Ok(Column { validity: None, ..taken })
    }

    fn pass(&mut self, pass: Pass<'a>) -> Result<Totals> {
        if let Some((_, totals)) = self.done.iter().find(|(done, _)| done.is_same_as(&pass)) {
            return Ok(totals.clone());
        }
        let (tables, ids) = (self.tables, self.ids.only_where(pass.validity.as_ref()).of_rows);
        let (values, by_id) =
            (tables.evaluator(pass.values.clone(), &self.rows), Extent::of_len(ids.groups));
        let GroupResults { low, high, touched } = tables.in_one_burst(|| {
            // A capture may refuse the results their memory, and must then have no launch that leaves limbs behind.
            let mut results =
                GroupResults::new(ids.groups, pass.terms, |len, size| tables.allocate(len, size))?;
            // SAFETY: each caller names the terms of its values, and the results were made for those.
            unsafe { values.add_to_groups::<B>(tables.runtime(), &ids, pass.terms, &mut results) }?;
            Ok(results)
        })?;

        let low = flat_owning(low, if pass.terms.are_floats() { F64 } else { U64 })?;
        let mut totals = match pass.terms.are_floats() || pass.terms.are_ranks() {
            true => Column::of_numbers(low, by_id),
            false => Column::of_halves(low, flat_owning(high, I64)?, by_id),
        };
        if pass.validity.is_some() || !self.has_no_empty_group {
            totals.validity =
                Some(Formula::owning(touched, |words| Formula::bitmap(words, 0, ids.groups))?);
        }
        if let Some(order) = &self.order {
            totals = tables.take(&totals, order)?;
        }
        let totals = Totals { low: totals.values, high: totals.high, touched: totals.validity };
        self.done.push((pass, totals.clone()));
        Ok(totals)
    }
}
