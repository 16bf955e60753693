//! The routing of a mixture of experts. In PyTorch it is:
//!
//! ```python
//! scores, experts = logits.topk(2)
//! gates = scores.softmax(1)
//! experts, order = experts.flatten().sort(stable=True)
//! owners = order // 2
//! rows = tokens.index_select(0, owners)
//! # The experts work on their rows here.
//! weighted = rows * gates.flatten()[order, None].bfloat16()
//! return torch.zeros_like(tokens).index_add_(0, owners, weighted)
//! ```

use warpwright::{
    Addends, Axis, Backend, Buffer, Device, Expr, Input, Order, Result, Rows, Top, bf16,
};

pub const EXPERTS: usize = 64;
/// How many experts each token chooses.
pub const CHOICES: usize = 2;

/// Sends each token to its best experts, and adds up their answers by weight. Nothing waits for the device.
///
/// `run_experts` is given a row for each choice, in order of expert, and the expert of each row.
pub fn route<B: Backend>(
    device: &Device<B>,
    (tokens, shape): (&impl Input<bf16, B>, Rows),
    logits: &impl Input<f32, B>,
    run_experts: impl FnOnce(Buffer<bf16, B>, &Buffer<u32, B>) -> Result<Buffer<bf16, B>>,
) -> Result<Buffer<bf16, B>> {
    let best = Top::largest(CHOICES).within(Rows::new(shape.count, EXPERTS));
    let by_token = Axis::new(&[shape.count, shape.width], 0)?;

    let (scores, experts) = device.top_k::<u32, _, _>(logits, best)?;
    let gates = device.softmax(&scores, Rows::new(shape.count, CHOICES))?;
    let (experts, order) = device.sort_with_indices::<u32, _, _>(&experts, Order::Ascending)?;
    let owners = device.evaluate(&(Expr::new(&order) / CHOICES as u32))?;
    let rows = run_experts(device.take(tokens, &owners, by_token)?, &experts)?;
    device.add_at(Addends::weighted(&rows, &device.gather(&gates, &order)?), &owners, by_token)
}
