"""The recipe of `SoftVoting()`. benchmarks/tuning/vote.py chose it, on training rows.

The data's shape says only which members can be afforded. Held-out rows say which of them stay.
"""

from typing import Any

import numpy as np

from skml_ext._core.holdout import row_keys
from skml_ext._core.tags import Capabilities
from skml_ext._core.targets import Targets
from skml_ext._core.types import Array, Matrix
from skml_ext.ensemble.members._kernel_ridge import KernelRidge
from skml_ext.ensemble.members._trees import BoostedTrees
from skml_ext.linear import LinearBR
from skml_ext.linear._feature_map import Survey
from skml_ext.preprocessing._scalings import scalings_worth_trying
from skml_ext.trees import LabelForest

CAPABILITIES = Capabilities(
    missing_features=True,
    unknown_labels=True,
    sample_weight=True,
    sparse_labels=True,
    probabilities=True,
    thread_safe=True,
)
# How firmly the stack is held to an equal mix, in units of one cell's log loss.
PULL = 10.0
# A member stays if the held-out loss would grow by this share without it.
LEAST_WORTH = 2e-4
# A score below this share of its label's frequency tells no more than that does.
_FLOOR = 0.05

_MOST_KERNEL_ROWS, _MOST_KERNEL_CELLS = 8192, 2**24
_MOST_BOOSTED_CELLS = 2**24


def candidates(X: Matrix, targets: Targets, n_jobs: int | None) -> dict[str, Any]:
    """The members to try on an X with no missing values, slowest first."""
    survey, (n_rows, n_labels) = Survey(X), targets.shape
    ranks = not survey.is_mostly_zero and "ranks" in scalings_worth_trying(X, survey.columns)
    members: dict[str, Any] = {}
    if n_rows <= 20000:
        members["forest"] = LabelForest(100, threshold="method", n_jobs=n_jobs)
    if n_rows * n_labels <= _MOST_BOOSTED_CELLS:
        members["boosted_trees"] = BoostedTrees(n_jobs=n_jobs)
    n_distinct = len(np.unique(row_keys(X)))
    if n_distinct <= _MOST_KERNEL_ROWS and n_rows * n_labels <= _MOST_KERNEL_CELLS:
        sharpness = 1.0 if survey.is_mostly_zero else 2.0
        members["kernel"] = KernelRidge("none", sharpness=sharpness)
        if ranks or survey.holds_counts or not survey.is_scaled_already:
            scaling = "ranks" if ranks else "tfidf" if survey.holds_counts else "standard"
            members[f"kernel_on_{scaling}"] = KernelRidge(scaling, sharpness=sharpness)
    scaling = "ranks" if ranks else "auto"
    members["linear"] = LinearBR(scaling=scaling, tol=0.02, threshold="method", n_jobs=n_jobs)
    return members


def floors(members: dict[str, Any], targets: Targets) -> Array:
    """What is added to each member's scores before their logarithm: a forest's may be 0."""
    usual = _FLOOR * max(targets.frequencies.mean(), 1e-6)
    return np.array([usual if isinstance(m, LabelForest) else 1e-12 for m in members.values()])
