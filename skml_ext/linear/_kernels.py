"""Dual coordinate descent for the squared hinge (Hsieh et al., 2008), a label in each lane."""

from skml_ext._compute.jit import kernel, subroutine
from skml_ext._compute.rows import SparseRows
from skml_ext._compute.simd import (
    LANES,
    Vector,
    element,
    fma,
    greater,
    lane_max,
    load,
    maximum,
    prefetch,
    splat,
    store,
)
from skml_ext._core.types import Array

# A row rests once every label's margin is this far on the right side.
_SAFE_MARGIN = 1.1
_ROWS_AHEAD = 2


@subroutine
def _product(rows: SparseRows, row: int, weights: Array, stride: int, lane: int) -> Vector:
    """A row times 16 columns of `weights`, whose last row holds the intercepts."""
    columns, values = rows.columns, rows.values
    entry, end = element(rows.starts, row), element(rows.starts, row + 1)
    # Four sums, so that an addition need not wait for the one before.
    a = load(weights, (len(weights) - 1) * stride + lane)
    b = c = d = splat(0.0)
    while entry + 4 <= end:
        a = fma(element(values, entry), load(weights, element(columns, entry) * stride + lane), a)
        entry += 1
        b = fma(element(values, entry), load(weights, element(columns, entry) * stride + lane), b)
        entry += 1
        c = fma(element(values, entry), load(weights, element(columns, entry) * stride + lane), c)
        entry += 1
        d = fma(element(values, entry), load(weights, element(columns, entry) * stride + lane), d)
        entry += 1
    while entry < end:
        a = fma(element(values, entry), load(weights, element(columns, entry) * stride + lane), a)
        entry += 1
    return (a + b) + (c + d)


@kernel
def fill_margins(rows: SparseRows, which: Array, weights: Array, margins: Array) -> None:
    width = weights.shape[1]
    for place in range(len(which)):
        for lane in range(0, width, LANES):
            store(margins, place * width + lane, _product(rows, which[place], weights, width, lane))


@kernel
def descend(
    rows: SparseRows,
    norms: Array,
    order: Array,
    costs: Array,
    scale: float,
    duals: Array,
    weights: Array,
    gains: Array,
) -> int:
    """Visit the rows in `order`, and move those that still matter to its front. Return their count.

    `scale * costs` is twice each cell's weight in the loss, negated for a negative cell.
    `gains` receives twice what the pass added to each label's dual objective.
    """
    n_active, gained, intercept = 0, splat(0.0), (len(weights) - 1) * LANES
    for place in range(len(order)):
        row, coming = order[place], order[min(place + _ROWS_AHEAD, len(order) - 1)]
        prefetch(costs, coming * LANES)
        prefetch(duals, coming * LANES)
        for entry in range(rows.starts[coming], rows.starts[coming + 1], LANES):
            prefetch(rows.columns, entry)
            prefetch(rows.values, entry)
        signed = load(costs, row * LANES)
        sign, cost = greater(signed, 0.0) * 2.0 - 1.0, abs(signed) * scale
        margin, old = sign * _product(rows, row, weights, LANES, 0), load(duals, row * LANES)
        curvature = fma(cost, norms[row], 1.0)
        new = maximum(old + (cost * (1.0 - margin) - old) / curvature, 0.0)
        step = new - old
        if lane_max(abs(step)) > 0:
            store(duals, row * LANES, new)
            gained += step * step * curvature / maximum(cost, 1e-30)
            step *= sign
            store(weights, intercept, load(weights, intercept) + step)
            for entry in range(rows.starts[row], rows.starts[row + 1]):
                at = element(rows.columns, entry) * LANES
                store(weights, at, fma(element(rows.values, entry), step, load(weights, at)))
        elif lane_max(cost * (_SAFE_MARGIN - margin)) <= 0:
            continue
        order[n_active] = row
        n_active += 1
    store(gains, 0, gained)
    return n_active
