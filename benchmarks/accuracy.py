"""Run our recommended models beside the best peers, and write the tables in docs/accuracy.md."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from bench import Peers, command_line, machine, markdown, publish
from contenders import ours
from problems import ELEVEN, parents_of, problem
from rivals import RIVALS
from scoring import Run, run_ours, run_peer

from skml_ext.metrics import METRICS

OURS = ["SoftVoting", "LinearBR", "LabelForest", "MaxLDBP", "MLFAM"]
Rows = Iterator[list[str]]


def measured(metric: str, data: str, run: Run) -> float:
    output = run.scores if METRICS[metric].needs_scores else run.labels
    return METRICS[metric].function(problem(data).test_y, output)


@cache
def our_run(name: str, data: str, **params: Any) -> Run:
    return run_ours(ours(name, **params), problem(data), timed=False)


def beside_peers(folder: Path, python: str) -> str:
    peers, sets = Peers(folder, python), [*ELEVEN, "delicious"]
    runs = {
        data: {
            name: run_peer(peers, name, problem(data), folder / "scores" / data / f"{name}.npz")
            for name, rival in RIVALS.items()
            if rival.suits(problem(data).X, problem(data).y)
        }
        for data in sets
    }

    def best_peer(metric: str, data: str) -> tuple[float, str]:
        values = [
            (measured(metric, data, run), name)
            for name, run in runs[data].items()
            if run and (RIVALS[name].gives_probabilities or metric != "log_loss")
        ]
        return (max if METRICS[metric].greater_is_better else min)(values)

    def table(metric: str, names: list[str]) -> Rows:
        yield [METRICS[metric].title, *(f"`{name}()`" for name in names), "Best peer", "Which"]
        pick, rows = max if METRICS[metric].greater_is_better else min, {}
        for data in sets:
            value, peer = best_peer(metric, data)
            rows[data] = [*(measured(metric, data, our_run(n, data)) for n in names), value], peer
        rows["Mean without delicious"] = np.mean([rows[data][0] for data in ELEVEN], axis=0), ""
        for title, (values, peer) in rows.items():
            marks = ["**" if value == pick(values) else "" for value in values]
            yield [title, *(f"{m}{v:.3f}{m}" for v, m in zip(values, marks, strict=True)), peer]

    def each_peer() -> Rows:
        yield ["Average precision", *RIVALS]
        for data, found in runs.items():
            cells = {
                n: f"{measured('average_precision', data, r):.3f}" if r else "not finished"
                for n, r in found.items()
            }
            yield [data, *(cells.get(name, "") for name in RIVALS)]

    tables = table("average_precision", OURS), table("f1_micro", OURS), table("log_loss", OURS[:4])
    releases = sorted({run.release for found in runs.values() for run in found.values() if run})
    texts = [markdown(list(rows)) for rows in (*tables, each_peer())]
    return "\n\n".join([*texts, f"{machine()} Peers: {', '.join(releases)}."])


def unknown_labels() -> Rows:
    yield ["Tox21", "Macro AUC", "`pr_auc_macro`", "The same, with unknowns filled with 0"]
    filled = replace(problem("tox21"), y=np.nan_to_num(problem("tox21").y))
    for name in OURS:
        values = [
            f"{measured(metric, 'tox21', run):.3f}"
            for run in (our_run(name, "tox21"), run_ours(ours(name), filled, timed=False))
            for metric in ("auc_macro", "pr_auc_macro")
        ]
        yield [f"`{name}()`", *values[:2], ", ".join(values[2:])]


def hierarchies() -> Rows:
    yield ["`pr_auc_micro`", "`SoftVoting()`", "`Hierarchical()`"]
    for data in ("cellcycle", "eisen"):
        runs = (
            our_run("SoftVoting", data),
            run_ours(ours("Hierarchical", parents=parents_of(data)), problem(data), timed=False),
        )
        values = (f"{measured('pr_auc_micro', data, run):.4f}" for run in runs)
        yield [data, *values]


def rare_labels() -> Rows:
    settings = {
        "Default": {},
        "Cut for macro F1": {"threshold": "f1_macro"},
        "Balanced": {"class_weight": "balanced"},
    }
    yield ["Macro F1, micro F1", *settings, "Sets where balancing beats the cut"]
    for name in OURS[1:4]:
        runs = [
            [(data, our_run(name, data, **params)) for data in ELEVEN]
            for params in settings.values()
        ]
        macro, micro = (
            np.array([[measured(metric, *pair) for pair in column] for column in runs])
            for metric in ("f1_macro", "f1_micro")
        )
        means = (f"{a:.3f}, {b:.3f}" for a, b in zip(macro.mean(1), micro.mean(1), strict=True))
        yield [f"`{name}`", *means, ", ".join(np.array(ELEVEN)[macro[2] > macro[1]]) or "none"]


if __name__ == "__main__":
    tables: dict[str, Callable[[], Rows]] = {
        "unknowns": unknown_labels,
        "hierarchies": hierarchies,
        "rare": rare_labels,
    }
    parser = command_line(__doc__)
    parser.add_argument("--only", nargs="+", choices=["peers", *tables], default=["peers", *tables])
    arguments = parser.parse_args()
    for block in arguments.only:
        if block == "peers":
            publish("accuracy.md", block, beside_peers(arguments.peers, arguments.python))
        else:
            publish("accuracy.md", block, markdown(list(tables[block]())))
