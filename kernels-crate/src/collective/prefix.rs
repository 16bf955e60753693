//! The order in which every float scan adds its elements.
//!
//! Elements are the leaves of a balanced binary tree. On the path from a leaf to the root, some nodes have a
//! sibling to their left, and those siblings hold all the earlier elements. A scan adds their totals to the
//! element one at a time, the nearest first (Sklansky, "Conditional-sum addition logic", 1960). For the
//! seventh element, `g`:
//!
//! ```text
//! ((a + b) + (c + d)) + ((e + f) + g)
//! ```
//!
//! That order has three properties:
//!
//! - It depends on positions alone. A thread, a warp, a block and the grid each climb some levels of the
//!   tree, and it does not matter which climbs which.
//! - Each output has the bits of the reduction of the elements up to it.
//! - A float scan of numbers that are not negative never falls, and is flat on a zero. Within a subtree,
//!   this holds because rounding keeps order. Between two, the left one's last output is the very total
//!   that is added to the right one.
//!
//! Adding the siblings to each other first would save additions, but would lose all three
//! properties.

use bytemuck::Pod;

/// An associative function that combines the total of an earlier run with the total of a later one.
pub trait Combine<T>: Fn(T, T) -> T + Copy {}

impl<T, F: Fn(T, T) -> T + Copy> Combine<T> for F {}

/// An associative operator and its identity.
#[derive(Clone, Copy)]
pub struct Monoid<T, F> {
    /// The value that leaves any total unchanged when it is combined with it.
    pub identity: T,
    /// The [`Combine`] function.
    pub combine: F,
    /// Whether every grouping of the operands gives the same bits, as it does for integers. If so,
    /// the collectives use the cheapest grouping.
    pub is_exact: bool,
}

/// The exclusive prefix of one leaf in a tree of `2^LEVELS` leaves. It is kept as the totals of the
/// left siblings on the leaf's path to the root, so that they can be added in the tree's order.
///
/// The siblings are added to a value one at a time, starting with the nearest. The result has the
/// same bits as a balanced reduction of the leaves up to that value.
///
/// ```
/// # use cuda_device::ext::{Executor, LaunchConfig};
/// # use cuda_device::{DisjointSlice, kernel, launch_contract, thread};
/// use warpwright_kernels::collective::{Monoid, Prefix};
///
/// #[kernel]
/// #[launch_contract(domain = 1, block = (1, 1, 1))]
/// fn scan_four(input: &[f32], mut out: DisjointSlice<[f32; 4]>) {
///     let sum = Monoid { identity: 0.0, combine: |a: f32, b: f32| a + b, is_exact: false };
///     let mut prefix = Prefix::<_, _, 2>::new(sum);
///     let sums = core::array::from_fn(|i| prefix.push(i as u32, input[i]));
///     *out.get_mut(thread::index_1d()).unwrap() = sums;
/// }
///
/// let input = vec![1e8, 0.0, 4.0, 4.0];
/// let mut sums = vec![[0.0; 4]];
/// scan_four(&Executor::new().checked(), LaunchConfig::new(1, 1), &input, &mut sums)?;
/// // One 4 is lost to rounding. The last output keeps both, because the tree adds them first.
/// assert_eq!(sums[0], [1e8, 1e8, 1e8, 100_000_008.0]);
/// # Ok::<(), cuda_device::ext::LaunchError>(())
/// ```
#[derive(Clone, Copy)]
pub struct Prefix<T, F, const LEVELS: usize> {
    monoid: Monoid<T, F>,
    /// The total of the left sibling at each level, or the identity at a level that has none. If
    /// the monoid is exact, entry 0 holds the total of all the siblings instead.
    pub(super) siblings: [T; LEVELS],
}

impl<T: Pod, F: Combine<T>, const LEVELS: usize> Prefix<T, F, LEVELS> {
    /// Returns the prefix of the first leaf, which is empty.
    #[inline(always)]
    pub fn new(monoid: Monoid<T, F>) -> Self {
        Self { monoid, siblings: [monoid.identity; LEVELS] }
    }

    /// Climbs from leaf number `position` to the root. Returns the leaf's prefix, and the total of
    /// all leaves.
    ///
    /// At each level, `sibling(level, total)` is given the total of the node that holds this leaf,
    /// and must return the total of that node's sibling.
    #[inline(always)]
    pub fn climb(
        monoid: Monoid<T, F>,
        position: u32,
        leaf: T,
        mut sibling: impl FnMut(u32, T) -> T,
    ) -> (Self, T) {
        let mut prefix = Self::new(monoid);
        let mut total = leaf;
        let combine = monoid.combine;
        for level in 0..LEVELS {
            let sibling = sibling(level as u32, total);
            let is_right = position >> level & 1 == 1;
            if is_right && monoid.is_exact {
                prefix.siblings[0] = combine(sibling, prefix.siblings[0]);
            } else if is_right {
                prefix.siblings[level] = sibling;
            }
            let (left, right) = if is_right { (sibling, total) } else { (total, sibling) };
            total = combine(left, right);
        }
        (prefix, total)
    }

    /// Adds the prefix to `total`, which is this leaf's value or a partial total within the leaf.
    #[inline(always)]
    pub fn apply(&self, mut total: T) -> T {
        for level in 0..if self.monoid.is_exact { 1 } else { LEVELS } {
            total = (self.monoid.combine)(self.siblings[level], total);
        }
        total
    }

    /// Takes one step of a sequential scan. Returns the total up to and including `leaf`, which is
    /// leaf number `position`, and turns this prefix into the prefix of the next leaf.
    ///
    /// The siblings change like the bits of a binary counter. The subtrees that `leaf` completes
    /// are merged, and their total is carried to the lowest level that has no sibling.
    #[inline(always)]
    pub fn push(&mut self, position: u32, leaf: T) -> T {
        let Monoid { identity, combine, is_exact } = self.monoid;
        if is_exact {
            self.siblings[0] = combine(self.siblings[0], leaf);
            return self.siblings[0];
        }
        let mut total = leaf;
        let mut is_carrying = true;
        for (level, sibling) in self.siblings.iter_mut().enumerate() {
            let has_sibling = position >> level & 1 == 1;
            if has_sibling {
                total = combine(*sibling, total);
            }
            if is_carrying {
                *sibling = if has_sibling { identity } else { total };
            }
            is_carrying &= has_sibling;
        }
        total
    }
}
