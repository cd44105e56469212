"""The constants of `MaxLDBP()`, by cross-validation on training rows.

    python benchmarks/tuning/maxldbp.py [CONSTANT ...]

Each line changes one constant. No test row is scored.
"""

import sys
import time
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
from problems import ELEVEN, problem

from skml_ext import MaxLDBP, metrics
from skml_ext._core.holdout import holdout_splits

ALTERNATIVES = {
    "neural._inputs.RELEVANCE_POWER": (0, 0.25, 0.75),
    "neural._inputs._UNIT_ROW_LENGTH": (4, 16),
    "neural._maxldbp._HEAD_START_PASSES": (0, 16),
    "neural._maxldbp._TOL_AFTER_HEAD_START": (1e-4, 1e-2),
    "neural._alpha.SgdFold.correction": (0.7, 1.4),
    "neural._alpha._SHARE_OF_E": (0, 0.5),
    "neural._alpha._SGD_PASSES": (2, 6),
}


def cross_validated():
    start, means = time.process_time(), []
    for name in ELEVEN:
        X, y, results = problem(name).X.astype(float), problem(name).y, []
        for seed in range(1 if len(y) > 1000 else 2):
            for fit, held in holdout_splits(
                X, seed, n_folds=5, enough_held_out=900, most_rows=len(y)
            ):
                model = MaxLDBP(random_state=seed).fit(X[fit], y[fit])
                labels, scores = model.predict_with_proba(X[held])
                results.append(
                    [metrics.average_precision(y[held], scores), metrics.f1_micro(y[held], labels)]
                )
        means.append(np.mean(results, axis=0))
    return "{:.4f} | {:.4f} | {:.0f}".format(*np.mean(means, axis=0), time.process_time() - start)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Change | Average precision | Micro F1 | Seconds |\n|---|---|---|---|")
    print(f"| None | {cross_validated()} |", flush=True)
    for constant, values in ALTERNATIVES.items():
        if not sys.argv[1:] or constant.rpartition(".")[2] in sys.argv:
            for value in values:
                with patch(f"skml_ext.{constant}", value):
                    print(f"| {constant} = {value} | {cross_validated()} |", flush=True)
