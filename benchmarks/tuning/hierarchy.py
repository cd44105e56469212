"""How `Hierarchical` should make scores agree with the tree, by `pr_auc_micro`.

    python benchmarks/tuning/hierarchy.py [FOLDER]

FOLDER, or else SKML_EXT_MORE_DATA, holds Clus's cellcycle and eisen. Models are fitted on the
training file and scored on the validation file. The test file is not read.
"""

import os
import sys
from pathlib import Path

import numpy as np
from sklearn.impute import SimpleImputer

from skml_ext import LinearBR, SoftVoting
from skml_ext.datasets import load_pair
from skml_ext.hierarchy._graph import LabelGraph
from skml_ext.metrics import pr_auc_micro


def down_the_tree(model, graph, X, y, new):
    """Learn each label among its parent's rows only, and multiply along the path."""
    given_parent = y.astype(float)
    for label, parents in enumerate(graph.parents):
        given_parent[~y[:, parents].all(axis=1), label] = np.nan
    scores = model.fit(X, given_parent).predict_proba(new)
    for label in graph.downwards:
        scores[:, label] *= scores[:, graph.parents[label]].prod(axis=1)
    return scores


def main(folder):
    print(
        "| Data | Model | As they are | Lowered | Raised | Their mean | Multiplied |\n"
        + "|---" * 7
        + "|"
    )
    for name in ("cellcycle", "eisen"):
        train, valid = load_pair(
            *(folder / f"{name}_FUN.{part}.arff.gz" for part in ("train", "valid"))
        )
        graph = LabelGraph.read(train.parents, len(train.label_names), train.label_names)
        imputer = SimpleImputer().fit(train.X)
        X, new = imputer.transform(train.X), imputer.transform(valid.X)
        for model in (SoftVoting(random_state=0), LinearBR(random_state=0)):
            flat = model.fit(X, train.y).predict_proba(new)
            low, high = graph.capped(flat), graph.lifted(flat)
            ways = flat, low, high, low + high, down_the_tree(model, graph, X, train.y, new)
            figures = " | ".join(f"{pr_auc_micro(valid.y, scores):.4f}" for scores in ways)
            print(f"| {name} | {type(model).__name__} | {figures} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else os.environ["SKML_EXT_MORE_DATA"]))
