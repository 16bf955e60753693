//! An expression whose element type is a value, as a graph of the interpreter's operations.
//!
//! The interpreter has few operations, on few types. This is where all others are spelled out in those.

use crate::runtime::{Memory, Span};
use crate::{Dims, Element, Error, Result};
use std::alloc::Layout;
use std::marker::PhantomData;
use std::sync::Arc;
use warpwright_kernels::algorithms::expression::Operation;
use warpwright_kernels::element::{ElementType, Kind, Native, Rank, convert};
use warpwright_kernels::with_element;

/// A node of the graph, and all that it is computed from.
#[derive(Clone)]
pub(crate) struct Formula<'a> {
    root: Arc<Node>,
    /// The type of its values. That of a mask is `u32`, whose bits it fills.
    pub element_type: ElementType,
    /// Whether it has a 64-bit value anywhere.
    pub is_wide: bool,
    operands: PhantomData<Span<'a>>,
}

/// What a step does, less where its sides lie.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Instruction {
    pub operation: Operation,
    pub native: ElementType,
    pub element: ElementType,
}

/// A view of an array, or with no elements of the indices that are its places.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub elements: Option<Span<'a>>,
    pub dims: Dims,
    /// Whether its places are the bits of the elements, which are bytes.
    pub is_bitmap: bool,
}

