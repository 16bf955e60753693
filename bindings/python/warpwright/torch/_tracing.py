"""What the compiler traces in place of the native `call`."""

from collections.abc import Callable
from typing import Any

import torch

from .._expressions import Expr
from .._libraries import NEEDS_GRADIENT, tensor_of
from .._native import call, result_type
from ._operators import COUNTED, ONE_TO_ONE, OPERAND, OPERATORS

# The compiler turns an operator that has a tensor on one side into a method of that tensor. These
# are the methods for each operation, and then the one that has its sides swapped.
_METHODS = {
    "add": ("add", None),
    "subtract": ("sub", "__rsub__"),
    "multiply": ("mul", None),
    "divide": ("div", "__rdiv__"),
    "floor_divide": ("__floordiv__", "__rfloordiv__"),
    "remainder": ("remainder", "__rmod__"),
    "bitwise_and": ("__and__", "bitwise_and"),
    "bitwise_or": ("__or__", "bitwise_or"),
    "bitwise_xor": ("__xor__", "bitwise_xor"),
    "bitwise_left_shift": ("__lshift__", "__rlshift__"),
    "bitwise_right_shift": ("__rshift__", "__rrshift__"),
    "less": ("lt", None),
    "less_equal": ("le", None),
    "greater": ("gt", None),
    "greater_equal": ("ge", None),
    "equal": ("__eq__", None),
    "not_equal": ("ne", None),
}
_OPERATIONS = [
    (getattr(torch.Tensor, method), operation, place == 1)
    for operation, methods in _METHODS.items()
    for place, method in enumerate(methods)
    if method
]


def register() -> None:
    torch.compiler.substitute_in_graph(call)(_traced)
    Expr.__torch_function__ = classmethod(_operator)  # type: ignore[attr-defined]


def _operator(cls: type, method: Any, types: Any, sides: Any, options: Any = None) -> Any:
    # The compiler cannot look up all of these methods in a dictionary.
    for known, operation, is_swapped in _OPERATIONS:
        if method is known and not options:
            left, right = sides
            return Expr(operation, (right, left) if is_swapped else (left, right))
    return NotImplemented


def _eagerly(name: str, out: Any, *arguments: Any) -> tuple[Any, ...]:
    return call(name, out, *arguments)


_outside_the_graph: Callable[..., tuple[Any, ...]] = torch.compiler.disable(
    _eagerly, reason="the length of the result depends on the data"
)


def _traced(name: str, out: Any, /, *arguments: Any) -> tuple[Any, ...]:
    if name == "evaluate":
        results = [_evaluate(arguments[0])]
    elif name == "asarray":
        results = [tensor_of(torch, arguments[1], _tensor(arguments[0], None).device)]
    elif name in OPERATORS and (out is not None or name not in COUNTED):
        results = getattr(torch.ops.warpwright, name)(*_for_the_schema(name, arguments))
    else:
        return _outside_the_graph(name, out, *arguments)
    if name in ("uniform", "normal", "bits") and isinstance(arguments[1], torch.Tensor):
        arguments[1][1:].add_(results[0].numel())
    if out is None:
        return tuple(results)

    places = out if isinstance(out, tuple) else (out,)
    for place, result in zip(places, results, strict=True):
        if place.shape != result.shape or place.dtype != result.dtype:
            raise ValueError("`out` must have the shape and the type of the result")
        if name in ONE_TO_ONE and arguments[2] is not None:
            result = torch.where(_in_segments(_tensor(arguments[2], result), result), result, place)
        if name in COUNTED and result.ndim > 0:
            result = torch.where(_positions(result) < results[-1], result, place)
        _checked(place).copy_(result)
    return places


def _positions(flat: Any) -> Any:
    return torch.arange(flat.shape[0], device=flat.device)


def _in_segments(offsets: Any, flat: Any) -> Any:
    return (offsets[0] <= _positions(flat)) & (_positions(flat) < offsets[-1])


def _look_up_name(dtype: Any) -> str:
    return result_type(Expr("astype", (0,), dtype))


# The name of any library's type. The compiler runs this, and does not trace it.
_name_of: Callable[[Any], str] = torch.compiler.assume_constant_result(_look_up_name)


def _for_the_schema(name: str, arguments: tuple[Any, ...]) -> list[Any]:
    places: list[Any] = []
    like = None
    for (kind, parameter), value in zip(OPERATORS[name].parameters, arguments, strict=True):
        if kind == OPERAND:
            is_number = value is None or isinstance(value, int | float)
            places += [None, value] if is_number else [_tensor(value, like), None]
        elif value is None:
            places.append(None)
        elif kind in ("Tensor", "Tensor?"):
            places.append(value.detach() if parameter == "like" else _tensor(value, like))
            like = places[-1] if like is None else like
        elif kind in ("int[]?", "SymInt[]"):
            places.append(list(value) if isinstance(value, list | tuple) else [value])
        elif kind == "ScalarType?":
            places.append(getattr(torch, _name_of(value)))
        else:
            places.append(value)
    return places


def _tensor(value: Any, like: Any) -> Any:
    if isinstance(value, Expr):
        return _evaluate(value)
    if isinstance(value, list | tuple):
        return tensor_of(torch, value, like.device)
    return _checked(value)


def _checked(tensor: Any) -> Any:
    if tensor.requires_grad and torch.is_grad_enabled():
        raise RuntimeError(NEEDS_GRADIENT)
    return tensor


class _Program:
    """An expression as the arguments of an operator: its steps as text, and its leaves."""

    def __init__(self) -> None:
        self.steps: list[str] = []
        self.tensors: list[Any] = []
        self.numbers: list[Any] = []
        self.known: dict[int, int] = {}

    def add(self, node: Any) -> int:
        """Adds the steps for a value, and gives the place of the last."""
        if not isinstance(node, Expr):
            if isinstance(node, int | float):
                return self.step("number", [], self.number(node))
            self.tensors.append(_tensor(node, self.tensors[0] if self.tensors else None))
            return self.step("tensor", [], len(self.tensors) - 1)
        if id(node) not in self.known:
            operands, detail = [self.add(operand) for operand in node.operands], node.detail
            if node.operation == "index":
                shape = detail if isinstance(detail, list | tuple) else (detail,)
                detail = [self.number(length) for length in shape]
            elif node.operation == "astype":
                detail = f"'{_name_of(detail)}'"
            self.known[id(node)] = self.step(node.operation, operands, detail)
        return self.known[id(node)]

    def number(self, value: Any) -> int:
        self.numbers.append(value)
        return len(self.numbers) - 1

    def step(self, operation: str, operands: list[int], detail: Any) -> int:
        self.steps.append(f"('{operation}', {operands}, {detail})")
        return len(self.steps) - 1


def _evaluate(expression: Any) -> Any:
    program = _Program()
    program.add(expression)
    text = "[" + ", ".join(program.steps) + "]"
    return torch.ops.warpwright.evaluate(text, program.tensors, program.numbers)[0]
