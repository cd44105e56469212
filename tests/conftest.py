import os
from pathlib import Path

import numpy as np
import pytest

from skml_ext.datasets import load_dataset


@pytest.fixture(scope="session")
def make_data():
    """Labels that depend on the features, with some of the features set to zero."""

    def make(n_rows=80, n_features=6, n_labels=3, density=1.0, seed=0, signed=True):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n_rows, n_features)) * (rng.random((n_rows, n_features)) < density)
        X = X if signed else abs(X)
        margins = X @ rng.normal(size=(n_features, n_labels))
        return X, (margins > np.quantile(margins, 0.6, axis=0)).astype(int)

    return make


@pytest.fixture(scope="session")
def yeast():
    return load_dataset("yeast", "train"), load_dataset("yeast", "test")


@pytest.fixture(scope="session")
def public_data():
    """Load the train and test sets of a public data set, or skip without it."""

    def load(name):
        home = os.environ.get("SKML_EXT_DATA")
        if name != "yeast" and not (home and (Path(home) / name).exists()):
            pytest.skip(f"SKML_EXT_DATA does not hold {name}")
        return load_dataset(name, "train"), load_dataset(name, "test")

    return load
