"""How one column becomes numbers. The readers and `TableEncoder` both encode with these."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer

from skml_ext._core.state import stored
from skml_ext._core.types import Array, Matrix
from skml_ext.preprocessing.table._columns import Column, Columns, Values
from skml_ext.preprocessing.table._dates import day_comes_first, from_serial, parse_date
from skml_ext.preprocessing.table._flags import flag_value, word_for_one
from skml_ext.preprocessing.table._kinds import are_few, list_separator, usual_units, vector_of
from skml_ext.preprocessing.table._lists import (
    SEPARATORS,
    Cell,
    UnclearList,
    bracketed_items,
    is_bracketed,
    literal_items,
    split,
)
from skml_ext.preprocessing.table._numbers import (
    decimal_mark,
    number_text,
    parse_amount,
    parse_number,
)
from skml_ext.preprocessing.table._problems import Problems, quoted
from skml_ext.preprocessing.table._words import is_no_number, merge_spellings, spelling_key


@stored("table.Amounts")
@dataclass
class Amounts:
    """A number for each unit in use, such as minutes and seasons; 0 in the other units."""

    units: list[str]
    decimal: str | None = None

    @classmethod
    def fit(cls, table: Columns, column: Column) -> Self:
        if column.values is None:
            return cls([""])
        values = table.values(column)
        words = [str(value) for value in values.distinct]
        decimal = decimal_mark(words) or table.notation.decimal
        counts: Counter[str] = Counter()
        for word, count in zip(words, values.counts, strict=True):
            if amount := parse_amount(word, decimal or "."):
                counts[amount[1]] += int(count)
        units = sorted(usual_units(counts))
        # A bare number beside one unit is taken to have that unit.
        return cls([unit for unit in units if unit or len(units) != 2] or [""], decimal)

    def names(self, name: str) -> list[str]:
        if len(self.units) == 1:
            return [name]
        return [f"{name} ({unit})" if unit else name for unit in self.units]

    def encode(self, table: Columns, column: Column, problems: Problems) -> Array:
        if column.values is None and len(self.units) == 1:
            return table.numbers(column)[:, None]
        values = table.values(column)
        words = [str(value) for value in values.distinct]
        decimal = decimal_mark(words) or table.notation.decimal or self.decimal or "."
        place = {unit: i for i, unit in enumerate(self.units)}
        if len(self.units) == 1:
            place[""] = 0
        numbers = np.full((len(words) + 1, len(self.units)), np.nan)
        for row, word in zip(numbers, words, strict=False):
            number, unit = parse_amount(word, decimal) or (flag_value(word), "")
            if number is not None and unit in place:
                row[:] = 0
                row[place[unit]] = number
        wanted = "a number" + (f" in {quoted(*self.units)}" if any(self.units) else "")
        _warn_of_odd_cells(column, values, numbers[:-1, 0], wanted, problems)
        return numbers[values.codes]


@stored("table.Vectors")
@dataclass
class Vectors:
    """A number for each place in lists of one length, such as embeddings."""

    length: int

    def names(self, name: str) -> list[str]:
        return [f"{name}[{place}]" for place in range(self.length)]

    def encode(self, table: Columns, column: Column, problems: Problems) -> Array:
        values = table.values(column)
        numbers = np.full((len(values.distinct) + 1, self.length), np.nan)
        for row, vector in zip(numbers, map(vector_of, values.distinct), strict=False):
            if vector and len(vector) == self.length:
                row[:] = vector
        wanted = f"a list of {self.length} numbers"
        _warn_of_odd_cells(column, values, np.fmax.reduce(numbers[:-1], axis=1), wanted, problems)
        return numbers[values.codes]


def fit_measure(table: Columns, column: Column, kind: str) -> "Measure":
    """The encoding of a column of numbers or dates."""
    if kind == "date":
        return Dates.fit(table, column)
    vector = vector_of(column.values[0]) if column.values else None
    return Vectors(len(vector)) if vector else Amounts.fit(table, column)


@stored("table.Dates")
@dataclass
class Dates:
    """Seconds since 1970."""

    day_first: bool | None

    @classmethod
    def fit(cls, table: Columns, column: Column) -> Self:
        words = [str(value) for value in column.values or ()]
        tells = any(parse_date(word, True) != parse_date(word, False) for word in words[:2000])
        stated = table.notation.day_first
        return cls(day_comes_first(words) if stated is None and tells else stated)

    def names(self, name: str) -> list[str]:
        return [name]

    def encode(self, table: Columns, column: Column, problems: Problems) -> Array:
        if column.declared == "date":
            return table.numbers(column)[:, None]
        values = table.values(column)
        if column.values is None:
            seconds = from_serial(np.array(values.distinct, float))
            _warn_of_odd_cells(column, values, seconds, "a date", problems)
            return values.per_row(seconds)[:, None]
        words = [str(value) for value in values.distinct]
        day_first = self.day_first if table.notation.day_first is None else table.notation.day_first
        if day_first is None and (day_first := day_comes_first(words)) is None:
            word = next(w for w in words if day_comes_first([w]) != day_comes_first([]))
            problems.add(
                f"in column {quoted(column.name)}, {quoted(word)} could have the day or the month "
                "first. Pass day_first=True or day_first=False.",
                values.first_row(word),
                "day_first",
            )
            return np.full((table.n_rows, 1), np.nan)
        seconds = np.array([parse_date(word, day_first) for word in words], float)
        other = (
            np.array([parse_date(w, not day_first) for w in words], float)
            if np.isnan(seconds).any()
            else seconds
        )
        if not are_few(np.isnan(seconds).sum() - np.isnan(other).sum(), len(words)):
            word = words[np.argmax(np.isnan(seconds) & ~np.isnan(other))]
            problems.add(
                f"in column {quoted(column.name)}, {quoted(word)} does not have the "
                f"{'day' if day_first else 'month'} first, as expected. If no date has, pass "
                f"day_first={not day_first}.",
                values.first_row(word),
                "day_first",
            )
        _warn_of_odd_cells(column, values, seconds, "a date", problems)
        return values.per_row(seconds)[:, None]


Measure = Amounts | Vectors | Dates


def _warn_of_odd_cells(
    column: Column, values: Values, parsed: Array, wanted: str, problems: Problems
) -> None:
    unread = np.flatnonzero(np.isnan(parsed) & (values.counts > 0)).tolist()
    if odd := [i for i in unread if not is_no_number(str(values.distinct[i]))]:
        n_odd, words = values.counts[odd].sum(), [values.distinct[i] for i in odd]
        cells = "1 cell that is" if n_odd == 1 else f"{n_odd:,} cells that are"
        problems.warn(
            f"column {quoted(column.name)} has {cells} not {wanted}, and read as missing: "
            f"{quoted(*words)}.",
            values.first_row(words[0]),
        )


@stored("table.Indicators")
@dataclass
class Indicators:
    """A 0/1 column for each category, or for each item of a column of lists.

    `separator` is None for categories. Yes and no make a flag: one column, which is 1 for yes.
    """

    items: list[str]
    separator: str | None = None
    is_flag: bool = False

    @classmethod
    def of_categories(cls, table: Columns, column: Column) -> Self:
        words = [str(value) for value in table.values(column).distinct]
        if one := word_for_one(words):
            return cls([one], is_flag=True)
        is_declared = column.declared == "category"
        return cls(words if is_declared else _one_spelling_each(words))

    @classmethod
    def of_lists(cls, table: Columns, column: Column) -> Self:
        values = table.values(column)
        separator = list_separator(values)
        if separator is None:
            separator = max(SEPARATORS, key=lambda mark: sum(mark in v for v in values.distinct))
        items = (item for value in values.distinct for item in _items_in(value, separator))
        return cls(_one_spelling_each(items), separator)

    def names(self, name: str) -> list[str]:
        if self.is_flag and self.items == ["1"]:
            return [name]
        return [f"{name}={item}" for item in self.items]

    def encode(self, table: Columns, column: Column, problems: Problems) -> Matrix:
        """A CSR matrix, in which a gap and an unseen value have no 1."""
        values = table.values(column)
        if not self.items:
            return sp.csr_matrix((table.n_rows, 0))
        if self.is_flag:
            lists = [self.items * (flag_value(str(value)) or 0) for value in values.distinct]
        else:
            found = [_items_in(value, self.separator) for value in values.distinct]
            spelling = self._spellings({item for items in found for item in items})
            lists = [[spelling[item] for item in items] for items in found]
        return self._counter.transform([*lists, []])[values.codes]

    def _spellings(self, words: set[str]) -> dict[str, str]:
        """The item that each word stands for. A code like 007 may come back as 7 or 7.0."""
        exact, loose = self._counter.vocabulary_, self._loose_spellings
        return {
            word: word
            if word in exact
            else loose.get(spelling_key(word)) or loose.get(_as_number(word), "")
            for word in words
        }

    @cached_property
    def _counter(self) -> CountVectorizer:
        return CountVectorizer(
            analyzer=list, lowercase=False, vocabulary=self.items, binary=True, dtype=float
        ).fit([])

    @cached_property
    def _loose_spellings(self) -> dict[str, str]:
        return {key(item): item for key in (_as_number, spelling_key) for item in self.items}


def _as_number(word: str) -> str:
    number = parse_number(word, ".") if word[:1] in "+-.0123456789" else None
    return word if number is None else number_text(number)


def _one_spelling_each(words: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(merge_spellings(words).values()))


def _items_in(cell: Cell, separator: str | None) -> Sequence[str]:
    if separator is None:
        return [str(cell)]
    try:
        if (items := literal_items(cell)) is not None:
            return items
        if not separator and is_bracketed(cell):
            return bracketed_items(str(cell), None)
    except UnclearList:
        return []
    return split(str(cell), separator or ",")
