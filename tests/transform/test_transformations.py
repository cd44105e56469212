import math

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import ClassifierChain as SklearnChain
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from skmultilearn.ensemble import RakelO
from skmultilearn.problem_transform import BinaryRelevance, ClassifierChain, LabelPowerset

from skml_ext import BR, C45, CC, ECC, LP, NeuralClassifier, RAkEL
from skml_ext.neural import _base as neural_base
from skml_ext.neural._alpha import Choice
from skml_ext.transform._powerset import covering_subsets

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
ALL = [BR, CC, LP, ECC, RAkEL]


@pytest.fixture
def data(make_data):
    X, y = make_data(150, 6, 4)
    flips = np.random.default_rng(0).random(y.shape) < 0.1
    return X[:100], (y ^ flips)[:100], X[100:]


@pytest.mark.parametrize(("ours", "theirs"), [(BR, BinaryRelevance), (CC, ClassifierChain)])
@pytest.mark.parametrize(
    "base",
    [
        LogisticRegression(),
        DecisionTreeClassifier(random_state=0),
        NeuralClassifier(alpha=1, random_state=0),
    ],
    ids=str,
)
def test_br_and_cc_equal_scikit_multilearns(ours, theirs, base, data):
    X, y, test = data
    expected = theirs(classifier=base, require_dense=[True, True]).fit(X, y)
    for model in (ours(base).fit(X, y), ours(base, random_state=5).fit(X, y)):
        assert_array_equal(model.predict(test), expected.predict(test).toarray())
        assert_allclose(model.predict_proba(test), expected.predict_proba(test).toarray())


def test_lp_equals_scikit_multilearns(data):
    X, y, test = data
    base = LogisticRegression(tol=1e-10, max_iter=1000)
    expected = LabelPowerset(classifier=base, require_dense=[True, True]).fit(X, y)
    model = LP(base).fit(X, y)
    assert_array_equal(model.predict(test), expected.predict(test).toarray())
    assert_allclose(model.predict_proba(test), expected.predict_proba(test).toarray(), atol=1e-5)


@pytest.mark.parametrize("require_dense", [None, [True, True], [False, True]], ids=str)
@pytest.mark.parametrize("wrapper", [BinaryRelevance, ClassifierChain, LabelPowerset, RakelO])
def test_the_base_learner_works_inside_scikit_multilearn(wrapper, require_dense, make_data):
    X, y = make_data(100, 5, 4)
    base = NeuralClassifier(alpha=0.5, random_state=0)
    if wrapper is RakelO:
        model = RakelO(base, 4, 2, base_classifier_require_dense=require_dense)
    else:
        model = wrapper(classifier=base, require_dense=require_dense)
    predicted = model.fit(sp.lil_matrix(X), sp.lil_matrix(y)).predict(sp.lil_matrix(X))
    assert (predicted.toarray() == y).mean() > 0.8


def test_a_chains_output_is_in_the_users_column_order(data):
    X, y, test = data
    expected = SklearnChain(LogisticRegression(), order=[2, 0, 3, 1]).fit(X, y).predict_proba(test)
    named = pd.DataFrame(y, columns=list("abcd"))
    for order in ([2, 0, 3, 1], np.array([2, 0, 3, 1]), list("cadb")):
        model = CC(LogisticRegression(), order=order).fit(X, named)
        assert_allclose(model.predict_proba(test), expected)
    with pytest.raises(ValueError, match="order"):
        CC(order=[0, 0, 1, 2]).fit(X, y)


def test_ecc_averages_its_chains(data):
    X, y, test = data
    model = ECC(LogisticRegression(), n_chains=4, bootstrap=False, random_state=0).fit(X, y)
    orders = [chain.order for chain in model.chains_]
    chains = [CC(LogisticRegression(), order=o).fit(X, y).predict_proba(test) for o in orders]
    assert len({tuple(order) for order in orders}) > 1
    assert_allclose(model.predict_proba(test), np.mean(chains, axis=0))
    assert_array_equal(model.predict(test), np.mean(chains, axis=0) >= 0.5)


def test_rakel_counts_its_powersets_votes(data):
    X, y, test = data
    model = RAkEL(GaussianNB(), labelset_size=2, model_count=4, random_state=0).fit(X, y)
    votes, scores = np.full((2, 4, *y[:50].shape), np.nan)
    for k, subset in enumerate(model.labelsets_):
        part = LP(GaussianNB()).fit(X, y[:, subset])
        votes[k][:, subset], scores[k][:, subset] = part.predict_with_proba(test)
    assert_array_equal(model.predict(test), np.nanmean(votes, axis=0) >= 0.5)
    assert_allclose(model.predict_proba(test), np.nanmean(scores, axis=0))
    with pytest.raises(ValueError, match="model_count"):
        RAkEL(model_count=1).fit(X, y)


