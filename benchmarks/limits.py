"""Two cores, large inputs and start-up. As a script, it runs one large job and prints its cost."""

import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from bench import Peers, Split, generated, seconds, times, verdict
from contenders import network, ours
from timing import best_time

from skml_ext import compare

_AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
_LARGE = {
    "100,000 × 100, dense, 10 labels": (100_000, 100, 10),
    "50,000 × 50,000 at 0.1%, 100 labels": (50_000, 50_000, 100, 0.001),
}


def two_cores(_: Peers) -> Iterator[list[str]]:
    yeast, human = Split.of("yeast"), Split.of("human")
    X, y = generated(5000, 100, 10)
    many_rows, block = np.tile(X, (40, 1)), bytes(2**28)
    art, net = ours("MLFAM", 0.7).fit(X, y), ours("MaxLDBP").fit(X, y)

    def fit(name: str, split: Split, **params: Any) -> Callable[[int], Any]:
        return lambda n: ours(name, n_jobs=n, **params).fit(split.X, split.y)

    def run_compare(n_jobs: int) -> Any:
        methods = {name: ours(name) for name in ("MLFAM", "MaxLDBP", "BR", "CC", "RAkEL", "ECC")}
        return compare(methods, yeast.X, yeast.y, cv=4, n_jobs=n_jobs)

    def hash_twice(n_jobs: int) -> None:
        with ThreadPoolExecutor(n_jobs) as pool:
            list(pool.map(hashlib.blake2b, [block, block]))

    jobs = {
        "The machine's ceiling: two independent hashes": hash_twice,
        "`ECC().fit`, Yeast": fit("ECC", yeast),
        "`ECC().fit`, Human": fit("ECC", human),
        "`RAkEL().fit`, Human": fit("RAkEL", human),
        "`SoftVoting().fit`, Human": fit("SoftVoting", human),
        "`SoftVoting().fit`, bibtex": fit("SoftVoting", Split.of("bibtex")),
        "`compare`, six methods, Yeast, 4 folds": run_compare,
        "`MLFAM(0.7).predict`, 50,000 rows": lambda n: art.set_params(n_jobs=n).predict(
            many_rows[:50_000]
        ),
        "`MaxLDBP().predict`, 200,000 rows": lambda n: net.set_params(n_jobs=n).predict(many_rows),
    }
    yield ["Job", "One core", "Two cores", "Ratio", "Target"]
    for title, job in jobs.items():
        rounds = [[best_time(lambda n=n, job=job: job(n), 0.5) for n in (1, 2)] for _ in range(3)]
        one, two = np.min(rounds, axis=0)
        target = "" if job is hash_twice else verdict("1.7x", one / two >= 1.7)
        yield [title, seconds(one), seconds(two), times(one / two), target]


def limits(_: Peers) -> Iterator[list[str]]:
    yield ["Job", "Data", "Fit", "Predict the same rows", "Peak memory of the process"]
    for name in ("MLFAM", "MaxLDBP"):
        for data in _LARGE:
            output = subprocess.check_output([sys.executable, __file__, name, data])
            fit, predict, peak = json.loads(output)
            yield [f"`{name}()`", data, seconds(fit), seconds(predict), f"{peak / 2**30:.2f} GiB"]
    for data, (n_rows, *shape) in _LARGE.items():
        X, y = generated(n_rows, *shape)
        model = network("MaxLDBP", 20)
        small, large = (
            best_time(lambda n=n, X=X, y=y, model=model: model.fit(X[:n], y[:n]), 3)
            for n in (n_rows // 10, n_rows)
        )
        yield ["20 `MaxLDBP` epochs", data, f"{times(large / small)} a tenth of the rows", "", ""]


def _timed_in_new_process(setup: str, statement: str, **environment: str) -> float:
    start, stop = "start = time.perf_counter()", "print(time.perf_counter() - start)"
    script = "\n".join(["import time", setup, start, statement, stop])
    return float(
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | environment)
    )


def start_up(_: Peers) -> Iterator[list[str]]:
    yield ["Step", "First time ever", "In a new process", "Target"]
    before = "import numba, skmultilearn.adapt"
    took = min(_timed_in_new_process(before, "import skml_ext") for _ in range(3))
    yield ["`import skml_ext`, after scikit-multilearn and Numba", "", seconds(took), ""]
    setup = "import numpy as np, skml_ext\nX = np.random.default_rng(0).random(({}, 5))"
    names = "MLFAM", "MaxLDBP", "ECC", "LinearBR", "LabelForest", "MLkNN", "BoosTexter", "RankSVM"
    fits = [(name, 60, {}) for name in (*names, "SoftVoting")]
    for name, n_rows, processor in [*fits, *(("SoftVoting", n, _AVX2) for n in (60, 2000))]:
        statement = f"skml_ext.{name}().fit(X, X[:, :3] > 0.5)"
        with tempfile.TemporaryDirectory() as cache:
            first, later = (
                _timed_in_new_process(
                    setup.format(n_rows), statement, NUMBA_CACHE_DIR=cache, **processor
                )
                for _ in range(2)
            )
        title = f"`{name}().fit` on {n_rows:,} rows" + (", compiled for AVX2" if processor else "")
        yield [title, seconds(first), seconds(later), verdict("10 s", first <= 10)]


def _run_large_job(name: str, data: str) -> None:
    (X, y), model = generated(*_LARGE[data]), ours(name)
    start = time.perf_counter()
    model.fit(X, y)
    fitted = time.perf_counter()
    model.predict(X)
    # getrusage would count the parent's peak too.
    peak = 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    print(json.dumps([fitted - start, time.perf_counter() - fitted, peak]))


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        _run_large_job(*sys.argv[1:])
