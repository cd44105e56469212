"""Turn ARFF's rows into numbers, and gather them compactly."""

import re
from array import array
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from math import inf, nan
from operator import call

import numpy as np
import scipy.sparse as sp

from skml_ext._core.types import Matrix
from skml_ext.datasets.formats._arff_header import (
    QUESTION_MARK,
    Attribute,
    strptime_format,
    words,
)
from skml_ext.preprocessing.table._dates import seconds_since_1970
from skml_ext.preprocessing.table._problems import quoted

_WEIGHT = re.compile(r"(?<=[\s,}])\{\s*([\w.+-]+)\s*\}$")
_PLAIN_SPARSE = re.compile(r"\{(?:\d++ [!#-&(-+\--z]++, ?+)*+(?:\d++ [!#-&(-+\--z]++)?\}", re.ASCII)


class NominalCodes(dict[str, float]):
    """Each word's index. Any word is welcome in a string, but only the declared in a nominal."""

    def __init__(self, declared: Iterable[str], *, is_open: bool) -> None:
        super().__init__((word, float(i)) for i, word in enumerate(declared))
        self.words = [word.replace(QUESTION_MARK, "?") for word in self]
        self._is_open = is_open
        self.setdefault("?", nan)

    def __missing__(self, word: str) -> float:
        if self._is_open:
            self[word] = float(len(self.words))
            self.words.append(word.replace(QUESTION_MARK, "?"))
        elif self.words == ["0", "1"] and word.rstrip("0") in ("0.", "1."):
            self[word] = float(word)
        else:
            raise ValueError(f"not among the declared {quoted(*self.words)}")
        return self[word]


class RowParser:
    """Some rows of a file. A string's words start with "", the value of one that is omitted."""

    def __init__(self, attributes: Sequence[Attribute]) -> None:
        self._attributes = attributes
        self.codes: dict[int, NominalCodes] = {}
        self._convert: list[Callable[[str], float]] = []
        shared: dict[tuple[str, ...], NominalCodes] = {}
        for position, (_, kind, _, values, date_format) in enumerate(attributes):
            if kind == "nominal":
                shared[values] = shared.get(values) or NominalCodes(values, is_open=False)
                self.codes[position] = shared[values]
            elif kind in ("string", "hierarchical"):
                self.codes[position] = NominalCodes([""], is_open=True)
            if position in self.codes:
                self._convert.append(self.codes[position].__getitem__)
            else:
                self._convert.append(_date_reader(date_format) if kind == "date" else float)
        self._dense, self._stored, self._indices = array("d"), array("d"), array("i")
        self._row_ends, self._is_sparse = array("q", [0]), array("b")
        self.line_numbers, self.weights = array("q"), array("d")

    @property
    def n_values(self) -> int:
        return len(self._dense) + 2 * len(self._stored) + 2 * len(self.weights)

    def add(self, number: int, line: str) -> None:
        """Raises a ValueError with the cause, and then keeps nothing of the line."""
        weight = 1.0
        if line[-1] == "}" and (found := _WEIGHT.match(line, max(1, line.rfind("{")))):
            line, weight = line[: found.start()].rstrip(", \t"), _weight(found[1])
        if is_sparse := line.startswith("{"):
            positions, values = self._sparse_row(line.rstrip(", \t"))
            self._stored.fromlist(self._numbers(positions, values))
            self._indices.fromlist(positions)
            self._row_ends.append(len(self._indices))
        elif values := words(line):
            if len(values) != (width := len(self._convert)):
                advice = " Decimals take a point, and text with spaces needs quotes."
                raise ValueError(
                    f"expected {width} values, one per attribute, but found {len(values)}."
                    + advice * (len(values) > width)
                )
            self._dense.fromlist(self._numbers(None, values))
        else:
            return
        self._is_sparse.append(is_sparse)
        self.line_numbers.append(number)
        self.weights.append(weight)

    def _sparse_row(self, line: str) -> tuple[list[int], list[str]]:
        width = len(self._convert)
        if _PLAIN_SPARSE.fullmatch(line):
            found = line[1:-1].replace(",", " ").split()
        else:
            found = words(line[1:-1]) if line.endswith("}") else [line]
        try:
            positions = list(map(int, found[::2]))
        except ValueError:
            positions = [-1]
        if len(found) % 2 or (positions and not 0 <= min(positions) <= max(positions) < width):
            raise ValueError(
                f"cannot read {quoted(line)} as {{index value, ...}} with indices from 0 to "
                f"{width - 1}."
            )
        if len(set(positions)) < len(positions):
            raise ValueError("the row gives the same index twice.")
        return positions, found[1::2]

    def _numbers(self, positions: list[int] | None, values: list[str]) -> list[float]:
        convert = self._convert if positions is None else [self._convert[p] for p in positions]
        try:
            return list(map(call, convert, values))
        except ValueError:
            numbers = []
        for position, read, value in zip(
            positions or range(len(values)), convert, values, strict=True
        ):
            try:
                numbers.append(nan if value == "?" else read(value))
            except ValueError as error:
                cause = "not a number. A missing value is written ?" if read is float else error
                name, value = self._attributes[position].name, value.replace(QUESTION_MARK, "?")
                cause = f"{quoted(name)} has the value {quoted(value)}, which is {cause}."
                raise ValueError(cause) from None
        return numbers

    def cells(self) -> Matrix:
        """An array if every row is dense, else a CSC matrix."""
        width = len(self._convert)
        dense = np.asarray(self._dense).reshape(-1, width)
        if not any(self._is_sparse):
            return dense
        entries = self._stored, self._indices, self._row_ends
        sparse = sp.csr_matrix(entries, shape=(len(self._row_ends) - 1, width))
        if dense.size:
            file_order = np.argsort(np.argsort(self._is_sparse, kind="stable"))
            sparse = sp.vstack([sp.csr_matrix(dense), sparse], format="csr")[file_order]
        return sparse.tocsc()


def _weight(word: str) -> float:
    with suppress(ValueError):
        if 0 <= (weight := float(word)) < inf:
            return weight
    raise ValueError(f"{quoted(word)} is not an instance weight: a number that is not below 0.")


def _date_reader(java_format: str) -> Callable[[str], float]:
    pattern = strptime_format(java_format) or ""

    def read(word: str) -> float:
        try:
            return seconds_since_1970(datetime.strptime(word, pattern))
        except (ValueError, re.error):
            raise ValueError(f"not in its date format, {java_format}") from None

    return read
