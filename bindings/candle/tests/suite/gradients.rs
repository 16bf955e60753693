//! Gradients, against those of candle's own operations.

use crate::{assert_fails, elements, on_each_device, scrambled};
use candle_core::{Result, Tensor, Var};
use warpwright_candle::{Order, Primitives, Sampling};

/// The gradient of a weighted sum of `y`.
fn gradient(y: &Tensor, x: &Var) -> Result<Vec<f64>> {
    let weights = (scrambled(y.dims(), 9)? + 1.0)?.to_device(y.device())?;
    elements((y * weights)?.sum_all()?.backward()?.get(x).expect("the graph reaches the variable"))
}

#[test]
fn picked_values_have_the_gradient_of_a_gather() -> Result<()> {
    on_each_device(|device| {
        let variable = Var::from_tensor(&scrambled(&[4, 5], 7)?.to_device(device)?)?;
        let x = variable.t()?;
        for dim in 0..2 {
            for (values, indices) in [x.sort(dim, Order::Ascending)?, x.top_k(2, dim)?] {
                let gathered = x.contiguous()?.gather(&indices, dim)?;
                assert_eq!(gradient(&values, &variable)?, gradient(&gathered, &variable)?);
            }
        }
        Ok(())
    })
}

#[test]
fn running_sums_have_the_gradient_of_cumsum() -> Result<()> {
    on_each_device(|device| {
        let x = Var::from_tensor(&scrambled(&[3, 4, 5], 7)?.to_device(device)?)?;
        for dim in 0..3 {
            let theirs = x.transpose(dim, 2)?.contiguous()?.cumsum(2)?.transpose(dim, 2)?;
            assert_eq!(gradient(&x.cumulative_sum(dim)?, &x)?, gradient(&theirs, &x)?);
        }
        Ok(())
    })
}

#[test]
fn log_probabilities_refuse_to_cut_the_graph() -> Result<()> {
    on_each_device(|device| {
        let (x, how) = (Var::new(&[1f32, 3.0], device)?, Sampling::with_seed(0).temperature(0.0));
        assert_fails(x.sample_with_log_probs(0, &how, 1), "`detach`");
        assert_eq!(x.sample(0, &how)?.to_scalar::<u32>()?, 1);
        assert!(!x.as_tensor().detach().cumulative_sum(0)?.track_op());
        Ok(())
    })
}
