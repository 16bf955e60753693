//! Selections, from arrays and from expressions.

mod finding;
mod keep;
mod plan;

pub use keep::{IntoKeep, Is, Keep};

use super::expression::{Form, Formula, layout_of};
use crate::array::{Array, Transform, index_type, span_mut};
use crate::runtime::Memory;
use crate::{Backend, Counted, Data, Device, Element, Index, Output, Result, SequenceMut};
use keep::Test;
use plan::Selector;
use warpwright_kernels::algorithms::select::{self, Elements, Emit, Indices, RankRange};
use warpwright_kernels::custom::SelectKernel;

#[cfg(doc)]
use crate::Error;

/// # Selections
///
/// They keep the order of the elements, and their bits.
///
/// The input can be an [expression](crate::Expr), and what to keep a [`Mask`](crate::Mask). Both are then computed in the
/// selection's one pass, but for a partition and in place, where they go to scratch first. A mask broadcasts to the shape
/// of an expression, and has an element for each of an array's.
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
        input: &(impl Data<T, B> + ?Sized),
        keep: impl IntoKeep<'a, T, B>,
    ) -> Result<Counted<T, B>> {
        self.produce_counted(layout_of(input)?.capacity, |out, count| {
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
        input: &(impl Data<T, B> + ?Sized),
        keep: impl IntoKeep<'a, T, B>,
        out: &mut (impl Output<T, B> + ?Sized),
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        let (test, out, count) = (keep.into_keep().0, span_mut(out), span_mut(count));
        let values = match (input.form(), &test) {
            // As integers, the elements keep the bits of their NaNs.
            (Form::Stored(stored), Test::Mask(mask)) => mask.beside(stored, T::Bits::TYPE)?,
            (Form::Stored(stored), _) => {
                let arrays = Transform::new(stored.into(), out);
                // SAFETY: the instance is for elements of this width.
                return self.with_selector::<Elements, T>(&test, |plan| unsafe {
                    plan.run(self.runtime(), arrays, count)
                });
            }
            (Form::Computed(values), _) => values,
        };
        let mask = test.as_mask(&values)?;
        // SAFETY: `out` has elements of the values' type.
        unsafe { values.keeping(mask).select(self.runtime(), out, None, count) }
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
        self.with_selector::<Elements, T>(&keep.into_keep().0, |plan| {
            // SAFETY: the instance is for elements of this width.
            unsafe { plan.run(self.runtime(), Transform::in_place(data), span_mut(count)) }
        })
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
        input: &(impl Data<T, B> + ?Sized),
        keep: impl IntoKeep<'a, T, B>,
    ) -> Result<Counted<T, B>> {
        self.produce_counted(layout_of(input)?.capacity, |out, count| {
            self.partition_into(input, keep, out, count)
        })
    }

    /// Enqueues [`partition`](Self::partition). `out` has the length of the input's whole buffer.
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] if the flags, `out` or `count` have the wrong length.
    pub fn partition_into<'a, T: Element>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        keep: impl IntoKeep<'a, T, B>,
        out: &mut (impl Output<T, B> + ?Sized),
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        let mut test = keep.into_keep().0;
        if let (Form::Computed(values), Test::Mask(mask)) = (input.form(), &mut test) {
            mask.broadcast_to(values.shape()?)?;
        }
        let input = self.in_memory(input)?;
        self.with_selector::<Elements, T>(&test, |first| {
            let rest = Selector { is_inverted: !first.is_inverted, appends: true, ..first };
            [first, rest].iter().try_for_each(|selector| {
                let arrays = Transform::one_to_one(Array::of(&input), span_mut(out))?;
                // SAFETY: the instance is for elements of this width.
                unsafe { selector.run(self.runtime(), arrays, span_mut(count)) }
            })
        })
    }

    /// The indices of the elements for which the `comparison` holds.
    ///
    /// # Errors
    /// [`Error::IndexOverflow`] if `I` is too narrow.
    pub fn indices_where<I: Index, T: Element>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        comparison: Is<T>,
    ) -> Result<Counted<I, B>> {
        let capacity = layout_of(input)?.capacity;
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
        input: &(impl Data<T, B> + ?Sized),
        comparison: Is<T>,
        out: &mut (impl Output<I, B> + ?Sized),
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        index_type::<I>().check_indexes(layout_of(input)?.capacity)?;
        let (out, count) = (span_mut(out), span_mut(count));
        match input.form() {
            Form::Stored(array) => {
                self.with_selector::<Indices<I::Bits>, T>(&Test::Comparison(comparison), |plan| {
                    // SAFETY: the instance is for elements and indices of these widths.
                    unsafe { plan.run(self.runtime(), Transform::new(array.into(), out), count) }
                })
            }
            Form::Computed(mut values) => {
                let mask = comparison.as_mask(&values.formula);
                values.formula = Formula::index(values.shape()?, I::TYPE);
                // SAFETY: `out` has elements of the indices' type.
                unsafe { values.keeping(mask).select(self.runtime(), out, None, count) }
            }
        }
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
        input: &(impl Data<T, B> + ?Sized),
    ) -> Result<Counted<I, B>> {
        self.indices_where(input, Is::NotEqual(T::zeroed()))
    }

    /// Enqueues [`nonzero`](Self::nonzero).
    ///
    /// # Errors
    /// Those of `nonzero` and of [`select_into`](Self::select_into).
    pub fn nonzero_into<I: Index, T: Element>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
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
        input: &(impl Data<T, B> + ?Sized),
        operator: impl SelectKernel<T>,
    ) -> Result<Counted<T, B>> {
        let input = &self.in_memory(input)?;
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
        input: &(impl Data<T, B> + ?Sized),
        operator: impl SelectKernel<T>,
        out: &mut (impl Output<T, B> + ?Sized),
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        let input = &self.in_memory(input)?;
        let arrays = Transform::new(Array::of(input), span_mut(out));
        // SAFETY: the trait promises the kernel for this test and these elements.
        unsafe {
            Selector::custom::<T, B, _>(&operator).run(self.runtime(), arrays, span_mut(count))
        }
    }

    /// Gives `run` the plan that writes an `E` for each element of an array that passes `test`. A mask is stored as flags
    /// first.
    fn with_selector<E: Emit<T::Bits> + 'static, T: Element>(
        &self,
        test: &Test<T>,
        run: impl FnOnce(Selector) -> Result<()>,
    ) -> Result<()> {
        let stored_mask: Memory;
        let ((range, is_inverted), flags) = match test {
            Test::Comparison(comparison) => (comparison.as_range(), None),
            Test::Flags(flags) => ((RankRange::all(), false), Some(*flags)),
            Test::Mask(mask) => {
                // Any byte of a mask is a flag.
                stored_mask = mask.to_scratch(self.runtime(), size_of::<u8>())?;
                ((RankRange::all(), false), Some(stored_mask.span()))
            }
        };
        run(Selector {
            kernel: select::select::<E, T::Bits, B>(),
            test: &range,
            flags,
            is_inverted,
            appends: false,
        })
    }
}
