"""The figures printed in the two papers, and ours beside them."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import pandas as pd

from skml_ext.experiment.analysis import Analysis
from skml_ext.metrics import METRICS

PAPERS = {"maxldbp": "MaxLDBP paper", "mlfam": "ML-FAM paper"}
CITATIONS = {
    "maxldbp": "Liu, Bao, Zhao and Cao (2015). "
    "A label distance maximum-based classifier for multi-label learning.",
    "mlfam": "Sapozhnikova (2009). Multi-label classification with ART neural networks.",
}


def run_name(dataset: str, protocol: str) -> str:
    """What results call a data set under one of the papers' protocols."""
    return dataset if protocol == "split" else f"{dataset}-{protocol}"


def table_name(paper: str, number: int) -> str:
    numeral = ("I", "II", "III", "IV")[number - 1] if paper == "mlfam" else number
    return f"{PAPERS[paper]}, Table {numeral}"


def decimals(paper: str, metric: str) -> int:
    """As many as the paper prints."""
    return 0 if metric == "n_prototypes" else 4 if paper == "maxldbp" else 3


def figures_of(papers: Sequence[str]) -> pd.DataFrame:
    """The rows of published.csv, with the name of their data set in results as `run_on`."""
    with files("skml_ext.papers").joinpath("published.csv").open() as file:
        figures = pd.read_csv(file)
    figures["run_on"] = list(map(run_name, figures.dataset, figures.protocol))
    return figures[figures.paper.isin(papers)]


def tables_of(papers: Sequence[str]) -> Any:
    return figures_of(papers).groupby(["paper", "table"])


def over_seeds(results: Analysis) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Mean and standard deviation, by (dataset, method), of each seed's mean over its folds."""
    method = ["dataset", "method"]
    failed = pd.MultiIndex.from_frame(results.failures[method])
    scores = results.scores[~pd.MultiIndex.from_frame(results.scores[method]).isin(failed)]
    by_seed = scores.groupby([*method, "repeat", "metric"]).value.mean().unstack().groupby(method)
    index = pd.MultiIndex.from_tuples([(m.dataset, m.name) for m in results.record.methods])
    return by_seed.mean().reindex(index), by_seed.std().reindex(index)


def beside_measured(results: Analysis) -> pd.DataFrame:
    figures = figures_of(results.record.papers).reset_index(drop=True)
    cells = pd.MultiIndex.from_frame(figures[["run_on", "method", "metric"]])
    means, spreads = (t.stack().reindex(cells).to_numpy() for t in over_seeds(results))
    return figures.drop(columns="run_on").assign(measured=means, measured_sd=spreads)


def gains(figures: pd.DataFrame, column: str) -> pd.DataFrame:
    """`column` by (data set, metric) and method, signed so that more is better."""
    signs = [1 if m in METRICS and METRICS[m].greater_is_better else -1 for m in figures.metric]
    table = figures.assign(
        gain=figures[column] * signs, run_on=list(map(run_name, figures.dataset, figures.protocol))
    ).pivot(index=["run_on", "metric"], columns="method", values="gain")
    return table[list(figures.method.unique())]
