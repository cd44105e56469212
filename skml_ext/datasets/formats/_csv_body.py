"""The rows of a CSV file below its header, read by pandas a block at a time."""

import csv
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd

from skml_ext._core.types import Array
from skml_ext.datasets._contents import MOST_ERRORS
from skml_ext.datasets._files import file_error
from skml_ext.datasets.formats._csv_layout import Record, records
from skml_ext.preprocessing.table._columns import Values
from skml_ext.preprocessing.table._problems import DataError

Opener = Callable[[], AbstractContextManager[IO[str]]]

# Before 3.1, pandas drops a number's last digits unless told not to.
_IS_EXACT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
_EXACT: dict[str, str] = {} if _IS_EXACT else {"float_precision": "round_trip"}


class Block(NamedTuple):
    """Some rows. `cells` has a text column's indices into `texts`; `records` counts blank rows."""

    cells: Array
    texts: dict[int, list[Any]]
    records: Array

    def values(self, position: int) -> Values:
        return Values(
            self.texts[position], np.nan_to_num(self.cells[:, position], nan=-1).astype(int)
        )

    def take(self, rows: Array) -> "Block":
        return self if rows.all() else Block(self.cells[rows], self.texts, self.records[rows])


class Inspection(NamedTuple):
    """What pandas does not tell: the rows that do not fit, and which blank ones have separators."""

    faults: dict[tuple[int, int], DataError]
    blank_rows: set[int]


@dataclass
class Body:
    """`n_named` columns have names, and a row may end in empty cells up to `width`."""

    path: Path
    open: Opener
    separator: str
    lines_before: int
    n_named: int
    width: int
    quoting: int = csv.QUOTE_MINIMAL

    def blocks(self, n_rows: int, as_text: set[int], **options: Any) -> Iterator[Block]:
        """Raises csv.Error where a row does not fit. A column of anything but numbers is text."""
        n_before = 0
        for frame in self._frames(n_rows, dtype=dict.fromkeys(as_text, object) or None, **options):
            is_number = [dtype.kind in "fiu" for dtype in frame.dtypes]
            texts = {
                p: Values.of(frame[p].to_numpy(object)) for p, n in enumerate(is_number) if not n
            }
            cells = np.empty(frame.shape, order="F")
            for position, series in enumerate(frame.items()):
                is_text = position in texts
                cells[:, position] = (
                    texts[position].as_numbers() if is_text else series[1].to_numpy()
                )
            # pandas pads a short row with missing values, which would hide a shifted column.
            gaps = np.isnan(cells[:, self.n_named - 1 :])
            has_breaks = any("\n" in "".join(map(str, v.distinct)) for v in texts.values())
            if (gaps[:, 0].any() or not gaps[:, 1:].all() or has_breaks) and self.inspection.faults:
                raise csv.Error
            distinct = {p: list(values.distinct) for p, values in texts.items() if p < self.n_named}
            yield Block(cells[:, : self.n_named], distinct, n_before + np.arange(len(frame)))
            n_before += len(frame)

    def _frames(self, n_rows: int, **options: Any) -> Iterator[pd.DataFrame]:
        """One row per record, blank ones too, so that a row's line can be found again."""
        with self.open() as file:
            deque(islice(file, self.lines_before), maxlen=0)
            try:
                reader = pd.read_csv(
                    _WithoutNul(file),
                    sep=self.separator,
                    names=range(self.width),
                    quoting=self.quoting,
                    index_col=False,
                    skipinitialspace=self.separator != " ",
                    skip_blank_lines=False,
                    keep_default_na=False,
                    low_memory=False,
                    chunksize=n_rows,
                    **options,
                    **_EXACT,
                )
                while True:
                    with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
                        frame = next(reader, None)
                    if frame is None:
                        return
                    yield frame
            except (pd.errors.ParserError, pd.errors.ParserWarning, OverflowError) as error:
                raise csv.Error(str(error).strip()) from error

    def _lines(self) -> Iterator[str]:
        with self.open() as file:
            yield from islice(file, self.lines_before, None)

    def line_of_record(self, index: int) -> int:
        found = records(self._lines(), self.separator, self.lines_before, self.quoting)
        return next((r.line for r in islice(found, int(index), None)), self.lines_before)

    @cached_property
    def inspection(self) -> Inspection:
        found, lines = Inspection({}, set()), list[str]()

        def remembered() -> Iterator[str]:
            for line in self._lines():
                lines.append(line)
                yield line

        for index, record in enumerate(
            records(remembered(), self.separator, self.lines_before, self.quoting)
        ):
            if not any(map(str.strip, record.cells)) and len(record.cells) <= self.width:
                if len(record.cells) >= self.n_named:
                    found.blank_rows.add(index)
            elif cause := self._fault(record, lines):
                found.faults[record[:2]] = file_error(self.path, cause, record.line)
                if len(found.faults) > MOST_ERRORS:
                    break
            lines.clear()
        return found

    def _fault(self, record: Record, lines: list[str]) -> str | None:
        cells, n_named = record.cells, self.n_named
        is_open = (len(lines) > 1 or lines[0].count('"') % 2) and not self._closes_quotes(lines)
        if n_named <= len(cells) <= self.width and not any(map(str.strip, cells[n_named:])):
            return (
                "a quote on this line is not closed."
                if is_open and "\n" in "".join(cells)
                else None
            )
        cause = f"expected {n_named} values, as in the header, but found {len(cells)}."
        if is_open:
            return f"{cause} A quote on this line may not be closed."
        advice = f" A value that contains {self.separator!r} needs double quotes."
        return cause + advice * (len(cells) > n_named)

    def _closes_quotes(self, lines: Iterable[str]) -> bool:
        try:
            list(
                csv.reader(
                    lines,
                    delimiter=self.separator,
                    skipinitialspace=self.separator != " ",
                    strict=True,
                )
            )
        except csv.Error:
            return False
        return True


class _WithoutNul:
    """pandas ends a cell at a NUL character, and would lose the rest of it."""

    def __init__(self, file: IO[str]) -> None:
        self._file = file

    def read(self, size: int = -1) -> str:
        return self._file.read(size).replace("\0", " ")

    def __iter__(self) -> Iterator[str]:
        return iter(self._file)
