from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import KFold

from skml_ext.experiment import compare
from skml_ext.experiment.statistics import _holm, count_wins, rank_methods


def test_folds_get_the_corrected_and_adjusted_t_test(data, methods):
    results = compare(methods, data, cv=KFold(5))
    values = results.scores.query("metric == 'average_precision'")
    folds = values.pivot(index="fold", columns="method", values="value")
    differences = folds["kNN"] - folds["ridge"]
    error = np.sqrt(differences.var() * (1 / 5 + 1 / 4))
    p_value = 2 * stats.t.sf(abs(differences.mean()) / error, 4)
    tests = results.tests()
    test = tests.iloc[0]
    assert (test.method, test.other, len(tests)) == ("kNN", "ridge", 6)
    assert test.p_unadjusted == pytest.approx(p_value)
    for with_baseline, family in tests.groupby(tests.other == "Label frequency"):
        first, second, third = family.sort_values("p_unadjusted").p_unadjusted
        steps = np.array([3 * first, 2 * second, third]) / (0.2 if with_baseline else 1)
        holm = np.maximum.accumulate(steps).clip(max=1)
        assert (np.sort(family.p_value) <= holm + 1e-12).all()
        is_sweep = family.p_unadjusted.max() < 0.05
        assert is_sweep or family.p_value.max() == pytest.approx(holm[-1])
    assert (tests.clear == (tests.low * tests.high > 0)).all()


def test_holm_by_hand():
    adjusted, levels = _holm(np.array([0.04, 0.01, 0.03, 0.011]))
    assert adjusted == pytest.approx([0.06, 0.04, 0.06, 0.04])
    assert levels == pytest.approx([0.025, 0.0125, 0.025, 0.05 / 3])


def test_repeating_the_same_folds_adds_no_evidence(data):
    once, thrice = (
        compare([RidgeClassifier()], data, cv=KFold(4), repeats=n).tests() for n in (1, 3)
    )
    pd.testing.assert_frame_equal(once, thrice)


def test_one_split_is_tested_over_its_rows(data):
    X, y = data
    results = compare([RidgeClassifier()], X[:100], y[:100], test=(X[100:], y[100:]), repeats=1)
    errors = [(run.truth != run.predicted).mean(axis=1) for (run,) in results.outcomes().values()]
    # With a row per block, the jackknife of a mean is the paired t-test.
    assert results.tests("hamming_loss").p_value[0] == pytest.approx(
        stats.ttest_rel(*errors).pvalue
    )


def test_the_verdict_follows_the_tests(data):
    X, y = data
    X = np.hstack([X, y])
    assert "clearly ahead" in compare({"a": RidgeClassifier()}, X, y, cv=5).verdict()
    twins = compare({"a": RidgeClassifier(), "b": RidgeClassifier()}, X, y, cv=5)
    assert "no clear difference" in twins.verdict()
    assert twins.tests().p_value[0] == 1
    few = compare({"a": RidgeClassifier(), "b": RidgeClassifier()}, X, y, cv=2)
    assert ["With 2 folds" in results.verdict() for results in (twins, few)] == [False, True]
    assert twins.wins("a").loc["b"].tolist() == [0, 0, 6]
    assert "no method beats" in compare([DummyClassifier()], X, y, cv=5).verdict()


def test_friedman_and_nemenyi_by_hand():
    gains = pd.DataFrame({"worst": np.zeros(6), "best": 2.0, "middle": 1.0})
    ranking = rank_methods(gains)
    assert ranking.mean_ranks.to_dict() == {"best": 1, "middle": 2, "worst": 3}
    assert ranking.p_value == pytest.approx(stats.chi2.sf(12, 2))
    assert ranking.critical_difference == pytest.approx(2.343 * np.sqrt(12 / 36), abs=1e-3)
    assert rank_methods(gains[:4]).p_value is None
    assert rank_methods(gains * 0).p_value == 1


