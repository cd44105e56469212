"""Means, tests and ranks from the finished jobs of a run."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from skml_ext.experiment.statistics import MethodRanking, count_wins, paired_tests, rank_methods
from skml_ext.experiment.storing.outcome import Outcome
from skml_ext.experiment.storing.record import RunRecord
from skml_ext.metrics import METRICS, Metric, get_metric

HEADLINE_METRICS = (
    "average_precision",
    "ranking_loss",
    "one_error",
    "hamming_loss",
    "f1_micro",
    "auc_micro",
)
_FEWEST_ROWS, _ENOUGH_SCORES = 2000, 1_000_000
_JOB_COLUMNS = ["dataset", "method", "repeat", "fold"]


class Analysis:
    """The figures of a run: everything in `Results` that is not a sentence or a report."""

    def __init__(
        self,
        record: RunRecord,
        outcomes: Mapping[str, Outcome],
        metrics: Mapping[str, Metric] = METRICS,
    ) -> None:
        self.record = record
        self.metrics = dict(metrics)
        self.metrics.setdefault(record.metric, get_metric(record.metric))
        self.datasets = [dataset.name for dataset in record.datasets]
        self._outcomes = outcomes
        self._summaries: dict[str, pd.DataFrame] = {}
        self._added: dict[tuple[Outcome, str], float] = {}
        self._tests: dict[tuple[Any, ...], pd.DataFrame] = {}

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Every figure of every finished job: dataset, method, repeat, fold, metric, value."""
        rows = [
            (job.dataset, job.method, job.repeat, job.fold, name, value)
            for job in self.record.jobs
            if job.key in self._outcomes
            for name, value in self._figures(self._outcomes[job.key]).items()
        ]
        return pd.DataFrame(rows, columns=[*_JOB_COLUMNS, "metric", "value"])

    @cached_property
    def failures(self) -> pd.DataFrame:
        """The jobs with no outcome: dataset, method, repeat, fold, error, traceback."""
        rows = [
            asdict(job) | {"error": job.error or "The job has not finished."}
            for job in self.record.jobs
            if job.key not in self._outcomes
        ]
        return pd.DataFrame(rows, columns=[*_JOB_COLUMNS, "error", "traceback"])

    def summary(self, statistic: str = "mean", dataset: str | None = None) -> pd.DataFrame:
        """Tabulate every metric and time.

        Parameters
        ----------
        statistic : str, default="mean"
            How pandas combines a method's jobs, such as "mean", "std" or "median".
        dataset : str, optional
            With several data sets and none named, the rows are indexed by (dataset, method).

        Returns
        -------
        DataFrame
            A row per method and a column per metric, with the times in seconds.
        """
        if statistic not in self._summaries:
            self._summaries[statistic] = self._by_method.agg(statistic).reindex(self._all_methods)
        table = self._summaries[statistic]
        if dataset is not None or len(self.datasets) == 1:
            table = table.xs(self.dataset_name(dataset))
        return table.copy()

    def outcomes(self, dataset: str | None = None) -> dict[str, list[Outcome]]:
        """Give the per-row predictions.

        Parameters
        ----------
        dataset : str, optional
            Needed only if the run has several.

        Returns
        -------
        dict
            For each method that finished, an `Outcome` per job.
        """
        dataset = self.dataset_name(dataset)
        found: dict[str, list[Outcome]] = {}
        for job in self.record.jobs:
            if job.dataset == dataset and (dataset, job.method) not in self._failed:
                found.setdefault(job.method, []).append(self._outcomes[job.key])
        return found

    def with_metric(self, name: str, metric: Metric) -> Self:
        """Measure one more metric, without refitting.

        Parameters
        ----------
        name : str
            Its name in `scores` and `summary`.
        metric : Metric
            Its function gets NaN in `y_true` for unknown cells, and `sample_weight` if rows
            have weights.

        Returns
        -------
        Results
            A copy that has the metric.
        """
        return type(self)(self.record, self._outcomes, {**self.metrics, name: metric})

    def per_label(self, dataset: str | None = None) -> pd.DataFrame:
        """Tabulate the results of each label.

        Parameters
        ----------
        dataset : str, optional
            Needed only if the run has several.

        Returns
        -------
        DataFrame
            Each (method, label)'s positives, precision, recall, F1 and AUC: means over the test
            sets in which the figure is defined.
        """
        labels = pd.Index(self.record.dataset(self.dataset_name(dataset)).label_names)
        frames = {}
        for method, runs in self.outcomes(dataset).items():
            each = [run.labels for run in runs]
            means = {
                name: np.ma.masked_invalid([e[name] for e in each]).mean(0) for name in each[0]
            }
            frames[method] = pd.DataFrame(means, index=labels)
        return pd.concat(frames, names=["method", "label"]) if frames else pd.DataFrame()

    def tests(
        self,
        metric: str | None = None,
        dataset: str | None = None,
        methods: Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """Test each pair of methods on one data set.

        Parameters
        ----------
        metric : str, optional
            By default, the run's own.
        dataset : str, optional
            Needed only if the run has several.
        methods : list of str, optional
            By default, all that have the metric.

        Returns
        -------
        DataFrame
            `method`, `other`, their `difference`, its interval from `low` to `high`, `p_value`,
            `clear` for p below 0.05, and `p_unadjusted`. The others have Holm's adjustment.
        """
        name, dataset = self.metric_name(metric), self.dataset_name(dataset)
        key = (name, dataset, None if methods is None else tuple(methods))
        if key not in self._tests:
            runs = {m: r for m, r in self.outcomes(dataset).items() if not methods or m in methods}
            values = {m: np.array([self._figure(run, name) for run in runs[m]]) for m in runs}
            runs = {m: runs[m] for m in runs if not np.isnan(values[m]).all()}
            share = self._row_share(name, next(iter(runs.values()), []))
            self._tests[key] = paired_tests(runs, values, self.metrics[name], share)
        return self._tests[key].copy()

    def ranking(self, metric: str | None = None) -> MethodRanking:
        """Rank the methods across data sets.

        Parameters
        ----------
        metric : str, optional
            By default, the run's own.

        Returns
        -------
        MethodRanking
            The mean ranks, and a signed-rank test of each pair.
        """
        name = self.metric_name(metric)
        means = self._gains(name).dropna(how="all").dropna(axis=1)
        means = means if len(means) else pd.DataFrame()
        return rank_methods(means)

    def wins(self, method: str, metrics: Sequence[str] = HEADLINE_METRICS) -> pd.DataFrame:
        """Count contests, one per data set and metric, between means rounded to four decimals.

        Parameters
        ----------
        method : str
            Whose wins to count.
        metrics : list of str, optional
            By default, those of the main table.

        Returns
        -------
        DataFrame
            The wins, losses and ties against each other method.
        """
        gains = pd.concat(
            [self._gains(self.metric_name(metric)) for metric in metrics], keys=metrics
        )
        gains = gains.dropna(axis=1, how="all")
        if method not in gains:
            raise ValueError(f"No results for {method!r}. Choose from: {list(gains)}.")
        return count_wins(gains, method)

    def dataset_name(self, dataset: str | None = None) -> str:
        """Check the name of a data set.

        Parameters
        ----------
        dataset : str, optional
            Needed only if the run has several.

        Returns
        -------
        str
            The name.
        """
        if dataset is None and len(self.datasets) == 1:
            return self.datasets[0]
        if dataset not in self.datasets:
            raise ValueError(f"dataset must be one of {self.datasets}; got {dataset!r}.")
        return str(dataset)

    def metric_name(self, metric: str | None = None) -> str:
        """Check the name of a metric.

        Parameters
        ----------
        metric : str, optional
            By default, the run's own.

        Returns
        -------
        str
            The name.
        """
        name = self.record.metric if metric is None else metric
        if name not in self.metrics:
            raise ValueError(f"metric must be one of {list(self.metrics)}; got {name!r}.")
        return name

    def __repr__(self) -> str:
        return f"<Results of {len(self.record.jobs)} jobs on {self.datasets}>"

    def _figures(self, outcome: Outcome) -> dict[str, float]:
        return {name: self._figure(outcome, name) for name in self.metrics} | outcome.facts

    def _figure(self, outcome: Outcome, metric: str) -> float:
        if self.metrics[metric] is METRICS.get(metric) and metric in outcome.metrics:
            return outcome.metrics[metric]
        if (outcome, metric) not in self._added:
            self._added[outcome, metric] = outcome.measure(self.metrics[metric])
        return self._added[outcome, metric]

    def _row_share(self, metric: str, runs: Sequence[Outcome]) -> float:
        """The share of the test rows that shows a metric's spread well enough."""
        n_rows = sum(len(run.rows) for run in runs)
        # The spread of a macro average rests on its rarest labels, which a sample would miss.
        if not runs or metric not in METRICS or metric.endswith("_macro"):
            return 1
        n_distinct = len(np.unique(np.concatenate([run.rows for run in runs])))
        wanted = max(_FEWEST_ROWS / n_distinct, _ENOUGH_SCORES / n_rows / runs[0].truth.shape[1])
        return min(1, wanted)

    @cached_property
    def _failed(self) -> set[tuple[str, str]]:
        return set(zip(self.failures.dataset, self.failures.method, strict=True))

    @cached_property
    def _all_methods(self) -> pd.MultiIndex:
        pairs = [(method.dataset, method.name) for method in self.record.methods]
        return pd.MultiIndex.from_tuples(pairs, names=["dataset", "method"])

    @cached_property
    def _by_method(self) -> Any:
        columns = dict.fromkeys([*self.metrics, "fit_time", "predict_time", *self.scores.metric])
        wide = self.scores.pivot(index=_JOB_COLUMNS, columns="metric", values="value")
        wide = wide[[job[:2] not in self._failed for job in wide.index]] if self._failed else wide
        return wide.reindex(columns=list(columns)).astype(float).groupby(["dataset", "method"])

    def _gains(self, metric: str) -> pd.DataFrame:
        """Means with a row per data set and a column per method, signed so that more is better."""
        means = pd.DataFrame([self.summary(dataset=d)[metric].rename(d) for d in self.datasets])
        return means if self.metrics[metric].greater_is_better else -means
