//! The interpreter's loop, and the arithmetic of each step.
//!
//! All threads run the same steps, so the branches never diverge. Each step works on all of a thread's values, which
//! spreads the cost of fetching and decoding it.

use super::program::{Operation, Program, Step};
use super::slots::Slot;
use super::{QUAD, ROWS, Values};
use crate::element::{
    Accumulator, Element, ElementType, Kind, Native, Real, Word, bf16, convert, f16,
};
use crate::tuning::expression::MOST_STEPS;
use crate::{math, with_element};
use bytemuck::{Zeroable, cast};
use cuda_device::ext::opaque;

/// Runs the steps, and gives the accumulator.
///
/// # Safety
/// The launch has every slot that the program names. Each is read only after it was loaded or kept.
#[cfg_attr(target_arch = "nvptx64", inline(always))]
#[cfg_attr(not(target_arch = "nvptx64"), inline(never))]
pub(super) unsafe fn run<W: Word>(program: &Program) -> Values<W> {
    let mut accumulator = Zeroable::zeroed();
    for number in 0..program.step_count {
        let step = program.steps[number as usize % MOST_STEPS];
        if step.operation == Operation::Keep {
            // SAFETY: the launch has the slot, and all copies are over.
            unsafe { Slot::new(step.slot.into()).write(accumulator) };
            continue;
        }
        // SAFETY: the caller vouches for the slots that the program reads.
        let sides = Sides { left: accumulator, right: unsafe { right_side(step) } };
        let is_wide = size_of::<W>() == 8;
        accumulator = match (step.operation, step.native) {
            (Operation::Load, _) => sides.right,
            (Operation::And, _) => sides.each(|a: W, b| a & b),
            (Operation::Or, _) => sides.each(|a: W, b| a | b),
            (Operation::Xor, _) => sides.each(|a: W, b| a ^ b),
            (_, ElementType::F32) => sides.of_floats::<f32>(step),
            (_, ElementType::I32) => sides.of_integers::<i32>(step),
            (_, ElementType::F64) if is_wide => sides.of_floats::<f64>(step),
            (_, ElementType::I64) if is_wide => sides.of_integers::<i64>(step),
            (_, ElementType::U64) if is_wide => sides.of_integers::<u64>(step),
            _ => sides.of_integers::<u32>(step),
        };
    }
    accumulator
}

/// # Safety
/// If the step names a slot, the launch has it, and it has been written.
#[inline(always)]
pub(super) unsafe fn right_side<W: Word>(step: Step) -> Values<W> {
    match step.slot {
        Step::NO_SLOT => [[step.scalar.to(); QUAD]; ROWS],
        // SAFETY: the caller vouches for the slot.
        slot => unsafe { Slot::new(slot.into()).read() },
    }
}

/// The value in the low bits of a word.
#[inline(always)]
pub(super) fn from_word<N: Native>(word: impl Word) -> N {
    cast(word.to::<N::Unsigned>())
}

#[inline(always)]
fn to_word<W: Word, N: Native>(value: N) -> W {
    cast::<N, N::Unsigned>(value).to()
}

/// The two sides of a step.
#[derive(Clone, Copy)]
struct Sides<W> {
    left: Values<W>,
    right: Values<W>,
}

impl<W: Word> Sides<W> {
    #[inline(always)]
    fn of_floats<R: Real + Accumulator>(self, step: Step) -> Values<W> {
        match step.operation {
            Operation::Subtract => self.each(|a: R, b| a - b),
            Operation::Divide => self.by_rows(|a: R, b| a / b),
            Operation::Min => self.by_rows(math::minimum::<R>),
            Operation::Max => self.by_rows(math::maximum::<R>),
            Operation::Round => self.by_rows(|x: R, _| math::round(x)),
            Operation::Floor => self.by_rows(|x: R, _| math::floor(x)),
            Operation::Ceil => self.by_rows(|x: R, _| math::ceil(x)),
            Operation::Truncate => self.by_rows(|x: R, _| math::truncate(x)),
            Operation::Sqrt => self.by_rows(|x: R, _| x.sqrt()),
            Operation::Exp => self.by_rows(|x: R, _| math::exp(x)),
            Operation::Log => self.by_rows(|x: R, _| math::log(x)),
            Operation::Tanh => self.by_rows(|x: R, _| math::tanh(x)),
            Operation::Encode | Operation::Decode if size_of::<R>() == 4 => match step.element {
                ElementType::F16 => self.recode::<f16>(step),
                _ => self.recode::<bf16>(step),
            },
            _ => self.of_numbers::<R>(step),
        }
    }

