//! Takes, puts and sums by indices along an axis.

use crate::runtime::graphs::capture;
use crate::support::*;
use warpwright::dynamic::{AnyArray, AnyView, Prepared};
use warpwright::random::{Bits, Philox};
use warpwright::{Addends, Axis, Buffer, CountedView, Fault, Index, Is, Rows, op};
use warpwright_kernels::tuning::indexing::MOST_FEW_PICKS;

pub fn register(suite: &mut Suite) {
    on_each_type!(suite, each_width: takes_and_puts);
    on_both!(suite:
        sums_take_the_stated_order,
        a_sum_is_never_negative_zero,
        many_wide_rows,
        narrow_floats_accumulate_in_f32,
        strided_arrays,
        each_type_of_index,
        counts_on_the_device,
        bad_calls,
        the_dynamic_front,
    );
    on_cpu!(suite: timing_changes_no_result);
    // The CPU would take long to compile every instance.
    on_gpu!(suite: sums_of_each_type, dynamic_sums);
    alone_on_gpu!(suite: a_graph_sees_new_indices, large_rows_past_32_bits, large_axis_past_32_bits, large_skewed_sums);
}

/// The fewest picks that `add_at` always sorts.
const SORTED_PICKS: usize = MOST_FEW_PICKS + 1;

/// An array of shape (outer, along, inner), and the number of picks along its middle axis.
#[derive(Clone, Copy, Debug)]
struct Case {
    shape: [usize; 3],
    picks: usize,
}

impl Case {
    fn axis(self) -> Axis {
        Axis::new(&self.shape, 1).unwrap()
    }

    fn len(self) -> usize {
        self.shape.iter().product()
    }

    fn picked_len(self) -> usize {
        self.shape[0] * self.picks * self.shape[2]
    }

    /// Indices of which about half are negative.
    fn indices(self, len: usize) -> Vec<i32> {
        let (mut random, along) = (Random(len as u64), self.shape[1]);
        (0..len).map(|_| random.below(2 * along) as i32 - along as i32).collect()
    }

    /// The index of each picked element, from one for each pick.
    fn spread<T: Copy>(self, for_each_pick: &[T]) -> Vec<T> {
        (0..self.picked_len()).map(|i| for_each_pick[i / self.shape[2] % self.picks]).collect()
    }

    /// The element of the array that goes with each picked one, given an index for each of those.
    fn places(self, indices: &[i32]) -> Vec<usize> {
        let [_, along, inner] = self.shape;
        let place = |(i, index): (usize, &i32)| {
            let place = index.rem_euclid(along as i32) as usize;
            (i / inner / self.picks * along + place) * inner + i % inner
        };
        indices.iter().enumerate().map(place).collect()
    }
}

/// A buffer that has `elements` from `offset` on.
fn shifted<T: Sample, B: Backend>(
    device: &Device<B>,
    offset: usize,
    elements: &[T],
) -> Result<Buffer<T, B>> {
    Ok(device.upload(&[&vec![T::zeroed(); offset], elements].concat())?)
}

fn takes_and_puts<T: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    let lanes = 16 / size_of::<T>();
    let widths =
        [1, 3, lanes, 3 * lanes, 16 * lanes - 1, 16 * lanes + 1, 37 * lanes, 130 * lanes + 3];
    let mut cases: Vec<_> = widths.map(|inner| Case { shape: [1, 5, inner], picks: 7 }).into();
    cases.extend([[3, 9, 1], [2, 3, 5], [3, 4, 17 * lanes]].map(|shape| Case { shape, picks: 6 }));
    cases.extend([[0, 2, 3], [2, 3, 0], [1, 1, 2]].map(|shape| Case { shape, picks: 300 }));
    cases.extend([[2, 0, 3], [1, 4, 64]].map(|shape| Case { shape, picks: 0 }));
    let offsets = [(0, 0), (1, 1), (1, 0), (2, 7)];
    for (case, (from, to)) in thinned(cases.iter().flat_map(|&case| offsets.map(|at| (case, at)))) {
        let (array, values) = (any_bits::<T>(1, case.len()), any_bits::<T>(2, case.picked_len()));
        let buffers = [shifted(device, from, &array)?, shifted(device, from, &values)?];
        let (source, picked) = (buffers[0].slice(from..)?, buffers[1].slice(from..)?);

        for is_elementwise in [false, true] {
            let indices = case.indices(if is_elementwise { values.len() } else { case.picks });
            let there = device.upload(&indices)?;
            let places = case.places(&if is_elementwise { indices } else { case.spread(&indices) });
            let name = (case, from, to, is_elementwise);

            let taken = written(device, to, values.len(), |out| match is_elementwise {
                true => device.take_along_axis_into(&source, &there, case.axis(), out),
                false => device.take_into(&source, &there, case.axis(), out),
            })?;
            assert_bits(&taken, &places.iter().map(|&i| array[i]).collect::<Vec<_>>(), name);

            let mut expected = array.clone();
            places.iter().zip(&values).for_each(|(&place, &value)| expected[place] = value);
            let put = written(device, to, array.len(), |out| {
                device.upload_into(&array, out)?;
                match is_elementwise {
                    true => device.put_along_axis_into(&picked, &there, case.axis(), out),
                    false => device.put_into(&picked, &there, case.axis(), out),
                }
            })?;
            assert_bits(&put, &expected, name);
        }
    }
    Ok(())
}

