"""The estimator contract, checked on every estimator that the package exports."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from skmultilearn.cluster import FixedLabelSpaceClusterer
from skmultilearn.dataset import load_from_arff
from skmultilearn.ensemble import LabelSpacePartitioningClassifier, MajorityVotingClassifier

import skml_ext
from skml_ext.base import MultiLabelClassifier
from skml_ext.metrics import get_scorer

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SPARSE_FORMATS = ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"]


@pytest.fixture
def data(make_data):
    return make_data(60, 5, 3, density=0.8)


def assert_valid_output(model, X, n_labels):
    scores, labels = model.predict_proba(X), model.predict(X)
    assert type(scores) is np.ndarray
    assert scores.shape == labels.shape == (X.shape[0], n_labels)
    assert ((scores >= 0) & (scores <= 1)).all()
    assert np.isin(labels, [0, 1]).all()


def test_discovery_finds_every_family():
    classes = [c for name in skml_ext.__all__ if hasattr(c := getattr(skml_ext, name), "fit")]
    assert len(classes) >= 24
    plain = {c for c in classes if not issubclass(c, MultiLabelClassifier)}
    assert plain == {skml_ext.NeuralClassifier, skml_ext.C45}


def test_it_learns(model, make_data):
    X, y = make_data(300, 4, 3)
    model.fit(X[:200], y[:200])
    assert (model.predict(X[200:]) == y[200:]).mean() > 0.75
    assert roc_auc_score(y[200:], model.predict_proba(X[200:])) > 0.75


def test_every_container_gives_the_same_model(model, data):
    X, y = data
    expected = clone(model).fit(X, y).predict_proba(X)
    read_only = X.copy(), y.copy()
    for array in read_only:
        array.flags.writeable = False
    with pytest.warns(PendingDeprecationWarning):
        matrices = np.matrix(X), np.matrix(y)
    containers = [
        read_only,
        matrices,
        (X.tolist(), y.tolist()),
        (np.asfortranarray(X), np.asfortranarray(y.astype(bool))),
        (pd.DataFrame(X), pd.DataFrame(y.astype(float))),
        (pd.DataFrame(X).astype("Float64"), pd.DataFrame(y).astype("boolean")),
        (sp.csr_array(X), sp.coo_array(y)),
    ]
    for given_X, given_y in containers:
        assert_allclose(model.fit(given_X, given_y).predict_proba(given_X), expected, atol=1e-6)


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
def test_every_sparse_format(model, data):
    X, y = data
    expected = clone(model).fit(X, y).predict(X)
    for name in SPARSE_FORMATS:
        given = sp.coo_matrix(X).asformat(name)
        predicted = model.fit(given, sp.coo_matrix(y).asformat(name)).predict(given)
        assert type(predicted) is sp.csr_matrix
        assert_array_equal(predicted.toarray(), expected)


@pytest.mark.parametrize("kind", ["signed", "counts", "with a timestamp"])
def test_mostly_zero_data_gives_one_result_dense_or_sparse(model, make_data, kind):
    X, y = make_data(70, 60, 3, density=0.08)
    if kind == "counts":
        X = np.ceil(abs(X))
    elif kind == "with a timestamp":
        X[:, 0] = 1.7e9 + y[:, 0] + np.linspace(0, 0.1, len(X))
    expected = clone(model).fit(X[:50], y[:50]).predict_proba(X[50:])
    model.fit(sp.csr_matrix(X[:50]), y[:50])
    assert_allclose(model.predict_proba(sp.csr_matrix(X[50:])), expected, atol=1e-5)
    assert_allclose(model.predict_proba(X[50:]), expected, atol=1e-5)


def test_untidy_sparse_storage_is_neither_misread_nor_changed(model, data):
    X, y = data
    halves = np.hstack([X[:, ::-1], X[:, ::-1]]).ravel() / 2
    columns = np.tile(np.arange(4, -1, -1), 2 * len(X))
    untidy = sp.csr_matrix((halves.copy(), columns.copy(), np.arange(0, 601, 10)), X.shape)
    expected = clone(model).fit(X, y).predict_proba(X)
    assert_allclose(model.fit(untidy, y).predict_proba(untidy), expected, atol=1e-6)
    assert_array_equal(untidy.data, halves)
    assert_array_equal(untidy.indices, columns)


def test_it_takes_what_load_from_arff_returns(model, data, tmp_path):
    X, y = data
    header = [f"@attribute x{i} numeric" for i in range(5)]
    header += [f"@attribute y{i} {{0,1}}" for i in range(3)]
    rows = [",".join(map(str, a + b)) for a, b in zip(X.tolist(), y.tolist(), strict=True)]
    path = tmp_path / "data.arff"
    path.write_text("\n".join(["@relation r", *header, "@data", *rows]))
    loaded_X, loaded_y = load_from_arff(str(path), label_count=3)
    expected = clone(model).fit(X, y).predict(X)
    assert_array_equal(model.fit(loaded_X, loaded_y).predict(loaded_X).toarray(), expected)


def test_names_are_kept_checked_and_forgotten(model, data):
    X, y = pd.DataFrame(data[0], columns=list("abcde")), pd.DataFrame(data[1], columns=list("xyz"))
    model.fit(X, y)
    assert list(model.feature_names_in_) == list("abcde")
    assert list(model.label_names_) == list("xyz")
    if isinstance(model, skml_ext.TableClassifier):
        assert_array_equal(model.predict_proba(X[list("edcba")]), model.predict_proba(X))
    else:
        with pytest.raises(ValueError, match="other"):
            model.predict(X.rename(columns={"b": "other"}))
        with pytest.raises(ValueError, match="order"):
            model.predict(X[list("edcba")])
    with pytest.raises(ValueError, match="'z'"):
        model.score(X, y[list("zyx")])
    model.fit(*data)
    assert not hasattr(model, "feature_names_in_")
    assert not hasattr(model, "label_names_")


AWKWARD = {
    "one label": lambda X, y: (X, y[:, :1]),
    "one row": lambda X, y: (X[:1], np.array([[1, 0, 1]])),
    "two rows": lambda X, y: (X[:2], np.array([[1, 0, 1], [0, 1, 1]])),
    "one feature": lambda X, y: (X[:, :1], y),
    "constant features": lambda X, y: (np.full_like(X, 3), y),
    "all zeros, wide": lambda X, y: (sp.csr_matrix((len(X), 50)), y),
    "duplicate rows": lambda X, y: (np.repeat(X[:3], 20, axis=0), y),
    "no label anywhere": lambda X, y: (X, 0 * y),
    "all labels everywhere": lambda X, y: (X, 0 * y + 1),
    "none or all": lambda X, y: (X, np.tile(y[:, :1], 3)),
    "huge values": lambda X, y: (X * 1e150, y),
    "tiny values": lambda X, y: (X * 1e-150, y),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_data(model, data, case):
    X, y = AWKWARD[case](*data)
    assert_valid_output(model.fit(X, y), X, y.shape[1])
    if case in ("no label anywhere", "all labels everywhere", "one row"):
        assert_array_equal(model.predict(X), y)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_values_far_outside_the_training_range(model, data):
    X, y = data
    model.fit(X, y)
    for scale in (1e6, -1e39, 1e300):
        assert_valid_output(model, X * scale, 3)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_a_large_offset_hides_nothing(model, make_data, container):
    X, y = make_data(160, 2, 3)
    X = container(X + np.array([1.7e9, 0]))
    assert roc_auc_score(y[120:], model.fit(X[:120], y[:120]).predict_proba(X[120:])) > 0.8


def test_bad_data_is_refused_by_name_and_loses_nothing(model, data):
    X, y = pd.DataFrame(data[0], columns=list("abcde")), pd.DataFrame(data[1], columns=list("xyz"))
    with pytest.raises(NotFittedError):
        model.predict(X)
    before = model.fit(X, y).predict_proba(X)
    bad = [(X.assign(d=-np.inf), "infinity in column 'd'")]
    if not isinstance(model, skml_ext.TableClassifier):
        bad += [(X.assign(b="text"), "column 'b'.*TableClassifier")]
    for bad_X, message in bad:
        with pytest.raises(ValueError, match=message):
            model.fit(bad_X, y)
        with pytest.raises(ValueError, match=message):
            model.predict(bad_X)
    for value in (2, -1, 0.5, np.inf, "yes"):
        with pytest.raises(ValueError, match="column 'y'"):
            model.fit(X, y.assign(y=value))
    with pytest.raises(ValueError, match="60 and 59"):
        model.fit(X, y[1:])
    assert_array_equal(model.predict_proba(X), before)


def test_every_parameter_is_checked(any_estimator, data):
    X, y = data
    y = y if isinstance(any_estimator, MultiLabelClassifier) else y[:, 0]
    for name in any_estimator.get_params(deep=False):
        for value in ("nonsense", float("nan")):
            with pytest.raises(ValueError, match=name):
                clone(any_estimator).set_params(**{name: value}).fit(X, y)


@pytest.mark.parametrize("shape", [(5, 1.0), (60, 0.1)], ids=["dense", "mostly zero"])
def test_a_row_is_scored_alike_alone_and_in_a_batch(model, make_data, shape):
    X, y = make_data(61, shape[0], 3, density=shape[1])
    scores = model.fit(X[:40], y[:40]).predict_proba(X[40:])
    alone = np.vstack([model.predict_proba(row[None]) for row in X[40:]])
    assert_allclose(alone, scores, rtol=0, atol=1e-12)
    labels, both = model.predict_with_proba(X[40:])
    assert_array_equal(both, scores)
    assert_array_equal(labels, model.predict(X[40:]))


def test_one_seed_gives_one_result(model, data, make_data):
    X, y = data
    expected = clone(model).fit(X, y).predict_proba(X)
    model.fit(*make_data(30, 7, 2, seed=1))
    assert_array_equal(model.fit(X, y).predict_proba(X), expected)
    model.set_params(n_jobs=2)
    assert_array_equal(model.fit(X, y).predict_proba(X), expected)
    assert_allclose(model.predict_proba(np.tile(X, (150, 1)))[-60:], expected, rtol=0, atol=1e-12)


def test_the_callers_arrays_stay_the_callers(model, data):
    X, y = data[0].copy(), data[1].astype(np.uint8)
    expected = model.fit(X, y).predict_proba(data[0])
    assert_array_equal(X, data[0])
    assert_array_equal(y, data[1])
    X[:], y[:] = 0, 0
    assert_array_equal(model.predict_proba(data[0]), expected)


def test_pickle_copy_and_file(model, data, tmp_path):
    X, y = data
    labels, scores = model.fit(X, y).predict_with_proba(X)
    skml_ext.save_model(model, tmp_path / "model.skml")
    pickled = pickle.dumps(model)
    assert b"skml_ext." not in pickled
    for twin in (
        pickle.loads(pickled),
        copy.deepcopy(model),
        skml_ext.load_model(tmp_path / "model.skml"),
    ):
        assert_array_equal(twin.predict_proba(X), scores)
        assert_array_equal(twin.predict(X), labels)
        assert repr(twin) == repr(model)


def test_every_way_to_predict_agrees(model, make_data):
    X, y = make_data(90, 4, 5)
    labels, scores = model.fit(X, pd.DataFrame(y, columns=list("vwxyz"))).predict_with_proba(X)
    best, best_scores = model.predict_top_k(np.tile(X, (100, 1)), 2)
    assert_allclose(best_scores[-90:], -np.sort(-scores)[:, :2], rtol=0, atol=1e-12)
    assert_allclose(
        np.take_along_axis(scores, best[-90:], 1), best_scores[-90:], rtol=0, atol=1e-12
    )
    names = np.array(list("vwxyz"))
    assert model.predict_tags(X) == [names[row == 1].tolist() for row in labels]
    assert model.predict_tags(X, top_k=2) == names[best[:90]].tolist()
    if hasattr(model, "decision_function"):
        order = np.argsort(model.decision_function(X), axis=1)
        assert (np.diff(np.take_along_axis(scores, order, 1)) >= -1e-12).all()


def test_thresholds(model, make_data):
    X, y = make_data(150, 4, 4)
    y[~y.any(axis=1), 0] = 1
    noisy = X + np.random.default_rng(1).normal(size=X.shape) * 2
    labels, scores = model.set_params(threshold=0.3).fit(noisy, y).predict_with_proba(noisy)
    assert_array_equal(labels, scores >= 0.3)
    assert model.set_params(threshold="auto").fit(noisy, y).predict(-noisy).any(axis=1).all()
    few, many = (
        model.set_params(threshold=aim).fit(noisy, y).predict(-noisy).sum()
        for aim in ("hamming_loss", "recall_micro")
    )
    assert few < many


def test_verbose_shows_progress_and_the_default_is_quiet(model, data, capsys):
    model.fit(*data)
    assert capsys.readouterr() == ("", "")
    model.set_params(verbose=1).fit(*data)
    wraps = isinstance(model, skml_ext.Hierarchical | skml_ext.TableClassifier)
    assert f"[{type(model.estimator_ if wraps else model).__name__}]" in capsys.readouterr().out


@pytest.mark.parametrize("n_labels", [2, 3])
def test_model_selection(model, make_data, n_labels):
    X, y = make_data(60, 3, n_labels)
    assert is_classifier(model)
    pipeline = make_pipeline(StandardScaler(), model)
    scoring = {"f1": "f1_micro", "auc": "roc_auc", "ranking": get_scorer("average_precision")}
    grid = {"standardscaler__with_std": [True]}
    search = GridSearchCV(pipeline, grid, scoring=scoring, refit="f1", cv=2, error_score="raise")
    results = search.fit(X, y).cv_results_
    assert min(results[f"mean_test_{name}"][0] for name in scoring) > 0.5
    for method in ("predict", "predict_proba"):
        assert cross_val_predict(model, X, y, cv=2, method=method).shape == y.shape


@pytest.mark.parametrize("ensemble", [LabelSpacePartitioningClassifier, MajorityVotingClassifier])
def test_inside_scikit_multilearns_ensembles(model, make_data, ensemble):
    X, y = make_data(60, 5, 4)
    clusters = [[0, 3], [1, 2]]
    whole = ensemble(classifier=model, clusterer=FixedLabelSpaceClusterer(clusters))
    predicted = whole.fit(sp.lil_matrix(X), sp.lil_matrix(y)).predict(sp.lil_matrix(X)).toarray()
    for labels in clusters:
        part = clone(model).fit(X, y[:, labels])
        assert_array_equal(predicted[:, labels], part.predict(X))
        if ensemble is LabelSpacePartitioningClassifier:
            scores = whole.predict_proba(sp.lil_matrix(X)).toarray()
            assert_allclose(scores[:, labels], part.predict_proba(X), atol=1e-6)
