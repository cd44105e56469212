"""The loops of the one network behind every neural estimator.

All weights sit in one float32 array: the hidden layer's (features + 1) rows, then the output
layer's (hidden + 1) rows. A layer's last row is its biases, and rows are padded with zeros to
whole vectors. A target is its cell's weight, negative for an irrelevant label, and so 0 both in
the padding and where the label is unknown.
Every float32 array is two-dimensional, so that each subroutine is compiled only once.
"""

from typing import Any, TypeAlias

import numpy as np

from skml_ext._compute.jit import by_layout, kernel, subroutine
from skml_ext._compute.products import add_tile
from skml_ext._compute.rows import Rows, SparseRows
from skml_ext._compute.simd import (
    LANES,
    Vector,
    element,
    equal,
    exp,
    fma,
    greater,
    lane_max,
    lane_min,
    lane_sum,
    load,
    maximum,
    minimum,
    prefetch,
    splat,
    store,
    tanh,
)
from skml_ext._core.types import Array

# Features, hidden units, padded hidden units, padded outputs. Numba types a plain tuple fastest.
Shape: TypeAlias = tuple[int, int, int, int]
# The fields of a `Loss`, and whether its term for a whole row needs that row's weight.
LossTerms: TypeAlias = tuple[bool, float, bool]

# L2 drives unused weights towards subnormal numbers, which are a hundred times slower.
NEGLIGIBLE = 1e-12
# Rows between asking memory for a row and using it.
_AHEAD = 4


@subroutine
def flushed(weights: Vector) -> Vector:
    return weights * greater(abs(weights), NEGLIGIBLE)


@subroutine
def _add_product(
    A: Array, a: int, step: int, stride: int, B: Array, b: int, C: Array, c: int, sizes: Any
) -> None:
    """C += A B, where A's rows are `step` apart and its columns `stride` apart.

    Each sum runs in the same order whether its row is in a tile of eight or alone.
    """
    n_rows, n_inner, width = sizes
    in_eights = n_rows - n_rows % 8
    for lane in range(0, width, LANES):
        for row in range(0, in_eights, 8):
            out, at = c + row * width + lane, a + row * step
            starts = (
                at, at + step, at + 2 * step, at + 3 * step,
                at + 4 * step, at + 5 * step, at + 6 * step, at + 7 * step,
            )  # fmt: skip
            sums = (
                load(C, out), load(C, out + width), load(C, out + 2 * width),
                load(C, out + 3 * width), load(C, out + 4 * width), load(C, out + 5 * width),
                load(C, out + 6 * width), load(C, out + 7 * width),
            )  # fmt: skip
            totals = add_tile(A, starts, stride, B, b + lane, width, n_inner, sums)
            for place in range(8):
                store(C, out + place * width, totals[place])
        for row in range(in_eights, n_rows):
            total = load(C, c + row * width + lane)
            for k in range(n_inner):
                vector = load(B, b + k * width + lane)
                total = fma(element(A, a + row * step + k * stride), vector, total)
            store(C, c + row * width + lane, total)


@subroutine
def _sparse_row_product(
    rows: SparseRows, row: int, weights: Array, lane: int, width: int
) -> Vector:
    """One vector of a sparse row times the hidden layer, in two sums that run side by side."""
    even = odd = splat(0)
    entry, end = rows.starts[row], rows.starts[row + 1]
    while entry + 1 < end:
        first, second = element(rows.columns, entry), element(rows.columns, entry + 1)
        even = fma(element(rows.values, entry), load(weights, first * width + lane), even)
        odd = fma(element(rows.values, entry + 1), load(weights, second * width + lane), odd)
        entry += 2
    if entry < end:
        last = element(rows.columns, entry)
        even = fma(element(rows.values, entry), load(weights, last * width + lane), even)
    return even + odd


