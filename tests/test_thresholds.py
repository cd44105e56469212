import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from skml_ext import metrics
from skml_ext.base import Targets
from skml_ext.thresholds import Calibration, Cut, LinearThreshold, best_row_cuts, learn_cut, top_k


def scored_labels(seed, n_rows=150):
    rng = np.random.default_rng(seed)
    Y = (rng.random((n_rows, 3)) < [0.2, 0.4, 0.6]).astype(np.uint8)
    return expit(Y + rng.normal(size=Y.shape) + np.array([-3, 0, 1])).round(2), Y, rng


@pytest.mark.parametrize("seed", range(5))
def test_cuts_come_close_to_an_exhaustive_search(seed):
    scores, Y, _ = scored_labels(seed)
    best = max(metrics.f1_micro(Y, scores >= cut) for cut in np.unique(scores))
    for aim in ("auto", "f1_micro", metrics.f1_micro):
        assert metrics.f1_micro(Y, learn_cut(scores, Targets(Y), aim)(scores)) > best - 0.005

    best = [max(metrics.f1_macro(y, s >= c) for c in s) for y, s in zip(Y.T, scores.T, strict=True)]
    for aim in ("f1_macro", metrics.f1_macro):
        cut = learn_cut(scores, Targets(Y), aim, strategy="per_label")
        assert metrics.f1_macro(Y, cut(scores)) > np.mean(best) - 0.02

    nearest = min(abs((scores >= cut).sum() - int(Y.sum())) for cut in np.unique(scores))
    cut = learn_cut(scores, Targets(Y), "f1_micro", strategy="cardinality")
    assert abs(cut(scores).sum() - int(Y.sum())) == nearest


def test_auto_keeps_each_rows_best_label_only_if_no_row_was_empty():
    scores, Y, _ = scored_labels(0)
    for never_empty in (False, True):
        cut = learn_cut(scores, Targets(Y), "auto", never_empty=never_empty)
        assert_array_equal(cut(np.array([[0, 1e-9, 0]])), [[0, never_empty, 0]])


@pytest.mark.parametrize("aim", ["hamming_loss", "precision_micro", "subset_accuracy"])
def test_a_cut_weighs_rows_and_ignores_unknown_cells(aim):
    scores, Y, rng = scored_labels(1)
    known, weights = rng.random(Y.shape) < 0.7, rng.integers(1, 4, len(Y))
    targets, metric = Targets(Y * known, known, weights * 1.0), metrics.get_metric(aim)
    cut = learn_cut(np.where(known, scores, 0.995), targets, aim)
    values = [metric.function(targets, Cut(other)(scores)) for other in np.unique(scores)]
    best = max(values) if metric.greater_is_better else min(values)
    assert metric.function(targets, cut(scores)) == pytest.approx(best, abs=1e-3)


@pytest.mark.parametrize("k", [1, 3, 20, 50])
def test_top_k_is_a_stable_sort(k):
    scores = np.random.default_rng(0).integers(0, 9, (30, 40)) / 8
    labels, best = top_k(scores, k)
    assert_array_equal(labels, np.argsort(-scores, axis=1, kind="stable")[:, :k])
    assert_array_equal(best, -np.sort(-scores, axis=1)[:, :k])


def test_calibration_recovers_bent_log_odds():
    rng = np.random.default_rng(0)
    margins = rng.normal(size=(20_000, 4))
    truth = expit(np.where(margins < 0.5, 3 * margins, 1 + margins) - 2)
    targets = Targets((rng.random(truth.shape) < truth).astype(np.uint8))
    assert abs(Calibration.learn(margins, targets)(margins) - truth).mean() < 0.01


@pytest.mark.parametrize("signal", [-1, 0, 1, 100])
def test_calibration_rises_strictly_whatever_the_rows_say(signal):
    rng = np.random.default_rng(0)
    Y = rng.integers(0, 2, (200, 2)).astype(np.uint8)
    calibration = Calibration.learn(signal * Y.astype(float) + rng.normal(size=Y.shape), Targets(Y))
    scores = calibration(np.linspace(-300, 300, 1001))
    assert (np.diff(scores) > 0).all()
    assert 0 < scores[0] < scores[-1] < 1


def test_row_cuts_leave_the_fewest_errors_even_with_ties():
    rng = np.random.default_rng(0)
    scores, Y = rng.integers(0, 5, (300, 6)) / 4, rng.integers(0, 2, (300, 6)).astype(np.uint8)
    for row, labels, cut in zip(scores, Y, best_row_cuts(scores, Y), strict=True):
        fewest = min(((row > other) != labels).sum() for other in [-1, *row])
        assert ((row > cut) != labels).sum() == fewest
        assert cut not in row


def test_cuts_lie_midway_or_just_outside():
    scores, Y = np.tile([0.2, 0.8], (3, 1)), np.array([[0, 1], [1, 1], [0, 0]])
    assert_allclose(best_row_cuts(scores, Y), [0.5, 0.1, 0.9])


def test_a_linear_threshold_is_recovered():
    scores = np.random.default_rng(0).normal(size=(50, 1)) + np.array([1, -1])
    threshold = LinearThreshold.learn(scores, np.tile([1, 0], (50, 1)))
    assert_allclose(threshold.margins(scores + 3), np.tile([1, -1], (50, 1)))


def test_a_threshold_learned_in_blocks_fits_every_rows_cut():
    rng = np.random.default_rng(0)
    scores, Y = rng.normal(size=(2000, 40)), rng.integers(0, 2, (2000, 40))
    design = np.column_stack([scores, np.ones(len(scores))])
    cuts = design @ np.linalg.lstsq(design, best_row_cuts(scores, Y), rcond=None)[0]
    margins = LinearThreshold.learn(scores, Y).margins(scores)
    assert_allclose(margins, scores - cuts[:, None], atol=1e-9)
