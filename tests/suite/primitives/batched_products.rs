//! `matmul` of batches, of transposed factors, and of the thin and small shapes that have kernels of their own.

use crate::primitives::matrices::inner_product;
use crate::runtime::graphs::capture;
use crate::support::*;
use warpwright::dynamic::AnyView;
use warpwright::random::{Philox, Uniform};
use warpwright::{Matrices, Real, Rows};

pub fn register(suite: &mut Suite) {
    on_both!(suite:
        each_storage_of_f32,
        each_storage_of_f64,
        long_inner_dimensions,
        batches_broadcast,
        a_product_is_never_minus_zero,
        bad_batches,
        the_dynamic_front,
    );
    alone_on_gpu!(suite: a_graph_captures_a_batch, large_batches_past_32_bits, large_parts_are_cut_to_fit);
}

/// The batches of the two factors, each with as many axes, and (rows, inner, columns).
#[derive(Clone, Copy, Debug)]
struct Case<'a> {
    batches: [&'a [usize]; 2],
    dimensions: (usize, usize, usize),
}

/// The shape of a factor of these `rows` and `columns`, which may be stored as its transpose.
fn stored(batch: &[usize], rows: usize, columns: usize, is_transposed: bool) -> Matrices<'_> {
    // A batch with fewer axes broadcasts like one that starts with axes of 1.
    let batch = &batch[batch.iter().take_while(|&&len| len == 1).count()..];
    match is_transposed {
        true => Rows::new(columns, rows).batched(batch).transposed(),
        false => Rows::new(rows, columns).batched(batch),
    }
}

/// The transpose of each matrix.
fn turned<T: Copy>(matrices: &[T], rows: usize, columns: usize) -> Vec<T> {
    let source = |i: usize| i - i % (rows * columns) + i % rows * columns + i / rows % columns;
    (0..matrices.len()).map(|i| matrices[source(i)]).collect()
}

/// Checks a case for each of some `storages`, which tell whether each factor is transposed.
fn check<T: Real + Sample, B: Backend>(
    device: &Device<B>,
    case: Case,
    storages: &[[bool; 2]],
    offset: usize,
    fused: fn(T, T, T) -> T,
) -> Result<()> {
    let Case { batches, dimensions: (rows, inner, columns) } = case;
    let [in_a, in_b] = batches.map(|batch| batch.iter().product::<usize>());
    let (a, b) = (numbers::<T>(1, in_a * rows * inner), numbers::<T>(2, in_b * inner * columns));

    // The numbers of the two matrices that make each product.
    let mut pairs = vec![(0, 0)];
    for (&of_a, &of_b) in batches[0].iter().zip(batches[1]) {
        let len = if of_a == 1 { of_b } else { of_a };
        let along = |(i, j)| (0..len).map(move |at| (i * of_a + at % of_a, j * of_b + at % of_b));
        pairs = pairs.into_iter().flat_map(along).collect();
    }
    let mut expected = Vec::new();
    for (i, j) in pairs {
        for (row, column) in (0..rows * columns).map(|at| (at / columns, at % columns)) {
            let pair = |k| (a[(i * rows + row) * inner + k], b[(j * inner + k) * columns + column]);
            expected.push(inner_product(&(0..inner).map(pair).collect::<Vec<_>>(), fused));
        }
    }

    for &[turns_a, turns_b] in storages {
        let upload = |data: &[T], rows, columns, is_turned| {
            let data = if is_turned { turned(data, rows, columns) } else { data.to_vec() };
            device.upload(&[vec![T::HIGHEST; offset], data, vec![T::HIGHEST; 4]].concat())
        };
        let buffers = (upload(&a, rows, inner, turns_a)?, upload(&b, inner, columns, turns_b)?);
        let found = written(device, offset, expected.len(), |out| {
            device.matmul_into(
                (
                    &buffers.0.slice(offset..offset + a.len())?,
                    stored(batches[0], rows, inner, turns_a),
                ),
                (
                    &buffers.1.slice(offset..offset + b.len())?,
                    stored(batches[1], inner, columns, turns_b),
                ),
                out,
            )
        })?;
        assert_same(&found, &expected, (case, turns_a, turns_b, offset));
    }
    Ok(())
}

const EACH_STORAGE: [[bool; 2]; 4] = [[false, false], [false, true], [true, false], [true, true]];

