//! The primitives, for callers who learn the element type and the shape at run time.
//!
//! A command, a file format or another language's binding holds arrays whose type is a value. It describes each as
//! an [`AnyView`], and asks the [`Front`] for a primitive. That gives a [`Prepared`] call, which knows the types and
//! shapes of its results, and can write them to new arrays or to the caller's own.
//!
//! ```
//! use warpwright::dynamic::{Along, AnyView, ElementType, Operator};
//! # let device = warpwright::Cpu::new();
//!
//! // These three could have come from a file.
//! let (bytes, element_type, shape) = (device.upload(&[1u8, 2, 3, 4, 5, 6])?, ElementType::I8, [2, 3]);
//! let matrix = AnyView::from_bytes(&bytes, element_type, &shape)?;
//!
//! let call = device.dynamic().reduce(matrix, Operator::WideSum.into(), Along::LastAxis)?;
//! assert_eq!(call.outputs()[0].element_type, ElementType::I64);
//! let [sums] = call.run()?;
//! assert_eq!(sums.shape(), [2]);
//! assert_eq!(device.download(&sums.view().typed::<i64>()?)?, [6, 15]);
//! # Ok::<(), warpwright::Error>(())
//! ```
//!
//! Each call has the meaning, the bits and the speed of the [`Device`] method of the same name. On the
//! [`Cpu`](crate::Cpu), using a primitive from here compiles its kernels for every type.
//!
//! An array may have [strides](AnyView::rearrange), and an input may be an [expression](AnyView#expressions). New
//! results are dense, with the last axis varying fastest. Indices may have any of the four [index](crate::Index)
//! types. No result carries a count: a compaction returns its count as its last output, and
//! [`AnyView::with_count`] gives a count to an input.

/// Evaluates `$body` with `$T` as one of some element types, and otherwise returns an [`Error::WrongType`].
macro_rules! with_one_of {
    ($found:expr, $argument:expr, $expected:expr, [$($case:ident: $ty:ty),*], |$T:ident| $body:expr) => {
        match $found {
            $($crate::dynamic::ElementType::$case => {
                type $T = $ty;
                $body
            })*
            found => return Err($crate::Error::WrongType { argument: $argument, found, expected: $expected }),
        }
    };
}

macro_rules! with_float {
    ($found:expr, $argument:expr, |$T:ident| $body:expr) => {
        with_one_of!($found, $argument, "a float", [F16: $crate::f16, Bf16: $crate::bf16, F32: f32, F64: f64], |$T| $body)
    };
}

macro_rules! with_index {
    ($found:expr, $argument:expr, |$I:ident| $body:expr) => {
        with_one_of!($found, $argument, "u32, i32, u64 or i64", [U32: u32, I32: i32, U64: u64, I64: i64], |$I| $body)
    };
}

/// Evaluates `$body` with `$T` as the unsigned integer that has the width of an element type. That serves for
/// elements which are only moved.
macro_rules! with_width {
    ($element_type:expr, |$T:ident| $body:expr) => {
        with_width!(@arms $element_type, $T, $body, 1 => u8, 2 => u16, 4 => u32, _ => u64)
    };
    (@arms $element_type:expr, $T:ident, $body:expr, $($size:pat => $ty:ty),*) => {
        match $element_type.size() {$(
            $size => {
                type $T = $ty;
                $body
            }
        )*}
    };
}

mod aggregates;
mod arrays;
mod compactions;
mod expressions;
mod indexing;
mod maps;
mod matmul;
mod orders;
mod parts;
mod preload;
mod prepared;
mod quantiles;
mod rehearsals;
mod samples;
mod sequences;
mod staging;
mod views;

pub use aggregates::{Operator, Reduction};
pub use arrays::{AnyArray, Description, Scalar};
pub use compactions::Condition;
pub use expressions::{Binary, Unary};
pub use maps::{Distribution, Edges, Temperature};
pub use parts::Along;
pub use preload::Family;
pub use prepared::Prepared;
pub use quantiles::QuantileMethod;
pub use views::{AnyView, AnyViewMut};
pub use warpwright_kernels::element::{ElementType, Kind};
#[doc(inline)]
pub use warpwright_kernels::with_element;

use crate::{Backend, Cuda, Device};
use parts::Parts;

#[cfg(doc)]
use crate::Error;

/// The primitives of a [`Device`], on arrays of any type. [`Device::dynamic`] makes one.
///
/// # Errors
/// A method checks types and shapes, and gives [`Error::WrongType`], [`Error::ShapeMismatch`] or
/// [`Error::WrongRank`]. Running the call then gives the errors of the `Device` method of the same name.
pub struct Front<'a, B: Backend = Cuda>(&'a Device<B>);

impl<B: Backend> Clone for Front<'_, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B: Backend> Copy for Front<'_, B> {}

/// # Types chosen at run time
impl<B: Backend> Device<B> {
    /// The primitives, for arrays whose element type and shape are [run-time values](self).
    pub fn dynamic(&self) -> Front<'_, B> {
        Front(self)
    }
}
