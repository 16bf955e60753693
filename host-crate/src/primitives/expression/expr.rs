//! Expressions whose element type is known at compile time.

use super::formula::Formula;
use super::mask::Mask;
use crate::array::index_type;
use crate::memory::{Known, OnTheDevice};
use crate::runtime::Span;
use crate::{Backend, Cuda, Dims, Element, Error, Float, Index, Input, Result};
use std::marker::PhantomData;
use warpwright_kernels::algorithms::expression::Operation;

/// Elementwise arithmetic on arrays and scalars, which is recorded now and computed later, in one pass.
///
/// Build one with Rust's operators and the methods below. [`evaluate`](crate::Device::evaluate) stores its values. A
/// reduction or a selection takes it as it takes an array, and stores none.
///
/// ```
/// # use warpwright::Expr;
/// # let device = warpwright::Cpu::new();
/// let (prices, discounts, days) = ([10.0f32, 20.0, 40.0], [0.5f32, 0.25, 0.0], [3i32, 400, 7]);
/// let charge = Expr::new(&prices) * (1.0 - Expr::new(&discounts));
/// assert_eq!(device.download(&device.evaluate(&charge)?)?, [5.0, 15.0, 40.0]);
///
/// let this_year = Expr::new(&days).lt(365);
/// assert_eq!(device.sum(&this_year.choose(&charge, 0.0))?, 45.0);
/// # Ok::<(), warpwright::Error>(())
/// ```
///
/// - **Both sides of an operator have one type**, as in Rust. Mix types with [`cast`](Self::cast), or through a
///   [`Mask`]. Either side can be a scalar, and an expression that is used twice can be borrowed.
/// - **Shapes broadcast**, by NumPy's rule. Shapes that do not are an [`Error::CannotBroadcast`] of the call that takes
///   the expression.
/// - **Each operation rounds or wraps to the type**, so the bits are those of one call for each, on every device.
/// - **Integers** wrap. `/` and `%` round toward zero, and **give 0 if the divisor is 0**. A shift by the width or more,
///   or by a negative amount, shifts out every bit.
/// - **Any length works.** One of more than about 60 operations or 8 arrays is split, and parts of it go to scratch.
#[must_use = "an expression computes nothing until a device takes it"]
pub struct Expr<'a, T, B: Backend = Cuda, L = Known> {
    pub(super) formula: Formula<'a>,
    pub(super) count: Option<Span<'a>>,
    types: PhantomData<(T, B, L)>,
}

impl<T, B: Backend, L> Clone for Expr<'_, T, B, L> {
    fn clone(&self) -> Self {
        Self { formula: self.formula.clone(), ..*self }
    }
}

impl<T: Element, B: Backend> From<T> for Expr<'_, T, B> {
    /// A scalar, which broadcasts to any shape.
    fn from(value: T) -> Self {
        Self::of(Formula::scalar(value))
    }
}

impl<T, B: Backend> From<&Self> for Expr<'_, T, B> {
    fn from(expression: &Self) -> Self {
        expression.clone()
    }
}

/// Defines methods that take a second value.
macro_rules! with_other {
    ($($(#[$doc:meta])* $name:ident -> $result:ty = $operation:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self, other: impl Into<Self>) -> $result {
            <$result>::of(self.formula.clone().binary(Operation::$operation, other.into().formula))
        }
    )*};
}

impl<'a, T: Element, B: Backend> Expr<'a, T, B> {
    /// The elements of a flat array. One with a single element is a scalar that lies on the device.
    pub fn new(input: &'a (impl Input<T, B> + ?Sized)) -> Self {
        Self::shaped(input, &[input.view().len()]).expect("a buffer has its own length")
    }

    /// The elements of an array of this `shape`. Beside a matrix, the shape `[rows, 1]` gives a value to each row, and
    /// `[width]` to each column.
    ///
    /// ```
    /// # use warpwright::Expr;
    /// # let device = warpwright::Cpu::new();
    /// let (matrix, of_rows, of_columns) = ([1, 2, 3, 4, 5, 6], [10, 100], [0, 1, 2]);
    /// let result = Expr::shaped(&matrix, &[2, 3])? * Expr::shaped(&of_rows, &[2, 1])? + Expr::new(&of_columns);
    /// assert_eq!(device.download(&device.evaluate(&result)?)?, [10, 21, 32, 400, 501, 602]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`Dims::new`], and [`Error::LengthMismatch`] unless `input` has the elements of the shape.
    pub fn shaped(input: &'a (impl Input<T, B> + ?Sized), shape: &[usize]) -> Result<Self> {
        Self::strided(input, Dims::new(shape)?)
    }

