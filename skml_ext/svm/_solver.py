"""Solve Rank-SVM's dual, given the kernel matrix."""

from functools import partial
from typing import NamedTuple

import numpy as np

from skml_ext._compute.products import as_panels, multiply
from skml_ext._compute.simd import LANES, aligned_zeros
from skml_ext._core.progress import Progress
from skml_ext._core.threads import ThreadTeam, jobs_for
from skml_ext._core.types import Array
from skml_ext.svm import _kernels

_BLOCK_ROWS = 64
# Below this many coefficients, handing a block to threads takes longer than it saves.
_WORK_PER_SCORE = 256
# The least penalty, as a share of the centred kernel's mean diagonal, and how far it may grow.
_PENALTY = 0.05
_PENALTY_RANGE = 1024


class Solution(NamedTuple):
    coefficients: Array
    biases: Array
    scores: Array
    objective: float
    gap: float
    n_epochs: int


def solve(
    gram: Array,
    Y: Array,
    C: float,
    tol: float,
    max_iter: int,
    n_jobs: int | None,
    progress: Progress,
) -> Solution:
    """Descend until the relative duality gap is at most `tol`. This overwrites `gram`."""
    with ThreadTeam(jobs_for(_WORK_PER_SCORE * Y.size, n_jobs)) as team:
        return _iterate(_Dual(gram, Y, C, team), tol, max_iter, progress)


def _iterate(problem: "_Dual", tol: float, max_iter: int, progress: Progress) -> Solution:
    # The order of the rows changes only the speed, so it needs no seed from the user.
    random = np.random.default_rng(0)
    for epoch in range(1, max_iter + 1):
        estimate = problem.run_epoch(random)
        progress.update(epoch, f"gap about {estimate:.2g}")
        # The estimate mixes the states within an epoch. Only a pass that changes nothing counts.
        if estimate <= tol or epoch == max_iter:
            solution = problem.solution(epoch)
            if solution.gap <= tol:
                break
    progress.update(epoch, f"gap {solution.gap:.2g}", last=True)
    return solution


class _Dual:
    """The dual, with the method of multipliers for its equality constraints.

    Free biases require each label's coefficients to sum to 0. Adding a constant to the kernel
    penalises those sums, and the biases are their multipliers, updated after each epoch.
    """

    def __init__(self, gram: Array, Y: Array, C: float, team: ThreadTeam) -> None:
        self._gram, self._n_labels, self._team = gram, Y.shape[1], team
        self._pairs = _make_pairs(Y, C)
        self._paired_rows = np.flatnonzero(self._pairs.caps)
        # With free biases, centring the kernel leaves the solution as it is, and it takes away
        # the large common part that would keep every step short.
        self._means = gram.mean(axis=1, dtype=np.float64)
        offsets = (self._means - self._means.mean() / 2).astype(np.float32)
        gram -= offsets
        gram -= offsets[:, None]
        self._least_penalty = max(_PENALTY * float(abs(gram.diagonal()).mean()), 1 / (C * len(Y)))
        self._penalty = self._least_penalty
        self._coefficients = np.zeros(Y.shape)
        self._panels = as_panels(self._coefficients)
        self._panels_by_job = np.array_split(self._panels, min(team.size, len(self._panels)))
        self._sums, self._biases = np.zeros(self._n_labels), _first_biases(Y)

    def run_epoch(self, random: np.random.Generator) -> float:
        """Visit every row once, and return an estimate of the relative gap."""
        order, gap = random.permutation(self._paired_rows), 0.0
        state = self._coefficients, self._panels, self._sums
        for start in range(0, len(order), _BLOCK_ROWS):
            rows = order[start : start + _BLOCK_ROWS]
            scores = self._scores(rows, self._biases + self._penalty * self._sums)
            gap += _kernels.descend(self._pairs, self._gram, self._penalty, rows, scores, *state)
        self._biases += self._penalty * self._sums
        imbalance = abs(self._sums).sum()
        # A high penalty hurries the biases and slows the rest, so it follows whichever lags.
        if imbalance > gap:
            self._penalty = min(2 * self._penalty, _PENALTY_RANGE * self._least_penalty)
        elif imbalance < gap / 4:
            self._penalty = max(self._penalty / 2, self._least_penalty)
        # The sum of the variables is from one to two times the optimum.
        return (gap + imbalance) / (float(abs(self._coefficients).sum()) / 2 or 1)

    def solution(self, n_epochs: int) -> Solution:
        coefficients, sums, n_rows = self._coefficients, self._sums, len(self._gram)
        scores, loss, gap = np.empty_like(coefficients), 0.0, 0.0
        for start in range(0, n_rows, _BLOCK_ROWS):
            rows = np.arange(start, min(start + _BLOCK_ROWS, n_rows))
            block = self._scores(rows, self._biases)
            block_loss, block_gap = _kernels.measure(self._pairs, rows, block)
            loss, gap = loss + block_loss, gap + block_gap
            scores[rows] = block[:, : self._n_labels]
        objective = loss + float((coefficients * (scores - self._biases)).sum()) / 2
        # The gap is exact for these biases. Moving each by up to one margin could gain its sum.
        gap = (gap + abs(sums).sum()) / objective if objective > 0 else 0.0
        # Undo the centring.
        coefficients = coefficients - sums / n_rows
        biases = self._biases - (coefficients * self._means[:, None]).sum(axis=0)
        return Solution(coefficients, biases, scores, objective, float(gap), n_epochs)

    def _scores(self, rows: Array, biases: Array) -> Array:
        parts = self._team.share(partial(multiply, self._gram, rows), self._panels_by_job)
        scores = np.hstack(parts)
        scores[:, : self._n_labels] += biases.astype(np.float32)
        return scores


def _first_biases(Y: Array) -> Array:
    """Zeros, unless the label sets are nested and biases alone can rank every row.

    The optimum is then 0, which descent would approach without ever closing the relative gap.
    """
    counts, ranks = np.unique(Y.sum(axis=0), return_inverse=True)
    lowest_relevant = np.where(Y, ranks, len(counts)).min(axis=1)
    if (np.where(Y, -1, ranks).max(axis=1) < lowest_relevant).all():
        return ranks - (len(counts) - 1) / 2
    return np.zeros(Y.shape[1])


def count_variables(Y: Array) -> Array:
    """How many variables each row stores, padding included."""
    n_relevant = Y.sum(axis=1, dtype=np.int64)
    return n_relevant * -((n_relevant - Y.shape[1]) // LANES) * LANES


def _make_pairs(Y: Array, C: float) -> _kernels.LabelPairs:
    n_relevant = Y.sum(axis=1, dtype=np.int64)
    n_pairs = n_relevant * (Y.shape[1] - n_relevant)
    starts = np.concatenate([[0], np.cumsum(count_variables(Y))])
    return _kernels.LabelPairs(
        labels=np.argsort(1 - Y, axis=1, kind="stable").astype(np.uint32),
        n_relevant=n_relevant,
        caps=np.where(n_pairs, C / np.maximum(n_pairs, 1), 0).astype(np.float32),
        starts=starts,
        variables=aligned_zeros(starts[-1]),
    )
