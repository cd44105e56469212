"""What `FAM` and `MLFAM` share: scaling, presentation order, online learning and rules."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from skml_ext._compute.rows import Rows
from skml_ext._compute.scaling import range_scaler, summarise_columns
from skml_ext._core.params import BOOLEAN, number
from skml_ext._core.progress import Progress
from skml_ext._core.seeds import draw_seeds
from skml_ext._core.tags import Capabilities
from skml_ext._core.targets import Targets
from skml_ext._core.threads import RowCost
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext.art._artmap import Artmap, Readout
from skml_ext.art._kernels import Settings
from skml_ext.base import OnlineClassifier, require_fitted

if TYPE_CHECKING:
    import pandas as pd

    from skml_ext.art._explanation import Explanation
    from skml_ext.art._rules import RuleBook


def _given_bounds(bounds: Any, n_features: int) -> tuple[Array, Array]:
    problem = (
        "The 'feature_bounds' parameter must be (low, high): finite numbers, or one for each of "
        f"the {n_features} features, with low <= high; got {bounds!r}."
    )
    try:
        low, high = (np.broadcast_to(np.asarray(b, float), n_features).copy() for b in bounds)
    except (TypeError, ValueError) as error:
        raise ValueError(problem) from error
    if not (np.isfinite([low, high]).all() and (low <= high).all()):
        raise ValueError(problem)
    return low, high


class ArtClassifier(OnlineClassifier):
    _rules = {
        "vigilance": number(0, 1),
        "label_vigilance": number(0, 1),
        "choice": number(0, above=True),
        "learning_rate": number(0, 1, above=True),
        "shuffle": BOOLEAN,
    }
    _capabilities = Capabilities(thread_safe=True)
    _match_tracking: bool

    vigilance: Any
    label_vigilance: float
    choice: float
    learning_rate: float
    shuffle: bool
    feature_bounds: Any
    random_state: Seed
    n_jobs: int | None

    def _new_artmap(self) -> Artmap:
        raise NotImplementedError

    def _readout(self) -> Readout:
        raise NotImplementedError

    def _vigilance_for(self, X: Matrix, rows: Rows, Y: Array, *, first: bool) -> float:
        return float(self.vigilance)

    def _settings(self, vigilance: float) -> Settings:
        numbers = vigilance, float(self.choice), float(self.learning_rate)
        return Settings(self.n_features_in_, *numbers, self._match_tracking)

    def _fit(self, X: Matrix, targets: Targets) -> None:
        self._partial_fit(X, targets, first=True)
        for network in self.artmap_.voters:
            network.trim()

    def _partial_fit(self, X: Matrix, targets: Targets, *, first: bool) -> None:
        Y = targets.dense
        if first:
            self._start_model(X)
        elif self.feature_bounds is None:
            self._widen_ranges(X)
        rows = self.scaler_.transform(X)
        self.vigilance_ = self._vigilance_for(X, rows, Y, first=first)
        voters = self.artmap_.voters
        orders = [
            self.rng_.permutation(len(Y)) if self.shuffle or voter else np.arange(len(Y))
            for voter in range(len(voters))
        ]
        progress = Progress(self, "row", len(Y) * len(voters))

        def report(voter: int, done: int) -> None:
            progress.update(voter * len(Y) + done, f"{voters[voter].count} prototypes")

        settings, label_vigilance = self._settings(self.vigilance_), float(self.label_vigilance)
        self.artmap_.learn(rows, Y, orders, settings, label_vigilance, self.n_jobs, report)

    def _start_model(self, X: Matrix) -> None:
        columns = summarise_columns(X)
        bounds = columns.low, columns.high
        if self.feature_bounds is not None:
            bounds = _given_bounds(self.feature_bounds, X.shape[1])
        self.scaler_ = range_scaler(*bounds, sparse=columns.suits_sparse_rows)
        self.rng_ = np.random.default_rng(draw_seeds(self.random_state, 1)[0])
        self.artmap_ = self._new_artmap()

    def _widen_ranges(self, X: Matrix) -> None:
        """Take in values beyond the known ranges. Every box stays put in the user's units."""
        old, columns = self.scaler_, summarise_columns(X)
        if (columns.low < old.low).any() or (columns.high > old.high).any():
            low, high = np.minimum(old.low, columns.low), np.maximum(old.high, columns.high)
            self.scaler_ = range_scaler(low, high, sparse=old.sparse)
            for network in self.artmap_.voters:
                network.remap(*old.conversion_to(self.scaler_))

    @property
    def n_prototypes_(self) -> int:
        require_fitted(self)
        return sum(network.count for network in self.artmap_.voters)

    @property
    def feature_bounds_(self) -> tuple[Array, Array]:
        require_fitted(self)
        return self.scaler_.low.copy(), self.scaler_.high.copy()

    def _scores(self, X: Matrix) -> Array:
        return self.artmap_.scores(self.scaler_.transform(X), self._readout())

    def _row_cost(self) -> RowCost:
        per_box = 128 if self.scaler_.sparse else self.n_features_in_ + 32
        return RowCost(self.n_prototypes_ * per_box, self.n_labels_)

    def _rule_book(self, feature_names: Any, label_names: Any) -> "RuleBook":
        from skml_ext.art._rules import RuleBook

        features, labels = self._names(feature_names, label_names)
        return RuleBook(self.artmap_, self.scaler_, features, labels)

    def rules(
        self,
        max_intervals: int | None = 3,
        *,
        feature_names: Sequence[str] | None = None,
        label_names: Sequence[str] | None = None,
    ) -> "pd.DataFrame":
        """Return each prototype as a rule, those with the most training rows first.

        Parameters
        ----------
        max_intervals : int or None
            How many of a box's intervals to give, starting with those that keep other label sets
            farthest away. None gives them all.
        feature_names, label_names : sequence of str, optional
            By default, the names seen in `fit`.

        Returns
        -------
        DataFrame
            Indexed by prototype, with `voter`, `support` (rows learned), `labels` (a tuple),
            `intervals` (feature name to `(low, high)` in the user's units) and `rule` (text).
        """
        return self._rule_book(feature_names, label_names).table(max_intervals)

    def rules_text(
        self,
        max_intervals: int | None = 3,
        *,
        max_rules: int | None = None,
        feature_names: Sequence[str] | None = None,
        label_names: Sequence[str] | None = None,
    ) -> str:
        """Return the first `max_rules` of `rules` as text, one a line."""
        table = self._rule_book(feature_names, label_names).table(max_intervals, max_rules)
        return "\n".join(f"#{prototype}: {rule}" for prototype, rule in table["rule"].items())

    def explain(
        self,
        X: Any,
        *,
        feature_names: Sequence[str] | None = None,
        label_names: Sequence[str] | None = None,
    ) -> "Explanation":
        """Say which prototypes gave each row its scores, and where it lies outside their boxes."""
        from skml_ext.art._explanation import Explanation

        X = self._checked(X)
        book = self._rule_book(feature_names, label_names)
        return Explanation(book, X, self._readout(), *self._in_blocks(self._answer, X))
