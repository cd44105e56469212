"""The figures that characterise a multi-label data set."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp

from skml_ext._core.targets import check_targets
from skml_ext._core.validation import column_names
from skml_ext.datasets._dataset import Dataset
from skml_ext.datasets._table import Table
from skml_ext.preprocessing.table._columns import Columns
from skml_ext.preprocessing.table._frames import as_columns
from skml_ext.preprocessing.table._kinds import choose_kinds
from skml_ext.preprocessing.table._problems import DataError


@dataclass(frozen=True)
class Description:
    """What `describe` finds.

    Parameters
    ----------
    n_rows, n_features, n_labels : int
        The shapes of X and y.
    cardinality : float
        The mean number of labels that a row is known to have.
    density : float
        The share of the known cells of y that are 1.
    n_label_sets : int
        The number of distinct rows in y, counting an unknown label as absent.
    mean_imbalance, max_imbalance : float
        A label's imbalance is the count of the commonest label divided by its own. Labels that
        never occur are left out; NaN if that is all of them.
    empty_labels : list of str
        The labels that never occur.
    n_empty_rows : int
        The number of rows known to have no label.
    n_missing_values : int
        The number of missing cells in the file's columns, or in X if it came from no file.
    is_sparse : bool
        Whether X is sparse.
    n_unknown_labels : int
        The number of unknown cells in y.
    unknown_shares : dict
        For each label that has unknown cells, their share of the rows.
    missing_by_column : dict
        For each column that has missing cells, their number.
    column_kinds : dict
        What `TableEncoder` would take each column for. Empty unless X is a table of columns as
        they were written.
    """

    n_rows: int
    n_features: int
    n_labels: int
    cardinality: float
    density: float
    n_label_sets: int
    mean_imbalance: float
    max_imbalance: float
    empty_labels: list[str]
    n_empty_rows: int
    n_missing_values: int
    is_sparse: bool
    n_unknown_labels: int = 0
    unknown_shares: dict[str, float] = field(default_factory=dict)
    missing_by_column: dict[str, int] = field(default_factory=dict)
    column_kinds: dict[str, str] = field(default_factory=dict)


def describe(dataset: Dataset | Table | tuple[Any, Any]) -> Description:
    """Count a data set's rows, labels, label sets and gaps.

    Parameters
    ----------
    dataset : Dataset, Table or (X, y)
        What any loader returns, or a pair of arrays, sparse matrices or frames.

    Returns
    -------
    Description
        The figures, as attributes.

    Examples
    --------
    >>> from skml_ext.datasets import load_dataset
    >>> yeast = describe(load_dataset("yeast"))
    >>> yeast.n_rows, round(yeast.cardinality, 3), yeast.n_label_sets
    (2417, 4.237, 198)
    """
    features, is_raw, y, label_names = _parts(dataset)
    targets = check_targets(y, features.n_rows)
    n_rows, n_labels = targets.shape
    names = [str(label) for label in range(n_labels)] if label_names is None else list(label_names)
    counts, n_unknown = targets.positive_counts, n_rows - targets.known_counts
    imbalance = counts.max() / counts[counts > 0] if counts.any() else np.array([np.nan])
    is_empty = np.diff(targets.sparse.indptr) == 0
    missing = getattr(dataset, "missing_by_column", None)
    if missing is None:
        missing = features.missing_by_name()
    return Description(
        n_rows=n_rows,
        n_features=len(features.columns),
        n_labels=n_labels,
        cardinality=float(counts.sum() / n_rows),
        density=float(counts.sum() / max(1, targets.known_counts.sum())),
        n_label_sets=len(
            {row.tobytes() for row in np.split(targets.sparse.indices, targets.sparse.indptr[1:-1])}
        ),
        mean_imbalance=float(imbalance.mean()),
        max_imbalance=float(imbalance.max()),
        empty_labels=[names[label] for label in np.flatnonzero(counts == 0)],
        n_empty_rows=int((is_empty & (targets.known is None or targets.known.all(axis=1))).sum()),
        n_missing_values=sum(missing.values()),
        is_sparse=sp.issparse(features.cells),
        n_unknown_labels=int(n_unknown.sum()),
        unknown_shares={names[i]: float(n_unknown[i] / n_rows) for i in np.flatnonzero(n_unknown)},
        missing_by_column=missing,
        column_kinds=choose_kinds(features, {}) if is_raw else {},
    )


def _parts(dataset: Any) -> tuple[Columns, bool, Any, Any]:
    """The features, whether they are as written, y, and the labels' names if it has any."""
    if isinstance(dataset, Table):
        if dataset.labels is None:
            raise DataError("The table has no labels to describe. Pass labels.", ["labels"])
        return dataset._contents.features, True, dataset.labels, dataset.label_names
    if not isinstance(dataset, tuple | list) or len(dataset) not in (2, 4):
        raise ValueError("describe takes what a loader returns, or a pair (X, y).")
    (features, has_names), y = as_columns(dataset[0]), dataset[1]
    if len(dataset) == 4:
        renamed = zip(features.columns, dataset[2], strict=True)
        return features.keep(c._replace(name=name) for c, name in renamed), False, y, dataset[3]
    is_raw = has_names or any(column.values for column in features.columns)
    return features, is_raw, y, column_names(y)
