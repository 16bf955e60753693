//! Formulas for the group of each row.

use super::Tables;
use super::arithmetic::both;
use super::column::{Column, ColumnType, Extent};
use crate::dynamic::ElementType;
use crate::primitives::expression::{Formula, GroupIds};
use crate::{Backend, Error, Result};
use ElementType::{U8, U16, U32, U64};
use warpwright_kernels::algorithms::expression::Operation::*;
use warpwright_kernels::tuning::tables::MOST_DIRECT_GROUPS;

/// The most groups. Two more ids stand for a row of none, and for one that is out of range.
const MOST_GROUPS: usize = u32::MAX as usize - 2;

/// The group of each row.
#[derive(Clone)]
pub(super) struct Ids<'a> {
    pub of_rows: GroupIds<'a>,
    /// Whether the ids are a user's own, which may be any `u32`s. Otherwise one that is out of range is just the
    /// [least such](GroupIds::end).
    is_raw: bool,
}

impl<'a> Ids<'a> {
    /// One group for all rows.
    pub fn single() -> Self {
        Self::checked(Formula::scalar(0u32), 1)
    }

    /// Ids that are known to be no more than the number of `groups`.
    pub fn checked(formula: Formula<'a>, groups: usize) -> Self {
        Self { of_rows: GroupIds { formula, groups, may_skip: false }, is_raw: false }
    }

    /// A user's integer `ids` of so many `groups`. If they are nullable, the nulls are one more group.
    pub fn dense<B: Backend>(ids: &Column<'a, B>, groups: usize) -> Result<Self> {
        Error::check_at_most("groups", groups, MOST_GROUPS)?;
        // In 32 bits, a negative id could pass for a large one.
        if ids.is_nullable() || ids.values.element_type.size() == 8 || groups > i32::MAX as usize {
            let (code, is_good) = code_of(ids, groups);
            let groups = groups + usize::from(ids.is_nullable());
            return Ok(Self::checked(or_out_of_range(code, is_good, groups), groups));
        }
        Ok(Self { is_raw: true, ..Self::checked(ids.values.clone().reinterpreted(U32), groups) })
    }

    /// The number of each row's combination of some `keys`, if those can have only a few.
    pub fn of_small_keys<B: Backend>(keys: &[Column<'a, B>]) -> Option<Self> {
        let (mut number, mut groups, mut are_good) = (None::<Formula>, 1usize, None::<Formula>);
        for key in keys {
            let (code, codes) = match (key.column_type, key.codes) {
                (_, Some(codes)) if codes <= MOST_DIRECT_GROUPS => {
                    let (code, is_good) = code_of(key, codes);
                    are_good = both(are_good, Some(is_good));
                    (code, codes)
                }
                (ColumnType::Bool, _) => (or_null_code(key, key.cast(U32).values, 2), 2),
                (ColumnType::Number(byte), _) if byte.size() == 1 => {
                    (or_null_code(key, key.values.bits(), 256), 256)
                }
                _ => return None,
            };
            let radix = codes + usize::from(key.is_nullable());
            groups = Some(groups * radix).filter(|&groups| groups <= MOST_DIRECT_GROUPS)?;
            number = Some(number.into_iter().fold(code, |code, number| {
                number.with_word(Multiply, radix as u64).binary(Add, code)
            }));
        }
        let number = are_good
            .into_iter()
            .fold(number?, |number, are_good| or_out_of_range(number, are_good, groups));
        Some(Self::checked(number, groups))
    }

    /// The same ids for the rows of a `mask`, and no group for the others.
    pub fn only_where(&self, mask: Option<&Formula<'a>>) -> Self {
        let Some(mask) = mask else { return self.clone() };
        let ids = match self.of_rows.may_skip {
            true => self.clamped(),
            false => self.clamped().with_word(Add, 1),
        };
        let formula = ids.and(mask.clone());
        Self {
            of_rows: GroupIds { formula, groups: self.of_rows.groups, may_skip: true },
            is_raw: false,
        }
    }

    /// The same ids, which cost little to read again. They are stored in as few bytes as they need.
    pub fn for_reuse<B: Backend>(&self, tables: Tables<B>, extent: &Extent<B>) -> Result<Self> {
        if self.of_rows.formula.is_leaf() {
            return Ok(self.clone());
        }
        let narrowest = [(U8, u8::MAX as usize), (U16, u16::MAX as usize)]
            .into_iter()
            .find(|&(_, most)| self.of_rows.end() <= most);
        let stored =
            tables.store(&self.clamped(), narrowest.map_or(U32, |(narrow, _)| narrow), extent)?;
        Ok(Self {
            of_rows: GroupIds { formula: stored.reinterpreted(U32), ..self.of_rows },
            is_raw: false,
        })
    }

    /// The ids as indices to take by, which are null for the rows that have no group.
    pub fn as_indices<B: Backend>(&self, extent: &Extent<B>) -> Column<'a, B> {
        let GroupIds { formula, may_skip, .. } = &self.of_rows;
        let indices =
            if *may_skip { formula.clone().with_word(Subtract, 1) } else { formula.clone() };
        let validity = may_skip.then(|| formula.is_nonzero());
        Column { validity, ..Column::of_numbers(indices, extent.clone()) }
    }

    /// The ids, with the least that is out of range in place of any other such.
    fn clamped(&self) -> Formula<'a> {
        let (formula, groups) = (self.of_rows.formula.clone(), self.of_rows.groups as u32);
        match self.is_raw {
            true => formula
                .clone()
                .with_word(Less, groups.into())
                .choose(formula, Formula::scalar(groups)),
            false => formula,
        }
    }
}

/// Integers as `u32`s, with the number of `codes` for a null, and the mask of those that are null or below that.
fn code_of<'a, B: Backend>(key: &Column<'a, B>, codes: usize) -> (Formula<'a>, Formula<'a>) {
    let is_wide = key.values.element_type.size() == 8 || codes > i32::MAX as usize;
    let unsigned = key.values.clone().cast(if is_wide { U64 } else { U32 });
    let is_below = unsigned.clone().with_word(Less, codes as u64);
    let is_good = key.validity.iter().fold(is_below, |a, b| a.binary(Or, b.clone().opposite()));
    (or_null_code(key, unsigned.reinterpreted(U32), codes), is_good)
}

/// Some `ids` where a mask says that each `is_good`, and elsewhere the number of `groups`. Unlike a
/// [choice](Formula::choose), it applies the mask's tests of ranges to the ids themselves, which takes fewer steps.
fn or_out_of_range<'a>(ids: Formula<'a>, is_good: Formula<'a>, groups: usize) -> Formula<'a> {
    ids.with_word(Xor, groups as u64).and(is_good).with_word(Xor, groups as u64)
}

fn or_null_code<'a, B: Backend>(
    key: &Column<'a, B>,
    code: Formula<'a>,
    null_code: usize,
) -> Formula<'a> {
    key.validity.iter().fold(code, |code, validity| {
        validity.clone().choose(code, Formula::scalar(null_code as u32))
    })
}
