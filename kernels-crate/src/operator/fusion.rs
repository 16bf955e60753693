//! An aggregate as a value, for the kernel that [interprets an expression](crate::algorithms::expression).

use crate::element::{ElementType, Native};
use bytemuck::{Pod, bytes_of};

/// The aggregates that the interpreter has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
#[allow(missing_docs)]
pub enum Fused {
    Plus,
    Times,
    Highest,
    FirstBest,
    Average,
    Spread,
    LogSum,
    Truth,
}

/// How the interpreter makes an aggregate's totals.
///
/// It has only [`Native`] types. So an aggregate of narrow elements names one of a native type that makes the same
/// totals, and its own kernel finishes those.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Fusion {
    /// The bytes of the aggregate, and then zeros.
    state: [u64; 3],
    /// Which aggregate it is.
    pub aggregate: Fused,
    /// The type of the values that it takes.
    pub native: ElementType,
}

impl Fusion {
    /// That `aggregate` with this `state`, on values of type `N`.
    pub(super) fn new<N: Native>(aggregate: Fused, state: impl Pod) -> Option<Self> {
        let mut fusion = Self { state: [0; 3], aggregate, native: N::TYPE };
        bytemuck::bytes_of_mut(&mut fusion.state)[..size_of_val(&state)]
            .copy_from_slice(bytes_of(&state));
        Some(fusion)
    }

    /// The aggregate itself, which has type `A`.
    #[inline(always)]
    pub(crate) fn state<A: Pod>(self) -> A {
        bytemuck::pod_read_unaligned(&bytes_of(&self.state)[..size_of::<A>()])
    }
}
