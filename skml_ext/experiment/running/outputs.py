"""Get a label matrix and a score matrix from any fitted estimator."""

from typing import Any

from sklearn.pipeline import Pipeline

from skml_ext._core.foreign import call_on, raw_scores
from skml_ext._core.targets import check_targets
from skml_ext._core.types import Array


def labels_and_scores(model: Any, X: Any, n_labels: int) -> tuple[Array, Array, str]:
    """Return the predicted labels, their scores, and the name of the method that scored them."""
    if hasattr(type(model), "predict_with_proba"):
        labels, scores = model.predict_with_proba(X)
        return check_targets(labels).dense.view(bool), scores, "predict_proba"
    predicted = check_targets(call_on(model, model.predict, X), name="The output of predict")
    if predicted.known is not None:
        raise ValueError("predict returned NaN.")
    labels = predicted.dense.astype(bool)
    if labels.shape != (expected := (X.shape[0], n_labels)):
        raise ValueError(f"predict returned shape {labels.shape}, not {expected}.")
    return labels, *raw_scores(model, X, n_labels, labels)


def final_model(model: Any) -> Any:
    """The fitted classifier inside pipelines and parameter searches."""
    if isinstance(model, Pipeline):
        return final_model(model[-1])
    return final_model(model.best_estimator_) if hasattr(model, "best_estimator_") else model
