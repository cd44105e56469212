"""How many published figures came out as printed, and what is known of those that did not."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from skml_ext.experiment.analysis import Analysis
from skml_ext.experiment.reporting.formats import Cell, TextTable
from skml_ext.experiment.reporting.phrases import listed
from skml_ext.papers import published

TOLERANCE = 0.01
_SIZE_TOLERANCE = 0.05
_TRANSFORMATIONS = ("BR", "CC", "ECC", "RAkEL")


class Group(NamedTuple):
    """Figures whose misses have one reason."""

    paper: str
    title: str
    methods: Sequence[str]
    reason: str


GROUPS = (
    Group(
        "maxldbp",
        "MaxLDBP",
        ["MaxLDBP"],
        "The paper gives no L2 weight, which decides a network's scores, and misprints its splits. "
        "Ours is chosen on training rows.",
    ),
    Group(
        "maxldbp",
        "SBP, ABP, BP-MLL",
        ["SBP", "ABP", "BPMLL"],
        "As for MaxLDBP, the paper gives no L2 weight.",
    ),
    Group(
        "maxldbp",
        "BR, CC, ECC, RAkEL",
        _TRANSFORMATIONS,
        "Ours are networks on the split, as described, with the L2 weight chosen likewise.",
    ),
    Group(
        "mlfam",
        "ML-FAM, FAM",
        ["MLFAM", "FAM"],
        "We scale features by the training rows alone; with the test rows too, ML-FAM has about "
        "the printed number of prototypes. Both vary with the order of the rows.",
    ),
    Group(
        "mlfam",
        "BR, LP over C4.5",
        ["BR-C4.5", "LP-C4.5"],
        "C4.5 gives BR the printed recall as its precision, and the reverse, to three decimals. "
        "Why LP differs is not known.",
    ),
    Group(
        "mlfam",
        "BR, LP over kNN",
        ["BR-kNN", "LP-kNN"],
        "The paper gives no k. Ours is 1, which makes BR and LP one model.",
    ),
    Group(
        "mlfam",
        "ML-kNN, DML-kNN",
        ["MLkNN-8", "MLkNN-9", "DMLkNN-9"],
        "The paper gives neither its folds nor delta.",
    ),
    Group(
        "mlfam",
        "Boosters, Rank-SVM, BP-MLL",
        ["BoosTexter", "ADTBoost", "RankSVM", "BPMLL"],
        "The paper gives no rounds, kernel, L2 weight or folds. Ours were fixed beforehand, or "
        "chosen on training rows.",
    ),
)


def compared(results: Analysis) -> pd.DataFrame:
    """The measured figures, with their `gap` and `c45_gap` from the published ones.

    The MaxLDBP paper's F1 is taken as the micro-average. Over C4.5 it is the nearer of that and
    example F1, since its BR matches the one and its CC the other.
    """
    figures = published.beside_measured(results).dropna(subset="measured")
    gaps = figures[["measured", "c45", "c45_example_f1"]].sub(figures.published, axis=0).round(4)
    is_size = figures.metric == "n_prototypes"
    allowed = np.where(is_size, _SIZE_TOLERANCE * figures.published, TOLERANCE)
    return figures.assign(
        gap=gaps.measured.abs(),
        c45_gap=np.fmin(gaps.c45.abs(), gaps.c45_example_f1.abs()),
        within=gaps.measured.abs() <= allowed,
        better=(gaps.measured * published.signs(figures) > allowed),
    )


def headline(figures: pd.DataFrame) -> str:
    if figures.empty:
        return "No published figure has been measured."
    missed = figures[~figures.within]
    text = (
        f"Run as the papers describe, {figures.within.sum()} of {len(figures)} published figures "
        f"came out within {TOLERANCE}."
    )
    if len(missed):
        text += f" In {missed.better.sum()} of the other {len(missed)}, ours is the better."
    return text


def findings(figures: pd.DataFrame) -> list[str]:
    """What running the MaxLDBP paper's transformations over C4.5 showed, if they were run."""
    rows = _both_ways(figures)
    if rows.empty:
        return []
    cells = figures.dropna(subset="c45_gap")
    lines = [
        f"Of the MaxLDBP paper's {len(cells)} figures for {listed(list(cells.method.unique()))}, "
        f"{(cells.c45_gap <= TOLERANCE).sum()} are that close over C4.5 on MULAN's 10 folds, and "
        f"{cells.within.sum()} over the network that it describes."
    ]
    exact = [f"{method} on {dataset}" for dataset, method in rows.index[rows.c45_worst == 0]]
    if exact:
        lines.append(f"C4.5 gives every figure to four decimals for {listed(exact)}.")
    return lines


def tables(figures: pd.DataFrame) -> list[TextTable]:
    return [table for table in (groups_table(figures), _matches_table(figures)) if table.rows]


def groups_table(figures: pd.DataFrame) -> TextTable:
    rows = []
    for group in GROUPS:
        own = figures[(figures.paper == group.paper) & figures.method.isin(group.methods)]
        if own.empty:
            continue
        reason, n_missed = "", (~own.within).sum()
        if n_missed:
            reason = (
                f"{own.better.sum()} better, {n_missed - own.better.sum()} worse. {group.reason}"
            )
        if n_missed and (own.c45_gap <= TOLERANCE).sum() > own.within.sum():
            reason += " C4.5 on MULAN's folds matches more of the published figures."
        title = f"{published.PAPERS[group.paper]}: {group.title}"
        rows.append([Cell(title), Cell(f"{own.within.sum()} of {len(own)}"), Cell(reason)])
    note = f"A number of prototypes counts if it is within {_SIZE_TOLERANCE:.0%}."
    header = ["Figures", f"Within {TOLERANCE}", "The others"]
    return TextTable("Our figures against the published ones", header, rows, note, prose=True)


def _both_ways(figures: pd.DataFrame) -> pd.DataFrame:
    cells = figures.dropna(subset="c45_gap")
    return (
        cells.assign(c45_within=cells.c45_gap <= TOLERANCE)
        .groupby(["dataset", "method"], sort=False)
        .agg(
            count=("gap", "size"),
            within=("within", "sum"),
            worst=("gap", "max"),
            c45_within=("c45_within", "sum"),
            c45_worst=("c45_gap", "max"),
        )
    )


def _matches_table(figures: pd.DataFrame) -> TextTable:
    rows = []
    for (dataset, method), row in _both_ways(figures).iterrows():
        ways = {"The network": (row.within, row.worst), "C4.5": (row.c45_within, row.c45_worst)}
        matches = [
            name if worst else f"{name}, to four decimals"
            for name, (_, worst) in ways.items()
            if worst <= TOLERANCE
        ]
        counts = [f"{n:g} of {row['count']:g}; off by up to {gap:.4f}" for n, gap in ways.values()]
        texts = f"{method} on {dataset}", *counts, " and ".join(matches) or "Neither"
        rows.append([Cell(text) for text in texts])
    header = ["Row", "The network, on the split", "C4.5, on MULAN's folds", "Matches in full"]
    note = (
        f"Figures within {TOLERANCE} of the published ones. Over C4.5, the paper's F1 is compared "
        "with the nearer of micro F1 and example F1. ECC and RAkEL are random, so no run of ours "
        "can equal the paper's. The order of Plant's rows, which makes its folds, is unknown."
    )
    return TextTable(
        "Which run matches the MaxLDBP paper's baselines", header, rows, note, prose=True
    )
