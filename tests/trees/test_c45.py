"""C45, against stored answers of Weka 3.6.14's J48 and against a naive version.

`python tests/trees/test_c45.py WEKA_JAR` asks Weka again.
"""

import dataclasses
import json
import pickle
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import AdaBoostClassifier

from skml_ext import BR, C45, CC, ECC, LP, RAkEL, load_model, save_model
from skml_ext.datasets import load_dataset
from skml_ext.metrics import hamming_loss
from skml_ext.trees import _c45_tree

ANSWERS = Path(__file__).with_name("j48.json")


def problem(seed, n_rows=120):
    """The bits of `seed` turn on missing values, categories, weights, zeros and more classes."""
    missing, nominal, weighted, zeros, multiclass = (seed >> bit & 1 for bit in range(5))
    rng = np.random.RandomState(seed)
    values = rng.normal(size=(n_rows, 5)).round(2) * (rng.rand(n_rows, 5) > 0.8 * zeros) + 0.0
    codes = rng.randint([3, 6, 50], size=(n_rows, 3)) * nominal
    signal = values[:, 0] - abs(values[:, 1]) + values[:, 2] * (codes[:, 0] - 1) + codes[:, 1] % 2
    signal += 0.5 * rng.normal(size=n_rows)
    y = np.digitize(signal, np.quantile(signal, [0.2, 0.5, 0.7] if multiclass else [0.6]))
    X = pd.DataFrame(values).add_prefix("x")
    for name, column, size in zip("abc" * nominal, codes.T, (3, 7, 50), strict=False):
        X[name] = pd.Categorical(column, range(size))
    X = X.mask(rng.rand(*X.shape) < 0.12 * missing)
    # Weka counts rows in two places where we add up weights, which shows only above 1.
    return X, y, rng.choice([0.25, 0.5, 0.7, 1], n_rows) if weighted else np.ones(n_rows)


def arff_text(X, y, weights):
    def kind(values):
        return "numeric" if values is None else "{" + ",".join(map(str, values)) + "}"

    lines = [f"@attribute {c} {kind(getattr(X[c].dtype, 'categories', None))}" for c in X]
    lines += [f"@attribute y {kind(np.unique(y))}", "@data"]
    rows = X.assign(y=y, w=[f"{{{w}}}" for w in weights]).to_csv(None, na_rep="?", index=False)
    return "\n".join(["@relation r", *lines, *rows.splitlines()[1:]])


def ask_weka(jar, seed):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "rows.arff").write_text(arff_text(*problem(seed)))
        command = ["java", "-cp", jar, "weka.classifiers.trees.J48", "-t", path, "-no-cv"]
        tree = subprocess.check_output(command, text=True)
        listing = subprocess.check_output(
            [*command, "-T", path, "-p", "0", "-distribution"], text=True
        )
    shares = [line.split()[-1] for line in listing.splitlines() if "*" in line][:12]
    return {
        "tree": tree.partition("-\n")[2].partition("Number of Leaves")[0].strip(": \n"),
        "first_rows": [[float(p) for p in row.replace("*", "").split(",")] for row in shares],
    }


def assert_same_text(ours, theirs):
    number, theirs = re.compile(r"-?\d+(?:\.\d+)?"), theirs.replace("/0.0)", ")")
    assert number.sub("#", ours) == number.sub("#", theirs)
    found, expected = ([float(n) for n in number.findall(text)] for text in (ours, theirs))
    # Weights are printed to two decimals, and a half may round either way.
    assert_allclose(found, expected, atol=0.0101)


WEKA_SEEDS = [0, 1, 3, 7, 9, 14, 16, 19, 26, 31]


@pytest.mark.parametrize("seed", WEKA_SEEDS)
def test_trees_and_probabilities_are_wekas(seed):
    X, y, weights = problem(seed)
    model, weka = C45().fit(X, y, weights), json.loads(ANSWERS.read_text())[str(seed)]
    assert_same_text(model.rules_text(), weka["tree"])
    assert model.n_leaves_ == weka["tree"].count("(")
    assert_allclose(model.predict_proba(X[:12]), weka["first_rows"], atol=6e-4)


def test_yeast_gives_wekas_leaves_and_loss():
    train, test = load_dataset("yeast", "train"), load_dataset("yeast", "test")
    model = BR(C45()).fit(train.X, train.y)
    assert sum(tree.n_leaves_ for tree in model.classifiers_) == 1135
    assert hamming_loss(test.y, model.predict(test.X)) == pytest.approx(0.2588, abs=5e-5)