@subroutine
def _add_sparse_product(rows: SparseRows, row: int, weights: Array, out: Array, at: int) -> None:
    """Add a sparse row times the hidden layer to `out`. Four vectors at once share each fetch."""
    width = out.shape[1]
    in_fours = width - width % (4 * LANES)
    for lane in range(0, in_fours, 4 * LANES):
        to = at + lane
        s0, s1 = load(out, to), load(out, to + LANES)
        s2, s3 = load(out, to + 2 * LANES), load(out, to + 3 * LANES)
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            value, first = element(rows.values, entry), element(rows.columns, entry) * width + lane
            s0 = fma(value, load(weights, first), s0)
            s1 = fma(value, load(weights, first + LANES), s1)
            s2 = fma(value, load(weights, first + 2 * LANES), s2)
            s3 = fma(value, load(weights, first + 3 * LANES), s3)
        store(out, to, s0)
        store(out, to + LANES, s1)
        store(out, to + 2 * LANES, s2)
        store(out, to + 3 * LANES, s3)
    for lane in range(in_fours, width, LANES):
        product = _sparse_row_product(rows, row, weights, lane, width)
        store(out, at + lane, load(out, at + lane) + product)


@subroutine
def _add_sparse_outer(rows: SparseRows, row: int, deltas: Array, at: int, out: Array) -> None:
    width = deltas.shape[1]
    in_fours = width - width % (4 * LANES)
    for lane in range(0, in_fours, 4 * LANES):
        d0, d1 = load(deltas, at + lane), load(deltas, at + lane + LANES)
        d2, d3 = load(deltas, at + lane + 2 * LANES), load(deltas, at + lane + 3 * LANES)
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            value, to = element(rows.values, entry), element(rows.columns, entry) * width + lane
            store(out, to, fma(value, d0, load(out, to)))
            store(out, to + LANES, fma(value, d1, load(out, to + LANES)))
            store(out, to + 2 * LANES, fma(value, d2, load(out, to + 2 * LANES)))
            store(out, to + 3 * LANES, fma(value, d3, load(out, to + 3 * LANES)))
    for lane in range(in_fours, width, LANES):
        delta = load(deltas, at + lane)
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            to = element(rows.columns, entry) * width + lane
            store(out, to, fma(element(rows.values, entry), delta, load(out, to)))


def _dense_inputs(rows: Array, first: int, count: int, d: int, weights: Array, out: Array) -> None:
    width = rows.shape[1]
    _add_product(rows, first * width, width, 1, weights, 0, out, 0, (count, d, out.shape[1]))


def _sparse_inputs(rows: Any, first: int, count: int, d: int, weights: Array, out: Array) -> None:
    for row in range(count):
        _add_sparse_product(rows, first + row, weights, out, row * out.shape[1])


def _dense_slopes(rows: Array, first: int, count: int, d: int, deltas: Array, out: Array) -> None:
    width = rows.shape[1]
    _add_product(rows, first * width, 1, width, deltas, 0, out, 0, (d, count, deltas.shape[1]))


def _sparse_slopes(rows: Any, first: int, count: int, d: int, deltas: Array, out: Array) -> None:
    for row in range(count):
        _add_sparse_outer(rows, first + row, deltas, row * deltas.shape[1], out)


def _dense_step(rows: Array, last: int, row: int, d: int, weights: Array, state: Array) -> None:
    """One trip over the weights serves both the last row's update and this row's sums."""
    width, before, now = state.shape[1], last * rows.shape[1], row * rows.shape[1]
    for lane in range(0, width, LANES):
        change = load(state, lane)
        s0 = s1 = s2 = s3 = splat(0)
        for i in range(0, d - d % 4, 4):
            at = i * width + lane
            w0 = fma(element(rows, before + i), change, load(weights, at))
            w1 = fma(element(rows, before + i + 1), change, load(weights, at + width))
            w2 = fma(element(rows, before + i + 2), change, load(weights, at + 2 * width))
            w3 = fma(element(rows, before + i + 3), change, load(weights, at + 3 * width))
            s0 = fma(element(rows, now + i), w0, s0)
            s1 = fma(element(rows, now + i + 1), w1, s1)
            s2 = fma(element(rows, now + i + 2), w2, s2)
            s3 = fma(element(rows, now + i + 3), w3, s3)
            store(weights, at, w0)
            store(weights, at + width, w1)
            store(weights, at + 2 * width, w2)
            store(weights, at + 3 * width, w3)
        for i in range(d - d % 4, d):
            w0 = fma(element(rows, before + i), change, load(weights, i * width + lane))
            s0 = fma(element(rows, now + i), w0, s0)
            store(weights, i * width + lane, w0)
        store(state, width + lane, (s0 + s1) + (s2 + s3))


