"""`TableClassifier`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from skml_ext._core.foreign import call_on, capabilities
from skml_ext._core.holdout import row_keys
from skml_ext._core.state import stored
from skml_ext._core.types import Array, Matrix, Seed
from skml_ext._core.validation import is_frame
from skml_ext.base import Capabilities, HeldOut, MultiLabelClassifier, Targets
from skml_ext.hierarchy._around import AroundOneModel
from skml_ext.metrics import METRICS
from skml_ext.preprocessing import TableEncoder
from skml_ext.preprocessing.table._columns import Columns, find_by_name
from skml_ext.preprocessing.table._frames import from_frame
from skml_ext.tabular._tags import tag_lists, tag_matrix, tag_names
from skml_ext.tabular._usual import sample_of, usual_cells

_MOST_DENSE_TAGS = 1000


@stored("TableClassifier")
class TableClassifier(AroundOneModel):
    """A model for a raw table or for texts: a `TableEncoder`, then any multi-label estimator.

    X is a pandas or polars DataFrame, or a list of texts. At prediction, columns match by name and
    extra ones are ignored. y is a 0/1 column per label, or a list of tags for each row.

    Parameters
    ----------
    estimator : estimator, optional
        By default `SoftVoting()`. It sees the encoded table.
    kinds : mapping, optional
        Overrules what the encoder takes a column for, as in `{"zip": "category"}`.
    threshold : "auto", "method", float or the name of a label-set metric, default="auto"
        How scores become labels. "auto" aims at micro F1, unless `estimator` was given a threshold.
    random_state : int or RandomState, optional
        Seeds `estimator`. If None, that keeps the seed it has.
    n_jobs : int, optional
        Passed on to an `estimator` of this package.
    verbose : int, default=0
        Likewise.

    Attributes
    ----------
    encoder_ : TableEncoder
        Its `summary()` shows what each column became.
    estimator_ : estimator
        The fitted copy of `estimator`.
    label_names_ : ndarray of str
        y's column names, or its tags in sorted order.
    held_out_metrics_ : dict
        A few metrics on the `n_held_out_` training rows that the fit held out, if it did. They are
        rough: fewer rows were learned from, and settings and cut were chosen on these.

    See Also
    --------
    skml_ext.datasets.load_table : Read X and y from a file.
    skml_ext.feature_effects : The words and columns behind a prediction.
    skml_ext.save_model : Keep the model in a file.

    Examples
    --------
    >>> from skml_ext import TableClassifier
    >>> texts = ["please refund me", "the app is slow", "slow refund", "refund the app"] * 10
    >>> tags = [["billing"], ["bug"], ["billing", "bug"], ["billing"]] * 10
    >>> TableClassifier(random_state=0).fit(texts, tags).predict_tags(["Refund me, please"])
    [['billing']]
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        kinds: Any = None,
        threshold: Any = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.kinds = kinds
        self.threshold = threshold
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @available_if(lambda self: hasattr(self._given(), "decision_function"))
    def decision_function(self, X: Any) -> Array:
        """Give the inner model's unsquashed scores.

        Parameters
        ----------
        X : DataFrame or list of texts
            The rows.

        Returns
        -------
        ndarray of shape (rows, labels)
            The margins.
        """

        def margins(rows: Any) -> Array:
            inner = self.estimator_
            return call_on(inner, inner.decision_function, self._encoded(rows))

        return self._in_blocks(margins, self._checked(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure subset accuracy.

        Parameters
        ----------
        X : DataFrame or list of texts
            The rows.
        y : array, DataFrame, sparse matrix or list of lists of tags
            Their true labels. Tags that the model has never seen are left out.
        sample_weight : array of shape (rows,), optional
            Their weights.

        Returns
        -------
        float
            The share of rows whose whole label set is predicted right.
        """
        return super().score(X, self._label_columns(y), sample_weight)

    def _label_columns(self, y: Any) -> Any:
        return y if (lists := tag_lists(y)) is None else tag_matrix(lists, self._label_names())

    @property
    def _capabilities(self) -> Capabilities:  # type: ignore[override]
        return replace(super()._capabilities, raw_input=True, missing_features=True)

    def _check_features(self, X: Any, *, reset: bool) -> Any:
        """Only make X something to take rows from: the encoder does the checking."""
        if sp.issparse(X):
            return X.tocsr()
        if isinstance(X, dict) or (isinstance(X, list) and X and isinstance(X[0], dict)):
            return pd.DataFrame(X)
        if not reset and _has_sparse_columns(X):
            return X if (matrix := self._sparse_matrix(from_frame(X))) is None else matrix
        if is_frame(X) or hasattr(X, "to_list") or np.ma.isMaskedArray(X):
            return X
        rows = np.array(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
        if rows.ndim == 0:
            raise ValueError("X must be a table or a list of texts. For one text, pass [text].")
        if rows.dtype.kind == "c":
            raise ValueError("Complex data not supported.")
        return rows

    def _used_columns(self) -> list[str]:
        kinds = self.encoder_.kinds_
        return [name for name, kind in kinds.items() if kind not in ("identifier", "ignore")]

    def _sparse_matrix(self, table: Columns) -> Any:
        """The columns in use as a CSR matrix, if all are there and hold sparse numbers.

        pandas takes seconds to slice a frame of many sparse columns.
        """
        if not sp.issparse(table.cells) or not hasattr(self, "feature_names_in_"):
            return None
        found, absent = find_by_name(table, self._used_columns())
        if absent or any(column.values is not None or column.declared for column in found.columns):
            return None
        return found.block(found.columns).tocsr()

    def _start(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Targets]:
        if (lists := tag_lists(y)) is not None:
            tags = tag_matrix(lists, names := tag_names(lists))
            positives = tags.toarray() if len(names) <= _MOST_DENSE_TAGS else tags
            y = Targets(positives, columns=np.array(names, dtype=object))
        return super()._start(X, y, sample_weight)

    def _fit(self, X: Any, targets: Targets) -> HeldOut | None:
        keep_missing = capabilities(self._given()).missing_features
        self.encoder_ = TableEncoder(kinds=self.kinds, keep_missing=keep_missing)
        encoded = self._finite(self.encoder_.fit_transform(X))
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self.encoder_, name):
                setattr(self, name, getattr(self.encoder_, name))
        whole = ("number", "date", "category")
        others = {name for name, kind in self.encoder_.kinds_.items() if kind not in whole}
        self.usual_cells_ = {} if _has_sparse_columns(X) else usual_cells(X, others)
        if hasattr(X, "iloc") and isinstance(X.index.name, str):
            self.read_options_: dict[str, Any] = {"id": X.index.name}
        self.row_keys_ = np.unique(row_keys(encoded))
        return self._fit_inner(encoded, targets)

    def _encoded(self, X: Any) -> Matrix:
        return self._finite(self.encoder_.transform(X))

    def _finite(self, encoded: Matrix) -> Matrix:
        """The inner model would refuse infinity too, but knows no column's name."""
        if np.isinf(encoded.data if sp.issparse(encoded) else encoded).any():
            column = self.encoder_.feature_sources_[(abs(encoded) == np.inf).nonzero()[1][0]]
            raise ValueError(f"X contains infinity in column {column!r}.")
        return encoded

    def _share_seen(self, X: Any) -> float:
        """The share of these rows that have a copy among the training rows, from a sample."""
        encoded = self._encoded(sample_of(self._checked(X)))
        return float(np.isin(row_keys(encoded), self.row_keys_).mean())

    def _settle(self, held_out: HeldOut | None, *, never_empty: bool) -> None:
        inner = self.estimator_
        self.inner_cuts_ = isinstance(inner, MultiLabelClassifier) and (
            self._threshold() == "method" or "threshold" in inner.get_params(deep=False)
        )
        if self.inner_cuts_:
            self.cut_ = inner.cut_
        else:
            super()._settle(held_out, never_empty=never_empty)
        self.n_held_out_ = 0 if held_out is None else len(held_out.rows)
        self.held_out_metrics_ = {} if held_out is None else self._estimate(held_out)

    def _estimate(self, held_out: HeldOut) -> dict[str, float]:
        scores, aim = held_out.outputs, self._threshold()
        labels = None if self.cut_ is None else self._labels_for(scores)
        names = dict.fromkeys(
            [*([aim] if aim in METRICS else []), *headline_metrics(held_out.targets)]
        )
        outputs = {name: scores if METRICS[name].needs_scores else labels for name in names}
        return {
            name: METRICS[name].function(held_out.targets, output)
            for name, output in outputs.items()
            if output is not None
        }

    def _labels_for(self, scores: Array) -> Array:
        if isinstance(self.estimator_, AroundOneModel):
            return self.estimator_._labels_for(scores)
        return super()._labels_for(scores)

    def _scores(self, X: Any) -> Array:
        return self._inner_scores(self._encoded(X))

    def _own_answer(self, X: Any) -> tuple[Array, Array]:
        return self._inner_answer(self._encoded(X))

    def _answer(self, X: Any) -> tuple[Array, Array]:
        return self._own_answer(X) if self.inner_cuts_ else super()._answer(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def _has_sparse_columns(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) and any(isinstance(t, pd.SparseDtype) for t in X.dtypes)


def headline_metrics(truth: Targets) -> list[str]:
    """The few metrics that sum a model up. Ranking a row's labels says little if it has none."""
    ranks_labels = truth.shape[1] > 1 and np.mean(truth.sparse.getnnz(axis=1) > 0) > 0.5
    ranking = ["precision_at_1", "average_precision"] if ranks_labels else ["pr_auc_macro"]
    of_labels = ["f1_micro", "f1_macro", "precision_micro", "recall_micro"]
    return [*of_labels, *ranking, "pr_auc_micro", "auc_macro"]
