//! Compares results with TPC-H's published answers, which are for a scale of 1.

use anyhow::{Result, ensure};
use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use arrow::util::display::array_value_to_string;

/// Checks each cell of a query's result. The answers are rounded to the cent.
pub fn check(query: i32, result: &RecordBatch) -> Result<()> {
    let answer = tpchgen::q_and_a::answers_sf1::answer(query).expect("each query has an answer");
    let lines = answer.trim().lines().skip(1);
    let expected = Vec::from_iter(lines.map(|line| Vec::from_iter(line.split('|').map(str::trim))));
    let cell = |row: usize, column: &ArrayRef| match column.data_type() {
        DataType::Decimal128(..) | DataType::Float64 => {
            array_value_to_string(&cast(column, &DataType::Decimal128(38, 2))?, row)
        }
        _ => array_value_to_string(column, row),
    };
    let row = |row| result.columns().iter().map(|column| cell(row, column)).collect();
    let found: Vec<Vec<_>> = (0..result.num_rows()).map(row).collect::<Result<_, _>>()?;
    ensure!(found == expected, "Q{query} gave {found:?}, and not {expected:?}");
    Ok(())
}
