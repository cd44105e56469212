"""Find a CSV file's separator and header among its first lines."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import IO, Any, NamedTuple

from skml_ext.datasets._files import file_error
from skml_ext.datasets._selection import Request
from skml_ext.preprocessing.table._dates import parse_date
from skml_ext.preprocessing.table._flags import flag_value
from skml_ext.preprocessing.table._numbers import parse_amount, parse_number
from skml_ext.preprocessing.table._words import MISSING

# In order of preference: commas also occur in names and as decimal marks.
_SEPARATORS = "\t;|,"
NO_SEPARATOR = "\x1f"
_LONGEST_CELL = 2**31 - 1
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


def records(
    lines: Iterable[str], separator: str, lines_before: int = 0, quoting: Any = csv.QUOTE_MINIMAL
) -> Iterator[Record]:
    # The limit is the whole process's, and pandas, which reads the rows, has none.
    csv.field_size_limit(_LONGEST_CELL)
    reader = csv.reader(
        lines, delimiter=separator, skipinitialspace=separator != " ", quoting=quoting
    )
    last_line = lines_before
    for cells in reader:
        line, last_line = last_line + 1, lines_before + reader.line_num
        yield Record(line, last_line, cells)


def find_layout(request: Request, file: IO[str]) -> Layout:
    lines = list(islice(file, _SAMPLE_LINES)) + file.readlines(_SAMPLE_CHARACTERS)
    if not any(map(str.strip, lines)):
        raise file_error(request.path, "the file is empty.")
    lines[0] = lines[0].lstrip("\ufeff")
    marks = request.options.separator or _SEPARATORS
    present = [mark for mark in marks if any(mark in line for line in lines)]
    layouts = [Layout(mark, _sample(lines, mark)) for mark in present]
    best = max((layout for layout in layouts if layout.sample), key=_regularity, default=None)
    options = request.options
    if not (request.needs_labels or options.labels or options.label_count or options.id):
        # New rows may be one column of texts, in which a comma here and there separates nothing.
        rows = [row for row in records(lines, NO_SEPARATOR) if row.n_filled][:_SAMPLE_LINES]
        if rows and (best is None or not _is_a_table(best, rows)):
            return Layout(NO_SEPARATOR, rows)
    if best is None:
        raise file_error(
            request.path,
            "found no header with two or more columns. If they are not separated by commas, "
            "semicolons, tabs or |, pass separator.",
            None,
            "separator",
        )
    return best


def _is_a_table(layout: Layout, whole_lines: Sequence[Record]) -> bool:
    """Whether the first line is the header, or else nearly all the rows below a title fit."""
    header, *rows = layout.sample
    if header.line == whole_lines[0].line:
        return True
    n_above = sum(line.line < header.line for line in whole_lines)
    return n_above <= len(rows) and _regularity(layout)[0] >= 0.9 * len(rows)


def _sample(lines: Sequence[str], separator: str) -> list[Record]:
    """Skips titles, notes and comments, which fill fewer cells than a header does."""
    filled = (row for row in records(lines, separator) if any(map(str.strip, row.cells)))
    rows = list(islice(filled, _SAMPLE_LINES))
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


def refuse_missing_header(request: Request, sample: Sequence[Record]) -> None:
    """A first row with numbers or flags wherever the second has them is data, not names."""

    def sort_of(cell: str) -> str | None:
        if any(parse_number(cell.strip(), mark) is not None for mark in ".,"):
            return "number"
        return None if flag_value(cell) is None else "flag"

    pairs = zip(sample[0].cells, sample[:2][-1].cells, strict=False)
    sorts = [(sort_of(top), sort_of(below)) for top, below in pairs if top.strip() not in MISSING]
    if any(below for _, below in sorts) and all(top == below for top, below in sorts if below):
        raise file_error(
            request.path,
            "this looks like data, not a header of column names. Pass header=False if there is "
            "no header, or header=True if these are the names.",
            sample[0].line,
            "header",
        )


def starts_with_units(sample: Sequence[Record]) -> bool:
    """Whether the first row has words or dashes above numbers, and nothing else."""
    if len(sample) < 3 or len(sample[0].cells) < 2:
        return False
    words = {p: cell.strip() for p, cell in enumerate(sample[0].cells) if cell.strip()}
    if not set(words.values()) - MISSING or len(sample[0].cells) != len(sample[1].cells):
        return False

    def is_measure(cell: str) -> bool:
        return any(parse_amount(cell, mark) or parse_date(cell, mark == ".") for mark in ".,")

    def is_unit(position: int, word: str) -> bool:
        below = [row.cells[position].strip() for row in sample[1:10] if position < len(row.cells)]
        is_above_numbers = any(below) and all(is_measure(cell) for cell in below if cell)
        return is_above_numbers and not is_measure(word) and flag_value(word) is None

    return all(word == "-" or is_unit(position, word) for position, word in words.items())
