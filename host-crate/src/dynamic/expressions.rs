//! Expressions whose types are values.

use super::arrays::check_type;
use super::views::Elements;
use super::{AnyView, Description, ElementType, Kind, Scalar, with_element};
use crate::array::index_type;
use crate::primitives::expression::{Evaluator, Formula};
use crate::{Backend, Dims, Error, Result};
use warpwright_kernels::algorithms::expression::Operation;

#[cfg(doc)]
use crate::Expr;

/// An operation on one value. Each means what the [`Expr`] method or the operator of its name does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Unary {
    Negate,
    Abs,
    /// Flips each bit of an integer.
    Complement,
    /// Gives a `u8` that is 1 for a zero, and otherwise 0.
    IsZero,
    Round,
    Floor,
    Ceil,
    Trunc,
    Sqrt,
    Exp,
    Log,
    Tanh,
}

/// An operation on two values of one type, with the meaning that it has in an [`Expr`]. A comparison gives a `u8` of
/// 1 or 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Min,
    Max,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Equal,
    NotEqual,
}

impl Binary {
    /// Whether it is a comparison.
    pub fn compares(self) -> bool {
        use Binary::*;
        matches!(self, Less | AtMost | Greater | AtLeast | Equal | NotEqual)
    }

    fn operation(self) -> Operation {
        macro_rules! of_the_same_name {
            ($($name:ident)*) => { match self { $(Self::$name => Operation::$name,)* } };
        }
        of_the_same_name!(
            Add Subtract Multiply Divide Remainder Min Max And Or Xor ShiftLeft ShiftRight
            Less AtMost Greater AtLeast Equal NotEqual
        )
    }
}

/// # Expressions
///
/// These record elementwise arithmetic, as an [`Expr`] does. Each gives a view that any primitive takes. Reductions and
/// selections compute it as they go, and the others store it in scratch first.
///
/// ```
/// # use warpwright::dynamic::{Along, AnyView, Binary, Operator};
/// # let device = warpwright::Cpu::new();
/// let (x, zero) = (AnyView::new(&[3, -1, 4], &[3])?, AnyView::scalar(0.into()));
/// let positive = x.binary(Binary::Greater, &zero)?.choose(&x, &zero)?;
/// let [sum] = device.dynamic().reduce(positive, Operator::Sum.into(), Along::All)?.run()?;
/// assert_eq!(device.download(&sum.view().typed::<i32>()?)?, [7]);
/// # Ok::<(), warpwright::Error>(())
/// ```
///
/// # Errors
/// [`Error::WrongType`] if an operation does not take a type, [`Error::CannotBroadcast`] if shapes do not go together,
/// [`Error::WrongRank`] for more than eight axes, and [`Error::TakesNoCount`] for an operand with a count.
impl<'a, B: Backend> AnyView<'a, B> {
    /// One value, with no axes.
    pub fn scalar(value: Scalar) -> Self {
        let formula =
            with_element!(value.element_type(), |T| value.get::<T>().map(Formula::scalar));
        Self::computed(formula.expect("a scalar has its own type"), &[])
    }

    /// The flat index of each element of this `shape`, as an [`index`](crate::Index) type.
    pub fn index(shape: &[usize], index: ElementType) -> Result<Self> {
        let dims = Dims::new(shape)?;
        with_index!(index, "index", |I| index_type::<I>()).check_indexes(dims.len())?;
        Ok(Self::computed(Formula::index(dims, index), shape))
    }

    /// The values as another type. To its own type, a view stays as it is.
    pub fn cast(&self, to: ElementType) -> Result<Self> {
        if to == self.element_type() {
            return Ok(self.clone());
        }
        Ok(Self::computed(self.formula()?.cast(to), self.shape()))
    }

