//! Memory that many threads use at once, where each access is vouched for by its caller.

use super::Vector;
use super::machine::{self, Access};
use crate::{DisjointSlice, SpaceLayout};
use bytemuck::Pod;

/// A handle to some elements of shared or global memory, for places that depend on data.
///
/// It reads and writes by value. A reference would be unsound here, because rustc assumes that
/// nothing changes behind one, even across a barrier. The CPU executor checks each index.
#[derive(Clone, Copy)]
pub struct Region<T> {
    first: *mut T,
    len: usize,
}

impl<T: Pod> From<&[T]> for Region<T> {
    /// A region that must only be read.
    #[inline(always)]
    fn from(slice: &[T]) -> Self {
        Self::new(slice.as_ptr().cast_mut(), slice.len())
    }
}

impl<T: Pod, S: SpaceLayout> From<DisjointSlice<'_, T, S>> for Region<T> {
    #[inline(always)]
    fn from(mut slice: DisjointSlice<T, S>) -> Self {
        Self::new(slice.as_mut_ptr(), slice.len())
    }
}

impl<T: Pod> Region<T> {
    #[inline(always)]
    pub(super) fn new(first: *mut T, len: usize) -> Self {
        Self { first, len }
    }

    /// The number of elements.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether there are none.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The address of the first element.
    #[inline(always)]
    pub fn as_ptr(self) -> *const T {
        self.first
    }

    /// Whether the first element is aligned to 16 bytes, as a [`Vector`] is.
    #[inline(always)]
    pub fn is_aligned(self) -> bool {
        self.first.addr().is_multiple_of(16)
    }

    /// How many elements lie between the last multiple of 16 bytes and the first element.
    #[inline(always)]
    pub fn misalignment(self) -> u32 {
        (self.first.addr() % 16 / size_of::<T>()) as u32
    }

    /// The elements from `start` on, if there are any.
    #[inline(always)]
    pub fn skip(self, start: usize) -> Self {
        Self::new(self.first.wrapping_add(start), self.len.saturating_sub(start))
    }

    /// No more than the first `len` elements.
    #[inline(always)]
    pub fn truncated(self, len: usize) -> Self {
        Self::new(self.first, self.len.min(len))
    }

    /// The same bytes, as elements of another type. An access still has to be aligned.
    #[inline(always)]
    pub fn cast<U: Pod>(self) -> Region<U> {
        let bytes = self.len * size_of::<T>();
        Region::new(self.first.cast(), bytes.checked_div(size_of::<U>()).unwrap_or(usize::MAX))
    }

