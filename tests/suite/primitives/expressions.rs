//! Expressions: each operation, broadcasting, splitting, and the reductions and selections that they feed.

use crate::primitives::views::Model;
use crate::runtime::graphs::capture;
use crate::support::*;
use warpwright::op::Custom;
use warpwright::{Dims, Expr, Fault, Float, Integer, Is, Order, Rows, Segments, op};
use warpwright_lessons::operators::Hash;

pub fn register(suite: &mut Suite) {
    on_each_type!(suite, each_element: arithmetic, casts, fused_reductions);
    on_each_type!(suite, each_integer: of_integers);
    on_each_type!(suite, each_float: of_floats);
    on_both!(suite: lengths_and_alignments, views_and_indices, random_graphs, long_chains, counts, selections);
    on_both!(suite: repeated_values, other_primitives_evaluate_first, bad_calls);
    alone_on_gpu!(suite: in_a_graph);
}

/// Two arrays in which each special value meets each other, and then some numbers.
fn pairs<T: Sample>() -> [Vec<T>; 2] {
    let specials =
        [specials::<T>(), [2.0, 7.0, 8.0, 31.0, 32.0, 64.0, -2.5].map(T::of).to_vec()].concat();
    let left = specials.iter().flat_map(|&value| vec![value; specials.len()]).collect();
    [[left, numbers(1, 300)].concat(), [specials.repeat(specials.len()), numbers(2, 300)].concat()]
}

/// Checks the values of an expression of `pairs`, and that they are rounded or wrapped before the next step too.
#[track_caller]
fn check_pairs<T: Sample, U: Sample, B: Backend>(
    device: &Device<B>,
    [a, b]: &[Vec<T>; 2],
    expression: Expr<U, B>,
    expected: &dyn Fn(T, T) -> U,
) -> Result<()> {
    let expected = Vec::from_iter(a.iter().zip(b).map(|(&a, &b)| expected(a, b)));
    let line = std::panic::Location::caller().line();
    assert_same(&device.download(&device.evaluate(&expression)?)?, &expected, line);
    if size_of::<U>() < 4 {
        assert_same(
            &device.download(&device.evaluate(&expression.cast::<f32>())?)?,
            &converted(&expected),
            line,
        );
    }
    Ok(())
}

/// An operation in plain Rust, on integers that cannot overflow or else on floats.
fn plain<T: Sample>(
    integers: fn(i128, i128) -> i128,
    floats: fn(f64, f64) -> f64,
) -> impl Fn(T, T) -> T {
    move |a, b| match (a.exact(), b.exact()) {
        (Exact::Integer(a), Exact::Integer(b)) => T::from_exact(Exact::Integer(integers(a, b))),
        _ => T::of(floats(a.to_f64(), b.to_f64())),
    }
}

fn arithmetic<T: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    let values = &pairs::<T>();
    let arrays = [device.upload(&values[0])?, device.upload(&values[1])?];
    let [a, b] = &arrays.each_ref().map(Expr::new);
    check_pairs(device, values, a + b, &plus)?;
    check_pairs(device, values, a * b, &times)?;
    check_pairs(device, values, a - b, &plain(|a, b| a - b, |a, b| a - b))?;
    check_pairs(device, values, a / b, &plain(|a, b| a.checked_div(b).unwrap_or(0), |a, b| a / b))?;
    check_pairs(device, values, -a, &plain(|a, _| -a, |a, _| -a))?;
    check_pairs(device, values, a.abs(), &plain(|a, _| a.abs(), |a, _| a.abs()))?;
    check_pairs(device, values, a.min(b), &least)?;
    check_pairs(device, values, a.max(b), &greatest)?;
    check_pairs(device, values, a.lt(b).choose(a, b), &|a, b| if a < b { a } else { b })?;
    check_pairs(device, values, (!a.ge(b)).choose(T::of(3.0), b), &|a, b| {
        if a >= b { b } else { T::of(3.0) }
    })?;

    let masks = [
        a.lt(b),
        a.le(b),
        a.gt(b),
        a.ge(b),
        a.eq(b),
        a.ne(b),
        a.lt(b) | a.gt(b),
        a.le(b) ^ a.ge(b),
    ];
    let bits = masks.iter().fold(Expr::from(0u8), |bits, mask| bits * 2 + mask.cast());
    check_pairs(device, values, bits, &|a, b| {
        let (is_less, is_greater) = (a < b, a > b);
        let holds = [
            is_less,
            a <= b,
            is_greater,
            a >= b,
            a == b,
            a != b,
            is_less | is_greater,
            (a <= b) ^ (a >= b),
        ];
        holds.into_iter().fold(0, |bits, holds| bits * 2 + u8::from(holds))
    })
}

