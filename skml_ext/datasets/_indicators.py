"""Turn columns of categories into columns of 0 and 1, keeping sparse cells sparse."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from skml_ext._core.memory import require_memory
from skml_ext._core.types import Array, Matrix
from skml_ext.datasets._table import Column

_BYTES_PER_ENTRY = 64  # Rows, columns and values, while they are gathered and converted to CSR.
_REMEDY = "Leave out the columns with the most categories, using ignore."


class Indicators(NamedTuple):
    """The output columns of one input column, and the one that each category sets to 1."""

    names: list[str]
    offsets: dict[str, int]


def column_values(cells: Matrix, position: int) -> Array:
    if not sp.issparse(cells):
        return cells[:, position]
    stored = slice(*cells.indptr[position : position + 2])
    values = np.zeros(cells.shape[0])
    values[cells.indices[stored]] = cells.data[stored]
    return values


def expand(cells: Matrix, columns: Sequence[Column], plans: Sequence[Indicators]) -> Matrix:
    """The output columns of `plans`, side by side: an array for an array, else CSR."""
    starts = np.cumsum([0] + [len(plan.names) for plan in plans])
    shape = (cells.shape[0], int(starts[-1]))
    sources, targets, recoded = [], [], []
    for column, plan, start in zip(columns, plans, starts.tolist(), strict=False):
        if not plan.names:
            continue
        offsets = [plan.offsets.get(category, -1) for category in column.categories or ()]
        if column.categories is None or (offsets == [-1, 0] and len(plan.names) == 1):
            sources.append(column.position)
            targets.append(start)
        else:
            recoded.append((column.position, np.array(offsets, int), start, len(plan.names)))

    if not sp.issparse(cells):
        require_memory(8 * shape[0] * shape[1], f"A table of {shape[1]:,} columns", _REMEDY)
        if not recoded:
            return cells.take(sources, axis=1)
        dense = np.zeros(shape)
        dense[:, targets] = cells[:, sources]
        for recipe in recoded:
            rows, outputs, values = _entries(cells, *recipe)
            dense[rows, outputs] = values
        return dense

    # An omitted category is the first one, which may have to be stored as a 1 in every row.
    n_filled = sum(int(offsets[0] >= 0) for _, offsets, _, _ in recoded)
    require_memory(
        _BYTES_PER_ENTRY * shape[0] * n_filled,
        f"Filling in the omitted values of {n_filled:,} nominal attributes",
        "Declare first the value that means 0, as in {NO,YES}.",
    )
    copied = cells[:, sources].tocoo()
    parts = [(copied.row, np.array(targets, copied.col.dtype)[copied.col], copied.data)]
    parts += [_entries(cells, *recipe) for recipe in recoded]
    rows, outputs, values = map(np.concatenate, zip(*parts, strict=True))
    sparse = sp.csr_matrix((values, (rows, outputs)), shape=shape)
    sparse.eliminate_zeros()
    return sparse


def _entries(
    cells: Matrix, position: int, offsets: Array, start: int, width: int
) -> tuple[Array, Array, Array]:
    """The non-zero outputs of one column. A missing category is NaN in each of them."""
    codes = column_values(cells, position)
    is_gap = np.isnan(codes)
    gaps, known = np.flatnonzero(is_gap), np.flatnonzero(~is_gap)
    require_memory(_BYTES_PER_ENTRY * gaps.size * width, "Marking missing categories", _REMEDY)
    chosen = offsets[codes[known].astype(int)]
    ones = chosen >= 0
    return (
        np.concatenate([known[ones], np.repeat(gaps, width)]),
        start + np.concatenate([chosen[ones], np.tile(np.arange(width), gaps.size)]),
        np.concatenate([np.ones(ones.sum()), np.full(gaps.size * width, np.nan)]),
    )
