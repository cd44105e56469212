"""Tests for differences between methods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from skml_ext._core.types import Array
from skml_ext.experiment.baseline import BASELINE
from skml_ext.experiment.storing.outcome import Outcome
from skml_ext.metrics import Metric

LEVEL = 0.05
# With fewer, not even a win on every data set has p below the level.
MIN_DATASETS = 6
_FRIEDMAN_DATASETS = 5
_JACKKNIFE_BLOCKS = 20
# Shares of the level for the pairs of methods and for those with the baseline, so that false claims
# in both together stay within it. The test over folds has slack; that on one test set has none.
_SHARES_OVER_FOLDS, _SHARES_ON_ONE_SET = (1, 0.2), (0.75, 0.15)
_NEGLIGIBLE = 1e-12
_COLUMNS = ["method", "other", "difference", "low", "high", "p_value", "clear", "p_unadjusted"]

Runs = Sequence[Outcome]


class _Spread(NamedTuple):
    """A standard error, and its degrees of freedom."""

    error: float
    freedom: float


def shares_one_test_set(runs: Runs) -> bool:
    return len({_test_set(run) for run in runs}) == 1


def paired_tests(
    runs: Mapping[str, Runs], values: Mapping[str, Array], metric: Metric, row_share: float = 1
) -> pd.DataFrame:
    """Test every pair of methods on one data set.

    `runs` holds each method's outcomes on the same splits, and `values` their `metric`. The
    spread over rows is estimated from a `row_share` of them.
    """
    pairs = list(combinations(runs, 2))
    if not pairs:
        return pd.DataFrame(columns=_COLUMNS)
    first = next(iter(runs.values()))
    tested = np.unique(np.concatenate([run.rows for run in first]))
    order = np.random.default_rng(0).permutation(len(tested))
    blocks = np.where(order < row_share * len(tested), order % _JACKKNIFE_BLOCKS, -1)
    deleted = {m: _with_each_block_deleted(runs[m], metric, tested, blocks) for m in runs}
    # Repeats of one split are not new evidence about other data: count them once.
    folds = pd.factorize(np.array([_test_set(run) for run in first], dtype=object))[0]
    overlap = sum(len(run.rows) for run in first) / sum(run.n_train for run in first)
    differences, spreads = [], []
    for a, b in pairs:
        by_fold = np.bincount(folds, values[a] - values[b]) / np.bincount(folds)
        by_fold = by_fold[~np.isnan(by_fold)]
        difference = by_fold.mean() if len(by_fold) else np.nan
        seeds = [] if folds.any() else [values[a], values[b]]
        rows = _over_rows(deleted[a] - deleted[b], seeds, row_share)
        # No difference is known more finely than one row could change it.
        rows = rows._replace(error=np.maximum(rows.error, 2 * abs(difference) / len(tested)))
        differences.append(difference)
        # A few folds can agree by chance, so a difference must stand out over the rows as well.
        spreads.append([rows, _over_folds(by_fold, overlap) if folds.any() else rows])
    errors, freedom = np.array(spreads).T
    size = np.abs(differences)
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = np.where(size < _NEGLIGIBLE, 0, size / errors)
    p_values = 2 * stats.t.sf(statistic, freedom).max(axis=0)
    shares = _SHARES_OVER_FOLDS if folds.any() else _SHARES_ON_ONE_SET
    shares = shares if len(pairs) > 1 else (1, 1)
    tests = _adjusted(pairs, differences, p_values, 1 if metric.greater_is_better else -1, shares)
    margin = (errors * stats.t.isf(tests.pop("level").to_numpy() / 2, freedom)).max(axis=0)
    return tests.assign(low=tests.difference - margin, high=tests.difference + margin)[_COLUMNS]


def _test_set(run: Outcome) -> bytes:
    return np.sort(run.rows).tobytes()


def _over_folds(by_fold: Array, overlap: float) -> _Spread:
    """Nadeau and Bengio's variance, which allows for the folds' shared training rows."""
    if len(by_fold) < 2:
        return _Spread(np.nan, np.nan)
    return _Spread(np.sqrt(by_fold.var(ddof=1) * (1 / len(by_fold) + overlap)), len(by_fold) - 1)


def _with_each_block_deleted(runs: Runs, metric: Metric, tested: Array, blocks: Array) -> Array:
    """The metric, averaged over the runs, with each random block of test rows left out in turn."""
    figures = []
    for run in runs:
        own = blocks[np.searchsorted(tested, run.rows)]
        kept = [np.flatnonzero((own != block) & (own >= 0)) for block in range(blocks.max() + 1)]
        figures.append([run.measure(metric, rows) for rows in kept])
    return np.ma.masked_invalid(figures).mean(axis=0).filled(np.nan)


def _over_rows(deleted: Array, seeds: Sequence[Array], row_share: float) -> _Spread:
    """The jackknife's variance from the choice of test rows, plus that from the methods' seeds."""
    parts = [((len(deleted) - 1) * deleted.var() * row_share, len(deleted) - 1)]
    parts += [(v.var(ddof=1) / len(v), len(v) - 1) for v in seeds if len(v) > 1]
    variance = sum(part for part, _ in parts)
    if not variance > 0:
        return _Spread(variance, len(deleted) - 1)
    # Welch and Satterthwaite's degrees of freedom, since there may be few seeds.
    return _Spread(np.sqrt(variance), 1 / sum((part / variance) ** 2 / n for part, n in parts))


def _adjusted(
    pairs: Sequence[tuple[str, str]],
    differences: Any,
    p_values: Array,
    better: int = 1,
    shares: tuple[float, float] = (1, 1),
) -> pd.DataFrame:
    """Holm's adjustment, with the `level` at which each pair was tested.

    `better` is the sign of a difference in favour of a pair's first method. The pairs of methods
    are one family and the pairs with the baseline another, with these `shares` of the level.
    """
    method, other = np.array(pairs, dtype=object).T
    raw, leads = np.nan_to_num(p_values, nan=1), better * np.asarray(differences)
    with_baseline = (method == BASELINE) | (other == BASELINE)
    adjusted, levels = np.ones(len(raw)), np.ones(len(raw))
    for family, share in zip((~with_baseline, with_baseline), shares, strict=True):
        adjusted[family], levels[family] = _holm(raw[family] / share)
        levels[family] *= share
    # That one method beats all the others, or that all beat the baseline, is a single claim, as
    # doubtful as its weakest part. Tested as one, it is not hidden by the size of the pool.
    for name in {*method, *other}:
        own, ahead = (method == name) | (other == name), np.where(method == name, leads, -leads)
        wins = ahead < 0 if name == BASELINE else ahead > 0
        for claim in (own, own & ~with_baseline):
            if claim.any() and wins[claim].all() and (p := raw[claim].max() / shares[0]) < LEVEL:
                adjusted[claim], levels[claim] = np.minimum(adjusted[claim], p), LEVEL * shares[0]
    adjusted[np.isnan(p_values)] = np.nan
    columns = {"method": method, "other": other, "difference": differences, "p_value": adjusted}
    return pd.DataFrame(columns).assign(clear=adjusted < LEVEL, p_unadjusted=p_values, level=levels)


def _holm(p_values: Array) -> tuple[Array, Array]:
    order = np.argsort(p_values, kind="stable")
    left = np.arange(len(order), 0, -1)
    adjusted = np.minimum(np.maximum.accumulate(p_values[order] * left), 1)
    # The procedure stops at the first pair that is not clear: the rest share its level.
    levels = LEVEL / np.maximum(left, (adjusted >= LEVEL).sum())
    return adjusted[np.argsort(order)], levels[np.argsort(order)]


def _signed_rank_p(signed_ranks: Array) -> float:
    """The exact two-sided p of Wilcoxon's test, which SciPy gives only without ties."""
    doubled_ranks = (2 * np.abs(signed_ranks)).astype(int)
    chances = np.ones(1)
    for rank in doubled_ranks:
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    smaller = min(doubled_ranks[signed_ranks > 0].sum(), doubled_ranks[signed_ranks < 0].sum())
    return float(min(1, 2 * chances[: smaller + 1].sum()))


