//! `cumsum` and `nonzero`.

use crate::array::{Array, Dtype, Output, with_type};
use anyhow::Result;
use std::path::Path;
use warpwright::op::{self, Operator};
use warpwright::{Backend, Device, Element, Input, f16};

pub fn cumsum<B: Backend>(
    device: &Device<B>,
    input: &Path,
    by_rows: bool,
    output: &Path,
) -> Result<()> {
    let array = Array::open(input)?;
    let (rows, shape) = array.rows(by_rows)?;
    let (narrow, wide) =
        (by_rows.then(|| op::Sum.within(rows)), by_rows.then(|| op::WideSum.within(rows)));
    let target = (output, &shape[..]);
    // NumPy widens bools to signed integers, and float16 not at all.
    match array.dtype {
        Dtype::Bool => scan::<i8, _, B>(device, array, (op::WideSum, wide), target),
        dtype if dtype == Dtype::of::<f16>() => {
            scan::<f16, _, B>(device, array, (op::Sum, narrow), target)
        }
        dtype => with_type!(dtype, |T| scan::<T, _, B>(device, array, (op::WideSum, wide), target)),
    }
}

fn scan<T: Element, O: Operator<T>, B: Backend>(
    device: &Device<B>,
    array: Array,
    (flat, by_rows): (O, Option<op::Within<O, B>>),
    (output, shape): (&Path, &[usize]),
) -> Result<()> {
    let output = Output::create(output, Dtype::of::<O::Output>(), shape)?;
    if array.is_empty() {
        return output.save_result_of_nothing();
    }
    let input = array.upload::<T, B>(device)?;
    let scanned = by_rows.map_or_else(
        || device.inclusive_scan(&input, flat),
        |by_rows| device.inclusive_scan(&input, by_rows),
    );
    output.save(device, scanned?.view())
}

pub fn nonzero<B: Backend>(device: &Device<B>, input: &Path, output: &Path) -> Result<()> {
    let array = Array::open(input)?;
    let indices = with_type!(array.dtype, |T| device.nonzero::<i64, T>(&array.upload(device)?))?;
    Output::save_counted(output, Dtype::of::<i64>(), device, &indices)
}
