//! The extension trait.

use crate::call::{Output, element_type, exactly, run};
use crate::gradient::Origin;
use crate::{Order, Sampled, Sampling};
use candle_core::shape::Dim;
use candle_core::{DType, Result, Tensor, bail};
use warpwright_common::{CumulativeSum, Nonzero, Parts, Sort, SortResults, TopK};

/// Warpwright's primitives, as methods of a [`Tensor`] with any layout.
///
/// A `dim` is a number or a [`D`](candle_core::D). Results are contiguous, and indices are `U32`. Sorted values and
/// running sums pass their gradients back.
pub trait Primitives {
    /// The values in order along `dim`, and the indices that they had. Ties keep their order, and NaN is greatest.
    fn sort(&self, dim: impl Dim, order: Order) -> Result<(Tensor, Tensor)>;

    /// Only the indices of [`sort`](Self::sort).
    fn argsort(&self, dim: impl Dim, order: Order) -> Result<Tensor>;

    /// The `k` greatest values along `dim`, from the greatest, and their indices. The lowest index wins a tie.
    fn top_k(&self, k: usize, dim: impl Dim) -> Result<(Tensor, Tensor)>;

    /// The `k` least values along `dim`, from the least, and their indices. The lowest index wins a tie.
    fn bottom_k(&self, k: usize, dim: impl Dim) -> Result<(Tensor, Tensor)>;

    /// The running sums along `dim`, in the tensor's own type. Integers wrap, and 16-bit floats are added as `f32`.
    fn cumulative_sum(&self, dim: impl Dim) -> Result<Tensor>;

    /// A matrix with a row of indices for each element that is not zero, in order. It waits for their number.
    fn nonzero(&self) -> Result<Tensor>;

    /// Draws a token from each line of logits along `dim`. The result has the other dimensions.
    ///
    /// A line whose tokens are all masked, or that has a NaN or +inf, gives `u32::MAX`.
    fn sample(&self, dim: impl Dim, how: &Sampling) -> Result<Tensor>;

    /// Draws the same tokens as [`sample`](Self::sample), and lists the `listed` likeliest of each line.
    ///
    /// The log-probabilities have no gradient, so a tensor that tracks gradients is an error.
    fn sample_with_log_probs(
        &self,
        dim: impl Dim,
        how: &Sampling,
        listed: usize,
    ) -> Result<Sampled>;
}

impl Primitives for Tensor {
    fn sort(&self, dim: impl Dim, order: Order) -> Result<(Tensor, Tensor)> {
        let dim = indexed_dim(self, dim, "sort")?;
        picked(self, dim, sort("sort", self, dim, order, SortResults::Both)?)
    }

    fn argsort(&self, dim: impl Dim, order: Order) -> Result<Tensor> {
        let dim = indexed_dim(self, dim, "argsort")?;
        let [indices] = exactly(sort("argsort", self, dim, order, SortResults::Indices)?);
        indices.indices()
    }

    fn top_k(&self, k: usize, dim: impl Dim) -> Result<(Tensor, Tensor)> {
        first_k("top_k", self, k, indexed_dim(self, dim, "top_k")?, Order::Descending)
    }

    fn bottom_k(&self, k: usize, dim: impl Dim) -> Result<(Tensor, Tensor)> {
        first_k("bottom_k", self, k, indexed_dim(self, dim, "bottom_k")?, Order::Ascending)
    }

    fn cumulative_sum(&self, dim: impl Dim) -> Result<Tensor> {
        cumulative_sum(self, dim.to_index(self.shape(), "cumulative_sum")?)
    }

    fn nonzero(&self) -> Result<Tensor> {
        for dim in 0..self.rank() {
            indexed_dim(self, dim, "nonzero")?;
        }
        let columns = run("nonzero", &[self], |inputs| Nonzero { x: inputs.operand(self) })?;
        let columns: Vec<_> = columns.into_iter().map(Output::indices).collect::<Result<_>>()?;
        match columns[0].elem_count() {
            0 => Tensor::zeros((0, self.rank()), DType::U32, self.device()),
            _ => Tensor::stack(&columns, 1),
        }
    }

    fn sample(&self, dim: impl Dim, how: &Sampling) -> Result<Tensor> {
        let [tokens] =
            exactly(how.draw("sample", self, dim.to_index(self.shape(), "sample")?, None)?);
        tokens.indices()
    }

    fn sample_with_log_probs(
        &self,
        dim: impl Dim,
        how: &Sampling,
        listed: usize,
    ) -> Result<Sampled> {
        let name = "sample_with_log_probs";
        if self.track_op() || how.tensors().any(Tensor::track_op) {
            bail!(
                "{name} has no gradient, but a tensor tracks gradients. Call `detach` on it first"
            )
        }
        let [tokens, log_probs, top_tokens, top_log_probs] =
            exactly(how.draw(name, self, dim.to_index(self.shape(), name)?, Some(listed))?);
        Ok(Sampled {
            tokens: tokens.indices()?,
            log_probs: log_probs.constant(),
            top_tokens: top_tokens.indices()?,
            top_log_probs: top_log_probs.constant(),
        })
    }
}

fn along(dim: usize) -> Parts {
    Parts::Axes(vec![dim as i64])
}

/// The number of a dimension whose indices must fit in a `u32`.
fn indexed_dim(x: &Tensor, dim: impl Dim, name: &'static str) -> Result<usize> {
    let dim = dim.to_index(x.shape(), name)?;
    let len = x.dims()[dim];
    if u32::try_from(len).is_err() {
        bail!("{name}: dimension {dim} has {len} elements, which is too many for u32 indices")
    }
    Ok(dim)
}

fn sort(
    name: &'static str,
    x: &Tensor,
    dim: usize,
    order: Order,
    results: SortResults,
) -> Result<Vec<Output>> {
    run(name, &[x], |inputs| Sort { x: inputs.operand(x), parts: along(dim), order, results })
}

fn first_k(
    name: &'static str,
    x: &Tensor,
    k: usize,
    dim: usize,
    order: Order,
) -> Result<(Tensor, Tensor)> {
    let outputs =
        run(name, &[x], |inputs| TopK { x: inputs.operand(x), k, parts: along(dim), order })?;
    picked(x, dim, outputs)
}

fn cumulative_sum(x: &Tensor, dim: usize) -> Result<Tensor> {
    let name = "cumulative_sum";
    let dtype = Some(element_type(x.dtype(), name)?.into());
    let [sums] = exactly(run(name, &[x], |inputs| CumulativeSum {
        x: inputs.operand(x),
        parts: along(dim),
        dtype,
        include_initial: false,
    })?);
    sums.derived_from(x, Origin::Summed { dim })
}

/// The tensors for some values that were picked from `x`, and for their indices.
fn picked(x: &Tensor, dim: usize, outputs: Vec<Output>) -> Result<(Tensor, Tensor)> {
    let [values, indices] = exactly(outputs);
    let indices = indices.indices()?;
    Ok((values.derived_from(x, Origin::Picked { indices: indices.clone(), dim })?, indices))
}
