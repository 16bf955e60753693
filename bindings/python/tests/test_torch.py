"""Gradients, unusual tensors and `torch.compile`."""

import operator
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing._internal.two_tensor import TwoTensor

import warpwright as ww
import warpwright.torch


def test_a_tensor_that_needs_a_gradient_is_an_error(device):
    weights = torch.nn.Parameter(torch.ones(3, device=device))
    compiled = torch.compile(lambda x: ww.sum(x), backend="aot_eager")
    for call in (ww.sum, compiled, lambda x: ww.sum(ww.expr(x.detach()) * x)):
        with pytest.raises(RuntimeError, match="no gradients"):
            call(weights)
        with torch.no_grad():
            assert call(weights) == 3
    with torch.inference_mode():
        out = torch.zeros((), device=device)
        assert ww.sum(weights, out=out) == 3


def test_autograd_notices_that_out_was_written(device):
    weights, saved = torch.ones(2, device=device, requires_grad=True), torch.rand(2, device=device)
    loss = (weights * saved).sum()
    ww.sort(saved, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_unusual_tensors(device):
    negated = torch.tensor([1 + 2j, 3 + 4j], device=device).conj().imag
    assert ww.sum(negated) == -6
    sparse, complex_ = negated.to_sparse(), torch.zeros(1, dtype=torch.complex64, device=device)
    for refused in (sparse, complex_, negated.to(torch.float8_e5m2)):
        with pytest.raises(TypeError):
            ww.sum(refused)


@pytest.mark.filterwarnings("ignore:Accessing the data pointer")
def test_tensors_with_no_memory_of_their_own(device):
    x, freed = torch.ones(2, 9, device=device), torch.ones(9, device=device)[2:]
    freed.untyped_storage().resize_(0)

    def fake():
        with FakeTensorMode():
            ww.nonzero(torch.ones(9)[2:])

    for call in (
        fake,
        lambda: ww.nonzero(freed),
        lambda: ww.sum(torch.zeros(1, device="meta")),
        lambda: ww.nonzero(TwoTensor(x, x)[1:]),
        lambda: torch.vmap(ww.sum)(x),
        lambda: torch.func.functionalize(lambda it: ww.unique_values(it[1:]))(x),
    ):
        with pytest.raises(TypeError, match="no dense memory"):
            call()


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_a_tangent_or_a_trace_is_an_error(device):
    x = torch.ones(3, device=device)
    with forward_ad.dual_level(), pytest.raises(RuntimeError, match="no gradients"):
        ww.sum(forward_ad.make_dual(x, x.clone()))
    for trace in (torch.jit.trace, lambda function, x: make_fx(function)(x)):
        with pytest.raises(RuntimeError, match="a trace would miss"):
            trace(lambda it: ww.sort(it), x)


def everything(x, step):
    """Calls each operator, with `x` as a matrix of floats."""
    flat, small, ends = x.flatten(), (x * 9).to(torch.uint8), [0, 2, 2, 5]
    values, best = ww.top_k(x, 2)
    square = ww.expr(x) ** 2
    out = torch.empty_like(x)
    state = torch.tensor([5, 0], device=x.device)
    kept, keys = torch.zeros_like(flat), small.flatten()
    lengths, counts = keys.long(), torch.zeros(3, dtype=torch.int64, device=x.device)
    ww.select(x, square < 0.2, out=(kept, counts[0]))
    ww.run_length_encode(keys, out=(keys.clone(), lengths, counts[1]))
    ww.sum_by_key(keys, flat, out=(keys.clone(), flat.clone(), counts[2]))
    return (
        ww.sort(flat, offsets=[1, 4], out=flat + 1),
        [kept, lengths, counts, *ww.sort_pairs(small, x, axis=0)],
        [it(x, axis=0) for it in (ww.sum, ww.prod, ww.mean, ww.var, ww.std, ww.logsumexp)],
        [it(small, axis=-1, keepdims=True) for it in (ww.min, ww.argmax, ww.any, ww.sum, ww.mean)],
        [
            ww.sum(x, dtype=np.float64),
            ww.max(x),
            ww.argmin(flat),
            ww.all(x, axis=(0, 1)),
            ww.sum(x.half(), dtype=torch.float32),
        ],
        ww.cumulative_sum(small > 3, axis=1, include_initial=True),
        [ww.softmax(x, 0, temperature=0.5), ww.log_softmax(x, temperature=x[:, 0] + 1)],
        [ww.quantile(x, [0.1, 0.5], 1), ww.quantile(small, 0.5, method="lower")],
        [*ww.histogram(x, 3, (0, 1)), *ww.histogram(small, [0, 2.5, 9])],
        [ww.sort(x, axis=0, out=out), out, ww.argsort(x), *ww.sort_with_indices(flat)],
        [values, *ww.top_k(flat, 2, offsets=ends), ww.sum(flat, offsets=ends)],
        [ww.searchsorted(ww.sort(flat), x), ww.searchsorted(ww.sort(flat), 0.5)],
        [ww.take(x, [1, -1], axis=1), ww.take_along_axis(x, best), ww.add_at(x, [0, 0], 1.5)],
        [ww.matmul(x, x.T), ww.matmul(small, x[0])],
        [ww.sample(x, seed=3, offset=step, top_p=0.9), *ww.sample(x, temperature=0, log_probs=2)],
        ww.sum(ww.where(square > 0.3, square + step, ww.expr(small).astype(torch.float16))),
        ww.evaluate(ww.index([x.shape[0], 1], like=x).astype(np.float32) + small),
        [ww.random.normal(x.shape, seed=state), ww.random.bits(3, seed=1, like=x), state],
    )


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_one_graph_gives_the_eager_results_at_any_size(device, backend):
    torch.compiler.reset()
    compiled = torch.compile(everything, fullgraph=True, dynamic=True, backend=backend)
    for step, shape in enumerate([(3, 7), (5, 4), (6, 11)], start=2):
        # These survive a round trip through 16 bits, which the compiler may leave out.
        x = torch.randint(64, shape, device=device) / 64
        with torch.compiler.set_stance("fail_on_recompile" if step > 2 else "default"):
            found = compiled(x, step)
        torch.testing.assert_close(found, everything(x, step), rtol=0, atol=0)


def test_the_fake_results_are_the_real_ones(device):
    """The compiler trusts each operator's description of its results, so compare the two."""
    calls = []

    class Recorder(torch.fx.Interpreter):
        def run_node(self, node):
            result = super().run_node(node)
            if "warpwright" in str(node.target):
                calls.append(str(node.target))
                described = [(it.shape, it.dtype) for it in node.meta["example_value"]]
                assert described == [(it.shape, it.dtype) for it in result], node
            return result

    torch.compiler.reset()
    compiled = torch.compile(
        everything, fullgraph=True, backend=lambda graph, _: Recorder(graph).run
    )
    compiled(torch.rand(3, 7, device=device), 0)
    names = {name.split(".")[1] for name in calls}
    assert names >= set(warpwright.torch._operators.OPERATORS) - {"uniform"}


def test_each_operator_of_an_expression_and_a_tensor(device):
    names = "add sub mul truediv floordiv mod and_ or_ xor lshift rshift lt le gt ge eq ne"
    functions = [getattr(operator, name) for name in names.split()]

    def both_ways(a, b):
        return [ww.evaluate(it(*sides)) for it in functions for sides in ((a, b), (b, a))]

    a, b = torch.tensor([[7, 2, 3], [2, 5, 3]], device=device)
    expected = both_ways(ww.expr(a), ww.expr(b))
    for run in (both_ways, torch.compile(both_ways, fullgraph=True, backend="aot_eager")):
        torch.testing.assert_close(run(ww.expr(a), b), expected, rtol=0, atol=0)


def test_a_length_that_depends_on_the_data_breaks_the_graph(device):
    compiled = torch.compile(lambda x: ww.unique_values(x + 1) * 2, backend="aot_eager")
    assert compiled(torch.tensor([3, 1, 3], device=device)).tolist() == [4, 8]


def test_a_broken_graph_compiles_none_of_our_own_code(device):
    graphs = []

    def backend(graph, _):
        graphs.append([node.target for node in graph.graph.nodes if node.op.startswith("call")])
        return graph

    compiled = torch.compile(lambda x: ww.unique_values(x + 1) * 2, backend=backend)
    assert compiled(torch.tensor([3, 1, 3], device=device)).tolist() == [4, 8]
    assert graphs == [[operator.add], [operator.mul]]


def test_the_first_call_may_be_at_a_break():
    program = """
import torch, warpwright as ww
compiled = torch.compile(lambda x: ww.unique_values(x + 1) * 2, backend="eager")
assert compiled(torch.tensor([3, 1, 3])).tolist() == [4, 8]
"""
    warnings = subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
    assert b"pybind11" not in warnings.stderr
