"""What each part and constant of `MLFAM()` is worth, on splits of training rows.

    python benchmarks/tuning/mlfam_search.py

SKML_EXT_DATA holds the catalogue, and SKML_EXT_MORE_DATA stackex_cs. No test file is read. Each
line changes one thing, and gives means over the 11 data sets.
"""

import os
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sklearn.model_selection import RepeatedKFold

from skml_ext import MLFAM
from skml_ext.art import _search, _voting
from skml_ext.datasets import available_datasets, load, load_dataset
from skml_ext.metrics import average_precision, f1_micro

HELD_OUT_ROWS = 900
PARAMETERS = [
    {},
    {"scaling": "robust"},
    {"weight_power": 0},
    {"choice": 1e-4},
    {"activation_rule": "range"},
    {"label_counts": "labelset"},
]
CONSTANTS = [
    (_search, "BOX_SIZES", dict.fromkeys(_search.BOX_SIZES, 0.25)),
    (_search, "BOX_SIZES", dict.fromkeys(_search.BOX_SIZES, 0.5)),
    (_search, "ERROR_WEIGHT", 0),
    (_search, "ERROR_WEIGHT", 1),
    (_search, "NOISE", 0),
    (_search, "NOISE", 0.03),
    (_search, "DOUBT", 0),
    (_voting, "_PRIOR_ROWS", 0.0),
    (_voting, "_PRIOR_ROWS", 0.2),
]


def _brief(value):
    return f"all {max(value.values())}" if isinstance(value, dict) else value


def measure(data, parameters):
    results, n_held = [], 0
    for fit, held in RepeatedKFold(n_splits=5, n_repeats=2, random_state=0).split(data.y):
        model = MLFAM(random_state=n_held, **parameters).fit(data.X[fit], data.y[fit])
        labels, scores = model.predict_with_proba(data.X[held])
        quality = average_precision(data.y[held], scores), f1_micro(data.y[held], labels)
        results.append([*quality, model.n_prototypes_ / len(fit)])
        if (n_held := n_held + len(held)) >= HELD_OUT_ROWS:
            break
    return np.mean(results, axis=0)


if __name__ == "__main__":
    sets = [load_dataset(name, "train") for name in available_datasets() if name != "delicious"]
    sets.append(load(Path(os.environ["SKML_EXT_MORE_DATA"], "stackex_cs-train.txt.gz")))
    changes = [(str(given or "None"), given, nullcontext()) for given in PARAMETERS]
    changes += [
        (f"{name} = {_brief(value)}", {}, patch.object(m, name, value))
        for m, name, value in CONSTANTS
    ]
    print("| Change | Average precision | Micro F1 | Boxes per row |\n|---|---|---|---|")
    for title, parameters, constant in changes:
        with constant:
            means = np.mean([measure(data, parameters) for data in sets], axis=0)
        print(f"| {title} |", *(f"{mean:.4f} |" for mean in means), flush=True)
