"""What `compare` chooses when the caller does not: the metric and the methods."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from skml_ext._core.foreign import capabilities
from skml_ext.experiment.methods import DEFAULT_METHODS, named_methods
from skml_ext.experiment.reporting.phrases import listed
from skml_ext.experiment.running.features import encode
from skml_ext.experiment.running.problem import Problem
from skml_ext.metrics import get_metric

_MANY_LABELS = 1000
_FOR_MANY_LABELS = "softvoting,linearbr,labelforest"
# The transformations fit a network over all the features for each label, and ECC ten of them.
_MANY_FEATURES, _MANY_FEATURES_BY_LABELS, _SAMPLED_ROWS = 5000, 200_000, 2000
_FOR_WIDE_DATA = "softvoting,mlfam,maxldbp,linearbr,labelforest"


def default_metric(problems: Sequence[Problem]) -> tuple[str, str]:
    """Average precision if it suits every data set. Otherwise another metric, and the reason."""
    if all(problem.targets.shape[1] == 1 for problem in problems):
        return "auc_micro", "with one label, average precision is always 1"
    for problem in problems:
        if (share := unranked_share(problem)) > 0.5:
            return "pr_auc_micro", (
                f"{share:.0%} of the rows of {problem.name} have no label, or every label, and "
                "average precision is 1 for those whatever a method does"
            )
    return "average_precision", ""


def unranked_share(problem: Problem) -> float:
    """The share of training rows that lack a true or a false label, so that any order is right."""
    targets = problem.targets.take(np.unique(np.concatenate([s.train for s in problem.splits])))
    n_true = np.diff(targets.sparse.indptr)
    n_known = targets.shape[1] if targets.known is None else targets.known.sum(axis=1)
    weights = targets.row_weights * (n_known > 0)
    return float(weights @ ((n_true == 0) | (n_true == n_known)) / (weights.sum() or 1))


def default_methods(problems: Sequence[Problem], metric: str) -> tuple[dict[str, Any], list[str]]:
    """Those that suit the data, all cut by one rule, and remarks that say so."""
    all_targets = [problem.targets for problem in problems]
    rule = "auto" if get_metric(metric).needs_scores else metric
    remarks = [
        f"Every method turns its scores into labels by one rule, threshold={rule!r}, so that F1 "
        "and its kin compare the methods and not their cuts."
    ]
    if any(sp.issparse(t.positives) and t.shape[1] > _MANY_LABELS for t in all_targets):
        methods = named_methods(_FOR_MANY_LABELS)
        remarks.append(f"With over {_MANY_LABELS:,} labels, only methods made for that many run.")
    elif any(map(_is_wide, problems)):
        methods = named_methods(_FOR_WIDE_DATA)
        remarks.append(
            "BR, CC, RAkEL and ECC are very slow on this many features and labels, so LinearBR and "
            "LabelForest run in their place. Name them as methods to run them."
        )
    else:
        methods = named_methods(DEFAULT_METHODS)
    if any(targets.known is not None for targets in all_targets):
        unable = [name for name, m in methods.items() if not capabilities(m).unknown_labels]
        methods = {name: method for name, method in methods.items() if name not in unable}
        remarks += [f"Left out, as some labels are unknown: {listed(unable)}."] if unable else []
    return {name: method.set_params(threshold=rule) for name, method in methods.items()}, remarks


def _is_wide(problem: Problem) -> bool:
    X = problem.X
    if problem.is_raw:
        split = problem.splits[0]
        sample = split.train[:: 1 + len(split.train) // _SAMPLED_ROWS]
        X = encode(*problem.features_of(sample, split.test[:1]), keep_missing=False)[0]
    width = X.shape[-1]
    return width > _MANY_FEATURES and width * problem.targets.shape[1] > _MANY_FEATURES_BY_LABELS
