"""Models pickled by a release open, and predict what they did then.

After a change to what a model stores, add a fixture and keep the old ones:
`python tests/test_stored_models.py NAME`.
"""

import gzip
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import skml_ext

FOLDER = Path(__file__).with_name("stored_models")
NAMES = [name for name in skml_ext.__all__ if hasattr(getattr(skml_ext, name), "fit")]
SMALL = {"random_state": 0, "n_chains": 2, "n_rounds": 10, "n_hidden": 4}


def fitted_cases():
    rng = np.random.default_rng(0)
    for shape, density in (((50, 4), 1), ((50, 40), 0.15)):
        X = rng.random(shape) * (rng.random(shape) < density)
        margins = X @ rng.normal(size=(shape[1], 3))
        Y = (margins > np.median(margins, axis=0)).astype(int)
        for name in NAMES:
            wrapped = [skml_ext.MLFAM()] if name == "TunedThreshold" else []
            model = getattr(skml_ext, name)(*wrapped)
            model.set_params(**{k: v for k, v in SMALL.items() if k in model.get_params()})
            y = Y[:, 0] if name == "NeuralClassifier" else Y
            model.fit(X[:40], y[:40])
            yield model, X, y, model.predict(X), model.predict_proba(X)


def stored_cases(path):
    return pickle.loads(gzip.decompress(path.read_bytes()))


@pytest.mark.parametrize("path", sorted(FOLDER.iterdir()), ids=lambda path: path.name)
def test_stored_models_predict_as_they_did_and_keep_learning(path):
    for model, X, y, labels, scores in stored_cases(path):
        assert_array_equal(model.predict(X), labels, err_msg=repr(model))
        assert_allclose(model.predict_proba(X), scores, atol=1e-5, err_msg=repr(model))
        assert repr(clone(model)) == repr(model)
        if hasattr(model, "rules_text"):
            assert model.rules_text()
        if hasattr(model, "partial_fit"):
            assert (model.partial_fit(X[40:], y[40:]).predict_proba(X) != scores).any()


def test_every_estimator_has_a_stored_model():
    stored = {type(case[0]).__name__ for path in FOLDER.iterdir() for case in stored_cases(path)}
    assert stored == set(NAMES)


if __name__ == "__main__":
    with (FOLDER / f"{sys.argv[1]}.pickle.gz").open("xb") as file:
        file.write(gzip.compress(pickle.dumps(list(fitted_cases()), protocol=5), mtime=0))
