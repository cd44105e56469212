"""The recipe of `SoftVoting()`. benchmarks/tuning/vote.py chose it, on training rows.

The data's size says only which members can be afforded. Held-out rows say which of them stay.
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
from skml_ext.neural import MaxLDBP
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
LEAST_WORTH = 5e-4
# A forest's score below this share of the usual frequency tells no more than that does.
FLOOR = 0.05
# What macro F1 counts beside micro F1 in the "auto" cut.
MACRO_WEIGHT = 0.1

# The kernel matrix takes 128 MiB here, and time that grows with the cube of the rows.
_MOST_KERNEL_ROWS = 2**13
# These members work on every cell of y.
_MOST_CELLS, _MOST_BOOSTED_LABELS = 2**24, 1024
# On fewer rows the network takes as long as all the others, and seldom adds to them.
_NETWORK_ROWS, _NETWORK_ROWS_PER_LABEL = 2000, 50
# Trees on mostly-zero rows grow deep: each value costs this many times more.
_SPARSE_TREE_COST = 20
# The forest has fewer trees where trees times values would pass this.
_FOREST_WORK, _FEWEST_TREES, _MOST_TREES = 2**29, 24, 100


def candidates(X: Matrix, targets: Targets, n_jobs: int | None) -> dict[str, Any]:
    """The members to try on an X with no missing values. Those that use threads best come last."""
    survey, (n_rows, n_labels) = Survey(X), targets.shape
    shared: dict[str, Any] = {"threshold": "method", "n_jobs": n_jobs}
    members: dict[str, Any] = {}
    if n_rows * n_labels <= _MOST_CELLS or n_labels <= 16:
        has_kernel = n_rows <= _MOST_KERNEL_ROWS or len(np.unique(row_keys(X))) <= _MOST_KERNEL_ROWS
        if not has_kernel or n_rows >= max(_NETWORK_ROWS, _NETWORK_ROWS_PER_LABEL * n_labels):
            members["maxldbp"] = MaxLDBP(32, **shared)
        if has_kernel:
            members["kernel_ridge"] = KernelRidge()
        if n_labels <= _MOST_BOOSTED_LABELS:
            members["boosted_trees"] = BoostedTrees(**shared)
    scaling = "ranks" if survey.usual_scaling == "ranks" else "auto"
    members["linear"] = LinearBR(scaling=scaling, tol=0.02, **shared)
    tree_work = survey.seen.nonzeros.sum() * (_SPARSE_TREE_COST if survey.is_mostly_zero else 1)
    n_trees = min(_MOST_TREES, _FOREST_WORK // max(int(tree_work), n_rows))
    if n_trees >= _FEWEST_TREES:
        members["forest"] = LabelForest(n_trees, **shared)
    return members


def floors(members: dict[str, Any], targets: Targets, share: float = FLOOR) -> Array:
    """What is added to each member's scores before their logarithm: a forest's may be 0."""
    usual = share * max(targets.frequencies.mean(), 1e-6)
    return np.array([usual if isinstance(m, LabelForest) else 1e-12 for m in members.values()])
