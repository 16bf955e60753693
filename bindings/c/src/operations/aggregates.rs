//! Reductions, running sums, softmax and quantiles.

use crate::arguments::{Arguments, ww_setting};
use crate::device::CUstream;
use crate::outputs::{Call, enqueue};
use crate::parts::ww_parts;
use crate::status::ww_status;
use std::mem::MaybeUninit;
use warpwright::dlpack::DLTensor;
use warpwright::dynamic::QuantileMethod;
use warpwright_common::{CumulativeSum, Quantile, Reduce, Reduction, Result, Softmax};

/// What `ww_reduce` computes, and the type that its output has.
#[derive(Clone, Copy)]
#[repr(i32)]
pub enum ww_reduction {
    /// Any type of numbers, which the elements are converted to first. Integers wrap.
    WW_SUM = 0,
    /// As for a sum.
    WW_PRODUCT = 1,
    /// Any float, which the elements are converted to first.
    WW_MEAN = 2,
    /// The input's type. A NaN wins.
    WW_MIN = 3,
    /// As for the minimum.
    WW_MAX = 4,
    /// int64. The lowest index wins a tie.
    WW_ARGMIN = 5,
    /// As for the index of the minimum.
    WW_ARGMAX = 6,
    /// bool: whether any element is not zero.
    WW_ANY = 7,
    /// bool: whether no element is zero.
    WW_ALL = 8,
    /// As for a mean.
    WW_LOGSUMEXP = 9,
}

/// Which value a quantile has when it lies between two elements. The methods are NumPy's.
#[derive(Clone, Copy)]
#[repr(i32)]
pub enum ww_quantile_method {
    WW_LINEAR = 0,
    WW_LOWER = 1,
    WW_HIGHER = 2,
    WW_NEAREST = 3,
    WW_MIDPOINT = 4,
}

/// One result for each part. `out` lacks the axes that a part spans, or has them all with length 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_reduce(
    x: *const DLTensor,
    reduction: MaybeUninit<ww_reduction>,
    parts: ww_parts,
    out: *const DLTensor,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| {
        use ww_reduction::*;
        let meanings = [
            (WW_SUM, Reduction::Sum),
            (WW_PRODUCT, Reduction::Product),
            (WW_MEAN, Reduction::Mean),
            (WW_MIN, Reduction::Min),
            (WW_MAX, Reduction::Max),
            (WW_ARGMIN, Reduction::ArgMin),
            (WW_ARGMAX, Reduction::ArgMax),
            (WW_ANY, Reduction::Any),
            (WW_ALL, Reduction::All),
            (WW_LOGSUMEXP, Reduction::LogSumExp),
        ];
        reduce(given, x, given.case("reduction", reduction, meanings)?, parts, out)
    };
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

/// The variance of each part, whose divisor is its length less the `correction`. `out` is as for `WW_MEAN`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_variance(
    x: *const DLTensor,
    correction: f64,
    parts: ww_parts,
    out: *const DLTensor,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| reduce(given, x, Reduction::Variance(correction), parts, out);
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

/// The square root of `ww_variance`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_standard_deviation(
    x: *const DLTensor,
    correction: f64,
    parts: ww_parts,
    out: *const DLTensor,
    stream: CUstream,
) -> ww_status {
    let build =
        |given: &Arguments| reduce(given, x, Reduction::StandardDeviation(correction), parts, out);
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

/// The running sums along one axis, or of each segment. The elements are first converted to the type of `out`.
///
/// With `include_initial` each line starts with a zero, and so is one longer. That does not go with segments.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_cumulative_sum(
    x: *const DLTensor,
    parts: ww_parts,
    include_initial: bool,
    out: *const DLTensor,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| {
        let (x, out) = (given.input("x", x)?, given.tensor("out", out)?);
        let (parts, dtype) = (given.parts(parts)?, Some(out.data_type()));
        Ok(Call::new(CumulativeSum { x, parts, dtype, include_initial }, [out]))
    };
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

/// The softmax of each part of `x / temperature`. `out` has the shape of `x`, and any float type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_softmax(
    x: *const DLTensor,
    temperature: ww_setting,
    parts: ww_parts,
    out: *const DLTensor,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| softmax(given, x, temperature, parts, false, out);
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

/// The logarithm of `ww_softmax`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_log_softmax(
    x: *const DLTensor,
    temperature: ww_setting,
    parts: ww_parts,
    out: *const DLTensor,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| softmax(given, x, temperature, parts, true, out);
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

/// Exact quantiles of each part. `q` is on the host, and has numbers from 0 to 1.
///
/// `out` has an axis for `q`, and then the shape of a reduction. It has the type of `x`, but `WW_LINEAR` and
/// `WW_MIDPOINT` give float64 for integers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_quantile(
    x: *const DLTensor,
    q: *const f64,
    q_count: usize,
    method: MaybeUninit<ww_quantile_method>,
    parts: ww_parts,
    out: *const DLTensor,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| {
        use ww_quantile_method::*;
        let meanings = [
            (WW_LINEAR, QuantileMethod::Linear),
            (WW_LOWER, QuantileMethod::Lower),
            (WW_HIGHER, QuantileMethod::Higher),
            (WW_NEAREST, QuantileMethod::Nearest),
            (WW_MIDPOINT, QuantileMethod::Midpoint),
        ];
        let (x, out) = (given.tensor("x", x)?, given.tensor("out", out)?);
        let quantile = Quantile {
            keepdims: out.shape().len() == x.shape().len() + 1,
            x: x.into(),
            q: given.list("q", q, q_count)?,
            has_q_axis: true,
            method: given.case("method", method, meanings)?,
            parts: given.parts(parts)?,
        };
        Ok(Call::new(quantile, [out]))
    };
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

fn reduce(
    given: &Arguments,
    x: *const DLTensor,
    reduction: Reduction,
    parts: ww_parts,
    out: *const DLTensor,
) -> Result<Call> {
    let (x, out) = (given.tensor("x", x)?, given.tensor("out", out)?);
    let (keepdims, dtype) = (out.shape().len() == x.shape().len(), Some(out.data_type()));
    let parts = given.parts(parts)?;
    Ok(Call::new(Reduce { x: x.into(), reduction, parts, keepdims, dtype }, [out]))
}

fn softmax(
    given: &Arguments,
    x: *const DLTensor,
    temperature: ww_setting,
    parts: ww_parts,
    is_log: bool,
    out: *const DLTensor,
) -> Result<Call> {
    let (x, out) = (given.input("x", x)?, given.tensor("out", out)?);
    let (parts, temperature) = (given.parts(parts)?, given.setting("temperature", temperature)?);
    Ok(Call::new(Softmax { x, parts, is_log, temperature, dtype: Some(out.data_type()) }, [out]))
}
