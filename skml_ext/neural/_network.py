"""One hidden layer of tanh units and tanh outputs, and its error on a set of rows."""

import math
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np

from skml_ext._compute.rows import Rows, SparseRows, count_rows, count_values, take_rows
from skml_ext._compute.simd import LANES, aligned_zeros, padded
from skml_ext._core.memory import require_memory
from skml_ext._core.state import stored
from skml_ext._core.targets import Targets
from skml_ext._core.types import Array
from skml_ext.neural import _kernels as kernels
from skml_ext.neural._kernels import Shape

# Rows that pass through the network together, few enough to stay in the nearest cache.
_BLOCK_ROWS = 64
# L-BFGS holds this many arrays the size of the weights.
_WEIGHT_COPIES = 20
_NO_GRADIENT = aligned_zeros(0, LANES)


class Loss(NamedTuple):
    """Squared error and MaxLDBP's distance term or, if `pairwise`, BP-MLL's loss."""

    pairwise: bool = False
    distance_weight: float = 0.0
    class_weight: str | None = None


@stored("perceptron")
class Perceptron:
    """The weights, in the kernels' layout."""

    def __init__(self, n_features: int, n_hidden: int, n_outputs: int) -> None:
        self.n_outputs = n_outputs
        self.shape: Shape = (n_features, n_hidden, padded(n_hidden), padded(n_outputs))
        size = (n_features + 1) * padded(n_hidden) + (n_hidden + 1) * padded(n_outputs)
        self.weights = aligned_zeros(size // LANES, LANES)

    def _state(self) -> dict[str, Any]:
        return dict(zip(("hidden", "output"), self.layers(), strict=True))

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        hidden, output = state["hidden"], state["output"]
        network = cls(len(hidden) - 1, hidden.shape[1], output.shape[1])
        for layer, weights in zip(network.layers(), (hidden, output), strict=True):
            layer[:] = weights
        return network

    def spare(self) -> Array:
        """A zeroed array shaped like the weights."""
        return aligned_zeros(*self.weights.shape)

    def copy(self) -> Self:
        twin = copy(self)
        twin.weights = self.spare()
        twin.weights[:] = self.weights
        return twin

    def layers(self, weights: Array | None = None) -> tuple[Array, Array]:
        """Views of the two layers without their padding. Each one's last row is its biases."""
        n_features, n_hidden, hidden_width, width = self.shape
        flat = (self.weights if weights is None else weights).ravel()
        second = (n_features + 1) * hidden_width
        return (
            flat[:second].reshape(-1, hidden_width)[:, :n_hidden],
            flat[second:].reshape(-1, width)[:, : self.n_outputs],
        )

    def output_sums(self, rows: Rows) -> Array:
        """The outputs before their tanh."""
        n_rows = count_rows(rows)
        hidden = np.empty((min(n_rows, _BLOCK_ROWS), self.shape[2]), np.float32)
        sums = np.empty((n_rows, self.shape[3]), np.float32)
        kernels.output_sums(rows, self.weights, self.shape, hidden, sums)
        return sums[:, : self.n_outputs]


class Objective:
    """Scaled rows, their targets and a loss: what a network is trained on or judged by."""

    def __init__(
        self, rows: Rows, n_features: int, truth: Targets, n_hidden: int, loss: Loss
    ) -> None:
        self.rows, self.n_features, self.truth = rows, n_features, truth
        self.n_hidden, self.loss = n_hidden, loss
        self.n_rows, n_outputs = truth.shape
        hidden_width, width = padded(n_hidden), padded(n_outputs)
        require_memory(4 * self.n_rows * width, "The targets", "LinearBR keeps y sparse.")
        self.targets = aligned_zeros(self.n_rows, width)
        self.targets[:, :n_outputs] = 2 * truth.dense.view(np.int8) - 1
        if (weights := truth.cell_weights(loss.class_weight)) is not None:
            self.targets[:, :n_outputs] *= weights
        weighted = truth.weights is not None or loss.class_weight is not None
        has_row_term = loss.pairwise or loss.distance_weight > 0
        self.terms = loss.pairwise, float(loss.distance_weight), bool(weighted and has_row_term)
        self.scratch = (
            aligned_zeros(_BLOCK_ROWS, hidden_width),
            aligned_zeros(_BLOCK_ROWS, width),
            aligned_zeros(_BLOCK_ROWS, hidden_width),
            aligned_zeros(n_outputs, hidden_width),
        )

    def subset(self, which: Array) -> Self:
        rows, truth = take_rows(self.rows, which), self.truth.take(which)
        return type(self)(rows, self.n_features, truth, self.n_hidden, self.loss)

    def multiplications(self) -> int:
        """In one pass of all the rows through the network."""
        return (count_values(self.rows) + self.targets.size) * padded(self.n_hidden)

    def mean_squared_length(self) -> float:
        values = (
            self.rows.values[None]
            if isinstance(self.rows, SparseRows)
            else self.rows[:, : self.n_features]
        )
        return float(np.einsum("ij,ij", values, values)) / self.n_rows

    def new_network(self, rng: np.random.Generator) -> Perceptron:
        """Small random weights, with output biases that already give the label frequencies."""
        sizes = self.n_features, self.n_hidden, self.truth.shape[1]
        size = (sizes[0] + 1) * padded(sizes[1]) + (sizes[1] + 1) * padded(sizes[2])
        what = "Training {:,} inputs, {:,} hidden units and {:,} outputs".format(*sizes)
        require_memory(4 * size * _WEIGHT_COPIES, what, "Use fewer features or a lower n_hidden.")
        network = Perceptron(self.n_features, self.n_hidden, self.truth.shape[1])
        first, second = network.layers()
        for layer, fan_in in ((first, self.mean_squared_length()), (second, self.n_hidden)):
            spread = 0.5 / math.sqrt(max(fan_in, 1))
            layer[:-1] = spread * (2 * rng.random(layer[:-1].shape, np.float32) - 1)
        negative, positive = self.truth.class_weights(self.loss.class_weight)
        hits = positive * self.truth.positive_counts
        misses = negative * (self.truth.known_counts - self.truth.positive_counts)
        if not self.loss.pairwise:
            second[-1] = np.arctanh(2 * ((hits + 0.5) / (hits + misses + 1)) - 1)
        return network

    def error(
        self, weights: Array, shape: Shape, alpha: float, gradient: Array = _NO_GRADIENT
    ) -> float:
        """Return E, and fill `gradient` if it is given."""
        return kernels.objective(
            self.rows, self.targets, weights, shape, self.terms, alpha, self.scratch, gradient
        )

    def sweep(
        self,
        network: Perceptron,
        order: Array,
        rate: float,
        row_alpha: float,
        least_slope: float = 0.0,
    ) -> float:
        """Update `network` after each row, and return the error summed along the way."""
        data = self.rows, self.targets, order
        return kernels.sgd_epoch(
            *data,
            network.weights,
            network.shape,
            self.terms,
            rate,
            row_alpha,
            least_slope,
            self.scratch,
        )