    /// The values, repeated to fill this `shape` by NumPy's rule.
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        let mut view = self.clone();
        match &mut view.elements {
            _ if self.shape() == shape => {}
            Elements::Computed(evaluator) | Elements::Mask(evaluator) => {
                evaluator.broadcast_to(Dims::new(shape)?)?;
                view.description.shape = shape.to_vec();
            }
            _ => return view.rearrange(|dims| dims.broadcast_to(shape)),
        }
        Ok(view)
    }

    /// An operation on each value.
    pub fn unary(&self, operation: Unary) -> Result<Self> {
        let function = |operation| {
            self.check_is_float(true)?;
            Ok::<_, Error>(self.formula()?.function(operation))
        };
        let formula = match operation {
            Unary::IsZero => return Ok(Self::of_mask(self.mask()?.opposite(), self.shape())),
            Unary::Negate => self.formula()?.negated(),
            Unary::Abs => self.formula()?.magnitude(),
            Unary::Complement => self.check_is_float(false).and(self.formula())?.complement(),
            Unary::Round => function(Operation::Round)?,
            Unary::Floor => function(Operation::Floor)?,
            Unary::Ceil => function(Operation::Ceil)?,
            Unary::Trunc => function(Operation::Truncate)?,
            Unary::Sqrt => function(Operation::Sqrt)?,
            Unary::Exp => function(Operation::Exp)?,
            Unary::Log => function(Operation::Log)?,
            Unary::Tanh => function(Operation::Tanh)?,
        };
        Ok(Self::computed(formula, self.shape()))
    }

    /// An operation on each value and the `other`'s.
    pub fn binary(&self, operation: Binary, other: &Self) -> Result<Self> {
        use Binary::*;
        check_type("other", other.element_type(), self.element_type())?;
        let (shape, step) = (Dims::broadcast(self.shape(), other.shape())?, operation.operation());
        if let (And | Or | Xor, Elements::Mask(_), Elements::Mask(_)) =
            (operation, &self.elements, &other.elements)
        {
            return Ok(Self::of_mask(self.mask()?.binary(step, other.mask()?), shape.shape()));
        }
        if matches!(operation, Remainder | And | Or | Xor | ShiftLeft | ShiftRight) {
            self.check_is_float(false)?;
        }
        let formula = self.formula()?.arithmetic(step, other.formula()?);
        let view = if operation.compares() { Self::of_mask } else { Self::computed };
        Ok(view(formula, shape.shape()))
    }

    /// `chosen` where this is not zero, and elsewhere `other`: NumPy's `where`.
    pub fn choose(&self, chosen: &Self, other: &Self) -> Result<Self> {
        check_type("other", other.element_type(), chosen.element_type())?;
        let shape = Dims::broadcast(chosen.shape(), other.shape())?;
        let shape = Dims::broadcast(shape.shape(), self.shape())?;
        Ok(Self::computed(self.mask()?.choose(chosen.formula()?, other.formula()?), shape.shape()))
    }

    /// What computes the values, if this is an expression.
    pub(super) fn evaluator(&self) -> Option<Evaluator<'a>> {
        match &self.elements {
            Elements::Computed(evaluator) => Some(evaluator.clone()),
            Elements::Mask(mask) => Some(mask.with_formula(ones_and_zeros(mask))),
            _ => None,
        }
    }

    /// What computes the mask of the values that are not zero.
    pub(super) fn mask_evaluator(&self) -> Result<Evaluator<'a>> {
        Ok(Evaluator::new::<B>(self.mask()?, None))
    }

    fn computed(formula: Formula<'a>, shape: &[usize]) -> Self {
        let description = Description::new(formula.element_type, shape);
        Self::with(Elements::Computed(Evaluator::new::<B>(formula, None)), description)
    }

    fn of_mask(mask: Formula<'a>, shape: &[usize]) -> Self {
        let description = Description::new(ElementType::U8, shape);
        Self::with(Elements::Mask(Evaluator::new::<B>(mask, None)), description)
    }

    fn formula(&self) -> Result<Formula<'a>> {
        if let Some(evaluator) = self.evaluator() {
            return Ok(evaluator.formula);
        }
        let (buffer, dims) = self.placed("operand")?;
        Formula::array("operand", buffer, dims, self.element_type())
    }

    fn mask(&self) -> Result<Formula<'a>> {
        match &self.elements {
            Elements::Mask(mask) => Ok(mask.formula.clone()),
            _ => Ok(self.formula()?.is_nonzero()),
        }
    }

    fn check_is_float(&self, is_float: bool) -> Result<()> {
        let (found, expected) =
            (self.element_type(), if is_float { "a float" } else { "an integer" });
        match (found.kind() == Kind::Float) == is_float {
            true => Ok(()),
            false => Err(Error::WrongType { argument: "operand", found, expected }),
        }
    }
}

/// The bytes that a mask stands for.
fn ones_and_zeros<'a>(mask: &Evaluator<'a>) -> Formula<'a> {
    mask.formula.clone().choose(Formula::scalar(1u8), Formula::scalar(0u8))
}
