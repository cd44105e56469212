"""Models stored by a release open, and predict what they did then.

After a change to what a model stores, add a fixture and keep the old ones:
`python tests/test_stored_models.py NAME`.
"""

import gzip
import io
import pickle
import sys
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import skml_ext

FOLDER = Path(__file__).with_name("stored_models")
NAMES = [name for name in skml_ext.__all__ if hasattr(getattr(skml_ext, name), "fit")]
SMALL = {"random_state": 0, "n_chains": 2, "n_rounds": 10, "n_hidden": 4, "n_estimators": 5}


def fitted_cases():
    rng = np.random.default_rng(0)
    for shape, density in (((50, 4), 1), ((50, 40), 0.15)):
        X = rng.random(shape) * (rng.random(shape) < density)
        margins = X @ rng.normal(size=(shape[1], 3))
        Y = (margins > np.median(margins, axis=0)).astype(int)
        for name in NAMES:
            needs = {
                "TunedThreshold": {"estimator": skml_ext.MLFAM()},
                "Hierarchical": {"estimator": skml_ext.LinearBR(), "parents": [[], [0], []]},
                "TableClassifier": {"estimator": skml_ext.LinearBR()},
            }
            model = getattr(skml_ext, name)(**needs.get(name, {}))
            model.set_params(**{k: v for k, v in SMALL.items() if k in model.get_params()})
            y = Y[:, 0] if name in ("NeuralClassifier", "C45") else Y
            model.fit(X[:40], y[:40])
            yield model, X, y, model.predict(X), model.predict_proba(X)
    X = {
        "text": [
            f"a note on {'red' if a else 'blue'} things, number {i}" for i, a in enumerate(Y[:, 0])
        ],
        "size": [f"{10 + 5 * b + i % 3} cm" for i, b in enumerate(Y[:, 1])],
        "kind": ["xy"[c] for c in Y[:, 2]],
        "day": [f"2020-01-{1 + i % 28:02}" for i in range(len(Y))],
    }
    model = skml_ext.TableClassifier(skml_ext.LinearBR(), random_state=0).fit(pd.DataFrame(X), Y)
    yield model, X, Y, *model.predict_with_proba(pd.DataFrame(X))


def as_file(model):
    with tempfile.TemporaryDirectory() as folder:
        skml_ext.save_model(model, path := Path(folder) / "model.skml")
        return path.read_bytes()


def stored_cases(path):
    return pickle.loads(gzip.decompress(path.read_bytes()))


@pytest.mark.parametrize("path", sorted(FOLDER.iterdir()), ids=lambda path: path.name)
def test_stored_models_predict_as_they_did_and_keep_learning(path, tmp_path):
    for model, X, y, labels, scores in stored_cases(path):
        X = pd.DataFrame(X) if isinstance(X, dict) else X
        if isinstance(model, bytes):
            (tmp_path / "model.skml").write_bytes(model)
            model = skml_ext.load_model(tmp_path / "model.skml")
        assert_array_equal(model.predict(X), labels, err_msg=repr(model))
        assert_allclose(model.predict_proba(X), scores, atol=1e-5, err_msg=repr(model))
        assert repr(clone(model)) == repr(model)
        if hasattr(model, "rules_text"):
            assert model.rules_text()
        if hasattr(model, "partial_fit"):
            assert (model.partial_fit(X[40:], y[40:]).predict_proba(X) != scores).any()


def test_old_models_can_be_stored_again():
    for model, X, _, _, scores in stored_cases(FOLDER / "0.1.0.pickle.gz"):
        joblib.dump(model, file := io.BytesIO())
        twin = joblib.load(io.BytesIO(file.getvalue()))
        assert_allclose(twin.predict_proba(X), scores, atol=1e-5, err_msg=repr(model))


def test_every_estimator_has_a_stored_model():
    stored = {type(case[0]).__name__ for path in FOLDER.iterdir() for case in stored_cases(path)}
    assert stored - {"bytes"} == set(NAMES)


if __name__ == "__main__":
    pickles = list(fitted_cases())
    files = [(as_file(model), *rest) for model, *rest in pickles]
    for kind, cases in (("pickle", pickles), ("files", files)):
        with (FOLDER / f"{sys.argv[1]}.{kind}.gz").open("xb") as file:
            file.write(gzip.compress(pickle.dumps(cases, protocol=5), mtime=0))
