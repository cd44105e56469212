"""Time one contender through its public `fit` and `predict`. As a script, it does so for a peer."""

import pickle
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from contenders import OURS, PEERS, dense, prepared_for
from threadpoolctl import threadpool_limits


def best_time(call: Callable[[], Any], budget: float = 1.0) -> float:
    """The shortest of as many calls as start within `budget` seconds, and at least one."""
    times: list[float] = []
    while not times or sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(name: str, work: int, data: tuple[Any, ...], budget: float) -> dict[str, Any]:
    """Seconds for `fit`, `predict` and one row, with the model's output and size."""
    X, y, test_X = data
    if name in PEERS:
        X, test_X = prepared_for(name, X, test_X)
    model = (OURS | PEERS)[name](work)
    one_row, outputs = test_X[:1], {}
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        result = {
            "fit": best_time(lambda: model.fit(X, y), budget),
            "predict": best_time(lambda: outputs.update(labels=model.predict(test_X)), budget / 2),
            "one row": best_time(lambda: model.predict(one_row), budget / 5),
            "labels": dense(outputs["labels"]).astype(bool).tolist(),
            "prototypes": getattr(model, "n_prototypes_", None),
            "epochs": getattr(model, "n_iter_", None),
        }
        if name in ("BOOMER", "SVCs, standardised", "ExtraTrees(300)") or name.endswith("()"):
            score = getattr(model, "label_scores", None) or model.predict_proba
            result["scores"] = dense(score(test_X)).tolist()
        elif name == "a LinearSVC per label":
            result["scores"] = model.decision_function(test_X).tolist()
    return result


def warm_up(name: str, X: Any, y: Any, test_X: Any) -> None:
    """A small fit, so that neither side is timed while it compiles or loads its code."""
    rows = slice(0, None, max(1, y.shape[0] // 100))
    measure(name, 2, (X[rows], y[rows], test_X[:9]), 0)


def _load(folder: Path, name: str) -> Any:
    sparse = folder / f"{name}.npz"
    return sp.load_npz(sparse) if sparse.exists() else np.load(folder / f"{name}.npy")


if __name__ == "__main__":
    contender, amount, seconds, where = sys.argv[1:]
    arrays = tuple(_load(Path(where), name) for name in ("X", "y", "test_X"))
    if contender == "artlib FuzzyARTMAP":
        # The one peer that compiles at its first call.
        warm_up(contender, *arrays)
    print("ready", flush=True)
    measured = measure(contender, int(amount), arrays, float(seconds))
    (Path(where) / "result.pickle").write_bytes(pickle.dumps(measured))
