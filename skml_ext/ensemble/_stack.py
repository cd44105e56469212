"""Turn the members' log-odds into one, by logistic regression on held-out cells.

All labels share the coefficients, so a label with three positives is weighed as soundly as any.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from skml_ext._core.holdout import HeldOut
from skml_ext._core.state import stored
from skml_ext._core.targets import Targets
from skml_ext._core.types import Array

_MOST_CELLS = 60_000
_MOST_STEPS = 30
_LEAST_SLOPE = 0.05
# A large unit lets the ridge hold a member's weight nearly alike for all labels on small data.
_RARITY_UNIT = 20
# The context's coefficients that leave the mix as it is.
_UNCHANGED = np.array([1.0, 0, 0, 0, 0, 0, 0])


class CellSample(NamedTuple):
    """A sample of the known cells, weighted to stand for all."""

    rows: Array
    labels: Array
    truth: Array
    weights: Array

    @classmethod
    def sample(cls, targets: Targets, guesses: Array, seed: int) -> Self:
        """Favour the positives and the likeliest negatives, which hold nearly all of the loss."""
        truth, rng = targets.dense.ravel(), np.random.default_rng(seed)
        known = np.ones(truth.shape, bool) if targets.known is None else targets.known.ravel()
        is_hard = truth > 0
        if len(truth) > _MOST_CELLS:
            share = _MOST_CELLS / 3 / len(truth)
            is_hard |= guesses.ravel() > np.quantile(rng.choice(guesses.ravel(), 10**4), 1 - share)
        picked: list[Array] = []
        weights = []
        for stratum in map(np.flatnonzero, (known & is_hard, known & ~is_hard)):
            room = _MOST_CELLS - (len(picked[0]) if picked else _MOST_CELLS // 3)
            picked.append(stratum if len(stratum) <= room else rng.choice(stratum, room, False))
            weights.append(np.full(len(picked[-1]), len(stratum) / max(1, len(picked[-1]))))
        cells = np.concatenate(picked)
        rows, labels = np.divmod(cells, targets.shape[1])
        row_weights = targets.row_weights / targets.row_weights.mean()
        return cls(rows, labels, truth[cells], np.concatenate(weights) * row_weights[rows])

    def of(self, table: Array) -> Array:
        return table[self.rows, self.labels]


class Regression(NamedTuple):
    coef: Array
    # The share by which the loss would grow without each feature.
    worth: Array


def regress(features: Array, cells: CellSample, start: Array, pull: float) -> Regression:
    """Newton's method for a (features, cells) array, with a ridge that pulls towards `start`.

    The last feature is the constant, and is all but free.
    """
    ridge = np.append(np.full(len(start) - 1, pull), 0.01)

    def loss_at(coef: Array) -> tuple[float, Array]:
        margins = np.einsum("f,fc->c", coef, features)
        softplus = np.maximum(margins, 0) + np.log1p(np.exp(-abs(margins)))
        loss = (cells.weights * (softplus - cells.truth * margins)).sum()
        return loss + (ridge * (coef - start) ** 2).sum() / 2, margins

    coef, (loss, margins) = start, loss_at(start)
    for _ in range(_MOST_STEPS):
        scores = expit(margins)
        slope = np.einsum("fc,c->f", features, cells.weights * (scores - cells.truth))
        slope += ridge * (coef - start)
        spread = features * (cells.weights * scores * (1 - scores))
        inverse = np.linalg.inv(np.einsum("fc,gc->fg", spread, features) + np.diag(ridge))
        step = inverse @ slope
        if slope @ step <= 1e-5 * loss:
            break
        while (trial := loss_at(coef - step))[0] > loss:
            step /= 2
        coef, (loss, margins) = coef - step, trial
    return Regression(coef, coef**2 / (2 * inverse.diagonal()) / max(loss, 1e-12))


@stored("stack")
@dataclass(frozen=True)
class Stack:
    """Mixes log-odds, then corrects them for the label's rarity and for the rest of the row.

    Attributes
    ----------
    weights : ndarray of shape (members, labels)
        Of the members that were kept.
    floors : ndarray of shape (members,)
        What is added to a score before its logarithm.
    offsets, rarities : ndarray of shape (labels,)
        What the mix starts from, and how far each label's log-odds lie below the usual.
    context : ndarray
        The coefficients of the mix, its probability, the rarity, mix times rarity, the row's
        expected number of labels, its highest mix, and 1.
    """

    weights: Array
    floors: Array
    offsets: Array
    rarities: Array
    context: Array

    @classmethod
    def learn(
        cls,
        tests: Sequence[HeldOut],
        floors: Array,
        training: Targets,
        least_worth: float,
        pull: float,
        seed: int,
    ) -> tuple[Self, Array]:
        """Learn from scores for some of the `training` rows. Also return the members kept."""
        kept, usual = np.arange(len(floors)), frequency_log_odds(training)
        rarities = usual.mean() - usual
        if not tests or not tests[0].targets.known_counts.any():
            equal = np.full((len(kept), len(usual)), 1 / len(kept))
            return cls(equal, floors, 0 * usual, rarities, _UNCHANGED), kept
        held_out = tests[0].targets
        cells = CellSample.sample(held_out, np.sum([test.outputs for test in tests], axis=0), seed)
        # A new row has no part in its label's frequency, so a held-out row must have none either.
        own = held_out.row_weights[cells.rows]
        positives = training.positive_counts[cells.labels] - own * cells.truth
        rarity = usual.mean() - _smoothed(positives, training.known_counts[cells.labels] - own)
        votes = [log_odds(cells.of(t.outputs), f) for t, f in zip(tests, floors, strict=True)]
        features = np.array([*votes, rarity, np.ones(len(own))])
        kept = _worth_keeping(features, cells, least_worth, pull)
        # Members differ in how well they do on rare labels.
        leanings = features[kept] * rarity / _RARITY_UNIT
        start = np.append(np.full(len(kept), 1 / len(kept)), np.zeros(len(kept) + 2))
        coef = regress(
            np.vstack([features[kept], leanings, features[-2:]]), cells, start, pull
        ).coef
        weight, leaning = coef[:-2].reshape(2, -1, 1)
        # Where no member beats chance, they still break the ties.
        weights = np.maximum(weight + leaning * rarities / _RARITY_UNIT, 1e-3)
        offsets = coef[-2] * rarities + coef[-1]
        plain = cls(weights, floors[kept], offsets, rarities, _UNCHANGED)
        table = plain._mixed(tests[place].outputs for place in kept.tolist())
        mixed = cells.of(table) + coef[-2] * (rarity - rarities[cells.labels])
        summaries = (part[cells.rows, 0] for part in _summaries(table)[1:])
        own_terms = mixed, 4 * expit(mixed), rarity, mixed * rarity / 4
        terms = np.array([*own_terms, *summaries, features[-1]])
        return replace(plain, context=regress(terms, cells, _UNCHANGED, pull).coef), kept

    def __call__(self, scores: Iterable[Array]) -> Array:
        """The log-odds of the vote."""
        mixed = self._mixed(scores)
        slope, bend, rarity, both, total, top, constant = self.context
        chances, totals, tops = _summaries(mixed)
        # A higher vote never gives a lower score.
        slopes = np.maximum(slope + both * self.rarities / 4, _LEAST_SLOPE)
        mixed *= slopes
        mixed += chances * (4 * np.maximum(bend, _LEAST_SLOPE - slopes)).astype(np.float32)
        mixed += rarity * self.rarities + constant
        mixed += total * totals + top * tops
        return mixed

    def _mixed(self, scores: Iterable[Array]) -> Array:
        votes = map(np.multiply, self.weights, map(log_odds, scores, self.floors))
        return sum(votes, start=self.offsets)


def _worth_keeping(features: Array, cells: CellSample, least_worth: float, pull: float) -> Array:
    """Drop the least useful member until all that are left earn their place."""
    kept = np.arange(len(features) - 2)
    while len(kept) > 1:
        start = np.append(np.full(len(kept), 1 / len(kept)), [0, 0])
        coef, worth = regress(features[[*kept, -2, -1]], cells, start, pull)
        if (merit := (np.sign(coef) * worth)[:-2]).min() > least_worth:
            break
        kept = np.delete(kept, merit.argmin())
    return kept


def log_odds(scores: Array, floor: float) -> Array:
    odds = np.add(scores, floor, dtype=np.float64)
    odds /= (1 + floor) - scores.astype(np.float64, copy=False)
    return np.log(odds, out=odds)


def frequency_log_odds(targets: Targets) -> Array:
    return _smoothed(targets.positive_counts, targets.known_counts)


def _smoothed(positives: Array, known: Array) -> Array:
    return np.log((positives + 0.5) / (known - positives + 0.5))


def _summaries(mixed: Array) -> tuple[Array, Array, Array]:
    """Each cell's probability, and for each row the log of their sum and its highest log-odds."""
    chances = np.exp(np.clip(mixed, -30, 30, dtype=np.float32))
    chances /= 1 + chances
    return chances, np.log(chances.sum(axis=1, keepdims=True)), mixed.max(axis=1, keepdims=True)
