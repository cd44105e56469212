"""Lay results out as tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from skml_ext.experiment import published, statistics
from skml_ext.experiment.baseline import BASELINE
from skml_ext.experiment.formats import Cell, Table

if TYPE_CHECKING:
    from skml_ext.experiment.results import Results

HEADLINE_METRICS = (
    "average_precision",
    "ranking_loss",
    "one_error",
    "hamming_loss",
    "f1_micro",
    "auc_micro",
)
COSTS = {"fit_time": "Fit (s)", "predict_time": "Predict (s)", "n_prototypes": "Prototypes"}


def main_tables(results: Results) -> list[Table]:
    """The papers' tables for a reproduction, and otherwise a table per data set."""
    if results.record.papers:
        return paper_tables(results)
    columns = list(dict.fromkeys([results.record.metric, *HEADLINE_METRICS, "fit_time"]))
    return [summary_table(results, dataset, columns) for dataset in results.datasets]


def summary_table(
    results: Results,
    dataset: str,
    columns: Sequence[str],
    title: str | None = None,
    methods: Sequence[str] | None = None,
) -> Table:
    """Without a title of its own, the table is named for the data set and explains itself."""
    means, spreads = results.summary("mean", dataset), results.summary("std", dataset)
    rows = _figure_rows(results, dataset, means.reindex(methods, columns=columns), spreads)
    header = ["Method", *(_heading(results, column) for column in columns)]
    if title is not None:
        return Table(title, header, rows)
    spread = (
        "Mean ± standard deviation over folds and repeats; best"
        if spreads.notna().any(axis=None)
        else "Best"
    )
    protocol = results.record.dataset(dataset).protocol
    return Table(f"{dataset}: {protocol}", header, rows, f"{spread} in bold.")


def paper_tables(results: Results) -> list[Table]:
    """Each published table that was run, with the baseline and our variants as extra rows."""
    means, spreads = published.over_seeds(results)
    found = []
    for (paper, number), figures in published.tables_of(results.record.papers):
        dataset = figures.run_on.iloc[0]
        if dataset not in results.datasets:
            continue
        columns, methods = list(figures.metric.unique()), list(figures.method.unique())
        ran = results.summary(dataset=dataset).index
        variants = [name for name in ran for base in methods if name.startswith(f"{base} (")]
        measured = means.reindex([(dataset, m) for m in [*methods, *variants, BASELINE]])
        printed = {
            (row.method, row.metric): f"{row.published:.{published.decimals(paper, row.metric)}f}"
            for row in figures.itertuples()
        }
        shown = measured.droplevel(0).reindex(columns=columns)
        rows = _figure_rows(results, dataset, shown, spreads.xs(dataset), printed)
        title = f"{published.table_name(paper, number)}: {dataset}"
        note = "Measured mean ± standard deviation over seeds (published); best measured in bold."
        found.append(Table(title, ["Method", *(_heading(results, c) for c in columns)], rows, note))
    return found


def tests_table(results: Results, dataset: str, leader: str) -> Table:
    """How far `leader` is ahead of each other method."""
    name = results.record.metric
    metric = results.metrics[name]
    rows = []
    for test in results.tests(name, dataset).itertuples():
        if leader in (test.method, test.other):
            sign = 1 if (test.method == leader) == metric.greater_is_better else -1
            low, high = sorted([sign * test.low, sign * test.high])
            texts = [
                test.other if test.method == leader else test.method,
                f"{abs(test.difference):.4f}",
                "–" if np.isnan(low) else f"{low:+.4f} to {high:+.4f}",
                "–" if np.isnan(test.p_value) else p_text(test.p_value),
                "clearly behind" if test.clear else "no clear difference",
            ]
            rows.append((abs(test.difference), [Cell(text) for text in texts]))
    if statistics.shares_one_test_set(results.outcomes(dataset)[leader]):
        how = (
            "Paired jackknife over blocks of test rows, plus the spread over seeds if there are "
            "several. It speaks of this training set only."
        )
    else:
        how = "Paired t-test across folds, with Nadeau and Bengio's correction for shared rows."
    return Table(
        f"Is the lead of {leader} real? ({metric.title})",
        ["Method", "Behind by", "95% interval", "p", "Verdict"],
        [row for _, row in sorted(rows, key=lambda entry: entry[0])],
        f"{how} Intervals and p are Bonferroni-adjusted for all pairs of methods.",
    )


def wins_table(results: Results, method: str) -> Table:
    counts = results.wins(method)
    rows = [[Cell(str(text)) for text in row] for row in counts.itertuples()]
    note = (
        "One contest per data set and metric (average precision, ranking loss, one-error, Hamming "
        "loss, micro F1, micro AUC), between means rounded to four decimals. A count, not a test."
    )
    return Table(f"{method} against each method", ["Against", "Wins", "Losses", "Ties"], rows, note)


