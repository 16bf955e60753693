//! Lengths that only the device knows.

use super::{Fault, Status};
use cuda_device::ext::Slice;

/// How many of an array's elements count. An earlier kernel may have written that, so that the host need not
/// wait for it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Count {
    /// One number, or `None` if all elements count.
    pub on_device: Option<Slice<u64>>,
    /// Where to report a number that is too large.
    pub status: Status,
}

impl Count {
    /// The number of elements that count, in an array that has room for `capacity`.
    #[inline(always)]
    pub fn of(self, capacity: usize) -> usize {
        let Some(&count) = self.on_device.as_deref().and_then(<[u64]>::first) else {
            return capacity;
        };
        if count > capacity as u64 {
            self.status.report(Fault::CountTooLarge);
        }
        capacity.min(count as usize)
    }

    /// Those of the `elements` that count.
    #[inline(always)]
    pub fn trim<T>(self, elements: &[T]) -> &[T] {
        &elements[..self.of(elements.len())]
    }
}
