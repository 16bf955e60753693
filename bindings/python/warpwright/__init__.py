"""Fast, repeatable GPU primitives, on your own PyTorch, CuPy, JAX and NumPy arrays.

Arrays come and go by DLPack, with no copy. A result has the library and the device of the first
array, and work goes on that library's current stream. Names, arguments and result types are those
of the array API standard, and otherwise NumPy's. Most functions also take these:

- `offsets=`, which divides an array with one axis into ragged segments. Segment `i` lies from
  `offsets[i]` up to `offsets[i + 1]`.
- `out=`, an array of just the result's type and shape, or a tuple of them. It may be an input.

Host arrays run the same kernels on the CPU, with the same bits. That is for tests, not for speed.
"""

from . import _native, random, table
from ._compactions import (
    nonzero,
    run_length_encode,
    select,
    sum_by_key,
    unique_counts,
    unique_inverse,
    unique_values,
)
from ._expressions import Expr, evaluate, expr, index, maximum, minimum, where
from ._indexing import add_at, matmul, take, take_along_axis
from ._kernels import Kernels, load
from ._orders import argsort, searchsorted, sort, sort_pairs, sort_with_indices, top_k
from ._preloading import preload
from ._reductions import all, any, argmax, argmin, logsumexp, max, mean, min, prod, std, sum, var
from ._releasing import release_cached_memory, synchronize
from ._sampling import sample
from ._sequences import (
    adjacent_difference,
    copy_ranges,
    cumulative_sum_by_key,
    find_first,
    gather_ranges,
    merge,
    merge_pairs,
    partition_in_three,
    repeat,
    unique_by_key,
)
from ._statistics import cumulative_sum, histogram, log_softmax, quantile, softmax
from ._types import (
    AxisError,
    Histogram,
    Sampled,
    UniqueCountsResult,
    UniqueInverseResult,
    ValuesAndIndices,
)

__version__ = _native.version

__all__ = [
    "AxisError", "Expr", "Histogram", "Kernels", "Sampled", "UniqueCountsResult",
    "UniqueInverseResult", "ValuesAndIndices", "add_at", "adjacent_difference", "all", "any",
    "argmax", "argmin", "argsort", "copy_ranges", "cumulative_sum", "cumulative_sum_by_key",
    "evaluate", "expr", "find_first", "gather_ranges", "histogram", "index", "load", "log_softmax",
    "logsumexp", "matmul", "max", "maximum", "mean", "merge", "merge_pairs", "min", "minimum",
    "nonzero", "partition_in_three", "preload", "prod", "quantile", "random",
    "release_cached_memory", "repeat", "run_length_encode", "sample", "searchsorted", "select",
    "softmax", "sort", "sort_pairs", "sort_with_indices", "std", "sum", "sum_by_key", "synchronize",
    "table", "take", "take_along_axis", "top_k", "unique_by_key", "unique_counts", "unique_inverse",
    "unique_values", "var", "where",
]  # fmt: skip