/// The memory of a formula that is only a flat array or a bitmap.
#[derive(Clone, Copy)]
pub(crate) struct Stored<'a> {
    pub elements: Span<'a>,
    /// In a bitmap, the number of the first bit.
    pub first_bit: usize,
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
    /// A view of an `argument`, which has elements of this type.
    pub fn array(
        argument: &'static str,
        elements: Span<'a>,
        dims: Dims,
        element_type: ElementType,
    ) -> Result<Self> {
        assert_eq!(elements.element_size(), element_type.size());
        // The plans rely on this: a source has every place of its view.
        dims.check_in(argument, elements.len())?;
        Ok(Self::source(
            Source { elements: Some(elements), dims, is_bitmap: false },
            None,
            element_type,
        )
        .decoded())
    }

    /// The mask of `len` bits of some `bytes`, from bit number `first` on.
    pub fn bitmap(bytes: Span<'a>, first: usize, len: usize) -> Result<Self> {
        let (bytes, end) = (bytes.reinterpret(Layout::new::<u8>())?, first.saturating_add(len));
        if end.div_ceil(8) > bytes.len() {
            return Err(Error::OutOfRange {
                range: first..end,
                len: bytes.len().saturating_mul(8),
            });
        }
        let dims = Dims::new(&[end])?.slice(0, first..)?;
        Ok(Self::source(
            Source { elements: Some(bytes), dims, is_bitmap: true },
            None,
            ElementType::U32,
        ))
    }

    /// What `describe` makes of some `memory`, which the result then owns. That is an [array](Self::array) or a
    /// [bitmap](Self::bitmap).
    pub fn owning(
        memory: Memory,
        describe: impl FnOnce(Span) -> Result<Formula>,
    ) -> Result<Formula<'static>> {
        let memory = Arc::new(memory);
        let borrowing = describe(memory.span())?;
        let (&source, _) = borrowing.plain_source().expect("the formula is an array or a bitmap");
        let owning = Formula::source(source, Some(memory.clone()), borrowing.element_type);
        Ok(if source.is_bitmap { owning } else { owning.decoded() })
    }

    fn source(source: Source<'a>, owner: Option<Arc<Memory>>, element_type: ElementType) -> Self {
        // SAFETY: only a `Formula<'a>` can lead to the node, or one that shares in the owner. Whatever takes the span
        // from a formula borrows that, and dropping a node does not touch the span.
        let source = unsafe { std::mem::transmute::<Source<'a>, Source<'static>>(source) };
        Self::leaf(Node::Source(Box::new(source), owner), element_type)
    }

    /// From the bits of an element, with zeros above them, to its value.
    fn decoded(self) -> Self {
        let element = self.element_type;
        match (element.kind(), element.size()) {
            (Kind::Float, 2) => self.step(Operation::Decode, element, None),
            (Kind::Signed, _) => self.narrowed(),
            _ => self,
        }
    }

    /// The source and its owner, if the formula's values are just that source's elements or bits.
    fn plain_source(&self) -> Option<(&Source<'static>, &Option<Arc<Memory>>)> {
        let node = match &*self.root {
            Node::Step(Instruction { operation, native, element }, [Some(bits), _]) => {
                let extends_sign = *operation == Operation::Cast
                    && native.kind() != Kind::Float
                    && element.kind() == Kind::Signed;
                ((extends_sign || *operation == Operation::Decode) && *element == self.element_type)
                    .then_some(&**bits)?
            }
            node => node,
        };
        let Node::Source(source, owner) = node else { return None };
        let size = source.elements?.element_size();
        (source.is_bitmap || size == self.element_type.size()).then_some((source, owner))
    }

    /// The memory that holds the values as they are, if any does. The formula's arrays must be flat and dense.
    pub fn stored(&self) -> Option<Stored<'_>> {
        let (source, _) = self.plain_source()?;
        Some(Stored { elements: source.elements?, first_bit: source.dims.first() })
    }

    /// The memory of a mask that is only a bitmap.
    pub fn stored_bits(&self) -> Option<Stored<'_>> {
        self.stored().filter(|_| self.plain_source().is_some_and(|(source, _)| source.is_bitmap))
    }

    /// The same formula, if it is stored in memory of its own.
    pub fn owned(&self) -> Option<Formula<'static>> {
        let Self { element_type, is_wide, .. } = *self;
        self.plain_source()?.1.as_ref()?;
        Some(Formula { root: self.root.clone(), element_type, is_wide, operands: PhantomData })
    }

    /// Whether it takes no step to compute.
    pub fn is_leaf(&self) -> bool {
        !matches!(*self.root, Node::Step(..))
    }

    /// Whether the two are clones of one formula.
    pub fn is_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.root, &other.root) && self.element_type == other.element_type
    }

    /// The bits of each element, with zeros above them, as a `u32` or a `u64`. A stored NaN keeps its own.
    pub fn bits(&self) -> Self {
        let size = self.element_type.size();
        match self.plain_source() {
            _ if size >= 4 => self.clone().reinterpreted(unsigned(size)),
            Some((&source, owner)) => {
                Self::source(source, owner.clone(), unsigned(size)).reinterpreted(ElementType::U32)
            }
            None => self.clone().encoded().with_word(Operation::And, (1 << (8 * size)) - 1),
        }
    }

    /// The same words, as a type of 32 or 64 bits that is no wider than they are.
    pub fn reinterpreted(self, element_type: ElementType) -> Self {
        Self { element_type, ..self }
    }

    /// The place of each element of `dims`, as a type of 32 or 64 bits.
    pub fn index(dims: Dims, element_type: ElementType) -> Self {
        Self::source(Source { elements: None, dims, is_bitmap: false }, None, element_type)
    }

    pub fn scalar<T: Element>(value: T) -> Self {
        Self::word(bytemuck::cast::<T::Wide, Rank<T>>(value.widen()).to(), T::TYPE)
    }

    /// The root, with the lifetime of its operands.
    pub(super) fn root(&self) -> &Node {
        &self.root
    }

    /// An operation on two values of one type, which gives a third.
    pub fn arithmetic(self, operation: Operation, other: Self) -> Self {
        use Operation::*;
        // Scaling a decimal constant would otherwise take a slot, and steps for every row.
        if let (Multiply, ElementType::I64, Node::Scalar(a), Node::Scalar(b)) =
            (operation, self.element_type, &*self.root, &*other.root)
        {
            return Self::scalar(a.wrapping_mul(*b) as i64);
        }
        let result = self.binary(operation, other);
        match operation {
            Add | Subtract | Multiply | Divide | ShiftLeft => result.narrowed(),
            _ => result,
        }
    }

    /// An operation whose result needs no rounding: a comparison, or one on bits or masks.
    pub fn binary(self, operation: Operation, other: Self) -> Self {
        use Operation::*;
        let element = self.element_type;
        let is_mask = matches!(operation, Less | AtMost | Greater | AtLeast | Equal | NotEqual);
        Self {
            element_type: if is_mask { ElementType::U32 } else { element },
            ..self.step(operation, element, Some(other))
        }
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
        matches!(*self.root, Node::Scalar(bits) if bits << unused_bits != 0)
    }

    /// For a mask: `chosen` where it is set, and elsewhere `other`.
    pub fn choose(self, chosen: Self, other: Self) -> Self {
        if matches!(*other.root, Node::Scalar(0)) {
            return chosen.binary(Operation::And, self);
        }
        // Flipping the bits in which the two differ turns one into the other.
        let differences = chosen.binary(Operation::Xor, other.clone());
        differences.binary(Operation::And, self).binary(Operation::Xor, other)
    }

    pub fn cast(self, to: ElementType) -> Self {
        // A constant is converted here, once.
        match (&*self.root, self.element_type) {
            (&Node::Scalar(bits), ElementType::U64) => {
                return with_element!(to, |T| Self::scalar(convert::<u64, T>(bits)));
            }
            (&Node::Scalar(bits), ElementType::I64) => {
                return with_element!(to, |T| Self::scalar(convert::<i64, T>(bits as i64)));
            }
            (&Node::Scalar(bits), ElementType::F64) => {
                return with_element!(to, |T| Self::scalar(convert::<f64, T>(f64::from_bits(
                    bits
                ))));
            }
            _ => {}
        }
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
            Instruction { operation: Operation::Cast, native: from, element: to },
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
    fn narrowed(self) -> Self {
        let element = self.element_type;
        if element.size() < 4 { self.step(Operation::Cast, element, None) } else { self }
    }

    /// A scalar that has these bits.
    pub fn word(bits: u64, element_type: ElementType) -> Self {
        Self::leaf(Node::Scalar(bits), element_type)
    }

    fn leaf(node: Node, element_type: ElementType) -> Self {
        Self {
            root: Arc::new(node),
            element_type,
            is_wide: element_type.size() == 8,
            operands: PhantomData,
        }
    }

    fn step(self, operation: Operation, element: ElementType, right: Option<Self>) -> Self {
        let instruction = Instruction { operation, native: native(self.element_type), element };
        let is_wide = self.is_wide || right.as_ref().is_some_and(|right| right.is_wide);
        let sides = [Some(self.root), right.map(|right| right.root)];
        Self { root: Arc::new(Node::Step(instruction, sides)), is_wide, ..self }
    }
}

/// The type that values of a type are computed in.
fn native(element_type: ElementType) -> ElementType {
    with_element!(element_type, |T| <T as Element>::Wide::TYPE)
}

fn unsigned(size: usize) -> ElementType {
    ElementType::new(Kind::Unsigned, size).expect("each size has an unsigned integer")
}
