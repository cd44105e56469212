"""Fuzzy ART's loops, for dense and for sparse rows.

A prototype is kept as its box, `low` to `high`, with W = (low, 1 − high). The *size* of a box is
the sum of its sides, and its *span* with a row is the size it would have with the row inside. With
d features, |W| = d − size and |A ∧ W| = d − span. In this form a row inside a box gives exactly
its size, so float32 can order nested boxes, and a side that is zero at zero needs no storage.
"""

from typing import Any, NamedTuple

import numpy as np

from skml_ext._compute.jit import by_layout, frozen, kernel, subroutine
from skml_ext._compute.rows import Rows, SparseRows
from skml_ext._compute.simd import (
    LANES,
    Vector,
    aligned_zeros,
    element,
    lane_sum,
    load,
    maximum,
    minimum,
    padded,
    splat,
    store,
)
from skml_ext._core.types import Array

ABSENT = -1


class Settings(NamedTuple):
    n_features: int
    vigilance: float
    choice: float
    learning_rate: float
    match_tracking: bool


class Prototypes(NamedTuple):
    """Per prototype. Those of one ART_b node form a list, from `newest[node]` by `older`."""

    node: Array
    support: Array
    size: Array
    older: Array


class Rivals(NamedTuple):
    """Scratch space: the prototypes that pass vigilance for the current row."""

    prototype: Array
    overlap: Array
    activation: Array


class Sides(NamedTuple):
    """The stored sides of sparse boxes. `earlier` chains those of one group and feature."""

    prototype: Array
    feature: Array
    low: Array
    high: Array
    earlier: Array


class SparseExtents(NamedTuple):
    """Per sparse box: its span with the zero row, and the sides that its first row gave it."""

    zero_span: Array
    first_side: Array
    end_side: Array


@subroutine
def _group(node: int, settings: Settings) -> int:
    """The prototypes that compete for a row: all of them, or those of its node."""
    return 0 if settings.match_tracking else node


@subroutine
def _match(
    prototype: int, span: float, size: float, settings: Settings, search: Rivals, found: int
) -> int:
    """Add a prototype to the search if it passes vigilance; return the search's new length."""
    overlap = settings.n_features - np.float64(span)
    search.prototype[found], search.overlap[found] = prototype, overlap
    search.activation[found] = overlap / (settings.choice + settings.n_features - size)
    return found + int(overlap / settings.n_features >= settings.vigilance)


@subroutine
def _most_active(search: Rivals, found: int, to_beat: float) -> int:
    """The place in the search of the leader among overlaps above `to_beat`. Ties go by age."""
    best, highest = ABSENT, -1.0
    for k in range(found):
        if search.overlap[k] > to_beat and (
            search.activation[k] > highest
            or (search.activation[k] == highest and search.prototype[k] < search.prototype[best])
        ):
            best, highest = k, search.activation[k]
    return best


@subroutine
def _choose(node: int, nodes: Array, search: Rivals, found: int) -> int:
    """The most active prototype that may learn the row."""
    best = _most_active(search, found, -1.0)
    while best != ABSENT and nodes[search.prototype[best]] != node:
        best = _most_active(search, found, search.overlap[best])  # Match tracking.
    return ABSENT if best == ABSENT else search.prototype[best]


@subroutine
def _new_category(new: int, node: int, prototypes: Prototypes, newest: Array) -> None:
    prototypes.node[new], prototypes.older[new] = node, newest[node]
    newest[node] = new


@subroutine
def side_with(value: Vector, low: Vector, high: Vector) -> Vector:
    return maximum(value, high) - minimum(value, low)


def _dense_span(rows: Array, row: int, boxes: Array, prototype: int) -> float:
    width, span = rows.shape[1], splat(0)
    for i in range(0, width, LANES):
        box = 2 * width * prototype + i
        span += side_with(load(rows, row * width + i), load(boxes, box), load(boxes, box + width))
    return lane_sum(span)


def _sparse_span(rows: SparseRows, row: int, terms: Any, prototype: int) -> float:
    zero_span, magnitude, shared = terms
    return element(zero_span, prototype) + magnitude + element(shared, prototype)


_span = by_layout(_dense_span, _sparse_span)


@subroutine
def _search(
    rows: Rows,
    row: int,
    boxes: Any,
    node: int,
    settings: Settings,
    prototypes: Prototypes,
    newest: Array,
    count: int,
    search: Rivals,
) -> int:
    """The prototype that learns a row, or ABSENT."""
    found, most_overlap, prototype = 0, 0.0, newest[node]
    while prototype != ABSENT:
        span = _span(rows, row, boxes, prototype)
        most_overlap = max(most_overlap, settings.n_features - np.float64(span))
        found = _match(prototype, span, prototypes.size[prototype], settings, search, found)
        prototype = prototypes.older[prototype]
    if settings.match_tracking and found:
        # Another node's prototype matters only if it raises the vigilance past the leader's match.
        leader = _most_active(search, found, -1.0)
        for rival in range(count):
            span = _span(rows, row, boxes, rival)
            overlap = settings.n_features - np.float64(span)
            if overlap >= search.overlap[leader] and prototypes.node[rival] != node:
                found = _match(rival, span, prototypes.size[rival], settings, search, found)
                if overlap >= most_overlap and (
                    search.activation[found - 1] > search.activation[leader]
                ):
                    return ABSENT
    return _choose(node, prototypes.node, search, found)


