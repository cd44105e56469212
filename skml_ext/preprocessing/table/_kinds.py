"""Decide what a column holds: numbers, dates, categories, lists, text or identifiers."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skml_ext._core.types import Array
from skml_ext.preprocessing.table._columns import Column, Columns, Values
from skml_ext.preprocessing.table._dates import from_serial, parse_date
from skml_ext.preprocessing.table._lists import (
    SEPARATORS,
    Cell,
    UnclearList,
    bracketed_items,
    is_bracketed,
    literal_items,
    split,
)
from skml_ext.preprocessing.table._numbers import parse_amount
from skml_ext.preprocessing.table._problems import DataError, quoted
from skml_ext.preprocessing.table._text import count_words
from skml_ext.preprocessing.table._words import is_no_number

KINDS = ("number", "date", "category", "list", "text", "identifier", "ignore")
MIXED = {"some numbers": "number", "some dates": "date"}

_IDENTIFIER = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uu?id|guid|pk)|^id[\W_].*|^(?:row|user|item|record|obj(?:ect)?)id"
    r"|^unnamed: 0(?:\.\d)?|^identifier|^row[\W_]?(?:no|nr|num|number|names?|index)?)$"
    r"|[a-z](?:Id|ID)$"
)
# A quantity can have such a name too, so the numbers must also count the rows.
_COUNTER = re.compile(
    r"(?i)(?:^|[\W_])(?:index|idx|ident|no|nr|nro|num|n[uú]m[eé]ro|number|nummer|serial|key|seq"
    r"|[#№]|n[°º]|номер)[._]?$|(?:[编序]号|番号|번호)$"
)
# These say less (PMID ends like acid), so the numbers must count many rows without a gap.
_MAY_COUNT = re.compile(
    r"(?i)id$|^(?:s/?no?|level_0|\.\.\.1|case|record|instance|example|sample|line|entry|item|obs)$"
)
_DATE = re.compile(r"(?i:(?:^|[\W_])date(?:$|[\W_])|^day$|_at$)|[a-z]Date$")
_SAMPLE = 2000
_MOST_UNITS = 4
_WORDS_IN_PROSE = 3.5
_SMALL_VOCABULARY = 20


def is_named_like_identifier(name: str) -> bool:
    return _IDENTIFIER.search(name) is not None


def seldom_repeat(n_distinct: int, n_rows: int) -> bool:
    """Whether values repeat too seldom to be categories."""
    return n_distinct == n_rows >= 10 or n_distinct > max(_SMALL_VOCABULARY, n_rows / 2)


def are_few(n_odd: int, n_cells: int) -> bool:
    """Whether so many cells can be slips of the hand, and not a second kind of value."""
    return n_odd <= 0.05 * n_cells or (n_odd == 1 and n_cells >= 5)


def choose_kinds(table: Columns, stated: Mapping[str, str]) -> dict[str, str]:
    """One of `KINDS` for each column: the stated one, or else what its values suggest."""
    stated = {str(name): kind for name, kind in stated.items()}
    if strangers := sorted(stated.keys() - set(table.names)):
        raise DataError(
            f"kinds names {quoted(*strangers)}, but the columns are {quoted(*table.names)}.",
            ["kinds"],
        )
    kinds = {}
    for column, n_missing in zip(table.columns, table.count_missing(), strict=True):
        n_filled = table.n_rows - n_missing
        kind = stated.get(column.name) or (infer_kind(table, column) if n_filled else "ignore")
        if kind in MIXED:
            kind = MIXED[kind] if _is_measure(column.values or (), n_filled) else "category"
        kinds[column.name] = kind
    return kinds


def _is_measure(distinct: Sequence[Cell], n_filled: int) -> bool:
    """Many numbers beside a stock phrase or two, such as "<0.2" or "pending", are measurements."""
    cells = distinct[:_SAMPLE]
    return seldom_repeat(len(distinct), n_filled) or (
        len(cells) > _SMALL_VOCABULARY and _measured_kind(cells, np.ones(len(cells))) in KINDS
    )


def infer_kind(table: Columns, column: Column) -> str:
    """One of `KINDS`, or of `MIXED` for numbers or dates among more than a few other words."""
    if column.declared in ("category", "date", "text"):
        return column.declared
    if column.values is None:
        if _numbers_the_rows(column.name, partial(table.numbers, column)):
            return "identifier"
        return (
            "date"
            if _DATE.search(column.name) and _are_serials(table.numbers(column))
            else "number"
        )
    values = table.values(column)
    cells, counts = _sample(values)
    if not cells:
        return "number"
    n_distinct, n_filled = len(values.distinct), int((values.codes >= 0).sum())
    if is_named_like_identifier(column.name) and _tell_rows_apart(n_distinct, n_filled):
        return "identifier"
    if _are_vectors(cells):
        return "number"
    is_rare = seldom_repeat(n_distinct, n_filled)
    measured = _measured_kind(cells, counts)
    if measured in ("number", "date"):
        return measured
    if list_separator(values) is not None:
        return "list"
    texts = [str(cell) for cell in cells]
    n_words = np.average([count_words(text) for text in texts], weights=counts)
    if is_rare and _look_like_codes(texts) and n_distinct >= 0.95 * n_filled:
        return "identifier"
    if measured and not (is_rare and n_words > 1.5):
        return measured
    if n_words >= _WORDS_IN_PROSE or (is_rare and (n_words > 1.5 or n_distinct > 0.9 * n_filled)):
        return "text"
    return "category"


def _sample(values: Values) -> tuple[list[Cell], Array]:
    """Values from all over the column, with the number of rows that each stands for."""
    counts = values.counts
    if len(counts) > _SAMPLE:
        codes = values.codes[values.codes >= 0]
        counts = np.bincount(codes[np.linspace(0, len(codes) - 1, _SAMPLE).astype(int)])
    present = np.flatnonzero(counts)
    return [values.distinct[i] for i in present.tolist()], counts[present]


def _numbers_the_rows(name: str, read: Callable[[], Array]) -> bool:
    is_identifier = is_named_like_identifier(name)
    is_counter = _COUNTER.search(name) is not None
    if not (is_identifier or is_counter or _MAY_COUNT.search(name)):
        return False
    numbers = read()
    numbers = numbers[np.isfinite(numbers)]
    distinct = np.unique(numbers)
    if (distinct % 1).any():
        return False
    if is_identifier:
        return _tell_rows_apart(len(distinct), len(numbers))
    if len(distinct) < max(2 if is_counter else 10, 0.95 * len(numbers)):
        return False
    is_in_order = is_counter and len(numbers) >= 10 and (np.diff(numbers) > 0).all()
    return bool(is_in_order or np.ptp(distinct) == len(distinct) - 1)


def _tell_rows_apart(n_distinct: int, n_rows: int) -> bool:
    """Ids are distinct, or nearly so where rows were resampled."""
    return n_distinct >= min(max(2, 0.95 * n_rows), max(_SMALL_VOCABULARY + 1, n_rows / 2))


def has_row_numbers(frame: pd.DataFrame) -> bool:
    """Whether a frame of numbers has a column of identifiers."""
    return any(
        _numbers_the_rows(str(name), partial(cells.to_numpy, float, na_value=np.nan))
        for name, cells in frame.items()
    )


def _are_serials(numbers: Array) -> bool:
    is_known = ~np.isnan(numbers)
    return bool(is_known.any() and not np.isnan(from_serial(numbers[is_known])).any())


def vector_of(cell: Cell) -> list[float] | None:
    """The numbers in a cell like [0.1, 0.7]."""
    with suppress(ValueError):
        return [float(item) for item in literal_items(cell) or ()] or None
    return None


def _are_vectors(cells: Sequence[Cell]) -> bool:
    """Lists of one length are measurements, unless they could be sets of numbered items."""
    if not vector_of(cells[0]):
        return False
    vectors = [vector_of(cell) or [] for cell in cells[:100]]
    return len(set(map(len, vectors))) == 1 and any(
        len(set(vector)) < len(vector) or any(number % 1 for number in vector) for vector in vectors
    )


def _measured_kind(cells: Sequence[Cell], counts: Array) -> str | None:
    words = {
        cell: int(count)
        for cell, count in zip(cells, counts, strict=True)
        if not (isinstance(cell, str) and is_no_number(cell))
    }
    total = sum(words.values())

    def parsed(parse: Callable[[str, Any], Any], *notations: Any) -> dict[Cell, Any]:
        texts = [word for word in words if isinstance(word, str)]
        found = {word: parse(word, way) for word in texts for way in notations[:1]}
        found |= {word: parse(word, notations[1]) for word in texts if found[word] is None}
        return {word: value for word, value in found.items() if value is not None}

    n_dates = sum(map(words.__getitem__, parsed(parse_date, True, False)))
    amounts = parsed(parse_amount, ".", ",")
    units: Counter[str] = Counter()
    for word, (_, unit) in amounts.items():
        units[unit] += words[word]
    usual = usual_units(units)
    # 1st, 2nd and 3rd are categories: each "unit" has hardly more than one number.
    n_numbers = sum(units[unit] for unit in usual) * (len(amounts) >= 3 * len(usual) - 3)
    best = max(n_dates, n_numbers)
    if best and are_few(total - best, total):
        return "date" if n_dates > n_numbers else "number"
    n_plain = max(n_dates, units[""])
    if are_few(n_plain, total):
        return None
    return "some dates" if n_dates > units[""] else "some numbers"


def usual_units(counts: Counter[str]) -> list[str]:
    """The units that are too common to be a slip."""
    common = counts.most_common(_MOST_UNITS)
    return [unit for unit, count in common if count >= 0.01 * counts.total()]


def _look_like_codes(texts: Sequence[str]) -> bool:
    lengths = [len(text) for text in texts]
    if any(" " in text or not text.isascii() for text in texts):
        return False
    with_digits = np.mean([any(map(str.isdigit, text)) for text in texts])
    return bool(np.ptp(lengths) == 0 or (with_digits > 0.8 and np.std(lengths) < 2))


def list_separator(values: Values) -> str | None:
    """What parts a column's lists: "" if they are in brackets, and None if it holds no lists."""
    cells, counts = _sample(values)
    if not cells:
        return None
    if np.average([_is_list(cell) for cell in cells], weights=counts) > 0.5:
        return ""
    texts = [cell for cell in cells if isinstance(cell, str)]
    separator = max(SEPARATORS[::-1], key=lambda mark: sum(mark in text for text in texts))
    lists = [split(text, separator) for text in texts]
    several = [items for items in lists if len(items) > 1]
    # "Paris, France" in every row is one value.
    if not several or (separator == "," and len(set(map(len, lists))) == 1):
        return None
    if np.mean([count_words(item) for items in lists for item in items]) >= _WORDS_IN_PROSE:
        return None
    seen = Counter(
        item
        for cell in values.distinct
        if isinstance(cell, str)
        for item in set(split(cell, separator))
    )
    recur = np.mean([seen[item] > 1 for items in several for item in items])
    return separator if recur > 0.3 and len(several) > 0.02 * len(lists) else None


def _is_list(cell: Cell) -> bool:
    with suppress(UnclearList):
        if literal_items(cell) is not None:
            return True
        if is_bracketed(cell) and "</" not in cell:
            n_items = len(bracketed_items(str(cell), None))
            return count_words(str(cell)) <= _WORDS_IN_PROSE * n_items
    return False
