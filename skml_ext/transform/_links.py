"""The links of a chain: members that each see X and the labels before their own."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from skml_ext._core.seeds import seeded_clone
from skml_ext._core.targets import Targets
from skml_ext._core.types import Array, Matrix
from skml_ext._core.validation import is_frame
from skml_ext.neural._classifier import TargetColumn
from skml_ext.neural._inputs import Inputs
from skml_ext.transform._members import Constant, Learner, answer_of, column_of, known_rows


@dataclass(frozen=True)
class EncodingLink:
    """A pipeline cut before its last step, where labels can join what was text or a table."""

    encoder: Any
    classifier: Any


def with_labels(X: Any, labels: Array) -> Any:
    if not labels.shape[1]:
        return X
    if sp.issparse(X):
        return sp.hstack([X, sp.csr_matrix(labels, dtype=np.float64)], format="csr")
    if not is_frame(X):
        return np.hstack([X, labels])
    columns = {f"chained label {place}": column * 1.0 for place, column in enumerate(labels.T)}
    return (
        X.rename(columns=str).assign(**columns) if hasattr(X, "iloc") else X.with_columns(**columns)
    )


def link_answer(link: Any, X: Any, labels: Array) -> tuple[Array, Array]:
    if isinstance(link, Constant):
        return answer_of(link, X)
    if isinstance(link, EncodingLink):
        link, X = link.classifier, link.encoder.transform(X)
    return answer_of(link, with_labels(X, labels))


class LinkFitter:
    """Fits the links of one chain, whose `targets` are in the chain's order."""

    def __init__(self, learner: Learner, X: Any, targets: Targets) -> None:
        self._learner, self._X, self._targets = learner, X, targets
        self._labels = targets.dense if targets.known is None else targets.dense.copy()
        # Networks read the first columns of one scaled copy.
        shares = learner.is_network and targets.known is None
        self._inputs = (
            Inputs.standardised(with_labels(X, self._labels), targets.weights) if shares else None
        )

    def fit(self, place: int, seed: int) -> Any:
        """With unknown labels, call it in order: later links get this one's guess for them."""
        column, before = column_of(self._targets, place), self._labels[:, :place]
        if self._inputs is not None:
            return self._learner.fit(
                self._inputs.first_columns(self._X.shape[1] + place), column, seed
            )
        if _needs_encoding(self._learner.classifier, self._X):
            link = self._fit_pipeline(column, before, seed)
        else:
            link = self._learner.fit(with_labels(self._X, before), column, seed)
        if column.known is not None and not column.known.all():
            guesses = link_answer(link, self._X, before)[0]
            self._labels[:, place] = np.where(column.known, column.classes, guesses)
        return link

    def _fit_pipeline(self, column: TargetColumn, before: Array, seed: int) -> Any:
        (X, known), before = known_rows(self._X, column), known_rows(before, column)[0]
        if len(np.unique(known.classes)) < 2:
            return self._learner.fit(X, known, seed)
        pipeline = seeded_clone(self._learner.classifier, seed, override=False)
        features = pipeline[:-1].fit_transform(X, known.classes)
        member = Learner(pipeline[-1]).fit(with_labels(features, before), known, seed)
        return EncodingLink(pipeline[:-1], member)


def _needs_encoding(classifier: Any, X: Matrix) -> bool:
    return len(getattr(classifier, "steps", ())) > 1 and (is_frame(X) or X.dtype == object)
