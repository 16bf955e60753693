"""Groups, joins, orders by several columns, merges, and the other functions of flat sequences."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

import warpwright as ww
from cub import Cub
from ours import Call, exported, unsigned
from tables import join_by_sorting, our_join

from . import inputs
from .draw import KEYS, NUMBERS, Data, Draw
from .inputs import make
from .moves import indices_for
from .trial import Case, Trial, case, close, same, widest

# PyTorch's atomics take seconds on more rows of few groups.
MOST_ROWS = 3e7


def sums_by(ids: Tensor, values: Tensor, groups: int) -> Tensor:
    return values.new_zeros(groups).index_add_(0, ids, values)


def group_sum(data: Data, groups: int) -> Trial:
    """The pattern is that of the ids."""
    ids = indices_for(data, groups).int()
    values = make(Data(data.type, data.shape, is_aligned=data.is_aligned))
    ours = partial(exported().group_sum, ids, values, out=values.new_empty(groups))
    peers: dict[str, Call] = {"PyTorch": partial(sums_by, ids, values, groups)}
    if values.dtype.is_floating_point:
        peers["PyTorch's bincount"] = partial(torch.bincount, ids, values, groups)
    expected = sums_by(ids, widest(values), groups)
    return Trial(ours, peers, lambda sums: close(expected, sums, slack=1e-6))


def group_by_key(data: Data, groups: int) -> Trial:
    keys, values = indices_for(data, groups) * 0x2545_F491_4F6C_DD1D, torch.randn(data.len)
    out = torch.zeros(groups, dtype=torch.int64), torch.zeros(groups)

    def theirs() -> tuple[Tensor, Tensor]:
        distinct, ids = keys.unique(return_inverse=True)
        return distinct, sums_by(ids, values, len(distinct))

    def check(ours: tuple[Tensor, Tensor]) -> None:
        distinct, ids = keys.unique(return_inverse=True)
        found, order = ours[0][: len(distinct)].sort()
        same(distinct, found)
        close(sums_by(ids, values.double(), len(distinct)), ours[1][order], slack=1e-6)

    return Trial(
        partial(exported().group_by_key, keys, values, out=out), {"PyTorch": theirs}, check
    )


def join(data: Data, keys: int) -> Trial:
    """The pattern is that of the probes, of which about half match."""
    known = torch.randperm(2 * keys) * 0x2545_F491_4F6C_DD1D
    probes, built = known[indices_for(data, 2 * keys)], known[::2].contiguous()
    theirs = partial(join_by_sorting, probes, built)
    expected = torch.stack(theirs())
    return Trial(
        our_join(probes, built),
        {"PyTorch": theirs},
        lambda pairs: same(expected, pairs[:, : expected.shape[1]].contiguous()),
    )


def order_by(data: Data) -> Trial:
    """By 1,000 codes, and then by falling floats."""
    codes, values = make(data, below=1000), torch.randn(data.len)
    out = unsigned(torch.empty(data.len, dtype=torch.int32))

    def theirs() -> Tensor:
        order = values.argsort(descending=True, stable=True)
        return order[codes[order].argsort(stable=True)]

    ours = partial(exported().order_by, codes, values, out=out)
    return Trial(ours, {"PyTorch": theirs}, lambda order: same(theirs(), order.view(torch.int32)))


def merge(data: Data, share: float) -> Trial:
    """The first array has this `share` of the keys."""
    keys, first_len = make(data), max(int(share * data.len), 1)
    first, second = keys[:first_len].sort().values, keys[first_len:].sort().values
    peer = Cub(f"merge/{data.type}", first, torch.empty_like(keys), second)
    ours = partial(ww.merge, first, second)
    return Trial(ours, {"CUB": peer}, lambda merged: same(keys.sort().values, merged))


def sort_by(data: Data) -> Trial:
    keys = make(data, below=2**31 - 1)
    ours = partial(exported().sort_by, unsigned(keys), out=unsigned(torch.empty_like(keys)))
    peers: dict[str, Call] = {"CUB": Cub("merge-sort/u32", keys, torch.empty_like(keys))}
    return Trial(ours, peers, lambda result: same(keys.sort().values, result.view(torch.int32)))


def difference(data: Data) -> Trial:
    x = make(data)
    theirs = partial(torch.diff, x)
    ours = partial(ww.adjacent_difference, x)
    return Trial(ours, {"PyTorch": theirs}, lambda result: same(theirs(), result[1:]))


def find_first(data: Data, at: float) -> Trial:
    x, place = make(data, below=100), int(at * (data.len - 1))
    x[place] = 101
    peers: dict[str, Call] = {"PyTorch": lambda: (x > 100).view(torch.uint8).argmax()}
    ours = partial(ww.find_first, ww.expr(x) > 100)
    return Trial(ours, peers, lambda index: same(torch.tensor(place), index))


def repeat(data: Data, mean: int, spread: str) -> Trial:
    """The shape is that of the result."""
    repeats = inputs.offsets(data.len, mean, spread).diff().long()
    values = make(Data(data.type, (len(repeats),)))
    theirs = partial(torch.repeat_interleave, values, repeats)
    ours = partial(ww.repeat, values, repeats)
    return Trial(ours, {"PyTorch": theirs}, lambda result: same(theirs(), result))


def scan_by_key(data: Data, mean: int) -> Trial:
    keys, values = inputs.owners(inputs.offsets(data.len, mean, "uniform")).int(), make(data)
    theirs = torch.empty_like(values)
    peer = Cub(f"scan-by-key/{data.type}", values, theirs, keys)
    ours = partial(ww.cumulative_sum_by_key, keys, values)
    return Trial(ours, {"CUB": peer}, lambda result: close(widest(theirs), result, slack=1e-2))


def groups(draw: Draw) -> Iterator[Case]:
    for data in draw.flat(30, ("f32", "f32", "f64", "i64"), most=MOST_ROWS):
        yield case("group-sum", group_sum, data, groups=draw.size(1, max(data.len, 1e4)))
    for data in draw.flat(20, ("i64",), most=MOST_ROWS):
        yield case("group-by-key", group_by_key, data, groups=draw.size(1, data.len))


def joins_and_orders(draw: Draw) -> Iterator[Case]:
    for data in draw.flat(24, ("i64",), most=1e8):
        yield case("join", join, data, keys=draw.size(10, min(10 * data.len, 3e7)))
    for data in draw.flat(12, ("i32",), most=1e8):
        yield case("order-by", order_by, data)


def merges(draw: Draw) -> Iterator[Case]:
    for data in draw.flat(20, [key for key in KEYS if key[0] != "i"], [4864]):
        yield case("merge", merge, data, share=draw.choice([0.5, 0.5, 0.1, 0.001]))
    for data in draw.flat(12, ("i32",), [4864], most=1e8):
        yield case("sort-by", sort_by, data)


def sequences(draw: Draw) -> Iterator[Case]:
    for data in draw.flat(8, NUMBERS):
        yield case("difference", difference, data)
    for data in draw.flat(8, ("u8", "i32", "f32", "i64")):
        yield case("find-first", find_first, data, at=draw.choice([0.0, 0.1, 0.5, 1.0]))
    for data in draw.flat(10, NUMBERS, most=1e8):
        mean, spread = draw.size(1, 1000), draw.choice(inputs.SPREADS)
        yield case("repeat", repeat, data, mean=mean, spread=spread)
    for data in draw.flat(8, ("f32", "i64"), most=1e8):
        yield case("scan-by-key", scan_by_key, data, mean=draw.size(2, 1000))


FAMILIES = [groups, joins_and_orders, merges, sequences]
