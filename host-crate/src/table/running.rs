//! Running aggregates: the scans of columns that have nulls.

use super::Tables;
use super::column::{Column, ColumnType, Extent, flat, flat_owning};
use crate::dynamic::{ElementType, with_element};
use crate::primitives::expression::Formula;
use crate::{Backend, CountedViewMut, Dims, Element, Result, View, ViewMut, op};
use ElementType::{F32, F64, I64, U64};
use warpwright_kernels::algorithms::expression::Operation;

/// What a [running](Tables::running) aggregate computes. Each has the type of the [`Column`] method of its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Running {
    Count,
    Sum,
    Min,
    Max,
}

/// # Scans
impl<B: Backend> Tables<'_, B> {
    /// For each row, an aggregate of the values up to and including its own: SQL's window of `ROWS UNBOUNDED PRECEDING`.
    /// Nulls are left out, so only the rows before the first value are null. A sum of floats has the bits of an
    /// [`inclusive_scan`](crate::Device::inclusive_scan) with zeros for the nulls.
    ///
    /// ```
    /// # use warpwright::table::Running;
    /// # let device = warpwright::Cpu::new();
    /// # let tables = device.tables();
    /// let totals = tables.running(&tables.upload(&[None, Some(2i64), None, Some(3)])?, Running::Sum)?;
    /// assert_eq!(tables.download::<i64>(&totals)?, [None, Some(2), Some(2), Some(5)]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::WrongColumnType`](crate::Error::WrongColumnType) for `i128`s, which can only be counted.
    pub fn running(self, column: &Column<B>, what: Running) -> Result<Column<'static, B>> {
        if what == Running::Count {
            return self.running(&column.is_valid().cast(I64), Running::Sum);
        }
        column
            .requiring(column.column_type != ColumnType::I128, "column", "an element type, or bool")
            .check()?;
        let extent = Extent { capacity: Some(column.extent.len()), ..column.extent.clone() };
        let results = if what == Running::Sum {
            let sum_type = with_element!(column.values.element_type, |T| <T as Element>::Sum::TYPE);
            let terms = column.cast(sum_type).fill_null(0).values;
            let sums = match sum_type {
                F32 => self.scanned::<f32>(&terms, &extent, op::Sum),
                F64 => self.scanned::<f64>(&terms, &extent, op::Sum),
                _ => self.scanned::<u64>(&terms, &extent, op::Sum),
            };
            Column {
                is_in_total_order: column.is_in_total_order,
                ..Column::of_numbers(sums?.reinterpreted(sum_type), extent.clone())
            }
        } else {
            let ranks = column
                .ranks_toward(what == Running::Max)
                .zero_unless(column.validity.as_ref())
                .formula;
            let highest = match ranks.element_type {
                U64 => self.scanned::<u64>(&ranks, &extent, op::Max),
                _ => self.scanned::<u32>(&ranks, &extent, op::Max),
            };
            self.store_like(column, &column.bits_of_ranks(highest?, what == Running::Max), &extent)?
        };
        let validity =
            column.validity.as_ref().map(|validity| self.rows_from_first(validity, &extent));
        Ok(Column { validity: validity.transpose()?, ..results })
    }

    /// The inclusive scan of some values that have the bits of a `T`.
    fn scanned<T: Element>(
        self,
        values: &Formula,
        extent: &Extent<B>,
        operator: impl op::Scan<T, B, Output = T>,
    ) -> Result<Formula<'static>> {
        let mut memory = self.written(values, size_of::<T>(), extent)?;
        let mut counted = CountedViewMut {
            values: ViewMut::of(memory.span_mut()),
            count: extent.count().map(View::of),
        };
        self.device.inclusive_scan_in_place(&mut counted, operator)?;
        flat_owning(memory, T::TYPE)
    }

    /// The bitmap of the rows from the first of a `mask` on.
    fn rows_from_first(self, mask: &Formula, extent: &Extent<B>) -> Result<Formula<'static>> {
        let mut first =
            self.written(&Formula::scalar(u64::MAX), size_of::<u64>(), &Extent::SCALAR)?;
        self.evaluator(mask.clone(), extent).find_first::<B>(self.runtime(), first.span_mut())?;
        let is_later = Formula::index(Dims::new(&[extent.len()])?, U64)
            .binary(Operation::AtLeast, flat(first.span(), U64)?);
        self.store_mask(&is_later, extent)
    }
}
