"""The stump search, the weight update and prediction.

Weights are float32 in panels of shape (label groups, rows, 16), positive where the label is
relevant, negative where it is not, and 0 where it is unknown. Let a set of rows hold weights P and
M of the two signs for a label, and let a cut leave shares u and v of them on one side. The cut
lowers Z by its gain,

    Σ_labels √(P M) · [(√u − √v)² + (√(1 − u) − √(1 − v))²].

Square roots at every cut would take most of the time. So `bound_gains` bounds the gain over whole
blocks of cuts with additions, and `best_cut` evaluates only the blocks that could still win.
"""

from typing import NamedTuple

import numpy as np

from skml_ext._compute.jit import kernel, subroutine
from skml_ext._compute.simd import (
    LANES,
    Vector,
    element,
    fma,
    greater,
    lane_sum,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
)
from skml_ext._core.types import Array

# Weights stop shrinking here, well before arithmetic on them turns subnormal and slow.
_LEAST_WEIGHT = 1e-18
# Keeps a bound above its gain whatever the rounding.
_BOUND_MARGIN = 1.01
_LONGEST_BLOCK = 32
# Adding up this many float32 weights at a time, and those sums in float64, loses little.
_SUM_RUN = 64


class Sweeps(NamedTuple):
    """Rows in the order of a feature, from its lowest or highest value towards its median.

    Sweep 2f rises through feature f and sweep 2f + 1 falls. Neither holds the rows at the median,
    so a sparse feature costs only its non-zeros.
    """

    starts: Array  # of each sweep's entries
    rows: Array
    is_cut: Array  # whether the value changes after an entry


class Blocks(NamedTuple):
    """Neighbouring cuts that share one bound."""

    starts: Array  # of each sweep's blocks
    first: Array  # the entry of the block's first cut
    last: Array


@kernel
def restrict(sweeps: Sweeps, places: Array, result: Sweeps) -> None:
    """Keep the entries whose row has a place of 0 or more, and renumber the rows by it."""
    end = 0
    for sweep in range(len(sweeps.starts) - 1):
        start = end
        for entry in range(sweeps.starts[sweep], sweeps.starts[sweep + 1]):
            place = places[sweeps.rows[entry]]
            # Written whether kept or not: a branch here could not be predicted.
            result.rows[end], result.is_cut[end] = place, False
            end += place >= 0
            if end > start:
                result.is_cut[end - 1] |= sweeps.is_cut[entry]
        result.starts[sweep + 1] = end


