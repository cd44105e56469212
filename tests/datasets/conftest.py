import gzip

import numpy as np
import pytest
import scipy.sparse as sp


@pytest.fixture
def write(tmp_path):
    def write(name, text, encoding="utf-8"):
        data = text.encode(encoding)
        path = tmp_path / name
        path.write_bytes(gzip.compress(data) if name.lower().endswith(".gz") else data)
        return path

    return write


@pytest.fixture
def check():
    """Compare a data set's X and y with lists, in which None stands for NaN."""

    def check(dataset, X, y):
        assert dataset.X.dtype == np.float64
        has_unknowns = any(None in row for row in y)
        assert dataset.y.dtype == (np.float64 if has_unknowns else np.int64)
        dense = dataset.X.toarray() if sp.issparse(dataset.X) else dataset.X
        np.testing.assert_array_equal(dense, np.array(X, dtype=float), strict=True)
        np.testing.assert_array_equal(dataset.y.astype(float), np.array(y, float), strict=True)
        assert (len(dataset.feature_names), len(dataset.label_names)) == (len(X[0]), len(y[0]))

    return check
