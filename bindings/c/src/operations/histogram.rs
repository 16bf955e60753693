//! Histograms.

use crate::arguments::Arguments;
use crate::device::CUstream;
use crate::outputs::{Call, enqueue};
use crate::parts::ww_parts;
use crate::status::ww_status;
use warpwright::dlpack::DLTensor;
use warpwright_common::{Bins, Histogram, Number};

/// How many samples of each part lie in each of some bins of equal width, as in NumPy.
///
/// `range` is on the host, and has the two outer edges. If it is null, the call waits to find the least and the
/// greatest sample. `counts` is int64, with the shape of a reduction and an axis for the bins. `edges` gets all
/// `bins + 1` edges. It is float32 if `x` has floats of up to 32 bits, and otherwise float64.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_histogram(
    x: *const DLTensor,
    bins: usize,
    range: *const f64,
    parts: ww_parts,
    counts: *const DLTensor,
    edges: *const DLTensor,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| {
        let range = (!range.is_null()).then(|| given.list("range", range, 2)).transpose()?;
        let bins = Bins::Even(bins, range.map(|ends| [ends[0], ends[1]].map(Number::Float)));
        let histogram = Histogram { x: given.input("x", x)?, bins, parts: given.parts(parts)? };
        Ok(Call::new(histogram, [given.tensor("counts", counts)?, given.tensor("edges", edges)?]))
    };
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

/// The `counts` of `ww_histogram`, for the bins between some rising `edges`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_histogram_with_edges(
    x: *const DLTensor,
    edges: *const DLTensor,
    parts: ww_parts,
    counts: *const DLTensor,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| {
        let (x, bins) = (given.input("x", x)?, Bins::Edges(given.input("edges", edges)?));
        let histogram = Histogram { x, bins, parts: given.parts(parts)? };
        Ok(Call::new(histogram, [given.tensor("counts", counts)?]))
    };
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}
