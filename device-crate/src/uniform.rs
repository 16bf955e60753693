//! Values that are the same in every thread of a launch.

use crate::thread;

/// A value that every thread of the launch has. As a kernel's parameter, its launcher takes the plain `T`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Uniform<T>(T);

impl<T: Copy> Uniform<T> {
    /// Wraps `value`.
    ///
    /// # Safety
    /// Every thread of the launch that gets here has the same `value`.
    #[inline(always)]
    pub const unsafe fn new_unchecked(value: T) -> Self {
        Self(value)
    }

    /// The value.
    #[inline(always)]
    pub const fn get(&self) -> T {
        self.0
    }
}

macro_rules! arithmetic {
    ($($method:ident),*) => {$(
        #[doc = concat!("The `", stringify!($method), "` of two uniform values, which is uniform too.")]
        #[inline(always)]
        pub fn $method(self, other: Self) -> Self {
            Self(self.0.$method(other.0))
        }
    )*};
}

impl Uniform<u32> {
    arithmetic!(wrapping_add, wrapping_sub, wrapping_mul, saturating_add, saturating_sub, min, max);

    /// The wrapping sum with a constant.
    #[inline(always)]
    pub const fn wrapping_add_const<const C: u32>(self) -> Self {
        Self(self.0.wrapping_add(C))
    }

    /// The wrapping product with a constant.
    #[inline(always)]
    pub const fn wrapping_mul_const<const C: u32>(self) -> Self {
        Self(self.0.wrapping_mul(C))
    }
}

macro_rules! extents {
    ($($name:ident = $register:ident;)*) => {$(
        #[doc = concat!("[`thread::", stringify!($register), "`], as a uniform value.")]
        #[inline(always)]
        pub fn $name() -> Uniform<u32> {
            Uniform(thread::$register())
        }
    )*};
}

extents! {
    block_dim_x = blockDim_x;
    block_dim_y = blockDim_y;
    block_dim_z = blockDim_z;
    grid_dim_x = gridDim_x;
    grid_dim_y = gridDim_y;
    grid_dim_z = gridDim_z;
}
