//! An expression whose element type is a value, as a graph of the interpreter's operations.
//!
//! The interpreter has few operations, on few types. This is where all others are spelled out in those.

use super::source::Source;
use crate::Element;
use crate::runtime::{Memory, Span};
use std::marker::PhantomData;
use std::sync::Arc;
use warpwright_kernels::algorithms::expression::{Operation, Step};
use warpwright_kernels::element::{ElementType, Kind, Native, Rank, convert};
use warpwright_kernels::with_element;

/// A node of the graph, and all that it is computed from.
#[derive(Clone)]
pub(crate) struct Formula<'a> {
    pub(super) root: Arc<Node>,
    /// The type of its values. That of a mask is `u32`, whose bits it fills.
    pub element_type: ElementType,
    /// Whether it has a 64-bit value anywhere.
    pub is_wide: bool,
    pub(super) operands: PhantomData<Span<'a>>,
}

/// What a step does, less where its sides lie.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Instruction {
    pub operation: Operation,
    pub native: ElementType,
    pub element: ElementType,
    /// The scalar of an operation that takes one besides both its sides.
    pub immediate: u64,
}

impl Instruction {
    pub fn new(operation: Operation, native: ElementType, element: ElementType) -> Self {
        Self { operation, native, element, immediate: 0 }
    }

    /// Its step, on the accumulator and the immediate.
    pub fn step(self) -> Step {
        let mut step = Step::new(self.operation, self.native, self.element);
        step.scalar = self.immediate;
        step
    }
}

/// Nodes have no lifetime, so that dropping an expression does not count as a use of its operands.
pub(super) enum Node {
    /// A source, and its memory if that is the formula's own.
    Source(Box<Source<'static>>, Option<Arc<Memory>>),
    /// The bits of a word.
    Scalar(u64),
    /// It has a left side, and perhaps a right.
    Step(Instruction, [Option<Arc<Node>>; 2]),
}

impl Drop for Node {
    /// Takes the graph apart in a loop. Recursion would overflow the stack on a long chain.
    fn drop(&mut self) {
        let mut orphans = Vec::new();
        let give_up_sides = |node: &mut Self, orphans: &mut Vec<Self>| {
            if let Self::Step(_, sides) = node {
                orphans.extend(sides.iter_mut().filter_map(|side| Arc::into_inner(side.take()?)));
            }
        };
        give_up_sides(self, &mut orphans);
        while let Some(mut orphan) = orphans.pop() {
            give_up_sides(&mut orphan, &mut orphans);
        }
    }
}

impl<'a> Formula<'a> {
    /// Whether it takes no step to compute.
    pub fn is_leaf(&self) -> bool {
        !matches!(*self.root, Node::Step(..))
    }

