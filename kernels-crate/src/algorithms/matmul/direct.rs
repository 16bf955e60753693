//! A product with a thread for each chain of each element, and no shared memory.
//!
//! Each multiplication takes two loads. That is no loss where the matrices are so small that most of a tile would be
//! padding, and the caches serve the repeats. It also suits a very short inner dimension, and a very wide matrix whose
//! columns lie one after another, by a vector: adjacent threads then read adjacent elements, and the matrix is read once.

use super::Product;
use crate::algorithms::divide;
use crate::element::Real;
use crate::instances;
use crate::tuning::matmul::direct::{LOADS, THREADS};
use cuda_device::ext::{LaunchConfig, Region, handle};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// The launch for a `product`.
pub fn config(product: Product) -> LaunchConfig {
    let elements = product.matrices() * product.rows * product.columns;
    LaunchConfig::covering(product.chains() * elements, THREADS)
}

/// Writes `a b` over each chain of the inner dimension, one whole batch after another.
///
/// # Safety
/// The product is valid for the inputs, and `out` has its elements for each chain.
#[kernel]
#[handle(instances::reals!())]
#[launch_bounds(THREADS as u32)]
#[launch_contract(domain = 1, block = (128, 1, 1))]
pub unsafe fn matmul_direct<T: Real>(product: Product, a: &[T], b: &[T], out: DisjointSlice<T>) {
    let thread = thread::index_1d().get();
    if thread >= out.len() {
        return;
    }
    let (rest, column) = divide(thread, product.columns);
    let (matrix, row) = divide(rest, product.rows);
    let part = product.part(matrix);
    let a = Region::from(a).skip(part.a + row * product.a.line);
    let b = Region::from(b).skip(part.b + column * product.b.line);
    // SAFETY: it is called only with inner indices of the chain, which lie within both lines.
    let factors = |k: usize| unsafe { (a.read(k * product.a.inner), b.read(k * product.b.inner)) };

    // The additions must wait for each other, but the loads of a whole group can be on their way at once.
    let (mut sum, mut left) = (T::zeroed(), product.chain(part.number));
    while left.len() >= LOADS {
        let mut group = [(T::zeroed(), T::zeroed()); LOADS];
        for (i, pair) in group.iter_mut().enumerate() {
            *pair = factors(left.start + i);
        }
        sum = group.iter().fold(sum, |sum, &(a, b)| a.fused(b, sum));
        left.start += LOADS;
    }
    sum = left.map(factors).fold(sum, |sum, (a, b)| a.fused(b, sum));

    // A panel starts from zero, which turns -0 into +0. A lone chain must do the same.
    // SAFETY: the element is in `out`, and no other thread has this matrix, row and column.
    unsafe { Region::from(out).write(product.output(matrix, row, column), T::zeroed() + sum) };
}