/// `term * weight + total`, with one rounding.
fn fused<W: Sample>(term: W, weight: W, total: W) -> W {
    let [a, b, c] = [term, weight, total].map(Sample::to_f64);
    match (W::is_float(), size_of::<W>()) {
        (true, 4) => W::of((a as f32).mul_add(b as f32, c as f32).into()),
        (true, _) => W::of(a.mul_add(b, c)),
        (false, _) => plus(times(term, weight), total),
    }
}

/// The sum of some terms with their weights, in the order that the docs state.
fn chained_sum<W: Sample>(terms: &[(W, W)]) -> W {
    let chain = |terms: &[(W, W)]| {
        terms.iter().fold(W::zeroed(), |total, &(term, weight)| fused(term, weight, total))
    };
    if terms.len() <= 64 {
        return chain(terms);
    }
    chained_sum(&terms.chunks(64).map(|terms| (chain(terms), W::of(1.0))).collect::<Vec<_>>())
}

/// Checks the weighted sums in place, and the plain ones into an output.
fn check_sums<T: Sample<Wide: Sample>, B: Backend>(
    device: &Device<B>,
    case: Case,
    indices: &[i32],
    offset: usize,
) -> Result<()> {
    let small = |seed, len| {
        let mut random = Random(seed);
        (0..len).map(move |_| random.below(20_001) as f64 / 3001.0 - 3.0)
    };
    let values: Vec<_> = small(1, case.picked_len()).map(T::of).collect();
    let weights: Vec<_> = small(2, case.picks).map(T::Wide::of).collect();
    let earlier = numbers::<T>(3, case.len());

    let mut terms = vec![Vec::new(); case.len()];
    let wide = converted::<T, T::Wide>(&values).into_iter().zip(case.spread(&weights));
    case.places(&case.spread(indices))
        .into_iter()
        .zip(wide)
        .for_each(|(i, term)| terms[i].push(term));

    let (buffer, indices) = (shifted(device, offset, &values)?, device.upload(indices)?);
    let (values, weights) = (buffer.slice(offset..)?, device.upload(&weights)?);
    let found = written(device, offset, case.len(), |out| {
        device.upload_into(&earlier, out)?;
        device.add_at_in_place(Addends::weighted(&values, &weights), &indices, case.axis(), out)
    })?;
    let totals = converted::<T, T::Wide>(&earlier).into_iter().zip(&terms);
    let totals = totals
        .map(|(old, terms)| if terms.is_empty() { old } else { plus(old, chained_sum(terms)) });
    assert_bits(&found, &converted(&totals.collect::<Vec<_>>()), ("in place", case, offset));

    let found = written::<T, B>(device, offset, case.len(), |out| {
        device.add_at_into(&values, &indices, case.axis(), out)
    })?;
    terms.iter_mut().flatten().for_each(|term| term.1 = T::Wide::of(1.0));
    let sums: Vec<_> = terms.iter().map(|terms| chained_sum(terms)).collect();
    assert_bits(&found, &converted(&sums), ("into", case, offset));
    Ok(())
}

