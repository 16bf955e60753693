//! Seeded inputs, and the results that the suite expects, in plain Rust that owes nothing to the kernels.
//!
//! The suite is generic over twelve types and two back ends, so it is compiled with no optimisation. What it spends
//! its time in lives here, and is optimised.

#![allow(missing_docs)]

mod columns;
mod orders;
mod quantiles;
mod samples;
mod tokens;
mod trees;

pub use columns::*;
pub use orders::*;
pub use quantiles::*;
pub use samples::*;
pub use tokens::*;
pub use trees::*;

use std::hint::black_box;
use warpwright::dynamic::Front;
use warpwright::{Cpu, Executor, Expr, bf16, f16};

/// Nothing calls this. It makes this crate compile these generic functions, and the suite then reuses those instances.
pub fn instantiate() {
    macro_rules! for_each {
        ($($T:ty),*) => {$(
            black_box([
                any_bits::<$T> as *const (),
                numbers::<$T> as _,
                addends::<$T> as _,
                first_difference::<$T> as _,
                plus::<$T> as _,
                times::<$T> as _,
                least::<$T> as _,
                greatest::<$T> as _,
                tree_sum::<$T> as _,
                tree_scan::<$T> as _,
                order_of::<$T> as _,
                sorted_numbers::<$T> as _,
                keys_with_ties::<$T> as _,
                counts::<$T, f64> as _,
                counts::<$T, $T> as _,
            ]);
        )*};
    }
    for_each!(u8, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f32, f64);

    // The suite gets its other kernels for the CPU from the command, which has no sampler and no expressions.
    black_box(Front::<Executor>::sample_with_log_probs as *const ());
    black_box(Cpu::new().evaluate(&Expr::from(0u8)).is_ok());
}
