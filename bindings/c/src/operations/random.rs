//! Random numbers.

use crate::arguments::Arguments;
use crate::device::CUstream;
use crate::outputs::{Call, enqueue};
use crate::status::ww_status;
use std::mem::MaybeUninit;
use warpwright::dlpack::DLTensor;
use warpwright::dynamic::Distribution;
use warpwright::random::Philox;
use warpwright_common::{Random, Result, Source};

/// A kind of random numbers.
#[derive(Clone, Copy)]
#[repr(i32)]
pub enum ww_distribution {
    /// Integers whose bits are all random.
    WW_BITS = 0,
    /// Floats from 0 up to 1.
    WW_UNIFORM = 1,
    /// Floats with a mean of 0 and a variance of 1.
    WW_NORMAL = 2,
}

/// Fills `out` with the seed's sequence of random numbers, from the element with the number `offset`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_random(
    distribution: MaybeUninit<ww_distribution>,
    seed: u64,
    offset: u64,
    out: *const DLTensor,
    stream: CUstream,
) -> ww_status {
    let build =
        |given: &Arguments| random(given, distribution, Source::Seed(Philox { seed, offset }), out);
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

/// `ww_random`, with the seed and the offset as two adjacent 64-bit integers in a tensor.
///
/// The call moves the offset on, so each replay of a graph gets new numbers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ww_random_from_state(
    distribution: MaybeUninit<ww_distribution>,
    state: *const DLTensor,
    out: *const DLTensor,
    stream: CUstream,
) -> ww_status {
    let build = |given: &Arguments| {
        random(given, distribution, Source::State(given.tensor("state", state)?), out)
    };
    // SAFETY: the caller keeps the crate's contract for these arguments.
    unsafe { enqueue(stream, build) }
}

fn random(
    given: &Arguments,
    distribution: MaybeUninit<ww_distribution>,
    source: Source,
    out: *const DLTensor,
) -> Result<Call> {
    use ww_distribution::*;
    let meanings = [
        (WW_BITS, Distribution::Bits),
        (WW_UNIFORM, Distribution::Uniform),
        (WW_NORMAL, Distribution::Normal),
    ];
    let distribution = given.case("distribution", distribution, meanings)?;
    let out = given.tensor("out", out)?;
    let (data_type, shape) = (out.data_type(), out.shape().to_vec());
    Ok(Call::new(Random { distribution, source, data_type, shape }, [out]))
}
