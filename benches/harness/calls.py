"""Single calls with new results, as a Python user would time them."""

from collections.abc import Callable
from functools import partial

import torch

import warpwright as ww
from cases import assert_close, assert_equal
from timing import Timing, on_the_hosts_clock
from tokens import VOCABULARY


def cumsum() -> Timing:
    """The cost of a call. The GPU keeps up with the host, so many calls share each wait."""
    x = torch.rand(1000)
    ours, theirs = partial(ww.cumulative_sum, x), partial(torch.cumsum, x, 0)
    assert_close(x.double().cumsum(0), ours(), theirs())
    return on_the_hosts_clock("python/cumsum/1000", ours, theirs, calls_for_each_wait=200)


def top_k() -> Timing:
    x = torch.randn(8, VOCABULARY)
    ours, theirs = partial(ww.top_k, x, 50), partial(torch.topk, x, 50)
    assert_equal(theirs().values, ours().values, x.gather(1, ours().indices))
    return on_the_hosts_clock(f"python/topk/8x{VOCABULARY}", ours, theirs)


def sort() -> Timing:
    """PyTorch's sort always gives the indices too, so ours does."""
    x = torch.randn(1 << 24)
    ours, theirs = partial(ww.sort_with_indices, x), partial(torch.sort, x)
    assert_equal(theirs().values, ours().values, x[ours().indices])
    return on_the_hosts_clock("python/sort/2^24", ours, theirs)


JOBS: dict[str, Callable[[], Timing]] = {
    "python/cumsum/1000": cumsum,
    f"python/topk/8x{VOCABULARY}": top_k,
    "python/sort/2^24": sort,
}
