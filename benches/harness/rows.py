"""The cases of rows, matrices and random numbers."""

from collections.abc import Callable
from functools import partial

import torch

from cases import CALLS, LARGE, assert_close, assert_equal
from ours import Ours
from sorts import MATRIX, WIDTHS
from timing import Case


def beside_a_copy(call: Ours, check: Callable[[], None]) -> Case:
    data = call.tensors[0]
    return Case([call] * CALLS, "copy", [[partial(data.clone().copy_, data)] * CALLS], check)


def row_sum(width: int) -> Case:
    data = torch.rand(MATRIX).view(-1, width)
    ours, theirs = torch.zeros(2, len(data))
    return Case(
        [Ours("row-sum/f32", data, ours)] * CALLS,
        "PyTorch",
        [[partial(torch.sum, data, 1, out=theirs)] * CALLS],
        lambda: assert_close(data.double().sum(1), ours, theirs),
    )


def row_cumsum(width: int) -> Case:
    data, ours = torch.rand(2, MATRIX // width, width)
    call = Ours("row-cumsum/f32", data, ours)
    return beside_a_copy(call, lambda: assert_close(data.double().cumsum(1), ours))


def softmax(width: int) -> Case:
    data, ours, theirs = torch.randn(3, MATRIX // width, width, dtype=torch.bfloat16)
    call = Ours("softmax/bf16", data, ours)

    def check() -> None:
        torch.testing.assert_close(ours.double(), data.double().softmax(1), rtol=2**-8, atol=0)

    if width < WIDTHS[-1]:
        return beside_a_copy(call, check)
    peer = partial(torch.softmax, data, 1, out=theirs)
    return Case([call] * CALLS, "PyTorch", [[peer] * CALLS], check)


def softmax_of_f32(width: int) -> Case:
    data, ours = torch.randn(2, MATRIX // width, width)
    call = Ours("softmax/f32", data, ours)
    return beside_a_copy(call, lambda: assert_close(data.double().softmax(1), ours))


def flat_scan(name: str, dtype: torch.dtype) -> Case:
    data, ours = torch.rand(2, LARGE, dtype=dtype)
    rounding = max(torch.finfo(dtype).eps, 1e-12)

    def check() -> None:
        torch.testing.assert_close(ours.double(), data.double().cumsum(0), rtol=rounding, atol=0)

    return beside_a_copy(Ours(f"scan/{name}", data, ours), check)


def transpose(side: int) -> Case:
    data, ours = torch.rand(2, side, side)
    return beside_a_copy(Ours("transpose/f32", data, ours), lambda: assert_equal(data.T, ours))


def uniform() -> Case:
    ours, theirs = torch.zeros(2, LARGE)

    def check() -> None:
        counts = [side.histc(16, 0, 1) for side in (ours, theirs)]
        torch.testing.assert_close(*counts, rtol=2e-3, atol=0)

    return Case([Ours("random/f32", ours)] * CALLS, "PyTorch", [[theirs.uniform_] * CALLS], check)


def matmul(side: int, inner: int) -> Case:
    torch.set_float32_matmul_precision("highest")
    a, b = torch.rand(side, inner), torch.rand(inner, side)
    ours, theirs = torch.rand(2, side, side)
    return Case(
        [Ours("matmul/f32", a, b, ours)] * 3,
        "cuBLAS",
        [[partial(torch.mm, a, b, out=theirs)] * 3],
        lambda: assert_close(a.double() @ b.double(), ours, theirs),
    )


CASES: dict[str, Callable[[], Case]] = {
    **{f"row-sum/f32/{width}": partial(row_sum, width) for width in WIDTHS},
    **{f"row-cumsum/f32/{width}": partial(row_cumsum, width) for width in WIDTHS},
    **{f"softmax/bf16/{width}": partial(softmax, width) for width in WIDTHS},
    "softmax/f32/3000": partial(softmax_of_f32, 3000),
    "scan/bf16/2^28": partial(flat_scan, "bf16", torch.bfloat16),
    "scan/f64/2^28": partial(flat_scan, "f64", torch.float64),
    "transpose/f32/16384": partial(transpose, 16384),
    "random/f32/2^28": uniform,
    "matmul/f32/4096": partial(matmul, 4096, 4096),
    "matmul/f32/64x1000000x64": partial(matmul, 64, 1_000_000),
}
