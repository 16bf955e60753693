//! Kernels on the narrow numbers that are packed in a word.

use cuda_device::atomic::{AtomicOrdering::Relaxed, *};
use cuda_device::bf16x2::*;
use cuda_device::convert::*;
use cuda_device::dotprod::*;
use cuda_device::f16x2::*;
use cuda_device::{DisjointSlice, kernel, launch_contract, thread};
use warpwright_kernels::element::f16;

macro_rules! operations {
    (|$a:ident, $b:ident, $c:ident| $($name:ident($($argument:expr),*),)*) => {
        /// The name of each of the [`results`].
        pub const NAMES: &[&str] = &[$(stringify!($name)),*];

        /// Every packed operation, on the same three words.
        #[inline(always)]
        pub fn results([$a, $b, $c]: [u32; 3]) -> [u32; NAMES.len()] {
            [$($name($($argument),*) as u32),*]
        }
    };
}

operations! { |a, b, c|
    dp4a_u32(a, b, c), dp4a_s32(a, b, c as i32), dp2a_u32(a, b, c), dp2a_s32(a, b, c as i32),
    cvt_f16x2_f32(float(a), float(b)), cvt_rz_f16x2_f32(float(a), float(b)), cvt_rz_bf16x2_f32(float(a), float(b)),
    cvt_rn_relu_f16x2_f32(float(a), float(b)), cvt_rn_relu_bf16x2_f32(float(a), float(b)),
    swapped_f16(a), swapped_bf16(a),
    add_f16x2(a, b), sub_f16x2(a, b), mul_f16x2(a, b), neg_f16x2(a), abs_f16x2(a), min_f16x2(a, b), max_f16x2(a, b),
    fma_f16x2(a, b, c), fma_relu_f16x2(a, b, c), fma_sat_f16x2(a, b, c),
    fma_ftz_f16x2(a, b, c), fma_ftz_relu_f16x2(a, b, c), fma_ftz_sat_f16x2(a, b, c),
    add_bf16x2(a, b), sub_bf16x2(a, b), mul_bf16x2(a, b), neg_bf16x2(abs_bf16x2(a)), min_bf16x2(a, b), max_bf16x2(a, b),
    fma_bf16x2(a, b, c), fma_relu_bf16x2(a, b, c),
}

#[inline(always)]
fn float(bits: u32) -> f32 {
    f32::from_bits(bits)
}

#[inline(always)]
fn swapped_f16(pair: u32) -> u32 {
    let (low, high) = cvt_f32x2_f16x2(pair);
    cvt_f16x2_f32(high, low)
}

#[inline(always)]
fn swapped_bf16(pair: u32) -> u32 {
    let (low, high) = cvt_f32x2_bf16x2(pair);
    cvt_rz_bf16x2_f32(high, low)
}

/// The [`results`] for each three words.
#[kernel]
#[launch_contract(domain = 1, block = (64, 1, 1), requires = (input.len() == out.len()))]
pub fn packed_operations(input: &[[u32; 3]], mut out: DisjointSlice<[u32; NAMES.len()]>) {
    if let Some((out, index)) = out.get_mut_indexed() {
        *out = results(input[index.get()]);
    }
}

/// Every thread adds to each total. `pairs` has one of `f16` and one of `bf16`.
#[kernel]
#[launch_contract(domain = 1, block = (64, 1, 1), requires = (pairs.len() == 2))]
pub fn half_atomics(
    of_block: &[BlockAtomicF16],
    of_device: &[DeviceAtomicF16],
    of_system: &[SystemAtomicF16],
    mut pairs: DisjointSlice<u32>,
) {
    of_block[thread::blockIdx_x() as usize].fetch_add(f16::ONE, AtomicOrdering::AcqRel);
    of_device[0].fetch_sub(f16::ONE, Relaxed);
    of_device[1].store(of_device[2].load(AtomicOrdering::Acquire), AtomicOrdering::Release);
    // Just one thread gets the value that was there first.
    of_system[1].fetch_add(of_system[0].swap(f16::ZERO, AtomicOrdering::SeqCst), Relaxed);
    // SAFETY: the contract gives two words, and every access of them is atomic.
    unsafe {
        atom_add_f16x2(pairs.as_mut_ptr(), cvt_f16x2_f32(1.0, -2.0));
        atom_add_bf16x2(pairs.as_mut_ptr().add(1), cvt_rz_bf16x2_f32(-1.0, 2.0));
    }
}
