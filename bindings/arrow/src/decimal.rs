//! Decimals, as 64-bit integers that count their last digit.
//!
//! Each series knows a bound of its magnitudes, which arithmetic carries along. So an overflow is refused before it can
//! happen, and no kernel has to look for one.

use crate::{Error, Result, Series};
use arrow_schema::DataType;
use warpwright::Backend;
use warpwright::dynamic::ElementType::{F64, I64};
use warpwright::table::{Column, ColumnType};

/// The precision of every decimal that is computed, and its greatest scale.
const DIGITS: u8 = 38;

/// The digits after the point, if the type is a decimal.
pub(crate) fn scale_of(data_type: &DataType) -> Option<i8> {
    use DataType::*;
    match *data_type {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            Some(scale)
        }
        _ => None,
    }
}

impl<B: Backend> Series<B> {
    /// The result of arithmetic on decimals: integers that do not exceed a `bound`, at a `scale`.
    pub(crate) fn decimal(column: Column<'static, B>, scale: i32, bound: u128) -> Result<Self> {
        if bound > i64::MAX as u128 || scale.abs() > DIGITS.into() {
            return Err(Error::DecimalMayOverflow);
        }
        Ok(Self::wide_decimal(column, scale as i8, bound))
    }

    /// The same for a result that may need 128 bits, and then keeps them.
    pub(crate) fn wide_decimal(column: Column<'static, B>, scale: i8, bound: u128) -> Self {
        let column =
            column.cast(if bound > i64::MAX as u128 { ColumnType::I128 } else { I64.into() });
        Self { column, data_type: DataType::Decimal128(DIGITS, scale), dictionary: None, bound }
    }

    /// The scale of decimals. That of integers is 0.
    pub(crate) fn scale(&self) -> i8 {
        scale_of(&self.data_type).unwrap_or(0)
    }

    /// Decimals or integers, as decimals of a `scale` that is no less than their own.
    pub(crate) fn rescaled(&self, scale: i8) -> Result<Self> {
        if scale == self.scale() {
            return Ok(Self::wide_decimal(self.column.clone(), scale, self.bound));
        }
        let factor = 10i64
            .checked_pow(scale.abs_diff(self.scale()).into())
            .ok_or(Error::DecimalMayOverflow)?;
        Self::decimal(
            self.column.cast(I64) * factor,
            scale.into(),
            self.bound.saturating_mul(factor as u128),
        )
    }

    /// Any numbers as `f64`s. The digits of a decimal are divided by its scale, to this `power`.
    pub(crate) fn to_float(&self, power: i32) -> Self {
        let (digits, exponent) = (self.column.cast(F64), i32::from(self.scale()) * power);
        // `powi` may round differently on another machine.
        let factor: f64 = format!("1e{}", exponent.abs()).parse().expect("it is a number");
        Self::from(match exponent {
            0 => digits,
            1.. => digits / factor,
            _ => digits * factor,
        })
    }
}
