"""Cut rows into the parts that can be taken away: cells, stored entries, list items and words."""

import re
from collections import defaultdict
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from skml_ext._core.types import Array
from skml_ext.preprocessing.table._text import _WORDS_ONLY

_TERMS = {
    # The encoder's words, then runs of punctuation such as ":)", then any other sign.
    "text": re.compile(rf"{_WORDS_ONLY.pattern}|[!-/:-@\[-^`{{-~]+|\S"),
    "list": re.compile(r"""[^\s,;|<>\[\]'"](?:[^,;|<>\[\]]*[^\s,;|<>\[\]'"])?"""),
}


class Removals(NamedTuple):
    """Copies of `rows`, in which copy `copies[i]` loses part `parts[i]`."""

    rows: Array
    copies: Array
    parts: Array


class Parts(Protocol):
    """Row i has the parts numbered from `starts[i]` up to `starts[i + 1]`."""

    starts: Array
    # Whether the two stand-ins for each part differ.
    has_two_stand_ins: Array
    # Roughly how many values a copy of each row takes.
    row_sizes: Array
    # A row with more parts than this has them tried in groups first.
    most_alone: int

    def without(self, removals: Removals, stand_in: int) -> Any:
        """The copies, in the form that the model takes."""

    def describe(self, part: int) -> tuple[str, Any]:
        """The name of a part, and its value."""


class DenseParts:
    """The cells of an array that differ from one of their column's two stand-ins."""

    most_alone = 2000

    def __init__(self, X: Array, stand_ins: Array, names: Any, as_given: Any) -> None:
        self._X, self._stand_ins, self._names, self._as_given = X, stand_ins, names, as_given
        self._rows, self._columns = np.nonzero((stand_ins[0] != X) | (stand_ins[1] != X))
        self.starts = np.searchsorted(self._rows, np.arange(len(X) + 1))
        self.has_two_stand_ins = (stand_ins[0] != stand_ins[1])[self._columns]
        self.row_sizes = np.full(len(X), X.shape[1])

    def without(self, removals: Removals, stand_in: int) -> Any:
        copies, columns = self._X[removals.rows], self._columns[removals.parts]
        copies[removals.copies, columns] = self._stand_ins[stand_in, columns]
        return self._as_given(copies)

    def describe(self, part: int) -> tuple[str, Any]:
        column = self._columns[part]
        return _name(self._names, column), self._X[self._rows[part], column].item()


class SparseParts:
    """The stored entries of a CSR matrix. Zero stands in for each."""

    most_alone = 200

    def __init__(self, X: Any, names: Any, as_given: Any) -> None:
        self._X, self._names, self._as_given = X, names, as_given
        self.starts = X.indptr.astype(np.intp)
        self.has_two_stand_ins = np.zeros(X.nnz, dtype=bool)
        self.row_sizes = 2 * np.diff(self.starts)

    def without(self, removals: Removals, stand_in: int) -> Any:
        copies = self._X[removals.rows]
        shifts = copies.indptr[:-1] - self.starts[removals.rows]
        copies.data[removals.parts + shifts[removals.copies]] = 0
        copies.eliminate_zeros()
        return self._as_given(copies)

    def describe(self, part: int) -> tuple[str, Any]:
        return _name(self._names, self._X.indices[part]), self._X.data[part].item()


class ColumnPart(NamedTuple):
    """How to take a column apart: a "text" into words, a "list" into items, or else whole."""

    kind: str
    stand_ins: tuple[Any, ...] = (None, None)


class _Piece(NamedTuple):
    column: Any
    value: Any
    # Where a word or item occurs in its cell; empty for a whole cell.
    spans: list[tuple[int, int]]


class TableParts:
    """The words, items and other cells of a DataFrame's `columns`."""

    most_alone = 100

    def __init__(self, X: pd.DataFrame, columns: dict[Any, ColumnPart], as_given: Any) -> None:
        self._X, self._columns, self._as_given = X, columns, as_given
        cells = zip(*(X[name].tolist() for name in columns), strict=True)
        by_row = [
            [p for name, cell in zip(columns, row, strict=True) for p in self._cut(name, cell)]
            for row in cells
        ]
        self._pieces = [piece for pieces in by_row for piece in pieces]
        self.starts = np.cumsum([0, *map(len, by_row)])
        pairs = (columns[piece.column].stand_ins for piece in self._pieces)
        self.has_two_stand_ins = np.array([not _same(*pair) for pair in pairs], dtype=bool)
        # A model may make a dozen features of each word.
        self.row_sizes = X.shape[1] + 24 * np.diff(self.starts)

    def _cut(self, name: Any, cell: Any) -> list[_Piece]:
        kind, stand_ins = self._columns[name]
        if kind not in _TERMS or not isinstance(cell, str):
            return [] if all(_same(cell, s) for s in stand_ins) else [_Piece(name, cell, [])]
        pieces: dict[str, _Piece] = {}
        for match in _TERMS[kind].finditer(cell.replace("’", "'") if kind == "text" else cell):
            term = match[0].lower() if kind == "text" else match[0]
            pieces.setdefault(term, _Piece(name, term, [])).spans.append(match.span())
        return list(pieces.values())

    def without(self, removals: Removals, stand_in: int) -> Any:
        changes: dict[Any, dict[int, list[tuple[int, int]]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for copy, part in zip(removals.copies.tolist(), removals.parts.tolist(), strict=True):
            piece = self._pieces[part]
            changes[piece.column][copy] += piece.spans
        copies = self._X.take(removals.rows).reset_index(drop=True)
        for name, spans_by_copy in changes.items():
            cells, whole = copies[name].tolist(), self._columns[name].stand_ins[stand_in]
            for copy, spans in spans_by_copy.items():
                cells[copy] = _erased(cells[copy], spans) if spans else whole
            copies[name] = _like(copies[name], cells)
        return self._as_given(copies)

    def describe(self, part: int) -> tuple[str, Any]:
        column, value, spans = self._pieces[part]
        if not spans:
            return str(column), np.nan if _same(value, None) else value
        return value if len(self._columns) == 1 else f"{column}: {value}", None


def _name(names: Any, column: int) -> str:
    return f"x{column}" if names is None else str(names[column])


def _same(first: Any, second: Any) -> bool:
    if not (pd.api.types.is_scalar(first) and pd.api.types.is_scalar(second)):
        return False
    blanks = pd.isna(first), pd.isna(second)
    return all(blanks) if any(blanks) else bool(first == second)


def _erased(text: str, spans: list[tuple[int, int]]) -> str:
    edges = [0, *(edge for span in sorted(spans) for edge in span), len(text)]
    return " ".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def _like(column: pd.Series, cells: list[Any]) -> pd.Series:
    """Keep the categories that a model may expect; let any other type widen."""
    if column.dtype.name == "category" and {*cells} <= {*column.cat.categories, None, np.nan}:
        return pd.Series(cells, dtype=column.dtype)
    return pd.Series(cells)
