//! Your own operators, in our map, reduce, scan, select, merge and sort.
//!
//! Implement one of the traits, and [`instantiate!`](crate::instantiate) it for each type of element. That
//! defines kernels in your crate, which `Device::map_with` and its like then launch. Wrapped in `op::Custom`, a
//! reduction or a scan also works by rows, by segments, by key and streamed. An operator is plain data, so its
//! fields reach the GPU as arguments. [`operator!`](crate::operator!) writes all of this from a closure.
//!
//! ```
//! use bytemuck::{Pod, Zeroable};
//! use warpwright_kernels::custom::Map;
//!
//! #[derive(Clone, Copy, Pod, Zeroable)]
//! #[repr(C)]
//! struct Scale(f32);
//!
//! impl Map<u8> for Scale {
//!     type Output = f32;
//!
//!     fn apply(self, level: u8) -> f32 {
//!         self.0 * f32::from(level)
//!     }
//! }
//!
//! warpwright_kernels::instantiate!(map: Scale, u8);
//! ```

#[doc(hidden)]
pub mod closures;
#[doc(hidden)]
pub mod instances;
#[doc(hidden)]
pub mod operands;

pub use instances::{
    CompareKernel, MapKernel, ReduceByKeyKernel, ReduceKernel, ScanKernel, SelectKernel,
};
pub use operands::Operands;

use crate::element::Element;
use crate::operator::Aggregate;
use bytemuck::{Pod, Zeroable};

/// A function of each element. If `T` is [a tuple](Operands), it is a function of several arrays' elements at one index,
/// and of that index too if a member is a `usize`.
pub trait Map<T>: Pod + Send + Sync {
    /// What it gives.
    type Output: Element;

    /// The result for one element. It may also be called on zeros, whose results are dropped.
    fn apply(self, element: T) -> Self::Output;
}

/// A test of each element.
pub trait Select<T>: Pod + Send + Sync {
    /// Whether to keep the element. It may also be called on other values, whose results are dropped.
    fn keeps(self, element: T) -> bool;
}

/// An order of elements, which may be any plain structs of up to 3 KiB.
///
/// It must be a strict weak order, as `<` is on integers. If it is not, a sort or a merge gives unspecified elements of
/// its input, and touches no other memory.
pub trait Compare<T>: Pod + Send + Sync {
    /// Whether `a` must come before `b`. It is only called on elements of the input.
    fn precedes(self, a: T, b: T) -> bool;
}

/// A way to total elements. It must be associative, and need not commute.
pub trait Reduce<T>: Pod + Send + Sync {
    /// What stands for some adjacent elements: a number, or a struct of them.
    type Total: Pod + Send + Sync;

    /// The total of no elements, which changes no other.
    fn identity(self) -> Self::Total;

    /// The total of one element.
    fn lift(self, element: T) -> Self::Total;

    /// The total of two adjacent runs.
    fn combine(self, earlier: Self::Total, later: Self::Total) -> Self::Total;
}

/// A reduction whose running totals are wanted. It may also be given zeros after the last element.
pub trait Scan<T>: Reduce<T> {
    /// What is written for each.
    type Output: Element;

    /// Whether `combine` is exactly associative, as wrapping integers are and floats are not.
    ///
    /// A scan then takes about four calls of `combine` for each element. Otherwise it keeps to the tree of a
    /// reduction, which takes one more for each doubling of the length.
    const IS_EXACT: bool = false;

    /// The output for a total.
    fn lower(self, total: Self::Total) -> Self::Output;
}

/// A user's [`Reduce`] as an [`Aggregate`], whose outputs are the totals themselves.
#[doc(hidden)]
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Totals<O>(pub O);

/// A user's [`Scan`] as an [`Aggregate`], whose outputs are lowered.
#[doc(hidden)]
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Lowered<O>(pub O);

/// The part of an [`Aggregate`] that a [`Reduce`] gives.
macro_rules! monoid_of_operator {
    () => {
        type Total = O::Total;

        #[inline(always)]
        fn identity(self) -> O::Total {
            self.0.identity()
        }

        #[inline(always)]
        fn lift(self, element: T) -> O::Total {
            self.0.lift(element)
        }

        #[inline(always)]
        fn combine(self, earlier: O::Total, later: O::Total) -> O::Total {
            self.0.combine(earlier, later)
        }
    };
}

impl<T, O: Reduce<T>> Aggregate<T> for Totals<O> {
    type Output = O::Total;
    monoid_of_operator!();

    #[inline(always)]
    fn lower(self, total: O::Total) -> O::Total {
        total
    }

    #[inline(always)]
    fn finish(self, total: O::Total, _len: usize) -> O::Total {
        total
    }
}

impl<T, O: Scan<T>> Aggregate<T> for Lowered<O> {
    type Output = O::Output;
    const IS_EXACT: bool = O::IS_EXACT;
    monoid_of_operator!();

    #[inline(always)]
    fn lower(self, total: O::Total) -> O::Output {
        self.0.lower(total)
    }
}
