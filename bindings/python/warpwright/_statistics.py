"""Running sums, softmax, quantiles and histograms."""

from collections.abc import Sequence
from typing import Any, Literal

from ._expressions import Expr
from ._native import call
from ._types import A, Array, Axes, DType, Histogram, Integers


def cumulative_sum(
    x: A | Expr[A],
    /,
    *,
    axis: int | None = None,
    dtype: DType = None,
    include_initial: bool = False,
    offsets: Integers | None = None,
    out: A | None = None,
) -> A:
    """The running sums along an axis, which must be given if there are several.

    The type is that of `sum`. With `include_initial`, each line starts with a zero.
    """
    result: A = call("cumulative_sum", out, x, axis, offsets, dtype, include_initial)[0]
    return result


def softmax(
    x: A | Expr[A],
    /,
    axis: Axes = -1,
    *,
    temperature: float | Array = 1.0,
    dtype: DType = None,
    offsets: Integers | None = None,
    out: A | None = None,
) -> A:
    """The softmax of `x / temperature`. The temperature is a number, or one for each line.

    -inf masks an element. With `dtype=float32`, 16-bit floats give float32 in the same pass.
    """
    result: A = call("softmax", out, x, axis, offsets, temperature, dtype)[0]
    return result


def log_softmax(
    x: A | Expr[A],
    /,
    axis: Axes = -1,
    *,
    temperature: float | Array = 1.0,
    dtype: DType = None,
    offsets: Integers | None = None,
    out: A | None = None,
) -> A:
    """The logarithm of `softmax`. It stays accurate for the likeliest element too."""
    result: A = call("log_softmax", out, x, axis, offsets, temperature, dtype)[0]
    return result


def quantile(
    a: A | Expr[A],
    q: float | Sequence[float] | Array,
    axis: Axes = None,
    out: A | None = None,
    overwrite_input: bool = False,
    method: Literal["linear", "lower", "higher", "nearest", "midpoint"] = "linear",
    keepdims: bool = False,
    *,
    offsets: Integers | None = None,
) -> A:
    """Exact quantiles, by selection, with NumPy's arguments. Several `q` make the first axis.

    `q` is read on the host. The input is never overwritten.
    """
    numbers: Any = q.tolist() if hasattr(q, "tolist") else q
    is_many = isinstance(numbers, Sequence)
    shares = numbers if is_many else [numbers]
    result: A = call("quantile", out, a, axis, offsets, keepdims, shares, is_many, method)[0]
    return result


def histogram(
    a: A | Expr[A],
    bins: int | Sequence[float] | A = 10,
    range: tuple[float, float] | None = None,
    *,
    offsets: Integers | None = None,
    out: tuple[A, A] | A | None = None,
) -> Histogram[A]:
    """The counts and the edges of some bins, as in NumPy. Segments get a row of counts each.

    `bins` is a number of even bins, or their edges. Even bins with no `range` wait for the least
    and the greatest sample. `out` is both results, or only the counts if the edges are given.
    """
    ends: Any = (None, None) if range is None else range
    low, high = (end.item() if hasattr(end, "item") else end for end in ends)
    edges: Any = call("asarray", None, a, bins)[0] if isinstance(bins, list | tuple) else bins
    results = call("histogram", out, a, None, offsets, edges, low, high)
    result: Histogram[Any] = Histogram(results[0], results[1] if len(results) > 1 else edges)
    return result
