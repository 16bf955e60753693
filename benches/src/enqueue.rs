//! Our enqueue-only calls behind one C function, so that the harness times them as it does the peers'.

mod moves;
mod tensors;

use anyhow::Result;
use std::ffi::{CStr, c_char, c_void};
use warpwright::random::{Philox, Uniform};
use warpwright::{Bins, Element, Gpu, Is, Order, Rows, Segments, Top, View, ViewMut, bf16, op};
use warpwright_lessons::operators::Add;

/// A tensor's device address, its number of elements, and the length of its last axis.
#[repr(C)]
pub struct Tensor {
    address: u64,
    len: usize,
    width: usize,
}

/// Enqueues `operation` on `stream`, `repeats` times, and tells whether it could.
///
/// # Safety
/// `tensors` are the arguments of `operation` in order, with its types, and outlive its work.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn enqueue(
    operation: *const c_char,
    tensors: *const Tensor,
    count: usize,
    stream: *mut c_void,
    repeats: usize,
) -> bool {
    let run = || -> Result<()> {
        // SAFETY: the caller gives `count` tensors, a C string and a stream that outlives the call.
        let (operation, tensors, gpu) = unsafe {
            let tensors = Arguments(std::slice::from_raw_parts(tensors, count));
            (CStr::from_ptr(operation).to_str()?, tensors, Gpu::on_raw_stream(0, stream)?)
        };
        let gpu = warpwright_lessons::with_kernels(gpu);
        (0..repeats).try_for_each(|_| call(&gpu, operation, &tensors))
    };
    run().inspect_err(|error| eprintln!("error: {error:#}")).is_ok()
}

