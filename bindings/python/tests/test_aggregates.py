"""Reductions, running sums, softmax, quantiles and histograms, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import warpwright as ww
from support import (
    BFLOAT16,
    NUMBERS,
    any_axes,
    arrays,
    as_float,
    assert_close,
    assert_same,
    is_float,
    one_axis,
    widened,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("name", ["sum", "min", "max", "any", "all", "argmin", "argmax"])
@given(x=arrays(specials=True), data=st.data(), keepdims=st.booleans())
def test_exact_reductions(xp, name, x, data, keepdims):
    axes = any_axes(x).filter(lambda axis: not (name.startswith("arg") and isinstance(axis, tuple)))
    options = {"axis": data.draw(axes), "keepdims": keepdims}
    try:
        expected = getattr(np, name)(widened(x), **options)
    except ValueError:
        with pytest.raises(ValueError, match="empty"):
            getattr(ww, name)(xp(x), **options)
    else:
        dtype = x.dtype if is_float(expected.dtype) else None
        assert_same(xp.back(getattr(ww, name)(xp(x), **options)), expected, dtype)


@given(x=arrays(), data=st.data())
def test_prod(xp, x, data):
    if is_float(x.dtype):
        x = np.where(x > 0, 1, -1).astype(x.dtype)
    axis = data.draw(any_axes(x))
    dtype = x.dtype if is_float(x.dtype) else None
    assert_same(xp.back(ww.prod(xp(x), axis=axis)), np.prod(widened(x), axis), dtype)


@pytest.mark.parametrize("name", ["mean", "var", "std"])
@given(x=arrays(), data=st.data(), keepdims=st.booleans())
def test_moments(xp, name, x, data, keepdims):
    options = {"axis": data.draw(any_axes(x)), "keepdims": keepdims}
    if name != "mean":
        options["correction"] = data.draw(st.sampled_from([0, 1, 0.5]))
    expected = getattr(np, name)(x.astype(np.float64), **options)
    assert_close(xp.back(getattr(ww, name)(xp(x), **options)), expected, as_float(x.dtype), atol=1)


@given(x=arrays(min_dims=1), data=st.data(), dtype=st.sampled_from(NUMBERS))
def test_a_sum_of_another_type(xp, x, data, dtype):
    x, axis = np.abs(x), data.draw(one_axis(x))
    terms = widened(x.astype(dtype))
    assert_same(xp.back(ww.sum(xp(x), axis=axis, dtype=dtype)), terms.sum(axis), dtype)
    found = ww.cumulative_sum(xp(x), axis=axis, dtype=dtype.name)
    assert_same(xp.back(found), terms.cumsum(axis), dtype)


@given(x=arrays(min_dims=1, specials=True), data=st.data(), include_initial=st.booleans())
def test_cumulative_sum(xp, x, data, include_initial):
    axis = data.draw(one_axis(x) | st.none() if x.ndim == 1 else one_axis(x))
    found = ww.cumulative_sum(xp(x), axis=axis, include_initial=include_initial)
    expected = np.cumulative_sum(widened(x), axis=axis, include_initial=include_initial)
    assert_same(xp.back(found), expected, x.dtype if is_float(x.dtype) else None)


@given(x=arrays(), data=st.data(), dtype=st.sampled_from([None, np.dtype("f4")]))
def test_softmax_and_its_logarithms(xp, x, data, dtype):
    axis, result = data.draw(any_axes(x)), dtype or as_float(x.dtype)
    exact = x.astype(np.float64)
    total = np.log(np.exp(exact).sum(axis, keepdims=True))
    found = ww.logsumexp(xp(x), axis=axis, keepdims=True, dtype=dtype)
    assert_close(xp.back(found), total, result, atol=1)
    assert_close(xp.back(ww.softmax(xp(x), axis, dtype=dtype)), np.exp(exact - total), result)
    assert_close(xp.back(ww.log_softmax(xp(x), axis, dtype=dtype)), exact - total, result, atol=1)


def test_a_temperature_for_each_line(xp):
    x, temperatures = np.float32([[0, 1], [2, 4]]), np.float64([0.5, 2])
    expected = np.exp(x / temperatures) / np.exp(x / temperatures).sum(0)
    assert_close(xp.back(ww.softmax(xp(x), 0, temperature=xp(temperatures))), expected, x.dtype)


@given(
    x=arrays(NUMBERS, min_side=1),
    data=st.data(),
    q=st.sampled_from([0.5, 1, [0, 0.25, 0.9], [0.3], []]),
    method=st.sampled_from(["linear", "lower", "higher", "nearest", "midpoint"]),
    keepdims=st.booleans(),
)
def test_quantile(xp, x, data, q, method, keepdims):
    axis = data.draw(any_axes(x))
    found = ww.quantile(xp(x), q, axis, method=method, keepdims=keepdims)
    rest = np.zeros(x.shape).sum(axis, keepdims=keepdims).shape
    each = [np.quantile(x.astype(np.float64), it, axis, method=method) for it in np.ravel(q)]
    expected = np.reshape(each, np.shape(q) + rest)
    if method in ("linear", "midpoint"):
        assert_close(xp.back(found), expected, as_float(x.dtype), atol=1)
    else:
        assert_same(xp.back(found), expected, x.dtype)


@given(
    x=arrays(NUMBERS),
    bins=st.integers(1, 9) | st.just([-1, 0.25, 0.5, 3]),
    limits=st.sampled_from([None, (0, 3), (-0.7, 1.9), (1, 1)]),
)
def test_histogram(xp, x, bins, limits):
    samples = x.astype(np.float32) if x.dtype in (np.float16, BFLOAT16) else x
    found = ww.histogram(xp(x), bins, limits)
    for result, expected in zip(found, np.histogram(samples, bins, limits), strict=True):
        assert_same(xp.back(result), expected)


@given(x=arrays(NUMBERS, min_dims=1, max_dims=1), data=st.data())
def test_ragged_segments(xp, x, data):
    ends = sorted(data.draw(st.lists(st.integers(0, len(x)), min_size=1, max_size=5)))
    offsets = data.draw(arrays([np.dtype("i8"), np.dtype("u2")], (len(ends),))).copy()
    offsets[:] = ends
    segments = [widened(x[start:end]) for start, end in zip(ends, ends[1:], strict=False)]
    given, options = xp(x), {"offsets": xp(offsets)}
    dtype = x.dtype if is_float(x.dtype) else x.sum().dtype

    def joined(function, dtype):
        whole = np.zeros(len(x), dtype)
        for start, segment in zip(ends, segments, strict=False):
            whole[start : start + len(segment)] = function(segment)
        return whole

    assert_same(xp.back(ww.sum(given, **options)), np.array([it.sum() for it in segments], dtype))
    assert_same(xp.back(ww.cumulative_sum(given, **options)), joined(np.cumsum, dtype))
    assert_same(xp.back(ww.sort(given, **options)), joined(np.sort, x.dtype))
    order = joined(lambda it: np.argsort(it, stable=True), np.int64)
    assert_same(xp.back(ww.argsort(given, offsets=ends)), order)
    medians = [np.median(it) if len(it) else np.nan for it in segments]
    assert_close(xp.back(ww.quantile(given, 0.5, **options)), medians, as_float(x.dtype))
    counts = np.reshape([np.histogram(it, 2, (0, 2))[0] for it in segments], (-1, 2))
    assert_same(xp.back(ww.histogram(given, 2, (0, 2), **options).hist), counts, np.int64)
    best = [[it.argmax() if len(it) else -1] for it in segments]
    assert_same(xp.back(ww.top_k(given, 1, **options).indices), np.reshape(best, (-1, 1)), np.int64)


def test_the_bits_do_not_depend_on_library_device_or_layout(xp):
    x = np.random.default_rng(0).normal(size=(301, 77)).astype(np.float32)
    for function in (ww.sum, ww.var, ww.cumulative_sum, ww.softmax):
        by_rows = function(np.ascontiguousarray(x.T), axis=1)
        assert xp.back(function(xp(x), axis=0)).T.tobytes() == by_rows.tobytes()
