"""What a finished job holds."""

from dataclasses import dataclass, field

from skml_ext._core.types import Array
from skml_ext.metrics import METRICS, Metric


@dataclass
class Outcome:
    """What one method predicted for the test rows of one split.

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
    metrics : dict
        The value of each metric in `skml_ext.metrics.METRICS`.
    """

    rows: Array
    truth: Array
    predicted: Array
    scores: Array
    loss_curve: Array
    score_source: str
    n_train: int
    facts: dict[str, float]
    metrics: dict[str, float] = field(init=False)

    def __post_init__(self) -> None:
        self.metrics = {name: self.measure(metric) for name, metric in METRICS.items()}

    def measure(self, metric: Metric, rows: Array | slice = slice(None)) -> float:
        """Evaluate `metric` on the test rows, or on some of them."""
        if metric.needs_probabilities and self.score_source != "predict_proba":
            return float("nan")
        output = self.scores if metric.needs_scores else self.predicted
        return float(metric.function(self.truth[rows], output[rows]))
