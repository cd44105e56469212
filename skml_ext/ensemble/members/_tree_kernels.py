"""Gradient boosting of shallow trees, a label in each lane: one sweep of a column serves 16 trees.

A tree is complete, and numbered as a heap: node 1 is the root, and node k has children 2k and
2k + 1. Node numbers, columns and bins are held as floats, so that masks can choose among them.
"""

from typing import NamedTuple

import numpy as np

from skml_ext._compute.jit import kernel, subroutine
from skml_ext._compute.simd import (
    LANES,
    element,
    equal,
    exp,
    fma,
    greater,
    load,
    maximum,
    splat,
    store,
)
from skml_ext._core.types import Array

DEPTH = 3
LEAVES = 2**DEPTH
MOST_BINS, _VALUES_PER_BIN = 32, 8
# A row's state is three vectors, and a histogram's cell two.
STATE, _CURVATURE, _NODE = 3 * LANES, LANES, 2 * LANES
PAIR = 2 * LANES


class BinnedColumns(NamedTuple):
    """The non-zeros of some columns, and the bin that holds each column's zeros."""

    starts: Array
    rows: Array
    bins: Array
    zero_bins: Array
    n_bins: Array
    # Every bin, by column and row.
    table: Array


@subroutine
def _add_row(state: Array, row: int, first_node: int, sums: Array, at: int) -> None:
    """Add a row's slopes and curvatures to its nodes' pairs, which start at `at`."""
    slope, curvature = load(state, row * STATE), load(state, row * STATE + _CURVATURE)
    nodes = load(state, row * STATE + _NODE)
    for node in range(first_node, 2 * first_node):
        inside = equal(nodes, node)
        store(sums, at, fma(inside, slope, load(sums, at)))
        store(sums, at + LANES, fma(inside, curvature, load(sums, at + LANES)))
        at += PAIR


@subroutine
def _clear(array: Array, start: int, stop: int) -> None:
    for at in range(start, stop, LANES):
        store(array, at, splat(0.0))


@subroutine
def _try_column(
    columns: BinnedColumns,
    column: int,
    first_node: int,
    ridge: float,
    state: Array,
    totals: Array,
    histogram: Array,
    gains: Array,
    tree: Array,
) -> None:
    """Put the column's best cut in each node of a level, where it gains more than the one there."""
    step, n_bins, zero_bin = first_node * PAIR, columns.n_bins[column], columns.zero_bins[column]
    _clear(histogram, 0, n_bins * step)
    for entry in range(columns.starts[column], columns.starts[column + 1]):
        row, at = element(columns.rows, entry), element(columns.bins, entry) * step
        # With a constant, the loop over nodes unrolls.
        if first_node == 1:
            _add_row(state, row, 1, histogram, at)
        elif first_node == 2:
            _add_row(state, row, 2, histogram, at)
        else:
            _add_row(state, row, 4, histogram, at)
    for offset in range(0, step, LANES):
        rest = load(totals, offset)
        for bin_ in range(n_bins):
            rest -= load(histogram, bin_ * step + offset)
        at = zero_bin * step + offset
        store(histogram, at, load(histogram, at) + rest)
    for place in range(first_node):
        node = (first_node + place) * LANES
        all_slope, all_curvature = load(totals, place * PAIR), load(totals, place * PAIR + LANES)
        slope = curvature = best = best_bin = splat(0.0)
        for bin_ in range(n_bins - 1):
            slope += load(histogram, bin_ * step + place * PAIR)
            curvature += load(histogram, bin_ * step + place * PAIR + LANES)
            other = all_slope - slope
            gain = slope * slope / (maximum(curvature, 0.0) + ridge)
            gain += other * other / (maximum(all_curvature - curvature, 0.0) + ridge)
            best_bin = fma(greater(gain, best), bin_ - best_bin, best_bin)
            best = maximum(gain, best)
        wins, cut = greater(best, load(gains, node)), LEAVES * LANES + node
        store(gains, node, maximum(best, load(gains, node)))
        store(tree, node, fma(wins, column - load(tree, node), load(tree, node)))
        store(tree, cut, fma(wins, best_bin - load(tree, cut), load(tree, cut)))


@subroutine
def _descend(table: Array, first_node: int, tree: Array, nodes: Array, state: Array) -> None:
    """Move every row one level down. `nodes` has a row of bytes per lane, which LLVM vectorises."""
    for lane in range(LANES):
        for node in range(first_node, 2 * first_node):
            bins, cut = table[int(tree[0, node, lane])], np.uint8(tree[1, node, lane])
            own, parent = nodes[lane], np.uint8(node)
            for row in range(len(own)):
                is_inside = (own[row] == parent) | (first_node == 1)
                own[row] = np.uint8(2 * parent + (bins[row] > cut)) if is_inside else own[row]
    for row in range(len(state)):
        for lane in range(LANES):
            state[row, _NODE + lane] = nodes[lane, row]


