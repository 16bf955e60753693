"""Compiles kernels ahead of their first calls."""

from collections.abc import Iterable

from . import _native
from ._types import DType


def preload(families: str | Iterable[str], dtypes: DType, /, *, device: int = 0) -> None:
    """Compiles all that some families of functions can launch on GPU number `device`.

    The driver compiles each kernel at its first launch, so a new shape can stall a call for a
    second. After this, no call of these families on arrays of these `dtypes` compiles anything,
    whatever their shapes, strides or offsets. Name any type that you give as `dtype=` too.

    Each argument is one item or a list. The families are "expression", "map", "reduce", "scan",
    "select", "runs", "sort", "unique", "top_k", "search", "index", "histogram", "softmax",
    "quantile", "sample", "matmul", "random", "merge", "by_key", "expansion" and "table".
    """
    names = [families] if isinstance(families, str) else list(families)
    types = list(dtypes) if isinstance(dtypes, list | tuple | set) else [dtypes]
    _native.preload(names, types, device)
