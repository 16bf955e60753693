"""The cases of sorts and of top-k."""

from collections.abc import Callable
from functools import partial

import torch

from cases import LARGE, assert_equal
from cub import Cub
from ours import Ours
from timing import Case

MATRIX = 1 << 26
PATTERNS = ["sorted", "reversed", "all-equal", "16-valued"]


def keys_of(dtype: torch.dtype, pattern: str, length: int = LARGE) -> torch.Tensor:
    """Floats are normal. Integers have random bits, and stand for unsigned ones."""
    if dtype.is_floating_point:
        keys = torch.randn(length)
    else:
        keys = torch.randint(256, (length * dtype.itemsize,), dtype=torch.uint8).view(dtype)
    if pattern in ("sorted", "reversed"):
        return keys[order_of(keys)] if pattern == "sorted" else keys[order_of(keys)].flip(0)
    if pattern == "random":
        return keys
    return keys[torch.randint(1 if pattern == "all-equal" else 16, (length,))]


def order_of(keys: torch.Tensor) -> torch.Tensor:
    signed = keys if keys.dtype.is_floating_point else keys ^ torch.iinfo(keys.dtype).min
    return signed.argsort(stable=True)


def sort(operation: str, dtype: torch.dtype, length: int, pattern: str = "random") -> Case:
    """Each call sorts its own buffer in place. All are restored before each round."""
    columns = [keys_of(dtype, pattern)]
    if operation.startswith("sort-pairs"):
        columns.append(keys_of(torch.int32, "random"))
    copies, calls = (2, 2) if length == LARGE else (1, 32)
    buffers = [[column.repeat(copies) for column in columns] for _ in range(2)]
    ours, theirs = (
        list(zip(*(buffer.split(length)[:calls] for buffer in side), strict=True))
        for side in buffers
    )
    spares = [torch.empty_like(column[:length]) for column in columns]

    def restore(side: int) -> None:
        for buffer, column in zip(buffers[side], columns, strict=True):
            buffer.view(copies, -1).copy_(column)

    def check() -> None:
        order = order_of(columns[0][:length])
        for column, *sides in zip(columns, ours[0], theirs[0], strict=True):
            assert_equal(column[order], *sides)

    peer = [Cub(operation, *tensors, *spares) for tensors in theirs]
    return Case([Ours(operation, *tensors) for tensors in ours], "CUB", [peer], check, restore)


def top_of_all(k: int, pattern: str = "random") -> Case:
    keys = keys_of(torch.float32, pattern)
    (ours, theirs), indices = torch.zeros(2, k), torch.zeros(k, dtype=torch.int64)

    def check() -> None:
        expected = keys.argsort(descending=True, stable=True)[:k]
        assert_equal(expected, indices)
        assert_equal(keys[expected], ours, theirs.sort(descending=True).values)

    calls = [Ours("topk/f32", keys.view(1, -1), ours, indices)] * 5
    return Case(calls, "CUB", [[Cub("topk/f32", keys, theirs)] * 5], check)


def by_rows(width: int, k: int | None, rows: int | None = None, pattern: str = "random") -> Case:
    """A top-k, or with no `k` a sort. Both sides write 64-bit indices."""
    keys = keys_of(torch.float32, pattern, MATRIX).view(-1, width)
    inputs = list(keys.split(rows)[:32]) if rows else [keys] * 3
    shape = len(inputs[0]), k or width
    ours, theirs = ((torch.empty(shape), torch.empty(shape, dtype=torch.int64)) for _ in range(2))
    peer = (
        partial(torch.topk, k=k, out=theirs) if k else partial(torch.sort, stable=True, out=theirs)
    )

    def check() -> None:
        values, indices = inputs[-1].sort(descending=bool(k), stable=True)
        assert_equal(values[:, :k], ours[0], theirs[0])
        assert_equal(indices[:, :k], ours[1])

    calls = [Ours("topk/f32" if k else "row-sort/f32", data, *ours) for data in inputs]
    return Case(calls, "PyTorch", [[partial(peer, data) for data in inputs]], check)


WIDTHS = [128, 4096, 131072]
CASES: dict[str, Callable[[], Case]] = {
    "sort/u32/2^28": partial(sort, "sort/u32", torch.int32, LARGE),
    "sort-pairs/u32/2^28": partial(sort, "sort-pairs/u32", torch.int32, LARGE),
    "sort/f32/2^28": partial(sort, "sort/f32", torch.float32, LARGE),
    "sort/u64/2^28": partial(sort, "sort/u64", torch.int64, LARGE),
    "sort/u32/2^20": partial(sort, "sort/u32", torch.int32, 1 << 20),
    "sort/u32/2^16": partial(sort, "sort/u32", torch.int32, 1 << 16),
    **{f"sort/u32-{p}/2^28": partial(sort, "sort/u32", torch.int32, LARGE, p) for p in PATTERNS},
    "topk/f32/1024/2^28": partial(top_of_all, 1024),
    **{f"topk/f32-{p}/1024/2^28": partial(top_of_all, 1024, p) for p in PATTERNS},
    "topk/f32/50/2^17": partial(by_rows, 1 << 17, 50, 1),
    **{f"row-sort/f32/{width}": partial(by_rows, width, None) for width in WIDTHS},
    **{f"row-topk/f32/{width}": partial(by_rows, width, 50) for width in WIDTHS},
}
