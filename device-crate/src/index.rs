//! Thread indices: proofs of which thread is running, and so the keys to a
//! [`DisjointSlice`](crate::DisjointSlice).
//!
//! Write each function here without its first argument. The enclosing `#[kernel]` or `#[device]` function
//! supplies it, and so an index cannot be copied, sent, or kept past that function.

use crate::DisjointSlice;
use crate::thread::{
    blockDim_x, blockDim_y, blockDim_z, blockIdx_x, blockIdx_y, gridDim_y, gridDim_z, threadIdx_x,
    threadIdx_y,
};
use core::marker::PhantomData;

/// The index space in which thread `i` of a one-dimensional launch owns element `i`.
pub enum Index1D {}

/// The index space in which the thread at `(row, col)` owns element `row * STRIDE + col`.
pub enum Index2D<const STRIDE: usize> {}

/// [`Index2D`], with a width that the host gives: its launcher takes `(&mut buffer, width)`.
#[repr(transparent)]
pub struct Runtime2DIndex(#[allow(dead_code)] u32);

/// The index space in which lane 0 of each warp owns one element.
pub enum WarpIndex {}

/// An index space whose indices are one number.
pub trait FlatSpace: sealed::Sealed {}

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::Index1D {}
    impl Sealed for super::WarpIndex {}
    impl<const STRIDE: usize> Sealed for super::Index2D<STRIDE> {}
}

impl<S: sealed::Sealed> FlatSpace for S {}

/// Proof of which thread is running: the key to its own part of a
/// [`DisjointSlice`](crate::DisjointSlice).
///
/// Only the functions of this module make one. So no thread ever holds another's.
pub struct ThreadIndex<'k, S = Index1D> {
    linear: usize,
    scope: PhantomData<*mut (&'k Scope, S)>,
}

impl<S> ThreadIndex<'_, S> {
    #[inline(always)]
    fn new(linear: usize) -> Self {
        Self { linear, scope: PhantomData }
    }

    /// False when the launch extends along y or z, where x alone does not identify a thread.
    #[inline(always)]
    pub fn is_valid(&self) -> bool {
        self.linear != usize::MAX
    }
}

impl<S: FlatSpace> ThreadIndex<'_, S> {
    /// The index as a number, or `usize::MAX` if it is not [valid](Self::is_valid).
    #[inline(always)]
    pub fn get(&self) -> usize {
        self.linear
    }

    /// Whether a slice of `len` elements has one for this thread.
    #[inline(always)]
    pub fn in_bounds(&self, len: usize) -> bool {
        self.linear < len
    }
}

impl ThreadIndex<'_, Runtime2DIndex> {
    /// The thread's y in the whole launch.
    #[inline(always)]
    pub fn row(&self) -> usize {
        self.linear >> 32
    }

    /// The thread's x in the whole launch.
    #[inline(always)]
    pub fn col(&self) -> usize {
        self.linear as u32 as usize
    }
}

/// This thread's place in a one-dimensional launch: `blockIdx.x * blockDim.x + threadIdx.x`.
#[inline(always)]
pub fn index_1d(inside_kernel_or_device_fn: &Scope) -> ThreadIndex<'_> {
    let is_1d = inside_kernel_or_device_fn.known_1d
        || (blockDim_y() | blockDim_z() | gridDim_y() | gridDim_z()) == 1;
    let linear = blockIdx_x() as usize * blockDim_x() as usize + threadIdx_x() as usize;
    ThreadIndex { linear: if is_1d { linear } else { usize::MAX }, scope: PhantomData }
}

/// This thread's y in the whole launch.
#[inline(always)]
pub fn index_2d_row() -> usize {
    blockIdx_y() as usize * blockDim_y() as usize + threadIdx_y() as usize
}

/// This thread's x in the whole launch.
#[inline(always)]
pub fn index_2d_col() -> usize {
    blockIdx_x() as usize * blockDim_x() as usize + threadIdx_x() as usize
}

/// The row and the column, unless the column is past `width` or the launch extends along z.
#[inline(always)]
fn within(width: usize) -> Option<(usize, usize)> {
    (index_2d_col() < width && blockDim_z() | gridDim_z() == 1)
        .then(|| (index_2d_row(), index_2d_col()))
}

/// This thread's place in rows of `STRIDE`, or `None` beyond the end of a row.
#[inline(always)]
pub fn index_2d<const STRIDE: usize>(
    _inside_kernel_or_device_fn: &Scope,
) -> Option<ThreadIndex<'_, Index2D<STRIDE>>> {
    let (row, col) = within(STRIDE)?;
    Some(ThreadIndex::new(row.checked_mul(STRIDE)?.checked_add(col)?))
}

