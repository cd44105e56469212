"""The exact stump search that BoosTexter and ADTBoost share."""

from typing import NamedTuple, Self

import numpy as np

from skml_ext._compute.simd import LANES, aligned_zeros, padded
from skml_ext._core.targets import Targets
from skml_ext._core.threads import ThreadTeam, jobs_for
from skml_ext._core.types import Array
from skml_ext.boosting import _kernels
from skml_ext.boosting._columns import TrainingColumns
from skml_ext.boosting._kernels import Blocks, Sweeps

# Below this many vector additions, handing a search to threads takes longer than it saves.
_WORK_PER_VALUE = 128


class Stump(NamedTuple):
    """The test `x[feature] > threshold`. An infinite threshold stands for no test."""

    feature: int
    threshold: float


NO_TEST = Stump(0, np.inf)


class Region:
    """Some of the training rows, in the order of every feature."""

    def __init__(self, rows: Array, sweeps: Sweeps) -> None:
        self.rows = rows
        self.sweeps = sweeps
        most = np.count_nonzero(sweeps.is_cut)
        starts = np.zeros_like(sweeps.starts)
        first, last = np.empty((2, most), dtype=np.int64)
        _kernels.plan_blocks(sweeps, len(rows), Blocks(starts, first, last))
        self.blocks = Blocks(starts, first[: starts[-1]].copy(), last[: starts[-1]].copy())

    def part(self, chosen: Array) -> Self:
        """The region of the rows where the mask `chosen` holds."""
        room = len(self.sweeps.rows) + 1
        starts = np.zeros_like(self.sweeps.starts)
        rows, is_cut = np.empty(room, dtype=np.int32), np.empty(room, dtype=bool)
        places = np.where(chosen, np.cumsum(chosen) - 1, -1)
        _kernels.restrict(self.sweeps, places, Sweeps(starts, rows, is_cut))
        sweeps = Sweeps(starts, rows[: starts[-1]].copy(), is_cut[: starts[-1]].copy())
        return type(self)(self.rows[chosen], sweeps)


class Booster:
    """The weights of real AdaBoost.MH, and the two things done with them: search and update."""

    def __init__(self, columns: TrainingColumns, targets: Targets, team: ThreadTeam) -> None:
        n_rows, self._n_labels = targets.shape
        self._columns, self._team = columns, team
        total = targets.known_counts.sum()
        # A whole weight equals copies of a row, and weights that add up to little smooth no more.
        n_cells = n_rows * self._n_labels if targets.known is None else targets.known.sum()
        self._smoothing = 1 / max(total, n_cells)
        shares = targets.row_weights[:, None] / total
        self._weights = aligned_zeros(padded(self._n_labels) // LANES, n_rows, LANES)
        for panel, start in zip(self._weights, range(0, self._n_labels, LANES), strict=True):
            group = np.s_[:, start : start + LANES]
            signed = np.where(targets.dense[group], shares, -shares)
            known = 1 if targets.known is None else targets.known[group]
            panel[:, : signed.shape[1]] = signed * known
        self._shares = aligned_zeros(team.size, n_rows, LANES)

    def search(self, regions: list[Region]) -> tuple[int, Stump]:
        """The region and the stump in it with the least Z. The first of equals wins."""
        best_drop, best_region, best_entry = -np.inf, 0, -1
        for index, region in enumerate(regions):
            totals = self._sum(region.rows)
            if totals.sum() <= best_drop:
                continue
            # How far Z falls with one output for the whole region; a cut's gain adds to that.
            base = float(np.square(np.sqrt(totals[0]) - np.sqrt(totals[1])).sum())
            gain, entry = self._best_cut(region, totals, best_drop - base)
            if entry >= 0 or base > best_drop:
                best_drop, best_region, best_entry = base + max(gain, 0), index, entry
        return best_region, self._stump(regions[best_region], best_entry)

    def update(self, blocks: list[Array], others: Array) -> Array:
        """Return the output of each block of rows, and reweigh them and the `others`."""
        totals = np.array([self._sum(rows) for rows in (*blocks, others)])
        smoothed = totals + self._smoothing
        growth = np.sqrt(smoothed[:, ::-1] / smoothed)
        growth[-1] = 1
        factors = (growth / (totals * growth).sum()).astype(np.float32)
        for rows, block_factors in zip((*blocks, others), factors, strict=True):
            _kernels.reweigh(self._weights, rows, block_factors)
        logs = np.log(smoothed[:-1, :, : self._n_labels])
        return (logs[:, 0] - logs[:, 1]) / 2

    def _sum(self, rows: Array) -> Array:
        totals = np.zeros((2, len(self._weights) * LANES))
        _kernels.sum_weights(self._weights, rows, totals)
        return totals

    def _best_cut(self, region: Region, totals: Array, to_beat: float) -> tuple[float, int]:
        starts = region.sweeps.starts
        given = self._weights, region.rows, totals.astype(np.float32), region.sweeps, region.blocks
        bounds = np.zeros(len(region.blocks.first))
        if jobs_for(_WORK_PER_VALUE * starts[-1] * len(self._weights), self._team.size) == 1:
            _kernels.bound_gains(*given, 0, len(starts) - 1, self._shares[0], bounds)
        else:
            edges = np.searchsorted(starts, np.linspace(0, starts[-1], self._team.size + 1))

            def bound(job: int) -> None:
                _kernels.bound_gains(*given, edges[job], edges[job + 1], self._shares[job], bounds)

            self._team.share(bound, range(self._team.size))
        return _kernels.best_cut(*given, bounds, to_beat)

    def _stump(self, region: Region, entry: int) -> Stump:
        if entry < 0:
            return NO_TEST
        sweep = int(np.searchsorted(region.sweeps.starts, entry, side="right")) - 1
        feature, falling = divmod(sweep, 2)
        values = self._columns.values(feature)[region.rows]
        low = high = values[region.sweeps.rows[entry]]
        if falling:
            low = values[values < high].max()
        else:
            high = values[values > low].min()
        middle = low / 2 + high / 2
        # Between adjacent floats, the middle may round up.
        return Stump(feature, float(middle if low <= middle < high else low))
