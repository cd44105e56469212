"""Growing randomised trees over all labels, and reading their votes.

A row's labels are its *cells*: 2j if it has label j, and 2j + 1 if that label is unknown. Let a
node of weight N have label means p, and a cut move rows of weight n, with label sums R, out of it.
The squared error falls by

    Σ_labels (R − n p)² · N / (n (N − n)),

where an unknown cell counts as p, and so neither for nor against the cut. No sum visits a label
that the node lacks.

A node that is cut keeps its tally and its columns, less the rows that moved, and is cut again. Only
the moved rows start afresh. On sparse data those are the few with the feature, so a deep tree costs
little more than a balanced one.
"""

from typing import Any, NamedTuple

import numpy as np

from skml_ext._compute.jit import by_layout, kernel, subroutine
from skml_ext._compute.rows import SparseRows
from skml_ext._compute.simd import (
    LANES,
    element,
    equal,
    fma,
    greater,
    lane_sum,
    load,
    maximum,
    minimum,
    splat,
    store,
)
from skml_ext._core.types import Array

# How often a feature with missing values is tried as "is it missing?".
_ASK_IF_MISSING = 0.2
_BEYOND_RANKS = 1e30
# Weights of wildly different sizes can round a side's share away.
_LEAST_SHARE = 1e-7
TREES_ABREAST = 32
# Numba would compile a subroutine once for each plain number that it is called with.
_ONE: Any = np.int64(1)

# The rows of `DenseScratch.lanes`.
_GAIN, _CUT, _MOVES_MISSING, _MISSING, _COUNTS = range(5)


class Cells(NamedTuple):
    """Each row's cells, as CSR arrays, and its weight."""

    starts: Array
    cells: Array
    weights: Array


class Tally(NamedTuple):
    """The labels of the node that is being cut."""

    scales: Array  # of each label's errors
    present: Array  # the labels that have a cell in the node
    counts: Array  # of each cell
    totals: Array  # the weight of each cell
    worth: Array  # what each cell adds to R
    means: Array


class DenseScratch(NamedTuple):
    draws: Array  # windows of 16 columns
    chances: Array  # random numbers in [0, 1)
    sums: Array  # (labels, LANES): R
    lanes: Array  # (5, LANES)


class SparseScratch(NamedTuple):
    """The node's rows by feature. Entries of rows that have moved are dropped when next read."""

    draws: Array  # the features that may still vary
    spans: Array  # (features, 3): the start and end of each feature's entries, and a counter
    rows: Array
    values: Array
    places: Array  # of each row in the order
    sums: Array  # R
    touched: Array  # the labels where R is not 0


class TrialCut(NamedTuple):
    """Rows move if the threshold lies between their rank and 0, or as `moves_missing` says."""

    gain: float
    feature: int
    threshold: float
    moves_missing: bool
    saw_missing: bool


class Node(NamedTuple):
    weight: float
    n_present: int
    squared_means: float