@kernel
def boost(
    columns: BinnedColumns,
    candidates: Array,
    costs: Array,
    rate: float,
    ridge: float,
    margins: Array,
    row_nodes: Array,
    state: Array,
    totals: Array,
    histogram: Array,
    gains: Array,
    trees: Array,
) -> None:
    """Grow a tree per label for each row of `candidates`, the columns that it may cut.

    `costs` holds each cell's weight, negated for a negative. `trees` is zeros of shape
    (rounds, 3, LEAVES, LANES), and receives each node's column, its cut, and the leaves' values.
    """
    for round_ in range(len(candidates)):
        tree = trees[round_]
        for row in range(len(state)):
            cost, score = load(costs, row * LANES), 1.0 / (1.0 + exp(-load(margins, row * LANES)))
            store(state, row * STATE, maximum(cost, 0.0) - abs(cost) * score)
            store(state, row * STATE + _CURVATURE, abs(cost) * score * (1.0 - score))
            store(state, row * STATE + _NODE, splat(1.0))
        _clear(gains, 0, LEAVES * LANES)
        for level in range(DEPTH + 1):
            first = 1 << level
            _clear(totals, 0, first * PAIR)
            for row in range(len(state)):
                _add_row(state, row, first, totals, 0)
            if level < DEPTH:
                for place in range(candidates.shape[1]):
                    column = candidates[round_, place]
                    _try_column(
                        columns, column, first, ridge, state, totals, histogram, gains, tree
                    )
                _descend(columns.table, first, tree, row_nodes, state)
        for leaf in range(LEAVES):
            value = rate * load(totals, leaf * PAIR) / (load(totals, leaf * PAIR + LANES) + ridge)
            store(tree, (2 * LEAVES + leaf) * LANES, value)
        for row in range(len(state)):
            nodes, margin = load(state, row * STATE + _NODE), load(margins, row * LANES)
            for leaf in range(LEAVES):
                value = load(tree, (2 * LEAVES + leaf) * LANES)
                margin = fma(equal(nodes, LEAVES + leaf), value, margin)
            store(margins, row * LANES, margin)


@subroutine
def _bin_of(value: float, edges: Array, column: int) -> int:
    """The number of edges below a value; 0 for NaN."""
    below = 0
    for half in (16, 8, 4, 2, 1):
        below += half * (value > edges[column, below + half - 1])
    return below


@kernel
def bin_column(values: Array, ranked: Array, edges: Array, bins: Array) -> tuple[int, int]:
    """Fill a row of `edges` and the values' `bins`. Return the bin of 0, and the number of bins.

    `ranked` is the values in order, with one 0 if the column has any. The edges lie at its
    quantiles, on both sides of that 0, and above −inf, which stands for the missing values.
    """
    most, n_gaps = min(MOST_BINS - 4, 4 + len(values) // _VALUES_PER_BIN), 0
    for place in range(1, len(ranked)):
        n_gaps += ranked[place] > ranked[place - 1]
    quota, last, count = len(ranked) / most if n_gaps > most else 0.0, 0, 0
    for place in range(1, len(ranked)):
        low, high = ranked[place - 1], ranked[place]
        if low < high and (place - last >= quota or low == 0 or high == 0 or low == -np.inf):
            edges[0, count] = low / 2 + high / 2
            last, count = place, count + 1
    for place in range(len(values)):
        bins[place] = _bin_of(values[place], edges, 0)
    return _bin_of(0.0, edges, 0), count + 1


@kernel
def add_trees(
    starts: Array,
    columns: Array,
    values: Array,
    edges: Array,
    trees: Array,
    labels: Array,
    places: Array,
    bins: Array,
    margins: Array,
) -> None:
    """Add each tree's leaves to its label's margins, for 16 rows of a CSR matrix at a time.

    A row of `trees` has each node's cut and then the leaves, and one of `places` each node's
    column. `bins` has a vector for each column, and `margins` shape (groups, labels, LANES).
    """
    for group in range(len(margins)):
        for column in range(len(edges)):
            store(bins, column * LANES, splat(_bin_of(0.0, edges, column)))
        for row in range(group * LANES, min((group + 1) * LANES, len(starts) - 1)):
            for entry in range(starts[row], starts[row + 1]):
                bins[columns[entry], row % LANES] = _bin_of(values[entry], edges, columns[entry])
        for tree in range(len(trees)):
            nodes, first = splat(1.0), tree * LEAVES
            for level in range(DEPTH):
                children = nodes + nodes
                for node in range(1 << level, 2 << level):
                    found = load(bins, element(places, first + node) * LANES)
                    above = greater(found, element(trees, 2 * first + node))
                    children = fma(equal(nodes, node), above, children)
                nodes = children
            at = (group * margins.shape[1] + element(labels, tree)) * LANES
            total = load(margins, at)
            for node in range(LEAVES, 2 * LEAVES):
                total = fma(equal(nodes, node), element(trees, 2 * first + node), total)
            store(margins, at, total)
