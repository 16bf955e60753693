"""Other axes than the last, statistics and expressions."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

import warpwright as ww
from cases import CALLS, assert_close, assert_equal
from ours import Ours
from rows import beside_a_copy
from timing import Case, Timing, on_the_hosts_clock

COLUMN = 1 << 27


def reduction(
    name: str, shape: tuple[int, ...], function: Callable[..., Tensor], axis: int
) -> Case:
    data = torch.rand(shape)
    expected = function(data.double(), axis).reshape(-1)
    ours = torch.zeros(len(expected))
    return Case(
        [Ours(f"{name}/f32", data, ours)] * CALLS,
        "PyTorch",
        [[partial(function, data, axis)] * CALLS],
        lambda: assert_close(expected, ours),
    )


def down_columns(name: str, shape: tuple[int, int], function: Callable[..., Tensor]) -> Case:
    data, ours = torch.rand(shape), torch.zeros(shape)
    return beside_a_copy(
        Ours(f"axis0-{name}/f32", data, ours),
        lambda: assert_close(function(data.T.contiguous().double(), 1).T, ours),
    )


def permute() -> Case:
    data, ours = torch.rand(64, 1024, 1024), torch.zeros(1024, 64, 1024)
    call = Ours("permute/f32", data, ours)
    return beside_a_copy(call, lambda: assert_equal(data.permute(2, 0, 1), ours))


def charge() -> Case:
    def function(price: Tensor, discount: Tensor, tax: Tensor) -> Tensor:
        return price * (1 - discount) * (1 + tax)

    columns = torch.rand(COLUMN), torch.rand(COLUMN) / 10, torch.rand(COLUMN) * 50
    ours = torch.zeros(COLUMN)
    return Case(
        [Ours("expr/charge", *columns, ours)] * CALLS,
        "torch.compile",
        [[partial(torch.compile(function), *columns)] * CALLS],
        lambda: assert_equal(function(*columns), ours),
    )


def q6() -> Case:
    def terms(price: Tensor, discount: Tensor, quantity: Tensor, day: Tensor) -> Tensor:
        keep = (day >= 730) & (day < 1095) & (discount >= 0.05) & (discount <= 0.07)
        return torch.where(keep & (quantity < 24), price * discount, 0.0)

    def total(*columns: Tensor) -> Tensor:
        return terms(*columns).sum()

    day = torch.randint(2500, (COLUMN,), dtype=torch.int32)
    columns = torch.rand(COLUMN), torch.rand(COLUMN) / 10, torch.rand(COLUMN) * 50, day
    ours = torch.zeros(1)
    return Case(
        [Ours("expr-sum/q6", *columns, ours)] * CALLS,
        "torch.compile",
        [[partial(torch.compile(total), *columns)] * CALLS],
        lambda: assert_close(terms(*columns).sum(0, True, dtype=torch.float64), ours),
    )


def by_row() -> Case:
    data, ours = torch.rand(2, 174_763, 384)
    of_rows, theirs = torch.rand(len(data), 1) + 1, torch.zeros_like(data)
    return Case(
        [Ours("expr/by-row", data, of_rows, ours)] * CALLS,
        "PyTorch",
        [[partial(torch.div, data, of_rows, out=theirs)] * CALLS],
        lambda: assert_equal(theirs, ours),
    )


def selection() -> Case:
    data, ours = torch.rand(2, COLUMN)
    count = torch.zeros(1, dtype=torch.int64)
    return beside_a_copy(
        Ours("expr-select/f32", data, ours, count),
        lambda: assert_equal((data * data)[data < 0.5], ours[: int(count)]),
    )


def neighbours() -> Timing:
    table, query = torch.randn(1_000_000, 384), torch.randn(384)

    def peer() -> Tensor:
        return (torch.nn.functional.normalize(table) @ query).topk(10).indices

    def ours() -> Tensor:
        squares = ww.sum(ww.expr(table) ** 2, axis=1, keepdims=True)
        unit = ww.evaluate(ww.expr(table) / ww.maximum(ww.expr(squares).sqrt(), 1e-12))
        return ww.top_k(ww.matmul(unit, query), 10).indices

    assert_equal(peer(), ours())
    return on_the_hosts_clock("job/neighbours", ours, peer)


SQUAT, TALL = (16_384, 4096), (1 << 20, 64)

CASES: dict[str, Callable[[], Case]] = {
    "expr/charge/2^27": charge,
    "expr-sum/q6/2^27": q6,
    "expr/by-row/f32/384": by_row,
    "expr-select/f32/2^27": selection,
    "axis0-sum/f32/16384x4096": partial(reduction, "axis0-sum", SQUAT, torch.sum, 0),
    "axis0-sum/f32/50001x1301": partial(reduction, "axis0-sum", (50_001, 1301), torch.sum, 0),
    "axis0-var/f32/1048576x64": partial(reduction, "axis0-var", TALL, torch.var, 0),
    "var/f32/2^26": partial(reduction, "var", (1 << 26,), torch.var, 0),
    "logsumexp/f32/4096": partial(reduction, "logsumexp", SQUAT, torch.logsumexp, 1),
    "axis0-cumsum/f32/16384x4096": partial(down_columns, "cumsum", SQUAT, torch.cumsum),
    "axis0-cumsum/f32/1048576x64": partial(down_columns, "cumsum", TALL, torch.cumsum),
    "axis0-cumsum/f32/50001x1301": partial(down_columns, "cumsum", (50_001, 1301), torch.cumsum),
    "axis0-softmax/f32/16384x4096": partial(down_columns, "softmax", SQUAT, torch.softmax),
    "axis0-softmax/f32/50001x1301": partial(down_columns, "softmax", (50_001, 1301), torch.softmax),
    "permute/f32/64x1024x1024": permute,
}
JOBS = {"job/neighbours": neighbours}