@subroutine
def _uniform(state: Array) -> float:
    """The next number in [0, 1) from Knuth's 64-bit congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(state[0] >> np.uint64(11)) * 2.0**-53


@subroutine
def _draw(features: Array, place: int, n_features: int, state: Array) -> int:
    """Swap a random feature from `place` on into that place."""
    other = place + int(_uniform(state) * (n_features - place))
    feature: Any = np.int64(features[other])
    features[other], features[place] = features[place], feature
    return feature


@subroutine
def _random_cut(low: float, high: float, missing: bool, state: Array) -> tuple[float, bool]:
    """A threshold from `low` up to but not at `high`, and whether missing values move."""
    chance = _uniform(state) if missing else 1.0
    if missing and (low >= high or chance < _ASK_IF_MISSING):
        return np.inf, True
    threshold: Any = np.float32(low + _uniform(state) * (high - low))
    return threshold if threshold < high else low, chance < (1 + _ASK_IF_MISSING) / 2


@subroutine
def _moves(value: float, threshold: float, moves_missing: bool) -> bool:
    beyond = value > threshold if threshold >= 0 else value <= threshold
    return beyond | (moves_missing & (value != value))


@subroutine
def _count(
    rows: Array, sign: int, labels: Cells, tally: Tally, n_present: int
) -> tuple[float, int]:
    """Add rows to the tally, or take them off. Returns their weight and the labels listed."""
    weight = 0.0
    for row in rows:
        weight += labels.weights[row]
        for entry in range(labels.starts[row], labels.starts[row + 1]):
            cell = element(labels.cells, entry)
            tally.present[n_present] = cell >> 1
            n_present += tally.counts[cell] + tally.counts[cell ^ 1] == 0
            tally.counts[cell] += sign
            tally.totals[cell] += sign * labels.weights[row]
    return weight, n_present


@subroutine
def _describe(tally: Tally, n_present: int, n_rows: int, weight: float) -> tuple[Node, bool]:
    """Set the means and the cells' worth, and say whether any label varies."""
    kept, squared_means, varies = 0, 0.0, False
    for at in range(n_present):
        label = tally.present[at]
        positives, unknown = tally.counts[2 * label], tally.counts[2 * label + 1]
        if positives == 0:
            tally.totals[2 * label] = 0.0
            if unknown == 0:
                tally.totals[2 * label + 1] = 0.0
                continue
        tally.present[kept] = label
        kept += 1
        total, scale = tally.totals[2 * label], tally.scales[label]
        mean = scale * total / max(weight - tally.totals[2 * label + 1], abs(total), 1e-300)
        tally.means[label] = tally.worth[2 * label + 1] = mean
        tally.worth[2 * label] = scale
        squared_means += mean * mean
        varies |= 0 < positives < n_rows - unknown
    return Node(weight, kept, squared_means), varies


def _open_dense(X: Array, scratch: Any, order: Array, start: int, end: int) -> int:
    return X.shape[1] - LANES


def _open_sparse(X: SparseRows, scratch: Any, order: Array, start: int, end: int) -> int:
    """Sort a node's entries by feature, and return the number of features that it has."""
    spans, n_features = scratch.spans, 0
    for place in range(start, end):
        row = order[place]
        scratch.places[row] = place
        for entry in range(X.starts[row], X.starts[row + 1]):
            feature = np.uint32(element(X.columns, entry))
            scratch.draws[n_features] = feature
            n_features += spans[feature, 2] == 0
            spans[feature, 2] += 1
    filled = 0
    for at in range(n_features):
        feature = np.uint32(scratch.draws[at])
        spans[feature, 0] = spans[feature, 1] = filled
        filled += spans[feature, 2]
        spans[feature, 2] = 0
    for row in order[start:end]:
        for entry in range(X.starts[row], X.starts[row + 1]):
            feature = np.uint32(element(X.columns, entry))
            slot = np.uint64(spans[feature, 1])
            scratch.rows[slot], scratch.values[slot] = row, element(X.values, entry)
            spans[feature, 1] += 1
    return n_features


