"""The ways in which files spell 0 and 1."""

from collections.abc import Iterable

import numpy as np
import scipy.sparse as sp

from skml_ext._core.types import Array, Matrix

_PAIRS = [("0", "1"), ("false", "true"), ("no", "yes"), ("f", "t"), ("n", "y")]
_VALUES = {word: value for pair in _PAIRS for value, word in enumerate(pair)}

FLAG_SPELLINGS = "0/1, true/false or yes/no"


def _plain(word: str) -> str:
    word = word.strip().lower()
    return word[0] if word[1:2] in (".", ",") and not word[2:].strip("0") else word


def flag_value(word: str) -> int | None:
    """0 or 1, or None if the word spells neither."""
    return _VALUES.get(_plain(word))


def word_for_one(words: Iterable[str]) -> str | None:
    """The word that means 1, if all these belong to one pair such as no and yes."""
    spellings = {_plain(word): word for word in words}
    for zero, one in _PAIRS:
        if spellings and spellings.keys() <= {zero, one}:
            return spellings.get(one, one)
    return None


def first_non_binary(cells: Matrix, *, allow_nan: bool) -> tuple[int, int, float] | None:
    """The row, column and value of the first cell that is neither 0 nor 1."""

    def is_stray(values: Array) -> Array:
        return (values != 0) & (values != 1) & ~(allow_nan & np.isnan(values))

    if not is_stray(cells.data if sp.issparse(cells) else cells).any():
        return None
    entries = sp.csr_matrix(cells).tocoo()
    first = is_stray(entries.data).argmax()
    return int(entries.row[first]), int(entries.col[first]), float(entries.data[first])
