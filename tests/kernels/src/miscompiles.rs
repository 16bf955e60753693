//! Correct kernels that LLVM breaks unless the IR is edited. `cargo xtask check` reads their PTX, and the suite runs
//! them.

use cuda_device::ext::shared;
use cuda_device::{DisjointSlice, SharedArray, kernel, launch_contract, thread};

/// Every thread gets thread 0's `input[0]`. The fault gives each thread a register for the scalar.
#[kernel]
#[launch_contract(domain = 1, block = (64, 1, 1), requires = (input.len() >= 1))]
pub fn shared_scalar(input: &[u32], mut out: DisjointSlice<u32>) {
    static mut SCALAR: SharedArray<u32, 1> = SharedArray::UNINIT;
    if thread::threadIdx_x() == 0 {
        // SAFETY: one thread writes, before the barrier.
        unsafe { SCALAR[0] = input[0] };
    }
    thread::sync_threads();
    if let Some(out) = out.get_mut(thread::index_1d()) {
        // SAFETY: nothing writes after the barrier.
        *out = unsafe { SCALAR[0] };
    }
}

#[inline(never)]
fn wait_for_block() {
    thread::sync_threads();
}

/// The upper threads get the lower ones' elements, plus one. The fault copies the barrier into both
/// arms, since the same test stands on each side of it.
#[kernel]
#[launch_contract(domain = 1, block = (64, 1, 1), requires = (input.len() >= 24))]
pub fn barrier_in_helper(input: &[u32], mut out: DisjointSlice<u32>) {
    let (passed, thread) = (shared![u32; 24], thread::threadIdx_x() as usize);
    let (is_lower, element) = (thread < 24, input[thread % 24]);
    let Some(out) = out.get_mut(thread::index_1d()) else { return };
    if is_lower {
        // SAFETY: each thread has its own element.
        unsafe { passed.write(thread, element) };
    }
    wait_for_block();
    if !is_lower {
        // SAFETY: every element was written before the barrier.
        *out = unsafe { passed.read(thread % 24) } + 1;
    }
}

static mut SCRATCH: SharedArray<u32, 64> = SharedArray::UNINIT;

#[inline(never)]
fn add_last_to_second() {
    thread::sync_threads();
    if thread::threadIdx_x() == 0 {
        // SAFETY: no other thread uses them between the barriers.
        unsafe { SCRATCH[1] = SCRATCH[1].wrapping_add(SCRATCH[63]) };
    }
    thread::sync_threads();
}

#[inline(never)]
fn exchange(slot: &mut u32, value: u32) -> u32 {
    *slot = value;
    add_last_to_second();
    *slot
}

/// Each thread gets its element back, and thread 1 gets the last one's too. The fault takes `&mut` to
/// mean that no other thread can change the value between the barriers.
#[kernel]
#[launch_contract(domain = 1, block = (64, 1, 1), requires = (input.len() >= 64))]
pub fn scratch_by_reference(input: &[u32], mut out: DisjointSlice<u32>) {
    let thread = thread::threadIdx_x() as usize;
    // SAFETY: barriers separate the threads' accesses to each element. Kernels written for
    // cuda-oxide pass shared memory this way, so the GPU build must keep it right.
    let value = exchange(unsafe { &mut SCRATCH[thread] }, input[thread]);
    if let Some(out) = out.get_mut(thread::index_1d()) {
        *out = value;
    }
}

/// Each thread shifts a 1 by its element, and gets 0 from 64 on. The fault looks only at the element's low half.
#[kernel]
#[launch_contract(domain = 1, block = (4, 1, 1), requires = (input.len() == out.len()))]
pub fn shift_by_a_wide_amount(input: &[u64], mut out: DisjointSlice<u64>) {
    let index = thread::index_1d();
    let i = index.get();
    if let Some(out) = out.get_mut(index) {
        *out = if input[i] < 64 { 1 << input[i] } else { 0 };
    }
}
