//! Matrix products.

use crate::arguments::Arguments;
use crate::device::CUstream;
use crate::outputs::{Call, enqueue};
use crate::status::ww_status;
use warpwright::dlpack::DLTensor;
use warpwright_common::Matmul;

/// The matrix product, with NumPy's rules for vectors, batches and the result's type. It uses no tensor cores.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_matmul(
    x1: *const DLTensor,
    x2: *const DLTensor,
    out: *const DLTensor,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| {
        let matmul = Matmul { a: given.input("x1", x1)?, b: given.input("x2", x2)? };
        Ok(Call::new(matmul, [given.tensor("out", out)?]))
    };
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}
