//! From formulas to memory, and the lengths that depend on the data.

use super::Tables;
use super::column::{Column, ColumnType, Extent, flat_owning};
use crate::array::{Array, span_mut};
use crate::dynamic::ElementType;
use crate::memory::{Untyped, Value};
use crate::primitives::expansion::Expander;
use crate::primitives::expression::{Evaluator, Formula};
use crate::runtime::{Class, Memory, Runtime, Span, SpanMut};
use crate::{Backend, Buffer, CountedView, Expr, Result};
use cuda_device::ext::{AnyArgument, LaunchConfig};
use std::sync::Arc;
use warpwright_kernels::algorithms::bitmap;
use warpwright_kernels::tuning::map::THREADS;

/// # Storing
impl<'d, B: Backend> Tables<'d, B> {
    /// The same column, stored in memory of its own. Whatever is so already is shared, and not copied. A scalar gives one
    /// row.
    ///
    /// # Errors
    /// Only [those of any call](Self#errors).
    pub fn evaluate(self, column: &Column<B>) -> Result<Column<'static, B>> {
        let extent = Extent { capacity: Some(column.extent.len()), ..column.extent.clone() };
        column.map_parts(extent.clone(), |part, is_mask| match is_mask {
            true => part
                .stored_bits()
                .and(part.owned())
                .map_or_else(|| self.store_mask(part, &extent), Ok),
            false => part
                .owned()
                .map_or_else(|| self.store(&part.bits(), part.element_type, &extent), Ok),
        })
    }

    pub(super) fn runtime(self) -> &'d dyn Runtime {
        self.device.runtime()
    }

    /// Makes the allocations and the launches of `enqueue` one [burst](Runtime::in_one_burst).
    pub(super) fn in_one_burst<T>(self, mut enqueue: impl FnMut() -> Result<T>) -> Result<T> {
        let mut result = None;
        self.runtime().in_one_burst(&mut || enqueue().map(|made| result = Some(made)))?;
        Ok(result.expect("a burst calls its function"))
    }

    /// Memory for a result, or for a step toward one. Its elements are unspecified.
    pub(super) fn allocate(self, len: usize, size: usize) -> Result<Memory> {
        Memory::new(
            self.runtime(),
            if self.room.is_some() { Class::Scratch } else { Class::Device },
            len,
            size,
        )
    }

    pub(super) fn zeros(self, len: usize, size: usize) -> Result<Memory> {
        self.in_one_burst(|| {
            let mut memory = self.allocate(len, size)?;
            self.device.zero(memory.span_mut()).map(|()| memory)
        })
    }

    pub(super) fn evaluator<'a>(
        self,
        formula: Formula<'a>,
        extent: &'a Extent<B>,
    ) -> Evaluator<'a> {
        let mut evaluator = Evaluator::new::<B>(formula, extent.count());
        evaluator.len = Some(extent.len());
        evaluator
    }

    /// Writes the low bytes of each value that counts. The elements of `out` are no wider than those.
    pub(super) fn write(self, formula: &Formula, extent: &Extent<B>, out: SpanMut) -> Result<()> {
        assert!(
            out.element_size().is_power_of_two()
                && out.element_size() <= formula.element_type.size()
        );
        // SAFETY: memory from `allocate` is aligned for any element, and the size is that of one.
        unsafe { self.evaluator(formula.clone(), extent).store(self.runtime(), out) }
    }

    /// New memory that has the low `size` bytes of each value.
    pub(super) fn written(
        self,
        formula: &Formula,
        size: usize,
        extent: &Extent<B>,
    ) -> Result<Memory> {
        self.in_one_burst(|| {
            let mut memory = self.allocate(extent.len(), size)?;
            self.write(formula, extent, memory.span_mut()).map(|()| memory)
        })
    }

    /// Stores the low bytes of each value, as the bits of an element.
    pub(super) fn store(
        self,
        formula: &Formula,
        element_type: ElementType,
        extent: &Extent<B>,
    ) -> Result<Formula<'static>> {
        flat_owning(self.written(formula, element_type.size(), extent)?, element_type)
    }

    /// Stores a mask as a bitmap, by way of a byte for each row.
    pub(super) fn store_mask(self, mask: &Formula, extent: &Extent<B>) -> Result<Formula<'static>> {
        let (flags, mut words) =
            (self.written(mask, 1, extent)?, self.allocate(extent.len().div_ceil(32), 4)?);
        let (kernel, config) =
            (bitmap::pack_bits::<B>(), LaunchConfig::covering(words.len(), THREADS));
        self.runtime().watch(extent.count.is_some(), |status| {
            let mut call = self.runtime().begin()?;
            let (flags, count) =
                (call.read::<u8>(flags.span())?, call.count(extent.count(), status)?);
            let arguments: [&dyn AnyArgument; 3] =
                [&flags, &count, &call.write::<u32>(words.span_mut())?];
            // SAFETY: the kernel is safe.
            unsafe { call.launch(&kernel, config, &arguments) }
        })?;
        Formula::owning(words, |words| Formula::bitmap(words, 0, extent.len()))
    }

    /// A formula of numbers that is [stored](Formula::stored): the same one, if it is so already.
    pub(super) fn in_memory<'a>(
        self,
        formula: &Formula<'a>,
        extent: &Extent<B>,
    ) -> Result<Formula<'a>> {
        match formula.stored() {
            Some(_) => Ok(formula.clone()),
            None => self.store(formula, formula.element_type, extent),
        }
    }

    /// Stores the `bits` of some values as a column that has the type and the order of `like`.
    pub(super) fn store_like(
        self,
        like: &Column<B>,
        bits: &Formula,
        extent: &Extent<B>,
    ) -> Result<Column<'static, B>> {
        let column = match like.column_type {
            ColumnType::Number(element_type) => {
                Column::of_numbers(self.store(bits, element_type, extent)?, extent.clone())
            }
            _ => Column::of_mask(self.store_mask(bits, extent)?, extent.clone()),
        };
        Ok(Column { is_in_total_order: like.is_in_total_order, codes: like.codes, ..column })
    }

    /// The extent of a result of up to `most` rows, whose number `count` writes to one `u64`. It waits for that number,
    /// unless there is [room](Self::with_room).
    pub(super) fn settle(
        self,
        most: usize,
        count: impl FnOnce(SpanMut) -> Result<()>,
    ) -> Result<Extent<B>> {
        let Some(room) = self.room else {
            return Ok(Extent::of_len(
                self.device.wait_for::<u64>(|slot| count(span_mut(slot)))? as usize
            ));
        };
        let mut needed = self.device.scratch::<u64>(1)?;
        count(span_mut(&mut needed))?;
        if room < most {
            let check = Expander::new::<u32, B>(needed.memory.span().into());
            check.total(self.runtime(), room, self.allocate(1, size_of::<u64>())?.span_mut())?;
        }
        Ok(Extent { capacity: Some(most.min(room)), count: Some(Arc::new(needed)) })
    }
}

/// The elements of a formula that is stored.
pub(super) fn elements<'f>(formula: &'f Formula) -> Span<'f> {
    formula.stored().expect("the formula is stored").elements
}

impl<B: Backend> Extent<B> {
    /// Some `elements` that have this extent.
    pub(super) fn array<'a>(&'a self, elements: Span<'a>) -> Array<'a> {
        Untyped { elements, count: self.count() }.into()
    }

    /// The same, for elements that have the layout of `T`.
    pub(super) fn view<'a, T: Value>(&'a self, elements: Span<'a>) -> CountedView<'a, T, B> {
        CountedView::of(Untyped { elements, count: self.count() })
    }

    /// The first `len` rows, or all if there are fewer.
    pub(super) fn first(&self, tables: Tables<B>, len: usize) -> Result<Self> {
        let len = len.min(self.len());
        let count = self.count.as_deref().map(|count| {
            let mut fewer = Buffer::of(tables.allocate(1, size_of::<u64>())?);
            tables
                .device
                .evaluate_into(&Expr::new(count).min(len as u64), &mut fewer)
                .map(|()| Arc::new(fewer))
        });
        Ok(Self { capacity: Some(len), count: count.transpose()? })
    }
}