def _sparse_step(rows: Any, last: int, row: int, d: int, weights: Array, state: Array) -> None:
    width = state.shape[1]
    _add_sparse_outer(rows, last, state, 0, weights)
    for lane in range(0, width, LANES):
        store(state, width + lane, splat(0))
    _add_sparse_product(rows, row, weights, state, width)


def _fetch_dense(rows: Array, row: int, later_row: int) -> None:
    for at in range(row * rows.shape[1], (row + 1) * rows.shape[1], LANES):
        prefetch(rows, at)


def _fetch_sparse(rows: Any, row: int, later_row: int) -> None:
    prefetch(rows.starts, later_row)
    for entry in range(rows.starts[row], rows.starts[row + 1] + LANES, LANES):
        prefetch(rows.columns, entry)
        prefetch(rows.values, entry)


# Shuffled rows of a large X would each wait for memory.
_fetch = by_layout(_fetch_dense, _fetch_sparse)
# out += X W, for `count` rows from `first`.
_add_inputs = by_layout(_dense_inputs, _sparse_inputs)
# out += Xᵀ deltas.
_add_slopes = by_layout(_dense_slopes, _sparse_slopes)
# W += outer(X[last], state[0]), then state[1] = X[row] W.
_update_and_sum = by_layout(_dense_step, _sparse_step)


@subroutine
def _repeat(source: Array, at: int, out: Array, count: int) -> None:
    width = out.shape[1]
    for lane in range(0, width, LANES):
        for row in range(count):
            store(out, row * width + lane, load(source, at + lane))


@subroutine
def _add_rows(source: Array, count: int, out: Array, at: int) -> None:
    width = source.shape[1]
    for lane in range(0, width, LANES):
        total = load(out, at + lane)
        for row in range(count):
            total += load(source, row * width + lane)
        store(out, at + lane, total)


@subroutine
def _forward(
    rows: Rows, first: int, count: int, weights: Array, shape: Shape, hidden: Array, sums: Array
) -> None:
    """Fill `hidden`, and `sums` with the outputs before their tanh."""
    d, n_hidden, hidden_width, width = shape
    second = (d + 1) * hidden_width
    _repeat(weights, d * hidden_width, hidden, count)
    _add_inputs(rows, first, count, d, weights, hidden)
    for at in range(0, count * hidden_width, LANES):
        store(hidden, at, tanh(load(hidden, at)))
    _repeat(weights, second + n_hidden * width, sums, count)
    _add_product(hidden, 0, hidden_width, 1, weights, second, sums, 0, (count, n_hidden, width))


@subroutine
def _sides(target: Vector) -> tuple[Vector, Vector]:
    """1 for each relevant label, and 1 for each irrelevant one."""
    return greater(target, 0.0), greater(0.0, target)


@subroutine
def _row_weight(targets: Array, row: int) -> float:
    """The mean weight of the row's known cells."""
    total = count = splat(0)
    for at in range(row * targets.shape[1], (row + 1) * targets.shape[1], LANES):
        total, count = total + abs(load(targets, at)), count + greater(abs(load(targets, at)), 0.0)
    return lane_sum(total) / max(lane_sum(count), np.float32(1))


