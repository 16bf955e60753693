"""The custom operators. Each takes the arguments of the native `call` of its name, in order."""

import ast
from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch

from .._expressions import Expr
from .._native import call
from . import _shapes

# An argument of this kind is a tensor or a number, so it has two places in a schema.
OPERAND = "operand"

# These have a fixed shape only in their form with `out=`, which is what their operators compute.
COUNTED = ("select", "run_length_encode", "sum_by_key")
# These have a result for each element, and write none outside ragged segments.
ONE_TO_ONE = "sort argsort sort_with_indices sort_pairs cumulative_sum softmax log_softmax".split()


class Operator(NamedTuple):
    # The kind and the name of each parameter. Any other kind than `OPERAND` is a type in a schema.
    parameters: list[tuple[str, str]]
    describe: Callable[[Any], list[_shapes.Result]]


def _operator(parameters: str, describe: Callable[[Any], list[_shapes.Result]]) -> Operator:
    pairs = [parameter.split() for parameter in parameters.split(",")]
    return Operator([(kind, name) for kind, name in pairs], describe)


_PARTS = "Tensor x, int[]? axis, Tensor? offsets"
_REDUCTION = f"{_PARTS}, bool keepdims, ScalarType? dtype"
_SETTINGS = (
    "operand seed, operand offset, operand temperature, operand top_k, operand top_p, "
    "operand min_p, operand repetition_penalty, operand presence_penalty, "
    "operand frequency_penalty, operand prompt_len"
)
_HISTORY = "Tensor? history, Tensor? history_offsets"
_SOFTMAX = _operator(f"{_PARTS}, operand temperature, ScalarType? dtype", _shapes.softmax)
_RANDOM = "Tensor like, operand seed, SymInt offset, SymInt[] shape, ScalarType? dtype"

OPERATORS = {
    **{
        name: _operator(
            f"float correction, {_REDUCTION}" if name in ("var", "std") else _REDUCTION,
            partial(_shapes.reduction, name),
        )
        for name in "sum prod mean var std min max argmin argmax any all logsumexp".split()
    },
    **{
        name: _operator(f"{_PARTS}, bool descending", partial(_shapes.sort, name))
        for name in ("sort", "argsort", "sort_with_indices")
    },
    **{
        name: _operator(_RANDOM, partial(_shapes.random, name))
        for name in ("uniform", "normal", "bits")
    },
    "cumulative_sum": _operator(
        f"{_PARTS}, ScalarType? dtype, bool include_initial", _shapes.cumulative_sum
    ),
    "softmax": _SOFTMAX,
    "log_softmax": _SOFTMAX,
    "quantile": _operator(
        f"{_PARTS}, bool keepdims, float[] q, bool has_q_axis, str method", _shapes.quantile
    ),
    "histogram": _operator(f"{_PARTS}, operand bins, Scalar? low, Scalar? high", _shapes.histogram),
    "sort_pairs": _operator(f"{_PARTS}, bool descending, Tensor values", _shapes.sort_pairs),
    "select": _operator("Tensor x, Tensor mask", _shapes.select),
    "run_length_encode": _operator("Tensor x, ScalarType? dtype", _shapes.run_length_encode),
    "sum_by_key": _operator("Tensor x, Tensor values", _shapes.sum_by_key),
    "top_k": _operator(f"{_PARTS}, SymInt k, bool largest", _shapes.top_k),
    "searchsorted": _operator(
        "Tensor x, operand queries, str side, Tensor? sorter", _shapes.searchsorted
    ),
    "take": _operator("Tensor x, operand indices, int? axis", _shapes.take),
    "take_along_axis": _operator("Tensor x, Tensor indices, int axis", _shapes.take_along_axis),
    "add_at": _operator(
        "Tensor x, Tensor indices, operand values, operand weights, int axis", _shapes.like_input
    ),
    "matmul": _operator("Tensor x, Tensor other", _shapes.matmul),
    "sample": _operator(
        f"Tensor x, {_SETTINGS}, Tensor? mask, {_HISTORY}, SymInt? log_probs", _shapes.sample
    ),
}


def register() -> None:
    for name, operator in OPERATORS.items():
        parameters = ", ".join(
            f"Tensor? {name}, Scalar? {name}_number" if kind == OPERAND else f"{kind} {name}"
            for kind, name in operator.parameters
        )
        _define(name, parameters, partial(_run, name), partial(_fake, name))
    parameters = "str program, Tensor[] tensors, Scalar[] numbers"
    _define("evaluate", parameters, _evaluate, _fake_evaluate)


def _define(name: str, parameters: str, run: Callable[..., Any], fake: Callable[..., Any]) -> None:
    name = f"warpwright::{name}"
    torch.library.define(name, f"({parameters}) -> Tensor[]")
    torch.library.impl(name, ["cpu", "cuda"], run)
    torch.library.register_fake(name, fake)


def _arguments(name: str, given: Sequence[Any]) -> dict[str, Any]:
    """The arguments by name, with the two places of each operand joined."""
    places, arguments = iter(given), {}
    for kind, parameter in OPERATORS[name].parameters:
        value = next(places)
        number = next(places) if kind == OPERAND else None
        arguments[parameter] = number if value is None else value
    return arguments


def _run(name: str, *given: Any) -> list[torch.Tensor]:
    arguments = _arguments(name, given)
    if "like" in arguments and isinstance(arguments["seed"], torch.Tensor):
        # An operator changes no input. The traced code moves the state on.
        arguments["seed"] = arguments["seed"].clone()
    out = tuple(_fake(name, *given)) if name in COUNTED else None
    return list(call(name, out, *arguments.values()))


def _fake(name: str, *given: Any) -> list[torch.Tensor]:
    """Empty tensors with the shapes and the types of the results."""
    results = OPERATORS[name].describe(SimpleNamespace(**_arguments(name, given)))
    like = next(argument for argument in given if isinstance(argument, torch.Tensor))
    return [like.new_empty(shape, dtype=dtype) for shape, dtype in results]


def _expression(program: str, tensors: Sequence[Any], numbers: Sequence[Any]) -> Any:
    """The expression for a list of steps, each of which names earlier steps or a leaf."""
    values: list[Any] = []
    for operation, operands, detail in ast.literal_eval(program):
        if operation in ("tensor", "number"):
            values.append((tensors if operation == "tensor" else numbers)[detail])
        else:
            detail = [numbers[place] for place in detail] if operation == "index" else detail
            values.append(Expr(operation, tuple(values[place] for place in operands), detail))
    return values[-1]


def _evaluate(program: str, tensors: list[torch.Tensor], numbers: list[Any]) -> list[torch.Tensor]:
    return list(call("evaluate", None, _expression(program, tensors, numbers)))


def _fake_evaluate(
    program: str, tensors: list[torch.Tensor], numbers: list[Any]
) -> list[torch.Tensor]:
    shape, dtype = _shapes.expression(_expression(program, tensors, numbers))
    return [tensors[0].new_empty(shape, dtype=dtype)]
