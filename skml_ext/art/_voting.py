"""From spans to scores: which prototypes fire, what each one's vote weighs, and what it says."""

from typing import Any, NamedTuple, Self

import numpy as np

from skml_ext._compute.jit import kernel, subroutine
from skml_ext._compute.rows import SparseRows
from skml_ext._compute.simd import element
from skml_ext._core.types import Array

RANGE_RULE, RELATIVE_RULE, WINNER_RULE, GRADED_RULE = range(4)

# Under the graded rule, each row behind a vote brings this many rows of label frequencies with it,
# so that the labels for which no box voted do not all tie.
_PRIOR_ROWS = 0.05
# Keeps the graded weights above 0 where all activations are equal.
_LEAST_GAP = 1e-15


class Readout(NamedTuple):
    """Which prototypes have a say in a prediction."""

    choice: float
    rule: int
    threshold: float

    @property
    def prior_rows(self) -> float:
        return _PRIOR_ROWS if self.rule == GRADED_RULE else 0.0


class Fired(NamedTuple):
    """The prototypes that each row keeps, in CSR form, and the row's extreme activations.

    Under the graded rule `lowest` is the mean, which one outlying box cannot move.
    """

    starts: Array
    prototypes: Array
    activations: Array
    lowest: Array
    highest: Array

    @classmethod
    def with_room(cls, n_rows: int, n_pairs: int) -> Self:
        starts, prototypes = np.zeros(n_rows + 1, np.int64), np.empty(n_pairs, np.int32)
        return cls(starts, prototypes, np.empty(n_pairs), np.empty(n_rows), np.empty(n_rows))


class Ballots(NamedTuple):
    """What prototypes vote with. Each reads its owner's row of `counts`, times its scale.

    With Q labels, a row holds the weight of each label's positives, then that of all the rows
    counted, then that of each label's unknown cells.
    """

    owners: Array
    scales: Array
    counts: SparseRows
    frequencies: Array


@subroutine
def activation(span: float, n_features: int, gain: float) -> float:
    overlap = n_features - np.float64(span)
    return (overlap if overlap > 0 else 0.0) * gain


@subroutine
def sample_step(n_prototypes: int) -> int:
    """The graded rule's mean activation is over every so many prototypes."""
    return 1 + (n_prototypes - 1) // 256


@subroutine
def least_kept(readout: Readout, lowest: Any, highest: Any) -> Any:
    """The lowest activation that fires."""
    if readout.rule == RANGE_RULE:
        return highest - readout.threshold * (highest - lowest) * highest
    if readout.rule == GRADED_RULE:
        return highest - readout.threshold * abs(highest - lowest) - _LEAST_GAP
    if readout.rule == RELATIVE_RULE and readout.threshold > 0:
        return np.nextafter(highest * (1 - readout.threshold), highest)
    return highest


@subroutine
def vote_weight(rule: int, value: Any, least: Any) -> Any:
    """What each row behind a fired prototype weighs, from its activation."""
    return (value - least) * (value - least) if rule == GRADED_RULE else value


@kernel
def fire(spans: Array, n_features: int, gains: Array, readout: Readout, fired: Fired) -> None:
    """List the prototypes that each row keeps, with T = (d − span) · gain; a lone winner's is 1."""
    activations = np.empty(len(gains))
    # Floats that are not negative sort as their bits do, and integer extremes vectorise.
    bits = activations.view(np.int64)
    lowest_bits, highest_bits = fired.lowest.view(np.int64), fired.highest.view(np.int64)
    alone, end = readout.rule == WINNER_RULE, 0
    for row in range(len(spans)):
        for prototype in range(len(gains)):
            activations[prototype] = activation(spans[row, prototype], n_features, gains[prototype])
        least = most = bits[0]
        for prototype in range(len(gains)):
            least = bits[prototype] if bits[prototype] < least else least
            most = bits[prototype] if bits[prototype] > most else most
        lowest_bits[row], highest_bits[row] = least, most
        if readout.rule == GRADED_RULE:
            total, sample = 0.0, range(0, len(gains), sample_step(len(gains)))
            for prototype in sample:
                total += activations[prototype]
            fired.lowest[row] = total / len(sample)
        cut = least_kept(readout, fired.lowest[row], fired.highest[row])
        for prototype in range(len(gains)):
            # So many fire under the graded rule that a branch on each would often be mispredicted.
            if readout.rule == GRADED_RULE or activations[prototype] >= cut:
                fired.prototypes[np.uint64(end)] = prototype
                fired.activations[np.uint64(end)] = 1.0 if alone else activations[prototype]
                end += activations[prototype] >= cut
                if alone:
                    break
        fired.starts[row + 1] = end


@subroutine
def _cast(weight: float, owner: int, counts: SparseRows, votes: Array) -> None:
    for k in range(element(counts.starts, owner), element(counts.starts, owner + 1)):
        votes[np.uint32(element(counts.columns, k))] += weight * element(counts.values, k)


@kernel
def add_votes(
    fired: Fired, readout: Readout, prior_rows: float, ballots: Ballots, votes: Array, scores: Array
) -> None:
    """Add to `scores` each label's weighted positives, as a share of its weighted known cells.

    `votes` is scratch space: a place for each column of the counts, then zeros for each owner.
    """
    n_labels, n_owners = scores.shape[1], len(ballots.counts.starts) - 1
    width = 2 * n_labels + 1
    for row in range(len(scores)):
        for column in range(width):
            votes[column] = 0
        least = least_kept(readout, fired.lowest[row], fired.highest[row])
        entries = range(fired.starts[row], fired.starts[row + 1])
        pools = readout.rule == GRADED_RULE and len(entries) > n_owners
        for entry in entries:
            prototype, value = element(fired.prototypes, entry), element(fired.activations, entry)
            weight = vote_weight(readout.rule, value, least) * element(ballots.scales, prototype)
            if pools:
                votes[np.uint64(width + element(ballots.owners, prototype))] += weight
            else:
                _cast(weight, element(ballots.owners, prototype), ballots.counts, votes)
        for owner in range(n_owners if pools else 0):
            _cast(votes[width + owner], owner, ballots.counts, votes)
            votes[width + owner] = 0
        n_rows, prior = votes[n_labels], prior_rows * votes[n_labels]
        for label in range(n_labels):
            positive = element(votes, label) + prior * element(ballots.frequencies, label)
            known = n_rows - element(votes, n_labels + 1 + label) + prior
            # Rounding must not take a share past 1.
            known = known if known > positive else positive
            scores[row, label] += positive / known if known > 0 else 0.0
