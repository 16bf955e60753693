"""Streams, lifetimes and graphs, on a real GPU."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import warpwright as ww

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
# About 0.2 s.
SLOW = 400_000_000
LENGTH = 1 << 20


class Torch:
    namespace = torch

    def arange(self):
        return torch.arange(LENGTH, device="cuda")

    @contextlib.contextmanager
    def behind_a_slow_kernel(self):
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            torch.cuda._sleep(SLOW)
            yield stream.query


class CuPy:
    def __init__(self):
        self.namespace = pytest.importorskip("cupy")

    def arange(self):
        return self.namespace.arange(LENGTH)

    @contextlib.contextmanager
    def behind_a_slow_kernel(self):
        self.namespace.cuda.Device().synchronize()
        with self.namespace.cuda.Stream(non_blocking=True) as stream:
            with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
                torch.cuda._sleep(SLOW)
            yield lambda: stream.done


@pytest.fixture(params=[Torch, CuPy])
def library(request):
    library = request.param()
    # Loading a kernel can wait for the GPU, so each that a test uses is loaded here.
    x = library.arange()
    x *= 2
    library.namespace.full_like(ww.cumulative_sum(x) + 1, -1)
    ww.synchronize()
    return library


def test_work_goes_on_the_current_stream_with_no_wait(library):
    x = library.arange()
    with library.behind_a_slow_kernel() as is_done:
        x *= 2
        sums = ww.cumulative_sum(x) + 1
        assert not is_done()
        assert int(sums[-1]) == LENGTH * (LENGTH - 1) + 1


def test_an_input_from_another_stream_outlives_its_last_reference(library):
    x = library.arange()
    with library.behind_a_slow_kernel() as is_done:
        sums = ww.cumulative_sum(x)
    del x
    # These would take over its memory, on the stream that allocated it.
    others = [library.namespace.full_like(sums, -1) for _ in range(3)]
    assert not is_done() and len(others) == 3
    ww.synchronize()
    assert int(sums[-1]) == LENGTH * (LENGTH - 1) // 2


def test_jax_is_ordered_by_the_handshake():
    jax = pytest.importorskip("jax")
    spin = jax.jit(lambda x: jax.lax.fori_loop(0, 20_000, lambda _, x: jax.numpy.roll(x, 1) + 1, x))
    for _ in range(2):
        late = spin(jax.numpy.zeros(LENGTH, "int32"))
        # Our stream is slow too, so JAX must wait for the result as we must for the input.
        torch.cuda._sleep(SLOW)
        assert int((ww.sort(late) + 1).min()) == 20_001


def test_memory_that_pytorch_has_borrowed_is_held():
    cupy = CuPy()
    x = torch.from_dlpack(cupy.arange())
    ww.cumulative_sum(x)
    with Torch().behind_a_slow_kernel():
        sums = ww.cumulative_sum(x)
    del x
    others = [cupy.namespace.full(LENGTH, -1) for _ in range(3)]
    ww.synchronize()
    assert int(sums[-1]) == LENGTH * (LENGTH - 1) // 2 and len(others) == 3


def test_devices_do_not_mix():
    with pytest.raises(ValueError, match="`indices` is on cpu, but the call runs on cuda:0"):
        ww.take(torch.zeros(3, device="cuda"), torch.tensor([0]))


def test_bad_data_is_raised_once_by_the_next_call():
    x = torch.ones(3, device="cuda")
    taken = ww.take(x, torch.tensor([1, 3], device="cuda"))
    assert taken.tolist() == [1, 0]
    with torch.cuda.stream(torch.cuda.Stream()), pytest.raises(IndexError, match="earlier call"):
        ww.sum(x)
    ww.synchronize()


def test_a_graph_replays_on_new_data():
    x, step = torch.randn(8, 5000, device="cuda"), torch.zeros((), dtype=torch.long, device="cuda")

    def job():
        scaled = ww.expr(x) / ww.std(x, axis=1, keepdims=True)
        top = ww.top_k(scaled, 5)
        return (
            *top,
            ww.sort(x.half(), axis=0),
            ww.cumulative_sum(x, axis=1, include_initial=True),
            ww.mean(x.bfloat16()),
            ww.take_along_axis(x, top.indices),
            ww.sample(x, seed=1, offset=step, top_p=0.9),
            *ww.histogram(x, 9, (-2, 2)),
        )

    job()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = job()
        with pytest.raises(RuntimeError, match="a graph cannot capture it"):
            ww.nonzero(x)
    for _ in range(3):
        x.normal_()
        step += 1
        graph.replay()
        torch.testing.assert_close(captured, job(), rtol=0, atol=0)


def test_other_threads_run_during_a_wait():
    x, turns = torch.ones(3, device="cuda"), 0
    ww.nonzero(x)
    torch.cuda._sleep(SLOW)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(ww.nonzero, x)
        while not waiting.done():
            turns += 1
            time.sleep(0.001)
    assert turns > 20 and waiting.result()[0].tolist() == [0, 1, 2]
