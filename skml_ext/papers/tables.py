"""The papers' tables, with each measured figure beside the published one."""

from skml_ext.experiment.analysis import Analysis
from skml_ext.experiment.baseline import BASELINE
from skml_ext.experiment.reporting.formats import Cell, Table
from skml_ext.experiment.reporting.tables import figure_rows, heading
from skml_ext.experiment.statistics import count_wins
from skml_ext.papers import published


def paper_tables(results: Analysis) -> list[Table]:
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
        rows = figure_rows(results, dataset, shown, spreads.xs(dataset), printed)
        title = f"{published.table_name(paper, number)}: {dataset}"
        note = "Measured mean ± standard deviation over seeds (published); best measured in bold."
        found.append(Table(title, ["Method", *(heading(results, c) for c in columns)], rows, note))
    return found


def paper_wins_table(results: Analysis) -> Table:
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
    return Table(title, ["Against", "Wins", "Losses", "Ties"], rows, note)
