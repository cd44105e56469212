"""Every estimator, metric, reader and command, on data of other shapes."""

import gzip
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from bench import Peers, Split, generated, seconds, time_ours, times
from sklearn import metrics as theirs
from skmultilearn.dataset import load_from_arff
from timing import best_time

from skml_ext.datasets import load_arff, load_csv
from skml_ext.metrics import METRICS, f1_micro

_EPOCHS = 20
_MOST_LABELS = 12
_PATIENCE = 12
# Ours, its nearest peer, and the most labels for both: few if the peer fits a model for each.
# MLARAM crashes on more than 128.
_PAIRS = [
    ("MLFAM", "MLARAM", 128),
    ("FAM", "artlib FuzzyARTMAP", None),
    *((name, "MLP, Adam", None) for name in ("MaxLDBP", "SBP", "ABP", "BPMLL")),
    ("BR", "an MLP per label", _MOST_LABELS),
    ("CC", "a chain of MLPs", _MOST_LABELS),
    ("LP", "LabelPowerset of MLP", _MOST_LABELS),
    ("ECC, 2 chains", "2 chains of MLPs", _MOST_LABELS),
    ("RAkEL", "RakelO of MLPs", _MOST_LABELS),
    ("TunedThreshold", "a tuned MLP per label", _MOST_LABELS),
    ("MLkNN", "the fork's MLkNN", None),
    ("DMLkNN", "the fork's MLkNN", None),
    ("BoosTexter", "an AdaBoost per label", _MOST_LABELS),
    ("ADTBoost", "an AdaBoost per label", _MOST_LABELS),
    ("RankSVM", "an SVC per label", _MOST_LABELS),
]


def _splits() -> dict[str, Split]:
    X, y = generated(6000, 30, 8)
    made = Split(X[:4000], y[:4000], X[4000:], y[4000:])
    return {name: Split.of(name) for name in ("human", "bibtex", "delicious")} | {"generated": made}


def estimators(peers: Peers) -> Iterator[list[str]]:
    splits, known = _splits(), {}
    yield ["Ours", "Peer", *splits]
    for ours, peer, most_labels in _PAIRS:
        cells = []
        for name, whole in splits.items():
            split = whole.commonest_labels(most_labels) if most_labels else whole
            # The peer grows its stumps for each label, and ours are shared: as many in all.
            work = _EPOCHS * split.y.shape[1] if "AdaBoost" in peer else _EPOCHS
            a = time_ours(ours, work, split, 0.5)
            quality = f"{f1_micro(split.test_y, a['labels']):.2f}"
            total = a["fit"] + a["predict"]
            limit = max(_PATIENCE, 4 * total)
            if (peer, name) not in known:
                known[peer, name] = peers.time(peer, _EPOCHS, split, 0.5, limit), limit
            b, limit = known[peer, name]
            if b is None:
                # Repeats and one-row calls account for at most two seconds of the limit.
                cells.append(f"{seconds(total)}: over {times((limit - 2) / total)}; F1 {quality}")
            else:
                ratio = (b["fit"] + b["predict"]) / total
                quality += f" to {f1_micro(split.test_y, b['labels']):.2f}"
                one_row = times(b["one row"] / a["one row"])
                cells.append(f"{seconds(total)}: {times(ratio)} ({one_row}); F1 {quality}")
        yield [ours, peer, *cells]


def _sklearn_metric(name: str) -> Any:
    if "_at_" in name:
        return None
    kind, _, average = name.rpartition("_")
    if name.startswith("example_"):
        kind, average = average.replace("accuracy", "jaccard"), "samples"
    if kind in ("precision", "recall", "f1", "jaccard"):
        return partial(getattr(theirs, f"{kind}_score"), average=average, zero_division=0)
    return {
        "average_precision": theirs.label_ranking_average_precision_score,
        "ranking_loss": theirs.label_ranking_loss,
        "coverage": theirs.coverage_error,
        "hamming_loss": theirs.hamming_loss,
        "subset_accuracy": theirs.accuracy_score,
        "auc_micro": partial(theirs.roc_auc_score, average="micro"),
        "auc_macro": theirs.roc_auc_score,
        "pr_auc_micro": partial(theirs.average_precision_score, average="micro"),
        "pr_auc_macro": theirs.average_precision_score,
    }.get(name)


