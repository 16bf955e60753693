"""The shape and the type of each operator's results, for lengths that may be symbols.

Each function takes the operator's arguments as attributes. The real call checks them.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch

from .._expressions import Expr
from .._native import result_type
from .._types import AxisError

Result: TypeAlias = tuple[Sequence[Any], torch.dtype]
INDEX = torch.int64


def _axis(axis: int | None, x: torch.Tensor) -> int:
    if not -x.ndim <= (axis or 0) < x.ndim:
        raise AxisError(f"an array with {x.ndim} axes has no axis {axis}")
    return (axis or 0) % len(x.shape)


def _reduced(a: Any, keepdims: bool) -> list[Any]:
    if a.offsets is not None:
        return [a.offsets.shape[0] - 1]
    axes = range(a.x.ndim) if a.axis is None else [_axis(axis, a.x) for axis in a.axis]
    lengths = enumerate(a.x.shape)
    return [
        1 if axis in axes else length for axis, length in lengths if keepdims or axis not in axes
    ]


def _with_axis(x: torch.Tensor, axis: int, lengths: Sequence[Any]) -> list[Any]:
    return [*x.shape[:axis], *lengths, *x.shape[axis + 1 :]]


def _shape_of(operand: Any) -> Sequence[Any]:
    return operand.shape if isinstance(operand, torch.Tensor) else ()


def _as_float(dtype: torch.dtype) -> torch.dtype:
    return dtype if dtype.is_floating_point else torch.float64


def _total(dtype: torch.dtype) -> torch.dtype:
    if dtype.is_floating_point:
        return dtype
    return torch.int64 if dtype == torch.bool or dtype.is_signed else torch.uint64


def _typed(dtype: torch.dtype) -> Expr[Any]:
    """An expression of this type that needs no array."""
    return Expr("astype", (0,), dtype)


def _type_of(expression: object) -> torch.dtype:
    dtype: torch.dtype = getattr(torch, result_type(expression))
    return dtype


def reduction(name: str, a: Any) -> list[Result]:
    types = {
        **dict.fromkeys(["sum", "prod"], _total(a.x.dtype)),
        **dict.fromkeys(["min", "max"], a.x.dtype),
        **dict.fromkeys(["argmin", "argmax"], INDEX),
        **dict.fromkeys(["any", "all"], torch.bool),
    }
    return [(_reduced(a, a.keepdims), a.dtype or types.get(name, _as_float(a.x.dtype)))]


def cumulative_sum(a: Any) -> list[Result]:
    axis = _axis(a.axis and a.axis[0], a.x)
    shape = _with_axis(a.x, axis, [a.x.shape[axis] + int(a.include_initial)])
    return [(shape, a.dtype or _total(a.x.dtype))]


def softmax(a: Any) -> list[Result]:
    return [(a.x.shape, a.dtype or _as_float(a.x.dtype))]


def quantile(a: Any) -> list[Result]:
    dtype = _as_float(a.x.dtype) if a.method in ("linear", "midpoint") else a.x.dtype
    return [([len(a.q)] * a.has_q_axis + _reduced(a, a.keepdims), dtype)]


def histogram(a: Any) -> list[Result]:
    if isinstance(a.bins, torch.Tensor):
        return [([*_reduced(a, False), a.bins.shape[0] - 1], INDEX)]
    edges = torch.float64 if _as_float(a.x.dtype) == torch.float64 else torch.float32
    return [([*_reduced(a, False), a.bins], INDEX), ([a.bins + 1], edges)]


def sort(name: str, a: Any) -> list[Result]:
    types = {"sort": [a.x.dtype], "argsort": [INDEX], "sort_with_indices": [a.x.dtype, INDEX]}
    return [(a.x.shape, dtype) for dtype in types[name]]


def sort_pairs(a: Any) -> list[Result]:
    return [(a.x.shape, a.x.dtype), (a.x.shape, a.values.dtype)]


def select(a: Any) -> list[Result]:
    return [([a.x.numel()], a.x.dtype), ([], INDEX)]


def run_length_encode(a: Any) -> list[Result]:
    return [(a.x.shape, a.x.dtype), (a.x.shape, a.dtype or INDEX), ([], INDEX)]


def sum_by_key(a: Any) -> list[Result]:
    return [(a.x.shape, a.x.dtype), (a.x.shape, _total(a.values.dtype)), ([], INDEX)]


def top_k(a: Any) -> list[Result]:
    segments = [] if a.offsets is None else _reduced(a, False)
    shape = segments + _with_axis(a.x, _axis(a.axis and a.axis[0], a.x), [a.k])
    return [(shape, a.x.dtype), (shape, INDEX)]


def searchsorted(a: Any) -> list[Result]:
    return [(_shape_of(a.queries), INDEX)]


def take(a: Any) -> list[Result]:
    return [(_with_axis(a.x, _axis(a.axis, a.x), _shape_of(a.indices)), a.x.dtype)]


def take_along_axis(a: Any) -> list[Result]:
    lines = _with_axis(a.x, _axis(a.axis, a.x), [1])
    return [(torch.broadcast_shapes(lines, a.indices.shape), a.x.dtype)]


def like_input(a: Any) -> list[Result]:
    return [(a.x.shape, a.x.dtype)]


def matmul(a: Any) -> list[Result]:
    batch = torch.broadcast_shapes(a.x.shape[:-2], a.other.shape[:-2])
    columns = a.other.shape[-1:] if a.other.ndim > 1 else ()
    return [
        ([*batch, *a.x.shape[-2:-1], *columns], _type_of(_typed(a.x.dtype) * _typed(a.other.dtype)))
    ]


def sample(a: Any) -> list[Result]:
    rows = a.x.shape[:-1]
    if a.log_probs is None:
        return [(rows, INDEX)]
    lists = [*rows, a.log_probs]
    return [(rows, INDEX), (rows, torch.float32), (lists, INDEX), (lists, torch.float32)]


def random(name: str, a: Any) -> list[Result]:
    return [(a.shape, a.dtype or (torch.uint32 if name == "bits" else torch.float32))]


def expression(root: Any) -> Result:
    shapes: list[Sequence[Any]] = [()]
    known: dict[int, Any] = {}

    def without_arrays(node: Any) -> Any:
        """A stand-in that has the same type. It notes the shapes on the way."""
        if isinstance(node, torch.Tensor):
            shapes.append(node.shape)
            return _typed(node.dtype)
        if not isinstance(node, Expr):
            # Only the kind of a symbol matters.
            return {torch.SymInt: 0, torch.SymFloat: 0.0, torch.SymBool: False}.get(
                type(node), node
            )
        if node.operation == "index":
            shapes.append(node.detail)
            return _typed(INDEX)
        if id(node) not in known:
            operands = tuple(without_arrays(operand) for operand in node.operands)
            known[id(node)] = Expr(node.operation, operands, node.detail)
        return known[id(node)]

    dtype = _type_of(without_arrays(root))
    return torch.broadcast_shapes(*shapes), dtype
