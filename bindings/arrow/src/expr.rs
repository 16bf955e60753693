//! Expressions that name their columns. A table [resolves](crate::resolve) them.

use crate::Literal;
use arrow_schema::DataType;
use std::ops;
use std::sync::Arc;
use warpwright::Order;

/// Resolving an expression, and dropping it, recurse so deep.
pub(crate) const MOST_DEPTH: usize = 200;

/// Arithmetic on the columns of a table, with SQL's meanings for nulls. Start from [`col`] or [`lit`].
///
/// It has the operators `+ - * / %`, negation, and `& | ^ !` for truths. The right side can be any [`Literal`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Expr {
    pub(crate) node: Arc<Node>,
    depth: usize,
}

#[derive(Debug)]
pub(crate) enum Node {
    Column(String),
    Literal(Literal),
    Unary(Unary, Expr),
    Binary(Binary, [Expr; 2]),
    /// A condition, and what is chosen where it holds and elsewhere.
    Choose([Expr; 3]),
    TooDeep,
}

#[derive(Debug)]
pub(crate) enum Unary {
    Negate,
    Not,
    IsNull,
    InTotalOrder,
    Cast(DataType),
}

/// An operation on two expressions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Equal,
    NotEqual,
}

impl Binary {
    /// For a comparison, the one that gives the same result with its sides swapped.
    pub(crate) fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::Greater => Self::Less,
            Self::AtLeast => Self::AtMost,
            other => other,
        }
    }
}

/// The column of this name.
pub fn col(name: impl Into<String>) -> Expr {
    Expr::of(Node::Column(name.into()))
}

/// The same value in every row.
pub fn lit(value: impl Into<Literal>) -> Expr {
    Expr::of(Node::Literal(value.into()))
}

/// The number of rows in a group: SQL's `COUNT(*)`.
pub fn count_rows() -> Aggregate {
    lit(true).count()
}

impl<T: Into<Literal>> From<T> for Expr {
    fn from(value: T) -> Self {
        lit(value)
    }
}

impl From<&Self> for Expr {
    fn from(expression: &Self) -> Self {
        expression.clone()
    }
}

/// What to make of each group's values. A method of [`Expr`] gives one, such as [`sum`](Expr::sum).
#[derive(Clone, Debug)]
#[must_use]
pub struct Aggregate {
    pub(crate) function: Function,
    pub(crate) values: Expr,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Function {
    Count,
    Sum,
    ExactSum,
    Mean,
    Min,
    Max,
    Variance(f64),
}

/// What to order rows by. [`Expr::ascending`] or [`Expr::descending`] gives one, whose nulls come last.
#[derive(Clone, Debug)]
#[must_use]
pub struct SortKey {
    pub(crate) values: Expr,
    pub(crate) order: Order,
    pub(crate) has_nulls_first: bool,
}

impl SortKey {
    /// The same, with the nulls before all values.
    pub fn nulls_first(self) -> Self {
        Self { has_nulls_first: true, ..self }
    }
}

/// Defines methods that each only name a case.
macro_rules! methods {
    (comparisons: $($(#[$doc:meta])* $name:ident = $case:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self, other: impl Into<Self>) -> Self {
            self.binary(Binary::$case, other)
        }
    )*};
    (aggregates: $($(#[$doc:meta])* $name:ident = $case:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self) -> Aggregate {
            Aggregate { function: Function::$case, values: self.clone() }
        }
    )*};
}

impl Expr {
    methods! { comparisons:
        /// Where this is less than `other`.
        lt = Less;
        /// Where this is at most `other`.
        le = AtMost;
        /// Where this is greater than `other`.
        gt = Greater;
        /// Where this is at least `other`.
        ge = AtLeast;
        /// Where the two are equal.
        eq = Equal;
        /// Where the two are not equal.
        ne = NotEqual;
    }

    /// Where this lies from `least` to `greatest`, both included.
    pub fn between(&self, least: impl Into<Self>, greatest: impl Into<Self>) -> Self {
        self.ge(least) & self.le(greatest)
    }

    /// An operation that is chosen at run time.
    pub fn binary(&self, operation: Binary, other: impl Into<Self>) -> Self {
        Self::of(Node::Binary(operation, [self.clone(), other.into()]))
    }

    /// Where it is null.
    pub fn is_null(&self) -> Self {
        self.unary(Unary::IsNull)
    }

