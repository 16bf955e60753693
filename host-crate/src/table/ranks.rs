//! Values as unsigned integers that rise as the values do. Sorts, extremes and hash tables all work on those.

use super::column::{Column, ColumnType};
use crate::Backend;
use crate::Element;
use crate::dynamic::{ElementType, Kind, with_element};
use crate::primitives::expression::Formula;
use warpwright_kernels::algorithms::expression::Operation::*;
use warpwright_kernels::element::convert;

/// A `u32` or a `u64` for each row, of which only the low bits can be set.
#[derive(Clone)]
pub(super) struct Ranks<'a> {
    pub formula: Formula<'a>,
    pub bits: u32,
}

impl<'a> Ranks<'a> {
    /// 1 where a mask is set, and elsewhere 0.
    pub fn of_mask(mask: Formula<'a>) -> Self {
        Self { formula: mask.choose(Formula::scalar(1u32), Formula::scalar(0u32)), bits: 1 }
    }

    /// The opposite order.
    pub fn reversed(self) -> Self {
        Self { formula: self.formula.with_word(Xor, ones(self.bits)), ..self }
    }

    /// The same ranks, with 0 wherever a `mask` is not set.
    pub fn zero_unless(self, mask: Option<&Formula<'a>>) -> Self {
        Self {
            formula: mask
                .into_iter()
                .cloned()
                .fold(self.formula, |ranks, mask| ranks.binary(And, mask)),
            ..self
        }
    }
}

/// A word whose low `bits` are set. There is at least one.
pub(super) fn ones(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

/// What the ranks of a type of element are made with.
#[derive(Clone, Copy)]
struct Format {
    kind: Kind,
    bits: u32,
    sign: u64,
    /// The bits of its highest value.
    highest: u64,
}

impl Format {
    fn of(element_type: ElementType) -> Self {
        let bits = 8 * element_type.size() as u32;
        let highest = with_element!(element_type, |T| convert(bytemuck::cast::<
            T,
            <T as Element>::Bits,
        >(T::HIGHEST)));
        Self { kind: element_type.kind(), bits, sign: 1 << (bits - 1), highest }
    }

    /// A negative float grows in magnitude as it falls, so all its bits are flipped. This flips all but the sign.
    fn flip_negative(self, bits: Formula) -> Formula {
        if self.kind != Kind::Float {
            return bits;
        }
        let is_negative = bits.clone().with_word(AtLeast, self.sign);
        let flips = Formula::word(self.sign - 1, bits.element_type).binary(And, is_negative);
        bits.binary(Xor, flips)
    }

    fn flip_sign(self, bits: Formula) -> Formula {
        if self.kind == Kind::Unsigned { bits } else { bits.with_word(Xor, self.sign) }
    }

    fn rank(self, bits: Formula) -> Ranks {
        Ranks { formula: self.flip_sign(self.flip_negative(bits)), bits: self.bits }
    }

    /// The bits of some floats, with those of one `nan` for every NaN.
    fn with_one_nan(self, bits: Formula, nan: u64) -> Formula {
        let is_nan = bits.clone().with_word(And, self.sign - 1).with_word(Greater, self.highest);
        is_nan.choose(Formula::word(nan, bits.element_type), bits)
    }
}

impl<'a, B: Backend> Column<'a, B> {
    /// Whether it has floats in our order, in which different bits can mean the same.
    fn is_in_our_order(&self) -> bool {
        self.column_type.is_float() && !self.is_in_total_order
    }

    /// The ranks that a sort goes by, with the more significant first. Unless floats are in total order, both zeros have
    /// one rank, and so have all NaNs, which come last.
    pub(super) fn key_ranks(&self) -> Vec<Ranks<'a>> {
        if self.column_type == ColumnType::Bool {
            return vec![Ranks::of_mask(self.values.clone())];
        }
        let (format, mut bits) = (Format::of(self.values.element_type), self.values.bits());
        if self.is_in_our_order() {
            let is_not_minus_zero = bits.clone().with_word(NotEqual, format.sign);
            bits = format.with_one_nan(bits.binary(And, is_not_minus_zero), format.sign - 1);
        }
        let high = self.high.iter().map(|high| Format::of(high.element_type).rank(high.bits()));
        high.chain([format.rank(bits)]).collect()
    }

    /// Arrays that are all equal in two rows just if this column's values are. Integers are their own.
    pub(super) fn key_parts(&self) -> Vec<Formula<'a>> {
        match self.column_type == ColumnType::Bool || self.is_in_our_order() {
            true => self.key_ranks().into_iter().map(|ranks| ranks.formula).collect(),
            false => self.high.iter().chain([&self.values]).cloned().collect(),
        }
    }

    /// Ranks of which the highest is that of the `greatest` value, or else of the least. Unless floats are in total order, a
    /// NaN wins either way. The column is not of `i128`s.
    pub(super) fn ranks_toward(&self, greatest: bool) -> Ranks<'a> {
        let (format, mut bits) = (Format::of(self.values.element_type), self.values.bits());
        if self.is_in_our_order() {
            bits = format
                .with_one_nan(bits, if greatest { format.sign - 1 } else { ones(format.bits) });
        }
        let ranks = if self.column_type == ColumnType::Bool {
            Ranks::of_mask(self.values.clone())
        } else {
            format.rank(bits)
        };
        if greatest { ranks } else { ranks.reversed() }
    }

    /// Undoes [`ranks_toward`](Self::ranks_toward). It gives the bits of elements, or for truths a mask.
    pub(super) fn bits_of_ranks<'b>(&self, ranks: Formula<'b>, greatest: bool) -> Formula<'b> {
        if self.column_type == ColumnType::Bool {
            return ranks.with_word(Equal, greatest.into());
        }
        let format = Format::of(self.values.element_type);
        let rising = if greatest { ranks } else { ranks.with_word(Xor, ones(format.bits)) };
        format.flip_negative(format.flip_sign(rising))
    }
}
