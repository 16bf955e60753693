"""Shapes that are not round: rows that are not aligned, skewed segments, and narrow elements."""

from collections.abc import Callable
from functools import partial

import torch

from cases import CALLS, LARGE, assert_close, assert_equal
from ours import Ours
from rows import beside_a_copy, row_cumsum, softmax
from sorts import MATRIX
from timing import Case

RAGGED = 20_000_000


def flat_max(name: str, dtype: torch.dtype) -> Case:
    data, ours = (torch.rand(LARGE) * 200).to(dtype), torch.zeros(1, dtype=dtype)
    call = Ours(f"max/{name}", data, ours)
    return Case(
        [call] * CALLS,
        "PyTorch",
        [[data.max] * CALLS],
        lambda: assert_equal(data.max()[None], ours),
    )


def row_sum_of_bf16(width: int) -> Case:
    data = torch.rand(MATRIX // width, width, dtype=torch.bfloat16)
    ours = torch.zeros(len(data))
    return Case(
        [Ours("row-sum/bf16", data, ours)] * CALLS,
        "PyTorch",
        [[partial(torch.sum, data, 1, dtype=torch.float32)] * CALLS],
        lambda: assert_close(data.double().sum(1), ours),
    )


def row_argmax(width: int) -> Case:
    data = torch.rand(MATRIX // width, width)
    ours, theirs = torch.zeros(2, len(data), dtype=torch.int64)
    return Case(
        [Ours("row-argmax/f32", data, ours)] * CALLS,
        "PyTorch",
        [[partial(torch.argmax, data, 1, out=theirs)] * CALLS],
        lambda: assert_equal(theirs, ours),
    )


def mostly_empty() -> torch.Tensor:
    """The lengths of 10^6 segments. All are empty but the first 1%."""
    return torch.where(torch.arange(1_000_000) < 10_000, RAGGED // 10_000, 0)


def power_law() -> torch.Tensor:
    """Lengths from 1 to 10^6, whose chance falls with their square."""
    lengths = (1 / torch.rand(RAGGED // 5)).clamp(max=1e6).long()
    return lengths[lengths.cumsum(0) <= RAGGED]


def ragged(operation: str, make_lengths: Callable[[], torch.Tensor]) -> Case:
    lengths = make_lengths()
    offsets = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])
    data = torch.rand(int(offsets[-1]))
    ours = torch.zeros(len(lengths) if operation == "sum" else len(data))

    def check() -> None:
        terms = data.double().exp() if operation == "softmax" else data.double()
        before = torch.cat([terms.new_zeros(1), terms.cumsum(0)])
        sums = before[offsets].diff()
        if operation == "sum":
            expected = sums
        elif operation == "cumsum":
            expected = before[1:] - before[offsets[:-1]].repeat_interleave(lengths)
        else:
            expected = terms / sums.repeat_interleave(lengths)
        torch.testing.assert_close(ours.double(), expected, rtol=1e-5, atol=1e-7)

    return beside_a_copy(Ours(f"ragged-{operation}/f32", data, offsets, ours), check)


CASES: dict[str, Callable[[], Case]] = {
    "max/u8/2^28": partial(flat_max, "u8", torch.uint8),
    "max/bf16/2^28": partial(flat_max, "bf16", torch.bfloat16),
    "row-sum/bf16/50257": partial(row_sum_of_bf16, 50_257),
    "row-argmax/f32/32000": partial(row_argmax, 32_000),
    "row-cumsum/f32/1001": partial(row_cumsum, 1001),
    "softmax/bf16/50257": partial(softmax, 50_257),
    **{
        f"ragged-{operation}/f32/{name}": partial(ragged, operation, lengths)
        for operation in ("sum", "cumsum", "softmax")
        for name, lengths in (("mostly-empty", mostly_empty), ("power-law", power_law))
    },
}
