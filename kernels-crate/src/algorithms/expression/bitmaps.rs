//! Bringing the bits of a bitmap into a slot, as masks.
//!
//! The layout is Arrow's: place `i` is bit `i % 8` of byte `i / 8`. An operand's walk may start at any bit.

use super::operands::places_of_quad;
use super::program::Operand;
use super::slots::Slot;
use super::{QUAD, ROWS, Tile};
use crate::element::Word;
use cuda_device::ext::opaque;

/// Fills a slot with the masks of this thread's `tile`. What it gets past the end of the line means nothing.
///
/// # Safety
/// The launch has the slot, and no copy to it is under way.
#[inline(always)]
pub(super) unsafe fn load<W: Word>(operand: &Operand, tile: &Tile, slot: Slot<W>) {
    let (walk, bytes) = (&operand.walk, operand.bytes.as_deref().unwrap_or_default());
    let byte = |index: usize| u32::from(bytes.get(index).copied().unwrap_or(0));
    let mask = |bits: u32| if bits & 1 == 1 { !W::zeroed() } else { W::zeroed() };

    if tile.are_adjacent && walk.is_straight() && walk.stride() == 1 {
        // The four bits of a quad lie within two bytes. All loads come before the first store.
        let quads: [u32; ROWS] = core::array::from_fn(|row| {
            let first = walk.first() + tile.line_start + tile.first_of(row);
            (byte(first / 8) | byte(first / 8 + 1) << 8) >> (first % 8)
        });
        // SAFETY: the caller vouches for the slot.
        return unsafe { slot.write(quads.map(|bits| core::array::from_fn(|i| mask(bits >> i)))) };
    }
    for row in 0..opaque(ROWS as u32) as usize {
        let places: [usize; QUAD] = places_of_quad(walk, tile, row);
        // SAFETY: the caller vouches for the slot.
        unsafe { slot.write_row(row, places.map(|place| mask(byte(place / 8) >> (place % 8)))) };
    }
}
