"""Elementwise arithmetic that is recorded now, and computed by the call that takes it."""

from collections.abc import Callable
from typing import Any, Generic, NoReturn, TypeAlias, Union

from ._native import call
from ._types import A, Array, DType

Operand: TypeAlias = Union[Array, "Expr[Any]", float]


def _node(operation: str, operands: tuple[Operand, ...], detail: Any = None) -> "Expr[Any]":
    return Expr(operation, operands, detail)


def _unary(operation: str, doc: str | None = None) -> "Callable[[Expr[A]], Expr[A]]":
    def method(self: "Expr[A]") -> "Expr[A]":
        return _node(operation, (self,))

    method.__doc__ = doc
    return method


def _binary(operation: str, is_reflected: bool = False) -> "Callable[[Expr[A], Operand], Expr[A]]":
    def method(self: "Expr[A]", other: Operand) -> "Expr[A]":
        return _node(operation, (other, self) if is_reflected else (self, other))

    return method


class Expr(Generic[A]):
    """Elementwise arithmetic on arrays and numbers. `expr` starts one, and operators extend it.

    Any function takes one in place of an array. `evaluate` stores its values in one pass, and a
    reduction, `select` or `nonzero` stores none. Shapes broadcast and types are promoted as in
    NumPy 2. The arrays are read when a function takes the expression, and not before.
    """

    __slots__ = ("detail", "operands", "operation")
    # These make NumPy and CuPy leave `array + expression` to us.
    __array_ufunc__ = None
    __array_priority__ = 1000

    def __init__(self, operation: str, operands: tuple[Operand, ...], detail: Any = None) -> None:
        self.operation, self.operands, self.detail = operation, operands, detail

    __add__, __radd__ = _binary("add"), _binary("add", True)
    __sub__, __rsub__ = _binary("subtract"), _binary("subtract", True)
    __mul__, __rmul__ = _binary("multiply"), _binary("multiply", True)
    __truediv__, __rtruediv__ = _binary("divide"), _binary("divide", True)
    __floordiv__, __rfloordiv__ = _binary("floor_divide"), _binary("floor_divide", True)
    __mod__, __rmod__ = _binary("remainder"), _binary("remainder", True)
    __and__, __rand__ = _binary("bitwise_and"), _binary("bitwise_and", True)
    __or__, __ror__ = _binary("bitwise_or"), _binary("bitwise_or", True)
    __xor__, __rxor__ = _binary("bitwise_xor"), _binary("bitwise_xor", True)
    __lshift__, __rlshift__ = _binary("bitwise_left_shift"), _binary("bitwise_left_shift", True)
    __rshift__, __rrshift__ = _binary("bitwise_right_shift"), _binary("bitwise_right_shift", True)
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __eq__, __ne__ = _binary("equal"), _binary("not_equal")  # type: ignore[assignment]
    __neg__, __abs__, __invert__ = _unary("negative"), _unary("abs"), _unary("bitwise_invert")

    abs = _unary("abs", "The magnitude.")
    round = _unary("round", "The nearest whole number. Ties go to the even one.")
    floor = _unary("floor", "The greatest whole number that is not above the value.")
    ceil = _unary("ceil", "The least whole number that is not below the value.")
    trunc = _unary("trunc", "The value without its fraction.")
    sqrt = _unary("sqrt", "The square root, correctly rounded.")
    exp = _unary("exp", "The exponential, within one unit in the last place.")
    log = _unary("log", "The natural logarithm, within three units in the last place.")
    tanh = _unary("tanh", "The hyperbolic tangent, within three units in the last place.")

    def astype(self, dtype: DType) -> "Expr[A]":
        """The values as another type. A float that an integer type does not hold saturates."""
        return _node("astype", (self,), dtype)

    def __pow__(self, exponent: int) -> "Expr[A]":
        """A positive whole power, by repeated multiplication."""
        if not isinstance(exponent, int) or exponent < 1:
            raise ValueError("an exponent must be a positive int. For others, use `exp` and `log`")
        if exponent == 1:
            return self
        half = self ** (exponent // 2)
        square = _node("multiply", (half, half))
        return _node("multiply", (square, self)) if exponent % 2 else square

    def __bool__(self) -> NoReturn:
        raise TypeError("an expression has no truth value. Use `&`, `|` and `~`, or `ww.any`")


def expr(x: A | Expr[A], /) -> Expr[A]:
    """Starts an expression from an array. Its operators then take arrays and numbers too.

    >>> charge = ww.expr(price) * (1 - ww.expr(discount))
    >>> ww.sum(ww.where(ww.expr(day) < 365, charge, 0))
    """
    return _node("array", (x,))


def index(shape: int | tuple[int, ...], /, *, like: A) -> Expr[A]:
    """The flat index of each element of this shape, as int64. It reads no memory.

    `like` gives the library and the device. With the shape `(rows, 1)` it is the index of the row.
    """
    return _node("index", (like,), shape)


def where(condition: A | Expr[A], x1: Operand, x2: Operand, /) -> Expr[A]:
    """The expression that is `x1` where the condition is true, and elsewhere `x2`."""
    return _node("where", (condition, x1, x2))


def minimum(x1: A | Expr[A] | float, x2: A | Expr[A] | float, /) -> Expr[A]:
    """The expression for the lesser of each pair. A NaN wins."""
    return _node("minimum", (x1, x2))


def maximum(x1: A | Expr[A] | float, x2: A | Expr[A] | float, /) -> Expr[A]:
    """The expression for the greater of each pair. A NaN wins."""
    return _node("maximum", (x1, x2))


def evaluate(x: A | Expr[A], /, *, out: A | None = None) -> A:
    """The values of an expression, in one pass. Of an array, it is a copy with no gaps."""
    result: A = call("evaluate", out, x)[0]
    return result
