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
        # The share that one place gets of a column of 8 or 16 bits fits in 32.
        x = x.int() if x.element_size() <= 2 else x.long()
        return x.new_zeros((GROUPS + 1) * 4096).index_add_(0, places, x).view(-1, 4096).sum(1)

    return sums


def by_bincount(ids: Tensor) -> Callable[[Tensor], Tensor]:
    """It adds in float64, and so is not exact."""
    return lambda x: torch.bincount(ids, x, GROUPS + 1)


def q1(t: SimpleNamespace, method: Callable[[Tensor], Callable[[Tensor], Tensor]]) -> list[Tensor]:
    ids = torch.where(t.l_shipdate <= day(1998, 9, 2), t.l_returnflag * 2 + t.l_linestatus, GROUPS)
    discounted = (t.l_extendedprice * (100 - t.l_discount)).long()
    columns = (
        t.l_quantity,
        t.l_extendedprice,
        discounted,
        discounted * (100 + t.l_tax),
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
    return best_orders(t, orders[order], items[rows], places)


def q3_by_dense_keys(t: SimpleNamespace) -> list[Tensor]:
    """It knows that the keys are small numbers in order, and so looks them up with no join."""
    is_wanted = (t.c_mktsegment == BUILDING)[t.o_custkey - 1] & (t.o_orderdate < day(1995, 3, 15))
    orders = is_wanted.nonzero()[:, 0]
    keys = t.o_orderkey[orders]
    is_wanted = is_wanted.new_zeros(4 * len(t.o_orderkey) + 1).index_fill_(0, keys, True)
    items = (is_wanted[t.l_orderkey] & (t.l_shipdate > day(1995, 3, 15))).nonzero()[:, 0]
    return best_orders(t, orders, items, torch.searchsorted(keys, t.l_orderkey[items]))


def best_orders(t: SimpleNamespace, orders: Tensor, items: Tensor, places: Tensor) -> list[Tensor]:
    """The end of Q3. Each of the `items` has its order at its place among the `orders`."""
    revenue = t.l_extendedprice[items] * (100 - t.l_discount[items])
    best, places = torch.zeros_like(orders).index_add_(0, places, revenue.long()).topk(10)
    orders = orders[places]
    return [t.o_orderkey[orders], best, t.o_orderdate[orders], t.o_shippriority[orders]]


def is_in_1994(shipped: Tensor) -> Tensor:
    return (shipped >= day(1994, 1, 1)) & (shipped < day(1995, 1, 1))


def has_discount_and_quantity(discount: Tensor, quantity: Tensor) -> Tensor:
    if discount.dtype == torch.uint8:
        # A byte wraps round, so one comparison tests the range.
        return (discount - 5 <= 2) & (quantity < 2400)
    return (discount >= 5) & (discount <= 7) & (quantity < 2400)


def q6_by_masks(t: SimpleNamespace, picks_rows: bool) -> list[Tensor]:
    keep = is_in_1994(t.l_shipdate) & has_discount_and_quantity(t.l_discount, t.l_quantity)
    if not picks_rows:
        return [torch.where(keep, t.l_extendedprice * t.l_discount, 0).sum()[None]]
    rows = keep.nonzero()[:, 0]
    return [(t.l_extendedprice[rows] * t.l_discount[rows]).sum()[None]]


def q6_by_date_first(t: SimpleNamespace) -> list[Tensor]:
    rows = is_in_1994(t.l_shipdate).nonzero()[:, 0]
    discount = t.l_discount[rows]
    keep = has_discount_and_quantity(discount, t.l_quantity[rows])
    return [(t.l_extendedprice[rows] * (discount * keep)).sum()[None]]


# The forms of each case. The peer is judged by its fastest, on wide or on narrow decimals.
FORMS: dict[str, list[Callable[[SimpleNamespace], list[Tensor]]]] = {
    "job/tpch-q1": [partial(q1, method=by_spread_atomics), partial(q1, method=by_bincount)],
    "job/tpch-q3": [q3],
    "job/tpch-q3/dense-keys": [q3_by_dense_keys],
    "job/tpch-q6": [
        partial(q6_by_masks, picks_rows=False),
        partial(q6_by_masks, picks_rows=True),
        q6_by_date_first,
    ],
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
    names = [name for name in FORMS if wanted in name]
    if not names:
        return
    with TemporaryDirectory() as folder:
        lines = subprocess.check_output([DIST / "tpch-time", folder]).splitlines()
        arrays = {it.stem: np.fromfile(it, TYPES[it.suffix[1:]]) for it in Path(folder).iterdir()}
    tables = SimpleNamespace(**{name: torch.from_numpy(x).cuda() for name, x in arrays.items()})
    widths = [tables, narrowed(tables)]
    torch.set_default_device(None)
    by_query = {f"tpch-q{ours['query']}": ours for ours in map(json.loads, lines)}
    for name in names:
        ours = by_query[name.split("/")[1]]
        jobs = [partial(form, columns) for form in FORMS[name] for columns in widths]
        for job in jobs:
            for column, expected in zip(job(), ours["result"], strict=True):
                tolerance = 1e-9 if column.is_floating_point() else 0
                torch.testing.assert_close(
                    column, column.new_tensor(expected), rtol=tolerance, atol=0, msg=name
                )
        times = [[job_microseconds(job) for _ in range(1 + ROUNDS)][1:] for job in jobs]
        yield Timing(name, ours["times"], "eager PyTorch", min(times, key=median))
