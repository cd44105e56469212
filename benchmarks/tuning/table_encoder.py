"""Score TableEncoder's constants, one change at a time, on folds of the training rows.

    SKML_EXT_MORE_DATA=folder python benchmarks/tuning/table_encoder.py [TABLE ...] [NAME=VALUE ...]

With no NAME=VALUE it tries the values in `TRIALS`. Join several changes with +. Test files are
never opened. A constant stays unless a change gains more than the noise, about 0.002.
"""

import ast
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from skml_ext import LinearBR, metrics
from skml_ext.datasets import load_dataset, load_table
from skml_ext.preprocessing import TableEncoder
from skml_ext.preprocessing.table import _encoder, _text


def read(name, **options):
    table = load_table(Path(os.environ["SKML_EXT_MORE_DATA"], f"{name}-train.csv.gz"), **options)
    return table.X, table.labels


def mixed(numbers_tell):
    """Yeast's 103 numbers beside unrelated comments. The labels belong to one of the two."""
    X, y, _, _ = load_dataset("yeast", "train")
    texts, emotions = read("goemotions", labels="emotions", id="id")
    table = pd.DataFrame(X).add_prefix("n").assign(text=texts.text.to_numpy()[: len(X)])
    return table, y if numbers_tell else emotions[: len(X)]


# How to get each table, and how many of five folds to score.
TABLES = {
    "goemotions": (lambda: read("goemotions", labels="emotions", id="id"), 1),
    "netflix": (lambda: read("netflix", labels="listed_in", id="show_id"), 3),
    "numbers-tell": (lambda: mixed(True), 5),
    "text-tells": (lambda: mixed(False), 5),
}
TEXT = {
    "_FRAGMENT_LENGTHS": [(2, 4), (3, 5), (4, 4)],
    "_FRAGMENT_WEIGHT": [0.5, 1.0],
    "_PAIR_WEIGHT": [0.4, 1.0],
    "_FEWEST_TEXTS.pairs": [2, 5],
    "_MOST_TERMS.fragments": [8000],
}
KINDS = {
    "_WEIGHTS.short text": [0.25, 0.9],
    "_WEIGHTS.list": [0.4, 0.6],
    "_WEIGHTS.category": [0.25, 0.8],
    "_WEIGHTS.number": [0.3, 0.8],
    "_WEIGHTS.level": [0.0, 0.7],
    "_WEIGHTS.calendar": [0.01, 0.25],
}
MIX = {"_FULL_WEIGHT_NUMBERS": [4, 48, 1000]}
TRIALS = {"goemotions": TEXT, "netflix": TEXT | KINDS, "numbers-tell": MIX, "text-tells": MIX}


def changed(assignment):
    name, value = assignment.split("=")
    name, _, key = name.partition(".")
    module, value = _text if hasattr(_text, name) else _encoder, ast.literal_eval(value)
    return (
        patch.dict(getattr(module, name), {key: value})
        if key
        else patch.object(module, name, value)
    )


def scores(X, y, n_folds):
    rows = []
    for train, held in list(KFold(5, shuffle=True, random_state=0).split(X))[:n_folds]:
        encoder = TableEncoder()
        features = encoder.fit_transform(X.iloc[train])
        model = LinearBR(random_state=0, n_jobs=1).fit(features, y[train])
        new = encoder.transform(X.iloc[held])
        labels, margins = model.predict(new), model.decision_function(new)
        quality = [f(y[held], labels) for f in (metrics.f1_micro, metrics.f1_macro)]
        quality.append(metrics.average_precision(y[held], margins))
        rows.append([*quality, features.shape[1], features.nnz / len(train)])
    return np.mean(rows, axis=0)


def main(arguments):
    print(
        "| File | Change | Micro F1 | Macro F1 | Average precision | Features | Non-zeros a row |"
    )
    print("|---|---|--:|--:|--:|--:|--:|")
    for file in [name for name in arguments if name in TABLES] or TABLES:
        get, n_folds = TABLES[file]
        X, y = get()
        trials = [argument for argument in arguments if "=" in argument] or [
            f"{name}={value}" for name, values in TRIALS[file].items() for value in values
        ]
        for trial in ["", *trials]:
            with ExitStack() as stack:
                for assignment in filter(None, trial.split("+")):
                    stack.enter_context(changed(assignment))
                figures = "{:.4f} | {:.4f} | {:.4f} | {:,.0f} | {:.0f}".format(
                    *scores(X, y, n_folds)
                )
            print(f"| {file} | {trial or 'none'} | {figures} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
