import random

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import label_ranking_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.random_projection import GaussianRandomProjection
from sklearn.svm import LinearSVC
from skmultilearn.ensemble import RakelO
from skmultilearn.problem_transform import BinaryRelevance

from skml_ext import C45
from skml_ext._core.foreign import capabilities
from skml_ext.experiment import compare, comparison
from skml_ext.experiment.defaults import default_methods
from skml_ext.experiment.methods import SHORT_NAMES, build, named_methods
from skml_ext.experiment.running.problem import Problem


class Bare:
    """Has no get_params and no scores, and shows what it was given."""

    seen = []

    def fit(self, X, y):
        self.seen.append(X)
        self.labels = y[0]

    def predict(self, X):
        self.seen.append(X)
        return np.tile(self.labels, (X.shape[0], 1))


def rows_tested(results, method="Label frequency"):
    return [run.rows.tolist() for run in results.outcomes()[method]]


def test_a_given_split_scores_as_the_model_does_by_hand(data):
    X, y = data
    results = compare([RidgeClassifier()], X[:80], y[:80], test=(X[80:], y[80:]))
    margins = RidgeClassifier().fit(X[:80], y[:80]).decision_function(X[80:])
    np.testing.assert_allclose(results.outcomes()["RidgeClassifier"][0].scores, margins)
    summary = results.summary()
    assert summary.at["RidgeClassifier", "ranking_loss"] == pytest.approx(
        label_ranking_loss(y[80:], margins)
    )
    assert summary.at["Label frequency", "hamming_loss"] == pytest.approx(
        (y[80:] != (y[:80].mean(axis=0) > 0.5)).mean()
    )
    assert list(results.scores) == ["dataset", "method", "repeat", "fold", "metric", "value"]


def test_every_method_sees_the_same_stratified_folds(data, methods):
    results = compare(methods, data, cv=4, repeats=2)
    folds = rows_tested(results)
    assert all(rows_tested(results, method) == folds for method in methods)
    assert sorted(np.concatenate(folds[:4])) == list(range(120))
    assert folds[:4] != folds[4:]
    positives = np.array([data[1][rows].sum(axis=0) for rows in folds])
    assert np.ptp(positives, axis=0).max() <= 2


@pytest.mark.filterwarnings("error::sklearn.exceptions.FitFailedWarning")
def test_one_seed_gives_one_result_however_deep_the_randomness(data, figures):
    projection = make_pipeline(GaussianRandomProjection(3), ExtraTreesClassifier(2))
    grid = {"extratreesclassifier": [ExtraTreesClassifier(1), ExtraTreesClassifier(2)]}
    methods = {
        "search": GridSearchCV(projection, grid, cv=KFold(2, shuffle=True)),
        "global": RakelO(GaussianNB(), 3, 2, [True, True]),
    }
    splitter = ShuffleSplit(2)
    state = random.getstate()
    first, again, other = (
        figures(compare(methods, data, cv=splitter, random_state=seed)) for seed in (1, 1, 2)
    )
    assert first == again != other
    assert splitter.random_state is None
    assert projection[0].random_state is None
    assert random.getstate() == state


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_groups_stay_in_one_fold(data, cv):
    groups = np.arange(120) // 10
    folds = rows_tested(compare([Bare()], data, cv=cv, groups=groups))
    assert sum(len(set(groups[rows])) for rows in folds) == 12


def test_scikit_multilearn_estimators_with_sparse_input_and_output(data):
    X, y = map(sp.lil_matrix, data)
    methods = {"scored": BinaryRelevance(GaussianNB()), "not": BinaryRelevance(LinearSVC())}
    results = compare(methods, X, y, cv=2)
    assert results.outcomes()["scored"][0].score_source == "predict_proba"
    assert results.outcomes()["not"][0].score_source == "predict"
    assert results.summary().at["scored", "auc_micro"] > 0.7


def test_labels_with_one_class_score_as_that_class(data):
    X, y = data
    y = np.column_stack([y, np.zeros(120), np.ones(120)])
    results = compare({"kNN": KNeighborsClassifier()}, X, y, cv=2)
    assert (results.outcomes()["kNN"][0].scores[:, -2:] == [0, 1]).all()
    assert results.summary().notna().all(axis=None)
    assert np.isnan(results.per_label().at[("kNN", "y4"), "f1"])


@pytest.mark.filterwarnings("ignore:A column-vector")
def test_one_label(data):
    X, y = data
    results = compare([LogisticRegression(), RidgeClassifier()], X, y[:, 0], cv=2)
    assert (results.summary().auc_micro.iloc[:2] > 0.7).all()


@pytest.mark.parametrize("container", [np.array, sp.csr_matrix, pd.DataFrame])
def test_missing_values_get_the_training_mean(container):
    train = container([[1, np.nan], [3, np.nan], [np.nan, np.nan]])
    test = container([[np.nan, 5], [100, np.nan]])
    compare([Bare()], train, np.eye(3, 2), test=(test, np.eye(2)))
    fitted, predicted = (sp.csr_matrix(X).toarray().tolist() for X in Bare.seen[-2:])
    assert fitted == [[1, 0], [3, 0], [2, 0]]
    assert predicted == [[2, 5], [100, 0]]