fn check_many_sums<T: Sample<Wide: Sample>, B: Backend>(device: &Device<B>) -> Result<()> {
    // Up to 256 picks of such narrow rows are added with no sort.
    let cases = [
        ([1, 3, 4], 0),
        ([1, 0, 4], 0),
        ([1, 1, 1], 64),
        ([1, 1, 32], 65),
        ([1, 300, 3], 20),
        ([1, 40, 48], 70),
        ([1, 40, 48], 270),
        ([3, 2, 19], 200),
        ([1, 1, 33], 256),
        ([1, 300, 3], 257),
        ([3, 2, 19], 300),
        ([2, 4, 1], 700),
        ([1, 1, 2], 4097),
        ([1, 4, 1], 17_000),
    ];
    for ((shape, picks), offset) in thinned(cases.into_iter().zip([0, 0, 1].into_iter().cycle())) {
        let case = Case { shape, picks };
        check_sums::<T, B>(device, case, &case.indices(picks), offset)?;
    }
    // Runs that are just too long for one chain lie closest in the partial sums. Their terms are interleaved.
    let lengths = [65, 65, 1, 65, 0, 129, 64, 65, 128, 63, 65];
    let turns = (0..129).flat_map(|turn| (0..11).filter(move |&run| turn < lengths[run as usize]));
    let indices: Vec<i32> = turns.collect();
    check_sums::<T, B>(device, Case { shape: [1, 12, 16], picks: indices.len() }, &indices, 0)
}

fn sums_take_the_stated_order<B: Backend>(device: &Device<B>) -> Result<()> {
    check_many_sums::<f32, B>(device)?;
    check_many_sums::<bf16, B>(device)?;
    check_many_sums::<i8, B>(device)
}

/// Each product here is too small for `f32`, and rounds to -0.
fn a_sum_is_never_negative_zero<B: Backend>(device: &Device<B>) -> Result<()> {
    for picks in [4, 4 * SORTED_PICKS] {
        let (values, weights) = (device.fill(-1e-30f32, picks)?, device.fill(1e-30f32, picks)?);
        let indices = device.upload(&Vec::from_iter((0..picks as u32).map(|pick| pick / 4)))?;
        let (axis, mut totals) = (Axis::new(&[picks / 4], 0)?, device.fill(-0f32, picks / 4)?);
        device.add_at_in_place(
            Addends::weighted(&values, &weights),
            &indices,
            axis,
            &mut totals,
        )?;
        assert_bits(&device.download(&totals)?, &vec![0.0; picks / 4], picks);
    }
    Ok(())
}

/// With this many terms, a thread takes several turns across a row.
fn many_wide_rows<B: Backend>(device: &Device<B>) -> Result<()> {
    let (rows, width) = (if is_sanitized() { 260 } else { 16_384 }, 1027);
    let one_row = device.iota(0f32, width)?;
    let values = device.take(&one_row, &device.zeros::<u32>(rows)?, Axis::new(&[1, width], 0)?)?;
    let indices = device.upload(&(0..rows as u32).map(|row| row % 4).collect::<Vec<_>>())?;
    let sums = device.add_at(&values, &indices, Axis::new(&[4, width], 0)?)?;
    let expected: Vec<_> = (0..4 * width).map(|i| (i % width * rows / 4) as f32).collect();
    assert_bits(&device.download(&sums)?, &expected, rows);
    Ok(())
}

fn sums_of_each_type(gpu: &Gpu) -> Result<()> {
    check_many_sums::<f16, Cuda>(gpu)?;
    check_many_sums::<f64, Cuda>(gpu)?;
    check_many_sums::<u16, Cuda>(gpu)?;
    check_many_sums::<i32, Cuda>(gpu)?;
    check_many_sums::<u64, Cuda>(gpu)
}

fn narrow_floats_accumulate_in_f32<B: Backend>(device: &Device<B>) -> Result<()> {
    // A running sum in `bf16` would stall at 256.
    let (ones, zeros) = (device.fill(bf16::ONE, 5120)?, device.zeros::<u32>(5120)?);
    let sums = device.add_at(&ones, &zeros, Axis::new(&[2], 0)?)?;
    assert_eq!(device.download(&sums)?, [5120.0, 0.0].map(bf16::from_f32));
    Ok(())
}

