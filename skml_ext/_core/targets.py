"""What a model learns from, or is judged by: positives, the cells that are known, and weights."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from skml_ext._core.memory import require_memory
from skml_ext._core.state import stored
from skml_ext._core.tags import Capabilities
from skml_ext._core.types import Array
from skml_ext._core.validation import column_label, column_names

# Sums of weights must fit in float32.
_HEAVIEST = 1e25


@stored("targets")
@dataclass(frozen=True, eq=False)
class Targets:
    """A checked y. Its arrays may be the caller's own: never write to them.

    Attributes
    ----------
    positives : uint8 array or CSR matrix of shape (rows, labels)
        Sparse if y came so. An unknown cell holds 0.
    known : bool array of shape (rows, labels), or None
        None if every cell is known.
    weights : float64 array of shape (rows,), or None
        None if every row weighs 1.
    columns : ndarray of str, or None
        The labels' names, if y had any.
    """

    positives: Any
    known: Array | None = None
    weights: Array | None = None
    columns: Array | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of labels."""
        return self.positives.shape

    def __len__(self) -> int:
        return self.shape[0]

    @cached_property
    def dense(self) -> Array:
        """The positives as a C-ordered uint8 array."""
        if not sp.issparse(self.positives):
            return self.positives
        what = "y, with a value for every row and label,"
        require_memory(4 * self.shape[0] * self.shape[1], what, "LinearBR keeps y sparse.")
        return self.positives.toarray()

    @cached_property
    def sparse(self) -> Any:
        """The positives as a CSR matrix with sorted indices."""
        return self.positives if sp.issparse(self.positives) else sp.csr_matrix(self.positives)

    @cached_property
    def row_weights(self) -> Array:
        """Each row's weight, also when all are 1."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @cached_property
    def positive_counts(self) -> Array:
        """The weight of each label's positive rows."""
        return self._label_sums(self.positives)

    @cached_property
    def known_counts(self) -> Array:
        """The weight of the rows in which each label is known."""
        if self.known is None:
            return np.full(self.shape[1], self.row_weights.sum())
        return self._label_sums(self.known)

    @cached_property
    def frequencies(self) -> Array:
        """Each label's share of positives among its known cells; 0 if none is known."""
        return self.positive_counts / np.where(self.known_counts > 0, self.known_counts, 1)

    @cached_property
    def every_row_has_a_label(self) -> bool:
        """Whether no row lacks a positive."""
        if sp.issparse(self.positives):
            return bool(np.diff(self.positives.indptr).all())
        return bool(self.positives.any(axis=1).all())

    def _label_sums(self, cells: Any) -> Array:
        if sp.issparse(cells):
            return cells.T @ self.row_weights
        if self.weights is None:
            return cells.sum(axis=0, dtype=np.float64)
        return np.einsum("i,ij->j", self.weights, cells)

    def class_weights(self, class_weight: str | None) -> Array:
        """Each label's weights for a negative and a positive, as a (2, labels) array."""
        counts = np.array([self.known_counts - self.positive_counts, self.positive_counts])
        weights = np.ones(counts.shape)
        if class_weight == "balanced":
            np.divide(self.known_counts, 2 * counts, out=weights, where=(counts > 1e-9).all(axis=0))
        return weights

    def cell_weights(self, class_weight: str | None = None) -> Array | None:
        """A float32 weight for each cell, 0 where it is unknown; None if all would be 1."""
        if self.known is None and self.weights is None and class_weight is None:
            return None
        negative, positive = self.class_weights(class_weight).astype(np.float32)
        cells = np.where(self.dense, positive, negative)
        cells *= self.row_weights[:, None]
        return cells if self.known is None else cells * self.known

    def take(self, rows: Array | slice) -> Self:
        """The targets of some rows."""
        known, weights = (
            part if part is None else part[rows] for part in (self.known, self.weights)
        )
        return type(self)(self.positives[rows], known, weights, self.columns)

    def select(self, labels: Array | slice) -> Self:
        """The targets of some labels."""
        positives = self.positives[:, labels]
        is_sparse = sp.issparse(positives)
        positives = positives.sorted_indices() if is_sparse else np.ascontiguousarray(positives)
        known = None if self.known is None else np.ascontiguousarray(self.known[:, labels])
        columns = None if self.columns is None else self.columns[labels]
        return type(self)(positives, known, self.weights, columns)

    def simplified(self) -> Self:
        """Without a mask that hides nothing, or weights that are all 1."""
        known = None if self.known is None or self.known.all() else self.known
        weights = None if self.weights is None or (self.weights == 1).all() else self.weights
        unchanged = known is self.known and weights is self.weights
        return self if unchanged else replace(self, known=known, weights=weights)

    def as_y(self) -> Array:
        """A dense y for another library: integers, or floats with NaN where unknown."""
        if self.known is None:
            return self.dense.astype(int)
        return np.where(self.known, self.dense, np.nan)

    @classmethod
    def stack(cls, parts: list["Targets"]) -> Self:
        """The rows of all the parts, in order."""
        known = weights = None
        if any(part.known is not None for part in parts):
            masks = [np.ones(p.shape, bool) if p.known is None else p.known for p in parts]
            known = np.vstack(masks)
        if any(part.weights is not None for part in parts):
            weights = np.concatenate([part.row_weights for part in parts])
        if any(sp.issparse(part.positives) for part in parts):
            positives = sp.vstack([part.sparse for part in parts], format="csr")
        else:
            positives = np.vstack([part.positives for part in parts])
        return cls(positives, known, weights, parts[0].columns)


