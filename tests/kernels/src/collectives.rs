//! The collectives, in shapes that no primitive uses.

use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::shared;
use cuda_device::{DisjointSlice, kernel, launch_contract, thread};
use warpwright_kernels::collective::{LookBack, Scratch, block, grid::Tree};

/// The function `x * a + b`, as `[a, b]`.
pub type Affine = [u32; 2];

/// One function and then another. The order matters.
#[inline(always)]
pub fn compose([a, b]: Affine, [c, d]: Affine) -> Affine {
    [a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d)]
}

/// Composes the functions of a block whose last warp is short.
#[kernel]
#[launch_contract(domain = 1, block = (48, 1, 1), requires = (input.len() == 48))]
pub fn compose_48(input: &[Affine], mut out: DisjointSlice<Affine>) {
    // SAFETY: nothing else uses this memory, and every thread makes the same calls.
    let mut shared = unsafe { Scratch::new(shared![Affine; 32]) };
    let total = block::reduce::<_, 48>(&mut shared, input[thread::threadIdx_x() as usize], compose);
    if let (Some(total), Some(out)) = (total, out.get_mut(thread::index_1d())) {
        *out = total;
    }
}

/// A tree with three children to a node, so that a few blocks make many levels.
pub type NarrowTree<'a> = Tree<'a, Affine, 3>;

/// Composes the functions of a whole grid.
///
/// # Safety
/// `scratch` is the zeros that the [`NarrowTree`] of this grid needs.
#[kernel]
#[launch_contract(domain = 1, block = (3, 1, 1), requires = (out.len() == 1))]
pub unsafe fn compose_grid(
    input: &[Affine],
    scratch: &[DeviceAtomicU64],
    mut out: DisjointSlice<Affine>,
) {
    let tree =
        NarrowTree::join(scratch, thread::blockIdx_x() as usize, thread::gridDim_x() as usize);
    // SAFETY: nothing else uses this memory, and every thread makes the same calls.
    let mut shared = unsafe { Scratch::new(shared![Affine; 32]) };
    if let Some(total) = tree.reduce(&mut shared, input[thread::index_1d().get()], [1, 0], compose)
    {
        // SAFETY: only one thread gets the total.
        unsafe { *out.get_unchecked_mut(0) = total };
    }
}

/// Each thread's inclusive and exclusive composition, and the total, in a block whose last warp is short.
#[kernel]
#[launch_contract(domain = 1, block = (48, 1, 1), requires = (input.len() == 48))]
pub fn scan_48(input: &[Affine], mut out: DisjointSlice<[Affine; 3]>) {
    let function = input[thread::threadIdx_x() as usize];
    // SAFETY: nothing else uses this memory, and every thread makes the same calls.
    let mut shared = unsafe { Scratch::new(shared![Affine; 32]) };
    let inclusive = block::inclusive_scan::<_, 48>(&mut shared, function, [1, 0], compose);
    let exclusive = block::exclusive_scan::<_, 48>(&mut shared, function, [1, 0], compose);
    if let Some(out) = out.get_mut(thread::index_1d()) {
        *out = [inclusive, exclusive.before, exclusive.total];
    }
}

/// A look-back of three levels, whose tiles are one function each.
pub type SmallLookBack<'a> = LookBack<'a, Affine, 96>;

/// Composes the functions before each one.
///
/// # Safety
/// There is a block for each function, and `scratch` is a [`SmallLookBack`]'s.
#[kernel]
#[launch_contract(domain = 1, block = (96, 1, 1), requires = (input.len() == out.len()))]
pub unsafe fn compose_earlier(
    input: &[Affine],
    scratch: &[DeviceAtomicU64],
    mut out: DisjointSlice<Affine>,
) {
    // SAFETY: nothing else uses this memory, and every thread makes the same calls.
    let mut shared = unsafe { Scratch::new(shared![Affine; 32]) };
    // SAFETY: the caller gives a block for each element, and a look-back's scratch.
    let look_back = unsafe { SmallLookBack::join(scratch, input.len(), 0, || ()) };
    look_back.publish(input[look_back.tile()]);
    let prefix = look_back.prefix(&mut shared, [1, 0], compose);
    if thread::threadIdx_x() == 95 {
        // SAFETY: each tile goes to one block.
        unsafe { *out.get_unchecked_mut(look_back.tile()) = prefix };
    }
}
