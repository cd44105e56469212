"""Where the true entries stand when each row of scores is sorted."""

from functools import cached_property

import numpy as np

from skml_ext._core.types import Array


class Ranking:
    """Measures of each row's known entries. Results are NaN where undefined.

    Sorting values is many times faster than sorting indices, and few entries are true, so their
    ranks are searched for in the sorted rows. `weights`, one per column, count in `loss`,
    `average_precision` and `auc`.
    """

    def __init__(
        self, truth: Array, scores: Array, known: Array | None, weights: Array | None = None
    ) -> None:
        # NaN sorts last and fails every comparison, so an unknown entry is never counted.
        self._scores = scores if known is None else np.where(known, scores, np.nan)
        self._truth, self._known, self._weights = truth, known, weights
        self._width = truth.shape[1]
        self._rows, self._columns = np.divmod(np.flatnonzero(truth), self._width)
        self._values = scores[self._rows, self._columns]
        self._n_true = np.bincount(self._rows, minlength=len(truth))
        self._n_known = np.full(len(truth), self._width) if known is None else known.sum(axis=1)

    def one_error(self) -> Array:
        top = np.fmax.reduce(self._scores, axis=1)
        tied = (self._scores == top[:, None]).sum(axis=1)
        return 1 - self._share(self._values == top[self._rows], tied)

    def coverage(self) -> Array:
        lowest_true = np.where(self._truth, self._scores, np.inf).min(axis=1, keepdims=True)
        return (self._scores >= lowest_true).sum(axis=1) * (self._n_true > 0)

    def loss(self) -> Array:
        return self._share_of_pairs(self._from(self._count_below(np.less))[1])

    def average_precision(self) -> Array:
        true, false = self._from(self._count_below(np.less))
        return self._share(true / (true + false), self._totals[0])

    def auc(self) -> Array:
        below, up_to = self._count_below(np.less), self._count_below(np.less_equal)
        if self._weights is not None:
            return 1 - self._share_of_pairs(self._from(below)[1] + self._from(up_to)[1]) / 2
        # Pairs of two true entries add n_true² to a row's sum.
        return self._share_of_pairs(below + up_to - self._n_true[self._rows]) / 2

    def precision_at(self, k: int) -> Array:
        k = min(k, self._width)
        return self._share(self._gains(np.ones(k)), np.minimum(self._n_known, k))

    def recall_at(self, k: int) -> Array:
        return self._share(self._gains(np.ones(min(k, self._width))), self._n_true)

    def ndcg_at(self, k: int) -> Array:
        discounts = 1 / np.log2(np.arange(min(k, self._width)) + 2)
        return self._share(self._gains(discounts), _sum_of_first(discounts, self._n_true))

    def _gains(self, by_place: Array) -> Array:
        """What each true entry earns: the mean over the places of all that tie with it."""
        n_known = self._n_known[self._rows]
        first, end = (n_known - self._count_below(below) for below in (np.less_equal, np.less))
        return (_sum_of_first(by_place, end) - _sum_of_first(by_place, first)) / (end - first)

    @cached_property
    def _sorted(self) -> Array:
        values = np.array(self._scores, order="C")
        values.sort(axis=1)
        return values.ravel()

    def _count_below(self, below: np.ufunc) -> Array:
        """One binary search for all true entries at once."""
        flat, start = self._sorted, self._rows * self._width
        position, remaining = start.copy(), self._width
        while remaining > 1:
            half = remaining // 2
            position += half * below(flat[position + half], self._values)
            remaining -= half
        return position - start + below(flat[position], self._values)

    def _from(self, below: Array) -> tuple[Array, Array]:
        """The weight of the true and of the false entries, from each place to the top."""
        if self._weights is not None:
            return self._tails[0][self._rows, below], self._tails[1][self._rows, below]
        places = self._rows * self._width + below
        true = np.cumsum(self._n_true)[self._rows] - np.searchsorted(np.sort(places), places)
        return true, self._n_known[self._rows] - below - true

    @cached_property
    def _tails(self) -> Array:
        """`_from` for every place. Summed from the top, where a small weight could be lost."""
        assert self._weights is not None
        order = np.argsort(self._scores, axis=1)[:, ::-1]
        false = ~self._truth if self._known is None else self._known & ~self._truth
        tails = np.zeros((2, len(order), self._width + 1))
        for tail, cells in zip(tails, (self._truth, false), strict=True):
            np.cumsum(np.take_along_axis(cells * self._weights, order, 1), 1, out=tail[:, 1:])
        return tails[:, :, ::-1]

    @property
    def _totals(self) -> tuple[Array, Array]:
        if self._weights is None:
            return self._n_true, self._n_known - self._n_true
        return self._tails[0, :, 0], self._tails[1, :, 0]

    def _share_of_pairs(self, terms: Array) -> Array:
        return self._share(terms, np.multiply(*self._totals))

    def _share(self, terms: Array, totals: Array) -> Array:
        if self._weights is not None:
            terms = terms * self._weights[self._columns]
        sums = np.bincount(self._rows, weights=terms, minlength=len(totals))
        return sums / np.where(totals > 0, totals, np.nan)


def _sum_of_first(values: Array, counts: Array) -> Array:
    return np.append(0, np.cumsum(values))[np.minimum(counts, len(values))]