def test_rakels_subsets_are_distinct_and_cover_every_label():
    rng = np.random.default_rng(0)
    for _ in range(300):
        n_labels = rng.integers(1, 15)
        size = rng.integers(1, n_labels + 1)
        count = rng.integers(-(-n_labels // size), min(40, math.comb(n_labels, size)) + 1)
        subsets = covering_subsets(n_labels, size, count, rng)
        assert len(set(subsets)) == len(subsets) == count
        assert {len(set(subset)) for subset in subsets} == {size}
        assert set(np.ravel(subsets)) == set(range(n_labels))


@pytest.mark.parametrize("cls", ALL)
@pytest.mark.parametrize("base", [LinearSVC(), SVC(), GaussianNB()], ids=str)
def test_any_classifier_with_constant_labels_and_sparse_input(cls, base, make_data):
    X, y = make_data(80, 4, 4)
    y[:, 0], y[:, 1] = 0, 1
    labels, scores = cls(base, random_state=0).fit(sp.csr_matrix(X), y).predict_with_proba(X)
    assert_allclose(scores[:, :2], y[:, :2])
    assert (labels == y).mean() > 0.9
    assert len(np.unique(scores[:, 2])) > 20


@pytest.mark.parametrize("cls", ALL)
def test_a_base_learner_that_takes_missing_values_gets_them(cls, make_data):
    X, y = make_data()
    X[::9, 0] = np.nan
    model = cls(make_pipeline(SimpleImputer(), LogisticRegression()), random_state=0).fit(X, y)
    assert (model.predict(X) == y).mean() > 0.8


@pytest.mark.parametrize("cls", ALL)
def test_alpha_is_searched_for_once(cls, data, monkeypatch):
    searches = []
    monkeypatch.setattr(
        neural_base, "choose_alpha", lambda *args: searches.append(1) or Choice(3.0, 0, [])
    )
    base = NeuralClassifier()
    assert cls(base).fit(*data[:2]).alpha_ == 3
    assert len(searches) == 1
    assert base.alpha == "auto"


@pytest.mark.parametrize("cls", ALL)
def test_seeds_reach_any_base_learner_in_any_process(cls, data):
    X, y, test = data
    base = make_pipeline(ExtraTreeClassifier())
    first, again, other = (
        cls(base, random_state=seed, n_jobs=n_jobs).fit(X, y).predict_proba(test)
        for seed, n_jobs in [(0, 1), (0, 2), (1, 1)]
    )
    assert_array_equal(first, again)
    assert (first != other).any()


def test_the_default_base_learner_can_be_tuned(data):
    search = GridSearchCV(BR(random_state=0), {"classifier__alpha": [1, 1e5]}, cv=2)
    assert search.fit(*data[:2]).best_estimator_.alpha_ == 1


TEXTS = ["red apple", "green apple", "red car", "green car"] * 10
COLOURS = np.array([[1, 1], [0, 1], [1, 0], [0, 0]] * 10)


@pytest.mark.parametrize("cls", ALL)
@pytest.mark.parametrize("container", [list, np.array, pd.Series])
def test_texts_reach_an_inner_pipeline(cls, container):
    base = make_pipeline(TfidfVectorizer(), LogisticRegression(C=100))
    model = cls(base, random_state=0).fit(container(TEXTS), COLOURS)
    assert_array_equal(model.predict(container(TEXTS[:4])), COLOURS[:4])
    with pytest.raises(ValueError, match="TableClassifier"):
        cls().fit(container(TEXTS), COLOURS)


@pytest.mark.parametrize("cls", ALL)
def test_tables_reach_pipelines_and_trees(cls):
    X = pd.DataFrame(
        [text.split() for text in TEXTS], columns=["colour", "thing"], index=range(7, 47)
    )
    by_name = make_column_transformer((OneHotEncoder(), ["thing", "colour"]))
    numbers = pd.DataFrame(COLOURS, columns=X.columns)
    for base, table in [
        (make_pipeline(by_name, LogisticRegression(C=100)), X),
        (make_pipeline(by_name, LogisticRegression(C=100)), numbers),
        (C45(), X.astype("category")),
    ]:
        assert_array_equal(cls(base, random_state=0).fit(table, COLOURS).predict(table), COLOURS)


def test_sparse_rows_stay_sparse_if_a_pipeline_can_take_them(monkeypatch):
    X = sp.random(40, 50, density=0.3, random_state=0, format="csr")
    BR(make_pipeline(MaxAbsScaler(), GaussianNB())).fit(X, COLOURS).predict(X)
    monkeypatch.setattr(sp.csr_matrix, "toarray", lambda *_: pytest.fail("X was made dense."))
    base = make_pipeline(TruncatedSVD(2), StandardScaler(), LogisticRegression())
    assert BR(base).fit(X, COLOURS).predict(X).shape == COLOURS.shape


def test_br_fits_each_label_on_its_known_rows_with_their_weights(data):
    X, y, test = data
    rng = np.random.default_rng(0)
    known, weights = rng.random(y.shape) < 0.7, rng.uniform(0.5, 2, len(y))
    base = make_pipeline(MaxAbsScaler(), LogisticRegression())
    scores = BR(base).fit(X, np.where(known, y, np.nan), weights).predict_proba(test)
    for label, rows in enumerate(known.T):
        alone = base.fit(X[rows], y[rows, label], logisticregression__sample_weight=weights[rows])
        assert_allclose(scores[:, label], alone.predict_proba(test)[:, 1])


@pytest.mark.parametrize("density", [1, 0.1])
def test_links_that_share_scaled_rows_equal_links_fitted_alone(make_data, density):
    X, y = make_data(120, 60, 3, density=density)
    base = NeuralClassifier(alpha=3, random_state=0, max_iter=8, tol=0)
    links = CC(base).fit(X, y).classifiers_
    for place, link in enumerate(links):
        inputs = np.hstack([X, y[:, :place]])
        expected = base.fit(inputs, y[:, place]).predict_proba(inputs)
        assert_allclose(link.predict_proba(inputs), expected, atol=1e-4)
