"""Merges, expansions, and the other functions of arrays that have one axis."""

from ._expressions import Expr, Operand
from ._native import call
from ._types import A, Array


def merge(
    x1: A | Expr[A], x2: Array | Expr[A], /, *, descending: bool = False, out: A | None = None
) -> A:
    """The elements of two sorted arrays, in order. Of equal ones, those of `x1` come first."""
    result: A = call("merge", out, x1, x2, descending)[0]
    return result


def merge_pairs(
    first: tuple[A | Expr[A], Array | Expr[A]],
    second: tuple[Array | Expr[A], Array | Expr[A]],
    /,
    *,
    descending: bool = False,
    out: tuple[A, A] | None = None,
) -> tuple[A, ...]:
    """`merge` for two pairs of keys and values. It gives the merged keys, and their values."""
    return call("merge_pairs", out, first[0], second[0], descending, first[1], second[1])


def adjacent_difference(x: A | Expr[A], /, *, out: A | None = None) -> A:
    """Each element less the one before it, and the first as it is: `diff(x, prepend=0)`."""
    result: A = call("adjacent_difference", out, x)[0]
    return result


def find_first(mask: A | Expr[A], /, *, out: A | None = None) -> A:
    """The index of the first element that is true, or else the length. It reads little beyond."""
    result: A = call("find_first", out, mask)[0]
    return result


def partition_in_three(
    x: A | Expr[A], first: Operand, second: Operand, /, *, out: tuple[A, A] | None = None
) -> tuple[A, ...]:
    """The elements where the `first` mask is true, then others where the `second` is, and the rest.

    It also gives the four offsets of those parts.
    """
    return call("partition_in_three", out, x, first, second)


def cumulative_sum_by_key(
    keys: A | Expr[A], values: Array | Expr[A], /, *, exclusive: bool = False, out: A | None = None
) -> A:
    """The running sum of the values, which starts again at each run of equal keys."""
    result: A = call("cumulative_sum_by_key", out, keys, values, exclusive)[0]
    return result


def unique_by_key(
    keys: A | Expr[A], values: Array | Expr[A], /, *, out: tuple[A, A, A] | None = None
) -> tuple[A, ...]:
    """The first key and the first value of each run of equal keys.

    It waits for the number of runs, unless it has `out=(keys, values, count)`, as in `select`.
    """
    return call("unique_by_key", out, keys, values)


def repeat(x: A | Expr[A], repeats: Operand, /) -> A:
    """`repeats[i]` copies of each `x[i]`, or equally many of all. It waits for the total."""
    result: A = call("repeat", None, x, repeats)[0]
    return result


def gather_ranges(x: A | Expr[A], starts: Operand, lengths: Operand, /) -> A:
    """The ranges that have these starts and lengths, one after another. It waits for the total."""
    result: A = call("gather_ranges", None, x, starts, lengths)[0]
    return result


def copy_ranges(
    x: A | Expr[A], starts: Operand, lengths: Operand, places: Operand, /, *, out: A
) -> A:
    """Copies each range of `x` to its place in `out`, where no two may overlap. The rest stays."""
    result: A = call("copy_ranges", out, x, starts, lengths, places, out)[0]
    return result