fn of_integers<T: Sample + Integer, B: Backend>(device: &Device<B>) -> Result<()> {
    let values = &pairs::<T>();
    let arrays = [device.upload(&values[0])?, device.upload(&values[1])?];
    let [a, b] = &arrays.each_ref().map(Expr::new);
    let integers = |operation| plain::<T>(operation, |_, _| unreachable!());
    check_pairs(device, values, a % b, &integers(|a, b| a.checked_rem(b).unwrap_or(0)))?;
    check_pairs(device, values, a & b ^ (!a | b), &integers(|a, b| a & b ^ (!a | b)))?;
    check_pairs(
        device,
        values,
        a << b,
        &integers(|a, b| if (0..64).contains(&b) { a << b } else { 0 }),
    )?;
    check_pairs(
        device,
        values,
        a >> b,
        &integers(|a, b| a >> if (0..64).contains(&b) { b } else { 64 }),
    )
}

fn of_floats<T: Sample + Float, B: Backend>(device: &Device<B>) -> Result<()> {
    let values = &[(); 2].map(|()| {
        [specials::<T>(), numbers(1, 500), any_bits(2, 500), [0.5, 1.5, -2.5].map(T::of).to_vec()]
            .concat()
    });
    let array = device.upload(&values[0])?;
    let x = &Expr::new(&array);
    let exactly = |function: fn(f64) -> f64| move |x: T, _| T::of(function(x.to_f64()));
    check_pairs(device, values, x.round(), &exactly(f64::round_ties_even))?;
    check_pairs(device, values, x.floor(), &exactly(f64::floor))?;
    check_pairs(device, values, x.ceil(), &exactly(f64::ceil))?;
    check_pairs(device, values, x.trunc(), &exactly(f64::trunc))?;
    check_pairs(device, values, x.sqrt(), &exactly(f64::sqrt))?;

    let bits = |x: T| {
        bytemuck::bytes_of(&x).iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    };
    for (expression, function) in
        [(x.exp(), f64::exp as fn(f64) -> f64), (x.log(), f64::ln), (x.tanh(), f64::tanh)]
    {
        for (found, &x) in
            device.download(&device.evaluate(&expression)?)?.into_iter().zip(&values[0])
        {
            let expected = T::of(function(x.to_f64()));
            let is_near =
                bits(found).abs_diff(bits(expected)) <= 3 || (found.is_nan() && expected.is_nan());
            assert!(is_near, "of {x:?}: {found:?}, not {expected:?}");
        }
    }
    Ok(())
}

fn casts<T: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    let values = [specials::<T>(), numbers(1, 200), any_bits(2, 200)].concat();
    let array = device.upload(&values)?;
    macro_rules! check {
        ($U:ty) => {
            let (cast, expected) = (Expr::new(&array).cast::<$U>(), converted::<T, $U>(&values));
            assert_same(&device.download(&device.evaluate(&cast)?)?, &expected, stringify!($U));
            assert_same(
                &device.download(&device.evaluate(&cast.cast::<f64>())?)?,
                &converted(&expected),
                stringify!($U),
            );
        };
    }
    warpwright_kernels::each_element!(check);
    Ok(())
}

fn lengths_and_alignments<B: Backend>(device: &Device<B>) -> Result<()> {
    for (len, offset) in tile_cases(2048) {
        let (a, b, c) = (
            any_bits::<i8>(1, offset + len),
            numbers::<bf16>(2, len),
            any_bits::<u64>(3, offset + len),
        );
        let arrays = (device.upload(&a)?, device.upload(&b)?, device.upload(&c)?);
        let views = (arrays.0.slice(offset..)?, arrays.2.slice(offset..)?);
        let narrow = Expr::new(&views.0).cast::<f32>() * Expr::new(&arrays.1).cast();
        let expected = Vec::from_iter((0..len).map(|i| f32::from(a[offset + i]) * b[i].to_f32()));
        assert_same(
            &written(device, offset, len, |out| device.evaluate_into(&narrow, out))?,
            &expected,
            len,
        );

        let wide = (Expr::new(&views.1) ^ narrow.cast()).cast::<u16>();
        let expected =
            Vec::from_iter((0..len).map(|i| (c[offset + i] ^ expected[i] as u64) as u16));
        assert_eq!(
            written(device, offset, len, |out| device.evaluate_into(&wide, out))?,
            expected,
            "{len}"
        );
    }
    assert_eq!(device.download(&device.evaluate(&(2.0 * Expr::from(1.5f64)))?)?, [3.0]);
    Ok(())
}

