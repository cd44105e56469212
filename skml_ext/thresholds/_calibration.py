"""Maps from margins to scores. Each rises strictly and serves all labels, so no ranking changes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit, log_expit

from skml_ext._core.state import stored
from skml_ext._core.targets import Targets
from skml_ext._core.types import Array

_TAIL_SHARE = 2**-10
_BINS = 512
# The line bends at the positives' terciles, if they are enough to show a bend.
_KNOT_SHARES, _POSITIVES_TO_BEND = (1 / 3, 2 / 3), 60
_LEAST_SLOPE = 1e-3
_NEWTON_STEPS = 30
# Beyond these log-odds, probabilities would soon round to a tie.
_SURE = 16


def squash(margins: Array, slope: float) -> Array:
    """Map margins into (0, 1), keeping their order and putting 0 at 0.5.

    Near 0 this is the logistic function of `slope` times the margin. That one soon rounds to 1,
    which would tie the surest labels, so a small share of the range has logarithmic tails.
    """
    damped = np.arcsinh(margins)
    steep, slow = np.tanh(slope / 2 * damped), damped / np.sqrt(1 + damped * damped)
    return 0.5 + 0.5 * ((1 - _TAIL_SHARE) * steep + _TAIL_SHARE * slow)


@stored("calibration")
@dataclass(frozen=True)
class Calibration:
    """Log-odds as a rising line in the margin, whose slope changes at each knot."""

    intercept: float
    knots: Array
    slopes: Array

    @classmethod
    def learn(cls, margins: Array, targets: Targets) -> Self | None:
        """Minimise the log loss of held-out margins; None if they hold only one class."""
        bins = _binned(margins, targets, None)
        return None if bins is None else cls._through(*bins)

    @classmethod
    def lowest_loss(
        cls, margins: Array, targets: Targets, class_weight: str | None = None
    ) -> float:
        """The mean log loss of the margins once calibrated, which their scale cannot change."""
        if not np.isfinite(margins).all():
            return np.inf
        if (bins := _binned(margins, targets, class_weight)) is None:
            return 0.0
        centres, hits, totals = bins
        shares = cls._through(*bins)(centres)
        return -float(hits @ np.log(shares) + (totals - hits) @ np.log1p(-shares)) / totals.sum()

    @classmethod
    def _through(cls, margins: Array, hits: Array, totals: Array) -> Self:
        n_hits, n_misses = hits.sum(), totals.sum() - hits.sum()
        shares = np.array(_KNOT_SHARES if n_hits >= _POSITIVES_TO_BEND else (0.5,))
        knots = margins[np.searchsorted(np.cumsum(hits), shares * n_hits)]
        edges = np.array([-np.inf, *(knots if len(knots) > 1 else ()), np.inf])
        spread = np.sqrt(np.cov(margins, aweights=totals, ddof=0)) or 1.0
        starts = np.maximum(edges[:-1], knots[0])
        pieces = (np.clip(margins[:, None], edges[:-1], edges[1:]) - starts) / spread
        # Platt's targets keep the line finite when the classes do not overlap.
        softened = hits * (n_hits + 1) / (n_hits + 2) + (totals - hits) / (n_misses + 2)
        level, slopes = _rising_logistic(pieces, softened, totals)
        slopes /= spread
        return cls(float(level - slopes[0] * knots[0]), edges[1:-1], slopes)

    def __call__(self, margins: Array) -> Array:
        log_odds = margins * self.slopes[0] + self.intercept
        for knot, change in zip(self.knots, np.diff(self.slopes), strict=True):
            log_odds += change * np.maximum(margins - knot, 0)
        if (beyond := abs(log_odds) > _SURE).any():
            far = log_odds[beyond]
            log_odds[beyond] = np.sign(far) * (_SURE + np.log1p(np.log1p(abs(far) - _SURE)))
        return expit(log_odds, out=log_odds)


def _binned(
    margins: Array, targets: Targets, class_weight: str | None
) -> tuple[Array, Array, Array] | None:
    """The mean margin, the positives and the cells of each bin; None without both classes."""
    if (weights := targets.cell_weights(class_weight)) is not None:
        weights = weights.ravel().astype(np.float64)
        weights *= np.count_nonzero(weights) / max(weights.sum(), 1e-300)
    margins, is_positive = margins.ravel(), targets.dense.ravel().view(bool)
    # Held-out rows far from the rest must not use up the bins.
    spaced = np.arcsinh(margins.astype(np.float32))
    bins = ((spaced - spaced.min()) * ((_BINS - 1) / max(np.ptp(spaced), 1e-30))).astype(np.intp)
    totals = np.bincount(bins, weights)
    hits = np.bincount(
        bins[is_positive], None if weights is None else weights[is_positive], len(totals)
    )
    if not 1e-9 < hits.sum() < totals.sum() - 1e-9:
        return None
    used = totals > 0
    centres = np.bincount(bins, margins if weights is None else margins * weights)[used]
    return centres / totals[used], hits[used], totals[used]


def _rising_logistic(pieces: Array, hits: Array, totals: Array) -> tuple[float, Array]:
    """Newton's method for a level and positive slopes, of which neighbours are held alike."""
    design = np.column_stack([np.ones(len(pieces)), pieces])
    bends = np.diff(np.eye(design.shape[1])[1:], axis=0)
    penalty = 2 * bends.T @ bends + 1e-8 * np.eye(design.shape[1])
    floor = np.array([-1e3, *[_LEAST_SLOPE] * pieces.shape[1]])
    best = floor.copy()
    best[0] = np.log(hits.sum() / (totals - hits).sum())

    def loss(point: Array) -> float:
        log_odds = design @ point
        fit = hits @ log_expit(log_odds) + (totals - hits) @ log_expit(-log_odds)
        return float(point @ penalty @ point / 2 - fit)

    lowest = loss(best)
    for _ in range(_NEWTON_STEPS):
        shares = expit(design @ best)
        slope = design.T @ (totals * shares - hits) + penalty @ best
        root = np.linalg.cholesky((design.T * (totals * shares * (1 - shares))) @ design + penalty)
        step = (
            floor - best + nnls(root.T, root.T @ (best - floor) - np.linalg.solve(root, slope))[0]
        )
        while (reached := loss(best + step)) > lowest and abs(step).max() > 1e-9:
            step /= 2
        gained, best, lowest = lowest - reached, np.maximum(best + step, floor), reached
        if gained < 1e-4:
            break
    return float(best[0]), best[1:]