@subroutine
def _row_error(
    outputs: Array, at: int, targets: Array, row: int, loss: LossTerms, least_slope: float
) -> float:
    """Return a row's error, and replace its outputs by the error's slopes before the tanh.

    The squared error takes tanh's own slope to be at least `least_slope`.
    """
    pairwise, distance_weight, weighted = loss
    row_weight = _row_weight(targets, row) if weighted else np.float32(1)
    width = targets.shape[1]
    t = row * width
    if pairwise:
        below = above = n_relevant = n_irrelevant = splat(0)
        for lane in range(0, width, LANES):
            relevant, irrelevant = _sides(load(targets, t + lane))
            term = exp((irrelevant - relevant) * load(outputs, at + lane))
            below, above = fma(relevant, term, below), fma(irrelevant, term, above)
            n_relevant, n_irrelevant = n_relevant + relevant, n_irrelevant + irrelevant
        n_pairs = max(lane_sum(n_relevant) * lane_sum(n_irrelevant), np.float32(1))
        pull, push = lane_sum(above) / n_pairs, lane_sum(below) / n_pairs
        for lane in range(0, width, LANES):
            y, target = load(outputs, at + lane), load(targets, t + lane)
            relevant, irrelevant = _sides(target)
            slope = (irrelevant * push - relevant * pull) * exp((irrelevant - relevant) * y)
            store(outputs, at + lane, slope * fma(-y, y, 1.0) * row_weight)
        return pull * push * n_pairs * row_weight

    lowest, highest, distance = np.float32(2), np.float32(-2), np.float32(0)
    if distance_weight > 0:
        low, high = splat(lowest), splat(highest)
        for lane in range(0, width, LANES):
            y = load(outputs, at + lane)
            relevant, irrelevant = _sides(load(targets, t + lane))
            low = minimum(low, fma(y, relevant, fma(relevant, -2.0, 2.0)))
            high = maximum(high, fma(y, irrelevant, fma(irrelevant, 2.0, -2.0)))
        lowest, highest = lane_min(low), lane_max(high)
        if lowest < 2 and highest > -2:
            distance = np.float32(distance_weight) * np.exp(np.float32(0.5) * (highest - lowest))
            distance *= row_weight
    squares = splat(0)
    for lane in range(0, width, LANES):
        y, target = load(outputs, at + lane), load(targets, t + lane)
        relevant, irrelevant = _sides(target)
        miss = y - (relevant - irrelevant)
        weighted_miss = miss * abs(target)
        squares = fma(miss, weighted_miss, squares)
        extremes = irrelevant * equal(y, highest) - relevant * equal(y, lowest)
        steepness = maximum(fma(-y, y, 1.0), least_slope)
        store(outputs, at + lane, fma(extremes * 0.5, distance, weighted_miss) * steepness)
    return np.float32(0.5) * lane_sum(squares) + distance


@subroutine
def _penalised_ranges(shape: Shape) -> tuple[tuple[int, int], tuple[int, int]]:
    d, n_hidden, hidden_width, width = shape
    second = (d + 1) * hidden_width
    return (0, d * hidden_width), (second, second + n_hidden * width)


@subroutine
def dot(a: Array, i: int, b: Array, j: int, length: int) -> float:
    total = 0.0
    # Short float32 runs, added up in float64.
    for start in range(0, length, 32 * LANES):
        run = splat(0)
        for k in range(start, min(length, start + 32 * LANES), LANES):
            run = fma(load(a, i + k), load(b, j + k), run)
        total += lane_sum(run)
    return total


@subroutine
def _squared_norm(weights: Array, shape: Shape) -> float:
    total = 0.0
    for start, end in _penalised_ranges(shape):
        total += dot(weights, start, weights, start, end - start)
    return total


@kernel
def output_sums(rows: Rows, weights: Array, shape: Shape, hidden: Array, sums: Array) -> None:
    """Fill `sums` with each row's outputs before their tanh. `hidden` is scratch space."""
    for first in range(0, len(sums), len(hidden)):
        count = min(len(hidden), len(sums) - first)
        _forward(rows, first, count, weights, shape, hidden, sums[first : first + count])


@kernel
def objective(
    rows: Rows,
    targets: Array,
    weights: Array,
    shape: Shape,
    loss: LossTerms,
    alpha: float,
    scratch: tuple[Array, Array, Array, Array],
    gradient: Array,
) -> float:
    """Return E over all rows, and fill `gradient` unless it is empty."""
    d, n_hidden, hidden_width, width = shape
    hidden, outputs, deltas, transposed = scratch
    second = (d + 1) * hidden_width
    if gradient.size:
        for at in range(0, gradient.size, LANES):
            store(gradient, at, splat(0))
        for start, end in _penalised_ranges(shape):
            for at in range(start, end, LANES):
                store(gradient, at, alpha * load(weights, at))
        for label in range(len(transposed)):
            for unit in range(n_hidden):
                transposed[label, unit] = element(weights, second + unit * width + label)

    error = 0.5 * alpha * _squared_norm(weights, shape)
    for first in range(0, len(targets), len(hidden)):
        count = min(len(hidden), len(targets) - first)
        _forward(rows, first, count, weights, shape, hidden, outputs)
        for at in range(0, count * width, LANES):
            store(outputs, at, tanh(load(outputs, at)))
        for row in range(count):
            error += _row_error(outputs, row * width, targets, first + row, loss, 0.0)
        if gradient.size:
            sizes = n_hidden, count, width
            _add_product(hidden, 0, 1, hidden_width, outputs, 0, gradient, second, sizes)
            _add_rows(outputs, count, gradient, second + n_hidden * width)
            for at in range(0, count * hidden_width, LANES):
                store(deltas, at, splat(0))
            sizes = count, len(transposed), hidden_width
            _add_product(outputs, 0, width, 1, transposed, 0, deltas, 0, sizes)
            for at in range(0, count * hidden_width, LANES):
                store(deltas, at, load(deltas, at) * fma(-load(hidden, at), load(hidden, at), 1.0))
            _add_slopes(rows, first, count, d, deltas, gradient)
            _add_rows(deltas, count, gradient, d * hidden_width)
    return error


