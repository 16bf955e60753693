//! Maps: one launch each, and no scratch.

use crate::array::{Array, span_mut};
use crate::memory::{Contents, Holds, Length, Like};
use crate::runtime::{Memory, Runtime, Span, SpanMut};
use crate::{
    Backend, Buffer, CountedView, Data, Device, Element, Error, Input, Output, Result, Sequence,
};
use cuda_device::ext::{AnyArgument, Instance, LaunchConfig};
use std::alloc::Layout;
use warpwright_kernels::algorithms::map;
use warpwright_kernels::array::Erased;

/// # Maps
///
/// Integer arithmetic wraps, and float arithmetic rounds once, to nearest.
///
/// If the first input has a count, so has the result. A second input and an output have the length of the first
/// input's whole buffer, and past the count an output is left as it was.
impl<B: Backend> Device<B> {
    /// `a[i] + b[i]`.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// let sums = device.add(&[1u8, 255], &[2, 2])?;
    /// assert_eq!(device.download(&sums)?, [3, 1]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] if the lengths differ.
    pub fn add<T: Element, L: Length>(
        &self,
        a: &(impl Sequence<T, B, Length = L> + ?Sized),
        b: &(impl Input<T, B> + ?Sized),
    ) -> Result<Like<L, T, B>> {
        self.produce_like::<L, T>(Array::of(a), |out| self.add_into(a, b, out))
    }

