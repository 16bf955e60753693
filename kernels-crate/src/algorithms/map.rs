//! Maps: each output element depends on the inputs at its own position, or just beside it.
//!
//! A map does almost no arithmetic, so it runs at the speed of memory: each input is read once and
//! the output is written once. To reach that speed a thread moves 16 bytes at a time, and the 32
//! lanes of a warp move 512 adjacent bytes. [`Vectors`] gives each thread its 16 bytes of the output
//! and takes care of ragged ends, so there is no `unsafe` here.

#![forbid(unsafe_code)]

use crate::array::Count;
use crate::element::{Accumulator, Element, Kind, Native, bf16, convert, f16};
use crate::tuning::map::{COUNTED_BLOCKS, THREADS};
use crate::{each_element, instances};
use cuda_device::ext::prelude::*;
use cuda_device::ext::{LaunchConfig, Vectors, handle};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// The launch that covers an output of `len` elements, of `size` bytes each.
pub fn config(len: usize, size: usize) -> LaunchConfig {
    // An output that is not aligned to 16 bytes can touch one vector more.
    let vectors = if len == 0 { 0 } else { ((len - 1) * size).div_ceil(16) + 1 };
    LaunchConfig::covering(vectors, THREADS)
}

/// A smaller launch for an input whose count is on the device, given the one that covers its `whole` buffer.
///
/// Few of the elements may count, and even a block that does nothing takes time to start. So there are only enough
/// blocks to fill this many multiprocessors, and each thread takes as many turns as the count needs.
pub fn counted_config(whole: LaunchConfig, processors: usize) -> LaunchConfig {
    LaunchConfig::new((whole.grid[0] as usize).min(processors * COUNTED_BLOCKS), THREADS)
}

/// `out[i] = a[i] + b[i]`. Integers wrap.
#[kernel]
#[handle(instances::summands!())]
#[launch_bounds(THREADS as u32)]
#[launch_contract(domain = 1, requires = (a.len() == out.len(), b.len() == out.len()))]
pub fn add<T: Element>(a: &[T], b: &[T], count: Count, mut out: DisjointSlice<T, Vectors>) {
    out.truncate(count.of(out.len()));
    out.for_each_vector(thread::index_1d(), |out| {
        let (a, b) = (out.load(a), out.load(b));
        out.store(|lane| a.get(lane).widen().plus(b.get(lane).widen()).to());
    });
}

/// `out[i] = a[i] * b[i]`. Integers wrap.
#[kernel]
#[handle(instances::summands!())]
#[launch_bounds(THREADS as u32)]
#[launch_contract(domain = 1, requires = (a.len() == out.len(), b.len() == out.len()))]
pub fn multiply<T: Element>(a: &[T], b: &[T], count: Count, mut out: DisjointSlice<T, Vectors>) {
    out.truncate(count.of(out.len()));
    out.for_each_vector(thread::index_1d(), |out| {
        let (a, b) = (out.load(a), out.load(b));
        out.store(|lane| a.get(lane).widen().times(b.get(lane).widen()).to());
    });
}

/// `out[i] = input[i] * input[i]`. Integers wrap.
#[kernel]
#[handle(instances::summands!())]
#[launch_bounds(THREADS as u32)]
#[launch_contract(domain = 1, requires = (input.len() == out.len()))]
pub fn square<T: Element>(input: &[T], count: Count, mut out: DisjointSlice<T, Vectors>) {
    out.truncate(count.of(out.len()));
    out.for_each_vector(thread::index_1d(), |out| {
        let input = out.load(input);
        out.store(|lane| {
            let value = input.get(lane).widen();
            value.times(value).to()
        });
    });
}

/// `out[i] = input[i] - input[i - 1]`, with a zero before the first. Integers wrap.
#[kernel]
#[handle(instances::summands!())]
#[launch_bounds(THREADS as u32)]
#[launch_contract(domain = 1, requires = (input.len() == out.len()))]
pub fn adjacent_difference<T: Element>(
    input: &[T],
    count: Count,
    mut out: DisjointSlice<T, Vectors>,
) {
    out.truncate(count.of(out.len()));
    out.for_each_vector(thread::index_1d(), |out| {
        let own = out.load(input);
        // The neighbouring thread loads this element too, so it comes from the cache.
        let before = input.get(out.position(0).wrapping_sub(1)).copied().unwrap_or(T::zeroed());
        out.store(|lane| {
            let earlier = if lane == 0 { before } else { own.get(lane - 1) };
            own.get(lane).widen().plus(earlier.widen().times(convert(-1))).to()
        });
    });
}

/// `out[i] = value`.
#[kernel]
#[handle(instances::widths!())]
#[launch_bounds(THREADS as u32)]
#[launch_contract(domain = 1)]
pub fn fill<T: Element>(value: T, mut out: DisjointSlice<T, Vectors>) {
    if let Some(out) = out.thread_vector(thread::index_1d()) {
        out.store(|_| value);
    }
}

/// `out[i] = start + i`. Integers wrap, and floats are added in `f64` and then rounded.
#[kernel]
#[handle(instances::summands!())]
#[launch_bounds(THREADS as u32)]
#[launch_contract(domain = 1)]
pub fn iota<T: Element>(start: T, mut out: DisjointSlice<T, Vectors>) {
    if let Some(out) = out.thread_vector(thread::index_1d()) {
        let first = out.position(0);
        out.store(|lane| {
            let i = first.wrapping_add(lane) as u64;
            match T::KIND {
                Kind::Float => (convert::<T, f64>(start) + i as f64).to(),
                Kind::Signed | Kind::Unsigned => convert::<T, u64>(start).wrapping_add(i).to(),
            }
        });
    }
}

/// `out[i] = input[i] as To`, by the rules of [`convert`].
#[kernel]
#[handle(instances::casts!())]
#[launch_bounds(THREADS as u32)]
#[launch_contract(domain = 1, requires = (input.len() == out.len()))]
pub fn cast<From: Element, To: Element>(
    input: &[From],
    count: Count,
    mut out: DisjointSlice<To, Vectors>,
) {
    out.truncate(count.of(out.len()));
    out.for_each_vector(thread::index_1d(), |out| {
        let input = out.load(input);
        out.store(|lane| convert(input.get(lane)));
    });
}
