"""Our side of each case: a call of the Python package that only enqueues."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import torch
from torch import Tensor

import warpwright as ww

DIST = Path(__file__).parents[1]
TEMPERATURE, TOP_P, TOP_K = 0.8, 0.9, 50
Call = Callable[[], object]


@cache
def exported() -> ww.Kernels:
    """The calls that are written in Rust."""
    return ww.load(DIST / "libwarpwright_benches.so")


def unsigned(x: Tensor) -> Tensor:
    """The cases keep unsigned keys in signed tensors, which PyTorch has more operations for."""
    return x.view(torch.uint32 if x.itemsize == 4 else torch.uint64)


def whole(function: Callable[..., Tensor], **options: object) -> Callable[..., Call]:
    return lambda x, out: partial(function, x, out=out[0], **options)


def of_each(function: Callable[..., Tensor], **options: object) -> Callable[..., Call]:
    return lambda x, out: partial(function, x, out=out, **options)


def ragged(function: Callable[..., Tensor]) -> Callable[..., Call]:
    return lambda x, offsets, out: partial(function, x, offsets=offsets, out=out)


def sort(keys: Tensor) -> Call:
    return partial(ww.sort, keys, out=keys)


def sort_pairs(keys: Tensor, values: Tensor) -> Call:
    pair = unsigned(keys), values
    return partial(ww.sort_pairs, *pair, out=pair)


def top_k(x: Tensor, values: Tensor, indices: Tensor) -> Call:
    k = values.shape[-1]
    return partial(ww.top_k, x, k, out=(values.view(-1, k), indices.view(-1, k)))


def histogram(high: int) -> Callable[..., Call]:
    def make(x: Tensor, counts: Tensor) -> Call:
        edges = torch.empty(len(counts) + 1, dtype=x.dtype if high == 1 else torch.float64)
        return partial(ww.histogram, x, len(counts), (0, high), out=(counts, edges))

    return make


def sample(**cut: float) -> Callable[..., Call]:
    call: Callable[..., Tensor] = partial(ww.sample, temperature=TEMPERATURE)
    return lambda logits, seeds, out: partial(call, logits, seed=seeds, out=out, **cut)


def q6(price: Tensor, discount: Tensor, quantity: Tensor, day: Tensor, out: Tensor) -> Call:
    days, share, total = ww.expr(day), ww.expr(discount), out[0]
    keep = (days >= 730) & (days < 1095) & (share >= 0.05) & (share <= 0.07)
    return partial(ww.sum, ww.where(keep & (ww.expr(quantity) < 24), share * price, 0), out=total)


def add_rows(rows: Tensor, indices: Tensor, table: Tensor) -> Call:
    return partial(ww.add_at, table, indices, rows, out=table)


# For each operation, what makes the call from its tensors. The results come after the inputs.
OPERATIONS: dict[str, Callable[..., Call]] = {
    "add/f32": lambda a, b, out: partial(ww.evaluate, ww.expr(a) + b, out=out),
    "sum/f32": whole(ww.sum),
    "sum/bf16": whole(ww.sum, dtype=torch.float32),
    "user-sum/f32": lambda x, out: partial(exported().user_sum, x, out=out),
    "argmax/f32": whole(ww.argmax),
    **dict.fromkeys(["max/u8", "max/bf16"], whole(ww.max)),
    "var/f32": whole(ww.var, correction=1),
    **dict.fromkeys(["scan/f32", "scan/f64", "scan/bf16", "scan/i64"], of_each(ww.cumulative_sum)),
    "scan/u32": lambda x, out: partial(ww.cumulative_sum, x, dtype=x.dtype, out=out),
    "select/f32": lambda x, out, count: partial(
        ww.select, x, ww.expr(x) < 0.5, out=(out, count[0])
    ),
    "run-length/u32": lambda x, keys, lengths, count: partial(
        ww.run_length_encode, x, dtype=lengths.dtype, out=(keys, lengths, count[0])
    ),
    "reduce-by-key/f32": lambda x, keys, sums, count, values: partial(
        ww.sum_by_key, x, values, out=(keys, sums, count[0])
    ),
    "histogram/u8": histogram(256),
    "histogram/f32": histogram(1),
    "sort/f32": sort,
    **dict.fromkeys(["sort/u32", "sort/u64"], lambda keys: sort(unsigned(keys))),
    "sort-pairs/u32": sort_pairs,
    "row-sort/f32": lambda x, values, indices: partial(
        ww.sort_with_indices, x, out=(values, indices)
    ),
    "topk/f32": top_k,
    "row-sum/f32": of_each(ww.sum, axis=1),
    "row-sum/bf16": of_each(ww.sum, axis=1, dtype=torch.float32),
    "row-argmax/f32": of_each(ww.argmax, axis=1),
    "row-cumsum/f32": of_each(ww.cumulative_sum, axis=1),
    **dict.fromkeys(["softmax/bf16", "softmax/f32"], of_each(ww.softmax)),
    "logsumexp/f32": of_each(ww.logsumexp, axis=1),
    "median/f32": of_each(ww.quantile, q=0.5, axis=1),
    "ragged-sum/f32": ragged(ww.sum),
    "ragged-cumsum/f32": ragged(ww.cumulative_sum),
    "ragged-softmax/f32": ragged(ww.softmax),
    "axis0-sum/f32": of_each(ww.sum, axis=0),
    "axis0-var/f32": of_each(ww.var, axis=0, correction=1),
    "axis0-cumsum/f32": of_each(ww.cumulative_sum, axis=0),
    "axis0-softmax/f32": of_each(ww.softmax, axis=0),
    "transpose/f32": lambda x, out: partial(ww.evaluate, x.T, out=out),
    "permute/f32": lambda x, out: partial(ww.evaluate, x.permute(2, 0, 1), out=out),
    "random/f32": lambda out: partial(ww.random.uniform, len(out), seed=1, out=out),
    "matmul/f32": lambda a, b, out: partial(ww.matmul, a, b, out=out),
    "matmul-transposed/f32": lambda a, b, out: partial(ww.matmul, a, b.T, out=out),
    "take-rows/bf16": lambda table, indices, out: partial(ww.take, table, indices, axis=0, out=out),
    **dict.fromkeys(["add-rows/bf16", "add-rows/f32"], add_rows),
    "sample/top-p": sample(top_p=TOP_P),
    "sample/top-k": sample(top_k=TOP_K),
    "group-sum/f32": lambda ids, values, out: partial(exported().group_sum, ids, values, out=out),
    "merge/u32": lambda a, b, out: partial(ww.merge, unsigned(a), unsigned(b), out=unsigned(out)),
    "sort-by/u32": lambda keys, out: partial(exported().sort_by, unsigned(keys), out=unsigned(out)),
    "expr/charge": lambda price, discount, tax, out: partial(
        ww.evaluate, ww.expr(price) * (1 - ww.expr(discount)) * (1 + ww.expr(tax)), out=out
    ),
    "expr-sum/q6": q6,
    "expr/by-row": lambda x, of_rows, out: partial(ww.evaluate, ww.expr(x) / of_rows, out=out),
    "expr-select/f32": lambda x, out, count: partial(
        ww.select, ww.expr(x) ** 2, ww.expr(x) < 0.5, out=(out, count[0])
    ),
}


class Ours:
    """One of our calls, and the tensors that it was made from."""

    def __init__(self, operation: str, *tensors: Tensor) -> None:
        self.tensors, self.call = tensors, OPERATIONS[operation](*tensors)

    def __call__(self) -> None:
        self.call()
