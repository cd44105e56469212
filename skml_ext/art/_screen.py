"""Prediction with many dense boxes, which skips those that cannot fire.

A row's distance from a box is at least what sticks out beyond the sides that face it. In bytes,
that bound costs an eighth of the distance, and rules out most boxes. The others are measured with
the very roundings of the full scan, so the answer is the same to the last bit.
"""

from typing import NamedTuple

import numpy as np

from skml_ext._compute.jit import frozen, kernel, subroutine
from skml_ext._compute.simd import (
    LANES,
    aligned_zeros,
    element,
    greater,
    lane_max,
    load,
    maximum,
    padded,
    splat,
    store,
)
from skml_ext._core.types import Array
from skml_ext.art import _kernels as kernels
from skml_ext.art._vectors import (
    BYTE_LANES,
    GAPS_AT_ONCE,
    add_columns,
    lanes_at_least,
    load_times,
    lowest_bit,
    store_gaps,
)
from skml_ext.art._voting import (
    GRADED_RULE,
    RANGE_RULE,
    WINNER_RULE,
    Fired,
    Readout,
    activation,
    fire,
    least_kept,
    sample_step,
)

SCREEN_ROWS = 128

# Measuring one box alone costs several times its part in a full scan.
_MOST_MEASURED = 0.125
_MOST_SCANNED, _FIRST_OUTLYING = 0.5, 128
# A row's feature is left out of the bound unless it sticks out of this share of the boxes: the
# first while few boxes remain even so, and else the second.
_COARSE, _FINE, _FEW_REMAIN = 0.3, 0.03, 0.004


class Codes(NamedTuple):
    """Boxes in bytes: how many `unit`s each side lies from the `middle` of its feature.

    `sides` has the shape (tiles, 2 · features, 128), and `usual` holds its two quantiles. A box's
    activation is at most its `ceiling`, less `slope` for each unit that a row sticks out.
    """

    middle: Array
    unit: float
    sides: Array
    usual: Array
    ceiling: Array
    slope: Array


class Pairs(NamedTuple):
    row: Array
    prototype: Array
    span: Array