fn views_and_indices<B: Backend>(device: &Device<B>) -> Result<()> {
    for model in thinned((300..360).map(Model::random)) {
        let shape = model.dims.shape();
        let (words, bytes) =
            (any_bits::<u32>(1, model.buffer_len), any_bits::<u8>(2, model.buffer_len));
        let (last, of_last) = (shape[shape.len() - 1], any_bits::<u32>(3, shape[shape.len() - 1]));
        let arrays = (device.upload(&words)?, device.upload(&bytes)?, device.upload(&of_last)?);
        let first_axis = [&shape[..1], &vec![1; shape.len() - 1]].concat();
        let sum = Expr::strided(&arrays.0, model.dims)?
            + Expr::strided(&arrays.1, model.dims)?.cast()
            + Expr::new(&arrays.2)
            + Expr::index(shape)? * 3
            + (Expr::index(&first_axis)? << 20);
        assert_eq!(sum.dims()?.shape(), shape);

        let expected = model.places.iter().enumerate().map(|(i, &place)| {
            let indices = 3 * i + ((i / (model.places.len() / shape[0])) << 20);
            words[place]
                .wrapping_add(bytes[place].into())
                .wrapping_add(of_last[i % last])
                .wrapping_add(indices as u32)
        });
        assert_eq!(
            device.download(&device.evaluate(&sum)?)?,
            Vec::from_iter(expected),
            "{:?}",
            model.dims
        );
    }
    Ok(())
}

/// A result that is long enough for its broadcast values to be computed first, each in its own shape.
fn repeated_values<B: Backend>(device: &Device<B>) -> Result<()> {
    let rows = Rows::new(if is_sanitized() { 65 } else { 4099 }, 1027);
    let numbers = |len| Vec::from_iter((0..len).map(|i| (i * 7919 % 1009) as f32 + 1.0));
    let [table, of_rows, of_columns] =
        [rows.count * rows.width, rows.count, rows.width].map(numbers);
    let arrays = (device.upload(&table)?, device.upload(&of_rows)?, device.upload(&of_columns)?);
    let x = Expr::shaped(&arrays.0, &[rows.count, rows.width])?;
    let root = Expr::shaped(&arrays.1, &[rows.count, 1])?.sqrt();
    // This chain is too long for one launch.
    let shift = (0..70).fold(Expr::new(&arrays.2), |shift, _| shift + 0.5);
    let value = (&x - shift) / root.max(3.0) + &root;

    let root_of = |i: usize| of_rows[i / rows.width].sqrt();
    let expected = Vec::from_iter(table.iter().enumerate().map(|(i, x)| {
        (x - (of_columns[i % rows.width] + 35.0)) / root_of(i).max(3.0) + root_of(i)
    }));
    let stored = device.evaluate(&value)?;
    assert!(device.download(&stored)? == expected);
    let sums = [device.sum_within(&value, rows)?, device.sum_within(&stored, rows)?];
    assert_eq!(device.download(&sums[0])?, device.download(&sums[1])?);
    let kept = (0..expected.len()).filter(|&i| root_of(i) < 9.0).map(|i| expected[i]);
    assert!(device.download(&device.select(&value, root.lt(9.0))?)? == Vec::from_iter(kept));

    // A count that is shorter than a row still needs the value of the first row, and of each column up to it.
    let count = device.upload(&[1000u64])?;
    let first = device.sum(&value.with_count(&count)?)?;
    assert_eq!(first, device.sum(&stored.slice(..1000)?)?);
    Ok(())
}

