//! Picking rows: by a condition, and by their indices.

use super::Tables;
use super::arithmetic::both;
use super::column::{Column, Extent, flat_owning, row_numbers};
use super::storage::elements;
use crate::dynamic::{ElementType, Kind};
use crate::primitives::expression::Formula;
use crate::primitives::permute::gather;
use crate::{Backend, Result};
use ElementType::{U32, U64};
use cuda_device::ext::{AnyArgument, Instance, LaunchConfig};
use warpwright_kernels::algorithms::bitmap::{self, Bits};
use warpwright_kernels::algorithms::expression::Operation;
use warpwright_kernels::algorithms::permute;
use warpwright_kernels::array::Erased;
use warpwright_kernels::element::Element;
use warpwright_kernels::tuning::map::THREADS;

/// # Picking rows
impl<B: Backend> Tables<'_, B> {
    /// The indices of the rows where a `condition` is true, in order. They are `u32`s, or `u64`s from 2^32 rows on.
    ///
    /// # Errors
    /// [`Error::WrongColumnType`](crate::Error::WrongColumnType) unless the condition is of truths.
    pub fn positions(self, condition: &Column<B>) -> Result<Column<'static, B>> {
        let condition = condition.as_condition();
        let (extent, mask) = (Extent::of_all([&condition])?, condition.values);
        let numbers = row_numbers(extent.len())?;
        let index = numbers.element_type;
        let mut positions = self.allocate(extent.len(), index.size())?;
        let selection = self.evaluator(numbers, &extent).keeping(mask);
        // SAFETY: the output has elements of the numbers' type.
        let kept = self.settle(extent.len(), |count| unsafe {
            selection.select(self.runtime(), positions.span_mut(), None, count)
        })?;
        positions.truncate(kept.len());
        Ok(Column::of_numbers(flat_owning(positions, index)?, kept))
    }

    /// The rows of some `columns` where a `condition` is true: SQL's `WHERE`.
    ///
    /// ```
    /// # use warpwright::table::Column;
    /// # let device = warpwright::Cpu::new();
    /// # let tables = device.tables();
    /// let (name, age) = (Column::new(b"abc"), tables.upload(&[Some(30), None, Some(12)])?);
    /// let adults = tables.filter(&[name], &age.ge(18))?;
    /// assert_eq!(tables.download(&adults[0])?, [Some(b'a')]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`positions`](Self::positions).
    pub fn filter<'a>(
        self,
        columns: &[Column<'a, B>],
        condition: &Column<'a, B>,
    ) -> Result<Vec<Column<'static, B>>> {
        let extent = Extent::of_all(columns.iter().chain([condition]))?;
        let positions = self.positions(&condition.with_extent(&extent))?;
        columns.iter().map(|column| self.take(&column.with_extent(&extent), &positions)).collect()
    }

    /// The value at each of some `indices`. An index that is null gives a null. Any count of the column itself is ignored.
    ///
    /// # Errors
    /// [`Error::WrongColumnType`](crate::Error::WrongColumnType) unless the indices are integers, and
    /// [`Error::BadData`](crate::Error::BadData) for one that is negative or too large.
    pub fn take(self, column: &Column<B>, indices: &Column<B>) -> Result<Column<'static, B>> {
        let indices =
            indices.requiring(indices.column_type.is_integer(), "indices", "an integer type");
        indices.check()?;
        let (source, extent) = (
            Extent::of_len(column.extent.len()),
            Extent { capacity: Some(indices.extent.len()), ..indices.extent.clone() },
        );
        if source.len() == 0 && indices.is_nullable() {
            // A null index reads the first row, so there has to be one. Any other index is still out of range.
            let one_null = Column { extent: Extent::of_len(1), ..Column::null(column.column_type) };
            column.check()?;
            return self
                .take(&one_null, &indices.is_valid().cast(U32).null_unless(indices.is_valid()));
        }
        let places = self.in_memory(&places_of(&indices, source.len()), &extent)?;
        let mut taken = self.in_one_burst(|| {
            column.map_parts(extent.clone(), |part, is_mask| match is_mask {
                true => self.take_bits(part, &source, &places, &extent),
                false => self.take_elements(&self.in_memory(part, &source)?, &places, &extent),
            })
        })?;
        if indices.is_nullable() {
            let validity =
                both(taken.validity.take(), indices.validity).expect("the indices have one");
            taken.validity = Some(self.evaluate(&Column::of_mask(validity, extent))?.values);
        }
        Ok(taken)
    }

    /// Both formulas are stored, and the `places` are unsigned.
    fn take_elements(
        self,
        source: &Formula,
        places: &Formula,
        extent: &Extent<B>,
    ) -> Result<Formula<'static>> {
        fn of_width<I: Element, B: Backend>(size: usize) -> Instance {
            match size {
                1 => permute::gather::<I, u8, B>(),
                2 => permute::gather::<I, u16, B>(),
                4 => permute::gather::<I, u32, B>(),
                _ => permute::gather::<I, u64, B>(),
            }
        }
        let size = source.element_type.size();
        let kernel = if places.element_type == U64 {
            of_width::<u64, B>(size)
        } else {
            of_width::<u32, B>(size)
        };
        let mut taken = self.allocate(extent.len(), size)?;
        // SAFETY: the instance is for the widths of these indices and elements.
        unsafe {
            gather(
                self.runtime(),
                &kernel,
                elements(source),
                extent.array(elements(places)),
                taken.span_mut(),
            )
        }?;
        flat_owning(taken, source.element_type)
    }

    /// The `places` are stored and unsigned.
    fn take_bits(
        self,
        mask: &Formula,
        source: &Extent<B>,
        places: &Formula,
        extent: &Extent<B>,
    ) -> Result<Formula<'static>> {
        let bitmap = mask
            .stored_bits()
            .map_or_else(|| self.store_mask(mask, source), |_| Ok(mask.clone()))?;
        let stored = bitmap.stored_bits().expect("the mask is stored");
        let kernel = if places.element_type == U64 {
            bitmap::gather_bits::<u64, B>()
        } else {
            bitmap::gather_bits::<u32, B>()
        };
        let mut taken = self.allocate(extent.len().div_ceil(8), 1)?;
        let (config, bits) = (
            LaunchConfig::covering(taken.len(), THREADS),
            Bits { first: stored.first_bit, len: source.len() },
        );
        self.runtime().watch(true, |status| {
            let mut call = self.runtime().begin()?;
            let (bytes, indices) =
                (call.read::<u8>(stored.elements)?, call.read::<Erased>(elements(places))?);
            let (count, out) =
                (call.count(extent.count(), status)?, call.write::<u8>(taken.span_mut())?);
            let arguments: [&dyn AnyArgument; 5] = [&bytes, &bits, &indices, &count, &out];
            // SAFETY: the kernel is safe, and the instance is for these indices.
            unsafe { call.launch(&kernel, config, &arguments) }
        })?;
        Formula::owning(taken, |bytes| Formula::bitmap(bytes, 0, extent.len()))
    }
}

/// Some integer `indices` into `len` rows, as `u32`s or `u64`s. A null is 0, and a negative one is out of range.
fn places_of<'a, B: Backend>(indices: &Column<'a, B>, len: usize) -> Formula<'a> {
    let index = indices.values.element_type;
    let is_wide = index.size() == 8 || (index.kind() == Kind::Signed && len > i32::MAX as usize);
    let places = indices.values.clone().cast(if is_wide { U64 } else { U32 });
    indices
        .validity
        .iter()
        .fold(places, |places, validity| places.binary(Operation::And, validity.clone()))
}

impl<B: Backend> Column<'_, B> {
    /// The same column, in a table of this `extent`. A scalar then has a value for each row.
    pub(super) fn with_extent(&self, extent: &Extent<B>) -> Self {
        Self { extent: extent.clone(), ..self.clone() }
    }
}