def paper_wins_table(results: Results) -> Table:
    """The MaxLDBP paper's Table 5, counted from both sets of figures on the same data sets."""
    figures = results.published_vs_measured().query("paper == 'maxldbp'").dropna(subset="measured")
    measured, printed = (
        statistics.count_wins(published.gains(figures, column), "MaxLDBP")
        for column in ("measured", "published")
    )
    rows = [
        [Cell(other), *(Cell(str(n), published=str(printed.at[other, k])) for k, n in row.items())]
        for other, row in measured.iterrows()
    ]
    note = (
        "Measured (counted from the published tables), with one contest per data set and metric. "
        "The paper's own Table 5 names RAkEL twice and BR never."
    )
    title = "MaxLDBP paper, Table 5: MaxLDBP against each method"
    return Table(title, ["Against", "Wins", "Losses", "Ties"], rows, note)


def ranks_table(results: Results) -> Table:
    name = results.record.metric
    ranks = results.ranking().mean_ranks
    columns = [_figure_column(results, results.summary(dataset=d)[name]) for d in results.datasets]
    rows = [
        [Cell(method), Cell(f"{rank:.2f}", best=rank == ranks.min()), *(c[method] for c in columns)]
        for method, rank in ranks.items()
    ]
    return Table(
        f"{_heading(results, name)} on each data set",
        ["Method", "Mean rank ↓", *results.datasets],
        rows,
        "Best in bold. Only methods that finished on every data set are ranked.",
    )


def label_tables(results: Results, dataset: str, methods: Sequence[str]) -> list[Table]:
    figures = results.per_label(dataset)
    by_method = [figures.xs(method) for method in methods]
    labels, positives = by_method[0].index, by_method[0].positives
    note = "Means over the test sets in which the figure is defined; a dash if there is none."
    found = []
    for column, title in (("f1", "F1 ↑ of each label"), ("auc", "AUC ↑ of each label")):
        values = np.column_stack([frame[column] for frame in by_method]).round(3)
        rows = []
        for label, count, row in zip(labels, positives, values, strict=True):
            # Marking a row of equal figures would say nothing.
            best = row.max() if row.max() > row.min() else np.nan
            cells = [Cell("–" if np.isnan(v) else f"{v:.3f}", best=v == best) for v in row]
            rows.append([Cell(label), Cell(f"{round(count, 1):g}"), *cells])
        found.append(Table(title, ["Label", "Positives per test set", *methods], rows, note))
    return found


def settings_table(results: Results) -> Table:
    """Each method's estimator and number of seeds, with the data sets that they apply to."""
    seeds: dict[tuple[str, str], set[int]] = {}
    for job in results.record.jobs:
        seeds.setdefault((job.dataset, job.method), set()).add(job.repeat)
    groups: dict[tuple[str, ...], list[str]] = {}
    for method in results.record.methods:
        repeats = str(len(seeds[method.dataset, method.name]))
        key = (method.name, method.estimator, repeats, method.note)
        groups.setdefault(key, []).append(method.dataset)
    width = 5 if results.record.papers else 3
    rows = [[*key[:3], ", ".join(datasets), key[3]][:width] for key, datasets in groups.items()]
    header = ["Method", "Estimator", "Repeats", "Data", "Settings that the paper leaves open"]
    return Table("Methods", header[:width], [list(map(Cell, row)) for row in rows], prose=True)


def p_text(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def _heading(results: Results, column: str) -> str:
    if column in COSTS:
        return COSTS[column]
    metric = results.metrics[column]
    return f"{metric.title} {'↑' if metric.greater_is_better else '↓'}"


def _figure_rows(
    results: Results,
    dataset: str,
    means: pd.DataFrame,
    spreads: pd.DataFrame,
    printed: Mapping[tuple[str, str], str] | None = None,
) -> list[list[Cell]]:
    columns = [_figure_column(results, means[c], spreads.get(c), printed) for c in means]
    finished = results.outcomes(dataset)
    return [
        [
            Cell(method),
            *(column[method] if method in finished else Cell("failed") for column in columns),
        ]
        for method in means.index
    ]


def _figure_column(
    results: Results,
    means: pd.Series,
    spreads: pd.Series | None = None,
    printed: Mapping[tuple[str, str], str] | None = None,
) -> dict[str, Cell]:
    name = str(means.name)
    metric = results.metrics.get(name)
    decimals = 4 if metric else 0 if name == "n_prototypes" else 3

    def text(value: float) -> str:
        return "" if np.isnan(value) else f"{value:.{decimals}f}"

    best = metric and text(means.max() if metric.greater_is_better else means.min())
    spread = {} if spreads is None or name.endswith("_time") else spreads.to_dict()
    return {
        method: Cell(
            text(mean) or "–",
            text(spread.get(method, np.nan)),
            (printed or {}).get((method, name), ""),
            best=bool(best) and text(mean) == best,
        )
        for method, mean in means.items()
    }
