"""Sorts, searches, compactions, moves by index and products, against NumPy."""

import bisect
import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import warpwright as ww
from support import (
    BFLOAT16,
    INTEGERS,
    NUMBERS,
    arrays,
    assert_same,
    is_float,
    one_axis,
    shapes,
    widened,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def order_of(x, axis, descending):
    if not descending:
        return np.argsort(widened(x), axis, stable=True)
    backward = np.argsort(np.flip(widened(x), axis), axis, stable=True)
    return x.shape[axis] - 1 - np.flip(backward, axis)


@given(x=arrays(min_dims=1, specials=True), data=st.data(), descending=st.booleans())
def test_sorts_and_top_k(xp, x, data, descending):
    axis, given = data.draw(one_axis(x)), xp(x)
    order = order_of(x, axis, descending)
    values, options = np.take_along_axis(x, order, axis), {"axis": axis, "descending": descending}
    assert_same(xp.back(ww.sort(given, **options)), values)
    assert_same(xp.back(ww.argsort(given, **options)), order)

    first = np.arange(data.draw(st.integers(0, x.shape[axis])))
    both, top = (
        ww.sort_with_indices(given, **options),
        ww.top_k(given, len(first), axis, descending),
    )
    for whole, some, expected in zip(both, top, (values, order), strict=True):
        assert_same(xp.back(whole), expected)
        assert_same(xp.back(some), expected.take(first, axis))


@given(
    keys=arrays(min_dims=1, max_dims=1, specials=True),
    queries=arrays(),
    side=st.sampled_from(["left", "right"]),
)
def test_searchsorted(xp, keys, queries, side):
    sorter = np.argsort(widened(keys), stable=True)
    expected = np.searchsorted(widened(keys), widened(queries), side, sorter)
    assert_same(xp.back(ww.searchsorted(xp(keys[sorter]), xp(queries), side=side)), expected)
    found = ww.searchsorted(xp(keys), xp(queries), side=side, sorter=xp(sorter))
    assert_same(xp.back(found), expected)


def test_a_number_is_searched_for_as_it_is(xp):
    keys = xp(np.uint8([1, 2, 255]))
    assert [int(ww.searchsorted(keys, query)) for query in (-1, 1.5, 2, 300)] == [0, 1, 1, 3]
    floats = xp(np.float32([1, 2**24, 2**24 + 2]))
    assert [int(ww.searchsorted(floats, query)) for query in (1, 1 + 1e-9, 2**24 + 1)] == [0, 1, 2]


@pytest.mark.parametrize("side", ["left", "right"])
def test_integers_are_not_searched_for_as_floats(xp, side):
    signed = np.int64([-(2**63), -1, 0, 2**53, 2**53 + 1, 2**63 - 1])
    unsigned = np.uint64([0, 2**53 + 1, 2**63 - 1, 2**63, 2**64 - 1])
    for keys, queries in ((signed, unsigned), (unsigned, signed), (np.int8([-1, 5]), unsigned)):
        search = getattr(bisect, f"bisect_{side}")
        expected = [search(keys.tolist(), query) for query in queries.tolist()]
        assert xp.back(ww.searchsorted(xp(keys), xp(queries), side=side)).tolist() == expected


@given(x=arrays(min_dims=1, specials=True), data=st.data())
def test_nonzero_and_select(xp, x, data):
    for found, expected in zip(ww.nonzero(xp(x)), np.nonzero(widened(x)), strict=True):
        assert_same(xp.back(found), expected)
    mask = data.draw(arrays(shape=x.shape[data.draw(st.integers(0, x.ndim)) :]))
    assert_same(xp.back(ww.select(xp(x), xp(mask))), x[np.broadcast_to(mask != 0, x.shape)])


@given(
    x=arrays(min_dims=1, specials=True),
    compare=st.sampled_from([getattr(operator, it) for it in "lt le gt ge eq ne".split()]),
    number=st.sampled_from([0, 1, 0.5, -3, 300, True, np.nan]),
)
def test_a_selection_by_a_comparison(mutable, x, compare, number):
    given, mask = mutable(x), compare(widened(x), number)
    test = compare(ww.expr(given), number)
    assert_same(mutable.back(ww.select(given, test)), x[mask])
    assert_same(mutable.back(ww.nonzero(test)[-1]), np.nonzero(mask)[-1])
    out = mutable(np.zeros(x.size, x.dtype)), mutable(np.zeros((), np.int64))
    values, count = map(mutable.back, ww.select(given, test, out=out))
    assert_same(values[:count], x[mask])


@given(keys=arrays(min_dims=1, max_dims=1, min_side=1), data=st.data())
def test_runs(xp, keys, data):
    values = data.draw(arrays(shape=keys.shape))
    starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
    firsts, lengths = ww.run_length_encode(xp(keys))
    assert_same(xp.back(firsts), keys[starts])
    assert_same(xp.back(lengths), np.diff(starts, append=len(keys)))
    firsts, sums = ww.sum_by_key(xp(keys), xp(values))
    assert_same(xp.back(firsts), keys[starts])
    dtype = values.dtype if is_float(values.dtype) else values.sum().dtype
    assert_same(xp.back(sums), np.add.reduceat(widened(values), starts), dtype)


@given(keys=arrays(min_dims=1, specials=True), data=st.data(), is_in_place=st.booleans())
def test_sort_pairs(mutable, keys, data, is_in_place):
    axis, pair = data.draw(one_axis(keys)), (keys, data.draw(arrays(shape=keys.shape)))
    given = tuple(mutable(it.copy("K") if is_in_place else it) for it in pair)
    found = ww.sort_pairs(*given, axis=axis, out=given if is_in_place else None)
    for result, column in zip(found, pair, strict=True):
        expected = np.take_along_axis(column, order_of(keys, axis, False), axis)
        assert_same(mutable.back(result), expected)


@given(x=arrays(specials=True))
def test_unique(xp, x):
    values, counts = np.unique(widened(x), return_counts=True, equal_nan=False)
    assert_same(xp.back(ww.unique_values(xp(x))), values, x.dtype)
    found = ww.unique_counts(xp(x))
    assert_same(xp.back(found.values), values, x.dtype)
    assert_same(xp.back(found.counts), counts)

    found, inverse = map(xp.back, ww.unique_inverse(xp(x)))
    assert_same(found, values, x.dtype)
    assert_same(found[inverse.ravel()].reshape(inverse.shape), x)
    assert_same(np.bincount(inverse.ravel()), counts)


@st.composite
def indices(draw, length, shape):
    dtype = draw(st.sampled_from([it for it in INTEGERS if np.iinfo(it).max >= length]))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    return rng.integers(-length if dtype.kind == "i" else 0, length, shape[::-1]).astype(dtype).T


@given(x=arrays(min_dims=1, max_dims=3, min_side=1, specials=True), data=st.data())
def test_takes(xp, x, data):
    axis = data.draw(one_axis(x))
    listed = data.draw(indices(x.shape[axis], data.draw(shapes(max_dims=2))[:2]))
    if x.size * listed.size < 10**6:
        assert_same(
            xp.back(ww.take(xp(x), xp(listed), axis=axis)), x.take(listed.astype(int), axis)
        )

    shape = [data.draw(st.sampled_from([side, 1] if side > 1 else [1, 3])) for side in x.shape]
    shape[axis] = data.draw(st.integers(0, 4))
    each = data.draw(indices(x.shape[axis], tuple(shape)))
    expected = np.take_along_axis(x, each.astype(int), axis)
    assert_same(xp.back(ww.take_along_axis(xp(x), xp(each), axis=axis)), expected)


@given(x=arrays(NUMBERS, min_dims=1, max_dims=3, min_side=1), data=st.data())
def test_add_at(xp, x, data):
    axis = data.draw(one_axis(x)) % x.ndim
    listed = data.draw(indices(x.shape[axis], (data.draw(st.integers(0, 40)),)))
    values = data.draw(arrays([x.dtype], x.take(listed.astype(int), axis).shape))
    weights = data.draw(st.none() | arrays([x.dtype], listed.shape))
    addends = np.moveaxis(widened(values), axis, -1) * (1 if weights is None else widened(weights))
    expected = np.moveaxis(widened(x), axis, -1).copy()
    np.add.at(expected, (..., listed.astype(int)), addends)
    factors = None if weights is None else xp(weights)
    found = ww.add_at(xp(x), xp(listed), xp(values), axis=axis, weights=factors)
    assert_same(xp.back(found), np.moveaxis(expected, -1, axis), x.dtype)


@given(data=st.data(), sides=st.tuples(*[st.sampled_from([3, 1, 0, 20])] * 3))
def test_matmul(xp, data, sides):
    rows, inner, columns = sides
    left = st.sampled_from([(inner,), (rows, inner), (2, rows, inner), (3, 1, rows, inner)])
    right = st.sampled_from([(inner,), (inner, columns), (2, inner, columns)])
    a = data.draw(arrays(NUMBERS, data.draw(left)))
    others = [a.dtype] if a.dtype == BFLOAT16 else [it for it in NUMBERS if it != BFLOAT16]
    b = data.draw(arrays(others, data.draw(right)))
    dtype = np.result_type(a, b)
    exact = np.float64 if is_float(dtype) else dtype
    assert_same(xp.back(ww.matmul(xp(a), xp(b))), a.astype(exact) @ b.astype(exact), dtype)
