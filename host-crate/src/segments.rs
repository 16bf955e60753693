//! Rows and ragged segments.

use crate::{Backend, Buffer, Cuda, Device, Error, Index, Input, Result, View, ViewMut};
use warpwright_kernels::segments::{self, Cut, Limits};

/// The shape of a matrix whose rows lie one after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rows {
    /// How many rows there are.
    pub count: usize,
    /// The elements in each.
    pub width: usize,
}

impl Rows {
    /// `count` rows of `width` elements.
    pub fn new(count: usize, width: usize) -> Self {
        Self { count, width }
    }

    /// The rows, if they have `len` elements.
    pub(crate) fn cut(self, len: usize) -> Result<Cut> {
        let Self { count: rows, width } = self;
        match rows.checked_mul(width) == Some(len) {
            true => Ok(Cut::rows(rows, width)),
            false => Err(Error::RowsMismatch { len, rows, width }),
        }
    }
}

/// Parts of an array that are worked on apart: [`Rows`], or ragged segments.
pub struct Segments<'a, B: Backend = Cuda>(Layout<'a, B>);

enum Layout<'a, B: Backend> {
    Whole,
    Rows(Rows),
    Offsets { words: View<'a, u32, B>, words_each: usize, greatest: u64 },
}

impl<'a, B: Backend> Segments<'a, B> {
    /// Segment `i` lies from `offsets[i]` up to `offsets[i + 1]`. Segments may be empty, and need not
    /// start at zero or reach the end, as in Arrow.
    ///
    /// Offsets that fall, or lie beyond the elements that count, are an [`Error::BadData`].
    pub fn new<I: Index>(offsets: &'a (impl Input<I, B> + ?Sized)) -> Self {
        let (words, words_each) = (offsets.view().cast(), size_of::<I>() / 4);
        Self(Layout::Offsets { words, words_each, greatest: I::MAX_INDEX })
    }

    /// One segment that has everything.
    pub(crate) fn whole() -> Self {
        Self(Layout::Whole)
    }

    pub(crate) fn is_ragged(&self) -> bool {
        matches!(self.0, Layout::Offsets { .. })
    }

    /// The segments of `len` elements, and the words of their offsets.
    pub(crate) fn cut(self, len: usize) -> Result<(Cut, View<'a, u32, B>)> {
        match self.0 {
            Layout::Whole => Ok((Cut::rows(1, len), View::none())),
            Layout::Rows(rows) => Ok((rows.cut(len)?, View::none())),
            Layout::Offsets { words, words_each, greatest } => {
                let segments = (words.len() / words_each).checked_sub(1).ok_or(Error::NoOffsets)?;
                let len = len.min(greatest as usize);
                Ok((Cut { segments, width: len, len, offset_words: words_each }, words))
            }
        }
    }
}

impl<B: Backend> From<Rows> for Segments<'_, B> {
    fn from(rows: Rows) -> Self {
        Self(Layout::Rows(rows))
    }
}

impl<B: Backend> Clone for Segments<'_, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B: Backend> Copy for Segments<'_, B> {}

impl<B: Backend> Clone for Layout<'_, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B: Backend> Copy for Layout<'_, B> {}

impl<B: Backend> Device<B> {
    /// Checks ragged segments of an array of `len`, and lists them by method. Rows need no lists.
    pub(crate) fn list_segments(
        &self,
        (cut, offsets): (Cut, View<u32, B>),
        (len, count): (usize, View<u64, B>),
        (limits, tile_len): (Limits, usize),
        status: &mut ViewMut<u32, B>,
    ) -> Result<Option<Buffer<u64, B>>> {
        if !cut.is_ragged() {
            return Ok(None);
        }
        let (config, words) = limits.config(cut, tile_len);
        let mut lists = self.scratch(words)?;
        self.fill_into(0, &mut lists.slice_mut(..Limits::HEADER)?)?;
        segments::list_segments(
            self, config, cut, limits, &offsets, len, &count, status, tile_len, &mut lists,
        )?;
        Ok(Some(lists))
    }
}
