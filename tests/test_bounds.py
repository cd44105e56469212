"""Feature ranges against sentinels and typing errors."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from skml_ext._compute.bounds import StreamBounds, robust_columns


def columns_of_every_kind(n_rows=1000):
    rng = np.random.default_rng(0)
    rare = rng.random(n_rows) < 0.005
    return np.column_stack(
        [
            rng.normal(size=n_rows),
            rng.uniform(20, 90, n_rows).round(),
            rng.exponential(size=n_rows),
            rng.poisson(0.3, n_rows),
            rare,
            rare * rng.normal(10, 0.1, n_rows),
            rng.normal(size=n_rows) + 30 * (rng.random(n_rows) < 0.3),
        ]
    )


def widened(X):
    return sp.hstack([X, sp.csr_matrix((len(X), 60))], format="csr")


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_matrix, widened])
def test_clean_columns_keep_their_range(layout):
    X = columns_of_every_kind()
    columns = robust_columns(layout(X))
    assert_array_equal(columns.low[:7], X.min(axis=0))
    assert_array_equal(columns.high[:7], X.max(axis=0))


@pytest.mark.parametrize("layout", [np.asarray, widened])
@pytest.mark.parametrize(
    "wrong",
    [[-999], [9999], [-999, 1e30], [2000, 5000, 99999], [-999] * 150],
    ids=lambda w: str(w[:3]),
)
def test_outliers_stretch_a_range_by_a_half_at_most(layout, wrong):
    X = columns_of_every_kind()
    low, high = X.min(axis=0), X.max(axis=0)
    columns = robust_columns(layout(np.vstack([X, np.tile(np.array(wrong)[:, None], 7)])))
    assert (columns.low[:7] <= low).all()
    assert (columns.high[:7] >= high).all()
    assert ((columns.high - columns.low)[:7] <= 1.501 * (high - low)).all()


def test_common_levels_far_apart_stay_apart():
    assert robust_columns(np.tile([[1], [1.01], [5], [10.0]], (20, 1))).high == 10


def test_a_row_of_sentinels_leaves_indicators_as_they_were():
    X = (np.random.default_rng(0).random((200, 100)) < 0.01) * 1.0
    columns = robust_columns(np.vstack([X, np.full(100, -999)]))
    assert_array_equal(columns.low, 0)
    assert_array_equal(columns.high, X.max(axis=0))


@pytest.mark.parametrize("first", [0, 5, 100])
@pytest.mark.parametrize("chunk", [1, 50])
def test_a_stream_shrugs_off_sentinels_and_follows_a_shift(chunk, first):
    X = np.random.default_rng(0).normal(size=(400, 2))
    X[first::40, 0] = -999
    X[200:, 1] += 1000
    bounds = StreamBounds.of(X[:chunk])
    for start in range(chunk, len(X), chunk):
        bounds = bounds.extended(X[start : start + chunk])
    assert -6 < bounds.low[0] < -2
    assert_allclose(bounds.high[1], X[:, 1].max(), atol=1)
