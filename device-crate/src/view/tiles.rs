//! Rectangles of a matrix.

use super::{InBoundsMut32, LocalIndex32};
use crate::DisjointSlice;
use crate::thread::ThreadCoord2D32;
use core::marker::PhantomData;

/// The index space in which the thread at `(row, col)` owns that tile of `R` by `C`, in rows of `STRIDE`.
pub enum RowMajorTiles<const R: usize, const C: usize, const STRIDE: usize> {}

/// [`RowMajorTiles`], with a width that the host gives: its launcher takes `(&mut buffer, width)`.
#[repr(transparent)]
pub struct RuntimeRowMajorTiles<const R: usize, const C: usize>(#[allow(dead_code)] u32);

impl<T, const R: usize, const C: usize, const STRIDE: usize>
    DisjointSlice<'_, T, RowMajorTiles<R, C, STRIDE>>
{
    /// This thread's tile, if all of it is in the matrix.
    #[inline(always)]
    pub fn tile_2d32(
        &mut self,
        coord: ThreadCoord2D32<'_>,
    ) -> Option<StaticTileMut32<'_, T, R, C>> {
        RuntimeTileMut32::of(self, STRIDE, coord)
    }
}

impl<T, const R: usize, const C: usize> DisjointSlice<'_, T, RuntimeRowMajorTiles<R, C>> {
    /// This thread's tile, if all of it is in the matrix.
    #[inline(always)]
    pub fn tile_2d32_rt(
        &mut self,
        coord: ThreadCoord2D32<'_>,
    ) -> Option<RuntimeTileMut32<'_, T, R, C>> {
        RuntimeTileMut32::of(self, self.row_width() as usize, coord)
    }
}

/// A tile whose stride is a constant. The compiler folds it in.
pub type StaticTileMut32<'a, T, const R: usize, const C: usize> = RuntimeTileMut32<'a, T, R, C>;

/// `R` by `C` elements of this thread's own.
pub struct RuntimeTileMut32<'a, T, const R: usize, const C: usize> {
    first: *mut T,
    stride: usize,
    borrow: PhantomData<&'a mut T>,
}

impl<'a, T, const R: usize, const C: usize> RuntimeTileMut32<'a, T, R, C> {
    #[inline(always)]
    fn of<S>(
        slice: &'a mut DisjointSlice<T, S>,
        stride: usize,
        coord: ThreadCoord2D32,
    ) -> Option<Self> {
        const { assert!(R > 0 && C > 0 && R < 1 << 31 && C < 1 << 31 && size_of::<T>() > 0) };
        let (top, left) = (coord.row() as usize * R, coord.col() as usize * C);
        let end = (top + R - 1).checked_mul(stride)?.checked_add(left + C)?;
        let is_inside = left + C <= stride && end <= slice.len();
        is_inside.then(|| Self {
            first: slice.as_mut_ptr().wrapping_add(top * stride + left),
            stride,
            borrow: PhantomData,
        })
    }

    /// One element.
    #[inline(always)]
    pub fn at(&mut self, row: LocalIndex32<R>, col: LocalIndex32<C>) -> InBoundsMut32<'_, T> {
        // SAFETY: the whole tile is in the slice, and this thread's alone.
        InBoundsMut32(unsafe {
            &mut *self.first.add(row.get() as usize * self.stride + col.get() as usize)
        })
    }

    /// The element at `ROW` and `COL`, which the compiler checks.
    #[inline(always)]
    pub fn at_const<const ROW: u32, const COL: u32>(&mut self) -> InBoundsMut32<'_, T> {
        self.at(LocalIndex32::constant::<ROW>(), LocalIndex32::constant::<COL>())
    }

    /// `R`.
    #[inline(always)]
    pub fn rows(&self) -> u32 {
        R as u32
    }

    /// `C`.
    #[inline(always)]
    pub fn cols(&self) -> u32 {
        C as u32
    }

    /// The elements in a row of the whole matrix.
    #[inline(always)]
    pub fn stride(&self) -> u32 {
        self.stride as u32
    }
}
