//! The front for types and shapes that are chosen at run time. `tests/numpy` tries it too, through the command.
//!
//! On the CPU a call of the front compiles its kernels for every type. So the calls with the most instances, which
//! the command does not make, are run on the GPU alone.

use crate::runtime::graphs::capture;
use crate::support::*;
use warpwright::dynamic::{
    Along, AnyArray, AnyView, AnyViewMut, Binary, Condition, Distribution, Edges, ElementType,
    Operator, Prepared, Reduction, Temperature, Unary, with_element,
};
use warpwright::random::Philox;
use warpwright::{Element, Is, Order, Side};

pub fn register(suite: &mut Suite) {
    on_both!(suite: each_type, shapes_follow_the_parts, counts_are_outputs_and_inputs, bad_arguments);
    on_both!(suite: strides_go_in_and_out, expressions_go_wherever_arrays_do);
    on_gpu!(suite: the_other_primitives);
    alone_on_gpu!(suite: a_graph_captures_a_call);
}

fn array<T: Element, B: Backend>(
    device: &Device<B>,
    elements: &[T],
    shape: &[usize],
) -> Result<AnyArray<B>> {
    Ok(AnyArray::from_buffer(device.upload(elements)?, shape)?)
}

/// The elements of an array of any type.
fn read<B: Backend>(device: &Device<B>, array: &AnyArray<B>) -> Result<Vec<f64>> {
    with_element!(array.element_type(), |T| {
        Ok(device.download(&array.view().typed::<T>()?)?.into_iter().map(Sample::to_f64).collect())
    })
}

/// Runs a call, and checks the shape and the first elements of each result.
#[track_caller]
fn check<const N: usize, B: Backend>(
    device: &Device<B>,
    call: warpwright::Result<Prepared<N, B>>,
    expected: [(&[usize], &[f64]); N],
) -> Result<()> {
    for (result, (shape, elements)) in call?.run()?.iter().zip(expected) {
        assert_eq!((result.shape(), &read(device, result)?[..elements.len()]), (shape, elements));
    }
    Ok(())
}

fn each_type<B: Backend>(device: &Device<B>) -> Result<()> {
    let front = device.dynamic();
    for element_type in thinned(ElementType::ALL) {
        let input = with_element!(element_type, |T| array(
            device,
            &[3.0, 1.0, 2.0, 9.0, 0.0, 4.0].map(T::of),
            &[2, 3]
        ))?;
        let rows = || (input.view(), Along::LastAxis);
        assert_eq!(input.element_type(), element_type);
        check(
            device,
            front.reduce(rows().0, Operator::Max.into(), rows().1),
            [(&[2], &[3.0, 9.0])],
        )?;
        check(
            device,
            front.reduce(input.view(), Reduction::ArgMin(ElementType::I32), Along::All),
            [(&[], &[4.0])],
        )?;
        check(
            device,
            front.sort(rows().0, Order::Descending, rows().1),
            [(&[2, 3], &[3.0, 2.0, 1.0, 9.0, 4.0, 0.0])],
        )?;
        check(
            device,
            front.add(input.view(), input.view()),
            [(&[2, 3], &[6.0, 2.0, 4.0, 18.0, 0.0, 8.0])],
        )?;
        check(device, front.transpose(input.view()), [(&[3, 2], &[3.0, 9.0, 1.0, 0.0, 2.0, 4.0])])?;
    }
    Ok(())
}

