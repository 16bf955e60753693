"""The cases of rows moved by index, of products with a transposed factor, and of expert routing."""

from collections.abc import Callable
from functools import partial

import torch

import warpwright as ww
from cases import CALLS, assert_close, assert_equal
from ours import Ours
from timing import Case, Timing, on_the_hosts_clock

TABLE_ROWS, PICKS, WIDTH = 32_768, 65_536, 4096
TOKENS, EXPERTS, CHOICES = 8192, 64, 2


def take_rows() -> Case:
    table = torch.randn(TABLE_ROWS, WIDTH, dtype=torch.bfloat16)
    indices = torch.randint(TABLE_ROWS, (PICKS,))
    ours, theirs = torch.zeros(2, PICKS, WIDTH, dtype=torch.bfloat16)
    return Case(
        [Ours("take-rows/bf16", table, indices, ours)] * CALLS,
        "PyTorch",
        [[partial(torch.index_select, table, 0, indices, out=theirs)] * CALLS],
        lambda: assert_equal(table[indices], ours, theirs),
    )


def index_add(
    totals: torch.Tensor, indices: torch.Tensor, rows: torch.Tensor, is_repeatable: bool
) -> None:
    torch.use_deterministic_algorithms(is_repeatable)
    try:
        totals.index_add_(0, indices, rows)
    finally:
        torch.use_deterministic_algorithms(False)


def add_rows(name: str, shape: tuple[int, int], places: int, forms: list[bool], calls: int) -> Case:
    """Adds rows of this shape to a table. Each of `forms` tells whether PyTorch is repeatable."""
    dtype = torch.bfloat16 if name == "bf16" else torch.float32
    rows, indices = torch.randn(shape, dtype=dtype), torch.randint(places, shape[:1])
    table = torch.randn(places, shape[1], dtype=dtype)
    ours, theirs = table.clone(), table.clone()
    call = Ours(f"add-rows/{name}", rows, indices, ours)

    def check() -> None:
        ours.copy_(table)
        call()
        exact = table.double().index_add_(0, indices, rows.double())
        # One rounding to the element's type, after sums in f32 that may cancel.
        slack = 1e-5 * (shape[0] / places) ** 0.5
        torch.testing.assert_close(ours.double(), exact, rtol=torch.finfo(dtype).eps, atol=slack)

    peers = [[partial(index_add, theirs, indices, rows, form)] * calls for form in forms]
    return Case([call] * calls, "PyTorch", peers, check)


def matmul_transposed(rows: int, inner: int, columns: int) -> Case:
    torch.set_float32_matmul_precision("highest")
    a, b = torch.rand(rows, inner), torch.rand(columns, inner)
    ours, theirs = torch.rand(2, rows, columns)
    return Case(
        [Ours("matmul-transposed/f32", a, b, ours)] * 3,
        "cuBLAS",
        [[partial(torch.mm, a, b.T, out=theirs)] * 3],
        lambda: assert_close(a.double() @ b.double().T, ours, theirs),
    )


def experts() -> Timing:
    tokens, logits = torch.randn(TOKENS, WIDTH, dtype=torch.bfloat16), torch.randn(TOKENS, EXPERTS)

    def route() -> torch.Tensor:
        scores, chosen = logits.topk(CHOICES)
        gates = scores.softmax(1)
        _, order = chosen.flatten().sort(stable=True)
        owners = order // CHOICES
        rows = tokens.index_select(0, owners)
        weighted = rows * gates.flatten()[order, None].bfloat16()
        return torch.zeros_like(tokens).index_add_(0, owners, weighted)

    def ours() -> torch.Tensor:
        scores, chosen = ww.top_k(logits, CHOICES)
        order = ww.argsort(chosen.flatten())
        owners, gates = ww.evaluate(ww.expr(order) // CHOICES), ww.softmax(scores).flatten()
        rows, combined = ww.take(tokens, owners, axis=0), torch.zeros_like(tokens)
        return ww.add_at(combined, owners, rows, weights=ww.take(gates, order), out=combined)

    # The experts change nothing and a token's gates add up to 1, so the tokens come back.
    assert_equal(tokens, ours())
    torch.testing.assert_close(route(), tokens, rtol=2**-5, atol=1e-6)
    return on_the_hosts_clock("job/experts", ours, route)


CASES: dict[str, Callable[[], Case]] = {
    "take-rows/bf16/4096": take_rows,
    "add-rows/bf16/4096": partial(add_rows, "bf16", (PICKS, WIDTH), TABLE_ROWS, [False, True], 5),
    "add-rows/bf16-4-targets/4096": partial(add_rows, "bf16", (PICKS, WIDTH), 4, [False], 1),
    "add-rows/f32-4-targets/1": partial(add_rows, "f32", (1 << 26, 1), 4, [False], 1),
    "add-rows/f32-10^6-targets/1": partial(add_rows, "f32", (1 << 26, 1), 10**6, [False], 1),
    "matmul-transposed/f32/4096": partial(matmul_transposed, 4096, 4096, 4096),
    "matmul-transposed/f32/1000000x384x1": partial(matmul_transposed, 1_000_000, 384, 1),
    "matmul-transposed/f32/1000000x384x8": partial(matmul_transposed, 1_000_000, 384, 8),
}
JOBS = {"job/experts": experts}
