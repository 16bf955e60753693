//! Selections: one launch each, and two for a partition.

use crate::index::check_fits;
use crate::memory::{Counted, CountedView, Sequence};
use crate::{Backend, Cuda, Device, Element, Error, Index, Input, Output, Result, View, ViewMut};
use warpwright_kernels::select::{self, Mode, Shape, Test};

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

impl<T: Element> Is<T> {
    fn test(self) -> Test {
        match self {
            Self::Less(value) => Test::beyond(value, false),
            Self::AtMost(value) => Test::between(T::LOWEST, value),
            Self::Equal(value) => Test::between(value, value),
            Self::NotEqual(value) => Test::between(value, value).inverted(),
            Self::AtLeast(value) => Test::between(value, T::HIGHEST),
            Self::Greater(value) => Test::beyond(value, true),
            Self::Between(least, greatest) => Test::between(least, greatest),
        }
    }
}

/// Which elements to keep. Two things convert to it: an [`Is`], and a reference to an input of `u8`
/// flags, one for each element, where any but 0 keeps it.
pub struct Keep<'a, T, B: Backend = Cuda> {
    test: Test,
    flags: Option<View<'a, u8, B>>,
    elements: std::marker::PhantomData<T>,
}

impl<T: Element, B: Backend> From<Is<T>> for Keep<'_, T, B> {
    fn from(comparison: Is<T>) -> Self {
        Self { test: comparison.test(), flags: None, elements: Default::default() }
    }
}

impl<'a, T, B: Backend, F: Input<u8, B> + ?Sized> From<&'a F> for Keep<'a, T, B> {
    fn from(flags: &'a F) -> Self {
        Self {
            test: Is::NotEqual(0u8).test(),
            flags: Some(flags.view()),
            elements: Default::default(),
        }
    }
}

/// Selections. They keep the order of the elements, and their bits.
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
    pub fn select<'a, T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        keep: impl Into<Keep<'a, T, B>>,
    ) -> Result<Counted<T, B>> {
        self.produce_counted(input.as_counted().capacity(), |out, count| {
            self.select_into(input, keep, out, count)
        })
    }

    /// Enqueues [`select`](Self::select).
    pub fn select_into<'a, T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        keep: impl Into<Keep<'a, T, B>>,
        out: &mut (impl Output<T, B> + ?Sized),
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        self.run_select(
            input.as_counted(),
            &keep.into(),
            Mode::default(),
            out.view_mut(),
            count.view_mut(),
        )
    }

    /// Enqueues [`select`](Self::select), to the front of its own input. The rest is unspecified.
    pub fn select_in_place<'a, T: Element>(
        &self,
        data: &mut (impl Output<T, B> + ?Sized),
        keep: impl Into<Keep<'a, T, B>>,
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        let (none, mode) =
            (CountedView::whole(View::none()), Mode { is_in_place: 1, ..Mode::default() });
        self.run_select(none, &keep.into(), mode, data.view_mut(), count.view_mut())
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
    pub fn partition<'a, T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        keep: impl Into<Keep<'a, T, B>>,
    ) -> Result<Counted<T, B>> {
        self.produce_counted(input.as_counted().capacity(), |out, count| {
            self.partition_into(input, keep, out, count)
        })
    }

    /// Enqueues [`partition`](Self::partition). `out` has the length of the input's whole buffer.
    pub fn partition_into<'a, T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        keep: impl Into<Keep<'a, T, B>>,
        out: &mut (impl Output<T, B> + ?Sized),
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        let (input, keep) = (input.as_counted(), keep.into());
        Error::check_len("out", out.view().len(), input.capacity())?;
        self.run_select(input, &keep, Mode::default(), out.view_mut(), count.view_mut())?;
        let (rest, mode) =
            (Keep { test: keep.test.inverted(), ..keep }, Mode { appends: 1, ..Mode::default() });
        self.run_select(input, &rest, mode, out.view_mut(), count.view_mut())
    }

    /// The indices of the elements for which the `comparison` holds.
    pub fn indices_where<I: Index, T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        comparison: Is<T>,
    ) -> Result<Counted<I, B>> {
        let capacity = input.as_counted().capacity();
        check_fits::<I>(capacity)?;
        self.produce_counted(capacity, |out, count| {
            self.indices_where_into(input, comparison, out, count)
        })
    }

    /// Enqueues [`indices_where`](Self::indices_where).
    pub fn indices_where_into<I: Index, T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        comparison: Is<T>,
        out: &mut (impl Output<I, B> + ?Sized),
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        let (input, mut kept) =
            (input.as_counted().cast::<T::Bits>(), count.view_mut().slot("count")?);
        let (len, mut out, test) =
            (input.capacity(), out.view_mut().cast::<I::Bits>(), comparison.test());
        check_fits::<I>(len)?;
        let config = Shape::<T::Bits>::config(len);
        let mut scratch = self.look_back_scratch(Shape::<T::Bits>::scratch_len(len))?;
        let CountedView { values, count } = input;
        // SAFETY: the launch and the scratch are those for this length.
        self.watch(input.has_count() || out.len() < len, |status| unsafe {
            select::indices(
                self,
                config,
                &values,
                &count,
                status,
                test,
                &mut scratch,
                &mut out,
                &mut kept,
            )
        })
    }

    /// The indices of the elements that are not zero. A NaN is not.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// assert_eq!(device.download(&device.nonzero::<u32, _>(&[0.0, 2.5, -0.0, f32::NAN])?)?, [1, 3]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn nonzero<I: Index, T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
    ) -> Result<Counted<I, B>> {
        self.indices_where(input, Is::NotEqual(T::zeroed()))
    }

    /// Enqueues [`nonzero`](Self::nonzero).
    pub fn nonzero_into<I: Index, T: Element>(
        &self,
        input: &(impl Sequence<T, B> + ?Sized),
        out: &mut (impl Output<I, B> + ?Sized),
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        self.indices_where_into(input, Is::NotEqual(T::zeroed()), out, count)
    }

    fn run_select<T: Element>(
        &self,
        input: CountedView<T, B>,
        keep: &Keep<T, B>,
        mode: Mode,
        out: ViewMut<T, B>,
        kept: ViewMut<u64, B>,
    ) -> Result<()> {
        let (input, mut out, mut kept) = (input.cast::<T::Bits>(), out.cast(), kept.slot("count")?);
        let len = if mode.is_in_place != 0 { out.len() } else { input.capacity() };
        Error::check_len("flags", keep.flags.map_or(len, |flags| flags.len()), len)?;
        let mode = Mode { has_flags: keep.flags.is_some().into(), ..mode };
        let (config, flags) = (Shape::<T::Bits>::config(len), keep.flags.unwrap_or(View::none()));
        let mut scratch = self.look_back_scratch(Shape::<T::Bits>::scratch_len(len))?;
        let (CountedView { values, count }, test) = (input, keep.test);
        // SAFETY: the launch and the scratch are those for this length.
        self.watch(input.has_count() || out.len() < len, |status| unsafe {
            select::select(
                self,
                config,
                &values,
                &flags,
                &count,
                status,
                test,
                mode,
                &mut scratch,
                &mut out,
                &mut kept,
            )
        })
    }
}
