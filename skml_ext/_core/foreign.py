"""The one adapter for any library's estimators: what they take, and how to fit and read them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, softmax
from sklearn import get_config
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from skml_ext._core.memory import require_memory
from skml_ext._core.seeds import parts
from skml_ext._core.tags import Capabilities, DeclaredTags
from skml_ext._core.targets import Targets
from skml_ext._core.types import Array
from skml_ext._core.validation import count_samples, dense


def steps_of(estimator: Any) -> list[Any]:
    """The estimators that X passes through: a pipeline's steps, however nested, or the one."""
    if not hasattr(estimator, "steps"):
        return [estimator]
    steps = [step for _, step in estimator.steps if hasattr(step, "fit")]
    return [inner for step in steps for inner in steps_of(step)]


def _tags(estimator: Any) -> Any:
    return get_tags(estimator) if hasattr(estimator, "__sklearn_tags__") else None


def is_ours(estimator: Any) -> bool:
    """Whether it declares its capabilities, as this package's estimators do."""
    return isinstance(_tags(estimator), DeclaredTags)


def capabilities(estimator: Any) -> Capabilities:
    """What an estimator declares or, for another library's, what its tags and methods show."""
    if isinstance(tags := _tags(estimator), DeclaredTags):
        return tags.capabilities
    if hasattr(estimator, "refit") and hasattr(estimator, "estimator"):
        # A search passes all on to its estimator. It cannot stratify unknown labels, though.
        inner = capabilities(estimator.estimator)
        splits_alone = hasattr(getattr(estimator, "cv", None), "split")
        unknown = inner.unknown_labels and splits_alone
        return replace(inner, unknown_labels=unknown, sparse_labels=False, thread_safe=False)
    steps = steps_of(estimator)
    if is_ours(steps[-1]):
        final = capabilities(steps[-1])
    else:
        final = Capabilities(
            sample_weight=has_fit_parameter(steps[-1], "sample_weight"),
            probabilities=hasattr(estimator, "predict_proba"),
        )
    return Capabilities(
        missing_features=_takes_nan(steps),
        raw_input=True,
        unknown_labels=final.unknown_labels,
        sample_weight=final.sample_weight,
        probabilities=final.probabilities,
        thread_safe=all(is_ours(step) and capabilities(step).thread_safe for step in steps),
    )


def _takes_nan(steps: list[Any]) -> bool:
    """Whether every step lets NaN through, up to the last or to one that fills it in."""
    for step in steps:
        if any("missing_values" in vars(part) for part in parts(step)):
            return True
        if not ((tags := _tags(step)) and tags.input_tags.allow_nan):
            return False
        if isinstance(tags, DeclaredTags) and tags.capabilities.raw_input:
            return True
    return True


def call_on(estimator: Any, method: Callable[[Any], Any], X: Any) -> Any:
    """`method(X)`, with a sparse X made dense if `estimator` takes nothing else."""
    if not sp.issparse(X):
        return method(X)
    takes_sparse = [
        (tags := _tags(s)) is None or tags.input_tags.sparse for s in steps_of(estimator)
    ]
    if takes_sparse[0]:
        try:
            return method(X)
        except (TypeError, ValueError):
            # No tag says whether a step's output is still sparse when a later one refuses that.
            if all(takes_sparse):
                raise
    what = f"A dense X for {type(estimator).__name__}"
    require_memory(8 * X.shape[0] * X.shape[1], what, "Use a classifier that takes sparse input.")
    return method(X.toarray())


def fit_any(estimator: Any, X: Any, y: Targets | Array, weights: Array | None = None) -> Any:
    """Fit on `Targets`, or on one column of classes with its `weights`. Return the estimator."""
    if isinstance(y, Targets) and not is_ours(estimator):
        weights, y = y.weights, y.as_y()
    options, final = {}, estimator
    if weights is not None:
        path = ""
        while hasattr(final, "steps") and not get_config()["enable_metadata_routing"]:
            name, final = final.steps[-1]
            path += f"{name}__"
        options[f"{path}sample_weight"] = weights
    call_on(estimator, lambda rows: estimator.fit(rows, y, **options), X)
    return estimator


def predicted_labels(model: Any, X: Any, n_labels: int) -> Array:
    """What a fitted multi-label model predicts, as a dense (rows, labels) array."""
    return dense(call_on(model, model.predict, X)).reshape(-1, n_labels)


def label_scores(model: Any, X: Any, n_labels: int) -> Array:
    """A fitted multi-label model's scores from 0 to 1, whichever way it gives them."""
    scores, source = raw_scores(model, X, n_labels)
    return expit(scores) if source == "decision_function" else scores


def raw_scores(model: Any, X: Any, n_labels: int, labels: Any = None) -> tuple[Array, str]:
    """A (rows, labels) array, and the name of the first method that could give it.

    `labels` is the output of `predict`, if the caller has it already.
    """

    def predicted() -> Array:
        if labels is None:
            return predicted_labels(model, X, n_labels)
        return dense(labels).reshape(-1, n_labels)

    scores, source = _scores_if_any(model, X)
    if scores is None or sp.issparse(scores):
        scores = predicted() if scores is None else dense(scores)
    if np.ndim(scores[0]) == 2 if isinstance(scores, list | tuple) else np.ndim(scores) == 3:
        # One table per label. A label with one class in training has one column, for that class.
        tables = [np.asarray(table) for table in scores]
        votes = predicted() if any(table.shape[1] == 1 for table in tables) else np.empty(0)
        scores = np.column_stack(
            [table[:, 1] if table.shape[1] > 1 else votes[:, j] for j, table in enumerate(tables)]
        )
    scores = np.array(scores, dtype=np.float64).reshape(len(scores), -1)
    if n_labels == 1 and scores.shape[1] == 2:
        scores = scores[:, 1:]
    elif (
        n_labels == 1
        and source == "predict_proba"
        and np.shape(getattr(model, "classes_", ())) == (1,)
    ):
        scores = predicted().astype(np.float64)
    if scores.shape != (shape := (count_samples(X), n_labels)):
        raise ValueError(f"{source} returned shape {scores.shape}, not {shape}.")
    if np.isnan(scores).any():
        raise ValueError(f"{source} returned NaN.")
    return scores, source


def classes_and_confidences(model: Any, X: Any) -> tuple[Array, Array]:
    """A single-target model's classes, numbered from 0, and its confidence in each of them."""
    if is_ours(model):
        confidences = model.predict_proba(X)
        return confidences.argmax(axis=1), confidences
    predicted = np.asarray(call_on(model, model.predict, X)).astype(np.intp).ravel()
    scores, source = _scores_if_any(model, X)
    if source == "predict_proba":
        return predicted, scores
    if np.ndim(scores) == 1:
        return predicted, expit(scores[:, None] * [-1, 1])
    if scores is not None and scores.shape[1] == len(model.classes_):
        return predicted, softmax(scores, axis=1)
    return predicted, np.eye(len(model.classes_))[predicted]


def _scores_if_any(model: Any, X: Any) -> tuple[Any, str]:
    for source in ("predict_proba", "decision_function"):
        try:
            return call_on(model, getattr(model, source), X), source
        except NotImplementedError:
            continue
        except AttributeError as error:
            # scikit-multilearn offers methods that its base classifier lacks.
            if error.name != source:
                raise
        except TypeError:
            # Its voting ensembles decline with `raise NotImplemented(...)`, which is a TypeError.
            from skmultilearn.ensemble import MajorityVotingClassifier, RakelO

            if not any(isinstance(p, MajorityVotingClassifier | RakelO) for p in parts(model)):
                raise
    return None, "predict"
