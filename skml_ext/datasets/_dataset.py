"""What the loaders of numbers return."""

from typing import Any, NamedTuple, Self

from skml_ext._core.types import Array, Matrix
from skml_ext.datasets._mulan import Parents


class _Fields(NamedTuple):
    X: Matrix
    y: Matrix
    feature_names: list[str]
    label_names: list[str]


class Dataset(_Fields):
    """A multi-label data set. It unpacks into its first four values.

    Parameters
    ----------
    X : ndarray or csr_matrix of shape (n_rows, n_features)
        Features as float64, with NaN for a missing value. Sparse if the file is.
    y : ndarray or csr_matrix of shape (n_rows, n_labels)
        The integers 0 and 1; or floats, with NaN, if some labels are unknown. Sparse if there are
        over 1,000 labels or 2**25 cells.
    feature_names : list of str
        A name for each column of X. A column named ``colour=red`` is 1 where colour is red.
    label_names : list of str
        A name for each column of y.
    sample_weight : ndarray of shape (n_rows,), optional
        The rows' weights, if the file has any but 1.
    parents : dict, optional
        Each label's parents by name, if the file declares a hierarchy.
    missing_by_column : dict, optional
        The number of missing cells in each of the file's columns that has any.
    """

    sample_weight: Array | None = None
    parents: Parents | None = None
    missing_by_column: dict[str, int] | None = None

    def __new__(
        cls,
        X: Matrix,
        y: Matrix,
        feature_names: list[str],
        label_names: list[str],
        sample_weight: Array | None = None,
        parents: Parents | None = None,
        missing_by_column: dict[str, int] | None = None,
    ) -> Self:
        dataset = super().__new__(cls, X, y, feature_names, label_names)
        dataset.sample_weight, dataset.parents = sample_weight, parents
        dataset.missing_by_column = missing_by_column
        return dataset

    def _replace(self, **changes: Any) -> Self:
        outdated: dict[str, Any] = {"missing_by_column": None} if "X" in changes else {}
        return type(self)(**self._asdict() | vars(self) | outdated | changes)
