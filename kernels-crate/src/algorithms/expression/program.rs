//! What the host compiles an expression to.

use super::QUAD;
use crate::array::Walk;
use crate::element::{ElementType, Kind};
use crate::tuning::expression::{MOST_OPERANDS, MOST_STEPS};
use cuda_device::ext::{Slice, Vector};

/// What a step does. The accumulator gets the result.
///
/// A value lies in the low bits of a word. A narrow integer is extended to 32 bits, and a 16-bit float is held as an
/// `f32`. A comparison gives a *mask*: a word of all ones, or of zeros. So a choice by mask needs only bitwise steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
#[allow(missing_docs)]
pub enum Operation {
    /// The left side as it is.
    Hold,
    /// The scalar.
    Load,
    And,
    Or,
    Xor,
    /// The left side where the right, an integer of 32 bits in a slot, lies in a range, and elsewhere zero. The scalar has
    /// the range's first integer in its low half, and the distance to its last in the high half.
    Within,
    Add,
    Subtract,
    Multiply,
    /// Integers round toward zero, and give 0 if the divisor is 0.
    Divide,
    /// Of integers. It has the sign of the dividend, and is 0 if the divisor is 0.
    Remainder,
    /// A NaN wins, and -0 is below +0.
    Min,
    Max,
    /// Of integers. A shift by the width or more leaves none of the bits.
    ShiftLeft,
    ShiftRight,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Equal,
    NotEqual,
    /// [Converts](crate::element::convert) to the step's element type.
    Cast,
    /// From an `f32` to the bits of the nearest 16-bit float of the step's element type.
    Encode,
    /// From the bits of a 16-bit float of the step's element type to an `f32`.
    Decode,
    /// To the nearest whole number, with ties to even.
    Round,
    Floor,
    Ceil,
    Truncate,
    Sqrt,
    Exp,
    Log,
    Tanh,
}

/// The parts of the machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Unit {
    /// Quick operations on whole words, and quick conversions.
    Words,
    /// Quick arithmetic in the step's native type.
    Arithmetic,
    /// Everything else, a row at a time.
    Slow,
}

/// One instruction.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Step {
    /// What it does.
    pub operation: Operation,
    /// The [native](crate::element::Native) type of both sides.
    pub native: ElementType,
    /// The other type of a conversion.
    pub element: ElementType,
    /// The slot that holds the left side. With [`NO_SLOT`](Self::NO_SLOT), the accumulator does.
    pub left: u8,
    /// The slot that holds the right side. With `NO_SLOT`, that is the scalar.
    pub right: u8,
    /// The slot that gets a copy of the result for later steps, or `NO_SLOT`.
    pub keep: u8,
    /// A slot that holds nothing meanwhile, if the step [is slow](Self::is_slow).
    pub spare: u8,
    /// Which part of the machine takes it.
    pub(super) unit: Unit,
    /// The bits of a word.
    pub scalar: u64,
}

impl Step {
    /// Stands in place of a slot's number.
    pub const NO_SLOT: u8 = u8::MAX;

    /// The step on the accumulator and a scalar of zero.
    pub fn new(operation: Operation, native: ElementType, element: ElementType) -> Self {
        use Operation::*;
        // Wrapping or rounding to a narrow type follows each of its operations, so that has to be quick.
        let keeps_kind = (native.kind() == Kind::Float) == (element.kind() == Kind::Float);
        let narrows = keeps_kind && native.size() == 4 && element.size() < 4;
        let widens =
            keeps_kind && native.kind() != Kind::Float && native.size() == 4 && element.size() == 8;
        let unit = match operation {
            Hold | Load | And | Or | Xor | Within | Encode | Decode => Unit::Words,
            Cast if narrows || widens => Unit::Words,
            Add | Subtract | Multiply => Unit::Arithmetic,
            Less | AtMost | Greater | AtLeast | Equal | NotEqual => Unit::Arithmetic,
            Divide | Exp if native == ElementType::F32 => Unit::Arithmetic,
            _ => Unit::Slow,
        };
        let [left, right, keep, spare] = [Self::NO_SLOT; 4];
        Self { operation, native, element, left, right, keep, spare, unit, scalar: 0 }
    }

    /// Whether the machine takes it a row at a time, for which it needs a [`spare`](Self::spare) slot.
    #[inline(always)]
    pub fn is_slow(self) -> bool {
        self.unit == Unit::Slow
    }
}

/// An input of a program.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Operand {
    /// The bytes of an array. With none, each element is its own place, which is how a program gets indices.
    pub bytes: Option<Slice<u8>>,
    /// The size of an element. In a bitmap, whose places are bits, it means nothing.
    pub size: u32,
    /// From a position in the result to a place in the array.
    pub walk: Walk,
}

impl Operand {
    /// Whether it is an array, and a quad at its first place can be copied in accesses of its own size, or of a vector's.
    pub fn starts_with_aligned_quad(&self) -> bool {
        let (size, first) = (self.size as usize, self.walk.first());
        let alignment = (QUAD * size).min(size_of::<Vector<u8>>());
        self.bytes
            .is_some_and(|bytes| (bytes.as_ptr().addr() + first * size).is_multiple_of(alignment))
    }
}

/// The operands and the steps. When the first step runs, slot `i` holds the bits of operand `i`, extended with zeros. A
/// bitmap gives masks.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Program {
    /// The number of operands.
    pub operand_count: u32,
    /// The number of steps. It is at least 1.
    pub step_count: u32,
    /// A bit for each operand that is a bitmap.
    pub bitmaps: u32,
    /// A bit for each other operand that is laid out as the result is.
    pub dense: u32,
    /// A bit for each dense array in which every fourth element, from the result's first on, starts an aligned quad.
    pub aligned: u32,
    /// A bit for each operand whose elements are narrower than a word.
    pub narrow: u32,
    /// Whether to prefetch the dense operand. The loads of only one are too few to keep the memory busy.
    pub prefetches: bool,
    /// The bits of the word that the accumulator starts with.
    pub start: u64,
    /// The operands, and then any.
    pub operands: [Operand; MOST_OPERANDS],
    /// The steps, and then any.
    pub steps: [Step; MOST_STEPS],
}

impl Program {
    /// The last step. A kernel that takes two values of each position finds the second on that step's right side.
    #[inline(always)]
    pub(super) fn last_step(&self) -> Step {
        self.steps[self.step_count.wrapping_sub(1) as usize % MOST_STEPS]
    }
}
