//! Which passes a sort makes, and between which buffers.

use crate::sort::Route;
use bytemuck::{Pod, Zeroable};
use cuda_device::DisjointSlice;
use cuda_device::ext::Region;

/// One pass over all tiles.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Pass {
    /// The byte of the rank that it sorts by.
    pub byte: u32,
    /// A bit for the byte of each pass of the sort.
    bytes: u32,
}

impl Pass {
    /// How many passes came before it.
    #[inline(always)]
    pub fn number(self) -> u32 {
        (self.bytes & ((1 << self.byte) - 1)).count_ones()
    }

    /// How many passes follow it.
    #[inline(always)]
    pub fn later(self) -> u32 {
        (self.bytes >> (self.byte + 1)).count_ones()
    }
}

/// The passes that are still to come.
pub struct Passes {
    bytes: u32,
    left: u32,
}

impl Passes {
    /// A pass for each bit of `varying`. A byte that does not vary is added if the keys need one more
    /// move to end in the output.
    #[inline(always)]
    pub fn new(varying: u32, is_in_place: bool) -> Self {
        let needs_move = if is_in_place { varying.count_ones() % 2 == 1 } else { varying == 0 };
        let bytes = if needs_move { varying | (varying + 1) } else { varying };
        Self { bytes, left: bytes }
    }
}

impl Iterator for Passes {
    type Item = Pass;

    #[inline(always)]
    fn next(&mut self) -> Option<Pass> {
        let pass =
            (self.left != 0).then(|| Pass { byte: self.left.trailing_zeros(), bytes: self.bytes });
        self.left &= self.left.wrapping_sub(1);
        pass
    }
}

/// The input, the output and the spare memory, of the keys or of the values.
#[derive(Clone, Copy)]
pub struct Buffers<T> {
    ends: Route<T>,
    spare: Region<T>,
    /// Whether the spare memory is two buffers, since the output cannot serve as one.
    has_two_spares: bool,
}

impl<T: Pod> Buffers<T> {
    #[inline(always)]
    pub(in crate::sort) fn new(
        ends: Route<T>,
        spare: DisjointSlice<T>,
        has_two_spares: bool,
    ) -> Self {
        Self { ends, spare: spare.into(), has_two_spares }
    }

    /// Passes write to two buffers in turn, and the last one to the output.
    #[inline(always)]
    pub(in crate::sort) fn route(self, pass: Pass) -> Route<T> {
        let Self { ends, spare, has_two_spares } = self;
        let other = if has_two_spares { spare.skip(spare.len() / 2) } else { ends.to };
        let (from, to) =
            if pass.later().is_multiple_of(2) { (spare, other) } else { (other, spare) };
        Route {
            from: if pass.number() == 0 { ends.from } else { from },
            to: if pass.later() == 0 { ends.to } else { to },
        }
    }
}
