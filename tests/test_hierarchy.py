import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.neighbors import KNeighborsClassifier

from skml_ext import BR, Hierarchical, MLkNN, TunedThreshold
from skml_ext._core.targets import check_targets
from skml_ext.hierarchy._graph import LabelGraph
from skml_ext.persistence import load_model, save_model

NAMES = ["oak", "tree", "plant", "food", "olive", "fern"]
PARENTS = [[1], [2], [], [], [1, 3], [2]]
BY_NAME = {"oak": "tree", "tree": ["plant"], "olive": ("tree", "food"), "fern": ["plant"]}


def ancestors(parents, label):
    return {label}.union(*(ancestors(parents, parent) for parent in parents[label]))


def random_graph(rng, n_labels=12):
    order = rng.permutation(n_labels)
    parents = [[] for _ in order]
    for depth, label in enumerate(order):
        parents[label] = rng.choice(order[:depth], min(depth, rng.integers(3)), False).tolist()
    return parents


@pytest.fixture(scope="module")
def leaves():
    """X, and a y that lists only the most specific labels."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(240, 6))
    return X, ((X + rng.normal(size=X.shape) > 1) & [1, 0, 0, 1, 1, 1]).astype(int)


@pytest.mark.parametrize("seed", range(10))
def test_the_graph_equals_a_naive_one(seed):
    rng = np.random.default_rng(seed)
    parents = random_graph(rng)
    graph = LabelGraph.read(parents, 12, None)
    above = [sorted(ancestors(parents, label)) for label in range(12)]
    below = [[j for j in range(12) if label in above[j]] for label in range(12)]
    scores = rng.random((30, 12))
    assert ([scores[:, line].min(axis=1) for line in above] == graph.capped(scores).T).all()
    assert ([scores[:, line].max(axis=1) for line in below] == graph.lifted(scores).T).all()
    labels = scores > 0.8
    closed = np.transpose([labels[:, line].any(axis=1) for line in below])
    assert (graph.with_ancestors(labels) == closed).all()
    assert (graph.with_ancestors(sp.csr_matrix(labels)).toarray() == closed).all()


def test_the_hierarchy_settles_the_unknown_cells_that_it_can():
    nan = np.nan
    y = [[1, nan, 0, nan, nan, nan], [nan, nan, 0, 1, nan, nan]]
    completed = LabelGraph(PARENTS).complete(check_targets(y)).as_y()
    np.testing.assert_equal(completed, [[1, 1, 1, nan, nan, nan], [0, 0, 0, 1, 0, 0]])


@pytest.mark.parametrize("threshold", ["auto", "method", "f1_macro", 0.3])
@pytest.mark.parametrize(
    "inner", [MLkNN(), KNeighborsClassifier(), TunedThreshold(MLkNN())], ids=repr
)
def test_no_label_outscores_or_comes_without_a_parent(leaves, inner, threshold):
    X, y = leaves
    model = Hierarchical(inner, parents=PARENTS, threshold=threshold, random_state=0).fit(X, y)
    labels, scores = model.predict(X), model.predict_proba(X)
    assert labels[:, 2].any()
    for child, parents in enumerate(PARENTS):
        assert (scores[:, [child]] <= scores[:, parents]).all()
        assert (labels[:, [child]] <= labels[:, parents]).all()


def test_a_parent_comes_before_a_child_that_ties_with_it():
    X, y = np.arange(40.0)[:, None], np.tile([1, 1], (40, 1))
    model = Hierarchical(KNeighborsClassifier(), parents=[[1], []]).fit(X, y)
    assert model.predict_top_k(X, 2)[0].tolist() == [[1, 0]] * 40


def test_names_positions_and_storage_give_one_model(leaves, tmp_path):
    X, y = leaves
    expected = Hierarchical(MLkNN(), parents=PARENTS, random_state=0).fit(X, y).predict(X)
    named = Hierarchical(MLkNN(), parents=BY_NAME, random_state=0)
    save_model(named.fit(X, pd.DataFrame(y, columns=NAMES)), tmp_path / "model")
    assert named.parents_ == PARENTS
    assert (load_model(tmp_path / "model").predict(X) == expected).all()
    named.set_params(parents=PARENTS).fit(X, sp.csr_matrix(LabelGraph(PARENTS).with_ancestors(y)))
    assert (named.predict(X).toarray() == expected).all()


def test_a_threshold_set_on_the_inner_model_holds(leaves):
    model = Hierarchical(MLkNN(threshold=0.9), parents=PARENTS).fit(*leaves)
    assert (model.predict(leaves[0]) == (model.predict_proba(leaves[0]) >= 0.9)).all()


@pytest.mark.parametrize(
    ("parents", "message"),
    [
        ({"oak": ["tree"], "tree": ["oak"]}, "cycle: 'oak' → 'tree' → 'oak'"),
        ({"fern": ["fern"]}, "cycle: 'fern' → 'fern'"),
        ({"oak": ["shrub"]}, "'oak' has the parent 'shrub', which is not one of"),
        ({"elm": ["tree"]}, "lists 'elm', which is not one of"),
        ([[6], [], [], [], [], []], "'oak' has the parent 6"),
        ([[-1], [], [], [], [], []], "'oak' has the parent -1"),
        ([[1], []], "2 entries for 6 labels"),
        ("tree", "'parents' parameter"),
    ],
)
def test_a_wrong_hierarchy_is_named(leaves, parents, message):
    with pytest.raises(ValueError, match=message):
        Hierarchical(BR(), parents=parents).fit(leaves[0], pd.DataFrame(leaves[1], columns=NAMES))


def test_names_need_a_frame(leaves):
    with pytest.raises(ValueError, match="y has no column names"):
        Hierarchical(BR(), parents=BY_NAME).fit(*leaves)
