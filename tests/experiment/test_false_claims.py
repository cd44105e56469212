"""Seeded simulations of each design: few claims between equal methods, and a real gap found."""

import numpy as np
import pandas as pd
import pytest

from skml_ext.experiment.baseline import BASELINE
from skml_ext.experiment.statistics import paired_tests, rank_methods
from skml_ext.experiment.storing.outcome import Outcome
from skml_ext.metrics import METRICS

# Rows, folds (1 for one split in halves), seeds, metric, and what a label adds to a feature.
DESIGNS = {
    "noise in two folds": (40, 2, 1, "subset_accuracy", 0),
    "noise on one split": (200, 1, 1, "hamming_loss", 0),
    "noise in ten folds": (200, 10, 1, "hamming_loss", 0),
    "five folds": (100, 5, 1, "hamming_loss", 0.7),
    "one split with three seeds": (200, 1, 3, "hamming_loss", 0.7),
}
POOLS = {"3 methods on 9 data sets": (9, 3), "7 methods on 12 data sets": (12, 7)}


def fit_and_predict(X, y, train, test, rng):
    """The nearer of each label's two means, with a cut that the seed moves."""
    signs = 2 * y[train] - 1
    scores = X[test] * np.sign((X[train] * signs).sum(axis=0)) + rng.normal(0, 0.5, y.shape[1])
    return Outcome(test, y[test], scores > 0, scores, np.empty(0), "predict", len(train), {})


def claims(design, seed, lead=0):
    """Whether each pair of two methods and the baseline is clear. Each has features of its own."""
    n_rows, n_folds, n_seeds, name, signal = design
    rng = np.random.default_rng(seed)
    y, rows = rng.random((n_rows, 2)) < 0.5, np.arange(n_rows)
    tested = np.array_split(rows, max(n_folds, 2))[:n_folds]
    splits = [(np.setdiff1d(rows, test), test) for test in tested] * n_seeds
    runs = {}
    for method, strength in zip(("a", "b", BASELINE), (signal + lead, signal, signal), strict=True):
        X = rng.normal(size=y.shape) + strength * (2 * y - 1)
        runs[method] = [fit_and_predict(X, y, train, test, rng) for train, test in splits]
    values = {m: np.array([run.measure(METRICS[name]) for run in own]) for m, own in runs.items()}
    return paired_tests(runs, values, METRICS[name]).clear.to_numpy()


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_one_data_set(design):
    assert np.mean([claims(design, seed).any() for seed in range(100)]) <= 0.05
    larger = (4 * design[0], max(design[1], 5 * (design[1] > 1)), *design[2:])
    assert np.mean([claims(larger, seed, lead=1.5)[:2].all() for seed in range(10)]) >= 0.8


def claims_across(shape, seed, lead=0):
    """The clear pairs of methods, all of which beat the baseline."""
    gains = np.random.default_rng(seed).normal(size=shape)
    gains[:, 0] += lead
    tests = rank_methods(pd.DataFrame(gains).add_prefix("m").assign(**{BASELINE: -9})).tests
    return tests[tests.clear & (tests.other != BASELINE)]


@pytest.mark.parametrize("shape", POOLS.values(), ids=POOLS)
def test_several_data_sets(shape):
    assert np.mean([len(claims_across(shape, seed)) > 0 for seed in range(100)]) <= 0.05
    beaten = [(claims_across(shape, seed, 2.5).method == "m0").sum() for seed in range(10)]
    assert np.mean(np.equal(beaten, shape[1] - 1)) >= 0.8


if __name__ == "__main__":
    seeds = range(2000, 3000)
    for title, design in DESIGNS.items():
        print(f"| {title} | {np.mean([claims(design, seed).any() for seed in seeds]):.1%} |")
    for title, shape in POOLS.items():
        print(f"| {title} | {np.mean([len(claims_across(shape, s)) > 0 for s in seeds]):.1%} |")
