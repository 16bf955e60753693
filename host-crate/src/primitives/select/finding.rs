//! The first element that passes a test, and a partition by two tests. The interpreter runs both.

use super::IntoKeep;
use super::keep::Test;
use crate::array::span_mut;
use crate::primitives::expression::{Evaluator, Form, Formula, layout_of};
use crate::{Backend, Buffer, Data, Device, Dims, Element, Error, Output, Result};
use warpwright_kernels::algorithms::expression::Operation;

/// The elements in three parts, and the four offsets of those.
type ThreeParts<T, B> = (Buffer<T, B>, Buffer<u64, B>);

/// # The first match, and three parts
///
/// These take their tests as [selections](Device#selections) do.
impl<B: Backend> Device<B> {
    /// The index of the first element that passes. It reads little beyond that one.
    ///
    /// ```
    /// # use warpwright::Is;
    /// # let device = warpwright::Cpu::new();
    /// assert_eq!(device.find_first(&[1, 8, 2, 9], Is::Greater(5))?, Some(1));
    /// assert_eq!(device.find_first(&[1, 8, 2, 9], Is::Equal(5))?, None);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`select`](Self::select).
    pub fn find_first<'a, T: Element>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        test: impl IntoKeep<'a, T, B>,
    ) -> Result<Option<usize>> {
        let (layout, mut found) = (layout_of(input)?, self.scratch::<u64>(1)?);
        self.find_first_into(input, test, &mut found)?;
        let len = match layout.count {
            Some(count) => self.wait_for(|slot| self.runtime().copy(count, span_mut(slot)))?,
            None => layout.capacity as u64,
        };
        let found = self.wait_for(|slot| self.copy_into(&found, slot))?;
        Ok((found < len).then_some(found as usize))
    }

    /// Enqueues [`find_first`](Self::find_first). If no element passes, `index` gets the number of those that count.
    ///
    /// # Errors
    /// Those of `find_first`, and [`Error::LengthMismatch`] unless `index` has one element.
    pub fn find_first_into<'a, T: Element>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        test: impl IntoKeep<'a, T, B>,
        index: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        Error::check_len("index", index.view().len(), 1)?;
        let test = test.into_keep().0;
        let values = values_beside::<T, B>(input.form(), &[&test])?;
        let mut mask = values.with_formula(test.as_mask(&values)?);
        if mask.shape()? != values.shape()? {
            mask.broadcast_to(values.shape()?)?;
        }
        self.fill_into(u64::MAX, index)?;
        mask.find_first::<B>(self.runtime(), span_mut(index))
    }

    /// The elements that pass the `first` test, then those of the others that pass the `second`, and then the rest. It
    /// also gives the offsets of the three parts, which [`Segments`](crate::Segments) takes.
    ///
    /// ```
    /// # use warpwright::Is;
    /// # let device = warpwright::Cpu::new();
    /// let (parted, offsets) = device.partition_in_three(&[7, 5, 1, 9, 2], Is::Less(5), Is::Equal(5))?;
    /// assert_eq!((device.download(&parted)?, device.download(&offsets)?), (vec![1, 2, 5, 7, 9], vec![0, 2, 3, 5]));
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`select`](Self::select).
    pub fn partition_in_three<'a, T: Element>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        first: impl IntoKeep<'a, T, B>,
        second: impl IntoKeep<'a, T, B>,
    ) -> Result<ThreeParts<T, B>> {
        let (mut out, mut offsets) =
            (self.new_result(layout_of(input)?.capacity)?, self.new_result(4)?);
        self.partition_in_three_into(input, first, second, &mut out, &mut offsets)?;
        Ok((out, offsets))
    }

    /// Enqueues [`partition_in_three`](Self::partition_in_three), as a selection for each part.
    ///
    /// # Errors
    /// Those of `partition_in_three`, and [`Error::LengthMismatch`] unless `out` has the length of the input's whole
    /// buffer, and `offsets` has four elements.
    pub fn partition_in_three_into<'a, T: Element>(
        &self,
        input: &(impl Data<T, B> + ?Sized),
        first: impl IntoKeep<'a, T, B>,
        second: impl IntoKeep<'a, T, B>,
        out: &mut (impl Output<T, B> + ?Sized),
        offsets: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        Error::check_len("out", out.view().len(), layout_of(input)?.capacity)?;
        Error::check_len("offsets", offsets.view().len(), 4)?;
        let (first, second) = (first.into_keep().0, second.into_keep().0);
        let values = values_beside::<T, B>(input.form(), &[&first, &second])?;
        let (first, second) = (first.as_mask(&values)?, second.as_mask(&values)?);
        let others = first.clone().opposite();
        let masks = [
            first,
            others.clone().binary(Operation::And, second.clone()),
            others.binary(Operation::And, second.opposite()),
        ];

        // As integers, stored elements keep the bits of their NaNs.
        let values = values.with_formula(values.formula.bits());
        let mut start = self.scratch::<u64>(1)?;
        self.zero(span_mut(offsets))?;
        for (part, mask) in masks.into_iter().enumerate() {
            self.copy_into(&offsets.view().slice(part..=part)?, &mut start)?;
            let end = span_mut(offsets).slice(part + 1..part + 2)?;
            // SAFETY: `out` has elements of the values' type.
            unsafe {
                values.clone().keeping(mask).select(
                    self.runtime(),
                    span_mut(out),
                    Some(start.memory.span()),
                    end,
                )
            }?;
        }
        Ok(())
    }
}

/// Some data as an expression. An array takes the shape of a mask among the `tests`.
fn values_beside<'a, T: Element, B: Backend>(
    data: Form<'a>,
    tests: &[&Test<'a, T>],
) -> Result<Evaluator<'a>> {
    let array = match data {
        Form::Computed(values) => return Ok(values),
        Form::Stored(array) => array,
    };
    match tests.iter().find_map(|test| if let Test::Mask(mask) = test { Some(mask) } else { None })
    {
        Some(mask) => mask.beside(array, T::TYPE),
        None => {
            let flat = Formula::array(
                "input",
                array.elements,
                Dims::new(&[array.elements.len()])?,
                T::TYPE,
            )?;
            Ok(Evaluator::new::<B>(flat, array.count))
        }
    }
}
