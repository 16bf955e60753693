"""The cases that are timed on the GPU's clock, by name."""

from collections.abc import Callable
from functools import partial

import torch

from native import Cub, Ours
from timing import Case

LARGE = 1 << 28
CALLS = 10
# A small case moves through this many inputs, which together are far larger than the cache.
WINDOWS = 128


def windows(data: torch.Tensor, length: int) -> list[torch.Tensor]:
    """The input of each call in a round."""
    return [data] * CALLS if length == LARGE else list(data.split(length)[:WINDOWS])


def assert_equal(expected: torch.Tensor, *results: torch.Tensor) -> None:
    for side, result in enumerate(results):
        if not torch.equal(result, expected.to(result.dtype)):
            raise AssertionError(f"side {side} is wrong")


def assert_close(expected: torch.Tensor, *results: torch.Tensor) -> None:
    for result in results:
        torch.testing.assert_close(result.double(), expected, rtol=1e-4, atol=0)


def add() -> Case:
    a, b, ours, theirs = (torch.rand(LARGE) for _ in range(4))
    peer = partial(torch.add, a, b, out=theirs)
    return Case(
        [Ours("add/f32", a, b, ours)] * CALLS,
        "PyTorch",
        [[peer] * CALLS],
        lambda: assert_equal(a + b, ours, theirs),
    )


def total(operations: list[str], dtype: torch.dtype, length: int) -> Case:
    inputs = windows(torch.rand(LARGE).to(dtype), length)
    ours, *theirs = torch.zeros(1 + len(operations), 1)
    return Case(
        [Ours(operations[0], data, ours) for data in inputs],
        "CUB",
        [
            [Cub(form, data, out) for data in inputs]
            for form, out in zip(operations, theirs, strict=True)
        ],
        lambda: assert_close(inputs[-1].sum(0, True, dtype=torch.float64), ours, *theirs),
    )


def unaligned_total() -> Case:
    shifted = torch.rand(LARGE + 1)[1:]
    aligned, (ours, theirs) = shifted.clone(), torch.zeros(2, 1)

    def check() -> None:
        assert_close(aligned.sum(0, True, dtype=torch.float64), theirs)
        assert_equal(theirs, ours)

    peer = [Ours("sum/f32", aligned, theirs)] * CALLS
    return Case([Ours("sum/f32", shifted, ours)] * CALLS, "our aligned sum", [peer], check)


def argmax() -> Case:
    data, (ours, theirs) = torch.randn(LARGE), torch.zeros(2, 1, dtype=torch.int64)
    return Case(
        [Ours("argmax/f32", data, ours)] * CALLS,
        "CUB",
        [[Cub("argmax/f32", data, theirs, torch.zeros(1))] * CALLS],
        lambda: assert_equal(data.argmax(0, True), ours, theirs),
    )


CASES: dict[str, Callable[[], Case]] = {
    "add/f32/2^28": add,
    "sum/f32/2^28": partial(total, ["sum/f32"], torch.float32, LARGE),
    "sum/bf16/2^28": partial(total, ["sum/bf16", "sum/bf16/transform"], torch.bfloat16, LARGE),
    "argmax/f32/2^28": argmax,
    "sum/f32/2^20": partial(total, ["sum/f32"], torch.float32, 1 << 20),
    "sum/f32-unaligned/2^28": unaligned_total,
}
