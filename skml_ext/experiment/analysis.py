"""Means, tests and ranks from the finished jobs of a run."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from skml_ext.experiment.statistics import Ranking, count_wins, paired_tests, rank_methods
from skml_ext.experiment.storing.outcome import Outcome
from skml_ext.experiment.storing.record import RunRecord
from skml_ext.metrics import METRICS, Metric, per_label

HEADLINE_METRICS = (
    "average_precision",
    "ranking_loss",
    "one_error",
    "hamming_loss",
    "f1_micro",
    "auc_micro",
)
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
        self.datasets = [dataset.name for dataset in record.datasets]
        self._outcomes = outcomes
        self._summaries: dict[str, pd.DataFrame] = {}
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
        """A row per method and a column per metric, with the times in seconds.

        Parameters
        ----------
        statistic : str, default="mean"
            How pandas combines a method's jobs, such as "mean", "std" or "median".
        dataset : str, optional
            With several data sets and none named, the rows are indexed by (dataset, method).
        """
        if statistic not in self._summaries:
            self._summaries[statistic] = self._by_method.agg(statistic).reindex(self._all_methods)
        table = self._summaries[statistic]
        if dataset is not None or len(self.datasets) == 1:
            table = table.xs(self.dataset_name(dataset))
        return table.copy()

    def outcomes(self, dataset: str | None = None) -> dict[str, list[Outcome]]:
        """The per-row predictions of each method that finished: an `Outcome` per job."""
        dataset = self.dataset_name(dataset)
        found: dict[str, list[Outcome]] = {}
        for job in self.record.jobs:
            if job.dataset == dataset and (dataset, job.method) not in self._failed:
                found.setdefault(job.method, []).append(self._outcomes[job.key])
        return found

    def with_metric(self, name: str, metric: Metric) -> Self:
        """Return these results with one more metric, measured without refitting."""
        return type(self)(self.record, self._outcomes, {**self.metrics, name: metric})

    def per_label(self, dataset: str | None = None) -> pd.DataFrame:
        """Each (method, label)'s positives, precision, recall, F1 and AUC.

        They are means over the test sets in which the figure is defined.
        """
        labels = pd.Index(self.record.dataset(self.dataset_name(dataset)).label_names)
        frames = {}
        for method, runs in self.outcomes(dataset).items():
            each = [per_label(run.truth, run.predicted, run.scores) for run in runs]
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
        """Paired tests on one data set, a row per pair of `methods` (by default, all).

        Returns
        -------
        DataFrame
            `method`, `other`, their `difference`, its 95% interval from `low` to `high`,
            `p_value`, and `clear` for p below 0.05. Intervals and p-values are adjusted for the
            number of pairs.
        """
        name, dataset = self.metric_name(metric), self.dataset_name(dataset)
        key = (name, dataset, None if methods is None else tuple(methods))
        if key not in self._tests:
            runs = {m: r for m, r in self.outcomes(dataset).items() if not methods or m in methods}
            values = {m: np.array([self._figures(run)[name] for run in runs[m]]) for m in runs}
            self._tests[key] = paired_tests(runs, values, self.metrics[name])
        return self._tests[key].copy()

    def ranking(self, metric: str | None = None) -> Ranking:
        """Mean ranks across data sets, with Friedman's test when there are enough."""
        name = self.metric_name(metric)
        means = self._gains(name).dropna(how="all").dropna(axis=1)
        return rank_methods(means)

    def wins(self, method: str, metrics: Sequence[str] = HEADLINE_METRICS) -> pd.DataFrame:
        """The wins, losses and ties of `method` against each other one, to four decimals.

        There is one contest per data set and metric.
        """
        gains = pd.concat(
            [self._gains(self.metric_name(metric)) for metric in metrics], keys=metrics
        )
        gains = gains.dropna(axis=1, how="all")
        if method not in gains:
            raise ValueError(f"No results for {method!r}. Choose from: {list(gains)}.")
        return count_wins(gains, method)

    def dataset_name(self, dataset: str | None = None) -> str:
        """Check the name of a data set. None stands for the only one."""
        if dataset is None and len(self.datasets) == 1:
            return self.datasets[0]
        if dataset not in self.datasets:
            raise ValueError(f"dataset must be one of {self.datasets}; got {dataset!r}.")
        return str(dataset)

    def metric_name(self, metric: str | None = None) -> str:
        """Check the name of a metric. None stands for the run's own."""
        name = self.record.metric if metric is None else metric
        if name not in self.metrics:
            raise ValueError(f"metric must be one of {list(self.metrics)}; got {name!r}.")
        return name

    def __repr__(self) -> str:
        return f"<Results of {len(self.record.jobs)} jobs on {self.datasets}>"

    def _figures(self, outcome: Outcome) -> dict[str, float]:
        measured = {
            name: outcome.metrics[name] if metric is METRICS.get(name) else outcome.measure(metric)
            for name, metric in self.metrics.items()
        }
        return measured | outcome.facts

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
