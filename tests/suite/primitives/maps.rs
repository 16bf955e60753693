//! `add`, `square`, `fill`, `iota` and `cast`.

use crate::support::*;
use warpwright::{Input, ViewMut};

pub fn register(suite: &mut Suite) {
    on_each_type!(suite, each_element: add, square, fill, iota, cast);
    on_both!(suite: casts_to_16_bits_round_once, mismatched_lengths_write_nothing);
}

/// Lengths around a vector, a warp and a block, each with the offsets of two inputs and the output.
fn cases<T>() -> Vec<(usize, [usize; 3])> {
    let lanes = 16 / size_of::<T>();
    let lengths =
        [vec![0, 1, 1024], around(&[lanes, 32 * lanes, 256 * lanes, 512 * lanes])].concat();
    let offsets =
        [[0, 0, 0], [1, 1, 1], [1, 0, 0], [0, 3, 0], [0, 0, 1], [2, lanes / 2, lanes - 1]];
    thinned(lengths.into_iter().flat_map(|len| offsets.map(|offsets| (len, offsets))))
}

/// Checks that `write` gives `expected` in a view at `offset`, and touches nothing around it.
#[track_caller]
fn check<T: Sample, B: Backend>(
    device: &Device<B>,
    offset: usize,
    expected: Vec<T>,
    write: impl FnOnce(&mut ViewMut<T, B>) -> warpwright::Result<()>,
) -> Result<()> {
    assert_same(&written(device, offset, expected.len(), write)?, &expected, (T::NAME, offset));
    Ok(())
}

/// Every pair of special values, and then random ones.
fn operands<T: Sample>() -> [Vec<T>; 2] {
    let specials = specials::<T>();
    let a = specials.iter().flat_map(|&a| vec![a; specials.len()]).collect();
    let b = specials.repeat(specials.len());
    [(a, 1), (b, 2)].map(|(pairs, seed)| [pairs, any_bits(seed, 500), numbers(seed, 8000)].concat())
}

fn add<T: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    let [a, b] = operands::<T>();
    let (a_there, b_there) = (device.upload(&a)?, device.upload(&b)?);
    let sum = |i: usize, j: usize| plus(a[i], b[j]);
    for (len, [i, j, k]) in cases::<T>() {
        let (a, b) = (a_there.slice(i..i + len)?, b_there.slice(j..j + len)?);
        let expected = (0..len).map(|n| sum(i + n, j + n)).collect();
        check(device, k, expected, |out| device.add_into(&a, &b, out))?;
    }
    let expected: Vec<_> = (0..a.len()).map(|i| sum(i, i)).collect();
    assert_same(&device.download(&device.add(&a_there, &b_there)?)?, &expected, "whole");
    let products: Vec<_> = a.iter().zip(&b).map(|(&a, &b)| times(a, b)).collect();
    assert_same(&device.download(&device.multiply(&a_there, &b_there)?)?, &products, "products");
    Ok(())
}

fn square<T: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    let [_, input] = operands::<T>();
    let there = device.upload(&input)?;
    let squares = input.iter().map(|&x| times(x, x));
    let squares: Vec<_> = squares.collect();
    for (len, [i, _, k]) in cases::<T>() {
        let input = there.slice(i..i + len)?;
        check(device, k, squares[i..i + len].to_vec(), |out| device.square_into(&input, out))?;
    }
    assert_same(&device.download(&device.square(&there)?)?, &squares, "whole");
    Ok(())
}

fn fill<T: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    for (len, [_, _, k]) in cases::<T>() {
        check(device, k, vec![T::of(7.0); len], |out| device.fill_into(T::of(7.0), out))?;
    }
    for value in thinned(specials::<T>()) {
        assert_bits(&device.download(&device.fill(value, 37)?)?, &[value; 37], "special");
    }
    Ok(())
}

fn iota<T: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    let counted = |start: T, len: usize| -> Vec<T> {
        let element = |i| match start.exact() {
            Exact::Integer(start) => Exact::Integer(start + i as i128),
            Exact::Float(start) => Exact::Float(start + i as f64),
        };
        (0..len).map(|i| T::from_exact(element(i))).collect()
    };
    let start = T::of(-3.25);
    for (len, [_, _, k]) in cases::<T>() {
        check(device, k, counted(start, len), |out| device.iota_into(start, out))?;
    }
    for start in thinned(specials::<T>()) {
        assert_same(&device.download(&device.iota(start, 300)?)?, &counted(start, 300), start);
    }
    Ok(())
}

fn cast<From: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    let input = [specials::<From>(), any_bits(3, 2000), numbers(4, 2200)].concat();
    let there = device.upload(&input)?;
    macro_rules! to {
        ($ty:ty) => {
            cast_to::<From, $ty, B>(device, &input, &there)?
        };
    }
    warpwright_kernels::each_element!(to);
    assert_bits(&device.download(&device.cast::<From, _>(&there)?)?, &input, "to itself");
    Ok(())
}

fn cast_to<From: Sample, To: Sample, B: Backend>(
    device: &Device<B>,
    input: &[From],
    there: &impl Input<From, B>,
) -> Result<()> {
    let cases = [(0, 1, 100), (2, 3, 17), (5, 5, 1), (0, 0, 0), (1, 0, 4097), (0, 0, 4200)];
    for (i, k, len) in cases.into_iter().skip(if is_sanitized() { 4 } else { 0 }) {
        let expected = input[i..i + len].iter().map(|x| To::from_exact(x.exact())).collect();
        check(device, k, expected, |out| device.cast_into(&there.view().slice(i..i + len)?, out))?;
    }
    Ok(())
}

/// Each input lies just above a tie, which a trip through `f32` would land on.
fn casts_to_16_bits_round_once<B: Backend>(device: &Device<B>) -> Result<()> {
    let above_a_tie = device.upload(&[1.0 + 2f64.powi(-11) + 2f64.powi(-40)])?;
    assert_eq!(device.download(&device.cast::<f16, _>(&above_a_tie)?)?[0].to_bits(), 0x3c01);
    let above_a_tie = device.upload(&[(1u64 << 40) + (1 << 32) + 1])?;
    assert_eq!(device.download(&device.cast::<bf16, _>(&above_a_tie)?)?[0].to_bits(), 0x5381);
    Ok(())
}

fn mismatched_lengths_write_nothing<B: Backend>(device: &Device<B>) -> Result<()> {
    let (three, four) = (device.iota(1u32, 3)?, device.iota(1u32, 4)?);
    let mut out = device.fill(9u32, 4)?;
    let message =
        assert_error!(device.add_into(&four, &three, &mut out), Error::LengthMismatch { .. });
    assert_eq!(message, "`b` has 3 elements, but must have 4");
    assert_error!(device.add(&four, &three), Error::LengthMismatch { .. });
    assert_error!(device.add_into(&three, &three, &mut out), Error::LengthMismatch { .. });
    assert_error!(device.square_into(&three, &mut out), Error::LengthMismatch { .. });
    assert_error!(device.cast_into(&three, &mut out), Error::LengthMismatch { .. });
    assert_eq!(device.download(&out)?, [9; 4]);
    Ok(())
}