    /// Reads one element.
    ///
    /// # Safety
    /// The memory is still there: shared memory lasts as long as its block. `index` is in bounds, the
    /// element has been written, and a barrier lies between this read and any other thread's write.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn read(self, index: usize) -> T {
        self.check(index, Access::Read);
        // SAFETY: the caller says that the index is in bounds, and that no thread is writing there.
        unsafe { self.first.add(index).read() }
    }

    /// Writes one element.
    ///
    /// # Safety
    /// The memory is still there, and is writable. `index` is in bounds, and a barrier lies between
    /// this write and any other thread's access to that element.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn write(self, index: usize, value: T) {
        self.check(index, Access::Write);
        // SAFETY: the caller says that the index is in bounds, and that no other thread uses it.
        unsafe { self.first.add(index).write(value) }
    }

    /// The first `len` elements, as a slice.
    ///
    /// # Safety
    /// There are so many, they have been written, and nothing writes them while the slice is in use.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn as_slice<'a>(self, len: usize) -> &'a [T] {
        machine::observe_bytes(self.first.addr(), len * size_of::<T>(), Access::Read);
        // SAFETY: the caller says that the elements are valid, and stay as they are.
        unsafe { core::slice::from_raw_parts(self.first, len) }
    }

    /// Reads a whole vector from the front, in one access.
    ///
    /// # Safety
    /// As for [`read`](Self::read), for each of its elements. The region [is aligned](Self::is_aligned).
    #[inline(always)]
    #[track_caller]
    pub unsafe fn read_vector(self) -> Vector<T> {
        // SAFETY: the caller vouches for 16 aligned bytes at the front, which no thread is writing.
        bytemuck::cast(unsafe { self.read_as::<u128>(0) })
    }

    /// Writes a whole vector to the front, in one access.
    ///
    /// # Safety
    /// As for [`write`](Self::write), for each of its elements. The region [is aligned](Self::is_aligned).
    #[inline(always)]
    #[track_caller]
    pub unsafe fn write_vector(self, vector: Vector<T>) {
        // SAFETY: the caller vouches for 16 aligned bytes at the front, which are this thread's alone.
        unsafe {
            machine::store_vector(
                self.place::<Vector<T>>(0, Access::Write).cast(),
                bytemuck::cast(vector),
            )
        }
    }

    /// Reads as many elements from the front as a vector has, or only `lanes` with `padding` after them. It
    /// is one access if they are a whole vector, and aligned.
    ///
    /// # Safety
    /// As for [`read`](Self::read), for each of those elements.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn read_lanes(self, lanes: u32, padding: T) -> Vector<T> {
        // SAFETY: the caller vouches for the first `lanes` elements, and neither way reads any other.
        unsafe {
            if lanes as usize >= Vector::<T>::LANES && self.is_aligned() {
                return self.read_vector();
            }
            Vector::from_fn(|lane| if (lane as u32) < lanes { self.read(lane) } else { padding })
        }
    }

    /// Writes the first `lanes` lanes of `vector` to the front, in one access if it is all 16 bytes or the
    /// first 8, and they are aligned.
    ///
    /// # Safety
    /// As for [`write`](Self::write), for each of those elements.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn write_lanes(self, vector: Vector<T>, lanes: usize) {
        let is_one =
            |bytes| lanes * size_of::<T>() == bytes && self.first.addr().is_multiple_of(bytes);
        // SAFETY: the caller vouches for the first `lanes` elements. Each wider store covers just those, and is aligned.
        unsafe {
            if is_one(16) {
                self.write_vector(vector);
            } else if size_of::<T>() < 4 && is_one(8) {
                self.write_as(0, bytemuck::cast::<_, Vector<u64>>(vector).get(0));
            } else {
                for lane in 0..Vector::<T>::LANES {
                    if lane < lanes {
                        self.write(lane, vector.get(lane));
                    }
                }
            }
        }
    }

    /// [`read`](Self::read) for a `U` that starts at `byte`, to keep several types in one array.
    ///
    /// # Safety
    /// As for `read`, for each byte of it. It is aligned.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn read_as<U: Pod>(self, byte: usize) -> U {
        // SAFETY: the caller says that a `U` lies there, aligned, and that no thread is writing it.
        unsafe { self.place::<U>(byte, Access::Read).read() }
    }

    /// [`write`](Self::write) for a `U` that starts at `byte`.
    ///
    /// # Safety
    /// As for `write`, for each byte of it. It is aligned.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn write_as<U: Pod>(self, byte: usize, value: U) {
        // SAFETY: the caller says that a `U` fits there, aligned, and that no other thread uses it.
        unsafe { self.place::<U>(byte, Access::Write).write(value) }
    }

    /// [`write_as`](Self::write_as) from global memory. A value whose size and alignment are both 4,
    /// 8 or 16 bytes passes through no register, and the thread goes on while it travels.
    ///
    /// # Safety
    /// As for `write_as`, and the region is in shared memory. The write, and the read of `value`, last
    /// until this thread calls [`wait_for_copies`](super::wait_for_copies).
    #[inline(always)]
    #[track_caller]
    pub unsafe fn copy_async<U: Pod>(self, byte: usize, value: &U) {
        machine::observe(value, Access::Read);
        // SAFETY: the caller vouches for the target until its wait, and `value` is a valid `U`.
        unsafe {
            if matches!(size_of::<U>(), 4 | 8 | 16) && size_of::<U>() == align_of::<U>() {
                let from = core::ptr::from_ref(value);
                machine::copy_async(
                    self.place::<U>(byte, Access::Copy).cast(),
                    from.cast(),
                    size_of::<U>(),
                );
            } else {
                self.write_as(byte, *value);
            }
        }
    }

    /// [`copy_async`](Self::copy_async) of element `from` of `source`, to element `index`.
    ///
    /// # Safety
    /// As for `copy_async` and [`read`](Self::read).
    #[inline(always)]
    #[track_caller]
    pub unsafe fn copy_element_async(self, index: usize, source: Self, from: usize) {
        machine::check_index(from, source.len);
        // SAFETY: the caller vouches for both elements, until its wait.
        unsafe { self.copy_async(index * size_of::<T>(), &*source.first.add(from)) }
    }

    /// [Prefetches](super::prefetch) an element of global memory, if it is in bounds.
    #[inline(always)]
    pub fn prefetch(self, index: usize) {
        if index < self.len {
            super::prefetch(self.first.wrapping_add(index));
        }
    }

    #[inline(always)]
    #[track_caller]
    fn check(self, index: usize, access: Access) {
        machine::check_index(index, self.len);
        machine::observe(self.first.wrapping_add(index), access);
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn place<U>(self, byte: usize, access: Access) -> *mut U {
        machine::check_index(byte + size_of::<U>() - 1, self.len * size_of::<T>());
        machine::observe(self.first.wrapping_byte_add(byte).cast::<U>(), access);
        // SAFETY: the caller keeps it within the region.
        unsafe { self.first.byte_add(byte).cast() }
    }
}

