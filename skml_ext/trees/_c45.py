"""C4.5 as a plain scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from skml_ext._core.params import check_params, number
from skml_ext._core.state import stored, with_attributes
from skml_ext._core.tags import Capabilities, declare
from skml_ext._core.targets import check_classes, check_weights
from skml_ext._core.text import printable
from skml_ext._core.types import Array, Matrix
from skml_ext._core.validation import check_features, display_names, holds_text
from skml_ext.base import fresh_fit, require_fitted
from skml_ext.trees._c45_kernels import EQUAL
from skml_ext.trees._c45_tree import Tree

_RULES = {"confidence": number(0, 0.5, above=True), "min_samples_leaf": number(0, above=True)}


@stored("C45")
class C45(ClassifierMixin, BaseEstimator):
    """C4.5, release 8: a decision tree grown by gain ratio, and pruned by its expected errors.

    The defaults give the trees of Weka's J48. A pandas column of categories gets a branch for each
    category. A row with NaN, or with a category that is new, takes every branch in part. As in
    C4.5, values within 0.00001 of each other are not told apart: scale up very small features.

    Parameters
    ----------
    confidence : float, default=0.25
        Lower values prune more. At most 0.5.
    min_samples_leaf : float, default=2
        The weight that at least two branches of a test must have.

    Attributes
    ----------
    classes_ : ndarray
        The classes, sorted.
    n_leaves_ : int
        The number of leaves, with those that no training row reaches.
    categories_ : list
        For each column its categories, or None if it is numeric.

    See Also
    --------
    BR, CC, ECC, LP, RAkEL : Multi-label methods that take this as their base classifier.
    LabelForest : Many trees over all labels at once, and far more accurate.

    References
    ----------
    Quinlan, "C4.5: Programs for Machine Learning", 1993; and "Improved use of continuous
    attributes in C4.5", Journal of Artificial Intelligence Research 4, 1996.

    Examples
    --------
    >>> from skml_ext import C45
    >>> model = C45().fit([[1], [2], [3], [7], [8], [9]], ["no"] * 3 + ["yes"] * 3)
    >>> print(model.rules_text(feature_names=["size"]))
    size <= 3: no (3)
    size > 3: yes (3)
    """

    def __init__(self, confidence: float = 0.25, min_samples_leaf: float = 2) -> None:
        self.confidence = confidence
        self.min_samples_leaf = min_samples_leaf

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow and prune a tree.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (rows, features)
            Numbers, NaN, and pandas categories.
        y : array of shape (rows,)
            The classes.
        sample_weight : array of shape (rows,), optional
            How many times each row counts. Weights that add up to 1, as boosting's do, are scaled
            to add up to the number of rows.

        Returns
        -------
        self
            The fitted model.
        """
        with fresh_fit(self):
            check_params(self, _RULES)
            X = self._numbers(X, reset=True)
            y = check_classes(self, y, X.shape[0])
            weights = check_weights(sample_weight, len(y))
            self.classes_, classes = np.unique(y, return_inverse=True)
            if weights is None:
                weights = np.ones(len(y))
            elif not weights.all():
                X, classes, weights = X[weights > 0], classes[weights > 0], weights[weights > 0]
            if weights.sum() < 1 + EQUAL:
                weights = weights / weights.mean()
            settings = float(self.min_samples_leaf), float(self.confidence)
            present, classes = np.unique(classes, return_inverse=True)
            tree = Tree.learn(X, classes, weights, self._n_values(), *settings)
            self.tree_ = tree.among(present, len(self.classes_))
            self.n_leaves_ = int(np.count_nonzero(self.tree_.links[:, 2] == 0))
        return self

    def predict_proba(self, X: Any) -> Array:
        """Give the frequencies of the classes in each row's leaf.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (rows, features)
            The rows.

        Returns
        -------
        ndarray of shape (rows, classes)
            In the order of `classes_`.
        """
        require_fitted(self)
        return self.tree_.frequencies(self._numbers(X, reset=False))

    def predict(self, X: Any) -> Array:
        """Give each row's most frequent class, or the first of equals.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (rows, features)
            The rows.

        Returns
        -------
        ndarray of shape (rows,)
            One of `classes_` for each.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def rules_text(self, *, feature_names: Any = None) -> str:
        """Print the tree, a line to a branch.

        Parameters
        ----------
        feature_names : sequence of str, optional
            By default, the columns of the DataFrame given to `fit`, or x0, x1...

        Returns
        -------
        str
            A leaf shows its class and its training rows, as "(rows)" or "(rows/wrong)".
        """
        require_fitted(self)
        seen = getattr(self, "feature_names_in_", None) if feature_names is None else feature_names
        names = display_names(seen, "feature_names", "x", self.n_features_in_)
        lines, pending = [], [(0, 0, -1, "")]
        while pending:
            node, parent, depth, test = pending.pop()
            feature, first, n_children = self.tree_.links[node].tolist()
            leaf = "" if n_children else self._leaf_text(node, parent)
            if line := ": ".join(filter(None, [test, leaf])):
                lines.append("|   " * depth + printable(line))
            threshold = f"{self.tree_.thresholds[node]:.15g}"
            outcomes = [f"= {value}" for value in self.categories_[feature] or ()]
            outcomes = outcomes or [f"<= {threshold}", f"> {threshold}"]
            for branch in reversed(range(n_children)):
                pending += [
                    (first + branch, node, depth + 1, f"{names[feature]} {outcomes[branch]}")
                ]
        return "\n".join(lines)

    def _leaf_text(self, node: int, parent: int) -> str:
        counts, weight = self.tree_.counts, self.tree_.weights[node]
        best = counts[node if weight else parent].argmax()
        wrong = round(weight - counts[node, best], 2)
        return f"{self.classes_[best]} ({round(weight, 2):.15g}{f'/{wrong:.15g}' if wrong else ''})"

    def _numbers(self, X: Any, *, reset: bool) -> Matrix:
        """X checked, with categories numbered from 1. `reset` learns which there are."""
        if reset:
            is_table = hasattr(X, "iloc") and X.ndim == 2
            self.categories_ = [_categories(dtype) for dtype in X.dtypes] if is_table else []
            for name, column in X.items() if is_table else ():
                _refuse_text(name, column)
        X = check_features(self, _coded(X, self.categories_), reset=reset, allow_nan=True)
        if not self.categories_:
            self.categories_ = [None] * X.shape[1]
        return X

    def _n_values(self) -> Array:
        return np.array([len(values or ()) for values in self.categories_], dtype=np.int64)

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        model = with_attributes(cls, state)
        if "tree_" in state:
            model.tree_.check(model._n_values(), model.n_features_in_)
        return model

    def __sklearn_tags__(self) -> Tags:
        takes = Capabilities(missing_features=True, sample_weight=True, thread_safe=True)
        tags = declare(super().__sklearn_tags__(), takes)
        tags.input_tags.categorical = True
        return tags


def _categories(dtype: Any) -> list[Any] | None:
    return _plain(dtype.categories) if hasattr(dtype, "categories") else None


def _refuse_text(name: Any, column: Any) -> None:
    if _categories(column.dtype) is None and holds_text(column):
        raise ValueError(
            f"X column {name!r} holds text. For a branch per value, convert it with "
            "astype('category')."
        )


def _plain(values: Any) -> list[Any]:
    """Values that a model file can hold. Intervals, dates and the like are known by their text."""
    return [value if isinstance(value, int | float) else str(value) for value in values]


def _coded(X: Any, categories: list[list[Any] | None]) -> Any:
    """X with categories numbered from 1, whatever their order now, and NaN for any other value."""
    if all(values is None for values in categories):
        return X
    if not hasattr(X, "iloc") or X.shape[1:] != (len(categories),):
        raise ValueError(
            f"C45 was fitted on a pandas DataFrame with categories, and needs one with the same "
            f"{len(categories)} columns."
        )
    X = X.copy(deep=False)
    for position, values in enumerate(categories):
        if values is not None:
            numbers = {value: number for number, value in enumerate(values, start=1)}
            found, distinct = X.iloc[:, position].factorize()
            codes = [numbers.get(value, np.nan) for value in _plain(distinct)]
            X.isetitem(position, np.array([*codes, np.nan])[found])
    return X
