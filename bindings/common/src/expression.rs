//! The operands of an operation, and NumPy's meanings for the operators of an expression.

use crate::job::Job;
use crate::value::{INDEX, Value, as_float, is_float, need_a_float, promote};
use crate::{DataType, ErrorKind, Number, Result, Tensor};
use warpwright::dynamic::{AnyView, Binary, ElementType, Kind, Scalar, Unary};
use warpwright::{Backend, Is};

/// An input of an operation.
#[derive(Clone, Debug)]
pub enum Operand {
    /// Another library's array.
    Array(Tensor),
    /// A number, which stands for an array with no axes.
    Number(Number),
    /// The value of the last of these terms.
    Expression(Vec<Term>),
}

impl From<Tensor> for Operand {
    fn from(tensor: Tensor) -> Self {
        Self::Array(tensor)
    }
}

impl Operand {
    /// The last operation and its two sides, if this is an expression that ends with such an operation.
    pub(crate) fn as_binary(&self) -> Option<(Binary, [&Term; 2])> {
        let Self::Expression(terms) = self else { return None };
        let Term::Apply(Function::Binary(operation), sides) = terms.last()? else { return None };
        let &[left, right] = &sides[..] else { return None };
        Some((*operation, [terms.get(left)?, terms.get(right)?]))
    }

    /// The two arrays, if this only multiplies dense ones of one shape, and of one float type that is computed in as it is.
    /// The sum of that is their dot product, which has faster kernels than an expression has.
    pub(crate) fn as_product(&self) -> Option<[&Tensor; 2]> {
        let (Binary::Multiply, [Term::Array(a), Term::Array(b)]) = self.as_binary()? else {
            return None;
        };
        let is_real =
            matches!(a.data_type(), DataType::Number(ElementType::F32 | ElementType::F64));
        let are_alike = a.data_type() == b.data_type() && a.shape() == b.shape();
        (is_real && are_alike && a.strides().is_none() && b.strides().is_none()).then_some([a, b])
    }

    /// The array and the test, if this only compares an array with a number of its type. That has faster kernels than an
    /// expression has.
    pub(crate) fn as_comparison(&self) -> Option<(&Tensor, Is<Scalar>)> {
        let (operation, [Term::Array(array), Term::Number(number)]) = self.as_binary()? else {
            return None;
        };
        let data_type = array.data_type();
        let value = number
            .to_scalar(data_type)
            .ok()
            .filter(|_| number.type_beside(data_type) == data_type)?;
        let test = match operation {
            Binary::Less => Is::Less,
            Binary::AtMost => Is::AtMost,
            Binary::Greater => Is::Greater,
            Binary::AtLeast => Is::AtLeast,
            Binary::Equal => Is::Equal,
            Binary::NotEqual => Is::NotEqual,
            _ => return None,
        };
        Some((array, test(value)))
    }
}

/// One value in an expression.
#[derive(Clone, Debug)]
pub enum Term {
    /// Another library's array.
    Array(Tensor),
    /// A number.
    Number(Number),
    /// A number that has a type of its own, as NumPy's scalars do.
    Scalar(Number, DataType),
    /// The flat index of each element of this shape, as `int64`.
    Index(Vec<usize>),
    /// A function of the earlier terms with these numbers.
    Apply(Function, Vec<usize>),
}

/// What a [`Term`] can apply.
#[derive(Clone, Copy, Debug)]
pub enum Function {
    /// The values as another type.
    Cast(DataType),
    /// `Complement` negates a boolean. A function of floats makes integers `float64`, but rounding leaves them be.
    Unary(Unary),
    /// `Divide` makes integers `float64`, and `Remainder` has the sign of the divisor.
    Binary(Binary),
    /// A quotient of integers, rounded down.
    FloorDivide,
    /// The second where the first is true, and elsewhere the third.
    Where,
}

