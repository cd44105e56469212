"""Encode features for `load`: in the file's own units, with gaps as NaN, and without text."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from skml_ext._core.memory import require_memory
from skml_ext._core.types import Matrix
from skml_ext.datasets._contents import Contents
from skml_ext.preprocessing.table._columns import Column, Columns, find_by_name
from skml_ext.preprocessing.table._encodings import Amounts, Indicators, Measure, fit_measure
from skml_ext.preprocessing.table._flags import flag_value
from skml_ext.preprocessing.table._kinds import MIXED, are_few, infer_kind, seldom_repeat
from skml_ext.preprocessing.table._problems import Problems, quoted
from skml_ext.preprocessing.table._words import is_no_number

_Encoding = Measure | Indicators

_NAME = re.compile(r"(?i)(?:^|[\W_]|file)name$")
_FEWEST_IDENTIFIERS = 20
_BYTES_PER_ENTRY = 64  # Rows, columns and values, while they are gathered and converted to CSR.
_REMEDY = "Leave out the columns with the most categories, using ignore."
_TEXT_ADVICE = "To learn from text, use load_table with TableClassifier, or skml-ext fit."


class PlainFeatures:
    """The encoding of each column of a training file. A column of plain numbers has None."""

    def __init__(self, train: Contents) -> None:
        self._train, problems = train, train.problems()
        self._encodings = dict(self._choose(train.features, problems))
        self.names = [
            name
            for source, encoding in self._encodings.items()
            for name in (encoding.names(source) if encoding else [source])
        ]
        if not self.names and not problems.errors:
            has_text = any(column.values for column in train.features.columns)
            cause = "no column is left to serve as a feature."
            problems.add(f"{cause} {_TEXT_ADVICE}" if has_text else cause)

    def _choose(self, table: Columns, problems: Problems) -> Iterator[tuple[str, _Encoding | None]]:
        for column in table.columns:
            name = column.name
            if column.declared == "string":
                cause = f"left out {quoted(name)}: a string attribute is not a feature."
                problems.warn(f"{cause} {_TEXT_ADVICE}")
                continue
            kind = infer_kind(table, column)
            if kind in MIXED:
                _refuse_mixture(table, column, MIXED[kind], problems)
            elif column.values is None and not column.declared and kind != "identifier":
                # Only a spreadsheet writes dates as numbers.
                is_date = kind == "date" and self._train.has_blanks
                yield name, fit_measure(table, column, kind) if is_date else None
            elif kind in ("number", "date"):
                yield name, fit_measure(table, column, kind)
            elif kind != "identifier" and (encoding := _indicators(table, column, kind, problems)):
                yield name, encoding
            else:
                held = "identifiers or free text" if column.values else "identifiers"
                problems.warn(
                    f"left out {quoted(name)}: it holds {held}. If they are categories, pass "
                    f"categorical=[{name!r}]." + f" {_TEXT_ADVICE}" * (kind != "identifier"),
                    None,
                    "categorical",
                )

    def encode(self, contents: Contents) -> Matrix:
        """X: an array if the file is dense, else CSR."""
        table, problems = self._matched(contents), contents.problems()
        if len(table.columns) < len(self._encodings):
            return None
        plain, blocks, places, start = [], [], [], 0
        for column, encoding in zip(table.columns, self._encodings.values(), strict=True):
            width = len(encoding.names("")) if encoding else 1
            if _is_encoded_already(column, encoding):
                plain.append((start, column))
            else:
                blocks.append((column, encoding or Amounts([""])))
                places.append(start)
            start += width
        copied = table.block([column for _, column in plain])
        if sp.issparse(copied):
            return self._sparse(table, copied, [at for at, _ in plain], blocks, places, problems)
        if not blocks:
            return copied
        require_memory(8 * table.n_rows * start, f"A table of {start:,} columns", _REMEDY)
        X = np.zeros((table.n_rows, start))
        X[:, [at for at, _ in plain]] = copied
        for (column, encoding), place in zip(blocks, places, strict=True):
            block = self._block(table, column, encoding, problems)
            X[block.row, place + block.col] = block.data
        return X

    def _sparse(
        self,
        table: Columns,
        copied: Matrix,
        copied_places: list[int],
        blocks: list[tuple[Column, _Encoding]],
        places: list[int],
        problems: Problems,
    ) -> Matrix:
        # An omitted category is the first one, which may have to be stored as a 1 in every row.
        require_memory(
            _BYTES_PER_ENTRY * table.n_rows * len(blocks),
            f"Filling in the omitted values of {len(blocks):,} nominal attributes",
            "Declare first the value that means 0, as in {NO,YES}.",
        )
        if blocks:
            parts = [self._block(table, *block, problems) for block in blocks]
            spans = [place + np.arange(p.shape[1]) for place, p in zip(places, parts, strict=True)]
            order = np.argsort(np.concatenate([copied_places, *spans]))
            copied = sp.hstack([copied, *parts], format="csc")[:, order]
        X = copied.tocsr()
        X.eliminate_zeros()
        return X

    def _block(
        self, table: Columns, column: Column, encoding: _Encoding, problems: Problems
    ) -> Matrix:
        """One column's outputs as COO. A missing category is NaN in each of them."""
        block = encoding.encode(table, column, problems)
        if isinstance(encoding, Indicators) and encoding.separator is None:
            gaps = np.isnan(table.numbers(column))
            n_entries = gaps.sum() * block.shape[1]
            require_memory(_BYTES_PER_ENTRY * n_entries, "Marking missing categories", _REMEDY)
            if n_entries:
                block += sp.csr_matrix(gaps[:, None]) @ sp.csr_matrix([[np.nan] * block.shape[1]])
        return sp.coo_matrix(block)

    def _matched(self, contents: Contents) -> Columns:
        """The encoded columns of a file, which must have the columns of the training file."""
        train, table, problems = self._train, contents.features, contents.problems()
        if contents is not train:
            table, absent = find_by_name(table, train.features.names)
            if absent:
                problems.add(f"column {quoted(*absent)} of {train.path} is not in this file.")
            used = {column.position for column in table.columns}
            extra = [c.name for c in contents.features.columns if c.position not in used]
            if extra and not table.notation.omits_zero_columns:
                problems.add(f"column {quoted(*extra)} is not in {train.path}.")
            is_blank = dict(zip(train.features.names, train.features.count_missing(), strict=True))
            for column in table.columns:
                if column.name in self._encodings and is_blank[column.name] < train.features.n_rows:
                    self._refuse_other_kind(table, column, problems)
        return table.keep(column for column in table.columns if column.name in self._encodings)

    def _refuse_other_kind(self, table: Columns, column: Column, problems: Problems) -> None:
        encoding = self._encodings[column.name]
        if isinstance(encoding, Indicators):
            is_number = column.values is None and not np.isnan(table.numbers(column)).all()
            if not is_number or encoding.is_flag or encoding.encode(table, column, problems).nnz:
                return
            here, there = "numbers", "categories"
        elif column.values and infer_kind(table, column) in ("category", "list", "text"):
            if all(flag_value(str(word)) is not None for word in column.values):
                return
            here, there = "categories", "numbers"
        else:
            return
        name = quoted(column.name)
        problems.add(f"column {name} holds {here} here, but {there} in {self._train.path}.")