/// Graphs that share values, and that need more operands, steps or slots than one launch has.
fn random_graphs<B: Backend>(device: &Device<B>) -> Result<()> {
    fn check<T: Sample + Integer, B: Backend>(device: &Device<B>, seed: u64) -> Result<()> {
        const LEN: usize = 21;
        let mut random = Random(seed);
        let columns =
            Vec::from_iter((0..1 + random.below(14)).map(|_| any_bits::<T>(random.next(), LEN)));
        let arrays =
            columns.iter().map(|column| device.upload(column)).collect::<Result<Vec<_>, _>>()?;
        let mut pool = Vec::from_iter(arrays.iter().map(Expr::new).zip(columns));
        pool.push((T::of(5.0).into(), vec![T::of(5.0); LEN]));
        for _ in 0..random.below(90) {
            let [(a, x), (b, y), (c, z)] = [3, pool.len(), 9]
                .map(|reach| &pool[pool.len() - 1 - random.below(reach.min(pool.len()))]);
            let each = |value: &dyn Fn(usize) -> T| Vec::from_iter((0..LEN).map(value));
            pool.push(match random.below(5) {
                0 => (a + b, each(&|i| plus(x[i], y[i]))),
                1 => (b - a, each(&|i| plain(|a, b| a - b, |_, _| 0.0)(y[i], x[i]))),
                2 => (c * a + b, each(&|i| plus(times(z[i], x[i]), y[i]))),
                3 => (b.lt(a).choose(c, a), each(&|i| if y[i] < x[i] { z[i] } else { x[i] })),
                _ => (a.max(b) + c, each(&|i| plus(greatest(x[i], y[i]), z[i]))),
            });
        }
        let (expression, expected) = pool.pop().unwrap();
        assert_eq!(device.download(&device.evaluate(&expression)?)?, expected, "{seed}");
        assert_eq!(device.max(&expression)?, expected.iter().copied().reduce(greatest), "{seed}");
        let kept =
            device.download(&device.select(&expression, Expr::new(&arrays[0]).lt(&expression))?)?;
        let passed = expected.iter().zip(&pool[0].1).filter(|(value, first)| first < value);
        assert_eq!(kept, Vec::from_iter(passed.map(|(value, _)| *value)), "{seed}");
        Ok(())
    }
    thinned(0..60).into_iter().try_for_each(|seed| {
        [check::<i32, B>, check::<u64, B>, check::<i8, B>][seed as usize % 3](device, seed)
    })
}

fn long_chains<B: Backend>(device: &Device<B>) -> Result<()> {
    let input = device.upload(&[1u32, 2, 3])?;
    // As a tree, this would have 2^200 leaves.
    let squares = (0..200).fold(Expr::new(&input), |x, _| &x * &x + 1);
    let expected = [1u32, 2, 3].map(|x| (0..200).fold(x, |x, _| x.wrapping_mul(x).wrapping_add(1)));
    assert_eq!(device.download(&device.evaluate(&squares)?)?, expected);

    // Neither measuring such a chain nor dropping it may recurse.
    let chain = |len| (0..len).fold(Expr::new(&input), |sum, i| sum + i);
    assert_eq!(chain(100_000).dims()?.shape(), [3]);
    assert_eq!(device.sum(&chain(1000))?, 6 + 3 * 499_500);
    Ok(())
}

fn fused_reductions<T: Sample<Sum: Sample, Mean: Sample>, B: Backend>(
    device: &Device<B>,
) -> Result<()> {
    let cases = [([1, 5], 1), ([3, 700], 1), ([130, 37], 0), ([2, 1], 1)];
    for (number, (shape, axis)) in thinned(cases.into_iter().enumerate()) {
        let len = shape[0] * shape[1];
        let array = device.upload(&if number % 2 == 0 {
            numbers::<T>(1, len)
        } else {
            keys_with_ties(1, len)
        })?;
        let expression = -Expr::new(&array);
        let (stored, parts) = (device.evaluate(&expression)?, Dims::new(&shape)?.axis(axis)?);
        macro_rules! check {
            ($($operator:expr),*) => {$(
                let [found, expected] = [device.reduce(&expression, $operator.within(parts))?, device.reduce(&stored, $operator.within(parts))?];
                assert_same(&device.download(&found)?, &device.download(&expected)?, (shape, $operator));
            )*};
        }
        check!(
            op::Sum,
            op::WideSum,
            op::Product,
            op::Min,
            op::Max,
            op::Mean,
            op::variance(0.0),
            op::Any,
            op::All
        );
        check!(op::argmin::<u32>(), op::argmax::<u32>());
    }
    let nothing = device.zeros::<T>(0)?;
    assert_same(
        &device.download(&device.reduce(&Expr::new(&nothing), op::Min)?)?,
        &[T::HIGHEST],
        "empty",
    );
    Ok(())
}

