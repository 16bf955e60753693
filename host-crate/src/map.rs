//! Maps: one launch each, and no scratch.

use crate::{Backend, Buffer, Device, Element, Error, Input, Output, Result};
use warpwright_kernels::map;

/// Maps. Integer arithmetic wraps, and float arithmetic rounds once, to nearest.
impl<B: Backend> Device<B> {
    /// `a[i] + b[i]`.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// let sums = device.add(&[1u8, 255], &[2, 2])?;
    /// assert_eq!(device.download(&sums)?, [3, 1]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn add<T: Element>(
        &self,
        a: &(impl Input<T, B> + ?Sized),
        b: &(impl Input<T, B> + ?Sized),
    ) -> Result<Buffer<T, B>> {
        self.produce(a.view().len(), |out| self.add_into(a, b, out))
    }

    /// Enqueues [`add`](Self::add).
    pub fn add_into<T: Element>(
        &self,
        a: &(impl Input<T, B> + ?Sized),
        b: &(impl Input<T, B> + ?Sized),
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        let (a, b, mut out) = (a.view(), b.view(), out.view_mut());
        Error::check_len("b", b.len(), a.len())?;
        Error::check_len("out", out.len(), a.len())?;
        map::add(self, map::config::<T>(out.len()), &a, &b, &mut out)
    }

    /// `a[i] * b[i]`.
    pub fn multiply<T: Element>(
        &self,
        a: &(impl Input<T, B> + ?Sized),
        b: &(impl Input<T, B> + ?Sized),
    ) -> Result<Buffer<T, B>> {
        self.produce(a.view().len(), |out| self.multiply_into(a, b, out))
    }

    /// Enqueues [`multiply`](Self::multiply).
    pub fn multiply_into<T: Element>(
        &self,
        a: &(impl Input<T, B> + ?Sized),
        b: &(impl Input<T, B> + ?Sized),
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        let (a, b, mut out) = (a.view(), b.view(), out.view_mut());
        Error::check_len("b", b.len(), a.len())?;
        Error::check_len("out", out.len(), a.len())?;
        map::multiply(self, map::config::<T>(out.len()), &a, &b, &mut out)
    }

    /// `input[i] * input[i]`.
    pub fn square<T: Element>(&self, input: &(impl Input<T, B> + ?Sized)) -> Result<Buffer<T, B>> {
        self.produce(input.view().len(), |out| self.square_into(input, out))
    }

    /// Enqueues [`square`](Self::square).
    pub fn square_into<T: Element>(
        &self,
        input: &(impl Input<T, B> + ?Sized),
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        let (input, mut out) = (input.view(), out.view_mut());
        Error::check_len("out", out.len(), input.len())?;
        map::square(self, map::config::<T>(out.len()), &input, &mut out)
    }

    /// `len` copies of `value`.
    pub fn fill<T: Element>(&self, value: T, len: usize) -> Result<Buffer<T, B>> {
        self.produce(len, |out| self.fill_into(value, out))
    }

    /// Enqueues [`fill`](Self::fill).
    pub fn fill_into<T: Element>(
        &self,
        value: T,
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        let mut out = out.view_mut();
        map::fill(self, map::config::<T>(out.len()), value, &mut out)
    }

    /// `start + i`, for each `i` below `len`. Floats are added in `f64`, and then rounded.
    pub fn iota<T: Element>(&self, start: T, len: usize) -> Result<Buffer<T, B>> {
        self.produce(len, |out| self.iota_into(start, out))
    }

    /// Enqueues [`iota`](Self::iota).
    pub fn iota_into<T: Element>(
        &self,
        start: T,
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        let mut out = out.view_mut();
        map::iota(self, map::config::<T>(out.len()), start, &mut out)
    }

    /// `input[i] as To`, by Rust's rules: a float that becomes an integer is truncated and
    /// saturates, and NaN gives 0.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// let bytes = device.cast::<u8, _>(&[2.9f32, -1.0, 300.0, f32::NAN])?;
    /// assert_eq!(device.download(&bytes)?, [2, 0, 255, 0]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn cast<To: Element, From: Element>(
        &self,
        input: &(impl Input<From, B> + ?Sized),
    ) -> Result<Buffer<To, B>> {
        self.produce(input.view().len(), |out| self.cast_into(input, out))
    }

    /// Enqueues [`cast`](Self::cast).
    pub fn cast_into<To: Element, From: Element>(
        &self,
        input: &(impl Input<From, B> + ?Sized),
        out: &mut (impl Output<To, B> + ?Sized),
    ) -> Result<()> {
        let (input, mut out) = (input.view(), out.view_mut());
        Error::check_len("out", out.len(), input.len())?;
        map::cast::<From, To, _>(self, map::config::<To>(out.len()), &input, &mut out)
    }
}