    /// Enqueues [`add`](Self::add).
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] if the lengths differ.
    pub fn add_into<T: Element>(
        &self,
        a: &(impl Sequence<T, B> + ?Sized),
        b: &(impl Input<T, B> + ?Sized),
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        let kernel = map::add::<T::Summand, B>();
        // SAFETY: it is a binary map, and a summand has the layout of its element.
        unsafe { binary(self.runtime(), &kernel, Array::of(a), b.view().span, span_mut(out)) }
    }

    /// `a[i] * b[i]`.
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] if the lengths differ.
    pub fn multiply<T: Element, L: Length>(
        &self,
        a: &(impl Sequence<T, B, Length = L> + ?Sized),
        b: &(impl Input<T, B> + ?Sized),
    ) -> Result<Like<L, T, B>> {
        self.produce_like::<L, T>(Array::of(a), |out| self.multiply_into(a, b, out))
    }

    /// Enqueues [`multiply`](Self::multiply).
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] if the lengths differ.
    pub fn multiply_into<T: Element>(
        &self,
        a: &(impl Sequence<T, B> + ?Sized),
        b: &(impl Input<T, B> + ?Sized),
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        let kernel = map::multiply::<T::Summand, B>();
        // SAFETY: it is a binary map, and a summand has the layout of its element.
        unsafe { binary(self.runtime(), &kernel, Array::of(a), b.view().span, span_mut(out)) }
    }

    /// `input[i] * input[i]`.
    ///
    /// # Errors
    /// Only [those of any call](Device#errors).
    pub fn square<T: Element, L: Length>(
        &self,
        input: &(impl Sequence<T, B, Length = L> + ?Sized),
    ) -> Result<Like<L, T, B>> {
        self.produce_like::<L, T>(Array::of(input), |out| self.square_into(input, out))
    }

    /// Enqueues [`square`](Self::square).
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] if the lengths differ.
    pub fn square_into<T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        let kernel = map::square::<T::Summand, B>();
        // SAFETY: it is a unary map, and a summand has the layout of its element.
        unsafe { unary(self.runtime(), &kernel, Array::of(input), span_mut(out)) }
    }

    /// Each element less the one before it. The first is as it was, so an inclusive scan undoes this. Integers wrap.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// assert_eq!(device.download(&device.adjacent_difference(&[3, 5, 4])?)?, [3, 2, -1]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// Only [those of any call](Device#errors).
    pub fn adjacent_difference<T: Element, L: Length>(
        &self,
        input: &(impl Data<T, B, Length = L> + ?Sized),
    ) -> Result<Like<L, T, B>> {
        let input = &self.in_memory(input)?;
        self.produce_like::<L, T>(Array::of(input), |out| self.adjacent_difference_into(input, out))
    }

    /// Enqueues [`adjacent_difference`](Self::adjacent_difference).
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] if the lengths differ.
    pub fn adjacent_difference_into<T: Element>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        let (input, kernel) =
            (&self.in_memory(input)?, map::adjacent_difference::<T::Summand, B>());
        // SAFETY: it is a unary map, and a summand has the layout of its element.
        unsafe { unary(self.runtime(), &kernel, Array::of(input), span_mut(out)) }
    }

    /// `len` copies of `value`.
    ///
    /// # Errors
    /// Only [those of any call](Device#errors).
    pub fn fill<T: Element>(&self, value: T, len: usize) -> Result<Buffer<T, B>> {
        self.produce(len, |out| self.fill_into(value, out))
    }

    /// Enqueues [`fill`](Self::fill).
    ///
    /// # Errors
    /// Only [those of any call](Device#errors).
    pub fn fill_into<T: Element>(
        &self,
        value: T,
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        // SAFETY: the kernel takes a value and an output, whose bits have the layout of `T`.
        unsafe { generate(self.runtime(), &map::fill::<T::Bits, B>(), &value, span_mut(out)) }
    }

    /// `start + i`, for each `i` below `len`. Floats are added in `f64`, and then rounded.
    ///
    /// # Errors
    /// Only [those of any call](Device#errors).
    pub fn iota<T: Element>(&self, start: T, len: usize) -> Result<Buffer<T, B>> {
        self.produce(len, |out| self.iota_into(start, out))
    }

    /// Enqueues [`iota`](Self::iota).
    ///
    /// # Errors
    /// Only [those of any call](Device#errors).
    pub fn iota_into<T: Element>(
        &self,
        start: T,
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        // SAFETY: the kernel takes a value and an output, and a summand has the layout of its element.
        unsafe { generate(self.runtime(), &map::iota::<T::Summand, B>(), &start, span_mut(out)) }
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
    ///
    /// # Errors
    /// Only [those of any call](Device#errors).
    pub fn cast<To: Element, From: Contents>(
        &self,
        input: &(impl Holds<From, B> + ?Sized),
    ) -> Result<Like<From::Length, To, B>> {
        let input = CountedView::<From::Element, B>::of(input.contents());
        self.produce_like::<From::Length, To>(Array::of(&input), |out| self.cast_into(&input, out))
    }

    /// Enqueues [`cast`](Self::cast).
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] if the lengths differ.
    pub fn cast_into<To: Element, From: Element>(
        &self,
        input: &(impl Sequence<From, B> + ?Sized),
        out: &mut (impl Output<To, B> + ?Sized),
    ) -> Result<()> {
        let kernel = map::cast::<From, From::CastTarget<To>, B>();
        // SAFETY: it is a unary map, and the target has the layout of `To`.
        unsafe { unary(self.runtime(), &kernel, Array::of(input), span_mut(out)) }
    }

    /// Enqueues a write of zeros to all bytes of `out`.
    pub(crate) fn zero(&self, out: SpanMut) -> Result<()> {
        Zeroer::new::<B>().zero(self.runtime(), out)
    }
}

/// The kernel with which plans clear memory. Unlike the driver's `memset`, its launch can overlap the end of the
/// stream's last kernel.
pub(crate) struct Zeroer(pub Instance);

impl Zeroer {
    pub fn new<B: Backend>() -> Self {
        Self(map::fill::<u8, B>())
    }

    /// Enqueues a write of zeros to all bytes of `out`.
    pub fn zero(&self, runtime: &dyn Runtime, out: SpanMut) -> Result<()> {
        // SAFETY: the kernel takes a byte, and an output of bytes.
        unsafe { generate(runtime, &self.0, &0u8, out.reinterpret(Layout::new::<u8>())?) }
    }
}

/// The kernels with which plans move indices on. It gives the fill and the sum, for wide indices or not.
pub(crate) struct Offsetter(fn(bool) -> [Instance; 2]);

