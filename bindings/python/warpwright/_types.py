"""The types of arguments and results."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol, TypeAlias, TypeVar


class Array(Protocol):
    """Any array that supports DLPack. JAX's types leave its methods out, so this names others."""

    @property
    def shape(self) -> Any: ...
    @property
    def dtype(self) -> Any: ...


# The class of a call's arrays. NumPy's comes with no type of elements, since a result's may differ.
if TYPE_CHECKING:
    import jax
    import torch
    from numpy.typing import NDArray

    A = TypeVar("A", NDArray[Any], torch.Tensor, jax.Array, Array)
else:
    A = TypeVar("A")
Axes: TypeAlias = int | tuple[int, ...] | None
# Any library's type of elements, or its name.
DType: TypeAlias = object
# A list becomes an array of the first argument's library, on its device.
Integers: TypeAlias = Array | Sequence[int] | Sequence[Sequence[int]]


class AxisError(ValueError, IndexError):
    """An array has no such axis."""


class ValuesAndIndices(NamedTuple, Generic[A]):
    """Some values, and where each was along the axis or in its segment."""

    values: A
    indices: A


class UniqueCountsResult(NamedTuple, Generic[A]):
    """The distinct values, and how often each occurs."""

    values: A
    counts: A


class UniqueInverseResult(NamedTuple, Generic[A]):
    """The distinct values, and for each element the index of its value."""

    values: A
    inverse_indices: A


class Histogram(NamedTuple, Generic[A]):
    """The count of each bin, and the edges between the bins."""

    hist: A
    bin_edges: A


class Sampled(NamedTuple, Generic[A]):
    """The tokens that were drawn and each row's likeliest ones, with their log-probabilities."""

    tokens: A
    log_probs: A
    top_tokens: A
    top_log_probs: A
