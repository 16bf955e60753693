//! Takes, puts and sums by indices along an axis.

use super::arrays::check_type;
use super::{AnyView, Description, Front, Prepared, with_element};
use crate::{Addends, Axis, Backend, Element, Error, Result};

/// # Indices along an axis
impl<'a, B: Backend> Front<'a, B> {
    /// The parts of `source` at some indices: [`Device::take`](crate::Device::take). In the result's shape, the axes of
    /// the indices replace the `axis`.
    pub fn take(
        self,
        source: AnyView<'a, B>,
        indices: AnyView<'a, B>,
        axis: usize,
    ) -> Result<Prepared<'a, 1, B>> {
        let along = Axis::new(source.shape(), axis)?;
        let shape = with_axis_replaced(source.shape(), axis, indices.shape());
        let output = Description::new(source.element_type(), &shape);
        with_index!(indices.element_type(), "indices", |I| with_width!(
            source.element_type(),
            |T| {
                let (source, indices) = (source.uncounted::<T>("source")?, indices.counted::<I>());
                Ok(self.prepare([output], move |device, [out]| {
                    device.take_into(&source, &indices, along, &mut out.cast())
                }))
            }
        ))
    }

    /// For each index, an element of its own line: [`Device::take_along_axis`](crate::Device::take_along_axis). The
    /// shapes differ only on the `axis`.
    pub fn take_along_axis(
        self,
        source: AnyView<'a, B>,
        indices: AnyView<'a, B>,
        axis: usize,
    ) -> Result<Prepared<'a, 1, B>> {
        let along = elementwise_axis(source.shape(), axis, &indices.description)?;
        let output = Description::new(source.element_type(), indices.shape());
        with_index!(indices.element_type(), "indices", |I| with_width!(
            source.element_type(),
            |T| {
                let (source, indices) = (source.uncounted::<T>("source")?, indices.counted::<I>());
                Ok(self.prepare([output], move |device, [out]| {
                    device.take_along_axis_into(&source, &indices, along, &mut out.cast())
                }))
            }
        ))
    }

    /// An array of this `shape`, with the parts of `values` at some indices: [`Device::put`](crate::Device::put). The
    /// rest of a new result is zeros, and the rest of the caller's own stays as it was.
    pub fn put(
        self,
        values: AnyView<'a, B>,
        indices: AnyView<'a, B>,
        shape: &[usize],
        axis: usize,
    ) -> Result<Prepared<'a, 1, B>> {
        let along = Axis::new(shape, axis)?;
        let picked = with_axis_replaced(shape, axis, indices.shape());
        values.description.check_shape("values", &picked)?;
        let output = Description::new(values.element_type(), shape);
        with_index!(indices.element_type(), "indices", |I| with_width!(
            values.element_type(),
            |T| {
                let (values, indices) = (values.uncounted::<T>("values")?, indices.counted::<I>());
                let call = self.prepare([output], move |device, [out]| {
                    device.put_into(&values, &indices, along, &mut out.cast())
                });
                Ok(call.writing_only_some(true))
            }
        ))
    }

    /// As [`put`](Self::put), with an index for each value: [`Device::put_along_axis`](crate::Device::put_along_axis).
    pub fn put_along_axis(
        self,
        values: AnyView<'a, B>,
        indices: AnyView<'a, B>,
        shape: &[usize],
        axis: usize,
    ) -> Result<Prepared<'a, 1, B>> {
        let along = elementwise_axis(shape, axis, &indices.description)?;
        values.description.check_shape("values", indices.shape())?;
        let output = Description::new(values.element_type(), shape);
        with_index!(indices.element_type(), "indices", |I| with_width!(
            values.element_type(),
            |T| {
                let (values, indices) = (values.uncounted::<T>("values")?, indices.counted::<I>());
                let call = self.prepare([output], move |device, [out]| {
                    device.put_along_axis_into(&values, &indices, along, &mut out.cast())
                });
                Ok(call.writing_only_some(true))
            }
        ))
    }

    /// An array of this `shape`, with the sum of the values that have each index: [`Device::add_at`](crate::Device::add_at).
    /// Any `weights` have the shape of the indices, and [the type of the sums](Addends::weighted).
    pub fn add_at(
        self,
        values: AnyView<'a, B>,
        weights: Option<AnyView<'a, B>>,
        indices: AnyView<'a, B>,
        shape: &[usize],
        axis: usize,
    ) -> Result<Prepared<'a, 1, B>> {
        let along = Axis::new(shape, axis)?;
        let picked = with_axis_replaced(shape, axis, indices.shape());
        values.description.check_shape("values", &picked)?;
        if let Some(weights) = &weights {
            let wide = with_element!(values.element_type(), |T| <T as Element>::Wide::TYPE);
            check_type("weights", weights.element_type(), wide)?;
            weights.description.check_shape("weights", indices.shape())?;
        }
        let output = Description::new(values.element_type(), shape);
        with_index!(indices.element_type(), "indices", |I| {
            Ok(self.prepare([output], move |device, [out]| {
                with_element!(values.element_type(), |T| {
                    let values = values.uncounted::<T>("values")?;
                    let weights =
                        weights.map(|weights| weights.uncounted("weights")).transpose()?;
                    let addends = match &weights {
                        Some(weights) => Addends::weighted(&values, weights),
                        None => Addends::from(&values),
                    };
                    device.add_at_into(
                        addends,
                        &indices.counted::<I>(),
                        along,
                        &mut out.cast::<T>(),
                    )
                })
            }))
        })
    }
}

/// The `shape`, with some `others` in the place of an `axis` that it has.
fn with_axis_replaced(shape: &[usize], axis: usize, others: &[usize]) -> Vec<usize> {
    [&shape[..axis], others, &shape[axis + 1..]].concat()
}

/// The `axis` of a `shape`, if the `indices` have that shape on all other axes.
fn elementwise_axis(shape: &[usize], axis: usize, indices: &Description) -> Result<Axis> {
    let (along, rank) = (Axis::new(shape, axis)?, indices.shape.len());
    if rank != shape.len() {
        let expected = "as many as the array that they index";
        return Err(Error::WrongRank { argument: "indices", rank, expected });
    }
    indices.check_shape("indices", &with_axis_replaced(shape, axis, &[indices.shape[axis]]))?;
    Ok(along)
}
