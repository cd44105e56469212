"""Held-out training rows, for every search, weight and cut."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp

from skml_ext._core.state import stored
from skml_ext._core.targets import Targets
from skml_ext._core.threads import map_in_threads
from skml_ext._core.types import Array, Matrix
from skml_ext._core.validation import count_samples, is_frame

# The numbers of the rows to fit on, and of those held out.
Split: TypeAlias = tuple[Array, Array]

_USUAL_LABELS = 20
_SAMPLED_ROWS = 512
_CELLS_PER_BLOCK = 2**15


@stored("held_out")
class HeldOut(NamedTuple):
    """What models gave for rows that they were not fitted on."""

    outputs: Array
    targets: Targets
    rows: Array


def hold_out(
    outputs_for: Callable[[Array, Array], Array],
    targets: Targets,
    splits: Sequence[Split],
    n_jobs: int | None = None,
) -> HeldOut | None:
    """Gather `outputs_for(fit_rows, held_rows)` over the splits; None if there are none."""
    outputs = list(map_in_threads(lambda split: outputs_for(*split), splits, n_jobs))
    return gather(outputs, targets, splits)


def gather(outputs: Sequence[Array], targets: Targets, splits: Sequence[Split]) -> HeldOut | None:
    """Put each split's outputs together with the truth of their rows."""
    if not splits:
        return None
    rows = np.concatenate([held for _, held in splits])
    return HeldOut(np.vstack(outputs), targets.take(rows), rows)


def rows_worth(n_rows: int, n_labels: int) -> int:
    """The rows that hold as much evidence as `n_rows` would with a usual number of labels."""
    return max(1, n_rows * _USUAL_LABELS // max(_USUAL_LABELS, n_labels))


def holdout_splits(
    X: Any, seed: int, *, n_folds: int, enough_held_out: int, most_rows: int
) -> list[Split]:
    """Shuffled folds, as many as it takes to hold out enough distinct rows.

    Copies of a row stay together, or a model would be rewarded for remembering them. Only
    `most_rows` rows take part, which caps the cost of a search on large data.
    """
    groups = copy_groups(X)
    sizes = np.bincount(groups)
    order = np.random.default_rng(seed).permutation(len(sizes))
    rows = np.argsort(np.argsort(order)[groups], kind="stable")
    ends = np.cumsum(sizes[order])
    ends = ends[: max(n_folds, int(np.searchsorted(ends, most_rows, side="right")))]
    if len(ends) < 2:
        return []
    fold_ends = np.array_split(ends, min(n_folds, len(ends)))
    folds = np.split(rows, [part[-1] for part in fold_ends])[:-1]
    needed = min(len(folds), -(-enough_held_out // len(fold_ends[0])))
    return [(np.concatenate(folds[:k] + folds[k + 1 :]), folds[k]) for k in range(needed)]


def copy_groups(X: Any) -> Array:
    """A number from 0 up for each row, which its copies share.

    Where a few discrete features make rows repeat by chance, new rows will repeat them too. Such
    rows are not copies, and each gets a number of its own.
    """
    X, n_rows = _as_numbers(X), count_samples(X)
    _, groups, sizes = np.unique(row_keys(X), return_inverse=True, return_counts=True)
    if len(sizes) == n_rows or _repeat_by_chance(X, groups, sizes):
        return np.arange(n_rows)
    # A row as common as an empty text would make up most of its fold.
    common = sizes[groups] > max(n_rows / 5, 2 * np.median(sizes))
    return np.unique(np.where(common, -1 - np.arange(n_rows), groups), return_inverse=True)[1]


def row_keys(X: Matrix) -> Array:
    """A 64-bit hash of each row of a checked X, the same dense or sparse."""
    if sp.issparse(X):
        totals = np.zeros(X.nnz + 1, dtype=np.uint64)
        np.cumsum(_cell_keys(X.data, X.indices), out=totals[1:])
        return np.diff(totals[X.indptr])
    columns, step = np.arange(X.shape[1]), 1 + _CELLS_PER_BLOCK // X.shape[1]
    blocks = (X[start : start + step] for start in range(0, len(X), step))
    return np.concatenate([_cell_keys(block, columns).sum(axis=1) for block in blocks])


def _cell_keys(values: Array, columns: Array) -> Array:
    """0 for a zero. Adding 0.0 turns −0.0 into one."""
    keys = (values + np.float64(0)).view(np.uint64)
    keys ^= keys >> np.uint64(32)
    keys *= (2 * columns.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    keys ^= keys >> np.uint64(29)
    keys *= np.uint64(0xBF58476D1CE4E5B9)
    return keys ^ (keys >> np.uint64(32))


def _as_numbers(X: Any) -> Matrix:
    """X, or for a table or texts a code for each distinct cell of each column."""
    if sp.issparse(X):
        return X.tocsr()
    cells = np.asarray(X, dtype=None if is_frame(X) or hasattr(X, "dtype") else object)
    cells = cells.reshape(len(cells), -1)
    if cells.dtype.kind in "fiub":
        return cells.astype(np.float64, copy=False)
    codes = np.empty(cells.shape)
    for column, coded in zip(cells.T, codes.T, strict=True):
        seen: dict[str, int] = {}
        coded[:] = [seen.setdefault(str(cell), len(seen)) for cell in column]
    return codes


def _repeat_by_chance(X: Matrix, groups: Array, sizes: Array) -> bool:
    """Whether the columns hold too little information to tell more rows apart than they do."""
    n_rows = len(groups)
    picked = np.random.default_rng(0).permutation(n_rows)[:_SAMPLED_ROWS]
    sample = sp.csr_matrix(X[picked])
    keys = _cell_keys(sample.data, sample.indices)
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    values = np.bincount(sample.indices[first], minlength=X.shape[1])
    is_few = len(sizes) <= 2 * math.sqrt(n_rows)
    if n_measured := np.count_nonzero(values > max(32, len(set(groups[picked])) / 2)):
        return is_few and n_measured == 1
    zeros = len(picked) - np.bincount(sample.indices, minlength=X.shape[1])
    # Two indicators side by side that never agree are one column, in one-hot form.
    overlaps = np.ravel(sample[:, 1:].multiply(sample[:, :-1]).getnnz(axis=0))
    is_twin = np.append(False, (zeros[1:] + zeros[:-1] == len(picked)) & (overlaps == 0))
    shares = np.concatenate([counts[~is_twin[sample.indices[first]]], zeros[~is_twin]]) / len(
        picked
    )
    # Other columns that depend on each other overstate their information too, though by less.
    return is_few or _entropy(shares) <= 1.5 * _entropy(sizes / n_rows) + 2


def _entropy(shares: Array) -> float:
    shares = shares[shares > 0]
    return float(-(shares * np.log(shares)).sum())
