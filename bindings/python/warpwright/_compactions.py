"""The functions whose results' lengths depend on the data."""

from typing import Any, overload

from ._expressions import Expr, Operand
from ._native import call
from ._types import A, Array, DType, UniqueCountsResult, UniqueInverseResult


def nonzero(x: A | Expr[A], /) -> tuple[A, ...]:
    """For each axis, the indices of the elements that are not zero. It waits for their number."""
    return call("nonzero", None, x)


@overload
def select(x: A | Expr[A], mask: Operand, /) -> A: ...
@overload
def select(x: A | Expr[A], mask: Operand, /, *, out: tuple[A, A]) -> tuple[A, ...]: ...
def select(
    x: A | Expr[A], mask: Operand, /, *, out: tuple[A, A] | None = None
) -> A | tuple[A, ...]:
    """The elements where the mask is true, in order and flat. It waits for their number.

    With `out=(values, count)` it does not wait. `values` is flat and has room for all of `x`.
    `count` is an int64 with no axes, which gets the number that were kept.
    """
    results: tuple[A, ...] = call("select", out, x, mask)
    return results[0] if out is None else results


def run_length_encode(
    x: A | Expr[A], /, *, dtype: DType = None, out: tuple[A, A, A] | None = None
) -> tuple[A, ...]:
    """The value and the length of each run of equal elements. All NaNs are equal here.

    The lengths are int64, or have a `dtype` of 32 or 64 bits. It waits for the number of runs,
    unless it has `out=(values, lengths, count)`, as in `select`.
    """
    return call("run_length_encode", out, x, dtype)


def sum_by_key(
    keys: A | Expr[A], values: Array | Expr[A], /, *, out: tuple[A, A, A] | None = None
) -> tuple[A, ...]:
    """The key of each run of equal keys, and the `sum` of its values. All NaNs are equal here.

    It waits for the number of runs, unless it has `out=(keys, sums, count)`, as in `select`.
    """
    return call("sum_by_key", out, keys, values)


def unique_values(x: A | Expr[A], /) -> A:
    """The distinct values, in rising order. Each NaN is distinct. It waits for their number."""
    result: A = call("unique_values", None, x)[0]
    return result


def unique_counts(x: A | Expr[A], /) -> UniqueCountsResult[A]:
    """`unique_values`, and how often each occurs."""
    result: UniqueCountsResult[Any] = UniqueCountsResult(*call("unique_counts", None, x))
    return result


def unique_inverse(x: A | Expr[A], /) -> UniqueInverseResult[A]:
    """`unique_values`, and in the shape of `x` the index of each element's value."""
    result: UniqueInverseResult[Any] = UniqueInverseResult(*call("unique_inverse", None, x))
    return result
