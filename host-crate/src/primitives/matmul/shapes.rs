//! The shapes of a product's factors, and how their batches broadcast.

use crate::{Error, Matrices, Result, Rows};
use warpwright_kernels::algorithms::matmul::{Product, Steps};

/// The shapes of two factors that have a product.
pub(crate) struct Shapes<'a> {
    pub a: Matrices<'a>,
    pub b: Matrices<'a>,
    /// The axes of the batch of products.
    pub batch: Vec<usize>,
}

/// An axis of a batch, and the step that it takes in each factor.
#[derive(Clone, Copy)]
pub(super) struct BatchAxis {
    pub len: usize,
    pub a: usize,
    pub b: usize,
}

impl<'a> Shapes<'a> {
    pub fn new(a: Matrices<'a>, b: Matrices<'a>) -> Result<Self> {
        let (columns, rows) = (a.shape().width, b.shape().count);
        if columns != rows {
            return Err(Error::InnerMismatch { columns, rows });
        }
        let broadcast = |axis| match (length(a, axis), length(b, axis)) {
            (1, len) | (len, 1) => Ok(len),
            (len, other) if len == other => Ok(len),
            _ => Err(Error::BatchMismatch { a: a.batch.to_vec(), b: b.batch.to_vec() }),
        };
        let batch = (0..a.batch.len().max(b.batch.len())).rev().map(broadcast);
        Ok(Self { a, b, batch: batch.collect::<Result<_>>()? })
    }

    /// The same, if buffers of these lengths have the elements of the factors.
    pub(super) fn of_buffers(a: (usize, Matrices<'a>), b: (usize, Matrices<'a>)) -> Result<Self> {
        for (len, Matrices { batch, stored, .. }) in [a, b] {
            Rows::new(times_batch(stored.count, batch), stored.width).shape(len)?;
        }
        Self::new(a.1, b.1)
    }

    /// The number of elements in all products, or `usize::MAX` if there are more.
    pub(super) fn out_len(&self) -> usize {
        times_batch(self.a.shape().count.saturating_mul(self.b.shape().width), &self.batch)
    }

    /// One of the products, and as few axes as describe their batch, with the slowest first. The output is not empty.
    pub(super) fn simplified(&self) -> (Product, Vec<BatchAxis>) {
        let (a, b) = (self.a, self.b);
        let steps = |factor: Matrices, lines_are_stored_rows| match lines_are_stored_rows {
            true => Steps { line: factor.stored.width, inner: 1, batch: [0; 2] },
            false => Steps { line: 1, inner: factor.stored.width, batch: [0; 2] },
        };
        let mut product = Product {
            rows: a.shape().count,
            inner: a.shape().width,
            columns: b.shape().width,
            batch: [1; 2],
            a: steps(a, !a.is_transposed),
            b: steps(b, b.is_transposed),
            is_written_by_columns: false,
        };

        // From the fastest axis on, each one that just continues the one before is merged with it.
        let mut axes = Vec::<BatchAxis>::new();
        for (axis, &len) in self.batch.iter().rev().enumerate().filter(|&(_, &len)| len > 1) {
            let next = BatchAxis { len, a: step(a, axis), b: step(b, axis) };
            match axes.last_mut() {
                Some(last) if (next.a, next.b) == (last.a * last.len, last.b * last.len) => {
                    last.len *= len
                }
                // Matrices of rows that share their second factor are one taller matrix, which fills tiles better.
                None if next.b == 0 && !a.is_transposed => product.rows *= len,
                _ => axes.push(next),
            }
        }
        axes.reverse();
        (product, axes)
    }
}

/// The length of an axis of a factor's batch, counted from the last. An axis that it lacks has one matrix.
fn length(factor: Matrices, axis: usize) -> usize {
    factor.batch.iter().rev().nth(axis).copied().unwrap_or(1)
}

/// The elements from one matrix to the next on that axis, which is none if the factor is broadcast along it.
fn step(factor: Matrices, axis: usize) -> usize {
    let matrix = factor.stored.count * factor.stored.width;
    match length(factor, axis) {
        1 => 0,
        _ => times_batch(matrix, &factor.batch[factor.batch.len() - axis..]),
    }
}

/// `len` times the number of matrices in a `batch`, or `usize::MAX` if that is more.
fn times_batch(len: usize, batch: &[usize]) -> usize {
    batch.iter().fold(len, |len, &extent| len.saturating_mul(extent))
}
