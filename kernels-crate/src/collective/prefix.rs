//! The one order in which scans add.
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
//! Adding up the siblings first would save additions, and lose all three.

use bytemuck::Pod;

/// A function that gives the total of an earlier run and a later one.
pub trait Combine<T>: Fn(T, T) -> T + Copy {}

impl<T, F: Fn(T, T) -> T + Copy> Combine<T> for F {}

/// A way to combine totals.
#[derive(Clone, Copy)]
pub struct Monoid<T, F> {
    /// The total that changes no other.
    pub identity: T,
    /// The [`Combine`] function.
    pub combine: F,
    /// Whether every order of combining gives the same bits, as for integers. The cheapest is then used.
    pub is_exact: bool,
}

/// What lies before one of `2^LEVELS` leaves.
#[derive(Clone, Copy)]
pub struct Prefix<T, F, const LEVELS: usize> {
    monoid: Monoid<T, F>,
    /// The total of the left sibling at each level, or the identity where there is none. If the monoid is
    /// exact, the first holds the total of them all.
    pub(super) siblings: [T; LEVELS],
}

impl<T: Pod, F: Combine<T>, const LEVELS: usize> Prefix<T, F, LEVELS> {
    /// The prefix of the first leaf, before which nothing lies.
    #[inline(always)]
    pub fn new(monoid: Monoid<T, F>) -> Self {
        Self { monoid, siblings: [monoid.identity; LEVELS] }
    }

    /// The prefix of leaf number `position`, and the total of all leaves.
    ///
    /// At each level, `sibling(level, total)` is given the total of the node that holds this leaf, and
    /// returns that of the node's sibling.
    #[inline(always)]
    pub fn climb(
        monoid: Monoid<T, F>,
        position: u32,
        leaf: T,
        mut sibling: impl FnMut(u32, T) -> T,
    ) -> (Self, T) {
        let (mut prefix, mut total, combine) = (Self::new(monoid), leaf, monoid.combine);
        for level in 0..LEVELS {
            let (sibling, is_right) = (sibling(level as u32, total), position >> level & 1 == 1);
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

    /// Adds what lies before this leaf to a total from within it.
    #[inline(always)]
    pub fn apply(&self, mut total: T) -> T {
        for level in 0..if self.monoid.is_exact { 1 } else { LEVELS } {
            total = (self.monoid.combine)(self.siblings[level], total);
        }
        total
    }

    /// Returns the total up to and including `leaf`, which is number `position`, and moves on to the next.
    ///
    /// The siblings change as the bits of a binary counter do. Those that `leaf` completes are merged, and
    /// their total is carried to the first level that has none.
    #[inline(always)]
    pub fn push(&mut self, position: u32, leaf: T) -> T {
        let Monoid { identity, combine, is_exact } = self.monoid;
        if is_exact {
            self.siblings[0] = combine(self.siblings[0], leaf);
            return self.siblings[0];
        }
        let (mut total, mut is_carrying) = (leaf, true);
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
