"""Pass ARFF rows through liac-arff one at a time, and gather their values compactly."""

import struct
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain
from math import nan
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import scipy.sparse as sp

from skml_ext._core.types import Matrix
from skml_ext.datasets._files import file_error, quoted
from skml_ext.datasets._flags import first_non_binary
from skml_ext.datasets._table import seconds_since_1970
from skml_ext.datasets.formats._arff_syntax import (
    Attribute,
    count_values,
    strptime_format,
    tidy_row,
)

_BINARY = "{0,1}"
# liac-arff has no dates, and converts a number much faster than it looks up a nominal value.
_READ_AS = {"date": "string", _BINARY: "numeric"}


def _import_liac_arff() -> ModuleType:
    try:
        import arff

        arff.ArffDecoder  # noqa: B018
    except (ImportError, AttributeError, SyntaxError) as error:
        raise ImportError(
            "Reading ARFF needs liac-arff, but `import arff` does not give it. The unrelated "
            "package named arff, or a file arff.py, may be shadowing it. Rename any such file, "
            "and run: pip uninstall -y arff && pip install --force-reinstall liac-arff"
        ) from error
    return arff


class _Decoder:
    """A liac-arff decoder that is fed by hand, since it takes only one kind of row per stream."""

    def __init__(self, kinds: Sequence[str], *, sparse: bool) -> None:
        arff = _import_liac_arff()
        self._pending: list[str] = []
        # Numbers stand in for the names, whose quotes and escapes liac-arff mishandles.
        header = (f"@attribute {position} {kind}" for position, kind in enumerate(kinds))
        document = arff.load(
            chain(["@relation r"], header, ["@data"], iter(self._pending.pop, None)),
            encode_nominal=True,
            return_type=arff.LOD_GEN if sparse else arff.DENSE_GEN,
        )
        self._rows = document["data"]
        self.categories = [
            tuple("?" if value is None else value for value in kind)
            if isinstance(kind, list)
            else None
            for _, kind in document["attributes"]
        ]

    def decode(self, row: str) -> Any:
        self._pending.append(row)
        return next(self._rows)