class Screen:
    """Built for one network and one value of the choice parameter, whose `gains` it holds."""

    def __init__(self, boxes: Array, n_features: int, choice: float, gains: Array) -> None:
        self.choice = choice
        self._boxes, self._n_features, self._gains = frozen(boxes), n_features, frozen(gains)
        low, high = boxes[:, 0, :n_features], boxes[:, 1, :n_features]
        sizes = (high - low).sum(axis=1, dtype=np.float64)
        # More than float32 can lose in a span.
        error = n_features * (n_features + 16) * 2.0**-23
        self._core = np.median(boxes[:: 1 + len(boxes) // 512, :, :n_features], axis=0)
        self._codes = _encode(low, high, self._core, (n_features - sizes + error) * gains, gains)

        # A row is no farther from a box than from the core, plus what the box leaves of the core.
        left = np.maximum(np.maximum(low - self._core[0], self._core[1] - high), 0)
        floors = (n_features - sizes - left.sum(axis=1, dtype=np.float64) - 2 * error) * gains
        outlying = np.argsort(floors)
        self._floors, self._outlying_gains = floors[outlying], gains[outlying]
        self._outlying_tiles = kernels.tiled(boxes[outlying], n_features)[1]
        self._most_gain, self._coarse = gains.max(), False
        sample = slice(None, None, sample_step(len(boxes)))
        self._sample_tiles = kernels.tiled(boxes[sample].copy(), n_features)[1]
        self._sample_gains = gains[sample].copy()

    def fire(self, rows: Array, readout: Readout) -> Fired | None:
        """The prototypes that each row keeps, or None if too few can be ruled out."""
        lowest = np.zeros(len(rows))
        if readout.rule == GRADED_RULE:
            lowest = self._lowest_of(rows, self._sample_tiles, self._sample_gains, GRADED_RULE)
        elif readout.rule == RANGE_RULE:
            if (found := self._lowest_activations(rows)) is None:
                return None
            lowest = found
        rows, codes, n_boxes = frozen(rows), self._codes, len(self._gains)
        gaps = np.empty((len(codes.sides), len(rows), BYTE_LANES), np.uint16)
        shape = len(rows), padded(self._n_features)
        offsets, words = np.zeros(shape, np.uint32), np.zeros(shape, np.uint32)
        _bound(
            rows,
            codes,
            codes.usual[int(self._coarse)],
            offsets,
            words,
            np.empty(len(rows), np.int64),
            gaps,
        )

        room = padded(max(LANES * len(rows), int(_MOST_MEASURED * len(rows) * n_boxes)))
        pairs = Pairs(*(np.empty(room + BYTE_LANES, t) for t in (np.int32, np.int32, np.float32)))
        scratch, highest = aligned_zeros(LANES * rows.shape[1]), np.empty(len(rows))
        _most_promising(gaps, codes, pairs, scratch, highest)
        _measure(rows, self._boxes, pairs, LANES * len(rows), scratch)
        seeds = slice(LANES * len(rows))
        overlaps = np.maximum(self._n_features - pairs.span[seeds].astype(np.float64), 0)
        reached = overlaps * self._gains[pairs.prototype[seeds]]
        reached = reached.reshape(-1, LANES).max(axis=1)
        count = _shortlist(gaps, codes, readout, lowest, reached, highest, pairs)
        self._coarse = 0 <= count < _FEW_REMAIN * (1 + 2 * self._coarse) * len(rows) * n_boxes
        if count < 0:
            return None
        _measure(rows, self._boxes, pairs, count, scratch)
        fired = Fired.with_room(len(rows) + 1, count)._replace(lowest=lowest, highest=reached)
        _keep(pairs, count, self._n_features, self._gains, readout, fired)
        return fired

    def _lowest_of(self, rows: Array, tiles: Array, gains: Array, rule: int) -> Array:
        """`Fired.lowest`, among as many of the tiles' boxes as there are `gains`."""
        spans = np.empty((len(rows), padded(len(gains))), np.float32)
        kernels.dense_spans(rows, 0, tiles[: spans.shape[1] // LANES], spans)
        fired = Fired.with_room(len(rows), spans.size)
        fire(spans, self._n_features, gains, Readout(self.choice, rule, 0.0), fired)
        return fired.lowest

    def _lowest_activations(self, rows: Array) -> Array | None:
        """T_min: only boxes far from the core can have it."""
        values, (low, high) = rows[:, : self._n_features], self._core
        reach = abs(values - np.clip(values, low, high)).sum(axis=1, dtype=float) * self._most_gain
        lowest, unsure = np.full(len(rows), np.inf), np.arange(len(rows))
        start, end = 0, _FIRST_OUTLYING
        while True:
            tiles, gains = self._outlying_tiles[start // LANES :], self._outlying_gains[start:end]
            found = self._lowest_of(rows[unsure], tiles, gains, WINNER_RULE)
            lowest[unsure] = np.minimum(lowest[unsure], found)
            needed = np.searchsorted(self._floors, lowest + reach, side="right")
            if len(unsure := np.flatnonzero(needed > end)) == 0:
                return lowest
            if needed.mean() > _MOST_SCANNED * len(self._floors):
                return None
            start, end = end, padded(int(np.median(needed[unsure])) + _FIRST_OUTLYING)


def _encode(low: Array, high: Array, core: Array, ceiling: Array, gains: Array) -> Codes:
    (n_boxes, n_features), middle = low.shape, core.mean(axis=0, dtype=np.float64)
    reach = np.maximum(high.max(axis=0) - middle, middle - low.min(axis=0))
    unit, n_tiles = float(reach.max() or 1) / 255, -(-n_boxes // BYTE_LANES)
    sides = np.zeros((n_tiles * BYTE_LANES, n_features, 2), np.uint8)
    for side, distance in enumerate((high - middle, middle - low)):
        sides[:n_boxes, :, side] = np.ceil(distance / unit).clip(0, 255)
    sides = sides.reshape(n_tiles, BYTE_LANES, -1)
    usual = np.quantile(
        sides[: max(1, n_tiles - 1) : 1 + n_tiles // 4], [_FINE, _COARSE], axis=(0, 1)
    )
    tiles = aligned_zeros(n_tiles, 2 * n_features, BYTE_LANES // 4).view(np.uint8)
    tiles[:] = sides.swapaxes(1, 2)
    limits = aligned_zeros(2, n_tiles * BYTE_LANES)
    limits[0] = -np.inf
    limits[:, :n_boxes] = ceiling, unit * gains
    return Codes(middle, unit, tiles, usual, *limits)


@kernel
def _bound(
    rows: Array,
    codes: Codes,
    usual: Array,
    offsets: Array,
    words: Array,
    lengths: Array,
    gaps: Array,
) -> None:
    """Fill `gaps` with how many units, at least, each row sticks out of each box."""
    for row in range(len(rows)):
        length = 0
        for feature in range(len(codes.middle)):
            away = (rows[row, feature] - codes.middle[feature]) / codes.unit
            side, code = 2 * feature + (away < 0), int(abs(away) if abs(away) < 255 else 255)
            tells = code > usual[side]
            offsets[row, length], words[row, length] = side * BYTE_LANES, tells * code * 0x01010101
            length += tells
        lengths[row] = (length + GAPS_AT_ONCE - 1) // GAPS_AT_ONCE
    for tile in range(len(gaps)):
        start = tile * codes.sides.shape[1] * BYTE_LANES
        for row in range(len(rows)):
            out, at = (tile * len(rows) + row) * BYTE_LANES, row * words.shape[1]
            store_gaps(codes.sides, start, gaps, out, offsets, at, words, at, lengths[row])


@subroutine
def _ceilings(gaps: Array, codes: Codes, tile: int, row: int, lane: int) -> Array:
    """No activation of 16 boxes is above these."""
    box, gap = tile * BYTE_LANES + lane, (tile * gaps.shape[1] + row) * BYTE_LANES + lane
    return load(codes.ceiling, box) - load_times(gaps, gap, load(codes.slope, box))


@kernel
def _most_promising(
    gaps: Array, codes: Codes, pairs: Pairs, scratch: Array, highest: Array
) -> None:
    """Pair each row with the box of the highest ceiling in each lane, and note the highest."""
    for row in range(gaps.shape[1]):
        best, tiles = splat(-np.inf), splat(0)
        for tile in range(len(gaps)):
            here = _ceilings(gaps, codes, tile, row, 0)
            for lane in range(LANES, BYTE_LANES, LANES):
                here = maximum(here, _ceilings(gaps, codes, tile, row, lane))
            tiles, best = maximum(tiles, greater(here, best) * tile), maximum(here, best)
        store(scratch, 0, tiles)
        highest[row] = lane_max(best)
        for k in range(LANES):
            tile, box = int(scratch[k]), k
            for lane in range(0, BYTE_LANES, LANES):
                if lanes_at_least(_ceilings(gaps, codes, tile, row, lane), best) >> k & 1:
                    box = tile * BYTE_LANES + lane + k
            pairs.row[row * LANES + k], pairs.prototype[row * LANES + k] = row, box


@kernel
def _shortlist(
    gaps: Array,
    codes: Codes,
    readout: Readout,
    lowest: Array,
    reached: Array,
    highest: Array,
    pairs: Pairs,
) -> int:
    """List the pairs that may fire, with T_max from `reached` to `highest`; −1 if too many."""
    for row in range(len(lowest)):
        # The cut is concave in T_max, so it is least at one end.
        cut = least_kept(readout, lowest[row], reached[row])
        other = least_kept(readout, lowest[row], highest[row])
        highest[row] = (cut if cut < other else other) - 2.0**-22
        if highest[row] <= 0:
            return -1
    count = 0
    for tile in range(len(gaps)):
        for row in range(len(lowest)):
            if count + BYTE_LANES + LANES > len(pairs.row):
                return -1
            for first in range(0, BYTE_LANES, 64):
                bits, limit = 0, splat(highest[row])
                for lane in range(0, 64, LANES):
                    ceilings = _ceilings(gaps, codes, tile, row, first + lane)
                    bits |= lanes_at_least(ceilings, limit) << lane
                while bits:
                    pairs.row[count] = row
                    pairs.prototype[count] = tile * BYTE_LANES + first + lowest_bit(bits)
                    count, bits = count + 1, bits & (bits - 1)
    return count


@kernel
def _measure(rows: Array, boxes: Array, pairs: Pairs, count: int, scratch: Array) -> None:
    """Fill in the pairs' spans, adding up the features in the order that `dense_spans` does."""
    width = rows.shape[1]
    for first in range(0, count, LANES):
        for lane in range(LANES):
            pair = first + lane if first + lane < count else first
            x, box = element(pairs.row, pair) * width, element(pairs.prototype, pair) * 2 * width
            for i in range(0, width, LANES):
                low, high = load(boxes, box + i), load(boxes, box + width + i)
                side = kernels.side_with(load(rows, x + i), low, high)
                store(scratch, (i + lane) * LANES, side)
        spans = splat(0)
        for i in range(0, width, LANES):
            spans = add_columns(scratch, i * LANES, spans)
        store(pairs.span, first, spans)


@kernel
def _keep(
    pairs: Pairs,
    count: int,
    n_features: int,
    gains: Array,
    readout: Readout,
    fired: Fired,
) -> None:
    """`fire` for measured pairs. `fired` comes with T_min, and a spare place in `starts`."""
    lowest, highest = fired.lowest, fired.highest
    for pair in range(count):
        row = pairs.row[pair]
        value = activation(pairs.span[pair], n_features, gains[pairs.prototype[pair]])
        highest[row] = value if value > highest[row] else highest[row]
        fired.starts[row + 2] += 1
    for row in range(len(lowest)):
        fired.starts[row + 2] += fired.starts[row + 1]
    for pair in range(count):
        row, prototype = pairs.row[pair], pairs.prototype[pair]
        at = fired.starts[row + 1]
        fired.prototypes[at], fired.starts[row + 1] = prototype, at + 1
        fired.activations[at] = activation(pairs.span[pair], n_features, gains[prototype])
    end = start = 0
    for row in range(len(lowest)):
        cut, stop = least_kept(readout, lowest[row], highest[row]), fired.starts[row + 1]
        for entry in range(start, stop):
            fired.prototypes[end], fired.activations[end] = (
                fired.prototypes[entry],
                fired.activations[entry],
            )
            end += fired.activations[entry] >= cut
        if readout.rule == WINNER_RULE:
            fired.activations[fired.starts[row]], end = 1.0, fired.starts[row] + 1
        fired.starts[row + 1], start = end, stop