class Naive:
    """Numeric C4.5 by recursion. A tree is None, or [feature, threshold, left, right]."""

    def __init__(self, X, y, least, confidence):
        self.X, self.Y, self.least, self.confidence = X, np.eye(y.max() + 1)[y], least, confidence

    def entropy(self, counts):
        return -(counts[counts > 0] * np.log2(counts[counts > 0] / counts.sum())).sum()

    def wrong(self, w):
        return w.sum() - (w @ self.Y).max()

    def divide(self, tree, w):
        column = self.X[:, tree[0]]
        sides = w * (column <= tree[1]), w * (column > tree[1])
        return [side + w * np.isnan(column) * side.sum() / sum(sides).sum() for side in sides]

    def best_cut(self, column, w):
        known, cuts = w * ~np.isnan(column), []
        least = max(self.least, min(0.1 * known.sum() / self.Y.shape[1], 25))
        values = np.unique(column[known > 0])
        for middle in (values[1:] + values[:-1]) / 2:
            sides = known * (column <= middle), known * (column > middle)
            if min(map(np.sum, sides)) > least - 1e-6:
                fall = self.entropy(known @ self.Y) - sum(self.entropy(s @ self.Y) for s in sides)
                split = self.entropy(np.array([*map(np.sum, sides), (w - known).sum()]))
                cuts.append((fall, split, column[column < middle + 1e-6].max()))
        fall, split, threshold = max(cuts, key=lambda c: round(c[0], 7), default=(0, 1, 0))
        fall -= np.log2(max(len(cuts), 1))
        return fall / w.sum(), fall / split, threshold

    def grow(self, w):
        """The tree, and the training errors that it made before any collapse."""
        tests = [(f, *self.best_cut(column, w)) for f, column in enumerate(self.X.T)]
        tests = [test for test in tests if test[1] > 1e-6]
        if not tests or w.sum() < 2 * self.least - 1e-6:
            return None, self.wrong(w)
        mean = np.mean([test[1] for test in tests])
        best = max((t for t in tests if t[1] >= mean - 1e-3), key=lambda t: round(t[2], 7))
        children, errors = zip(*map(self.grow, self.divide(best[::3], w)), strict=True)
        return [*best[::3], *children] if sum(errors) < self.wrong(w) - 1e-3 else None, sum(errors)

    def bound(self, n, e):
        if e < 1:
            return e * self.bound(n, 1) + (1 - e) * n * (1 - self.confidence ** (1 / n))
        z, f = NormalDist().inv_cdf(1 - self.confidence), min((e + 0.5) / n, 1)
        root = np.sqrt(f / n - f * f / n + z * z / (4 * n * n))
        return n * (f + z * z / (2 * n) + z * root) / (1 + z * z / n)

    def expected(self, tree, w):
        if tree is None:
            return self.bound(w.sum(), self.wrong(w))
        return sum(map(self.expected, tree[2:], self.divide(tree, w)))

    def prune(self, tree, w):
        if tree is None:
            return None
        parts = self.divide(tree, w)
        tree = [*tree[:2], *map(self.prune, tree[2:], parts)]
        heaviest = tree[3 if parts[1].sum() > parts[0].sum() - 1e-6 else 2]
        leaf, kept, raised = (self.expected(option, w) for option in (None, tree, heaviest))
        if leaf <= min(kept, raised) + 0.1:
            return None
        return self.prune(heaviest, w) if raised <= kept + 0.1 else tree

    def leaves(self, tree, w):
        if tree is None:
            return [w @ self.Y]
        left, right = map(self.leaves, tree[2:], self.divide(tree, w))
        return left + right


@pytest.mark.parametrize("seed", [32, 33, 36, 37, 40, 45, 48, 53, 56, 61])
@pytest.mark.parametrize(("confidence", "least"), [(0.5, 1), (0.05, 3)])
def test_leaves_match_a_naive_version(seed, confidence, least):
    X, y, weights = problem(seed, 100)
    X, weights = X.to_numpy(), 3 * weights
    naive = Naive(X, y, least, confidence)
    expected = naive.leaves(naive.prune(naive.grow(weights)[0], weights), weights)
    for rows in X, sp.csr_matrix(X):
        tree = C45(confidence, least).fit(rows, y, weights).tree_
        found = tree.counts[tree.links[:, 2] == 0]
        assert sorted(found.round(5).tolist()) == sorted(np.round(expected, 5).tolist())


