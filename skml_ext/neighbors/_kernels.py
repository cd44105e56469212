"""The neighbour search, and label counting."""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from skml_ext._compute.jit import kernel, subroutine
from skml_ext._compute.products import add_products
from skml_ext._compute.rows import SparseRows
from skml_ext._compute.simd import (
    LANES,
    element,
    fma,
    lane_min,
    lane_sum,
    load,
    minimum,
    splat,
    store,
)
from skml_ext._core.types import Array

# What a label holds, beside 0 and 1, where it is not known.
UNKNOWN = 2

_ROUNDING = 2.0**-23
_UNDERFLOW = 1e-35


@subroutine
def _insert(distance: float, candidate: int, distances: Array, found: Array) -> None:
    """Put a candidate into a sorted list, after its equals, and drop the last."""
    place = len(distances) - 1
    while place > 0 and distances[place - 1] > distance:
        distances[place], found[place] = distances[place - 1], found[place - 1]
        place -= 1
    distances[place], found[place] = distance, candidate


@kernel
def nearest_sparse(
    rows: SparseRows, columns: SparseRows, norms: Array, own: Array, found: Array
) -> None:
    products, distances = np.empty(len(norms)), np.empty(found.shape[1])
    for row in range(len(found)):
        products[:] = 0.0
        add_products(rows, row, columns, products)
        distances[:] = farthest = np.inf
        for candidate in range(len(norms)):
            # The row's own norm is the same for every candidate.
            distance = norms[candidate] - 2 * products[candidate]
            if distance < farthest and candidate != own[row]:
                _insert(distance, candidate, distances, found[row])
                farthest = distances[-1]


@subroutine
def _squared_distance(a: Array, b: Array) -> float:
    """In float64, for rows padded to whole vectors."""
    s0 = s1 = s2 = s3 = 0.0
    for at in range(0, len(a), 4):
        s0 += (np.float64(element(a, at)) - element(b, at)) ** 2
        s1 += (np.float64(element(a, at + 1)) - element(b, at + 1)) ** 2
        s2 += (np.float64(element(a, at + 2)) - element(b, at + 2)) ** 2
        s3 += (np.float64(element(a, at + 3)) - element(b, at + 3)) ** 2
    return (s0 + s1) + (s2 + s3)


@subroutine
def _rough_limit(
    dots: Array, norms: Array, error: float, minima: Array, distances: Array, found: Array
) -> float:
    """A value of (1 + error) |t|² − 2 q·t that at least k training rows t stay within.

    The k-th smallest among the minima of disjoint groups will do, and needs no sorting of rows.
    """
    for group in range(0, len(minima), LANES):
        least = splat(np.inf)
        for at in range(group, len(norms), len(minima)):
            least = minimum(least, fma(load(dots, at), -2.0, load(norms, at) * (1 + error)))
        store(minima, group, least)
    for place in range(len(distances)):
        distances[place] = np.inf
    for value in minima:
        if value < distances[-1]:
            _insert(np.float64(value), 0, distances, found)
    return distances[-1]


@subroutine
def _shortlist(dots: Array, norms: Array, error: float, limit: float, candidates: Array) -> int:
    """List the rows t whose (1 − error) |t|² − 2 q·t is within the limit, and count them."""
    count = 0
    for at in range(0, len(norms), LANES):
        lower = fma(load(dots, at), -2.0, load(norms, at) * (1 - error))
        if lane_min(lower) <= limit:
            store(dots, at, lower)
            for candidate in range(at, at + LANES):
                candidates[count] = candidate
                count += element(dots, candidate) <= limit
    return count


@subroutine
def _measure(
    row: Array, training: Array, candidates: Array, own: int, distances: Array, found: Array
) -> None:
    for place in range(len(distances)):
        distances[place] = np.inf
    for candidate in candidates:
        if candidate != own and candidate < len(training) and distances[-1] > 0:
            distance = _squared_distance(row, training[candidate])
            if distance < distances[-1]:
                _insert(distance, candidate, distances, found)