def _search_dense(
    X: Array,
    scratch: Any,
    rows: Array,
    end: int,
    labels: Cells,
    tally: Tally,
    node: Node,
    n_features: int,
    wanted: int,
    least: int,
    state: Array,
) -> tuple[TrialCut, int]:
    """The best of `wanted` random cuts, tried in 16 neighbouring columns at a time."""
    windows, chances, sums, lanes = scratch
    n_windows, width = len(windows), X.shape[1]
    best, origin = TrialCut(-1.0, -1, 0.0, False, False), int(_uniform(state) * n_features)
    for drawn in range(n_windows):
        first = origin + LANES * _draw(windows, drawn, n_windows, state)
        first -= n_features * (first >= n_features)
        low, high, missing = splat(np.inf), splat(-np.inf), splat(0.0)
        for row in rows:
            value = load(X, row * width + first)
            low, high = minimum(value, low), maximum(value, high)
            missing = maximum(missing, 1.0 - equal(value, value))
        varies = greater(high, low)
        if lane_sum(varies + missing) == 0:
            continue
        # As in `_random_cut`. Ranks are whole, so the cut stays below the highest.
        place = int(_uniform(state) * (len(chances) - 2 * LANES))
        chance = load(chances, place + LANES)
        cut = minimum(fma(load(chances, place), high - low, low), high - 0.25)
        asks = missing * greater(_ASK_IF_MISSING, chance * varies)
        cut = fma(asks, _BEYOND_RANKS, cut)
        moves_missing = maximum(asks, greater((1 + _ASK_IF_MISSING) / 2, chance))
        count = weight = squares = splat(0.0)
        for row in rows:
            value = load(X, row * width + first)
            moved = fma(1.0 - equal(value, value), moves_missing, greater(value, cut))
            count += moved
            moved *= element(labels.weights, row)
            weight += moved
            for entry in range(element(labels.starts, row), element(labels.starts, row + 1)):
                cell = element(labels.cells, entry)
                place = (cell >> 1) * LANES
                store(sums, place, fma(moved, element(tally.worth, cell), load(sums, place)))
        for at in range(node.n_present):
            label = element(tally.present, at)
            excess = load(sums, label * LANES) - weight * element(tally.means, label)
            squares = fma(excess, excess, squares)
            store(sums, label * LANES, splat(0.0))
        rest = maximum(1.0 - weight / node.weight, _LEAST_SHARE)
        allowed = greater(minimum(count, len(rows) - count), least - 0.5)
        store(
            lanes, _GAIN * LANES, allowed * squares / maximum(weight * rest, 1e-30) + (allowed - 1)
        )
        store(lanes, _CUT * LANES, cut)
        store(lanes, _MOVES_MISSING * LANES, moves_missing)
        store(lanes, _MISSING * LANES, missing)
        store(lanes, _COUNTS * LANES, maximum(varies, missing))
        for lane in range(min(LANES, n_features)):
            if lanes[_GAIN, lane] > best.gain:
                threshold = np.float64(lanes[_CUT, lane])
                best = TrialCut(
                    np.float64(lanes[_GAIN, lane]),
                    (first + lane) % n_features,
                    threshold if threshold < _BEYOND_RANKS / 2 else np.inf,
                    lanes[_MOVES_MISSING, lane] > 0,
                    lanes[_MISSING, lane] > 0,
                )
            wanted -= lanes[_COUNTS, lane] > 0
            if wanted <= 0 and best.feature >= 0:
                return best, n_features
    return best, n_features


