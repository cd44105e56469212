"""Read LIBSVM's multi-label text, and the extreme-classification form with its line of counts."""

import re
from collections.abc import Iterator
from functools import cached_property
from io import BytesIO
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from skml_ext._core.types import Matrix
from skml_ext.datasets._contents import MOST_ERRORS, Contents, by_role
from skml_ext.datasets._files import check_size, file_error, open_text, require_room
from skml_ext.datasets._selection import Request
from skml_ext.preprocessing.table._columns import Column, Columns, Notation, Values
from skml_ext.preprocessing.table._numbers import number_text
from skml_ext.preprocessing.table._problems import DataError, joined, quoted

_COUNTS = re.compile(r"\s*(\d{1,18})\s+(\d{1,18})\s+(\d{1,18})\s*", re.ASCII)
_ROW = re.compile(r"\s*(?:[-+]?\d[\d.]*+,?\s*+)*?(?:(?:\d++|qid):[-+.\deE]++\s*+)++(?:#.*)?\s*")
_SPACE_AFTER_COMMA = re.compile(r",\s+(?=[-+\d.]+(?:[\s,]|$))")
_CHARACTERS_IN_A_BLOCK = 2**21
_BYTES_PER_NAME = 400
_BYTES_PER_ENTRY = 60


class _Block(NamedTuple):
    X: Matrix
    labels: list[tuple[float, ...]]
    lines: list[int]


def looks_like_libsvm(request: Request) -> bool:
    with open_text(request.path, request.options.encoding) as file:
        start = file.read(2**16).splitlines()
    lines = [line for line in start if line.strip() and not line.startswith("#")][:20]
    # The start of a long line is enough, up to its last whole entry.
    rows = [line if len(line) < 300 else line[:300].rpartition(" ")[0] for line in lines]
    has_header = bool(lines) and any(map(str.isalpha, rows[0])) and ":" not in rows[0]
    return any(map(_ROW.fullmatch, rows)) and not has_header


def read_libsvm(request: Request) -> Iterator[Contents]:
    check_size(request.path, b":", whole=request.chunk_rows is None)
    file = _File(request)
    # Which columns and labels there are depends on every row.
    kept, n_rows, first, width, labels = [], 0, 1, 0, set[float]()
    for block in file.blocks():
        n_rows += len(block.lines)
        first, width = block.X.indices.min(initial=first), max(width, block.X.shape[1])
        labels.update(chain.from_iterable(block.labels))
        if request.chunk_rows is None:
            kept.append(block)
            require_room(request.path, _BYTES_PER_ENTRY * sum(b.X.nnz + len(b.lines) for b in kept))
    if file.counts:
        first, width = file.check_counts(n_rows, int(first), width, labels)
    if file.errors or not n_rows:
        raise joined(file.errors or [file_error(request.path, "the file has no rows.")])
    n_labels = file.counts[2] if file.counts else len(labels)
    require_room(request.path, _BYTES_PER_NAME * (width + n_labels))
    if file.counts:
        start = int(n_labels in labels)
        labels = set(range(start, start + n_labels))
    elif labels == {-1, 1} and all(len(row) == 1 for block in kept for row in block.labels):
        labels = {1}  # One label, as in LIBSVM's binary form.
    names = [f"feature{index}" for index in range(first, width)]
    for blocks in [kept] if kept else ([block] for block in file.blocks()):
        for block in blocks:
            block.X.resize(block.X.shape[0], max(width, first))
        cells = sp.vstack([block.X for block in blocks], format="csr").tocsc()
        cells = sp.csc_matrix(
            (cells.data, cells.indices, cells.indptr[first:]), (cells.shape[0], len(names))
        )
        yield _contents(request, names, cells, blocks, sorted(labels))


def _contents(
    request: Request, names: list[str], cells: Matrix, blocks: list[_Block], labels: list[float]
) -> Contents:
    columns = [Column(name, position) for position, name in enumerate(names)]
    contents = by_role(request, request.without_label_columns(names), cells, columns)
    contents.features = Columns(cells, contents.features.columns, Notation(omits_zero_columns=True))
    spelled = {label: number_text(label) for label in labels}
    rows = (tuple(spelled[n] for n in row if n in spelled) for b in blocks for row in b.labels)
    values = Values.of(np.fromiter(rows, object))
    tags = [Column("labels", 0, values.distinct)] if labels else []
    if request.needs_labels and not labels:
        raise file_error(request.path, "no row has a label.")
    contents.labels = Columns(values.as_numbers()[:, None], tags)
    contents.tag_names, contents.label_columns_have_names = list(spelled.values()), False
    contents.line_of_row = [line for block in blocks for line in block.lines].__getitem__
    return contents