/// This thread's place in the rows of `slice`, or `None` beyond the end of a row.
#[inline(always)]
pub fn index_2d_runtime<'k, T>(
    _inside_kernel_or_device_fn: &'k Scope,
    slice: &DisjointSlice<T, Runtime2DIndex>,
) -> Option<ThreadIndex<'k, Runtime2DIndex>> {
    within(slice.row_width() as usize).map(|(row, col)| ThreadIndex::new(row << 32 | col))
}

impl<T> DisjointSlice<'_, T, Index1D> {
    /// This thread's element and its index, or `None` for a thread past the end.
    #[inline(always)]
    #[track_caller]
    pub fn get_mut_indexed<'k>(
        &mut self,
        inside_kernel_or_device_fn: &'k Scope,
    ) -> Option<(&mut T, ThreadIndex<'k>)> {
        let index = || index_1d(inside_kernel_or_device_fn);
        Some((self.get_mut(index())?, index()))
    }
}

impl<T, const STRIDE: usize> DisjointSlice<'_, T, Index2D<STRIDE>> {
    /// This thread's element and its index, or `None` for a thread outside the matrix.
    #[inline(always)]
    #[track_caller]
    pub fn get_mut_indexed<'k>(
        &mut self,
        inside_kernel_or_device_fn: &'k Scope,
    ) -> Option<(&mut T, ThreadIndex<'k, Index2D<STRIDE>>)> {
        let index = || index_2d(inside_kernel_or_device_fn);
        Some((self.get_mut(index()?)?, index()?))
    }
}

/// The number of this thread's warp in a one-dimensional launch, in its lane 0 alone.
#[inline(always)]
pub fn warp_index(inside_kernel_or_device_fn: &Scope) -> Option<ThreadIndex<'_, WarpIndex>> {
    let warp =
        blockIdx_x() as usize * blockDim_x().div_ceil(32) as usize + threadIdx_x() as usize / 32;
    let is_owner =
        index_1d(inside_kernel_or_device_fn).is_valid() && threadIdx_x().is_multiple_of(32);
    is_owner.then(|| ThreadIndex::new(warp))
}

/// Proof that the launch has `DOMAIN` dimensions, and that its coordinates fit in 32 bits.
///
/// `#[kernel(launch_context = name)]` binds one. Unless the contract has `coordinates = u32`, its `DOMAIN` is 0, and no
/// function takes it.
#[derive(Clone, Copy)]
pub struct LaunchContext<'k, const DOMAIN: usize>(PhantomData<*mut &'k Scope>);

impl<'k, const DOMAIN: usize> LaunchContext<'k, DOMAIN> {
    /// # Safety
    /// The launch was checked against such a contract.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn new(_: &'k Scope) -> Self {
        Self(PhantomData)
    }
}

/// A [`ThreadIndex`] of 32 bits, whose arithmetic takes fewer registers.
pub struct ThreadIndex32<'k>(u32, LaunchContext<'k, 1>);

impl ThreadIndex32<'_> {
    /// The index as a number.
    #[inline(always)]
    pub fn get(&self) -> u32 {
        self.0
    }
}

/// A thread's row and column, of 32 bits each.
pub struct ThreadCoord2D32<'k>([u32; 2], LaunchContext<'k, 2>);

impl ThreadCoord2D32<'_> {
    /// The thread's y in the whole launch.
    #[inline(always)]
    pub fn row(&self) -> u32 {
        self.0[0]
    }

    /// The thread's x in the whole launch.
    #[inline(always)]
    pub fn col(&self) -> u32 {
        self.0[1]
    }
}

/// This thread's place in a one-dimensional launch. Write its argument.
#[inline(always)]
pub fn index_1d_u32(context: LaunchContext<'_, 1>) -> ThreadIndex32<'_> {
    ThreadIndex32(index_2d_col() as u32, context)
}

/// This thread's place in a two-dimensional launch. Write its argument.
#[inline(always)]
pub fn coord_2d_u32(context: LaunchContext<'_, 2>) -> ThreadCoord2D32<'_> {
    ThreadCoord2D32([index_2d_row() as u32, index_2d_col() as u32], context)
}

/// A local of each `#[kernel]` and `#[device]` function, which its thread indices borrow.
#[doc(hidden)]
pub struct Scope {
    known_1d: bool,
    not_send: PhantomData<*mut ()>,
}

impl Scope {
    /// # Safety
    /// The value must stay on the calling thread's stack, and `known_1d` may be true only if the
    /// launch is one-dimensional.
    #[inline(always)]
    pub unsafe fn new(known_1d: bool) -> Self {
        Self { known_1d, not_send: PhantomData }
    }
}
