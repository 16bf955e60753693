//! Scans: each output is the total of the inputs up to its own position in its segment.
//!
//! A scan reads the input once and writes the output once. A flat array, and any long segment, is
//! scanned by the blocks of [`tiles`]. A short segment takes a warp or some of its lanes, in [`short`],
//! unless the rows are so few that blocks are done sooner. Lines whose elements are not adjacent are read twice, by [`strided`].
//!
//! Every step of each climbs some levels of [one binary tree](Prefix). So a segment has the same bits flat, as a
//! row or between offsets, wherever it lies and whichever kernel takes it.

pub mod short;
pub mod strided;
pub mod tiles;

use super::schedule::Limits;
use super::tiling::Tiling;
use crate::array::{Layout, Offsets, Shape};
use crate::collective::{Combine, Monoid, Prefix, staged};
use crate::operator::Aggregate;
use crate::tuning::scan::{LEAST_TURNS, MOST_SHORT_TILES, MOST_SMALL_ITEMS};
use bytemuck::Pod;
use cuda_device::ext::{Slice, SliceMut};

/// What the kernels of a scan of adjacent elements take.
#[repr(C)]
pub struct Arguments<T, U> {
    /// The elements. They may be those of `out`, if the two types have one size.
    pub input: Slice<T>,
    /// An output for each element.
    pub out: SliceMut<U>,
    /// The segments of both.
    pub layout: Layout,
    /// For ragged segments, their [lists](super::schedule::list_segments) by these [`limits`].
    pub lists: Slice<u64>,
    /// Whether an output leaves out the input at its own position.
    pub is_exclusive: bool,
    /// Whether the elements are those of `out`.
    pub is_in_place: bool,
}

impl<T, U> Arguments<T, U> {
    /// The same arguments, whose layout [is flat](Shape::is_flat), with constants wherever that allows them.
    #[inline(always)]
    pub fn known_flat(self) -> Self {
        let shape = Shape::rows(1, self.layout.capacity);
        Self { layout: Layout { shape, row_stride: shape.along, ..self.layout }, ..self }
    }

    /// The same arguments, whose layout has rows, with a constant that says so.
    #[inline(always)]
    fn known_rows(self) -> Self {
        let shape = Shape { offsets: Offsets::None, ..self.layout.shape };
        Self { layout: Layout { shape, ..self.layout }, ..self }
    }
}

/// The tiles of a scan by `A` of elements of type `T`.
#[inline(always)]
pub const fn tiling<A: Aggregate<T>, T>() -> Tiling {
    Tiling::new::<A::Total>(staged::items(staged::with_successor::<T, A::Output>()), size_of::<T>())
}

/// Tiles that are done sooner than those, and that spread a small array over more multiprocessors.
#[inline(always)]
pub const fn small_tiling<A: Aggregate<T>, T>() -> Tiling {
    let items = match tiling::<A, T>().items {
        items @ ..8 => items,
        items @ 8..=MOST_SMALL_ITEMS => items / 2,
        _ => MOST_SMALL_ITEMS,
    };
    Tiling::new::<A::Total>(items, size_of::<T>())
}

/// Which segments of `shape` are short, if a lane of [`short`] takes a `run` of this length.
///
/// A warp's turns come one after another, and a block's tile is mostly padding for a segment of a few turns. So a small
/// array, whose time is that of its slowest warp, gives shorter segments to blocks than a large one does.
#[inline(always)]
pub fn limits(tiling: Tiling, shape: Shape, run: usize) -> Limits {
    let short = (shape.len / MOST_SHORT_TILES).max(LEAST_TURNS * 32 * run);
    Limits::without_medium(short.min(tiling.tile_len()))
}

/// A scan of one thread's run, which has at most 128 items.
struct ThreadScan<Total, F> {
    /// The total of the items so far.
    total: Total,
    prefix: Prefix<Total, F, 7>,
    combine: F,
    is_exclusive: bool,
}

impl<Total: Pod, F: Combine<Total>> ThreadScan<Total, F> {
    /// An exclusive scan starts from `empty`. For a sum of floats that is +0, so none of its outputs is -0.
    #[inline(always)]
    fn new(monoid: Monoid<Total, F>, empty: Total, is_exclusive: bool) -> Self {
        let total = if is_exclusive { empty } else { monoid.identity };
        Self { total, prefix: Prefix::new(monoid), combine: monoid.combine, is_exclusive }
    }

    /// Takes in the total of the next item, and returns that item's output within the run.
    #[inline(always)]
    fn push(&mut self, item: usize, leaf: Total) -> Total {
        let earlier = self.total;
        let leaf = if item == 0 { (self.combine)(earlier, leaf) } else { leaf };
        self.total = self.prefix.push(item as u32, leaf);
        if self.is_exclusive { earlier } else { self.total }
    }
}
