//! Selections and runs. Their results are flat and as long as the input, and the last one is their count.

use super::arrays::check_type;
use super::{AnyView, Description, ElementType, Front, Prepared, Scalar, with_element};
use crate::{Backend, Cuda, Element, Is, Keep, Result};

/// Which elements to keep.
#[non_exhaustive]
pub enum Condition<'a, B: Backend = Cuda> {
    /// Those that compare so with a value, which must have their type.
    Is(Is<Scalar>),
    /// Those whose flag is not 0. The flags are `u8`, in the shape of the input, and may be an expression.
    Flags(AnyView<'a, B>),
}

impl<'a, B: Backend> Condition<'a, B> {
    pub(super) fn keep<T: Element>(&self, input: &Description) -> Result<Keep<'a, T, B>> {
        match self {
            Self::Is(comparison) => comparison.try_map(Scalar::get).map(Keep::from),
            Self::Flags(flags) => {
                check_type("flags", flags.element_type(), ElementType::U8)?;
                flags.description.check_shape("flags", &input.shape)?;
                match flags.is_dense() {
                    true => flags.whole("flags").map(Keep::by_flags),
                    false => flags.mask_evaluator().map(Keep::by_mask),
                }
            }
        }
    }
}

/// A flat result with room for all of `input`.
fn room_for<B: Backend>(input: &AnyView<B>, element_type: ElementType) -> Description {
    Description::new(element_type, &[input.description.len()])
}

/// The outputs of a primitive that keeps some elements of `input`.
fn some_of<B: Backend>(input: &AnyView<B>) -> [Description; 2] {
    [room_for(input, input.element_type()), Description::count()]
}

/// The outputs of a primitive that gives some keys, and how many there were of each.
fn keys_and_counts<B: Backend>(keys: &AnyView<B>, index: ElementType) -> [Description; 3] {
    [room_for(keys, keys.element_type()), room_for(keys, index), Description::count()]
}

/// # Selections and runs
///
/// Each result is flat, with room for the whole input. The last is the number of its elements that count.
impl<'a, B: Backend> Front<'a, B> {
    /// The elements to keep: [`Device::select`](crate::Device::select).
    pub fn select(
        self,
        input: AnyView<'a, B>,
        condition: Condition<'a, B>,
    ) -> Result<Prepared<'a, 2, B>> {
        with_element!(input.element_type(), |T| {
            let keep = condition.keep::<T>(&input.description)?;
            Ok(self.prepare(some_of(&input), move |device, [out, count]| {
                device.select_into(
                    &input.data::<T>(device)?,
                    keep,
                    &mut out.cast(),
                    &mut count.cast(),
                )
            }))
        })
    }

    /// The elements to keep, and then the others: [`Device::partition`](crate::Device::partition).
    pub fn partition(
        self,
        input: AnyView<'a, B>,
        condition: Condition<'a, B>,
    ) -> Result<Prepared<'a, 2, B>> {
        with_element!(input.element_type(), |T| {
            let keep = condition.keep::<T>(&input.description)?;
            Ok(self.prepare(some_of(&input), move |device, [out, count]| {
                device.partition_into(
                    &input.stored::<T>(device)?,
                    keep,
                    &mut out.cast(),
                    &mut count.cast(),
                )
            }))
        })
    }

    /// The flat indices of the elements that compare so: [`Device::indices_where`](crate::Device::indices_where).
    pub fn indices_where(
        self,
        input: AnyView<'a, B>,
        comparison: Is<Scalar>,
        index: ElementType,
    ) -> Result<Prepared<'a, 2, B>> {
        let outputs = [room_for(&input, index), Description::count()];
        with_element!(input.element_type(), |T| with_index!(index, "index", |I| {
            let comparison = comparison.try_map(Scalar::get::<T>)?;
            Ok(self.prepare(outputs, move |device, [out, count]| {
                device.indices_where_into(
                    &input.data(device)?,
                    comparison,
                    &mut out.cast::<I>(),
                    &mut count.cast(),
                )
            }))
        }))
    }

    /// The flat indices of the elements that are not zero: [`Device::nonzero`](crate::Device::nonzero).
    pub fn nonzero(self, input: AnyView<'a, B>, index: ElementType) -> Result<Prepared<'a, 2, B>> {
        let zero = with_element!(input.element_type(), |T| Scalar::from(
            <T as bytemuck::Zeroable>::zeroed()
        ));
        self.indices_where(input, Is::NotEqual(zero), index)
    }

    /// The key of each run: [`Device::unique_adjacent`](crate::Device::unique_adjacent).
    pub fn unique_adjacent(self, keys: AnyView<'a, B>) -> Result<Prepared<'a, 2, B>> {
        Ok(self.prepare(some_of(&keys), move |device, [out, count]| {
            with_element!(keys.element_type(), |K| {
                device.unique_adjacent_into(
                    &keys.stored::<K>(device)?,
                    &mut out.cast(),
                    &mut count.cast(),
                )
            })
        }))
    }

    /// The key and the length of each run: [`Device::run_length_encode`](crate::Device::run_length_encode).
    pub fn run_length_encode(
        self,
        keys: AnyView<'a, B>,
        index: ElementType,
    ) -> Result<Prepared<'a, 3, B>> {
        with_index!(index, "index", |I| {
            Ok(self.prepare(keys_and_counts(&keys, index), move |device, [out, lengths, count]| {
                let (lengths, count) = (&mut lengths.cast::<I>(), &mut count.cast());
                with_element!(keys.element_type(), |K| {
                    device.run_length_encode_into(
                        &keys.stored::<K>(device)?,
                        &mut out.cast(),
                        lengths,
                        count,
                    )
                })
            }))
        })
    }

    /// Each distinct key, in rising order: [`Device::unique`](crate::Device::unique).
    pub fn unique(self, keys: AnyView<'a, B>) -> Result<Prepared<'a, 2, B>> {
        Ok(self.prepare(some_of(&keys), move |device, [out, count]| {
            with_element!(keys.element_type(), |K| {
                device.unique_into(&keys.stored::<K>(device)?, &mut out.cast(), &mut count.cast())
            })
        }))
    }

    /// Each distinct key, and how often it occurs: [`Device::unique_counts`](crate::Device::unique_counts).
    pub fn unique_counts(
        self,
        keys: AnyView<'a, B>,
        index: ElementType,
    ) -> Result<Prepared<'a, 3, B>> {
        with_index!(index, "index", |I| {
            Ok(self.prepare(keys_and_counts(&keys, index), move |device, [out, counts, count]| {
                let (counts, count) = (&mut counts.cast::<I>(), &mut count.cast());
                with_element!(keys.element_type(), |K| {
                    device.unique_counts_into(
                        &keys.stored::<K>(device)?,
                        &mut out.cast(),
                        counts,
                        count,
                    )
                })
            }))
        })
    }
}
