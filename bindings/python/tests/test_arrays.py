"""Arrays as they come and go: `out=`, odd arrays, errors, threads and the import."""

import ctypes
import subprocess
import sys
import threading
import time
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import warpwright as ww
from support import NUMBERS, arrays, assert_same

X = np.float32([[3, 1, 2], [9, 0, 4]])
FUNCTIONS = [
    lambda x, **out: ww.sort(x, axis=0, **out),
    lambda x, **out: ww.cumulative_sum(x, axis=1, dtype=x.dtype, **out),
    lambda x, **out: ww.take(x, [-1] * x.shape[0], axis=0, **out),
    lambda x, **out: ww.add_at(x, [0, 0], 1, **out),
    lambda x, **out: ww.evaluate(ww.expr(x) + ww.max(x, axis=0), **out),
]


@given(x=arrays(NUMBERS, min_dims=2, max_dims=2, min_side=1), function=st.sampled_from(FUNCTIONS))
def test_out_may_have_gaps_or_be_the_input(mutable, x, function):
    expected = function(x)
    whole = mutable(np.ones((x.shape[1] * 2, x.shape[0] + 1), x.dtype))
    out = whole[::2, 1:].T
    assert function(mutable(x), out=out) is out
    around = np.ones(whole.shape, x.dtype)
    around[::2, 1:] = expected.T
    assert_same(mutable.back(whole), around)

    for layout in (x.copy(), x.copy("F")):
        same = mutable(layout)
        assert_same(mutable.back(function(same, out=same)), expected)


def test_out_may_overlap_an_input_in_part(mutable):
    data = mutable(np.arange(3000))
    ww.cumulative_sum(data[:-1], out=data[1:])
    assert_same(mutable.back(data)[1:], np.arange(2999).cumsum())


@pytest.mark.parametrize(
    ("function", "inside"),
    [(ww.sort, [1, 2, 3]), (ww.cumulative_sum, [2, 3, 3]), (ww.argsort, [1, 0, 0])],
)
def test_out_keeps_what_lies_outside_the_segments(mutable, function, inside):
    for step in (1, 2):
        x, other = (mutable(np.int64([7, 2, 1, 3, 7]).repeat(step))[::step] for _ in range(2))
        assert mutable.back(function(x, offsets=[1, 3, 4])).tolist() == [0, *inside, 0]
        for out in (other, x):
            assert mutable.back(function(x, offsets=[1, 3, 4], out=out)).tolist() == [7, *inside, 7]


def test_a_bad_out_is_left_as_it_was(mutable):
    x, values, short = mutable(X), mutable(np.full((2, 1), 7, "f4")), mutable(np.zeros(2, "i8"))
    with pytest.raises(ValueError, match=r"`out` has shape \[2\], but must have \[2, 1\]"):
        ww.top_k(x, 1, out=(values, short))
    with pytest.raises(ValueError, match="`out` has 1 arrays, but must have 2"):
        ww.top_k(x, 1, out=values)
    with pytest.raises(TypeError, match="`out` has type int64, but must have float32"):
        ww.sum(x, axis=1, out=short)
    with pytest.raises(ValueError, match="may overlap"):
        ww.top_k(short, 2, out=(short, short))
    assert mutable.back(values).tolist() == [[7], [7]]


def test_arrays_that_cannot_be_written():
    import jax
    import torch

    with pytest.raises(ValueError, match="read-only"):
        ww.sort(X[0], out=np.frombuffer(bytes(12), "f4"))
    with pytest.raises(ValueError, match="one place"):
        ww.sort(torch.zeros(3), out=torch.zeros(1).expand(3))
    with pytest.raises(TypeError, match="cannot be written"):
        ww.sort(jax.numpy.zeros(3), out=jax.numpy.zeros(3))


def test_numpy_arrays_of_every_kind():
    records = np.array([(0, 3), (0, 1)], [("flag", "u1"), ("value", "i4")])
    for odd in (
        np.array([3, 1], ">i4"),
        records["value"],
        np.frombuffer(np.int32([3, 1]).tobytes(), "i4"),
    ):
        assert_same(ww.sort(odd), np.int32([1, 3]))
    assert_same(ww.sum(np.ones((1,) * 20 + (3,)), axis=-1), np.full((1,) * 20, 3.0))
    assert_same(ww.evaluate(ww.expr(X) * np.float32(2)), X * 2)
    for refused in (np.ma.array([1, 2], mask=[0, 1]), np.array(["a"]), np.array([1j]), [1, 2], 3):
        with pytest.raises(TypeError):
            ww.sum(refused)


class WithByteOffset:
    """Elements 2 to 4 of an array, described by DLPack's `byte_offset`."""

    def __init__(self, whole):
        self.first_three, self.device = whole[:3], "cpu"

    def __dlpack_device__(self):
        return 1, 0

    def __array_namespace__(self):
        return np

    def __dlpack__(self, **options):
        capsule, pointer_in = (
            self.first_three.__dlpack__(),
            ctypes.pythonapi["PyCapsule_GetPointer"],
        )
        pointer_in.restype = ctypes.c_void_p
        ctypes.c_uint64.from_address(
            pointer_in(ctypes.py_object(capsule), b"dltensor") + 40
        ).value = 8
        return capsule


def test_another_library_and_its_byte_offset():
    result = ww.evaluate(WithByteOffset(np.arange(6, dtype=np.int32)))
    assert_same(result, np.int32([2, 3, 4]))
    assert result.flags.writeable


