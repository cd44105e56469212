"""Read CSV and TSV as people and spreadsheets save them."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from io import StringIO
from itertools import islice

import numpy as np

from skml_ext._core.types import Array
from skml_ext.datasets._contents import MOST_ERRORS, VALUES_IN_A_PART, Contents, by_role
from skml_ext.datasets._files import check_size, file_error, open_text, require_room, warn_about
from skml_ext.datasets._options import as_names
from skml_ext.datasets._selection import Request, Roles
from skml_ext.datasets.formats._csv_body import Block, Body, Opener
from skml_ext.datasets.formats._csv_layout import (
    find_layout,
    refuse_missing_header,
    starts_with_units,
)
from skml_ext.datasets.formats._csv_types import NumberSurvey, holds_amounts
from skml_ext.preprocessing.table._columns import Column, Values, match_names
from skml_ext.preprocessing.table._numbers import decimal_mark, parse_number
from skml_ext.preprocessing.table._problems import DataError, joined, quoted
from skml_ext.preprocessing.table._words import MISSING

_TOTALS = ("total", "totals", "grand total", "sum")
_CHARACTERS_IN_A_BLOCK = 2**23
# No number has this, so pandas leaves any with a mark as text.
_NO_DECIMAL = "\x01"
# pandas cuts a long row short in silence if it starts a block. These show such a row.
_SPARE_COLUMNS = 4
_BYTES_PER_TEXT = 130
_LINES_FOR_MORE_PROBLEMS = 100_000


def read_csv(request: Request) -> Iterator[Contents]:
    separators = (request.options.separator or ",;\t|").encode()[:4]
    check_size(request.path, separators, whole=request.chunk_rows is None)
    yield from _read(request, partial(open_text, request.path, request.options.encoding))


def read_csv_text(request: Request, text: str) -> Iterator[Contents]:
    yield from _read(request, partial(StringIO, text, newline=None))


def _read(request: Request, opener: Opener) -> Iterator[Contents]:
    sheet = _Sheet(request, opener)
    try:
        yield from sheet.contents()
        return
    except csv.Error as error:
        faults = sheet.body.inspection.faults
        cause = f"this cannot be read as CSV ({error}). Check its quotes."
        errors = list(faults.values()) or [file_error(request.path, cause)]
    # Tab-separated text is often written with no quoting, so that a quote is just a character.
    if faults and sheet.body.separator == "\t":
        sheet.body = replace(sheet.body, quoting=csv.QUOTE_NONE)
        if not sheet.body.inspection.faults:
            yield from sheet.contents()
            return
    if request.chunk_rows or not 0 < len(faults) <= MOST_ERRORS:
        raise joined(errors)
    # The other rows are read without these, so that their problems can be told at once.
    with opener() as file:
        lines = list(islice(file, _LINES_FOR_MORE_PROBLEMS))
    for first, last in faults:
        lines[first - 1 : last] = ["\n"] * len(lines[first - 1 : last])
    try:
        [contents] = _Sheet(request, partial(StringIO, "".join(lines))).contents()
    except (csv.Error, DataError):
        raise joined(errors) from None
    contents.errors[:0] = errors
    yield contents


class _Sheet:
    """A file's header, what each column is for, and how its rows are to be read."""

    def __init__(self, request: Request, opener: Opener) -> None:
        self._request, path, options = request, request.path, request.options
        with opener() as file:
            separator, sample = find_layout(request, file)
        first = sample[0]
        if options.header is False:
            names, lines_before = (
                [f"column{i + 1}" for i in range(len(first.cells))],
                first.line - 1,
            )
        else:
            if options.header is None and options.labels is None and options.id is None:
                refuse_missing_header(request, sample)
            names, lines_before = [cell.strip() for cell in first.cells], first.last_line
            sample = sample[1:]
        if options.header is not False and starts_with_units(sample):
            warn_about(path, "left out this row: it seems to give the units.", sample[0].line)
            lines_before, sample = sample[0].last_line, sample[1:]
        if not sample:
            raise file_error(path, "there are no rows below the header.", first.line)
        width = max(len(names), *(len(row.cells) for row in sample)) + _SPARE_COLUMNS
        self._names = names[: max(p for p, name in enumerate(names) if name) + 1]
        self._header_line = first.line
        self.body = Body(path, opener, separator, lines_before, len(self._names), width)
        self._roles = roles = _roles(request, self._names, first.line)
        as_written = {*roles.categorical, *match_names(self._names, as_names(options.as_text))}
        self._measures = [p for p in roles.features if p not in as_written]
        cells = {
            p: [row.cells[p] for row in sample if p < len(row.cells)]
            for p in range(len(self._names))
        }
        marked = (p for p in self._measures if not {".", ","}.isdisjoint("".join(cells[p])))
        telling = (cell for p in marked if holds_amounts(cells[p]) for cell in cells[p])
        self._decimal = options.decimal or decimal_mark(telling) or request.usual_decimal
        # Where semicolons separate, 1.234 may well mean 1234: pandas must not decide that.
        self._is_strict = self._decimal is None and separator == ";"
        may_be_numbers = {*self._measures, *(roles.labels if len(roles.labels) > 1 else ())}
        self._as_text = {
            p for p in cells if p not in may_be_numbers or not self._are_plain(cells[p][:4])
        }
        row_length = np.mean([sum(map(len, row.cells)) + 1 for row in sample])
        self._block_rows = min(
            request.chunk_rows or VALUES_IN_A_PART,
            1 + int(min(VALUES_IN_A_PART / width, _CHARACTERS_IN_A_BLOCK / row_length)),
        )

    def _are_plain(self, cells: Sequence[str]) -> bool:
        """A guess, which saves reading the file again."""
        words = (cell.strip() for cell in cells)
        return all(w in MISSING or parse_number(w, self._decimal or ".") is not None for w in words)

    def _blocks(self) -> Iterator[Block]:
        # In a label, a blank and a ? can mean different things.
        as_written = self._as_text.union(self._roles.labels)
        return self.body.blocks(
            self._block_rows,
            self._as_text,
            decimal=self._decimal or (_NO_DECIMAL if self._is_strict else "."),
            na_values={p: [""] if p in as_written else MISSING for p in range(self.body.width)},
        )

    def contents(self) -> Iterator[Contents]:
        survey, kept, last = self._survey()
        if last < 0:
            cause = "the rows below the header hold no values."
            raise file_error(self._request.path, cause, self._header_line)
        for block in [_joined(kept)] if kept else self._blocks():
            if len((rows := block.take(self._is_row(block, last))).records):
                yield self._contents(rows, survey)

    def _survey(self) -> tuple[NumberSurvey, list[Block], int]:
        """See all the rows. Gives the blocks too unless they are wanted in parts, and the last
        record that holds anything."""
        while True:
            survey, kept, last = NumberSurvey(self._decimal, self._is_strict), [], -1
            texts, n_bytes, filled = set(self._as_text), 0, np.zeros(len(self._names), bool)
            for block in self._blocks():
                if self._has_swallowed_rows(block):
                    self.body = replace(self.body, quoting=csv.QUOTE_NONE)
                    return self._survey()
                texts.update(block.texts)
                survey.observe(block, (p for p in self._measures if p in block.texts))
                is_filled = ~np.isnan(block.cells)
                filled |= is_filled.any(axis=0)
                last = block.records[is_filled.any(axis=1)].max(initial=last)
                if self._request.chunk_rows is None and texts == self._as_text:
                    kept.append(block)
                    n_bytes += 8 * block.cells.size + _BYTES_PER_TEXT * sum(
                        map(len, block.texts.values())
                    )
                    require_room(self._request.path, 1.2 * n_bytes)
            if texts == self._as_text:
                self._leave_out_unnamed(filled)
                return survey, kept, last
            self._as_text = texts

    def _has_swallowed_rows(self, block: Block) -> bool:
        """In tab-separated text without quoting, two stray quotes make one cell of many rows."""
        if self.body.separator != "\t" or self.body.quoting == csv.QUOTE_NONE:
            return False
        cells = (cell for cells in block.texts.values() for cell in cells)
        if not any("\t" in cell and "\n" in cell for cell in cells):
            return False
        return not replace(self.body, quoting=csv.QUOTE_NONE).inspection.faults

    def _leave_out_unnamed(self, is_filled: Array) -> None:
        """pandas and R write row names in a first column without a name. Any other is a mistake."""
        path, line = self._request.path, self._header_line
        for position, name in enumerate(self._names):
            if not name and is_filled[position]:
                if position > 0:
                    raise file_error(path, f"column {position + 1} has values, but no name.", line)
                warn_about(
                    path, "left out the first column: it has no name, like a row index.", line
                )

    def _is_row(self, block: Block, last: int) -> Array:
        is_row = np.any(~np.isnan(block.cells), axis=1)
        if not is_row.all() and not self._roles.labels and self._roles.id is None:
            # Only its place ties a prediction to its row, so a row without values stays.
            is_lone = len(self._names) == 1
            is_spacing = not is_lone and ~np.isin(block.records, [*self.body.inspection.blank_rows])
            is_row |= (block.records < last) & ~np.array(is_spacing)
        # Files that were joined end to end repeat their header.
        named = [(p, name) for p, name in enumerate(self._names) if name]
        if len(named) > 1 and all(name in block.texts.get(p, ()) for p, name in named):
            is_row &= np.any(
                [block.cells[:, p] != block.texts[p].index(n) for p, n in named], axis=0
            )
        return is_row

    def _contents(self, block: Block, survey: NumberSurvey) -> Contents:
        columns = [Column(name, position) for position, name in enumerate(self._names)]
        labels, numbers = set(self._roles.labels), survey.numbers
        for position in block.texts:
            values = block.values(position)
            if position in numbers:
                mark = survey.decimal or "."
                block.cells[:, position] = values.per_row(
                    parse_number(str(w), mark) for w in values.distinct
                )
                continue
            values = values.tidied(
                () if position in labels or position == self._roles.id else MISSING
            )
            block.cells[:, position] = values.as_numbers()
            columns[position] = Column(self._names[position], position, values.distinct)
        contents = by_role(self._request, self._roles, block.cells, columns, survey.decimal)
        contents.line_of_row = lambda row: self.body.line_of_record(block.records[row])
        contents.has_blanks = True
        for position, (word, record) in survey.doubts.items():
            cause = (
                f"{quoted(word)} in column {quoted(self._names[position])} could have a decimal "
                "mark or a thousands mark. Pass decimal='.' or decimal=','."
            )
            line = self.body.line_of_record(record)
            contents.errors.append(file_error(contents.path, cause, line, "decimal"))
        if labels and not self._request.chunk_rows and columns[0].values and 0 not in labels:
            _refuse_totals(contents, contents.features.values(columns[0]))
        return contents


