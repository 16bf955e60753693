//! The calls that stand for tables in a [rehearsal](crate::runtime::kernels_picked_by).

use super::{Column, GroupBy, Join, Running, SortKey, Tables};
use crate::dynamic::ElementType::{F32, F64, U8, U16, U32, U64};
use crate::{Backend, Result};

impl<B: Backend> Tables<'_, B> {
    /// Picks each kernel that tables can launch, but for the top-k of an order with a limit. Nearly all of them serve every
    /// type of column.
    pub(crate) fn rehearse(self) -> Result<()> {
        const ROWS: usize = 1 << 22;
        let tables = self.with_room(ROWS);
        let numbers = Column::from_buffer(self.device.new_result::<u32>(ROWS)?);
        let wide_numbers = tables.evaluate(&numbers.cast(U64))?;
        for element_type in [U8, U16, U32, U64, F32, F64] {
            // A formula that has a 64-bit value anywhere has instances of its own.
            for indices in [&numbers, &wide_numbers] {
                let column = numbers.cast(element_type).null_unless(indices.ne(0));
                let keys = [column.clone()];
                tables.take(&column, indices)?;
                tables.filter(&keys, &column.is_valid())?;
                tables.running(&column, Running::Sum)?;
                tables.running(&column, Running::Max)?;
                tables.order_by(
                    &[SortKey::ascending(&column), SortKey::ascending(&numbers)],
                    Some(1),
                )?;
                tables.group_by(GroupBy::keys(&keys), &[column.variance(1.0)])?;
                tables.join(&keys, &keys, Join::Full)?;
            }
        }
        Ok(())
    }
}
