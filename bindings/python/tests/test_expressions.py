"""Expressions, against NumPy's operators."""

import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import warpwright as ww
from support import ALL, BFLOAT16, FLOATS, arrays, as_float, assert_close, assert_same, is_float

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
# NumPy has no rules of its own for bfloat16 beside other types.
PROMOTED = [dtype for dtype in ALL if dtype != BFLOAT16]
NAMES = "add sub mul truediv floordiv mod and_ or_ xor lshift rshift lt le gt ge eq ne".split()


def is_refused(name, dtype):
    """What NumPy computes and we do not."""
    return (
        name in ("floordiv", "mod")
        and (is_float(dtype) or dtype == np.bool)
        or (name.endswith("shift") and dtype == np.bool)
    )


@settings(max_examples=8 * settings().max_examples)
@given(a=arrays(PROMOTED, specials=True, max_dims=3), data=st.data(), name=st.sampled_from(NAMES))
def test_operators(xp, a, data, name):
    numbers = st.sampled_from([0, 3, -2, 300, 0.5, True])
    b = data.draw(numbers | arrays(PROMOTED, a.shape[data.draw(st.integers(0, a.ndim)) :], True))
    sides = [(a, ww.expr(xp(a))), (b, xp(b) if isinstance(b, np.ndarray) else b)]
    theirs, ours = zip(*data.draw(st.permutations(sides)), strict=True)
    function = getattr(operator, name)
    try:
        if is_refused(name, np.result_type(a, b)):
            raise TypeError
        expected = function(*theirs)
    except (TypeError, OverflowError):
        with pytest.raises((TypeError, OverflowError)):
            ww.evaluate(function(*ours))
    else:
        assert_same(xp.back(ww.evaluate(function(*ours))), expected)


@given(x=arrays(specials=True), to=st.sampled_from(ALL))
def test_functions_of_one_value(xp, x, to):
    given, exact = ww.expr(xp(x)), x.astype(np.float64)
    for name in ("round", "floor", "ceil", "trunc", "abs"):
        expected = (
            getattr(np, name)(exact) if is_float(x.dtype) else np.abs(x) if name == "abs" else x
        )
        assert_same(xp.back(ww.evaluate(getattr(given, name)())), expected, x.dtype)
    for name in ("sqrt", "exp", "log", "tanh"):
        found = xp.back(ww.evaluate(getattr(given, name)()))
        assert_close(found, getattr(np, name)(exact), as_float(x.dtype))
    if not is_float(x.dtype):
        assert_same(xp.back(ww.evaluate(~given)), ~x)
    if not is_float(x.dtype) and to != BFLOAT16 or is_float(x.dtype) and to.kind not in "iu":
        expected = exact.astype(to) if is_float(x.dtype) else x.astype(to)
        assert_same(xp.back(ww.evaluate(given.astype(to))), expected)


@given(x=arrays(FLOATS, min_dims=1, min_side=1), data=st.data())
def test_any_function_takes_an_expression(xp, x, data):
    keep = xp(data.draw(arrays(shape=x.shape[-1:])))
    expression = ww.where(keep, ww.maximum(ww.expr(xp(x)) ** 3 / 7, -1), -ww.expr(xp(x)))
    stored = ww.evaluate(expression)
    axis = data.draw(st.integers(0, x.ndim - 1))
    for function in (ww.sum, ww.var, ww.argmax, ww.cumulative_sum, ww.sort, ww.softmax):
        fused, apart = (xp.back(function(it, axis=axis)) for it in (expression, stored))
        assert fused.tobytes() == apart.tobytes()
    kept = xp.back(ww.select(expression, expression > 0))
    assert_same(kept, xp.back(stored)[xp.back(stored) > 0])


def test_indices_choices_and_extremes(xp):
    x = xp(np.float32([[1, 2, 3], [4, 5, 6]]))
    row, column = ww.index((2, 1), like=x), ww.index(3, like=x)
    lower = ww.where(column <= row, ww.minimum(x, 4.5), 0)
    assert_same(xp.back(ww.evaluate(lower)), np.float32([[1, 0, 0], [4, 4.5, 0]]))
    assert_same(xp.back(ww.sum((row == 1) & ~(column == 0))), np.int64(2))


def test_a_numpy_scalar_has_its_own_type():
    assert_same(ww.evaluate(ww.expr(np.uint8([200])) * np.int64(2)), np.int64([400]))
    assert ww.all(ww.expr(np.float32([0.1])) > np.float64(0.1))
    assert not ww.any(ww.expr(np.float32([0.1])) > 0.1)


@pytest.mark.parametrize("name", ["lt", "le", "gt", "ge", "eq", "ne"])
def test_integers_are_not_compared_as_floats(xp, name):
    signed = np.int64([-(2**63), -1, 0, 2**53 + 1, 2**63 - 1])
    unsigned, compare = np.uint64([[0], [2**53], [2**63], [2**64 - 1]]), getattr(operator, name)
    for a, b in ((signed, unsigned), (unsigned, signed), (signed, 2**63), (unsigned, -1)):
        found = ww.evaluate(compare(ww.expr(xp(a)), b if isinstance(b, int) else xp(b)))
        assert_same(xp.back(found), compare(a, b))


def test_a_long_expression_overflows_no_stack(xp):
    total = ww.expr(xp(np.int32([0, 5])))
    for _ in range(5000):
        total += 1
    assert_same(xp.back(ww.evaluate(total)), np.int32([5000, 5005]))


def test_an_expression_is_no_truth_value():
    with pytest.raises(TypeError, match="truth"):
        bool(ww.expr(np.zeros(1)) > 0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("axis", [None, 0, 1, (0, 2)])
def test_a_sum_of_products_has_the_bits_of_the_stored_ones(xp, dtype, axis):
    a, b = np.random.default_rng(5).normal(size=(2, 7, 300, 3)).astype(dtype)
    expected = ww.sum(a * b, axis=axis, keepdims=True)
    assert_same(xp.back(ww.sum(ww.expr(xp(a)) * xp(b), axis=axis, keepdims=True)), expected)
    offsets = np.int32([2, 2, 900, 6000])
    found = ww.sum(ww.expr(xp(a.ravel())) * xp(b.ravel()), offsets=xp(offsets))
    assert_same(xp.back(found), ww.sum((a * b).ravel(), offsets=offsets))
