"""Repeated rows and outliers must not mislead a model that tunes or scales itself."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from skml_ext import BR, FAM, MLFAM, LabelForest, LinearBR, MaxLDBP, MLkNN, RankSVM, SoftVoting
from skml_ext._core.holdout import copy_groups, holdout_splits
from skml_ext._core.validation import dense
from skml_ext.metrics import auc_macro, average_precision

SELF_TUNING = [MaxLDBP, MLFAM, BR, LinearBR, LabelForest, SoftVoting]


def seeded(cls):
    return cls(random_state=0) if "random_state" in cls().get_params() else cls()


@pytest.mark.parametrize("name", ["yeast", "emotions", "plant"])
@pytest.mark.parametrize("cls", [*SELF_TUNING, MLkNN, RankSVM])
def test_a_sentinel_row_or_repeated_rows_cost_little(cls, name, public_data):
    train, test = public_data(name)
    X, y = dense(train.X), dense(train.y)

    def quality(X, y):
        return average_precision(test.y, seeded(cls).fit(X, y).predict_proba(test.X))

    clean = quality(X, y)
    assert quality(np.vstack([X, np.full(X.shape[1], -999)]), np.vstack([y, y[0]])) > clean - 0.02
    if cls in SELF_TUNING:
        assert quality(np.tile(X, (3, 1)), np.tile(y, (3, 1))) > clean - 0.02


@pytest.mark.parametrize("cls", [MaxLDBP, MLFAM, FAM])
@pytest.mark.parametrize("place", [0, 10, 400])
@pytest.mark.parametrize("chunk", [7, 200])
def test_one_mistyped_cell_costs_a_stream_little(cls, place, chunk, make_data):
    X, y = make_data(1000, 3, 3)

    def quality(train):
        model = seeded(cls)
        for start in range(0, 700, chunk):
            model.partial_fit(train[start : start + chunk], y[:700][start : start + chunk])
        return auc_macro(y[700:], model.predict_proba(X[700:]))

    mistyped = X[:700].copy()
    mistyped[place, 0] = 9999
    assert quality(mistyped) > quality(X[:700]) - 0.03


def words(rng):
    return sp.random(300, 500, density=0.02, random_state=0, format="csr").ceil()


KINDS = {
    "measurements": lambda rng: rng.normal(size=(300, 5)),
    "one measurement": lambda rng: rng.normal(size=(300, 1)),
    "many indicators": lambda rng: rng.integers(0, 2, (300, 30)) * 1.0,
    "words": words,
    "texts": lambda rng: np.array([f"text {i}" for i in range(300)], dtype=object),
    "table": lambda rng: pd.DataFrame({"a": rng.random(300), "b": list("xyz") * 100}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_copies_stay_on_one_side_of_every_split(kind):
    rng = np.random.default_rng(0)
    X, origins = KINDS[kind](rng), rng.integers(300, size=600)
    X = getattr(X, "iloc", X)[origins]
    splits = holdout_splits(X, 0, n_folds=4, enough_held_out=600, most_rows=600)
    assert_array_equal(np.sort(np.concatenate([held for _, held in splits])), np.arange(600))
    for fit, held in splits:
        assert not set(origins[fit]) & set(origins[held])


@pytest.mark.parametrize("levels", [(2, 2, 2), (3, 4), (40,), (2,) * 8, (5, 5, 5)], ids=str)
@pytest.mark.parametrize("one_hot", [False, True])
def test_rows_that_repeat_by_chance_are_not_copies(levels, one_hot):
    rng = np.random.default_rng(0)
    columns = [rng.integers(count, size=(2000, 1)) for count in levels]
    X = np.hstack(
        [c == np.arange(n) if one_hot else c for c, n in zip(columns, levels, strict=True)]
    )
    assert len(set(copy_groups(X * 1.0))) == 2000
