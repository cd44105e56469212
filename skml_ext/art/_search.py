"""Choose ML-FAM's scaling, feature weights, vigilance and activation threshold on held-out rows.

benchmarks/tuning/mlfam_search.py measures the constants here.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from skml_ext._compute.rows import Rows, as_matrix, count_rows, take_rows
from skml_ext._core.holdout import HeldOut, Split, copy_groups, gather, rows_worth
from skml_ext._core.targets import Targets, label_set_keys
from skml_ext._core.threads import map_in_threads
from skml_ext._core.types import Array, Matrix
from skml_ext.art._artmap import Artmap
from skml_ext.art._axes import Axes, feature_weights
from skml_ext.art._sweep import sweep
from skml_ext.art._voting import Readout
from skml_ext.metrics import average_precision
from skml_ext.preprocessing._relevance import relevance

# The largest box allowed, in typical distances between two rows. A grid of vigilances would not
# do: the useful ones lie near 0.7 on dense data and above 0.99 on text. With each size goes the
# share of a box's size that counts against it as distance. The paper's α makes that share 0, and
# large boxes then win every row.
BOX_SIZES = {0.05: 0.5, 0.15: 0.5, 0.4: 0.5, 0.8: 0.5, 1.2: 0.4, 1.7: 0.3, 2.5: 0.25, 4.0: 0.25}
USUAL_SIZE = 1.2
WEIGHT_POWERS = (0.5, 1.0, 0.0)
THRESHOLDS = (0.005, 0.012, 0.025, 0.045, 0.07, 0.1, 0.14, 0.19, 0.25, 0.32, 0.4, 0.5, 0.62, 0.77,
              0.95, 1.2)  # fmt: skip
# A row's quality is its average precision, less this much of its squared error relative to that of
# the label frequencies. The error counts for more, up to 1, as rows have nothing to rank.
ERROR_WEIGHT = 0.25
# Larger boxes may lose this much quality, or one standard error of it if that is more.
NOISE = 0.01
# On few rows, another scaling or power must beat the usual one by this many standard errors.
DOUBT = 0.5
# The rows held out to judge a candidate, and to learn the cut from the winner.
ROWS_TO_JUDGE, ROWS_TO_CUT = 600, 900

_USUAL_THRESHOLD = 0.62
_MOST_SEARCH_ROWS = 10_000
_PAIRS_FOR_DISTANCE = 256


class Candidate(NamedTuple):
    scaling: str
    weight_power: float
    box_size: float


class Trial(NamedTuple):
    """A candidate, at the activation threshold that suits it best."""

    candidate: Candidate
    activation_threshold: float
    row_qualities: Array
    quality: float
    n_boxes: int


def distinct_rows(X: Matrix, targets: Targets) -> tuple[Array, Array] | None:
    """The first row of each set of copies with equal labels, and each row's place among those.

    None if no row has a copy.
    """
    groups = copy_groups(X)
    if groups.max() == len(groups) - 1:
        return None
    cells = targets.dense if targets.known is None else np.hstack([targets.dense, targets.known])
    label_sets = np.unique(label_set_keys(cells), return_inverse=True)[1]
    keys = groups * len(groups) + label_sets
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    return np.unique(first[which], return_inverse=True)


def thresholds_for(n_rows: int, *, grows: bool) -> Sequence[float]:
    """A few rows need a wide vote, which would blur the many that follow them in a stream.

    Above 1, all boxes of sparse rows vote, which a large network would be slow to count.
    """
    widest = np.inf if n_rows <= _MOST_SEARCH_ROWS else 1
    widest = _USUAL_THRESHOLD if grows and n_rows < ROWS_TO_JUDGE else widest
    return [threshold for threshold in THRESHOLDS if threshold <= widest]


def rows_to_hold_out(targets: Targets) -> tuple[int, int]:
    """How many to judge by, and how many to cut by. Rows with no label say little of either."""
    labelled = max(float(targets.dense.any(axis=1).mean()), 0.25)
    to_cut = max(rows_worth(ROWS_TO_CUT, targets.shape[1]), ROWS_TO_JUDGE)
    return round(ROWS_TO_JUDGE / labelled), round(to_cut / labelled)


def trimmed(splits: list[Split], enough_held_out: int, most_rows: int) -> list[Split]:
    """As much of `splits` as a search needs. An ensemble's may be far larger."""
    needed = 1 + np.searchsorted(np.cumsum([len(held) for _, held in splits]), enough_held_out)
    if all(len(fit) + len(held) <= most_rows for fit, held in splits):
        return splits[:needed]
    n_held = max(enough_held_out, most_rows // 5)
    return [(fit[: 4 * most_rows // 5], held[:n_held]) for fit, held in splits[:needed]]


def vigilance_for(box_size: float, rows: Rows, n_axes: int) -> float:
    """The vigilance that allows boxes of this many mean city-block distances between `rows`."""
    if box_size == 0:
        return 1.0
    sample = np.random.default_rng(0).permutation(count_rows(rows))[: _PAIRS_FOR_DISTANCE + 1]
    matrix = as_matrix(take_rows(rows, sample), n_axes)
    distance = abs(matrix[1:] - matrix[:-1]).astype(np.float64).sum() / max(1, len(sample) - 1)
    return float(np.clip(1 - box_size * distance / n_axes, 0, 1))


def choice_for(box_size: float, n_axes: int) -> float:
    """The α at which T falls with a box's size by the wanted share of its fall with distance."""
    share = BOX_SIZES.get(box_size, 0.5)
    return n_axes * share / (1 - share)


def most_search_rows(X: Matrix) -> int:
    """As many rows as keep one trial to a few hundredths of a second."""
    n_values = X.nnz if sp.issparse(X) else np.count_nonzero(X)
    work_per_pair = 64 + min(X.shape[1], 4 * n_values / X.shape[0])
    return int(np.clip(2**30 / 1000 / work_per_pair, 1000, _MOST_SEARCH_ROWS))


@dataclass
class Search:
    """Tries candidates, changing one thing at a time. What the user has set is not searched.

    `train(rows, targets, axes, n_voters, vigilance, choice)` gives a network, and
    `readout(choice, threshold)` the way to read it, both with the user's own settings in force.
    """

    X: Matrix
    targets: Targets
    splits: list[Split]
    axes: dict[str, Axes]
    thresholds: Sequence[float]
    train: Callable[..., Artmap]
    readout: Callable[[float, float], Readout]
    n_jobs: int | None

    def __post_init__(self) -> None:
        self._folds: dict[str, list[_Fold]] = {}
        self._all_rows: dict[str, Rows] = {}

    def all_rows(self, scaling: str) -> Rows:
        """X in one scaling, unweighted."""
        if scaling not in self._all_rows:
            self._all_rows[scaling] = self.axes[scaling].unweighted(self.X)
        return self._all_rows[scaling]

    def best(self, powers: Sequence[float], *, grows: bool) -> Trial:
        """The fewest boxes that are as good as any. A network that `grows` takes no large ones.

        Scaling and weights are judged with a box for each row, which suits any data.
        """
        if not self.splits:
            # Rows that are all alike leave none to hold out.
            usual = Candidate(next(iter(self.axes)), powers[0], USUAL_SIZE)
            return Trial(usual, _USUAL_THRESHOLD, np.zeros(0), 0.0, 0)
        best, *others = (self._trial(Candidate(scaling, powers[0], 0.0)) for scaling in self.axes)
        for other in others:
            best = other if self._beats(other, best) else best
        # The first power lies between the others, so if one of those beats it the other will not.
        for power in powers[1:]:
            if self._beats(other := self._trial(best.candidate._replace(weight_power=power)), best):
                best = other
                break
        allowed, last = self._allowed_loss(best, self._standard_error(best)), best
        for size in sorted((size for size in BOX_SIZES if size <= USUAL_SIZE), reverse=True):
            boxes = self._trial(best.candidate._replace(box_size=size))
            if size < USUAL_SIZE and boxes.n_boxes > 0.9 * best.n_boxes:
                break
            if boxes.quality >= best.quality - allowed:
                return boxes if grows or size < USUAL_SIZE else self._largest(boxes, best)
            last = boxes
        # A box for each row cannot be read, and so must win by twice the noise.
        return last if last.quality >= best.quality - 2 * allowed else best

    def _largest(self, chosen: Trial, best: Trial) -> Trial:
        """Large boxes fail badly when they fail, so they must be good enough beyond doubt."""
        for size in sorted(size for size in BOX_SIZES if size > USUAL_SIZE):
            best = max(best, chosen, key=lambda trial: trial.quality)
            larger = self._trial(chosen.candidate._replace(box_size=size))
            loss = best.quality - larger.quality + self._standard_error(larger, best)
            if loss > self._allowed_loss(best, 0.0):
                break
            chosen = larger
        return chosen

    def _beats(self, other: Trial, usual: Trial) -> bool:
        doubt = DOUBT if len(self._held_rows) < ROWS_TO_JUDGE else 0
        return other.quality - usual.quality > doubt * self._standard_error(other, usual)

    def held_out(self, trial: Trial, splits: list[Split], n_voters: int) -> HeldOut | None:
        """The scores that the trial's settings give to the held-out rows of `splits`."""
        scaling = trial.candidate.scaling
        pairs = zip(self._folds[scaling], self.splits, splits, strict=False)
        folds = [fold for fold, searched, wanted in pairs if searched is wanted]
        folds += self._folds_of(scaling, splits[len(folds) :]) if len(folds) < len(splits) else []

        def scores(fold: _Fold) -> Array:
            artmap, held, choice = self._trained(fold, trial.candidate, n_voters)
            return artmap.scores(held, self.readout(choice, trial.activation_threshold))

        return gather(list(map_in_threads(scores, folds, self.n_jobs)), self.targets, splits)

    def _folds_of(self, scaling: str, splits: list[Split]) -> list["_Fold"]:
        axes, used = self.axes[scaling], np.unique(np.concatenate([*chain(*splits)]))
        is_whole, folds = len(used) == len(self.targets), []
        rows = self.all_rows(scaling) if is_whole else axes.unweighted(self.X[used])
        for split in splits:
            fit, held = (take_rows(rows, np.searchsorted(used, part)) for part in split)
            targets = self.targets.take(split[0]), self.targets.take(split[1])
            # Weights that had seen the held-out labels would flatter the higher powers.
            folds.append(_Fold(fit, held, *targets, relevance(fit, axes.n_axes, targets[0])))
        return folds

    def _trained(self, fold: "_Fold", candidate: Candidate, n_voters: int) -> tuple[Any, ...]:
        weights = feature_weights(fold.relevance, candidate.weight_power)
        axes = replace(self.axes[candidate.scaling], weights=weights)
        rows = axes.weighted(fold.fit)
        vigilance = vigilance_for(candidate.box_size, rows, axes.n_axes)
        choice = choice_for(candidate.box_size, axes.n_axes)
        artmap = self.train(rows, fold.fit_targets, axes, n_voters, vigilance, choice)
        return artmap, axes.weighted(fold.held), choice

    def _trial(self, candidate: Candidate) -> Trial:
        thresholds = np.resize(np.array(self.thresholds, float), len(THRESHOLDS))

        def judge(fold: _Fold) -> tuple[Array, int]:
            artmap, held, choice = self._trained(fold, candidate, 1)
            readout = self.readout(choice, 0.0)
            precision, error = sweep(artmap, held, fold.held_targets, readout, thresholds)
            return precision - self._error_weight * error, artmap.voters[0].count

        if candidate.scaling not in self._folds:
            self._folds[candidate.scaling] = self._folds_of(candidate.scaling, self.splits)
        folds = self._folds[candidate.scaling]
        parts, counts = zip(*map_in_threads(judge, folds, self.n_jobs), strict=True)
        qualities = np.vstack(parts).astype(np.float64)
        means = (self._row_weights[:, None] * qualities).sum(axis=0)
        lane = int(means.argmax())
        return Trial(
            candidate, float(thresholds[lane]), qualities[:, lane], means[lane], sum(counts)
        )

    def _standard_error(self, trial: Trial, other: Trial | None = None) -> float:
        """Of the trial's quality, or of its lead over the other's."""
        gaps = trial.row_qualities - trial.quality
        gaps -= 0 if other is None else other.row_qualities - other.quality
        return float(np.sqrt(np.square(self._row_weights * gaps).sum()))

    def _allowed_loss(self, best: Trial, error: float) -> float:
        if len(self.targets) <= 2 * sum(map(len, self.splits[0])):
            return max(NOISE, error)
        # On a sample, every box stands for many and slows prediction, so more is allowed. But a
        # sample that has learned little cannot show what large boxes would cost all the rows.
        held = self.targets.take(self._held_rows)
        guess = np.tile(self.targets.frequencies, (len(held), 1))
        errors = np.square(guess - held.dense) * (1 if held.known is None else held.known)
        baseline = average_precision(held, guess)
        baseline -= self._error_weight * float(self._row_weights @ errors.sum(axis=1))
        return float(np.clip((best.quality - baseline) / 10, 0, 2 * NOISE))

    @cached_property
    def _held_rows(self) -> Array:
        return np.concatenate([held for _, held in self.splits])

    @cached_property
    def _row_weights(self) -> Array:
        weights = self.targets.row_weights[self._held_rows]
        return weights / weights.sum()

    @cached_property
    def _error_weight(self) -> float:
        targets = self.targets.take(self._held_rows)
        n_true = targets.dense.sum(axis=1)
        n_known = targets.shape[1] if targets.known is None else targets.known.sum(axis=1)
        unranked = self._row_weights @ ((n_true == 0) | (n_true == n_known))
        errors = self.targets.positive_counts * (1 - self.targets.frequencies)
        usual_error = max(float(errors.sum() / self.targets.row_weights.sum()), 1e-6)
        return float(ERROR_WEIGHT + (1 - ERROR_WEIGHT) * unranked) / usual_error


class _Fold(NamedTuple):
    fit: Rows
    held: Rows
    fit_targets: Targets
    held_targets: Targets
    relevance: Array
