"""Decode label columns by their values, and refuse any that is not a clear 0 or 1."""

import numpy as np
import scipy.sparse as sp

from skml_ext._core.memory import require_memory
from skml_ext._core.types import Array, Matrix
from skml_ext.datasets._files import file_error, quoted
from skml_ext.datasets._flags import FLAG_SPELLINGS, first_non_binary, flag_value
from skml_ext.datasets._indicators import Indicators, column_values, expand
from skml_ext.datasets._table import Column, Table


def decode_flags(table: Table) -> Array:
    """y from a column per label."""
    y = expand(table.cells, table.labels, [_plan(table, column) for column in table.labels])
    if stray := first_non_binary(y, allow_nan=False):
        raise _bad_cell(table, *stray)
    return as_label_array(y)


def as_label_array(y: Matrix) -> Array:
    n_rows, n_labels = y.shape
    require_memory(
        8 * n_rows * n_labels,
        f"A table of {n_rows:,} rows by {n_labels:,} labels",
        "Keep fewer labels or rows.",
    )
    y = y.astype(np.int64)
    return y.toarray() if sp.issparse(y) else y


def first_line_with(table: Table, column: Column, category: str) -> int | None:
    code = (column.categories or ()).index(category)
    rows = np.flatnonzero(column_values(table.cells, column.position) == code)
    return table.line_of_row(rows[0]) if rows.size else None


def _plan(table: Table, column: Column) -> Indicators:
    flags = {category: flag_value(category) for category in column.categories or ()}
    for category, flag in flags.items():
        if flag is None:
            raise file_error(
                table.path,
                f"label {quoted(column.name)} has the value {quoted(category)}. {_advice(table)}",
                first_line_with(table, column, category),
            )
    return Indicators([column.name], {category: 0 for category, flag in flags.items() if flag})


def _bad_cell(table: Table, row: int, label: int, value: float) -> ValueError:
    name = quoted(table.labels[label].name)
    if np.isnan(value):
        cause = f"label {name} is missing, which is not the same as 0. Fill it in, or drop the row."
    else:
        cause = f"label {name} has the value {value:.15g}. {_advice(table)}"
    return file_error(table.path, cause, table.line_of_row(row))


def _advice(table: Table) -> str:
    return (
        f"A label holds {FLAG_SPELLINGS}. If this is a feature, check which labels you asked for."
        + (" If these are tags, pass tag_separator." if table.may_hold_tags else "")
    )
