//! A block's totals of a few groups, which take far fewer instructions than its [cache](super::cache) does.
//!
//! The cache has to look at what each atomic gives back, in case there is a carry. Here a term is cut into *pieces* of 16
//! bits, and each piece is added to a word of its own. A word has room for 2^16 pieces, and no block adds more. So nothing
//! carries until the block ends, and no thread waits for an atomic. This is *carry-save* addition.
//!
//! An `f32` is an integer of 24 bits times a power of two. Eight adjacent powers share a *bin*, in whose unit each of their
//! floats is an integer of 32 bits. A group has two words for each bin.
//!
//! Every word has a copy for each lane, so a warp's atomics never meet in a bank.

use super::accumulators::*;
use super::addition::Addition;
use super::{clear_shared, for_each_of_block};
use crate::collective::staged::lane;
use crate::element::Word;
use core::array::from_fn;
use cuda_device::ext::{Region, opaque};
use cuda_device::thread;

const PIECE_BITS: u32 = 16;
const COPIES: u32 = 32;
/// The bytes of all copies of a word.
const WORD_BYTES: u32 = COPIES * size_of::<u32>() as u32;
const BINS: u32 = 32;
/// The bits of an `f32` that number its bin: the first five of the exponent.
const BIN_BITS: u32 = 0x7c00_0000;

/// The words of a block's tallies.
///
/// Each id has a tally, and one more takes all ids that are out of range. A tally starts as a group's limbs do, so their
/// names serve for its words. Word `TOUCHED` counts rows. From `LOW` on come an integer's pieces, or a rank. A tally of
/// floats there counts those that are not finite, and has its bins from `FIRST_DIGIT` on.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TallyShape {
    ids: u32,
    words_per_id: u32,
}

impl TallyShape {
    /// The shape of a block that has no tallies.
    pub const NONE: Self = Self { ids: 0, words_per_id: 0 };
    /// The most rows that one block may add. Each lane has a 32nd of them.
    pub const MOST_ROWS: usize = (COPIES as usize) << (u32::BITS - PIECE_BITS);

    /// The tallies of the ids below `ids`, if there are such for these `terms`, and they take at most so many `bytes`.
    pub fn new(terms: Terms, ids: usize, bytes: usize) -> Option<Self> {
        let words_per_id = match terms {
            Terms::Rank32 => LOW + 1,
            Terms::U32 | Terms::I32 => LOW + 2,
            Terms::U64 | Terms::I64 => LOW + 4,
            Terms::F32 => FIRST_DIGIT + 2 * BINS,
            Terms::F64 | Terms::Rank64 => return None,
        };
        let fits = ids < bytes / (words_per_id * WORD_BYTES) as usize;
        fits.then_some(Self { ids: ids as u32, words_per_id })
    }

    #[inline(always)]
    const fn words(self) -> u32 {
        (self.ids + 1) * self.words_per_id
    }

    /// The shared memory that they take.
    #[inline(always)]
    pub const fn bytes(self) -> usize {
        (self.words() * WORD_BYTES) as usize
    }
}

/// One thread's way to the block's tallies.
#[derive(Clone, Copy)]
pub struct Tallies<'a> {
    shape: &'a TallyShape,
    accumulators: &'a Accumulators,
}

impl<'a> Tallies<'a> {
    /// Tallies of zero, at the front of the dynamic shared memory.
    ///
    /// # Safety
    /// The block has that memory for nothing else, and all its threads call this together. The shape was made for the
    /// terms of these accumulators.
    #[inline(always)]
    pub unsafe fn new(shape: &'a TallyShape, accumulators: &'a Accumulators) -> Self {
        // SAFETY: the caller vouches for the memory and for the threads.
        unsafe { clear_shared(shape.bytes()) };
        Self { shape, accumulators }
    }

    /// Whether the block has any.
    #[inline(always)]
    pub fn exist(self) -> bool {
        self.shape.words_per_id != 0
    }

