//! The interpreter's loop, and the arithmetic of each step.
//!
//! All threads run the same steps, so the branches never diverge. Each step works on all of a thread's values, which
//! spreads the cost of fetching and decoding it.
//!
//! Most *quick* operations take an instruction or two, so even a move for each value would double their cost. They are
//! compiled for all 16 values, once with a slot and once with a scalar. Division and `exp` of `f32` are among them because
//! they are so common. A *slow* one is compiled for only one row, to keep the kernel small.

use super::program::{Operation, Program, Step, Unit};
use super::slots::Slots;
use super::{QUAD, ROWS, Values};
use crate::element::{Accumulator, Element, ElementType, Native, Real, Word, bf16, convert, f16};
use crate::tuning::expression::MOST_STEPS;
use crate::{math, with_element};
use bytemuck::cast;
use cuda_device::ext::opaque;

/// Runs the steps, and gives the accumulator.
///
/// # Safety
/// The launch has every slot that the program names. Each is read only after it was loaded or kept.
#[cfg_attr(target_arch = "nvptx64", inline(always))]
#[cfg_attr(not(target_arch = "nvptx64"), inline(never))]
pub(super) unsafe fn run<W: Word>(program: &Program, slots: Slots<W>) -> Values<W> {
    let (mut accumulator, mut keep) = ([[program.start.to(); QUAD]; ROWS], Step::NO_SLOT);
    for number in 0..program.step_count.max(1) {
        let step = program.steps[number as usize % MOST_STEPS];
        // The previous step's result is kept only now. Beside the fetch, the two use the same registers, with no moves.
        if keep != Step::NO_SLOT {
            // SAFETY: the launch has the slot, and all copies are over.
            unsafe { slots.get(keep).write(accumulator) };
        }
        keep = step.keep;
        // SAFETY: the caller vouches for the slots that the program reads.
        let read = |slot: u8| unsafe { slots.get(slot).read() };
        if step.left != Step::NO_SLOT {
            accumulator = read(step.left);
        }
        accumulator = if step.is_slow() {
            // SAFETY: as for `read`, and the launch has the step's spare slot.
            unsafe { row_by_row(step, slots, accumulator) }
        } else if step.right == Step::NO_SLOT {
            Sides { left: accumulator, right: [[step.scalar.to(); QUAD]; ROWS] }.quick::<true>(step)
        } else {
            Sides { left: accumulator, right: read(step.right) }.quick::<false>(step)
        };
    }
    accumulator
}

impl Step {
    /// Its result for one word on the `left`, and its scalar on the right. The host folds constants with this.
    #[cfg(not(target_arch = "nvptx64"))]
    pub fn apply_to(self, left: u64) -> u64 {
        let sides = Sides { left: [[left; QUAD]], right: [[self.scalar; QUAD]] };
        (if self.is_slow() { sides.slow(self) } else { sides.quick::<true>(self) })[0][0]
    }
}

/// # Safety
/// If the step names a slot for that side, the launch has it, and it has been written.
#[inline(always)]
pub(super) unsafe fn right_side<W: Word>(step: Step, slots: Slots<W>) -> Values<W> {
    match step.right {
        Step::NO_SLOT => [[step.scalar.to(); QUAD]; ROWS],
        // SAFETY: the caller vouches for the slot.
        slot => unsafe { slots.get(slot).read() },
    }
}

/// Takes a slow step. A register cannot be picked by a number, so the rows wait in the step's spare slot.
///
/// # Safety
/// As for [`right_side`], and the launch has the spare slot.
#[inline(always)]
unsafe fn row_by_row<W: Word>(step: Step, slots: Slots<W>, left: Values<W>) -> Values<W> {
    let spare = slots.get(step.spare);
    // SAFETY: the caller vouches for both slots, and the spare one is written before it is read.
    unsafe {
        spare.write(left);
        for row in 0..opaque(ROWS as u32) as usize {
            let right = match step.right {
                Step::NO_SLOT => [step.scalar.to(); QUAD],
                slot => slots.get(slot).read_row(row),
            };
            let [results] = Sides { left: [spare.read_row(row)], right: [right] }.slow(step);
            spare.write_row(row, results);
        }
        spare.read()
    }
}

