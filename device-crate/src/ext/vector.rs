//! Sixteen bytes of elements: the widest access that one thread can make.

use super::machine::{self, Access};
use bytemuck::Pod;
use core::hint::select_unpredictable;
use core::marker::PhantomData;

const _: () = assert!(cfg!(target_endian = "little"), "lanes are packed as on the GPU");

/// As many elements as fit in 16 bytes, packed in four registers. `T` has 1, 2, 4 or 8 bytes.
///
/// Give lane numbers that are constants once loops are unrolled. Any other lane number moves the
/// vector from registers to slow local memory.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Vector<T> {
    words: [u32; 4],
    lanes: PhantomData<T>,
}

// SAFETY: it is four words, with no padding.
unsafe impl<T: Pod> bytemuck::Zeroable for Vector<T> {}
// SAFETY: any bits are four words, and there is no padding.
unsafe impl<T: Pod> Pod for Vector<T> {}

impl<T: Pod> Vector<T> {
    /// The number of elements in a vector.
    pub const LANES: usize = {
        assert!(matches!(size_of::<T>(), 1 | 2 | 4 | 8), "an element has 1, 2, 4 or 8 bytes");
        16 / size_of::<T>()
    };

    /// The elements that [`load_unaligned`](Self::load_unaligned) may read on each side.
    pub const MARGIN: usize = if size_of::<T>() < 4 { 4 / size_of::<T>() } else { 0 };

    /// The vector whose bits are all zero.
    pub const ZERO: Self = Self { words: [0; 4], lanes: PhantomData };

    /// The vector whose lane `i` is `element(i)`.
    #[inline(always)]
    pub fn from_fn(mut element: impl FnMut(usize) -> T) -> Self {
        let mut vector = Self::ZERO;
        for lane in 0..Self::LANES {
            vector.fill_lane(lane, element(lane));
        }
        vector
    }

    /// Puts `value` in a lane whose bits are all zero.
    #[inline(always)]
    pub fn fill_lane(&mut self, lane: usize, value: T) {
        let byte = lane * size_of::<T>();
        let bits: u64 = match size_of::<T>() {
            1 => bytemuck::cast::<T, u8>(value).into(),
            2 => bytemuck::cast::<T, u16>(value).into(),
            4 => bytemuck::cast::<T, u32>(value).into(),
            _ => bytemuck::cast(value),
        };
        self.words[byte / 4] |= (bits as u32) << (8 * (byte % 4));
        if size_of::<T>() == 8 {
            self.words[byte / 4 + 1] = (bits >> 32) as u32;
        }
    }

    /// The element in `lane`.
    #[inline(always)]
    pub fn get(&self, lane: usize) -> T {
        let byte = lane * size_of::<T>();
        let bits = self.words[byte / 4] >> (8 * (byte % 4));
        match size_of::<T>() {
            1 => bytemuck::cast(bits as u8),
            2 => bytemuck::cast(bits as u16),
            4 => bytemuck::cast(bits),
            _ => bytemuck::cast(u64::from(bits) | u64::from(self.words[byte / 4 + 1]) << 32),
        }
    }

    /// The vector that starts `shift` words into this one, and goes on into the `next`. The shift is below 4.
    #[inline(always)]
    pub fn shifted(self, next: Self, shift: usize) -> Self {
        // A register cannot be picked by a number, so each bit of the shift makes one round of choices.
        let words: [u32; 8] = bytemuck::cast([self.words, next.words]);
        let by_two: [u32; 5] =
            core::array::from_fn(|i| select_unpredictable(shift & 2 != 0, words[i + 2], words[i]));
        let words = core::array::from_fn(|i| {
            select_unpredictable(shift & 1 != 0, by_two[i + 1], by_two[i])
        });
        Self { words, lanes: PhantomData }
    }

    /// The vector that starts `shift` elements into this one, and goes on into the `next`. The shift is below
    /// [`LANES`](Self::LANES).
    #[inline(always)]
    pub fn shifted_by_elements(self, next: Self, shift: u32) -> Self {
        let bytes = shift as usize * size_of::<T>();
        let low = self.shifted(next, bytes / 4);
        if size_of::<T>() >= 4 {
            return low;
        }
        // Narrow elements also move within the words, and take in some bytes of a fifth one.
        let fifth = next.shifted(next, bytes / 4).words[0];
        let pair = |i: usize| {
            u64::from(low.words[i]) | u64::from(if i < 3 { low.words[i + 1] } else { fifth }) << 32
        };
        Self {
            words: core::array::from_fn(|i| (pair(i) >> (8 * (bytes % 4))) as u32),
            lanes: PhantomData,
        }
    }

