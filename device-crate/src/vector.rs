//! Small arrays that are aligned to their size, so that a thread moves one in a single access.

use bytemuck::{Pod, Zeroable};

/// One of this module's types.
pub trait VectorType: Pod {
    /// What it holds.
    type Element: Pod;
}

macro_rules! vectors {
    ($($name:ident = [$element:ty; $lanes:literal], $align:literal;)*) => {$(
        #[doc = concat!(stringify!($lanes), " `", stringify!($element), "`, aligned to ", stringify!($align), " bytes.")]
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        #[repr(C, align($align))]
        pub struct $name(pub [$element; $lanes]);

        // SAFETY: it is an array of numbers, with no padding.
        unsafe impl Zeroable for $name {}
        // SAFETY: any bits are such numbers, and there is no padding.
        unsafe impl Pod for $name {}

        impl VectorType for $name {
            type Element = $element;
        }

        impl $name {
            /// The vector of these elements.
            #[inline(always)]
            pub const fn new(elements: [$element; $lanes]) -> Self {
                Self(elements)
            }

            /// The vector with `value` in each lane.
            #[inline(always)]
            pub const fn splat(value: $element) -> Self {
                Self([value; $lanes])
            }

            /// The elements.
            #[inline(always)]
            pub const fn to_array(self) -> [$element; $lanes] {
                self.0
            }

            /// The elements.
            #[inline(always)]
            pub fn as_slice(&self) -> &[$element] {
                &self.0
            }

            /// The elements, to change.
            #[inline(always)]
            pub fn as_mut_slice(&mut self) -> &mut [$element] {
                &mut self.0
            }
        }
    )*};
}

vectors! {
    F32x2 = [f32; 2], 8;
    F32x4 = [f32; 4], 16;
    F64x2 = [f64; 2], 16;
    U32x2 = [u32; 2], 8;
    U32x4 = [u32; 4], 16;
    U16x4 = [u16; 4], 8;
    U16x8 = [u16; 8], 16;
}

/// `elements` as vectors, if they are aligned and make a whole number of them.
#[inline(always)]
pub fn as_vectors<V: VectorType>(elements: &[V::Element]) -> Option<&[V]> {
    bytemuck::try_cast_slice(elements).ok()
}

/// [`as_vectors`], to change.
#[inline(always)]
pub fn as_vectors_mut<V: VectorType>(elements: &mut [V::Element]) -> Option<&mut [V]> {
    bytemuck::try_cast_slice_mut(elements).ok()
}

/// Whether [`as_vectors`] would succeed.
#[inline(always)]
pub fn is_viewable<V: VectorType>(elements: &[V::Element]) -> bool {
    as_vectors::<V>(elements).is_some()
}
