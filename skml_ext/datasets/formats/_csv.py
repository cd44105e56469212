"""Read a CSV file into a table, through pandas."""

import csv
import warnings
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from skml_ext.datasets._files import file_error, open_text, quoted, warn_about
from skml_ext.datasets._flags import flag_value
from skml_ext.datasets._numbers import decimal_mark, parse_number
from skml_ext.datasets._selection import Selection, find_columns
from skml_ext.datasets._table import Table
from skml_ext.datasets.formats._csv_columns import MISSING, ColumnReader
from skml_ext.datasets.formats._csv_layout import Record, find_layout, records

_TOTALS = ("total", "totals", "grand total", "sum")


@dataclass(frozen=True)
class CsvOptions:
    """What the caller said about how the file is written."""

    separator: str | None
    decimal: str | None
    header: bool | None
    categorical: list[str]

    def __post_init__(self) -> None:
        if self.separator is not None and len(self.separator) != 1:
            raise ValueError(f"separator must be one character, not {self.separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.header is not None and not isinstance(self.header, bool):
            raise ValueError(f"header must be True, False or None, not {self.header!r}.")


@dataclass(frozen=True)
class _Body:
    """The part of a file below its header."""

    path: Path
    encoding: str
    separator: str
    lines_before: int

    def frame(self, width: int, **options: Any) -> Any:
        """One row per record, blank ones too, so that a row's line can be found again."""
        import pandas as pd

        with open_text(self.path, self.encoding) as file, warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)
            deque(islice(file, self.lines_before), maxlen=0)
            try:
                return pd.read_csv(
                    file,
                    sep=self.separator,
                    names=range(width),
                    index_col=False,
                    skipinitialspace=True,
                    skip_blank_lines=False,
                    keep_default_na=False,
                    low_memory=False,  # Else each chunk of a column gets its own type.
                    **options,
                )
            except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
                raise csv.Error(str(error).strip()) from error

    def records(self) -> Iterator[Record]:
        with open_text(self.path, self.encoding) as file:
            body = islice(file, self.lines_before, None)
            yield from records(body, self.separator, self.lines_before)

    def line_of_record(self, index: int) -> int:
        return next(islice(self.records(), int(index), None)).line

    def refuse_ragged_rows(self, n_named: int, width: int) -> None:
        """pandas pads a short row with missing values, which would hide a shifted column."""
        for line, last_line, cells in self.records():
            if not n_named <= len(cells) <= width or any(map(str.strip, cells[n_named:])):
                if not any(map(str.strip, cells)):
                    continue
                cause = f"expected {n_named} values, as in the header, but found {len(cells)}."
                if last_line > line:
                    cause += " A quote on this line may not be closed."
                elif len(cells) > n_named:
                    cause += f" A value that contains {self.separator!r} needs double quotes."
                raise file_error(self.path, cause, line)


def read_csv(path: Path, selection: Selection, encoding: str, options: CsvOptions) -> Table:
    try:
        return _read(path, selection, encoding, options)
    except csv.Error as error:
        raise file_error(path, f"this cannot be read as CSV ({error}). Check its quotes.") from None


