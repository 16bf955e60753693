"""Random numbers from Philox4x32-10, which have the same bits on every device.

An element depends only on the `seed` and on its flat index plus the `offset`. The seed may also be
a state: an array of two int64, which are a seed and an offset. Each call then moves that offset
on, so a replayed graph draws new numbers.

The result has the library and the device of `like`, or else of `out`, or else of the state.
They are not for cryptography.
"""

from typing import Any

from ._native import call
from ._types import A, DType

__all__ = ["bits", "normal", "uniform"]


def _draw(name: str, shape: Any, seed: Any, offset: int, dtype: DType, like: Any, out: Any) -> Any:
    if like is None:
        like = seed if out is None else out
    if dtype is None and out is not None:
        dtype = out.dtype
    return call(name, out, like, seed, offset, shape, dtype)[0]


def uniform(
    shape: int | tuple[int, ...],
    /,
    *,
    seed: int | A,
    offset: int = 0,
    dtype: DType = None,
    like: A | None = None,
    out: A | None = None,
) -> A:
    """Floats from 0 up to 1, which are float32 by default."""
    result: A = _draw("uniform", shape, seed, offset, dtype, like, out)
    return result


def normal(
    shape: int | tuple[int, ...],
    /,
    *,
    seed: int | A,
    offset: int = 0,
    dtype: DType = None,
    like: A | None = None,
    out: A | None = None,
) -> A:
    """Floats with a mean of 0 and a variance of 1, which are float32 by default."""
    result: A = _draw("normal", shape, seed, offset, dtype, like, out)
    return result


def bits(
    shape: int | tuple[int, ...],
    /,
    *,
    seed: int | A,
    offset: int = 0,
    dtype: DType = None,
    like: A | None = None,
    out: A | None = None,
) -> A:
    """Integers whose bits are all random, which are uint32 by default."""
    result: A = _draw("bits", shape, seed, offset, dtype, like, out)
    return result