@pytest.mark.parametrize("seed", range(4))
def test_signed_ranks_are_exact_with_ties_and_zeros(seed):
    leads = np.random.default_rng(seed).integers(-2, 5, 9)
    ranks = stats.rankdata(abs(leads[leads != 0]))
    sums = np.array(list(product([-1, 1], repeat=len(ranks)))) @ ranks
    wanted = (abs(sums) >= abs(ranks @ np.sign(leads[leads != 0]))).mean()
    assert rank_methods(pd.DataFrame({"a": leads, "b": 0})).tests.p_value[0] == pytest.approx(
        wanted
    )


@pytest.mark.parametrize("n_methods", [2, 4, 12])
def test_a_win_on_nine_data_sets_of_nine_is_clear_in_any_pool(n_methods):
    gains = pd.DataFrame(np.random.default_rng(0).random((9, n_methods))).add_prefix("m")
    tests = rank_methods(gains.assign(m0=gains.m0 + 1, **{"Label frequency": -1})).tests
    assert tests.query("method == 'm0' and other != 'Label frequency'").clear.all()


def test_the_verdict_across_data_sets(data):
    X, y = data
    rows = np.random.default_rng(0).permuted(np.tile(np.arange(120), (7, 1)), axis=1)[:, :60]
    sets = {str(n): (np.hstack([X, 9 * y])[own], y[own]) for n, own in enumerate(rows)}
    weak = {f"weak {n}": DummyClassifier(strategy="uniform", random_state=n) for n in range(3)}
    results = compare({"a": RidgeClassifier(), **weak}, sets, cv=2)
    assert results.verdict().endswith("clearly ahead of every other method.")
    twins = compare({"a": RidgeClassifier(), "b": RidgeClassifier(), **weak}, sets, cv=2).verdict()
    assert "a and b share the best mean rank" in twins
    assert "takes more data sets to be clear" in twins


def test_the_baseline_changes_no_test_among_methods():
    gains = pd.DataFrame(np.random.default_rng(0).random((12, 3)), columns=list("abc"))
    alone, beside = rank_methods(gains), rank_methods(gains.assign(**{"Label frequency": -1}))
    assert beside.tests.query("other != 'Label frequency'").p_value.tolist() == list(
        alone.tests.p_value
    )
    assert beside.p_value == alone.p_value > 0.05


def test_equal_differences_in_every_fold_are_no_proof():
    y = np.tile([[1, 0]] * 11 + [[0, 1]] * 9, (2, 1))
    methods = {str(j): DummyClassifier(strategy="constant", constant=y[j]) for j in (0, -1)}
    results = compare(methods, np.zeros((40, 1)), y, cv=KFold(2), metric="subset_accuracy")
    test = results.tests().iloc[0]
    assert test.difference == pytest.approx(0.1)
    assert test.p_unadjusted > 0.3


@pytest.mark.parametrize(
    ("seed", "repeats", "is_limited"), [(None, 1, True), (1, 3, True), (None, 3, False)]
)
def test_one_split_speaks_of_the_fitted_models_unless_seeds_vary(data, seed, repeats, is_limited):
    X, y = data
    trees = ExtraTreesClassifier(2, random_state=seed)
    results = compare([trees], X[:80], y[:80], test=(X[80:], y[80:]), repeats=repeats)
    assert ("these fitted models only" in results.verdict()) == is_limited


@pytest.mark.filterwarnings("ignore:A column-vector")
def test_the_default_metric_suits_the_data(data):
    X, y = data
    assert compare([RidgeClassifier()], data, cv=2).record.metric == "average_precision"
    one = compare([RidgeClassifier()], np.hstack([X, y]), y[:, 0], cv=5)
    assert "best micro AUC (1.0000), clearly ahead" in one.verdict()
    assert "with one label, average precision is always 1" in one.verdict()
    asked = compare([RidgeClassifier()], X, y[:, 0], cv=2, metric="average_precision")
    assert "the same for every method" in asked.verdict()
    mostly_empty = compare([RidgeClassifier()], X, y * (np.arange(120) < 30)[:, None], cv=2)
    assert mostly_empty.record.metric == "pr_auc_micro"
    assert "have no label" in mostly_empty.verdict()


def test_wins_skip_missing_figures():
    gains = pd.DataFrame({"a": [1, 1, 1, 1], "b": [0, 2, 1.00001, np.nan]})
    assert count_wins(gains, "a").loc["b"].tolist() == [1, 1, 1]
