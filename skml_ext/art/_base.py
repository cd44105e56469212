"""What `FAM` and `MLFAM` share: scaling, presentation order, online learning and rules."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from skml_ext._compute.rows import Rows
from skml_ext._compute.scaling import Scaler
from skml_ext._core.holdout import HeldOut
from skml_ext._core.params import BOOLEAN, number
from skml_ext._core.progress import Progress
from skml_ext._core.seeds import draw_seeds
from skml_ext._core.state import require_state, with_attributes
from skml_ext._core.targets import Targets
from skml_ext._core.threads import RowCost
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext.art._artmap import Artmap
from skml_ext.art._axes import Axes
from skml_ext.art._kernels import Settings
from skml_ext.art._network import SparseNetwork
from skml_ext.art._voting import Readout
from skml_ext.base import OnlineClassifier, require_fitted

if TYPE_CHECKING:
    import pandas as pd

    from skml_ext.art.explaining._explanation import Explanation
    from skml_ext.art.explaining._rules import RuleBook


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


class Start(NamedTuple):
    """X on a new model's axes, any held-out scores, and a number that a row's copies share."""

    rows: Rows
    held_out: HeldOut | None = None
    copies: Array | None = None


class ArtClassifier(OnlineClassifier):
    _rules = {
        "vigilance": number(0, 1),
        "label_vigilance": number(0, 1),
        "choice": number(0, above=True),
        "learning_rate": number(0, 1, above=True),
        "shuffle": BOOLEAN,
    }

    vigilance: Any
    label_vigilance: float
    learning_rate: float
    shuffle: bool
    feature_bounds: Any
    random_state: Seed
    n_jobs: int | None

    axes_: Axes
    artmap_: Artmap

    def _start_model(self, X: Matrix, targets: Targets, *, grows: bool) -> Start:
        """Set `axes_` and an empty `artmap_`. It `grows` if X is the first chunk of a stream."""
        raise NotImplementedError

    def _settings(self) -> Settings:
        raise NotImplementedError

    def _readout(self) -> Readout:
        raise NotImplementedError

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        if (scaler := attributes.pop("scaler_", None)) is not None:
            attributes["axes_"] = Axes("range", scaler, like_words=scaler.sparse)
        super().__setstate__(attributes)

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        model = with_attributes(cls, state)
        for network in model.artmap_.voters if "artmap_" in state else ():
            shape = network.n_features, isinstance(network, SparseNetwork), model.artmap_.n_labels
            expected = model.axes_.n_axes, model.axes_.scaler.sparse, model.n_labels_
            require_state(shape == expected, cls.__name__)
        return model

    def _fit(self, X: Matrix, targets: Targets) -> HeldOut | None:
        held_out = self._start_and_learn(X, targets, grows=False)
        for network in self.artmap_.voters:
            network.trim()
        return held_out

    def _partial_fit(self, X: Matrix, targets: Targets, *, first: bool) -> HeldOut | None:
        if first:
            return self._start_and_learn(X, targets, grows=True)
        self._learn(self._follow(X), targets)
        return None

    def _start_and_learn(self, X: Matrix, targets: Targets, *, grows: bool) -> HeldOut | None:
        self.rng_ = np.random.default_rng(draw_seeds(self.random_state, 1)[0])
        rows, held_out, copies = self._start_model(X, targets, grows=grows)
        self._learn(rows, targets, copies)
        return held_out

    def _learn(self, rows: Rows, targets: Targets, copies: Array | None = None) -> None:
        settings, voters, n_rows = self._settings(), self.artmap_.voters, len(targets)
        self.vigilance_ = settings.vigilance
        orders = self._orders(
            self.rng_, n_rows if copies is None else copies.max() + 1, len(voters)
        )
        if copies is not None:
            orders = [np.argsort(np.argsort(order)[copies], kind="stable") for order in orders]
        progress = Progress(self, "row", n_rows * len(voters))

        def report(voter: int, done: int) -> None:
            progress.update(voter * n_rows + done, f"{voters[voter].count} prototypes")

        label_vigilance = float(self.label_vigilance)
        self.artmap_.learn(rows, targets, orders, settings, label_vigilance, self.n_jobs, report)

    def _orders(self, rng: np.random.Generator, n_rows: int, n_voters: int) -> list[Array]:
        return [
            rng.permutation(n_rows) if self.shuffle or voter else np.arange(n_rows)
            for voter in range(n_voters)
        ]

    def _plain_axes(self, X: Matrix, scaling: str) -> Axes:
        if self.feature_bounds is None:
            return Axes.learn(X, scaling)
        return Axes.within(X, *_given_bounds(self.feature_bounds, X.shape[1]))

    def _follow(self, X: Matrix) -> Rows:
        """Take in values beyond the known ranges. Every box stays put in the user's units."""
        if self.feature_bounds is None:
            old, self.axes_ = (
                self.axes_,
                self.axes_.following(X, keep_units=self.vigilance == "auto"),
            )
            for network in () if self.axes_.scaler is old.scaler else self.artmap_.voters:
                network.remap(*old.conversion_to(self.axes_))
        return self.axes_.rows(X)

    @property
    def n_prototypes_(self) -> int:
        """The number of boxes, over all voters."""
        require_fitted(self)
        return sum(network.count for network in self.artmap_.voters)

    @property
    def feature_bounds_(self) -> tuple[Array, Array]:
        """The lowest and highest value of each feature, in the units of the rules."""
        require_fitted(self)
        low, high = self.axes_.bounds[:, : self.n_features_in_].copy()
        return low, high

    @property
    def scaler_(self) -> Scaler:
        """The step that brings each feature to a range of about 1."""
        require_fitted(self)
        return self.axes_.scaler

    def _scores(self, X: Matrix) -> Array:
        return self.artmap_.scores(self.axes_.rows(X), self._readout())

    def _row_cost(self) -> RowCost:
        per_box = 128 if self.axes_.scaler.sparse else self.n_features_in_ + 32
        return RowCost(self.n_prototypes_ * per_box, self.n_labels_)

    def _rule_book(self, feature_names: Any, label_names: Any) -> "RuleBook":
        from skml_ext.art.explaining._rules import RuleBook

        features, labels = self._names(feature_names, label_names)
        return RuleBook(self.artmap_, self.axes_, features, labels)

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
            farthest away, or on text with the words present. None gives them all.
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
        """Return `rules` as text.

        Parameters
        ----------
        max_intervals : int or None
            As in `rules`.
        max_rules : int, optional
            Give only this many, those with the most training rows.
        feature_names, label_names : sequence of str, optional
            By default, the names seen in `fit`.

        Returns
        -------
        str
            One rule a line.
        """
        table = self._rule_book(feature_names, label_names).table(max_intervals, max_rules)
        return "\n".join(f"#{prototype}: {rule}" for prototype, rule in table["rule"].items())

    def explain(
        self,
        X: Any,
        *,
        feature_names: Sequence[str] | None = None,
        label_names: Sequence[str] | None = None,
    ) -> "Explanation":
        """Say which prototypes gave each row its scores, and where it lies outside their boxes.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (rows, features)
            The rows.
        feature_names, label_names : sequence of str, optional
            By default, the names seen in `fit`.

        Returns
        -------
        Explanation
            Tables of the prototypes and their shares of each score. It prints and plots.
        """
        from skml_ext.art.explaining._explanation import Explanation

        X = self._checked(X)
        book = self._rule_book(feature_names, label_names)
        return Explanation(book, X, self._readout(), *self._in_blocks(self._answer, X))
