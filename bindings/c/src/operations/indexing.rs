//! Copies, and moves by indices.

use crate::arguments::Arguments;
use crate::device::CUstream;
use crate::outputs::{Call, enqueue};
use crate::status::ww_status;
use warpwright::dlpack::DLTensor;
use warpwright_common::{AddAt, Evaluate, Function, Operand, Take, TakeAlongAxis, Term};

/// Copies `x` to an `out` of the same shape, and converts the elements to its type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_copy(
    x: *const DLTensor,
    out: *const DLTensor,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| {
        let (x, out) = (given.tensor("x", x)?, given.tensor("out", out)?);
        let cast = Term::Apply(Function::Cast(out.data_type()), vec![0]);
        Ok(Call::new(Evaluate { x: Operand::Expression(vec![Term::Array(x), cast]) }, [out]))
    };
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

/// The slices of `x` at some `indices` along an axis. In the shape of `out`, the indices' axes replace that one.
///
/// A negative index counts from the end. One that is out of range is bad data.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_take(
    x: *const DLTensor,
    indices: *const DLTensor,
    axis: i64,
    out: *const DLTensor,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| {
        let (x, indices) = (given.input("x", x)?, given.input("indices", indices)?);
        Ok(Call::new(Take { x, indices, axis: Some(axis) }, [given.tensor("out", out)?]))
    };
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

/// For each index, an element of its own line along an axis. `x` and `indices` broadcast on all other axes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_take_along_axis(
    x: *const DLTensor,
    indices: *const DLTensor,
    axis: i64,
    out: *const DLTensor,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| {
        let (x, indices) = (given.input("x", x)?, given.input("indices", indices)?);
        Ok(Call::new(TakeAlongAxis { x, indices, axis }, [given.tensor("out", out)?]))
    };
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

/// `x`, with each slice of `values` added at its index along an axis, in a fixed order. `out` may be `x`.
///
/// The values broadcast to the shape that `ww_take` gives. `weights` is null, or has a factor for each index.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_add_at(
    x: *const DLTensor,
    indices: *const DLTensor,
    values: *const DLTensor,
    weights: *const DLTensor,
    axis: i64,
    out: *const DLTensor,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| {
        let (x, indices) = (given.input("x", x)?, given.input("indices", indices)?);
        let (values, weights) =
            (given.input("values", values)?, given.optional("weights", weights)?);
        Ok(Call::new(AddAt { x, indices, values, weights, axis }, [given.tensor("out", out)?]))
    };
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}
