"""The figures printed in the two papers, and ours beside them."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import pandas as pd

from skml_ext.experiment.analysis import Analysis
from skml_ext.metrics import METRICS
from skml_ext.papers import mulan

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


def designs(papers: Sequence[str]) -> list[tuple[str, str, str]]:
    """The (paper, data set, protocol) of each run: the papers' own, then those in MULAN's way."""
    own = figures_of(papers)[["paper", "dataset", "protocol"]].drop_duplicates()
    again = own[own.paper == "maxldbp"].assign(protocol=mulan.PROTOCOL)
    return list(pd.concat([own, again]).itertuples(index=False, name=None))


def tables_of(papers: Sequence[str]) -> Any:
    return figures_of(papers).groupby(["paper", "table"])


def over_seeds(results: Analysis) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Mean and standard deviation, by (dataset, method), of each seed's mean over its folds."""
    method = ["dataset", "method"]
    failed = pd.MultiIndex.from_frame(results.failures[method])
    scores = results.scores[~pd.MultiIndex.from_frame(results.scores[method]).isin(failed)]
    by_seed = scores.groupby([*method, "repeat", "metric"]).value.mean().unstack().groupby(method)
    index = pd.MultiIndex.from_tuples([(m.dataset, m.name) for m in results.record.methods])
    means, spreads = by_seed.mean().reindex(index), by_seed.std().reindex(index)
    for dataset in results.datasets:
        if dataset.endswith(mulan.PROTOCOL):
            for name, runs in results.outcomes(dataset).items():
                for metric, value in mulan.ranking_figures(runs).items():
                    means.loc[(dataset, name), metric] = value
                    spreads.loc[(dataset, name), metric] = float("nan")
    return means, spreads


def beside_measured(results: Analysis) -> pd.DataFrame:
    """The published figures with ours: as described, and over C4.5 on MULAN's folds."""
    figures = figures_of(results.record.papers).reset_index(drop=True)
    means, spreads = (table.stack() for table in over_seeds(results))
    is_rerun, is_f1 = figures.paper == "maxldbp", figures.metric == "f1_micro"
    rerun_on = [run_name(dataset, mulan.PROTOCOL) for dataset in figures.dataset]
    other_f1 = ["example_f1"] * len(figures)

    def look_up(values: pd.Series, runs: Any, metrics: Any) -> pd.Series:
        cells = pd.MultiIndex.from_arrays([runs, figures.method, metrics])
        return pd.Series(values.reindex(cells).to_numpy(), dtype=float)

    return figures.drop(columns="run_on").assign(
        measured=look_up(means, figures.run_on, figures.metric),
        measured_sd=look_up(spreads, figures.run_on, figures.metric),
        measured_example_f1=look_up(means, figures.run_on, other_f1).where(is_f1),
        c45=look_up(means, rerun_on, figures.metric).where(is_rerun),
        c45_example_f1=look_up(means, rerun_on, other_f1).where(is_f1),
    )


def signs(figures: pd.DataFrame) -> list[int]:
    """1 for each figure of which more is better, and −1 for the rest."""
    return [1 if m in METRICS and METRICS[m].greater_is_better else -1 for m in figures.metric]


def gains(figures: pd.DataFrame, column: str) -> pd.DataFrame:
    """`column` by (data set, metric) and method, signed so that more is better."""
    table = figures.assign(
        gain=figures[column] * signs(figures),
        run_on=list(map(run_name, figures.dataset, figures.protocol)),
    ).pivot(index=["run_on", "metric"], columns="method", values="gain")
    return table[list(figures.method.unique())]
