//! The plan of a hash table: one launch to build it, and one for each set of rows that is looked up.

use super::Tables;
use super::arithmetic::both;
use super::column::{Column, Extent, flat_owning};
use super::ranks::Ranks;
use super::storage::elements;
use crate::dynamic::ElementType::{U8, U32};
use crate::primitives::expression::Formula;
use crate::runtime::{Call, Memory, Status};
use crate::{Backend, Error, Result, View};
use cuda_device::atomic::DeviceAtomicU32;
use cuda_device::ext::LaunchConfig;
use std::hash::{BuildHasher, RandomState};
use warpwright_kernels::algorithms::expression::Operation;
use warpwright_kernels::algorithms::hash_table::{
    self, Format, KeyColumn, MOST_KEY_COLUMNS, MOST_ROWS, NO_ROW,
};
use warpwright_kernels::tuning::map::THREADS;
use warpwright_kernels::tuning::tables::SLOTS_PER_ROW;

/// The keys of some rows, as stored arrays whose bits tell whether two are equal.
pub(super) struct Keys<'a, B: Backend> {
    parts: Vec<Formula<'a>>,
    /// A byte for each row, unless all are wanted.
    is_wanted: Option<Formula<'static>>,
    pub extent: Extent<B>,
}

impl<'a, B: Backend> Keys<'a, B> {
    /// Keys in which a null equals nothing, so that its row is left out.
    pub fn for_joins(
        tables: Tables<B>,
        columns: &[Column<'a, B>],
        extent: &Extent<B>,
    ) -> Result<Self> {
        let has_no_null = columns.iter().map(|column| column.validity.clone()).fold(None, both);
        Self::new(
            tables,
            columns.iter().flat_map(Column::key_parts).collect(),
            has_no_null.as_ref(),
            extent,
        )
    }

    /// Keys in which nulls are equal. A null has the value 0, and one more part has a bit for each column that is not null.
    pub fn for_groups(
        tables: Tables<B>,
        columns: &[Column<'a, B>],
        wanted: Option<&Formula>,
        extent: &Extent<B>,
    ) -> Result<Self> {
        let zeroed = |column: &Column<'a, B>, part: Formula<'a>| match &column.validity {
            Some(validity) => part.bits().binary(Operation::And, validity.clone()),
            None => part,
        };
        let parts = columns
            .iter()
            .flat_map(|column| column.key_parts().into_iter().map(|part| zeroed(column, part)));
        let flags = columns
            .iter()
            .filter_map(|column| Some(Ranks::of_mask(column.validity.clone()?).formula));
        let flags = flags.reduce(|earlier, flag| {
            earlier.with_word(Operation::Multiply, 2).binary(Operation::Or, flag)
        });
        Self::new(tables, parts.chain(flags).collect(), wanted, extent)
    }

    fn new(
        tables: Tables<B>,
        parts: Vec<Formula<'a>>,
        wanted: Option<&Formula>,
        extent: &Extent<B>,
    ) -> Result<Self> {
        Error::check_at_most("rows in a join or a hash table", extent.len(), MOST_ROWS)?;
        Error::check_at_most("arrays in a key", parts.len(), MOST_KEY_COLUMNS)?;
        Ok(Self {
            parts: parts
                .iter()
                .map(|part| tables.in_memory(part, extent))
                .collect::<Result<_>>()?,
            is_wanted: wanted.map(|mask| tables.store(mask, U8, extent)).transpose()?,
            extent: extent.clone(),
        })
    }

    fn config(&self) -> LaunchConfig {
        LaunchConfig::covering(self.extent.len(), THREADS)
    }

    fn lend<'call>(
        &'call self,
        call: &mut Call<'call>,
        status: Status<'call>,
    ) -> Result<hash_table::Keys> {
        let lend = |part| {
            Ok(KeyColumn {
                bytes: call.read(elements(part))?,
                size: elements(part).element_size() as u32,
            })
        };
        let parts: Vec<_> = self.parts.iter().map(lend).collect::<Result<_>>()?;
        Ok(hash_table::Keys {
            columns: std::array::from_fn(|number| parts[number.min(parts.len() - 1)]),
            column_count: parts.len() as u32,
            is_wanted: call.read_optional(self.is_wanted.as_ref().map(elements))?,
            capacity: self.extent.len(),
            count: call.count(self.extent.count(), status)?,
        })
    }
}

/// A table from each key to the first row that has it.
pub(super) struct HashTable<'k, B: Backend> {
    tables: Tables<'k, B>,
    keys: &'k Keys<'k, B>,
    format: Format,
    slots: Memory,
    has_repeats: Memory,
}