def _search_sparse(
    X: SparseRows,
    scratch: Any,
    rows: Array,
    end: int,
    labels: Cells,
    tally: Tally,
    node: Node,
    n_features: int,
    wanted: int,
    least: int,
    state: Array,
) -> tuple[TrialCut, int]:
    """The best of `wanted` random cuts, and the number of features that may still vary."""
    features, spans, members, values, places, sums, touched = scratch
    best, drawn = TrialCut(-1.0, -1, 0.0, False, False), 0
    while drawn < n_features and (drawn < wanted or best.feature < 0):
        feature = _draw(features, drawn, n_features, state)
        first = last = spans[feature, 0]
        for entry in range(first, spans[feature, 1]):
            row = element(members, entry)
            members[np.uint64(last)], values[np.uint64(last)] = row, element(values, entry)
            last += element(places, row) < end
        spans[feature, 1] = last
        low, high, missing = np.inf, -np.inf, False
        if last - first < len(rows):
            low = high = 0.0
        for entry in range(first, last):
            value = element(values, entry)
            low, high = value if value < low else low, value if value > high else high
            missing |= value != value
        if last - first < least or not (low < high or (missing and low == high)):
            n_features -= 1
            features[drawn] = features[n_features]
            continue
        drawn += 1
        threshold, moves_missing = _random_cut(low, high, missing, state)
        count, n_touched, weight = 0, 0, 0.0
        for entry in range(first, last):
            if _moves(element(values, entry), threshold, moves_missing):
                row = element(members, entry)
                row_weight = element(labels.weights, row)
                count += 1
                weight += row_weight
                for at in range(element(labels.starts, row), element(labels.starts, row + 1)):
                    cell = element(labels.cells, at)
                    label = np.uint32(cell >> 1)
                    before = sums[label]
                    touched[np.uint64(n_touched)] = label
                    sums[label] = before + row_weight * element(tally.worth, cell)
                    n_touched += (before == 0) & (sums[label] != 0) & (n_touched < len(sums))
        squares = weight * weight * node.squared_means
        for at in range(n_touched):
            label = np.uint32(element(touched, at))
            squares += sums[label] * (sums[label] - 2 * weight * tally.means[label])
            sums[label] = 0.0
        gain = max(squares, 0.0) / (weight * max(1 - weight / node.weight, _LEAST_SHARE))
        if gain > best.gain and least <= count <= len(rows) - least:
            best = TrialCut(gain, feature, threshold, moves_missing, missing)
    return best, n_features


def _divide_dense(X: Array, scratch: Any, order: Array, start: int, end: int, cut: TrialCut) -> int:
    """Put the rows that move last, and return where they start."""
    for place in range(start, end):
        row = order[place]
        order[place], order[start] = order[start], row
        start += not _moves(X[row, cut.feature], cut.threshold, cut.moves_missing)
    return start


def _divide_sparse(
    X: SparseRows, scratch: Any, order: Array, start: int, end: int, cut: TrialCut
) -> int:
    for entry in range(scratch.spans[cut.feature, 0], scratch.spans[cut.feature, 1]):
        if _moves(scratch.values[entry], cut.threshold, cut.moves_missing):
            end -= 1
            row, other = scratch.rows[entry], order[end]
            place = scratch.places[row]
            order[place], order[end] = other, row
            scratch.places[other], scratch.places[row] = place, end
    return end


_open = by_layout(_open_dense, _open_sparse)
_search = by_layout(_search_dense, _search_sparse)
_divide = by_layout(_divide_dense, _divide_sparse)


@kernel
def grow(
    X: Any,
    scratch: Any,
    labels: Cells,
    tally: Tally,
    order: Array,
    n_candidates: int,
    least: int,
    state: Array,
    pending: Array,
    links: Array,
    numbers: Array,
    leaves: Array,
) -> int:
    """Grow a tree on the rows in `order`, set their `leaves`, and return the number of splits.

    A split's `links` are its children up to and above the threshold, and 2 · feature, plus 1 if
    missing values go above. Leaf k is child −1 − k. Its `numbers` are its threshold and its gain.
    """
    # The start and end of a node's rows, and the split and side that lead to it.
    pending[0, 0], pending[0, 1], pending[0, 2], pending[0, 3] = 0, len(order), 0, 0
    n_pending, n_splits, n_leaves = 1, 0, 0
    while n_pending:
        n_pending -= 1
        start, end = pending[n_pending, 0], pending[n_pending, 1]
        parent, side = pending[n_pending, 2], pending[n_pending, 3]
        weight, n_present = _count(order[start:end], _ONE, labels, tally, 0 * _ONE)
        n_features = -1
        while end - start >= 2 * least:
            node, varies = _describe(tally, n_present, end - start, weight)
            n_present = node.n_present
            if not varies:
                break
            if n_features < 0:
                n_features = _open(X, scratch, order, start, end)
            # Every cut of two rows gains the same.
            wanted = n_candidates if end - start > 2 else 1
            rows = order[start:end]
            cut, n_features = _search(
                X, scratch, rows, end, labels, tally, node, n_features, wanted, least, state
            )
            if cut.feature < 0:
                break
            middle = _divide(X, scratch, order, start, end, cut)
            moved, _ = _count(order[middle:end], -_ONE, labels, tally, n_present)
            weight -= moved
            moved_side = int(cut.threshold >= 0)
            # A value first missed in prediction follows the heavier side.
            moves_missing = cut.moves_missing if cut.saw_missing else moved > weight
            links[parent, side] = n_splits
            links[n_splits, 2] = 2 * cut.feature + (moves_missing == moved_side)
            numbers[n_splits, 0], numbers[n_splits, 1] = cut.threshold, cut.gain
            pending[n_pending, 0], pending[n_pending, 1] = middle, end
            pending[n_pending, 2], pending[n_pending, 3] = n_splits, moved_side
            parent, side, end = n_splits, 1 - moved_side, middle
            n_pending += 1
            n_splits += 1
        links[parent, side] = -1 - n_leaves
        for row in order[start:end]:
            leaves[row] = n_leaves
        n_leaves += 1
        for label in tally.present[:n_present]:
            tally.counts[2 * label] = tally.counts[2 * label + 1] = 0
            tally.totals[2 * label] = tally.totals[2 * label + 1] = 0.0
    return n_splits


