//! The conjunction of two masks. Most filters are conjunctions of comparisons with constants, so those get a step of their own.
//!
//! Each such comparison of 32-bit integers tests for a range, and two ranges of one value are one. [`Operation::Within`] tests
//! a range and joins the result to a mask. So `low <= x & x < high` adds one step to a filter, and not four.

use super::formula::{Formula, Instruction, Node};
use std::ops::RangeInclusive;
use std::sync::Arc;
use warpwright_kernels::algorithms::expression::Operation::{self, *};
use warpwright_kernels::element::ElementType::{self, I32, U32};

/// The most tests that are taken off the end of a mask. The limit keeps the building of a long chain linear.
const MOST_TESTS: usize = 8;

impl<'a> Formula<'a> {
    /// `And`, `Or` or `Xor` of two masks.
    pub fn logic(self, operation: Operation, other: Self) -> Self {
        if operation == And { self.and(other) } else { self.binary(operation, other) }
    }

    /// The bits that are set in both. The `other` is a mask. This is a mask too, or any `u32`s, which a test keeps or
    /// clears in the same way.
    pub fn and(self, other: Self) -> Self {
        let [(rest, tests), (other_rest, other_tests)] = [self, other].map(Self::without_tests);
        // The tests keep their order, so a chain of conjunctions still shares its earlier steps.
        let mut merged = Vec::new();
        tests
            .into_iter()
            .rev()
            .chain(other_tests.into_iter().rev())
            .for_each(|test| test.merge_into(&mut merged));
        let rest = rest.into_iter().chain(other_rest).reduce(|a, b| a.binary(And, b));
        merged.into_iter().fold(rest.unwrap_or(Self::word(u64::MAX, U32)), Test::join_to)
    }

    /// What is left of a mask without the tests at its end, and those tests, from the last on.
    fn without_tests(self) -> (Option<Self>, Vec<Test<'a>>) {
        let (mut rest, mut tests) = (Some(self), Vec::new());
        while let Some((test, earlier)) =
            rest.as_ref().and_then(Test::at_end_of).filter(|_| tests.len() < MOST_TESTS)
        {
            tests.push(test);
            rest = earlier.filter(|earlier| earlier.as_constant() != Some(u64::MAX));
        }
        (rest, tests)
    }
}

/// Whether some integers lie in a range.
struct Test<'a> {
    /// They are `i32`s or `u32`s, and not a constant.
    values: Formula<'a>,
    /// It is not empty.
    range: RangeInclusive<i64>,
}

impl<'a> Test<'a> {
    /// The test that is the last step of a `mask`, and the mask that it is joined to.
    fn at_end_of(mask: &Formula<'a>) -> Option<(Self, Option<Formula<'a>>)> {
        let Node::Step(Instruction { operation, native, immediate, .. }, [Some(left), Some(right)]) =
            &*mask.root
        else {
            return None;
        };
        let side =
            |root: &Arc<Node>, element_type| Formula { root: root.clone(), element_type, ..*mask };
        if *operation == Within {
            let first = integer(*immediate, *native)?;
            let test = Self {
                values: side(right, *native),
                range: first..=first + (immediate >> 32) as i64,
            };
            return Some((test, Some(side(left, U32))));
        }
        let constant = integer(side(right, *native).as_constant()?, *native)?;
        let range = range_of(*operation, constant, *native).filter(|range| !range.is_empty())?;
        Some((Self { values: side(left, *native), range }, None))
    }

    /// Narrows a test of the same values if some are then left, and otherwise adds this one.
    fn merge_into(self, tests: &mut Vec<Self>) {
        for test in tests.iter_mut().filter(|test| test.values.is_same_as(&self.values)) {
            let both = *test.range.start().max(self.range.start())
                ..=*test.range.end().min(self.range.end());
            if !both.is_empty() {
                test.range = both;
                return;
            }
        }
        tests.push(self);
    }

    fn join_to(mask: Formula<'a>, Self { values, range }: Self) -> Formula<'a> {
        let (native, (first, last)) = (values.element_type, range.into_inner());
        let immediate = ((last - first) as u64) << 32 | u64::from(first as u32);
        mask.followed_by(
            Instruction { immediate, ..Instruction::new(Within, native, native) },
            Some(values),
        )
    }
}

/// The value of a word, if its type is an integer of 32 bits.
fn integer(word: u64, native: ElementType) -> Option<i64> {
    match native {
        I32 => Some((word as i32).into()),
        U32 => Some((word as u32).into()),
        _ => None,
    }
}

/// The integers of a type for which a `comparison` with a `constant` holds, if they make a range.
fn range_of(
    comparison: Operation,
    constant: i64,
    native: ElementType,
) -> Option<RangeInclusive<i64>> {
    let (lowest, highest) = match native {
        I32 => (i32::MIN.into(), i32::MAX.into()),
        _ => (0, u32::MAX.into()),
    };
    Some(match comparison {
        Less => lowest..=constant - 1,
        AtMost => lowest..=constant,
        Equal => constant..=constant,
        AtLeast => constant..=highest,
        Greater => constant + 1..=highest,
        _ => return None,
    })
}
