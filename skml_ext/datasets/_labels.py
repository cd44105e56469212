"""Decode label columns by their values, and refuse any that is not a clear yes, no or unknown."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from skml_ext._core.memory import require_memory
from skml_ext._core.types import Array, Matrix
from skml_ext.datasets._contents import Contents
from skml_ext.preprocessing.table._columns import Column, Columns
from skml_ext.preprocessing.table._flags import flag_value
from skml_ext.preprocessing.table._numbers import number_text, parse_number
from skml_ext.preprocessing.table._problems import quoted
from skml_ext.preprocessing.table._words import is_no_number, loosely

SPELLINGS = "0/1, -1/+1, true/false or yes/no, or a mark such as x and blanks"

_MARKS = {"x", "×", "*", "+", "•", "●", "√", "✓", "✔", "✅", "☑", "☒", "checked", "on"}
_CROSSES = {"☐", "unchecked", "off"}
_BLANKS = {"-", "–", "—"}
# While a column is decoded, these stand beside 0 and 1. A blank is NaN.
_MARK, _UNKNOWN, _ODD = 2.0**60, 2.0**61, 2.0**62
_MOST_DENSE_LABELS, _MOST_DENSE_CELLS = 1000, 2**25


def label_value(word: str, name: str = "") -> float | None:
    """What a label's cell says; None if it is not one of the spellings."""
    if (flag := flag_value(word)) is not None:
        return flag
    if (number := parse_number(word, ".") or parse_number(word, ",")) in (1, -1):
        return number
    plain = loosely(word).rstrip("\N{VARIATION SELECTOR-16}")
    if plain in _MARKS or plain == loosely(name):
        return _MARK
    if plain in _CROSSES:
        return 0
    return np.nan if plain in _BLANKS else _UNKNOWN if is_no_number(word) else None


def decode_flags(parts: Sequence[Contents]) -> list[Matrix]:
    """y for each file, from a column per label. The files are read by one convention."""
    ys = [_values(part.labels) for part in parts]
    stored = [y.data if sp.issparse(y) else y for y in ys]
    has_zeros = any((y == 0).any() for y in stored) or any(
        sp.issparse(y) and y.nnz < y.shape[0] * y.shape[1] for y in ys
    )
    has_noes = has_zeros or any((y == -1).any() for y in stored)
    for part, y, cells in zip(parts, ys, stored, strict=True):
        if part.has_blanks:
            # Beside a written no, a blank is unknown. Beside nothing but marks, it is the no.
            is_marked = (y == _MARK).any(axis=0) & ~(y <= 0).any(axis=0)
            # A word like "checked" in every row, beside columns of 0 and 1, is a remark.
            y[:, (y == _MARK).all(axis=0) & has_noes] = _ODD
            y[np.isnan(y) & (is_marked | (not has_noes and bool((y > 0).any())))] = 0
        cells[cells == _MARK] = 1
        cells[cells == _UNKNOWN] = np.nan
        if not has_zeros:
            cells[cells == -1] = 0
        _refuse_strays(part, y)
    return ys


def _values(table: Columns) -> Matrix:
    y = table.block(table.columns)
    written = {
        place: table.values(column).per_row(_meanings(column))
        for place, column in enumerate(table.columns)
        if column.values is not None
    }
    if not sp.issparse(y):
        for place, values in written.items():
            y[:, place] = values
    elif written:
        order = np.arange(y.shape[1])
        order[list(written)] = len(order) + np.arange(len(written))
        columns = [sp.csc_matrix(values[:, None]) for values in written.values()]
        y = sp.hstack([y, *columns], format="csc")[:, order]
    return y


def _meanings(column: Column) -> list[float]:
    meanings = (label_value(str(word), column.name) for word in column.values or ())
    return [_ODD if meaning is None else meaning for meaning in meanings]


def _refuse_strays(part: Contents, y: Matrix) -> None:
    """Name the first odd cell of each column; or an odd value that a column only declares."""
    cells = y.data if sp.issparse(y) else y
    is_stray = (cells != 0) & (cells != 1) & ~np.isnan(cells)
    firsts: dict[int, int | None] = {}
    if is_stray.any():
        strays = (
            sp.csc_matrix((is_stray, y.indices, y.indptr), y.shape) if sp.issparse(y) else is_stray
        )
        firsts = {column: row for row, column in np.transpose(strays.nonzero())[::-1].tolist()}
    problems = part.problems()
    for place, column in enumerate(part.labels.columns):
        if (row := firsts.get(place)) is not None:
            number = part.labels.numbers(column)[row]
            value = quoted(column.values[int(number)]) if column.values else number_text(number)
        elif column.declared and _ODD in (meanings := _meanings(column)):
            value = quoted((column.values or ())[meanings.index(_ODD)])
        else:
            continue
        advice, options = "If this is a feature, check which labels you asked for.", []
        if value in ("-1", "'-1'"):
            advice = "Beside 0, -1 could mean no or unknown: write 0 or ?."
        elif part.has_blanks and y.shape[1] == 1:
            advice, options = f"{advice} If these are tags, pass tag_separator.", ["tag_separator"]
        cause = f"label {quoted(column.name)} has the value {value}. A label holds {SPELLINGS}."
        problems.add(f"{cause} {advice}", row, *options)


def as_label_matrix(y: Matrix, sparse: bool | None) -> Array | Matrix:
    """y as integers unless it has unknowns, and sparse if it is large."""
    n_rows, n_labels = y.shape
    if sparse is None:
        sparse = n_labels > _MOST_DENSE_LABELS or n_rows * n_labels > _MOST_DENSE_CELLS
    dtype = np.float64 if np.isnan(y.data if sp.issparse(y) else y).any() else np.int64
    if sparse:
        y = sp.csr_matrix(y, dtype=dtype)
        y.eliminate_zeros()
        return y
    what = f"A table of {n_rows:,} rows by {n_labels:,} labels"
    require_memory(8 * n_rows * n_labels, what, "Pass sparse_labels=True.")
    return y.astype(dtype).toarray(order="C") if sp.issparse(y) else y.astype(dtype, order="C")