def test_jax_with_its_default_types():
    import jax

    with jax.enable_x64(False):
        order = ww.argsort(jax.numpy.asarray(X))
        assert order.dtype == np.int32 and order.tolist() == [[1, 2, 0], [1, 2, 0]]


def test_jax_must_be_eager():
    import jax

    with pytest.raises(TypeError, match="only eagerly"):
        jax.jit(ww.sum)(X)


def test_libraries_do_not_mix():
    import torch

    with pytest.raises(TypeError, match="`out` is a .*ndarray.*from_dlpack"):
        ww.sort(torch.zeros(3), out=np.zeros(3, "f4"))


def test_lists_after_the_first_array(xp):
    assert xp.back(ww.take(xp(X), [], axis=1)).shape == (2, 0)
    assert xp.back(ww.sample(xp(X), temperature=0, history=[[], []])).tolist() == [0, 0]
    assert_same(xp.back(ww.add_at(xp(X[0]), [0, 0], [1.0, 2.5])), np.float32([6.5, 1, 2]))
    assert xp.back(ww.histogram(xp(X), 2, (ww.min(xp(X)), ww.max(xp(X)))).hist).tolist() == [5, 1]


def test_the_child_of_a_fork_can_call():
    script = """
import os, signal, numpy, warpwright as ww
assert ww.sum(numpy.ones(9)) == 9
if os.fork() == 0:
    signal.alarm(20)
    os._exit(int(ww.sum(numpy.ones(7))))
assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_each_result_may_be_the_next_input(xp):
    x = xp(np.arange(5, dtype=np.int32))
    for _ in range(200):
        x = ww.evaluate(ww.expr(x) + 1)
    assert xp.back(x).tolist() == [200, 201, 202, 203, 204]


def test_nothing_is_kept_after_a_call(mutable):
    x = mutable(X.copy())
    references = [weakref.ref(x), weakref.ref(ww.sort(x))]
    del x
    ww.synchronize()
    assert [reference() is None for reference in references] == [True, True]


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ww.AxisError, "2 axes has no axis -3", lambda x: ww.sum(x, axis=-3)),
        (ValueError, "named twice", lambda x: ww.sum(x, axis=(1, -1))),
        (TypeError, "`axis`", lambda x: ww.sum(x, axis="rows")),
        (ValueError, "needs one `axis`", ww.cumulative_sum),
        (ValueError, "top 4 of 3", lambda x: ww.top_k(x, 4)),
        (ValueError, "`k` is -1", lambda x: ww.top_k(x, -1)),
        (ValueError, "must have one to have `offsets`", lambda x: ww.sum(x, offsets=[0, 1])),
        (TypeError, "`indices` has type float32", lambda x: ww.take(x, x, axis=0)),
        (ValueError, "3 columns by one of 2 rows", lambda x: ww.matmul(x, x)),
        (ValueError, "broadcast", lambda x: ww.sum(ww.expr(x) + ww.sum(x, axis=1))),
        (
            OverflowError,
            "300 does not fit in uint8",
            lambda x: ww.sum(ww.expr(x).astype("uint8") + 300),
        ),
        (TypeError, "complex64", lambda x: ww.sum(x, dtype=np.complex64)),
        (ValueError, "`method`", lambda x: ww.quantile(x, 0.5, method="hazen")),
        (ValueError, "`q` is 2", lambda x: ww.quantile(x, 2)),
        (ValueError, "bins", lambda x: ww.histogram(x, 0)),
        (ValueError, "temperature", lambda x: ww.softmax(x, temperature=0)),
        (TypeError, "needs a `seed`", ww.sample),
        (ValueError, "`top_p` is 1.1", lambda x: ww.sample(x, seed=0, top_p=1.1)),
        (ValueError, "`top_k` must be a whole number", lambda x: ww.sample(x, seed=0, top_k=-1)),
        (TypeError, "`like`", lambda x: ww.random.uniform(3, seed=0)),
        (IndexError, "out of range", lambda x: (ww.take(x, [2], axis=0), ww.synchronize())),
    ],
)
def test_errors(xp, error, message, call):
    with pytest.raises(error, match=message):
        call(xp(X))
    assert float(ww.sum(xp(X))) == 19


def test_an_index_out_of_range_takes_zeros(mutable):
    out = mutable(np.ones(3, "f4"))
    with pytest.raises(IndexError):
        ww.take(mutable(X[1]), [0, 3, -1], out=out)
        ww.synchronize()
    assert mutable.back(out).tolist() == [9, 0, 4]


def test_the_libraries_own_failure_to_allocate_comes_through():
    with pytest.raises(MemoryError):
        ww.evaluate(np.broadcast_to(np.float32(0), (1 << 30, 1 << 28)))


def test_other_threads_run_during_a_call():
    keys = np.random.default_rng(0).random(300_000)
    worker, turns = threading.Thread(target=ww.sort, args=(keys,)), 0
    worker.start()
    while worker.is_alive():
        turns += 1
        time.sleep(0.0005)
    assert turns > 10


def test_the_import_loads_no_driver_and_no_array_library():
    script = """
import sys, warpwright
warpwright.synchronize()
assert not {"numpy", "torch", "cupy", "jax"} & set(sys.modules)
assert "libcuda" not in open("/proc/self/maps").read()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_each_public_name_has_a_docstring():
    public = [getattr(module, name) for module in (ww, ww.random) for name in module.__all__]
    assert len(public) > 40 and [it for it in public if not it.__doc__] == []
