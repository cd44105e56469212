"""Learning chunk by chunk."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from skml_ext._core.holdout import HeldOut, rows_worth
from skml_ext._core.params import check_params
from skml_ext._core.targets import Targets
from skml_ext._core.types import Matrix
from skml_ext.base._classifier import MultiLabelClassifier, fresh_fit
from skml_ext.thresholds import THRESHOLD_RULE, Cut

# A stream's cut is learned again from this many new rows, or sooner while the stream is young.
_ROWS_PER_STREAM_CUT, _FEWEST_STREAM_ROWS = 1000, 32


class OnlineClassifier(MultiLabelClassifier):
    """A multi-label estimator that can also learn chunk by chunk, through `_partial_fit`.

    Some rows of each chunk are scored before they are learned, and keep the cut up to date.
    """

    # Parameters that shape the fitted state, and so cannot change between chunks.
    _fixed_once_fitted: tuple[str, ...] = ()

    # The scored rows that wait for the next cut, and how many the last one had.
    waiting_: Sequence[HeldOut] = ()
    n_cut_rows_ = 0
    never_empty_ = True

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more chunk of rows.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (rows, features)
            The chunk.
        y : array, DataFrame or sparse matrix of shape (rows, labels)
            Its labels, with the columns of the first chunk.
        classes : ignored
            Accepted for scikit-learn's sake.
        sample_weight : array of shape (rows,), optional
            A weight of 0 leaves the row out.

        Returns
        -------
        self
            The model.
        """
        if not self.__sklearn_is_fitted__():
            with fresh_fit(self):
                X, targets = self._start(X, y, sample_weight)
                held_out = self._partial_fit(X, targets, first=True)
                self._settle(held_out, never_empty=targets.every_row_has_a_label)
            return self
        check_params(self, {"threshold": THRESHOLD_RULE, **self._rules})
        for name, value in self.fixed_params_.items():
            if getattr(self, name) != value:
                raise ValueError(f"{name} was {value!r} in the first fit: call fit to change it.")
        X, targets = self._with_targets(self._checked(X), y, sample_weight)
        self._check_same_labels(y, targets)
        waiting = [*self.waiting_, *self._score_before_learning(X, targets)]
        held_out = self._partial_fit(X, targets, first=False)
        never_empty = self.never_empty_ and targets.every_row_has_a_label
        enough = min(self._rows_per_cut, max(_FEWEST_STREAM_ROWS, 2 * self.n_cut_rows_))
        if held_out is None and sum(len(part.rows) for part in waiting) >= enough:
            outputs, parts, rows = zip(*waiting, strict=True)
            held_out = HeldOut(np.vstack(outputs), Targets.stack(list(parts)), np.concatenate(rows))
        if held_out is not None or self.cut_ is None or not waiting:
            self._settle(held_out, never_empty=never_empty)
            return self
        self.waiting_, self.never_empty_ = waiting, never_empty
        self.cut_ = Cut(self.cut_.thresholds, self.cut_.keeps_best and never_empty)
        return self

    def _partial_fit(self, X: Matrix, targets: Targets, *, first: bool) -> HeldOut | None:
        """Return held-out outputs, as `_fit` does, if this chunk was tuned on."""
        raise NotImplementedError

    @property
    def _rows_per_cut(self) -> int:
        return max(_FEWEST_STREAM_ROWS, rows_worth(_ROWS_PER_STREAM_CUT, self.n_labels_))

    def _score_before_learning(self, X: Matrix, targets: Targets) -> list[HeldOut]:
        if self._threshold() == "method":
            return []
        rows = np.arange(0, len(targets), 1 + len(targets) // (2 * self._rows_per_cut))
        return [HeldOut(self._in_blocks(self._outputs, X[rows]), targets.take(rows), rows)]

    def _start(self, X: Any, y: Any, sample_weight: Any) -> tuple[Matrix, Targets]:
        self.fixed_params_ = {name: getattr(self, name) for name in self._fixed_once_fitted}
        return super()._start(X, y, sample_weight)

    def _settle(self, held_out: HeldOut | None, *, never_empty: bool) -> None:
        super()._settle(held_out, never_empty=never_empty)
        self.waiting_, self.never_empty_ = (), never_empty
        self.n_cut_rows_ = 0 if held_out is None else len(held_out.rows)
