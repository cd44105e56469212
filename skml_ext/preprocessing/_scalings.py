"""The scalings that self-tuning models choose between, and which are worth a try."""

from typing import TypeAlias

import numpy as np
import scipy.sparse as sp

from skml_ext._compute.scaling import ColumnSummary
from skml_ext._core.types import Matrix
from skml_ext.preprocessing._ranks import RankScaler, ranks_would_matter
from skml_ext.preprocessing._tfidf import Tfidf, row_lengths

# Each has `apply(X)`, from a checked X to a checked X.
Scaling: TypeAlias = RankScaler | Tfidf

# Ranks fill in every zero, which wide and mostly empty data cannot afford.
_MOST_FILLING, _ALWAYS_RANKED_CELLS = 10, 2**18


def scalings_worth_trying(X: Matrix, columns: ColumnSummary) -> list[str]:
    """Those of "tfidf" and "ranks" that could suit X, given its `robust_columns`."""
    n_cells, n_values = X.shape[0] * X.shape[1], columns.nonzeros.sum()
    if is_mostly_zero(columns) and has_unit_rows(X):
        return []
    names = ["tfidf"] if is_mostly_zero(columns) and columns.low.min() >= 0 and n_values else []
    if n_cells <= max(_MOST_FILLING * n_values, _ALWAYS_RANKED_CELLS * (not names)):
        names += ["ranks"] * ranks_would_matter(X, columns)
    return names


def learn_scaling(name: str, X: Matrix, columns: ColumnSummary, *, norm: int = 2) -> Scaling:
    return Tfidf.learn(columns, norm) if name == "tfidf" else RankScaler().fit(X)


def is_mostly_zero(columns: ColumnSummary) -> bool:
    """Whether the features are like words: many, and most of them absent from any one row."""
    width = len(columns.low)
    return bool(width > 32 and columns.nonzeros.sum() < columns.n_rows * width / 4)


def has_unit_rows(X: Matrix) -> bool:
    """Whether rows have about one length, near 1, as after tf-idf: they were scaled on purpose."""
    sample = sp.csr_matrix(X[:: 1 + X.shape[0] // 256])
    with np.errstate(over="ignore"):
        lengths = row_lengths(sample.data, sample.indptr)
    return bool(lengths.any() and np.mean(abs(lengths[lengths > 0] - 1) < 1e-3) > 0.9)
