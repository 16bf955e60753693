//! The interpreter's variables, which lie in shared memory.
//!
//! A step picks a variable by its number, and a register cannot be picked so. Each thread has its own part of every
//! slot, so no barrier is ever needed.

use super::{QUAD, ROWS, Values};
use crate::element::{Element, Word, convert};
use crate::tuning::expression::THREADS;
use core::marker::PhantomData;
use cuda_device::ext::{Region, Vector};
use cuda_device::thread;

/// The shared memory that one slot of a block takes, for words of `word_size` bytes.
pub const fn slot_bytes(word_size: usize) -> usize {
    THREADS * ROWS * QUAD * word_size
}

/// This thread's parts of all the slots.
#[derive(Clone, Copy)]
pub(super) struct Slots<W>(Slot<W>);

impl<W: Word> Slots<W> {
    /// The slots of a block of [`THREADS`] threads, which take all its dynamic shared memory.
    #[inline(always)]
    pub fn of_block() -> Self {
        Self::in_memory(Region::dynamic_shared(), thread::threadIdx_x())
    }

    /// The slots of one `member` of a team of [`THREADS`] threads, which has this `memory`.
    #[inline(always)]
    pub fn in_memory(memory: Region<u8>, member: u32) -> Self {
        Self(Slot { memory: memory.skip(16 * member as usize), word: PhantomData })
    }

    #[inline(always)]
    pub fn get(self, number: impl Into<u32>) -> Slot<W> {
        let memory = self.0.memory.skip(number.into() as usize * slot_bytes(size_of::<W>()));
        Slot { memory, ..self.0 }
    }
}

/// This thread's part of one slot, which holds its [`Values`].
///
/// The threads' vectors are interleaved, so that a warp's access spreads over all banks.
#[derive(Clone, Copy)]
pub(super) struct Slot<W> {
    /// It starts at the thread's first vector.
    pub memory: Region<u8>,
    word: PhantomData<W>,
}

impl<W: Word> Slot<W> {
    /// The vectors that a quad of words takes.
    const VECTORS: usize = QUAD / Vector::<W>::LANES;

    /// Where a byte of a row's quad lies in the [`memory`](Self::memory).
    #[inline(always)]
    pub fn place(row: usize, byte: usize) -> usize {
        (row * Self::VECTORS + byte / 16) * 16 * THREADS + byte % 16
    }

    /// # Safety
    /// The launch has memory for the slot, and this thread has written it.
    #[inline(always)]
    pub unsafe fn read(self) -> Values<W> {
        // SAFETY: the caller vouches for the slot.
        core::array::from_fn(|row| unsafe { self.read_row(row) })
    }

    /// # Safety
    /// As for [`read`](Self::read), and there is such a row.
    #[inline(always)]
    pub unsafe fn read_row(self, row: usize) -> [W; QUAD] {
        let lanes = Vector::<W>::LANES;
        // SAFETY: the vector is this thread's own, aligned and written.
        let read = |vector: usize| unsafe {
            self.memory.skip(Self::place(row, 16 * vector)).cast::<W>().read_vector()
        };
        let vectors = [read(0), if Self::VECTORS > 1 { read(1) } else { Vector::ZERO }];
        core::array::from_fn(|i| vectors[i / lanes].get(i % lanes))
    }

    /// # Safety
    /// The launch has memory for the slot, and no copy to it is under way.
    #[inline(always)]
    pub unsafe fn write(self, values: Values<W>) {
        for (row, &quad) in values.iter().enumerate() {
            // SAFETY: the caller vouches for the slot.
            unsafe { self.write_row(row, quad) };
        }
    }

    /// # Safety
    /// As for [`write`](Self::write), and there is such a row.
    #[inline(always)]
    pub unsafe fn write_row(self, row: usize, quad: [W; QUAD]) {
        for (vector, words) in quad.chunks_exact(Vector::<W>::LANES).enumerate() {
            let words = Vector::from_fn(|lane| words[lane]);
            // SAFETY: the vector is this thread's own, and is aligned.
            unsafe { self.memory.write_as(Self::place(row, 16 * vector), words) };
        }
    }

    /// Packs four copies of an element at the front of a row's quad.
    ///
    /// # Safety
    /// As for [`write`](Self::write). The element is no wider than a word.
    #[inline(always)]
    pub unsafe fn repeat<K: Element>(self, row: usize, element: K) {
        let copies = Vector::from_fn(|_| element);
        for vector in 0..(QUAD * size_of::<K>()).div_ceil(16) {
            // SAFETY: the vector is this thread's own and aligned, and lies within the row's quad of words.
            unsafe { self.memory.write_as(Self::place(row, 16 * vector), copies) };
        }
    }

    /// Spreads out the elements of type `K` that are packed at the front of each quad, one to a word.
    ///
    /// # Safety
    /// As for [`write`](Self::write). This thread has written those elements, which are narrower than a word.
    #[inline(always)]
    pub unsafe fn unpack<K: Element>(self) {
        let values = core::array::from_fn(|row| {
            let place = Self::place(row, 0);
            // SAFETY: the quad is this thread's own and written. It starts a vector, so any of these is aligned.
            let packed: Vector<K> = unsafe {
                match size_of::<K>() {
                    1 => bytemuck::cast([self.memory.read_as::<u32>(place), 0, 0, 0]),
                    2 => bytemuck::cast([self.memory.read_as::<u64>(place), 0]),
                    _ => self.memory.skip(place).cast().read_vector(),
                }
            };
            core::array::from_fn(|i| convert(packed.get(i)))
        });
        // SAFETY: the caller vouches for the slot.
        unsafe { self.write(values) };
    }
}
