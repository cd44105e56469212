"""Decide what each CSV column holds: numbers, dates or categories."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skml_ext._core.types import Array
from skml_ext.datasets._files import file_error, quoted
from skml_ext.datasets._numbers import decimal_mark, parse_number, resembles_number
from skml_ext.datasets._table import Column, seconds_since_1970
from skml_ext.datasets._words import is_named_like_identifier, is_prose

MISSING = ["", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"]
# These could be categories, so they count as missing only among numbers.
_MISSING_NUMBER = {"", "na", "n/a", "n.a.", "nan", "null", "none", "-", "–", "—", "--", "."}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class _Text(NamedTuple):
    """A column as its distinct words, and for each row a word's index or -1."""

    words: list[str]
    codes: Array

    def per_row(self, value_of_word: Sequence[float]) -> Array:
        return np.append(np.array(value_of_word, float), np.nan)[self.codes]


class ColumnReader:
    """Fills `cells` from a frame, in which pandas has converted the columns of plain numbers."""

    def __init__(
        self, path: Path, frame: Any, names: Sequence[str], line_of_row: Callable[[int], int]
    ) -> None:
        self._path, self._frame, self._names, self._line_of_row = path, frame, names, line_of_row
        self._is_text = [dtype.kind not in "fiu" for dtype in frame.dtypes]
        self.cells = np.full(frame.shape, np.nan, order="F")

    def label(self, position: int) -> Column:
        if self._is_text[position]:
            return self._categories(position, self._text(position), missing=[""])
        return self._numbers(position, self._frame[position].to_numpy())

    def features(
        self, positions: Sequence[int], categorical: set[int], decimal: str | None, *, strict: bool
    ) -> list[Column]:
        """With `strict`, a point is not taken for the decimal mark unless some number shows it."""
        texts = {p: self._text(p) for p in positions if self._is_text[p]}
        decimal = decimal or decimal_mark(
            word for p, text in texts.items() if p not in categorical for word in text.words
        )
        columns = []
        for position in positions:
            if position not in texts:
                columns.append(self._numbers(position, self._frame[position].to_numpy()))
            elif position in categorical:
                column = self._categories(position, texts[position], MISSING)
                columns.append(column._replace(declared=True))
            else:
                if decimal is None:
                    self._refuse_ambiguous(position, texts[position], ".," if strict else ",")
                columns.append(self._typed(position, texts[position], decimal or "."))
        return columns

    def _text(self, position: int) -> _Text:
        codes, words = self._frame[position].factorize()
        return _Text([str(word).strip("\0").strip() for word in words], codes)

    def _numbers(self, position: int, values: Array) -> Column:
        self.cells[:, position] = values
        # An empty column fits whatever the other file of a pair has there.
        is_empty = np.isnan(self.cells[:, position]).all()
        return Column(self._names[position], position, () if is_empty else None)

    def _categories(self, position: int, text: _Text, missing: Sequence[str]) -> Column:
        index = {word: i for i, word in enumerate(sorted(set(text.words).difference(missing)))}
        self.cells[:, position] = text.per_row([index.get(word, np.nan) for word in text.words])
        return Column(self._names[position], position, tuple(index))

    def _typed(self, position: int, text: _Text, decimal: str) -> Column:
        name = self._names[position]
        words = [w for w in text.words if w not in MISSING and w.lower() not in _MISSING_NUMBER]
        dates = bool(words) and _seconds(words[0]) is not None
        values = {word: _seconds(word) if dates else parse_number(word, decimal) for word in words}
        numbers = {word: value for word, value in values.items() if value is not None}
        if numbers and len(numbers) == len(values):
            return self._numbers(
                position, text.per_row([numbers.get(w, np.nan) for w in text.words])
            )
        suspects = sum(word in numbers or resembles_number(word) for word in words)
        is_left_out = is_prose(name, len(words), len(text.codes)) and (
            2 * suspects < len(words) or is_named_like_identifier(name)
        )
        if suspects and not is_left_out:
            word = next(word for word in words if word not in numbers)
            raise self._error(
                text,
                word,
                f"column {quoted(name)} seems to hold numbers or dates, but {quoted(word)} is not "
                f"a number like 1{decimal}5 or a date like 2024-01-31. Correct it, or pass "
                f"categorical=[{name!r}] or ignore=[{name!r}].",
            )
        return self._categories(position, text, MISSING)

    def _refuse_ambiguous(self, position: int, text: _Text, marks: str) -> None:
        for word in text.words:
            if any(mark in word for mark in marks) and parse_number(word, ".") is not None:
                raise self._error(
                    text,
                    word,
                    f"{quoted(word)} in column {quoted(self._names[position])} could have a "
                    "decimal mark or a thousands mark. Pass decimal='.' or decimal=','.",
                )

    def _error(self, text: _Text, word: str, cause: str) -> ValueError:
        row = int(np.argmax(text.codes == text.words.index(word)))
        return file_error(self._path, cause, self._line_of_row(row))


def _seconds(word: str) -> float | None:
    try:
        return seconds_since_1970(datetime.fromisoformat(word)) if _ISO_DATE.match(word) else None
    except ValueError:
        return None
