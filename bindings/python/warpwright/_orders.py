"""Sorts, top-k and search. NaNs come after infinity, and both zeros are equal."""

from collections.abc import Sequence
from typing import Any, Literal

from ._expressions import Expr, Operand
from ._native import call
from ._types import A, Array, Integers, ValuesAndIndices


def sort(
    x: A | Expr[A],
    /,
    *,
    axis: int = -1,
    descending: bool = False,
    stable: bool = True,
    offsets: Integers | None = None,
    out: A | None = None,
) -> A:
    """The elements in order along an axis. It is always stable, descending too."""
    result: A = call("sort", out, x, axis, offsets, descending)[0]
    return result


def argsort(
    x: A | Expr[A],
    /,
    *,
    axis: int = -1,
    descending: bool = False,
    stable: bool = True,
    offsets: Integers | None = None,
    out: A | None = None,
) -> A:
    """The indices that `sort` the elements, as int64. They count from the start of a segment."""
    result: A = call("argsort", out, x, axis, offsets, descending)[0]
    return result


def sort_with_indices(
    x: A | Expr[A],
    /,
    *,
    axis: int = -1,
    descending: bool = False,
    offsets: Integers | None = None,
    out: tuple[A, A] | None = None,
) -> ValuesAndIndices[A]:
    """The results of `sort` and of `argsort`, from one sort, as `torch.sort` gives them."""
    result: ValuesAndIndices[Any] = ValuesAndIndices(
        *call("sort_with_indices", out, x, axis, offsets, descending)
    )
    return result


def sort_pairs(
    keys: A | Expr[A],
    values: Array | Expr[A],
    /,
    *,
    axis: int = -1,
    descending: bool = False,
    offsets: Integers | None = None,
    out: tuple[A, A] | None = None,
) -> tuple[A, A]:
    """The keys in order, and the value that went with each. `out=(keys, values)` works in place."""
    in_order, carried = call("sort_pairs", out, keys, axis, offsets, descending, values)
    return in_order, carried


def top_k(
    x: A | Expr[A],
    k: int,
    axis: int = -1,
    largest: bool = True,
    *,
    offsets: Integers | None = None,
    out: tuple[A, A] | None = None,
) -> ValuesAndIndices[A]:
    """The `k` largest or smallest elements along an axis, best first, and their indices.

    The lowest index wins a tie. Each segment has `k` places, and those that it cannot fill come
    last, with a value of 0 and an index of -1.
    """
    result: ValuesAndIndices[Any] = ValuesAndIndices(
        *call("top_k", out, x, axis, offsets, k, largest)
    )
    return result


def searchsorted(
    x1: A | Expr[A],
    x2: Operand | Sequence[float],
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: Integers | None = None,
    out: A | None = None,
) -> A:
    """Where each element of `x2` would go into `x1`, which is sorted or has a `sorter`."""
    result: A = call("searchsorted", out, x1, x2, side, sorter)[0]
    return result
