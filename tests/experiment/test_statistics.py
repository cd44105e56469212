import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import KFold

from skml_ext.experiment import compare
from skml_ext.experiment.statistics import count_wins, rank_methods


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
    assert test.p_value == pytest.approx(min(1, 6 * p_value))
    assert test.high == pytest.approx(differences.mean() + error * stats.t.ppf(1 - 0.025 / 6, 4))
    assert (tests.clear == (tests.low * tests.high > 0)).all()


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


def test_wins_skip_missing_figures():
    gains = pd.DataFrame({"a": [1, 1, 1, 1], "b": [0, 2, 1.00001, np.nan]})
    assert count_wins(gains, "a").loc["b"].tolist() == [1, 1, 1]