fn call(gpu: &Gpu, operation: &str, t: &Arguments) -> Result<()> {
    match operation {
        "add/f32" => gpu.add_into::<f32>(&t.input(0), &t.input(1), &mut t.output(2))?,
        "sum/f32" => gpu.sum_into::<f32>(&t.input(0), &mut t.output(1))?,
        "user-sum/f32" => gpu.reduce_with_into::<f32, _>(&t.input(0), Add, &mut t.output(1))?,
        "sum/bf16" => gpu.sum_into::<bf16>(&t.input(0), &mut t.output(1))?,
        "argmax/f32" => gpu.argmax_into::<f32, i64>(&t.input(0), &mut t.output(1))?,
        "scan/u32" => gpu.inclusive_scan_into::<u32, _>(&t.input(0), op::Sum, &mut t.output(1))?,
        "scan/f32" => gpu.inclusive_scan_into::<f32, _>(&t.input(0), op::Sum, &mut t.output(1))?,
        "scan/f64" => gpu.inclusive_scan_into::<f64, _>(&t.input(0), op::Sum, &mut t.output(1))?,
        "scan/bf16" => {
            gpu.inclusive_scan_into::<bf16, _>(&t.input(0), op::Sum, &mut t.output(1))?
        }
        "scan/i64" => gpu.inclusive_scan_into::<i64, _>(&t.input(0), op::Sum, &mut t.output(1))?,
        "select/f32" => {
            gpu.select_into(&t.input(0), Is::Less(0.5f32), &mut t.output(1), &mut t.output(2))?
        }
        "run-length/u32" => {
            let (mut keys, mut lengths) = (t.output::<u32>(1), t.output::<u32>(2));
            gpu.run_length_encode_into(&t.input(0), &mut keys, &mut lengths, &mut t.output(3))?
        }
        "reduce-by-key/f32" => {
            let (values, mut keys, mut sums) = (t.input::<f32>(4), t.output::<u32>(1), t.output(2));
            gpu.reduce_by_key_into(
                &t.input(0),
                &values,
                op::Sum,
                &mut keys,
                &mut sums,
                &mut t.output(3),
            )?
        }
        "histogram/u8" => gpu.histogram_into::<u8>(
            &t.input(0),
            Bins::even(t.0[1].len, 0.0, 256.0),
            &mut t.output(1),
        )?,
        "histogram/f32" => gpu.histogram_into::<f32>(
            &t.input(0),
            Bins::even(t.0[1].len, 0.0, 1.0),
            &mut t.output(1),
        )?,
        "sort/u32" => gpu.sort_in_place::<u32>(&mut t.output(0), Order::Ascending)?,
        "sort/f32" => gpu.sort_in_place::<f32>(&mut t.output(0), Order::Ascending)?,
        "sort/u64" => gpu.sort_in_place::<u64>(&mut t.output(0), Order::Ascending)?,
        "sort-pairs/u32" => gpu.sort_pairs_in_place::<u32, u32>(
            &mut t.output(0),
            &mut t.output(1),
            Order::Ascending,
        )?,
        "row-sort/f32" => {
            let how = Order::Ascending.within(t.rows(0));
            gpu.sort_with_indices_into::<i64, f32>(
                &t.input(0),
                how,
                &mut t.output(1),
                &mut t.output(2),
            )?
        }
        "topk/f32" => {
            let top = Top::largest(t.0[1].width).within(t.rows(0));
            gpu.top_k_into::<i64, f32>(&t.input(0), top, &mut t.output(1), &mut t.output(2))?
        }
        "row-sum/f32" => {
            gpu.reduce_into::<f32, _>(&t.input(0), op::Sum.within(t.rows(0)), &mut t.output(1))?
        }
        "row-cumsum/f32" => gpu.inclusive_scan_into::<f32, _>(
            &t.input(0),
            op::Sum.within(t.rows(0)),
            &mut t.output(1),
        )?,
        "max/u8" => gpu.max_into::<u8>(&t.input(0), &mut t.output(1))?,
        "max/bf16" => gpu.max_into::<bf16>(&t.input(0), &mut t.output(1))?,
        "row-sum/bf16" => gpu.reduce_into::<bf16, _>(
            &t.input(0),
            op::WideSum.within(t.rows(0)),
            &mut t.output(1),
        )?,
        "row-argmax/f32" => gpu.reduce_into::<f32, _>(
            &t.input(0),
            op::argmax::<i64>().within(t.rows(0)),
            &mut t.output(1),
        )?,
        "ragged-sum/f32" => gpu.reduce_into::<f32, _>(
            &t.input(0),
            op::Sum.within(Segments::new(&t.input::<i64>(1))),
            &mut t.output(2),
        )?,
        "ragged-cumsum/f32" => {
            let offsets = t.input::<i64>(1);
            gpu.inclusive_scan_into::<f32, _>(
                &t.input(0),
                op::Sum.within(Segments::new(&offsets)),
                &mut t.output(2),
            )?
        }
        "ragged-softmax/f32" => gpu.softmax_into(
            &t.input::<f32>(0),
            Segments::new(&t.input::<i64>(1)),
            &mut t.output(2),
        )?,
        "softmax/bf16" => gpu.softmax_into::<bf16>(&t.input(0), t.rows(0), &mut t.output(1))?,
        "softmax/f32" => gpu.softmax_into::<f32>(&t.input(0), t.rows(0), &mut t.output(1))?,
        "transpose/f32" => gpu.transpose_into::<f32>(&t.input(0), t.rows(0), &mut t.output(1))?,
        "random/f32" => gpu.random_into::<Uniform, f32>(Philox::new(1), &mut t.output(0))?,
        "matmul/f32" => gpu.matmul_into::<f32>(
            (&t.input(0), t.rows(0)),
            (&t.input(1), t.rows(1)),
            &mut t.output(2),
        )?,
        "median/f32" => gpu.median_into::<f32>(&t.input(0), t.rows(0), &mut t.output(1))?,
        "sample/top-p" | "sample/top-k" => {
            let seeds = t.input::<u64>(1);
            let how = warpwright::Sampling::with_seed(&seeds).temperature(0.8);
            let how = if operation == "sample/top-p" { how.top_p(0.9) } else { how.top_k(50) };
            gpu.sample_into::<i64, f32>(&t.input(0), t.rows(0), how, &mut t.output(2))?
        }
        _ if moves::call(gpu, operation, t)? => {}
        _ => tensors::call(gpu, operation, t)?,
    }
    Ok(())
}

/// Tensors for which the caller of [`enqueue`] has vouched.
struct Arguments<'a>(&'a [Tensor]);

impl Arguments<'_> {
    fn rows(&self, i: usize) -> Rows {
        Rows::new(self.0[i].len / self.0[i].width, self.0[i].width)
    }

    fn input<T: Element>(&self, i: usize) -> View<'_, T> {
        // SAFETY: as the type says.
        unsafe { View::from_raw_parts(self.0[i].address, self.0[i].len) }
    }

    fn output<T: Element>(&self, i: usize) -> ViewMut<'_, T> {
        // SAFETY: as the type says.
        unsafe { ViewMut::from_raw_parts(self.0[i].address, self.0[i].len) }
    }
}
