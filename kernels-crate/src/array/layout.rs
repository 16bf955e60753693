//! How an array divides into segments that are worked on apart.
//!
//! Any axis of any array is the middle one of three: *outer*, *along* and *inner*. A segment runs along it, and
//! there is one for each outer and inner index. The rows of a matrix have no inner axis, and a flat array is one row.
//! Ragged segments lie between offsets. Every primitive that has a meaning for each segment takes all of these as one
//! [`Layout`].
//!
//! An element's *position* counts through the segments in turn, and fixes the order of additions. Its *source* is
//! where it lies in the input, which may have gaps between its rows. So strides never change the bits of a result. An
//! array that is strided in any other way has kernels of its own, which take its [`Lines`](super::Lines).

use super::{Count, Status};
use core::ops::Range;
use cuda_device::ext::Slice;

/// What the host knows about the segments of an array.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Shape {
    /// The length of the outer axis. With no inner one, that is the number of segments.
    pub outer: usize,
    /// The length of each row. If there are offsets, it is the most that any segment can have.
    pub along: usize,
    /// The length of the inner axis, which is 1 for rows and for ragged segments.
    pub inner: usize,
    /// How far the segments can reach. It is the array's length, or less where offsets are signed, so that
    /// the bits of a negative offset never pass for a large one.
    pub len: usize,
    /// The type of the offsets.
    pub offsets: Offsets,
}

/// The type of the offsets of ragged segments. Signed ones are read as their bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Offsets {
    /// There are none: the segments are rows.
    None,
    /// Each has 32 bits.
    U32,
    /// Each has 64 bits.
    U64,
}

impl Shape {
    /// `outer` rows of `along` elements.
    #[inline(always)]
    pub fn rows(outer: usize, along: usize) -> Self {
        Self { outer, along, inner: 1, len: outer * along, offsets: Offsets::None }
    }

    /// `segments` between `offsets`, among `len` elements.
    pub fn ragged(segments: usize, len: usize, offsets: Offsets) -> Self {
        Self { outer: segments, along: len, inner: 1, len, offsets }
    }

    /// The number of segments.
    pub fn segments(self) -> usize {
        self.outer * self.inner
    }

    /// Whether there are offsets.
    #[inline(always)]
    pub fn is_ragged(self) -> bool {
        self.offsets != Offsets::None
    }

    /// Whether the whole array is one segment.
    #[inline(always)]
    pub fn is_flat(self) -> bool {
        self.outer == 1 && self.inner == 1 && !self.is_ragged()
    }
}

/// A [`Shape`], together with what only the device knows.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Layout {
    /// What the host knows.
    pub shape: Shape,
    /// The step from the start of one row of the input to that of the next. An output has no gaps.
    pub row_stride: usize,
    /// The offsets as 32-bit words. They are aligned for their own type, and rows have none.
    pub offset_words: Slice<u32>,
    /// The number of positions, if all count.
    pub capacity: usize,
    /// How many of those elements count.
    pub count: Count,
}

impl Layout {
    /// Reads the count, and gives the segments of the elements that count.
    #[inline(always)]
    pub fn segments(self) -> Segments {
        let len = self.shape.len.min(self.count.of(self.capacity));
        Segments { shape: Shape { len, ..self.shape }, ..self.whole_segments() }
    }

    /// The segments as if all elements counted, which spares reading the count.
    #[inline(always)]
    pub fn whole_segments(self) -> Segments {
        let gap = self.row_stride.wrapping_sub(self.shape.along);
        Segments { shape: self.shape, gap, offset_words: self.offset_words }
    }

    /// Where to report bad data.
    #[inline(always)]
    pub fn status(self) -> Status {
        self.count.status
    }
}

/// The positions of each segment of an array.
#[derive(Clone, Copy)]
pub struct Segments {
    /// Its `len` is cut short by the count, and so are the rows that reach beyond that.
    pub shape: Shape,
    /// The elements of the input between one row and the next. It wraps below zero if rows overlap.
    gap: usize,
    offset_words: Slice<u32>,
}

impl Segments {
    /// The positions of a row.
    #[inline(always)]
    pub fn row(&self, row: usize) -> Range<usize> {
        let Shape { along, len, .. } = self.shape;
        (row * along).min(len)..(row * along + along).min(len)
    }

    /// Where some `positions` of a `segment` lie in the input.
    #[inline(always)]
    pub fn sources(&self, segment: usize, positions: Range<usize>) -> Range<usize> {
        self.source(segment, positions.start)..self.source(segment, positions.end)
    }

    /// Where one `position` of a `segment` lies in the input.
    #[inline(always)]
    pub fn source(&self, segment: usize, position: usize) -> usize {
        position.wrapping_add(segment.wrapping_mul(self.gap))
    }

    /// Where a row lies in the input.
    #[inline(always)]
    pub fn row_sources(&self, row: usize) -> Range<usize> {
        self.sources(row, self.row(row))
    }

    /// The positions of a segment, or `None` if its offsets fall or lie beyond the array.
    #[inline(always)]
    pub fn get(&self, segment: usize) -> Option<Range<usize>> {
        if !self.shape.is_ragged() {
            return Some(self.row(segment));
        }
        let (positions, is_good) = self.between_offsets(segment);
        is_good.then_some(positions)
    }

    /// The positions of a ragged segment, and whether its offsets are good. If they are not, it has none.
    #[inline(always)]
    pub fn between_offsets(&self, segment: usize) -> (Range<usize>, bool) {
        let (start, end) = (self.start(segment), self.start(segment + 1));
        let is_good = start <= end && end <= self.shape.len;
        (if is_good { start..end } else { 0..0 }, is_good)
    }

    /// The positions of a segment, or none if its offsets are bad.
    #[inline(always)]
    pub fn range(&self, segment: usize) -> Range<usize> {
        // This does not go through `get`. To `ptxas`, the undefined contents of a `None` are live
        // from the start of the kernel, and hold four registers throughout.
        if !self.shape.is_ragged() {
            return self.row(segment);
        }
        let (start, end) = (self.start(segment), self.start(segment + 1));
        if start <= end && end <= self.shape.len { start..end } else { 0..0 }
    }

    /// The last segment that starts at `position` or before, by binary search. With bad offsets, it is any.
    #[inline(always)]
    pub fn holding(&self, position: usize) -> usize {
        if !self.shape.is_ragged() {
            return position / self.shape.along.max(1);
        }
        let (mut segment, mut candidates) = (0, self.shape.outer);
        while candidates > 1 {
            let half = candidates / 2;
            segment += if self.start(segment + half) <= position { half } else { 0 };
            candidates -= half;
        }
        segment
    }

    /// Offset number `i` of ragged segments, unchecked. Past the last, all of its bits are set.
    #[inline(always)]
    pub fn start(&self, i: usize) -> usize {
        match self.shape.offsets {
            Offsets::U32 => self.offset_words.get(i).map_or(usize::MAX, |&offset| offset as usize),
            _ if i >= self.offset_words.len() / 2 => usize::MAX,
            // SAFETY: it is in bounds, and the words are those of aligned 64-bit offsets.
            _ => unsafe { self.offset_words.region().cast::<usize>().read(i) },
        }
    }
}