def _is_encoded_already(column: Column, encoding: _Encoding | None) -> bool:
    """The index of a value among no and yes, or among any two, is the feature itself."""
    if not isinstance(encoding, Indicators):
        return encoding is None and column.values is None
    two = len(column.values or ()) == 2 and column.declared and encoding.separator is None
    return bool(two) and list((column.values or ())[1:]) == encoding.items


def _indicators(table: Columns, column: Column, kind: str, problems: Problems) -> Indicators | None:
    """None if the values repeat too seldom, and the caller did not call them categories."""
    encoding = (Indicators.of_lists if kind == "list" else Indicators.of_categories)(table, column)
    n_items, n_filled = len(encoding.items), int((~np.isnan(table.numbers(column))).sum())
    if column.declared:
        _warn_if_identifier(table, column, problems)
    elif seldom_repeat(n_items, n_filled) or (
        n_items == n_filled > 1 and (kind == "text" or _NAME.search(column.name))
    ):
        return None
    if n_items == 2 and kind != "list":
        return replace(encoding, items=encoding.items[1:])
    return encoding


def _warn_if_identifier(table: Columns, column: Column, problems: Problems) -> None:
    # It is kept: what a declared column becomes must not depend on which rows a file has.
    if len(column.values or ()) >= table.n_rows >= _FEWEST_IDENTIFIERS and are_few(
        table.n_rows - np.unique(table.numbers(column)).size, table.n_rows
    ):
        problems.warn(
            f"{quoted(column.name)} looks like an identifier, and becomes a column for each of "
            f"its values. To leave it out, pass ignore=[{column.name!r}].",
            None,
            "ignore",
        )


def _refuse_mixture(table: Columns, column: Column, kind: str, problems: Problems) -> None:
    """Blame a cell of whichever sort is rarer."""
    values, name = table.values(column), column.name
    encoding = fit_measure(table, column, kind)
    is_read = ~np.isnan(encoding.encode(table, column, Problems(is_quiet=True))[:, 0])
    is_word = values.per_row(not is_no_number(str(word)) for word in values.distinct) == 1
    others = is_word & ~is_read
    row = int(np.argmax(others if others.sum() <= is_read.sum() or not is_read.any() else is_read))
    problems.add(
        f"column {quoted(name)} holds {is_read.sum():,} {kind}s and {others.sum():,} other values; "
        f"one of the fewer is {quoted(values.distinct[values.codes[row]])}. Correct them, or pass "
        f"categorical=[{name!r}] or ignore=[{name!r}].",
        row,
        "categorical",
        "ignore",
    )
