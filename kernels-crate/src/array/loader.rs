//! Where a reduction's elements come from.

use crate::element::{Accumulator, Element, Float, Native, convert};
use cuda_device::ext::Slice;

/// One or more arrays, from whose elements at a position a kernel makes one *item*.
///
/// The kernel decides which positions a thread loads, and how. The loader decides from which arrays, and what to
/// make of them. So a new source of items needs no new kernel.
pub trait Loader: Copy {
    /// What lies in memory.
    type Element: Element;
    /// What the kernel works on.
    type Item: Element;
    /// One `F` for each array.
    type Loaded<F>;

    /// The number of arrays.
    const ARRAYS: usize;

    /// The number of positions.
    fn capacity(&self) -> usize;

    /// Calls `load(array, padding)` for each array. The paddings are those that make the item `padding`.
    fn load<F>(
        &self,
        padding: Self::Item,
        load: impl Fn(&[Self::Element], Self::Element) -> F,
    ) -> Self::Loaded<F>;

    /// The item at the position that `get` picks from what was loaded of each array.
    fn item<F>(loaded: &Self::Loaded<F>, get: impl Fn(&F) -> Self::Element) -> Self::Item;
}

/// The elements of one array, as they are.
impl<T: Element> Loader for Slice<T> {
    type Element = T;
    type Item = T;
    type Loaded<F> = F;
    const ARRAYS: usize = 1;

    #[inline(always)]
    fn capacity(&self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn load<F>(&self, padding: T, load: impl Fn(&[T], T) -> F) -> F {
        load(self, padding)
    }

    #[inline(always)]
    fn item<F>(loaded: &F, get: impl Fn(&F) -> T) -> T {
        get(loaded)
    }
}

/// The products of two arrays' elements, each rounded to the type of their sum.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Products<T> {
    /// The first factors.
    pub a: Slice<T>,
    /// The second factors, of which there are as many.
    pub b: Slice<T>,
}

impl<T: Float> Loader for Products<T> {
    type Element = T;
    type Item = T::Sum;
    type Loaded<F> = [F; 2];
    const ARRAYS: usize = 2;

    #[inline(always)]
    fn capacity(&self) -> usize {
        self.a.len()
    }

    #[inline(always)]
    fn load<F>(&self, padding: T::Sum, load: impl Fn(&[T], T) -> F) -> [F; 2] {
        [load(&self.a, padding.to()), load(&self.b, convert(1.0f32))]
    }

    #[inline(always)]
    fn item<F>([a, b]: &[F; 2], get: impl Fn(&F) -> T) -> T::Sum {
        T::Sum::of(get(a)).times(T::Sum::of(get(b)))
    }
}
