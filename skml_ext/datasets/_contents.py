"""A file's rows as every format hands them over, before anything is decoded or encoded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from skml_ext._core.types import Array
from skml_ext.datasets._files import locate
from skml_ext.datasets._mulan import Parents
from skml_ext.datasets._selection import Request, Roles
from skml_ext.preprocessing.table._columns import Column, Columns, Notation
from skml_ext.preprocessing.table._problems import DataError, Problems

# A reader gives up after so many bad rows.
MOST_ERRORS = 50
VALUES_IN_A_PART = 2**21


@dataclass
class Contents:
    """`errors` are those of rows that had to be skipped; they are raised with any others."""

    path: Path
    features: Columns
    labels: Columns
    line_of_row: Callable[[int], int] | None = None
    id_name: str | None = None
    ids: Array | None = None
    weights: Array | None = None
    parents: Parents | None = None
    # The labels of a column of tags, where the format fixes them and their order.
    tag_names: list[str] | None = None
    # In a spreadsheet a blank can mean no. Where a format spells out "missing", it cannot.
    has_blanks: bool = False
    # Not so in LIBSVM and MATLAB files, where a test file cannot be asked for them by name.
    label_columns_have_names: bool = True
    declares_categories: bool = False
    errors: list[DataError] = field(default_factory=list)

    def problems(self) -> Problems:
        def place(row: int | None) -> str:
            if row is None or self.line_of_row is None:
                return locate(self.path) + ("" if row is None else f", row {row + 1}")
            return locate(self.path, self.line_of_row(row))

        return Problems(place, self.errors)


def by_role(
    request: Request,
    roles: Roles,
    cells: Array,
    columns: Sequence[Column],
    decimal: str | None = None,
) -> Contents:
    """The contents of a file whose columns, in the file's order, all lie in `cells`."""
    options = request.options
    table = Columns(cells, [], Notation(decimal or options.decimal, options.day_first))
    features = [columns[position] for position in roles.features]
    contents = Contents(
        request.path,
        table.keep(
            _as_category(table, column) if position in roles.categorical else column
            for position, column in zip(roles.features, features, strict=True)
        ),
        table.keep(columns[position] for position in roles.labels),
        parents=roles.parents,
    )
    if roles.id is not None:
        distinct, codes = table.values(columns[roles.id])
        contents.id_name = columns[roles.id].name
        contents.ids = np.array([*map(str, distinct), ""], dtype=object)[codes]
    return contents


def _as_category(table: Columns, column: Column) -> Column:
    if column.values and column.declared is None and not sp.issparse(table.cells):
        values = table.values(column).in_order()
        table.cells[:, column.position] = values.as_numbers()
        column = column._replace(values=values.distinct)
    return column._replace(declared="category")