/// An operand whose type may still depend on its neighbour's.
#[derive(Clone)]
pub(crate) enum Loose<B: Backend> {
    Typed(Value<'static, B>),
    Number(Number),
}

impl<B: Backend> Loose<B> {
    pub fn typed(&self) -> Result<Value<'static, B>> {
        self.cast(self.data_type())
    }

    fn data_type(&self) -> DataType {
        match self {
            Self::Typed(value) => value.data_type,
            Self::Number(number) => number.default_type(),
        }
    }

    pub fn cast(&self, to: DataType) -> Result<Value<'static, B>> {
        match self {
            Self::Typed(value) => value.cast(to),
            Self::Number(number) => number.to_value(to),
        }
    }

    /// The type that it and the `other` are both given.
    pub fn common_type(&self, other: &Self) -> DataType {
        match (self, other) {
            (Self::Typed(value), Self::Number(number))
            | (Self::Number(number), Self::Typed(value)) => number.type_beside(value.data_type),
            _ => promote(self.data_type(), other.data_type()),
        }
    }

    /// The same, but an integer that the array's type cannot hold widens it, so that the two can be compared.
    fn type_to_compare(&self, other: &Self) -> DataType {
        let common = self.common_type(other);
        let fits = |side: &Self| !matches!(side, Self::Number(number) if !number.fits(common));
        if fits(self) && fits(other) {
            common
        } else {
            promote(self.data_type(), other.data_type())
        }
    }
}

impl<B: Backend> Job<'_, B> {
    /// The `argument` that an operand stands for.
    pub(crate) fn input(&mut self, argument: &str, operand: &Operand) -> Result<Value<'static, B>> {
        self.loose(argument, operand)?.typed()
    }

    pub(crate) fn loose(&mut self, argument: &str, operand: &Operand) -> Result<Loose<B>> {
        let terms = match operand {
            Operand::Array(tensor) => return self.array(argument, tensor).map(Loose::Typed),
            Operand::Number(number) => return Ok(Loose::Number(*number)),
            Operand::Expression(terms) => terms,
        };
        let mut values = Vec::with_capacity(terms.len());
        for term in terms {
            values.push(match term {
                Term::Array(tensor) => Loose::Typed(self.array(argument, tensor)?),
                Term::Number(number) => Loose::Number(*number),
                Term::Scalar(number, data_type) => Loose::Typed(number.to_value(*data_type)?),
                Term::Index(shape) => Loose::Typed(Value {
                    view: AnyView::index(shape, ElementType::I64)?,
                    data_type: INDEX,
                }),
                Term::Apply(function, earlier) => {
                    let sides: Option<Vec<_>> =
                        earlier.iter().map(|&number| values.get(number)).collect();
                    Loose::Typed(function.apply(&sides.unwrap_or_default())?)
                }
            });
        }
        values.pop().ok_or_else(|| ErrorKind::Value.with("an expression has no terms"))
    }
}

impl Function {
    fn apply<B: Backend>(self, sides: &[&Loose<B>]) -> Result<Value<'static, B>> {
        match (self, sides) {
            (Self::Cast(to), [x]) => x.typed()?.cast(to),
            (Self::Unary(operation), [x]) => unary(operation, x.typed()?),
            (Self::Binary(Binary::Remainder) | Self::FloorDivide, [a, b]) => {
                let data_type = a.common_type(b);
                let [quotient, remainder] = divide_down(a.cast(data_type)?, b.cast(data_type)?)?;
                Ok(Value {
                    view: if matches!(self, Self::FloorDivide) { quotient } else { remainder },
                    data_type,
                })
            }
            (Self::Binary(operation), [a, b]) => binary(operation, a, b),
            (Self::Where, [condition, chosen, other]) => {
                let data_type = chosen.common_type(other);
                let (chosen, other) = (chosen.cast(data_type)?, other.cast(data_type)?);
                Ok(Value {
                    view: condition.typed()?.view.choose(&chosen.view, &other.view)?,
                    data_type,
                })
            }
            _ => Err(ErrorKind::Value.with(format!("{self:?} has the wrong operands"))),
        }
    }
}

