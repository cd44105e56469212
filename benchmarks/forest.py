"""LabelForest beside scikit-learn's extra trees, with equal numbers of trees, on one thread.

    python benchmarks/forest.py [--trees 100] [--delicious-trees N] [--data NAME ...] [--classifier]

The peer is `ExtraTreesRegressor(max_features="sqrt")`, which makes the splits of
`ExtraTreesClassifier` on 0/1 labels, and sooner. It gets X dense or sparse, whichever is quicker.
Our time includes the out-of-bag scores and the cut. SKML_EXT_MORE_DATA holds stackex_cs.
"""

import argparse
import time
from typing import Any

import numpy as np
import scipy.sparse as sp
from bench import Split, machine, markdown, publish, seconds, times
from problems import ELEVEN, problem
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from skml_ext import LabelForest
from skml_ext._core.validation import dense
from skml_ext.metrics import average_precision

# The peer stores every label in every node, so its trees are grown and dropped in batches.
_CELLS_PER_BATCH = 2**25


def fit_time(model: Any, X: Any, y: Any) -> float:
    start = time.process_time()
    model.fit(X, y)
    return time.process_time() - start


def ours(split: Split, n_trees: int) -> tuple[float, float]:
    LabelForest(4, random_state=0).fit(split.X, split.y)
    model = LabelForest(n_trees, random_state=0)
    took = fit_time(model, split.X, split.y)
    return took, average_precision(split.test_y, model.predict_proba(split.test_X))


def theirs(split: Split, n_trees: int, classifier: bool) -> tuple[float, float]:
    kind = ExtraTreesClassifier if classifier else ExtraTreesRegressor
    y, test_X, took, scores = dense(split.y), dense(split.test_X), 0.0, 0.0
    trial = kind(3, max_features="sqrt", random_state=0)
    X = min(
        (form(split.X).astype(np.float32) for form in (dense, sp.csc_matrix)),
        key=lambda X: fit_time(trial, X, y[:, :20]),
    )
    step = max(1, _CELLS_PER_BATCH // y.size)
    for first in range(0, n_trees, step):
        model = kind(min(step, n_trees - first), max_features="sqrt", random_state=first)
        took += fit_time(model, X, y)
        if classifier:
            answers = zip(model.predict_proba(test_X), model.classes_, strict=True)
            scores += model.n_estimators * np.column_stack([p @ values for p, values in answers])
        else:
            scores += model.n_estimators * model.predict(test_X)
    return took, average_precision(split.test_y, scores)


def row(name: str, our_time: float, our_score: float, time: float, score: float) -> list[str]:
    speeds = seconds(our_time), seconds(time), times(time / our_time)
    return [name, *speeds, f"{our_score:.4f}", f"{score:.4f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--delicious-trees", type=int, help="The peer takes seconds for each.")
    parser.add_argument("--data", nargs="+", default=[*ELEVEN, "delicious"])
    parser.add_argument("--classifier", action="store_true", help="Time ExtraTreesClassifier.")
    options = parser.parse_args()
    sizes = {"delicious": options.delicious_trees or options.trees}
    figures = np.empty((len(options.data), 4))
    for name, found in zip(options.data, figures, strict=True):
        split, n_trees = problem(name), sizes.get(name, options.trees)
        found[:] = *ours(split, n_trees), *theirs(split, n_trees, options.classifier)
    overall = figures.sum(axis=0) / [1, len(figures), 1, len(figures)]
    header = ["Data", "Our fit", "Their fit", "Faster by", "Our average precision", "Theirs"]
    rows = [row(name, *found) for name, found in zip(options.data, figures, strict=True)]
    fewer = f", but {options.delicious_trees} on delicious" if options.delicious_trees else ""
    how = f"{machine()} {options.trees} trees{fewer}; processor time on one thread."
    text = f"{how}\n\n{markdown([header, *rows, row('Total and mean', *overall)])}"
    if options.data == parser.get_default("data") and not options.classifier:
        publish("trees.md", "forest", text)
    else:
        print(text)