@kernel
def find_leaves(
    X: SparseRows,
    roots: Array,
    links: Array,
    thresholds: Array,
    spread: Array,
    walkers: Array,
    leaves: Array,
) -> None:
    """Set the (rows, trees) `leaves` that are negative.

    X is dense if it lists no row starts. Otherwise each row is laid out in `spread`, which holds
    zeros. Several trees are walked abreast, so that their waits for memory overlap.
    """
    is_dense = len(X.starts) == 0
    for first_tree in range(0, len(roots), TREES_ABREAST):
        for row in range(len(leaves)):
            first, last = (0, 0) if is_dense else (X.starts[row], X.starts[row + 1])
            for entry in range(first, last):
                spread[np.uint32(X.columns[entry])] = element(X.values, entry)
            n_walkers = 0
            for tree in range(first_tree, min(first_tree + TREES_ABREAST, len(roots))):
                walkers[n_walkers, 0], walkers[n_walkers, 1] = tree, roots[tree]
                n_walkers += leaves[row, tree] < 0
            while n_walkers:
                kept = 0
                for at in range(n_walkers):
                    tree, split = walkers[at, 0], walkers[at, 1]
                    leaves[row, np.uint64(tree)] = -1 - split
                    # A walk that has ended takes an idle step: a branch could not be predicted.
                    goes_on, split = split >= 0, max(split, 0)
                    test = element(links, 3 * split + 2)
                    if is_dense:
                        value = element(X.values, row * len(spread) + (test >> 1))
                    else:
                        value = element(spread, test >> 1)
                    above = (value > element(thresholds, split)) | (test & (value != value))
                    walkers[np.uint64(kept), 0] = tree
                    walkers[np.uint64(kept), 1] = element(links, 3 * split + above)
                    kept += goes_on
                n_walkers = kept
            for entry in range(first, last):
                spread[np.uint32(X.columns[entry])] = 0.0


@kernel
def add_votes(
    leaves: Array,
    leaf_starts: Array,
    sets: Array,
    shares: Array,
    set_starts: Array,
    cells: Array,
    votes: Array,
) -> None:
    """Add the shares of the label sets in each row's `leaves` to its `votes` for their cells.

    Negative leaves are skipped.
    """
    for row in range(len(leaves)):
        for tree in range(leaves.shape[1]):
            leaf = leaves[row, tree]
            if leaf < 0:
                continue
            for at in range(element(leaf_starts, leaf), element(leaf_starts, leaf + 1)):
                found, share = element(sets, at), element(shares, at)
                for entry in range(element(set_starts, found), element(set_starts, found + 1)):
                    votes[row, np.uint32(element(cells, entry))] += share
