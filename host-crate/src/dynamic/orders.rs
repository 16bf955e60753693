//! Sorts, top-k and search.

use super::arrays::check_type;
use super::{
    Along, AnyView, AnyViewMut, Description, ElementType, Front, Parts, Prepared, with_element,
};
use crate::{Backend, Error, Order, Result, Side, Sorting, Top};

/// What every sort makes of its arguments.
struct Sort<'a, B: Backend> {
    how: Sorting<'a, B>,
    shape: Vec<usize>,
    is_ragged: bool,
}

impl<'a, B: Backend> Sort<'a, B> {
    fn new(order: Order, parts: Parts<'a, B>) -> Self {
        let is_ragged = parts.len.is_none();
        Self { how: order.within(parts.segments()), shape: parts.like_input, is_ragged }
    }

    /// A result of each of these types, with an element for each key.
    fn outputs<const N: usize>(&self, types: [ElementType; N]) -> [Description; N] {
        types.map(|element_type| Description::new(element_type, &self.shape))
    }
}

/// # Sorts, top-k and search
impl<'a, B: Backend> Front<'a, B> {
    /// The keys of each part, in order: [`Device::sort`](crate::Device::sort).
    pub fn sort(
        self,
        keys: AnyView<'a, B>,
        order: Order,
        along: Along<'a, B>,
    ) -> Result<Prepared<'a, 1, B>> {
        let (keys, parts) = along.divide(keys)?;
        let sort = Sort::new(order, parts);
        let call = self.prepare(sort.outputs([keys.element_type()]), move |device, [out]| {
            with_element!(keys.element_type(), |K| device.sort_into(
                &keys.stored::<K>(device)?,
                sort.how,
                &mut out.cast()
            ))
        });
        Ok(call.writing_only_some(sort.is_ragged))
    }

    /// [`sort`](Self::sort), over its own input. It has no results to prepare, so it enqueues at once.
    pub fn sort_in_place(
        self,
        keys: AnyViewMut<'_, B>,
        order: Order,
        along: Along<'_, B>,
    ) -> Result<()> {
        let how = order.within(along.parts_of(&keys.description)?.segments());
        keys.change(self, |keys| {
            with_element!(keys.element_type(), |K| self.0.sort_in_place(&mut keys.cast::<K>(), how))
        })
    }

    /// The keys in order, and their values: [`Device::sort_pairs`](crate::Device::sort_pairs).
    pub fn sort_pairs(
        self,
        keys: AnyView<'a, B>,
        values: AnyView<'a, B>,
        order: Order,
        along: Along<'a, B>,
    ) -> Result<Prepared<'a, 2, B>> {
        values.description.check_shape("values", keys.shape())?;
        let sort = Sort::new(order, along.parts_of(&keys.description)?);
        let outputs = sort.outputs([keys.element_type(), values.element_type()]);
        let call = self.prepare(outputs, move |device, [out_keys, out_values]| {
            with_element!(keys.element_type(), |K| with_width!(values.element_type(), |V| {
                let (keys, values) = (keys.stored::<K>(device)?, values.stored::<V>(device)?);
                device.sort_pairs_into(
                    &keys,
                    &values.whole("values")?,
                    sort.how,
                    &mut out_keys.cast(),
                    &mut out_values.cast(),
                )
            }))
        });
        Ok(call.writing_only_some(sort.is_ragged))
    }

    /// [`sort_pairs`](Self::sort_pairs), over its own inputs. It enqueues at once.
    pub fn sort_pairs_in_place(
        self,
        keys: AnyViewMut<'_, B>,
        values: AnyViewMut<'_, B>,
        order: Order,
        along: Along<'_, B>,
    ) -> Result<()> {
        values.description.check_shape("values", keys.shape())?;
        let how = order.within(along.parts_of(&keys.description)?.segments());
        keys.change(self, |keys| {
            values.change(self, |values| {
                with_element!(keys.element_type(), |K| with_width!(values.element_type(), |V| {
                    self.0.sort_pairs_in_place(&mut keys.cast::<K>(), &mut values.cast::<V>(), how)
                }))
            })
        })
    }

    /// The indices that put each part in order: [`Device::argsort`](crate::Device::argsort).
    pub fn argsort(
        self,
        keys: AnyView<'a, B>,
        order: Order,
        along: Along<'a, B>,
        index: ElementType,
    ) -> Result<Prepared<'a, 1, B>> {
        let (keys, parts) = along.divide(keys)?;
        let sort = Sort::new(order, parts);
        let call = with_index!(index, "index", |I| self.prepare(
            sort.outputs([index]),
            move |device, [indices]| {
                let indices = &mut indices.cast::<I>();
                with_element!(keys.element_type(), |K| device.argsort_into(
                    &keys.stored::<K>(device)?,
                    sort.how,
                    indices
                ))
            }
        ));
        Ok(call.writing_only_some(sort.is_ragged))
    }

    /// The keys in order, and their indices: [`Device::sort_with_indices`](crate::Device::sort_with_indices).
    pub fn sort_with_indices(
        self,
        keys: AnyView<'a, B>,
        order: Order,
        along: Along<'a, B>,
        index: ElementType,
    ) -> Result<Prepared<'a, 2, B>> {
        let (keys, parts) = along.divide(keys)?;
        let sort = Sort::new(order, parts);
        let outputs = sort.outputs([keys.element_type(), index]);
        let call = with_index!(index, "index", |I| self.prepare(
            outputs,
            move |device, [out, indices]| {
                let indices = &mut indices.cast::<I>();
                with_element!(keys.element_type(), |K| {
                    device.sort_with_indices_into(
                        &keys.stored::<K>(device)?,
                        sort.how,
                        &mut out.cast(),
                        indices,
                    )
                })
            }
        ));
        Ok(call.writing_only_some(sort.is_ragged))
    }

    /// The first `k` elements of each part in this `order`, and their indices: [`Device::top_k`](crate::Device::top_k).
    /// The results have one more axis than a reduction's, of extent `k`.
    pub fn top_k(
        self,
        input: AnyView<'a, B>,
        k: usize,
        order: Order,
        along: Along<'a, B>,
        index: ElementType,
    ) -> Result<Prepared<'a, 2, B>> {
        let (input, parts) = along.divide(input)?;
        if let Some(len) = parts.len.filter(|&len| k > len) {
            return Err(Error::TooFewElements { k, len });
        }
        let top = if order == Order::Descending { Top::largest(k) } else { Top::smallest(k) }
            .within(parts.segments());
        let shape = parts.shape_with(k);
        let outputs = [input.element_type(), index]
            .map(|element_type| Description::new(element_type, &shape));
        with_index!(index, "index", |I| Ok(self.prepare(
            outputs,
            move |device, [values, indices]| {
                let indices = &mut indices.cast::<I>();
                with_element!(input.element_type(), |T| device.top_k_into(
                    &input.stored::<T>(device)?,
                    top,
                    &mut values.cast(),
                    indices
                ))
            }
        )))
    }

    /// Where each query would go into the sorted keys: [`Device::search_sorted`](crate::Device::search_sorted). Each
    /// part of the keys has an equal share of the queries, and the result has their shape. The shares lie one after
    /// another, whichever axis the keys lie along.
    pub fn search_sorted(
        self,
        sorted: AnyView<'a, B>,
        queries: AnyView<'a, B>,
        side: Side,
        along: Along<'a, B>,
        index: ElementType,
    ) -> Result<Prepared<'a, 1, B>> {
        check_type("queries", queries.element_type(), sorted.element_type())?;
        let how = side.within(along.parts_of(&sorted.description)?.segments());
        let output = Description::new(index, queries.shape());
        with_index!(index, "index", |I| Ok(self.prepare([output], move |device, [out]| {
            let out = &mut out.cast::<I>();
            with_element!(sorted.element_type(), |K| device.search_sorted_into(
                &sorted.stored::<K>(device)?,
                &queries.stored(device)?,
                how,
                out
            ))
        })))
    }
}