    /// The elements of any `view` of an array.
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] or [`Error::StridesOutOfRange`] if `input` is not the buffer that `view` describes.
    pub fn strided(input: &'a (impl Input<T, B> + ?Sized), view: Dims) -> Result<Self> {
        Formula::array("input", input.view().span, view, T::TYPE).map(Self::of)
    }

    /// The shape of the result.
    ///
    /// # Errors
    /// [`Error::CannotBroadcast`] or [`Error::ShapeTooLarge`] if the shapes of its arrays do not go together.
    pub fn dims(&self) -> Result<Dims> {
        super::graph::Graph::new(&self.formula).shape()
    }

    /// The same expression, of which only the first `count[0]` elements count. It can no longer be an operand.
    ///
    /// ```
    /// # use warpwright::{Expr, Is};
    /// # let device = warpwright::Cpu::new();
    /// let positive = device.select(&[3, -1, 4], Is::Greater(0))?;
    /// let doubled = (Expr::new(positive.values()) * 2).with_count(positive.count())?;
    /// assert_eq!(device.download(&device.evaluate(&doubled)?)?, [6, 8]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] unless `count` has one element.
    pub fn with_count(
        &self,
        count: &'a (impl Input<u64, B> + ?Sized),
    ) -> Result<Expr<'a, T, B, OnTheDevice>> {
        Error::check_len("count", count.view().len(), 1)?;
        Ok(Expr {
            formula: self.formula.clone(),
            count: Some(count.view().span),
            types: PhantomData,
        })
    }

    /// The values as another type, by the rules of [`cast`](crate::Device::cast).
    pub fn cast<U: Element>(&self) -> Expr<'a, U, B> {
        Expr::of(self.formula.clone().cast(U::TYPE))
    }

    /// The magnitude. That of a signed type's least integer wraps, and so is that integer.
    pub fn abs(&self) -> Self {
        Self::of(self.formula.clone().magnitude())
    }

    with_other! {
        /// The lesser of the two. A NaN wins, and -0 is below +0.
        min -> Self = Min;
        /// The greater of the two. A NaN wins, and +0 is above -0.
        max -> Self = Max;
        /// Where this is less than `other`. Floats compare as in Rust: a NaN is only ever not equal.
        lt -> Mask<'a, B> = Less;
        /// Where this is at most `other`.
        le -> Mask<'a, B> = AtMost;
        /// Where this is greater than `other`.
        gt -> Mask<'a, B> = Greater;
        /// Where this is at least `other`.
        ge -> Mask<'a, B> = AtLeast;
        /// Where the two are equal.
        eq -> Mask<'a, B> = Equal;
        /// Where the two are not equal.
        ne -> Mask<'a, B> = NotEqual;
    }

    /// `formula` has values of type `T`, and its arrays are in the memory of `B`.
    pub(super) fn of(formula: Formula<'a>) -> Self {
        Self { formula, count: None, types: PhantomData }
    }
}

impl<I: Index, B: Backend> Expr<'_, I, B> {
    /// The index of each element of an array of this `shape`, counted with the last axis varying fastest. It reads no
    /// memory.
    ///
    /// ```
    /// # use warpwright::Expr;
    /// # let device = warpwright::Cpu::new();
    /// let (row, column) = (Expr::<u32, _>::index(&[3, 1])?, Expr::index(&[3])?);
    /// assert_eq!(device.download(&device.evaluate(&column.le(row))?)?, [1, 0, 0, 1, 1, 0, 1, 1, 1]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`Dims::new`], and [`Error::IndexOverflow`] if `I` is too narrow.
    pub fn index(shape: &[usize]) -> Result<Self> {
        let dims = Dims::new(shape)?;
        index_type::<I>().check_indexes(dims.len())?;
        Ok(Self::of(Formula::index(dims, I::TYPE)))
    }
}

/// Defines methods that are functions of one float.
macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident = $operation:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self) -> Self {
            Self::of(self.formula.clone().function(Operation::$operation))
        }
    )*};
}

impl<T: Float, B: Backend> Expr<'_, T, B> {
    functions! {
        /// The nearest whole number. Ties go to the even one, as in NumPy.
        round = Round;
        /// The greatest whole number that is not above the value.
        floor = Floor;
        /// The least whole number that is not below the value.
        ceil = Ceil;
        /// The value without its fraction.
        trunc = Truncate;
        /// The square root, correctly rounded.
        sqrt = Sqrt;
        /// `e` to the power of the value, within one unit in the last place.
        exp = Exp;
        /// The natural logarithm, within three units in the last place.
        log = Log;
        /// The hyperbolic tangent, within three units in the last place.
        tanh = Tanh;
    }
}
