"""What a finished job holds."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from skml_ext._core.targets import Targets
from skml_ext._core.types import Array
from skml_ext.experiment.curves import curves
from skml_ext.metrics import METRICS, Metric, per_label

KEPT_SCORES = 100
_ROWS_PER_BLOCK = 256


@dataclass(eq=False)
class Outcome:
    """What one method predicted for the test rows of one split.

    With very many rows and labels an outcome is abridged: its matrices are CSR, and `scores`
    holds each row's 100 highest. Its metrics, label figures and curves come from all the scores.

    Attributes
    ----------
    rows : ndarray of shape (n_test,)
        The rows' positions in the data set. Given test rows follow the training rows.
    truth, predicted : bool ndarray of shape (n_test, n_labels)
    scores : ndarray of shape (n_test, n_labels)
    loss_curve : ndarray
        The model's `loss_curve_`; empty if it has none.
    score_source : {"predict_proba", "decision_function", "predict"}
    n_train : int
    facts : dict
        `fit_time` and `predict_time` in seconds, and the model's `n_prototypes`, `n_iter` and
        `alpha` if it has them.
    known : bool ndarray of shape (n_test, n_labels), or None
        The cells of `truth` that are known; None if all are.
    weights : ndarray of shape (n_test,), or None
    probabilities : bool
        Whether the method declares its scores to be probabilities.
    """

    rows: Array
    truth: Any
    predicted: Any
    scores: Any
    loss_curve: Array
    score_source: str
    n_train: int
    facts: dict[str, float]
    known: Array | None = None
    weights: Array | None = None
    probabilities: bool = False
    # What was measured so far, in the groups "metrics", "labels" and "curves".
    measured: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False)

    @property
    def is_abridged(self) -> bool:
        return bool(sp.issparse(self.scores))

    @property
    def targets(self) -> Targets:
        """The truth, with its known cells and weights."""
        return Targets(self.truth.astype(np.uint8), self.known, self.weights)

    @property
    def metrics(self) -> dict[str, float]:
        """The value of each metric in `skml_ext.metrics.METRICS`."""
        if "metrics" not in self.measured:
            self.measured["metrics"] = {name: self.measure(m) for name, m in METRICS.items()}
        return self.measured["metrics"]

    @property
    def labels(self) -> dict[str, Array]:
        """What `skml_ext.metrics.per_label` gives."""
        if "labels" not in self.measured:
            self.measured["labels"] = per_label(self.targets, self.predicted, self.scores)
        return self.measured["labels"]

    @property
    def curves(self) -> dict[str, Array]:
        """The points of the ROC, precision-recall and reliability curves."""
        if "curves" not in self.measured:
            self.measured["curves"] = curves(self.targets, self.scores)
        return self.measured["curves"]

    def measure(self, metric: Metric, rows: Array | slice = slice(None)) -> float:
        """Evaluate `metric` on the test rows, or on some of them."""
        truth = self.truth[rows]
        options = {} if self.weights is None else {"sample_weight": self.weights[rows]}
        is_empty = not truth.shape[0] or not all(weights.any() for weights in options.values())
        if is_empty or (metric.needs_probabilities and not self.probabilities):
            return np.nan
        if self.known is not None:
            truth = Targets(truth, self.known[rows]).as_y()
        output = self.scores if metric.needs_scores else self.predicted
        return float(metric.function(truth, output[rows], **options))

    def abridged(self) -> Self:
        """This outcome in memory that grows with the rows alone."""
        return replace(
            self,
            truth=sp.csr_matrix(self.truth),
            predicted=sp.csr_matrix(self.predicted),
            scores=_highest(self.scores),
            measured={"metrics": self.metrics, "labels": self.labels, "curves": self.curves},
        )


def _highest(scores: Array) -> Any:
    blocks = np.array_split(scores, 1 + len(scores) // _ROWS_PER_BLOCK)
    columns = np.vstack(
        [np.sort(np.argpartition(-b, KEPT_SCORES)[:, :KEPT_SCORES]) for b in blocks]
    )
    values = np.take_along_axis(scores, columns, axis=1).ravel()
    if values.min() < 0:
        # The scores that are left out read as 0, and must rank last.
        values = values - values[np.isfinite(values)].min(initial=0) + 1
    starts = KEPT_SCORES * np.arange(len(scores) + 1)
    return sp.csr_matrix((values, columns.ravel(), starts), scores.shape)
