//! Orders for a tile in shared memory under which a warp's lanes meet different banks, with no padding.

/// The banks of shared memory. Each serves one word at a time.
pub const BANKS: usize = 32;
/// The bytes in such a word.
pub const BANK_WIDTH_BYTES: usize = 4;
/// The lanes of a warp.
pub const WARP_LANES: usize = 32;

/// Flips the `B` bits of an offset from bit `M` on, where its `B` bits from bit `S` on are set.
///
/// In a tile of words whose rows are 32 wide, `Swizzle<5, 0, 5>` takes the xor of the column with the row. Rows and
/// columns then both spread over all banks.
pub struct Swizzle<const B: usize, const M: usize, const S: usize>;

impl<const B: usize, const M: usize, const S: usize> Swizzle<B, M, S> {
    /// Where the element at `offset` is kept.
    #[inline(always)]
    pub const fn apply(offset: usize) -> usize {
        const { assert!(M + B <= S, "the bits that flip must lie below those that flip them") };
        let flips = (offset >> S) % (1 << B);
        offset ^ (flips << M)
    }

    /// The element that is kept at `offset`. Flipping twice changes nothing, so this is [`apply`](Self::apply).
    #[inline(always)]
    pub const fn undo(offset: usize) -> usize {
        Self::apply(offset)
    }
}

/// The bank in which the element at `offset` starts.
pub const fn bank_of(offset: usize, element_size: usize) -> usize {
    offset * element_size / BANK_WIDTH_BYTES % BANKS
}

/// The most lanes whose elements start in one bank. Lanes with the same offset count too, though one pass serves them.
pub const fn conflict_degree(offsets: &[usize; WARP_LANES], element_size: usize) -> usize {
    let (mut lanes_in_bank, mut most, mut rest) = ([0; BANKS], 0, offsets.as_slice());
    while let [offset, later @ ..] = rest {
        let lanes = &mut lanes_in_bank[bank_of(*offset, element_size)];
        *lanes += 1;
        most += (*lanes > most) as usize;
        rest = later;
    }
    most
}