fn each_storage<T: Real + Sample, B: Backend>(
    device: &Device<B>,
    fused: fn(T, T, T) -> T,
) -> Result<()> {
    let tiles = [(128, 32, 128), (132, 20, 36), (25, 17, 131), (30, 0, 30), (30, 1, 30)];
    let thin = [(130, 384, 1), (1, 384, 130), (65, 131, 8), (3, 516, 70), (16, 16, 2), (70, 3, 2)];
    let cases = tiles.into_iter().chain(thin).chain([(9, 33, 10)]);
    for (dimensions, offset) in thinned(cases.flat_map(|case| [(case, 0), (case, 1)])) {
        check(device, Case { batches: [&[], &[]], dimensions }, &EACH_STORAGE, offset, fused)?;
    }
    Ok(())
}

fn each_storage_of_f32<B: Backend>(device: &Device<B>) -> Result<()> {
    each_storage(device, f32::mul_add)
}

fn each_storage_of_f64<B: Backend>(device: &Device<B>) -> Result<()> {
    each_storage(device, f64::mul_add)
}

fn long_inner_dimensions<B: Backend>(device: &Device<B>) -> Result<()> {
    for dimensions in thinned_to(1, [(9, 8192 + 4, 57), (17, 8192, 1), (2, 2 * 8192 + 600, 16)]) {
        check(
            device,
            Case { batches: [&[2], &[2]], dimensions },
            &[[false, true]],
            0,
            f32::mul_add,
        )?;
    }
    Ok(())
}

fn batches_broadcast<B: Backend>(device: &Device<B>) -> Result<()> {
    let batches: [[&[usize]; 2]; 8] = [
        [&[2], &[1]],
        [&[1], &[3]],
        [&[2, 2], &[2, 2]],
        [&[2, 3], &[2, 1]],
        [&[2, 1], &[1, 3]],
        [&[2, 1, 2], &[1, 2, 1]],
        [&[2, 1, 2, 1], &[2, 2, 1, 2]],
        [&[0, 2], &[1, 2]],
    ];
    let shapes = [(3, 2, 2), (2, 0, 2), (23, 5, 23), (17, 20, 1), (1, 513, 16)];
    for (batches, dimensions) in
        thinned(batches.into_iter().flat_map(|batch| shapes.map(|shape| (batch, shape))))
    {
        check(device, Case { batches, dimensions }, &[[false; 2], [true; 2]], 0, f32::mul_add)?;
    }
    Ok(())
}

fn a_product_is_never_minus_zero<B: Backend>(device: &Device<B>) -> Result<()> {
    // Each term underflows to -0.
    for (rows, columns) in [(1, 1), (16, 1), (23, 23)] {
        let (a, b) = (device.fill(-1e-30f32, rows * 16)?, device.fill(1e-30f32, 16 * columns)?);
        let product = device.matmul((&a, Rows::new(rows, 16)), (&b, Rows::new(16, columns)))?;
        assert_bits(&device.download(&product)?, &vec![0.0; rows * columns], rows);
    }
    Ok(())
}

fn bad_batches<B: Backend>(device: &Device<B>) -> Result<()> {
    let (data, one) = (device.zeros::<f32>(6)?, Rows::new(1, 1));
    let outcome = device.matmul((&data, one.batched(&[2, 3])), (&data, one.batched(&[3, 2])));
    let message = assert_error!(outcome, Error::BatchMismatch { .. });
    assert!(message.contains("[2, 3] by one of shape [3, 2]"), "{message}");
    let (wide, six) = (Rows::new(2, 3), one.batched(&[6]));
    assert_error!(
        device.matmul((&data, wide.batched(&[2])), (&data, wide.transposed())),
        Error::RowsMismatch { .. }
    );
    assert_error!(
        device.matmul((&data, wide.transposed()), (&data, wide.transposed())),
        Error::InnerMismatch { .. }
    );
    assert_error!(
        device.matmul_into((&data, six), (&data, six), &mut device.zeros(1)?),
        Error::LengthMismatch { .. }
    );
    let (nothing, vast) = (data.slice(..0)?, Rows::new(1, 0).batched(&[usize::MAX, 2]));
    assert_error!(
        device.matmul((&nothing, vast), (&nothing, Rows::new(0, 1))),
        Error::OutOfMemory { .. }
    );
    Ok(())
}

