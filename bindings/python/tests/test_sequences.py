"""Merges, expansions and the other functions of flat arrays, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import warpwright as ww
from support import INTEGERS, NUMBERS, arrays, assert_same, widened

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
FLAT = {"min_dims": 1, "max_dims": 1}


@given(x=arrays(specials=True, **FLAT), data=st.data(), descending=st.booleans())
def test_merges(xp, x, data, descending):
    cut = data.draw(st.integers(0, len(x)))
    halves = [ww.sort(half, descending=descending) for half in (x[:cut], x[cut:])]
    both, rows = np.concatenate(halves), np.arange(len(x))
    order = ww.argsort(both, descending=descending)
    assert_same(xp.back(ww.merge(*map(xp, halves), descending=descending)), both[order])
    pairs = (xp(halves[0]), xp(rows[:cut].copy())), (xp(halves[1]), xp(rows[cut:].copy()))
    assert_same(xp.back(ww.merge_pairs(*pairs, descending=descending)[1]), order)


@given(x=arrays(NUMBERS, specials=True, **FLAT))
def test_differences_first_matches_and_three_parts(xp, x):
    given, numbers = xp(x), widened(x)
    assert_same(xp.back(ww.adjacent_difference(given)), np.diff(x, prepend=np.zeros(1, x.dtype)))
    first = np.argmax([*(numbers > 1), True])
    assert_same(xp.back(ww.find_first(ww.expr(given) > 1)), first)
    part = np.where(numbers < 1, 0, np.where(numbers < 2, 1, 2))
    parted, offsets = ww.partition_in_three(given, ww.expr(given) < 1, ww.expr(given) < 2)
    assert_same(xp.back(parted), x[np.argsort(part, stable=True)])
    assert_same(xp.back(offsets), np.searchsorted(np.sort(part), [0, 1, 2, 3]))


@given(keys=arrays(**FLAT), data=st.data())
def test_values_by_key(xp, keys, data):
    values = data.draw(arrays(INTEGERS[:4], keys.shape))
    starts = np.flatnonzero([True, *(keys[1:] != keys[:-1])][: len(keys)])
    sums = np.concatenate([np.cumsum(run) for run in np.split(values, starts[1:])])
    assert_same(xp.back(ww.cumulative_sum_by_key(xp(keys), xp(values))), sums)
    before = ww.cumulative_sum_by_key(xp(keys), xp(values), exclusive=True)
    assert_same(xp.back(before), sums - values)
    first_keys, first_values = ww.unique_by_key(xp(keys), xp(values))
    assert_same(xp.back(first_keys), keys[starts])
    assert_same(xp.back(first_values), values[starts])


@given(x=arrays(specials=True, **FLAT), data=st.data())
def test_repeats_and_ranges(xp, x, data):
    counts = np.abs(data.draw(arrays(INTEGERS, x.shape))).astype(np.int32)
    assert_same(xp.back(ww.repeat(xp(x), xp(counts))), np.repeat(x, counts))
    assert_same(xp.back(ww.repeat(xp(x), 3)), np.repeat(x, 3))
    starts = np.arange(len(x))[::-1].copy()
    lengths = np.minimum(counts, len(x) - starts)
    ranges = [x[start : start + length] for start, length in zip(starts, lengths, strict=True)]
    gathered = ww.gather_ranges(xp(x), xp(starts), xp(lengths))
    assert_same(xp.back(gathered), np.concatenate([x[:0], *ranges]))


def test_copies_leave_the_rest(mutable):
    source, out = mutable(np.arange(5.0)), mutable(np.full(6, -1.0))
    assert ww.copy_ranges(source, [0, 3], [2, 2], [4, 1], out=out) is out
    assert_same(mutable.back(out), np.array([-1.0, 3, 4, -1, 0, 1]))


def test_bad_calls():
    x = np.arange(3)
    with pytest.raises(ValueError, match="negative"):
        ww.repeat(x, [2, -1, 2])
    with pytest.raises(TypeError, match="repeats"):
        ww.repeat(x, 1.5)
    with pytest.raises(IndexError):
        ww.gather_ranges(x, [2], [2])
    with pytest.raises(ValueError, match="overlap"):
        ww.copy_ranges(x, [0, 0], [2, 2], [0, 1], out=np.zeros(9, x.dtype))
    with pytest.raises(ValueError, match="x1"):
        ww.merge(x[None], x)