fn shapes_follow_the_parts<B: Backend>(device: &Device<B>) -> Result<()> {
    let front = device.dynamic();
    let input = array(device, &[1u8, 200, 100, 4, 5, 6, 7, 8], &[2, 2, 2])?;
    let offsets = array(device, &[1i64, 3, 3, 7], &[4])?;
    let ragged = || Along::Offsets(offsets.view());
    let sums = front.reduce(input.view(), Operator::WideSum.into(), Along::LastAxis)?;
    assert_eq!(sums.outputs()[0].element_type, ElementType::U64);
    check(device, Ok(sums), [(&[2, 2], &[201.0, 104.0, 11.0, 15.0])])?;
    check(
        device,
        front.reduce(input.view(), Operator::Sum.into(), ragged()),
        [(&[3], &[44.0, 0.0, 22.0])],
    )?;
    let scanned = [0.0, 200.0, 200.0, 4.0, 5.0, 6.0, 7.0, 0.0];
    check(device, front.inclusive_scan(input.view(), Operator::Max, ragged()), [(&[8], &scanned)])?;
    let greatest = front.reduce(input.view(), Operator::Max.into(), Along::Axis(0));
    check(device, greatest, [(&[2, 2], &[5.0, 200.0, 100.0, 8.0])])?;
    let top = front.top_k(input.view(), 1, Order::Descending, Along::Axis(1), ElementType::U32);
    check(
        device,
        top,
        [(&[2, 1, 2], &[100.0, 200.0, 7.0, 8.0]), (&[2, 1, 2], &[1.0, 0.0, 1.0, 1.0])],
    )?;
    let top = front.top_k(input.view(), 1, Order::Descending, Along::LastAxis, ElementType::U32);
    check(
        device,
        top,
        [(&[2, 2, 1], &[200.0, 100.0, 6.0, 8.0]), (&[2, 2, 1], &[1.0, 0.0, 1.0, 1.0])],
    )
}

fn counts_are_outputs_and_inputs<B: Backend>(device: &Device<B>) -> Result<()> {
    let (front, input) = (device.dynamic(), array(device, &[5i16, -80, 7, -90], &[4])?);
    let [kept, count] = front.select(input.view(), Condition::Is(Is::Less(0i16.into())))?.run()?;
    let counted = kept.view().with_count(&count.view())?;
    check(device, front.reduce(counted.clone(), Reduction::Mean, Along::All), [(&[], &[-85.0])])?;
    assert_error!(front.add(input.view(), counted)?.run(), Error::TakesNoCount { argument: "b" });

    let flags = array(device, &[0u8, 0, 9, 0], &[4])?;
    let parted = front.partition(input.view(), Condition::Flags(flags.view()));
    check(device, parted, [(&[4], &[7.0, 5.0, -80.0, -90.0]), (&[], &[1.0])])
}

fn strides_go_in_and_out<B: Backend>(device: &Device<B>) -> Result<()> {
    let (front, input) = (device.dynamic(), array(device, &[3, 1, 2, 9, 0, 4], &[2, 3])?);
    // NumPy's `input.T[::-2]`, which is [[2, 4], [3, 9]].
    let view = input.view().rearrange(|dims| dims.permute(&[1, 0])?.reverse(0)?.step_by(0, 2))?;
    check(device, front.evaluate(view.clone()), [(&[2, 2], &[2.0, 4.0, 3.0, 9.0])])?;
    check(
        device,
        front.reduce(view.clone(), Operator::Max.into(), Along::Axis(0)),
        [(&[2], &[3.0, 9.0])],
    )?;
    check(
        device,
        front.sort(view.clone(), Order::Descending, Along::All),
        [(&[4], &[9.0, 4.0, 3.0, 2.0])],
    )?;
    check(device, front.square(view.clone()), [(&[2, 2], &[4.0, 16.0, 9.0, 81.0])])?;
    assert_error!(view.typed::<i32>(), Error::NotDense { .. });
    assert_error!(
        view.clone().rearrange(|dims| dims.with_strides(&[9, 1])),
        Error::StridesOutOfRange { .. }
    );

    let mut padded = device.fill(7, 6)?;
    let out = AnyViewMut::new(&mut padded, &[2, 3])?.rearrange(|dims| dims.slice(1, 1..))?;
    front.sort(view, Order::Descending, Along::LastAxis)?.run_into([out])?;
    assert_eq!(device.download(&padded)?, [7, 4, 2, 7, 9, 3]);
    let repeated = AnyViewMut::new(&mut padded, &[6])?.rearrange(|dims| dims.broadcast_to(&[2, 6]));
    assert_error!(repeated, Error::OverlapsItself);
    Ok(())
}

