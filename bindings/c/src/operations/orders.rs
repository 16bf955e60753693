//! Sorts, top-k and search.

use crate::arguments::Arguments;
use crate::device::CUstream;
use crate::outputs::{Call, enqueue};
use crate::parts::ww_parts;
use crate::status::ww_status;
use std::mem::MaybeUninit;
use warpwright::dlpack::DLTensor;
use warpwright::{Order, Side};
use warpwright_common::{Result, SearchSorted, Sort, SortPairs, SortResults, TopK};

/// An order of keys. NaN is greater than infinity, and the two zeros are equal.
#[derive(Clone, Copy)]
#[repr(i32)]
pub enum ww_order {
    WW_ASCENDING = 0,
    WW_DESCENDING = 1,
}

/// Whether a query goes before the keys that equal it, or after them.
#[derive(Clone, Copy)]
#[repr(i32)]
pub enum ww_side {
    WW_LEFT = 0,
    WW_RIGHT = 1,
}

/// A stable sort along one axis, or of each segment. `out` has the type and the shape of `x`, and may be `x`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_sort(
    x: *const DLTensor,
    order: MaybeUninit<ww_order>,
    parts: ww_parts,
    out: *const DLTensor,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| {
        Ok(Call::new(
            sort(given, x, order, parts, SortResults::Values)?,
            [given.tensor("out", out)?],
        ))
    };
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

/// The indices that sort each part, counted from its start. `out` is int64, with the shape of `x`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_argsort(
    x: *const DLTensor,
    order: MaybeUninit<ww_order>,
    parts: ww_parts,
    out: *const DLTensor,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| {
        Ok(Call::new(
            sort(given, x, order, parts, SortResults::Indices)?,
            [given.tensor("out", out)?],
        ))
    };
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

/// `ww_sort` and `ww_argsort` in one call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_sort_with_indices(
    x: *const DLTensor,
    order: MaybeUninit<ww_order>,
    parts: ww_parts,
    values: *const DLTensor,
    indices: *const DLTensor,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| {
        let sort = sort(given, x, order, parts, SortResults::Both)?;
        Ok(Call::new(sort, [given.tensor("values", values)?, given.tensor("indices", indices)?]))
    };
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

/// `ww_sort` of some `keys`, and the value that went with each. All four tensors have one shape.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_sort_pairs(
    keys: *const DLTensor,
    values: *const DLTensor,
    order: MaybeUninit<ww_order>,
    parts: ww_parts,
    out_keys: *const DLTensor,
    out_values: *const DLTensor,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| {
        let (keys, values) = (given.input("keys", keys)?, given.input("values", values)?);
        let (parts, order) = (given.parts(parts)?, order_of(given, order)?);
        let outputs =
            [given.tensor("out_keys", out_keys)?, given.tensor("out_values", out_values)?];
        Ok(Call::new(SortPairs { keys, values, parts, order }, outputs))
    };
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

/// The first `k` results of `ww_sort_with_indices` for each part, without a full sort.
///
/// The outputs have length `k` along the axis, or a row for each segment. A short segment is padded with zeros, whose
/// index is -1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_top_k(
    x: *const DLTensor,
    k: usize,
    order: MaybeUninit<ww_order>,
    parts: ww_parts,
    values: *const DLTensor,
    indices: *const DLTensor,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| {
        let (x, order) = (given.input("x", x)?, order_of(given, order)?);
        let top = TopK { x, k, parts: given.parts(parts)?, order };
        Ok(Call::new(top, [given.tensor("values", values)?, given.tensor("indices", indices)?]))
    };
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

/// Where each element of `x2` would go among the rising keys `x1`. `out` is int64, with the shape of `x2`.
///
/// `sorter` is null, or has the indices that sort `x1`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_searchsorted(
    x1: *const DLTensor,
    x2: *const DLTensor,
    side: MaybeUninit<ww_side>,
    sorter: *const DLTensor,
    out: *const DLTensor,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| {
        let sides = [(ww_side::WW_LEFT, Side::Left), (ww_side::WW_RIGHT, Side::Right)];
        let search = SearchSorted {
            sorted: given.input("x1", x1)?,
            queries: given.input("x2", x2)?,
            side: given.case("side", side, sides)?,
            sorter: given.optional("sorter", sorter)?,
        };
        Ok(Call::new(search, [given.tensor("out", out)?]))
    };
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

fn sort(
    given: &Arguments,
    x: *const DLTensor,
    order: MaybeUninit<ww_order>,
    parts: ww_parts,
    results: SortResults,
) -> Result<Sort> {
    let (x, order) = (given.input("x", x)?, order_of(given, order)?);
    Ok(Sort { x, parts: given.parts(parts)?, order, results })
}

fn order_of(given: &Arguments, order: MaybeUninit<ww_order>) -> Result<Order> {
    use ww_order::*;
    given.case(
        "order",
        order,
        [(WW_ASCENDING, Order::Ascending), (WW_DESCENDING, Order::Descending)],
    )
}
