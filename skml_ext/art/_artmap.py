"""ARTMAP: ART_b groups the label sets, and one ART_a network per voter learns the rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from skml_ext._compute.jit import frozen
from skml_ext._compute.rows import Rows, SparseRows, compress, count_rows, with_padding
from skml_ext._core.state import stored
from skml_ext._core.targets import label_set_keys
from skml_ext._core.threads import map_in_threads
from skml_ext._core.types import Array
from skml_ext.art import _kernels as kernels
from skml_ext.art._kernels import Settings
from skml_ext.art._network import BoxNetwork, DenseNetwork, SparseNetwork, with_room


@dataclass(frozen=True)
class Readout:
    """Which prototypes have a say in a prediction."""

    choice: float
    rule: int
    threshold: float


@stored("artmap")
class Artmap:
    """The fitted state of `FAM` and `MLFAM`, on scaled rows. Voters share ART_b."""

    def __init__(
        self, n_features: int, n_labels: int, *, sparse: bool, n_voters: int, per_prototype: bool
    ) -> None:
        layout = SparseNetwork if sparse else DenseNetwork
        self.voters: list[BoxNetwork] = [layout(n_features) for _ in range(n_voters)]
        self._per_prototype = per_prototype
        self._label_sets: dict[bytes, int] = {}
        self._label_network = DenseNetwork(n_labels)
        # How often each label was coded, then the number of rows: per node, or per prototype.
        self._counts = [np.zeros((0, n_labels + 1), np.uint32)] * (n_voters if per_prototype else 1)

    def learn(
        self,
        rows: Rows,
        Y: Array,
        orders: list[Array],
        settings: Settings,
        label_vigilance: float,
        n_jobs: int | None = None,
        report: Callable[[int, int], None] = lambda voter, done: None,
    ) -> None:
        vars(self).pop("_ballots", None)
        nodes = self._nodes(Y, orders[0], settings, label_vigilance)
        if not self._per_prototype:
            self._count(0, nodes, Y)

        def train(voter: int) -> None:
            network, order = self.voters[voter], orders[voter]
            winners = network.learn(rows, order, nodes, settings, lambda done: report(voter, done))
            if self._per_prototype:
                self._count(voter, winners, Y)

        for _ in map_in_threads(train, range(len(self.voters)), n_jobs):
            pass

    def _nodes(self, Y: Array, order: Array, settings: Settings, vigilance: float) -> Array:
        if vigilance < 1:
            rows = with_padding(Y)
            plain = Settings(Y.shape[1], vigilance, settings.choice, settings.learning_rate, False)
            return self._label_network.learn(rows, order, np.zeros(len(Y), np.int64), plain)
        known, keys = self._label_sets, label_set_keys(Y).tolist()
        return np.array([known.setdefault(key, len(known)) for key in keys], dtype=np.int64)

    def _count(self, table: int, owners: Array, Y: Array) -> None:
        self._counts[table] = with_room(self._counts[table], int(owners.max()) + 1)
        kernels.count_labels(owners, frozen(Y), self._counts[table])

    def label_counts(self, voter: int) -> tuple[Array, Array]:
        """A table of counts, and the row of it that each of the voter's prototypes reads."""
        network = self.voters[voter]
        if self._per_prototype:
            return self._counts[voter], np.arange(network.count)
        return self._counts[0], network.prototypes.node[: network.count]

    @cached_property
    def _ballots(self) -> list[SparseRows]:
        """The counts without their zeros, which are nearly all of them if labels are many."""
        return [SparseRows(*compress(table)) for table in self._counts]

    def _state(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_ballots"}

    def fire(self, voter: int, rows: Rows, readout: Readout) -> Iterator[tuple[slice, SparseRows]]:
        return self.voters[voter].fire(rows, readout.choice, readout.rule, readout.threshold)

    def scores(self, rows: Rows, readout: Readout) -> Array:
        scores = np.zeros((count_rows(rows), self._label_network.n_features))
        for voter in range(len(self.voters)):
            owners = self.label_counts(voter)[1]
            counts = self._ballots[voter if self._per_prototype else 0]
            for block, fired in self.fire(voter, rows, readout):
                kernels.add_votes(fired, owners, counts, scores[block])
        scores /= len(self.voters)
        return scores