class _File:
    """`counts` is the numbers of rows, features and labels, if the first line gives them."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self.errors: list[DataError] = []
        self.counts: tuple[int, ...] = ()

    def blocks(self) -> Iterator[_Block]:
        lines: dict[int, str] = {}
        size = 0
        for number, line in self._rows():
            lines[number], size = line, size + len(line)
            if size > _CHARACTERS_IN_A_BLOCK or len(lines) == self._request.chunk_rows:
                yield from self._parse(lines)
                lines, size = {}, 0
        yield from self._parse(lines)

    def _rows(self) -> Iterator[tuple[int, str]]:
        with open_text(self._request.path, self._request.options.encoding) as file:
            n_rows, self.counts = 0, ()
            for number, line in enumerate(file, 1):
                content = line.partition("#")[0].strip()
                if not n_rows and not self.counts and (counts := _COUNTS.fullmatch(content)):
                    self.counts = tuple(map(int, counts.groups()))
                elif content:
                    n_rows += 1
                    yield number, _SPACE_AFTER_COMMA.sub(",", content) if ", " in line else content
                # A row with no labels and no features is blank, and only the counts can tell.
                elif self.counts and n_rows < self.counts[0] and self._has_blank_rows(line):
                    n_rows += 1
                    yield number, "qid:0"

    def _has_blank_rows(self, line: str) -> bool:
        return "#" not in line and self._n_filled_lines <= self.counts[0]

    @cached_property
    def _n_filled_lines(self) -> int:
        with open_text(self._request.path, self._request.options.encoding) as file:
            return sum(bool(line.partition("#")[0].strip()) for line in file)

    def _parse(self, lines: dict[int, str]) -> Iterator[_Block]:
        """One block; or, to find the faults and put unordered entries right, one for each line."""
        if block := _block(lines):
            yield block
            return
        for number, line in lines.items():
            if _block({number: line}) is None:
                lines[number] = " ".join(sorted(line.split(), key=_index))
                if _block({number: lines[number]}) is None:
                    cause = f"cannot read {quoted(line)} as label,label index:value index:value."
                    self.errors.append(file_error(self._request.path, cause, number))
            if len(self.errors) > MOST_ERRORS:
                raise joined(self.errors)
        if block := _block(lines):
            yield block

    def check_counts(
        self, n_rows: int, first: int, width: int, labels: set[float]
    ) -> tuple[int, int]:
        """The first index, and the end of the indices. They start at 1 only if they need to."""
        rows, n_features, n_labels = self.counts
        first = int(first > 0 and width == n_features + 1)
        start = int(n_labels in labels)
        faults = {
            f"{rows:,} rows, but there are {n_rows:,}": rows != n_rows and not self.errors,
            f"{n_features:,} features, but a row has feature {width - 1}": width
            > first + n_features,
        }
        for label in islice((n for n in labels if n % 1 or not 0 <= n - start < n_labels), 1):
            faults[f"{n_labels:,} labels, but a row has label {number_text(label)}"] = True
        for fault in filter(faults.get, faults):
            self.errors.append(file_error(self._request.path, f"the first line counts {fault}."))
        return first, first + n_features


def _block(lines: dict[int, str]) -> _Block | None:
    from sklearn.datasets import load_svmlight_file

    text = BytesIO("\n".join(lines.values()).encode(errors="replace"))
    try:
        X, labels = load_svmlight_file(text, multilabel=True, zero_based=True)
    except (ValueError, OverflowError):
        return None
    is_sound = X.shape[0] == len(lines) > 0 and np.isfinite([*chain.from_iterable(labels)]).all()
    return _Block(X, labels, list(lines)) if is_sound else None


def _index(word: str) -> int:
    index, colon, _ = word.partition(":")
    return int(index) if colon and index.isdecimal() and len(index) < 20 else -1
