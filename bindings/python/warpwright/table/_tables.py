"""Named columns on one device, and the steps of a query."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, Literal, TypeVar

from .._native import NativeTable, TableAggregate, TableExpr
from .._types import A
from ._expressions import Aggregate, Expr, Operand, SortKey, col, lit

T = TypeVar("T")
Names = str | Sequence[str]


class Table:
    """A copy of some columns on a GPU, or with `device="cpu"` on the CPU executor.

    `data` has `__arrow_c_stream__`, as the tables of PyArrow, Polars and pandas do. Or it maps
    names to Arrow arrays, or to arrays of one axis that support DLPack. Strings must be in
    dictionaries.

    Each method runs when it is called, and gives a new table. But arithmetic and filters are only
    noted, and become part of the pass of whatever takes their rows.
    """

    def __init__(self, data: Any, /, *, device: int | Literal["cpu"] = 0) -> None:
        if device != "cpu" and not (isinstance(device, int) and device >= 0):
            raise ValueError(f'`device` is {device!r}, but must be the number of a GPU, or "cpu"')
        gpu = None if device == "cpu" else device
        if isinstance(data, NativeTable):
            self._native = data
        elif hasattr(data, "__arrow_c_stream__"):
            self._native = NativeTable.from_stream(data, gpu)
        elif isinstance(data, Mapping) and data:
            columns = (NativeTable.from_column(name, array, gpu) for name, array in data.items())
            self._native = reduce(NativeTable.beside, columns)
        else:
            raise TypeError("`data` must be an Arrow table, or map at least one name to an array")

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Waits for the rows. `pyarrow.table(table)` and `polars.DataFrame(table)` call this."""
        return self._native.to_stream()

    def __len__(self) -> int:
        return self._native.num_rows()

    def __repr__(self) -> str:
        columns = ", ".join(f"{name}: {data_type}" for name, data_type in self._native.schema())
        return f"Table({columns}; device={self.device!r})"

    @property
    def column_names(self) -> list[str]:
        """The names of the columns, in order."""
        return [name for name, _ in self._native.schema()]

    @property
    def device(self) -> int | Literal["cpu"]:
        """Where it is."""
        gpu = self._native.gpu()
        return "cpu" if gpu is None else gpu

    def array(self, name: str, /, *, like: A) -> A:
        """A copy of a column that has no nulls, in the library of `like`, which is on this device.

        Times and dictionary codes come as their integers.
        """
        result: A = self._native.to_array(name, like)
        return result

    def evaluate(self) -> "Table":
        """The same table, with all that was only noted carried out and stored."""
        return Table(self._native.evaluate())

    def select(self, /, *names: str, **columns: Operand) -> "Table":
        """Just the columns of these names, and then the new ones."""
        new = [(name, lit(values)._native) for name, values in columns.items()]
        return Table(self._native.select(_columns(names) + new))

    def with_columns(self, /, **columns: Operand) -> "Table":
        """The same table with columns added or replaced. Each sees those before it."""
        native = self._native
        for name, values in columns.items():
            native = native.with_column(name, lit(values)._native)
        return Table(native)

    def with_running(
        self, name: str, values: str | Expr, what: Literal["count", "sum", "min", "max"] = "sum"
    ) -> "Table":
        """The same table, with a column that has an aggregate of the values up to each row."""
        return Table(self._native.with_running(name, _values(values), what))

    def filter(self, condition: Operand) -> "Table":
        """The rows where the condition is true."""
        return Table(self._native.filter(lit(condition)._native))

    def aggregate(self, /, **aggregates: Aggregate) -> "Table":
        """One row, of the aggregates of all rows."""
        return self.group_by([], **aggregates)

    def group_by(self, keys: Names, /, **aggregates: Aggregate) -> "Table":
        """A row for each combination of the keys that occurs, in the order of their first rows."""
        return Table(self._native.group_by(_columns(_names(keys)), _aggregates(aggregates)))

    def group_by_ids(self, ids: str | Expr, groups: int, /, **aggregates: Aggregate) -> "Table":
        """A row for each id below `groups`, in order, and one more if the ids can be null.

        An uploaded column can be null just if it had a null.
        """
        return Table(self._native.group_by_ids(_values(ids), groups, _aggregates(aggregates)))

    def join(
        self,
        right: "Table",
        on: Names,
        *,
        right_on: Names | None = None,
        how: Literal["inner", "left", "full", "semi", "anti"] = "inner",
    ) -> "Table":
        """The rows of both tables whose keys are equal, in the order of this one's rows.

        A null equals nothing. A right column whose name is taken gets `_right` added, but for a key
        in an inner or a left join, which is left out.
        """
        pairs = list(zip(_names(on), _names(on if right_on is None else right_on), strict=True))
        return Table(self._native.join(_checked(Table, "right", right)._native, pairs, how))

    def order_by(self, *keys: str | Expr | SortKey, limit: int | None = None) -> "Table":
        """The rows in the order of the keys, which rise unless they say otherwise. It is stable."""
        natives = [
            key._native if isinstance(key, SortKey) else _values(key).sort_key(False, False)
            for key in keys
        ]
        return Table(self._native.order_by(natives, limit))

    def take(self, indices: Any) -> "Table":
        """The rows at the integers of an array. An index that is null gives a row of nulls."""
        return Table(self._native.take(Table({"indices": indices}, device=self.device)._native))


def _checked(kind: type[T], argument: str, value: object) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"`{argument}` is a {type(value).__name__}, and not a {kind.__name__}")
    return value


def _names(names: Names) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _values(values: str | Expr) -> TableExpr:
    return (col(values) if isinstance(values, str) else _checked(Expr, "values", values))._native


def _columns(names: Sequence[str]) -> list[tuple[str, TableExpr]]:
    return [(name, col(_checked(str, "name", name))._native) for name in names]


def _aggregates(named: Mapping[str, Aggregate]) -> list[tuple[str, TableAggregate]]:
    return [(name, _checked(Aggregate, name, it)._native) for name, it in named.items()]
