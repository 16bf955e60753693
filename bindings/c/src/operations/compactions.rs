//! The operations whose results' lengths depend on the data. The caller gives room, and gets a count.

use crate::arguments::Arguments;
use crate::device::CUstream;
use crate::outputs::{Call, Output, enqueue};
use crate::status::ww_status;
use warpwright::dlpack::DLTensor;
use warpwright::dynamic::ElementType;
use warpwright_common::{
    ErrorKind, Nonzero, Result, RunTotals, Runs, Select, Tensor, Unique, UniqueResults,
};

/// The indices of the elements that are not zero, in order. It waits, and stores their number in `count`.
///
/// `indices` is int64, with a row for each axis of `x`. The rows may have any length, and their starts are filled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_nonzero(
    x: *const DLTensor,
    indices: *const DLTensor,
    count: *mut usize,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| {
        let x = given.tensor("x", x)?;
        let rows = rows_of(&given.tensor("indices", indices)?, x.shape().len())?;
        Ok(Call::counted(Nonzero { x: x.into() }, rows, count))
    };
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

/// The elements of `x` where the `mask` is not zero, in order. It waits, and stores their number in `count`.
///
/// The mask is broadcast. `out` has one axis of any length, whose start is filled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_select(
    x: *const DLTensor,
    mask: *const DLTensor,
    out: *const DLTensor,
    count: *mut usize,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| {
        let select = Select { x: given.input("x", x)?, mask: given.input("mask", mask)? };
        Ok(Call::counted(select, [room(given, "out", out)?], count))
    };
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

/// The distinct values, rising. Each NaN is a value of its own. It waits, and stores their number in `count`.
///
/// `values` has one axis of any length, whose start is filled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_unique_values(
    x: *const DLTensor,
    values: *const DLTensor,
    count: *mut usize,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| {
        let unique = Unique { x: given.input("x", x)?, results: UniqueResults::Values };
        Ok(Call::counted(unique, [room(given, "values", values)?], count))
    };
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

/// `ww_unique_values`, and how often each value occurs. `counts` is int64, and is filled as `values` is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_unique_counts(
    x: *const DLTensor,
    values: *const DLTensor,
    counts: *const DLTensor,
    count: *mut usize,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| {
        let unique = Unique { x: given.input("x", x)?, results: UniqueResults::Counts };
        let outputs = [room(given, "values", values)?, room(given, "counts", counts)?];
        Ok(Call::counted(unique, outputs, count))
    };
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

/// `ww_unique_values`, and the index among them of each element. `inverse` is int64, with the shape of `x`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_unique_inverse(
    x: *const DLTensor,
    values: *const DLTensor,
    inverse: *const DLTensor,
    count: *mut usize,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| {
        let unique = Unique { x: given.input("x", x)?, results: UniqueResults::Inverse };
        let inverse = Output::Exact(given.tensor("inverse", inverse)?);
        Ok(Call::counted(unique, [room(given, "values", values)?, inverse], count))
    };
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

/// The key and the length of each run of equal `keys`. It waits, and stores the number of runs in `count`.
///
/// All three tensors have one axis, and the starts of the outputs are filled. `lengths` is int64.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_run_lengths(
    keys: *const DLTensor,
    run_keys: *const DLTensor,
    lengths: *const DLTensor,
    count: *mut usize,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| {
        let runs = Runs {
            keys: given.input("keys", keys)?,
            totals: RunTotals::Lengths(ElementType::I64.into()),
        };
        let outputs = [room(given, "run_keys", run_keys)?, room(given, "lengths", lengths)?];
        Ok(Call::counted(runs, outputs, count))
    };
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

/// `ww_run_lengths`, with the sum of each run's `values` in place of its length.
///
/// `sums` has the type of the values if they are floats. Integers widen to 64 bits, and keep their signedness.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_run_sums(
    keys: *const DLTensor,
    values: *const DLTensor,
    run_keys: *const DLTensor,
    sums: *const DLTensor,
    count: *mut usize,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| {
        let totals = RunTotals::Sums(given.input("values", values)?);
        let runs = Runs { keys: given.input("keys", keys)?, totals };
        let outputs = [room(given, "run_keys", run_keys)?, room(given, "sums", sums)?];
        Ok(Call::counted(runs, outputs, count))
    };
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

fn room(given: &Arguments, name: &str, out: *const DLTensor) -> Result<Output> {
    let out = given.tensor(name, out)?;
    match out.shape().len() {
        1 => Ok(Output::Room(out)),
        rank => Err(ErrorKind::Value.with(format!("`{name}` has {rank} axes, but must have one"))),
    }
}

/// Each row of `indices`, as the room for one of the `rank` axes of an input.
fn rows_of(indices: &Tensor, rank: usize) -> Result<Vec<Output>> {
    let len = match *indices.shape() {
        _ if rank == 0 => return Err(ErrorKind::Value.with("`x` must have at least one axis")),
        [rows, len] if rows == rank => len,
        ref shape => {
            return Err(ErrorKind::Value.with(format!(
                "`indices` has shape {shape:?}, but must be a matrix with {rank} rows"
            )));
        }
    };
    let [down, across] = indices.strides().map_or([len as isize, 1], |given| [given[0], given[1]]);
    let (location, data_type) = (indices.location(), indices.data_type());
    let row = |number: usize| {
        let offset = number as isize * down * data_type.element_type().size() as isize;
        let address = indices.address().wrapping_add_signed(offset);
        Ok(Output::Room(Tensor::new(location, address, data_type, vec![len], Some(vec![across]))?))
    };
    (0..rank).map(row).collect()
}
