//! Order and equality, on the bits of elements.
//!
//! What differs between types of one size is held as data. So a kernel that takes these as arguments
//! needs one instance for each size, and a kernel that makes them from a type gets constants.

use super::{Element, Kind, Native, convert};
use bytemuck::{Pod, Zeroable};

/// The unsigned integer that ranks a `T`: 32 bits wide, or 64.
pub type Rank<T> = <<T as Element>::Wide as Native>::Unsigned;

/// Turns each element into an unsigned integer, one to one, that orders as the elements do. -0 comes
/// just before +0.
///
/// Ranks lie on a circle, which starts at a chosen element. The NaNs lie together, between the two
/// infinities.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Ranking {
    flip: u64,
    /// A negative float grows in magnitude as it falls, so the rest of its bits are flipped too.
    flip_if_negative: u64,
    origin: u64,
}

impl Ranking {
    /// Ranks that grow toward the `greatest` `T`, or else the least. Every NaN outranks every number.
    #[inline(always)]
    pub fn toward<T: Element>(greatest: bool) -> Self {
        let sign = sign_bit::<T>();
        let flip = if T::KIND == Kind::Unsigned { 0 } else { sign };
        let flip_if_negative = if T::KIND == Kind::Float { sign - 1 } else { 0 };
        let ranking =
            Self { flip: if greatest { flip } else { !flip }, flip_if_negative, origin: 0 };
        ranking.starting_at(if greatest { T::LOWEST } else { T::HIGHEST })
    }

    /// The same circle, on which `first` has rank 0.
    #[inline(always)]
    pub fn starting_at<T: Element>(self, first: T) -> Self {
        Self { origin: self.origin.wrapping_add(self.rank(first).to()), ..self }
    }

    /// The rank of an element, or of its [`Bits`](Element::Bits).
    #[inline(always)]
    pub fn rank<T: Element>(self, element: T) -> Rank<T> {
        let mut bytes = [0; 8];
        bytes[top_bytes::<T>()].copy_from_slice(bytemuck::bytes_of(&element));
        let bits = self.flip_negative::<T>(u64::from_le_bytes(bytes));
        convert((bits ^ self.flip).wrapping_sub(self.origin))
    }

    /// The element that has `rank`.
    #[inline(always)]
    pub fn element<T: Element>(self, rank: Rank<T>) -> T {
        let bits = self.flip_negative::<T>(rank.to::<u64>().wrapping_add(self.origin) ^ self.flip);
        bytemuck::pod_read_unaligned(&bits.to_le_bytes()[top_bytes::<T>()])
    }

    /// The highest rank among the elements of 8 or 16 bits that are packed in a `word`, for a ranking
    /// [`toward`](Self::toward) an end.
    ///
    /// Only the result's top bits are the rank's. The bits below them are left over from the other elements, and
    /// decide nothing but ties. So the flips are done for the whole word at once, and no element has to be masked.
    #[inline(always)]
    pub fn highest_in_word<B: Element>(self, word: u32) -> u32 {
        let flipped = self.flip_each::<B>(word, word);
        let rank = |lane: usize| {
            (flipped << (8 * size_of::<B>() * lane)).wrapping_sub(self.top_of_origin::<B>())
        };
        (1..4 / size_of::<B>()).fold(rank(0), |highest, lane| highest.max(rank(lane)))
    }

    /// The element whose rank is the top of a result of [`highest_in_word`](Self::highest_in_word).
    #[inline(always)]
    pub fn element_at_top<B: Element>(self, rank: u32) -> B {
        let flipped = rank.wrapping_add(self.top_of_origin::<B>());
        let word = self.flip_each::<B>(flipped, flipped ^ self.flip as u32);
        convert(word >> (32 - 8 * size_of::<B>().min(4)))
    }

    /// The bits of the origin that line up with an element. No float has one byte, and an integer's are zeros.
    #[inline(always)]
    fn top_of_origin<B: Element>(self) -> u32 {
        if size_of::<B>() == 1 { 0 } else { self.origin as u32 & 0xffff_0000 }
    }

    /// Applies both flips to each element in a `word`. The sign of each is that of the same element in `signs`.
    #[inline(always)]
    fn flip_each<B: Element>(self, word: u32, signs: u32) -> u32 {
        let bits = 8 * size_of::<B>().min(4) as u32;
        let top = |mask: u64| mask as u32 >> (32 - bits);
        // This has the lowest bit of each element, as in 0x0001_0001. Multiplying by it copies a mask to each, and
        // multiplying by some of its bits copies the mask to just those elements.
        let ones = u32::MAX / top(u64::MAX);
        let negative = if bits == 8 { 0 } else { signs >> (bits - 1) & ones };
        word ^ (negative * top(self.flip_if_negative)) ^ (ones * top(self.flip))
    }

    #[inline(always)]
    fn flip_negative<T: Element>(self, bits: u64) -> u64 {
        let negative = if size_of::<Rank<T>>() == 4 {
            (bits as i32 >> 31) as u64
        } else {
            (bits as i64 >> 63) as u64
        };
        bits ^ (negative & self.flip_if_negative)
    }
}

/// An element lies at the top of its [`Rank`], so all sizes have their sign here.
#[inline(always)]
fn sign_bit<T: Element>() -> u64 {
    1 << (8 * size_of::<Rank<T>>() - 1)
}

#[inline(always)]
fn top_bytes<T: Element>() -> core::ops::Range<usize> {
    size_of::<Rank<T>>() - size_of::<T>()..size_of::<Rank<T>>()
}

/// Which elements count as the same key: those with the same bits, both zeros, and all NaNs.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct KeyEquality {
    /// The bits of infinity, or 0 for an integer.
    infinity: u64,
}

impl KeyEquality {
    /// The rules for `T`.
    pub fn of<T: Element>() -> Self {
        let infinity = convert(bytemuck::cast::<T, T::Bits>(T::HIGHEST));
        Self { infinity: if T::KIND == Kind::Float { infinity } else { 0 } }
    }

    /// Whether keys with different bits can be alike.
    #[inline(always)]
    pub fn is_of_floats(self) -> bool {
        self.infinity != 0
    }

    /// For a float's [`Bits`](Element::Bits): those of +0 for either zero, and one NaN's for all.
    #[inline(always)]
    pub fn canonical<B: Element>(self, bits: B) -> B {
        let magnitude_bits = u64::MAX >> (65 - 8 * size_of::<B>());
        let magnitude: B = convert(convert::<B, u64>(bits) & magnitude_bits);
        if magnitude > convert(self.infinity) {
            convert(magnitude_bits)
        } else if magnitude == B::zeroed() {
            magnitude
        } else {
            bits
        }
    }
}
