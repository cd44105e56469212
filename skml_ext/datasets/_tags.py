"""Turn one column of delimited tags into a label per tag."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from skml_ext._core.types import Array
from skml_ext.datasets._files import file_error, quoted
from skml_ext.datasets._flags import flag_value
from skml_ext.datasets._labels import as_label_array, first_line_with
from skml_ext.datasets._numbers import resembles_number
from skml_ext.datasets._table import Table
from skml_ext.datasets._words import merge_spellings
from skml_ext.datasets.formats._csv_columns import MISSING

_SEPARATORS = "|;,\n"
_BRACKETS = ("[]", "{}", "()")


def _cells(tables: Sequence[Table]) -> list[str]:
    return [cell for table in tables for cell in table.labels[0].categories or ()]


def hold_tags(tables: Sequence[Table], separator: str | None) -> bool:
    """False for a lone label with a typo, or a feature asked for by mistake: both are errors."""
    if not all(table.may_hold_tags for table in tables):
        if separator is not None:
            raise ValueError("tag_separator needs a CSV file with exactly one label column.")
        return False
    if separator is not None:
        return True
    cells = [cell for cell in _cells(tables) if cell not in MISSING]
    n_flags = sum(flag_value(cell) is not None for cell in cells)
    if n_flags == len(cells):
        return False
    # 1,5 can be a number, unlike 1,5,7 and 1|5.
    if any("|" in cell or ";" in cell or cell.count(",") > 1 or cell[0] == "[" for cell in cells):
        return True
    has_flags = n_flags > 1 or 2 * n_flags >= len(cells)
    return not has_flags and not all(map(resembles_number, cells))


def decode_tags(tables: Sequence[Table], separator: str | None) -> tuple[list[Array], list[str]]:
    """y for each table, and the tags of all of them in alphabetical order."""
    separator = separator or _find_separator(tables)
    tags = {cell: _split(cell, separator) for cell in _cells(tables)}
    spellings = merge_spellings(tag for found in tags.values() for tag in found)
    index = {name: i for i, name in enumerate(dict.fromkeys(spellings.values()))}
    if not index:
        raise file_error(tables[0].path, f"column {quoted(tables[0].labels[0].name)} has no tags.")
    ys = []
    for table in tables:
        column = table.labels[0]
        cells = column.categories or ()
        if unknown := [cell for cell in cells if cell in MISSING]:
            raise file_error(
                table.path,
                f"the tags in {quoted(column.name)} are missing ({unknown[0]}). Leave the cell "
                "empty if the row has none, or drop the row.",
                first_line_with(table, column, unknown[0]),
            )
        label_sets = sp.lil_matrix((len(cells) + 1, len(index)), dtype=bool)
        for row, cell in enumerate(cells):
            for tag in tags[cell]:
                label_sets[row, index[spellings[tag]]] = True
        codes = np.nan_to_num(table.cells[:, column.position], nan=len(cells)).astype(int)
        ys.append(as_label_array(label_sets.tocsr()[codes]))
    return ys, list(index)


def _find_separator(tables: Sequence[Table]) -> str:
    cells = _cells(tables)
    found = [mark for mark in _SEPARATORS if any(mark in cell for cell in cells)]
    if len(found) == 1:
        return found[0]
    if not found and not any(" " in cell and not _is_list(cell) for cell in cells):
        return _SEPARATORS[0]
    doubt = f"contain {quoted(*found)}" if found else "contain spaces, but no comma, semicolon or |"
    raise file_error(
        tables[0].path,
        f"the tags in {quoted(tables[0].labels[0].name)} {doubt}. Say what separates them, such "
        f"as tag_separator={(found or [' '])[0]!r}.",
    )


def _is_list(cell: str) -> bool:
    """pandas and databases write a list of tags as ['a', 'b'] or {a,b}."""
    return cell[0] + cell[-1] in _BRACKETS


def _split(cell: str, separator: str) -> list[str]:
    is_list = _is_list(cell)
    tags = [tag.strip() for tag in (cell[1:-1] if is_list else cell).split(separator)]
    return [tag.strip("'\"") if is_list else tag for tag in tags if tag]
