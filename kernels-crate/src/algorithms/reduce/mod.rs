//! Reductions, which read the input once.
//!
//! The elements of a segment are the leaves of a balanced binary tree: each is combined with its neighbour, each
//! pair with the next pair, and so on. Any aligned run of a power of two is a subtree. So the work can be cut up to
//! suit the shape, and the bits of a float sum stay the same.
//!
//! There are three ways to cut it. In [`flat`] the whole grid works on one segment, in [`segmented`] each warp takes
//! its own, and in [`strided`] each thread goes down a column. All work for any [`Aggregate`], on the items of any [`Loader`](crate::array::Loader).

pub mod flat;
pub mod segmented;
pub mod strided;

use crate::array::{Fault, Status};
use crate::collective::Prefix;
use crate::operator::{Aggregate, Items, monoid};
use bytemuck::Pod;
use cuda_device::ext::SliceMut;

/// Where a reduction writes a result for each segment.
#[repr(C)]
pub struct Results<U> {
    /// One element for each segment.
    pub out: SliceMut<U>,
    /// Whether the results are 64-bit indices, of which `out` holds only the low halves.
    pub is_narrow: bool,
    /// Whether a segment with no elements is a [`Fault::Empty`].
    pub needs_elements: bool,
}

impl<U: Pod> Results<U> {
    /// Reports a segment of `len` elements, if it should have had some.
    #[inline(always)]
    fn check_len(&self, len: usize, status: Status) {
        if len == 0 && self.needs_elements {
            status.report(Fault::Empty);
        }
    }

    /// Writes the result of `segment`.
    ///
    /// # Safety
    /// There is such a segment, and no other thread writes its result.
    #[inline(always)]
    unsafe fn write(&self, segment: usize, result: U) {
        let out = self.out.region();
        if size_of::<U>() == 8 && self.is_narrow {
            // SAFETY: the output has a `u32` for each segment, and this one is the calling thread's.
            unsafe { out.cast().write(segment, bytemuck::cast::<U, u64>(result) as u32) }
        } else {
            // SAFETY: the output has a `U` for each segment, and this one is the calling thread's.
            unsafe { out.write(segment, result) }
        }
    }
}

/// What to load past the end of a segment. If the aggregate has no padding any value does, since it is never lifted.
#[inline(always)]
pub(crate) fn padding<A: Aggregate<T>, T: Pod>(aggregate: A) -> T {
    aggregate.padding().unwrap_or(T::zeroed())
}

/// The total of a thread's `items`. Those at an offset of `present` or more are [`padding`].
#[inline(always)]
pub(crate) fn total_of_items<A: Aggregate<T>, T>(
    aggregate: A,
    items: Items<impl Fn(usize, usize) -> T>,
    present: u32,
) -> A::Total {
    if aggregate.padding().is_some() || items.offset(items.rows - 1, items.slots - 1) < present {
        return aggregate.fold(items);
    }
    // This climbs the same tree depth first, so that few large totals are held at a time.
    let mut counter = Prefix::<_, _, 8>::new(monoid(aggregate));
    let mut total = aggregate.identity();
    for i in 0..items.rows * items.slots {
        let (row, slot) = (i / items.slots, i % items.slots);
        let leaf = match items.offset(row, slot) < present {
            true => aggregate.lift((items.get)(row, slot)),
            false => aggregate.identity(),
        };
        total = counter.push(i as u32, leaf);
    }
    total
}
