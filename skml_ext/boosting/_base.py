"""What BoosTexter and ADTBoost share: the rounds, prediction and printing."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from skml_ext._compute.jit import frozen
from skml_ext._compute.simd import padded
from skml_ext._core.memory import require_memory
from skml_ext._core.params import integer
from skml_ext._core.progress import Progress
from skml_ext._core.state import require_state, with_attributes
from skml_ext._core.tags import Capabilities
from skml_ext._core.targets import Targets
from skml_ext._core.threads import RowCost, ThreadTeam
from skml_ext._core.types import Array, Matrix
from skml_ext.base import MultiLabelClassifier
from skml_ext.boosting import _kernels
from skml_ext.boosting._columns import TrainingColumns
from skml_ext.boosting._printing import format_rules
from skml_ext.boosting._search import Booster, Region
from skml_ext.thresholds import squash
from skml_ext.trees._columns import count_non_zeros

_SORTING_BYTES_PER_VALUE = 64
_REGION_BYTES_PER_VALUE = 8


class RuleBooster(MultiLabelClassifier):
    """A sum of rules, each under the root or, if `_nests`, under any earlier rule's outcome."""

    _rules = {"n_rounds": integer(1)}
    _capabilities = Capabilities(unknown_labels=True, sample_weight=True, thread_safe=True)
    _nests: bool

    n_rounds: int
    n_jobs: int | None

    def rules_text(
        self, max_labels: int | None = 3, *, feature_names: Any = None, label_names: Any = None
    ) -> str:
        """Return the rules as text: each outcome of each test, and what it adds to the margins.

        Parameters
        ----------
        max_labels : int or None, default=3
            Show this many of each outcome's largest outputs; None shows all.
        feature_names, label_names : sequence of str, optional
            By default, the columns of the DataFrames given to `fit`, or x0, x1... and y0, y1...

        Returns
        -------
        str
            A line for each outcome, indented under its precondition.
        """
        names = self._names(feature_names, label_names)
        if max_labels is not None and not integer(1).accepts(max_labels):
            raise ValueError(f"max_labels must be a positive integer or None; got {max_labels!r}.")
        rules = self.parents_, self.features_, self.thresholds_, self.outputs_
        return format_rules(*rules, names[0], names[1], max_labels)

    def _fit(self, X: Matrix, targets: Targets) -> None:
        self._require_memory(X, targets)
        self.parents_ = np.zeros(self.n_rounds, dtype=np.int64)
        self.features_ = np.zeros(self.n_rounds, dtype=np.int64)
        self.thresholds_ = np.zeros(self.n_rounds)
        self.outputs_ = np.zeros((2 * int(self.n_rounds) + 1, self.n_labels_))
        columns = TrainingColumns(X)
        with ThreadTeam(self.n_jobs) as team:
            self._boost(columns, Booster(columns, targets, team))

    def _boost(self, columns: TrainingColumns, booster: Booster) -> None:
        everyone = np.arange(columns.n_rows)
        regions, nodes = [Region(everyone, columns.sweeps())], [0]
        if self._nests:
            self.outputs_[0] = booster.update([everyone], everyone[:0])[0]
        progress = Progress(self, "round", self.n_rounds)
        for rule in range(self.n_rounds):
            index, stump = booster.search(regions)
            region, children = regions[index], [2 * rule + 1, 2 * rule + 2]
            above = columns.values(stump.feature)[region.rows] > stump.threshold
            outside = np.delete(everyone, region.rows) if index else everyone[:0]
            blocks = [region.rows[~above], region.rows[above]]
            self.outputs_[children] = booster.update(blocks, outside)
            self.parents_[rule] = nodes[index]
            self.features_[rule], self.thresholds_[rule] = stump
            if self._nests and above.any() and not self._repeats(rule):
                regions += [region.part(~above), region.part(above)]
                nodes += children
            progress.update(rule + 1)

    def _repeats(self, rule: int) -> bool:
        """Whether an earlier rule made the same test under the same node."""
        keys = self.parents_, self.features_, self.thresholds_
        return bool(np.all([key[:rule] == key[rule] for key in keys], axis=0).any())

    def _require_memory(self, X: Matrix, targets: Targets) -> None:
        (n_rows, n_labels), n_rounds = targets.shape, int(self.n_rounds)
        n_values = count_non_zeros(X)
        per_round = 16 * n_labels + 24
        if self._nests:
            per_round += _REGION_BYTES_PER_VALUE * (n_values + n_rows) + 64 * X.shape[1]
        weights = 4 * n_rows * padded(n_labels)
        require_memory(
            _SORTING_BYTES_PER_VALUE * n_values + weights + n_rounds * per_round,
            f"Boosting {n_rows:,} rows and {n_labels:,} labels for {n_rounds:,} rounds",
            "Lower n_rounds, or use fewer rows or features.",
        )

    def _margins(self, X: Matrix) -> Array:
        used, columns = np.unique(self.features_, return_inverse=True)
        rules = frozen(self.parents_), columns, frozen(self.thresholds_), frozen(self.outputs_)
        values = X[:, used].toarray() if sp.issparse(X) else X.take(used, axis=1)
        margins = np.tile(self.outputs_[0], (len(values), 1))
        _kernels.add_rules(values, *rules, margins)
        return margins

    def _squash(self, margins: Array) -> Array:
        # A margin estimates half the log-odds.
        return squash(margins, slope=2)

    def _row_cost(self) -> RowCost:
        return RowCost(self.outputs_.size, len(self.features_) + 4 * self.n_labels_)

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        if (parents := state.get("parents_")) is not None:
            require_state(
                state["features_"].shape == state["thresholds_"].shape == (len(parents),)
                and state["outputs_"].shape == (2 * len(parents) + 1, state["n_labels_"])
                and ((parents >= 0) & (parents <= 2 * np.arange(len(parents)))).all(),
                "list of rules",
            )
        return with_attributes(cls, state)
