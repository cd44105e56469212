"""Find a CSV file's separator and header among its first lines."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from skml_ext.datasets._files import file_error, open_text

# In order of preference: commas also occur in names and as decimal marks.
_SEPARATORS = "\t;|,"
_SAMPLE_LINES = 100
_SAMPLE_CHARACTERS = 2**16


class Record(NamedTuple):
    """A row's cells, and the numbers of its first and last line."""

    line: int
    last_line: int
    cells: list[str]

    @property
    def n_filled(self) -> int:
        return sum(map(bool, map(str.strip, self.cells)))


class Layout(NamedTuple):
    """`sample` is the first rows that are not blank, from the header on."""

    separator: str
    sample: list[Record]


def records(lines: Iterable[str], separator: str, lines_before: int = 0) -> Iterator[Record]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    last_line = lines_before
    for cells in reader:
        line, last_line = last_line + 1, lines_before + reader.line_num
        yield Record(line, last_line, cells)


def find_layout(path: Path, encoding: str, separator: str | None) -> Layout:
    with open_text(path, encoding) as file:
        lines = list(islice(file, _SAMPLE_LINES)) + file.readlines(_SAMPLE_CHARACTERS)
    if not any(map(str.strip, lines)):
        raise file_error(path, "the file is empty.")
    lines[0] = lines[0].lstrip("\ufeff")
    present = [mark for mark in separator or _SEPARATORS if any(mark in line for line in lines)]
    layouts = [Layout(mark, _sample(lines, mark)) for mark in present]
    best = max((layout for layout in layouts if layout.sample), key=_regularity, default=None)
    if best is None:
        raise file_error(
            path,
            "found no header with two or more columns. If they are not separated by commas, "
            "semicolons, tabs or |, pass separator.",
        )
    return best


def _sample(lines: Sequence[str], separator: str) -> list[Record]:
    """Skips titles, notes and comments, which fill fewer cells than a header does."""
    try:
        rows = [record for record in records(lines, separator) if any(record.cells)]
    except csv.Error:  # Under the wrong separator, a long line is one oversized cell.
        return []
    rows = [row for row in rows if any(map(str.strip, row.cells))][:_SAMPLE_LINES]
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    if not widths:
        return []
    usual = max(widths, key=lambda width: (widths[width], width))
    fullest = max(row.n_filled for row in rows if len(row.cells) == usual)
    candidates = [i for i, row in enumerate(rows) if row.n_filled > max(1, fullest / 2)]
    regular = next((i for i in candidates if len(rows[i].cells) == usual), None)
    if regular is None:
        return []
    # The names may be higher up, if the rows end in a separator or have too many values.
    header = next(
        (i for i in reversed(candidates) if i <= regular and _is_all_words(rows[i])), regular
    )
    return rows[header:]


def _is_all_words(row: Record) -> bool:
    return all(any(map(str.isalpha, cell)) for cell in row.cells[1:])


def _regularity(layout: Layout) -> tuple[int, int]:
    header, *rows = layout.sample
    width = len(header.cells)
    fitting = sum(len(row.cells) == width or row.cells[width:] == [""] for row in rows)
    return fitting, -header.line
