//! The operators of [scans](crate::Device::inclusive_scan) and of
//! [reductions by key](crate::Device::reduce_by_key).

use crate::Element;
use std::marker::PhantomData;
use warpwright_kernels::element::Ranking;
use warpwright_kernels::operator::{self, Highest, Plus};

/// A way to combine elements of type `T`: [`Sum`], [`WideSum`], [`Min`] or [`Max`].
pub trait Operator<T: Element>: Copy + Sealed {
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
}
use sealed::Sealed;

macro_rules! operators {
    ($($name:ident -> $output:ty, on $operand:ty, as $in_kernel:ty = $value:expr;)*) => {$(
        impl Sealed for $name {}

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
