//! Selections: one launch each, and two for a partition.

use crate::array::{Array, Transform, index_type, span_mut};
use crate::runtime::{Runtime, Span, SpanMut};
use crate::{
    Backend, Counted, Cuda, Device, Element, Error, Index, Input, Output, Result, Sequence,
    SequenceMut,
};
use cuda_device::ext::{AnyArgument, Instance};
use std::marker::PhantomData;
use warpwright_kernels::algorithms::select::{self, Arguments, Elements, Emit, Indices, RankRange};
use warpwright_kernels::algorithms::tiling::Tiling;
use warpwright_kernels::array::Erased;
use warpwright_kernels::custom::SelectKernel;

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

/// Which elements to keep. Two things convert to it: an [`Is`], and a reference to an input of `u8`
/// flags, one for each element, where any but 0 keeps it.
pub struct Keep<'a, T, B: Backend = Cuda> {
    range: RankRange,
    /// These take the place of the range.
    flags: Option<Span<'a>>,
    is_inverted: bool,
    types: PhantomData<(T, B)>,
}

impl<T: Element, B: Backend> From<Is<T>> for Keep<'_, T, B> {
    fn from(comparison: Is<T>) -> Self {
        let range = match comparison {
            Is::Less(value) => RankRange::beyond(value, false),
            Is::AtMost(value) => RankRange::between(T::LOWEST, value),
            Is::Equal(value) | Is::NotEqual(value) => RankRange::between(value, value),
            Is::AtLeast(value) => RankRange::between(value, T::HIGHEST),
            Is::Greater(value) => RankRange::beyond(value, true),
            Is::Between(least, greatest) => RankRange::between(least, greatest),
        };
        // An empty range is all that lies outside the full one.
        let is_inverted = matches!(comparison, Is::NotEqual(_)) != range.is_none();
        Self {
            range: range.unwrap_or(RankRange::all()),
            flags: None,
            is_inverted,
            types: PhantomData,
        }
    }
}

impl<'a, T, B: Backend, F: Input<u8, B> + ?Sized> From<&'a F> for Keep<'a, T, B> {
    fn from(flags: &'a F) -> Self {
        Self::by_flags(flags.view().span)
    }
}

/// Anything that converts to a [`Keep`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say which `{T}` to keep on this device",
    note = "give a comparison such as `Is::Greater(x)`, or a reference to a buffer of `u8` flags",
    note = "a closure cannot run on a GPU. For your own test, implement `warpwright_kernels::custom::Select` for a \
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
        Self { range: RankRange::all(), flags: Some(flags), is_inverted: false, types: PhantomData }
    }
}

impl<T: Element, B: Backend> Keep<'_, T, B> {
    /// The plan that writes an `E` for each element that this keeps.
    fn selector<E: Emit<T::Bits> + 'static>(&self) -> Selector<'_> {
        let kernel = select::select::<E, T::Bits, B>();
        Selector {
            kernel,
            test: &self.range,
            flags: self.flags,
            is_inverted: self.is_inverted,
            appends: false,
        }
    }
}