/// The value in the low bits of a word.
#[inline(always)]
pub(super) fn from_word<N: Native>(word: impl Word) -> N {
    cast(word.to::<N::Unsigned>())
}

/// Some rows of the two sides of a step.
#[derive(Clone, Copy)]
struct Sides<W, const ROWS: usize> {
    left: [[W; QUAD]; ROWS],
    right: [[W; QUAD]; ROWS],
}

impl<W: Word, const ROWS: usize> Sides<W, ROWS> {
    const IS_WIDE: bool = size_of::<W>() == 8;

    /// A step with no slot on its right `HAS_SCALAR`. Only such a step can be a load, a conversion or an `exp`.
    #[inline(always)]
    fn quick<const HAS_SCALAR: bool>(self, step: Step) -> [[W; QUAD]; ROWS] {
        if step.unit == Unit::Words {
            return match step.operation {
                Operation::And => self.each(|a: W, b| a & b),
                Operation::Or => self.each(|a: W, b| a | b),
                Operation::Xor => self.each(|a: W, b| a ^ b),
                Operation::Within if !HAS_SCALAR => {
                    let (first, distance) = (step.scalar as u32, (step.scalar >> 32) as u32);
                    // An integer below the first wraps round, to beyond the last.
                    let is_within = |b: W| b.to::<u32>().wrapping_sub(first) <= distance;
                    self.each(|a: W, b| if is_within(b) { a } else { W::zeroed() })
                }
                Operation::Cast | Operation::Encode | Operation::Decode if HAS_SCALAR => {
                    self.quick_conversion(step)
                }
                // If these arms had no code, their moves would be made before the branch, in every step.
                Operation::Load if HAS_SCALAR => self.each(|_, b: W| b | opaque(0).to()),
                _ => self.each(|a: W, _| a | opaque(0).to()),
            };
        }
        match step.native {
            ElementType::F32 if step.operation == Operation::Divide => self.each(|a: f32, b| a / b),
            ElementType::F32 if HAS_SCALAR && step.operation == Operation::Exp => {
                self.each(|x: f32, _| math::exp(x))
            }
            ElementType::F32 => self.quick_arithmetic(step, |a: f32, b| a - b),
            ElementType::I32 => self.quick_arithmetic(step, i32::difference),
            ElementType::F64 if Self::IS_WIDE => self.quick_arithmetic(step, |a: f64, b| a - b),
            ElementType::I64 if Self::IS_WIDE => self.quick_arithmetic(step, i64::difference),
            ElementType::U64 if Self::IS_WIDE => self.quick_arithmetic(step, u64::difference),
            _ => self.quick_arithmetic(step, u32::difference),
        }
    }

    #[inline(always)]
    fn quick_arithmetic<N: Native + Accumulator>(
        self,
        step: Step,
        minus: impl Fn(N, N) -> N,
    ) -> [[W; QUAD]; ROWS] {
        let mask = |holds: bool| if holds { !W::zeroed() } else { W::zeroed() };
        match step.operation {
            Operation::Add => self.each(N::plus),
            Operation::Subtract => self.each(minus),
            Operation::Multiply => self.each(N::times),
            Operation::Less => self.each(|a: N, b| mask(a < b)),
            Operation::AtMost => self.each(|a: N, b| mask(a <= b)),
            Operation::Greater => self.each(|a: N, b| mask(a > b)),
            Operation::AtLeast => self.each(|a: N, b| mask(a >= b)),
            Operation::Equal => self.each(|a: N, b| mask(a == b)),
            _ => self.each(|a: N, b| mask(a != b)),
        }
    }

