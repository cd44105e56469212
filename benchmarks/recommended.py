"""Time `SoftVoting()` and `LinearBR` beside the peers, in processor seconds on one thread."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from bench import Peers, command_line, markdown, publish, seconds, times
from contenders import ours
from problems import TEN, as_tfidf, parents_of, problem
from scoring import run_ours, run_peer

from skml_ext.metrics import precision_at_k

Rows = Iterator[list[str]]


def beside_boomer(peers: Peers) -> Rows:
    yield ["Time to fit", "`SoftVoting()`", "BOOMER", "Ours as a share"]
    took = [
        [run_ours(ours("SoftVoting"), split).seconds, run_peer(peers, "BOOMER", split).seconds]
        for split in map(problem, TEN)
    ]
    for title, (vote, peer) in zip([*TEN, "Total"], [*took, np.sum(took, axis=0)], strict=True):
        yield [title, seconds(vote), seconds(peer), f"{vote / peer:.2f}"]


def at_one_c(peers: Peers) -> Rows:
    yield ["Data", "Model", "Time to fit", "Beside ours", "Precision at 1, 3 and 5"]
    for data in ("bibtex", "stackex_cs", "goemotions"):
        split = problem(data) if data == "goemotions" else as_tfidf(problem(data))
        runs = {"`LinearBR(0.5)`": run_ours(ours("LinearBR", 0.5), split)}
        runs |= {name: run_peer(peers, name, split) for name in ("LinearSVC", "PLT")}
        for name, run in runs.items():
            ratio = times(run.seconds / runs["`LinearBR(0.5)`"].seconds)
            values = (f"{precision_at_k(split.test_y, run.scores, k):.4f}" for k in (1, 3, 5))
            yield [data, name, seconds(run.seconds), ratio, ", ".join(values)]


def hierarchies(_: Peers) -> Rows:
    yield ["`Hierarchical()`", "Time to fit"]
    for data in ("cellcycle", "eisen"):
        model = ours("Hierarchical", parents=parents_of(data))
        yield [data, seconds(run_ours(model, problem(data)).seconds)]


def many_labels(_: Peers) -> Rows:
    yield ["Model", "Data", "Fit", "Top 5 of the training rows", "Peak memory", "Precision at 1"]
    for data in ("2,000 rows, 5,000 labels", "50,000 rows, 5,000 labels"):
        for name in ("LinearBR", "SoftVoting", *["MaxLDBP"] * data.startswith("2,000")):
            script = f"import recommended; recommended.print_large_job({name!r}, {data!r})"
            output = subprocess.check_output(
                [sys.executable, "-c", script], cwd=Path(__file__).parent
            )
            fit, top, peak, precision = json.loads(output)
            yield [
                f"`{name}()`",
                data,
                seconds(fit),
                seconds(top),
                f"{peak:.2f} GiB",
                f"{precision:.3f}",
            ]


def print_large_job(name: str, data: str) -> None:
    split, model = problem(data), ours(name)
    start = time.process_time()
    model.fit(split.X, split.y)
    fitted = time.process_time()
    model.predict_top_k(split.X, 5)
    took = fitted - start, time.process_time() - fitted
    best = model.predict_top_k(split.test_X, 5)[0][:, 0]
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 2**20
    print(json.dumps([*took, peak, split.test_y[np.arange(len(best)), best].mean()]))


if __name__ == "__main__":
    tables = {
        "boomer": beside_boomer,
        "linear": at_one_c,
        "hierarchies": hierarchies,
        "labels": many_labels,
    }
    parser = command_line(__doc__)
    parser.add_argument("--only", nargs="+", choices=tables, default=list(tables))
    arguments = parser.parse_args()
    peers = Peers(arguments.peers, arguments.python)
    for block in arguments.only:
        publish("speed.md", block, markdown(list(tables[block](peers))))
