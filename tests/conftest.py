import os
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator

import skml_ext
from skml_ext.base import MultiLabelClassifier
from skml_ext.datasets import load_dataset

EXPORTED = [getattr(skml_ext, name) for name in skml_ext.__all__]
CLASSES = [c for c in EXPORTED if isinstance(c, type) and issubclass(c, BaseEstimator)]
MULTI_LABEL = [c for c in CLASSES if issubclass(c, MultiLabelClassifier)]
QUICK = {"random_state": 0, "n_chains": 3, "n_rounds": 20, "n_estimators": 20}


def build(cls):
    """A seeded, quick estimator of the class, with whatever it cannot do without."""
    needs = {"TunedThreshold": {"estimator": skml_ext.MLFAM(0.7)}, "Hierarchical": {"parents": {}}}
    model = cls(**needs.get(cls.__name__, {}))
    return model.set_params(**{k: v for k, v in QUICK.items() if k in model.get_params()})


@pytest.fixture(params=CLASSES, ids=lambda cls: cls.__name__)
def any_estimator(request):
    """Each estimator that the package exports."""
    return build(request.param)


@pytest.fixture(params=MULTI_LABEL, ids=lambda cls: cls.__name__)
def model(request):
    """Each multi-label estimator that the package exports."""
    return build(request.param)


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