    /// `chosen` where this is true, and elsewhere `other`: SQL's `CASE`.
    pub fn choose(&self, chosen: impl Into<Self>, other: impl Into<Self>) -> Self {
        Self::of(Node::Choose([self.clone(), chosen.into(), other.into()]))
    }

    /// The same values, with those of `other` in place of nulls.
    pub fn fill_null(&self, other: impl Into<Self>) -> Self {
        self.is_null().choose(other, self)
    }

    /// The same floats, in [Arrow's total order](warpwright::table::Column::in_total_order).
    pub fn in_total_order(&self) -> Self {
        self.unary(Unary::InTotalOrder)
    }

    /// The values as `Boolean`s, integers or floats, by the rules of Rust's `as`. Times and dictionary codes are the
    /// integers that they are stored as, and integers can become times. Decimals can become only floats.
    pub fn cast(&self, to: DataType) -> Self {
        self.unary(Unary::Cast(to))
    }

    methods! { aggregates:
        /// The number of values that are not null, as `Int64`.
        count = Count;
        /// The sum. That of integers has 64 bits, and wraps. That of decimals is exact, and that of floats is the exact sum,
        /// rounded once.
        sum = Sum;
        /// The sum of integers or decimals, as a `Decimal128`, which cannot overflow.
        exact_sum = ExactSum;
        /// The mean, as a float.
        mean = Mean;
        /// The least value. A NaN wins, unless floats are [in total order](Self::in_total_order).
        min = Min;
        /// The greatest value, as for [`min`](Self::min).
        max = Max;
    }

    /// The variance, as a float. The `correction` is 1 for that of a sample, and 0 for that of a population.
    pub fn variance(&self, correction: f64) -> Aggregate {
        Aggregate { function: Function::Variance(correction), values: self.clone() }
    }

    /// The least first.
    pub fn ascending(&self) -> SortKey {
        SortKey { values: self.clone(), order: Order::Ascending, has_nulls_first: false }
    }

    /// The greatest first.
    pub fn descending(&self) -> SortKey {
        SortKey { order: Order::Descending, ..self.ascending() }
    }

    fn unary(&self, operation: Unary) -> Self {
        Self::of(Node::Unary(operation, self.clone()))
    }

    fn of(node: Node) -> Self {
        let operands = match &node {
            Node::Unary(_, operand) => std::slice::from_ref(operand),
            Node::Binary(_, operands) => operands,
            Node::Choose(operands) => operands,
            _ => &[],
        };
        match operands.iter().map(|operand| operand.depth + 1).max().unwrap_or(0) {
            depth if depth > MOST_DEPTH => {
                Self { node: Arc::new(Node::TooDeep), depth: MOST_DEPTH }
            }
            depth => Self { node: Arc::new(node), depth },
        }
    }
}

/// Implements operators for expressions that are owned or borrowed.
macro_rules! operators {
    (binary: $($trait:ident $method:ident $case:ident),*) => {$(
        operators!(@binary $trait $method $case: Expr, &Expr);
    )*};
    (@binary $trait:ident $method:ident $case:ident: $($left:ty),*) => {$(
        impl<Right: Into<Expr>> ops::$trait<Right> for $left {
            type Output = Expr;

            fn $method(self, right: Right) -> Expr {
                self.binary(Binary::$case, right)
            }
        }
    )*};
    // With only one type of each kind, Rust can infer the type of a literal.
    (literal_on_the_left: $($trait:ident $method:ident),*) => {$(
        operators!(@literal $trait $method: i32, Expr; i32, &Expr; f64, Expr; f64, &Expr);
    )*};
    (@literal $trait:ident $method:ident: $($left:ty, $right:ty);*) => {$(
        impl ops::$trait<$right> for $left {
            type Output = Expr;

            fn $method(self, right: $right) -> Expr {
                lit(self).$method(right)
            }
        }
    )*};
    (unary: $($trait:ident $method:ident $case:ident for $operand:ty),*) => {$(
        impl ops::$trait for $operand {
            type Output = Expr;

            fn $method(self) -> Expr {
                self.unary(Unary::$case)
            }
        }
    )*};
}

operators!(binary: Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, Rem rem Remainder);
operators!(binary: BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);
operators!(literal_on_the_left: Add add, Sub sub, Mul mul, Div div, Rem rem);
operators!(unary: Neg neg Negate for Expr, Neg neg Negate for &Expr, Not not Not for Expr, Not not Not for &Expr);
