"""A saved model's results on a labelled file: in the terminal, as a page, and as CSV."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from skml_ext._core.files import replacing
from skml_ext._core.foreign import capabilities
from skml_ext._core.targets import Targets
from skml_ext._core.types import Array
from skml_ext.cli._saved import Rows, SavedModel, figure
from skml_ext.experiment.reporting.formats import Cell, TextTable, csv_text
from skml_ext.experiment.reporting.html import Section, render_page
from skml_ext.experiment.reporting.phrases import counted
from skml_ext.experiment.reporting.terminal import show
from skml_ext.inspection._mistakes import confusions, doubts
from skml_ext.metrics import METRICS, per_label
from skml_ext.tabular._classifier import headline_metrics

_TITLE = "Evaluation of "
_PAGE = "report.html"
_LINES_IN_TERMINAL, _MOST_LINES = 5, 2000
# Of labels, confusions and doubts. The page folds the other labels away.
_LINES_ON_PAGE = 50, 15, 30
_EXCERPT_IN_TERMINAL, _EXCERPT = 60, 300


@dataclass(frozen=True)
class Findings:
    """The tables of an evaluation, named as their files are."""

    metrics: pd.DataFrame
    labels: pd.DataFrame
    confusions: pd.DataFrame
    doubts: pd.DataFrame


def evaluate_file(saved: SavedModel, data: str, out: Path | None, reading: dict[str, Any]) -> None:
    if out is not None:
        _require_room(out)
    rows, truth, graph, cautions = saved.labelled(data, reading)
    predicted, scores = saved.model.predict_with_proba(rows.X)
    predicted, names = (
        sp.csr_matrix(predicted, dtype=bool),
        np.array(saved.label_names, dtype=object),
    )
    if graph is not None and (orphans := (graph.with_ancestors(predicted) > predicted).nnz):
        cautions.append(
            f"The file has a hierarchy, and {orphans:,} predicted labels' ancestors are missing."
        )
    found = Findings(
        _metrics(saved.model, truth, predicted, scores),
        _labels(truth, predicted, scores, names),
        _confusions(truth, predicted, names),
        _doubts(truth, predicted, scores, names, rows, saved),
    )
    values = found.metrics.set_index("metric").value
    verdict = (
        f"Micro F1 {figure(values.f1_micro)} and macro F1 {figure(values.f1_macro)} on "
        f"{counted(len(truth), 'row')} and {counted(len(names), 'label')}."
    )
    if out is not None:
        title = f"{_TITLE}{saved.path.name} on {Path(data).name}"
        _write(
            out,
            found,
            render_page(title, verdict, _sections(found, headline_metrics(truth), cautions)),
        )
    ending = f"Report: {out / _PAGE}" if out else "Add --out DIR for a report with the full tables."
    tables = [_metric_table(found, headline_metrics(truth))]
    tables += _mistake_tables(found, slice(_LINES_IN_TERMINAL), _EXCERPT_IN_TERMINAL)
    show([replace(table, note="") for table in tables if table.rows], [*cautions, ending], verdict)


def _files(out: Path) -> list[Path]:
    return [out / _PAGE, *(out / f"{name}.csv" for name in Findings.__annotations__)]


def _require_room(out: Path) -> None:
    """An earlier evaluation may be replaced, and nothing else."""
    page = out / _PAGE
    if out.exists() and not out.is_dir():
        raise ValueError(f"{out} is a file. --out takes a folder.")
    if not (page.is_file() and f"<title>{_TITLE}".encode() in page.read_bytes()):
        for path in filter(Path.exists, _files(out)):
            raise ValueError(
                f"{path} is not from `evaluate`, and is left alone. Give another --out."
            )


def _write(out: Path, found: Findings, page: str) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for path, text in zip(_files(out), [page, *map(csv_text, vars(found).values())], strict=True):
        with replacing(path) as file:
            file.write(text.encode(errors="backslashreplace"))


def _metrics(model: Any, truth: Targets, predicted: Any, scores: Array) -> pd.DataFrame:
    estimates = getattr(model, "held_out_metrics_", {})
    lines = [
        (
            name,
            metric.function(truth, scores if metric.needs_scores else predicted),
            estimates.get(name, np.nan),
        )
        for name, metric in METRICS.items()
        if capabilities(model).probabilities or not metric.needs_probabilities
    ]
    return pd.DataFrame(lines, columns=["metric", "value", "estimate_at_fit"])


def _labels(truth: Targets, predicted: Any, scores: Array, names: Array) -> pd.DataFrame:
    table = pd.DataFrame(per_label(truth, predicted, scores, names))
    return table.sort_values(["f1", "positives"], ascending=[True, False])


def _confusions(truth: Targets, predicted: Any, names: Array) -> pd.DataFrame:
    table = confusions(truth, predicted).head(_MOST_LINES)
    return table.assign(given=names[table.given], predicted=names[table.predicted])


def _doubts(
    truth: Targets,
    predicted: Any,
    scores: Array,
    names: Array,
    rows: Rows,
    saved: SavedModel,
) -> pd.DataFrame:
    table = doubts(truth, predicted, scores).head(_MOST_LINES)
    places, or_none = table.row.to_numpy(), np.append(names, "")
    cells = saved.telling_cells(rows, places)
    table = table.assign(
        row=places + 1,
        unlikely=or_none[table.unlikely],
        lacking=or_none[table.lacking],
        given=["|".join(names[labels]) for labels in truth.sparse[places].tolil().rows],
        excerpt=[_cut_short(" · ".join(map(str, row[pd.notna(row)])), _EXCERPT) for row in cells],
    )
    if rows.index.name is not None:
        table.insert(1, "id", rows.index[places].astype(str))
    return table


def _cut_short(text: str, length: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= length else text[: length - 1] + "…"


def _sections(found: Findings, headlines: list[str], cautions: list[str]) -> list[Section]:
    others = [name for name in found.metrics.metric if name not in headlines]
    sections = [Section("Overall", "", cautions, [_metric_table(found, headlines, "")])]
    sections[0].folded["More metrics"] = [_metric_table(found, others, "")]
    tables = _mistake_tables(found, slice(_MOST_LINES), _EXCERPT)
    for table, length in zip(tables, _LINES_ON_PAGE, strict=True):
        first = replace(table, title="", rows=table.rows[:length])
        sections.append(
            Section(table.title, tables=[first]) if first.rows else Section(table.title, "None.")
        )
    if rest := tables[0].rows[_LINES_ON_PAGE[0] :]:
        sections[1].folded[f"{len(rest):,} more"] = [TextTable("", tables[0].header, rest)]
    return sections


def _metric_table(found: Findings, names: Any, title: str = "Overall") -> TextTable:
    table = found.metrics.set_index("metric").loc[list(names)].dropna(axis=1, how="all")
    lines = [
        [
            Cell(METRICS[name].title + " ↓" * (not METRICS[name].greater_is_better)),
            *map(Cell, map(figure, values)),
        ]
        for name, *values in table.itertuples()
    ]
    return TextTable(title, ["Metric", "This file", "Estimate at fit"][: 1 + table.shape[1]], lines)


def _mistake_tables(found: Findings, lines: slice, excerpt_length: int) -> list[TextTable]:
    labels = [
        [label, _amount(positives), *map(figure, figures)]
        for label, positives, *figures in found.labels[lines].itertuples(index=False)
    ]
    pairs = [
        [f"{given} → {predicted}", _amount(rows), f"{share:.0%}"]
        for given, predicted, rows, share in found.confusions[lines].itertuples(index=False)
    ]
    rows = [
        [
            str(getattr(line, "id", line.row)),
            _scored(line.unlikely, line.unlikely_score),
            _scored(line.lacking, line.lacking_score),
            _cut_short(line.excerpt, excerpt_length),
        ]
        for line in found.doubts[lines].itertuples()
    ]
    width = 4 if any(row[3] for row in rows) else 3
    return [
        TextTable(
            "Labels, worst first",
            ["Label", "Rows", "Precision", "Recall", "F1", "AUC"],
            _cells(labels),
            "By F1. A label that no row of this file has comes last, with no figures.",
        ),
        TextTable(
            "Labels most often confused",
            ["Missed → predicted instead", "Rows", "Of its rows"],
            _cells(pairs),
            "Rows in which the first label was given but not predicted, and the second was "
            "predicted but not given.",
        ),
        TextTable(
            "Rows whose labels the model most doubts",
            [
                "Id" if "id" in found.doubts else "Row",
                "Given, but unlikely",
                "Not given, but likely",
                "Text",
            ][:width],
            _cells([row[:width] for row in rows]),
            "With the model's scores. Look here first for mistakes in the labels."
            + " Rows count from 1." * ("id" not in found.doubts),
            prose=True,
        ),
    ]


def _scored(label: str, score: float) -> str:
    return "" if np.isnan(score) else f"{label} ({score:.2f})"


def _amount(weight: float) -> str:
    return f"{weight:,.0f}" if weight == round(weight) else f"{weight:,.2f}"


def _cells(lines: list[list[str]]) -> list[list[Cell]]:
    return [list(map(Cell, line)) for line in lines]
