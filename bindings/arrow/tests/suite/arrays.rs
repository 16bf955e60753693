//! Random arrays.

use arrow::array::{Array, ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::TimeUnit;
use fastrand::Rng;
use std::sync::Arc;

pub const NUMBERS: [DataType; 11] =
    [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float16, Float32, Float64];

/// One type of each kind that a column can have.
pub fn types() -> Vec<DataType> {
    let times = [
        Date32,
        Date64,
        Time32(TimeUnit::Second),
        Timestamp(TimeUnit::Microsecond, Some("+01:00".into())),
        Duration(TimeUnit::Nanosecond),
    ];
    let decimals = [Decimal32(9, 2), Decimal64(18, 0), Decimal128(15, 3), Decimal256(50, 4)];
    let dictionaries = [(Int8, Utf8), (UInt32, LargeUtf8), (Int64, Utf8View)]
        .map(|(key, value)| Dictionary(key.into(), value.into()));
    [&NUMBERS[..], &[Boolean], &times, &decimals, &dictionaries].concat()
}

/// A slice of a longer array, with `len` draws from so many `distinct` values. Two in three such arrays have nulls.
pub fn random(rng: &mut Rng, data_type: &DataType, len: usize, distinct: i64) -> ArrayRef {
    let (offset, null_share) = (rng.usize(..70), [0.0, 0.1, 0.5][rng.usize(..3)]);
    let least =
        if data_type.is_signed_integer() || data_type.is_floating() || data_type.is_decimal() {
            -distinct / 2
        } else {
            0
        };
    let numbers = Int64Array::from_iter(
        (0..offset + len + 3)
            .map(|_| (rng.f64() >= null_share).then(|| least + rng.i64(0..distinct))),
    );
    let float = |number: i64| {
        [f64::NAN, -f64::NAN, -0.0, f64::INFINITY]
            .get(number as usize)
            .copied()
            .unwrap_or((number - 4) as f64 / 4.0)
    };
    let plain: ArrayRef = match data_type {
        Float16 | Float32 | Float64 => {
            Arc::new(numbers.iter().map(|number| number.map(float)).collect::<Float64Array>())
        }
        Dictionary(..) => Arc::new(
            numbers
                .iter()
                .map(|number| Some(format!("é{}", number? % 100)))
                .collect::<StringArray>(),
        ),
        Date32 | Time32(_) => cast(&numbers, &Int32).unwrap(),
        _ => Arc::new(numbers),
    };
    let whole = cast(&plain, data_type).unwrap();
    assert_eq!(whole.data_type(), data_type);
    whole.slice(offset, len)
}

/// A batch whose columns are named `a`, `b` and so on.
pub fn batch(columns: &[ArrayRef]) -> RecordBatch {
    RecordBatch::try_from_iter(('a'..).map(String::from).zip(columns.iter().cloned())).unwrap()
}

/// Asserts that two arrays have one type, and the same bits wherever they are not null.
#[track_caller]
pub fn assert_same(found: &dyn Array, expected: &dyn Array) {
    assert_eq!(found.data_type(), expected.data_type());
    assert_eq!(found.to_data(), expected.to_data(), "{found:?} is not {expected:?}");
}
