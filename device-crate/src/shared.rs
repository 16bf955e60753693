//! Shared memory: fast storage that each block has to itself.

use crate::arch::{self, Access};
use core::marker::PhantomData;
use core::ops::{Index, IndexMut};

/// `N` uninitialised elements in each block, declared as a `static mut`.
///
/// ```
/// # use cuda_device::ext::{Executor, LaunchConfig};
/// # use cuda_device::{DisjointSlice, SharedArray, kernel, launch_contract, thread};
/// #[kernel]
/// #[launch_contract(domain = 1, block = (4, 1, 1))]
/// fn reverse_blocks(mut data: DisjointSlice<u32>) {
///     static mut TILE: SharedArray<u32, 4> = SharedArray::UNINIT;
///     let t = thread::threadIdx_x() as usize;
///     let mine = data.get_mut(thread::index_1d()).unwrap();
///     // SAFETY: `t` is below 4, and each thread writes its own slot.
///     unsafe { TILE[t] = *mine };
///     thread::sync_threads();
///     // SAFETY: every slot was written before the barrier.
///     *mine = unsafe { TILE[3 - t] };
/// }
/// # let mut data = vec![0, 1, 2, 3, 4, 5, 6, 7];
/// # reverse_blocks(&Executor::new(), LaunchConfig::new(2, 4), &mut data).unwrap();
/// # assert_eq!(data, [3, 2, 1, 0, 7, 6, 5, 4]);
/// ```
///
/// Whoever touches the static promises that the index is below `N`, that an element is written
/// before it is read, and that a barrier lies between one thread's write and another's access. A
/// reference to an element must not live across a barrier.
///
/// `ALIGN` raises the alignment; 0 keeps `T`'s. A static cannot be generic, so generic code uses
/// [`shared!`](crate::ext::shared).
#[repr(transparent)]
pub struct SharedArray<T, const N: usize, const ALIGN: usize = 0> {
    declaration: arch::SharedStatic,
    elements: PhantomData<*mut T>,
}

impl<T, const N: usize, const ALIGN: usize> SharedArray<T, N, ALIGN> {
    /// The initialiser of the static. Only a `static mut` has storage behind it: using any other
    /// value of this type is an error that stops the kernel.
    #[allow(clippy::declare_interior_mutable_const)]
    pub const UNINIT: Self = Self {
        declaration: arch::SharedStatic::new(size_of::<[T; N]>(), Self::alignment()),
        elements: PhantomData,
    };

    /// The number of elements.
    pub const fn len() -> usize {
        N
    }

    /// Whether `N` is zero.
    pub const fn is_empty() -> bool {
        N == 0
    }

    /// The alignment of the first element, in bytes.
    pub const fn alignment() -> usize {
        assert!(ALIGN == 0 || ALIGN.is_power_of_two(), "ALIGN must be 0 or a power of two");
        if ALIGN > align_of::<T>() { ALIGN } else { align_of::<T>() }
    }

    /// The address of this block's first element.
    #[inline(always)]
    pub fn as_ptr(&self) -> *const T {
        // SAFETY: a reference points to a live value.
        unsafe { Self::as_raw_mut_ptr(core::ptr::from_ref(self).cast_mut()) }
    }

    /// The address of this block's first element.
    #[inline(always)]
    pub fn as_mut_ptr(&mut self) -> *mut T {
        // SAFETY: a reference points to a live value.
        unsafe { Self::as_raw_mut_ptr(self) }
    }

    /// The address of this block's first element, with no reference made on the way.
    ///
    /// # Safety
    /// `this` must be the address of the static, as from `&raw mut`.
    #[inline(always)]
    pub unsafe fn as_raw_mut_ptr(this: *mut Self) -> *mut T {
        let first = Self::first(this);
        arch::expose(first.cast());
        first
    }

    /// The address of one element, once the checker has seen any `access` of it.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn element(this: *mut Self, index: usize, access: Option<Access>) -> *mut T {
        arch::check_index(index, N);
        // SAFETY: promised in the `unsafe` block that names the static.
        let element = unsafe { Self::first(this).add(index) };
        if let Some(access) = access {
            arch::observe(element, access);
        }
        element
    }

    #[inline(always)]
    fn first(this: *mut Self) -> *mut T {
        arch::shared_static(this.cast(), size_of::<[T; N]>(), const { Self::alignment() }).cast()
    }
}

/// What a [`SharedArray`] can be indexed for: a type for which any bits are valid, since that is what shared
/// memory starts with. These are the atomics, and all that has [`bytemuck::AnyBitPattern`].
///
/// # Safety
/// Any bits are a valid value.
#[diagnostic::on_unimplemented(
    message = "shared memory starts as any bits, and not all of them are a `{Self}`",
    note = "keep numbers there, or a struct that derives `bytemuck::AnyBitPattern`"
)]
pub unsafe trait SharedValue {
    /// Whether its own methods tell the checker of each access. To borrow one is then no read of it.
    #[doc(hidden)]
    const OBSERVES_ITSELF: bool = false;
}