    /// Adds each of some `values` to the tally of its id. The first group has the id `first_id`.
    ///
    /// # Safety
    /// The tallies [exist](Self::exist), and the values are the accumulators' terms.
    #[inline(always)]
    pub unsafe fn add<W: Word, const N: usize>(self, ids: [u32; N], values: [W; N], first_id: u32) {
        let Accumulators { groups, terms, .. } = *self.accumulators;
        let tally_bytes = opaque(self.shape.words_per_id * WORD_BYTES);
        let of_lane = Region::dynamic_shared().skip(lane() as usize * size_of::<u32>());
        let tally_of =
            |id: u32| Words(of_lane.skip((id.min(self.shape.ids) * tally_bytes) as usize));
        if groups == 1 && matches!(terms, Terms::U32 | Terms::I32) {
            // With one group, the thread adds up its terms itself. The total goes to the tally of the highest id. That is
            // the one for bad ids if there is any, and the one for skipped rows only if all are skipped.
            let tally = tally_of(ids.iter().fold(0, |highest, &id| id.max(highest)));
            let own: [u32; N] = from_fn(|n| if ids[n] == first_id { values[n].to() } else { 0 });
            // SAFETY: each id has a tally, with the words for the terms.
            return unsafe { tally.add_total(own, terms == Terms::I32) };
        }
        let tallies: [Words; N] = from_fn(|n| tally_of(ids[n]));
        // SAFETY: each id has a tally, with the words for the terms.
        unsafe {
            (0..N).for_each(|n| tallies[n].add(TOUCHED, 1));
            match terms {
                Terms::F32 => add_floats(tallies, from_fn(|n| f32::from_bits(values[n].to()))),
                Terms::Rank32 => (0..N).for_each(|n| tallies[n].raise(LOW, values[n].to())),
                Terms::U64 | Terms::I64 if size_of::<W>() == 8 => (0..N).for_each(|n| {
                    let term: u64 = values[n].to();
                    tallies[n].add_pieces(LOW, term as u32, false);
                    tallies[n].add_pieces(LOW + 2, (term >> 32) as u32, terms == Terms::I64);
                }),
                _ => (0..N)
                    .for_each(|n| tallies[n].add_pieces(LOW, values[n].to(), terms == Terms::I32)),
            }
        }
    }

    /// Adds all that they hold to the accumulators, whose first group has the id `first_id`. Each thread tells whether
    /// it has found that an id was out of range.
    ///
    /// # Safety
    /// All threads of the block call it together.
    #[inline(always)]
    pub unsafe fn flush(self, first_id: u32) -> bool {
        let (Accumulators { groups, terms, .. }, shape) = (*self.accumulators, *self.shape);
        let (mut adder, mut is_any_id_bad) = (Adder::new(self.accumulators), false);
        thread::sync_threads();
        for_each_of_block(shape.words(), |number| {
            let (id, word) = (number / shape.words_per_id, number % shape.words_per_id);
            let (group, worth) = (id.wrapping_sub(first_id), Worth::of(word, terms));
            let is_rank = terms.are_ranks() && word == LOW;
            // Each thread starts at another copy, and so in another bank.
            let total = (0..COPIES).fold(0, |total: i64, turn| {
                let copy = (number * COPIES + (lane() + turn) % COPIES) as usize;
                // SAFETY: the copy is in range, and the barrier has ended all writes.
                let bits = unsafe { Region::dynamic_shared().cast::<u32>().read(copy) };
                let value = if worth.is_signed { (bits as i32).into() } else { bits.into() };
                if is_rank { total.max(value) } else { total + value }
            });
            is_any_id_bad |= id == shape.ids && total != 0;
            if total == 0 || group >= groups {
                return;
            }
            // SAFETY: the group has the limb, and those of its carries.
            unsafe {
                match is_rank {
                    true => adder.raise(self.accumulators.place(LOW, group), total as u64),
                    false => adder.add_wide(worth.limb, group, i128::from(total) << worth.shift),
                }
            }
        });
        adder.finish();
        is_any_id_bad
    }
}

/// This lane's copies of the words from some word on. Each method needs words that are there, and that are only used
/// atomically until the flush.
#[derive(Clone, Copy)]
struct Words(Region<u8>);

impl Words {
    #[inline(always)]
    fn skip(self, words: u32) -> Self {
        Self(self.0.skip((words * WORD_BYTES) as usize))
    }