def check_targets(
    y: Any, n_rows: int | None = None, sample_weight: Any = None, *, name: str = "y"
) -> Targets:
    """Read y, a 0/1 column per label, in which NaN, None or a mask marks an unknown cell.

    A one-dimensional y is one label. A `Targets` passes through.
    """
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if not isinstance(y, Targets):
        names = column_names(y)
        y = _from_sparse(y, name) if sp.issparse(y) else _from_dense(y, name)
        y = y if names is None else replace(y, columns=names)
    if n_rows is not None and len(y) != n_rows:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {n_rows} and {len(y)} rows."
        )
    return y if sample_weight is None else replace(y, weights=check_weights(sample_weight, len(y)))


def check_weights(sample_weight: Any, n_rows: int) -> Array | None:
    """A float64 weight for each row, or None if all are 1."""
    if sample_weight is None:
        return None
    weights = np.array(sample_weight, dtype=np.float64)
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have shape {(n_rows,)}; got {weights.shape}.")
    if len(wrong := np.flatnonzero(~((weights >= 0) & (weights <= _HEAVIEST)))):
        raise ValueError(
            f"sample_weight must be from 0 to {_HEAVIEST:g}; row {wrong[0]} has "
            f"{weights[wrong[0]]}."
        )
    # A weight that float32 would round to 0 is 0.
    weights[weights < 1 / _HEAVIEST] = 0
    if not weights.any():
        raise ValueError("sample_weight is zero for every row: at least one must be non-zero.")
    return None if (weights == 1).all() else weights


def check_classes(estimator: Any, y: Any, n_rows: int) -> Array:
    """Read the y of a plain classifier: one class for each row."""
    if y is None:
        who = type(estimator).__name__
        raise ValueError(f"{who} requires y to be passed, but the target y is None.")
    if np.ma.is_masked(y):
        raise ValueError("y has masked rows. Leave them out, or give them a weight of 0.")
    # scikit-multilearn hands over a label as a sparse column.
    y = y.toarray().squeeze(axis=1) if sp.issparse(y) and y.shape[1:] == (1,) else y
    y = y if type(y) is np.ndarray and y.ndim == 1 else column_or_1d(np.asarray(y), warn=True)
    if len(y) != n_rows:
        raise ValueError(f"X and y have inconsistent numbers of samples: {n_rows} and {len(y)}.")
    if y.dtype.kind not in "biu":
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
    return y


