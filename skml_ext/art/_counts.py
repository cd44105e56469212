"""The labels that each ART_b node, or each prototype, has coded."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from skml_ext._compute.jit import kernel
from skml_ext._compute.rows import SparseRows, compress
from skml_ext._core.state import require_state, stored
from skml_ext._core.targets import Targets
from skml_ext._core.types import Array
from skml_ext.art._network import within

_MOST_WAITING_CELLS = 2**22


@stored("label_counts")
class LabelCounts:
    """A sparse table with a row for each owner, and the columns that `Ballots` describes.

    Chunks wait until the table is read, so that a small one costs nothing for the rows before it.
    """

    def __init__(self, n_labels: int, table: Any = None) -> None:
        self.n_labels = n_labels
        given = compress(np.zeros((0, 1))) if table is None else table
        types = np.int64, np.int32, np.float64
        self._summed = SparseRows(*map(np.array, given, types))
        self._waiting: list[tuple[Array, Array, Array]] = []
        self._n_waiting_cells = 0

    def _state(self) -> dict[str, Any]:
        return {"n_labels": self.n_labels, "table": tuple(self.table)}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        counts = cls(**state)
        starts, columns, values = counts._summed
        require_state(
            len(starts) > 0
            and (np.diff(starts, prepend=0, append=len(columns)) >= 0).all()
            and columns.shape == values.shape == (starts[-1],)
            and within(columns, 0, 2 * counts.n_labels + 1),
            "table of label counts",
        )
        return counts

    def add(self, owners: Array, targets: Targets) -> None:
        if "table" in vars(self) or self._n_waiting_cells > _MOST_WAITING_CELLS:
            self._summed, self._waiting, self._n_waiting_cells = self.table, [], 0
            for cache in ("table", "frequencies"):
                vars(self).pop(cache, None)
        parts = [targets.dense, np.ones((len(targets), 1), np.uint8)]
        cells = np.hstack(parts if targets.known is None else [*parts, ~targets.known])
        self._waiting.append((owners, cells, targets.row_weights.copy()))
        self._n_waiting_cells += cells.size + 256

    @cached_property
    def table(self) -> SparseRows:
        if not self._waiting:
            return self._summed
        old, n_old = self._summed, len(self._summed.starts) - 1
        parts = [(np.repeat(np.arange(n_old), np.diff(old.starts)), old.columns, old.values)]
        for owners, cells, weights in self._waiting:
            rows, columns = np.divmod(np.flatnonzero(cells.view(bool)), cells.shape[1])
            parts.append((owners[rows], columns.astype(np.int32), weights[rows]))
        owners, columns, values = map(np.concatenate, zip(*parts, strict=True))
        starts = np.append(0, np.cumsum(np.bincount(owners)))
        table = SparseRows(starts, np.empty_like(columns), np.empty_like(values))
        _sum_cells(owners, columns, values, starts.copy(), np.full(self._width, -1), table)
        return SparseRows(starts, *(part[: starts[-1]].copy() for part in table[1:]))

    @property
    def _width(self) -> int:
        return 2 * self.n_labels + 1

    @cached_property
    def frequencies(self) -> Array:
        """Each label's share of positives among all its known cells."""
        positive, _, known = self.split(np.bincount(*self.table[1:], self._width))
        return known_share(positive, known)

    def of(self, owner: int) -> Array:
        """One row of the table, dense."""
        entries = slice(*self.table.starts[owner : owner + 2])
        return np.bincount(self.table.columns[entries], self.table.values[entries], self._width)

    def split(self, counts: Array) -> tuple[Array, Array, Array]:
        """The weights of each label's positives, of all rows, and of each label's known cells."""
        positive, n_rows, unknown = np.split(counts, [self.n_labels, self.n_labels + 1], axis=-1)
        return positive, n_rows, np.maximum(n_rows - unknown, positive)


def known_share(positive: Array, known: Array) -> Array:
    return np.divide(positive, known, out=np.zeros(positive.shape), where=known > 0)


@kernel
def _sum_cells(
    owners: Array, columns: Array, values: Array, ends: Array, places: Array, table: SparseRows
) -> None:
    """Sort cells by owner into `table`, whose `starts` allow for them all, then add up equals.

    SciPy does this too, but its checks alone take a fifth as long as predicting Yeast.
    """
    for cell in range(len(owners)):
        at = ends[owners[cell]]
        table.columns[at], table.values[at], ends[owners[cell]] = (
            columns[cell],
            values[cell],
            at + 1,
        )
    start = end = 0
    for owner in range(len(ends) - 1):
        for cell in range(start, ends[owner]):
            column, value = table.columns[cell], table.values[cell]
            if places[column] < table.starts[owner]:
                places[column], table.columns[end], table.values[end] = end, column, 0
                end += 1
            table.values[places[column]] += value
        table.starts[owner + 1], start = end, ends[owner]