@kernel
def learn_dense(
    rows: Array,
    order: Array,
    nodes: Array,
    settings: Settings,
    prototypes: Prototypes,
    newest: Array,
    search: Rivals,
    boxes: Array,
    count: int,
    winners: Array,
) -> int:
    """Present rows in `order`; record who learned each, and return the number of prototypes."""
    width = rows.shape[1]
    kept_share = 1 - settings.learning_rate
    for row in order:
        x, node = row * width, nodes[row]
        winner = _search(rows, row, boxes, node, settings, prototypes, newest, count, search)
        if winner == ABSENT:
            winner = count
            count += 1
            _new_category(winner, node, prototypes, newest)
            for i in range(0, width, LANES):
                store(boxes, 2 * width * winner + i, load(rows, x + i))
                store(boxes, 2 * width * winner + width + i, load(rows, x + i))
        else:
            box, sides = 2 * width * winner, splat(0)
            for i in range(0, width, LANES):
                low, high = load(boxes, box + i), load(boxes, box + width + i)
                lowest, highest = minimum(load(rows, x + i), low), maximum(load(rows, x + i), high)
                low = lowest + kept_share * (low - lowest)
                high = highest + kept_share * (high - highest)
                store(boxes, box + i, low)
                store(boxes, box + width + i, high)
                sides += high - low
            prototypes.size[winner] = lane_sum(sides)
        prototypes.support[winner] += 1
        winners[row] = winner
    return count


@subroutine
def _slot(
    table: Array, group: int, feature: int, sides: Sides, nodes: Array, settings: Settings
) -> int:
    """Where the hash table keeps, or would keep, the latest side of a group and feature."""
    slot = ((group * 0x1F3D5B79 + feature) * 0x2545F4914F6CDD1D >> 29) & (len(table) - 1)
    while True:
        side = table[slot]
        if side == ABSENT or (
            sides.feature[side] == feature
            and _group(nodes[sides.prototype[side]], settings) == group
        ):
            return slot
        slot = (slot + 1) & (len(table) - 1)


@subroutine
def _chain(side: int, table: Array, sides: Sides, nodes: Array, settings: Settings) -> None:
    group = _group(nodes[sides.prototype[side]], settings)
    slot = _slot(table, group, sides.feature[side], sides, nodes, settings)
    sides.earlier[side] = table[slot]
    table[slot] = side


@kernel
def rehash(table: Array, sides: Sides, n_sides: int, nodes: Array, settings: Settings) -> None:
    for side in range(n_sides):
        _chain(side, table, sides, nodes, settings)


@subroutine
def _length_with(value: float | np.float32, low: float, high: float) -> float:
    """The length of a side once it holds `value`."""
    return np.float64(high if high > value else value) - np.float64(low if low < value else value)


@subroutine
def _shared(value: float, low: float, high: float) -> float:
    """What a stored side takes off the span that a non-zero would add without it."""
    return _length_with(value, low, high) - _length_with(np.float32(0), low, high) - abs(value)


@subroutine
def _stretch(
    side: int, value: float, kept_share: float, sides: Sides, size: Array, zero_span: Array
) -> None:
    old_low, old_high, zero = sides.low[side], sides.high[side], np.float32(0)
    if value < old_low:
        sides.low[side] = value + kept_share * (old_low - value)
    if value > old_high:
        sides.high[side] = value + kept_share * (old_high - value)
    low, high, prototype = sides.low[side], sides.high[side], sides.prototype[side]
    size[prototype] += _length_with(low, low, high) - _length_with(old_low, old_low, old_high)
    zero_span[prototype] += _length_with(zero, low, high) - _length_with(zero, old_low, old_high)