/// # Selections
///
/// They keep the order of the elements, and their bits.
///
/// An `_into` form writes how many it kept to `count`, which has one element. Its output may be
/// shorter than the input. If it is too short, that is an [`Error::BadData`].
impl<B: Backend> Device<B> {
    /// The elements to keep.
    ///
    /// ```
    /// # use warpwright::Is;
    /// # let device = warpwright::Cpu::new();
    /// let prices = [4.0f32, 12.5, 9.0, 30.0];
    /// assert_eq!(device.download(&device.select(&prices, Is::Greater(10.0))?)?, [12.5, 30.0]);
    /// assert_eq!(device.download(&device.select(&prices, &[1u8, 0, 1, 0])?)?, [4.0, 9.0]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] unless there is a flag for each element of the whole buffer.
    pub fn select<'a, T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        keep: impl IntoKeep<'a, T, B>,
    ) -> Result<Counted<T, B>> {
        self.produce_counted(Array::of(input).capacity(), |out, count| {
            self.select_into(input, keep, out, count)
        })
    }

    /// Enqueues [`select`](Self::select).
    ///
    /// # Errors
    /// Those of `select`, [`Error::LengthMismatch`] unless `count` has one element, and [`Error::BadData`] if `out`
    /// is too short.
    pub fn select_into<'a, T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        keep: impl IntoKeep<'a, T, B>,
        out: &mut (impl Output<T, B> + ?Sized),
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        let arrays = Transform::new(Array::of(input), span_mut(out));
        // SAFETY: the instance is for elements of this width.
        unsafe {
            keep.into_keep().selector::<Elements>().run(self.runtime(), arrays, span_mut(count))
        }
    }

    /// Enqueues [`select`](Self::select), to the front of its own input. The rest is unspecified.
    ///
    /// If `data` has a count, that stays as it is. From then on, `count` is the one that holds.
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] unless there is a flag for each element, and `count` has one element.
    pub fn select_in_place<'a, T: Element>(
        &self,
        data: &mut (impl SequenceMut<T, B> + ?Sized),
        keep: impl IntoKeep<'a, T, B>,
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        // SAFETY: the instance is for elements of this width.
        unsafe {
            keep.into_keep().selector::<Elements>().run(
                self.runtime(),
                Transform::in_place(data),
                span_mut(count),
            )
        }
    }

    /// The elements to keep, which count, and after them in the same buffer all the others.
    ///
    /// ```
    /// # use warpwright::Is;
    /// # let device = warpwright::Cpu::new();
    /// let parted = device.partition(&[1, 8, 2, 9], Is::AtLeast(5))?;
    /// assert_eq!(device.download(parted.values())?, [8, 9, 1, 2]);
    /// assert_eq!(device.download(parted.count())?, [2]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`select`](Self::select).
    pub fn partition<'a, T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        keep: impl IntoKeep<'a, T, B>,
    ) -> Result<Counted<T, B>> {
        self.produce_counted(Array::of(input).capacity(), |out, count| {
            self.partition_into(input, keep, out, count)
        })
    }

    /// Enqueues [`partition`](Self::partition). `out` has the length of the input's whole buffer.
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] if the flags, `out` or `count` have the wrong length.
    pub fn partition_into<'a, T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        keep: impl IntoKeep<'a, T, B>,
        out: &mut (impl Output<T, B> + ?Sized),
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        let (keep, input) = (keep.into_keep(), Array::of(input));
        let first = keep.selector::<Elements>();
        let rest = Selector { is_inverted: !first.is_inverted, appends: true, ..first };
        [first, rest].iter().try_for_each(|selector| {
            let arrays = Transform::one_to_one(input, span_mut(out))?;
            // SAFETY: the instance is for elements of this width.
            unsafe { selector.run(self.runtime(), arrays, span_mut(count)) }
        })
    }

    /// The indices of the elements for which the `comparison` holds.
    ///
    /// # Errors
    /// [`Error::IndexOverflow`] if `I` is too narrow.
    pub fn indices_where<I: Index, T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        comparison: Is<T>,
    ) -> Result<Counted<I, B>> {
        let capacity = Array::of(input).capacity();
        index_type::<I>().check_indexes(capacity)?;
        self.produce_counted(capacity, |out, count| {
            self.indices_where_into(input, comparison, out, count)
        })
    }

    /// Enqueues [`indices_where`](Self::indices_where).
    ///
    /// # Errors
    /// Those of `indices_where` and of [`select_into`](Self::select_into).
    pub fn indices_where_into<I: Index, T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        comparison: Is<T>,
        out: &mut (impl Output<I, B> + ?Sized),
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        let (keep, input) = (Keep::<T, B>::from(comparison), Array::of(input));
        index_type::<I>().check_indexes(input.capacity())?;
        let arrays = Transform::new(input, span_mut(out));
        // SAFETY: the instance is for elements and indices of these widths.
        unsafe { keep.selector::<Indices<I::Bits>>().run(self.runtime(), arrays, span_mut(count)) }
    }

    /// The indices of the elements that are not zero. A NaN is not.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// assert_eq!(device.download(&device.nonzero::<u32, _>(&[0.0, 2.5, -0.0, f32::NAN])?)?, [1, 3]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::IndexOverflow`] if `I` is too narrow.
    pub fn nonzero<I: Index, T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
    ) -> Result<Counted<I, B>> {
        self.indices_where(input, Is::NotEqual(T::zeroed()))
    }

    /// Enqueues [`nonzero`](Self::nonzero).
    ///
    /// # Errors
    /// Those of `nonzero` and of [`select_into`](Self::select_into).
    pub fn nonzero_into<I: Index, T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        out: &mut (impl Output<I, B> + ?Sized),
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        self.indices_where_into(input, Is::NotEqual(T::zeroed()), out, count)
    }

    /// The elements that [your own test](warpwright_kernels::custom) keeps.
    ///
    /// # Errors
    /// [`Error::MissingPtx`] on a GPU that lacks the PTX of the crate that instantiates the test.
    pub fn select_with<T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        operator: impl SelectKernel<T>,
    ) -> Result<Counted<T, B>> {
        self.produce_counted(Array::of(input).capacity(), |out, count| {
            self.select_with_into(input, operator, out, count)
        })
    }

    /// Enqueues [`select_with`](Self::select_with).
    ///
    /// # Errors
    /// Those of `select_with` and of [`select_into`](Self::select_into).
    pub fn select_with_into<T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        operator: impl SelectKernel<T>,
        out: &mut (impl Output<T, B> + ?Sized),
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        let arrays = Transform::new(Array::of(input), span_mut(out));
        // SAFETY: the trait promises the kernel for this test and these elements.
        unsafe {
            Selector::custom::<T, B, _>(&operator).run(self.runtime(), arrays, span_mut(count))
        }
    }
}

