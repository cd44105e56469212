import math

import numpy as np
import pytest
import scipy.sparse as sp

from skml_ext.datasets import Dataset, Description, describe


@pytest.mark.parametrize("container", [np.array, sp.csr_matrix])
def test_figures_worked_out_by_hand(container):
    X = container([[np.nan, 0], [1, np.nan], [0, 0], [2, 3], [0, 1]])
    y = np.array([[1, 1, 0], [1, 0, 0], [1, 0, 0], [1, 0, 0], [0, 0, 0]])
    assert describe(Dataset(X, y, ["a", "b"], ["k", "l", "m"])) == Description(
        n_rows=5,
        n_features=2,
        n_labels=3,
        cardinality=1.0,
        density=1 / 3,
        n_label_sets=3,
        mean_imbalance=2.5,
        max_imbalance=4.0,
        empty_labels=["m"],
        n_empty_rows=1,
        n_missing_values=2,
        missing_by_column={"a": 1, "b": 1},
        is_sparse=container is sp.csr_matrix,
    )


def test_imbalance_is_undefined_without_any_label():
    description = describe(Dataset(np.ones((2, 1)), np.zeros((2, 1), int), ["a"], ["l"]))
    assert math.isnan(description.mean_imbalance)
    assert description.n_empty_rows == 2
