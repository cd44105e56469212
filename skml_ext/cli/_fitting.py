"""From a labelled file to a model file."""

import os
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from skml_ext._core.seeds import parts
from skml_ext._core.state import form_of
from skml_ext._core.targets import Targets, check_targets
from skml_ext.base import MultiLabelClassifier
from skml_ext.cli._messages import say
from skml_ext.cli._saved import figure, lasting_options
from skml_ext.datasets import load_table
from skml_ext.experiment.methods import build
from skml_ext.experiment.reporting.formats import Cell, TextTable
from skml_ext.experiment.reporting.phrases import counted, listed
from skml_ext.experiment.reporting.terminal import show
from skml_ext.hierarchy import Hierarchical
from skml_ext.metrics import METRICS, get_metric
from skml_ext.persistence import is_model_file, save_model
from skml_ext.preprocessing.table._kinds import KINDS
from skml_ext.tabular import TableClassifier

_MOST_COLUMNS_LISTED = 30


def build_model(
    method: str, metric: str | None, columns: list[str], seed: int, jobs: int
) -> TableClassifier:
    estimator = build(method)
    for part in parts(estimator):
        if form_of(part) is None:
            raise ValueError(
                f"A model file holds only this package's methods, not {type(part).__name__}. In "
                "Python, TableClassifier takes any estimator, and can be pickled."
            )
    if not isinstance(estimator, MultiLabelClassifier):
        raise ValueError(f"{method} is not a multi-label method. Try 'br({method})'.")
    kinds = dict(column.rpartition("=")[::2] for column in columns)
    if "" in kinds or not set(kinds.values()) <= set(KINDS):
        raise ValueError(f"--column takes NAME=KIND, where KIND is {listed(KINDS, 'or')}.")
    threshold = metric or "auto"
    if metric is not None and get_metric(metric).needs_scores:
        say(f"{metric} judges scores, not labels, so the labels still aim at f1_micro.")
        threshold = "auto"
    return TableClassifier(
        estimator,
        kinds=kinds or None,
        threshold=threshold,
        random_state=seed,
        n_jobs=jobs,
        verbose=1,
    )


def fit_file(model: TableClassifier, data: str, out: Path, reading: dict[str, Any]) -> None:
    _require_room(out)
    started = time.monotonic()
    table = load_table(data, require_labels=True, **reading)
    targets = check_targets(table.y, sample_weight=table.sample_weight)
    if table.parents and not isinstance(model.estimator, Hierarchical):
        model.set_params(estimator=Hierarchical(model.estimator, parents=table.parents))
    if strangers := [repr(name) for name in model.kinds or () if name not in table.X]:
        raise ValueError(f"--column names {listed(strangers)}, not among the features of {data}.")
    say(_contents(table, targets))
    with redirect_stdout(sys.stderr):
        model.fit(table.X, targets)
    model.read_options_ = lasting_options(reading, table)
    _require_room(out)
    save_model(model, out)
    _show(model, f"Saved {out} after {time.monotonic() - started:.0f} s.")


def _require_room(out: Path) -> None:
    if out.exists() and not (out.is_file() and is_model_file(out)):
        raise ValueError(
            f"{out} exists and is not a model, so it is left alone. Give another --out."
        )
    if not (folder := out.resolve().parent).is_dir() or not os.access(folder, os.W_OK):
        raise ValueError(f"Cannot write {out}: the folder {out.parent} is missing or read-only.")


def _contents(table: Any, targets: Targets) -> str:
    sizes = zip((*table.X.shape, targets.shape[1]), ("row", "column", "label"), strict=True)
    facts = [counted(*size) for size in sizes]
    if table.parents:
        facts[-1] += " in a hierarchy"
    if targets.known is not None:
        facts.append(f"{1 - targets.known.mean():.1%} of label cells unknown")
    if targets.weights is not None:
        facts.append("with row weights")
    return f"Fitting on {', '.join(facts)}."


def _show(model: TableClassifier, ending: str) -> None:
    header = ["Column", "Kind", "Features", "Detail"]
    tables = [TextTable("Columns", header, _columns(model), prose=True)]
    caveat = ["No rows were held out, so there is no estimate of quality."]
    if figures := model.held_out_metrics_.items():
        lines = [[Cell(METRICS[name].title), Cell(figure(value))] for name, value in figures]
        tables.append(TextTable("Quality", ["Metric", "Estimate"], lines))
        caveat = [
            f"Estimated on {counted(model.n_held_out_, 'held-out row')}, which also chose the cut.",
            "`skml-ext evaluate` scores the model on new rows.",
        ]
    advice = "--column NAME=KIND overrules a column's kind, and --ignore NAME leaves it out."
    show(tables, [*caveat, advice], ending)


def _columns(model: TableClassifier) -> list[list[Cell]]:
    """A line for each column, but one for all those of a kind that has many."""
    summary = model.encoder_.summary()
    counts = summary.kind.value_counts()
    many = counts.index[counts > _MOST_COLUMNS_LISTED]
    lines = list(summary.loc[~summary.kind.isin(many), ["kind", "features", "detail"]].itertuples())
    for kind in many:
        alike = summary[summary.kind == kind]
        ends = f"{alike.index[0]} to {alike.index[-1]}"
        lines.append((counted(len(alike), "column"), kind, alike.features.sum(), ends))
    return [
        [Cell(str(name)), Cell(kind), Cell(f"{count:,}"), Cell(detail)]
        for name, kind, count, detail in lines
    ]