fn the_dynamic_front<B: Backend>(device: &Device<B>) -> Result<()> {
    let (twelve, four) = (device.iota(0f32, 12)?, device.upload(&[1f32, 10.0, 0.0, 1.0])?);
    let (batch, matrix) = (AnyView::new(&twelve, &[2, 3, 2])?, AnyView::new(&four, &[2, 2])?);
    let run = |a: AnyView<B>, b: AnyView<B>| -> Result<_> {
        let [product] = device.dynamic().matmul(a, b)?.run()?;
        Ok((
            product.shape().to_vec(),
            device.download(&product.view().typed::<f32>()?)?[8..].to_vec(),
        ))
    };
    assert_eq!(run(batch.clone(), matrix.clone())?, (vec![2, 3, 2], vec![8.0, 89.0, 10.0, 111.0]));
    assert_eq!(
        run(matrix, batch.rearrange(|dims| dims.permute(&[0, 2, 1]))?)?,
        (vec![2, 2, 3], vec![120.0, 7.0, 9.0, 11.0])
    );
    Ok(())
}

fn a_graph_captures_a_batch(gpu: &Gpu) -> Result<()> {
    let (matrices, vectors) = (Rows::new(100, 9000).batched(&[3]), Rows::new(2, 9000).transposed());
    let (mut a, b, mut out) =
        (gpu.zeros::<f32>(2_700_000)?, gpu.fill(2f32, 18_000)?, gpu.zeros(600)?);
    let graph = capture(gpu, || Ok(gpu.matmul_into((&a, matrices), (&b, vectors), &mut out)?))?;
    for value in [1.0, 3.0] {
        gpu.fill_into(value, &mut a)?;
        graph.launch()?;
        assert_eq!(gpu.download(&out)?, [18_000.0 * value; 600]);
    }
    Ok(())
}

/// Compares some products of a large batch with those of their own factors alone.
fn check_against_single_products(
    gpu: &Gpu,
    count: usize,
    (rows, inner, columns): (usize, usize, usize),
) -> Result<()> {
    let (of_a, of_b, batch) = (Rows::new(rows, inner), Rows::new(columns, inner), [count]);
    let draw = |seed, lines| gpu.random::<Uniform, f32>(Philox::new(seed), count * lines * inner);
    let (a, b) = (draw(1, rows)?, draw(2, columns)?);
    let all = gpu.matmul((&a, of_a.batched(&batch)), (&b, of_b.batched(&batch).transposed()))?;
    for i in [0, count / 2, count - 1] {
        let part = |len: usize| i * len..(i + 1) * len;
        let (a, b) = (a.slice(part(rows * inner))?, b.slice(part(columns * inner))?);
        let alone = gpu.matmul((&a, of_a), (&b, of_b.transposed()))?;
        assert_bits(
            &gpu.download(&all.slice(part(rows * columns))?)?,
            &gpu.download(&alone)?,
            (i, rows),
        );
    }
    Ok(())
}

fn large_batches_past_32_bits(gpu: &Gpu) -> Result<()> {
    check_against_single_products(gpu, 1100, (2000, 4, 2000))?;
    check_against_single_products(gpu, 1100, (10_000, 400, 1))?;
    check_against_single_products(gpu, 17_000_000, (16, 1, 16))
}

fn large_parts_are_cut_to_fit(gpu: &Gpu) -> Result<()> {
    // The first is cut between its products, and the second into bands of rows.
    check_against_single_products(gpu, 40, (1000, 8200, 1000))?;
    let (side, inner) = (6000, 8200);
    let a = gpu.random::<Uniform, f32>(Philox::new(1), side * inner)?;
    let (shape, turned) = (Rows::new(side, inner), Rows::new(inner, side));
    let b = gpu.transpose(&a, shape)?;
    let plain = gpu.download(&gpu.matmul((&a, shape), (&b, turned))?)?;
    assert_bits(
        &gpu.download(&gpu.matmul((&b, turned.transposed()), (&a, shape.transposed()))?)?,
        &plain,
        side,
    );
    let last_row =
        gpu.matmul((&a.slice((side - 1) * inner..)?, Rows::new(1, inner)), (&b, turned))?;
    assert_bits(&gpu.download(&last_row)?, &plain[(side - 1) * side..], "the last row");
    Ok(())
}
