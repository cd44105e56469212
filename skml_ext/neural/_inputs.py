"""From X to the rows that a network reads."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skml_ext._compute.bounds import robust_columns
from skml_ext._compute.rows import Rows, SparseRows, take_rows
from skml_ext._compute.scaling import ColumnSummary, Scaler
from skml_ext._core.targets import Targets
from skml_ext._core.types import Array, Matrix
from skml_ext.neural._standardise import Moments
from skml_ext.preprocessing._relevance import relevance
from skml_ext.preprocessing._scalings import Scaling, has_unit_rows, is_mostly_zero, learn_scaling

# benchmarks/tuning/maxldbp.py chose these two.
RELEVANCE_POWER = 0.5
_UNIT_ROW_LENGTH = 8
_LEAST_WEIGHT = 0.1


@dataclass(frozen=True)
class Inputs:
    """Training rows under one scaling, before any feature is weighted."""

    name: str
    first_step: Scaling | None
    moments: Moments | None
    scaler: Scaler
    rows: Rows

    @classmethod
    def standardised(cls, X: Matrix, weights: Array | None) -> Self:
        return cls.learn("standard", X, robust_columns(X), weights)

    @classmethod
    def learn(cls, name: str, X: Matrix, columns: ColumnSummary, weights: Array | None) -> Self:
        first_step = learn_scaling(name, X, columns) if name in ("ranks", "tfidf") else None
        X = X if first_step is None else first_step.apply(X)
        if name == "tfidf" or (name == "values" and is_mostly_zero(columns) and has_unit_rows(X)):
            # Standardising each column would undo the weighting of the words.
            ones, moments = np.ones(X.shape[1]), None
            scaler = Scaler(
                -ones, ones, 0 * ones, _UNIT_ROW_LENGTH * ones, columns.suits_sparse_rows
            )
        else:
            moments = Moments.of(X, weights, columns if first_step is None else None)
            scaler = moments.scaler()
        return cls(name, first_step, moments, scaler, scaler.transform(X))

    @property
    def n_features(self) -> int:
        return len(self.scaler.low)

    def take(self, rows: Array) -> Self:
        return replace(self, rows=take_rows(self.rows, rows))

    def first_columns(self, count: int) -> Self:
        """Dense rows stay as they are: a network reads no further than its own inputs."""
        rows, whole = self.rows, self.scaler
        if isinstance(rows, SparseRows):
            kept = np.flatnonzero(rows.columns < count)
            rows = SparseRows(
                np.searchsorted(kept, rows.starts), rows.columns[kept], rows.values[kept]
            )
        mapping = whole.low[:count], whole.high[:count], whole.origin[:count], whole.factor[:count]
        return replace(self, moments=None, scaler=Scaler(*mapping, whole.sparse), rows=rows)


def feature_weights(rows: Rows, n_features: int, targets: Targets) -> Array:
    """Favour the features that the labels follow, and leave the rows as long as they were."""
    relevances = relevance(rows, n_features, targets)
    if not relevances.max() > 1e-12:
        return np.ones(n_features)
    weights = np.maximum((relevances / relevances.max()) ** RELEVANCE_POWER, _LEAST_WEIGHT)
    if isinstance(rows, SparseRows):
        squares = np.bincount(rows.columns, np.square(rows.values), n_features)
    else:
        squares = np.einsum("ij,ij->j", rows, rows)[:n_features]
    # In float32 they hardly depend on how BLAS rounded the sums.
    return (weights * np.sqrt(squares.sum() / (squares @ weights**2))).astype(np.float32)


def weighted(rows: Rows, weights: Array) -> Rows:
    if isinstance(rows, SparseRows):
        return rows._replace(values=rows.values * weights.astype(np.float32)[rows.columns])
    result = rows.copy()
    result[:, : len(weights)] *= weights
    return result


def weighted_scaler(scaler: Scaler, weights: Array | None) -> Scaler:
    return scaler if weights is None else replace(scaler, factor=scaler.factor * weights)