fn timing_changes_no_result(_: &Cpu) -> Result<()> {
    let case = Case { shape: [1, 3, 4], picks: 700 };
    let indices = case.indices(case.picks);
    let last = |place| indices.iter().rposition(|index| index.rem_euclid(3) == place).unwrap();
    let expected: Vec<_> = (0..3).flat_map(|place| [last(place) as u32; 4]).collect();
    for cpu in (0..5).map(seeded) {
        check_sums::<f32, _>(&cpu, case, &indices, 0)?;
        let picks = case.spread(&(0..700).collect::<Vec<u32>>());
        assert_eq!(cpu.download(&cpu.put(&picks, &indices, case.axis())?)?, expected);
    }
    Ok(())
}

fn strided_arrays<B: Backend>(device: &Device<B>) -> Result<()> {
    [5, SORTED_PICKS].into_iter().try_for_each(|picks| check_strided_arrays(device, picks))
}

fn check_strided_arrays<B: Backend>(device: &Device<B>, picks: usize) -> Result<()> {
    let case = Case { shape: [2, 3, 8], picks };
    let indices = case.indices(case.picks);
    let (places, there) = (case.places(&case.spread(&indices)), device.upload(&indices)?);
    let (array, values) = (addends::<f32>(1, 100), addends::<f32>(2, case.picked_len()));
    let (source, picked) = (device.upload(&array)?, device.upload(&values)?);
    // Padded, reversed along the axis, transposed, and reversed within rows.
    for (first, strides) in [(0, [40, 9, 1]), (16, [24, -8, 1]), (0, [1, 2, 6]), (7, [30, 10, -1])]
    {
        let axis = case.axis().with_strides(strides);
        let at = |i: usize| {
            let steps = [i / 24, i / 8 % 3, i % 8].into_iter().zip(strides);
            steps.fold(first, |at, (steps, stride)| at + steps as isize * stride) as usize
        };
        let taken: Vec<_> = places.iter().map(|&i| array[at(i)]).collect();
        assert_bits(&device.download(&device.take(&source, &there, axis)?)?, &taken, strides);

        let (mut put, mut added, mut sums) = (array.clone(), array.clone(), array.clone());
        (0..case.len()).for_each(|i| sums[at(i)] = 0.0);
        for (&i, &value) in places.iter().zip(&values) {
            put[at(i)] = value;
            added[at(i)] += value;
            sums[at(i)] += value;
        }
        let mut outs = [device.upload(&array)?, device.upload(&array)?, device.upload(&array)?];
        device.put_into(&picked, &there, axis, &mut outs[0])?;
        device.add_at_in_place(&picked, &there, axis, &mut outs[1])?;
        device.add_at_into(&picked, &there, axis, &mut outs[2])?;
        for (out, expected) in outs.iter().zip([put, added, sums]) {
            assert_eq!(device.download(out)?, expected, "{strides:?}");
        }
    }
    Ok(())
}

fn each_type_of_index<B: Backend>(device: &Device<B>) -> Result<()> {
    /// `last` stands for the last of three places, and `bad` for none.
    fn check<I: Index, B: Backend>(device: &Device<B>, last: I, bad: I) -> Result<()> {
        let indices = device.upload(&[bad, last])?;
        for width in [1, 4] {
            let rows =
                |rows: &[f32]| rows.iter().flat_map(|&row| vec![row; width]).collect::<Vec<_>>();
            let (axis, source) =
                (Axis::new(&[3, width], 0)?, device.upload(&rows(&[1.0, 2.0, 3.0]))?);
            let values = device.upload(&rows(&[5.0, 7.0]))?;
            let mut outs = [device.fill(9f32, 2 * width)?, device.fill(9f32, 3 * width)?];
            let reports = |call: warpwright::Result<()>| {
                let outcome = call.and_then(|()| device.synchronize());
                assert_error!(outcome, Error::BadData(Fault::IndexOutOfRange));
            };
            reports(device.take_into(&source, &indices, axis, &mut outs[0]));
            assert_eq!(device.download(&outs[0])?, rows(&[0.0, 3.0]), "{bad:?}");
            reports(device.put_into(&values, &indices, axis, &mut outs[1]));
            reports(device.add_at_in_place(&values, &indices, axis, &mut outs[1]));
            assert_eq!(device.download(&outs[1])?, rows(&[9.0, 9.0, 14.0]), "{bad:?}");

            let many = device.upload(&[bad, last].repeat(SORTED_PICKS))?;
            let ones = device.fill(1f32, many.len() * width)?;
            reports(device.add_at_into(&ones, &many, axis, &mut outs[1]));
            assert_eq!(
                device.download(&outs[1])?,
                rows(&[0.0, 0.0, SORTED_PICKS as f32]),
                "{bad:?}"
            );
        }
        Ok(())
    }
    [3, u32::MAX].into_iter().try_for_each(|bad| check(device, 2, bad))?;
    [3, -4, i32::MIN].into_iter().try_for_each(|bad| check(device, -1, bad))?;
    [1 << 32, u64::MAX].into_iter().try_for_each(|bad| check(device, 2, bad))?;
    [1 << 32, -1 << 32, -4, i64::MIN].into_iter().try_for_each(|bad| check(device, -1, bad))?;

    let (nothing, index) = (device.zeros::<f32>(0)?, device.upload(&[0])?);
    let outcome = device.take(&nothing, &index, Axis::new(&[0, 4], 0)?);
    assert_error!(outcome.and_then(|_| device.synchronize()), Error::BadData(_));
    let outcome = device.add_at(&device.zeros::<f32>(4)?, &index, Axis::new(&[0, 4], 0)?);
    assert_error!(outcome.and_then(|_| device.synchronize()), Error::BadData(_));
    Ok(())
}

