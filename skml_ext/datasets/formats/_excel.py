"""Read a sheet of an Excel workbook, through openpyxl. It is laid out as a CSV file is."""

import csv
import warnings
import zlib
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from io import StringIO
from typing import Any
from zipfile import BadZipFile, ZipFile

from skml_ext.datasets._contents import Contents
from skml_ext.datasets._files import file_error, import_extra, open_bytes, require_room, warn_about
from skml_ext.datasets._selection import Request
from skml_ext.datasets.formats._csv import read_csv_text
from skml_ext.preprocessing.table._columns import match_names
from skml_ext.preprocessing.table._problems import DataError, quoted

_BYTES_PER_BYTE_OF_XML = 3
_BYTES_PER_CHARACTER = 24
_DAMAGE = (
    BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    LookupError,
    ValueError,
    TypeError,
    SyntaxError,
    RuntimeError,
)


def read_excel(request: Request) -> Iterator[Contents]:
    openpyxl, path = import_extra("openpyxl", "excel"), request.path
    with open_bytes(path) as file:
        try:
            unpacked = sum(member.file_size for member in ZipFile(file).infolist())
            require_room(path, _BYTES_PER_BYTE_OF_XML * unpacked)
            # openpyxl warns of the styles and extensions that it skips.
            with warnings.catch_warnings(action="ignore"):
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
                text, others = _chosen_sheet(request, book.worksheets)
        except DataError:
            raise
        except _DAMAGE as error:
            raise file_error(path, f"this is not a complete Excel workbook ({error}).") from None
    if others:
        warn_about(
            path, f"read the largest sheet. To read {quoted(*others)}, pass sheet.", None, "sheet"
        )
    # A number in a cell has no decimal mark to doubt.
    options = replace(request.options, separator=",", decimal=".")
    yield from read_csv_text(replace(request, options=options), text)


def _chosen_sheet(request: Request, sheets: list[Any]) -> tuple[str, list[str]]:
    """The sheet as CSV text; and the others that hold anything, unless one was asked for."""
    titles = [sheet.title for sheet in sheets]
    if (wanted := request.options.sheet) is not None:
        if (position := match_names(titles, [wanted])[0]) is None:
            cause = f"there is no sheet {quoted(wanted)}. The sheets are {quoted(*titles)}."
            raise file_error(request.path, cause, None, "sheet")
        return _as_csv(request, sheets[position]), []
    texts = {s.title: _as_csv(request, s) for s in sheets if s.sheet_state == "visible"}
    by_size = sorted(texts, key=lambda title: -len(texts[title].replace(",", "").strip()))
    return texts[by_size[0]] if texts else "", [t for t in by_size[1:] if texts[t].strip()]


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs state them wrongly.
    for row in sheet.iter_rows(values_only=True):
        cells = [_as_text(cell) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        yield cells


def _as_text(cell: Any) -> str:
    if isinstance(cell, datetime):
        return str(cell).removesuffix(" 00:00:00")
    return "" if cell is None else str(cell)


def _as_csv(request: Request, sheet: Any) -> str:
    rows = list(_rows(sheet))
    width = max(map(len, rows), default=0)
    require_room(request.path, _BYTES_PER_CHARACTER * width * len(rows))
    text = StringIO()
    csv.writer(text, lineterminator="\n").writerows(row + [""] * (width - len(row)) for row in rows)
    return text.getvalue()