fn counts<B: Backend>(device: &Device<B>) -> Result<()> {
    let (values, rows) = (numbers::<f32>(1, 6000), Rows::new(4, 1500));
    let array = device.upload(&values)?;
    for len in thinned([0, 1, 1501, 4097, 6000]) {
        let count = device.upload(&[len as u64])?;
        let expression = Expr::new(&array).abs().with_count(&count)?;
        let (stored, expected) =
            (device.evaluate(&expression)?, Vec::from_iter(values[..len].iter().map(|x| x.abs())));
        assert_bits(&device.download(&stored)?, &expected, len);
        assert_bits(&[device.sum(&expression)?], &[tree_sum(&expected)], len);
        assert_eq!(
            (device.mean(&expression)?, device.argmin(&expression)?),
            (device.mean(&stored)?, device.argmin(&stored)?)
        );
        let [found, by_rows] = [
            device.reduce(&expression, op::Mean.within(rows))?,
            device.reduce(&stored, op::Mean.within(rows))?,
        ];
        assert_same(&device.download(&found)?, &device.download(&by_rows)?, len);
        assert_bits(
            &device.download(&device.select(&expression, Is::AtLeast(0.0))?)?,
            &expected,
            len,
        );
    }
    let too_many = device.upload(&[6001])?;
    assert_error!(
        device.sum(&Expr::new(&array).with_count(&too_many)?),
        Error::BadData(Fault::CountTooLarge)
    );
    Ok(())
}

fn selections<B: Backend>(device: &Device<B>) -> Result<()> {
    for (len, _) in tile_cases(2048).into_iter().chain(thinned([(70_001, 0)])) {
        let (halves, flags) = (
            any_bits::<f16>(1, len),
            Vec::from_iter(any_bits::<u8>(2, len).iter().map(|byte| byte / 100)),
        );
        let arrays = (device.upload(&halves)?, device.upload(&flags)?);
        let (mask, index) = (Expr::new(&arrays.1).ne(0), Expr::<u64, B>::index(&[len])?);
        let (kept, others): (Vec<_>, Vec<_>) =
            (0..len as u64).partition(|&i| flags[i as usize] != 0);
        let at = |indices: &[u64]| Vec::from_iter(indices.iter().map(|&i| halves[i as usize]));

        assert_bits(&device.download(&device.select(&arrays.0, &mask)?)?, &at(&kept), len);
        assert_eq!(device.download(&device.nonzero::<u64, _>(&mask)?)?, kept);
        assert_eq!(device.download(&device.select(&index, &arrays.1)?)?, kept);
        assert_eq!(
            device.download(&device.select(&index, Is::Between(3, 9))?)?,
            Vec::from_iter(3..10.min(len as u64))
        );
        assert_bits(
            &device.download(device.partition(&arrays.0, &mask)?.values())?,
            &[at(&kept), at(&others)].concat(),
            len,
        );
    }
    let (index, mut count) = (Expr::<u32, B>::index(&[5000])?, device.zeros(1)?);
    let (matrix, is_last_column) =
        (Expr::<u32, B>::index(&[2, 3])?, Expr::<u32, B>::index(&[3])?.eq(2));
    assert_eq!(device.download(&device.select(&matrix, &is_last_column)?)?, [2, 5]);
    assert_eq!(
        device.download(device.partition(&matrix, &is_last_column)?.values())?,
        [2, 5, 0, 1, 3, 4]
    );

    let mut short = device.zeros(3)?;
    let outcome = device
        .select_into(&index, index.ge(4000), &mut short, &mut count)
        .and_then(|()| device.synchronize());
    assert_error!(outcome, Error::BadData(Fault::OutputTooShort));
    assert_eq!(
        (device.download(&short)?, device.download(&count)?),
        (vec![4000, 4001, 4002], vec![1000])
    );
    Ok(())
}

