"""y as a list of tags for each row."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from skml_ext._core.validation import is_frame

_COLLECTIONS = list | tuple | set | frozenset | np.ndarray


def tag_lists(y: Any) -> list[list[Any]] | None:
    """Each row's tags, if y lists them. None if it is, or is meant as, a 0/1 column per label."""
    if is_frame(y) and y.shape[1] == 1:
        y = y[y.columns[0]]
    is_numeric = getattr(getattr(y, "dtype", None), "kind", "O") in "biuf"
    if (
        is_frame(y)
        or is_numeric
        or not isinstance(y, Sequence | np.ndarray) | hasattr(y, "to_list")
    ):
        return None
    rows = y.to_list() if hasattr(y, "to_list") else list(y)
    if text := next((row for row in rows if isinstance(row, str)), None):
        raise ValueError(
            f"y holds the text {text!r}, where a list of tags or 0/1 columns must be. Split it, as "
            "in y.str.split('|'), or read the file with skml_ext.datasets.load_table."
        )
    if not all(isinstance(row, _COLLECTIONS) or pd.isna(row) for row in rows):
        return None
    lists = [list(row) if isinstance(row, _COLLECTIONS) else [] for row in rows]
    tags = {tag for row in lists for tag in row if pd.api.types.is_hashable(tag)}
    is_table = len(set(map(len, lists))) == 1 and not isinstance(rows[0], set | frozenset)
    if is_table and not any(isinstance(tag, str) and tag not in ("0", "1") for tag in tags):
        return None
    for tag in (tag for row in lists for tag in row if not isinstance(tag, str | Integral)):
        raise ValueError(f"A tag must be a text or a whole number, but y has {tag!r}.")
    return lists


def tag_names(lists: list[list[Any]]) -> list[str]:
    """Each tag once: numbers in order, then texts."""
    tags = sorted(
        {tag for row in lists for tag in row}, key=lambda tag: (isinstance(tag, str), tag)
    )
    if not tags:
        raise ValueError("No row of y has a tag: there is nothing to learn.")
    return list(dict.fromkeys(map(str, tags)))


def tag_matrix(lists: list[list[Any]], names: Sequence[str]) -> Any:
    """A CSR matrix with a column for each of `names`. Other tags are left out."""
    places = {name: column for column, name in enumerate(names)}
    rows = [sorted({places[tag] for tag in map(str, row) if tag in places}) for row in lists]
    columns = np.array([column for row in rows for column in row], dtype=np.intp)
    starts = np.cumsum([0, *map(len, rows)])
    return sp.csr_matrix(
        (np.ones(len(columns), np.uint8), columns, starts), (len(rows), len(names))
    )