@kernel
def plan_blocks(sweeps: Sweeps, n_rows: int, blocks: Blocks) -> None:
    """Group the cuts. A bound is tight while its block is short beside the rows on either side."""
    count = 0
    for sweep in range(len(sweeps.starts) - 1):
        start = sweeps.starts[sweep]
        block_end = start
        # A cut after all the rows divides nothing.
        for entry in range(start, min(sweeps.starts[sweep + 1], start + n_rows - 1)):
            if sweeps.is_cut[entry]:
                if entry >= block_end:
                    smaller_side = min(entry - start, n_rows - (entry - start))
                    block_end = entry + min(2 + smaller_side // 6, _LONGEST_BLOCK)
                    blocks.first[count] = entry
                    count += 1
                blocks.last[count - 1] = entry
        blocks.starts[sweep + 1] = count


@kernel
def sum_weights(weights: Array, rows: Array, totals: Array) -> None:
    """Add the rows' weights to totals[0] where relevant, and to totals[1] where not."""
    sums = np.empty(2 * LANES, dtype=np.float32)
    for group in range(len(weights)):
        panel = weights[group]
        for start in range(0, len(rows), _SUM_RUN):
            relevant = irrelevant = splat(0.0)
            for at in range(start, min(start + _SUM_RUN, len(rows))):
                weight = load(panel, element(rows, at) * LANES)
                relevant += maximum(weight, 0.0)
                irrelevant -= minimum(weight, 0.0)
            store(sums, 0, relevant)
            store(sums, LANES, irrelevant)
            for lane in range(LANES):
                totals[0, group * LANES + lane] += sums[lane]
                totals[1, group * LANES + lane] += sums[LANES + lane]


@kernel
def reweigh(weights: Array, rows: Array, factors: Array) -> None:
    """Multiply the rows' weights by factors[0] where relevant, and by factors[1] where not."""
    for group in range(len(weights)):
        panel = weights[group]
        up, down = load(factors[0], group * LANES), load(factors[1], group * LANES)
        for row in rows:
            weight = load(panel, row * LANES)
            relevant = greater(weight, 0.0) * maximum(weight * up, _LEAST_WEIGHT)
            irrelevant = greater(0.0, weight) * minimum(weight * down, -_LEAST_WEIGHT)
            store(panel, row * LANES, relevant + irrelevant)


@subroutine
def _label_terms(totals: Array, group: int) -> tuple[Vector, Vector, Vector]:
    """1/P, 1/M and √(P M) for a group of labels."""
    relevant, irrelevant = load(totals[0], group * LANES), load(totals[1], group * LANES)
    return (
        1.0 / maximum(relevant, _LEAST_WEIGHT),
        1.0 / maximum(irrelevant, _LEAST_WEIGHT),
        sqrt(relevant) * sqrt(irrelevant),
    )


@kernel
def bound_gains(
    weights: Array,
    rows: Array,
    totals: Array,
    sweeps: Sweeps,
    blocks: Blocks,
    first_sweep: int,
    end_sweep: int,
    shares: Array,
    bounds: Array,
) -> None:
    """Add to `bounds` a number that no gain in the block exceeds. `shares` is scratch space.

    (√u − √v)² = (u − v)² / (√u + √v)², and the divisor is at least |u − v| and at least
    2(u + v) − |u − v|, which only grows along a sweep. The other side is its mirror image.
    """
    for group in range(len(weights)):
        panel = weights[group]
        per_relevant, per_irrelevant, stake = _label_terms(totals, group)
        for place in range(len(rows)):
            weight = load(panel, rows[place] * LANES)
            share = fma(maximum(weight, 0.0), per_relevant, minimum(weight, 0.0) * per_irrelevant)
            store(shares, place * LANES, share)
        for sweep in range(first_sweep, end_sweep):
            entry = element(sweeps.starts, sweep)
            difference = mass = splat(0.0)  # u − v and u + v
            for block in range(element(blocks.starts, sweep), element(blocks.starts, sweep + 1)):
                first, last = element(blocks.first, block), element(blocks.last, block)
                while entry <= first:
                    share = load(shares, element(sweeps.rows, entry) * LANES)
                    difference += share
                    mass += abs(share)
                    entry += 1
                widest = abs(difference)
                near = mass + mass - widest
                while entry <= last:
                    share = load(shares, element(sweeps.rows, entry) * LANES)
                    difference += share
                    mass += abs(share)
                    widest = maximum(widest, abs(difference))
                    entry += 1
                widest = maximum(widest, 1e-9)
                near = maximum(near, widest)
                far = maximum(4.0 - (mass + mass) - abs(difference), widest)
                bound = stake * (widest * widest * (near + far) / (near * far))
                bounds[block] += _BOUND_MARGIN * lane_sum(bound)


@subroutine
def _add_gains(
    weights: Array, rows: Array, totals: Array, order: Array, wanted: Array, gains: Array
) -> None:
    """Add the gain of each `wanted` cut along one sweep's `order` to `gains`."""
    for group in range(len(weights)):
        panel = weights[group]
        per_relevant, per_irrelevant, stake = _label_terms(totals, group)
        relevant = irrelevant = splat(0.0)
        for at in range(len(order)):
            weight = load(panel, element(rows, element(order, at)) * LANES)
            relevant += maximum(weight, 0.0)
            irrelevant -= minimum(weight, 0.0)
            if wanted[at]:
                u = minimum(relevant * per_relevant, 1.0)
                v = minimum(irrelevant * per_irrelevant, 1.0)
                near, far = sqrt(u) - sqrt(v), sqrt(1.0 - u) - sqrt(1.0 - v)
                gains[at] += lane_sum(stake * fma(near, near, far * far))


@subroutine
def _most_promising(blocks: Blocks, bounds: Array) -> int:
    """The sweep with the highest bound."""
    favourite, highest = 0, 0.0
    for sweep in range(len(blocks.starts) - 1):
        for block in range(blocks.starts[sweep], blocks.starts[sweep + 1]):
            if element(bounds, block) > highest:
                favourite, highest = sweep, element(bounds, block)
    return favourite


@subroutine
def _mark_cuts(
    sweeps: Sweeps, blocks: Blocks, bounds: Array, sweep: int, to_beat: float, wanted: Array
) -> int:
    """Mark the sweep's cuts that could beat a gain, and return how far along it they reach."""
    start, length = sweeps.starts[sweep], 0
    for block in range(blocks.starts[sweep], blocks.starts[sweep + 1]):
        if element(bounds, block) > to_beat:
            first, end = blocks.first[block] - start, blocks.last[block] + 1 - start
            for at in range(length, first):
                wanted[at] = False
            for at in range(first, end):
                wanted[at] = element(sweeps.is_cut, start + at)
            length = end
    return length


@kernel
def best_cut(
    weights: Array,
    rows: Array,
    totals: Array,
    sweeps: Sweeps,
    blocks: Blocks,
    bounds: Array,
    to_beat: float,
) -> tuple[float, int]:
    """The highest gain above `to_beat` and the first entry that has it, or −1."""
    best, best_entry = to_beat, -1
    wanted, gains = np.empty(len(rows), dtype=np.bool_), np.empty(len(rows))
    # This sweep goes first, as its gain rules most others out.
    favourite = _most_promising(blocks, bounds)
    for turn in range(len(sweeps.starts) - 1):
        sweep = favourite if turn == 0 else turn - (turn <= favourite)
        length = _mark_cuts(sweeps, blocks, bounds, sweep, best, wanted)
        if length == 0:
            continue
        start = sweeps.starts[sweep]
        gains[:length] = 0.0
        _add_gains(weights, rows, totals, sweeps.rows[start : start + length], wanted, gains)
        for at in range(length):
            if gains[at] >= best and wanted[at] and (gains[at] > best or start + at < best_entry):
                best, best_entry = gains[at], start + at
    return best, best_entry


@kernel
def add_rules(
    X: Array, parents: Array, columns: Array, thresholds: Array, outputs: Array, margins: Array
) -> None:
    """Add the outputs of the nodes that each row reaches. Node 0 is the root, and rule r leads
    from node `parents[r]` to node 2r + 1, or to 2r + 2 above its threshold."""
    reached = np.ones((len(X), len(outputs)), dtype=np.bool_)
    for rule in range(len(parents)):
        for row in range(len(X)):
            above = X[row, columns[rule]] > thresholds[rule]
            applies = reached[row, parents[rule]]
            reached[row, 2 * rule + 1] = applies and not above
            reached[row, 2 * rule + 2] = applies and above
            if applies:
                node = 2 * rule + 1 + above
                for label in range(margins.shape[1]):
                    margins[row, label] += outputs[node, label]
