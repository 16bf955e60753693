"""Three queries of TPC-H at scale 10. Ours are those of the example `tpch`, in Rust."""

import json
import subprocess
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import torch
from torch import Tensor

from ours import DIST
from timing import ROUNDS, Timing, job_microseconds

TYPES = {"u8": np.uint8, "i32": np.int32, "i64": np.int64}
# The code of this market segment, among the five in their alphabetical order.
BUILDING = 1
# Q1 has three return flags by two statuses, and one more group for the rows that it drops.
GROUPS = 6


def day(year: int, month: int, day_of_month: int) -> int:
    return (date(year, month, day_of_month) - date(1970, 1, 1)).days


def by_spread_atomics(ids: Tensor) -> Callable[[Tensor], Tensor]:
    """Atomics on so few places would take turns, so each group gets 4,096 of them."""
    places = ids.int() * 4096 + (torch.arange(len(ids), dtype=torch.int32, device="cuda") & 4095)

    def sums(x: Tensor) -> Tensor:
        # The share that one place gets of a narrow column fits in 32 bits.
        x = x.int() if x.element_size() <= 2 else x.long()
        return x.new_zeros((GROUPS + 1) * 4096).index_add_(0, places, x).view(-1, 4096).sum(1)

    return sums


def by_bincount(ids: Tensor) -> Callable[[Tensor], Tensor]:
    """It adds in float64, and so is not exact."""
    return lambda x: torch.bincount(ids, x, GROUPS + 1)


def q1(t: SimpleNamespace, method: Callable[[Tensor], Callable[[Tensor], Tensor]]) -> list[Tensor]:
    ids = torch.where(t.l_shipdate <= day(1998, 9, 2), t.l_returnflag * 2 + t.l_linestatus, GROUPS)
    discounted = t.l_extendedprice * (100 - t.l_discount)
    columns = (
        t.l_quantity,
        t.l_extendedprice,
        discounted,
        discounted.long() * (100 + t.l_tax),
        t.l_discount,
    )
    sums, counts = list(map(method(ids), columns)), torch.bincount(ids, minlength=GROUPS + 1)
    groups = counts[:GROUPS].nonzero()[:, 0]
    _means = [sums[column][groups] / counts[groups] for column in (0, 1, 4)]
    return [groups // 2, groups % 2, *(total[groups] for total in sums[:4]), counts[groups]]


def q3(t: SimpleNamespace) -> list[Tensor]:
    """Each join is a sort of one side, and a binary search of it."""

    def matches(keys: Tensor, probes: Tensor) -> tuple[Tensor, Tensor]:
        places = torch.searchsorted(keys, probes).clamp_(max=len(keys) - 1)
        rows = (keys[places] == probes).nonzero()[:, 0]
        return rows, places[rows]

    orders = (t.o_orderdate < day(1995, 3, 15)).nonzero()[:, 0]
    customers = t.c_custkey[t.c_mktsegment == BUILDING].sort().values
    orders = orders[matches(customers, t.o_custkey[orders])[0]]
    keys, order = t.o_orderkey[orders].sort()
    items = (t.l_shipdate > day(1995, 3, 15)).nonzero()[:, 0]
    rows, places = matches(keys, t.l_orderkey[items])
    items = items[rows]
    revenue = t.l_extendedprice[items] * (100 - t.l_discount[items])
    best, places = torch.zeros_like(keys).index_add_(0, places, revenue.long()).topk(10)
    orders = orders[order[places]]
    return [keys[places], best, t.o_orderdate[orders], t.o_shippriority[orders]]


def q6(t: SimpleNamespace, picks_rows: bool) -> list[Tensor]:
    keep = (t.l_shipdate >= day(1994, 1, 1)) & (t.l_shipdate < day(1995, 1, 1))
    keep &= (t.l_discount >= 5) & (t.l_discount <= 7) & (t.l_quantity < 2400)
    if not picks_rows:
        return [torch.where(keep, t.l_extendedprice * t.l_discount, 0).sum()[None]]
    rows = keep.nonzero()[:, 0]
    return [(t.l_extendedprice[rows] * t.l_discount[rows]).sum()[None]]


# The forms of each query. The peer is judged by its fastest, on wide or on narrow decimals.
FORMS: dict[int, list[Callable[[SimpleNamespace], list[Tensor]]]] = {
    1: [partial(q1, method=by_spread_atomics), partial(q1, method=by_bincount)],
    3: [q3],
    6: [partial(q6, picks_rows=False), partial(q6, picks_rows=True)],
}


def narrowed(t: SimpleNamespace) -> SimpleNamespace:
    """The same tables, with each decimal in as few bytes as an upload of ours gives it."""
    decimals = {
        "l_discount": t.l_discount.byte(),
        "l_tax": t.l_tax.byte(),
        "l_quantity": t.l_quantity.short(),
        "l_extendedprice": t.l_extendedprice.int(),
    }
    return SimpleNamespace(**vars(t) | decimals)


def timings(wanted: str) -> Iterator[Timing]:
    if not any(wanted in f"job/tpch-q{query}" for query in FORMS):
        return
    with TemporaryDirectory() as folder:
        lines = subprocess.check_output([DIST / "tpch-time", folder]).splitlines()
        arrays = {it.stem: np.fromfile(it, TYPES[it.suffix[1:]]) for it in Path(folder).iterdir()}
    tables = SimpleNamespace(**{name: torch.from_numpy(x).cuda() for name, x in arrays.items()})
    widths = [tables, narrowed(tables)]
    torch.set_default_device(None)
    for ours in map(json.loads, lines):
        name, forms = f"job/tpch-q{ours['query']}", FORMS[ours["query"]]
        if wanted not in name:
            continue
        for columns in widths:
            if [column.tolist() for column in forms[0](columns)] != ours["result"]:
                raise AssertionError(f"the two sides of {name} differ")
        jobs = [partial(form, columns) for form in forms for columns in widths]
        times = [[job_microseconds(job) for _ in range(1 + ROUNDS)][1:] for job in jobs]
        yield Timing(name, ours["times"], "eager PyTorch", min(times, key=median))
