//! Safe 16-byte writes to an output of any length and alignment.

use super::Vector;
use super::machine::{Access, observe};
use crate::DisjointSlice;
use crate::thread::{self, Index2D, ThreadIndex};
use bytemuck::Pod;
use core::marker::PhantomData;

/// The index space in which each thread owns the part of the slice that lies in one aligned 16-byte
/// [`Vector`]. The first and last threads may own less than a whole one.
///
/// The language lets nobody add a space. In rows of no width it gives no thread any element, so we can hand them all out.
///
/// ```
/// # use cuda_device::ext::prelude::*;
/// # use cuda_device::ext::{Executor, LaunchConfig, Vectors};
/// # use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};
/// #[kernel]
/// #[launch_bounds(256)]
/// #[launch_contract(domain = 1, requires = (x.len() == out.len()))]
/// fn halve(x: &[f32], mut out: DisjointSlice<f32, Vectors>) {
///     if let Some(out) = out.thread_vector(thread::index_1d()) {
///         let x = out.load(x);
///         out.store(|lane| 0.5 * x.get(lane));
///     }
/// }
///
/// let (x, mut out) = (vec![3.0; 1001], vec![0.0; 1001]);
/// let config = LaunchConfig::covering(Vectors::threads::<f32>(out.len()), 256);
/// halve(&Executor::new(), config, &x, &mut out)?;
/// assert_eq!(out, [1.5; 1001]);
/// # Ok::<(), cuda_device::ext::LaunchError>(())
/// ```
pub type Vectors = Index2D<0>;

/// The ways to use a `DisjointSlice<T, Vectors>`.
pub trait VectorsExt<T> {
    /// This thread's part, or `None` for a thread past the end.
    fn thread_vector(&mut self, index: ThreadIndex<'_>) -> Option<ThreadVector<'_, T>>;

    /// Calls `step` with this thread's part, and then with every part that lies a whole grid of threads further on.
    /// So a launch of any size covers the slice.
    fn for_each_vector(&mut self, index: ThreadIndex<'_>, step: impl FnMut(ThreadVector<'_, T>));
}

impl<T: Pod> VectorsExt<T> for DisjointSlice<'_, T, Vectors> {
    #[inline(always)]
    fn thread_vector(&mut self, index: ThreadIndex<'_>) -> Option<ThreadVector<'_, T>> {
        index.in_bounds(vectors(self)).then(|| part(self, index.get()))
    }

    #[inline(always)]
    fn for_each_vector(
        &mut self,
        index: ThreadIndex<'_>,
        mut step: impl FnMut(ThreadVector<'_, T>),
    ) {
        let mut number = index.get();
        while number < vectors(self) {
            step(part(self, number));
            number += thread::gridDim_x() as usize * thread::blockDim_x() as usize;
        }
    }
}

/// How many aligned vectors the slice touches.
#[inline(always)]
fn vectors<T: Pod>(slice: &mut DisjointSlice<T, Vectors>) -> usize {
    (lanes_before(slice) + slice.len()).div_ceil(Vector::<T>::LANES)
}

/// The slice's part in one of those vectors, which must be this thread's.
#[inline(always)]
fn part<'a, T: Pod>(
    slice: &'a mut DisjointSlice<T, Vectors>,
    number: usize,
) -> ThreadVector<'a, T> {
    let start = (number * Vector::<T>::LANES).wrapping_sub(lanes_before(slice));
    ThreadVector { elements: slice.as_mut_ptr(), len: slice.len(), start, borrow: PhantomData }
}

#[inline(always)]
fn lanes_before<T>(slice: &mut DisjointSlice<T, Vectors>) -> usize {
    const { assert!(align_of::<T>() == size_of::<T>(), "no element may straddle two vectors") };
    slice.as_mut_ptr().addr() % 16 / size_of::<T>()
}

/// One thread's part of a `DisjointSlice<T, Vectors>`.
pub struct ThreadVector<'a, T> {
    elements: *mut T,
    len: usize,
    /// The position of lane 0. It wraps below zero where the slice starts inside this vector.
    start: usize,
    borrow: PhantomData<&'a mut [T]>,
}

impl<T: Pod> ThreadVector<'_, T> {
    /// Where `lane` lies in the slice.
    #[inline(always)]
    pub fn position(&self, lane: usize) -> usize {
        self.start.wrapping_add(lane)
    }

    /// Loads the elements of `input` at the positions that this thread writes, with the widest
    /// accesses that its alignment allows. Positions past its end give zero.
    #[inline(always)]
    #[track_caller]
    pub fn load<U: Pod>(&self, input: &[U]) -> Lanes<U> {
        let lanes_per_load = Vector::<T>::LANES.min(Vector::<U>::LANES);
        let mut vectors = [Vector::ZERO; 8];
        for (i, vector) in vectors[..Vector::<T>::LANES / lanes_per_load].iter_mut().enumerate() {
            let start = self.position(i * lanes_per_load);
            *vector = Vector::load_front(input, start, lanes_per_load, U::zeroed());
        }
        Lanes(vectors)
    }

    /// Writes `element(lane)` to each lane that lies in the slice.
    #[inline(always)]
    #[track_caller]
    pub fn store(self, mut element: impl FnMut(usize) -> T) {
        let lanes = Vector::<T>::LANES;
        if self.start < self.len && self.len - self.start >= lanes {
            let vector = Vector::from_fn(element);
            observe(self.elements.wrapping_add(self.start).cast::<Vector<T>>(), Access::Write);
            // SAFETY: the whole vector is in the slice, aligned, and this thread's alone.
            unsafe { self.elements.add(self.start).cast::<Vector<T>>().write(vector) };
            return;
        }
        for lane in 0..lanes {
            if self.position(lane) < self.len {
                let value = element(lane);
                // SAFETY: the lane is in the slice, and this thread's alone.
                unsafe { self.elements.add(self.position(lane)).write(value) };
            }
        }
    }
}

/// An input's elements, one for each lane of a [`ThreadVector`].
pub struct Lanes<U>([Vector<U>; 8]);

impl<U: Pod> Lanes<U> {
    /// The element for `lane`.
    #[inline(always)]
    pub fn get(&self, lane: usize) -> U {
        self.0[lane / Vector::<U>::LANES].get(lane % Vector::<U>::LANES)
    }
}