fn counts_on_the_device<B: Backend>(device: &Device<B>) -> Result<()> {
    // The indices past the count are out of range, and must not be looked at.
    let (indices, count) = (device.upload(&[2, 0, 2, 99, 99])?, device.upload(&[3u64])?);
    let indices = CountedView::new(&indices, &count)?;
    for width in [1, 4] {
        let rows = |rows: &[f32]| rows.iter().flat_map(|&row| vec![row; width]).collect::<Vec<_>>();
        let (axis, source) = (Axis::new(&[3, width], 0)?, device.upload(&rows(&[1.0, 2.0, 3.0]))?);
        let values = device.upload(&rows(&[1.0, 2.0, 4.0, 8.0, 16.0]))?;
        assert_eq!(
            device.download(&device.take(&source, &indices, axis)?)?,
            rows(&[3.0, 1.0, 3.0])
        );
        assert_eq!(device.download(&device.put(&values, &indices, axis)?)?, rows(&[2.0, 0.0, 4.0]));
        assert_eq!(
            device.download(&device.add_at(&values, &indices, axis)?)?,
            rows(&[2.0, 0.0, 5.0])
        );
    }

    let (matrix, columns) = (device.iota(0f32, 15)?, Axis::new(&[5, 3], 1)?);
    assert_eq!(
        device.download(&device.take_along_axis(&matrix, &indices, columns)?)?,
        [2.0, 3.0, 8.0]
    );
    let put = device.put_along_axis(&matrix.slice(1..6)?, &indices, columns)?;
    assert_eq!(device.download(&put)?[..10], [0.0, 0.0, 1.0, 2.0, 0.0, 0.0, 0.0, 0.0, 3.0, 0.0]);
    assert_error!(device.take(&matrix, &indices, columns), Error::TakesNoCount { .. });
    let mut out = device.zeros(25)?;
    device.take_into(&matrix, &indices, columns, &mut out)?;
    assert_eq!(device.download(&out)?[20..23], [14.0, 12.0, 14.0]);

    for picks in [200, SORTED_PICKS] {
        let (ones, zeros) = (device.fill(1f32, picks)?, device.zeros::<u32>(picks)?);
        let sum_of = |count: usize| {
            let count = device.upload(&[count as u64])?;
            device.download(&device.add_at(
                &ones,
                &CountedView::new(&zeros, &count)?,
                Axis::new(&[1], 0)?,
            )?)
        };
        for count in [0, 130] {
            assert_eq!(sum_of(count)?, [count as f32], "{picks}");
        }
        assert_error!(sum_of(picks + 1), Error::BadData(Fault::CountTooLarge));
    }
    Ok(())
}