impl<'k, B: Backend> HashTable<'k, B> {
    /// Enqueues the insertion of each row.
    pub fn new(tables: Tables<'k, B>, keys: &'k Keys<B>) -> Result<Self> {
        let (runtime, rows) = (tables.runtime(), keys.extent.len());
        let format = Format::new(rows, RandomState::new().hash_one(rows));
        let mut slots =
            tables.zeros((SLOTS_PER_ROW * rows + 1).min(u32::MAX as usize), size_of::<u32>())?;
        let mut has_repeats = tables.zeros(1, size_of::<u32>())?;
        let kernel = hash_table::insert_rows::<B>();
        runtime.watch(keys.extent.count.is_some(), |status| {
            let mut call = runtime.begin()?;
            let (lent, slots) =
                (keys.lend(&mut call, status)?, call.atomics::<DeviceAtomicU32>(slots.span_mut())?);
            let has_repeats = call.atomics::<DeviceAtomicU32>(has_repeats.span_mut())?;
            // SAFETY: there is a thread for each row, each part has every row, and the slots are zeros that outnumber those.
            unsafe { call.launch(&kernel, keys.config(), &[&lent, &format, &slots, &has_repeats]) }
        })?;
        Ok(Self { tables, keys, format, slots, has_repeats })
    }

    /// Enqueues, for each of some `keys`, the table's first row that has it. A key that is missing gives a null, over
    /// [`NO_ROW`].
    pub fn look_up(&self, keys: &Keys<B>) -> Result<Column<'static, B>> {
        assert_eq!(keys.parts.len(), self.keys.parts.len());
        let (runtime, kernel) = (self.tables.runtime(), hash_table::look_up_rows::<B>());
        let mut found = self.tables.allocate(keys.extent.len(), size_of::<u32>())?;
        runtime.watch(keys.extent.count.is_some(), |status| {
            let mut call = runtime.begin()?;
            let (lent, stored) =
                (keys.lend(&mut call, status)?, self.keys.lend(&mut call, status)?);
            let (slots, found) =
                (call.read::<u32>(self.slots.span())?, call.write::<u32>(found.span_mut())?);
            // SAFETY: there is a thread for each row, both keys have equally many parts, and the table is of the stored ones.
            unsafe {
                call.launch(&kernel, keys.config(), &[&lent, &stored, &self.format, &slots, &found])
            }
        })?;
        Ok(null_at_no_row(flat_owning(found, U32)?, keys.extent.clone()))
    }

    /// Whether two rows may have one key. It waits to find out, unless calls are not to wait.
    pub fn may_have_repeats(&self) -> Result<bool> {
        let (device, flag) = (self.tables.device, View::<u32, B>::of(self.has_repeats.span()));
        Ok(self.tables.room.is_some()
            || device.wait_for(|slot| device.copy_into(&flag, slot))? != 0)
    }
}

/// Some `u32` rows as a column, with a null for each [`NO_ROW`].
pub(super) fn null_at_no_row<B: Backend>(rows: Formula, extent: Extent<B>) -> Column<B> {
    Column {
        validity: Some(rows.clone().with_word(Operation::NotEqual, NO_ROW.into())),
        ..Column::of_numbers(rows, extent)
    }
}
