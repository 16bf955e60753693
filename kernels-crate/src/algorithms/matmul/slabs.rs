//! The copies of a factor's slabs to shared memory, for the kernel of [`tiles`](super::tiles).

use super::Steps;
use super::tiles::THREADS;
use crate::element::Real;
use crate::tuning::matmul::SLAB_DEPTH;
use cuda_device::ext::{self, Region, Vector};
use cuda_device::thread;

/// The lines of a factor that one tile needs. A slab holds them side by side for each inner index, so that a thread reads
/// several as one vector. Both fields are constants, once the kernel's types are known.
#[derive(Clone, Copy)]
pub struct Strip {
    /// How many lines there are.
    pub lines: usize,
    /// Whether a line's elements are adjacent in the input, so that the copy has to transpose them.
    pub is_turned: bool,
}

impl Strip {
    /// The vectors from one inner index of a slab to the next. The extra one spreads a transposing copy over the banks.
    #[inline(always)]
    pub fn pitch(self, lanes: usize) -> usize {
        self.lines / lanes + usize::from(self.is_turned)
    }

    /// The factor as it lies in memory, if it has this many `lines` of `inner` elements.
    #[inline(always)]
    pub fn matrix<T: Real>(
        self,
        elements: Region<T>,
        steps: Steps,
        lines: usize,
        inner: usize,
    ) -> Matrix<T> {
        let (rows, width, pitch) =
            if self.is_turned { (lines, inner, steps.line) } else { (inner, lines, steps.inner) };
        let is_aligned = elements.is_aligned() && pitch.is_multiple_of(Vector::<T>::LANES);
        Matrix { elements, rows, width, pitch, is_aligned }
    }

    /// Starts to copy one `slab` of the strip whose first line is `line`.
    ///
    /// # Safety
    /// As for [`Matrix::copy_elements`].
    #[inline(always)]
    pub unsafe fn copy<T: Real>(
        self,
        from: &Matrix<T>,
        line: usize,
        slab: usize,
        to: Region<Vector<T>>,
    ) {
        let lanes = Vector::<T>::LANES;
        let depth = SLAB_DEPTH * lanes;
        if self.is_turned {
            let part =
                Submatrix { top: line, left: slab * depth, rows: self.lines, columns: depth };
            let strides = Strides { row: 1, column: self.pitch(lanes) * lanes };
            // SAFETY: the caller gives the same promises.
            unsafe { from.copy_elements(part, to.cast(), strides) };
        } else {
            let part =
                Submatrix { top: slab * depth, left: line, rows: depth, columns: self.lines };
            // SAFETY: the caller gives the same promises.
            unsafe { from.copy_vectors(part, to) };
        }
    }
}

/// One of the inputs, as it lies in memory.
pub struct Matrix<T> {
    elements: Region<T>,
    rows: usize,
    width: usize,
    /// The elements from one row to the next.
    pitch: usize,
    /// Whether each row starts on a vector.
    is_aligned: bool,
}

/// A rectangle of an input, which may reach beyond its edges.
#[derive(Clone, Copy)]
struct Submatrix {
    top: usize,
    left: usize,
    rows: usize,
    columns: usize,
}

/// How many elements apart two rows of a part lie in shared memory, and two columns.
struct Strides {
    row: usize,
    column: usize,
}

impl<T: Real> Matrix<T> {
    #[inline(always)]
    fn contains(&self, part: Submatrix) -> bool {
        part.top + part.rows <= self.rows && part.left + part.columns <= self.width
    }

    /// Starts to copy a part that is as wide as a tile, a vector at a time if it can.
    ///
    /// # Safety
    /// As for [`copy_elements`](Self::copy_elements).
    #[inline(always)]
    unsafe fn copy_vectors(&self, part: Submatrix, to: Region<Vector<T>>) {
        let thread = thread::threadIdx_x() as usize % THREADS;
        if !(self.is_aligned && self.contains(part)) {
            // SAFETY: the caller gives the same promises, and these strides fill the same memory.
            return unsafe {
                self.copy_elements(part, to.cast(), Strides { row: part.columns, column: 1 })
            };
        }
        let across = part.columns / Vector::<T>::LANES;
        let mut from = self.elements.skip((part.top + thread / across) * self.pitch + part.left);
        for turn in 0..part.rows * across / THREADS {
            // SAFETY: the vector is aligned and in the matrix, and its slot is this thread's own.
            unsafe { to.copy_element_async(turn * THREADS + thread, from.cast(), thread % across) };
            from = from.skip(THREADS / across * self.pitch);
        }
    }

    /// Starts to copy a part one element at a time, with zeros beyond the edges of the matrix.
    ///
    /// # Safety
    /// The matrix has all its elements. `to` is shared memory with room for the part, and nothing else uses it
    /// until the block has waited for its copies and passed a barrier.
    #[inline(always)]
    unsafe fn copy_elements(&self, part: Submatrix, to: Region<T>, strides: Strides) {
        let Submatrix { top, left, rows, columns } = part;
        let thread = ext::opaque(thread::threadIdx_x()) as usize % THREADS;
        let (row, column) = (thread / columns, thread % columns);
        let rows_at_once = THREADS / columns;
        let to = to.skip(row * strides.row + column * strides.column);
        let mut from = self.elements.skip((top + row) * self.pitch + left + column);
        if self.contains(part) {
            for turn in 0..rows / rows_at_once {
                // SAFETY: the whole part is in the matrix, and the slot is this thread's own.
                unsafe { to.copy_element_async(turn * rows_at_once * strides.row, from, 0) };
                from = from.skip(rows_at_once * self.pitch);
            }
            return;
        }
        // Edges are rare, so the number of turns is hidden to keep this loop from being unrolled.
        for turn in 0..ext::opaque((rows / rows_at_once) as u32) as usize {
            if top + row + turn * rows_at_once < self.rows && left + column < self.width {
                // SAFETY: the element is in the matrix, and the slot is this thread's own.
                unsafe { to.copy_element_async(turn * rows_at_once * strides.row, from, 0) };
            } else {
                // SAFETY: the slot is this thread's own.
                unsafe { to.write(turn * rows_at_once * strides.row, T::zeroed()) };
            }
            from = from.skip(rows_at_once * self.pitch);
        }
    }
}
