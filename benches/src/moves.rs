//! Rows moved by index, products with a transposed factor, and the routing of experts.

#[path = "../../examples/src/experts/routing.rs"]
mod routing;

use crate::Arguments;
use anyhow::Result;
use warpwright::{Axis, Gpu, bf16};

/// Makes the call for an `operation`, and tells whether it is one of this module's.
pub fn call(gpu: &Gpu, operation: &str, t: &Arguments) -> Result<bool> {
    let by_row = |i| Axis::new(&[t.rows(i).count, t.rows(i).width], 0);
    match operation {
        "take-rows/bf16" => {
            gpu.take_into::<bf16, i64>(&t.input(0), &t.input(1), by_row(0)?, &mut t.output(2))?
        }
        "add-rows/bf16" => {
            let (rows, indices) = (t.input::<bf16>(0), t.input::<i64>(1));
            gpu.add_at_in_place(&rows, &indices, by_row(2)?, &mut t.output::<bf16>(2))?
        }
        "add-rows/f32" => {
            let (rows, indices) = (t.input::<f32>(0), t.input::<i64>(1));
            gpu.add_at_in_place(&rows, &indices, by_row(2)?, &mut t.output::<f32>(2))?
        }
        "matmul-transposed/f32" => gpu.matmul_into::<f32>(
            (&t.input(0), t.rows(0)),
            (&t.input(1), t.rows(1).transposed()),
            &mut t.output(2),
        )?,
        // This one allocates its results and waits. A third tensor gets a copy of the last one.
        "job/experts" => {
            let (tokens, logits) = (t.input::<bf16>(0), t.input::<f32>(1));
            let combined = routing::route(gpu, (&tokens, t.rows(0)), &logits, |rows, _| Ok(rows))?;
            if t.0.len() > 2 {
                gpu.copy_into(&combined, &mut t.output::<bf16>(2))?;
            }
            gpu.synchronize()?
        }
        _ => return Ok(false),
    }
    Ok(true)
}
