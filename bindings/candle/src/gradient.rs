//! Puts a result into candle's graph of gradients, and computes those gradients.

use crate::Primitives;
use crate::call::Output;
use candle_core::{
    CpuStorage, CudaStorage, CustomOp1, Layout, Result, Shape, Storage, Tensor, bail,
};
use std::sync::Mutex;

/// How a result was made from its input, along one dimension.
pub(crate) enum Origin {
    /// It has the elements at these indices, none of them twice.
    Picked { indices: Tensor, dim: usize },
    /// It has the running sums.
    Summed { dim: usize },
}

impl Output {
    /// A tensor whose gradient flows back to the `input`, if that tracks gradients.
    pub(crate) fn derived_from(self, input: &Tensor, origin: Origin) -> Result<Tensor> {
        input.apply_op1(Node { output: Mutex::new(Some(self)), origin })
    }
}

/// Only a custom operation can add a node to the graph, and it has one result, where a sort has two. So the work is
/// done beforehand, and this operation's forward pass only hands over the storage.
struct Node {
    output: Mutex<Option<Output>>,
    origin: Origin,
}

impl Node {
    fn take(&self) -> Option<Output> {
        self.output.lock().ok()?.take()
    }
}

impl CustomOp1 for Node {
    fn name(&self) -> &'static str {
        match self.origin {
            Origin::Picked { .. } => "warpwright-pick",
            Origin::Summed { .. } => "warpwright-cumulative-sum",
        }
    }

    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout) -> Result<(CpuStorage, Shape)> {
        match self.take() {
            Some(Output { storage: Storage::Cpu(storage), shape }) => Ok((storage, shape)),
            _ => bail!("{} has no result on the CPU", self.name()),
        }
    }

    fn cuda_fwd(&self, _: &CudaStorage, _: &Layout) -> Result<(CudaStorage, Shape)> {
        match self.take() {
            Some(Output { storage: Storage::Cuda(storage), shape }) => Ok((storage, shape)),
            _ => bail!("{} has no result on the GPU", self.name()),
        }
    }

    fn bwd(&self, input: &Tensor, _: &Tensor, gradient: &Tensor) -> Result<Option<Tensor>> {
        if gradient.elem_count() == 0 {
            return input.zeros_like().map(Some);
        }
        let gradient = gradient.contiguous()?;
        match self.origin {
            Origin::Picked { ref indices, dim } => {
                input.zeros_like()?.scatter_add(indices, &gradient, dim)
            }
            // An element is a term of its own sum and of all later ones.
            Origin::Summed { dim } => gradient.flip(&[dim])?.cumulative_sum(dim)?.flip(&[dim]),
        }
        .map(Some)
    }
}
