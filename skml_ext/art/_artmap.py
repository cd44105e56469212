"""ARTMAP: ART_b groups the label sets, and one ART_a network per voter learns the rows."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from skml_ext._compute.rows import Rows, compress, count_rows, take_rows, with_padding
from skml_ext._core.state import require_state, stored
from skml_ext._core.targets import Targets, label_set_keys
from skml_ext._core.threads import map_in_threads
from skml_ext._core.types import Array
from skml_ext.art._counts import LabelCounts
from skml_ext.art._kernels import Settings
from skml_ext.art._network import BoxNetwork, DenseNetwork, SparseNetwork, within
from skml_ext.art._voting import GRADED_RULE, Ballots, Readout, add_votes


class _Numbering(dict[bytes, int]):
    """Gives each new key the next number."""

    def __missing__(self, key: bytes) -> int:
        return self.setdefault(key, len(self))


@stored("artmap")
class Artmap:
    """The fitted state of `FAM` and `MLFAM`, on scaled rows. Voters share ART_b.

    ART_b sees a row's positives alone. What is unknown is counted, and left out of the vote.
    """

    def __init__(
        self, n_features: int, n_labels: int, *, sparse: bool, n_voters: int, per_prototype: bool
    ) -> None:
        layout = SparseNetwork if sparse else DenseNetwork
        self.voters: list[BoxNetwork] = [layout(n_features) for _ in range(n_voters)]
        self._per_prototype = per_prototype
        self._label_sets = _Numbering()
        self._label_network = DenseNetwork(n_labels)
        self._counts = [LabelCounts(n_labels) for _ in range(n_voters if per_prototype else 1)]
        self._ballots: dict[tuple[int, bool], Ballots] = {}

    @property
    def n_labels(self) -> int:
        return self._label_network.n_features

    def _state(self) -> dict[str, Any]:
        # Nodes are numbered in the order of their keys.
        keys = np.frombuffer(b"".join(self._label_sets), np.uint8)
        return {
            "voters": self.voters,
            "per_prototype": self._per_prototype,
            "label_sets": keys.reshape(-1, -(-self.n_labels // 8)),
            "label_network": self._label_network,
            "counts": self._counts,
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        artmap = cls(1, 1, sparse=False, n_voters=1, per_prototype=state["per_prototype"])
        artmap.voters, artmap._counts = state["voters"], state["counts"]
        artmap._label_network = state["label_network"]
        artmap._label_sets.update((key.tobytes(), n) for n, key in enumerate(state["label_sets"]))
        for voter, network in enumerate(artmap.voters):
            counts, owners = artmap.label_counts(voter)
            fits = network.count > 0 and within(owners, 0, len(counts.table.starts) - 1)
            require_state(fits and counts.n_labels == artmap.n_labels, "ARTMAP")
        return artmap

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        """Release 0.1.0 pickled its attributes, with the counts as dense tables."""
        vars(self).update(
            attributes, _ballots={}, _label_sets=_Numbering(attributes["_label_sets"])
        )
        self._counts = [LabelCounts(self.n_labels, compress(old)) for old in attributes["_counts"]]

    def learn(
        self,
        rows: Rows,
        targets: Targets,
        orders: list[Array],
        settings: Settings,
        label_vigilance: float,
        n_jobs: int | None = None,
        report: Callable[[int, int], None] = lambda voter, done: None,
    ) -> None:
        self._ballots = {}
        nodes = self._nodes(targets.dense, orders[0], settings, label_vigilance)
        if not self._per_prototype:
            self._counts[0].add(nodes, targets)

        def train(voter: int) -> None:
            network, order = self.voters[voter], orders[voter]
            winners = network.learn(rows, order, nodes, settings, lambda done: report(voter, done))
            if self._per_prototype:
                self._counts[voter].add(winners, targets)

        for _ in map_in_threads(train, range(len(self.voters)), n_jobs):
            pass

    def _nodes(self, Y: Array, order: Array, settings: Settings, vigilance: float) -> Array:
        if vigilance < 1:
            rows = with_padding(Y)
            plain = Settings(Y.shape[1], vigilance, settings.choice, settings.learning_rate, False)
            return self._label_network.learn(rows, order, np.zeros(len(Y), np.int64), plain)
        keys = label_set_keys(Y).tolist()
        return np.fromiter(map(self._label_sets.__getitem__, keys), np.int64, len(keys))

    def label_counts(self, voter: int) -> tuple[LabelCounts, Array]:
        """A table of counts, and the row of it that each of the voter's prototypes reads."""
        network = self.voters[voter]
        if self._per_prototype:
            return self._counts[voter], np.arange(network.count)
        return self._counts[0], network.prototypes.node[: network.count]

    def ballots(self, voter: int, readout: Readout) -> Ballots:
        key = voter, readout.rule == GRADED_RULE
        if key not in self._ballots:
            counts, owners = self.label_counts(voter)
            ballots = Ballots(owners, np.ones(len(owners)), counts.table, counts.frequencies)
            uniform = self._label_network.count == 0 and counts.table.columns.max() == self.n_labels
            if key[1] and self._per_prototype and uniform:
                ballots = self._by_label_set(ballots, self.voters[voter])
            self._ballots[key] = ballots
        return self._ballots[key]

    def _by_label_set(self, own: Ballots, network: BoxNetwork) -> Ballots:
        """With nothing unknown, a box's counts are its rows times its label set: far fewer rows."""
        nodes = network.prototypes.node[: network.count]
        _, examples, owners = np.unique(nodes, return_index=True, return_inverse=True)
        sets: Any = take_rows(own.counts, examples)
        n_rows = own.counts.values[own.counts.columns == self.n_labels]
        require_state(len(n_rows) == len(owners), "table of label counts")
        return Ballots(
            owners, n_rows, sets._replace(values=np.ones(len(sets.values))), own.frequencies
        )

    def scores(self, rows: Rows, readout: Readout) -> Array:
        scores = np.zeros((count_rows(rows), self.n_labels))
        for voter, network in enumerate(self.voters):
            ballots = self.ballots(voter, readout)
            votes = np.zeros(2 * self.n_labels + len(ballots.counts.starts))
            for block, fired in network.fire(rows, readout):
                add_votes(fired, readout, readout.prior_rows, ballots, votes, scores[block])
        scores /= len(self.voters)
        return scores
