"""Multi-label metrics, each a function of `(y_true, y_pred)` or `(y_true, y_score)`.

Every argument has shape (rows, labels) and may be dense or sparse. The edge cases, stated once:

- **Ties.** No metric depends on column order. Ranking loss, average precision and coverage put
  a label below all that tie with it, as scikit-learn does. AUC counts a tie as half. One-error and
  the metrics at k are the expectation over random tie-breaking.
- **A row with no label** has ranking loss 0, average precision 1 and coverage 0, as in
  scikit-learn, and one-error 1. It scores 1 on the example-based metrics if no label is predicted
  for it, and otherwise 0. Any other ratio with nothing to divide by is 0.
- **A label with no positive row** is left out of the macro averages, and out of macro AUC also if
  it has no negative row. That depends on `y_true` alone, so every method is judged on the same
  labels. With no label left, the result is NaN.
- **Unknown cells** (NaN or a mask in `y_true`) are left out of every count and ranking, and so is
  a row with no known cell. A whole-number `sample_weight` equals repeating the row.
- **Two DataFrames** are matched by column name.
- **Coverage** is scikit-learn's, which is the literature's plus one.
"""

from skml_ext.metrics._per_label import per_label
from skml_ext.metrics._registry import METRICS, Metric, get_metric, get_scorer
from skml_ext.metrics._scores import (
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

__all__ = [
    "METRICS",
    "Metric",
    "auc_macro",
    "auc_micro",
    "average_precision",
    "coverage",
    "example_accuracy",
    "example_f1",
    "example_precision",
    "example_recall",
    "f1_macro",
    "f1_micro",
    "get_metric",
    "get_scorer",
    "hamming_loss",
    "log_loss",
    "ndcg_at_k",
    "one_error",
    "per_label",
    "pr_auc_macro",
    "pr_auc_micro",
    "precision_at_k",
    "precision_macro",
    "precision_micro",
    "ranking_loss",
    "recall_at_k",
    "recall_macro",
    "recall_micro",
    "subset_accuracy",
]
