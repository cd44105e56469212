"""How far ECC's default members should train, on a held-out quarter of the training rows."""

import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from problems import problem

from skml_ext import ECC, NeuralClassifier, metrics
from skml_ext._core.holdout import holdout_splits

if __name__ == "__main__":
    print("| Data | tol | Average precision | Log loss | Seconds |\n|---|---|---|---|---|")
    for name in ("emotions", "yeast", "plant", "medical", "smooth"):
        X, y = problem(name).X.astype(float), problem(name).y
        ((fit, held),) = holdout_splits(X, 0, n_folds=4, enough_held_out=1, most_rows=len(y))
        for tol in (1e-4, 5e-4, 2e-3):
            start, model = time.process_time(), ECC(NeuralClassifier(tol=tol), random_state=0)
            scores = model.fit(X[fit], y[fit]).predict_proba(X[held])
            precision, loss = (
                f(y[held], scores) for f in (metrics.average_precision, metrics.log_loss)
            )
            took = time.process_time() - start
            print(f"| {name} | {tol} | {precision:.4f} | {loss:.4f} | {took:.1f} |")