@kernel
def learn_sparse(
    rows: SparseRows,
    order: Array,
    nodes: Array,
    settings: Settings,
    prototypes: Prototypes,
    newest: Array,
    search: Rivals,
    extents: SparseExtents,
    sides: Sides,
    table: Array,
    shared: Array,
    scattered: Array,
    count: int,
    n_sides: int,
    winners: Array,
) -> tuple[int, int]:
    """`learn_dense` for sparse rows. `shared` and `scattered` are scratch space, left at zero."""
    kept_share = 1 - settings.learning_rate
    for row in order:
        node, magnitude = nodes[row], 0.0
        group, entries = _group(node, settings), range(rows.starts[row], rows.starts[row + 1])
        for entry in entries:
            value = rows.values[entry]
            magnitude += abs(value)
            side = table[_slot(table, group, rows.columns[entry], sides, prototypes.node, settings)]
            # A node's first row has nothing to choose from.
            while side != ABSENT and newest[node] != ABSENT:
                shared[sides.prototype[side]] += _shared(value, sides.low[side], sides.high[side])
                side = sides.earlier[side]
        terms = extents.zero_span, magnitude, shared
        winner = _search(rows, row, terms, node, settings, prototypes, newest, count, search)
        for prototype in range(count if settings.match_tracking else 0):
            shared[prototype] = 0
        prototype = newest[node]
        while prototype != ABSENT:
            shared[prototype], prototype = 0, prototypes.older[prototype]

        is_new = winner == ABSENT
        if is_new:
            winner = count
            count += 1
            _new_category(winner, node, prototypes, newest)
            extents.zero_span[winner] = magnitude
            extents.first_side[winner] = n_sides
            extents.end_side[winner] = n_sides + rows.starts[row + 1] - rows.starts[row]
        else:
            # Only the first row's sides can leave out 0, so only they feel a missing feature.
            for entry in entries:
                scattered[rows.columns[entry]] = rows.values[entry]
            for side in range(extents.first_side[winner], extents.end_side[winner]):
                value = scattered[sides.feature[side]]
                _stretch(side, value, kept_share, sides, prototypes.size, extents.zero_span)
        for entry in entries:
            feature, value, side = rows.columns[entry], rows.values[entry], ABSENT
            scattered[feature] = 0
            if not is_new:
                side = table[_slot(table, group, feature, sides, prototypes.node, settings)]
                while side != ABSENT and sides.prototype[side] != winner:
                    side = sides.earlier[side]
            if side == ABSENT:
                side = n_sides
                n_sides += 1
                sides.prototype[side], sides.feature[side] = winner, feature
                sides.low[side] = sides.high[side] = value if is_new else 0
                _chain(side, table, sides, prototypes.node, settings)
            if side >= extents.end_side[winner]:
                _stretch(side, value, kept_share, sides, prototypes.size, extents.zero_span)
        prototypes.support[winner] += 1
        winners[row] = winner
    return count, n_sides


def tiled(boxes: Array, n_features: int) -> tuple[Array, Array]:
    """The sizes of dense boxes, and the boxes as `dense_spans` reads them."""
    tiles = aligned_zeros(padded(len(boxes)) // LANES, n_features, 2, LANES)
    sizes = np.zeros(len(boxes), np.float32)
    _tile(frozen(boxes), tiles, sizes)
    return sizes, tiles


@kernel
def _tile(boxes: Array, tiles: Array, sizes: Array) -> None:
    """Lay 16 boxes side by side in the lanes, and add up sizes in `dense_spans`' order."""
    for prototype in range(len(boxes)):
        tile, lane = prototype // LANES, prototype % LANES
        for i in range(tiles.shape[1]):
            low, high = boxes[prototype, 0, i], boxes[prototype, 1, i]
            tiles[tile, i, 0, lane], tiles[tile, i, 1, lane] = low, high
            sizes[prototype] += high - low


@kernel
def dense_spans(rows: Array, first: int, tiles: Array, spans: Array) -> None:
    """Fill `spans` for the rows from `first` on, four rows by 16 boxes at a time."""
    n_features, width, stride = tiles.shape[1], rows.shape[1], spans.shape[1]
    in_fours = len(spans) - len(spans) % 4
    for tile in range(len(tiles)):
        start = tile * n_features * 2 * LANES
        for row in range(0, in_fours, 4):
            x = (first + row) * width
            a = b = c = d = splat(0)
            for i in range(n_features):
                low = load(tiles, start + 2 * LANES * i)
                high = load(tiles, start + 2 * LANES * i + LANES)
                a += side_with(splat(element(rows, x + i)), low, high)
                b += side_with(splat(element(rows, x + width + i)), low, high)
                c += side_with(splat(element(rows, x + 2 * width + i)), low, high)
                d += side_with(splat(element(rows, x + 3 * width + i)), low, high)
            out = row * stride + tile * LANES
            store(spans, out, a)
            store(spans, out + stride, b)
            store(spans, out + 2 * stride, c)
            store(spans, out + 3 * stride, d)
        for row in range(in_fours, len(spans)):
            a = splat(0)
            for i in range(n_features):
                low = load(tiles, start + 2 * LANES * i)
                high = load(tiles, start + 2 * LANES * i + LANES)
                a += side_with(splat(element(rows, (first + row) * width + i)), low, high)
            store(spans, row * stride + tile * LANES, a)


@kernel
def sparse_spans(
    rows: SparseRows, first: int, by_feature: Array, sides: Sides, zero_span: Array, spans: Array
) -> None:
    """`dense_spans` for sparse rows. `sides` is sorted by feature, at the offsets `by_feature`."""
    for row in range(len(spans)):
        entries = range(rows.starts[first + row], rows.starts[first + row + 1])
        out, magnitude = spans[row], 0.0
        for entry in entries:
            magnitude += abs(rows.values[entry])
        for prototype in range(len(out)):
            out[prototype] = zero_span[prototype] + magnitude
        for entry in entries:
            feature, value = rows.columns[entry], rows.values[entry]
            for side in range(by_feature[feature], by_feature[feature + 1]):
                out[np.uint32(element(sides.prototype, side))] += _shared(
                    value, element(sides.low, side), element(sides.high, side)
                )
