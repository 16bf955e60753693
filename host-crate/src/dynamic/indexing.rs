//! Takes, puts and sums by indices along an axis.

use super::arrays::check_type;
use super::{AnyView, AnyViewMut, Description, Front, Prepared, with_element};
use crate::{Addends, Axis, Backend, Device, Element, Error, Result};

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
        let (source, along) = source.indexed(axis)?;
        let shape = with_axis_replaced(source.shape(), axis, indices.shape());
        let output = Description::new(source.element_type(), &shape);
        with_index!(indices.element_type(), "indices", |I| with_width!(
            source.element_type(),
            |T| {
                Ok(self.prepare([output], move |device, [out]| {
                    let (source, indices) =
                        (source.stored::<T>(device)?, indices.stored::<I>(device)?);
                    device.take_into(&source.whole("source")?, &indices, along, &mut out.cast())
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
        elementwise_axis(source.shape(), axis, &indices.description)?;
        let (source, along) = source.indexed(axis)?;
        let output = Description::new(source.element_type(), indices.shape());
        with_index!(indices.element_type(), "indices", |I| with_width!(
            source.element_type(),
            |T| {
                Ok(self.prepare([output], move |device, [out]| {
                    let (source, indices) =
                        (source.stored::<T>(device)?, indices.stored::<I>(device)?);
                    device.take_along_axis_into(
                        &source.whole("source")?,
                        &indices,
                        along,
                        &mut out.cast(),
                    )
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
                let call = self.prepare([output], move |device, [out]| {
                    let (values, indices) =
                        (values.stored::<T>(device)?, indices.stored::<I>(device)?);
                    device.put_into(&values.whole("values")?, &indices, along, &mut out.cast())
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
                let call = self.prepare([output], move |device, [out]| {
                    let (values, indices) =
                        (values.stored::<T>(device)?, indices.stored::<I>(device)?);
                    device.put_along_axis_into(
                        &values.whole("values")?,
                        &indices,
                        along,
                        &mut out.cast(),
                    )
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
        let output = Description::new(values.element_type(), shape);
        let sums = IndexedSums::new(values, weights, indices, shape, axis)?;
        Ok(self.prepare([output], move |device, [out]| sums.enqueue(device, out, false)))
    }

    /// [`add_at`](Self::add_at), onto the `totals` that are there. It has no results to prepare, so it enqueues at once.
    pub fn add_at_in_place(
        self,
        values: AnyView<'a, B>,
        weights: Option<AnyView<'a, B>>,
        indices: AnyView<'a, B>,
        totals: AnyViewMut<'_, B>,
        axis: usize,
    ) -> Result<()> {
        check_type("values", values.element_type(), totals.element_type())?;
        let sums = IndexedSums::new(values, weights, indices, totals.shape(), axis)?;
        totals.change(self, |totals| sums.enqueue(self.0, totals, true))
    }
}

/// The arguments of a sum by index, which suit each other.
struct IndexedSums<'a, B: Backend> {
    values: AnyView<'a, B>,
    weights: Option<AnyView<'a, B>>,
    indices: AnyView<'a, B>,
    along: Axis,
}

impl<'a, B: Backend> IndexedSums<'a, B> {
    fn new(
        values: AnyView<'a, B>,
        weights: Option<AnyView<'a, B>>,
        indices: AnyView<'a, B>,
        shape: &[usize],
        axis: usize,
    ) -> Result<Self> {
        let along = Axis::new(shape, axis)?;
        let picked = with_axis_replaced(shape, axis, indices.shape());
        values.description.check_shape("values", &picked)?;
        if let Some(weights) = &weights {
            let wide = with_element!(values.element_type(), |T| <T as Element>::Wide::TYPE);
            check_type("weights", weights.element_type(), wide)?;
            weights.description.check_shape("weights", indices.shape())?;
        }
        with_index!(indices.element_type(), "indices", |I| I::TYPE);
        Ok(Self { values, weights, indices, along })
    }

    fn enqueue(self, device: &Device<B>, out: AnyViewMut<B>, is_in_place: bool) -> Result<()> {
        with_element!(self.values.element_type(), |T| {
            let values = self.values.stored::<T>(device)?;
            let weights = self.weights.map(|weights| weights.stored(device)).transpose()?;
            let values = values.whole("values")?;
            let weights = weights.as_ref().map(|weights| weights.whole("weights")).transpose()?;
            let addends = match &weights {
                Some(weights) => Addends::weighted(&values, weights),
                None => Addends::from(&values),
            };
            with_index!(self.indices.element_type(), "indices", |I| {
                let (indices, out) = (self.indices.stored::<I>(device)?, &mut out.cast::<T>());
                match is_in_place {
                    true => device.add_at_in_place(addends, &indices, self.along, out),
                    false => device.add_at_into(addends, &indices, self.along, out),
                }
            })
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