    #[inline(always)]
    unsafe fn add(self, word: u32, piece: u32) {
        // SAFETY: the caller vouches for the word.
        unsafe { self.skip(word).0.cast::<u32>().fetch_add(0, piece) };
    }

    #[inline(always)]
    unsafe fn raise(self, word: u32, rank: u32) {
        // SAFETY: the caller vouches for the word.
        unsafe { self.skip(word).0.cast::<u32>().fetch_max(0, rank) };
    }

    /// Adds the low piece of some `bits` to a `word`, and the high piece to the next. Only that one can be negative.
    #[inline(always)]
    unsafe fn add_pieces(self, word: u32, bits: u32, is_signed: bool) {
        let high = if is_signed { (bits as i32 >> PIECE_BITS) as u32 } else { bits >> PIECE_BITS };
        // SAFETY: the caller vouches for both words.
        unsafe {
            self.add(word, bits & ((1 << PIECE_BITS) - 1));
            self.add(word + 1, high);
        }
    }

    /// Adds the total of some integers to a tally of such. Its high piece needs no more room than all of theirs.
    #[inline(always)]
    unsafe fn add_total<const N: usize>(self, integers: [u32; N], is_signed: bool) {
        let total: i64 = match is_signed {
            true => integers.iter().map(|&bits| i64::from(bits as i32)).sum(),
            false => integers.iter().map(|&bits| i64::from(bits)).sum(),
        };
        // SAFETY: the caller vouches for the tally.
        unsafe {
            self.add(TOUCHED, 1);
            self.add(LOW, total as u32 & ((1 << PIECE_BITS) - 1));
            self.add(LOW + 1, (total >> PIECE_BITS) as u32);
        }
    }
}

/// # Safety
/// The `tallies` are those of floats.
#[inline(always)]
unsafe fn add_floats<const N: usize>(tallies: [Words; N], mut values: [f32; N]) {
    let is_finite = |value: f32| value.abs() < f32::INFINITY;
    // Floats that are not finite are rare, and so share one branch.
    if !values.iter().fold(true, |all, &value| all & is_finite(value)) {
        for n in 0..N {
            let is_special = !is_finite(values[n]);
            // SAFETY: the tally has a word for each kind.
            unsafe { tallies[n].add(Addition::limb_of_special(values[n]), is_special.into()) };
            values[n] = if is_special { 0.0 } else { values[n] };
        }
    }
    for (tally, &value) in tallies.iter().zip(&values) {
        // The unit of bin `b` is 2^(8b - 150). An `f32` cannot hold the inverse of each, so that comes as
        // 2^(127 - 8b) times 2^23. The first has the exponent field 254 - 8b, and the bin's bits are those of 8b.
        let bin_bits = value.to_bits() & BIN_BITS;
        let units = value * f32::from_bits((254 << 23) - bin_bits) * (1 << 23) as f32;
        // SAFETY: the product is a whole number that fits, and the tally has the words of each bin.
        unsafe {
            let bin = tally.skip(2 * (bin_bits >> BIN_BITS.trailing_zeros()));
            bin.add_pieces(FIRST_DIGIT, units.to_int_unchecked::<i32>() as u32, true);
        }
    }
}

/// What a word of a tally adds to its group: its value, shifted left, to one limb.
struct Worth {
    limb: u32,
    shift: u32,
    is_signed: bool,
}

impl Worth {
    #[inline(always)]
    fn of(word: u32, terms: Terms) -> Self {
        let first_piece = if terms.are_floats() { FIRST_DIGIT } else { LOW };
        let Some(piece) = word.checked_sub(first_piece) else {
            return Self { limb: word, shift: 0, is_signed: false };
        };
        if !terms.are_floats() {
            let is_signed = matches!((terms, piece), (Terms::I32, 1) | (Terms::I64, 3));
            return Self { limb: LOW, shift: piece * PIECE_BITS, is_signed };
        }
        // The unit of the first bin is half the least subnormal float.
        let (position, is_high) = (8 * (piece / 2) + SHIFT - 1, piece % 2 == 1);
        Self {
            limb: FIRST_DIGIT + position / 32,
            shift: position % 32 + u32::from(is_high) * PIECE_BITS,
            is_signed: is_high,
        }
    }
}