fn other_primitives_evaluate_first<B: Backend>(device: &Device<B>) -> Result<()> {
    let (input, offsets) = (device.upload(&[3u32, 1, 2, 1])?, device.upload(&[0u32, 1, 4])?);
    let tens = Expr::new(&input) * 10;
    assert_eq!(device.download(&device.sort(&tens, Order::Ascending)?)?, [10, 10, 20, 30]);
    assert_eq!(device.download(&device.gather(&input, &(Expr::new(&input) - 1))?)?, [2, 3, 1, 3]);
    assert_eq!(device.download(&device.median(&tens, Segments::whole())?)?, [15.0]);
    let greedy = device.sample::<u32, _>(
        &-tens.cast::<f32>(),
        Rows::new(1, 4),
        warpwright::Sampling::greedy(),
    )?;
    assert_eq!(device.download(&greedy)?, [1]);
    assert_eq!(device.download(&device.transpose(&tens, Rows::new(2, 2))?)?, [30, 20, 10, 10]);
    let floats = tens.cast::<f32>();
    let product =
        device.matmul((&floats, Rows::new(1, 4)), (&(&floats / 10.0), Rows::new(4, 1)))?;
    assert_eq!(device.download(&product)?, [150.0]);
    assert_eq!(device.download(&device.unique(&tens)?)?, [10, 20, 30]);
    assert_eq!(device.download(&device.inclusive_scan(&tens, op::Sum)?)?, [30, 40, 60, 70]);
    assert_eq!(
        device.download(&device.top_k::<u32, _, _>(&tens, warpwright::Top::largest(2))?.1)?,
        [0, 2]
    );
    assert_eq!(
        device.download(&device.histogram(&tens, warpwright::Bins::even(2, 0.0, 40.0))?)?,
        [2, 2]
    );
    assert_eq!(
        device.download(&device.softmax(&(tens.cast::<f32>() * 0.0), Rows::new(2, 2))?)?,
        [0.5; 4]
    );
    assert_eq!(device.download(&device.sum_within(&tens, Segments::new(&offsets))?)?, [30, 40]);
    assert_eq!(
        device.download(&device.reduce(&tens, Custom(Hash { base: 100 }))?)?[0][1],
        30_102_010
    );
    Ok(())
}

fn bad_calls<B: Backend>(device: &Device<B>) -> Result<()> {
    let (six, four, mut out) =
        (device.zeros::<f32>(6)?, device.zeros::<f32>(4)?, device.fill(7f32, 5)?);
    let (matrix, vector) = (Expr::shaped(&six, &[2, 3])?, Expr::new(&four));
    let message =
        assert_error!(device.evaluate(&(&matrix + &vector)), Error::CannotBroadcast { .. });
    assert!(message.contains("[4]") && message.contains("[2, 3]"), "{message}");
    assert_error!(device.sum(&(&matrix + &vector)), Error::CannotBroadcast { .. });
    assert_error!(device.select(&matrix, vector.gt(0.0)), Error::CannotBroadcast { .. });
    assert_error!(
        device.select(&six, vector.gt(0.0)),
        Error::LengthMismatch { len: 6, expected: 4, .. }
    );
    assert_error!(
        Expr::<_, B>::shaped(&six, &[2, 2]),
        Error::LengthMismatch { len: 6, expected: 4, .. }
    );
    assert_error!(Expr::<u32, B>::index(&[1 << 20, 1 << 20]), Error::IndexOverflow { .. });
    assert_error!(device.sum_within(&matrix, Rows::new(2, 2)), Error::RowsMismatch { len: 6, .. });
    assert_error!(
        device.evaluate_into(&matrix, &mut out),
        Error::LengthMismatch { argument: "out", .. }
    );
    assert_eq!(device.download(&out)?, [7.0; 5]);
    Ok(())
}

fn in_a_graph(gpu: &Gpu) -> Result<()> {
    let (mut input, columns) = (gpu.zeros::<f32>(300_000)?, Dims::new(&[3000, 100])?.axis(0)?);
    let (mut sums, mut scan, mut weights) =
        (gpu.zeros(100)?, gpu.zeros(300_000)?, gpu.zeros(300_000)?);
    // So many steps take two launches, with scratch between them.
    let long = |input| (0..50).fold(Expr::new(input), |x, _| x * 0.5 + 1.0);
    let graph = capture(gpu, || {
        gpu.sum_within_into(&long(&input), columns, &mut sums)?;
        gpu.inclusive_scan_into(&input, op::Sum.within(columns), &mut scan)?;
        Ok(gpu.softmax_into(&input, columns, &mut weights)?)
    })?;
    for seed in 0..2 {
        gpu.upload_into(
            &Vec::from_iter(numbers::<f32>(seed, 300_000).iter().map(|x| x * 1e12)),
            &mut input,
        )?;
        graph.launch()?;
        let stored = gpu.evaluate(&(0..50).fold(Expr::new(&input), |x, _| x * 0.5 + 1.0))?;
        assert_bits(
            &gpu.download(&sums)?,
            &gpu.download(&gpu.sum_within(&stored, columns)?)?,
            seed,
        );
        assert_bits(
            &gpu.download(&scan)?,
            &gpu.download(&gpu.inclusive_scan(&input, op::Sum.within(columns))?)?,
            seed,
        );
        assert_bits(&gpu.download(&weights)?, &gpu.download(&gpu.softmax(&input, columns)?)?, seed);
    }
    Ok(())
}