    /// The vector that has `value` in `lane`, if there is such a lane, and zeros elsewhere. The lane need not be a
    /// constant, at the price of a choice for each word.
    #[inline(always)]
    pub fn with_only(lane: u32, value: T) -> Self {
        let mut first = Self::ZERO;
        first.fill_lane(0, value);
        let byte = lane * size_of::<T>() as u32;
        let words = core::array::from_fn(|i| match size_of::<T>() {
            8 if byte / 8 == i as u32 / 2 => first.words[i % 2],
            ..8 if byte / 4 == i as u32 => first.words[0] << (8 * (byte % 4)),
            _ => 0,
        });
        Self { words, lanes: PhantomData }
    }

    /// The whole vectors at the front of `slice`, or `None` if it is not aligned to 16 bytes.
    #[inline(always)]
    pub fn view(slice: &[T]) -> Option<&[Self]> {
        let first = slice.as_ptr().cast::<Self>();
        // SAFETY: they are aligned and within the slice, and `T` has no uninitialised bytes.
        let view = || unsafe { core::slice::from_raw_parts(first, slice.len() / Self::LANES) };
        first.is_aligned().then(view)
    }

    /// Loads `vectors[index]`, and tells the caches that it will not be needed again.
    #[inline(always)]
    #[track_caller]
    pub fn load_streaming(vectors: &[Self], index: usize) -> Self {
        let vector: *const Self = &vectors[index];
        machine::observe(vector, Access::Read);
        // SAFETY: it comes from a shared reference to 16 aligned bytes.
        Self { words: unsafe { machine::load_streaming(vector.cast()) }, lanes: PhantomData }
    }

    /// Loads a whole vector from `start` on, at any alignment and with no branch.
    ///
    /// Narrow elements are cut from the aligned words around them, so it panics unless the slice has
    /// [`MARGIN`](Self::MARGIN) more elements on each side.
    #[inline(always)]
    #[track_caller]
    pub fn load_unaligned(slice: &[T], start: usize) -> Self {
        let window = &slice[start - Self::MARGIN..][..Self::LANES + 2 * Self::MARGIN];
        if Self::MARGIN == 0 {
            return Self::from_fn(|lane| window[lane]);
        }
        let first = window.as_ptr().wrapping_add(Self::MARGIN);
        let bytes_before = first.addr() % 4;
        // SAFETY: these aligned words reach at most four bytes beyond the vector, into the margins.
        let word = |i| unsafe { first.byte_sub(bytes_before).cast::<u32>().add(i).read() };
        let pair = |i| u64::from(word(i)) | u64::from(word(i + 1)) << 32;
        let words = [0, 1, 2, 3].map(|i| (pair(i) >> (8 * bytes_before)) as u32);
        Self { words, lanes: PhantomData }
    }

    /// Loads the elements from `start` on, with `padding` in the lanes outside the slice. It is one
    /// access where the slice's length and alignment allow.
    #[inline(always)]
    #[track_caller]
    pub fn load_padded(slice: &[T], start: usize, padding: T) -> Self {
        Self::load_front(slice, start, Self::LANES, padding)
    }

    /// [`load_padded`](Self::load_padded) for only the first `lanes` lanes, a power of two. The
    /// position wraps, so `start` may stand for a negative one.
    #[inline(always)]
    #[track_caller]
    pub(super) fn load_front(slice: &[T], start: usize, lanes: usize, padding: T) -> Self {
        let (first, bytes) = (slice.as_ptr().wrapping_add(start), lanes * size_of::<T>());
        let is_inside = start < slice.len() && slice.len() - start >= lanes;
        if !is_inside || !first.addr().is_multiple_of(bytes) {
            return Self::from_fn(|lane| match slice.get(start.wrapping_add(lane)) {
                Some(&value) if lane < lanes => value,
                _ => padding,
            });
        }
        machine::observe_bytes(first.addr(), bytes, Access::Read);
        // SAFETY: `bytes` bytes at `first` are in the slice, and aligned to their size.
        let bits: u64 = unsafe {
            match bytes {
                2 => first.cast::<u16>().read().into(),
                4 => first.cast::<u32>().read().into(),
                8 => first.cast::<u64>().read(),
                16 => return first.cast::<Self>().read(),
                _ => unreachable!(),
            }
        };
        Self { words: [bits as u32, (bits >> 32) as u32, 0, 0], lanes: PhantomData }
    }
}