impl Offsetter {
    pub fn new<B: Backend>() -> Self {
        Self(|are_wide| match are_wide {
            true => [map::fill::<u64, B>(), map::add::<u64, B>()],
            false => [map::fill::<u32, B>(), map::add::<u32, B>()],
        })
    }

    /// Enqueues the sum of each index and an `offset`, to new scratch.
    ///
    /// # Safety
    /// They are [indices](crate::Index).
    pub unsafe fn add(
        &self,
        runtime: &dyn Runtime,
        indices: Span,
        offset: usize,
    ) -> Result<Memory> {
        let (size, wide, narrow) = (indices.element_size(), offset as u64, offset as u32);
        let [fill, add] = self.0(size == size_of::<u64>());
        let offset: &dyn AnyArgument = if size == size_of::<u64>() { &wide } else { &narrow };
        let (mut offsets, mut sums) =
            (runtime.scratch(indices.len(), size)?, runtime.scratch(indices.len(), size)?);
        // SAFETY: both kernels are for integers of the indices' size.
        unsafe {
            generate(runtime, &fill, offset, offsets.span_mut())?;
            binary(runtime, &add, indices.into(), offsets.span(), sums.span_mut())?;
        }
        Ok(sums)
    }
}

/// The launch that covers the `whole` buffer of an input, or a smaller one if its count is on the device.
pub(crate) fn fit_to_count(
    runtime: &dyn Runtime,
    input: Array,
    whole: LaunchConfig,
) -> LaunchConfig {
    match input.layout.count {
        Some(_) => map::counted_config(whole, runtime.processors()),
        None => whole,
    }
}

/// The plan of a map with no input.
///
/// # Safety
/// The kernel is safe, and takes `value` and then an output with the elements of `out`.
unsafe fn generate(
    runtime: &dyn Runtime,
    kernel: &Instance,
    value: &dyn AnyArgument,
    out: SpanMut,
) -> Result<()> {
    let config = map::config(out.len(), out.element_size());
    let mut call = runtime.begin()?;
    let out = call.write::<Erased>(out)?;
    // SAFETY: the caller vouches for the kernel's parameters.
    unsafe { call.launch(kernel, config, &[value, &out]) }
}

/// The plan of a map with one input.
///
/// # Safety
/// The kernel is safe. It takes an input, a count and an output, with the elements of these arrays.
pub(super) unsafe fn unary(
    runtime: &dyn Runtime,
    kernel: &Instance,
    input: Array,
    mut out: SpanMut,
) -> Result<()> {
    Error::check_len("out", out.len(), input.capacity())?;
    let config = fit_to_count(runtime, input, map::config(out.len(), out.element_size()));
    runtime.watch(input.layout.depends_on_device(), |status| {
        let mut call = runtime.begin()?;
        let elements = call.read::<Erased>(input.elements)?;
        let count = call.count(input.layout.count, status)?;
        let out = call.write::<Erased>(out.reborrow())?;
        // SAFETY: the caller vouches for the kernel's parameters.
        unsafe { call.launch(kernel, config, &[&elements, &count, &out]) }
    })
}

/// The plan of a map with two inputs.
///
/// # Safety
/// The kernel is safe. It takes two inputs, a count and an output, with the elements of these arrays.
unsafe fn binary(
    runtime: &dyn Runtime,
    kernel: &Instance,
    a: Array,
    b: Span,
    mut out: SpanMut,
) -> Result<()> {
    Error::check_len("b", b.len(), a.capacity())?;
    Error::check_len("out", out.len(), a.capacity())?;
    let config = fit_to_count(runtime, a, map::config(out.len(), out.element_size()));
    runtime.watch(a.layout.depends_on_device(), |status| {
        let mut call = runtime.begin()?;
        let count = call.count(a.layout.count, status)?;
        let (a, b) = (call.read::<Erased>(a.elements)?, call.read::<Erased>(b)?);
        let out = call.write::<Erased>(out.reborrow())?;
        // SAFETY: the caller vouches for the kernel's parameters.
        unsafe { call.launch(kernel, config, &[&a, &b, &count, &out]) }
    })
}