def _joined(blocks: list[Block]) -> Block:
    """One block. It empties the list as it goes, so that each part's memory can be freed."""
    if len(blocks) == 1:
        return blocks.pop()
    records = np.concatenate([block.records for block in blocks])
    cells = np.empty((len(records), blocks[0].cells.shape[1]))
    indices: dict[int, dict[str, int]] = {position: {} for position in blocks[0].texts}
    while blocks:
        block = blocks.pop(0)
        for position, index in indices.items():
            codes = [index.setdefault(word, len(index)) for word in block.texts[position]]
            block.cells[:, position] = block.values(position).per_row(codes)
        cells[block.records[0] : block.records[-1] + 1] = block.cells
    return Block(cells, {position: list(index) for position, index in indices.items()}, records)


def _roles(request: Request, names: Sequence[str], line: int) -> Roles:
    """Columns without a name have no role."""
    positions = [position for position, name in enumerate(names) if name]
    named = [names[position] for position in positions]
    if repeated := [name for name, count in Counter(named).items() if count > 1]:
        raise file_error(
            request.path, f"the header names {quoted(*repeated)} more than once.", line
        )
    features, labels, id_at, categorical, parents = request.roles(named)
    return Roles(
        [positions[i] for i in features],
        [positions[i] for i in labels],
        None if id_at is None else positions[id_at],
        {positions[i] for i in categorical},
        parents,
    )


def _refuse_totals(contents: Contents, first_column: Values) -> None:
    code = first_column.codes[-1]
    word = str(first_column.distinct[code]) if code >= 0 else ""
    if word.strip(" :").lower() in _TOTALS and first_column.counts[code] == 1:
        cause = f"the last row, {quoted(word)}, seems to sum up the others. Remove it."
        contents.problems().add(cause, len(first_column.codes) - 1)
