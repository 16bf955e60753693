//! Which elements a selection keeps.

use crate::memory::sealed::Stored;
use crate::primitives::expression::{Evaluator, Formula};
use crate::runtime::Span;
use crate::{Backend, Cuda, Element, Input, Mask, Result};
use std::marker::PhantomData;
use warpwright_kernels::algorithms::expression::Operation;
use warpwright_kernels::algorithms::select::RankRange;
use warpwright_kernels::element::ElementType;

/// A comparison of each element with a value. Floats compare as in Rust and NumPy: -0 equals +0, and
/// a NaN is only ever not equal.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Is<T> {
    Less(T),
    AtMost(T),
    Equal(T),
    NotEqual(T),
    AtLeast(T),
    Greater(T),
    /// From the first to the second, both included.
    Between(T, T),
}

impl<T> Is<T> {
    /// The same comparison, with its values converted.
    pub(crate) fn try_map<U>(self, convert: impl Fn(T) -> Result<U>) -> Result<Is<U>> {
        Ok(match self {
            Self::Less(value) => Is::Less(convert(value)?),
            Self::AtMost(value) => Is::AtMost(convert(value)?),
            Self::Equal(value) => Is::Equal(convert(value)?),
            Self::NotEqual(value) => Is::NotEqual(convert(value)?),
            Self::AtLeast(value) => Is::AtLeast(convert(value)?),
            Self::Greater(value) => Is::Greater(convert(value)?),
            Self::Between(least, greatest) => Is::Between(convert(least)?, convert(greatest)?),
        })
    }
}

impl<T: Element> Is<T> {
    /// The range of ranks that the comparison comes to, and whether it holds just outside that.
    pub(super) fn as_range(self) -> (RankRange, bool) {
        let range = match self {
            Self::Less(value) => RankRange::beyond(value, false),
            Self::AtMost(value) => RankRange::between(T::LOWEST, value),
            Self::Equal(value) | Self::NotEqual(value) => RankRange::between(value, value),
            Self::AtLeast(value) => RankRange::between(value, T::HIGHEST),
            Self::Greater(value) => RankRange::beyond(value, true),
            Self::Between(least, greatest) => RankRange::between(least, greatest),
        };
        // An empty range is all that lies outside the full one.
        (range.unwrap_or(RankRange::all()), matches!(self, Self::NotEqual(_)) != range.is_none())
    }

    /// The mask of those `values` for which the comparison holds.
    pub(super) fn as_mask<'a>(self, values: &Formula<'a>) -> Formula<'a> {
        let compare = |operation, value| values.clone().binary(operation, Formula::scalar(value));
        match self {
            Self::Less(value) => compare(Operation::Less, value),
            Self::AtMost(value) => compare(Operation::AtMost, value),
            Self::Equal(value) => compare(Operation::Equal, value),
            Self::NotEqual(value) => compare(Operation::NotEqual, value),
            Self::AtLeast(value) => compare(Operation::AtLeast, value),
            Self::Greater(value) => compare(Operation::Greater, value),
            Self::Between(least, greatest) => compare(Operation::AtLeast, least)
                .binary(Operation::And, compare(Operation::AtMost, greatest)),
        }
    }
}

/// Which elements to keep. Three things convert to it: an [`Is`], a [`Mask`], and a reference to an input of `u8`
/// flags, one for each element, where any but 0 keeps it.
pub struct Keep<'a, T, B: Backend = Cuda>(pub(super) Test<'a, T>, PhantomData<B>);

pub(super) enum Test<'a, T> {
    Comparison(Is<T>),
    Flags(Span<'a>),
    /// Its formula is a mask.
    Mask(Evaluator<'a>),
}

impl<'a, T: Element> Test<'a, T> {
    /// The mask of those `values` that pass.
    pub(super) fn as_mask(&self, values: &Evaluator<'a>) -> Result<Formula<'a>> {
        let shape = values.shape()?;
        match self {
            Self::Comparison(comparison) => Ok(comparison.as_mask(&values.formula)),
            Self::Flags(flags) => {
                Ok(Formula::array("flags", *flags, shape, ElementType::U8)?.is_nonzero())
            }
            Self::Mask(mask) => {
                mask.shape()?.broadcast_to(shape.shape()).map(|_| mask.formula.clone())
            }
        }
    }
}

impl<T: Element, B: Backend> From<Is<T>> for Keep<'_, T, B> {
    fn from(comparison: Is<T>) -> Self {
        Self(Test::Comparison(comparison), PhantomData)
    }
}

impl<'a, T, B: Backend, F: Input<u8, B> + Stored + ?Sized> From<&'a F> for Keep<'a, T, B> {
    fn from(flags: &'a F) -> Self {
        Self::by_flags(flags.view().span)
    }
}

impl<'a, T, B: Backend> From<&Mask<'a, B>> for Keep<'a, T, B> {
    fn from(mask: &Mask<'a, B>) -> Self {
        Self::by_mask(Evaluator::new::<B>(mask.formula.clone(), None))
    }
}

impl<'a, T, B: Backend> From<Mask<'a, B>> for Keep<'a, T, B> {
    fn from(mask: Mask<'a, B>) -> Self {
        Self::from(&mask)
    }
}

/// Anything that converts to a [`Keep`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say which `{T}` to keep on this device",
    note = "give a comparison such as `Is::Greater(x)`, a `Mask`, or a reference to a buffer of `u8` flags",
    note = "for your own test, wrap a closure in `warpwright_kernels::operator!`, or implement `warpwright_kernels::custom::Select` for a \
            struct, `instantiate!` it, and call `select_with`"
)]
pub trait IntoKeep<'a, T, B: Backend = Cuda> {
    /// The conversion.
    fn into_keep(self) -> Keep<'a, T, B>;
}

#[diagnostic::do_not_recommend]
impl<'a, T, B: Backend, K: Into<Keep<'a, T, B>>> IntoKeep<'a, T, B> for K {
    fn into_keep(self) -> Keep<'a, T, B> {
        self.into()
    }
}

impl<'a, T, B: Backend> Keep<'a, T, B> {
    /// `flags` are bytes in the memory of `B`.
    pub(crate) fn by_flags(flags: Span<'a>) -> Self {
        Self(Test::Flags(flags), PhantomData)
    }

    /// The formula is a mask, whose arrays are in the memory of `B`.
    pub(crate) fn by_mask(mask: Evaluator<'a>) -> Self {
        Self(Test::Mask(mask), PhantomData)
    }
}
