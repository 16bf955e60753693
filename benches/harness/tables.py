"""The cases of groups, joins and merges."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from cases import assert_equal
from cub import Cub
from ours import Ours, exported, unsigned
from timing import Case, Timing, on_the_hosts_clock

ROWS = 1 << 26
CALLS = 5


def group_sum(groups: int) -> Case:
    ids, values = torch.randint(groups, (ROWS,), dtype=torch.int32), torch.randn(ROWS)
    ours, theirs, copy = torch.zeros(groups), torch.zeros(groups), torch.empty(ROWS)

    def check() -> None:
        exact = torch.zeros(groups, dtype=torch.float64).index_add_(0, ids, values.double())
        torch.testing.assert_close(ours.double(), exact, rtol=1e-7, atol=1e-8)

    calls = [Ours("group-sum/f32", ids, values, ours)] * CALLS
    if groups <= 1000:
        return Case(calls, "copy", [[partial(copy.copy_, values)] * CALLS], check)
    return Case(calls, "PyTorch", [[partial(theirs.index_add_, 0, ids, values)] * CALLS], check)


def sorted_keys() -> Tensor:
    return torch.randint(2**31 - 1, (ROWS,), dtype=torch.int32).sort().values


def merge() -> Case:
    first, second = sorted_keys(), sorted_keys()
    ours, theirs = torch.empty(2, 2 * ROWS, dtype=torch.int32)
    return Case(
        [Ours("merge/u32", first, second, ours)] * CALLS,
        "CUB",
        [[Cub("merge/u32", first, theirs, second)] * CALLS],
        lambda: assert_equal(torch.cat([first, second]).sort().values, ours, theirs),
    )


def sort_by() -> Case:
    keys = torch.randint(2**31 - 1, (ROWS,), dtype=torch.int32)
    ours, theirs = torch.empty(2, ROWS, dtype=torch.int32)
    return Case(
        [Ours("sort-by/u32", keys, ours)] * CALLS,
        "CUB",
        [[Cub("merge-sort/u32", keys, theirs)] * CALLS],
        lambda: assert_equal(keys.sort().values, ours, theirs),
    )


def join_by_sorting(probes: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
    """The pairs of an inner join, if no key repeats."""
    in_order, order = keys.sort()
    places = torch.searchsorted(in_order, probes).clamp_(max=len(keys) - 1)
    rows = (in_order[places] == probes).nonzero()[:, 0]
    return rows, order[places[rows]]


def our_join(probes: Tensor, keys: Tensor) -> Callable[[], Tensor]:
    """The same join, which gives the left rows and the right rows, and then any."""
    pairs = torch.zeros(2, len(probes), dtype=torch.int32)

    def call() -> Tensor:
        exported().join(probes, keys, out=(unsigned(pairs[0]), unsigned(pairs[1])))
        return pairs

    return call


def join() -> Timing:
    """Both sides wait for the number of pairs. Ours also copies them to the caller's arrays."""
    # An odd factor scatters the numbers over all 64 bits, and keeps them distinct.
    known = torch.randperm(1 << 25) * 0x2545_F491_4F6C_DD1D
    keys, probes = known[: 1 << 24], known[torch.randint(len(known), (ROWS,))]
    ours, theirs = our_join(probes, keys), partial(join_by_sorting, probes, keys)
    expected = torch.stack(theirs())
    assert_equal(expected, ours()[:, : expected.shape[1]])
    return on_the_hosts_clock("join/i64/2^24x2^26", ours, theirs)


CASES: dict[str, Callable[[], Case]] = {
    **{f"group-sum/f32/{groups}": partial(group_sum, groups) for groups in (4, 1000, 1_000_000)},
    "merge/u32/2^26": merge,
    "sort-by/u32/2^26": sort_by,
}
JOBS: dict[str, Callable[[], Timing]] = {"join/i64/2^24x2^26": join}
