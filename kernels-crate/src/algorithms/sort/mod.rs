//! Stable sorts, of whole arrays, of rows and of ragged segments.
//!
//! | A segment of | Is sorted by | With |
//! |---|---|---|
//! | Up to [`short::MAX_LEN`] keys | Some lanes of a warp | A sorting network: [`short`] |
//! | Up to [`medium::MAX_LEN`] keys | A block | A radix sort in shared memory: [`medium`] |
//! | More keys | The whole grid | A radix sort through global memory: [`digits`], then [`long`] |
//!
//! The host knows which method rows need. Ragged segments are first [listed](super::schedule) by method.
//!
//! Keys are the [`Bits`](crate::element::Element::Bits) of their type, and a [`Collation`] gives their order. Values
//! are bytes, with a size that is an argument. So a few instances serve all types.

pub mod counting;
pub mod digits;
pub mod long;
pub mod medium;
mod payload;
pub mod short;

pub use payload::{Keys, Pairs, Payload, ValueSize};

use super::schedule::{Limits, Schedule};
use crate::array::{Count, Layout, Status};
use crate::element::Collation;
use crate::tuning::sort::SMALL_BLOCK_LEN;
use bytemuck::Pod;
use cuda_device::ext::{Region, Slice, SliceMut};

/// Which method each ragged segment gets. Two sizes of block share the medium ones.
pub const LIMITS: Limits =
    Limits { short: short::MAX_LEN, medium: [SMALL_BLOCK_LEN, medium::MAX_LEN] };

/// The keys of a sort, and how they are to be ordered.
///
/// It is *valid* if there are as many keys as the layout's capacity, and the lists are those that
/// [`list_segments`](super::schedule::list_segments) wrote for the layout and for [`LIMITS`].
#[repr(C)]
pub struct SortInput<K> {
    /// The keys. In place they are also the output, so kernels read them through a region.
    pub keys: Slice<K>,
    /// The order of the keys.
    pub collation: Collation,
    /// The segments, each of which is sorted by itself.
    pub layout: Layout,
    /// The lists of ragged segments. Rows need none.
    pub lists: Slice<u64>,
}

impl<K> SortInput<K> {
    #[inline(always)]
    fn schedule(&self) -> Schedule {
        Schedule::new(self.layout, LIMITS, self.lists)
    }

    /// The schedule, for a kernel that follows one which has reported any fault. It has no code to report one.
    #[inline(always)]
    fn checked_schedule(&self) -> Schedule {
        let count = Count { status: Status(None), ..self.layout.count };
        Schedule::new(Layout { count, ..self.layout }, LIMITS, self.lists)
    }
}

/// All that a sort reads and writes.
///
/// It is *valid* if its input is, and each of its buffers that is in use has an element for each key.
#[repr(C)]
pub struct Sort<K> {
    /// The keys and their order.
    pub input: SortInput<K>,
    /// Where the sorted keys go, if they are wanted.
    pub out_keys: Option<SliceMut<K>>,
    /// The bytes of the values, or `None` if each key's value is its position in its segment.
    pub values: Option<Slice<u8>>,
    /// Where the bytes of the sorted values go.
    pub out_values: SliceMut<u8>,
    /// The size of a value, which also tells whether there are any. A position has 4 or 8 bytes.
    pub value_size: ValueSize,
    /// Whether the outputs are the inputs.
    pub is_in_place: bool,
}

impl<K: Pod> Sort<K> {
    #[inline(always)]
    fn writes_keys(&self) -> bool {
        self.out_keys.is_some()
    }

    #[inline(always)]
    fn values_are_positions(&self) -> bool {
        self.values.is_none()
    }

    /// The route of the keys. Its end may be written only if the sort [writes keys](Self::writes_keys).
    #[inline(always)]
    fn key_route(&self) -> Route<K> {
        let from = self.input.keys.region();
        Route { from, to: self.out_keys.as_ref().map_or(from, SliceMut::region) }
    }

    /// The route of the values. Its start means nothing if they [are positions](Self::values_are_positions).
    #[inline(always)]
    fn value_route(&self) -> Route<u8> {
        let to = self.out_values.region();
        Route { from: self.values.as_ref().map_or(to, Slice::region), to }
    }
}

/// Where keys or values are read, and where they are written. In place, the two are the same.
#[derive(Clone, Copy)]
struct Route<T> {
    from: Region<T>,
    to: Region<T>,
}

impl<T: Pod> Route<T> {
    #[inline(always)]
    fn cast<V: Pod>(self) -> Route<V> {
        Route { from: self.from.cast(), to: self.to.cast() }
    }

    /// The route of a segment that starts at `from` in the input, and at `to` in the output.
    #[inline(always)]
    fn skip(self, from: usize, to: usize) -> Self {
        Self { from: self.from.skip(from), to: self.to.skip(to) }
    }
}
