"""Read JSON Lines, an object for each row; or a JSON file that is one list of such objects."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from skml_ext.datasets._contents import MOST_ERRORS, Contents
from skml_ext.datasets._files import check_size, file_error, open_text, require_room
from skml_ext.datasets._options import as_names
from skml_ext.datasets._selection import Request
from skml_ext.datasets.formats._records import frame_contents
from skml_ext.preprocessing.table._problems import DataError, joined

_Batch = list[tuple[int, dict[str, Any]]]

_BYTES_PER_CHARACTER = 16
_BYTES_PER_CELL = 34
_CHARACTERS_IN_A_PART = 2**23
_LARGEST_FLOAT = 10**308


def read_json(request: Request) -> Iterator[Contents]:
    check_size(request.path, b",", whole=request.chunk_rows is None)
    errors: list[DataError] = []
    is_number: dict[str, bool] = {}
    batch: _Batch = []
    for batch in _batches(request, errors):
        for _, record in batch:
            for name, value in record.items():
                is_number[name] = is_number.get(name, True) and _is_number(value)
    if not is_number or (errors and request.chunk_rows):
        raise joined(errors or [file_error(request.path, "the file has no rows.")])
    names = list(is_number)
    roles = request.roles(names)
    for part in _batches(request, errors) if request.chunk_rows else [batch]:
        require_room(request.path, _BYTES_PER_CELL * len(part) * len(names))
        cells = {name: np.fromiter((r.get(name) for _, r in part), object) for name in names}
        ids = None if roles.id is None else list(cells[names[roles.id]])
        frame = pd.DataFrame(
            {n: pd.Series(cells.pop(n), dtype=float if is_number[n] else object) for n in names}
        )
        contents = frame_contents(request, roles, frame, ids)
        contents.errors = errors
        if part[0][0]:
            contents.line_of_row = [number for number, _ in part].__getitem__
        yield contents


def _is_number(value: Any) -> bool:
    kind = type(value)
    return value is None or kind is float or (kind is int and abs(value) < _LARGEST_FLOAT)


def _batches(request: Request, errors: list[DataError]) -> Iterator[_Batch]:
    """Flat records with their line numbers, which are 0 in a list. One batch, unless in parts."""
    options = request.options
    whole = {*(options.label_names() or ()), *as_names(options.ignore)}
    batch: _Batch = []
    size = 0
    for number, text in _texts(request):
        size += len(text)
        try:
            value = json.loads(text)
            records = value if isinstance(value, list) and not number else [value]
            if not all(isinstance(record, dict) for record in records):
                raise ValueError("it is not an object in braces")
            batch += [(number, _flat(record, whole)) for record in records]
        except (ValueError, RecursionError) as error:
            cause = f"cannot read this as JSON with an object per row ({error})."
            errors.append(file_error(request.path, cause, number or None))
            if len(errors) > MOST_ERRORS:
                raise joined(errors) from None
        if not request.chunk_rows:
            if len(batch) % 1024 == 0:
                require_room(request.path, _BYTES_PER_CHARACTER * size / 2)
        elif len(batch) >= request.chunk_rows or size > _CHARACTERS_IN_A_PART:
            yield from filter(None, [batch])
            batch, size = [], 0
    yield from filter(None, [batch])


def _texts(request: Request) -> Iterator[tuple[int, str]]:
    with open_text(request.path, request.options.encoding) as file:
        is_first = True
        for number, line in enumerate(file, 1):
            if is_first and line.lstrip().startswith("["):
                pieces = [line]
                while piece := file.read(2**22):
                    pieces.append(piece)
                    require_room(request.path, _BYTES_PER_CHARACTER * 2**22 * len(pieces))
                yield 0, "".join(pieces)
            elif line.strip():
                is_first = False
                yield number, line


def _flat(record: dict[str, Any], whole: set[str], prefix: str = "") -> dict[str, Any]:
    """An object inside a row gives columns like size.width, unless it is one of `whole`."""
    if not prefix and dict not in map(type, record.values()):
        return record
    flat = {}
    for key, value in record.items():
        if isinstance(value, dict) and prefix + key not in whole:
            flat.update(_flat(value, whole, f"{prefix}{key}."))
        else:
            flat[prefix + key] = value
    return flat
