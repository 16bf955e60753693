//! The operators of [scans](crate::Device::inclusive_scan), of
//! [reductions by key](crate::Device::reduce_by_key), and of
//! [reductions of rows and segments](crate::Device::reduce).

use crate::index::check_fits;
use crate::{Backend, Cuda, Element, Index, Result, Segments};
use std::marker::PhantomData;
use warpwright_kernels::element::Ranking;
use warpwright_kernels::operator::{self, Highest, Plus};
use warpwright_kernels::segmented::{self, ArgBest, Fold, Plain};

/// A way to combine elements of type `T`: [`Sum`], [`WideSum`], [`Min`] or [`Max`].
pub trait Operator<T: Element>: Copy + BuiltIn {
    /// The type of its results.
    type Output: Element;

    /// What the kernel takes a `T` to be.
    #[doc(hidden)]
    type Operand: Element;
    #[doc(hidden)]
    type InKernel: operator::Operator<Self::Operand>;
    #[doc(hidden)]
    fn in_kernel(self) -> Self::InKernel;
}

/// Addition, with results of the input's type. Integers wrap, and 16-bit floats accumulate in `f32`.
#[derive(Clone, Copy, Debug)]
pub struct Sum;

/// Addition, with results of the type of a [`sum`](crate::Device::sum): 64 bits for integers, and
/// `f32` for 16-bit floats.
#[derive(Clone, Copy, Debug)]
pub struct WideSum;

/// The least element. A NaN wins, and -0 is below +0. Of no elements it is the type's greatest value.
#[derive(Clone, Copy, Debug)]
pub struct Min;

/// The greatest element. A NaN wins, and +0 is above -0. Of no elements it is the type's least value.
#[derive(Clone, Copy, Debug)]
pub struct Max;

mod sealed {
    pub trait Sealed {}
    /// An operator. With no type parameter, it shows that the implementations below cannot overlap.
    pub trait BuiltIn: Sealed {}
}
use sealed::{BuiltIn, Sealed};

macro_rules! operators {
    ($($name:ident -> $output:ty, on $operand:ty, as $in_kernel:ty = $value:expr;)*) => {$(
        impl Sealed for $name {}
        impl BuiltIn for $name {}

        impl<T: Element> Operator<T> for $name {
            type Output = $output;
            type Operand = $operand;
            type InKernel = $in_kernel;

            fn in_kernel(self) -> $in_kernel {
                $value
            }
        }
    )*};
}

operators! {
    Sum -> T, on T::Summand, as Plus<T::Summand> = Plus(PhantomData);
    WideSum -> T::Sum, on T, as Plus<T::Sum> = Plus(PhantomData);
    Min -> T, on T::Bits, as Highest = Highest(Ranking::toward::<T>(false));
    Max -> T, on T::Bits, as Highest = Highest(Ranking::toward::<T>(true));
}

/// An operator or a reduction, for each of some rows or segments.
pub struct Within<'a, O, B: Backend = Cuda> {
    pub(crate) operator: O,
    pub(crate) segments: Segments<'a, B>,
}

impl<O: Copy, B: Backend> Clone for Within<'_, O, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<O: Copy, B: Backend> Copy for Within<'_, O, B> {}

macro_rules! within {
    ($([$($generics:tt)*] $operator:ty),*) => {$(
        impl<$($generics)*> $operator {
            /// The same, for each of some [`Rows`](crate::Rows) or [`Segments`].
            pub fn within<'a, B: Backend>(self, segments: impl Into<Segments<'a, B>>) -> Within<'a, Self, B> {
                Within { operator: self, segments: segments.into() }
            }
        }
    )*};
}

within!([] Sum, [] WideSum, [] Min, [] Max, [] Mean, [I: Index] Arg<I>);

/// What a scan takes: an [`Operator`], or one [`Within`] rows or segments.
pub trait Scan<T: Element, B: Backend = Cuda>: Copy + Sealed {
    /// The type of its results.
    type Output: Element;

    #[doc(hidden)]
    type Operator: Operator<T, Output = Self::Output>;
    #[doc(hidden)]
    fn split(&self) -> (Self::Operator, Option<Segments<'_, B>>);
}

impl<T: Element, B: Backend, O: Operator<T> + BuiltIn> Scan<T, B> for O {
    type Output = O::Output;
    type Operator = O;

    fn split(&self) -> (O, Option<Segments<'_, B>>) {
        (*self, None)
    }
}

impl<O, B: Backend> Sealed for Within<'_, O, B> {}

impl<T: Element, B: Backend, O: Operator<T>> Scan<T, B> for Within<'_, O, B> {
    type Output = O::Output;
    type Operator = O;

    fn split(&self) -> (O, Option<Segments<'_, B>>) {
        (self.operator, Some(self.segments))
    }
}

/// A way to reduce each row or segment: an [`Operator`], [`Mean`], [`argmin`] or [`argmax`].
pub trait Reduction<T: Element>: Copy + Sealed {
    /// The type of its results.
    type Output: Element;

    #[doc(hidden)]
    type Operand: Element;
    #[doc(hidden)]
    type Fold: Fold<Self::Operand>;
    #[doc(hidden)]
    fn fold(self) -> Self::Fold;
    #[doc(hidden)]
    fn check_width(_width: usize) -> Result<()> {
        Ok(())
    }
}

impl<T: Element, O: Operator<T> + BuiltIn> Reduction<T> for O {
    type Output = O::Output;
    type Operand = O::Operand;
    type Fold = Plain<O::InKernel>;

    fn fold(self) -> Self::Fold {
        Plain(self.in_kernel())
    }
}

/// The mean, with the type of [`mean`](crate::Device::mean).
#[derive(Clone, Copy, Debug)]
pub struct Mean;

impl Sealed for Mean {}

impl<T: Element> Reduction<T> for Mean {
    type Output = T::Mean;
    type Operand = T;
    type Fold = segmented::Mean<T>;

    fn fold(self) -> Self::Fold {
        segmented::Mean(PhantomData)
    }
}

/// [`argmin`] or [`argmax`], with indices of type `I`.
#[derive(Clone, Copy, Debug)]
pub struct Arg<I> {
    greatest: bool,
    index: PhantomData<I>,
}

/// The index in its row or segment of the first least element, or of the first NaN.
pub fn argmin<I: Index>() -> Arg<I> {
    Arg { greatest: false, index: PhantomData }
}

/// The index in its row or segment of the first greatest element, or of the first NaN.
pub fn argmax<I: Index>() -> Arg<I> {
    Arg { greatest: true, index: PhantomData }
}

impl<I> Sealed for Arg<I> {}

impl<T: Element, I: Index> Reduction<T> for Arg<I> {
    type Output = I;
    type Operand = T::Bits;
    type Fold = ArgBest;

    fn fold(self) -> ArgBest {
        ArgBest::new::<T, I>(self.greatest)
    }

    fn check_width(width: usize) -> Result<()> {
        check_fits::<I>(width)
    }
}
