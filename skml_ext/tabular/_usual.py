"""Two usual values of each column, which stand in for a cell that is taken away."""

from collections.abc import Collection
from typing import Any

import numpy as np
import scipy.sparse as sp

from skml_ext._core.threads import take_samples
from skml_ext._core.types import Array
from skml_ext.preprocessing.table._frames import as_columns

_SHARES = (0.2, 0.8)
_MOST_ROWS = 2000


def sample_of(X: Any) -> Any:
    return take_samples(X, slice(None, None, 1 + X.shape[0] // _MOST_ROWS))


def low_and_high(numbers: Array) -> Array:
    """A (2, columns) array of values that occur; NaN for a column that has none."""
    ascending = np.sort(numbers, axis=0)
    last = np.maximum((~np.isnan(ascending)).sum(axis=0) - 1, 0)
    return np.take_along_axis(ascending, np.outer(_SHARES, last).round().astype(np.intp), axis=0)


def usual_cells(X: Any, left_out: Collection[str]) -> dict[str, list[Any]]:
    """By column: a low and a high number, or the two commonest texts. Others have no entry."""
    if sp.issparse(X):
        return {}
    table, _ = as_columns(sample_of(X))
    columns = [column for column in table.columns if column.name not in left_out]
    plain = [column for column in columns if column.values is None and column.declared is None]
    usual = {}
    if plain and not sp.issparse(table.cells):
        pairs = low_and_high(table.block(plain)).T.tolist()
        usual = {column.name: pair for column, pair in zip(plain, pairs, strict=True)}
    for column in (column for column in columns if column.values):
        values = table.values(column)
        commonest = [values.distinct[i] for i in np.argsort(-values.counts, kind="stable")[:2]]
        usual[column.name] = [*commonest, None][:2]
    return usual