@kernel
def nearest_dense(
    rows: Array, training: Array, products: Array, norms: Array, own: Array, found: Array
) -> None:
    """Rule most rows out by their float32 `products`, which are overwritten, and measure the rest.

    |t|² − 2 q·t is off by at most `error` · (|t|² + |q|²), so cancellation costs time only.
    """
    k, error = found.shape[1], (rows.shape[1] + 4) * _ROUNDING
    distances, candidates = np.empty(k), np.empty(len(norms), dtype=np.int64)
    minima = np.empty((2 * k // LANES + 1) * LANES, dtype=np.float32)
    for at in range(len(found)):
        row, dots, nearest = rows[at], products[at], found[at]
        if own[at] >= 0:
            dots[own[at]] = -np.inf
        squares = splat(0.0)
        for start in range(0, len(row), LANES):
            squares = fma(load(row, start), load(row, start), squares)
        limit = _rough_limit(dots, norms, error, minima, distances, nearest)
        limit += 2 * error * lane_sum(squares) + _UNDERFLOW
        count = _shortlist(dots, norms, error, limit, candidates)
        _measure(row, training, candidates[:count], own[at], distances, nearest)


@kernel
def count_labels(neighbors: Array, Y: Array, counts: Array) -> None:
    for row in range(len(neighbors)):
        for neighbor in neighbors[row]:
            for label in range(Y.shape[1]):
                counts[row, label] += Y[neighbor, label]


@kernel
def count_known_labels(neighbors: Array, Y: Array, k: int, shares: Array, counts: Array) -> None:
    """Count among the first k neighbours that know each label. Any lacking bring its `shares`."""
    for row in range(len(neighbors)):
        for label in range(Y.shape[1]):
            count = n_known = 0
            for neighbor in neighbors[row]:
                count += Y[neighbor, label] == 1
                n_known += Y[neighbor, label] != UNKNOWN
                if n_known == k:
                    break
            counts[row, label] = count + int((k - n_known) * shares[label] + 0.5)


@kernel
def tally_counts(counts: Array, Y: Array, weights: Array, tallies: Array) -> None:
    """Weigh the rows by label, by neighbours with that label, and by their own value for it."""
    for row in range(len(Y)):
        for label in range(Y.shape[1]):
            tallies[label, counts[row, label], Y[row, label]] += weights[row]


@kernel
def index_counts(counts: Array, Y: Array, below: Array, relevant: Array, unknown: Array) -> None:
    """Fill bit sets of rows: whose count for a label is below c, that have it, or may have it."""
    for word in range(relevant.shape[1]):
        for label in range(Y.shape[1]):
            for row in range(64 * word, min(64 * word + 64, len(Y))):
                below[label, counts[row, label] + 1, word] |= 1 << (row & 63)
                relevant[label, word] |= np.int64(Y[row, label] == 1) << (row & 63)
                unknown[label, word] |= np.int64(Y[row, label] == UNKNOWN) << (row & 63)
            for count in range(1, below.shape[1]):
                below[label, count, word] |= below[label, count - 1, word]


def _emit_count_bits(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, values: builder.ctpop(values[0])


_count_bits: Any = intrinsic(_emit_count_bits)


@kernel
def tally_similar(
    counts: Array, below: Array, relevant: Array, unknown: Array, delta: int, tallies: Array
) -> None:
    """For each row and label, count the training rows without and with the label whose count for
    it is the row's, and whose other counts are within `delta` of the row's."""
    n_labels, top, n_words = below.shape[0], below.shape[1] - 1, below.shape[2]
    similar = np.full((len(counts), n_words), -1)
    # Labels go outermost so that their bit sets stay in the cache.
    for label in range(n_labels):
        for row in range(len(counts)):
            count = counts[row, label]
            low, high = max(count - delta, 0), min(count + delta + 1, top)
            for word in range(n_words):
                similar[row, word] &= below[label, high, word] & ~below[label, low, word]
    for label in range(n_labels):
        for row in range(len(counts)):
            count = counts[row, label]
            total = with_label = 0
            for word in range(n_words):
                same = below[label, count + 1, word] & ~below[label, count, word]
                same &= ~unknown[label, word]
                total += _count_bits(similar[row, word] & same)
                with_label += _count_bits(similar[row, word] & same & relevant[label, word])
            tallies[row, label, 0], tallies[row, label, 1] = total - with_label, with_label