// SAFETY: that is what the bound means.
#[diagnostic::do_not_recommend]
unsafe impl<T: bytemuck::AnyBitPattern> SharedValue for T {}

impl<T: SharedValue, const N: usize, const ALIGN: usize> Index<usize> for SharedArray<T, N, ALIGN> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: usize) -> &T {
        let access = (!T::OBSERVES_ITSELF).then_some(Access::Read);
        // SAFETY: promised in the `unsafe` block that names the static.
        unsafe { &*Self::element(core::ptr::from_ref(self).cast_mut(), index, access) }
    }
}

impl<T: SharedValue, const N: usize, const ALIGN: usize> IndexMut<usize>
    for SharedArray<T, N, ALIGN>
{
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: usize) -> &mut T {
        // SAFETY: promised in the `unsafe` block that names the static.
        unsafe { &mut *Self::element(self, index, Some(Access::Write)) }
    }
}

/// The shared memory whose size the launch gives. Every type names the same bytes, which are
/// uninitialised.
///
/// Only this kind can take a block past 48 KiB. Every supported GPU allows 99 KiB in all.
///
/// ```
/// # use cuda_device::ext::{Executor, LaunchConfig};
/// # use cuda_device::{DisjointSlice, DynamicSharedArray, kernel, launch_contract, thread};
/// #[kernel]
/// #[launch_contract(domain = 1, block = (4, 1, 1), dynamic_shared = 16)]
/// fn reverse_blocks(mut data: DisjointSlice<u32>) {
///     let (tile, t) = (DynamicSharedArray::<u32>::get(), thread::threadIdx_x() as usize);
///     let mine = data.get_mut(thread::index_1d()).unwrap();
///     // SAFETY: the contract gives each thread a slot.
///     unsafe { *tile.add(t) = *mine };
///     thread::sync_threads();
///     // SAFETY: every slot was written before the barrier.
///     *mine = unsafe { *tile.add(3 - t) };
/// }
///
/// let mut data = vec![0, 1, 2, 3];
/// reverse_blocks(&Executor::new(), LaunchConfig::new(1, 4).with_shared_bytes(16), &mut data)?;
/// assert_eq!(data, [3, 2, 1, 0]);
/// # Ok::<(), cuda_device::ext::LaunchError>(())
/// ```
pub struct DynamicSharedArray<T, const ALIGN: usize = 16>(PhantomData<*mut T>);

impl<T, const ALIGN: usize> DynamicSharedArray<T, ALIGN> {
    /// The address of the first element.
    #[inline(always)]
    pub fn get() -> *mut T {
        Self::offset(0)
    }

    /// The address of the first byte.
    #[inline(always)]
    pub fn get_raw() -> *mut u8 {
        align_dynamic_shared::<ALIGN>();
        let first = arch::dynamic_shared();
        arch::expose(first);
        first
    }

    /// The address that lies `bytes` further on.
    #[inline(always)]
    pub fn offset(bytes: usize) -> *mut T {
        Self::get_raw().wrapping_add(bytes).cast()
    }

    /// The least alignment of the first byte.
    pub const fn alignment() -> usize {
        ALIGN
    }
}

/// The bytes of dynamic shared memory that the launch gave each block.
#[inline(always)]
pub fn dynamic_smem_size() -> u32 {
    arch::dynamic_shared_bytes()
}

/// The bytes of shared memory that each block has, static and dynamic. The CPU counts only the statics that the block has
/// used so far.
#[inline(always)]
pub fn total_smem_size() -> u32 {
    arch::total_shared_bytes()
}

/// How far `address` is from the start of its block's shared memory, as `ptx_asm!` needs it for that space.
///
/// # Safety
/// It is in shared memory.
#[inline(always)]
#[track_caller]
pub unsafe fn cvta_generic_to_shared_offset(address: *const u8) -> u64 {
    arch::shared_offset(address)
}

/// Sees to it that dynamic shared memory is aligned to `ALIGN` bytes.
#[doc(hidden)]
#[inline(always)]
pub fn align_dynamic_shared<const ALIGN: usize>() {
    const {
        let is_valid =
            ALIGN == 0 || ALIGN.is_power_of_two() && ALIGN <= arch::MOST_DYNAMIC_ALIGNMENT;
        assert!(is_valid, "the alignment must be a power of two up to 1,024");
    }
    if const { ALIGN > arch::USUAL_DYNAMIC_ALIGNMENT } {
        arch::raise_dynamic_alignment();
    }
}