fn bad_calls<B: Backend>(device: &Device<B>) -> Result<()> {
    let (six, indices) = (device.fill(1f32, 6)?, device.upload(&[0u32, 1, 1])?);
    let (axis, mut out) = (Axis::new(&[2, 2], 0)?, device.fill(9f32, 4)?);
    assert_error!(
        device.take(&six, &indices, axis),
        Error::LengthMismatch { len: 6, expected: 4, .. }
    );
    assert_error!(
        device.take_into(&six, &indices, Axis::new(&[3, 2], 0)?, &mut out),
        Error::LengthMismatch { argument: "out", expected: 6, .. }
    );
    assert_error!(
        device.take_along_axis(&out, &indices, axis),
        Error::UnevenIndices { len: 3, lines: 2 }
    );
    assert_error!(
        device.put_into(&six.slice(1..)?, &indices, axis, &mut out),
        Error::LengthMismatch { argument: "values", expected: 6, .. }
    );
    assert_error!(
        device.add_at_into(Addends::weighted(&six, &six), &indices, axis, &mut out),
        Error::LengthMismatch { argument: "weights", expected: 3, .. }
    );
    let broadcast = axis.with_strides([0, 0, 1]);
    assert_error!(device.put_into(&six, &indices, broadcast, &mut out), Error::OverlapsItself);
    assert_error!(
        device.add_at_in_place(&six, &indices, broadcast, &mut out),
        Error::OverlapsItself
    );
    let endless = Axis::new(&[1, isize::MAX as usize], 0)?.with_strides([0; 3]);
    assert_error!(device.take(&six, &indices, endless), Error::ShapeTooLarge { .. });
    assert_eq!(device.download(&out)?, [9.0; 4]);
    Ok(())
}

/// The shape and the elements of a call's result.
fn result_of<B: Backend>(
    device: &Device<B>,
    call: Prepared<1, B>,
) -> Result<(Vec<usize>, Vec<f32>)> {
    let [result]: [AnyArray<B>; 1] = call.run()?;
    Ok((result.shape().to_vec(), device.download(&result.view().typed::<f32>()?)?))
}

fn the_dynamic_front<B: Backend>(device: &Device<B>) -> Result<()> {
    let (front, six, places) =
        (device.dynamic(), device.iota(1f32, 6)?, device.upload(&[-1i64, 0])?);
    let (matrix, column) = (AnyView::new(&six, &[2, 3])?, AnyView::new(&places, &[2, 1])?);
    let pair = six.slice(..2)?;
    let calls = [
        (front.take(matrix.clone(), column.clone(), 1)?, vec![2, 2, 1], vec![3.0, 1.0, 6.0, 4.0]),
        (front.take_along_axis(matrix.clone(), column.clone(), 1)?, vec![2, 1], vec![3.0, 4.0]),
        (
            front.put(matrix.clone(), AnyView::new(&places, &[2])?, &[3, 3], 0)?,
            vec![3, 3],
            vec![4.0, 5.0, 6.0, 0.0, 0.0, 0.0, 1.0, 2.0, 3.0],
        ),
        (
            front.put_along_axis(AnyView::new(&pair, &[2, 1])?, column.clone(), &[2, 2], 1)?,
            vec![2, 2],
            vec![0.0, 1.0, 2.0, 0.0],
        ),
    ];
    for (call, shape, elements) in calls {
        assert_eq!(result_of(device, call)?, (shape, elements));
    }
    assert_error!(front.take(matrix.clone(), column.clone(), 2), Error::NoSuchAxis { .. });
    assert_error!(front.take(matrix.clone(), matrix.clone(), 0), Error::WrongType { .. });
    assert_error!(
        front.take_along_axis(matrix.clone(), column.clone(), 0),
        Error::ShapeMismatch { .. }
    );
    assert_error!(front.put(matrix, column, &[3, 3], 0), Error::ShapeMismatch { .. });
    Ok(())
}

fn dynamic_sums(gpu: &Gpu) -> Result<()> {
    let (six, places, weights) =
        (gpu.iota(1f32, 6)?, gpu.upload(&[-1i64, 1])?, gpu.upload(&[10f32, 1.0])?);
    let (matrix, places) = (AnyView::new(&six, &[2, 3])?, AnyView::new(&places, &[2])?);
    let sums = |weights| gpu.dynamic().add_at(matrix.clone(), weights, places.clone(), &[2, 3], 0);
    assert_eq!(result_of(gpu, sums(None)?)?, (vec![2, 3], vec![0.0, 0.0, 0.0, 5.0, 7.0, 9.0]));
    assert_eq!(
        result_of(gpu, sums(Some(AnyView::new(&weights, &[2])?))?)?.1[3..],
        [14.0, 25.0, 36.0]
    );
    assert_error!(sums(Some(places.clone())), Error::WrongType { argument: "weights", .. });
    Ok(())
}