/// The plan of a selection. Its fields are as in the kernel's [`Arguments`].
#[derive(Clone, Copy)]
struct Selector<'a> {
    kernel: Instance,
    test: &'a dyn AnyArgument,
    flags: Option<Span<'a>>,
    is_inverted: bool,
    appends: bool,
}

impl<'a> Selector<'a> {
    fn custom<T, B: Backend, O: SelectKernel<T>>(test: &'a O) -> Self {
        Self { kernel: O::kernel::<B>(), test, flags: None, is_inverted: false, appends: false }
    }

    /// # Safety
    /// The instance is the one for the test and for these arrays.
    unsafe fn run(
        &self,
        runtime: &dyn Runtime,
        mut arrays: Transform,
        kept: SpanMut,
    ) -> Result<()> {
        let (layout, mut kept) = (arrays.layout, kept.slot("count")?);
        self.flags
            .map_or(Ok(()), |flags| Error::check_len("flags", flags.len(), layout.capacity))?;
        let tiling = select::tiling(arrays.data.source().element_size());
        let tiles = select::tiles(tiling, layout.capacity);
        let mut look_back = runtime.look_back_scratch(tiling.look_back_len(tiles))?;
        let is_in_place = arrays.data.is_in_place();
        let may_not_fit = arrays.data.out.len() < layout.capacity;

        runtime.watch(layout.depends_on_device() || may_not_fit, |status| {
            let mut call = runtime.begin()?;
            let (input, out) = call.read_write(&mut arrays.data)?;
            let arguments = Arguments::<Erased, Erased> {
                input,
                count: call.count(layout.count, status)?,
                flags: call.read_optional(self.flags)?,
                is_inverted: self.is_inverted,
                is_in_place,
                appends: self.appends,
                look_back: call.atomics(look_back.span_mut())?,
                out,
                kept: call.write(kept.reborrow())?,
            };
            // SAFETY: the launch and the look-back are those for this input.
            unsafe { call.launch(&self.kernel, Tiling::config(tiles), &[self.test, &arguments]) }
        })
    }
}