    /// Whether the two are clones of one formula.
    pub fn is_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.root, &other.root) && self.element_type == other.element_type
    }

    /// The same words, as a type of 32 or 64 bits that is no wider than they are.
    pub fn reinterpreted(self, element_type: ElementType) -> Self {
        Self { element_type, ..self }
    }

    pub fn scalar<T: Element>(value: T) -> Self {
        Self::word(bytemuck::cast::<T::Wide, Rank<T>>(value.widen()).to(), T::TYPE)
    }

    /// The bits of its word, if it is a constant.
    pub fn as_constant(&self) -> Option<u64> {
        if let Node::Scalar(bits) = *self.root { Some(bits) } else { None }
    }

    /// An operation on two values of one type, which gives a third.
    pub fn arithmetic(self, operation: Operation, other: Self) -> Self {
        use Operation::*;
        let result = self.binary(operation, other);
        match operation {
            Add | Subtract | Multiply | Divide | ShiftLeft => result.narrowed(),
            _ => result,
        }
    }

    /// An operation whose result needs no rounding: a comparison, or one on bits or masks.
    pub fn binary(self, operation: Operation, other: Self) -> Self {
        let element = self.element_type;
        self.step(operation, element, Some(other))
    }

    /// A function of floats.
    pub fn function(self, operation: Operation) -> Self {
        let element = self.element_type;
        self.step(operation, element, None).narrowed()
    }

    pub fn negated(self) -> Self {
        match self.element_type.kind() {
            Kind::Float => self.with_constant(Operation::Xor, -0.0),
            _ => self.constant(0.0).arithmetic(Operation::Subtract, self),
        }
    }

    pub fn magnitude(self) -> Self {
        match self.element_type.kind() {
            Kind::Unsigned => self,
            Kind::Signed => self.clone().negated().binary(Operation::Max, self),
            Kind::Float => {
                let all_but_sign = u64::MAX >> (65 - 8 * native(self.element_type).size());
                self.with_word(Operation::And, all_but_sign)
            }
        }
    }

    /// Each bit flipped, in an integer.
    pub fn complement(self) -> Self {
        let ones = with_element!(self.element_type, |T| Self::scalar(convert::<i64, T>(-1)));
        self.binary(Operation::Xor, ones)
    }

    /// The opposite of a mask.
    pub fn opposite(self) -> Self {
        self.with_word(Operation::Xor, u64::MAX)
    }

    /// The mask of the values that are not zero.
    pub fn is_nonzero(&self) -> Self {
        self.clone().with_constant(Operation::NotEqual, 0.0)
    }

    /// Whether some integers are one constant, and that is not 0.
    pub fn is_nonzero_constant(&self) -> bool {
        let unused_bits = 64 - 8 * self.element_type.size();
        self.as_constant().is_some_and(|bits| bits << unused_bits != 0)
    }

    /// For a mask: `chosen` where it is set, and elsewhere `other`.
    pub fn choose(self, chosen: Self, other: Self) -> Self {
        if other.as_constant() == Some(0) {
            return chosen.binary(Operation::And, self);
        }
        // Flipping the bits in which the two differ turns one into the other.
        let differences = chosen.binary(Operation::Xor, other.clone());
        differences.binary(Operation::And, self).binary(Operation::Xor, other)
    }

    pub fn cast(self, to: ElementType) -> Self {
        let (from, are_integers) = (
            self.element_type,
            self.element_type.kind() != Kind::Float && to.kind() != Kind::Float,
        );
        let keeps_bits =
            to == from || to == native(from) || (are_integers && to.size() == native(from).size());
        let cast = if keeps_bits { self } else { self.step(Operation::Cast, to, None) };
        Self { element_type: to, is_wide: cast.is_wide || to.size() == 8, ..cast }
    }

    /// The values as they lie in memory, as unsigned integers. The bits above them mean nothing.
    pub fn encoded(self) -> Self {
        let element = self.element_type;
        let mut bits = self;
        if let Node::Step(
            Instruction { operation: Operation::Cast, native: from, element: to, .. },
            [Some(wider), _],
        ) = &*bits.root
            && (*to, *from) == (element, native(element))
        {
            // Cutting a value down to its bits rounds or wraps it anyway.
            bits = Self { root: wider.clone(), ..bits };
        }
        if (element.kind(), element.size()) == (Kind::Float, 2) {
            bits = bits.step(Operation::Encode, element, None);
        }
        Self { element_type: unsigned(native(element).size()), ..bits }
    }

    /// An operation with the bits of a word.
    pub fn with_word(self, operation: Operation, word: u64) -> Self {
        let word = Self::word(word, self.element_type);
        self.binary(operation, word)
    }

    fn with_constant(self, operation: Operation, value: f32) -> Self {
        let value = self.constant(value);
        self.binary(operation, value)
    }

    fn constant(&self, value: f32) -> Self {
        with_element!(self.element_type, |T| Self::scalar(convert::<f32, T>(value)))
    }

    /// The result of an operation on the native type, wrapped or rounded as if it had been stored.
    pub(super) fn narrowed(self) -> Self {
        let element = self.element_type;
        if element.size() < 4 { self.step(Operation::Cast, element, None) } else { self }
    }

    /// A scalar that has these bits.
    pub fn word(bits: u64, element_type: ElementType) -> Self {
        Self::leaf(Node::Scalar(bits), element_type)
    }

    pub(super) fn leaf(node: Node, element_type: ElementType) -> Self {
        Self {
            root: Arc::new(node),
            element_type,
            is_wide: element_type.size() == 8,
            operands: PhantomData,
        }
    }

    /// One more step. If its sides are constants, it is taken here, once.
    pub(super) fn step(
        self,
        operation: Operation,
        element: ElementType,
        right: Option<Self>,
    ) -> Self {
        use Operation::*;
        let instruction = Instruction::new(operation, native(self.element_type), element);
        let result_type = match operation {
            Less | AtMost | Greater | AtLeast | Equal | NotEqual => ElementType::U32,
            _ => element,
        };
        // A kernel looks for the right side of a `Hold`, so that has to stay.
        match (self.as_constant(), right.as_ref().map_or(Some(0), Self::as_constant)) {
            (Some(left), Some(immediate)) if operation != Hold => Self::word(
                Instruction { immediate, ..instruction }.step().apply_to(left),
                result_type,
            ),
            _ => Self { element_type: result_type, ..self.followed_by(instruction, right) },
        }
    }

    pub(super) fn followed_by(self, instruction: Instruction, right: Option<Self>) -> Self {
        let is_wide = self.is_wide || right.as_ref().is_some_and(|right| right.is_wide);
        let sides = [Some(self.root), right.map(|right| right.root)];
        Self { root: Arc::new(Node::Step(instruction, sides)), is_wide, ..self }
    }
}

/// The type that values of a type are computed in.
pub(super) fn native(element_type: ElementType) -> ElementType {
    with_element!(element_type, |T| <T as Element>::Wide::TYPE)
}

pub(super) fn unsigned(size: usize) -> ElementType {
    ElementType::new(Kind::Unsigned, size).expect("each size has an unsigned integer")
}
