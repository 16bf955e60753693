"""Moves by indices, and matrix products."""

from collections.abc import Sequence
from typing import Any

from ._expressions import Expr, Operand
from ._native import call
from ._types import A, Array, Integers


def take(
    x: A | Expr[A],
    indices: Integers | Expr[Any] | int,
    /,
    *,
    axis: int | None = None,
    out: A | None = None,
) -> A:
    """The parts of `x` at some indices. The axis must be given if there are several.

    A negative index counts from the end. One that is out of range takes zeros, and is an
    `IndexError`: on a GPU, of a later call or of `synchronize`.
    """
    result: A = call("take", out, x, indices, axis)[0]
    return result


def take_along_axis(
    x: A | Expr[A], indices: Array | Expr[Any], /, *, axis: int = -1, out: A | None = None
) -> A:
    """For each index, an element of its own line, such as `argsort` and `top_k` give.

    The two arrays broadcast on the other axes. The indices are as for `take`.
    """
    result: A = call("take_along_axis", out, x, indices, axis)[0]
    return result


def add_at(
    x: A | Expr[A],
    indices: Integers | Expr[Any],
    values: Operand,
    /,
    *,
    axis: int = 0,
    weights: Operand | Sequence[float] | None = None,
    out: A | None = None,
) -> A:
    """`x`, with each part of `values` added at its index, with the same bits on every run.

    `values` broadcast to the shape that `take` would give, and `weights` has a factor for each
    index. With `out=x` it works in place, and touches only the parts that have an index.
    """
    result: A = call("add_at", out, x, indices, values, weights, axis)[0]
    return result


def matmul(x1: A | Expr[A], x2: Array | Expr[Any], /, *, out: A | None = None) -> A:
    """The matrix product, in full precision. Batches broadcast, and a transpose is not copied.

    It uses no tensor cores. 16-bit floats are multiplied as float32, and integers slowly.
    """
    result: A = call("matmul", out, x1, x2)[0]
    return result