impl Region<u8> {
    /// Cuts `len` elements off the front, and leaves the rest as aligned as it was, up to 16 bytes.
    #[inline(always)]
    pub fn take<U: Pod>(&mut self, len: usize) -> Region<U> {
        let taken = self.cast::<U>();
        *self = self.skip(Self::bytes_for::<U>(len));
        Region::new(taken.first, len.min(taken.len))
    }

    /// The bytes that [`take`](Self::take) uses up.
    #[inline(always)]
    pub const fn bytes_for<U>(len: usize) -> usize {
        (len * size_of::<U>() + 15) & !15
    }
}

impl Region<u32> {
    /// Adds `value` to one element atomically, with relaxed ordering, and returns the old value.
    ///
    /// # Safety
    /// The region is in shared memory. The rest is as for [`read`](Self::read) and
    /// [`write`](Self::write), except that other threads' atomic accesses need no barrier.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn fetch_add(self, index: usize, value: u32) -> u32 {
        self.check(index, Access::Atomic);
        // SAFETY: the caller says that the word is in bounds, in shared memory, and used only atomically.
        unsafe { machine::shared_add(self.first.add(index), value) }
    }

    /// Raises one element to `value` if it is lower, atomically and with relaxed ordering, and returns the old value.
    ///
    /// # Safety
    /// As for [`fetch_add`](Self::fetch_add).
    #[inline(always)]
    #[track_caller]
    pub unsafe fn fetch_max(self, index: usize, value: u32) -> u32 {
        self.check(index, Access::Atomic);
        // SAFETY: the caller says that the word is in bounds, in shared memory, and used only atomically.
        unsafe { machine::shared_max(self.first.add(index), value) }
    }

    /// Writes `value` to one element if that is zero, atomically and with relaxed ordering. Returns what the element
    /// then holds.
    ///
    /// # Safety
    /// As for [`fetch_add`](Self::fetch_add).
    #[inline(always)]
    #[track_caller]
    pub unsafe fn set_if_zero(self, index: usize, value: u32) -> u32 {
        self.check(index, Access::Atomic);
        // SAFETY: the caller says that the word is in bounds, in shared memory, and used only atomically.
        unsafe { machine::shared_set_if_zero(self.first.add(index), value) }
    }
}

impl Region<u64> {
    /// Raises one element to `value` if it is lower, atomically and with relaxed ordering.
    ///
    /// # Safety
    /// As for [`fetch_add`](Region::fetch_add).
    #[inline(always)]
    #[track_caller]
    pub unsafe fn raise(self, index: usize, value: u64) {
        self.check(index, Access::Atomic);
        // SAFETY: the caller says that the word is in bounds, in shared memory, and used only atomically.
        unsafe { machine::shared_raise(self.first.add(index), value) }
    }
}
