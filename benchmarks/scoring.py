"""Fit ours and the peers on one thread, and count the processor time that they take."""

import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from bench import HERE, ONE_THREAD, Peers, Split
from contenders import dense
from sklearn.base import clone
from threadpoolctl import threadpool_limits

MOST_SECONDS = 60


class Run(NamedTuple):
    scores: Any
    labels: Any
    seconds: float
    release: str = ""


def warm_up(model: Any, split: Split) -> None:
    """A small fit, so that loading compiled kernels is not timed."""
    rows = slice(0, None, max(1, split.y.shape[0] // 100))
    clone(model).fit(split.X[rows], split.y[rows]).predict(split.test_X[:9])


def run_ours(model: Any, split: Split, *, timed: bool = True) -> Run:
    if timed:
        warm_up(model, split)
    with threadpool_limits(1):
        start = time.process_time()
        model.fit(split.X, split.y)
        seconds = time.process_time() - start
    labels, scores = model.predict_with_proba(split.test_X)
    return Run(scores, dense(labels), seconds)


def run_peer(peers: Peers, name: str, split: Split, kept: Path | None = None) -> Run | None:
    """None if it does not finish in time. The outcome is read from `kept`, or else saved there."""
    with tempfile.TemporaryDirectory() as folder:
        made = Path(folder) / "result.npz"
        if kept is None or not kept.exists():
            for part in ("X", "y", "test_X"):
                array, path = getattr(split, part), Path(folder) / part
                array = dense(array) if part == "y" else array
                sp.save_npz(path, array) if sp.issparse(array) else np.save(path, array)
            command = [peers.python, HERE / "rivals.py", name, str(MOST_SECONDS), folder]
            code = subprocess.run(command, env=os.environ | ONE_THREAD, check=False).returncode
            if code == -signal.SIGPROF:
                np.savez(made)
            elif code:
                raise RuntimeError(f"{name} failed.")
            if kept is not None:
                kept.parent.mkdir(parents=True, exist_ok=True)
                kept.write_bytes(made.read_bytes())
        with np.load(kept or made) as result:
            if "scores" not in result:
                return None
            scores = result["scores"]
            # The peers have no cut of their own that aims at F1.
            labels = scores > np.quantile(scores, 1 - split.y.mean())
            return Run(scores, labels, float(result["seconds"]), str(result["release"]))
