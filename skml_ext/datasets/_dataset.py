"""What every reader returns."""

from typing import NamedTuple

from skml_ext._core.types import Array, Matrix


class Dataset(NamedTuple):
    """A multi-label data set.

    Attributes
    ----------
    X : ndarray or csr_matrix of shape (n_rows, n_features)
        Features as float64, with NaN for a missing value. Sparse if the file is.
    y : ndarray of shape (n_rows, n_labels)
        Labels as the integers 0 and 1.
    feature_names : list of str
        A name for each column of X. A column named ``colour=red`` is 1 where colour is red.
    label_names : list of str
        A name for each column of y.
    """

    X: Matrix
    y: Array
    feature_names: list[str]
    label_names: list[str]
