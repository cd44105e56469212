"""A table's columns in one form, whether a file or a frame held them."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from skml_ext._core.types import Array, Matrix
from skml_ext.preprocessing.table._lists import Cell, as_cell
from skml_ext.preprocessing.table._numbers import number_text
from skml_ext.preprocessing.table._words import loosely


class Column(NamedTuple):
    """A column's name, its place in the cells, and its distinct values unless it holds numbers.

    `declared` is category, date, string or text, if the source says so. Such a date is seconds.
    """

    name: str
    position: int
    values: Sequence[Cell] | None = None
    declared: str | None = None


class Notation(NamedTuple):
    """What is known of how a table is written. Frames carry it in their `attrs`."""

    decimal: str | None = None
    day_first: bool | None = None
    # LIBSVM has no header, so a file lacks the columns that are 0 in all its rows.
    omits_zero_columns: bool = False


class Values(NamedTuple):
    """A column as its distinct values, and for each row a value's index or -1."""

    distinct: Sequence[Cell]
    codes: Array

    @classmethod
    def of(cls, cells: Array) -> Self:
        try:
            codes, distinct = pd.factorize(cells)
        except (TypeError, UnicodeError):  # Lists cannot be hashed.
            is_filled = ~pd.isna(cells)
            codes, distinct = np.where(is_filled, np.cumsum(is_filled) - 1, -1), cells[is_filled]
        else:
            with suppress(TypeError):  # Nearly always they are texts with nothing to trim.
                texts = distinct.tolist()
                if list(map(str.strip, texts)) == texts and all(texts):
                    return cls(texts, codes)
        index: dict[Cell, int] = {}
        merged = [
            -1 if cell == "" else index.setdefault(cell, len(index))
            for cell in map(as_cell, distinct)
        ]
        return cls(list(index), np.array([*merged, -1])[codes])

    @property
    def counts(self) -> Array:
        return np.bincount(self.codes + 1, minlength=len(self.distinct) + 1)[1:]

    def tidied(self, missing: Collection[str]) -> Self:
        """Without the values that no row has, and with gaps for those that are `missing`."""
        is_kept = (self.counts > 0) & np.array([v not in missing for v in self.distinct], bool)
        codes = np.append(np.where(is_kept, np.cumsum(is_kept) - 1, -1), -1)[self.codes]
        return type(self)(list(compress(self.distinct, is_kept)), codes)

    def in_order(self) -> Self:
        order = sorted(range(len(self.distinct)), key=lambda i: str(self.distinct[i]))
        codes = np.append(np.argsort(order), -1).astype(int)[self.codes]
        return type(self)([self.distinct[i] for i in order], codes)

    def as_numbers(self) -> Array:
        return np.where(self.codes < 0, np.nan, self.codes)

    def per_row(self, of_value: Iterable[float | None]) -> Array:
        return np.array([*of_value, np.nan], float)[self.codes]

    def first_row(self, value: Cell) -> int | None:
        rows = np.flatnonzero(self.codes == self.distinct.index(value))
        return int(rows[0]) if rows.size else None


@dataclass(frozen=True)
class Columns:
    """`cells` is float64, dense or CSC. It holds a value as its index, and a gap as NaN."""

    cells: Matrix
    columns: list[Column]
    notation: Notation = field(default_factory=Notation)

    @property
    def n_rows(self) -> int:
        return self.cells.shape[0]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def keep(self, columns: Iterable[Column]) -> Self:
        return replace(self, columns=list(columns))

    def block(self, columns: Sequence[Column]) -> Matrix:
        """A copy of some columns' cells."""
        positions = np.array([column.position for column in columns], int)
        return (
            self.cells[:, positions] if sp.issparse(self.cells) else self.cells.take(positions, 1)
        )

    def numbers(self, column: Column) -> Array:
        if not sp.issparse(self.cells):
            return self.cells[:, column.position]
        stored = slice(*self.cells.indptr[column.position : column.position + 2])
        numbers = np.zeros(self.n_rows)
        numbers[self.cells.indices[stored]] = self.cells.data[stored]
        return numbers

    def values(self, column: Column) -> Values:
        """The column as text, also if it holds numbers."""
        numbers = self.numbers(column)
        if column.values is not None:
            return Values(column.values, np.where(np.isnan(numbers), -1, numbers).astype(int))
        codes, distinct = pd.factorize(numbers, sort=True)
        return Values([number_text(number) for number in distinct], codes)

    def count_missing(self) -> Array:
        if sp.issparse(self.cells):
            gaps = np.flatnonzero(np.isnan(self.cells.data))
            positions = np.searchsorted(self.cells.indptr, gaps, side="right") - 1
            counts = np.bincount(positions, minlength=self.cells.shape[1])
        else:
            counts = np.isnan(self.cells).sum(axis=0)
        return counts[[column.position for column in self.columns]]

    def missing_by_name(self) -> dict[str, int]:
        counts = zip(self.names, self.count_missing().tolist(), strict=True)
        return {name: count for name, count in counts if count}


def match_names(names: Sequence[str], wanted: Sequence[str]) -> list[int | None]:
    """Where each wanted name is. An exact match goes before a loose one, which must be unique."""
    exact = {name: position for position, name in enumerate(names)}
    if all(name in exact for name in wanted):
        return [exact[name] for name in wanted]
    taken = set(wanted)
    free = {position: loosely(name) for name, position in exact.items() if name not in taken}
    counts = Counter(free.values())
    loose = {key: position for position, key in free.items() if counts[key] == 1}
    return [exact.get(name, loose.get(loosely(name))) for name in wanted]


def find_by_name(table: Columns, wanted: Sequence[str]) -> tuple[Columns, list[str]]:
    """The wanted columns in that order and under those names, and the names that are absent."""
    positions = match_names(table.names, wanted)
    blank = Column("", table.cells.shape[1])
    if table.notation.omits_zero_columns and None in positions:
        cells = sp.hstack([table.cells, sp.csc_matrix((table.n_rows, 1))], format="csc")
        table = Columns(cells, [*table.columns, blank], table.notation)
        positions = [-1 if position is None else position for position in positions]
    found = [
        Column(name, *table.columns[position][1:])
        for name, position in zip(wanted, positions, strict=True)
        if position is not None
    ]
    return table.keep(found), [n for n, p in zip(wanted, positions, strict=True) if p is None]
