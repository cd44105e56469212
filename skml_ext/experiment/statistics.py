"""Tests for differences between methods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from skml_ext._core.types import Array
from skml_ext.experiment.storing.outcome import Outcome
from skml_ext.metrics import Metric

LEVEL = 0.05
MIN_DATASETS = 5
_JACKKNIFE_BLOCKS = 20
_TEST_COLUMNS = ["method", "other", "difference", "low", "high", "p_value", "clear"]

Runs = Sequence[Outcome]


def shares_one_test_set(runs: Runs) -> bool:
    return len({_test_set(run) for run in runs}) == 1


def paired_tests(
    runs: Mapping[str, Runs], values: Mapping[str, Array], metric: Metric
) -> pd.DataFrame:
    """Test every pair of methods, with Bonferroni's adjustment of p-values and intervals.

    `runs` holds each method's outcomes on the same splits, and `values` their `metric`.
    """
    pairs = list(combinations(runs, 2))
    if not pairs:
        return pd.DataFrame(columns=_TEST_COLUMNS)
    first = next(iter(runs.values()))
    if shares_one_test_set(first):
        deleted = {method: _with_each_block_deleted(runs[method], metric) for method in runs}
        estimates = [_jackknife(deleted[a] - deleted[b], values[a], values[b]) for a, b in pairs]
    else:
        # Repeats of one split are not new evidence about other data: count them once.
        folds = pd.factorize(np.array([_test_set(run) for run in first], dtype=object))[0]
        overlap = sum(len(run.rows) for run in first) / sum(run.n_train for run in first)
        estimates = [_corrected(values[a] - values[b], folds, overlap) for a, b in pairs]
    difference, error, freedom = np.array(estimates).T
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = np.where(np.abs(difference) < 1e-12, 0, np.abs(difference) / error)
    p_value = np.minimum(2 * stats.t.sf(statistic, freedom) * len(pairs), 1)
    margin = error * stats.t.isf(LEVEL / 2 / len(pairs), freedom)
    names = zip(*pairs, strict=True)
    columns = [*names, difference, difference - margin, difference + margin, p_value]
    return pd.DataFrame(dict(zip(_TEST_COLUMNS, [*columns, p_value < LEVEL], strict=True)))


def _test_set(run: Outcome) -> bytes:
    return np.sort(run.rows).tobytes()


def _corrected(differences: Array, folds: Array, overlap: float) -> tuple[float, float, float]:
    """Nadeau and Bengio's variance, which allows for the folds' shared training rows."""
    by_fold = np.bincount(folds, differences) / np.bincount(folds)
    by_fold = by_fold[~np.isnan(by_fold)]
    if len(by_fold) < 2:
        return np.nan, np.nan, np.nan
    variance = by_fold.var(ddof=1) * (1 / len(by_fold) + overlap)
    return by_fold.mean(), np.sqrt(variance), len(by_fold) - 1


def _with_each_block_deleted(runs: Runs, metric: Metric) -> Array:
    """The metric, averaged over seeds, with each random block of test rows left out in turn."""
    n_rows = len(runs[0].rows)
    if n_rows < 2:
        return np.full(2, np.nan)
    blocks = np.random.default_rng(0).permutation(n_rows) % _JACKKNIFE_BLOCKS
    kept = [np.flatnonzero(blocks != block) for block in np.unique(blocks)]
    return np.mean([[run.measure(metric, rows) for rows in kept] for run in runs], axis=0)


def _jackknife(deleted: Array, first: Array, second: Array) -> tuple[float, float, float]:
    """The variance from the choice of test rows, plus that from the methods' seeds."""
    parts = [((len(deleted) - 1) * deleted.var(), len(deleted) - 1)]
    parts += [(v.var(ddof=1) / len(v), len(v) - 1) for v in (first, second) if len(v) > 1]
    variance = sum(part for part, _ in parts)
    # Welch and Satterthwaite's degrees of freedom, since there may be few seeds.
    freedom = 1 / sum((part / variance) ** 2 / n for part, n in parts) if variance > 0 else 1
    return first.mean() - second.mean(), np.sqrt(variance), freedom


@dataclass(frozen=True)
class Ranking:
    """Methods ranked across data sets.

    Attributes
    ----------
    mean_ranks : Series
        Best first; 1 is best.
    n_datasets : int
    p_value, critical_difference : float or None
        Friedman's test, and Nemenyi's least clear difference in mean rank at the 5% level. None
        with fewer than five data sets or three methods.
    """

    mean_ranks: pd.Series
    n_datasets: int
    p_value: float | None = None
    critical_difference: float | None = None


def rank_methods(gains: pd.DataFrame) -> Ranking:
    """Rank the columns of `gains`, which has a row per data set and is higher for better."""
    ranks = gains.round(12).rank(axis=1, ascending=False)
    mean_ranks = ranks.mean().sort_values(kind="stable")
    n_datasets, n_methods = ranks.shape
    if n_datasets < MIN_DATASETS or n_methods < 3:
        return Ranking(mean_ranks, n_datasets)
    all_tied = (ranks.nunique(axis=1) == 1).all()
    p_value = 1.0 if all_tied else stats.friedmanchisquare(*ranks.to_numpy().T).pvalue
    q = stats.studentized_range.ppf(1 - LEVEL, n_methods, np.inf) / np.sqrt(2)
    critical = q * np.sqrt(n_methods * (n_methods + 1) / (6 * n_datasets))
    return Ranking(mean_ranks, n_datasets, float(p_value), float(critical))


def count_wins(gains: pd.DataFrame, method: str) -> pd.DataFrame:
    """Count the rows in which column `method` is above, below or equal to each other column."""
    rounded = gains.round(4)
    lead = rounded.drop(columns=method).rsub(rounded[method], axis=0)
    counts = {"wins": lead > 0, "losses": lead < 0, "ties": lead == 0}
    return pd.DataFrame({name: cells.sum() for name, cells in counts.items()})