class RowReader:
    """Reads the rows of one file into `cells`, as a Table holds them."""

    def __init__(self, path: Path, attributes: Sequence[Attribute]) -> None:
        self._path, self._attributes = path, attributes
        self._arff_error = _import_liac_arff().ArffException
        self._kinds = [_READ_AS.get(a.kind, a.kind) for a in attributes]
        self._date_formats = {
            position: self._date_format(attribute)
            for position, attribute in enumerate(attributes)
            if attribute.kind == "date"
        }
        self._decoders: dict[bool, _Decoder] = {}
        self.line_numbers = array("q")
        self.categories: list[tuple[str, ...] | None] = []

    def read(self, lines: Iterator[tuple[int, str]]) -> Matrix:
        """An array if every row is dense, else a CSC matrix."""
        width = len(self._attributes)
        dense, stored, indices, row_ends = array("d"), array("d"), array("i"), array("q", [0])
        is_sparse = []
        for number, line in lines:
            try:
                if not (line := tidy_row(line, width)):
                    continue
                is_sparse.append(line[0] == "{")
                row = self._decode(line, sparse=is_sparse[-1])
                if is_sparse[-1]:
                    if row and len(row) != count_values(line):
                        raise ValueError("the row gives the same index twice.")
                    stored.frombytes(self._packed(row.values(), row))
                    indices.frombytes(struct.pack(f"{len(row)}i", *row))
                    row_ends.append(len(indices))
                else:
                    dense.frombytes(self._packed(row, range(width)))
            except ValueError as error:
                raise file_error(self._path, str(error), number) from None
            self.line_numbers.append(number)
        if not is_sparse:
            raise file_error(self._path, "there are no rows after @data.")
        cells = np.asarray(dense).reshape(-1, width)
        if any(is_sparse):
            sparse = sp.csr_matrix((stored, indices, row_ends), shape=(len(row_ends) - 1, width))
            if cells.size:
                file_order = np.argsort(np.argsort(is_sparse, kind="stable"))
                sparse = sp.vstack([sp.csr_matrix(cells), sparse], format="csr")[file_order]
            cells = sparse.tocsc()
        self._check_binary(cells)
        return cells

    def _check_binary(self, cells: Matrix) -> None:
        positions = [p for p, attribute in enumerate(self._attributes) if attribute.kind == _BINARY]
        if stray := first_non_binary(cells[:, positions], allow_nan=True):
            row, column, value = stray
            cause = self._fault_in_value(f"{value:.15g}", positions[column])
            raise file_error(self._path, str(cause), self.line_numbers[row])

    def _decode(self, line: str, *, sparse: bool) -> Any:
        if sparse not in self._decoders:
            try:
                self._decoders[sparse] = _Decoder(self._kinds, sparse=sparse)
            except self._arff_error as error:
                attribute = self._attributes[error.line - 2]
                raise ValueError(
                    f"the values declared for {quoted(attribute.name)} on line {attribute.line} "
                    "cannot be read. Check their quotes and backslashes."
                ) from None
            self.categories = [
                ("0", "1") if attribute.kind == _BINARY else categories
                for attribute, categories in zip(
                    self._attributes, self._decoders[sparse].categories, strict=True
                )
            ]
        try:
            return self._decoders[sparse].decode(line)
        except (self._arff_error, ValueError):
            raise ValueError(self._fault_in(line, sparse=sparse)) from None

    def _packed(self, values: Collection[Any], positions: Iterable[int]) -> bytes:
        layout = f"{len(values)}d"
        try:
            return struct.pack(layout, *values)
        except struct.error:  # A missing value, a string or a date.
            return struct.pack(layout, *map(self._as_number, values, positions))

    def _as_number(self, value: float | str | None, position: int) -> float:
        """A string attribute is left out later, so any number will do for it."""
        if not isinstance(value, str):
            return nan if value is None else value
        if position not in self._date_formats:
            return 0.0
        try:
            moment = datetime.strptime(value, self._date_formats[position])
        except ValueError:
            attribute = self._attributes[position]
            raise ValueError(
                f"{quoted(value)} does not fit the date format of {quoted(attribute.name)}, "
                f"{attribute.date_format}."
            ) from None
        return seconds_since_1970(moment)

    def _date_format(self, attribute: Attribute) -> str:
        if date_format := strptime_format(attribute.date_format):
            return date_format
        raise file_error(
            self._path,
            f"the date format {quoted(attribute.date_format)} is not supported. Use one like "
            f"yyyy-MM-dd HH:mm:ss, or pass ignore=[{attribute.name!r}].",
            attribute.line,
        )

    def _fault_in(self, line: str, *, sparse: bool) -> str:
        """Why liac-arff refused a row. Its own messages do not name the attribute."""
        width = len(self._attributes)
        if not sparse and (count := count_values(line)) != width:
            advice = " Decimals take a point, and text with spaces needs quotes." * (count > width)
            return f"expected {width} values, one per attribute, but found {count}.{advice}"
        try:
            row = _Decoder(["string"] * width, sparse=sparse).decode(line)
        except (self._arff_error, ValueError):
            row = {}
        for position, value in row.items() if isinstance(row, dict) else enumerate(row):
            if value is not None and (fault := self._fault_in_value(value, position)):
                return fault
        form = f"{{index value, ...}} with indices from 0 to {width - 1}" if sparse else "a,b,'c d'"
        return f"cannot read {quoted(line)} as {form}. Check its quotes and braces."

    def _fault_in_value(self, value: str, position: int) -> str | None:
        fault = f"{quoted(self._attributes[position].name)} has the value {quoted(value)}, which is"
        if (categories := self.categories[position]) and value not in categories:
            return f"{fault} not among the declared {quoted(*categories)}."
        if self._kinds[position] == "numeric":
            try:
                float(value)
            except ValueError:
                return f"{fault} not a number. A missing value is written ?."
        return None
