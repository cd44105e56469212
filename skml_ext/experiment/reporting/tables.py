"""Lay results out as tables."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from skml_ext.experiment.analysis import HEADLINE_METRICS, Analysis
from skml_ext.experiment.baseline import BASELINE
from skml_ext.experiment.reporting.formats import Cell, TextTable
from skml_ext.experiment.statistics import shares_one_test_set

_FOR_ONE_LABEL = ("auc_micro", "pr_auc_micro", "hamming_loss", "f1_micro")
_FOR_MANY = ("precision_at_1", "precision_at_5", "recall_at_5", "ndcg_at_5", "f1_micro")
_DISPENSABLE = ("ranking_loss", "one_error", "auc_micro", "recall_at_5")
_MOST_LABELS = 500
COSTS = {"fit_time": "Fit (s)", "predict_time": "Predict (s)", "n_prototypes": "Prototypes"}
_ADJUSTMENT = (
    "Adjusted by Holm's method, over the pairs of methods and apart from those over the pairs with "
    "the baseline. A lead over every method is tested as one claim."
)


def main_tables(results: Analysis) -> list[TextTable]:
    return [summary_table(results, name, _main_columns(results, name)) for name in results.datasets]


def _main_columns(results: Analysis, dataset: str) -> list[str]:
    record = results.record.dataset(dataset)
    n_labels = len(record.label_names)
    shown = _FOR_ONE_LABEL if n_labels == 1 else _FOR_MANY if n_labels > 1000 else HEADLINE_METRICS
    added = ["pr_auc_micro"] * record.hierarchical
    added += ["log_loss"] * bool(with_probabilities(results, dataset))
    return list(dict.fromkeys([results.record.metric, *shown, *added, "fit_time"]))


def with_probabilities(results: Analysis, dataset: str) -> list[str]:
    """The methods that gave probabilities, without the baseline."""
    outcomes = results.outcomes(dataset)
    return [m for m in outcomes if m != BASELINE and all(run.probabilities for run in outcomes[m])]


def summary_table(
    results: Analysis,
    dataset: str,
    columns: Sequence[str],
    title: str | None = None,
    methods: Sequence[str] | None = None,
) -> TextTable:
    """Without a title of its own, the table is named for the data set and explains itself."""
    means, spreads = results.summary("mean", dataset), results.summary("std", dataset)
    rows = figure_rows(results, dataset, means.reindex(methods, columns=columns), spreads)
    header = ["Method", *(heading(results, column) for column in columns)]
    if title is not None:
        return TextTable(title, header, rows)
    spread = (
        "Mean ± standard deviation over folds and repeats; best"
        if spreads.notna().any(axis=None)
        else "Best"
    )
    protocol = results.record.dataset(dataset).protocol
    spare = tuple(heading(results, name) for name in _DISPENSABLE if name != results.record.metric)
    return TextTable(
        f"{dataset}: {protocol}", header, rows, f"{spread} in bold.", dispensable=spare
    )


def tests_table(results: Analysis, dataset: str, leader: str) -> TextTable:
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
                p_text(test.p_unadjusted),
                p_text(test.p_value),
                "clearly behind" if test.clear else "no clear difference",
            ]
            rows.append((abs(test.difference), [Cell(text) for text in texts]))
    if shares_one_test_set(results.outcomes(dataset)[leader]):
        how = (
            "Paired jackknife over blocks of test rows, plus the spread over seeds if there are "
            "several. It speaks of this training set only."
        )
    else:
        how = (
            "Paired t-test across folds, with Nadeau and Bengio's correction for shared rows, or a "
            "jackknife over the test rows if that is the more cautious."
        )
    return TextTable(
        f"Is the lead of {leader} real? ({metric.title})",
        ["Method", "Behind by", "95% interval", "p of this pair alone", "Adjusted p", "Verdict"],
        [row for _, row in sorted(rows, key=lambda entry: entry[0])],
        f"{how} {_ADJUSTMENT}",
    )


def signed_ranks_table(results: Analysis, leader: str) -> TextTable:
    """Whether `leader` is ahead of each other method across the data sets."""
    name = results.record.metric
    counts, rows = results.wins(leader, [name]), []
    for test in results.ranking().tests.query("method == @leader").itertuples():
        ahead = "clearly behind" if test.difference > 0 else "clearly ahead"
        texts = [
            test.other,
            *counts.loc[test.other],
            *map(p_text, (test.p_unadjusted, test.p_value)),
        ]
        rows.append(
            [Cell(str(t)) for t in [*texts, ahead if test.clear else "no clear difference"]]
        )
    return TextTable(
        f"Is the lead of {leader} real? ({results.metrics[name].title})",
        [
            "Method",
            "Loses on",
            "Wins on",
            "Ties on",
            "p of this pair alone",
            "Adjusted p",
            "Verdict",
        ],
        rows,
        f"Wilcoxon's signed-rank test over the data sets. {_ADJUSTMENT}",
    )


def wins_table(results: Analysis, method: str) -> TextTable:
    counts = results.wins(method)
    rows = [[Cell(str(text)) for text in row] for row in counts.itertuples()]
    note = (
        "One contest per data set and metric (average precision, ranking loss, one-error, Hamming "
        "loss, micro F1, micro AUC), between means rounded to four decimals. A count, not a test."
    )
    return TextTable(
        f"{method} against each method", ["Against", "Wins", "Losses", "Ties"], rows, note
    )


def ranks_table(results: Analysis) -> TextTable:
    name = results.record.metric
    ranks = results.ranking().mean_ranks
    columns = [_figure_column(results, results.summary(dataset=d)[name]) for d in results.datasets]
    rows = [
        [Cell(method), Cell(f"{rank:.2f}", best=rank == ranks.min()), *(c[method] for c in columns)]
        for method, rank in ranks.items()
    ]
    return TextTable(
        f"{heading(results, name)} on each data set",
        ["Method", "Mean rank ↓", *results.datasets],
        rows,
        "Best in bold. Only methods that finished on every data set are ranked.",
    )


def label_tables(results: Analysis, dataset: str, methods: Sequence[str]) -> list[TextTable]:
    figures = results.per_label(dataset)
    by_method = [figures.xs(method) for method in methods]
    positives = by_method[0].positives
    note = "Means over the test sets in which the figure is defined; a dash if there is none."
    if len(positives) > _MOST_LABELS:
        commonest = np.sort(np.argsort(-positives.to_numpy(), kind="stable")[:_MOST_LABELS])
        by_method = [frame.iloc[commonest] for frame in by_method]
        note += f" Only the {_MOST_LABELS} commonest labels are shown: Results.per_label has all."
    labels, positives = by_method[0].index, by_method[0].positives
    found = []
    for column, title in (("f1", "F1 ↑ of each label"), ("auc", "AUC ↑ of each label")):
        values = np.column_stack([frame[column] for frame in by_method]).round(3)
        rows = []
        for label, count, row in zip(labels, positives, values, strict=True):
            # Marking a row of equal figures would say nothing.
            best = row.max() if row.max() > row.min() else np.nan
            cells = [Cell("–" if np.isnan(v) else f"{v:.3f}", best=v == best) for v in row]
            rows.append([Cell(label), Cell(f"{round(count, 1):g}"), *cells])
        found.append(TextTable(title, ["Label", "Positives per test set", *methods], rows, note))
    return found


def settings_table(results: Analysis, notes_heading: str = "") -> TextTable:
    """Each method's estimator and number of seeds, and under a heading its data and notes."""
    seeds: dict[tuple[str, str], set[int]] = {}
    for job in results.record.jobs:
        seeds.setdefault((job.dataset, job.method), set()).add(job.repeat)
    groups: dict[tuple[str, ...], list[str]] = {}
    for method in results.record.methods:
        repeats = str(len(seeds[method.dataset, method.name]))
        key = (method.name, method.estimator, repeats, method.note)
        groups.setdefault(key, []).append(method.dataset)
    width = 5 if notes_heading else 3
    rows = [[*key[:3], ", ".join(datasets), key[3]][:width] for key, datasets in groups.items()]
    header = ["Method", "Estimator", "Repeats", "Data", notes_heading]
    return TextTable("Methods", header[:width], [list(map(Cell, row)) for row in rows], prose=True)


def p_text(p_value: float) -> str:
    return "–" if np.isnan(p_value) else "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def heading(results: Analysis, column: str) -> str:
    if column in COSTS:
        return COSTS[column]
    metric = results.metrics[column]
    return f"{metric.title} {'↑' if metric.greater_is_better else '↓'}"


def figure_rows(
    results: Analysis,
    dataset: str,
    means: pd.DataFrame,
    spreads: pd.DataFrame,
    references: Mapping[tuple[str, str], str] | None = None,
) -> list[list[Cell]]:
    columns = [_figure_column(results, means[c], spreads.get(c), references) for c in means]
    finished = results.outcomes(dataset)
    return [
        [
            Cell(method),
            *(column[method] if method in finished else Cell("failed") for column in columns),
        ]
        for method in means.index
    ]


def _figure_column(
    results: Analysis,
    means: pd.Series,
    spreads: pd.Series | None = None,
    references: Mapping[tuple[str, str], str] | None = None,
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
            (references or {}).get((method, name), ""),
            best=bool(best) and text(mean) == best,
        )
        for method, mean in means.items()
    }