def require_support(targets: Targets, takes: Capabilities, who: str) -> None:
    """Refuse unknown labels or weights that an estimator would ignore."""
    others = "SoftVoting, MaxLDBP, LinearBR, LabelForest, BR and CC"
    if targets.known is not None and not takes.unknown_labels:
        row, column = np.argwhere(~targets.known)[0]
        raise ValueError(
            f"{who} cannot learn from unknown labels, and y has NaN or a mask in column "
            f"{column_label(targets.columns, column)} (row {row}). {others} can, as can "
            "MLFAM and MLkNN."
        )
    if targets.known is not None and not targets.known.any():
        raise ValueError("Every cell of y is unknown (NaN or masked): there is nothing to learn.")
    if targets.weights is not None and not takes.sample_weight:
        raise ValueError(f"{who}, as it is set up, cannot use sample_weight. {others} can.")


def label_set_keys(Y: Array) -> Array:
    """A key for each row's set of labels, which sorts and compares as a whole."""
    packed = np.ascontiguousarray(np.packbits(Y, axis=1))
    return packed.view(f"V{packed.shape[1]}").ravel()


def _from_sparse(y: Any, name: str) -> Targets:
    y = sp.csr_matrix(y.reshape(-1, 1) if y.ndim == 1 else y, copy=True)
    _require_table(y.shape, name)
    y.sum_duplicates()
    y.eliminate_zeros()
    known = None
    if (y.data != 1).any():
        rows, unknown = y.tocoo().row, np.isnan(y.data)
        for entry in np.flatnonzero((y.data != 1) & ~unknown)[:1]:
            raise _not_binary(name, str(y.indices[entry]), y.data[entry].item(), rows[entry])
        require_memory(y.shape[0] * y.shape[1], f"The unknown cells of {name}", "Use fewer rows.")
        known = np.ones(y.shape, dtype=bool)
        known[rows[unknown], y.indices[unknown]] = False
        y.data[unknown] = 0
        y.eliminate_zeros()
    return Targets(y.astype(np.uint8), known)


def _from_dense(y: Any, name: str) -> Targets:
    if hasattr(y, "iloc") and y.ndim == 2 and _is_sparse_frame(y):
        return _from_sparse(y.sparse.to_coo(), name)
    try:
        values = np.asarray(y)
    except ValueError as error:
        raise ValueError(
            f"The rows of {name} differ in length. It must hold a 0/1 column per label: "
            "sklearn.preprocessing.MultiLabelBinarizer makes that from lists of labels."
        ) from error
    values = values[:, None] if values.ndim == 1 else values
    _require_table(values.shape, name)
    if values.dtype == bool and not np.ma.is_masked(y):
        return Targets(np.ascontiguousarray(values).view(np.uint8))
    is_numeric = values.dtype.kind in "biuf"
    numbers = values if is_numeric else np.vectorize(_as_number, otypes=[float])(values)
    if np.ma.is_masked(y):
        numbers = np.where(y.mask.reshape(values.shape), np.nan, numbers)
    positives = np.ascontiguousarray(numbers == 1)
    known = positives | (numbers == 0)
    if known.all():
        return Targets(positives.view(np.uint8))
    for row, column in np.argwhere(~known & ~np.isnan(numbers))[:1]:
        found = values[row, column : column + 1].tolist()[0]
        raise _not_binary(name, column_label(column_names(y), column), found, row)
    return Targets(positives.view(np.uint8), np.ascontiguousarray(known))


def _is_sparse_frame(frame: Any) -> bool:
    return frame.size > 0 and all(getattr(kind, "fill_value", 1) == 0 for kind in frame.dtypes)


def _as_number(value: Any) -> float:
    if isinstance(value, int | float | np.integer | np.floating | np.bool_):
        return float(value)
    # pandas' own missing value is known by its text, so as not to import pandas.
    return np.nan if value is None or repr(value) == "<NA>" else np.inf


def _require_table(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2 or 0 in shape:
        raise ValueError(f"{name} must have shape (rows, labels); got {shape}.")


def _not_binary(name: str, column: str, found: Any, row: int) -> ValueError:
    return ValueError(
        f"{name} must be binary, a 0/1 column per label, but column {column} holds {found!r} "
        f"(row {row}). Only binary classification is supported for each label, not multiclass or "
        "continuous targets."
    )
