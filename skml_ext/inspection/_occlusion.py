"""How far scores fall when parts of a row are taken away."""

from collections.abc import Callable, Iterator
from math import isqrt
from typing import Any

import numpy as np

from skml_ext._core.types import Array
from skml_ext.inspection._parts import Parts, Removals

_VALUES_PER_CALL = 2**23


def strongest_parts(
    parts: Parts, scores: Array, wanted: Array, score: Callable[..., Array], top: int
) -> Iterator[tuple[int, int, int, float]]:
    """Yield (row, label, part, effect) for the `top` parts that most raise each wanted score."""
    labels: dict[int, Any] = {
        row: np.flatnonzero(own) for row, own in enumerate(wanted) if own.any()
    }
    tried = {row: np.arange(*parts.starts[row : row + 2]) for row in labels}

    # A long document has too many words to try each: look inside the strongest groups only.
    groups = {
        row: np.array_split(own, isqrt(len(own) * top * len(labels[row])))
        for row, own in tried.items()
        if len(own) > max(parts.most_alone, 9 * top * len(labels[row]))
    }
    for row, effects in _effects(parts, groups, labels, scores, score).items():
        strongest = np.unique(np.argsort(-effects, axis=0, kind="stable")[: top + 1])
        tried[row] = np.concatenate([groups[row][group] for group in strongest])

    singles = {row: list(own[:, None]) for row, own in tried.items() if len(own)}
    for row, effects in _effects(parts, singles, labels, scores, score).items():
        for label, effect in zip(labels[row], effects.T, strict=True):
            for place in np.argsort(-effect, kind="stable")[:top]:
                if effect[place] > 0:
                    yield row, label, tried[row][place], effect[place]


def _effects(
    parts: Parts,
    groups: dict[int, list[Array]],
    labels: dict[int, Array],
    scores: Array,
    score: Callable[..., Array],
) -> dict[int, Array]:
    """For each row, a (groups, wanted labels) array: the mean fall over the two stand-ins."""
    if not groups:
        return {}
    rows = np.repeat(list(groups), [len(own) for own in groups.values()])
    removed = [group for own in groups.values() for group in own]
    found: dict[int, list[Array]] = {row: [] for row in groups}
    calls = np.cumsum(parts.row_sizes[rows] + scores.shape[1]) // _VALUES_PER_CALL
    for call in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(calls)) + 1):
        removals = _removals(rows, removed, call)
        falls = scores[removals.rows] - score(parts.without(removals, 0))
        if len(twice := np.unique(removals.copies[parts.has_two_stand_ins[removals.parts]])):
            again = _removals(rows, removed, call[twice])
            falls[twice] = (falls[twice] + scores[again.rows] - score(parts.without(again, 1))) / 2
        present, firsts = np.unique(removals.rows, return_index=True)
        for row, own in zip(present, np.split(falls, firsts[1:]), strict=True):
            found[row].append(own[:, labels[row]])
    return {row: np.vstack(pieces) for row, pieces in found.items()}


def _removals(rows: Array, removed: list[Array], chosen: Array) -> Removals:
    groups = [removed[copy] for copy in chosen.tolist()]
    copies = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    return Removals(rows[chosen], copies, np.concatenate(groups))
