"""Expressions that name the columns of a table."""

import datetime
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import NoReturn, TypeAlias

from .._native import TableAggregate, TableExpr, TableSortKey
from .._types import DType

Literal: TypeAlias = bool | int | float | Decimal | datetime.date | str | None
Operand: TypeAlias = "Expr | Literal"


@dataclass(frozen=True)
class Aggregate:
    """What to make of each group's values. Nulls are left out, and no values give a null."""

    _native: TableAggregate


@dataclass(frozen=True)
class SortKey:
    """What to order rows by."""

    _native: TableSortKey


def _operator(symbol: str, is_swapped: bool = False) -> Callable[["Expr", Operand], "Expr"]:
    def apply(self: "Expr", other: Operand) -> "Expr":
        left, right = (lit(other), self) if is_swapped else (self, lit(other))
        return Expr(left._native.apply(symbol, right._native))

    return apply


class Expr:
    """Arithmetic on columns. Start from `col` or `lit`.

    It has `+ - * / %`, comparisons, and `& | ^ ~` for truths, in three-valued logic. As in SQL and
    Arrow, `/` of two integers rounds toward zero. A divisor of zero gives a null, but for floats.
    """

    # A NumPy scalar on the left then leaves the operation to this class.
    __array_ufunc__ = None

    def __init__(self, native: TableExpr) -> None:
        self._native = native

    __add__, __radd__ = _operator("+"), _operator("+", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", True)
    __mod__, __rmod__ = _operator("%"), _operator("%", True)
    __and__, __rand__ = _operator("&"), _operator("&", True)
    __or__, __ror__ = _operator("|"), _operator("|", True)
    __xor__, __rxor__ = _operator("^"), _operator("^", True)
    __lt__, __le__ = _operator("<"), _operator("<=")
    __gt__, __ge__ = _operator(">"), _operator(">=")
    __eq__ = _operator("==")  # type: ignore[assignment]
    __ne__ = _operator("!=")  # type: ignore[assignment]

    def __neg__(self) -> "Expr":
        return Expr(self._native.apply("negate"))

    def __invert__(self) -> "Expr":
        return Expr(self._native.apply("not"))

    def __bool__(self) -> NoReturn:
        raise TypeError("an expression has no truth yet. Use `&`, `|`, `~` and `between`")

    def between(self, least: Operand, greatest: Operand) -> "Expr":
        """Where it lies from `least` to `greatest`, both included."""
        return (self >= least) & (self <= greatest)

    def is_null(self) -> "Expr":
        """Where it is null."""
        return Expr(self._native.apply("is_null"))

    def choose(self, chosen: Operand, other: Operand) -> "Expr":
        """`chosen` where this is true, and elsewhere `other`: SQL's `CASE`."""
        return Expr(self._native.apply("choose", lit(chosen)._native, lit(other)._native))

    def fill_null(self, other: Operand) -> "Expr":
        """The same values, with those of `other` in place of nulls."""
        return self.is_null().choose(other, self)

    def in_total_order(self) -> "Expr":
        """The same floats in Arrow's order, where they are equal just if their bits are."""
        return Expr(self._native.apply("in_total_order"))

    def cast(self, dtype: DType) -> "Expr":
        """The values as a type such as `"float64"`. Decimals can become only floats."""
        return Expr(self._native.cast(dtype))

    def count(self) -> Aggregate:
        """The number of values that are not null."""
        return Aggregate(self._native.aggregate("count"))

    def sum(self) -> Aggregate:
        """The sum. Decimals are exact, floats are rounded once, and integers wrap at 64 bits."""
        return Aggregate(self._native.aggregate("sum"))

    def exact_sum(self) -> Aggregate:
        """The sum of integers, as a decimal that cannot overflow."""
        return Aggregate(self._native.aggregate("exact_sum"))

    def mean(self) -> Aggregate:
        """The mean, as a float."""
        return Aggregate(self._native.aggregate("mean"))

    def min(self) -> Aggregate:
        """The least value. A NaN wins, unless floats are `in_total_order`."""
        return Aggregate(self._native.aggregate("min"))

    def max(self) -> Aggregate:
        """The greatest value, as for `min`."""
        return Aggregate(self._native.aggregate("max"))

    def var(self, *, correction: float = 0.0) -> Aggregate:
        """The variance. With a `correction` of 1 it is that of a sample."""
        return Aggregate(self._native.aggregate("var", correction))

    def ascending(self, *, nulls_first: bool = False) -> SortKey:
        """The least first."""
        return SortKey(self._native.sort_key(False, nulls_first))

    def descending(self, *, nulls_first: bool = False) -> SortKey:
        """The greatest first."""
        return SortKey(self._native.sort_key(True, nulls_first))


def col(name: str) -> Expr:
    """The column of this name."""
    return Expr(TableExpr("column", name))


def count_rows() -> Aggregate:
    """The number of rows in a group: SQL's `COUNT(*)`."""
    return lit(True).count()


def lit(value: Operand) -> Expr:
    """The same value in every row. Beside decimals, a float is the decimal that it prints as."""
    match value:
        case Expr():
            return value
        case None:
            return Expr(TableExpr("null", None))
        case bool():
            return Expr(TableExpr("bool", value))
        case str():
            return Expr(TableExpr("text", value))
        case Decimal():
            whole, _, fraction = format(value, "f").partition(".")
            return Expr(TableExpr("decimal", (int(whole + fraction), len(fraction))))
        case datetime.date():
            return Expr(TableExpr("instant", _nanoseconds(value)))
        case int() | numbers.Integral():
            return Expr(TableExpr("integer", int(value)))
        case float() | numbers.Real():
            return Expr(TableExpr("float", float(value)))
    raise TypeError(f"a {type(value).__name__} is neither an expression of a table nor a literal")


def _nanoseconds(instant: datetime.date) -> int:
    """A time with no zone is taken as UTC, as Arrow stores it."""
    if not isinstance(instant, datetime.datetime):
        instant = datetime.datetime.combine(instant, datetime.time())
    start = datetime.datetime(1970, 1, 1, tzinfo=instant.tzinfo and datetime.UTC)
    # A timestamp of pandas has nanoseconds too.
    finer: int = getattr(instant, "nanosecond", 0)
    return (instant - start) // datetime.timedelta(microseconds=1) * 1000 + finer
