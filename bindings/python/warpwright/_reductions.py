"""Reductions, over any axes or over ragged segments."""

from ._expressions import Expr
from ._native import call
from ._types import A, Axes, DType, Integers


def sum(
    x: A | Expr[A],
    /,
    *,
    axis: Axes = None,
    dtype: DType = None,
    keepdims: bool = False,
    offsets: Integers | None = None,
    out: A | None = None,
) -> A:
    """The sum. Integers widen to 64 bits, and floats are added as a tree in at least 32.

    With `dtype=float32`, a sum of 16-bit floats is not rounded back to their type.
    """
    result: A = call("sum", out, x, axis, offsets, keepdims, dtype)[0]
    return result


def prod(
    x: A | Expr[A],
    /,
    *,
    axis: Axes = None,
    dtype: DType = None,
    keepdims: bool = False,
    offsets: Integers | None = None,
    out: A | None = None,
) -> A:
    """The product. Integers widen to 64 bits, and then wrap."""
    result: A = call("prod", out, x, axis, offsets, keepdims, dtype)[0]
    return result


def mean(
    x: A | Expr[A],
    /,
    *,
    axis: Axes = None,
    dtype: DType = None,
    keepdims: bool = False,
    offsets: Integers | None = None,
    out: A | None = None,
) -> A:
    """The mean, which is NaN of no elements. That of integers is a float64."""
    result: A = call("mean", out, x, axis, offsets, keepdims, dtype)[0]
    return result


def var(
    x: A | Expr[A],
    /,
    *,
    axis: Axes = None,
    dtype: DType = None,
    correction: float = 0.0,
    keepdims: bool = False,
    offsets: Integers | None = None,
    out: A | None = None,
) -> A:
    """The variance, in one stable pass. It divides by the length less the `correction`."""
    result: A = call("var", out, correction, x, axis, offsets, keepdims, dtype)[0]
    return result


def std(
    x: A | Expr[A],
    /,
    *,
    axis: Axes = None,
    dtype: DType = None,
    correction: float = 0.0,
    keepdims: bool = False,
    offsets: Integers | None = None,
    out: A | None = None,
) -> A:
    """The standard deviation: the square root of `var`."""
    result: A = call("std", out, correction, x, axis, offsets, keepdims, dtype)[0]
    return result


def min(
    x: A | Expr[A],
    /,
    *,
    axis: Axes = None,
    keepdims: bool = False,
    offsets: Integers | None = None,
    out: A | None = None,
) -> A:
    """The least element. Any NaN makes it NaN.

    An empty axis is an error. An empty segment gives the type's greatest value.
    """
    result: A = call("min", out, x, axis, offsets, keepdims, None)[0]
    return result


def max(
    x: A | Expr[A],
    /,
    *,
    axis: Axes = None,
    keepdims: bool = False,
    offsets: Integers | None = None,
    out: A | None = None,
) -> A:
    """The greatest element. Any NaN makes it NaN.

    An empty axis is an error. An empty segment gives the type's least value.
    """
    result: A = call("max", out, x, axis, offsets, keepdims, None)[0]
    return result


def argmin(
    x: A | Expr[A],
    /,
    *,
    axis: int | None = None,
    keepdims: bool = False,
    offsets: Integers | None = None,
    out: A | None = None,
) -> A:
    """The index of the first least element, or of the first NaN, as int64."""
    result: A = call("argmin", out, x, axis, offsets, keepdims, None)[0]
    return result


def argmax(
    x: A | Expr[A],
    /,
    *,
    axis: int | None = None,
    keepdims: bool = False,
    offsets: Integers | None = None,
    out: A | None = None,
) -> A:
    """The index of the first greatest element, or of the first NaN, as int64."""
    result: A = call("argmax", out, x, axis, offsets, keepdims, None)[0]
    return result


def any(
    x: A | Expr[A],
    /,
    *,
    axis: Axes = None,
    keepdims: bool = False,
    offsets: Integers | None = None,
    out: A | None = None,
) -> A:
    """Whether some element is not zero."""
    result: A = call("any", out, x, axis, offsets, keepdims, None)[0]
    return result


def all(
    x: A | Expr[A],
    /,
    *,
    axis: Axes = None,
    keepdims: bool = False,
    offsets: Integers | None = None,
    out: A | None = None,
) -> A:
    """Whether no element is zero."""
    result: A = call("all", out, x, axis, offsets, keepdims, None)[0]
    return result


def logsumexp(
    x: A | Expr[A],
    /,
    *,
    axis: Axes = None,
    dtype: DType = None,
    keepdims: bool = False,
    offsets: Integers | None = None,
    out: A | None = None,
) -> A:
    """The logarithm of the sum of the exponentials, in one pass that cannot overflow."""
    result: A = call("logsumexp", out, x, axis, offsets, keepdims, dtype)[0]
    return result
