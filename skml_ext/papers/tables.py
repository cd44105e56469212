"""The papers' tables, with each measured figure beside the published one."""

from dataclasses import replace

import pandas as pd

from skml_ext.experiment.analysis import Analysis
from skml_ext.experiment.baseline import BASELINE
from skml_ext.experiment.reporting.formats import Cell, TextTable
from skml_ext.experiment.reporting.tables import figure_rows, heading
from skml_ext.experiment.statistics import count_wins
from skml_ext.papers import mulan, published

_C45_NOTE = (
    " C4.5 rows are on MULAN's 10 folds, not the split, and rank the later of tied labels first. "
    "The paper's one F1 stands under both averages."
)
_SHORT_HEADINGS = {
    "one_error": "One- error",
    "ranking_loss": "Rank. loss",
    "average_precision": "Avg. prec.",
    "hamming_loss": "Hamm. loss",
    "example_f1": "Ex. F1",
    "example_accuracy": "Accuracy",
    "example_recall": "Recall",
    "example_precision": "Precision",
}


def paper_tables(results: Analysis) -> list[TextTable]:
    """Each published table that was run, with the baseline and our variants as extra rows."""
    means, spreads = published.over_seeds(results)
    return [
        _paper_table(results, figures, means, spreads)
        for _, figures in published.tables_of(results.record.papers)
        if figures.run_on.iloc[0] in results.datasets
    ]


def _columns(figures: pd.DataFrame) -> list[str]:
    columns = list(figures.metric.unique())
    if "f1_micro" in columns:
        columns.insert(columns.index("f1_micro") + 1, "example_f1")
    return columns


def _paper_table(
    results: Analysis, figures: pd.DataFrame, means: pd.DataFrame, spreads: pd.DataFrame
) -> TextTable:
    first, columns, methods = figures.iloc[0], _columns(figures), list(figures.method.unique())
    printed = {
        (row.method, row.metric): f"{row.published:.{published.decimals(row.paper, row.metric)}f}"
        for row in figures.itertuples()
    }
    printed |= {(m, "example_f1"): printed.get((m, "f1_micro"), "") for m in methods}

    def rows_on(dataset: str, names: list[str]) -> list[list[Cell]]:
        shown = means.xs(dataset).reindex(names, columns=columns)
        return figure_rows(results, dataset, shown, spreads.xs(dataset), printed)

    ran = means.xs(first.run_on).index
    variants = [name for name in ran for base in methods if name.startswith(f"{base} (")]
    rows = rows_on(first.run_on, [*methods, *variants, BASELINE])
    note = "Measured mean ± standard deviation over seeds (published); best measured in bold."
    rerun = published.run_name(first.dataset, mulan.PROTOCOL)
    if first.paper == "maxldbp" and rerun in results.datasets:
        note += _C45_NOTE
        for name, *cells in rows_on(rerun, list(means.xs(rerun).index)):
            row = [Cell(f"{name.text} over C4.5"), *(replace(c, best=False) for c in cells)]
            rows.insert([other[0] for other in rows].index(name) + 1, row)
    title = f"{published.table_name(first.paper, first.table)}: {first.run_on}"
    return TextTable(title, ["Method", *(heading(results, c) for c in columns)], rows, note)


def main_table(results: Analysis) -> list[TextTable]:
    """The first published table, if any was run, narrowed by giving its figures their own rows."""
    found = []
    for table in paper_tables(results)[:1]:
        _, figures = next(iter(published.tables_of(results.record.papers)))
        names = [
            _SHORT_HEADINGS.get(c, heading(results, c).strip(" ↑↓")) for c in _columns(figures)
        ]
        rows = []
        for name, *cells in table.rows:
            if name.text.endswith(" over C4.5"):
                rows.append([Cell("  over C4.5"), *(Cell(cell.text) for cell in cells)])
                continue
            rows.append([name, *(Cell(cell.text, best=cell.best) for cell in cells)])
            if any(cell.reference for cell in cells):
                rows.append([Cell("  published"), *(Cell(cell.reference) for cell in cells)])
        note = "Our means over seeds, run as the paper describes; the best in bold."
        note += _C45_NOTE * table.note.endswith(_C45_NOTE)
        found.append(TextTable(table.title, ["Method", *names], rows, note))
    return found


def paper_wins_table(results: Analysis) -> TextTable:
    """The MaxLDBP paper's Table 5, counted from both sets of figures on the same data sets."""
    figures = (
        published.beside_measured(results).query("paper == 'maxldbp'").dropna(subset="measured")
    )
    measured, printed = (
        count_wins(published.gains(figures, column), "MaxLDBP")
        for column in ("measured", "published")
    )
    rows = [
        [Cell(other), *(Cell(str(n), reference=str(printed.at[other, k])) for k, n in row.items())]
        for other, row in measured.iterrows()
    ]
    note = (
        "Measured (counted from the published tables), with one contest per data set and metric. "
        "The paper's own Table 5 names RAkEL twice and BR never."
    )
    title = "MaxLDBP paper, Table 5: MaxLDBP against each method"
    return TextTable(title, ["Against", "Wins", "Losses", "Ties"], rows, note)
