"""What explicit vectors gain over plain Numba loops, for docs/architecture.md."""

from functools import partial

import numpy as np
from bench import generated, markdown, publish, seconds, times
from numba import njit
from timing import best_time

from skml_ext._compute.products import as_panels, multiply
from skml_ext.base import Targets
from skml_ext.neural._inputs import Inputs
from skml_ext.neural._network import Loss, Objective

# The plain loops get every help: contiguous float32 rows, and leave to reorder their sums.
plain = njit(fastmath=True, error_model="numpy")


@plain
def product(left, right, result):
    for row in range(len(left)):
        result[row] = 0
        for k in range(len(right)):
            value = left[row, k]
            for column in range(right.shape[1]):
                result[row, column] += value * right[k, column]
    return result


@plain
def output_layer(hidden, second, out):
    out[:] = second[-1]
    for unit in range(len(hidden)):
        value = np.float32(1) - np.float32(2) / (
            np.exp(hidden[unit] + hidden[unit]) + np.float32(1)
        )
        for label in range(len(out)):
            out[label] += value * second[unit, label]


@plain
def dense_network(rows, first, second, result):
    hidden = np.empty(first.shape[1], np.float32)
    for row in range(len(result)):
        hidden[:] = first[-1]
        for feature in range(len(first) - 1):
            value = rows[row, feature]
            for unit in range(len(hidden)):
                hidden[unit] += value * first[feature, unit]
        output_layer(hidden, second, result[row])
    return result


@plain
def sparse_network(rows, first, second, result):
    hidden = np.empty(first.shape[1], np.float32)
    for row in range(len(result)):
        hidden[:] = first[-1]
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            value, weights = rows.values[entry], first[rows.columns[entry]]
            for unit in range(len(hidden)):
                hidden[unit] += value * weights[unit]
        output_layer(hidden, second, result[row])
    return result


def races():
    rng = np.random.default_rng(0)
    left, right = rng.random((512, 112), np.float32), rng.random((112, 1504), np.float32)
    panels, result = as_panels(right), np.empty((512, 1504), np.float32)
    yield (
        "Products of 512 rows with 1,504",
        lambda: multiply(left, np.arange(512), panels),
        lambda: product(left, right, result),
    )
    for title, shape, n_hidden, loops in (
        ("A network on 100 dense features", (2000, 100, 16), 32, dense_network),
        ("A network on 5,000 sparse features", (2000, 5000, 96, 0.02), 128, sparse_network),
    ):
        X, y = generated(*shape)
        rows = Inputs.standardised(X, None).rows
        objective = Objective(rows, X.shape[1], Targets(y.view(np.uint8)), n_hidden, Loss())
        network = objective.new_network(rng)
        arrays = *map(np.ascontiguousarray, network.layers()), np.empty(y.shape, np.float32)
        yield title, partial(network.output_sums, rows), partial(loops, rows, *arrays)


if __name__ == "__main__":
    table = [["Kernel", "Explicit vectors", "Plain loops", "Gain"]]
    for title, *sides in races():
        np.testing.assert_allclose(*(side() for side in sides), atol=1e-3)
        ours, loops = map(best_time, sides)
        table.append([title, seconds(ours), seconds(loops), times(loops / ours)])
    publish("architecture.md", "vectors", markdown(table))
