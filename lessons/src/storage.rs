//! Lesson 7: constant memory, registers and local memory.

use cuda_device::{ConstantMemory, DisjointSlice, constant, kernel, launch_contract};

/// What [`mix_constants`] mixes.
#[constant]
pub static WEIGHTS: ConstantMemory<[u32; 32]> = ConstantMemory::UNINIT;

/// Mixes all of `table`, from entry `first` round.
#[inline(always)]
pub fn mix(table: &[u32; 32], first: usize) -> u32 {
    (0..32)
        .fold(0, |mixed: u32, step| mixed.rotate_left(1).wrapping_add(table[(first + step) % 32]))
}

/// A table of thread `i`'s own.
#[inline(always)]
pub fn own_table(i: usize) -> [u32; 32] {
    core::array::from_fn(|entry| (i ^ entry) as u32)
}

/// With a `spread` of 0, all lanes read the same constant at once. With 1, each reads another.
#[kernel]
#[launch_contract(domain = 1, block = (256, 1, 1))]
pub fn mix_constants(spread: usize, mut out: DisjointSlice<u32>) {
    if let Some((out, index)) = out.get_mut_indexed() {
        *out = mix(&WEIGHTS.get_ref(), index.get() * spread);
    }
}

/// Once the loop is unrolled every index is a constant, so each entry can be a register.
#[kernel]
#[launch_contract(domain = 1, block = (256, 1, 1))]
pub fn mix_in_registers(mut out: DisjointSlice<u32>) {
    if let Some((out, index)) = out.get_mut_indexed() {
        *out = mix(&own_table(index.get()), 0);
    }
}

/// The indices depend on an argument, so the table needs addresses.
#[kernel]
#[launch_contract(domain = 1, block = (256, 1, 1))]
pub fn mix_in_local_memory(first: usize, mut out: DisjointSlice<u32>) {
    if let Some((out, index)) = out.get_mut_indexed() {
        *out = mix(&own_table(index.get()), first);
    }
}
