import numpy as np
from numpy.testing import assert_allclose

from skml_ext.thresholds import LinearThreshold, best_row_cuts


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
