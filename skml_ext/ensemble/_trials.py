"""Fit a vote's members, and get their scores for the same held-out rows."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from skml_ext._core.foreign import fit_any
from skml_ext._core.holdout import HeldOut, Split
from skml_ext._core.targets import Targets
from skml_ext.base import MultiLabelClassifier, held_out_scores


def fit_and_test(
    member: Any, X: Any, targets: Targets, splits: list[Split] | None
) -> tuple[Any, HeldOut | None]:
    """Ours tune on the splits, which gives their scores. Others are refitted on each."""
    if splits is not None and isinstance(member, MultiLabelClassifier):
        return member, member._fit_on_splits(X, targets, splits)
    return fit_any(member, X, targets), held_out_scores(member, X, targets, splits or [])


def on_common_rows(tests: Sequence[HeldOut | None]) -> list[HeldOut]:
    """The scores of the rows that every member held out, in one order; none if there are none."""
    made = [test for test in tests if test is not None]
    if len(made) < len(tests):
        return []
    if all(np.array_equal(test.rows, made[0].rows) for test in made):
        return made
    rows = reduce(np.intersect1d, (test.rows for test in made))
    places = [np.intersect1d(test.rows, rows, return_indices=True)[1] for test in made]
    pairs = zip(made, places, strict=True)
    return [HeldOut(t.outputs[at], t.targets.take(at), rows) for t, at in pairs if len(rows)]


def with_both_classes(splits: list[Split], targets: Targets) -> list[Split]:
    """Do not hold out a label's only positives, or negatives: many estimators refuse one class."""
    mended = []
    for fit, held in splits:
        seen, cells = targets.take(fit).frequencies, targets.take(held).dense
        is_needed = (cells[:, seen == 0] == 1).any(axis=1) | (cells[:, seen == 1] == 0).any(axis=1)
        if not is_needed.all():
            mended.append((np.append(fit, held[is_needed]), held[~is_needed]))
    return mended