@dataclass(frozen=True)
class MethodRanking:
    """Methods ranked across data sets.

    Attributes
    ----------
    mean_ranks : Series
        Best first; 1 is best.
    n_datasets : int
    tests : DataFrame
        Wilcoxon's signed-rank test of each pair: `method`, `other`, the `difference` (the mean
        signed rank, positive if `method` is the better), `p_value`, `clear` and `p_unadjusted`.
    p_value, critical_difference : float or None
        Friedman's test and Nemenyi's critical difference, for the methods without the baseline.
        No verdict rests on them. None with fewer than five data sets or two methods.
    """

    mean_ranks: pd.Series
    n_datasets: int
    tests: pd.DataFrame
    p_value: float | None = None
    critical_difference: float | None = None


def rank_methods(gains: pd.DataFrame) -> MethodRanking:
    """Rank the columns of `gains`, which has a row per data set and is higher for better."""
    gains = gains.round(12)
    mean_ranks = gains.rank(axis=1, ascending=False).mean().sort_values(kind="stable")
    pairs = list(combinations(mean_ranks.index, 2))
    if not pairs:
        return MethodRanking(mean_ranks, len(gains), pd.DataFrame(columns=_COLUMNS))
    leads = [(gains[a] - gains[b]).round(12).to_numpy() for a, b in pairs]
    ranks = [np.sign(d[d != 0]) * stats.rankdata(np.abs(d[d != 0])) for d in leads]
    means = [signed.sum() / len(gains) for signed in ranks]
    tests = _adjusted(pairs, means, np.array([_signed_rank_p(signed) for signed in ranks]))
    methods = gains.drop(columns=BASELINE, errors="ignore")
    return MethodRanking(mean_ranks, len(gains), tests.drop(columns="level"), *_friedman(methods))


def _friedman(gains: pd.DataFrame) -> tuple[float | None, float | None]:
    n_datasets, n_methods = gains.shape
    if n_datasets < _FRIEDMAN_DATASETS or n_methods < 2:
        return None, None
    centred = gains.rank(axis=1).to_numpy() - (n_methods + 1) / 2
    statistic = (n_methods - 1) * (centred.sum(axis=0) ** 2).sum() / ((centred**2).sum() or 1)
    q = stats.studentized_range.ppf(1 - LEVEL, n_methods, np.inf) / np.sqrt(2)
    critical = q * np.sqrt(n_methods * (n_methods + 1) / (6 * n_datasets))
    return float(stats.chi2.sf(statistic, n_methods - 1)), float(critical)


def count_wins(gains: pd.DataFrame, method: str) -> pd.DataFrame:
    """Count the rows in which column `method` is above, below or equal to each other column."""
    rounded = gains.round(4)
    lead = rounded.drop(columns=method).rsub(rounded[method], axis=0)
    counts = {"wins": lead > 0, "losses": lead < 0, "ties": lead == 0}
    return pd.DataFrame({name: cells.sum() for name, cells in counts.items()})