@subroutine
def _apply_scale(weights: Array, shape: Shape, scale: float) -> None:
    for start, end in _penalised_ranges(shape):
        for at in range(start, end, LANES):
            store(weights, at, flushed(scale * load(weights, at)))


@kernel
def sgd_epoch(
    rows: Rows,
    targets: Array,
    order: Array,
    weights: Array,
    shape: Shape,
    loss: LossTerms,
    rate: float,
    row_alpha: float,
    least_slope: float,
    scratch: tuple[Array, Array, Array, Array],
) -> float:
    """Update the weights after each row of `order`; return E as summed along the way.

    L2 shrinks all weights at every row. They are kept as `scale` times the stored values, so that
    a sparse row touches only its own features.
    """
    d, n_hidden, hidden_width, width = shape
    hidden, outputs, state, _ = scratch
    first_biases, second = d * hidden_width, (d + 1) * hidden_width
    second_biases = second + n_hidden * width
    shrink, scale, error, last = 1 / (1 + rate * row_alpha), 1.0, 0.0, order[0]
    for lane in range(0, hidden_width, LANES):
        store(state, lane, splat(0))

    final = len(order) - 1
    for position in range(len(order) + 1):
        # The extra turn only applies the last row's update.
        row = order[min(position, final)]
        soon, later = order[min(position + _AHEAD, final)], order[min(position + 2 * _AHEAD, final)]
        _fetch(rows, soon, later)
        _fetch(targets, soon, later)
        _update_and_sum(rows, last, row, d, weights, state)
        if position == len(order):
            break
        for lane in range(0, hidden_width, LANES):
            total = fma(scale, load(state, hidden_width + lane), load(weights, first_biases + lane))
            store(hidden, lane, tanh(total))
        for lane in range(0, width, LANES):
            even = odd = splat(0)
            for unit in range(0, n_hidden, 2):
                # An odd layer's last pair takes in a padding unit, which is 0.
                at = second + unit * width + lane
                even = fma(element(hidden, unit), load(weights, at), even)
                odd = fma(element(hidden, unit + 1), load(weights, at + width), odd)
            store(outputs, lane, tanh(fma(scale, even + odd, load(weights, second_biases + lane))))
        error += _row_error(outputs, 0, targets, row, loss, least_slope)

        if scale < 1e-4:
            _apply_scale(weights, shape, scale)
            scale = 1.0
        step = -rate / scale
        for unit in range(n_hidden):
            blame, change = splat(0), splat(element(hidden, unit) * np.float32(step))
            for lane in range(0, width, LANES):
                at = second + unit * width + lane
                blame = fma(load(weights, at), load(outputs, lane), blame)
                store(weights, at, fma(change, load(outputs, lane), load(weights, at)))
            state[0, unit] = lane_sum(blame)
        for lane in range(0, width, LANES):
            at = second_biases + lane
            store(weights, at, fma(-rate, load(outputs, lane), load(weights, at)))
        for lane in range(0, hidden_width, LANES):
            unit_output, at = load(hidden, lane), first_biases + lane
            change = load(state, lane) * (fma(-unit_output, unit_output, 1.0) * -rate)
            store(weights, at, fma(scale, change, load(weights, at)))
            store(state, lane, change)
        scale *= shrink
        last = row
    _apply_scale(weights, shape, scale)
    return error + 0.5 * row_alpha * len(order) * _squared_norm(weights, shape)