def _metric_rows() -> Iterator[list[str]]:
    for name in ("human", "delicious"):
        truth = Split.of(name).test_y
        truth = truth[:, truth.any(axis=0)]
        scores = truth + np.random.default_rng(0).normal(size=truth.shape)
        pairs = {}
        for title, metric in METRICS.items():
            if peer := _sklearn_metric(title):
                output = scores if metric.needs_scores else (scores > 1).astype(int)
                calls = (partial(function, truth, output) for function in (metric.function, peer))
                pairs[title] = [best_time(call, 0.2) for call in calls]
        closest = min(pairs, key=lambda title: pairs[title][1] / pairs[title][0])
        total = np.sum(list(pairs.values()), axis=0)
        yield _race(f"{len(pairs)} metrics, {name}", "scikit-learn", *total)
        yield _race(f"The closest of them: `{closest}`", "scikit-learn", *pairs[closest])


def _race(title: str, peer: str, ours_took: float, peer_took: float) -> list[str]:
    return [title, peer, seconds(ours_took), seconds(peer_took), times(peer_took / ours_took)]


def _reader_rows(home: Path, folder: Path) -> Iterator[list[str]]:
    human = folder / "human.arff"
    human.write_bytes(gzip.decompress(next((home / "human").glob("*.gz")).read_bytes()))
    files = {"yeast": 14, "human": 14, "bibtex": 159, "delicious": 983}
    for name, n_labels in files.items():
        path = human if name == "human" else home / name / f"{name}-train.arff"
        mine = partial(load_arff, path, label_count=n_labels)
        peer = partial(load_from_arff, str(path), n_labels, load_sparse=name != "yeast")
        if (sp.csr_matrix(mine().X) != peer()[0].tocsr()).nnz:
            raise AssertionError(f"The readers disagree on {name}.")
        yield _race(
            f"`load_arff`, {name}", "`load_from_arff`", best_time(mine, 3), best_time(peer, 3)
        )

    X, y = generated(15_000, 100, 14)
    path = folder / "table.csv"
    pd.DataFrame(X.round(6)).add_prefix("x").join(pd.DataFrame(y).add_prefix("y")).to_csv(
        path, index=False
    )
    calls = partial(load_csv, path, label_count=14), partial(pd.read_csv, path)
    yield _race(
        "`load_csv`, 15,000 × 114", "`pandas.read_csv`, which it calls", *map(best_time, calls)
    )


def _command_rows(home: Path, folder: Path) -> Iterator[list[str]]:
    emotions = str(home / "emotions" / "emotions-train.arff")
    for title, arguments in (
        ("describe delicious", ["describe", "delicious"]),
        ("compare emotions-train.arff --cv 10", ["compare", emotions, "--out", folder / "a"]),
        ("compare human --split", ["compare", "human", "--split", "--out", folder / "b"]),
    ):
        command = [sys.executable, "-m", "skml_ext", *arguments]
        took = best_time(partial(subprocess.run, command, check=True, capture_output=True), 0)
        yield [f"`skml-ext {title}`, all cores", "", seconds(took), "", ""]


def tools(_: Peers) -> Iterator[list[str]]:
    home = Path(os.environ["SKML_EXT_DATA"])
    yield ["Ours", "Peer", "Ours took", "Peer took", "Ratio"]
    yield from _metric_rows()
    with tempfile.TemporaryDirectory() as folder:
        yield from _reader_rows(home, Path(folder))
        yield from _command_rows(home, Path(folder))
