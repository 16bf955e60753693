"""The cases of medians."""

from collections.abc import Callable
from functools import partial

import torch

from cases import assert_equal
from ours import Ours
from sorts import MATRIX
from timing import Case

CALLS = 3


def median(width: int) -> Case:
    """Of two middle elements PyTorch gives the lower, and we give their mean."""
    data = torch.randn(MATRIX).view(-1, width)
    ours = torch.zeros(len(data))
    peer: Callable[[], object] = data.median if len(data) == 1 else partial(torch.median, data, 1)

    def check() -> None:
        middle = data.sort(1).values[:, width // 2 - 1 : width // 2 + 1]
        assert_equal(middle.double().mean(1), ours)

    return Case([Ours("median/f32", data, ours)] * CALLS, "PyTorch", [[peer] * CALLS], check)


CASES: dict[str, Callable[[], Case]] = {
    "median/f32/2^26": partial(median, MATRIX),
    **{f"row-median/f32/{width}": partial(median, width) for width in (128, 4096)},
}
