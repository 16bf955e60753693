"""Tables with nulls on the GPU: filters, groups, joins and orders, with SQL's meanings.

A `Table` comes from anything that speaks Arrow's C data interface, such as PyArrow, Polars and
pandas, or from arrays that support DLPack. It goes back the same ways.

>>> sales = Table(arrow_table).filter(col("day") >= datetime.date(2024, 1, 1))
>>> best = sales.group_by("shop", total=col("price").sum()).order_by(col("total").descending())
>>> pyarrow.table(best)
"""

from ._expressions import Aggregate, Expr, SortKey, col, count_rows, lit
from ._tables import Table

__all__ = ["Aggregate", "Expr", "SortKey", "Table", "col", "count_rows", "lit"]
