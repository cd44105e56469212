"""Run our recommended models beside the best peers, and write the tables in docs/accuracy.md."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from bench import Peers, Split, command_line, markdown, publish, seconds, setting, time_ours
from contenders import OURS, ours
from scipy.stats import rankdata

from skml_ext.datasets import available_datasets
from skml_ext.metrics import METRICS, average_precision

METHODS = ["SoftVoting()", "MaxLDBP()", "SVCs, standardised", "ExtraTrees(300)", "BOOMER"]
TUNED_METRICS = ["hamming_loss", "f1_micro", "f1_macro", "example_f1"]


def ranking_table(
    name: str, runs: dict[str, list[Any]], splits: dict[str, Split]
) -> Iterator[list[str]]:
    metric = METRICS[name]
    yield [metric.title, *METHODS]
    ranks = []
    for data, results in runs.items():
        values = np.array([metric.function(splits[data].test_y, r["scores"]) for r in results])
        ranks.append(rankdata(-values if metric.greater_is_better else values, method="average"))
        marks = np.where(ranks[-1] == ranks[-1].min(), "**", "")
        yield [
            data,
            *(f"{mark}{value:.4f}{mark}" for value, mark in zip(values, marks, strict=True)),
        ]
    yield ["Mean rank", *(f"{rank:.2f}" for rank in np.mean(ranks, axis=0))]


def time_table(runs: dict[str, list[Any]]) -> Iterator[list[str]]:
    yield ["Time to fit", *METHODS]
    took = [[result["fit"] for result in results] for results in runs.values()]
    for title, row in zip([*runs, "Total"], [*took, np.sum(took, axis=0)], strict=True):
        yield [title, *map(seconds, row)]


def threshold_table(splits: dict[str, Split]) -> Iterator[list[str]]:
    yield ["Model", "Target metric", "Own cut", "Tuned", "Data sets better, worse"]
    for name, params in (("MLFAM", {"vigilance": "auto"}), ("MaxLDBP", {})):
        values: dict[str, list[list[float]]] = {target: [] for target in TUNED_METRICS}
        for split in splits.values():
            own = ours(name, **params).fit(split.X, split.y)
            # Its search used training rows alone, and need not be repeated in every fold.
            found = {"vigilance": own.vigilance_} if params else {"alpha": own.alpha_}
            for target in TUNED_METRICS:
                tuned = ours("TunedThreshold", ours(name, **found), target, n_jobs=-1)
                tuned.fit(split.X, split.y)
                function = METRICS[target].function
                models = tuned.estimator_, tuned
                values[target].append(
                    [function(split.test_y, m.predict(split.test_X)) for m in models]
                )
        for target, pairs in values.items():
            gains = np.diff(pairs).ravel() * (1 if METRICS[target].greater_is_better else -1)
            means = (f"{mean:.4f}" for mean in np.mean(pairs, axis=0))
            tally = f"{(gains > 0).sum()}, {(gains < 0).sum()}"
            yield [f"`{name}`", METRICS[target].title, *means, tally]


if __name__ == "__main__":
    arguments = command_line(__doc__).parse_args()
    peers = Peers(arguments.peers, arguments.python)
    splits = {name: Split.of(name) for name in available_datasets() if name != "delicious"}
    runs = {}
    for name, split in splits.items():
        runs[name] = [(time_ours if m in OURS else peers.time)(m, 0, split, 0) for m in METHODS]
        precisions = (average_precision(split.test_y, run["scores"]) for run in runs[name])
        print(name, *(f"{value:.4f}" for value in precisions), file=sys.stderr, flush=True)
    tables = [ranking_table(name, runs, splits) for name in ("average_precision", "ranking_loss")]
    texts = [markdown(list(table)) for table in (*tables, time_table(runs))]
    publish("accuracy.md", "peers", "\n\n".join([*texts, setting(peers)]))
    publish("accuracy.md", "thresholds", markdown(list(threshold_table(splits))))
