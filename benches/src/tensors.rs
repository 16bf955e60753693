//! The operations along other axes, and the expressions.

use crate::Arguments;
use anyhow::{Result, bail};
use warpwright::{Axis, Dims, Expr, Gpu, Rows, Top, op};

pub fn call(gpu: &Gpu, operation: &str, t: &Arguments) -> Result<()> {
    let (input, rows) = (t.input::<f32>(0), t.rows(0));
    let columns = Axis::new(&[rows.count, rows.width], 0)?;
    match operation {
        "axis0-sum/f32" => gpu.reduce_into(&input, op::Sum.within(columns), &mut t.output(1))?,
        "axis0-var/f32" => {
            gpu.reduce_into(&input, op::variance(1.0).within(columns), &mut t.output(1))?
        }
        "axis0-cumsum/f32" => {
            gpu.inclusive_scan_into(&input, op::Sum.within(columns), &mut t.output(1))?
        }
        "axis0-softmax/f32" => gpu.softmax_into(&input, columns, &mut t.output(1))?,
        "permute/f32" => {
            let dims = Dims::new(&[rows.count / rows.width, rows.width, rows.width])?;
            gpu.contiguous_into(&input, dims.permute(&[2, 0, 1])?, &mut t.output(1))?
        }
        "var/f32" => gpu.reduce_into(&input, op::variance(1.0), &mut t.output(1))?,
        "logsumexp/f32" => gpu.reduce_into(&input, op::LogSumExp.within(rows), &mut t.output(1))?,
        "expr/charge" => {
            let (discount, tax) = (t.input::<f32>(1), t.input::<f32>(2));
            let charge = Expr::new(&input) * (1.0 - Expr::new(&discount)) * (1.0 + Expr::new(&tax));
            gpu.evaluate_into(&charge, &mut t.output(3))?
        }
        "expr-sum/q6" => {
            let (discount, quantity, day) =
                (t.input::<f32>(1), t.input::<f32>(2), t.input::<i32>(3));
            let (discount, day) = (Expr::new(&discount), Expr::new(&day));
            let is_kept = day.ge(730)
                & day.lt(1095)
                & discount.ge(0.05)
                & discount.le(0.07)
                & Expr::new(&quantity).lt(24.0);
            gpu.sum_into(&is_kept.choose(Expr::new(&input) * discount, 0.0), &mut t.output(4))?
        }
        "expr/by-row" => {
            let of_rows = t.input::<f32>(1);
            let scaled = Expr::shaped(&input, &[rows.count, rows.width])?
                / Expr::shaped(&of_rows, &[rows.count, 1])?;
            gpu.evaluate_into(&scaled, &mut t.output(2))?
        }
        "expr-select/f32" => {
            let x = Expr::new(&input);
            gpu.select_into(&(&x * &x), x.lt(0.5), &mut t.output(1), &mut t.output(2))?
        }
        "job/neighbours" => {
            let x = Expr::shaped(&input, &[rows.count, rows.width])?;
            let squares = gpu.sum_within(&(&x * &x), rows)?;
            let lengths = Expr::shaped(&squares, &[rows.count, 1])?.sqrt().max(1e-12);
            let unit = gpu.evaluate(&(x / lengths))?;
            let cosines = gpu.matmul((&unit, rows), (&t.input(1), Rows::new(rows.width, 1)))?;
            gpu.top_k_into::<i64, f32>(
                &cosines,
                Top::largest(10),
                &mut t.output(2),
                &mut t.output(3),
            )?;
            gpu.synchronize()?
        }
        _ => bail!("no operation `{operation}`"),
    }
    Ok(())
}
