//! Sorts, top-k, running sums and `nonzero`, against plain loops.

use crate::{assert_fails, elements, on_each_device, scrambled};
use candle_core::{D, DType, Result, Tensor};
use warpwright_candle::{Order, Primitives};

/// The elements of each line along `dim`.
fn lines(tensor: &Tensor, dim: usize) -> Result<Vec<Vec<f64>>> {
    let all = elements(&tensor.transpose(dim, D::Minus1)?)?;
    Ok(all.chunks(tensor.dims()[dim]).map(<[f64]>::to_vec).collect())
}

/// Checks that some values and indices are the first `k` of each line of `x`, in a stable `order`.
fn check_first(
    x: &Tensor,
    dim: usize,
    order: Order,
    k: usize,
    got: (Tensor, Tensor),
) -> Result<()> {
    let (mut values, mut indices) = (Vec::new(), Vec::new());
    for line in lines(x, dim)? {
        let sign = if order == Order::Ascending { 1.0 } else { -1.0 };
        let mut sorted: Vec<_> = (0..line.len()).collect();
        sorted.sort_by(|&a, &b| (sign * line[a]).total_cmp(&(sign * line[b])));
        values.push(sorted[..k].iter().map(|&index| line[index]).collect::<Vec<_>>());
        indices.push(sorted[..k].iter().map(|&index| index as f64).collect::<Vec<_>>());
    }
    let mut dims = x.dims().to_vec();
    dims[dim] = k;
    assert_eq!((got.0.dims(), got.0.dtype()), (&dims[..], x.dtype()));
    assert_eq!((got.1.dims(), got.1.dtype()), (&dims[..], DType::U32));
    assert!(got.0.device().same_device(x.device()) && got.1.device().same_device(x.device()));
    assert!(lines(&got.0, dim)? == values, "the values of {:?} along {dim}", x.layout());
    assert!(lines(&got.1, dim)? == indices, "the indices of {:?} along {dim}", x.layout());
    Ok(())
}

fn check_orders(x: &Tensor, dim: usize) -> Result<()> {
    let len = x.dims()[dim];
    for order in [Order::Ascending, Order::Descending] {
        let sorted = x.sort(dim, order)?;
        assert!(elements(&x.argsort(dim, order)?)? == elements(&sorted.1)?);
        check_first(x, dim, order, len, sorted)?;
    }
    let k = len.div_ceil(2).min(50);
    check_first(x, dim, Order::Descending, k, x.top_k(k, dim)?)?;
    check_first(x, dim, Order::Ascending, k, x.bottom_k(k, dim)?)
}

fn check_sums(x: &Tensor, dim: usize) -> Result<()> {
    let mut expected = lines(x, dim)?;
    for line in &mut expected {
        (1..line.len()).for_each(|index| line[index] += line[index - 1]);
    }
    let sums = x.cumulative_sum(dim)?;
    assert_eq!((sums.dims(), sums.dtype()), (x.dims(), x.dtype()));
    assert!(lines(&sums, dim)? == expected, "the sums of {:?} along {dim}", x.layout());
    Ok(())
}

fn check_nonzero(x: &Tensor) -> Result<()> {
    let mut expected = Vec::new();
    for (flat, _) in elements(x)?.into_iter().enumerate().filter(|&(_, value)| value != 0.0) {
        let step = |dim: usize| x.dims()[dim + 1..].iter().product::<usize>();
        expected.extend((0..x.rank()).map(|dim| (flat / step(dim) % x.dims()[dim]) as f64));
    }
    let found = x.nonzero()?;
    assert_eq!(
        (found.dims2()?, found.dtype()),
        ((expected.len() / x.rank(), x.rank()), DType::U32)
    );
    assert!(found.is_contiguous() && elements(&found)? == expected, "{:?}", x.layout());
    Ok(())
}

fn check_all(x: &Tensor) -> Result<()> {
    for dim in 0..x.rank() {
        check_orders(x, dim)?;
        check_sums(x, dim)?;
    }
    check_nonzero(x)
}