fn expressions_go_wherever_arrays_do<B: Backend>(device: &Device<B>) -> Result<()> {
    let (front, input) = (device.dynamic(), array(device, &[3i16, -1, 2, -9, 0, 4], &[2, 3])?);
    let (x, column) = (input.view(), AnyView::index(&[3], ElementType::U32)?);
    let shifted = x.unary(Unary::Abs)?.binary(Binary::Add, &column.cast(ElementType::I16)?)?;
    check(
        device,
        front.reduce(shifted.clone(), Operator::Sum.into(), Along::LastAxis),
        [(&[2], &[9.0, 16.0])],
    )?;
    check(
        device,
        front.sort(shifted.clone(), Order::Ascending, Along::All),
        [(&[6], &[1.0, 2.0, 3.0, 4.0, 6.0, 9.0])],
    )?;

    let is_negative = x.binary(Binary::Less, &AnyView::scalar(0i16.into()))?;
    let mask = is_negative.binary(Binary::Or, &x.unary(Unary::IsZero)?)?;
    check(device, front.evaluate(mask.clone()), [(&[2, 3], &[0.0, 1.0, 0.0, 1.0, 1.0, 0.0])])?;
    check(
        device,
        front.select(shifted, Condition::Flags(mask)),
        [(&[6], &[2.0, 9.0, 1.0]), (&[], &[3.0])],
    )?;

    assert_error!(x.unary(Unary::Sqrt), Error::WrongType { .. });
    assert_error!(x.binary(Binary::Add, &column), Error::WrongType { .. });
    assert_error!(
        x.binary(Binary::Add, &x.clone().reshape(&[3, 2])?),
        Error::CannotBroadcast { .. }
    );
    Ok(())
}

fn bad_arguments<B: Backend>(device: &Device<B>) -> Result<()> {
    let front = device.dynamic();
    let (integers, floats) =
        (array(device, &[1u32; 6], &[2, 3])?, array(device, &[1f32; 6], &[2, 3])?);
    let message = assert_error!(front.add(integers.view(), floats.view()), Error::WrongType { .. });
    assert_eq!(message, "`b` has type f32, but must have u32");
    assert_error!(
        front.add(floats.view(), floats.view().reshape(&[3, 2])?),
        Error::ShapeMismatch { .. }
    );
    assert_error!(
        front.softmax(integers.view(), Temperature::One(1.0), Along::LastAxis),
        Error::WrongType { .. }
    );
    assert_error!(
        front.nonzero(floats.view(), ElementType::U8),
        Error::WrongType { argument: "index", .. }
    );
    assert_error!(
        front.sort(floats.view(), Order::Ascending, Along::Offsets(floats.view())),
        Error::WrongType { .. }
    );
    assert_error!(
        front.select(integers.view(), Condition::Is(Is::Less(0.5f32.into()))),
        Error::WrongType { .. }
    );
    assert_error!(front.matmul(floats.view(), floats.view()), Error::InnerMismatch { .. });
    assert_error!(floats.view().reshape(&[4]), Error::LengthMismatch { .. });

    let mut bytes = device.zeros::<u8>(24)?;
    let scalar = bytes.slice(..4)?;
    let scalar = AnyView::from_bytes(&scalar, ElementType::F32, &[])?;
    assert_error!(front.reduce(scalar, Reduction::Mean, Along::LastAxis), Error::WrongRank { .. });
    assert_error!(
        AnyView::from_bytes(&bytes.slice(..0)?, ElementType::U8, &[0, usize::MAX, 2]),
        Error::LengthMismatch { .. }
    );
    let out = AnyViewMut::from_bytes(&mut bytes, ElementType::I32, &[2, 3])?;
    assert_error!(
        front.square(floats.view())?.run_into([out]),
        Error::WrongType { argument: "out", .. }
    );
    assert_eq!(device.max(&bytes)?, Some(0));
    Ok(())
}

