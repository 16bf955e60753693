//! Lesson 12: managed memory, with and without prefetch.

use cuda_device::{kernel, launch_contract, thread};

/// Adds one to each of the `len` elements at `data`.
///
/// # Safety
/// The elements are valid, and nothing else uses them until the kernel has run.
#[kernel]
#[launch_contract(domain = 1, block = (256, 1, 1))]
pub unsafe fn increment(data: *mut u32, len: usize) {
    let i = thread::index_1d().get();
    if i < len {
        // SAFETY: the element is one of the caller's, and no other thread has this index.
        unsafe { *data.add(i) += 1 };
    }
}