fn unary<B: Backend>(operation: Unary, x: Value<B>) -> Result<Value<B>> {
    use Unary::*;
    let (x, operation) = match (operation, x.data_type) {
        (Complement, DataType::Bool) | (IsZero, _) => {
            return Ok(Value { view: x.view.unary(IsZero)?, data_type: DataType::Bool });
        }
        (Negate, DataType::Bool) => return Err(x.refusal("operand", "a type of numbers")),
        (Round | Floor | Ceil | Trunc, found) if !is_float(found) => return Ok(x),
        (Sqrt | Exp | Log | Tanh, found) => (x.cast(as_float(found))?, operation),
        _ => (x, operation),
    };
    Ok(Value { view: x.view.unary(operation)?, ..x })
}

fn binary<B: Backend>(operation: Binary, a: &Loose<B>, b: &Loose<B>) -> Result<Value<'static, B>> {
    use Binary::*;
    let data_type = match operation {
        Divide => as_float(a.common_type(b)),
        _ if operation.compares() => a.type_to_compare(b),
        _ => a.common_type(b),
    };
    if operation.compares() && is_float(data_type) && need_a_float(a.data_type(), b.data_type()) {
        return compare_across_signs(operation, a.typed()?, b.typed()?);
    }
    let (a, b) = (a.cast(data_type)?, b.cast(data_type)?);
    let operation = match (operation, data_type) {
        (Add | Max, DataType::Bool) => Or,
        (Multiply | Min, DataType::Bool) => And,
        (Subtract | ShiftLeft | ShiftRight, DataType::Bool) => {
            return Err(a.refusal("operand", "a type of numbers"));
        }
        _ => operation,
    };
    let data_type = if operation.compares() { DataType::Bool } else { data_type };
    Ok(Value { view: a.view.binary(operation, &b.view)?, data_type })
}

/// An exact comparison of signed integers with `uint64`. Where one is negative its sign decides, and elsewhere the bits.
fn compare_across_signs<'a, B: Backend>(
    operation: Binary,
    a: Value<'a, B>,
    b: Value<'a, B>,
) -> Result<Value<'a, B>> {
    let (a_is_negative, b_is_negative) = (a.is_negative()?, b.is_negative()?);
    // The side that is negative has the greater of these two masks, so they swap places.
    let by_signs = b_is_negative.binary(operation, &a_is_negative)?;
    let by_bits =
        a.view.cast(ElementType::U64)?.binary(operation, &b.view.cast(ElementType::U64)?)?;
    let view = a_is_negative.binary(Binary::Or, &b_is_negative)?.choose(&by_signs, &by_bits)?;
    Ok(Value { view, data_type: DataType::Bool })
}

/// The quotient of two integers that is rounded down, and its remainder. A divisor of 0 gives 0 for both.
fn divide_down<'a, B: Backend>(a: Value<'a, B>, b: Value<'a, B>) -> Result<[AnyView<'a, B>; 2]> {
    use Binary::*;
    if a.data_type == DataType::Bool || is_float(a.data_type) {
        return Err(a.refusal("operand", "an integer type for // and %"));
    }
    let (quotient, remainder) =
        (a.view.binary(Divide, &b.view)?, a.view.binary(Remainder, &b.view)?);
    if a.view.element_type().kind() == Kind::Unsigned {
        return Ok([quotient, remainder]);
    }
    // Rounding toward zero has gone up if it leaves a remainder whose sign is not the divisor's.
    let zero = a.constant(0)?;
    let signs_differ = remainder.binary(Xor, &b.view)?.binary(Less, &zero)?;
    let went_up = signs_differ.binary(And, &remainder.binary(NotEqual, &zero)?)?;
    Ok([
        quotient.binary(Subtract, &went_up.choose(&a.constant(1)?, &zero)?)?,
        remainder.binary(Add, &went_up.choose(&b.view, &zero)?)?,
    ])
}
