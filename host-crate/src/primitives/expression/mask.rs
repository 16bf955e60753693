//! Expressions whose values are true or false.

use super::expr::Expr;
use super::formula::Formula;
use crate::{Backend, Cuda, Element, Input, Result};
use std::marker::PhantomData;

/// An expression that is true or false at each position: a comparison such as [`Expr::lt`], or masks joined by `&`,
/// `|`, `^` and `!`.
///
/// It can [`choose`](Self::choose) between values, or tell a [selection](crate::Device::select) what to keep. Where an
/// array goes, it stands for bytes of 1 and 0. To make one from such bytes, write `Expr::new(&flags).ne(0)`.
///
/// ```
/// # use warpwright::Expr;
/// # let device = warpwright::Cpu::new();
/// let (ages, heights) = ([9u8, 30, 41, 70], [1.3f32, 1.8, 1.5, 1.7]);
/// let is_wanted = Expr::new(&ages).ge(18) & !Expr::new(&heights).lt(1.6);
/// assert_eq!(device.sum(&is_wanted)?, 2);
/// assert_eq!(device.download(&device.select(&ages, &is_wanted)?)?, [30, 70]);
/// assert_eq!(device.download(&device.nonzero::<u32, _>(&is_wanted)?)?, [1, 3]);
/// # Ok::<(), warpwright::Error>(())
/// ```
#[must_use = "a mask computes nothing until a device takes it"]
pub struct Mask<'a, B: Backend = Cuda> {
    pub(crate) formula: Formula<'a>,
    backend: PhantomData<B>,
}

impl<B: Backend> Clone for Mask<'_, B> {
    fn clone(&self) -> Self {
        Self::of(self.formula.clone())
    }
}

impl<B: Backend> From<&Self> for Mask<'_, B> {
    fn from(mask: &Self) -> Self {
        mask.clone()
    }
}

impl<'a, B: Backend> Mask<'a, B> {
    /// The `len` bits of a bitmap, from bit number `first` on. As in Arrow, bit `i` is bit `i % 8` of byte `i / 8`.
    ///
    /// ```
    /// # use warpwright::Mask;
    /// # let device = warpwright::Cpu::new();
    /// let keep = Mask::from_bits(&[0b1010_0000u8, 0b1], 5, 4)?;
    /// assert_eq!(device.download(&device.select(b"abcd", keep)?)?, b"acd");
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::OutOfRange`](crate::Error::OutOfRange) unless the `bytes` have all those bits.
    pub fn from_bits(
        bytes: &'a (impl Input<u8, B> + ?Sized),
        first: usize,
        len: usize,
    ) -> Result<Self> {
        Formula::bitmap(bytes.view().span, first, len).map(Self::of)
    }

    /// `chosen` where this is true, and elsewhere `other`: NumPy's `where`. Either can be a scalar.
    pub fn choose<T: Element>(
        &self,
        chosen: impl Into<Expr<'a, T, B>>,
        other: impl Into<Expr<'a, T, B>>,
    ) -> Expr<'a, T, B> {
        Expr::of(self.formula.clone().choose(chosen.into().formula, other.into().formula))
    }

    /// 1 where this is true, and elsewhere 0.
    pub fn cast<T: Element>(&self) -> Expr<'a, T, B> {
        self.choose(warpwright_kernels::element::convert::<u8, T>(1), T::zeroed())
    }

    /// `formula` is a mask, and its arrays are in the memory of `B`.
    pub(super) fn of(formula: Formula<'a>) -> Self {
        Self { formula, backend: PhantomData }
    }
}
