"""The metrics by name, and as scikit-learn scorers."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from sklearn.utils.metadata_routing import MetadataRequest

from skml_ext._core.foreign import predicted_labels, raw_scores, steps_of
from skml_ext._core.targets import check_targets
from skml_ext.metrics._inputs import column_order
from skml_ext.metrics._scores import (
    DEFAULT_K,
    auc_macro,
    auc_micro,
    average_precision,
    coverage,
    log_loss,
    ndcg_at_k,
    one_error,
    pr_auc_macro,
    pr_auc_micro,
    precision_at_k,
    ranking_loss,
    recall_at_k,
)
from skml_ext.metrics._sets import (
    example_accuracy,
    example_f1,
    example_precision,
    example_recall,
    f1_macro,
    f1_micro,
    hamming_loss,
    precision_macro,
    precision_micro,
    recall_macro,
    recall_micro,
    subset_accuracy,
)


@dataclass(frozen=True)
class Metric:
    """A metric and how to read it.

    Parameters
    ----------
    function : callable
        Takes `(y_true, y_score)` if `needs_scores`, and otherwise `(y_true, y_pred)`.
    title : str
        Its name in tables and plots.
    needs_scores, greater_is_better : bool
        Whether it judges scores and not labels, and whether it is a gain and not a loss.
    needs_probabilities : bool
        Whether it has a meaning only for scores that are probabilities.
    """

    function: Callable[..., float]
    title: str
    needs_scores: bool = False
    greater_is_better: bool = True
    needs_probabilities: bool = False

    @property
    def scorer(self) -> "Scorer":
        """The metric as a scikit-learn scorer. A loss is negated, as scikit-learn expects."""
        return Scorer(self)


class Scorer:
    """Judges any library's fitted multi-label model by one metric."""

    def __init__(self, metric: Metric) -> None:
        self._metric = metric
        self._weight_request: bool | str | None = None

    def __call__(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None) -> float:
        final = steps_of(estimator)[-1]
        # A model that learned from lists of tags turns them into its own columns.
        y_true = getattr(final, "_label_columns", lambda y: y)(y_true)
        metric, truth = self._metric, check_targets(y_true, name="y_true")
        if metric.needs_scores:
            output, source = raw_scores(estimator, X, truth.shape[1])
            if metric.needs_probabilities and source != "predict_proba":
                raise ValueError(f"{metric.title} needs a model that has predict_proba.")
        else:
            output = predicted_labels(estimator, X, truth.shape[1])
        names = getattr(y_true, "columns", None), getattr(final, "label_names_", None)
        order = column_order(*names, "y", "the model")
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        value = metric.function(y_true, output if order is None else output[:, order], **weights)
        return value if metric.greater_is_better else -value

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether scikit-learn's metadata routing is to pass weights, or under what name."""
        self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=self._weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        """A search with several scorers and no routing asks this of each."""
        return True

    def __repr__(self) -> str:
        return f"Scorer({self._metric.title!r})"


_AT_K = {
    "precision": (precision_at_k, "Precision"),
    "recall": (recall_at_k, "Recall"),
    "ndcg": (ndcg_at_k, "nDCG"),
}


def _at_k(kind: str, k: int) -> Metric:
    function, title = _AT_K[kind]
    return Metric(partial(function, k=k), f"{title} at {k}", needs_scores=True)


METRICS: dict[str, Metric] = {
    metric.function.__name__: metric
    for metric in (
        Metric(average_precision, "Average precision", needs_scores=True),
        Metric(ranking_loss, "Ranking loss", needs_scores=True, greater_is_better=False),
        Metric(one_error, "One-error", needs_scores=True, greater_is_better=False),
        Metric(coverage, "Coverage", needs_scores=True, greater_is_better=False),
        Metric(hamming_loss, "Hamming loss", greater_is_better=False),
        Metric(subset_accuracy, "Subset accuracy"),
        Metric(example_accuracy, "Example accuracy"),
        Metric(example_precision, "Example precision"),
        Metric(example_recall, "Example recall"),
        Metric(example_f1, "Example F1"),
        Metric(precision_micro, "Micro precision"),
        Metric(recall_micro, "Micro recall"),
        Metric(f1_micro, "Micro F1"),
        Metric(auc_micro, "Micro AUC", needs_scores=True),
        Metric(precision_macro, "Macro precision"),
        Metric(recall_macro, "Macro recall"),
        Metric(f1_macro, "Macro F1"),
        Metric(auc_macro, "Macro AUC", needs_scores=True),
        Metric(pr_auc_macro, "Macro PR AUC", needs_scores=True),
        Metric(pr_auc_micro, "Micro PR AUC", needs_scores=True),
        Metric(
            log_loss,
            "Log loss",
            needs_scores=True,
            greater_is_better=False,
            needs_probabilities=True,
        ),
    )
} | {f"{kind}_at_{k}": _at_k(kind, k) for kind in _AT_K for k in (1, 3, 5)}


def get_metric(name: str) -> Metric:
    """Look a metric up, or raise a ValueError that lists the names.

    Parameters
    ----------
    name : str
        A key of `METRICS`, or a metric at any other k, such as "recall_at_10".

    Returns
    -------
    Metric
        Its function, and how to read it.
    """
    if name in METRICS:
        return METRICS[name]
    if match := re.fullmatch(rf"({'|'.join(_AT_K)})_at_(k|[1-9][0-9]*)", str(name)):
        return _at_k(match[1], DEFAULT_K if match[2] == "k" else int(match[2]))
    raise ValueError(f"Unknown metric {name!r}. Choose from: {', '.join(METRICS)}.")


def get_scorer(name: str) -> Scorer:
    """Return a metric as a scikit-learn scorer, for any `scoring=` argument.

    Parameters
    ----------
    name : str
        As for `get_metric`.

    Returns
    -------
    callable
        Takes `(estimator, X, y_true, sample_weight=None)`. A loss is negated.
    """
    return get_metric(name).scorer
