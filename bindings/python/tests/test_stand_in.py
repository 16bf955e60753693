"""The GPU's streams and lifetimes, on the stand-in driver and with mock libraries.

That driver runs no kernels, and treats no work as over until the host has waited for it.
`WARPWRIGHT_STAND_IN_DRIVER` names its file. Each test runs this module in a process of its own.
"""

import contextlib
import ctypes
import os
import subprocess
import sys
import time
import types
import weakref

import numpy as np
import pytest

import warpwright as ww

SIDE_STREAM, CONSUMERS_STREAM = 0x5100, 0x5200
SCENARIOS = {}


def scenario(function):
    SCENARIOS[function.__name__] = function


class OnGpu:
    """A NumPy array that claims to be on GPU 0, and notes the stream of each handshake."""

    device = contextlib.nullcontext()

    def __init__(self, shape, dtype):
        self.host, self.streams = np.zeros(shape, dtype), []

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream, max_version):
        self.streams.append(stream)
        capsule, pointer_in = self.host.__dlpack__(), ctypes.pythonapi["PyCapsule_GetPointer"]
        pointer_in.restype = ctypes.c_void_p
        ctypes.c_int32.from_address(
            pointer_in(ctypes.py_object(capsule), b"dltensor") + 8
        ).value = 2
        return capsule


def mock_cupy():
    cupy = sys.modules["cupy"] = types.ModuleType("cupy")
    cupy.empty = cupy.ndarray = type("ndarray", (OnGpu,), {})
    stream = types.SimpleNamespace(ptr=SIDE_STREAM)
    cupy.cuda = types.SimpleNamespace(get_current_stream=lambda _: stream)
    return cupy


def report():
    function = ctypes.CDLL("libcuda.so.1").stand_in_report
    function.restype = ctypes.c_char_p
    lines = [line.split() for line in function().decode().splitlines()]
    assert [line for line in lines if line[0] == "fault"] == []
    return lines


def streams_of(lines, name, place):
    return {int(line[place]) for line in lines if line[0] == name}


def waits(lines):
    return [line[0] for line in lines if line[0].endswith("Synchronize")]


@scenario
def current_stream():
    cupy = mock_cupy()
    x = cupy.empty((300, 500), "float32")
    for _ in range(2):
        report()
        values, indices = ww.top_k(ww.expr(x) * 2, 3, axis=0)
    lines = report()
    assert type(values) is cupy.ndarray and indices.host.shape == (3, 500)
    assert streams_of(lines, "cuLaunchKernelEx", 5) == {SIDE_STREAM}
    assert waits(lines) == []
    # The library's own stream needs no handshake.
    assert set(x.streams) == {-1}


@scenario
def held():
    x = mock_cupy().empty(1000, "int32")
    memory = weakref.ref(x.host)
    ww.sum(x)
    del x
    time.sleep(0.1)
    assert memory() is not None
    # The library's own wait, after which nothing more is asked of us.
    driver = ctypes.CDLL("libcuda.so.1")
    driver.cuCtxSetCurrent(ctypes.c_size_t(0xC0))
    driver.cuStreamSynchronize(ctypes.c_size_t(SIDE_STREAM))
    while memory() is not None:
        time.sleep(0.01)
    report()


@scenario
def held_too_much():
    # The stand-in has 256 MiB. One array counts once, however many calls hold it.
    cupy, size = mock_cupy(), 10 << 20
    x = cupy.empty(size, "uint8")
    for _ in range(8):
        ww.max(x)
    assert waits(report()) == []
    memories = []
    for _ in range(20):
        x = cupy.empty(size, "uint8")
        memories.append(weakref.ref(x.host))
        ww.max(x)
    assert sum(memory() is not None for memory in memories) <= 5


@scenario
def handshake():
    class Array(OnGpu):
        def __array_namespace__(self):
            return namespace

    namespace = types.ModuleType("immutable")
    namespace.uint8 = "uint8"
    namespace.empty = lambda shape, dtype, device: Array(shape, dtype)
    namespace.from_dlpack = lambda result, device: result.__dlpack__(stream=CONSUMERS_STREAM)
    x = Array(1000, "float32")
    capsule = ww.sort(x)
    lines = report()
    assert "dltensor" in repr(capsule)
    assert streams_of(lines, "cuLaunchKernelEx", 5) == set(x.streams) == {1}
    names = [line[0] for line in lines]
    recorded = lines[len(names) - 1 - names[::-1].index("cuEventRecordWithFlags")]
    assert ["cuStreamWaitEvent", str(CONSUMERS_STREAM), recorded[1]] in [it[:3] for it in lines]
    assert waits(lines) == []


@scenario
def fault():
    cupy = mock_cupy()
    x, indices = cupy.empty(9, "float32"), cupy.empty(2, "int64")
    ww.take(x, indices)
    (status,) = (line[2] for line in report() if line[:2] == ["block", "cuMemHostAlloc"])
    for hear in (lambda: ww.sum(x), ww.synchronize):
        # This is what the kernel would write for an index out of range.
        ctypes.c_uint32.from_address(int(status)).value = 1
        with pytest.raises(IndexError, match="out of range"):
            hear()
        hear()


@scenario
def preloaded():
    cupy = mock_cupy()
    with pytest.raises(ValueError, match="`sorts` is not a family"):
        ww.preload("sorts", "float32")
    calls = {
        "sort": lambda x, axis: (ww.sort(x, axis=axis), ww.argsort(x, axis=axis)),
        "top_k": lambda x, axis: ww.top_k(x, 2, axis=axis),
        "softmax": lambda x, axis: ww.softmax(x, axis=axis),
        "scan": lambda x, axis: ww.cumulative_sum(x, axis=axis, include_initial=True),
        "matmul": lambda x, axis: ww.matmul(x, cupy.empty(x.host.shape[1], x.host.dtype)),
        "reduce": lambda x, axis: [f(x, axis=axis) for f in (ww.prod, ww.var, ww.logsumexp)],
    }
    for dtype in (np.float16, "int8"):
        for family, call in calls.items():
            ww.preload(family, [dtype])
            report()
            for shape in [(2, 3), (300, 500), (2, 70_000)]:
                for axis in (0, 1):
                    call(cupy.empty(shape, dtype), axis)
            names = {line[0] for line in report()}
            assert "cuLaunchKernelEx" in names and "cuLibraryLoadData" not in names, family


@pytest.mark.skipif("WARPWRIGHT_STAND_IN_DRIVER" not in os.environ, reason="no stand-in driver")
@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(name, tmp_path):
    for file in ("libcuda.so", "libcuda.so.1"):
        (tmp_path / file).symlink_to(os.environ["WARPWRIGHT_STAND_IN_DRIVER"])
    environment = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path)}
    subprocess.run([sys.executable, __file__, name], env=environment, check=True, timeout=60)


if __name__ == "__main__":
    SCENARIOS[sys.argv[1]]()
