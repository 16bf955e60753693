//! Columns from and to the host, as options.

use super::Tables;
use super::column::{Column, ColumnType};
use super::storage::elements;
use crate::{Backend, Element, Error, Result, View, bf16, f16};
use sealed::Sealed;

/// The Rust type of a column's values: an [`Element`], `bool` or `i128`.
pub trait Cell: Copy + Sealed {
    /// The type of such a column.
    const TYPE: ColumnType;

    /// A column of the values, with any under the nulls.
    #[doc(hidden)]
    fn upload<B: Backend>(tables: Tables<B>, values: &[Option<Self>])
    -> Result<Column<'static, B>>;

    /// The first `len` values of a stored column of this type.
    #[doc(hidden)]
    fn download<B: Backend>(tables: Tables<B>, column: &Column<B>, len: usize)
    -> Result<Vec<Self>>;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! element_cell {
    ($ty:ty) => {
        impl Sealed for $ty {}

        impl Cell for $ty {
            const TYPE: ColumnType = ColumnType::Number(<Self as Element>::TYPE);

            fn upload<B: Backend>(
                tables: Tables<B>,
                values: &[Option<Self>],
            ) -> Result<Column<'static, B>> {
                let values: Vec<_> = values.iter().map(|value| value.unwrap_or_default()).collect();
                tables.device.upload(&values).map(Column::from_buffer)
            }

            fn download<B: Backend>(
                tables: Tables<B>,
                column: &Column<B>,
                len: usize,
            ) -> Result<Vec<Self>> {
                tables.device.download(&column.values()?.slice(..len)?)
            }
        }
    };
}
warpwright_kernels::each_element!(element_cell);

impl Sealed for bool {}

impl Cell for bool {
    const TYPE: ColumnType = ColumnType::Bool;

    fn upload<B: Backend>(
        tables: Tables<B>,
        values: &[Option<bool>],
    ) -> Result<Column<'static, B>> {
        let byte = |eight: &[Option<bool>]| {
            eight.iter().rev().fold(0, |byte, &bit| byte << 1 | u8::from(bit == Some(true)))
        };
        let bytes: Vec<u8> = values.chunks(8).map(byte).collect();
        Column::from_bit_buffer(tables.device.upload(&bytes)?, 0, values.len())
    }

    fn download<B: Backend>(
        tables: Tables<B>,
        column: &Column<B>,
        len: usize,
    ) -> Result<Vec<bool>> {
        let (bytes, first) = column.bits()?;
        let bytes = tables.device.download(&bytes.slice(..(first + len).div_ceil(8))?)?;
        Ok((first..first + len).map(|bit| bytes[bit / 8] >> (bit % 8) & 1 == 1).collect())
    }
}

impl Sealed for i128 {}

impl Cell for i128 {
    const TYPE: ColumnType = ColumnType::I128;

    fn upload<B: Backend>(
        tables: Tables<B>,
        values: &[Option<i128>],
    ) -> Result<Column<'static, B>> {
        let low: Vec<_> = values.iter().map(|value| value.map(|value| value as u64)).collect();
        let high: Vec<_> =
            values.iter().map(|value| value.map(|value| (value >> 64) as i64)).collect();
        let (low, high) = (u64::upload(tables, &low)?, i64::upload(tables, &high)?);
        Ok(Column::of_halves(low.values, high.values, low.extent))
    }

    fn download<B: Backend>(
        tables: Tables<B>,
        column: &Column<B>,
        len: usize,
    ) -> Result<Vec<i128>> {
        let half = |half| tables.device.download(&View::<u64, B>::of(elements(half)).slice(..len)?);
        let (low, high) = (
            half(&column.values)?,
            half(column.high.as_ref().expect("an `i128` has a high half"))?,
        );
        Ok(low
            .into_iter()
            .zip(high)
            .map(|(low, high)| i128::from(high) << 64 | i128::from(low))
            .collect())
    }
}

/// # From and to the host
///
/// These suit small columns and tests. Large ones go faster as buffers, or through the Arrow binding.
impl<B: Backend> Tables<'_, B> {
    /// A column that is null wherever a value is `None`. If none is, it has no validity bitmap.
    ///
    /// # Errors
    /// Those of [`Device::upload`](crate::Device::upload).
    pub fn upload<T: Cell>(self, values: &[Option<T>]) -> Result<Column<'static, B>> {
        let column = T::upload(self, values)?;
        if values.iter().all(Option::is_some) {
            return Ok(column);
        }
        let validity: Vec<_> = values.iter().map(|value| Some(value.is_some())).collect();
        Ok(column.null_unless(bool::upload(self, &validity)?))
    }

    /// Waits for the values that count.
    ///
    /// # Errors
    /// [`Error::WrongColumnType`] unless they have type `T`, and those of [`len`](Self::len).
    pub fn download<T: Cell>(self, column: &Column<B>) -> Result<Vec<Option<T>>> {
        let column = self.evaluate(&column.requiring(
            column.column_type == T::TYPE,
            "column",
            T::TYPE.name(),
        ))?;
        let len = self.len(&column)?;
        let values = T::download(self, &column, len)?.into_iter();
        if !column.is_nullable() {
            return Ok(values.map(Some).collect());
        }
        let validity = bool::download(self, &column.is_valid(), len)?;
        Ok(values.zip(validity).map(|(value, is_valid)| is_valid.then_some(value)).collect())
    }

    /// The number of rows that count. It waits if only the device knows that.
    ///
    /// # Errors
    /// [`Error::NoRoom`] or [`Error::BadData`], if the stream has met either.
    pub fn len(self, column: &Column<B>) -> Result<usize> {
        let Some(count) = column.len_on_device() else { return Ok(column.extent.len()) };
        match self.device.wait_for::<u64>(|slot| self.device.copy_into(count, slot))? {
            needed if needed > column.extent.len() as u64 => Err(Error::NoRoom { needed }),
            len => Ok(len as usize),
        }
    }
}