#[test]
fn every_layout_and_dimension() -> Result<()> {
    on_each_device(|device| {
        let x = scrambled(&[4, 5, 6], 7)?.to_device(device)?;
        check_all(&x)?;
        check_all(&x.narrow(0, 1, 2)?)?;
        check_all(&x.narrow(2, 1, 3)?)?;
        check_all(&x.narrow(1, 2, 3)?.permute((2, 0, 1))?)?;
        check_all(&x.narrow(1, 3, 1)?.broadcast_as((4, 3, 6))?)?;
        check_all(&x.get(3)?.get_on_dim(1, 2)?)?;
        check_all(&x.flatten_all()?.narrow(0, 1, 11)?.unfold(0, 5, 2)?)
    })
}

#[test]
fn every_type() -> Result<()> {
    use DType::*;
    on_each_device(|device| {
        for dtype in [U8, U32, I16, I32, I64, BF16, F16, F32, F64] {
            let x = scrambled(&[3, 9], 5)?;
            let x = if matches!(dtype, U8 | U32) { x } else { (x - 2.0)? };
            check_all(&x.to_dtype(dtype)?.to_device(device)?.narrow(0, 1, 2)?)?;
        }
        Ok(())
    })
}

#[test]
fn rows_as_long_as_a_vocabulary() -> Result<()> {
    on_each_device(|device| {
        for dims in [[3, 32_000], [2, 151_936]] {
            let x = scrambled(&dims, 100)?.to_device(device)?;
            check_orders(&x, 1)?;
            check_sums(&x, 1)?;
            check_nonzero(&x)?;
        }
        check_orders(&scrambled(&[32_000, 2], 1 << 20)?.to_device(device)?, 0)?;
        check_orders(&Tensor::zeros(32_000, DType::F32, device)?, 0)
    })
}

#[test]
fn nan_is_greatest_and_zeros_tie() -> Result<()> {
    on_each_device(|device| {
        let x = Tensor::new(&[-f32::NAN, 0.0, f32::INFINITY, -0.0, 0.0], device)?;
        assert_eq!(x.argsort(D::Minus1, Order::Ascending)?.to_vec1::<u32>()?, [1, 3, 4, 2, 0]);
        assert_eq!(x.nonzero()?.to_vec2::<u32>()?, [[0], [2]]);
        Ok(())
    })
}

#[test]
fn empty_tensors_and_results() -> Result<()> {
    on_each_device(|device| {
        let x = Tensor::zeros((2, 3), DType::F32, device)?;
        let empty = x.narrow(1, 1, 0)?;
        for dim in 0..2 {
            let (values, indices) = empty.sort(dim, Order::Ascending)?;
            assert_eq!((values.dims2()?, indices.dims2()?), ((2, 0), (2, 0)));
            assert_eq!(empty.cumulative_sum(dim)?.dims2()?, (2, 0));
        }
        let (_, none) = x.top_k(0, 1)?;
        assert_eq!((none.dims2()?, none.dtype()), ((2, 0), DType::U32));
        check_nonzero(&x)?;
        check_nonzero(&empty)
    })
}

#[test]
fn results_feed_candle_without_a_wait() -> Result<()> {
    on_each_device(|device| {
        let x = scrambled(&[256, 256], 3)?.to_device(device)?;
        let product = x.matmul(&x)?;
        let (values, indices) = product.sort(D::Minus1, Order::Descending)?;
        let gathered = product.gather(&indices, D::Minus1)?;
        drop(product);
        assert_eq!((values - gathered)?.abs()?.sum_all()?.to_scalar::<f32>()?, 0.0);
        Ok(())
    })
}

#[test]
fn bad_calls_name_their_cause() -> Result<()> {
    on_each_device(|device| {
        let x = Tensor::new(&[1f32, 2.0], device)?;
        assert_fails(x.sort(1, Order::Ascending), "sort: dimension index 1 out of range");
        assert_fails(x.top_k(3, 0), "top_k: ");
        assert_fails(x.get(0)?.nonzero(), "no axes");
        let long = x.get(0)?.broadcast_as(1usize << 32)?;
        assert_fails(long.argsort(0, Order::Ascending), "too many for u32");
        let narrow = Tensor::zeros(2, DType::F8E4M3, device)?;
        assert_fails(narrow.argsort(0, Order::Ascending), "unsupported dtype F8E4M3");
        Ok(())
    })
}