fn the_other_primitives(gpu: &Gpu) -> Result<()> {
    let (front, index) = (gpu.dynamic(), ElementType::I64);
    let (keys, values) =
        (array(gpu, &[7u16, 7, 2, 7], &[4])?, array(gpu, &[1.5f32, 2.0, -4.0, 3.0], &[4])?);
    let (places, sorted) = (array(gpu, &[3i32, 0], &[2])?, array(gpu, &[1u16, 2, 9], &[3])?);
    let (keys, values) = (|| keys.view(), || values.view());
    let flat = |elements| (&[4][..], elements);
    let count = |count| (&[][..], count);

    check(gpu, front.multiply(values(), values()), [flat(&[2.25, 4.0, 16.0, 9.0][..])])?;
    check(gpu, front.cast(values(), ElementType::U8), [flat(&[1.0, 2.0, 0.0, 3.0])])?;
    check(gpu, front.fill((-3i8).into(), &[1, 2]), [(&[1, 2], &[-3.0, -3.0])])?;
    check(gpu, front.iota(0.5f64.into(), &[2]), [(&[2], &[0.5, 1.5])])?;
    check(gpu, front.dot(values(), values(), Along::All), [(&[], &[31.25])])?;
    check(
        gpu,
        front.exclusive_scan(values(), Operator::Product, Along::All),
        [flat(&[1.0, 1.5, 3.0, -12.0])],
    )?;
    let by_key = front.reduce_by_key(keys(), values(), Operator::Sum);
    check(gpu, by_key, [flat(&[7.0, 2.0, 7.0]), flat(&[3.5, -4.0, 3.0]), count(&[3.0][..])])?;
    check(gpu, front.unique_adjacent(keys()), [flat(&[7.0, 2.0, 7.0]), count(&[3.0])])?;
    check(
        gpu,
        front.run_length_encode(keys(), index),
        [flat(&[7.0, 2.0, 7.0]), flat(&[2.0, 1.0, 1.0]), count(&[3.0])],
    )?;
    check(
        gpu,
        front.unique_counts(keys(), index),
        [flat(&[2.0, 7.0]), flat(&[1.0, 3.0]), count(&[2.0])],
    )?;
    check(
        gpu,
        front.indices_where(keys(), Is::Equal(2u16.into()), index),
        [flat(&[2.0]), count(&[1.0])],
    )?;
    check(gpu, front.gather(values(), places.view()), [(&[2], &[3.0, 1.5])])?;
    check(
        gpu,
        front.scatter(places.view(), places.view(), &[2, 2]),
        [(&[2, 2], &[0.0, 0.0, 0.0, 3.0])],
    )?;
    check(
        gpu,
        front.histogram(keys(), Edges::Listed(sorted.view()), Along::All),
        [(&[2], &[0.0, 4.0])],
    )?;
    let pairs = front.sort_pairs(keys(), values(), Order::Ascending, Along::All);
    check(gpu, pairs, [flat(&[2.0, 7.0, 7.0, 7.0]), flat(&[-4.0, 1.5, 2.0, 3.0])])?;
    let with_indices = front.sort_with_indices(values(), Order::Descending, Along::All, index);
    check(gpu, with_indices, [flat(&[3.0, 2.0, 1.5, -4.0]), flat(&[3.0, 1.0, 0.0, 2.0])])?;
    check(
        gpu,
        front.search_sorted(sorted.view(), keys(), Side::Right, Along::All, index),
        [flat(&[2.0; 4])],
    )?;
    check(gpu, front.matmul(values(), values()), [(&[], &[31.25])])?;
    let (zeros, temperatures) = (array(gpu, &[0f64; 4], &[2, 2])?, array(gpu, &[1f32, 2.0], &[2])?);
    let softmax =
        front.softmax(zeros.view(), Temperature::Each(temperatures.view()), Along::LastAxis);
    check(gpu, softmax, [(&[2, 2], &[0.5; 4])])?;
    let random = front.random(Philox::new(1).into(), Distribution::Bits, ElementType::U32, &[1]);
    check(gpu, random, [(&[1], &[Philox::new(1).get::<warpwright::random::Bits, u32>(0).into()])])
}

fn a_graph_captures_a_call(gpu: &Gpu) -> Result<()> {
    let (mut input, mut out) = (gpu.zeros::<i32>(6)?, gpu.zeros::<i64>(2)?);
    let graph = capture(gpu, || {
        let sums = gpu.dynamic().reduce(
            AnyView::new(&input, &[2, 3])?,
            Operator::WideSum.into(),
            Along::LastAxis,
        )?;
        Ok(sums.run_into([AnyViewMut::new(&mut out, &[2])?])?)
    })?;
    gpu.iota_into(-2, &mut input)?;
    graph.launch()?;
    assert_eq!(gpu.download(&out)?, [-3, 6]);
    Ok(())
}