@pytest.mark.parametrize("seed", [16, 19, 31])
def test_running_out_of_room_changes_nothing(seed, monkeypatch):
    X, y, weights = problem(seed, 2500)
    doubled, enlarged = _c45_tree._doubled, []
    monkeypatch.setattr(_c45_tree, "_doubled", lambda a: enlarged.append(a) or doubled(a))
    tight = C45(0.5, 1).fit(X, y, weights)
    assert enlarged
    monkeypatch.setattr(_c45_tree, "_doubled", lambda a: doubled(doubled(doubled(a))))
    assert C45(0.5, 1).fit(X, y, weights).rules_text() == tight.rules_text()
    assert tight.tree_.weights[tight.tree_.links[:, 2] == 0].sum() == pytest.approx(weights.sum())


def test_whole_weights_are_copies():
    X, y, _ = problem(19)
    counts = np.random.default_rng(0).integers(4, size=len(y))
    rows = np.arange(len(y)).repeat(counts)
    assert C45().fit(X, y, counts).rules_text() == C45().fit(X.iloc[rows], y[rows]).rules_text()


def test_it_can_be_boosted():
    X, y, _ = problem(0, 400)
    boosted = AdaBoostClassifier(C45(), n_estimators=5, random_state=0).fit(X, y)
    assert boosted.estimators_[0].rules_text() == C45().fit(X.to_numpy(), y).rules_text()


def test_categories_match_by_value_and_a_new_one_is_missing(tmp_path):
    colours = pd.DataFrame({"colour": pd.Categorical(["red"] * 6 + ["=\x1b[2J"] * 2)})
    save_model(C45().fit(colours, list("aaaaaabb")), tmp_path / "model")
    model = load_model(tmp_path / "model")
    assert model.rules_text() == "colour = =\\x1b[2J: b (2)\ncolour = red: a (6)"
    new = pd.DataFrame({"colour": ["red", "=\x1b[2J", "blue", None]})
    for frame in new, new.astype("category"):
        assert_allclose(model.predict_proba(frame)[:, 0], [1, 0, 0.75, 0.75])
    with pytest.raises(ValueError, match="DataFrame with categories"):
        model.predict([[1.0]])
    with pytest.raises(ValueError, match=r"'colour'.*category"):
        C45().fit(new, list("abab"))


@pytest.mark.parametrize("Method", [BR, CC, ECC, LP, RAkEL])
def test_transformations_pass_on_categories_and_missing_values(Method):
    X, _, _ = problem(3, 200)
    X["a"] = X.a.cat.rename_categories(["low", "mid", "high"])
    y = np.column_stack([X.a == "mid", X.a != "low", X.x0 > 0])
    known = X.a.notna() & X.x0.notna()
    assert_array_equal(
        Method(C45(), random_state=0).fit(X, y).predict(X[known])[:, :2], y[known, :2]
    )


@pytest.mark.parametrize("values", [(1.7e9, 1.7e9 + 1e-3), (1e308, 1.7e308), (-1e308, 1e308)])
def test_values_of_any_size_are_told_apart(values):
    X, y = np.repeat(values, 3)[:, None], np.repeat([0, 1], 3)
    assert_array_equal(C45().fit(X, y).predict(X), y)


@pytest.mark.parametrize("value", [0, 1, np.nan])
def test_with_nothing_to_test_the_first_of_equal_classes_wins(value):
    model = C45().fit(np.full((6, 2), value), list("bbbaaa"))
    assert (model.rules_text(), model.predict([[5, 5]])) == ("a (6/3)", ["a"])


@pytest.mark.parametrize(("column", "value"), [(0, 99), (1, 0), (2, 5)])
def test_a_stored_tree_that_would_lead_a_walk_astray_is_refused(column, value):
    model = C45().fit(*problem(0))
    links = model.tree_.links.copy()
    links[0, column] = value
    model.tree_ = dataclasses.replace(model.tree_, links=links)
    with pytest.raises(ValueError, match="inconsistent"):
        pickle.loads(pickle.dumps(model))


if __name__ == "__main__":
    answers = {seed: ask_weka(sys.argv[1], seed) for seed in WEKA_SEEDS}
    lines = (f'"{seed}": {json.dumps(answer)}' for seed, answer in answers.items())
    ANSWERS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
