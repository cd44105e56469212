"""Try changes to the defaults of `LabelForest`, by cross-validation within training rows.

    python benchmarks/tuning/forest.py [--data NAME ...] [--only WORD ...]

No test row is scored. The figure is average precision, but the mean of macro AUC and macro PR AUC
for Tox21 and micro PR AUC for eisen. SKML_EXT_MORE_DATA holds those two and stackex_cs.
"""

import argparse
import sys
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
from bench import markdown
from problems import ELEVEN, problem

from skml_ext import LabelForest, metrics
from skml_ext.trees import _forest, _grove, _planting

MEASURES = {"tox21": [metrics.auc_macro, metrics.pr_auc_macro], "eisen": [metrics.pr_auc_micro]}
CHANGES = {
    "Defaults": (_forest, "_ROUND", _forest._ROUND),
    "Leaves of 1": (_forest, "_LEAF_SIZES", np.array([1])),
    "Leaves of 3": (_forest, "_LEAF_SIZES", np.array([3])),
    "Labels unscaled": (_forest, "_VARIANCE_POWER", 0),
    "Labels standardised": (_forest, "_VARIANCE_POWER", 1),
    "A tenth out of the bag": (_forest, "_ROUND", 10),
    "Dense: √d features": (_planting, "_DENSE_ROOTS", 1),
    "Sparse: √d features": (_planting, "_SPARSE_ROOTS", 1),
    "Sparse: 3 √d features": (_planting, "_SPARSE_ROOTS", 3),
    "A tenth from the frequencies": (_grove, "_PRIOR_SHARE", 0.1),
}


def cross_validate(name: str) -> Any:
    X, y = problem(name).X, problem(name).y
    order = np.random.default_rng(0).permutation(y.shape[0])
    folds = [order[k::4] for k in range(4 if len(order) < 2000 else 1)]
    scores = []
    for held in folds:
        fit = np.setdiff1d(order, held)
        model = LabelForest(100, threshold="method", random_state=0).fit(X[fit], y[fit])
        scores.append(model.predict_proba(X[held]))
    measures = MEASURES.get(name, [metrics.average_precision])
    return np.mean([measure(y[np.concatenate(folds)], np.vstack(scores)) for measure in measures])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=[*ELEVEN, "tox21", "eisen"])
    parser.add_argument("--only", nargs="+", default=[""], help="Changes with one of these words.")
    options = parser.parse_args()
    table = [["Change", *options.data, "Mean", "Seconds"]]
    for name in options.data:
        cross_validate(name)
    for title, change in CHANGES.items():
        if any(word in title for word in options.only):
            start = time.process_time()
            with patch.object(*change):
                found = [cross_validate(name) for name in options.data]
            figures = [f"{value:.4f}" for value in (*found, np.mean(found))]
            table.append([title, *figures, f"{time.process_time() - start:.1f}"])
    print(markdown(table))
