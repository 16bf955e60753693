//! Kernels in the forms that cuda-oxide's own programs take: in a module, generic with no list, and with any parameters.

use cuda_device::config::{
    Policy, PolicyId, Register, RowMajor, Shape, Shape1, Thread, Tile, TileSpec,
};
use cuda_device::ext::instance;
use cuda_device::{cuda_module, device};

/// A struct with padding, whose fields the compiler may reorder.
#[derive(Clone, Copy)]
pub struct Ramp {
    /// Whether it falls.
    pub falls: bool,
    /// Its first value.
    pub first: i128,
    /// How far apart its values are.
    pub step: u16,
}

/// A closure that has PTX.
pub fn affine(scale: f32, is_shifted: bool) -> impl Fn(f32) -> f32 + Copy {
    move |x| scale * x + f32::from(u8::from(is_shifted))
}

/// A closure that has none.
pub fn negation() -> impl Fn(f32) -> f32 + Copy {
    |x| -x
}

/// The tuning of [`kernels::sum_odd`].
pub trait Unrolling: Policy {
    /// What a thread takes in one turn.
    type Turn: TileSpec;
}

/// Four at a time.
pub enum ByFour {}

impl Policy for ByFour {
    const ID: PolicyId = PolicyId::new(1, 4);
}

impl Unrolling for ByFour {
    type Turn = Tile<Shape1<4>, RowMajor, Register, Thread>;
}

#[device]
unsafe extern "C" {
    safe fn warpwright_test_triple(x: u32) -> u32;
}

mod definitions {
    #[unsafe(no_mangle)]
    extern "C" fn warpwright_test_triple(x: u32) -> u32 {
        3 * x
    }
}

instance!(kernels::shift::<i32, -3>);
instance!(kernels::shift::<i64, 3>);
instance!(kernels::map::<f32, returned_by!(affine)>);
instance!(kernels::sum_odd::<ByFour>);

/// The kernels.
#[cuda_module]
pub mod kernels {
    use super::*;
    use core::ops::Add;
    use cuda_device::{
        ConstantMemory, DisjointSlice, Uniform, constant, kernel, launch_contract, thread, uniform,
    };

    /// What [`look_up`] reads.
    #[constant]
    pub static CODES: ConstantMemory<[u32; 4]> = ConstantMemory::UNINIT;

    /// Replaces each element with its code, times three.
    #[kernel]
    pub fn look_up(mut data: DisjointSlice<u32>) {
        if let Some((element, _)) = data.get_mut_indexed() {
            *element = warpwright_test_triple(CODES.get_ref()[*element as usize]);
        }
    }

    /// Adds `BY` to each element.
    #[kernel]
    #[launch_contract(domain = 1, block = (32, 1, 1))]
    pub fn shift<T: Copy + Add<Output = T> + From<i8>, const BY: i8>(mut data: DisjointSlice<T>) {
        if let Some((element, _)) = data.get_mut_indexed() {
            *element = *element + T::from(BY);
        }
    }

    /// Applies `function` to each element.
    #[kernel]
    #[launch_contract(domain = 1, block = (32, 1, 1))]
    pub fn map<T: Copy, F>(function: F, mut data: DisjointSlice<T>)
    where
        F: Fn(T) -> T + Copy,
    {
        if let Some((element, _)) = data.get_mut_indexed() {
            *element = function(*element);
        }
    }

    /// Writes the values of `ramp`.
    #[kernel]
    #[launch_contract(domain = 1, block = (32, 1, 1))]
    pub fn write_ramp(ramp: Ramp, mut out: DisjointSlice<i128>) {
        if let Some((out, index)) = out.get_mut_indexed() {
            let rise = index.get() as i128 * i128::from(ramp.step);
            *out = if ramp.falls { ramp.first - rise } else { ramp.first + rise };
        }
    }

    /// Copies `len` elements in reverse.
    ///
    /// # Safety
    /// Both pointers have so many, and the launch has one dimension.
    #[kernel]
    pub unsafe fn reverse(from: *const u16, to: *mut u16, len: Uniform<u32>) {
        let (i, threads) =
            (thread::index_1d().get(), uniform::grid_dim_x().wrapping_mul(uniform::block_dim_x()));
        for i in (i..len.get() as usize).step_by(threads.get() as usize) {
            // SAFETY: both indices are below `len`, and no other thread has `i`.
            unsafe { to.add(i).write(from.add(len.get() as usize - 1 - i).read()) };
        }
    }

    /// Sums the odd elements before the first zero.
    #[kernel(unchecked_indexing)]
    pub fn sum_odd<P: Unrolling>(input: &[u32], len: usize, total: &mut [u32]) {
        let (mut i, mut sum) = (0, 0);
        #[unroll(<P::Turn as TileSpec>::Shape::EXTENTS[0])]
        while i < len {
            let element = input[i];
            i += 1;
            if element == 0 {
                break;
            } else if element.is_multiple_of(2) {
                continue;
            }
            sum += element;
        }
        total.iter_mut().take(1).for_each(|total| *total = sum);
    }

    /// A module within the module.
    pub mod inner {
        use cuda_device::swizzle::Swizzle;
        use cuda_device::{
            CuSimd, DisjointSlice, DynamicSharedArray, kernel, launch_contract, shared, thread,
        };

        /// Transposes 32 by 32 words through a swizzled tile, which is aligned more than usual.
        #[kernel]
        #[launch_contract(domain = 1, block = (1024, 1, 1), dynamic_shared = 4096, dynamic_shared_alignment = 512)]
        pub fn transpose_swizzled(mut data: DisjointSlice<u32>) {
            let (tile, t) = (DynamicSharedArray::<u32>::get(), thread::threadIdx_x());
            let Some((element, _)) = data.get_mut_indexed() else { return };
            let place = CuSimd::new([t / 32, t % 32]);
            let slot =
                |row: u32, column: u32| Swizzle::<5, 0, 5>::apply((32 * row + column) as usize);
            // SAFETY: the contract gives each thread a slot, and the barrier lies between the writes and the reads.
            unsafe {
                let start = shared::cvta_generic_to_shared_offset(tile.cast());
                assert!(start.is_multiple_of(512) && shared::total_smem_size() >= 4096);
                tile.add(slot(place.x(), place.y())).write(*element);
                thread::sync_threads();
                *element = tile.add(slot(place.get::<1>(), place.at(0))).read();
            }
        }
    }
}
