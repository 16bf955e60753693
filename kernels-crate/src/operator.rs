//! The operators of scans and of reductions by key.

use crate::element::{Accumulator, Element, Kind, Native, Rank, Ranking, convert};
use bytemuck::{Pod, Zeroable};
use core::marker::PhantomData;

/// An associative way to combine elements of type `T`. It need not commute.
pub trait Operator<T>: Pod + Send + Sync {
    /// What is known about a run of elements. It has 4 or 8 bytes.
    type Total: Pod + Send + Sync;
    /// What a total is written as.
    type Output: Element;

    /// Whether every order of combining gives the same bits.
    const IS_EXACT: bool;

    /// The total that changes no other, on either side.
    fn identity(self) -> Self::Total;

    /// The total that is shown for no elements.
    #[inline(always)]
    fn empty(self) -> Self::Total {
        self.identity()
    }

    /// The total of one element.
    fn lift(self, element: T) -> Self::Total;

    /// The total of one run and then another.
    fn combine(self, earlier: Self::Total, later: Self::Total) -> Self::Total;

    /// The output for a total.
    fn lower(self, total: Self::Total) -> Self::Output;
}

/// Addition, with outputs of type `O`. It accumulates in [`O::Wide`](Element::Wide).
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Plus<O>(pub PhantomData<O>);

impl<T: Element, O: Element> Operator<T> for Plus<O> {
    type Total = O::Wide;
    type Output = O;
    const IS_EXACT: bool = !matches!(O::KIND, Kind::Float);

    /// Adding +0 would turn a -0 into +0.
    #[inline(always)]
    fn identity(self) -> O::Wide {
        if O::KIND == Kind::Float { convert(-0.0f32) } else { Zeroable::zeroed() }
    }

    #[inline(always)]
    fn empty(self) -> O::Wide {
        Zeroable::zeroed()
    }

    #[inline(always)]
    fn lift(self, element: T) -> O::Wide {
        convert(element)
    }

    #[inline(always)]
    fn combine(self, earlier: O::Wide, later: O::Wide) -> O::Wide {
        earlier.plus(later)
    }

    #[inline(always)]
    fn lower(self, total: O::Wide) -> O {
        total.to()
    }
}

/// The element of highest rank: a minimum or a maximum, on [`Bits`](Element::Bits).
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Highest(pub Ranking);

impl<B: Element> Operator<B> for Highest {
    type Total = Rank<B>;
    type Output = B;
    const IS_EXACT: bool = true;

    #[inline(always)]
    fn identity(self) -> Rank<B> {
        Zeroable::zeroed()
    }

    #[inline(always)]
    fn lift(self, element: B) -> Rank<B> {
        self.0.rank(element)
    }

    #[inline(always)]
    fn combine(self, earlier: Rank<B>, later: Rank<B>) -> Rank<B> {
        earlier.max(later)
    }

    #[inline(always)]
    fn lower(self, total: Rank<B>) -> B {
        self.0.element(total)
    }
}

/// Calls `$each!(arguments.., Operator, T);` for each built-in operator and each type that it takes.
/// Signed integers add as their bits do, so they need their own instances only to widen.
#[macro_export]
macro_rules! each_operator {
    ($each:ident $(, $argument:tt)*) => {
        $crate::each_operator!(@each $each [$($argument,)*]
            Plus<u8>, u8; Plus<u16>, u16; Plus<u32>, u32; Plus<u64>, u64;
            Plus<f16>, f16; Plus<bf16>, bf16; Plus<f32>, f32; Plus<f64>, f64;
            Plus<u64>, u8; Plus<u64>, u16; Plus<u64>, u32;
            Plus<i64>, i8; Plus<i64>, i16; Plus<i64>, i32; Plus<i64>, i64;
            Plus<f32>, f16; Plus<f32>, bf16;
            Highest, u8; Highest, u16; Highest, u32; Highest, u64;
        );
    };
    (@each $each:ident $arguments:tt $($operator:ty, $element:ty;)*) => {
        $($crate::each_operator!(@one $each $arguments $operator, $element);)*
    };
    (@one $each:ident [$($argument:tt)*] $operator:ty, $element:ty) => {
        $each!($($argument)* $operator, $element);
    };
}
