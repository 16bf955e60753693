//! How an array is cut into rows, or into ragged segments.

mod lists;

pub use lists::{Limits, list_segments};
pub(crate) use lists::{Tile, Work};

use crate::fault::{self, Status};
use bytemuck::{Pod, Zeroable};
use core::ops::Range;

/// What the host knows about the segments of an array.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Cut {
    /// How many segments there are.
    pub segments: usize,
    /// The length of each row. If there are offsets, the most that any segment can have.
    pub width: usize,
    /// How far the segments can reach: the array's length, or less where offsets are signed, so that
    /// the bits of a negative one never pass for a large one.
    pub len: usize,
    /// The `u32` words in an offset, low half first: 1 or 2, or 0 for rows.
    pub offset_words: usize,
}

impl Cut {
    /// `rows` rows of `width` elements.
    pub fn rows(rows: usize, width: usize) -> Self {
        Self { segments: rows, width, len: rows * width, offset_words: 0 }
    }

    /// Whether there are offsets.
    #[inline(always)]
    pub fn is_ragged(self) -> bool {
        self.offset_words != 0
    }
}

/// A [`Cut`], together with its offsets and its count on the device.
#[derive(Clone, Copy)]
pub struct Segments<'a> {
    /// Its `len` is cut short by the count. So are the rows that reach beyond that.
    pub cut: Cut,
    offsets: &'a [u32],
}

impl<'a> Segments<'a> {
    /// The segments of the [counted](fault::counted) elements of an array of `capacity`.
    #[inline(always)]
    pub fn new(
        cut: Cut,
        offsets: &'a [u32],
        capacity: usize,
        count: &[u64],
        status: &Status,
    ) -> Self {
        let len = cut.len.min(fault::counted(capacity, count, status));
        Self { cut: Cut { len, ..cut }, offsets }
    }

    /// The positions of a row.
    #[inline(always)]
    pub fn row(&self, row: usize) -> Range<usize> {
        let Cut { width, len, .. } = self.cut;
        (row * width).min(len)..(row * width + width).min(len)
    }

    /// The positions of a segment, or `None` if its offsets fall or overrun.
    #[inline(always)]
    pub fn get(&self, segment: usize) -> Option<Range<usize>> {
        if !self.cut.is_ragged() {
            return Some(self.row(segment));
        }
        let (start, end) = (self.offset(segment), self.offset(segment + 1));
        (start <= end && end <= self.cut.len).then_some(start..end)
    }

    /// [`get`](Self::get), with nothing in a bad segment.
    #[inline(always)]
    pub fn range(&self, segment: usize) -> Range<usize> {
        self.get(segment).unwrap_or(0..0)
    }

    /// The last segment that starts at `position` or before. With bad offsets, it is any.
    #[inline(always)]
    pub fn holding(&self, position: usize) -> usize {
        if !self.cut.is_ragged() {
            return position / self.cut.width.max(1);
        }
        let (mut segment, mut candidates) = (0, self.cut.segments);
        while candidates > 1 {
            let half = candidates / 2;
            segment += if self.offset(segment + half) <= position { half } else { 0 };
            candidates -= half;
        }
        segment
    }

    /// One of the offsets as it is, or `usize::MAX` past the last.
    #[inline(always)]
    fn offset(&self, i: usize) -> usize {
        let word = |i| self.offsets.get(i).copied().unwrap_or(u32::MAX) as usize;
        if self.cut.offset_words == 1 { word(i) } else { word(2 * i) | word(2 * i + 1) << 32 }
    }
}