def _read(path: Path, selection: Selection, encoding: str, options: CsvOptions) -> Table:
    separator, sample = find_layout(path, encoding, options.separator)
    first = sample[0]
    if options.header is False:
        names = [f"column{i}" for i in range(1, len(first.cells) + 1)]
        body = _Body(path, encoding, separator, first.line - 1)
    else:
        if options.header is None and selection.labels is None:
            _refuse_missing_header(path, sample)
        names, sample = [cell.strip() for cell in first.cells], sample[1:]
        body = _Body(path, encoding, separator, first.last_line)
    if not sample:
        raise file_error(path, "there are no rows below the header.", first.line)
    labels, features, categorical = _roles(path, names, first.line, selection, options)

    numeric = [position for position in features if position not in categorical]
    decimal = options.decimal or decimal_mark(
        row.cells[position] for row in sample for position in numeric if position < len(row.cells)
    )
    width = max(len(names), *(len(row.cells) for row in sample))
    n_named = max(position for position, name in enumerate(names) if name) + 1
    # Where semicolons separate, 1.234 may well mean 1234: pandas must not decide that.
    is_doubtful = decimal is None and separator == ";"
    as_text = {*categorical, *(labels if len(labels) == 1 else ()), *(numeric * is_doubtful)}
    try:
        frame = body.frame(
            width,
            decimal=decimal or ".",
            dtype=dict.fromkeys(as_text, object) or None,
            na_values=dict.fromkeys(range(width), MISSING) | dict.fromkeys(labels, ("",)),
        )
    except csv.Error:
        body.refuse_ragged_rows(n_named, width)
        raise
    if frame[n_named - 1].isna().any() or frame.iloc[:, n_named:].notna().any(axis=None):
        body.refuse_ragged_rows(n_named, width)
    _leave_out_unnamed(path, frame, names[:n_named], first.line)

    reader = ColumnReader(path, frame, names, body.line_of_record)
    label_columns = [reader.label(position) for position in labels]
    feature_columns = reader.features(features, categorical, decimal, strict=is_doubtful)
    rows = np.flatnonzero(~np.isnan(reader.cells).all(axis=1))
    if not rows.size:
        raise file_error(path, "the rows below the header hold no values.", first.line)
    if features:
        _refuse_totals(body, frame[features[0]], rows[-1])
    return Table(
        path,
        np.ascontiguousarray(reader.cells if rows.size == len(frame) else reader.cells[rows]),
        feature_columns,
        label_columns,
        line_of_row=lambda row: body.line_of_record(rows[row]),
        may_hold_tags=len(labels) == 1,
    )


def _roles(
    path: Path, names: Sequence[str], line: int, selection: Selection, options: CsvOptions
) -> tuple[list[int], list[int], set[int]]:
    """The positions of the labels, of the features, and of those declared categorical."""
    positions = [position for position, name in enumerate(names) if name]
    named = [names[position] for position in positions]
    if repeated := [name for name, count in Counter(named).items() if count > 1]:
        raise file_error(path, f"the header names {quoted(*repeated)} more than once.", line)
    labels = selection.label_positions(path, named)
    others = selection.ignored_positions(path, named).union(labels)
    categorical = find_columns(path, named, options.categorical, "categorical column")
    return (
        [positions[i] for i in labels],
        [position for i, position in enumerate(positions) if i not in others],
        {positions[i] for i in categorical},
    )


def _refuse_missing_header(path: Path, sample: Sequence[Record]) -> None:
    """A first row with numbers or flags wherever the second has them is data, not names."""

    def is_value(cell: str) -> bool:
        cell = cell.strip()
        return flag_value(cell) is not None or any(parse_number(cell, m) is not None for m in ".,")

    pairs = zip(sample[0].cells, sample[:2][-1].cells, strict=False)
    above = [top for top, below in pairs if is_value(below) and top.strip() not in MISSING]
    if above and all(map(is_value, above)):
        raise file_error(
            path,
            "this looks like data, not a header of column names. Pass header=False if there is "
            "no header, or header=True if these are the names.",
            sample[0].line,
        )


def _leave_out_unnamed(path: Path, frame: Any, names: Sequence[str], line: int) -> None:
    """pandas and R write row names in a first column without a name. Any other is a mistake."""
    for position, name in enumerate(names):
        if not name and frame[position].notna().any():
            if position > 0:
                raise file_error(path, f"column {position + 1} has values, but no name.", line)
            warn_about(path, "left out the first column: it has no name, like a row index.", line)


def _refuse_totals(body: _Body, first_column: Any, last_row: int) -> None:
    word = first_column[last_row]
    if str(word).strip(" :").lower() in _TOTALS and (first_column == word).sum() == 1:
        cause = f"the last row, {quoted(word)}, seems to sum up the others. Remove it."
        raise file_error(body.path, cause, body.line_of_record(last_row))
