"""MULAN's ways, where the figures that the MaxLDBP paper prints depend on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skml_ext._core.types import Array
from skml_ext._core.validation import check_features, dense
from skml_ext.experiment.storing.outcome import Outcome
from skml_ext.metrics import METRICS
from skml_ext.trees import C45

PROTOCOL = "mulan"

_ROW_RANKINGS = ("one_error", "ranking_loss", "average_precision")
_YEAST_TEST_ROWS = 917
_MULTIPLIER = 0x5DEECE66D


def folds(rows: Array, n_folds: int = 10) -> list[tuple[Array, Array]]:
    """The (training, test) rows of MULAN's cross-validation: a shuffle by Java's `Random(1)`."""
    order, state = rows.copy(), 1 ^ _MULTIPLIER
    for place in range(len(rows) - 1, 0, -1):
        state = (_MULTIPLIER * state + 11) % 2**48
        bits, bound = state >> 17, place + 1
        other = bits * bound >> 31 if bound.bit_count() == 1 else bits % bound
        order[[place, other]] = order[[other, place]]
    parts = np.array_split(order, n_folds)
    return [(np.concatenate(parts[:k] + parts[k + 1 :]), parts[k]) for k in range(n_folds)]


def file_order(dataset: str, n_rows: int) -> Array:
    """Our undivided rows as the original file has them. Yeast's starts with its test rows."""
    return np.roll(np.arange(n_rows), _YEAST_TEST_ROWS if dataset == "yeast" else 0)


def ranking_figures(runs: Sequence[Outcome]) -> dict[str, float]:
    """The mean of each metric that ranks a row's labels, with the later of tied labels first."""
    ranks = [run.scores.argsort(axis=1, kind="stable").argsort(axis=1) for run in runs]
    truths = [run.truth for run in runs]
    return {
        name: float(np.mean(list(map(METRICS[name].function, truths, ranks))))
        for name in _ROW_RANKINGS
    }


class ChainC45(C45):
    """Takes the labels that a chain adds, its only columns of 0 and 1, as nominal."""

    def _numbers(self, X: Any, *, reset: bool) -> Array:
        X = dense(check_features(self, X, reset=reset))
        if reset:
            is_label = ((X == 0) | (X == 1)).all(axis=0)
            self.categories_ = [[0, 1] if flag else None for flag in is_label]
        return X + (self._n_values() > 0)


class VotingC45(C45):
    """Gives all its confidence to one class, so that RAkEL scores by plain votes."""

    def predict_proba(self, X: Any) -> Array:
        return np.eye(len(self.classes_))[super().predict_proba(X).argmax(axis=1)]
