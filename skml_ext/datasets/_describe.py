"""The figures that characterise a multi-label data set."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from skml_ext.datasets._dataset import Dataset


@dataclass(frozen=True)
class Description:
    """What `describe` finds.

    Attributes
    ----------
    n_rows, n_features, n_labels : int
        The shapes of X and y.
    cardinality : float
        The mean number of labels in a row.
    density : float
        The cardinality divided by the number of labels.
    n_label_sets : int
        The number of distinct rows in y.
    mean_imbalance, max_imbalance : float
        A label's imbalance is the count of the commonest label divided by its own. Labels that
        never occur are left out; NaN if that is all of them.
    empty_labels : list of str
        The labels that never occur.
    n_empty_rows : int
        The number of rows without a label.
    n_missing_values : int
        The number of NaN in X.
    is_sparse : bool
        Whether X is a sparse matrix.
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


def describe(dataset: Dataset) -> Description:
    """Count a data set's rows, labels, label sets and gaps.

    Parameters
    ----------
    dataset : Dataset
        What any reader returns.

    Returns
    -------
    Description

    Examples
    --------
    >>> from skml_ext.datasets import load_dataset
    >>> yeast = describe(load_dataset("yeast"))
    >>> yeast.n_rows, round(yeast.cardinality, 3), yeast.n_label_sets
    (2417, 4.237, 198)
    """
    X, y, _, label_names = dataset
    present = np.asarray(y) != 0
    counts = present.sum(axis=0)
    imbalance = counts.max() / counts[counts > 0] if counts.any() else np.array([np.nan])
    return Description(
        n_rows=len(present),
        n_features=X.shape[1],
        n_labels=len(counts),
        cardinality=float(counts.sum() / len(present)),
        density=float(counts.sum() / present.size),
        n_label_sets=len({row.tobytes() for row in np.packbits(present, axis=1)}),
        mean_imbalance=float(imbalance.mean()),
        max_imbalance=float(imbalance.max()),
        empty_labels=[label_names[label] for label in np.flatnonzero(counts == 0)],
        n_empty_rows=int((~present.any(axis=1)).sum()),
        n_missing_values=int(np.isnan(X.tocsr().data if sp.issparse(X) else X).sum()),
        is_sparse=sp.issparse(X),
    )