    /// Between a type of fewer than 32 bits and the one that it is computed in, or from an integer of 32 bits to one of 64.
    #[inline(always)]
    fn quick_conversion(self, step: Step) -> [[W; QUAD]; ROWS] {
        match step.element {
            ElementType::U8 => self.cast::<u32, u8>(),
            ElementType::I8 => self.cast::<u32, i8>(),
            ElementType::U16 => self.cast::<u32, u16>(),
            ElementType::I16 => self.cast::<u32, i16>(),
            ElementType::U64 | ElementType::I64 if Self::IS_WIDE => match step.native {
                ElementType::I32 => self.cast::<i32, i64>(),
                _ => self.cast::<u32, u64>(),
            },
            ElementType::F16 => self.of_half::<f16>(step),
            _ => self.of_half::<bf16>(step),
        }
    }

    #[inline(always)]
    fn of_half<H: Element>(self, step: Step) -> [[W; QUAD]; ROWS] {
        match step.operation {
            Operation::Encode => self.each(|x: f32, _| u32::from(cast::<H, u16>(convert(x)))),
            Operation::Decode => self.each(|bits: u32, _| convert::<H, f32>(cast(bits as u16))),
            _ => self.cast::<f32, H>(),
        }
    }

    #[inline(always)]
    fn slow(self, step: Step) -> [[W; QUAD]; ROWS] {
        match step.native {
            ElementType::F32 => self.slow_of_floats::<f32>(step),
            ElementType::I32 => self.slow_of_integers::<i32>(step),
            ElementType::F64 if Self::IS_WIDE => self.slow_of_floats::<f64>(step),
            ElementType::I64 if Self::IS_WIDE => self.slow_of_integers::<i64>(step),
            ElementType::U64 if Self::IS_WIDE => self.slow_of_integers::<u64>(step),
            _ => self.slow_of_integers::<u32>(step),
        }
    }

    #[inline(always)]
    fn slow_of_floats<R: Real>(self, step: Step) -> [[W; QUAD]; ROWS] {
        match step.operation {
            Operation::Divide => self.each(|a: R, b| a / b),
            Operation::Min => self.each(math::minimum::<R>),
            Operation::Max => self.each(math::maximum::<R>),
            Operation::Round => self.each(|x: R, _| math::round(x)),
            Operation::Floor => self.each(|x: R, _| math::floor(x)),
            Operation::Ceil => self.each(|x: R, _| math::ceil(x)),
            Operation::Truncate => self.each(|x: R, _| math::truncate(x)),
            Operation::Sqrt => self.each(|x: R, _| x.sqrt()),
            Operation::Exp if size_of::<R>() == 8 => self.each(|x: R, _| math::exp(x)),
            Operation::Log => self.each(|x: R, _| math::log(x)),
            Operation::Tanh => self.each(|x: R, _| math::tanh(x)),
            _ => with_element!(step.element, |To| self.cast::<R, To>()),
        }
    }

    #[inline(always)]
    fn slow_of_integers<I: NativeInteger>(self, step: Step) -> [[W; QUAD]; ROWS] {
        match step.operation {
            Operation::Divide | Operation::Remainder => self.each(|a: I, b| {
                let quotient = a.quotient(b);
                let remainder = if b == I::zeroed() { b } else { a.difference(quotient.times(b)) };
                if step.operation == Operation::Divide { quotient } else { remainder }
            }),
            Operation::Min => self.each(I::min),
            Operation::Max => self.each(I::max),
            Operation::ShiftLeft => self.each(I::shifted_left),
            Operation::ShiftRight => self.each(I::shifted_right),
            _ => with_element!(step.element, |To| self.cast::<I, To>()),
        }
    }

    #[inline(always)]
    fn cast<From: Native, To: Element>(self) -> [[W; QUAD]; ROWS] {
        match size_of::<To>() > size_of::<W>() {
            true => self.left,
            false => self.each(|value: From, _| convert::<From, To>(value).widen()),
        }
    }

    /// The `result` of each pair of values.
    #[inline(always)]
    fn each<N: Native, U: Native>(mut self, result: impl Fn(N, N) -> U) -> [[W; QUAD]; ROWS] {
        for (left, &right) in self.left.as_flattened_mut().iter_mut().zip(self.right.as_flattened())
        {
            *left = cast::<U, U::Unsigned>(result(from_word(*left), from_word(right))).to();
        }
        self.left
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