fn a_graph_sees_new_indices(gpu: &Gpu) -> Result<()> {
    let case = Case { shape: [1, 50, 8], picks: 20_000 };
    let (axis, table) = (case.axis(), gpu.upload(&numbers::<f32>(1, case.len()))?);
    let (mut indices, mut taken) = (gpu.zeros::<i32>(case.picks)?, gpu.zeros(case.picked_len())?);
    let (mut put, mut sums) = (gpu.zeros(case.len())?, gpu.zeros::<f32>(case.len())?);
    let graph = capture(gpu, || {
        gpu.take_into(&table, &indices, axis, &mut taken)?;
        gpu.fill_into(0.0, &mut put)?;
        gpu.put_into(&taken, &indices, axis, &mut put)?;
        Ok(gpu.add_at_into(&taken, &indices, axis, &mut sums)?)
    })?;
    for places in [50, 1, 7] {
        gpu.upload_into(&Case { shape: [1, places, 8], ..case }.indices(case.picks), &mut indices)?;
        graph.launch()?;
        let rows = gpu.take(&table, &indices, axis)?;
        assert_bits(&gpu.download(&put)?, &gpu.download(&gpu.put(&rows, &indices, axis)?)?, places);
        assert_bits(
            &gpu.download(&sums)?,
            &gpu.download(&gpu.add_at(&rows, &indices, axis)?)?,
            places,
        );
    }
    Ok(())
}

fn large_rows_past_32_bits(gpu: &Gpu) -> Result<()> {
    for (rows, width) in [(350_000, 12_289), (17_000_000, 255)] {
        let (axis, shape) = (Axis::new(&[rows, width], 0)?, Rows::new(rows, width));
        let table = gpu.random::<Bits, u8>(Philox::new(1), rows * width)?;
        let backward = gpu.upload(&(1..=rows as i32).map(|row| -row).collect::<Vec<_>>())?;
        let row_sums =
            |table: &Buffer<u8>| gpu.download(&gpu.reduce(table, op::WideSum.within(shape))?);
        let mut expected = row_sums(&table)?;
        expected.reverse();
        assert!(row_sums(&gpu.take(&table, &backward, axis)?)? == expected);
        assert!(row_sums(&gpu.put(&table, &backward, axis)?)? == expected);
        assert!(row_sums(&gpu.add_at(&table, &backward, axis)?)? == expected);
    }
    Ok(())
}

fn large_axis_past_32_bits(gpu: &Gpu) -> Result<()> {
    const PAST: usize = (1 << 32) + 6;
    let (mut values, mut indices) = (vec![1u8, 2, 4], vec![-1, 5, PAST as i64 - 1]);
    // Some zeros make the picks enough to be sorted, by keys of 64 bits.
    values.resize(SORTED_PICKS, 0);
    indices.resize(SORTED_PICKS, 1 << 32);
    let axis = Axis::new(&[PAST], 0)?;
    let sums = gpu.add_at(&gpu.upload(&values)?, &gpu.upload(&indices)?, axis)?;
    assert_eq!(
        gpu.download(&gpu.indices_where::<u64, _>(&sums.slice(..9)?, Is::Greater(0))?)?,
        [5]
    );
    assert_eq!(gpu.sum(&sums)?, 7);
    assert_eq!(gpu.download(&gpu.take(&sums, &gpu.upload(&[-1i32, 5, -2])?, axis)?)?, [5, 2, 0]);
    Ok(())
}

fn large_skewed_sums(gpu: &Gpu) -> Result<()> {
    // A running sum of ones in `f32` would stall at 2^24.
    let len = (1 << 26) + (1 << 24);
    let (ones, zeros) = (gpu.fill(1f32, len)?, gpu.zeros::<u32>(len)?);
    assert_eq!(gpu.download(&gpu.add_at(&ones, &zeros, Axis::new(&[2], 0)?)?)?, [len as f32, 0.0]);
    let case = Case { shape: [1, 4, 8], picks: 1_100_000 };
    check_sums::<f32, Cuda>(gpu, case, &case.indices(case.picks), 0)
}
