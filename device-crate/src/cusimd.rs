//! A few numbers that a thread keeps in registers. Unlike a [`vector`](crate::vector), they promise no alignment.

use core::ops::Index;

/// A type of number that a [`CuSimd`] can hold.
pub trait SimdElement: Copy {}

macro_rules! elements {
    ($($ty:ty),*) => {
        $(impl SimdElement for $ty {})*
    };
}

elements!(u16, i16, u32, i32, f32, u64, i64, f64);

/// `N` numbers. An index that is not a constant may move them to local memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct CuSimd<T: SimdElement, const N: usize>([T; N]);

/// Two `f32`.
pub type Float2 = CuSimd<f32, 2>;
/// Four `f32`.
pub type Float4 = CuSimd<f32, 4>;

impl<T: SimdElement, const N: usize> CuSimd<T, N> {
    /// The group of these numbers.
    #[inline(always)]
    pub const fn new(numbers: [T; N]) -> Self {
        Self(numbers)
    }

    /// Number `I`, which the compiler checks.
    #[inline(always)]
    pub const fn get<const I: usize>(&self) -> T {
        const { assert!(I < N, "the index is out of bounds") };
        self.0[I]
    }

    /// The number at `index`. It panics if there is none.
    #[inline(always)]
    #[track_caller]
    pub fn at(&self, index: usize) -> T {
        self.0[index]
    }

    /// The numbers.
    #[inline(always)]
    pub const fn to_array(self) -> [T; N] {
        self.0
    }

    /// `N`.
    pub const fn len(&self) -> usize {
        N
    }

    /// Whether `N` is zero.
    pub const fn is_empty(&self) -> bool {
        N == 0
    }
}

impl<T: SimdElement, const N: usize> Index<usize> for CuSimd<T, N> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: usize) -> &T {
        &self.0[index]
    }
}

macro_rules! lanes {
    ($($name:ident = $index:literal),*) => {$(
        #[doc = concat!("Number ", $index, ".")]
        #[inline(always)]
        pub const fn $name(&self) -> T {
            self.0[$index]
        }
    )*};
}

impl<T: SimdElement> CuSimd<T, 2> {
    lanes!(x = 0, y = 1);

    /// Both numbers.
    #[inline(always)]
    pub const fn xy(self) -> (T, T) {
        (self.x(), self.y())
    }
}

impl<T: SimdElement> CuSimd<T, 4> {
    lanes!(x = 0, y = 1, z = 2, w = 3);

    /// All four numbers.
    #[inline(always)]
    pub const fn xyzw(self) -> (T, T, T, T) {
        (self.x(), self.y(), self.z(), self.w())
    }
}