    #[inline(always)]
    fn of_integers<I: NativeInteger>(self, step: Step) -> Values<W> {
        match step.operation {
            Operation::Subtract => self.each(I::difference),
            Operation::Divide | Operation::Remainder => self.by_rows(|a: I, b| {
                let quotient = a.quotient(b);
                let remainder = if b == I::zeroed() { b } else { a.difference(quotient.times(b)) };
                if step.operation == Operation::Divide { quotient } else { remainder }
            }),
            Operation::Min => self.each(I::min),
            Operation::Max => self.each(I::max),
            Operation::ShiftLeft => self.each(I::shifted_left),
            Operation::ShiftRight => self.each(I::shifted_right),
            _ => self.of_numbers::<I>(step),
        }
    }

    /// The steps that integers and floats have alike.
    #[inline(always)]
    fn of_numbers<N: Native + Accumulator>(self, step: Step) -> Values<W> {
        let mask = |holds: bool| if holds { !W::zeroed() } else { W::zeroed() };
        match step.operation {
            Operation::Add => self.each(N::plus),
            Operation::Multiply => self.each(N::times),
            Operation::Less => self.each(|a: N, b| mask(a < b)),
            Operation::AtMost => self.each(|a: N, b| mask(a <= b)),
            Operation::Greater => self.each(|a: N, b| mask(a > b)),
            Operation::AtLeast => self.each(|a: N, b| mask(a >= b)),
            Operation::Equal => self.each(|a: N, b| mask(a == b)),
            Operation::NotEqual => self.each(|a: N, b| mask(a != b)),
            _ => with_element!(step.element, |To| self.cast::<N, To>()),
        }
    }

    #[inline(always)]
    fn cast<From: Native, To: Element>(self) -> Values<W> {
        let cast = |value: From, _| convert::<From, To>(value).widen();
        match size_of::<To>() {
            size if size > size_of::<W>() => self.left,
            // Rounding only once to a 16-bit float takes many instructions, unless it starts from an `f32`.
            2 if To::KIND == Kind::Float && From::TYPE != ElementType::F32 => self.by_rows(cast),
            _ if size_of::<From>() == 8 => self.by_rows(cast),
            _ => self.each(cast),
        }
    }

    /// Between an `f32` and the bits of the 16-bit float `H`.
    #[inline(always)]
    fn recode<H: Element>(self, step: Step) -> Values<W> {
        match step.operation {
            Operation::Encode => self.each(|x: f32, _| u32::from(cast::<H, u16>(convert(x)))),
            _ => self.each(|bits: u32, _| convert::<H, f32>(cast(bits as u16))),
        }
    }

    /// The `result` of each pair of values.
    #[inline(always)]
    fn each<N: Native, U: Native>(self, result: impl Fn(N, N) -> U) -> Values<W> {
        let mut results = self.left;
        for (row, results) in results.iter_mut().enumerate() {
            *results = self.of_row(row, &result);
        }
        results
    }

    /// [`each`](Self::each), for a `result` that takes many instructions. It is compiled for one row alone, and the rows
    /// move past that code in a ring.
    #[inline(always)]
    fn by_rows<N: Native, U: Native>(mut self, result: impl Fn(N, N) -> U) -> Values<W> {
        for _ in 0..opaque(ROWS as u32) {
            let (left, right) = (self.left, self.right);
            self.left = [left[1], left[2], left[3], self.of_row(0, &result)];
            self.right = [right[1], right[2], right[3], right[3]];
        }
        self.left
    }

    #[inline(always)]
    fn of_row<N: Native, U: Native>(&self, row: usize, result: &impl Fn(N, N) -> U) -> [W; QUAD] {
        let mut results = self.left[row];
        for (left, &right) in results.iter_mut().zip(&self.right[row]) {
            *left = to_word(result(from_word(*left), from_word(right)));
        }
        results
    }
}

/// The arithmetic that only integers have. It has a result for any two.
trait NativeInteger: Native + Accumulator + Ord {
    fn difference(self, other: Self) -> Self;
    fn quotient(self, divisor: Self) -> Self;
    fn shifted_left(self, bits: Self) -> Self;
    fn shifted_right(self, bits: Self) -> Self;
}

macro_rules! integers {
    ($($ty:ty),*) => {$(
        impl NativeInteger for $ty {
            #[inline(always)]
            fn difference(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }

            #[inline(always)]
            fn quotient(self, divisor: Self) -> Self {
                if divisor == 0 { 0 } else { self.wrapping_div(divisor) }
            }

            #[inline(always)]
            fn shifted_left(self, bits: Self) -> Self {
                self.unbounded_shl(u32::try_from(bits).unwrap_or(u32::MAX))
            }

            #[inline(always)]
            fn shifted_right(self, bits: Self) -> Self {
                self.unbounded_shr(u32::try_from(bits).unwrap_or(u32::MAX))
            }
        }
    )*};
}
integers!(u32, i32, u64, i64);