def test_a_pipeline_with_an_imputer_gets_the_missing_values(data):
    X, y = data
    X = np.where(y[:, :1] == 1, np.nan, X[:, :1])
    model = make_pipeline(SimpleImputer(strategy="constant", fill_value=-99), RidgeClassifier())
    assert compare({"own": model}, X, y, cv=2).per_label().at[("own", "y0"), "f1"] == 1


def test_pipelines_get_text_and_named_columns(data):
    y = pd.DataFrame(data[1], columns=list("abcd"))
    texts = [" ".join(f"word{j}" for j in np.flatnonzero(row)) + " end" for row in data[1]]
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["text"]))
    for first, X in ((CountVectorizer(), texts), (encoder, pd.DataFrame({"text": texts}))):
        results = compare({"m": make_pipeline(first, RidgeClassifier())}, X, y, cv=2)
        assert results.per_label().at[("m", "a"), "f1"] > 0.8


@pytest.mark.parametrize(
    ("scores", "message"),
    [(lambda X: np.full((len(X), 4), np.nan), "NaN"), (lambda X: np.ones((len(X), 3)), "shape")],
)
def test_bad_scores_fail_the_method_alone(data, scores, message):
    broken = Bare()
    broken.predict_proba = scores
    with pytest.warns(FitFailedWarning, match=message):
        results = compare({"broken": broken, "ridge": RidgeClassifier()}, data, cv=2)
    assert results.failures.method.tolist() == ["broken"] * 2
    assert results.summary().average_precision.notna().tolist() == [False, True, True]


def test_a_method_that_fails_in_one_fold_gets_no_mean(data):
    splits = [(np.arange(3), np.arange(100, 110)), (np.arange(50), np.arange(110, 120))]
    with pytest.warns(FitFailedWarning, match="1 of 2 runs"):
        results = compare({"kNN": KNeighborsClassifier()}, data, cv=splits)
    assert results.summary().loc["kNN"].isna().all()
    assert "failed" in results.to_html()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "cv must be"),
        ({"cv": 121}, "120 rows"),
        ({"cv": [([0, 1], [1, 2])]}, "training rows"),
        ({"cv": 2, "test": ([[1]], [[1]])}, "not both"),
        ({"test": ([[1]], [[1, 0, 0, 0]])}, "differ in features"),
        ({"repeats": 0}, "repeats"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"metric": "f2"}, "Unknown metric"),
    ],
)
def test_bad_options(data, options, message):
    with pytest.raises(ValueError, match=message):
        compare([Bare()], data, **options)


def test_method_text():
    text = (
        "ML-FAM, mlfam(vigilance=0.8, shuffle=False), my svm=br(sklearn.svm.SVC(C=2, kernel=poly))"
    )
    named = named_methods(text)
    assert list(named)[::2] == ["ML-FAM", "my svm"]
    assert named["ML-FAM(vigilance=0.8, shuffle=False)"].vigilance == 0.8
    assert named["my svm"].classifier.kernel == "poly"


@pytest.mark.parametrize("name", sorted(set(SHORT_NAMES) - {"tunedthreshold"}))
def test_short_names_build(name):
    assert hasattr(build(name), "fit")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nothing", "Unknown method"),
        ("no.such.Thing", "Cannot import"),
        ("mlfam(vigilance=", "Cannot read"),
        ("mlfam(colour=1)", "colour"),
        ("br,br", "Two methods"),
        ("sklearn.preprocessing.StandardScaler", "fit and predict"),
        ("", "at least one"),
    ],
)
def test_bad_method_text(text, message):
    with pytest.raises(ValueError, match=message):
        named_methods(text)


@pytest.mark.parametrize(
    ("metric", "rule"), [("auto", "auto"), ("coverage", "auto"), ("f1_macro",) * 2]
)
def test_the_default_methods_include_the_vote_and_share_one_cut(data, monkeypatch, metric, rule):
    planned = []
    monkeypatch.setattr(comparison, "run_tasks", lambda _, tasks, *rest: planned.extend(tasks))
    compare(None, data, metric=metric)
    assert {"SoftVoting", "RAkEL", "Label frequency"} <= {task.method for task in planned}
    assert {task.estimator.threshold for task in planned} == {rule}


def test_the_default_methods_suit_the_data(data):
    X, y = data
    methods, remarks = default_methods(
        [Problem.of("", (X, np.where(np.eye(120, 4), np.nan, y)))], "coverage"
    )
    assert all(capabilities(method).unknown_labels for method in methods.values())
    assert "RAkEL" in remarks[-1]
    many = default_methods([Problem.of("", (X, sp.eye(120, 2000)))], "coverage")[0]
    assert list(many) == ["SoftVoting", "LinearBR", "LabelForest", "Label frequency"]
    words = np.random.default_rng(0).integers(6000, size=(120, 400))
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    for labels, runs_ecc in ((y, True), (np.tile(y, 12), False)):
        problem = Problem.of("", (texts, labels)).cross_validated(2, 0)
        assert ("ECC" in default_methods([problem], "coverage")[0]) == runs_ecc


def test_c45_is_a_base():
    assert repr(named_methods("c45")["C4.5"]) == repr(build("br(c45)"))
    assert (
        type(build("cc(c45(confidence=0.1))").classifier)
        is type(build("br(c45)").classifier)
        is C45
    )
