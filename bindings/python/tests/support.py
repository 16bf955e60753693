"""Arrays of any shape, strides and type, and comparisons with NumPy's results."""

import ml_dtypes
import numpy as np
from hypothesis import strategies as st

from libraries import BFLOAT16

INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (4, 1, 2, 8)]
FLOATS = [np.dtype("f4"), np.dtype("f2"), BFLOAT16, np.dtype("f8")]
NUMBERS = FLOATS + INTEGERS
ALL = [*NUMBERS, np.dtype(bool)]


def is_float(dtype):
    return dtype in FLOATS


def elements(rng, dtype, size, has_specials):
    """Few distinct values, so that there are ties, and so that sums of floats are exact."""
    values = rng.integers(0 if dtype.kind in "ub" else -4, 2 if dtype.kind == "b" else 5, size)
    if is_float(dtype):
        values, specials = values / 2, [np.nan, np.inf, -np.inf, -0.0]
    else:
        specials = [] if dtype.kind == "b" else [np.iinfo(dtype).min, np.iinfo(dtype).max]
    values = values.astype(dtype)
    for special in specials if has_specials else []:
        values[rng.random(size) < 0.07] = special
    return values


@st.composite
def shapes(draw, min_dims=0, max_dims=4, min_side=0):
    sides = st.sampled_from([side for side in (3, 1, 2, 5, 3, 2, 0) if side >= min_side])
    shape = draw(st.lists(sides, min_size=min_dims, max_size=max_dims))
    if shape and len(shape) < 4 and draw(st.booleans()):
        shape[draw(st.integers(0, len(shape) - 1))] = draw(st.sampled_from([33, 130, 700]))
    return tuple(shape)


@st.composite
def arrays(draw, dtypes=ALL, shape=None, specials=False, **limits):
    """A view of a larger buffer: permuted, with steps, offsets, reversed or broadcast axes."""
    dtype = draw(st.sampled_from(dtypes))
    shape = draw(shapes(**limits)) if shape is None else shape
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    has_specials = specials and draw(st.booleans())
    if 0 in shape or draw(st.integers(0, 2)) == 0:
        return elements(rng, dtype, int(np.prod(shape)), has_specials).reshape(shape)
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, 2, -1, 0])) for _ in shape]
    sides = [shape[axis] * max(abs(steps[axis]), 1) + draw(st.integers(0, 1)) for axis in order]
    buffer = elements(rng, dtype, int(np.prod(sides)) + 1, has_specials)[1:].reshape(sides)
    view = buffer.transpose(np.argsort(order)) if shape else buffer
    view = view[(*(slice(None, None, step or 1) for step in steps), ...)]
    view = view[
        (*(slice(side if step else 1) for side, step in zip(shape, steps, strict=True)), ...)
    ]
    return np.broadcast_to(view, shape) if 0 in steps else view


def one_axis(x):
    return st.integers(-x.ndim, x.ndim - 1)


def any_axes(x):
    if x.ndim == 0:
        return st.sampled_from([None, ()])
    return (
        st.none()
        | one_axis(x)
        | st.lists(one_axis(x), unique_by=lambda axis: axis % x.ndim).map(tuple)
    )


def widened(x):
    """The same values in a type that NumPy computes with exactly."""
    return x.astype(np.float64) if is_float(x.dtype) else x


def as_float(dtype):
    return dtype if is_float(dtype) else np.dtype(np.float64)


def assert_same(found, expected, dtype=None):
    expected = np.asarray(expected)
    assert (found.dtype, found.shape) == (dtype or expected.dtype, expected.shape)
    np.testing.assert_array_equal(widened(found), widened(expected.astype(found.dtype)))


def assert_close(found, expected, dtype, atol=0.0):
    """Within the rounding to `dtype`, and a few roundings of the arithmetic before that."""
    assert (found.dtype, found.shape) == (dtype, np.shape(expected))
    limits = ml_dtypes.finfo(dtype)
    rtol = max(float(limits.eps), 1e-13 if dtype.itemsize == 8 else 5e-6)
    rounded = widened(np.asarray(expected).astype(dtype))
    atol = atol * rtol + float(limits.smallest_subnormal)
    np.testing.assert_allclose(widened(found), rounded, rtol=rtol, atol=atol)
